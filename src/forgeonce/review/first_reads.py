"""The first reads of a run, sent together."""

import asyncio
import logging
from collections.abc import Sequence

from msgspec import Struct

from forgeonce.errors import InputError, UnverifiedError
from forgeonce.forges.protocols import Directory, Forge, History, Review, needs
from forgeonce.forges.records import Diff, Listing, MergeRequest
from forgeonce.policy.load import Policies, load_policies
from forgeonce.review.plan.marker import Scope
from forgeonce.review.plan.observed import Observed, observe
from forgeonce.review.receipt import Journal
from forgeonce.review.settings import Settings
from forgeonce.tasks import at_once, together

log = logging.getLogger("forgeonce")
_HEAD_WAITS = (1, 1, 2, 4, 8, 16, 16, 32, 32, 64, 64)
"""Pauses while a merge request catches up with its branch, in units of backoff: a minute in all."""


class State(Struct, frozen=True):
    request: MergeRequest
    policies: Policies | None
    """Null for a merge request that is no longer open, and with `policy_error`."""
    diff: Diff
    scope: Scope
    observed: Observed
    policy_error: InputError | None = None
    """What makes the policy invalid."""


class Reader:
    def __init__(self, forge: Forge, review: Review, settings: Settings, journal: Journal) -> None:
        self._forge = forge
        self._review = review
        self._settings = settings
        self._journal = journal
        self._former: Sequence[str] = ()

    async def state(self) -> State:
        settled = asyncio.ensure_future(self._request())

        async def policies() -> Policies | None:
            request, _ = await settled
            if request.state != "open":
                return None
            return await load_policies(self._forge, request, self._settings.policy_from)

        async def diff() -> Diff:
            early = await self._review.diff()
            request, waited = await settled
            stale = waited or early.head not in (None, request.head)
            return await self._review.diff() if stale else early

        async def observed() -> Observed:
            self._former = await together(map(self._former_bot, self._settings.former_bots))
            listing, _ = await at_once(self._review.listing(self._former), self._forge.me())
            request, waited = await settled
            return await (self.observe(request) if waited else self._observe(listing, request))

        # All run to their end, so that the listing's warnings are known even if another read fails.
        loading, diffing, observing = (
            asyncio.ensure_future(policies()),
            asyncio.ensure_future(diff()),
            asyncio.ensure_future(observed()),
        )
        await asyncio.gather(settled, loading, diffing, observing, return_exceptions=True)
        request, _ = settled.result()
        current = diffing.result()
        for pause in _HEAD_WAITS:
            if await self._fits(current, request):
                scope, error = self._scope(request), loading.exception()
                if isinstance(error, InputError) and error.code == "invalid_policy":
                    return State(request, None, current, scope, observing.result(), error)
                return State(request, loading.result(), current, scope, observing.result())
            await asyncio.sleep(pause * self._forge.limits.backoff)
            if (await self._review.request()).head != request.head:
                return await self.state()
            current = await self._review.diff()
        raise UnverifiedError("head_lagging", f"{request.url} shows the diff of another commit.")

    async def _fits(self, diff: Diff, request: MergeRequest) -> bool:
        """Around a push, either of the two may be the older. A name that is no commit says nothing."""
        if diff.head is None or diff.head == request.head or request.state != "open":
            return True
        return await needs(History, self._forge).commit(request.repo, diff.head) is None

    async def observe(self, request: MergeRequest) -> Observed:
        return await self._observe(await self._review.listing(self._former), request)

    async def _observe(self, listing: Listing, request: MergeRequest) -> Observed:
        bot = await self._forge.me()
        former = {*self._former, *listing.predecessors}
        observed = observe(listing, self._scope(request), bot, former, author=request.author)
        self._journal.warnings.update(observed.warnings)
        return observed

    def _scope(self, request: MergeRequest) -> Scope:
        return Scope(request.project, str(request.number), self._settings.channel)

    async def _request(self) -> tuple[MergeRequest, bool]:
        """The merge request once it has caught up with a push, and whether that took a wait."""
        request = await self._review.request()
        for waits, pause in enumerate(_HEAD_WAITS):
            if not await self._lags(request):
                return request, waits > 0
            if not waits:
                log.info("Waiting for the %s to show its latest commit.", self._forge.abilities.request_name)
            await asyncio.sleep(pause * self._forge.limits.backoff)
            request = await self._review.request()
        raise UnverifiedError("head_lagging", f"{request.url} does not show its branch's latest commit yet.")

    async def _lags(self, request: MergeRequest) -> bool:
        sha = self._settings.sha
        if request.state != "open" or (request.head and is_commit(request.head, sha)):
            return False
        if not request.head:
            return True
        tip = request.source_repo and await self._forge.branch(request.source_repo, request.source_branch)
        return bool(tip and is_commit(tip, sha))

    async def _former_bot(self, name: str) -> str:
        if name.isdecimal():
            return name
        if user := await needs(Directory, self._forge).user(name):
            return user.id
        raise InputError("usage", f"--former-bot {name}: the forge has no such user. Give a login or an id.")


def is_commit(commit: str, judged: str | None) -> bool:
    return judged is None or commit.startswith(judged.lower())
