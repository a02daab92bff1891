"""Which jobs of GitHub Actions count on a commit, and which of them is the one that is asking.

A commit keeps the jobs of every run: of a workflow that ran twice, of a run that a newer one cancelled, and
of another workflow that uses the same job names. So a job yields only to a later run of its own workflow.
https://github.com/wechuli/allcheckspassed/issues/102
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from forgeonce.forges.github.merging.check_results import Job, Run
from forgeonce.forges.records import Check, JobIdentity

_NOT_YET = datetime.max.replace(tzinfo=UTC)


class Attempt(Struct):
    """A run with the jobs of its latest attempt."""

    run: Run
    jobs: list[Job]

    def same_workflow(self, other: "Attempt") -> bool:
        return self.run.workflow_id == other.run.workflow_id

    def follows(self, other: "Attempt") -> bool:
        ours, theirs = ((run.run_started_at or run.created_at, run.id) for run in (self.run, other.run))
        return ours > theirs

    def repeats(self, other: "Attempt") -> bool:
        """Whether both had the same cause. A push and a pull request test different trees."""
        return (self.run.event, self.run.head_branch) == (other.run.event, other.run.head_branch)


class Asker(Struct):
    """The asking job, and the run that it is in."""

    attempt: Attempt
    job: Job | None
    """Null if it cannot be told from the other jobs of its run."""

    def owns_job(self, job: Job, attempt: Attempt) -> bool:
        """Whether this is the asker itself, or its job in another run: the only one there with its name."""
        if not self.job or job.name != self.job.name or not attempt.same_workflow(self.attempt):
            return False
        return job.id == self.job.id or sum(other.name == job.name for other in attempt.jobs) == 1

    def owns_run(self, attempt: Attempt) -> bool:
        """Whether a run is the asker's, or one that has not begun and would only do the same work."""
        ours = self.attempt
        left_out = any(job.conclusion == "skipped" for job in ours.jobs)
        same_work = attempt.same_workflow(ours) and (attempt.repeats(ours) or not left_out)
        return attempt is ours or (same_work and not attempt.jobs)


def asking_job(jobs: Sequence[Job], identity: JobIdentity) -> Job | None:
    """The asker among the jobs of its own run.

    A job's variables hold its key in the workflow file, and the API only its display name:
    https://github.com/actions/runner/issues/852. But it is unfinished, and a runner has one job at a time.
    """
    signs: tuple[Callable[[Job], bool], ...] = (
        lambda job: job.runner_name == identity.runner,
        lambda job: job.status == "in_progress",
        lambda job: identity.name in (job.name, job.name.partition(" (")[0]),
    )
    candidates = [job for job in jobs if job.state == "running"]
    for sign in signs:
        candidates = [job for job in candidates if sign(job)] or candidates
    return candidates[0] if len(candidates) == 1 else None


def standing(attempts: Sequence[Attempt], asker: Asker | None) -> list[Check]:
    """The jobs that no later run has replaced, and the runs whose state no job of theirs shows."""
    workflows: dict[int, list[Attempt]] = {}
    for attempt in attempts:
        workflows.setdefault(attempt.run.workflow_id, []).append(attempt)
    return [
        check for runs in workflows.values() for attempt in runs for check in _of_run(attempt, runs, asker)
    ]


def _of_run(attempt: Attempt, runs: Sequence[Attempt], asker: Asker | None) -> list[Check]:
    run = attempt.run
    others = [other for other in runs if other is not attempt and other.run.conclusion != "skipped"]
    checks = [
        Check(
            name=job.name,
            # A run succeeds in spite of a failed job only if that job has `continue-on-error`.
            state="passed" if run.conclusion == "success" else job.state,
            own=asker is not None and asker.owns_job(job, attempt),
        )
        for job in attempt.jobs
        if not any(_replaces(other, attempt, job) for other in others)
    ]
    # A run has no job to show while it waits for its `concurrency` group or for approval, between a job and
    # one that needs it, or if it could not start.
    unexplained = run.state != "passed" and all(job.state != run.state for job in attempt.jobs)
    repeated = any(
        other.follows(attempt) and (other.repeats(attempt) or run.conclusion == "cancelled")
        for other in others
    )
    if unexplained and not repeated:
        own = asker is not None and asker.owns_run(attempt)
        checks.append(Check(name=run.name or "GitHub Actions", state=run.state, own=own))
    return checks


def _replaces(other: Attempt, attempt: Attempt, job: Job) -> bool:
    """Whether another run of the workflow makes a job of `attempt` a thing of the past."""
    namesakes = [heir for heir in other.jobs if heir.name == job.name]
    ran = [heir for heir in namesakes if heir.conclusion != "skipped"]
    if job.conclusion == "cancelled":
        # It may have no namesake, since a matrix that is cancelled early keeps `${{ }}` in its name:
        # https://github.com/wechuli/allcheckspassed/issues/104
        left_out = bool(namesakes) and not ran and not other.repeats(attempt)
        return other.follows(attempt) and not left_out
    # A job that was skipped the second time, as after a change of labels, has not mended its failure.
    return other.repeats(attempt) and any(_start(heir) > _start(job) for heir in ran)


def _start(job: Job) -> tuple[datetime, int]:
    return job.started_at or _NOT_YET, job.id
