"""The DecisionRecord: what was decided, and from what. The same inputs give the same bytes."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from forgeonce.forges.records import MergeRequest
from forgeonce.model import Decision, Effect, FactPin, Judgement, Severity
from forgeonce.review.plan.desired import Shown


class RecordedFinding(Struct, frozen=True, gc=False):
    """A finding that counts, of a report or of the policy."""

    source: str
    rule: str | None
    effect: Effect
    severity: Severity | None
    path: str | None
    pointer: str | None
    line: int | None
    message: str


class RecordedFact(Struct, frozen=True):
    """A file that the policy looked for. A job's file has no path, since that differs between machines."""

    name: str
    repo: str | None
    ref: str | None
    path: str | None
    digest: str | None


class DecisionRecord(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """What was decided about one commit of a merge request, and from what."""

    kind: Literal["DecisionRecord"]
    schema_version: Literal["v1alpha1"]
    project: str
    mr: str
    decision: Decision
    source: str
    target: str | None
    policy: str | None
    missing: tuple[str, ...]
    findings: list[RecordedFinding]
    facts: tuple[RecordedFact, ...] = ()


def decision_record(request: MergeRequest, judgement: Judgement, findings: Sequence[Shown]) -> bytes:
    """In canonical JSON. With only these ASCII keys and small integers, sorted keys are RFC 8785."""
    record = DecisionRecord(
        kind="DecisionRecord",
        schema_version="v1alpha1",
        project=request.project,
        mr=str(request.number),
        decision=judgement.decision,
        source=request.head,
        target=judgement.target,
        policy=judgement.policy,
        missing=judgement.missing,
        findings=list(map(_finding, findings)),
        facts=tuple(map(_fact, judgement.facts)),
    )
    return msgspec.json.encode(record, order="sorted")


def _finding(item: Shown) -> RecordedFinding:
    f, pointer = item.finding, item.pointer or None
    return RecordedFinding(f.source, f.rule, item.effect, f.severity, f.path, pointer, f.line, f.message)


def _fact(pin: FactPin) -> RecordedFact:
    return RecordedFact(pin.name, pin.repo, pin.ref, None if pin.from_job else pin.path, pin.digest)
