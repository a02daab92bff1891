"""GitLab's addresses, how it pages and throttles, and the reads that several parts of the adapter make."""

import re
from itertools import pairwise
from typing import Generic, TypeVar

from forgeonce.errors import InputError, UnverifiedError
from forgeonce.forges.adapter import Api
from forgeonce.forges.gitlab.records import Account, Branch, Commit, Member, Settings
from forgeonce.forges.paging import Once, all_pages
from forgeonce.forges.records import User
from forgeonce.forges.spec import Connection
from forgeonce.transport.client import Params, Transport
from forgeonce.transport.outcomes import Outcome, Reply, Write, failure
from forgeonce.transport.throttling import Pause, named_wait
from forgeonce.urls import segment

T = TypeVar("T")
_READINGS = 4
"""How often a listing is read before it is given up as unstable."""


def project_path(repo: str) -> str:
    return f"projects/{segment(repo)}"


def group_path(group: str) -> str:
    return f"groups/{segment(group)}"


def merge_base_path(repo: str, one: str, other: str) -> str:
    return f"{project_path(repo)}/repository/merge_base?refs[]={segment(one)}&refs[]={segment(other)}"


class GitLabApi(Api):
    """The requests of one token. `account` is the bot as GitLab describes it, and is read once."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, f"{connection.site.url}/api/v4", _throttle)
        self.account = Once(lambda: self.transport.get("user", Account))

    async def authorization(self) -> str:
        return f"Bearer {_usable(await self.token())}"

    async def _read_me(self) -> User:
        return (await self.account()).user()

    def request_path(self, repo: str, number: int) -> str:
        return f"{project_path(repo)}/merge_requests/{number}"

    async def pages(self, path: str, shape: type[list[T]], params: Params | None = None) -> list[T]:
        return await Pages(self.transport, path, shape, params).read()

    async def settings(self, repo: str) -> Settings:
        return await self.transport.get(project_path(repo), Settings)

    async def membership(self, path: str) -> Member | None:
        """The bot's highest role in a project or group. Null if none is shown, or the bot needs none."""
        bot = await self.account()
        if bot.is_admin:
            return None
        return await self.transport.find(f"{path}/members/all/{bot.id}", Member, absent=(403, 404))

    async def branch(self, repo: str, name: str) -> str | None:
        found = await self.transport.find(f"{project_path(repo)}/repository/branches/{segment(name)}", Branch)
        return found.commit.id if found else None

    async def find_commit(self, repo: str, ref: str) -> Commit | None:
        path = f"{project_path(repo)}/repository/commits/{segment(ref)}"
        return await self.transport.find(path, Commit, {"stats": "false"})

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        address = f"{project_path(repo)}/repository/files/{segment(path)}/raw"
        reply = await self.transport.read(address, {"ref": sha}, accept=(404,))
        if reply.status != 404:
            return reply.body
        if b"404 File Not Found" in reply.body:
            return None
        # A missing project or commit, or a proxy that mangles %2F, must not read as "no such file".
        raise failure(Write(Outcome.REJECTED, f"{reply.request} answered 404 for commit {sha}.", reply))


def _usable(token: str) -> str:
    """GitLab would answer a job's token with the same 401 as an expired one. An instance may add a prefix."""
    if re.match(r"(?:(?!glpat-)[A-Za-z0-9]+-)?glcbt-", token):
        raise InputError(
            "job_token",
            "The token is a CI job's (CI_JOB_TOKEN), which cannot comment, approve or merge. Set "
            "FORGEONCE_TOKEN to a project, group or personal access token with the `api` scope.",
        )
    return token


def _throttle(reply: Reply) -> Pause | None:
    """A limit on one endpoint holds up only its own request. The one on new projects lasts up to a day.

    https://docs.gitlab.com/user/gitlab_com/rate_limits/
    https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/helpers/rate_limiter.rb
    """
    if reply.status != 429:
        return None
    name = reply.headers.get("ratelimit-name", "")
    on_all_traffic = name.startswith("throttle_") or "traffic" in name
    on_endpoint = not on_all_traffic if name else b"This endpoint has been requested" in reply.body
    # The limit on notes is short, and each of a review's waiting threads would run into it in turn.
    on_notes = reply.request.startswith("POST") and reply.request.endswith(("/notes", "/discussions"))
    return Pause(named_wait(reply), alone=on_endpoint and not on_notes)


class Pages(Generic[T]):
    """A listing, oldest first, that is paged by offset. A later reading asks for all known pages at once.

    A deletion between two pages' reads moves a row onto the page already read. The later page then reports
    a smaller total than the one before it, and the listing is read again. Rows can repeat, too.

    Rows that the token may not read are dropped after paging, so a short page is not the end:
    https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/discussions.rb
    """

    def __init__(
        self, transport: Transport, path: str, shape: type[list[T]], params: Params | None = None
    ) -> None:
        self._transport = transport
        self._path = path
        self._shape = shape
        self._params = {"per_page": 100, **(params or {})}
        self._expected = 1
        self.withheld = 0
        """How many rows GitLab counted in the last reading, and did not show."""

    async def read(self) -> list[T]:
        totals: dict[int, int] = {}

        async def page(number: int) -> tuple[list[T], int]:
            reply = await self._transport.read(self._path, {**self._params, "page": number})
            if (total := reply.number("x-total")) is not None:
                totals[number] = total
            last, following = reply.number("x-total-pages") or 0, reply.number("x-next-page") or 0
            self._expected = last or max(self._expected, following)
            return reply.decode(self._shape), max(last, following)

        for _ in range(_READINGS):
            totals.clear()
            rows = await all_pages(page, expected=self._expected)
            if all(totals[earlier] <= totals[later] for earlier, later in pairwise(sorted(totals))):
                self.withheld = max(0, max(totals.values(), default=0) - len(rows))
                return rows
        raise UnverifiedError("listing_unstable", f"{self._path} kept changing while it was being read.")
