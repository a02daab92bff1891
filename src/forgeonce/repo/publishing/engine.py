"""The publications of one state folder. The command runs this itself; `serve` runs it behind HTTP."""

import asyncio
import logging
import shutil
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.errors import InputError, UnverifiedError
from forgeonce.repo.plan import SECRET_IN_PLAN, Plan
from forgeonce.repo.projection import PAGE_SIZE, Page, Project, Projection, Publication
from forgeonce.repo.publishing import next_step
from forgeonce.repo.publishing.driver import Destination, Driver
from forgeonce.repo.publishing.ledger import Ledger
from forgeonce.repo.publishing.next_step import Record
from forgeonce.repo.settings.due_writes import unchecked
from forgeonce.repo.templates.compiler import Compiled, compile_plan

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger("forgeonce")
_LONGEST_COMPILE_SECONDS = 24 * 3600


def other_head() -> InputError:
    return InputError(
        "local_plan_changed",
        "This plan is not the one that the project's publication is bound to or, before there is one, not "
        "the one that was pushed last. Restore that plan, or take this one to `forgeonce repo recover`.",
    )


def no_publication(project: str) -> InputError:
    return InputError(
        "no_publication",
        f"Project {project} has no publication in this ledger. Run `forgeonce repo publish`, or pass the "
        "--server that it was published through.",
    )


class Begun(Struct, frozen=True):
    record: Record
    is_new: bool
    """False if another publisher of the same head got there first."""


class Engine:
    """The folder holds the ledger, a lock for each project, and each unfinished publication's commit."""

    def __init__(self, state: Path) -> None:
        self.ledger, self._commits = Ledger(state), state / "commits"

    async def retained(self, project: str, head: str | None = None) -> Record | None:
        """The project's publication. With a `head`, it must be the one that the publication is bound to."""
        record = await asyncio.to_thread(self.ledger.record, project)
        if record and head and record.projection.project.head != head:
            raise other_head()
        return record

    async def begin(
        self,
        plan: Plan,
        head: str,
        reach: Callable[[], Awaitable[Destination]],
        plan_file: Path | None,
        *,
        trusted: bool = False,
    ) -> Begun:
        """Compile, and bind a publication to the live head, or change nothing.

        `reach` always gives the same destination. A folder compiles meanwhile, as it needs no forge.
        `trusted`: the operator lets the template's own code run.
        """
        publication = Publication(str(uuid.uuid4()), "compiling")
        git_dir, kept = self._git_dir(publication), False
        base = plan_file.parent if plan_file else Path()
        private = [self.ledger.folder, *([plan_file] if plan_file else [])]

        async def compiling() -> Compiled:
            build = partial(compile_plan, plan, head, git_dir, base=base, private=private, trusted=trusted)
            if isinstance(plan.template, str):
                return await asyncio.to_thread(build)
            to = await reach()
            return await asyncio.to_thread(build, login=await to.login(), limits=to.forge.limits)

        async def surveying() -> None:
            to = await reach()
            log.info("%s: compiling", to.path)
            # `drive` needs the lock next, and its import fits in the wait for the forge.
            await asyncio.gather(to.survey(), asyncio.to_thread(import_module, "filelock"))

        try:
            # Both run to their end, so that a template's error is never hidden by the forge's.
            compiled, failure = await asyncio.gather(compiling(), surveying(), return_exceptions=True)
            if isinstance(compiled, InputError) and compiled.code == SECRET_IN_PLAN:
                await asyncio.to_thread(self.ledger.drop_head, plan.project, head)
            if isinstance(compiled, BaseException):
                raise compiled
            if failure:
                raise failure
            project = Project(plan.project, head, plan.repository)
            target = (await reach()).settings
            settings = unchecked(target.wanted) if target else None
            wanted = Record(Projection(project, compiled.compilation, publication, settings), plan)
            kept = True  # Until the ledger says otherwise: an interrupted transaction may yet commit.
            record = await asyncio.to_thread(self.ledger.begin, wanted)
            kept = record == wanted
        finally:
            if not kept:
                await asyncio.to_thread(shutil.rmtree, git_dir, ignore_errors=True)
        if record is None or record.projection.project.head != head:
            raise other_head()
        return Begun(record, is_new=kept)

    async def drive(
        self,
        record: Record,
        to: Destination,
        *,
        lag: float,
        timeout: float,
        stopping: Callable[[], bool] = lambda: False,
    ) -> Projection:
        """Take a publication as far as it goes, after waiting up to `timeout` for another that drives it."""
        end, git_dir = time.monotonic() + timeout, self._git_dir(record.projection.publication)
        while not (lock := await asyncio.to_thread(self._try_lock, record.plan.project)):
            if time.monotonic() >= end:
                raise UnverifiedError("publication_busy", "Another process is still publishing. Run again.")
            await asyncio.sleep(0.05)
        try:
            record = await Driver(self.ledger, record, to, git_dir, lag).run(stopping)
            if record.projection.final:
                await asyncio.to_thread(shutil.rmtree, git_dir, ignore_errors=True)
        finally:
            lock.release()
        return record.projection

    async def read(self, project: str) -> Projection | None:
        """An intent whose process has died is reported as the unknown that it is."""
        record = await self.retained(project)
        if record and next_step.settle(record) != record and (lock := self._try_lock(project)):
            try:
                record = await asyncio.to_thread(self.ledger.change, project, next_step.settle)
            finally:
                lock.release()
        return record.projection if record else None

    async def page(self, after: str = "", most: int = PAGE_SIZE) -> Page:
        return await asyncio.to_thread(self.ledger.page, after, most)

    async def cancel(self, project: str) -> Projection:
        """Waits for no lock: whoever drives finds the ending when it next commits an intent."""
        if not await self.retained(project):
            raise no_publication(project)
        projection = (await asyncio.to_thread(self.ledger.change, project, next_step.cancelled)).projection
        if lock := self._try_lock(project):  # Otherwise its driver does this.
            lock.release()
            await asyncio.to_thread(shutil.rmtree, self._git_dir(projection.publication), ignore_errors=True)
        return projection

    def tidy(self) -> None:
        """Remove the commits that killed processes left behind. A young one may yet get its record."""
        needed = {self._git_dir(record.projection.publication) for record in self.ledger.unfinished()}
        for git_dir in {*self._commits.glob("*")} - needed:
            with suppress(OSError):
                if git_dir.stat().st_mtime < time.time() - _LONGEST_COMPILE_SECONDS:
                    shutil.rmtree(git_dir)

    def _git_dir(self, publication: Publication) -> Path:
        return self._commits / publication.id

    def _try_lock(self, project: str) -> "BaseFileLock | None":
        from filelock import FileLock, Timeout

        lock = FileLock(self.ledger.folder / "locks" / project, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return None
        return lock
