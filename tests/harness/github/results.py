"""What CI leaves on a commit: check runs, commit statuses and runs of Actions."""

from dataclasses import dataclass, field


@dataclass
class CommitStatus:
    id: int
    creator: object
    context: str
    state: str
    description: str | None


@dataclass
class Job:
    id: int
    name: str
    result: str  # A conclusion, or the status of a job that has none yet.
    started: str
    runner: str | None = None
    attempt: int = 1


@dataclass
class Run:
    world: object
    id: int
    workflow: str
    event: str
    branch: str
    started: str
    attempt: int = 1
    jobs: list = field(default_factory=list)
    outcome: str | None = None  # A result that its jobs do not give.

    def job(self, name, result, runner=None):
        self.jobs.append(Job(next(self.world.ids), name, result, self.world.now(), runner, self.attempt))
        return self

    def again(self):
        """Begin another attempt. The check runs of earlier ones stay on the commit."""
        self.attempt, self.started = self.attempt + 1, self.world.now()
        return self

    @property
    def latest(self):
        return [job for job in self.jobs if job.attempt == self.attempt]

    @property
    def result(self):
        results = {job.result for job in self.latest}
        order = ("in_progress", "queued", "pending", "cancelled", "failure", "success", "skipped")
        return self.outcome or next((result for result in order if result in results), "pending")


@dataclass
class Results:
    checks: dict = field(default_factory=dict)  # Another App's: each conclusion, or None while it runs.
    statuses: list = field(default_factory=list)
    runs: list = field(default_factory=list)

    def passes(self, name):
        """Whether a branch rule that requires this check is met."""
        results = {check: (conclusion or "").lower() for check, conclusion in self.checks.items()}
        results |= {job.name: job.result for run in self.runs for job in run.jobs}
        results |= {status.context: status.state for status in self.statuses}
        return results.get(name) in ("success", "neutral", "skipped")
