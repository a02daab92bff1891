"""Takes one publication forward: read the forge, ask `next_step`, act, and again, until it ends or rests.

A write's intent is in the ledger before the write is sent, and its outcome afterwards. So a process that dies
in between leaves an intent with no outcome, and whoever finds that only reads.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import Forge, Hosts, needs
from forgeonce.forges.registry import spec_of
from forgeonce.repo.bare_git import Login
from forgeonce.repo.plan import TAG_PREFIX, Plan
from forgeonce.repo.projection import Problem
from forgeonce.repo.publishing import next_step
from forgeonce.repo.publishing.ledger import Ledger
from forgeonce.repo.publishing.next_step import Record, Sight
from forgeonce.repo.publishing.pushing import has_other_refs, push_commit
from forgeonce.repo.settings.applying import SettingsRun, Target
from forgeonce.repo.templates.earlier_run import mark_of, roots_of
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Outcome, Write, failure
from forgeonce.urls import segments

log = logging.getLogger("forgeonce")
LAG = 20.0
"""For how many seconds a forge may fail to show what it has just accepted."""


class Destination:
    """Where one plan publishes, and the reads that come before a write."""

    def __init__(self, forge: Forge, path: str, plan: Plan) -> None:
        self.forge, self.path, self.branch = forge, path, plan.branch
        self.hosting = needs(Hosts, forge).hosting()
        self.hosting.check_path(path)
        asks_more = plan.visibility == "internal" or plan.settings.listed(plan.branch)
        self.settings = Target(forge, self.hosting, path, plan) if asks_more else None
        self.git_url = f"{forge.site.url}/{segments(path)}.git"
        self.owner = Once(lambda: self.hosting.owner(path))
        # The right to create a repository does not always cover its first push.
        need = f"The token and its account must be allowed to push the first commit to {plan.branch}"
        self.push_advice = f"{need}{spec_of(plan.forge).first_push_advice}."
        self._just_seen_vacant = False  # So that the read after the survey need not repeat it.

    async def login(self) -> Login:
        return Login(self.forge.site.url, await self.hosting.git_authorization())

    async def survey(self) -> None:
        """The first reads. They fail for a wrong token or owner, before anything is bound to the plan."""
        found, refusal = await at_once(self.hosting.find(self.path), self._refusal_to_create())
        # To finish a repository that a plan has made takes no right to create one under its owner.
        if refusal and not (found and TAG_PREFIX in found.description):
            raise refusal
        if self.settings and not found:
            await self.settings.check()
        self._just_seen_vacant = found is None

    async def _refusal_to_create(self) -> RejectedError | None:
        try:
            await self.owner()
        except RejectedError as error:
            return error
        return None

    async def observe(self, record: Record, *, just_created: bool) -> Sight:
        vacant, self._just_seen_vacant = self._just_seen_vacant, False
        if vacant and record.status == "compiling":
            return Sight()
        find, read_tip = self.hosting.find(self.path), partial(self.forge.branch, self.path, self.branch)
        if just_created:  # The push's own condition guards the branch.
            return Sight(await find)
        if record.projection.publication.repository:
            # The branch of a repository that is gone may not be readable, and then does not matter.
            found, tip = await asyncio.gather(find, read_tip(), return_exceptions=True)
            if isinstance(found, BaseException):
                raise found
        else:
            found = await find
            tip = await read_tip() if found and not found.redirected else None
        if found is None or found.redirected:
            return Sight(found)
        if isinstance(tip, BaseException):
            raise tip
        if not tip and found.default_branch not in ("", self.branch):
            # If the branch was renamed, a push would start a second history.
            tip = await self.forge.branch(self.path, found.default_branch)
        if not tip:
            return Sight(found)
        if tip in record.commits:
            return Sight(found, tip, landed=tip)
        for commit in record.commits:
            if await self.hosting.descends(self.path, tip, commit):
                return Sight(found, tip, landed=commit)
        return Sight(found, tip, message=await self.hosting.commit_message(self.path, tip) or "")


class Driver:
    """One run of one publication, by whoever holds its project's lock. An error is stored as its problem."""

    def __init__(self, ledger: Ledger, record: Record, to: Destination, git_dir: Path, lag: float) -> None:
        self._ledger, self._record, self._to, self._git_dir, self._lag = ledger, record, to, git_dir, lag
        self._waits, self._patient_until = 0, time.monotonic() + lag
        self._has_pushed = False

    @property
    def record(self) -> Record:
        return self._record

    async def run(self, stopping: Callable[[], bool]) -> Record:
        await self.change(lambda stored: next_step.resumed(next_step.settle(stored)))
        try:
            if self._record.projection.replayable:
                found = await self._to.hosting.find(self._to.path)
                await self._store(next_step.replayed(self._record, found))
            else:
                await self._publish(stopping)
            projection, target = self._record.projection, self._to.settings
            if target and projection.replayable and not (projection.at_rest or stopping()):
                self._waits = 0
                await SettingsRun(target, self, self._lag).run(stopping)
        except ForgeonceError as error:
            problem = Problem.of(error)
            await self.change(lambda stored: next_step.settle(stored).having(problem=problem))
        return self._record

    async def is_in_use(self) -> bool:
        """Whether people have pushed."""
        to, publication = self._to, self._record.projection.publication
        if self._has_pushed:
            return False
        login = await to.login()
        return await has_other_refs(to.git_url, to.branch, publication.commit or "", login, to.forge.limits)

    async def check_creator(self) -> None:
        """Comes before any setting is written, since anybody could have pushed our commit."""
        repository = self._record.projection.publication.repository
        if not (repository and await self._is_ours(repository.id)):
            raise RejectedError(
                "forbidden",
                f"{self._to.path} has this plan's commit, but the forge does not show that this account "
                "created it. To make its settings, publish with a token of the account that did.",
            )

    async def _publish(self, stopping: Callable[[], bool]) -> None:
        just_created = False
        while not (self._record.projection.final or self._record.projection.at_rest or stopping()):
            sight = await self._to.observe(self._record, just_created=just_created)
            sight = await self._with_earlier_run(sight)
            patient = time.monotonic() < self._patient_until
            step = next_step.decide(self._record, sight, patient=patient, push_advice=self._to.push_advice)
            just_created = False
            if step == "create":
                just_created = await self._create()
            elif step == "push":
                await self._push()
            elif step == "wait":
                await self.pause()
            else:
                await self._store(step)

    async def _with_earlier_run(self, sight: Sight) -> Sight:
        """What an earlier run made from this plan or recipe counts, in a repository that is proved ours."""
        if sight.landed or not sight.repository or sight.repository.redirected:
            return sight
        labels = f"{sight.repository.description} {sight.message}"
        is_labelled = self._record.tagged(labels) or bool((mark := await self._mark()) and mark in labels)
        earlier = await self._earlier_commit(sight.tip, is_labelled) if sight.tip else None
        if not (is_labelled or earlier):
            return sight
        is_ours = await self._is_ours(sight.repository.id)
        return replace(sight, claims_to_be_ours=True, is_ours=is_ours, landed=earlier if is_ours else None)

    async def _is_ours(self, repository_id: str) -> bool | None:
        """By the ledger, of this publication or a predecessor, or else by the forge's word on its creator."""
        plan = self._record.plan
        earlier = [await asyncio.to_thread(self._ledger.record, each.project) for each in plan.predecessors]
        for record in filter(None, (self._record, *earlier)):
            pinned = record.projection.publication.repository
            if pinned and pinned.id == repository_id and not record.found_by_commit:
                return True
        return await self._to.hosting.created_by_us(self._to.path)

    async def _earlier_commit(self, tip: str, is_labelled: bool) -> str | None:
        """A commit whose SHA cannot be known. Its own tag still shows when the description has lost it."""
        to, record, compilation = self._to, self._record, self._record.projection.compilation
        may_be_retried = is_labelled and record.plan.repeatable
        if not (may_be_retried or compilation.may_vary or record.tags_for_commits):
            return None
        login = await to.login()
        roots = await asyncio.to_thread(
            roots_of, self._git_dir, compilation.commit, to.git_url, tip, login, to.forge.limits
        )
        for root in roots:
            is_tagged = record.tagged(root.message)
            if is_tagged and root.time != record.plan.born:
                continue  # It was amended, since a plan and its predecessors share one time.
            if root.has_our_recipe and (is_labelled or is_tagged):
                return root.commit
            if any(tag in root.message for tag in record.tags_for_commits):
                return root.commit
        return None

    async def _mark(self) -> str:
        """What a retried job knows the repository by. Only a repeatable plan has one."""
        if not self._record.plan.repeatable:
            return ""
        return await asyncio.to_thread(mark_of, self._git_dir, self._record.projection.compilation.commit)

    async def _create(self) -> bool:
        """Says whether the forge confirmed it."""
        to, plan = self._to, self._record.plan
        owner, mark = await to.owner(), await self._mark()
        if not await self._intend():
            return False
        description = f"{plan.description} [{self._record.own_tag}{mark}]".lstrip()
        write = await to.hosting.create(
            owner,
            to.path,
            description=description,
            private=plan.visibility == "private",
            internal=plan.visibility == "internal",
        )
        await self._answered(write)
        if self._record.write == "unsent" and not write.applied:
            raise failure(write)
        return write.applied

    async def _push(self) -> None:
        to, commit = self._to, self._record.projection.compilation.commit
        login = await to.login()
        if not await self._intend():
            return
        write = await push_commit(self._git_dir, commit, to.git_url, to.branch, login, to.forge.limits)
        self._has_pushed = write.applied
        await self._answered(write)
        if self._record.write == "unsent":
            if write.status in (401, 403):
                detail = f"{write.detail} {to.push_advice} Then run `forgeonce repo publish` again."
                raise failure(Write(Outcome.REJECTED, detail, write.reply))
            if time.monotonic() >= self._patient_until:
                raise failure(write)
            log.info("%s Nothing was pushed. Trying again.", write.detail)
            await self.pause()

    async def _intend(self) -> bool:
        """False if the publication was cancelled meanwhile."""
        await self._store(next_step.intend(self._record))
        return not self._record.projection.final

    async def _answered(self, write: Write[object]) -> None:
        await self._store(next_step.answered(self._record, write))
        if write.outcome in (Outcome.APPLIED, Outcome.REJECTED):  # The forge's lag counts from its answer.
            self._waits, self._patient_until = 0, time.monotonic() + self._lag

    async def pause(self) -> None:
        await asyncio.sleep(self._to.forge.limits.backoff * min(2**self._waits, 8))
        self._waits += 1

    async def _store(self, record: Record) -> None:
        await self.change(lambda _: record)

    async def change(self, change: Callable[[Record], Record]) -> None:
        before = self._record
        self._record = await asyncio.to_thread(self._ledger.change, before.plan.project, change)
        if self._record.status != before.status:
            log.info("%s: %s", self._to.path, self._record.status)
