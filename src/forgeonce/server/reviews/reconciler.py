"""Keeps allowed merge requests reconciled: at once on an event, and by a sweep if the event was lost."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from forgeonce.digest import digest_bytes
from forgeonce.errors import ForgeonceError
from forgeonce.policy.load import Origin
from forgeonce.review.context import Context
from forgeonce.review.receipt import Receipt
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings as ReviewSettings
from forgeonce.server.accounts import Accounts
from forgeonce.server.audit import Run
from forgeonce.server.configuration import Settings, host_of
from forgeonce.server.logs import log_event
from forgeonce.server.metrics import DeliveryResult, Metrics
from forgeonce.server.reviews.queue import Ending, KeyedQueue
from forgeonce.server.reviews.shares import working_on
from forgeonce.server.reviews.tracker import Tracker
from forgeonce.server.webhooks.events import Event

_SWEEP_INTERVAL = 300.0
_SWEEP_INTERVAL_PER_REPO = 6.0
"""A sweep reads about twice per repository, so this keeps sweeps near 1,200 requests an hour at any size."""
_VISITS_AT_ONCE = 4
_VISIT_PATIENCE = 2.0
"""Seconds after which a sweep goes on to the next repository, and lets this one finish by itself."""


class _Run(Struct, frozen=True):
    """Reconcile one merge request. Forges ignore the case of `repo`, so keys hold it in lower case."""

    repo: str
    number: int


class _Look(Struct, frozen=True):
    """Find the merge requests into a branch, or at a commit."""

    repo: str
    branch: str | None
    commit: str | None


class Reconciler:
    """Turns deliveries and sweeps into jobs for its queue, and runs those jobs."""

    def __init__(
        self,
        settings: Settings,
        options: ReviewSettings,
        context: Context,
        accounts: Accounts,
        metrics: Metrics,
        may_write: Callable[[], bool],
    ) -> None:
        self._settings, self._options, self._accounts, self._metrics = settings, options, accounts, metrics
        self._context = context
        self._may_write = may_write
        self._origin = Origin.parse(options.policy_from) if options.policy_from else None
        self._shared = ""
        """The digest of the organisation's policy, as of the last sweep."""
        # GitHub has a quota, and an event for all that can hold a merge back. The others have neither.
        self._tracker = Tracker(backs_off=settings.site.kind == "github")
        self._sweep_soon = asyncio.Event()
        self._visits: dict[str, asyncio.Task[int | None]] = {}
        """The repositories that a sweep is still reading, or queueing jobs for."""
        self.queue = queue = KeyedQueue(
            self._job, workers=settings.workers, capacity=settings.queue_size, pause=settings.retry_pause
        )
        metrics.queue_depth.set_function(lambda: queue.waiting)
        metrics.running.set_function(lambda: queue.running)
        metrics.resting.set_function(lambda: queue.resting)
        metrics.sweep_visits.set_function(lambda: len(self._visits))

    def accept(self, event: Event | None) -> DeliveryResult:
        """Decide about an authentic delivery, without a request or a wait."""
        if event is None:
            return "irrelevant"
        if host_of(event.url) != self._settings.public_host:
            return "other_host"
        repo, origin, bot = event.repo.lower(), self._origin, self._accounts.bot
        if origin and (repo, event.branch) == (origin.repo.lower(), origin.ref):
            self._sweep_soon.set()
            return "queued"
        if event.repo not in self._settings.repos:
            return "not_allowed"
        if (bot and event.sender == bot.id) or event.check == self._options.channel:
            return "own_event"
        if event.commit and not self._tracker.unsettled(repo):
            return "irrelevant"
        job = _Run(repo, event.number) if event.number else _Look(repo, event.branch, event.commit)
        return "queued" if self._put(job) else "deferred"

    def _put(self, job: _Run | _Look, *, news: bool = True) -> bool:
        if self.queue.put(job, news=news):
            return True
        if isinstance(job, _Run):
            self._tracker.forget(job.repo, job.number)
        self._sweep_soon.set()
        return False

    async def _job(self, job: _Run | _Look, waited: float) -> Ending:
        if not self._may_write():
            return "failed"
        self._metrics.wait_seconds.observe(waited)
        if isinstance(job, _Run):
            with working_on(job.repo):
                return await self._reconcile(job, waited)
        due = await self._due(job.repo, job)
        for number, news in (due or {}).items():
            self._put(_Run(job.repo, number), news=news)
        return "failed" if due is None else "done"

    async def _reconcile(self, job: _Run, waited: float) -> Ending:
        repo, number, start = job.repo, job.number, time.monotonic()
        self._tracker.note(repo, number, settled=False)
        try:
            receipt = await reconcile(
                await self._accounts.forge(repo), repo, number, self._options, self._context
            )
        except Exception as error:  # One merge request's fault must not stop the others.
            run = Run(repo, number, getattr(error, "receipt", None), error)
            self._learn_from(error, repo)
        else:
            run = Run(repo, number, receipt, None)
            self._tracker.note(repo, number, settled=not self._awaits_checks(receipt))
        run.report(self._metrics, waited, time.monotonic() - start)
        if not run.error:
            return "done"
        return "unknown" if run.unknown_writes or run.outcome == "crashed" else "failed"

    def _awaits_checks(self, receipt: Receipt) -> bool:
        """Whether the merge request can need another run although no listing shows a change."""
        if (
            receipt.decision == "BLOCK"
        ):  # On GitLab a status is part of one pipeline, so a newer one lacks it.
            return self._settings.site.kind == "gitlab"
        held = receipt.decision == "APPROVE" and not receipt.merged and receipt.refusal != "arming_refused"
        return self._options.merge and held

    def _learn_from(self, error: Exception, repo: str) -> None:
        if isinstance(error, ForgeonceError) and error.code == "unauthorized":
            self._accounts.refused(repo)

    async def sweep_forever(self) -> None:
        """Sweep now, at intervals, and soon after news that could not be queued."""
        try:
            await self._sweep_at_intervals()
        finally:
            for visit in self._visits.values():
                visit.cancel()

    async def _sweep_at_intervals(self) -> None:
        settings, failures = self._settings, 0
        while True:
            self._sweep_soon.clear()
            repos = await self._sweep()
            failures = failures + 1 if repos is None else 0
            pause = settings.sweep_interval or max(_SWEEP_INTERVAL, _SWEEP_INTERVAL_PER_REPO * (repos or 0))
            if failures:
                pause = min(pause, settings.retry_pause * 2 ** min(failures, 10))
            rest = min(pause, settings.retry_pause)
            await asyncio.sleep(rest)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._sweep_soon.wait(), pause - rest)

    async def _sweep(self) -> int | None:
        """The number of repositories, or null if nothing could be listed."""
        allowed, start = self._settings.repos, time.monotonic()
        try:
            listed = await self._accounts.repositories() if allowed.has_globs else ()
        except Exception as error:
            self._listing_failed(error)
            return None
        repos = sorted({repo.lower() for repo in (*allowed.named, *listed) if repo in allowed})
        self._tracker.keep_only(repos)
        if self._origin:
            await self._read_shared_policy(self._origin)
        remaining, visits = iter(repos), []

        async def visit_in_turn() -> None:
            for repo in remaining:
                if repo not in self._visits:
                    visit = self._visits[repo] = asyncio.create_task(self._visit(repo))
                    visits.append(visit)
                    await asyncio.wait([visit], timeout=_VISIT_PATIENCE)

        await asyncio.gather(*(visit_in_turn() for _ in range(_VISITS_AT_ONCE)))
        results = [visit.result() for visit in visits if visit.done()]
        failed = results.count(None)
        self._metrics.sweeps.inc()
        log_event(
            "sweep",
            repositories=len(repos),
            failed=failed,
            queued=sum(filter(None, results)),
            unfinished=tuple(self._visits),
            seconds=round(time.monotonic() - start, 3),
        )
        return None if repos and failed == len(repos) else len(repos)

    async def _visit(self, repo: str) -> int | None:
        """Queue the repository's merge requests that need a run. Gives their number, or null on a failure."""
        try:
            due = await self._due(repo)
            for number, news in (due or {}).items():
                await self.queue.put_in_background(_Run(repo, number), news=news)
            return None if due is None else len(due)
        finally:
            del self._visits[repo]

    async def _due(self, repo: str, look: _Look | None = None) -> dict[int, bool] | None:
        """The repository's merge requests that need a run, or null if they could not be listed."""
        try:
            with working_on(repo):
                forge = await self._accounts.forge(repo)
                requests = await self._tracker.open_requests(forge, repo)
                if look:
                    requests = [
                        one for one in requests if look.branch == one.target_branch or look.commit == one.head
                    ]
                return await self._tracker.due(forge, repo, requests, self._shared, sweep=look is None)
        except Exception as error:
            self._listing_failed(error, repo)
            return None

    async def _read_shared_policy(self, origin: Origin) -> None:
        try:
            self._shared = digest_bytes(await origin.read(await self._accounts.forge(origin.repo)))
        except Exception as error:
            self._listing_failed(error, origin.repo)

    def _listing_failed(self, error: Exception, repo: str = "") -> None:
        self._learn_from(error, repo)
        self._metrics.sweep_failures.inc()
        log_event("sweep_failed", error, repo=repo)
