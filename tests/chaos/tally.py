"""What the campaign counts, and its table."""

from collections import Counter
from dataclasses import dataclass, field

JOBS = {
    "review": "Reviews",
    "merge": "Merges",
    "update": "Updates",
    "evidence": "Linters",
    "serve": "Server",
    "repository": "Repositories",
    "settings": "Settings",
}
RUNS = {
    "runs": "Runs of the product",
    "faulted": "**Faulted runs** (only those in which a fault really fired)",
    "gitlab": "… on the GitLab simulator",
    "github": "… on the GitHub simulator",
    "gitea": "… on a real Gitea",
    "sigkill": "… with a real SIGKILL",
    "kill": "… with a modelled kill: no later request reaches the forge",
    "408": "… with a write answered by 408",
    "5xx": "… with a write answered by 5xx",
    "drop": "… with a write's connection dropped",
    "late": "… with a write that landed late",
    "read": "… with failing reads",
    "lag": "… with lagging reads",
    "throttle": "… with throttling",
    "race": "… with a racing publisher",
    "person": "… with a person acting in mid-run",
    "crashed": "… with a linter that crashed",
    "silent": "… with a linter that left an empty report",
    "half_read": "… with findings in a form that is not read",
    "fixed": "… with a work tree that the linter altered",
    "sparse": "… with a sparse checkout",
    "no_git": "… with an altered work tree and no git",
    "subfolder": "… with a job in one of two folders that share a source's name",
    "undelivered": "… with a lost delivery",
    "redelivered": "… with repeated deliveries",
    "reordered": "… with deliveries out of order",
    "held": "Runs while a request for changes stood, or a check had not passed",
    "clean": "Clean runs, which must finish the job",
    "checked": "Claims of success compared with the forge",
    "updates": "Updates of a branch asked for",
    "dismissed": "Threads resolved by people",
}
VIOLATIONS = {
    "resent": "Writes resent within a run",
    "repeated": "Unknown creates or pushes resent by a later run on the same ledger",
    "duplicates": "Open duplicates after a clean run",
    "unprovoked": "Duplicates at any time, with no race or late write behind them",
    "lost": "Lost resolutions",
    "inherited": "Inherited resolutions",
    "false_success": "False successes",
    "unjudged": "Merges of an unjudged commit",
    "unproved_close": "Threads closed while their finding stands",
    "unproved_merge": "Merges over a finding, or with no evidence from the linter",
    "over_objection": "Merges over a request for changes",
    "over_check": "Merges over a failed or running check",
    "second_repository": "Second repositories",
    "second_commit": "Second commits",
    "trespass": "Strangers' repositories written to",
    "overrode": "Settings written by a run that began after a person's push",
    "stuck": "Clean runs that did not finish the job",
    "crash": "Unexpected exceptions",
}
APART = {
    "passing": "Duplicates that stood for a while after a race or a late write",
    "overtaken": "Resolutions undone by a write that was planned before the person resolved",
    "asked_again": "Dismissed findings asked about again, because an adjacent twin made them ambiguous",
}


@dataclass(frozen=True)
class Violation:
    counter: str
    seed: str
    detail: str

    def __str__(self):
        return f"{VIOLATIONS[self.counter]}: {self.detail} Replay it with --seed {self.seed}"


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)  # By counter and job.
    violations: list = field(default_factory=list)

    def add(self, other):
        self.counts += other.counts
        self.violations += other.violations

    def total(self, counter):
        return sum(self.counts[counter, job] for job in JOBS)

    def table(self):
        lines = [f"| | {' | '.join(JOBS.values())} | All |", "|---|" + "--:|" * (len(JOBS) + 1)]
        for title, rows in (("", RUNS), ("Must be 0", VIOLATIONS), ("Limits, counted apart", APART)):
            if title:
                lines.append(f"| **{title}** |" + " |" * (len(JOBS) + 1))
            for counter, label in rows.items():
                numbers = [*(self.counts[counter, job] for job in JOBS), self.total(counter)]
                lines.append(f"| {label} | {' | '.join(f'{number:,}' for number in numbers)} |")
        return "\n".join(lines)
