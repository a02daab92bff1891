"""GitHub's two APIs over one transport: where they are, how they page, and how they say no."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.forges import adapter
from forgeonce.forges.github.records import Created, Ref
from forgeonce.forges.github.spec import SPEC
from forgeonce.forges.paging import MAX_PAGES, all_pages
from forgeonce.forges.records import Site, User
from forgeonce.forges.spec import Connection
from forgeonce.text import printable
from forgeonce.transport.client import Params
from forgeonce.transport.outcomes import UNDECODABLE, Outcome, Reply, Write
from forgeonce.transport.throttling import Pause, named_wait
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
    path: list[str | int] | None = None
    """In GraphQL, the field that failed."""

    @property
    def is_throttling(self) -> bool:
        # `abuse` comes with no message: https://github.com/octokit/plugin-throttling.js/issues/775
        coded = self.type.startswith("RATE_LIMIT") or self.code == "abuse"
        return coded or self.message == _TOO_SOON or _SLOW_DOWN.search(self.message) is not None


class _Complaint(Struct):
    message: str = ""
    errors: list[Problem | str] = []


class Mutation(Struct, frozen=True):
    """One GraphQL mutation. Its answer's field `gives` is the object that it changed."""

    name: str
    input: Mapping[str, str]
    gives: str

    @property
    def input_type(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]}Input!"


class _Node(Struct):
    id: str


class _Answers(Struct):
    data: dict[str, dict[str, _Node | None] | None] | None = None


class _Viewer(Struct, rename="camel"):
    database_id: int
    login: str


@cache
def wrapped(shape: Any, at: str) -> Any:
    """The shape of a reply that holds a `shape` at a dotted path. Each level has the one field `inner`."""
    for key in reversed(at.split(".")):
        shape = msgspec.defstruct("Wrapper", [("inner", shape)], rename={"inner": key})
    return shape


def decode_at(reply: Reply, shape: type[T], at: str) -> T:
    """The `shape` that a reply holds at a dotted path. With no path, that is the whole reply."""
    found = reply.decode(wrapped(cast(Any, shape), at) if at else shape)
    for _ in filter(None, at.split(".")):
        found = cast(Any, found).inner
    return found


def problems(reply: Reply | None) -> list[Problem]:
    """What a reply complains of. REST and GraphQL both use `errors`, whose items may be bare strings."""
    try:
        said = msgspec.json.decode(reply.body if reply else b"{}", type=_Complaint)
    except UNDECODABLE:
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
    is_graphql_answer = reply.status == 200 and reply.request.endswith("/graphql")
    if reply.status not in (403, 422, 429) and not is_graphql_answer:
        return None
    spent = reply.headers.get("x-ratelimit-remaining") == "0"
    told_to_wait = reply.status == 429 or (reply.status == 403 and (spent or "retry-after" in reply.headers))
    if not (told_to_wait or any(problem.is_throttling for problem in problems(reply))):
        return None
    seconds, reset = named_wait(reply), reply.headers.get("x-ratelimit-reset", "")
    if seconds is None and spent and reset.isdecimal():
        seconds = max(1.0, float(reset) - time.time())
    # A 422 comes from within the handling of a request, and nothing says that it has then created nothing.
    unproved = reply.status == 422 and reply.request.startswith("POST ")
    return Pause(seconds, unproved=unproved or bool(_applied(reply)))


def _applied(reply: Reply) -> set[str]:
    """The aliases of the mutations that a reply shows to be applied."""
    try:
        answers = msgspec.json.decode(reply.body, type=_Answers).data or {}
    except UNDECODABLE:
        return set()
    return {alias for alias, answer in answers.items() if answer and any(answer.values())}


def needing(permission: str, write: Write[object]) -> Write[object]:
    """The same write. If it was forbidden, its detail names the permission, as GitHub does not."""
    if write.outcome is Outcome.REJECTED and write.status == 403:
        return replace(write, detail=f"{write.detail} GitHub requires {permission} for that.")
    return write


def endpoints(site: Site) -> tuple[str, str]:
    """The URLs of the REST and GraphQL APIs."""
    parts = urlsplit(site.url)
    if host := SPEC.hosted_as(parts.hostname or ""):
        return f"https://api.{host}", f"https://api.{host}/graphql"
    root = f"{parts.scheme}://{parts.netloc}{parts.path}"
    return f"{root}/api/v3", f"{root}/api/graphql"


def repo_path(repo: str) -> str:
    return f"repos/{segments(repo)}"


def too_long() -> RejectedError:
    return RejectedError("listing_too_long", f"GitHub's cursors lead past {MAX_PAGES} pages.")


class GitHubApi(adapter.Api):
    """The requests of one account, to either API."""

    def __init__(self, connection: Connection) -> None:
        rest, self._graphql = endpoints(connection.site)
        super().__init__(connection, rest, throttle, _HEADERS)

    async def _read_me(self) -> User:
        # REST's /user answers 403 to GITHUB_TOKEN and to installation tokens:
        # https://github.com/hmarr/auto-approve-action/pull/191
        viewer = await self.query("query { viewer { databaseId login } }", {}, _Viewer, at="viewer")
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

    def request_path(self, repo: str, number: int) -> str:
        return f"{repo_path(repo)}/pulls/{number}"

    async def branch(self, repo: str, name: str) -> str | None:
        ref = await self.find(f"{repo_path(repo)}/git/ref/heads/{segments(name)}", Ref, conditional=True)
        return ref.object.sha if ref else None

    async def pages(
        self,
        path: str,
        shape: type[list[T]],
        params: Params | None = None,
        *,
        at: str = "",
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
            found = decode_at(reply, shape, at)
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
        for _ in range(self.limits.attempts):
            write: Write[object] = await self.transport.write("POST", path, body, shape=Created)
            if write.outcome is not Outcome.UNKNOWN or write.status != 422:
                return write
            try:
                if not await is_absent():
                    return write
            except ForgeonceError:
                return write
        return replace(write, outcome=Outcome.THROTTLED)

    async def query(self, text: str, variables: Mapping[str, object], shape: type[T], *, at: str) -> T:
        """A GraphQL read of what is `at` a dotted path. Any error fails it: the data beside one has holes."""
        reply = await self.transport.read(self._graphql, query={"query": text, "variables": variables})
        if found := problems(reply):
            raise await self._error(reply, found)
        return decode_at(reply, shape, f"data.{at}")

    async def query_pull(
        self, repo: str, number: int, fields: str, shape: type[T], fragments: str = "", **cursors: str | None
    ) -> T:
        """A GraphQL read of one pull request's `fields`. Each of the cursors is a variable in them."""
        owner, _, name = repo.partition("/")
        declared = "".join(f", ${cursor}: String" for cursor in cursors)
        text = (
            f"query($owner: String!, $name: String!, $number: Int!{declared}) {{ "
            f"repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"
        )
        variables = {"owner": owner, "name": name, "number": number, **cursors}
        return await self.query(text + fragments, variables, shape, at="repository.pullRequest")

    async def mutate(self, text: str, variables: Mapping[str, object], *, gives: str) -> Write[object]:
        """A GraphQL write of one mutation, which is applied only if it `gives` a string at that dotted path.

        GraphQL refuses with a 200. A missing permission is given the 403 that it has in REST.
        """
        answer = wrapped(str, f"data.{gives}")
        body = {"query": text, "variables": variables}
        write: Write[object] = await self.transport.write("POST", self._graphql, body, shape=answer)
        if write.reply and write.status == 200 and not write.applied and (found := problems(write.reply)):
            error = await self._error(write.reply, found)
            outcome = Outcome.REJECTED if isinstance(error, RejectedError) else Outcome.UNKNOWN
            reply = replace(write.reply, status=403) if error.code == "forbidden" else write.reply
            return Write(outcome, error.detail, reply)
        return write

    async def mutate_each(self, mutations: Sequence[Mutation]) -> list[Write[object]]:
        """Several mutations in one request. It is no transaction, so each has an outcome of its own.

        GraphQL refuses with a 200. A missing permission is given the 403 that it has in REST.
        """
        named = {f"m{number}": mutation for number, mutation in enumerate(mutations)}
        declared = ", ".join(f"${alias}: {one.input_type}" for alias, one in named.items())
        fields = " ".join(
            f"{alias}: {one.name}(input: ${alias}) {{ {one.gives} {{ id }} }}" for alias, one in named.items()
        )
        variables = {alias: one.input for alias, one in named.items()}
        body = {"query": f"mutation({declared}) {{ {fields} }}", "variables": variables}
        write: Write[object] = await self.transport.write("POST", self._graphql, body, shape=_Answers)
        if not write.reply or write.status != 200 or write.outcome is Outcome.THROTTLED:
            return [write] * len(mutations)
        return [await self._outcome_of(alias, write.reply) for alias in named]

    async def _outcome_of(self, alias: str, reply: Reply) -> Write[object]:
        applied = _applied(reply)
        if alias in applied:
            return Write(Outcome.APPLIED, reply=reply)
        # An error that names no field is about this one only if it stopped them all.
        found = [one for one in problems(reply) if (one.path[0] == alias if one.path else not applied)]
        if not found:
            return Write(Outcome.UNKNOWN, f"{reply.request} gave an unexpected reply.", reply)
        error = await self._error(reply, found)
        outcome = Outcome.REJECTED if isinstance(error, RejectedError) else Outcome.UNKNOWN
        return Write(
            outcome, error.detail, replace(reply, status=403) if error.code == "forbidden" else reply
        )

    async def _error(self, reply: Reply, found: list[Problem]) -> ForgeonceError:
        """A rejection only if every problem is a definite refusal."""
        said = "; ".join(dict.fromkeys(problem.message for problem in found))
        said = printable(said.replace(await self.token(), "[masked]")[:300]).rstrip(".")
        detail = f"{reply.request} failed: {said}."
        if all(problem.type in _REFUSALS for problem in found):
            return RejectedError(_REFUSALS[found[0].type], detail)
        return UnverifiedError("forge_unavailable", detail)
