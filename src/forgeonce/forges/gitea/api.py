"""What every part of the adapter reads: the account, the server's abilities, listings and refs."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

from forgeonce.errors import ForgeonceError, RejectedError
from forgeonce.forges.adapter import Api, RequestPart
from forgeonce.forges.gitea.records import Account, Branch, CommitStatus, Pull, PullReview, Ref, Row, Version
from forgeonce.forges.paging import Once, all_pages
from forgeonce.forges.records import MergeRequest, User
from forgeonce.forges.spec import Connection
from forgeonce.tasks import at_once
from forgeonce.transport.client import Params
from forgeonce.transport.outcomes import Outcome, Reply, Write
from forgeonce.urls import segments

T = TypeVar("T")
R = TypeVar("R", bound=Row)

REDIRECTS = (301, 302, 307, 308)
# https://github.com/go-gitea/gitea/blob/main/modules/setting/api.go
PAGE_SIZE = 50
TOTAL = "x-total-count"
_RELEASE = re.compile(r"v?(\d{1,4})\.(\d{1,4})")
LAG = 5.0
"""Seconds to wait for what Gitea does in the background after a push."""


def route(repo: str) -> str:
    return f"repos/{segments(repo)}"


def listed(reply: Reply, shape: type[T]) -> list[T]:
    return reply.decode(list[shape] | None) or []  # type: ignore[valid-type, arg-type]


async def while_lagging() -> AsyncIterator[int]:
    """Numbers the turns of a loop that waits for Gitea: the first at once, then pauses until `LAG` is up."""
    end, turn = time.monotonic() + LAG, 0
    while True:
        yield turn
        if time.monotonic() >= end:
            return
        await asyncio.sleep(min(0.1 * 1.5**turn, end - time.monotonic()))
        turn += 1


class GiteaApi(Api):
    """The requests of one token. What the server can do is read once, from its version."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, f"{connection.site.url}/api/v1")
        self.server = Once(lambda: self.transport.get("version", Version))
        self.is_gitea_1_26 = Once(self._is_gitea_1_26)

    async def authorization(self) -> str:
        return f"token {await self.token()}"

    async def _read_me(self) -> User:
        """Only this call says whose a token is, and without that the bot cannot tell its own comments."""
        try:
            return (await self.transport.get("user", Account)).user()
        except RejectedError as error:
            if error.code != "forbidden" or "read:user" not in error.detail:
                raise
            # https://github.com/home-operations/konflate/issues/494
            raise RejectedError(
                error.code,
                "The token lacks the scope read:user, which the bot needs to know its own comments. On "
                "Forgejo, a token for specific repositories cannot have it. Make one for all repositories, "
                "and limit the bot's account to those that it should reach.",
            ) from None

    async def resolves(self) -> bool:
        """Whether the server has the API for resolving."""
        # https://github.com/go-gitea/gitea/pull/36441
        return await self.is_gitea_1_26()

    async def _is_gitea_1_26(self) -> bool:
        """Or later."""
        version = (await self.server()).version
        release = tuple(map(int, found.groups())) if (found := _RELEASE.match(version)) else ()
        if "gitea-" in version or release < (1, 26):
            return False
        if release < (2, 0):
            return True
        # Forgejo counts from 7, and not every build of it adds `+gitea-1.22.0`.
        return await self.transport.find(f"{self.site.url}/api/forgejo/v1/version", Version) is None

    def request_path(self, repo: str, number: int) -> str:
        return f"{route(repo)}/pulls/{number}"

    async def pages(self, path: str, shape: type[T], params: Params | None = None) -> list[T]:
        """Every page of a listing.

        A server caps pages silently, so the first page gives their size. It is asked for by no number: some
        listings then come whole.
        """

        async def page(number: int) -> tuple[list[T], int]:
            # Shown by test_pages_are_capped_silently_or_come_whole.
            paging = {"limit": PAGE_SIZE} if number == 1 else {"limit": PAGE_SIZE, "page": number}
            reply = await self.transport.read(path, {**(params or {}), **paging})
            found = listed(reply, shape)
            last = math.ceil((reply.number(TOTAL) or 0) / max(len(found), 1))
            return found, last if number == 1 else number

        return await all_pages(page)

    async def rows(self, path: str, shape: type[R], params: Params | None = None) -> list[R]:
        """A listing in order of id, without the repeats of one that came whole and counts hidden rows."""
        # Shown by test_other_peoples_drafts_are_never_ours and test_requests_of_a_rerun.
        found = {row.id: row for row in await self.pages(path, shape, params)}
        return [found[id] for id in sorted(found)]

    async def ref(self, repo: str, name: str) -> str | None:
        """What `refs/NAME` points at. This asks git, where `branches` asks a database that trails it."""
        # Shown by test_a_first_push_is_seen_before_gitea_has_taken_it_in and test_refs_and_files.
        found = await self.transport.find(f"{route(repo)}/git/refs/{segments(name)}", list[Ref] | Ref)  # type: ignore[arg-type]
        matches = [found] if isinstance(found, Ref) else found or []  # Gitea matches by prefix.
        return next((ref.object.sha for ref in matches if ref.ref == f"refs/{name}"), None)

    async def branch(self, repo: str, name: str) -> str | None:
        return await self.ref(repo, f"heads/{name}")


class PullApi(RequestPart[GiteaApi]):
    """What reviewing, merging and statuses share in reading one pull request."""

    @property
    def _issue(self) -> str:
        return f"{route(self._repo)}/issues/{self._number}"

    async def _read(self) -> tuple[Pull, str]:
        """The pull, and the head that Gitea has taken in. `head.sha` is the branch, even after a merge."""
        # Shown by test_head_and_diff_agree_while_gitea_takes_in_a_push.
        # Shown by test_a_merge_of_a_later_head_is_not_ours.
        pull, head = await at_once(self._transport.get(self._path, Pull), self._head())
        return pull, head or ""

    async def _head(self) -> str | None:
        return await self._api.ref(self._repo, f"pull/{self._number}/head")

    async def _reviews(self) -> list[PullReview]:
        return await self._api.rows(f"{self._path}/reviews", PullReview)

    async def _target(self, request: MergeRequest) -> Branch | None:
        path = f"{route(self._repo)}/branches/{segments(request.target_branch)}"
        return await self._transport.find(path, Branch)

    async def _statuses(self, sha: str) -> dict[str, CommitStatus]:
        """The latest of each context. Gitea's own digest of them gives no total beyond its page."""
        # Shown by test_the_digest_of_statuses_covers_one_page.
        path = f"{route(self._repo)}/commits/{sha}/statuses"
        return {s.context: s for s in await self._api.rows(path, CommitStatus, {"sort": "leastindex"})}

    async def _delete_if(self, review: int, expendable: Callable[[PullReview], bool]) -> Write[object] | None:
        """Delete a review after one more look, since its published comments would go too. None if kept."""
        # Shown by test_deleting_a_review_takes_its_replies_and_dismissing_is_refused.
        path = f"{self._path}/reviews/{review}"
        try:
            found = await self._transport.find(path, PullReview)
        except ForgeonceError as error:
            return Write(Outcome.NOT_SENT, error.detail)
        return None if found and not expendable(found) else await self._transport.write("DELETE", path)
