"""Runs in one process go on in parallel, but take turns to merge into one branch.

Otherwise two approved changes to one file would each find the target untouched, and together make contents
that no rule has seen.
"""

import asyncio
from weakref import WeakValueDictionary

from forgeonce.forges.records import MergeRequest

Branches = WeakValueDictionary[tuple[str, str], asyncio.Lock]
"""A lock for each target branch that some run is concluding on."""


class Turn:
    """One run's claim on its target branch."""

    def __init__(self, branches: Branches, request: MergeRequest) -> None:
        self._lock = branches.setdefault((request.project, request.target_branch), asyncio.Lock())
        self._held = False

    async def take(self) -> None:
        if not self._held:
            await self._lock.acquire()
            self._held = True

    def give_up(self) -> None:
        if self._held:
            self._held = False
            self._lock.release()
