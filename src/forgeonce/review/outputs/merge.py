"""Approving and merging exactly what was judged.

Each write directly follows a look at the merge request and its target. A push after that look is stopped by
the merge's pin; nothing can pin the target. A merge with an unknown outcome is never sent again. Whichever
way a run ends without merging, it leaves no approval that could count for a commit that was not judged.
"""

import asyncio
import logging
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import Forge, Merges, needs
from forgeonce.forges.records import Approval, Check, JobIdentity, MergeRequest, MergeState, Pending
from forgeonce.model import Judgement, Refusal
from forgeonce.policy.drift import Drift
from forgeonce.policy.judge import UNSEEN
from forgeonce.policy.load import POLICY_PATH, Policies
from forgeonce.review.outputs.merge_holds import read_holds
from forgeonce.review.outputs.merge_lock import Turn
from forgeonce.review.outputs.pending_reviews import clear_pending
from forgeonce.review.receipt import Journal
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Cause, Outcome, failure

PATIENCE = 45.0
"""Seconds to wait while the forge works out whether it can merge."""

log = logging.getLogger("forgeonce")


class Conclusion(Struct, frozen=True):
    refusal: Refusal | None = None
    reasons: tuple[str, ...] = ()
    merged: bool = False
    commit: str | None = None


def request_obstacles(request: MergeRequest) -> list[str]:
    """Why merging cannot be armed for this merge request, wherever the run takes place."""
    reasons = {
        "The source branch is in a fork, and forks are never merged automatically.": request.fork,
        "It is a draft. Mark it as ready.": request.draft,
    }
    return [reason for reason, holds in reasons.items() if holds]


class Mandate(Struct, frozen=True, kw_only=True):
    """What one run may merge, and what it knows that speaks against doing so."""

    request: MergeRequest
    policies: Policies
    judgement: Judgement
    saw_whole_diff: bool
    pending: Sequence[Pending]
    obstacles: Sequence[str]
    """The CI job's reasons not to arm."""
    holds: Sequence[str]
    """The run's own reasons to wait, such as a failed gate."""
    channel: str
    job: JobIdentity | None
    dry_run: bool


async def conclude(forge: Forge, mandate: Mandate, journal: Journal, turn: Turn) -> Conclusion:
    """Approve and merge, or refuse, or withdraw."""
    request, judgement = mandate.request, mandate.judgement
    if not mandate.policies.layers:
        journal.warn(f"Nothing is merged: {request.target_branch} has no {POLICY_PATH}.")
    unarmed = (*request_obstacles(request), *mandate.obstacles)
    if not (request.head and mandate.saw_whole_diff and judgement.complete):
        conclusion = Conclusion("incomplete_preconditions", (UNSEEN,))
    elif judgement.decision != "APPROVE":
        conclusion = Conclusion()
    elif unarmed:
        conclusion = Conclusion("arming_refused", unarmed)
    elif mandate.holds:
        conclusion = Conclusion(reasons=tuple(mandate.holds))
    else:
        return await _Merger(forge, mandate, journal, turn).run()
    await Approver(forge, request, mandate.dry_run, journal).withdraw()
    return conclusion


class Approver:
    """Finds the bot's own approvals of one merge request, and takes them back."""

    def __init__(self, forge: Forge, request: MergeRequest, dry_run: bool, journal: Journal) -> None:
        self._forge, self._request, self._dry_run, self._journal = forge, request, dry_run, journal
        self._merging = needs(Merges, forge).merging(request.repo, request.number)
        self._in_doubt: dict[str, ForgeonceError] = {}  # Approvals whose withdrawal may yet land.

    async def own(self, approvals: Sequence[Approval] | None = None) -> list[Approval]:
        """The bot's, among these or else among those that stand now."""
        approvals = await self._merging.approvals(self._request) if approvals is None else approvals
        me = await self._forge.me()
        return [approval for approval in approvals if approval.user.id == me.id]

    async def withdraw(self) -> None:
        await self.take_back(await self.own())

    async def take_back(self, approvals: Sequence[Approval]) -> None:
        for approval in approvals:
            if self._dry_run:
                self._journal.plan("withdraw", f"approval {approval.id}")
                continue
            if approval.id in self._in_doubt:
                raise self._in_doubt[approval.id]
            write = await self._merging.withdraw(approval)
            self._journal.record("withdraw", f"approval {approval.id}", write)
            if not write.applied:
                self._in_doubt[approval.id] = failure(write)
                if approval.id in {one.id for one in await self.own()}:
                    raise failure(write)
                del self._in_doubt[approval.id]


class _Merger:
    """Looks, approves and merges, for a merge request that the policy has approved."""

    def __init__(self, forge: Forge, mandate: Mandate, journal: Journal, turn: Turn) -> None:
        request = mandate.request
        self._forge, self._mandate, self._journal, self._turn = forge, mandate, journal, turn
        self._request, self._dry_run = request, mandate.dry_run
        self._review = forge.review(request.repo, request.number)
        self._merging = needs(Merges, forge).merging(request.repo, request.number)
        self._approver = Approver(forge, request, mandate.dry_run, journal)
        self._drift = Drift(forge, request, mandate.policies, mandate.judgement)
        self._resets = Once(lambda: self._merging.resets_approvals(request))
        self._subject = f"commit {request.head}"

    async def run(self) -> Conclusion:
        try:
            conclusion = await self._merge()
        except ForgeonceError:
            try:
                await self._withdraw_unless_reset()
            except ForgeonceError as error:
                self._journal.warn(f"The bot's approval may still stand. {error.detail}")
            raise
        finally:
            self._turn.give_up()
        if conclusion.refusal:
            await self._approver.withdraw()
        elif not conclusion.merged:
            await self._withdraw_unless_reset()
        return conclusion

    async def _merge(self) -> Conclusion:
        end, pause, approval_settled = time.monotonic() + PATIENCE, 0.1, False
        while True:
            state, approvals, ended = await self._look()
            if ended:
                return ended
            waiting = state.reason
            if state.status != "checking":
                if not approval_settled and await self._should_approve(state, approvals):
                    approval_settled = True
                    if ended := await self._approve(await self._approver.own(approvals)):
                        return ended
                    continue
                would_open = self._dry_run and approval_settled and state.missing_approvals == 1
                if state.status == "blocked" and not would_open:
                    return Conclusion(reasons=(state.reason,))
                outcome = await self._send_merge()
                if isinstance(outcome, Conclusion):
                    return outcome
                waiting = outcome
            if time.monotonic() + pause > end:
                raise UnverifiedError("merge_not_ready", f"{waiting} Nothing was merged; run again.")
            log.info("%s Waiting.", waiting)
            await asyncio.sleep(pause)
            pause = min(2 * pause, 5.0)

    async def _look(self) -> tuple[MergeState, Sequence[Approval], Conclusion | None]:
        """Everything that can have changed since the decision, and how that ends the run, if it does."""
        request, merging = self._request, self._merging
        reads: list[Coroutine[Any, Any, Any]] = [self._drift.of_target()]
        reads += [merging.state(request), merging.approvals(request)]
        reads.append(read_holds(self._forge, request, self._mandate.job, self._ignores))
        moved, state, approvals, holds = await together(reads)
        if state.status == "merged":
            return state, approvals, self._merged(state)
        # The turn must cover the last look at the target, and need not cover a wait for the forge.
        if state.status == "ready" and not holds:
            await self._turn.take()
        else:
            self._turn.give_up()
        fresh, changed = await self._drift.last_check()
        moved = changed or moved
        if not set(self._mandate.judgement.reviewed_by) <= {one.user.id for one in approvals if one.current}:
            moved = [*moved, "An approval that the decision rests on no longer stands."]
        if moved:
            return state, approvals, Conclusion("sha_moved", tuple(moved))
        if unarmed := request_obstacles(fresh):
            return state, approvals, Conclusion("arming_refused", tuple(unarmed))
        if holds:
            return state, approvals, Conclusion(reasons=tuple(holds))
        return state, approvals, None

    def _ignores(self, check: Check) -> bool:
        """The bot's own status only says what this run has just decided."""
        is_ours = check.by_bot and check.name.casefold() == self._mandate.channel.casefold()
        return is_ours or self._mandate.policies.ignores_check(check.name)

    async def _should_approve(self, state: MergeState, approvals: Sequence[Approval]) -> bool:
        if self._request.author.id == (await self._forge.me()).id:
            return False
        if any(approval.current for approval in await self._approver.own(approvals)):
            return False
        if state.status == "ready" or state.missing_approvals == 1:
            return True
        # One that neither opens the gate nor can stay would be given and withdrawn on every run.
        return state.missing_approvals > 1 and await self._resets()

    async def _approve(self, stale: Sequence[Approval]) -> Conclusion | None:
        if self._dry_run:
            self._journal.plan("approve", self._subject)
            return None
        if not await clear_pending(self._review, self._mandate.pending, self._journal):
            reason = "A pending review of the bot's could not be discarded, and approving would publish it."
            return Conclusion("incomplete_preconditions", (reason,))
        await self._approver.take_back(stale)
        write = await self._merging.approve(self._request)
        self._journal.record("approve", self._subject, write)
        if write.outcome is Outcome.REJECTED:
            if write.cause is Cause.MOVED:
                return Conclusion(
                    "sha_moved", (f"The change moved before the approval arrived. {write.detail}",)
                )
            # Whether the merge needs this approval is for the forge's own gate to say.
            self._journal.warn(f"The forge did not accept the bot's approval. {write.detail}")
        elif not write.applied and not await self._approver.own():
            raise failure(write)
        return None

    async def _send_merge(self) -> Conclusion | str:
        """The end of the run, or the forge's words if it turned the merge down only for now."""
        if self._dry_run:
            self._journal.plan("merge", self._subject)
            return Conclusion()
        write = await self._merging.merge(self._request, self._mandate.policies.method)
        self._journal.record("merge", self._subject, write)
        if write.cause is Cause.MOVED:
            return Conclusion("sha_moved", ("The head moved before the merge arrived.",))
        if write.cause is Cause.CHECKING:
            return write.detail
        with suppress(ForgeonceError):  # A read that fails settles nothing, and the write's outcome stands.
            if (state := await self._merging.state(self._request)).status == "merged":
                return self._merged(state)
        if write.applied:
            return Conclusion(merged=True)
        if write.outcome is Outcome.UNKNOWN:
            raise UnverifiedError("merge_unknown", f"{write.detail} The merge may yet land; run again.")
        if write.outcome is Outcome.REJECTED and write.status not in (None, 401, 403, 404):
            # Gitea names its gates before it looks at the pin.
            if moved := (await self._drift.last_check())[1]:
                return Conclusion("sha_moved", tuple(moved))
            return Conclusion(reasons=(f"The forge would not merge. {write.detail}",))
        raise failure(write)

    def _merged(self, state: MergeState) -> Conclusion:
        if state.reason:
            self._journal.warn(state.reason)
        return Conclusion(merged=True, commit=state.commit)

    async def _withdraw_unless_reset(self) -> None:
        own = await self._approver.own()
        if own and not await self._resets():
            await self._approver.take_back(own)
