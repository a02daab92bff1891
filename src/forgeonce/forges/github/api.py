"""GitHub's two APIs over one transport: where they are, how they page, and how GraphQL writes."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.forges import adapter
from forgeonce.forges.github.records import Created, Page, Ref
from forgeonce.forges.github.replies import (
    Answers,
    Problem,
    applied_aliases,
    decode_at,
    problems,
    throttle,
    wrapped,
)
from forgeonce.forges.github.spec import SPEC
from forgeonce.forges.paging import MAX_PAGES, all_pages
from forgeonce.forges.records import Site, User
from forgeonce.forges.spec import Connection
from forgeonce.text import printable
from forgeonce.transport.client import Params
from forgeonce.transport.outcomes import Outcome, Reply, Write
from forgeonce.urls import segments

T = TypeVar("T")
PAGE = 100

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_LINKED_PAGE = re.compile(r'[?&]page=(\d{1,9})[^>]*>;\s*rel="(?:next|last)"')
# GraphQL error types that prove a refusal. After any other error a mutation may have been applied.
_REFUSALS = {
    "FORBIDDEN": "forbidden",
    "INSUFFICIENT_SCOPES": "forbidden",
    "NOT_FOUND": "not_found",
    "UNPROCESSABLE": "forge_rejected",
}


class Mutation(Struct, frozen=True):
    """One GraphQL mutation. Its answer's field `gives` is the object that it changed."""

    name: str
    input: Mapping[str, str]
    gives: str

    @property
    def input_type(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]}Input!"


class _Viewer(Struct, rename="camel"):
    database_id: int
    login: str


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


async def by_cursor(
    read: Callable[[str | None], Awaitable[T]], page_in: Callable[[T], Page[Any] | None]
) -> AsyncIterator[T]:
    """Each reply of a GraphQL listing. `read` is given the cursor at which the last page ended."""
    after = None
    for _ in range(MAX_PAGES):
        reply = await read(after)
        yield reply
        page = page_in(reply)
        if not (page and page.page_info.has_next_page):
            return
        after = page.page_info.end_cursor
    raise too_long()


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
        """One GraphQL mutation, which is applied only if it `gives` a string at that dotted path."""
        answer = wrapped(str, f"data.{gives}")
        body = {"query": text, "variables": variables}
        write: Write[object] = await self.transport.write("POST", self._graphql, body, shape=answer)
        if write.reply and write.status == 200 and not write.applied and (found := problems(write.reply)):
            return await self._failed(write.reply, found)
        return write

    async def mutate_each(self, mutations: Sequence[Mutation]) -> list[Write[object]]:
        """Several mutations in one request. It is no transaction, so each has an outcome of its own.

        If only some are throttled, those go in another request, which waits out the pause.
        """
        named = {f"m{number}": mutation for number, mutation in enumerate(mutations)}
        declared = ", ".join(f"${alias}: {one.input_type}" for alias, one in named.items())
        fields = " ".join(
            f"{alias}: {one.name}(input: ${alias}) {{ {one.gives} {{ id }} }}" for alias, one in named.items()
        )
        variables = {alias: one.input for alias, one in named.items()}
        body = {"query": f"mutation({declared}) {{ {fields} }}", "variables": variables}
        write: Write[object] = await self.transport.write("POST", self._graphql, body, shape=Answers)
        if not write.reply or write.status != 200 or write.outcome is Outcome.THROTTLED:
            return [write] * len(mutations)
        outcomes = {alias: await self._outcome_of(alias, write.reply) for alias in named}
        throttled = [alias for alias in named if outcomes[alias].outcome is Outcome.THROTTLED]
        if 0 < len(throttled) < len(named):
            again = await self.mutate_each([named[alias] for alias in throttled])
            outcomes.update(zip(throttled, again, strict=True))
        return list(outcomes.values())

    async def _outcome_of(self, alias: str, reply: Reply) -> Write[object]:
        applied = applied_aliases(reply)
        if alias in applied:
            return Write(Outcome.APPLIED, reply=reply)
        # An error that names no field is about this one only if it stopped them all.
        found = [one for one in problems(reply) if (one.path[0] == alias if one.path else not applied)]
        if not found:
            return Write(Outcome.UNKNOWN, f"{reply.request} gave an unexpected reply.", reply)
        if all(one.is_throttling and one.path == [alias] for one in found):
            return Write(Outcome.THROTTLED, f"{reply.request} was rate limited.", reply)
        return await self._failed(reply, found)

    async def _failed(self, reply: Reply, found: list[Problem]) -> Write[object]:
        """GraphQL refuses with a 200. A missing permission is given the 403 that it has in REST."""
        error = await self._error(reply, found)
        if not isinstance(error, RejectedError) or any(problem.is_in_an_answer for problem in found):
            return Write(Outcome.UNKNOWN, error.detail, reply)
        refusal = replace(reply, status=403) if error.code == "forbidden" else reply
        return Write(Outcome.REJECTED, error.detail, refusal)

    async def _error(self, reply: Reply, found: list[Problem]) -> ForgeonceError:
        """A rejection only if every problem is a definite refusal."""
        said = "; ".join(dict.fromkeys(problem.message for problem in found))
        said = printable(said.replace(await self.token(), "[masked]")[:300]).rstrip(".")
        detail = f"{reply.request} failed: {said}."
        if all(problem.type in _REFUSALS and not problem.is_throttling for problem in found):
            return RejectedError(_REFUSALS[found[0].type], detail)
        return UnverifiedError("forge_unavailable", detail)
