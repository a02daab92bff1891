"""Approving and merging exactly what was judged.

Each write directly follows a look at the merge request and its target. A push after that look is stopped by
the merge's pin; nothing can pin the target. A merge with an unknown outcome is never sent again. Whichever
way a run ends without merging, it leaves no approval that could count for a commit that was not judged.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import SetsStatuses, needs
from forgeonce.forges.records import Approval, Check, MergeRequest, MergeState
from forgeonce.model import Judgement
from forgeonce.policy.drift import Drift
from forgeonce.policy.load import Policies
from forgeonce.review.context import Run
from forgeonce.review.outputs.approvals import Approver
from forgeonce.review.outputs.merge_holds import objections, request_obstacles, unfinished_checks
from forgeonce.review.outputs.merge_lock import Turn
from forgeonce.review.outputs.merge_update import BranchUpdate
from forgeonce.review.outputs.pending_reviews import check_pending, discard
from forgeonce.review.plan.observed import Observed
from forgeonce.review.receipt import Conclusion
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Cause, Outcome, failure

PATIENCE = 45.0
"""Seconds to wait while the forge works out whether it can merge."""

log = logging.getLogger("forgeonce")


class _Look(Struct, frozen=True):
    """Everything that can have changed since the decision."""

    target_moved: list[str]
    state: MergeState
    approvals: Sequence[Approval]
    holds: list[str]


class _Behind(Struct, frozen=True):
    """The branch must be brought up to date, and the policy lets the bot do that."""

    reasons: list[str]


class Attempt:
    """Looks, approves and merges, for a merge request that the policy has approved."""

    def __init__(
        self,
        run: Run,
        request: MergeRequest,
        policies: Policies,
        judgement: Judgement,
        observed: Observed,
        earlier: Observed,
    ) -> None:
        """`observed` is the review as this run has left it, and `earlier` as the run found it."""
        self._run, self._journal, self._dry_run = run, run.journal, run.settings.dry_run
        self._request, self._policies, self._judgement = request, policies, judgement
        self._pending = observed.listing.pending
        self._approver = Approver(run, request)
        self._merging = self._approver.merging
        self._statuses = needs(SetsStatuses, run.forge).statuses(request.repo, request.number)
        self._turn = Turn(run.context.branches, request)
        self._drift = Drift(run.forge, request, policies, judgement)
        self._update = BranchUpdate(run, self._merging, request, earlier.summaries)
        self._former_head = Once(lambda: self._merging.updated_from(request, policies.method))
        self._resets = Once(lambda: self._merging.resets_approvals(request))
        self._subject = f"commit {request.head}"

    async def conclude(self) -> Conclusion:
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
            look = await self._look()
            ended = await self._ending(look)
            if isinstance(ended, Conclusion):
                return ended
            state, waiting = look.state, look.state.reason
            if state.status != "checking":
                if isinstance(ended, _Behind):
                    return await self._bring_up_to_date(look, ended.reasons)
                if not approval_settled and await self._should_approve(state, look.approvals):
                    approval_settled = True
                    if refused := await self._approve(await self._approver.own(look.approvals)):
                        return refused
                    continue
                # A dry run sends no approval, so the forge still lacks the one that would open its gate.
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

    async def _look(self) -> _Look:
        request, merging = self._request, self._merging
        found = await at_once(
            self._drift.of_target(), merging.state(request), merging.approvals(request), self._holds()
        )
        return _Look(*found)

    async def _holds(self) -> list[str]:
        """People and checks outrank the bot."""
        request, asker = self._request, self._run.context.job_identity
        former_head = self._former_head if self._policies.updates_branch else None
        objectors, checks = await at_once(
            self._merging.objectors(request),
            unfinished_checks(self._statuses, request, asker, self._ignores, former_head),
        )
        return objections(objectors, await self._run.forge.me()) + checks

    async def _ending(self, look: _Look) -> Conclusion | _Behind | None:
        """How this look, and a last check of the request and its target, end the attempt, if they do."""
        if look.state.status == "merged":
            return self._merged(look.state)
        # The turn must cover the last look at the target, and need not cover a wait for the forge.
        if look.state.status == "ready" and not look.holds:
            await self._turn.take()
        else:
            self._turn.give_up()
        fresh, changed = await self._drift.last_check()
        moved = changed or look.target_moved
        if not set(self._judgement.reviewed_by) <= {one.user.id for one in look.approvals if one.current}:
            moved = [*moved, "An approval that the decision rests on no longer stands."]
        may_update = self._policies.updates_branch and fresh.state == "open" and not look.state.conflicts
        if moved and not (may_update and self._drift.is_only_behind(moved)):
            return Conclusion("sha_moved", tuple(moved))
        if unarmed := request_obstacles(fresh):
            return Conclusion("arming_refused", tuple(unarmed))
        if look.holds:
            return Conclusion(reasons=tuple(look.holds))
        return _Behind(moved) if moved else None

    async def _bring_up_to_date(self, look: _Look, reasons: list[str]) -> Conclusion:
        self._turn.give_up()
        if own := await self._approver.own(look.approvals):
            # It must not count for the new head. Withdrawing takes time, so the head is checked again.
            await self._approver.take_back(own)
            _, moved = await self._drift.last_check()
            if moved and not self._drift.is_only_behind(moved):
                return Conclusion("sha_moved", tuple(moved))
        return await self._update.send(self._policies.method, reasons, PATIENCE)

    def _ignores(self, check: Check) -> bool:
        """The bot's own status only says what this run has just decided."""
        is_ours = check.by_bot and check.name.casefold() == self._run.settings.channel.casefold()
        return is_ours or self._policies.ignores_check(check.name)

    async def _should_approve(self, state: MergeState, approvals: Sequence[Approval]) -> bool:
        if self._request.author.id == (await self._run.forge.me()).id:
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
        check_pending(self._pending)
        discards = [await discard(self._run.review, leftover, self._journal) for leftover in self._pending]
        if not all(write.applied for write in discards):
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
        write = await self._merging.merge(self._request, self._policies.method)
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
            _, moved = await self._drift.last_check()
            if moved:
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
