"""The checks on a pull request's head, and the bot's commit status."""

from forgeonce.errors import RejectedError
from forgeonce.forges.adapter import RequestPart
from forgeonce.forges.github.api import GitHubApi, repo_path
from forgeonce.forges.github.merging.branch_rules import BranchRules
from forgeonce.forges.github.merging.check_results import CheckRun, Job, Results, Run
from forgeonce.forges.github.merging.workflows import Asker, Attempt, asking_job, standing
from forgeonce.forges.github.replies import needing
from forgeonce.forges.records import Check, JobIdentity, MergeRequest, Status
from forgeonce.tasks import at_once, together
from forgeonce.transport.outcomes import Write
from forgeonce.urls import segment


class GitHubStatuses(RequestPart[GitHubApi]):
    """`Statuses` on GitHub, where a check is a job of Actions, an App's check run, or a commit status."""

    async def checks(self, request: MergeRequest, asker: JobIdentity | None) -> tuple[Check, ...]:
        results = Results(self._api, request)
        check_runs, statuses, runs = await at_once(
            results.check_runs(), results.statuses(), _runs_or_refusal(results)
        )
        me = await self._api.me()
        actions = _Actions(results, check_runs, asker)
        jobs = await (
            actions.checks_without_runs(runs) if isinstance(runs, Exception) else actions.checks(runs)
        )
        latest = {(check.app and check.app.id, check.name): check for check in check_runs if not check.run}
        return (
            *jobs,
            *(Check(name=check.name, state=check.state) for check in latest.values()),
            *(Check(name=s.context, state=s.outcome, by_bot=s.is_by(me)) for s in statuses.values()),
        )

    async def is_due(self, request: MergeRequest, status: Status) -> bool:
        statuses, me = await at_once(Results(self._api, request).statuses(), self._api.me())
        if (shown := statuses.get(status.name.lower())) is None:
            return True
        passed = shown.outcome == "passed"
        return status.replaces(passed=passed, description=shown.description or "", by_bot=shown.is_by(me))

    async def set(self, request: MergeRequest, status: Status) -> Write[object]:
        path = f"{repo_path(request.repo)}/statuses/{segment(request.head)}"
        state = "success" if status.passed else "failure"
        body = {"state": state, "context": status.name, "description": status.description}
        write = await self._api.create(path, body, lambda: self.is_due(request, status))
        return needing("`statuses: write`", write)

    async def is_required(self, request: MergeRequest, name: str) -> bool | None:
        return await BranchRules(self._api, request).requires(name)


class _Actions:
    """The part of a commit's checks that comes from GitHub Actions."""

    def __init__(self, results: Results, check_runs: list[CheckRun], identity: JobIdentity | None) -> None:
        self._results = results
        self._identity = identity or JobIdentity()
        self._own_run = int(self._identity.run) if self._identity.run.isdecimal() else None
        self._jobs: dict[int, list[CheckRun]] = {}
        for check in check_runs:
            if run := check.run:
                self._jobs.setdefault(run, []).append(check)

    async def checks(self, runs: list[Run]) -> list[Check]:
        attempts = {attempt.run.id: attempt for attempt in await together(map(self._attempt, runs))}
        # The two listings are not made at one instant, so a job's run may be missing.
        unlisted = [job for run, jobs in self._jobs.items() if run not in attempts for job in jobs]
        checks = standing(list(attempts.values()), await self._asker(attempts))
        return checks + [Check(name=job.name, state=job.state) for job in unlisted]

    async def checks_without_runs(self, refusal: RejectedError) -> list[Check]:
        """Without `actions: read` one run cannot be told from another, so all the others must have passed."""
        own_jobs = self._jobs.get(self._own_run or 0, [])
        own_suites = {job.check_suite.id for job in own_jobs if job.check_suite}
        for suite in await self._results.suites():
            if suite.app and suite.app.is_actions and suite.state != "passed" and suite.id not in own_suites:
                raise refusal
        own = asking_job(own_jobs, self._identity)
        latest = {(run, job.name): job for run, jobs in self._jobs.items() for job in jobs}
        return [Check(name=job.name, state=job.state, own=job is own) for job in latest.values()]

    async def _attempt(self, run: Run) -> Attempt:
        """The check runs of a run that was attempted again do not say which attempt they are of."""
        if run.run_attempt > 1:
            return Attempt(run, await self._results.jobs(run.id))
        return Attempt(run, list[Job](self._jobs.get(run.id, ())))

    async def _asker(self, attempts: dict[int, Attempt]) -> Asker | None:
        if self._own_run is None:
            return None
        attempt = attempts.get(self._own_run)
        if attempt is None:
            # After a comment, say, the asker runs on another commit. Its earlier runs may be on this one.
            all_passed = all(other.run.state == "passed" for other in attempts.values())
            if all_passed or not (run := await self._results.run(self._own_run)):
                return None
            attempt = Attempt(run, await self._results.jobs(run.id))
        jobs = attempt.jobs
        if sum(job.state == "running" for job in jobs) != 1:  # Only this listing names the runners.
            jobs = await self._results.jobs(self._own_run)
        return Asker(attempt, asking_job(jobs, self._identity))


async def _runs_or_refusal(results: Results) -> list[Run] | RejectedError:
    try:
        return await results.runs()
    except RejectedError as error:
        return error
