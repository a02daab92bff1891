"""The kinds of forge that there are, and how to connect to one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from forgeonce.errors import InputError
from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.records import Site
from forgeonce.forges.spec import Connection, Spec, TokenSource
from forgeonce.secrets import clean_token
from forgeonce.transport.outcomes import Limits

KINDS = (
    "gitlab",
    "github",
    "gitea",
)
"""Each is a package beside this module, with a `spec.SPEC`."""

SPECS: tuple[Spec, ...] = tuple(import_module(f"forgeonce.forges.{kind}.spec").SPEC for kind in KINDS)


def spec_of(kind: str) -> Spec:
    if kind not in KINDS:
        raise InputError("usage", f"{kind!r} is not a kind of forge. Use one of {', '.join(KINDS)}.")
    return SPECS[KINDS.index(kind)]


def kind_of_host(host: str) -> str | None:
    """The kind of a well-known public installation."""
    return next((spec.kind for spec in SPECS if host in spec.hosts), None)


@asynccontextmanager
async def connect(
    site: Site, token: str | TokenSource, *, allow_http: bool = False, limits: Limits | None = None
) -> AsyncIterator[HttpForge]:
    """A forge, for the length of the block. Pass a function for a token that expires."""

    async def current() -> str:
        return clean_token(token if isinstance(token, str) else await token())

    forge = spec_of(site.kind).open(
        Connection(site=site, token=current, allow_http=allow_http, limits=limits)
    )
    async with forge.transport:
        yield forge
