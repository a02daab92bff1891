"""Observe, plan, apply, until a publication ends or comes to rest. The caller holds the project's lock."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from forgeonce.errors import ForgeonceError, RejectedError
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import Forge, Hosts, needs
from forgeonce.repo.bare_git import Login
from forgeonce.repo.plan import TAG_PREFIX, Plan
from forgeonce.repo.projection import Problem
from forgeonce.repo.publishing import next_step as planner
from forgeonce.repo.publishing.ledger import Ledger
from forgeonce.repo.publishing.next_step import Record, Sight
from forgeonce.repo.publishing.pushing import branch_taken, push_commit
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Cause, Outcome, Write, failure
from forgeonce.urls import segments

log = logging.getLogger("forgeonce")
LAG = 20.0
"""For how many seconds a forge may fail to show what it has just accepted."""


class Destination:
    """Where one plan publishes, and the reads that come before a write."""

    def __init__(self, forge: Forge, path: str, plan: Plan) -> None:
        self.forge, self.hosting, self.path, self.branch = (
            forge,
            needs(Hosts, forge).hosting(),
            path,
            plan.branch,
        )
        self.hosting.check_path(path)
        self.owner = Once(lambda: self.hosting.owner(path))
        self.vacant = False

    async def login(self) -> Login:
        return Login(self.forge.site.url, await self.hosting.git_authorization())

    async def survey(self) -> None:
        """The first reads. They fail for a wrong token or owner, before anything is bound to the plan."""
        found, refusal = await at_once(self.hosting.find(self.path), self._refusal_to_create())
        # To finish a repository that a plan has made takes no right to create one under its owner.
        if refusal and not (found and TAG_PREFIX in found.description):
            raise refusal
        self.vacant = found is None

    async def _refusal_to_create(self) -> RejectedError | None:
        try:
            await self.owner()
        except RejectedError as error:
            return error
        return None

    async def observe(self, record: Record, *, fresh: bool) -> Sight:
        """`fresh`: the repository was made a moment ago, so the push's own condition guards the branch."""
        vacant, self.vacant = self.vacant, False
        if vacant and record.status == "compiling":
            return Sight()
        find, read_tip = self.hosting.find(self.path), partial(self.hosting.branch, self.path, self.branch)
        if record.projection.publication.repository and not fresh:
            # The branch of a repository that is gone may not be readable, and then does not matter.
            found, tip = await asyncio.gather(find, read_tip(), return_exceptions=True)
            if isinstance(found, BaseException):
                raise found
        else:
            found = await find
            tip = await read_tip() if found and not found.redirected and not fresh else None
        if found is None or found.redirected:
            return Sight(found)
        if isinstance(tip, BaseException):
            raise tip
        if not (tip or fresh) and found.default_branch not in ("", self.branch):
            # If the branch was renamed, a push would start a second history.
            tip = await self.hosting.branch(self.path, found.default_branch)
        if not tip:
            return Sight(found)
        if tip in record.commits:
            return Sight(found, tip, tip)
        for commit in record.commits:
            if await self.hosting.descends(self.path, tip, commit):
                return Sight(found, tip, commit)
        return Sight(found, tip, None, await self.hosting.commit_message(self.path, tip) or "")


class Runner:
    def __init__(self, ledger: Ledger, record: Record, to: Destination, git_dir: Path, lag: float) -> None:
        self._ledger, self._record, self._to, self._git_dir, self._lag = ledger, record, to, git_dir, lag
        self._limits = to.forge.limits
        self._waits, self._patient_until = 0, time.monotonic() + lag

    async def run(self, stopping: Callable[[], bool]) -> Record:
        await self._change(lambda record: planner.settle(record).having(problem=None))
        fresh = False
        try:
            while not (self._record.projection.final or self._record.projection.publication.problem):
                if stopping():
                    break
                sight = await self._to.observe(self._record, fresh=fresh)
                step = planner.decide(self._record, sight, patient=time.monotonic() < self._patient_until)
                fresh = False
                if step == "create":
                    fresh = await self._create()
                elif step == "push":
                    await self._push()
                elif step == "wait":
                    await self._pause()
                else:
                    await self._store(step)
        except ForgeonceError as error:
            problem = Problem.of(error)
            await self._change(lambda record: planner.settle(record).having(problem=problem))
        return self._record

    async def _create(self) -> bool:
        to, plan = self._to, self._record.plan
        owner = await to.owner()
        if not await self._intend():
            return False
        description = f"{plan.description} [{self._record.tags[0]}]".lstrip()
        write = await to.hosting.create(
            owner, to.path, description=description, private=plan.visibility == "private"
        )
        await self._answered(write)
        if self._record.write == "unsent" and not write.applied:
            raise failure(write)
        return write.applied

    async def _push(self) -> None:
        to, commit = self._to, self._record.commits[0]
        login = await to.login()
        if not await self._intend():
            return
        url = f"{login.root}/{segments(to.path)}.git"
        write = await push_commit(self._git_dir, commit, url, to.branch, login, self._limits)
        await self._answered(write.because(Cause.NAME_TAKEN if branch_taken(write) else None))
        if self._record.write == "unsent":
            if write.status in (401, 403):
                advice = (
                    f"{planner.right_to_push(self._record.plan)} Then run `forgeonce repo publish` again."
                )
                raise failure(Write(Outcome.REJECTED, f"{write.detail} {advice}", write.reply))
            if time.monotonic() >= self._patient_until:
                raise failure(write)
            log.info("%s Nothing was pushed. Trying again.", write.detail)
            await self._pause()

    async def _intend(self) -> bool:
        """False if the publication was cancelled meanwhile."""
        await self._store(planner.intend(self._record))
        return not self._record.projection.final

    async def _answered(self, write: Write[object]) -> None:
        rejected = write.outcome is Outcome.REJECTED
        await self._store(planner.answered(self._record, write, taken=write.cause is Cause.NAME_TAKEN))
        if rejected or write.applied:
            self._waits, self._patient_until = 0, time.monotonic() + self._lag

    async def _pause(self) -> None:
        await asyncio.sleep(self._limits.backoff * min(2**self._waits, 8))
        self._waits += 1

    async def _store(self, record: Record) -> None:
        await self._change(lambda _: record)

    async def _change(self, change: Callable[[Record], Record]) -> None:
        before = self._record
        self._record = await asyncio.to_thread(self._ledger.change, before.plan.project, change)
        if self._record.status != before.status:
            log.info("%s: %s", self._to.path, self._record.status)
