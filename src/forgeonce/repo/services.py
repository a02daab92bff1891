"""What the commands need of whoever keeps publications, and the engine in this process as one such."""

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from forgeonce.digest import digest_bytes
from forgeonce.forges.address import locate_repository
from forgeonce.forges.paging import Once
from forgeonce.forges.registry import connect
from forgeonce.forges.tokens import forge_token
from forgeonce.repo.plan_file import PlanFile
from forgeonce.repo.projection import Projection
from forgeonce.repo.publishing.driver import LAG, Destination
from forgeonce.repo.publishing.engine import Engine, other_head
from forgeonce.transport.outcomes import Limits


class Settings(Struct, frozen=True, kw_only=True):
    """See `Options` in the API."""

    server: str | None = None
    token: str | None = None
    allow_http: bool = False
    timeout: float = 600.0
    lag: float = LAG
    limits: Limits = Limits()


class Service(Protocol):
    async def put_plan(self, file: PlanFile, expected: str | None) -> bool:
        """Make the file the live head if that is now `expected`. Says whether it is the live head."""

    async def publish(self, file: PlanFile) -> Projection:
        """Begin or replay the publication of this head, and follow it until it ends or comes to rest."""

    async def read(self, project: str) -> Projection | None: ...

    async def cancel(self, project: str) -> Projection: ...


class LocalService(Engine):
    def __init__(self, state: Path, settings: Settings) -> None:
        super().__init__(state)
        self._settings = settings

    async def put_plan(self, file: PlanFile, expected: str | None) -> bool:
        _, live = await asyncio.to_thread(self.ledger.put_head, file.plan.project, file.content, expected)
        return live == file.head

    async def publish(self, file: PlanFile) -> Projection:
        plan, settings = file.plan, self._settings
        record = await self.retained(plan.project, file.head)
        if record and record.projection.final:
            return record.projection
        if not record and digest_bytes(self.ledger.head(plan.project) or b"") != file.head:
            raise other_head()
        token = settings.token or forge_token(plan.forge, os.environ)
        site, path = await locate_repository(
            plan.repository,
            kind=plan.forge,
            root=os.environ.get("FORGEONCE_FORGE_URL"),
            allow_http=settings.allow_http,
        )
        async with AsyncExitStack() as stack:

            async def destination() -> Destination:
                connection = connect(site, token, allow_http=settings.allow_http, limits=settings.limits)
                return Destination(await stack.enter_async_context(connection), path, plan)

            reach = Once(destination)
            if not record:
                record, _ = await self.begin(plan, file.head, reach, file.path)
            return await self.drive(record, await reach(), lag=settings.lag, timeout=settings.timeout)
