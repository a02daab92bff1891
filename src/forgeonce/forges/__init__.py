"""One interface (`base`) and an adapter for each forge, imported on use."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib import import_module

from forgeonce.forges.base import Forge, Site
from forgeonce.secrets import clean_token
from forgeonce.transport.client import Limits

TokenSource = Callable[[], Awaitable[str]]


@asynccontextmanager
async def connect(
    site: Site, token: str | TokenSource, *, allow_http: bool = False, limits: Limits | None = None
) -> AsyncIterator[Forge]:
    """A forge, for the length of the block. Pass a function for a token that expires."""

    async def current() -> str:
        return clean_token(token if isinstance(token, str) else await token())

    adapter = import_module(f"forgeonce.forges.{site.kind}")
    forge: Forge = adapter.open_forge(site, current, allow_http=allow_http, limits=limits)
    async with forge.transport:
        yield forge
