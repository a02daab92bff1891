"""The commit status that carries the policy's verdict, so that a branch rule can enforce it."""

from collections.abc import Sequence

from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.forges.protocols import Statuses
from forgeonce.forges.records import Diff, MergeRequest, Status
from forgeonce.policy.load import POLICY_PATH
from forgeonce.review.findings.evidence import Proof
from forgeonce.review.findings.gate import Gate
from forgeonce.review.plan.closing import Unwanted
from forgeonce.review.receipt import Journal
from forgeonce.transport.outcomes import Outcome, failure

_VERDICTS = {
    "APPROVE": "APPROVE: the policy covers every change.",
    "REVIEW": "REVIEW: the policy leaves this to a person.",
    "BLOCK": "BLOCK: the policy forbids this change.",
}


def verdict_status(
    channel: str, request: MergeRequest, gate: Gate, proofs: Sequence[Proof], held_open: Sequence[Unwanted]
) -> Status | None:
    """It passes only where nothing is blocked and nothing that could block went unchecked.

    A run that lacks a report which could block, as `serve` always does, leaves the status to one that has it.
    """
    judgement = gate.judgement
    failures = {
        _VERDICTS["BLOCK"]: judgement.decision == "BLOCK",
        "This change would make the policy invalid.": bool(judgement.policy_errors),
        "A file that a blocking rule covers cannot be read.": judgement.may_hide_a_block,
        "A linter did not check this commit.": any(
            gate.may_block(p.source) and any(p.gaps()) for p in proofs
        ),
        "A blocking finding is not shown to be fixed.": any(
            thread.proof and thread.key.slot.effect == "block" for thread in held_open
        ),
    }
    if why := next((why for why, holds in failures.items() if holds), None):
        return _status(channel, request, why, passed=False)
    if judgement.lacks_a_blocking_report or not judgement.complete:
        return None
    return _status(channel, request, _VERDICTS[judgement.decision], passed=True)


def invalid_policy_status(channel: str, request: MergeRequest, diff: Diff) -> Status:
    """It passes for a change of nothing but the policy, which could otherwise never be mended."""
    paths = {path for file in diff.files for path in (file.old_path, file.new_path) if path}
    if diff.all_listed and paths == {POLICY_PATH}:
        return _status(channel, request, _VERDICTS["REVIEW"], passed=True)
    return _status(channel, request, "The policy is invalid.", passed=False)


def _status(channel: str, request: MergeRequest, verdict: str, *, passed: bool) -> Status:
    return Status(
        name=channel, passed=passed, verdict=verdict, number=request.number, target=request.target_branch
    )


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
