"""Edits and resolutions of threads, several to a request.

GitHub's secondary limits count requests, not the mutations in them:
https://docs.github.com/graphql/overview/rate-limits-and-query-limits-for-the-graphql-api
A failed mutation does not stop those after it. So a write that depends on another must wait for that one's
outcome, and then it goes in a later request.
"""

import asyncio
from collections.abc import Awaitable, Callable

from forgeonce.forges.github.api import GitHubApi, Mutation
from forgeonce.transport.outcomes import Outcome, Write

BATCH = 10
"""Mutations have run out of resources from the 15th on: https://github.com/Reviewable/Reviewable/issues/1275"""
AT_ONCE = 5


class _Batch:
    def __init__(self) -> None:
        self.mutations: list[Mutation] = []
        self.outcomes: list[Write[object]] = []
        self.ended = asyncio.Event()


class Updates:
    """Joins the mutations that are asked for at the same time. The first caller of a batch sends it."""

    def __init__(self, api: GitHubApi) -> None:
        self._api = api
        self._filling: _Batch | None = None
        self._sending = asyncio.Semaphore(AT_ONCE)

    async def send(
        self, mutation: Mutation, alone: Callable[[], Awaitable[Write[object]]] | None = None
    ) -> Write[object]:
        """`alone` makes the same write in REST, whose refusals are definite. It is used if nothing joins."""
        if self._filling is None or len(self._filling.mutations) == BATCH:
            self._filling = _Batch()
        batch, turn = self._filling, len(self._filling.mutations)
        batch.mutations.append(mutation)
        if turn == 0:
            try:
                await asyncio.sleep(0)  # Every task that is ready runs first, and may join.
                async with self._sending:
                    self._close(batch)
                    if alone and len(batch.mutations) == 1:
                        return await alone()
                    batch.outcomes = await self._api.mutate_each(batch.mutations)
            finally:
                self._close(batch)
                batch.ended.set()
        await batch.ended.wait()
        return (
            batch.outcomes[turn] if batch.outcomes else Write(Outcome.UNKNOWN, "The request was broken off.")
        )

    def _close(self, batch: _Batch) -> None:
        if self._filling is batch:
            self._filling = None
