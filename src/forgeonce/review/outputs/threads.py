"""The threads and the summary, with annotations in their place for a CI job that may not comment."""

import logging

from msgspec.structs import replace

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import ListsSparingly, ResolvesOutdated
from forgeonce.review.assessment import Assessment
from forgeonce.review.context import Run
from forgeonce.review.first_reads import read_comments
from forgeonce.review.outputs.delivery import Delivery, Published
from forgeonce.review.outputs.publisher import Publisher
from forgeonce.review.plan.planner import Conditions, Plan, Resolving, plan, rests_on_a_resolution

log = logging.getLogger("forgeonce")


async def publish_threads(run: Run, assessment: Assessment, delivery: Delivery) -> None:
    request, observed, desired = assessment.state.request, assessment.state.observed, assessment.desired
    resolves_outdated = (
        isinstance(run.review, ResolvesOutdated)
        and rests_on_a_resolution(desired, observed)
        and await run.review.resolves_outdated()
    )
    resolving = Resolving.REFUSED_EARLIER if observed.cannot_resolve else Resolving.ASSUMED
    conditions = Conditions(run.forge.abilities, resolves_outdated, resolving=resolving)
    first = plan(desired, observed, conditions)
    if isinstance(run.review, ListsSparingly) and _depends_on_others(first) and run.review.include_others():
        observed = await read_comments(run, request, observed.former_bots)
        first = plan(desired, observed, conditions)
    conditions = replace(conditions, tally=first.tally)
    run.journal.totals = first.totals
    publisher = Publisher(run, request, desired, conditions)
    if run.settings.dry_run:
        publisher.rehearse(first, observed)
        delivery.threads = Published(observed, conditions)
        return
    if first.actions:
        log.info("Publishing on %s", request.url)
    try:
        delivery.threads = await publisher.publish(first, observed)
    except RejectedError as error:
        annotate = run.context.job.system.annotate if run.context.job else None
        if not (annotate and _may_not_comment(run, error)):
            raise
        shown = [*(item.shown for item in desired.wanted), *desired.listed]
        run.journal.warn(annotate([item.finding for item in shown], first.summary, run.context.env))


def _depends_on_others(first: Plan) -> bool:
    """Whether other people's threads could change the plan: by hiding a new thread, or sharing an old one."""
    steps = (step for change in (*first.opening, *first.closing) for step in change.steps)
    return bool(first.creates) or any(step.comment and step.comment.can_resolve for step in steps)


def _may_not_comment(run: Run, error: RejectedError) -> bool:
    """Whether the forge let no comment at all through."""
    commented = any(one.outcome == "applied" and one.action != "set_status" for one in run.journal.operations)
    return error.code == "forbidden" and not commented


async def amend_summary(run: Run, assessment: Assessment, delivery: Delivery) -> None:
    """Tell the summary what only writing has shown: that the bot may not resolve, or why it did not merge."""
    if run.settings.dry_run or not delivery.threads:
        return
    request = assessment.state.request
    observed, conditions = delivery.threads.observed, delivery.threads.conditions
    cannot_resolve = conditions.resolving.is_refused
    if delivery.unmerged is None and cannot_resolve == observed.cannot_resolve:
        return
    desired = replace(assessment.desired, cannot_resolve=cannot_resolve, unmerged=delivery.unmerged)
    amendment = plan(desired, observed, conditions)
    # After a push, the summary belongs to that push's own run.
    if amendment.actions and (await run.review.request()).head == request.head:
        await Publisher(run, request, desired, conditions).publish(amendment, observed)
