"""The bot's leftover pending review, which would block the next review or be published along with it."""

from collections.abc import Sequence

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import KeepsDrafts, Review
from forgeonce.forges.records import Pending
from forgeonce.review.plan.marker import SENTINEL
from forgeonce.review.receipt import Journal
from forgeonce.transport.outcomes import Outcome, Write


def check_pending(pending: Sequence[Pending]) -> None:
    """A token may be a person's, and that person's drafts are neither ours to delete nor to publish."""
    for review in pending:
        if not review.machine and not all(body.startswith(SENTINEL) for body in review.bodies):
            raise RejectedError(
                "pending_review",
                f"The token's account has an unsubmitted review ({review.id}) that forgeonce did not write. "
                "Submit or delete it, or give the bot an account of its own.",
            )


async def discard(review: Review, pending: Pending, journal: Journal) -> Write[object]:
    """Applied also if another run got there first."""
    assert isinstance(review, KeepsDrafts), "No other kind of review lists a pending one."
    write = await review.discard(pending)
    journal.record("discard_pending", f"review {pending.id}", write)
    return Write(Outcome.APPLIED) if write.status == 404 else write
