"""A GitHub App: one `Forge` for each installation, on a token that is replaced before it expires."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from msgspec import Struct

from forgeonce.errors import ForgeonceError, InputError, RejectedError
from forgeonce.forges.github.api import GitHubApi
from forgeonce.forges.protocols import Directory, HttpForge, needs
from forgeonce.forges.spec import Accounts, Connection, ServerContext

_MARGIN = 600.0
"""Seconds before a token's end at which it is replaced: enough for a git push that was handed it."""
_RETRY = 30.0
"""Seconds for which a token that could not be replaced stays in use, if it lasts twice as long."""


class _Owner(Struct):
    login: str = ""  # An enterprise has none, and its installation covers no repositories.


class _Listed(Struct):
    id: int
    account: _Owner | None = None
    suspended_at: str | None = None


class _Grant(Struct):
    token: str
    expires_at: datetime


class _Installation:
    """One owner's forge, and the token behind it. Callers that find it old wait for the same new one."""

    def __init__(self, context: ServerContext, owner: str, grant: Callable[[], Awaitable[_Grant]]) -> None:
        self._log, self._owner, self._grant = context.log, owner, grant
        self._lock = asyncio.Lock()
        self._token = ""
        self._renew_at = self._end = 0.0
        self.forge = context.open(self._current_token)

    def discard_token(self) -> None:
        self._renew_at = self._end = 0.0

    async def _current_token(self) -> str:
        async with self._lock:
            if time.time() >= self._renew_at:
                await self._renew()
        return self._token

    async def _renew(self) -> None:
        try:
            grant = await self._grant()
        except ForgeonceError as error:
            self._log("token_refresh_failed", error, owner=self._owner)
            if self._end - time.time() < 2 * _RETRY:
                raise
            self._renew_at = time.time() + _RETRY
        else:
            self._token, self._end = grant.token, grant.expires_at.timestamp()
            self._renew_at = self._end - min(_MARGIN, (self._end - time.time()) / 2)


class App(Accounts):
    """Signs in with the App's key to get each installation's token. Owners' names are held in lower case."""

    def __init__(self, context: ServerContext) -> None:
        self._issuer = context.env.get("FORGEONCE_GITHUB_APP_ID", "").strip()
        if not self._issuer:
            raise InputError("bad_app", "Set FORGEONCE_GITHUB_APP_ID to the GitHub App's ID or client ID.")
        self._context, self._key = context, _private_key(context.env)
        self._api = GitHubApi(Connection(site=context.site, token=self._jwt, allow_http=context.allow_http))
        self._ids: dict[str, int] = {}
        self._opened: dict[str, _Installation] = {}

    async def _jwt(self) -> str:
        # GitHub allows ten minutes at most. Both ends leave a minute for clocks that differ.
        now = int(time.time())
        return jwt.encode({"iss": self._issuer, "iat": now - 60, "exp": now + 540}, self._key, "RS256")

    async def _owners(self) -> list[str]:
        """Read afresh where the App is installed."""
        found = await self._api.pages("app/installations", list[_Listed])
        self._ids = {
            one.account.login.lower(): one.id
            for one in found
            if one.account and one.account.login and not one.suspended_at
        }
        return list(self._ids)

    async def _id_of(self, owner: str) -> int:
        if owner not in self._ids and owner not in await self._owners():
            raise RejectedError(
                "not_installed", f"The GitHub App is not installed on {owner}, or is suspended."
            )
        return self._ids[owner]

    async def _grant(self, owner: str) -> _Grant:
        path = f"app/installations/{await self._id_of(owner)}/access_tokens"
        try:
            # Retried like a read, since a token that never arrived harms nothing.
            return (await self._api.transport.read(path, query={})).decode(_Grant)
        except RejectedError:
            self._ids.pop(owner, None)  # Installing the App again gives another id.
            raise

    async def sign_in(self) -> None:
        if owners := await self._owners():
            await self.forge(owners[0])  # Any installation tells who the bot is.

    async def forge(self, repo: str) -> HttpForge:
        owner = _owner(repo)
        await self._id_of(owner)
        if owner not in self._opened:
            self._opened[owner] = _Installation(self._context, owner, partial(self._grant, owner))
        forge = self._opened[owner].forge
        self.bot = self.bot or await forge.me()
        return forge

    async def repositories(self) -> tuple[str, ...]:
        owners, found = await self._owners(), list[str]()
        await self._close(*self._opened.keys() - owners)
        for owner in owners:
            try:
                found += await needs(Directory, await self.forge(owner)).repositories()
            except ForgeonceError as error:
                self._context.log("sweep_failed", error, repo=owner)
        return tuple(found)

    def refused(self, repo: str) -> None:
        if opened := self._opened.get(_owner(repo)):
            opened.discard_token()

    async def check(self) -> None:
        if not await self._owners():
            raise RejectedError("not_installed", "The GitHub App is not installed anywhere, or is suspended.")

    async def close(self) -> None:
        await self._close(*self._opened)
        await self._api.transport.close()

    async def _close(self, *owners: str) -> None:
        for installation in [self._opened.pop(owner) for owner in owners]:
            await installation.forge.transport.close()


def _owner(repo: str) -> str:
    return repo.partition("/")[0].lower()


def _private_key(env: Mapping[str, str]) -> RSAPrivateKey:
    name, pem = "FORGEONCE_GITHUB_APP_KEY", env.get("FORGEONCE_GITHUB_APP_KEY", "")
    if not (pem or env.get(f"{name}_FILE")):
        raise InputError("bad_app", f"Set {name}_FILE to the App's private key file, or {name} to its text.")
    try:
        if not pem:
            name += "_FILE"
            pem = Path(env[name]).read_text("utf-8-sig")
        # Files of variables cannot hold line breaks, so people write them as \n.
        key = load_pem_private_key(pem.replace("\\n", "\n").encode(), password=None)
    except OSError as error:
        raise InputError("bad_app", f"Cannot read the file that {name} names: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise InputError("bad_app", f"{name} does not give an unencrypted RSA private key in PEM form.")
    return key
