"""The order of a review's stages: place, select, judge, identify, plan, publish.

Reading comes before them, in `gathering`. It is kept apart so that this module, and all that it imports, can
load while the forge answers.
"""

from collections.abc import Sequence

from forgeonce.errors import InputError, RejectedError
from forgeonce.model import Judgement
from forgeonce.policy.policies import Policies
from forgeonce.review import stages
from forgeonce.review.assessment import Assessment, assess_invalid_policy
from forgeonce.review.context import Run
from forgeonce.review.findings.coverage import coverage_warnings
from forgeonce.review.findings.gate import apply_gate
from forgeonce.review.findings.muting import apply_settings
from forgeonce.review.findings.selection import Placement, Selection, select
from forgeonce.review.gathering.gather import Gathered
from forgeonce.review.outputs.commit_status import set_failing_status, set_passing_status
from forgeonce.review.outputs.delivery import Delivery, Output
from forgeonce.review.outputs.merge import merge, withdraw_approval
from forgeonce.review.outputs.record_file import write_record
from forgeonce.review.outputs.threads import amend_summary, publish_threads
from forgeonce.review.plan.desired import without_threads
from forgeonce.review.receipt import Conclusion

# The threads come after a failing status and before a passing one, so the forge's gate never opens midway.
OUTPUTS: Sequence[Output] = (
    write_record,
    set_failing_status,
    publish_threads,
    set_passing_status,
    merge,
    amend_summary,
)


async def review(gathered: Gathered) -> InputError | None:
    """Take what was read through each stage, and publish the result.

    Returns the error to end on, if the policy is invalid or the gate lacks the proof to pass.
    """
    run, state = gathered.run, gathered.state
    request, journal, export = state.request, run.journal, run.context.export
    if export:
        export.take_reports(run.context.reports, gathered.sources)

    # An old commit publishes nothing, since the head has a run of its own.
    if old := stages.old_commit(run, request):
        reason = f"This run judged {old[:12]}, but the head is {request.head[:12]}."
        journal.conclusion = Conclusion("sha_moved", (reason,))
        effects = stages.effects_alone(run, state)
        placement = await stages.place_old_commit(run, state, old, effects)
        selection = await _select(gathered, placement)
        return _gate_alone(run, selection, effects) or state.policy_error
    journal.commit = request.head

    if state.policy_error:
        await _announce_invalid_policy(run, assess_invalid_policy(run, state, state.policy_error))
        return state.policy_error

    if state.policies and (error := _check_that_something_is_linted(run, state.policies)):
        return error

    placement = await stages.place(run, state, stages.linted_commit(run, request))
    journal.warnings.update(*map(coverage_warnings, placement.proofs))
    selection = await _select(gathered, placement)

    # A closed request publishes nothing, and has no policy.
    if state.policies is None:
        journal.conclusion = Conclusion(merged=request.state == "merged")
        journal.warn(f"{request.url} is {request.state}, so nothing was published.")
        return _gate_alone(run, selection, Judgement())

    # Judging comes first, because the effect that the policy gives a finding is part of its thread's key.
    judgement = await stages.judge_change(run, state, state.policies, selection)
    identified = await stages.identify(run, state, selection, judgement)
    assessment = await stages.plan(run, state, identified)
    journal.verdict = assessment.verdict
    if export:
        await export.take_assessment(assessment)
    await _publish(run, assessment, OUTPUTS)
    return assessment.verdict.unproved


def _check_that_something_is_linted(run: Run, policies: Policies) -> InputError | None:
    """A run with no report cannot pass a gate, unless rules can fail it. Elsewhere it may be a slip."""
    settings = run.settings
    if settings.run or run.context.reports:
        return None
    advice = "Pass --run, --exec or a saved report."
    if settings.fail_on != "none" and not policies.rules:
        return InputError("not_checked", f"The gate cannot pass, since nothing was linted. {advice}")
    has_another_purpose = settings.note is not None or (policies.layers and not policies.lists_linters)
    if not (has_another_purpose or run.context.on_server):
        run.journal.warn(f"Nothing was linted. {advice}")
    return None


async def _select(gathered: Gathered, placement: Placement) -> Selection:
    """The findings that count: compared with the base, filtered, and then muted as the policy files say."""
    run, state = gathered.run, gathered.state
    if gathered.base:
        placement = await gathered.base.compare(state, placement)
    if run.context.export:
        await run.context.export.take_placement(run, state, placement)
    selection = select(placement, state.changes, run.settings.filter)
    return apply_settings(selection, gathered.sources) if gathered.sources else selection


async def _publish(run: Run, assessment: Assessment, outputs: Sequence[Output]) -> None:
    delivery = Delivery()
    for output in outputs:
        await output(run, assessment, delivery)
    if delivery.refusal:
        raise delivery.refusal


async def _announce_invalid_policy(run: Run, assessment: Assessment) -> None:
    """Nothing was reviewed, so most outputs are left out, and the receipt claims nothing."""
    try:
        await _publish(
            run, assessment, (set_failing_status, publish_threads, set_passing_status, withdraw_approval)
        )
    except RejectedError as refusal:
        run.journal.warn(f"The merge request could not be told. {refusal.detail}")
    run.journal.verified, run.journal.totals = False, None


def _gate_alone(run: Run, selection: Selection, judgement: Judgement) -> InputError | None:
    """A run that publishes nothing must still fail its job for the findings that it has."""
    shown = without_threads(selection.counted, judgement, run.context.mask)
    run.journal.verdict = apply_gate(run.settings.fail_on, judgement, shown, selection.proofs)
    return run.journal.verdict.unproved
