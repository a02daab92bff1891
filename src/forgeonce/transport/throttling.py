"""Telling that a forge is rate limiting, and waiting until it has stopped."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from forgeonce.transport.outcomes import Limits, Outcome, Reply, Write

log = logging.getLogger("forgeonce")


class Pause(Struct, frozen=True):
    """What a throttling reply asks for."""

    seconds: float | None = None
    """Null if it names no time."""
    alone: bool = False
    """The limit is on this kind of request only, so other requests go on."""
    unproved: bool = False
    """The write may have been stored all the same. It is unknown, and is not sent again."""


Throttle = Callable[[Reply], Pause | None]


def named_wait(reply: Reply) -> float | None:
    """The seconds that `Retry-After` names, if it does."""
    told = reply.headers.get("retry-after", "")
    if told.isdecimal():
        return float(told)
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(told).timestamp() - time.time())
    except ValueError:
        return None


def too_many_requests(reply: Reply) -> Pause | None:
    """The usual `Throttle`. None means that the reply is not throttling."""
    return Pause(named_wait(reply)) if reply.status == 429 else None


class Gate:
    """Holds requests back while the forge throttles: all of a transport's, or a single one."""

    _LONGEST_GUESS = 900.0

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._opens = 0.0
        self._guess = 0.0

    @property
    def left(self) -> float:
        return self._opens - time.monotonic()

    def close(self, seconds: float | None) -> None:
        """Close for the time that the forge named, or else for a guess that doubles with each refusal."""
        was_open = self.left <= 0
        if seconds is None:
            if self.left < -self._LONGEST_GUESS:
                self.relax()
            if was_open:  # Requests that were in flight together have met one limit, not several.
                self._guess = min(2 * self._guess, self._LONGEST_GUESS)
            seconds = self._guess = max(self._guess, self._limits.throttled)
        if was_open:
            log.info("The forge is rate limiting: the wait is %.0f s.", seconds)
        self._opens = max(self._opens, time.monotonic() + max(seconds, self._limits.backoff))

    def relax(self) -> None:
        """The limit has lifted, so the next one starts from the shortest wait."""
        if self.left <= 0:
            self._guess = 0.0

    async def passed(self, end: float) -> bool:
        """Wait until it opens. False, at once, if that would be after `end`."""
        while self.left > 0:
            if self._opens > end:
                return False
            await asyncio.sleep(self.left)
        return True

    def refusal(self) -> Write[Any]:
        return Write(Outcome.THROTTLED, f"Rate limited by the forge for another {self.left:.0f} s.")
