"""The commands that work on a plan file, whether the engine is in this process or behind a server."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.address import locate_repository, split_repository
from forgeonce.forges.protocols import Hosts, needs
from forgeonce.forges.registry import connect
from forgeonce.forges.tokens import forge_token
from forgeonce.repo.authoring import write_successor
from forgeonce.repo.bare_git import Login
from forgeonce.repo.plan import Predecessor
from forgeonce.repo.plan_file import PlanFile
from forgeonce.repo.projection import Projection, require_success
from forgeonce.repo.publishing.engine import no_publication
from forgeonce.repo.publishing.ledger import Ledger, Pushes
from forgeonce.repo.publishing.lifecycle import UNKNOWN
from forgeonce.repo.services import Service, Settings
from forgeonce.repo.templates.compiler import Compiled, compile_plan

log = logging.getLogger("forgeonce")
_STUCK = (*UNKNOWN.values(), "repository_missing")


class Session:
    """One plan file, its saved ETag, and whoever keeps its publication."""

    def __init__(self, file: PlanFile, service: Service, settings: Settings) -> None:
        self.file, self.service, self.settings = file, service, settings
        self._ledger = Ledger(file.state)
        self._key = (file.path.name, file.plan.project, (settings.server or "").rstrip("/"))

    async def push(self) -> str:
        if not await self._push(self._ledger.pushes(self._key)):
            raise RejectedError(
                "stale_plan",
                "The project's live plan is not the one that was last pushed from here, so it was not "
                "replaced. Get that plan, run `forgeonce repo push` with it, then edit.",
            )
        return self.file.head

    async def _push(self, pushes: Pushes) -> bool:
        if live := await self.service.put_plan(self.file, pushes.heads[-1] if pushes.heads else None):
            earlier = (head for head in pushes.heads if head != self.file.head)
            self._ledger.save_pushes(self._key, Pushes((*earlier, self.file.head)))
        return live

    async def preview(self) -> Compiled:
        plan, settings, login = self.file.plan, self.settings, None
        if url := self._template_url():
            origin, _ = split_repository(plan.repository, allow_http=True)
            login = await self._login() if url.startswith(f"{origin}/") else None
        with TemporaryDirectory(prefix="forgeonce-") as scratch:
            return compile_plan(
                plan,
                self.file.head,
                Path(scratch),
                base=self.file.path.parent,
                private=[self.file.path],
                login=login,
                limits=settings.limits,
            )

    async def _login(self) -> Login | None:
        """A public template can be previewed without a token."""
        plan, allow_http = self.file.plan, self.settings.allow_http
        try:
            token = self.settings.token or forge_token(plan.forge, os.environ)
        except InputError:
            return None
        root = os.environ.get("FORGEONCE_FORGE_URL")
        site, _ = await locate_repository(plan.repository, kind=plan.forge, root=root, allow_http=allow_http)
        async with connect(site, token, allow_http=allow_http, limits=self.settings.limits) as forge:
            return Login(site.url, await needs(Hosts, forge).hosting().git_authorization())

    def _template_url(self) -> str | None:
        template = self.file.plan.template
        if isinstance(template, str) or not template.git.startswith(("http://", "https://")):
            return None
        return template.git

    async def publish(self) -> Projection:
        pushes = self._ledger.pushes(self._key)
        first = not pushes.heads or pushes.refused
        if first:
            # If the live head has moved on, this plan may still be the one that the publication retains.
            await self._push(pushes)
        elif self.file.head not in pushes.heads:
            raise InputError(
                "local_plan_changed",
                f"{self.file.path} has changed since it was pushed, so nothing was sent. Restore it; or run "
                "`forgeonce repo push` if no publication has begun, or `forgeonce repo recover` if one has.",
            )
        try:
            projection = await self.service.publish(self.file)
        except (InputError, RejectedError):
            if first and (heads := self._ledger.pushes(self._key).heads):
                self._ledger.save_pushes(self._key, Pushes(heads, refused=True))
            raise
        if (landed := projection.publication.commit) not in (None, projection.compilation.commit):
            log.warning(
                "A predecessor's commit %s had landed, and stays. Later edits to the plan or the template "
                "are not in it.",
                landed,
            )
        return require_success(projection)

    async def status(self) -> Projection:
        if projection := await self.service.read(self.file.plan.project):
            return projection
        raise no_publication(self.file.plan.project)

    async def recover(self) -> Projection:
        file = self.file
        old = await self.service.read(file.plan.project)
        if old is None:
            if file.plan.predecessors:  # A recovery that stopped after it had rewritten the plan.
                return await self.publish()
            raise no_publication(file.plan.project)
        if old.project.head == file.head and not old.final:
            seen = await self.service.publish(file)
            problem = seen.publication.problem
            # If that moved it on, it may have written, and no write is repeated within one run.
            if seen.publication.status != old.publication.status or not problem or problem.code not in _STUCK:
                return require_success(seen)
        if not old.final:
            old = await self.service.cancel(file.plan.project)
        if old.publication.status == "succeeded":
            if old.project.head == file.head:
                return old
            raise InputError(
                "local_plan_changed",
                f"An earlier version of this plan has published {old.project.repository}, so there is "
                "nothing to recover. Restore it, or run `forgeonce repo init` for another repository.",
            )
        successor = write_successor(
            file, Predecessor(old.project.id, old.project.head, old.compilation.commit)
        )
        log.info(
            "Project %s succeeds %s. Keep the rewritten %s.",
            successor.plan.project,
            old.project.id,
            file.path,
        )
        if old.project.repository != successor.plan.repository:
            log.warning("Nothing was deleted: a repository may remain at %s.", old.project.repository)
        return await Session(successor, self.service, self.settings).publish()
