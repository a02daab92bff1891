"""The keyed lock: a bounded queue in which each key runs once at a time.

A key has at most one entry, which is waiting, running or resting after a failure. News for a key that waits
or rests needs no further run, since the coming run reads afresh; news for one that runs folds into one more.
Those that rest have a bound of their own, so that keys which keep failing never shut the others out.
Workers are shared among the keys' repositories, by the rule in `shares`.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from forgeonce.server.reviews.shares import FairLine


class _Key(Hashable, Protocol):
    @property
    def repo(self) -> str: ...


K = TypeVar("K", bound=_Key)
Ending = Literal["done", "failed", "unknown"]
"""`unknown`: failed, and a write may yet land."""

# Rests are in units of the first pause.
_LONGEST_REST = 720
_REST_AFTER_UNKNOWN = 6
"""Time for the write to land, before another run could take it for missing."""
_REST_AFTER_NEWS = 6
"""News cuts a longer rest to this, since it may be the fix."""
_ATTEMPTS = 32
"""About a day. The sweep brings a merge request back if it is still open."""


@dataclass(slots=True)
class _Entry:
    due: float
    again: bool = False
    """News came during the run."""
    failures: int = 0
    earliest: float = 0.0
    """The end of its least rest, which no news cuts short."""


class KeyedQueue(Generic[K]):
    """Runs keys between `work` and `stop`, and repeats those that fail."""

    def __init__(
        self, run: Callable[[K, float], Awaitable[Ending]], *, workers: int, capacity: int, pause: float
    ) -> None:
        """`run` gets a key and the seconds that it waited, and must not raise."""
        self._run, self._capacity, self._pause = run, capacity, pause
        self._entries: dict[K, _Entry] = {}
        self._line = FairLine[K](workers)
        self._tasks: dict[K, asyncio.Task[None]] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        """Of the keys that rest, longest first."""
        self._run_ended = asyncio.Event()
        self.stopped = asyncio.Event()
        self._working = False
        self._progress_at = time.monotonic()

    @property
    def waiting(self) -> int:
        return len(self._entries) - self.running - self.resting

    @property
    def running(self) -> int:
        return len(self._tasks)

    @property
    def resting(self) -> int:
        return len(self._timers)

    @property
    def stalled_for(self) -> float:
        """For how many seconds keys have been waiting while no run has succeeded."""
        return time.monotonic() - self._progress_at if self.waiting else 0.0

    def put(self, key: K, *, news: bool = True, background: bool = False) -> bool:
        """Ask for a run that starts after now. False if the queue is full. `news` shortens a long rest."""
        entry = self._entries.get(key)
        if entry is None:
            if self.waiting + self.running >= self._capacity:
                return False
            self._entries[key] = _Entry(time.monotonic())
            self._line_up(key, background=background)
        elif key in self._tasks:
            entry.again |= news or not background  # A sweep that saw no change adds nothing to this run.
        elif key in self._timers:
            if news and entry.due > entry.earliest:
                self._timers[key].cancel()
                self._rest(key, entry.earliest)
        elif not background:
            self._line.hurry(key.repo, key)
        return True

    async def put_in_background(self, key: K, *, news: bool) -> None:
        """For a sweep. The key runs after all others, and leaves half of the queue's room to them."""
        while key not in self._entries and self.waiting + self.running >= self._capacity / 2:
            self._run_ended.clear()
            await self._run_ended.wait()
        self.put(key, news=news, background=True)

    async def work(self) -> None:
        """Run jobs until `stop`, and then until those under way have ended."""
        self._working, self._progress_at = True, time.monotonic()
        self._start_runs()
        await self.stopped.wait()
        await asyncio.gather(*self._tasks.values())

    def stop(self) -> None:
        self.stopped.set()

    def _line_up(self, key: K, *, background: bool = False) -> None:
        if self.waiting == 1:  # This key is the only one, so a wait begins now.
            self._progress_at = time.monotonic()
        self._line.add(key.repo, key, background=background)
        self._start_runs()

    def _start_runs(self) -> None:
        while self._working and not self.stopped.is_set() and (key := self._line.admit()):
            self._tasks[key] = asyncio.create_task(self._run_once(key))

    async def _run_once(self, key: K) -> None:
        entry = self._entries[key]
        entry.again = False
        ending = await self._run(key, max(0.0, time.monotonic() - entry.due))
        if ending == "done":
            self._progress_at = time.monotonic()
        del self._tasks[key]
        self._line.release(key.repo)
        self._plan_next(key, entry, ending)
        self._start_runs()
        self._run_ended.set()

    def _plan_next(self, key: K, entry: _Entry, ending: Ending) -> None:
        now = time.monotonic()
        entry.failures = 0 if ending == "done" else entry.failures + 1
        if not entry.again and (ending == "done" or entry.failures >= _ATTEMPTS):
            del self._entries[key]
        elif ending == "done":
            entry.due = now
            self._line_up(key)
        else:
            units = min(2 ** min(entry.failures - 1, _ATTEMPTS), _LONGEST_REST)
            least = _REST_AFTER_UNKNOWN if ending == "unknown" else min(units, _REST_AFTER_NEWS)
            entry.earliest = now + self._pause * least
            later = now + self._pause * units * random.uniform(1, 1.2)
            self._rest(key, entry.earliest if entry.again else max(entry.earliest, later))
            if self.resting > self._capacity:
                self._drop_one_resting(now)

    def _drop_one_resting(self, now: float) -> None:
        """The sweep brings it back. None goes within its least rest, in which a write may yet land."""
        if key := next((key for key in self._timers if self._entries[key].earliest <= now), None):
            self._timers.pop(key).cancel()
            del self._entries[key]

    def _rest(self, key: K, due: float) -> None:
        def wake() -> None:
            del self._timers[key]
            self._line_up(key)

        self._entries[key].due = due
        self._timers[key] = asyncio.get_running_loop().call_later(due - time.monotonic(), wake)
