"""Reads repositories for `stats`, a few at a time. One that cannot be read does not lose the others."""

import asyncio
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from forgeonce.errors import ForgeonceError, InputError
from forgeonce.forges.archive import KeepsArchive
from forgeonce.forges.protocols import Forge, needs
from forgeonce.forges.records import User
from forgeonce.forges.registry import connect
from forgeonce.review.stats.addresses import has_subgroups
from forgeonce.review.stats.authors import Authors, find_authors
from forgeonce.review.stats.tally import Fate, RuleStats, fates, rows
from forgeonce.review.stats.visits import Visit, on_named_forges, on_one_forge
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
    """The repositories, owners and forges that are missing from the counts."""


def stats(
    urls: Sequence[str],
    *,
    since: int = DEFAULT_DAYS,
    bots: Sequence[str] = (),
    former_bots: Sequence[str] = (),
    forge: str | None = None,
    token: str | None = None,
    tokens: Mapping[str, str] | None = None,
    allow_http: bool = False,
    limits: Limits | None = None,
) -> Stats:
    """Count each rule's threads on the merge requests that changed in the last `since` days.

    The arguments are those of `forgeonce stats`. For several forges, `tokens` has the token of each by its
    address. Once the arguments are accepted, it raises only if no repository could be read.
    """
    if not urls or any(isinstance(names, str) for names in (urls, bots, former_bots)):
        raise InputError("usage", "`urls`, `bots` and `former_bots` are lists, and `urls` cannot be empty.")
    if token and tokens:
        raise InputError("usage", "Pass `token` for one forge, or `tokens` for several, and not both.")
    if since < 1:
        raise InputError("usage", "--since is a number of days, 1 or more.")
    start = datetime.now(UTC) - timedelta(days=min(since, _MOST_DAYS))

    async def survey(visit: Visit, counts: _Counts, prefix: str) -> None:
        try:
            async with connect(visit.site, visit.token, allow_http=allow_http, limits=limits) as opened:
                await opened.me()  # A bad token is one error, and not one for each repository.
                await _Survey(opened, start, counts, prefix).read(visit.paths)
        except ForgeonceError as error:
            counts.begun.add(visit.site.url)
            counts.unread[visit.site.url] = error

    async def run() -> Stats:
        if tokens:
            visits = await on_named_forges(urls, forge, tokens, allow_http)
        else:
            visits = [await on_one_forge(urls, forge, token, allow_http)]
        counts = _Counts(bots, former_bots)
        several = len(visits) > 1
        await together(survey(one, counts, f"{one.site.url}/" if several else "") for one in visits)
        return counts.result()

    return asyncio.run(run())


class _Counts:
    """The counts so far, on all the forges."""

    def __init__(self, named: Sequence[str], former: Sequence[str]) -> None:
        self.named, self.former = named, former
        self.begun: set[str] = set()
        self.unread: dict[str, ForgeonceError] = {}
        self._done = 0
        self._fates: Counter[Fate] = Counter()
        self._bots: set[User] = set()
        self._others: set[User] = set()

    def add(self, name: str, found: Counter[Fate], authors: Authors) -> None:
        self._fates.update(found)
        self._bots.update(authors.bots)
        self._others.update(authors.others)
        self._done += 1
        self.progress(name, counted(found.total(), "finding"))

    def progress(self, name: str, news: str) -> None:
        log.info("[%d/%d] %s: %s", self._done + len(self.unread), len(self.begun), printable(name), news)

    def result(self) -> Stats:
        if self.unread and not self._done:
            raise self._all_failures()
        known = {name.lower() for bot in self._bots for name in (bot.id, bot.login)}
        absent = [name for name in (*self.named, *self.former) if name.lower() not in known]
        warnings = [f"No comment by {name} was found." for name in absent] + [
            f"Threads by {user.login} were not counted. If that is a bot, name it with --former-bot."
            for user in self._others
            if not self.named
        ]
        return Stats(
            rules=tuple(rows(self._fates)),
            repositories=self._done,
            bots=tuple(sorted({bot.login for bot in self._bots})),
            warnings=tuple(sorted(set(map(printable, warnings)))),
            unread=dict(sorted(self.unread.items())),
        )

    def _all_failures(self) -> ForgeonceError:
        """The first error, whose message names every failure if there are several."""
        names = sorted(self.unread)
        first = self.unread[names[0]]
        if len(names) > 1:
            lines = (printable(f"{name} is not counted: {self.unread[name].detail}") for name in names)
            first.detail = "\n".join(lines)
            first.args = (first.detail,)
        return first


class _Survey:
    """Reads one forge. A repository's comments are let go once they are counted."""

    def __init__(self, forge: Forge, since: datetime, counts: _Counts, prefix: str) -> None:
        """`prefix` goes before a path, to tell it from the same path on another forge."""
        self._forge, self._archive = forge, needs(KeepsArchive, forge).archive()
        self._since, self._counts, self._prefix = since, counts, prefix
        self._turn = asyncio.Semaphore(_AT_ONCE)

    async def read(self, paths: Sequence[str]) -> None:
        """A URL and its owner's may both be given, and forges ignore the case of a path."""
        by_name = {self._prefix + path.lower(): path for path in paths}
        new = [path for name, path in by_name.items() if name not in self._counts.begun]
        self._counts.begun.update(by_name)
        await together(map(self._read_path, new))

    async def _read_path(self, path: str) -> None:
        try:
            async with self._turn:
                with deadline(self._forge.limits.run):
                    below = await self._count_or_list(path)
        except ForgeonceError as error:
            self._counts.unread[self._prefix + path] = error
            self._counts.progress(self._prefix + path, "could not be read")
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
        self._counts.begun.discard(self._prefix + owner.lower())
        count = counted(len(repositories), "repository", "repositories")
        log.info("%s has %s with merge requests enabled.", printable(self._prefix + owner), count)
        return repositories

    async def _count(self, repo: str) -> None:
        conversations = await self._archive.conversations(repo, self._since)
        authors = find_authors(conversations, await self._forge.me(), self._counts.named, self._counts.former)
        found = Counter(fate for each in conversations for fate in fates(each, authors.bots))
        self._counts.add(self._prefix + repo, found, authors)
