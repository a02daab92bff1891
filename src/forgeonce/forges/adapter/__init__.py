"""What the adapters for forges over HTTP have in common.

Here are the bases of their classes. `comparing` compares commits, and `settings_part` writes settings.
"""

import hashlib
import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Generic, Protocol, TypeVar

from forgeonce.errors import RejectedError
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import Directory, History, Hosting, Hosts, HttpForge, Merges, SetsStatuses
from forgeonce.forges.records import User
from forgeonce.forges.spec import Connection
from forgeonce.transport.client import Transport
from forgeonce.transport.throttling import Throttle, too_many_requests
from forgeonce.urls import segments

REVIEW_BODY = "Findings from forgeonce."
"""The text of a review that only carries threads."""
_RENDERED = re.compile(
    r"\.(?:md|markdown|mdown|mkdn?|mdx|rmd|qmd|rst|adoc|asciidoc|org|textile|rdoc|pod|creole|(?:media)?wiki"
    r"|csv|tsv|ipynb|svg|geojson|topojson|mmd|mermaid)$",
    re.I,
)


class Api(ABC):
    """One account's requests to one installation. The `Forge` extends it, and hands itself to each part."""

    def __init__(
        self,
        connection: Connection,
        base_url: str,
        throttle: Throttle = too_many_requests,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.site = connection.site
        self.token = connection.token
        self._me = Once(self._read_me)
        self.transport = Transport(
            base_url,
            credentials=self._credentials,
            headers=headers,
            throttle=throttle,
            allow_http=connection.allow_http,
            limits=connection.limits,
        )
        self.limits = self.transport.limits

    async def me(self) -> User:
        return await self._me()

    async def _credentials(self) -> Mapping[str, str]:
        return {"Authorization": await self.authorization()}

    async def authorization(self) -> str:
        return f"Bearer {await self.token()}"

    @abstractmethod
    async def _read_me(self) -> User: ...

    @abstractmethod
    def request_path(self, repo: str, number: int) -> str: ...


A = TypeVar("A", bound=Api)


class FullForge(HttpForge, History, Directory, Merges, SetsStatuses, Hosts, Protocol):
    """A forge that can do all of these. One that can do less declares its own protocols."""


class RequestPart(Generic[A]):
    """The base of each part of an adapter that is about one merge request, whose address is `_path`."""

    def __init__(self, api: A, repo: str, number: int) -> None:
        self._api, self._transport = api, api.transport
        self._repo, self._number = repo, number
        self._path = api.request_path(repo, number)


class HostingPart(Hosting, Generic[A]):
    """The base of an adapter's `Hosting`. git signs in as `git_user`, with the token for a password."""

    git_user: str

    def __init__(self, api: A) -> None:
        self._api, self._transport = api, api.transport

    async def git_authorization(self) -> str:
        return "Basic " + b64encode(f"{self.git_user}:{await self._api.token()}".encode()).decode()


def file_url(tree: str, path: str, line: int | None, *, as_source: str) -> str:
    """A file under the page `tree`. One that a forge renders has lines only with the query `as_source`."""
    query = f"?{as_source}" if _RENDERED.search(path) else ""
    return f"{tree}/{segments(path)}" + (f"{query}#L{line}" if line else "")


def is_blob(content: bytes, sha: str) -> bool:
    """Whether these are the very bytes that git knows by this id."""
    name = hashlib.new(
        "sha1" if len(sha) == 40 else "sha256", b"blob %d\0" % len(content), usedforsecurity=False
    )
    name.update(content)
    return name.hexdigest() == sha


@contextmanager
def if_forbidden(advice: str) -> Iterator[None]:
    """Adds advice to the error of a read that the token may not make."""
    try:
        yield
    except RejectedError as error:
        if error.code != "forbidden":
            raise
        raise RejectedError(error.code, f"{error.detail} {advice}") from None
