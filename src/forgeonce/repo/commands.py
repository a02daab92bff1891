"""What each `forgeonce repo` command does, with an engine in this process or behind a server.

Every public function blocks, and raises only `ForgeonceError`s. An engine holds a project's live head. Beside
the plan, the ledger remembers which heads were pushed from here, so that a push never replaces somebody
else's plan, and an edit is never published by accident.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypedDict, TypeVar, Unpack

from forgeonce.errors import InputError, RejectedError
from forgeonce.repo.authoring import write_successor
from forgeonce.repo.contract.remote_engine import RemoteEngine
from forgeonce.repo.local_engine import LocalEngine, Settings
from forgeonce.repo.plan import SECRET_IN_PLAN, Predecessor
from forgeonce.repo.plan_file import PLAN_FILE, STATE_FOLDER, PlanFile, read_plan
from forgeonce.repo.projection import Projection, require_success
from forgeonce.repo.publishing.engine import no_publication
from forgeonce.repo.publishing.ledger import Ledger, Pushes
from forgeonce.repo.publishing.lifecycle import UNKNOWN
from forgeonce.repo.settings.due_writes import title
from forgeonce.repo.templates.compiler import Compiled
from forgeonce.transport.client import Transport
from forgeonce.transport.outcomes import Limits

log = logging.getLogger("forgeonce")
T = TypeVar("T")
AnyEngine = LocalEngine | RemoteEngine
_STUCK = (*UNKNOWN.values(), "repository_missing", "repository_deleted")
"""The problems that rerunning may never mend."""


class Options(TypedDict, total=False):
    server: str | None
    """The URL of `forgeonce serve`. By default the engine runs in this process."""
    token: str | None
    """The forge's token, or with `server` the API token. By default it comes from the environment."""
    allow_http: bool
    trust: bool
    """Run the template's hooks, tasks and extensions. A server goes by its own --trust-template."""
    timeout: float
    """Seconds to wait for the server, or for another process that is publishing the same project."""
    lag: float
    """Seconds to keep reading while the forge does not show what it has accepted."""
    limits: Limits


def push(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> str:
    """Store the plan as its live head, unless somebody has stored a newer one. Gives the head."""
    return _run(plan, options, _push)


def preview(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Compiled:
    """The commit and files that the plan compiles to now. Nothing is stored or written."""
    file = read_plan(Path(plan))
    return asyncio.run(LocalEngine(file.state, Settings(**options)).preview(file))


def publish(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """Begin, resume or replay the plan's publication. Returns only on success; see `PublicationError`."""
    return _run(plan, options, _publish)


def status(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """The publication as it is retained. The forge is not asked."""
    return _run(plan, options, _status)


def publications(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> list[Projection]:
    """All that the server retains or, without one, the ledger beside the plan. The plan need not exist."""

    async def every_page(engine: AnyEngine) -> list[Projection]:
        page = await engine.page()
        found, after = list(page.publications), ""
        while page.next and page.next > after:
            page = await engine.page(after := page.next)
            found += page.publications
        return found

    return _with_engine(Path(plan).parent / STATE_FOLDER, Settings(**options), every_page)


def cancel(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """Stop further side effects, and undo none. A publication that has ended stays as it is."""
    return _run(plan, options, lambda file, engine: engine.cancel(file.plan.project))


def recover(plan: str | Path = PLAN_FILE, **options: Unpack[Options]) -> Projection:
    """Read once more; if that does not finish it, end the publication and publish a successor project."""
    return _run(plan, options, _recover)


def _run(plan: str | Path, options: Options, job: Callable[[PlanFile, AnyEngine], Awaitable[T]]) -> T:
    file = read_plan(Path(plan))
    return _with_engine(file.state, Settings(**options), lambda engine: job(file, engine))


def _with_engine(state: Path, settings: Settings, job: Callable[[AnyEngine], Awaitable[T]]) -> T:
    async def credentials() -> dict[str, str]:
        token = settings.token or os.environ.get("FORGEONCE_API_TOKEN", "").strip()
        if not token:
            raise InputError("no_token", "No token for the server: set FORGEONCE_API_TOKEN.")
        if not (token.isascii() and token.isprintable()):
            raise InputError("bad_token", "FORGEONCE_API_TOKEN holds characters that no token has.")
        return {"Authorization": f"Bearer {token}"}

    async def main() -> T:
        if not settings.server:
            return await job(LocalEngine(state, settings))
        async with Transport(
            settings.server, credentials=credentials, allow_http=settings.allow_http, limits=settings.limits
        ) as transport:
            return await job(RemoteEngine(settings.server, transport, settings.timeout))

    return asyncio.run(main())


async def _push(file: PlanFile, engine: AnyEngine) -> str:
    if not await _try_push(file, engine, Ledger(file.state).pushes(_pushes_key(file, engine)).heads):
        raise RejectedError(
            "stale_plan",
            "The project's live plan is not the one that was last pushed from here, so it was not "
            "replaced. Get that plan, run `forgeonce repo push` with it, then edit.",
        )
    return file.head


async def _try_push(file: PlanFile, engine: AnyEngine, heads: tuple[str, ...]) -> bool:
    if is_live := await engine.put_plan(file, heads[-1] if heads else None):
        earlier = (head for head in heads if head != file.head)
        Ledger(file.state).save_pushes(_pushes_key(file, engine), Pushes((*earlier, file.head)))
    return is_live


def _pushes_key(file: PlanFile, engine: AnyEngine) -> tuple[str, str, str]:
    return file.path.name, file.plan.project, engine.server


async def _publish(file: PlanFile, engine: AnyEngine) -> Projection:
    ledger, key = Ledger(file.state), _pushes_key(file, engine)
    pushes = ledger.pushes(key)
    pushes_by_itself = not pushes.heads or pushes.refused
    if pushes_by_itself:
        # If the live head has moved on, this plan may still be the one that the publication retains.
        await _try_push(file, engine, pushes.heads)
    elif file.head not in pushes.heads:
        raise InputError(
            "local_plan_changed",
            f"{file.path} has changed since it was pushed, so nothing was sent. Restore it; or run "
            "`forgeonce repo push` if no publication has begun, or `forgeonce repo recover` if one has.",
        )
    try:
        projection = await engine.publish(file)
    except (InputError, RejectedError) as error:
        if error.code == SECRET_IN_PLAN:  # The engine has dropped the plan, and its head is a digest of it.
            ledger.save_pushes(key, Pushes())
        elif pushes_by_itself and (heads := ledger.pushes(key).heads):
            ledger.save_pushes(key, Pushes(heads, refused=True))
        raise
    if engine.server:  # The compiler has named them in the server's log, which the user does not see.
        for skipped in projection.compilation.skipped:
            log.warning("Not run: %s.", skipped)
    if (landed := projection.publication.commit) not in (None, projection.compilation.commit):
        log.warning(
            "The commit %s of a predecessor or an earlier run had landed, and stays. Later edits to the "
            "plan or the template are not in it.",
            landed,
        )
    for item in projection.settings.items if projection.settings else ():
        if item.state == "verified" and item.detail:
            log.warning("%s: %s", title(item), item.detail)
    return require_success(projection)


async def _status(file: PlanFile, engine: AnyEngine) -> Projection:
    if projection := await engine.read(file.plan.project):
        return projection
    raise no_publication(file.plan.project)


async def _recover(file: PlanFile, engine: AnyEngine) -> Projection:
    old = await engine.read(file.plan.project)
    if old is None:
        if file.plan.predecessors:  # A recovery that stopped after it had rewritten the plan.
            return await _publish(file, engine)
        raise no_publication(file.plan.project)
    if old.project.head == file.head and not old.closed:
        seen = await engine.publish(file)
        problem = seen.publication.problem
        # If that moved it on, it may have written, and no write is repeated within one run.
        moved_on = seen.publication.status != old.publication.status
        if moved_on or not (problem and problem.code in _STUCK):
            return require_success(seen)
        old = seen
    if old.unfinished:
        old = await engine.cancel(file.plan.project)
    if old.publication.status == "succeeded" and not old.publication.problem:
        if old.project.head == file.head:
            return old
        raise InputError(
            "local_plan_changed",
            f"An earlier version of this plan has published {old.project.repository}, so there is "
            "nothing to recover. Restore it, or run `forgeonce repo init` for another repository.",
        )
    # Two runners that recover must write the same successor, so it names no commit that only one made.
    commit = old.publication.commit or (None if old.compilation.may_vary else old.compilation.commit)
    new = write_successor(file, Predecessor(old.project.id, old.project.head, commit))
    log.info("Project %s succeeds %s. Keep the rewritten %s.", new.plan.project, old.project.id, file.path)
    if old.project.repository != new.plan.repository:
        log.warning("Nothing was deleted: a repository may remain at %s.", old.project.repository)
    return await _publish(new, engine)
