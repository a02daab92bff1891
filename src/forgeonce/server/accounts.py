"""The bot's way to each repository. Runs that share a `Forge` share its connections and its rate budget."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Protocol

from forgeonce.forges.protocols import Directory, HttpForge, needs
from forgeonce.forges.records import Site, User
from forgeonce.forges.registry import connect
from forgeonce.forges.tokens import forge_token
from forgeonce.server.reviews.shares import share_requests


class Accounts(Protocol):
    bot: User | None
    """Null only for a GitHub App that is not installed anywhere yet."""

    async def forge(self, repo: str) -> HttpForge: ...

    async def repositories(self) -> tuple[str, ...]:
        """Every repository that the bot is a member of, or is installed on."""

    def refused(self, repo: str) -> None:
        """The forge did not accept the token for this repository."""

    async def check(self) -> None:
        """Ask the forge afresh, and raise unless it accepts the credentials."""


class _OneToken:
    def __init__(
        self, forge: HttpForge, bot: User, sign_in: Callable[[], AbstractAsyncContextManager[HttpForge]]
    ) -> None:
        self._forge, self._sign_in = forge, sign_in
        self.bot: User | None = bot

    async def forge(self, repo: str) -> HttpForge:
        return self._forge

    async def repositories(self) -> tuple[str, ...]:
        return await needs(Directory, self._forge).repositories()

    def refused(self, repo: str) -> None:
        """Only the operator can replace this token."""

    async def check(self) -> None:
        async with self._sign_in() as forge:  # A new one, since a forge remembers who it is.
            await forge.me()


@asynccontextmanager
async def open_accounts(site: Site, env: Mapping[str, str], *, allow_http: bool) -> AsyncIterator[Accounts]:
    """Signs in, so that wrong credentials stop the server at its start."""
    if site.kind == "github" and any(name.startswith("FORGEONCE_GITHUB_APP_") and env[name] for name in env):
        from forgeonce.server.github_app import open_app

        async with open_app(site, env, allow_http=allow_http) as app:
            yield app
    else:
        sign_in = partial(connect, site, forge_token(site.kind, env), allow_http=allow_http)
        async with sign_in() as forge:
            yield _OneToken(share_requests(forge), await forge.me(), sign_in)
