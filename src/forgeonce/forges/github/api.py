"""GitHub's two APIs over one transport: where they are, how they page, and how they say no."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.forges.github.records import Created
from forgeonce.forges.paging import MAX_PAGES, Once, all_pages
from forgeonce.forges.records import Site, User
from forgeonce.forges.spec import TokenSource
from forgeonce.transport.client import Params, Pause, Transport, named_wait
from forgeonce.transport.outcomes import Limits, Outcome, Reply, Write
from forgeonce.urls import segments

T = TypeVar("T")
PAGE = 100

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_LINKED_PAGE = re.compile(r'[?&]page=(\d{1,9})[^>]*>;\s*rel="(?:next|last)"')
_SLOW_DOWN = re.compile(
    r"secondary rate|abuse detection|rate limit (?:already )?exceeded|submitted too quickly", re.I
)
# What a second review draws that closely follows a first: https://github.com/actions/github-script/issues/318
_TOO_SOON = "Review comments is invalid and Review threads is invalid"
# GraphQL error types that prove a refusal. After any other error a mutation may have been applied.
_REFUSALS = {
    "FORBIDDEN": "forbidden",
    "INSUFFICIENT_SCOPES": "forbidden",
    "NOT_FOUND": "not_found",
    "UNPROCESSABLE": "forge_rejected",
}


class Problem(Struct):
    type: str = ""
    field: str = ""
    code: str = ""
    message: str = ""

    @property
    def is_throttling(self) -> bool:
        # `abuse` comes with no message: https://github.com/octokit/plugin-throttling.js/issues/775
        coded = self.type.startswith("RATE_LIMIT") or self.code == "abuse"
        return coded or self.message == _TOO_SOON or _SLOW_DOWN.search(self.message) is not None


class _Complaint(Struct):
    message: str = ""
    errors: list[Problem | str] = []


class _Answer(Struct, Generic[T]):
    data: T


class _Repository(Struct, Generic[T], rename="camel"):
    pull_request: T


class _InRepository(Struct, Generic[T]):
    repository: _Repository[T]


class _Self(Struct, rename="camel"):
    database_id: int
    login: str


class _Viewer(Struct):
    viewer: _Self


def problems(reply: Reply | None) -> list[Problem]:
    """What a reply complains of. REST and GraphQL both use `errors`, whose items may be bare strings."""
    try:
        said = msgspec.json.decode(reply.body if reply else b"{}", type=_Complaint)
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return []
    found = [said.message, *said.errors] if said.message else said.errors
    return [Problem(message=item) if isinstance(item, str) else item for item in found]


def says(write: Write[object], status: int, pattern: str) -> bool:
    """Whether a write was refused with this status, for a reason that matches."""
    return write.status == status and any(
        re.search(pattern, f"{problem.field} {problem.message}", re.I) for problem in problems(write.reply)
    )


def throttle(reply: Reply) -> Pause | None:
    """GitHub throttles with 429, with the 403 that also means "no permission", with 422, and with 200.

    https://docs.github.com/rest/using-the-rest-api/best-practices-for-using-the-rest-api
    """
    if reply.status not in (403, 422, 429) and not (
        reply.status == 200 and reply.request.endswith("/graphql")
    ):
        return None
    spent = reply.headers.get("x-ratelimit-remaining") == "0"
    if not (
        reply.status == 429
        or (reply.status == 403 and (spent or "retry-after" in reply.headers))
        or any(problem.is_throttling for problem in problems(reply))
    ):
        return None
    seconds, reset = named_wait(reply), reply.headers.get("x-ratelimit-reset", "")
    if seconds is None and spent and reset.isdecimal():
        seconds = max(1.0, float(reset) - time.time())
    # A 422 comes from within the handling of a request, and nothing says that it has then created nothing.
    return Pause(seconds, unproved=reply.status == 422 and reply.request.startswith("POST "))


def needing(permission: str, write: Write[object]) -> Write[object]:
    """The same write. If it was forbidden, its detail names the permission, as GitHub does not."""
    if write.outcome is Outcome.REJECTED and write.status == 403:
        return replace(write, detail=f"{write.detail} GitHub requires {permission} for that.")
    return write


def endpoints(site: Site) -> tuple[str, str]:
    """The URLs of the REST and GraphQL APIs."""
    parts = urlsplit(site.url)
    host = (parts.hostname or "").removeprefix("www.")
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://api.{host}/graphql"
    root = f"{parts.scheme}://{parts.netloc}{parts.path}"
    return f"{root}/api/v3", f"{root}/api/graphql"


def repo_path(repo: str) -> str:
    return f"repos/{segments(repo)}"


def too_long() -> RejectedError:
    return RejectedError("listing_too_long", f"GitHub's cursors lead past {MAX_PAGES} pages.")


class Api:
    """The requests of one account, to either API."""

    def __init__(self, site: Site, token: TokenSource, *, allow_http: bool, limits: Limits | None) -> None:
        rest, self._graphql = endpoints(site)
        self.token = token
        self.me = Once(self._viewer)
        self.transport = Transport(
            rest,
            credentials=self._credentials,
            headers=_HEADERS,
            throttle=throttle,
            allow_http=allow_http,
            limits=limits,
        )

    async def _credentials(self) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {await self.token()}"}

    async def _viewer(self) -> User:
        # REST's /user answers 403 to GITHUB_TOKEN and to installation tokens:
        # https://github.com/hmarr/auto-approve-action/pull/191
        viewer = (await self.query("query { viewer { databaseId login } }", {}, _Viewer)).viewer
        return User(str(viewer.database_id), viewer.login, machine=viewer.login.endswith("[bot]"))

    async def is_app(self) -> bool:
        """Whether the token is an installation's, as GITHUB_TOKEN is too."""
        return (await self.me()).machine

    async def find(self, path: str, shape: type[T], *, conditional: bool = False) -> T | None:
        """A git object or ref, if it exists. An empty repository answers 409, and a bad name 422.

        https://github.com/noflo/noflo-ui/issues/500
        """
        reply = await self.transport.read(path, accept=(404, 409, 422), conditional=conditional)
        return reply.decode(shape) if reply.status == 200 else None

    async def pages(
        self,
        path: str,
        rows: Callable[[Reply], list[T]],
        params: Params | None = None,
        *,
        expected: int = 1,
        conditional: bool = False,
    ) -> list[T]:
        """A whole REST listing. `Link` only lends its page numbers, and may lack the last:
        https://docs.github.com/rest/using-the-rest-api/using-pagination-in-the-rest-api

        A `conditional` page that has not changed costs no primary quota, until the token is replaced:
        https://github.com/eclipse-csi/otterdog/issues/201
        """

        async def page(number: int) -> tuple[list[T], int]:
            query = {**(params or {}), "per_page": PAGE, "page": number}
            reply = await self.transport.read(path, query, conditional=conditional)
            found = rows(reply)
            known = [int(linked) for linked in _LINKED_PAGE.findall(reply.headers.get("link", ""))]
            if conditional and len(found) >= PAGE:  # The `Link` of an unchanged page may be out of date.
                known.append(number + 1)
            return found, max(known, default=0)

        return await all_pages(page, expected=expected)

    async def create(
        self, path: str, body: object, is_absent: Callable[[], Awaitable[bool]]
    ) -> Write[object]:
        """A POST that adds something.

        After a 422 that throttles, it is sent again only if `is_absent` reads that no part of it was stored.
        That read waits out the pause, which grows each time.
        """
        for _ in range(self.transport.limits.attempts):
            write: Write[object] = await self.transport.write("POST", path, body, shape=Created)
            if write.outcome is not Outcome.UNKNOWN or write.status != 422:
                return write
            try:
                if not await is_absent():
                    return write
            except ForgeonceError:
                return write
        return replace(write, outcome=Outcome.THROTTLED)

    async def query(self, text: str, variables: Mapping[str, object], shape: type[T]) -> T:
        """A GraphQL read. Any error fails it, since the data beside an error has holes."""
        reply = await self.transport.read(self._graphql, query={"query": text, "variables": variables})
        if found := problems(reply):
            code, detail = await self._verdict(reply, found)
            raise RejectedError(code, detail) if code else UnverifiedError("forge_unavailable", detail)
        answer: Any = _Answer
        data: T = reply.decode(answer[shape]).data
        return data

    async def query_pull(self, text: str, repo: str, number: int, shape: type[T], **variables: object) -> T:
        """A GraphQL read of the one pull request that `$owner`, `$name` and `$number` name."""
        owner, _, name = repo.partition("/")
        nested: Any = _InRepository
        data = await self.query(
            text, {"owner": owner, "name": name, "number": number, **variables}, nested[shape]
        )
        pull: T = data.repository.pull_request
        return pull

    async def mutate(self, text: str, variables: Mapping[str, object], shape: type[object]) -> Write[object]:
        """A GraphQL write of one mutation, which is applied only if its data has `shape`.

        GraphQL refuses with a 200. A missing permission is given the 403 that it has in REST.
        """
        answer: Any = _Answer
        body = {"query": text, "variables": variables}
        write: Write[object] = await self.transport.write("POST", self._graphql, body, shape=answer[shape])
        if write.reply and write.status == 200 and not write.applied and (found := problems(write.reply)):
            code, detail = await self._verdict(write.reply, found)
            reply = replace(write.reply, status=403) if code == "forbidden" else write.reply
            return Write(Outcome.REJECTED if code else Outcome.UNKNOWN, detail, reply)
        return write

    async def _verdict(self, reply: Reply, found: list[Problem]) -> tuple[str | None, str]:
        """The error code, if every problem is a definite refusal; and a sentence."""
        said = "; ".join(dict.fromkeys(problem.message for problem in found))
        said = said.replace(await self.token(), "[masked]")[:300]
        said = "".join(c if c.isprintable() else " " for c in said).rstrip(".")
        refused = all(problem.type in _REFUSALS for problem in found)
        return _REFUSALS[found[0].type] if refused else None, f"{reply.request} failed: {said}."
