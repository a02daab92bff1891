"""The bot's own approvals of a merge request: finding them, and taking them back."""

from collections.abc import Sequence

from forgeonce.errors import ForgeonceError
from forgeonce.forges.protocols import Merges, needs
from forgeonce.forges.records import Approval, MergeRequest
from forgeonce.review.context import Run
from forgeonce.transport.outcomes import failure


class Approver:
    """The bot as an approver of one merge request, for the length of a run."""

    def __init__(self, run: Run, request: MergeRequest) -> None:
        self._run, self._request = run, request
        self.merging = needs(Merges, run.forge).merging(request.repo, request.number)
        self._in_doubt: dict[str, ForgeonceError] = {}  # Approvals whose withdrawal may yet land.

    async def own(self, approvals: Sequence[Approval] | None = None) -> list[Approval]:
        """The bot's, among these or else among those that stand now."""
        approvals = await self.merging.approvals(self._request) if approvals is None else approvals
        me = await self._run.forge.me()
        return [approval for approval in approvals if approval.user.id == me.id]

    async def withdraw(self) -> None:
        await self.take_back(await self.own())

    async def take_back(self, approvals: Sequence[Approval]) -> None:
        for approval in approvals:
            if self._run.settings.dry_run:
                self._run.journal.plan("withdraw", f"approval {approval.id}")
                continue
            if approval.id in self._in_doubt:
                raise self._in_doubt[approval.id]
            write = await self.merging.withdraw(approval)
            self._run.journal.record("withdraw", f"approval {approval.id}", write)
            if not write.applied:
                self._in_doubt[approval.id] = failure(write)
                if approval.id in {one.id for one in await self.own()}:
                    raise failure(write)
                del self._in_doubt[approval.id]
