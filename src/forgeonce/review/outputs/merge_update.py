"""`merge.update`: having the forge bring a branch up to date, when nothing else keeps it from merging.

The run that asks for an update never merges. The new head is judged by a run of its own, with its own
reports, and must wait for every check that the old head had. A head is updated once, and the next update
needs a new commit on the target, so runs cannot set each other off without end.
"""

import asyncio
import time
from collections.abc import Sequence

from forgeonce.forges.protocols import Merging
from forgeonce.forges.records import MergeRequest
from forgeonce.model import MergeMethod
from forgeonce.review.context import Run
from forgeonce.review.outputs.delivery import error_for
from forgeonce.review.plan.observed import Posted
from forgeonce.review.receipt import Conclusion
from forgeonce.review.render.markdown import prose
from forgeonce.transport.outcomes import Cause, Outcome

UPDATE = "update_branch"
"""The action's name in a receipt."""


class BranchUpdate:
    """The one update of one head."""

    def __init__(
        self, run: Run, merging: Merging, request: MergeRequest, summaries: Sequence[Posted]
    ) -> None:
        self._run, self._merging, self._request = run, merging, request
        # GitLab and GitHub accept an update first, and may fail at it later. The summary remembers that.
        said = f"Commit {request.head[:12]} has not been updated, although the forge agreed to do it."
        self._was_asked = any(prose(said) in summary.text for summary in summaries)
        self._unanswered = Conclusion("sha_moved", (said, "Bring the branch up to date."))

    async def send(self, method: MergeMethod, reasons: Sequence[str], patience: float) -> Conclusion:
        """`reasons` say why the branch needs it. The caller has just seen that the head is the judged one."""
        subject = f"commit {self._request.head}"
        if self._was_asked:
            return self._unanswered
        if self._run.settings.dry_run:
            self._run.journal.plan(UPDATE, subject)
            return Conclusion(reasons=tuple(reasons))
        write = await self._merging.update(self._request, method)
        self._run.journal.record(UPDATE, subject, write)
        if write.cause is Cause.MOVED:
            return Conclusion("sha_moved", ("The head moved before the update arrived.",))
        if write.outcome is Outcome.REJECTED:
            return Conclusion("sha_moved", (*reasons, f"The branch could not be updated. {write.detail}"))
        if head := await self._new_head(patience if write.applied else 0):
            said = f"The branch was updated to {head[:12]}. That commit needs a review and checks of its own."
            return Conclusion(reasons=(said,))
        if write.applied:
            return self._unanswered
        raise error_for(write)

    async def _new_head(self, patience: float) -> str | None:
        end, pause = time.monotonic() + patience, 0.1
        while (head := (await self._run.review.request()).head) in ("", self._request.head):
            if time.monotonic() + pause > end:
                return None
            await asyncio.sleep(pause)
            pause = min(2 * pause, 5.0)
        return head
