"""Runs go on in parallel, but take turns to merge into one branch.

Otherwise two approved changes to one file would each find the target untouched, and together make contents
that no rule has seen. A run asks the forge whether it can merge, then looks at the target, then merges. So
its turn begins with the answer "ready", and lasts until another answer or the end of the run.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast
from weakref import WeakValueDictionary

from forgeonce.forges.base import Forge, MergeRequest, MergeState, Merging


class _Override:
    """An object, with some of its methods replaced."""

    def __init__(self, base: object, **methods: object) -> None:
        self.__dict__.update(methods, _base=base)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._base, name)


class MergeTurns:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    @contextmanager
    def for_one_run(self, forge: Forge) -> Iterator[Forge]:
        held: list[asyncio.Lock] = []

        def release() -> None:
            if held:
                held.pop().release()

        def merging(repo: str, number: int) -> Merging:
            plain = forge.merging(repo, number)

            async def state(request: MergeRequest) -> MergeState:
                found = await plain.state(request)
                if found.status != "ready":
                    release()
                elif not held:
                    lock = self._locks.setdefault((request.project, request.target_branch), asyncio.Lock())
                    await lock.acquire()
                    held.append(lock)
                return found

            return cast(Merging, _Override(plain, state=state))

        try:
            yield cast(Forge, _Override(forge, merging=merging))
        finally:
            release()
