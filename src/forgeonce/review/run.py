"""One review, from the first read to the receipt: `gather` what it needs, and go through the `sequence`."""

from contextlib import nullcontext

from forgeonce.errors import ForgeonceError
from forgeonce.forges.protocols import Forge
from forgeonce.model import crash_error
from forgeonce.review.context import Context, Run
from forgeonce.review.gathering.gather import gather
from forgeonce.review.receipt import Journal, Receipt
from forgeonce.review.settings import Settings
from forgeonce.transport.client import deadline


async def reconcile(forge: Forge, repo: str, number: int, settings: Settings, context: Context) -> Receipt:
    """Bring one merge request's review to what the reports and the policy ask for.

    An error carries the receipt so far as its `receipt`.
    """
    journal = Journal(warnings={warning for report in context.reports for warning in report.warnings})
    run = Run(forge, forge.review(repo, number), settings, context, journal)
    try:
        with deadline(forge.limits.run):
            gathered = await gather(run)
            run = gathered.run
            from forgeonce.review.sequence import review  # It was loaded while the forge answered.

            # The time that linters took is not the forge's.
            with deadline(forge.limits.run) if gathered.base or gathered.sources else nullcontext():
                review_error = await review(gathered)
        if error := crash_error(run.context.reports) or review_error:
            raise error
    except Exception as error:  # Even a crash must not lose the record of an approval or a merge.
        crash = crash_error(run.context.reports)
        if crash and isinstance(error, ForgeonceError) and error.detail != crash.detail:
            journal.warn(crash.detail)
        error.receipt = journal.receipt(context.mask)  # type: ignore[attr-defined]
        raise
    return journal.receipt(context.mask)
