"""Keeps allowed merge requests reconciled: at once on an event, and by a sweep if the event was lost.

No news is dropped. What does not fit in the queue is forgotten by the tracker, and brings the next sweep
forward. Forges ignore the case of a repository's name, so jobs and the tracker get it in lower case.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct

from forgeonce.digest import digest_bytes
from forgeonce.errors import ForgeonceError
from forgeonce.forges.protocols import Forge
from forgeonce.forges.registry import spec_of
from forgeonce.forges.spec import Accounts
from forgeonce.forges.webhooks import Event
from forgeonce.policy.load import Origin
from forgeonce.review.outputs.merge_update import UPDATE
from forgeonce.review.receipt import Receipt
from forgeonce.server.audit import NO_RECEIPT, Run
from forgeonce.server.configuration import SWEEP_INTERVAL, SWEEP_INTERVAL_PER_REPO, Settings, host_of
from forgeonce.server.logs import log_event
from forgeonce.server.metrics import DeliveryResult, Metrics
from forgeonce.server.reviews.queue import Ending, KeyedQueue
from forgeonce.server.reviews.shares import working_on
from forgeonce.server.reviews.tracker import Tracker
from forgeonce.server.state_lock import StateLock

_VISITS_AT_ONCE = 4
_VISIT_PATIENCE = 2.0
"""Seconds after which a sweep goes on to the next repository, and lets this one finish by itself."""


class _Review(Struct, frozen=True):
    """Reconcile one merge request."""

    repo: str
    number: int


class _Look(Struct, frozen=True):
    """Find the merge requests into a branch, or at a commit."""

    repo: str
    branch: str | None
    commit: str | None


Job = _Review | _Look


class Reconciler:
    """Turns deliveries and sweeps into jobs for its queue, and runs those jobs while it holds the lock."""

    def __init__(
        self,
        settings: Settings,
        review: Callable[[Forge, str, int], Awaitable[Receipt]],
        accounts: Accounts,
        metrics: Metrics,
        lock: StateLock,
    ) -> None:
        self._settings, self._review, self._accounts = settings, review, accounts
        self._metrics, self._lock, self._spec = metrics, lock, spec_of(settings.site.kind)
        self._origin = Origin.parse(settings.policy_from) if settings.policy_from else None
        self._shared = ""
        """The digest of the organisation's policy, as of the last sweep."""
        self._tracker = Tracker(backs_off=self._spec.sweeps_back_off)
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

    async def work(self) -> None:
        """Sweep and run jobs until `stop`, and then let the runs under way end."""
        if self._lock.after_crash:
            log_event("recovering", seconds=self._settings.retry_pause)
            await _wait(self.queue.stopped, self._settings.retry_pause)
        sweeping = asyncio.create_task(self._sweep_forever())
        try:
            await self.queue.work()
        finally:
            for task in (sweeping, *self._visits.values()):
                task.cancel()
            with suppress(asyncio.CancelledError):
                await sweeping

    def stop(self, cause: str) -> None:
        if not self.queue.stopped.is_set():
            log_event("stopping", cause=cause, running=self.queue.running)
            self.queue.stop()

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
        if (bot and event.sender == bot.id) or event.check == self._settings.channel:
            return "own_event"
        if event.commit and not self._tracker.has_unsettled(repo):
            return "irrelevant"
        job = _Review(repo, event.number) if event.number else _Look(repo, event.branch, event.commit)
        return "queued" if self._put(job) else "deferred"

    def _put(self, job: Job, *, news: bool = True) -> bool:
        if self.queue.put(job, news=news):
            return True
        if isinstance(job, _Review):
            self._tracker.forget(job.repo, job.number)
        self._sweep_soon.set()
        return False

    async def _job(self, job: Job, waited: float) -> Ending:
        if not self._lock.held:  # A second server can start now, so this one makes way.
            self.stop("lock_lost")
            return "failed"
        self._metrics.wait_seconds.observe(waited)
        if isinstance(job, _Review):
            with working_on(job.repo):
                return await self._reconcile(job, waited)
        due = await self._due(job.repo, job)
        for number, news in (due or {}).items():
            self._put(_Review(job.repo, number), news=news)
        return "failed" if due is None else "done"

    async def _reconcile(self, job: _Review, waited: float) -> Ending:
        repo, number, start = job.repo, job.number, time.monotonic()
        self._tracker.note(repo, number, settled=False)
        try:
            receipt = await self._review(await self._accounts.forge(repo), repo, number)
        except Exception as error:  # One merge request's fault must not stop the others.
            run = Run(repo, number, getattr(error, "receipt", None) or NO_RECEIPT, error)
            self._learn_from(error, repo)
        else:
            run = Run(repo, number, receipt)
            self._tracker.note(repo, number, settled=not self._awaits_checks(receipt))
            if any(each.action == UPDATE for each in receipt.operations) and not receipt.refusal:
                self._put(job)  # The push is the bot's own, so its event brings no run for the new head.
        run.report(self._metrics, waited, time.monotonic() - start)
        if not run.error:
            return "done"
        return "unknown" if run.unknown_writes or run.outcome == "crashed" else "failed"

    def _awaits_checks(self, receipt: Receipt) -> bool:
        """Whether the merge request can need another run although no listing shows a change."""
        if receipt.decision == "BLOCK":
            return self._spec.status_per_pipeline
        held = receipt.decision == "APPROVE" and not receipt.merged and receipt.refusal != "arming_refused"
        return self._settings.merge and held

    def _learn_from(self, error: Exception, repo: str) -> None:
        if isinstance(error, ForgeonceError) and error.code == "unauthorized":
            self._accounts.refused(repo)

    async def _sweep_forever(self) -> None:
        """Sweep now, at intervals, and soon after news that could not be queued."""
        settings, failures = self._settings, 0
        while True:
            self._sweep_soon.clear()
            repos = await self._sweep()
            failures = failures + 1 if repos is None else 0
            pause = settings.sweep_interval or max(SWEEP_INTERVAL, SWEEP_INTERVAL_PER_REPO * (repos or 0))
            if failures:
                pause = min(pause, settings.retry_pause * 2 ** min(failures, 10))
            rest = min(pause, settings.retry_pause)  # Even news brings no sweep sooner than this.
            await asyncio.sleep(rest)
            await _wait(self._sweep_soon, pause - rest)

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
                await self.queue.put_in_background(_Review(repo, number), news=news)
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


async def _wait(event: asyncio.Event, most_seconds: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), most_seconds)
