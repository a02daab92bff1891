"""The commit status that carries the policy's verdict, so that a branch rule can enforce it."""

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import SetsStatuses
from forgeonce.forges.records import Diff, MergeRequest, Status
from forgeonce.policy.policies import POLICY_PATH, paths_of
from forgeonce.review.assessment import Assessment
from forgeonce.review.context import Run
from forgeonce.review.first_reads import State
from forgeonce.review.outputs.delivery import Delivery, error_for
from forgeonce.transport.outcomes import Outcome

_VERDICTS = {
    "APPROVE": "APPROVE: the policy covers every change.",
    "REVIEW": "REVIEW: the policy leaves this to a person.",
    "BLOCK": "BLOCK: the policy forbids this change.",
}


async def set_failing_status(run: Run, assessment: Assessment, _: Delivery) -> None:
    if why := _why_it_fails(assessment):
        await _set(run, assessment.state.request, why, passed=False)


async def set_passing_status(run: Run, assessment: Assessment, delivery: Delivery) -> None:
    """A run that lacks a report which could block, as `serve` always does, leaves it to one that has it."""
    judgement = assessment.desired.judgement
    checked_all = judgement.complete and not judgement.lacks_a_blocking_report
    if delivery.threads and _has_policy(assessment.state) and checked_all and not _why_it_fails(assessment):
        await _set(run, assessment.state.request, _VERDICTS[judgement.decision], passed=True)


def _has_policy(state: State) -> bool:
    return bool(state.policy_error or (state.policies and state.policies.decides))


def _why_it_fails(assessment: Assessment) -> str | None:
    """It fails where something is blocked, or something that could block went unchecked."""
    state, judgement = assessment.state, assessment.desired.judgement
    if not _has_policy(state):
        return None
    failures = {
        "The policy is invalid.": state.policy_error and not _changes_only_the_policy(state.diff),
        _VERDICTS["BLOCK"]: judgement.decision == "BLOCK",
        "This change would make the policy invalid.": judgement.policy_errors,
        "A file that a blocking rule covers cannot be read.": judgement.may_hide_a_block,
        "A linter did not check this commit.": any(
            judgement.may_block(proof.source) and any(proof.gaps()) for proof in assessment.proofs
        ),
        "A blocking finding is not shown to be fixed.": any(
            unwanted.proof and unwanted.key.slot.effect == "block" for unwanted in assessment.held_open
        ),
    }
    return next((why for why, holds in failures.items() if holds), None)


def _changes_only_the_policy(diff: Diff) -> bool:
    """Such a change passes, since an invalid policy could otherwise never be mended."""
    return diff.all_listed and paths_of(diff.files) == [POLICY_PATH]


async def _set(run: Run, request: MergeRequest, verdict: str, *, passed: bool) -> None:
    """Set it unless the head shows it. A token that may not do so gets a warning."""
    name, subject = run.settings.channel, f"commit {request.head}"
    status = Status(
        name=name, passed=passed, verdict=verdict, number=request.number, target=request.target_branch
    )
    if not isinstance(run.forge, SetsStatuses):
        return
    statuses = run.forge.statuses(request.repo, request.number)
    try:
        if not await statuses.is_due(request, status):
            return
        if run.settings.dry_run:
            run.journal.plan("set_status", subject)
            return
        write = await statuses.set(request, status)
        run.journal.record("set_status", subject, write)
        landed_anyway = write.outcome is Outcome.UNKNOWN and not await statuses.is_due(request, status)
        if not (write.applied or landed_anyway):
            raise error_for(write)
    except RejectedError as error:
        run.journal.warn(f"The commit status {name} was not set. {error.detail}")
