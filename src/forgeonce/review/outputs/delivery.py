"""What an output is, and what it can pass on to those after it."""

from typing import Protocol

from msgspec import Struct

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.review.assessment import Assessment
from forgeonce.review.context import Run
from forgeonce.review.plan.observed import Observed
from forgeonce.review.plan.planner import Conditions
from forgeonce.transport.outcomes import Outcome, Write, failure


class Published(Struct, frozen=True):
    observed: Observed
    """The listing that verified the review."""
    conditions: Conditions
    """With what the forge's refusals have shown."""


class Delivery(Struct):
    threads: Published | None = None
    """Null until the threads are out, and for good if the findings went out as annotations."""
    unmerged: tuple[str, ...] | None = None
    """Why the request was not merged. Null if no merge was tried."""
    refusal: RejectedError | None = None
    """An error to end on once the remaining outputs have had their turn."""


class Output(Protocol):
    async def __call__(self, run: Run, assessment: Assessment, delivery: Delivery, /) -> None:
        """Note each write in the journal. An error that is raised here ends the run at once."""


def error_for(write: Write[object], rerun: str = "job") -> ForgeonceError:
    """The error to end on, for a write that no read shows to have landed."""
    if write.outcome is Outcome.UNKNOWN:
        advice = f"It may yet land, so it was not sent again. Run the {rerun} again."
        return UnverifiedError("write_outcome_unknown", f"{write.detail} {advice}")
    return failure(write)
