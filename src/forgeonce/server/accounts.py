"""The server's `Accounts`: the forge's app if the environment names one, and otherwise one token."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

from forgeonce.forges.protocols import Directory, HttpForge, needs
from forgeonce.forges.records import Site
from forgeonce.forges.registry import spec_of
from forgeonce.forges.spec import Accounts, Connection, ServerContext, TokenSource
from forgeonce.forges.tokens import forge_token
from forgeonce.server.logs import log_event
from forgeonce.server.reviews.shares import share_requests


class _OneToken(Accounts):
    """Every repository is reached through the same forge."""

    def __init__(self, context: ServerContext) -> None:
        token = forge_token(context.site.kind, context.env)

        async def current() -> str:
            return token

        self._open = partial(context.open, current)
        self._forge = self._open()
        self._directory = needs(Directory, self._forge)

    async def sign_in(self) -> None:
        self.bot = await self._forge.me()

    async def forge(self, repo: str) -> HttpForge:
        return self._forge

    async def repositories(self) -> tuple[str, ...]:
        return await self._directory.repositories()

    def refused(self, repo: str) -> None:
        """Only the operator can replace this token."""

    async def check(self) -> None:
        forge = self._open()  # A new one, since a forge remembers who it is.
        async with forge.transport:
            await forge.me()

    async def close(self) -> None:
        await self._forge.transport.close()


@asynccontextmanager
async def open_accounts(site: Site, env: Mapping[str, str], *, allow_http: bool) -> AsyncIterator[Accounts]:
    spec = spec_of(site.kind)

    def open_forge(token: TokenSource) -> HttpForge:
        return share_requests(spec.open(Connection(site=site, token=token, allow_http=allow_http)))

    context = ServerContext(site=site, env=env, allow_http=allow_http, open=open_forge, log=log_event)
    accounts = spec.app(context) or _OneToken(context)
    try:
        await accounts.sign_in()
        yield accounts
    finally:
        await accounts.close()
