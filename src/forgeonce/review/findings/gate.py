"""The gate: whether the findings fail the run, and whether their absence is proved. Pure."""

from collections.abc import Sequence

from forgeonce.errors import InputError
from forgeonce.model import FailOn, Judgement, failing_levels
from forgeonce.review.findings.evidence import Absence, Proof
from forgeonce.review.plan.closing import Unwanted
from forgeonce.review.plan.desired import Shown
from forgeonce.review.receipt import Counted, Verdict


def apply_gate(
    fail_on: FailOn,
    judgement: Judgement,
    shown: Sequence[Shown],
    proofs: Sequence[Proof],
    held_open: Sequence[Unwanted] = (),
) -> Verdict:
    """It fails on a finding at or above `--fail-on`, and on whatever the policy blocks."""
    failing = failing_levels(fail_on)

    def counted(item: Shown) -> Counted:
        found = item.finding
        fails = item.effect == "block" or found.level in failing
        return Counted(found.source, found.rule, found.path, found.line, found.severity, found.message, fails)

    findings = tuple(map(counted, shown))
    if judgement.decision == "BLOCK" or any(item.effect == "block" for item in shown):
        return Verdict("BLOCK", findings, failed=True)
    if any(finding.fails_gate for finding in findings):
        return Verdict(judgement.decision, findings, failed=True)
    could_fail = [proof for proof in proofs if failing or judgement.may_block(proof.source)]
    return Verdict(judgement.decision, findings, unproved=_unproved(could_fail, held_open))


def _unproved(proofs: Sequence[Proof], held_open: Sequence[Unwanted]) -> InputError | None:
    """The error for a gate that found nothing, if one of these sources may have missed something."""
    unchanged = {one.proof.source for one in held_open if one.proof and one.absence is Absence.DOUBTFUL}
    gaps: list[str] = []
    for proof in proofs:
        gaps += proof.gaps()
        if proof.doubt and proof.source in unchanged:
            remedy = "Mend the build" if proof.unbuilt else "Run it directly with --exec"
            gaps.append(
                f"{proof.doubt}, and a line that it reported earlier has not changed. "
                f"{remedy}, or resolve that thread."
            )
    return InputError("not_checked", " ".join(["The gate cannot pass.", *gaps])) if gaps else None
