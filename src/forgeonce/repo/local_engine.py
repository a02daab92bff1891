"""Publishing without a server: the engine in this process, with the user's own token for the forge."""

import asyncio
import os
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from forgeonce.digest import digest_bytes
from forgeonce.errors import InputError
from forgeonce.extras import require_extra
from forgeonce.forges.address import locate_repository, split_repository
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import Forge, Hosts, needs
from forgeonce.forges.records import Site
from forgeonce.forges.registry import connect
from forgeonce.forges.tokens import forge_token
from forgeonce.repo.bare_git import Login
from forgeonce.repo.plan import Plan
from forgeonce.repo.plan_file import PlanFile
from forgeonce.repo.projection import Projection
from forgeonce.repo.publishing.driver import LAG, Destination
from forgeonce.repo.publishing.engine import Engine, other_head
from forgeonce.repo.templates.compiler import Compiled, compile_plan
from forgeonce.transport.outcomes import Limits


class Settings(Struct, frozen=True, kw_only=True):
    """`commands.Options`, with their defaults."""

    server: str | None = None
    token: str | None = None
    allow_http: bool = False
    trust: bool = False
    timeout: float = 600
    lag: float = LAG
    limits: Limits = Limits()


class LocalEngine(Engine):
    """With `read`, `page` and `cancel` from `Engine`, it has the same calls as `RemoteEngine`."""

    server = ""

    def __init__(self, state: Path, settings: Settings) -> None:
        require_extra("repo", "jinja2", "filelock")
        super().__init__(state)
        self._settings = settings

    async def put_plan(self, file: PlanFile, expected: str | None) -> bool:
        """Make the file the live head if that is now `expected`. Says whether it is the live head."""
        before = await asyncio.to_thread(self.ledger.swap_head, file.plan.project, file.content, expected)
        return before in (expected, file.head)

    async def publish(self, file: PlanFile) -> Projection:
        """Begin or replay the publication of this head, and follow it until it ends or comes to rest."""
        plan, settings = file.plan, self._settings
        record = await self.retained(plan.project, file.head)
        if record and record.projection.closed:
            return record.projection
        if not record and digest_bytes(self.ledger.head(plan.project) or b"") != file.head:
            raise other_head()
        token = settings.token or forge_token(plan.forge, os.environ)
        site, path = await self._locate(plan)
        async with AsyncExitStack() as stack:

            async def destination() -> Destination:
                return Destination(await stack.enter_async_context(self._connect(site, token)), path, plan)

            reach = Once(destination)
            if not record:
                record = (await self.begin(plan, file.head, reach, file.path, trusted=settings.trust)).record
            return await self.drive(record, await reach(), lag=settings.lag, timeout=settings.timeout)

    async def preview(self, file: PlanFile) -> Compiled:
        login = await self.template_login(file.plan)
        with TemporaryDirectory(prefix="forgeonce-") as scratch:
            return compile_plan(
                file.plan,
                file.head,
                Path(scratch),
                base=file.path.parent,
                private=[file.path],
                login=login,
                limits=self._settings.limits,
                trusted=self._settings.trust,
            )

    async def template_login(self, plan: Plan) -> Login | None:
        """Only a git template on the plan's own forge is fetched with the token."""
        origin, _ = split_repository(plan.repository, allow_http=True)
        if isinstance(plan.template, str) or not plan.template.git.startswith(f"{origin}/"):
            return None
        try:
            token = self._settings.token or forge_token(plan.forge, os.environ)
        except InputError:  # A public template can be previewed without one.
            return None
        site, _ = await self._locate(plan)
        async with self._connect(site, token) as forge:
            return Login(site.url, await needs(Hosts, forge).hosting().git_authorization())

    async def _locate(self, plan: Plan) -> tuple[Site, str]:
        root, allow_http = os.environ.get("FORGEONCE_FORGE_URL"), self._settings.allow_http
        return await locate_repository(plan.repository, kind=plan.forge, root=root, allow_http=allow_http)

    def _connect(self, site: Site, token: str) -> AbstractAsyncContextManager[Forge]:
        return connect(site, token, allow_http=self._settings.allow_http, limits=self._settings.limits)
