"""The commit status that carries the policy's verdict, so that a branch rule can enforce it."""

from collections.abc import Iterable

from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.forges.base import MergeRequest, Status, Statuses
from forgeonce.review.evidence import Proof
from forgeonce.review.gate import Gate
from forgeonce.review.receipt import Journal
from forgeonce.transport import Outcome, failure

_DESCRIPTIONS = {
    "APPROVE": "APPROVE: the policy covers every change.",
    "REVIEW": "REVIEW: the policy leaves this to a person.",
    "BLOCK": "BLOCK: the policy forbids this change.",
}


def verdict_status(channel: str, gate: Gate, proofs: Iterable[Proof]) -> Status:
    """It passes only if nothing is blocked, and no source that could block may have missed something."""
    decision = gate.judgement.decision
    if decision != "BLOCK" and any(gate.may_block(proof.source) and any(proof.gaps()) for proof in proofs):
        return Status(name=channel, passed=False, description="A linter did not check this commit.")
    return Status(name=channel, passed=decision != "BLOCK", description=_DESCRIPTIONS[decision])


def invalid_policy_status(channel: str) -> Status:
    return Status(name=channel, passed=False, description="The policy is invalid.")


async def set_status(
    statuses: Statuses, request: MergeRequest, status: Status, journal: Journal, *, dry_run: bool
) -> None:
    """Set it unless the head shows it. A token that may not do so gets a warning."""
    subject = f"commit {request.head}"
    try:
        if not await statuses.is_due(request, status):
            return
        if dry_run:
            journal.plan("set_status", subject)
            return
        write = await statuses.set(request, status)
        journal.record("set_status", subject, write)
        if write.outcome is Outcome.UNKNOWN:
            if await statuses.is_due(request, status):
                advice = "It may yet land, so it was not sent again. Run the job again."
                raise UnverifiedError("write_outcome_unknown", f"{write.detail} {advice}")
        elif not write.applied:
            raise failure(write)
    except RejectedError as error:
        journal.warn(f"The commit status {status.name} was not set. {error.detail}")
