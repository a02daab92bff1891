"""One review, from the first read to the receipt: read, place, select, judge, identify, plan, publish."""

import time
from collections.abc import Sequence
from contextlib import aclosing, nullcontext
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.errors import ForgeonceError, InputError, RejectedError
from forgeonce.forges.protocols import Forge
from forgeonce.model import Judgement, crash_error
from forgeonce.review import stages
from forgeonce.review.assessment import Assessment, assess_invalid_policy
from forgeonce.review.configured_reports import sources_of, with_configured_reports
from forgeonce.review.context import Context, Run
from forgeonce.review.findings.coverage import coverage_warnings
from forgeonce.review.findings.gate import apply_gate
from forgeonce.review.findings.muting import configured
from forgeonce.review.findings.selection import Placement, Selection, select, wants_new
from forgeonce.review.first_reads import State, read
from forgeonce.review.outputs.commit_status import set_failing_status, set_passing_status
from forgeonce.review.outputs.delivery import Delivery, Output
from forgeonce.review.outputs.merge import merge, withdraw_approval
from forgeonce.review.outputs.record_file import write_record
from forgeonce.review.outputs.threads import amend_summary, publish_threads
from forgeonce.review.plan.desired import without_threads
from forgeonce.review.receipt import Conclusion, Journal, Receipt
from forgeonce.review.settings import Settings
from forgeonce.transport.client import deadline

if TYPE_CHECKING:
    from forgeonce.config.sources import Sources
    from forgeonce.review.baselines import Base

_STAYS_FRESH = 10
"""After a longer wait for linters, in seconds, the forge is read again: someone may have pushed."""

# The threads come after a failing status and before a passing one, so the forge's gate never opens midway.
OUTPUTS: Sequence[Output] = (
    write_record,
    set_failing_status,
    publish_threads,
    set_passing_status,
    merge,
    amend_summary,
)


class _Start(Struct, frozen=True):
    """What is known once the forge has been read and every linter has run."""

    state: State
    base: "Base | None"
    sources: "Sources | None"
    """The settings under `reports`, if there are any."""


async def reconcile(forge: Forge, repo: str, number: int, settings: Settings, context: Context) -> Receipt:
    """Bring one merge request's review to what the reports and the policy ask for.

    An error carries the receipt so far as its `receipt`.
    """
    journal = Journal(warnings={warning for report in context.reports for warning in report.warnings})
    run = Run(forge, forge.review(repo, number), settings, context, journal)
    try:
        with deadline(forge.limits.run):
            run, start = await _gather(run)
            # The time that linters took is not the forge's.
            with deadline(forge.limits.run) if start.base or start.sources else nullcontext():
                unmet = await _review(run, start)
        if error := crash_error(run.context.reports) or unmet:
            raise error
    except Exception as error:  # Even a crash must not lose the record of an approval or a merge.
        crash = crash_error(run.context.reports)
        if crash and isinstance(error, ForgeonceError) and error.detail != crash.detail:
            journal.warn(crash.detail)
        error.receipt = journal.receipt(context.mask)  # type: ignore[attr-defined]
        raise
    return journal.receipt(context.mask)


async def _gather(run: Run) -> tuple[Run, _Start]:
    """Read the forge, run the linters that its policy names, and lint the base. The run gains reports."""
    base, given = _base_for(run), run
    async with aclosing(base) if base else nullcontext():
        state = await read(run, base.begin if base else None)
        read_at = time.monotonic()
        if sources := await sources_of(run, state):
            run = await with_configured_reports(run, state, sources)
        if base and run is given:
            await base.wait()
    if run is not given and (base := _base_for(run)):
        with deadline(run.forge.limits.run):
            async with aclosing(base):
                base.begin(state.request)
                await base.wait()
    if (base or sources) and time.monotonic() - read_at > _STAYS_FRESH:
        with deadline(run.forge.limits.run):
            state = await read(run)
    return run, _Start(state, base, sources)


def _base_for(run: Run) -> "Base | None":
    """Only the sources that have findings to compare need one."""
    reports = [r for r in run.context.reports if r.findings and wants_new(r, run.settings.filter)]
    if not reports:
        return None
    from forgeonce.review.baselines import Base

    return Base(run, reports)


async def _review(run: Run, start: _Start) -> InputError | None:
    """Returns the error to end on, if the policy is invalid or the gate lacks the proof to pass."""
    state, request, journal = start.state, start.state.request, run.journal
    if export := run.context.export:
        export.take_reports(run.context.reports, start.sources)

    async def selected(placement: Placement) -> Selection:
        placement = await start.base.compare(state, placement) if start.base else placement
        if export:
            await export.take_placement(run, state, placement)
        selection = select(placement, state.changes, run.settings.filter)
        return configured(selection, start.sources) if start.sources else selection

    # An old commit publishes nothing, since the head has a run of its own.
    if old := stages.old_commit(run, request):
        reason = f"This run judged {old[:12]}, but the head is {request.head[:12]}."
        journal.conclusion = Conclusion("sha_moved", (reason,))
        effects = stages.effects_alone(run, state)
        placement = await stages.place_old_commit(run, state, old, effects)
        selection = await selected(placement)
        return _gate_alone(run, selection, effects) or state.policy_error
    journal.commit = request.head

    if state.policy_error:
        await _announce_invalid_policy(run, assess_invalid_policy(run, state, state.policy_error))
        return state.policy_error

    placement = await stages.place(run, state, stages.linted_commit(run, request))
    journal.warnings.update(*map(coverage_warnings, placement.proofs))
    selection = await selected(placement)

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
