"""What a run did. A receipt holds no clock, so two unchanged reruns print the same bytes."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.model import Decision, Refusal, Severity
from forgeonce.transport.outcomes import Write


class _Record(Struct, frozen=True, rename="camel", omit_defaults=True):
    pass


class Operation(_Record, frozen=True):
    """One write."""

    action: str
    subject: str
    outcome: str
    """`applied`, `unknown`, `rejected`, `throttled` or `not_sent`; `planned` in a dry run."""
    detail: str = ""


class Repair(_Record, frozen=True):
    repaired_forge_id: str
    canonical_forge_id: str
    action: Literal["close", "retire"]


class Totals(_Record, frozen=True):
    posted: int
    overflowing: int
    listed: int
    filtered: int


class Counted(_Record, frozen=True, gc=False):
    """A finding that counts, whether it is in a thread, in the summary or in neither."""

    source: str
    rule: str | None
    path: str | None
    line: int | None
    severity: Severity | None
    message: str
    fails_gate: bool = False


class Receipt(_Record, frozen=True, kw_only=True, tag="PublicationReceipt", tag_field="kind"):
    decision: Decision
    verified: bool
    """A listing showed the forge to hold exactly what was wanted."""
    operations: tuple[Operation, ...]
    repairs: tuple[Repair, ...] = ()
    warnings: tuple[str, ...] = ()
    refusal: Refusal | None = None
    reasons: tuple[str, ...] = ()
    """Why the run refused, or why it did not merge yet."""
    commit: str | None = None
    """The head that was judged."""
    totals: Totals | None = None
    findings: tuple[Counted, ...] = ()
    """Every one that counts, the policy's too."""
    gate_failed: bool = False
    """The decision is BLOCK, or a finding is at or above `fail_on`."""
    merged: bool = False
    merge_commit: str | None = None


class Verdict(Struct, frozen=True):
    """What the gate makes of the findings."""

    decision: Decision = "REVIEW"
    findings: tuple[Counted, ...] = ()
    failed: bool = False
    unproved: InputError | None = None
    """Why it cannot pass, although no finding fails it."""


class Conclusion(Struct, frozen=True):
    """Whether the request is merged, and if not, why."""

    refusal: Refusal | None = None
    reasons: tuple[str, ...] = ()
    merged: bool = False
    commit: str | None = None


class Journal(Struct):
    """The receipt in the making. It is filled in as the run goes, so that every way out has one."""

    operations: list[Operation] = []
    repairs: list[Repair] = []
    warnings: set[str] = set()
    commit: str | None = None
    verdict: Verdict = Verdict()
    totals: Totals | None = None
    verified: bool = False
    conclusion: Conclusion = Conclusion()

    def record(self, action: str, subject: str, write: Write[object]) -> None:
        self.operations.append(Operation(action, subject, write.outcome.value, write.detail))

    def plan(self, action: str, subject: str) -> None:
        self.operations.append(Operation(action, subject, "planned"))

    def warn(self, text: str) -> None:
        self.warnings.add(text)

    def receipt(self, mask: Callable[[str], str]) -> Receipt:
        return Receipt(
            decision=self.verdict.decision,
            verified=self.verified,
            operations=tuple(self.operations),
            repairs=tuple(sorted(self.repairs, key=lambda repair: int(repair.repaired_forge_id))),
            warnings=tuple(sorted(set(map(mask, self.warnings)))),
            refusal=self.conclusion.refusal,
            reasons=self.conclusion.reasons,
            commit=self.commit,
            totals=self.totals,
            findings=self.verdict.findings,
            gate_failed=self.verdict.failed,
            merged=self.conclusion.merged,
            merge_commit=self.conclusion.commit,
        )
