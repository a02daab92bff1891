"""The keyed lock: a bounded queue in which each key runs once at a time.

A key has at most one entry, which is waiting, running or resting after a failure. News for a key that waits
or rests needs no further run, since the coming run reads afresh; news for one that runs folds into one more.
Those that rest have a bound of their own, so that keys which keep failing never shut the others out.
"""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

K = TypeVar("K", bound=Hashable)
Ending = Literal["done", "failed", "unknown"]
"""`unknown`: failed, and a write may yet land."""

_LONGEST_PAUSE = 720
_UNKNOWN_PAUSE = 6
"""Both in units of the first pause. The second is the least rest after an unknown write, and also the length
to which news cuts any longer rest."""
_ATTEMPTS = 32
"""About a day. The sweep brings a merge request back if it is still open."""
_LULL, _LULL_TRIES = 0.0002, 100
"""A turn of the event loop that takes fewer seconds than this had nothing to do."""


@dataclass(slots=True)
class _Entry:
    due: float
    running: bool = False
    again: bool = False
    failures: int = 0
    earliest: float = 0.0


class KeyedQueue(Generic[K]):
    def __init__(
        self, run: Callable[[K, float], Awaitable[Ending]], *, workers: int, capacity: int, pause: float
    ) -> None:
        """`run` gets a key and the seconds that it waited, and must not raise."""
        self._run, self._workers, self._capacity, self._pause = run, workers, capacity, pause
        self._entries: dict[K, _Entry] = {}
        self._timers: dict[K, asyncio.TimerHandle] = {}
        """Of the keys that rest, longest first."""
        self._line: asyncio.Queue[K | None] = asyncio.Queue()
        self._moved = asyncio.Event()
        self._starting = asyncio.Lock()
        self._stopping = False
        self.running = 0

    @property
    def waiting(self) -> int:
        return self._line.qsize()

    @property
    def resting(self) -> int:
        return len(self._timers)

    def put(self, key: K, *, news: bool = True) -> bool:
        """Ask for a run that starts after now. False if the queue is full. `news` shortens a long rest."""
        entry = self._entries.get(key)
        if entry is None:
            if len(self._entries) - self.resting >= self._capacity:
                return False
            self._entries[key] = _Entry(time.monotonic())
            self._line.put_nowait(key)
        elif entry.running:
            entry.again = True
        elif key in self._timers and news and entry.due > entry.earliest:
            self._timers[key].cancel()
            self._rest(key, entry.earliest)
        return True

    async def put_when_idle(self, key: K, *, news: bool) -> None:
        """Like `put`, but keeps the line short, so that a long sweep never stands in front of a webhook."""
        while self.waiting >= self._workers or not self.put(key, news=news):
            self._moved.clear()
            await self._moved.wait()

    async def work(self) -> None:
        """Run jobs until `stop`, and then until those under way have ended."""
        await asyncio.gather(*(self._worker() for _ in range(self._workers)))

    def stop(self) -> None:
        self._stopping = True
        for _ in range(self._workers):
            self._line.put_nowait(None)

    async def _worker(self) -> None:
        while (key := await self._next()) is not None:
            entry = self._entries[key]
            entry.running, entry.again = True, False
            self.running += 1
            self._moved.set()
            ending = await self._run(key, max(0.0, time.monotonic() - entry.due))
            entry.running = False
            self.running -= 1
            self._follow(key, entry, ending)
            self._moved.set()

    async def _next(self) -> K | None:
        """Runs start one by one, when the event loop has time to spare: deliveries are answered on it too."""
        async with self._starting:
            for _ in range(_LULL_TRIES):
                before = time.monotonic()
                await asyncio.sleep(0)
                if time.monotonic() - before < _LULL:
                    break
            key = await self._line.get()
        return None if self._stopping else key

    def _follow(self, key: K, entry: _Entry, ending: Ending) -> None:
        now = time.monotonic()
        entry.failures = 0 if ending == "done" else entry.failures + 1
        if not entry.again and (ending == "done" or entry.failures >= _ATTEMPTS):
            del self._entries[key]
        elif ending == "done":
            entry.due = now
            self._line.put_nowait(key)
        else:
            units = min(2 ** min(entry.failures - 1, _ATTEMPTS), _LONGEST_PAUSE)
            least = _UNKNOWN_PAUSE if ending == "unknown" else min(units, _UNKNOWN_PAUSE)
            entry.earliest = now + self._pause * least
            later = now + self._pause * units * random.uniform(1, 1.2)
            self._rest(key, entry.earliest if entry.again else max(entry.earliest, later))
            if self.resting > self._capacity:
                self._drop_one_resting(now)

    def _drop_one_resting(self, now: float) -> None:
        """The sweep brings it back. None goes within its least rest, in which a write may yet land."""
        key = next((key for key in self._timers if self._entries[key].earliest <= now), None)
        if key is not None:
            self._timers.pop(key).cancel()
            del self._entries[key]

    def _rest(self, key: K, due: float) -> None:
        entry = self._entries[key]

        def wake() -> None:
            del self._timers[key]
            self._line.put_nowait(key)

        entry.due = due
        self._timers[key] = asyncio.get_running_loop().call_later(due - time.monotonic(), wake)
