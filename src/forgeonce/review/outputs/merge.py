"""`--merge`: whether this run may try to merge. A run that may not takes back the bot's approval."""

from forgeonce.ci.trust import arming_obstacles
from forgeonce.errors import RejectedError
from forgeonce.model import FailOn
from forgeonce.policy.judge import UNSEEN
from forgeonce.policy.load import POLICY_PATH, Policies
from forgeonce.review.assessment import Assessment
from forgeonce.review.context import Run
from forgeonce.review.outputs.approvals import Approver
from forgeonce.review.outputs.delivery import Delivery
from forgeonce.review.outputs.merge_holds import request_obstacles
from forgeonce.review.plan.observed import Observed
from forgeonce.review.receipt import Conclusion


async def merge(run: Run, assessment: Assessment, delivery: Delivery) -> None:
    policies = assessment.state.policies
    if not (run.settings.merge and policies and delivery.threads):
        return
    try:
        conclusion = await _conclude(run, assessment, policies, delivery.threads.observed)
        run.journal.conclusion, reasons = conclusion, conclusion.reasons
    except RejectedError as error:
        delivery.refusal, reasons = error, (f"The forge refused the bot. {error.detail}",)
    delivery.unmerged = tuple(map(run.context.mask, reasons))


async def withdraw_approval(run: Run, assessment: Assessment, _: Delivery) -> None:
    if run.settings.merge:
        await Approver(run, assessment.state.request).withdraw()


async def _conclude(run: Run, assessment: Assessment, policies: Policies, observed: Observed) -> Conclusion:
    from forgeonce.review.outputs.merge_attempt import Attempt

    request, judgement = assessment.state.request, assessment.desired.judgement
    of_the_job = await arming_obstacles(run.forge, run.context.job, request, run.context.env)
    if not policies.layers:
        run.journal.warn(f"Nothing is merged: {request.target_branch} has no {POLICY_PATH}.")
    if not (request.head and assessment.state.diff.complete and judgement.complete):
        conclusion = Conclusion("incomplete_preconditions", (UNSEEN,))
    elif judgement.decision != "APPROVE":
        conclusion = Conclusion()
    elif unarmed := (*request_obstacles(request), *of_the_job):
        conclusion = Conclusion("arming_refused", unarmed)
    elif holds := _own_holds(assessment, run.settings.fail_on):
        conclusion = Conclusion(reasons=tuple(holds))
    else:
        return await Attempt(
            run, request, policies, judgement, observed, assessment.state.observed
        ).conclude()
    await Approver(run, request).withdraw()
    return conclusion


def _own_holds(assessment: Assessment, fail_on: FailOn) -> list[str]:
    """This run's own reasons not to merge. Its job is the one check that the merge does not wait for."""
    insisted_on = any(unwanted.key.slot.effect != "comment" for unwanted in assessment.held_open)
    reasons = {
        f"A finding fails the gate (--fail-on {fail_on}).": assessment.verdict.failed,
        "The gate cannot pass: a linter did not check this commit.": assessment.verdict.unproved,
        "A thread that the policy insists on is open, and this run did not check it.": insisted_on,
    }
    return [reason for reason, holds in reasons.items() if holds]
