"""What each `forgeonce repo` command does. Every function blocks, and raises only `ForgeonceError`s."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypedDict, TypeVar, Unpack

from forgeonce.errors import InputError
from forgeonce.repo.contract.remote_engine import Client
from forgeonce.repo.plan_file import PLAN_FILE, read_plan
from forgeonce.repo.projection import Projection
from forgeonce.repo.services import LocalService, Settings
from forgeonce.repo.session import Session
from forgeonce.repo.templates.compiler import Compiled
from forgeonce.transport.client import Transport
from forgeonce.transport.outcomes import Limits

T = TypeVar("T")


class Options(TypedDict, total=False):
    server: str | None
    """The URL of `forgeonce serve`. By default the engine runs in this process."""
    token: str | None
    """The forge's token, or with `server` the API token. By default it comes from the environment."""
    allow_http: bool
    timeout: float
    """Seconds to wait for the server, or for another process that is publishing the same project."""
    lag: float
    """Seconds to keep reading while the forge does not show what it has accepted."""
    limits: Limits


def push(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> str:
    """Store the plan as its live head, unless somebody has stored a newer one. Gives the head."""
    return _run(plan, options, Session.push)


def preview(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Compiled:
    """The commit and files that the plan compiles to now. Nothing is stored or written."""
    return _run(plan, {**options, "server": None}, Session.preview)


def publish(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """Begin, resume or replay the plan's publication. Returns only on success; see `PublicationError`."""
    return _run(plan, options, Session.publish)


def status(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """The publication as it is retained. The forge is not asked."""
    return _run(plan, options, Session.status)


def cancel(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """Stop further side effects, and undo none. A publication that has ended stays as it is."""
    return _run(plan, options, lambda session: session.service.cancel(session.file.plan.project))


def recover(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """Read once more; if that does not finish it, end the publication and publish a successor project."""
    return _run(plan, options, Session.recover)


def _run(plan: str | Path, options: Options, job: Callable[[Session], Awaitable[T]]) -> T:
    file, settings = read_plan(Path(plan)), Settings(**options)
    if not settings.server and not (find_spec("jinja2") and find_spec("filelock")):
        raise InputError(
            "missing_extra",
            'Publishing needs the repo extra. From a clone of forgeonce: pip install ".[repo]"',
        )

    async def credentials() -> dict[str, str]:
        token = settings.token or os.environ.get("FORGEONCE_API_TOKEN", "").strip()
        if not token:
            raise InputError("no_token", "No token for the server: set FORGEONCE_API_TOKEN.")
        if not (token.isascii() and token.isprintable()):
            raise InputError("bad_token", "FORGEONCE_API_TOKEN holds characters that no token has.")
        return {"Authorization": f"Bearer {token}"}

    async def main() -> T:
        if not settings.server:
            return await job(Session(file, LocalService(file.state, settings), settings))
        async with Transport(
            settings.server, credentials=credentials, allow_http=settings.allow_http, limits=settings.limits
        ) as transport:
            return await job(Session(file, Client(transport, settings.timeout), settings))

    return asyncio.run(main())
