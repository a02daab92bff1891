"""Reads repositories for `stats`, a few at a time. One that cannot be read does not lose the others."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from forgeonce.errors import ForgeonceError, InputError
from forgeonce.forges.archive import KeepsArchive
from forgeonce.forges.protocols import Forge, needs
from forgeonce.forges.records import User
from forgeonce.forges.registry import connect
from forgeonce.forges.tokens import forge_token
from forgeonce.review.stats.addresses import find_site, has_subgroups, path_on
from forgeonce.review.stats.authors import find_authors
from forgeonce.review.stats.tally import Fate, RuleStats, fates, rows
from forgeonce.tasks import together
from forgeonce.text import counted, printable
from forgeonce.transport.client import deadline
from forgeonce.transport.outcomes import Limits

DEFAULT_DAYS = 90
_MOST_DAYS = 18_250  # Forges keep no time before 1970.
_AT_ONCE = 4
log = logging.getLogger("forgeonce")


class Stats(Struct, frozen=True, kw_only=True):
    """The outcome of `stats`."""

    rules: tuple[RuleStats, ...]
    """The most dismissed first."""
    repositories: int
    """How many were read."""
    bots: tuple[str, ...]
    """The logins whose threads were counted."""
    warnings: tuple[str, ...]
    unread: Mapping[str, ForgeonceError]
    """The repositories and owners that are missing from the counts."""


def stats(
    urls: Sequence[str],
    *,
    since: int = DEFAULT_DAYS,
    bots: Sequence[str] = (),
    former_bots: Sequence[str] = (),
    forge: str | None = None,
    token: str | None = None,
    allow_http: bool = False,
    limits: Limits | None = None,
) -> Stats:
    """Count each rule's threads on the merge requests that changed in the last `since` days.

    The arguments are those of `forgeonce stats`. It raises only if no repository could be read.
    """
    if not urls or any(isinstance(names, str) for names in (urls, bots, former_bots)):
        raise InputError("usage", "`urls`, `bots` and `former_bots` are lists, and `urls` cannot be empty.")
    if since < 1:
        raise InputError("usage", "--since is a number of days, 1 or more.")
    start = datetime.now(UTC) - timedelta(days=min(since, _MOST_DAYS))

    async def run() -> Stats:
        site = await find_site(urls[0], forge, os.environ.get("FORGEONCE_FORGE_URL"), allow_http=allow_http)
        paths = [path_on(site, url, allow_http=allow_http) for url in urls]
        secret = token or forge_token(site.kind, os.environ)
        async with connect(site, secret, allow_http=allow_http, limits=limits) as opened:
            await opened.me()  # A bad token is one error, and not one for each repository.
            survey = _Survey(opened, start, bots, former_bots)
            await survey.read(paths)
            return survey.result()

    return asyncio.run(run())


class _Survey:
    """The counts so far. A repository's comments are let go once they are counted."""

    def __init__(self, forge: Forge, since: datetime, bots: Sequence[str], former: Sequence[str]) -> None:
        self._forge, self._archive = forge, needs(KeepsArchive, forge).archive()
        self._since, self._named, self._former = since, bots, former
        self._turn = asyncio.Semaphore(_AT_ONCE)
        self._begun: set[str] = set()
        self._done = 0
        self._fates: Counter[Fate] = Counter()
        self._bots: set[User] = set()
        self._others: set[User] = set()
        self._unread: dict[str, ForgeonceError] = {}

    async def read(self, paths: Sequence[str]) -> None:
        """A URL and its owner's may both be given, and forges ignore the case of a path."""
        new = {path.lower(): path for path in paths if path.lower() not in self._begun}
        self._begun.update(new)
        await together(map(self._read_path, new.values()))

    async def _read_path(self, path: str) -> None:
        try:
            async with self._turn:
                with deadline(self._forge.limits.run):
                    below = await self._count_or_list(path)
        except ForgeonceError as error:
            self._unread[path] = error
            self._progress(path, "could not be read")
        else:
            await self.read(below)

    async def _count_or_list(self, path: str) -> Sequence[str]:
        """Counts a repository, or returns those of an owner. Only trying tells a subgroup from the first."""
        if "/" not in path:
            return await self._list(path)
        try:
            await self._count(path)
        except ForgeonceError as error:
            if error.code != "not_found" or not has_subgroups(self._forge.site):
                raise
            try:
                return await self._list(path)
            except ForgeonceError:
                raise error from None
        return ()

    async def _list(self, owner: str) -> Sequence[str]:
        repositories = await self._archive.repositories_of(owner)
        self._begun.discard(owner.lower())
        count = counted(len(repositories), "repository", "repositories")
        log.info("%s has %s with merge requests enabled.", printable(owner), count)
        return repositories

    async def _count(self, repo: str) -> None:
        conversations = await self._archive.conversations(repo, self._since)
        authors = find_authors(conversations, await self._forge.me(), self._named, self._former)
        found = Counter(fate for each in conversations for fate in fates(each, authors.bots))
        self._fates.update(found)
        self._bots.update(authors.bots)
        self._others.update(authors.others)
        self._done += 1
        self._progress(repo, counted(found.total(), "finding"))

    def _progress(self, path: str, news: str) -> None:
        log.info("[%d/%d] %s: %s", self._done + len(self._unread), len(self._begun), printable(path), news)

    def result(self) -> Stats:
        if self._unread and not self._done:
            raise self._unread[min(self._unread)]
        known = {name.lower() for bot in self._bots for name in (bot.id, bot.login)}
        absent = [name for name in (*self._named, *self._former) if name.lower() not in known]
        warnings = [f"No comment by {name} was found." for name in absent] + [
            f"Threads by {user.login} were not counted. If that is a bot, name it with --former-bot."
            for user in self._others
            if not self._named
        ]
        return Stats(
            rules=tuple(rows(self._fates)),
            repositories=self._done,
            bots=tuple(sorted({bot.login for bot in self._bots})),
            warnings=tuple(sorted(map(printable, warnings))),
            unread=dict(sorted(self._unread.items())),
        )
