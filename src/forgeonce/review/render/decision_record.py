"""The DecisionRecord: what was decided, and from what. The same inputs give the same bytes."""

from collections.abc import Sequence

import msgspec

from forgeonce.forges.records import MergeRequest
from forgeonce.model import FactPin, Judgement
from forgeonce.review.plan.desired import Shown


def _pinned(pin: FactPin) -> dict[str, str | None]:
    """The name of a job's file is left out, since it differs between machines."""
    path = None if pin.from_job else pin.path
    return {"name": pin.name, "repo": pin.repo, "ref": pin.ref, "path": path, "digest": pin.digest}


def decision_record(request: MergeRequest, judgement: Judgement, findings: Sequence[Shown]) -> bytes:
    """In canonical JSON. With only these ASCII keys and small integers, sorted keys are RFC 8785."""
    facts = [_pinned(pin) for pin in judgement.facts]
    return msgspec.json.encode(
        {
            **({"facts": facts} if facts else {}),
            "kind": "DecisionRecord",
            "schemaVersion": "v1alpha1",
            "project": request.project,
            "mr": str(request.number),
            "decision": judgement.decision,
            "source": request.head,
            "target": judgement.target,
            "policy": judgement.policy,
            "missing": judgement.missing,
            "findings": [
                {
                    "source": item.finding.source,
                    "rule": item.finding.rule,
                    "effect": item.effect,
                    "severity": item.finding.severity,
                    "path": item.finding.path,
                    "pointer": item.pointer or None,
                    "line": item.finding.line,
                    "message": item.finding.message,
                }
                for item in findings
            ],
        },
        order="sorted",
    )
