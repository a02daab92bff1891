"""Sharing a number of places, such as workers or request slots, fairly among repositories.

While places are free, any repository may take them, so one that is alone gets them all. When none is free, a
repository that holds less than an equal share starts anyway. It does not wait for another to give a place
back, because that one may be hung. With 8 places, a hung repository keeps its 8 and a second gets 4. Only a
ninth has to wait.
"""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Generic, TypeVar

from forgeonce.forges.protocols import HttpForge

T = TypeVar("T", bound=Hashable)
_Lines = OrderedDict[str, OrderedDict[T, None]]
"""What waits in each repository, oldest first. The repository whose turn is next comes first."""

_repository: ContextVar[str] = ContextVar("repository", default="")


class FairLine(Generic[T]):
    """Items that wait for a place. Repositories take turns, and background items go after all others."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._urgent: _Lines[T] = OrderedDict()
        self._background: _Lines[T] = OrderedDict()
        self._held = Counter[str]()

    def add(self, repo: str, item: T, *, background: bool = False) -> None:
        lines = self._background if background else self._urgent
        lines.setdefault(repo, OrderedDict())[item] = None

    def hurry(self, repo: str, item: T) -> None:
        """If the item waits in the background, it no longer does."""
        if item in self._background.get(repo, ()):
            _remove(self._background, repo, item)
            self.add(repo, item)

    def admit(self) -> T | None:
        """The next item that may start. It holds a place until `release`."""
        for lines in (self._urgent, self._background):
            # This many include one that holds no place. If that one must wait, so must all the rest.
            for repo in islice(lines, len(self._held) + 1):
                if self._has_room(repo):
                    item = next(iter(lines[repo]))
                    lines.move_to_end(repo)
                    _remove(lines, repo, item)
                    self._held[repo] += 1
                    return item
        return None

    def release(self, repo: str) -> None:
        self._held -= Counter([repo])

    def _has_room(self, repo: str) -> bool:
        sharers = len(self._held) + (repo not in self._held)
        return self._held.total() < self._places or self._held[repo] < self._places // sharers


def _remove(lines: _Lines[T], repo: str, item: T) -> None:
    del lines[repo][item]
    if not lines[repo]:
        del lines[repo]


@contextmanager
def working_on(repo: str) -> Iterator[None]:
    """Requests within this block, and in the tasks that it starts, come out of this repository's share."""
    token = _repository.set(repo.lower())
    try:
        yield
    finally:
        _repository.reset(token)


class _FairSlots:
    """Stands in for a transport's semaphore."""

    def __init__(self, slots: int) -> None:
        self._line = FairLine[_Request](slots)

    async def __aenter__(self) -> None:
        request = _Request(_repository.get())
        self._line.add(request.repo, request)
        self._admit()
        try:
            await request.admitted.wait()
        except asyncio.CancelledError:
            request.abandoned = True
            if request.admitted.is_set():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._line.release(_repository.get())
        self._admit()

    def _admit(self) -> None:
        while request := self._line.admit():
            if request.abandoned:
                self._line.release(request.repo)
            else:
                request.admitted.set()


class _Request:
    def __init__(self, repo: str) -> None:
        self.repo, self.admitted, self.abandoned = repo, asyncio.Event(), False


def share_requests(forge: HttpForge) -> HttpForge:
    """Make a new forge's transport share its request slots among the repositories of `working_on`."""
    forge.transport.slots = _FairSlots(forge.limits.in_flight)
    return forge
