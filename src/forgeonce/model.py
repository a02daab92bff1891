"""Records that reports, policy and the review share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from forgeonce.errors import InputError

Severity = Literal["info", "warning", "error"]
FailOn = Literal["none", "info", "warning", "error"]
Filter = Literal["new", "added", "context", "file", "all"]
Effect = Literal["comment", "challenge", "block", "require-review"]
Decision = Literal["APPROVE", "REVIEW", "BLOCK"]
Refusal = Literal["arming_refused", "incomplete_preconditions", "sha_moved"]
MergeMethod = Literal["merge", "squash", "rebase"]

SEVERITIES: tuple[Severity, ...] = ("info", "warning", "error")


def level_of(severity: Severity | None) -> Severity:
    """The severity that gates and policies go by: a finding that states none is a warning."""
    return severity or "warning"


def failing_levels(fail_on: FailOn) -> tuple[Severity, ...]:
    """The severities at or above `--fail-on`."""
    return () if fail_on == "none" else SEVERITIES[SEVERITIES.index(fail_on) :]


class Edit(Struct, frozen=True, gc=False):
    """Replace the text from one position up to, not including, another. Positions count from 1.

    A null start column is the line's start. A null end column is the line's end, before its line break.
    """

    line: int
    column: int | None
    end_line: int
    end_column: int | None
    text: str
    unit: Literal["characters", "utf-8", "utf-16"] = "characters"


class Finding(Struct, frozen=True, gc=False):
    """One thing that a tool reported. A field is null where the report does not say.

    `path` is relative to the repository's root, with forward slashes.
    """

    source: str
    rule: str | None
    path: str | None
    line: Annotated[int, Meta(ge=1, lt=2**53)] | None
    severity: Severity | None
    message: str
    column: int | None = None
    rule_url: str | None = None
    edits: tuple[Edit, ...] = ()

    @property
    def level(self) -> Severity:
        return level_of(self.severity)


class Failure(Struct, frozen=True):
    """Why a tool's run cannot be relied on: an error code, and a message that holds no secret."""

    code: str
    detail: str


class Linter(Struct, frozen=True):
    """A command to run in the working folder, and how to read what it reports."""

    source: str
    command: str
    format: str | None = None
    patterns: tuple[str, ...] = ()
    """Vim errorformats."""
    root: str | None = None
    """The folder that its paths are based on."""


class ToolRun(Struct, frozen=True, kw_only=True):
    """What is known of one run of a tool, apart from its findings: how it ended, and where it looked."""

    failure: Failure | None = None
    """It crashed, or its output could not all be read. The findings that were read still count."""
    doubt: str | None = None
    """Why it may have checked less than it seems to, in words that go on from the source's name.

    Such as "printed nothing and gave no exit status", which a clean run and a crash both do.
    """
    executed: bool = False
    """It was started by `--exec`, and so it saw whatever is checked out here."""
    folder: str = ""
    """The folder that it ran in, from the repository's root. Empty for the root itself."""
    named: tuple[str, ...] = ()
    """The repository's files and folders that its command names, from the root. Empty if it names none, or
    names `folder` itself. They are probably what it was told to check, but may be its settings."""
    suffixes: tuple[str, ...] = ()
    """The kinds of file that `named` mostly holds, such as `.py`."""
    saved_at: float | None = None
    """For a report that was saved inside the checkout: when it arrived there, by the file system's clock."""
    wrote: tuple[str, ...] = ()
    """The files that its command names and has changed, by their full paths."""
    tool: str | None = None
    """The tool's name, if the report states it."""
    file: str | None = None
    """Where it can be read again, in the way that a policy asks: `[SOURCE=]PATH`, or a kept output's key."""


class Report(Struct, frozen=True):
    """Everything that one source found. By default it stands for a completed run over the repository."""

    source: str
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...] = ()
    runs: tuple[ToolRun, ...] = (ToolRun(),)
    """One for each file or command that was given under this source."""
    linters: tuple[Linter, ...] = ()
    """The commands behind it, which can be run on the base too."""
    baseline: "Report | None" = None
    """The same source's report on the base, if the user has one."""


def crash_error(reports: Sequence[Report]) -> InputError | None:
    """One error for all the tools that did not complete."""
    failures = [run.failure for report in reports for run in report.runs if run.failure]
    return InputError(failures[0].code, "\n".join(each.detail for each in failures)) if failures else None


class RuleFinding(Struct, frozen=True, kw_only=True):
    """A policy rule that a change did not meet."""

    rule: str
    effect: Effect
    obligation: str | None
    path: str
    """Empty for a rule on the whole request."""
    pointer: str
    """JSON pointer of the field; empty for a whole file. `#NAME` in front tells YAML documents apart."""
    line: int | None
    """The field's line at the head; null where it has none, as after a deletion."""
    message: str
    judged: str
    """Digest of the old and new values: a resolution holds for these alone."""
    host: str = ""
    """For a rule on the whole request: a changed file to hold the thread, which `line` is then in."""


class FactPin(Struct, frozen=True, kw_only=True):
    """One file that was looked for as a fact, and what was there."""

    name: str
    path: str
    digest: str | None
    """Null if it was missing."""
    repo: str | None = None
    ref: str | None = None
    """With `repo`, where it is if not on the target branch."""
    from_job: bool = False
    """`path` is a local file that the job gave."""


class Judgement(Struct, frozen=True, kw_only=True):
    """What the policy makes of a merge request. The defaults stand for a repository with no policy."""

    decision: Decision = "REVIEW"
    policy: str | None = None
    """Digest of the policy files; null with no policy."""
    target: str | None = None
    """The target branch's commit that the policy was read from."""
    findings: tuple[RuleFinding, ...] = ()
    missing: tuple[str, ...] = ()
    """What stands between this merge request and APPROVE: plain sentences, one per change or cause."""
    effects: Mapping[str, Mapping[Severity, Effect]] = {}
    """By source, the effect of a report's findings."""
    complete: bool = True
    """False if some changed files were not seen, so that the absence of a finding says nothing."""
    unreadable: tuple[str, ...] = ()
    """The changed files whose fields could not be judged, so that no finding in them is known to be gone."""
    may_hide_a_block: bool = False
    """A rule with the effect `block` covers one of those."""
    lacks_a_blocking_report: bool = False
    """The policy lists a report that can block, and the run was not given it."""
    policy_errors: tuple[str, ...] = ()
    """What would be wrong with the policy once the change is merged. Each is in `missing` too."""
    base: str | None = None
    """The merge base that the head was compared with; null where the policy needed no comparison."""
    paths: tuple[str, ...] = ()
    """Every path that was judged, on either side."""
    reviewed_by: tuple[str, ...] = ()
    """The ids of the users whose approval met a `require-review`."""
    facts: tuple[FactPin, ...] = ()

    def effect_of(self, finding: Finding) -> Effect:
        return self.effects.get(finding.source, {}).get(finding.level, "comment")

    def may_block(self, source: str) -> bool:
        return "block" in self.effects.get(source, {}).values()


def is_within(path: str, folder: str) -> bool:
    """Whether a path of the repository is that folder or file, or lies in it. The root is the empty path."""
    return not folder or f"{path}/".startswith(f"{folder}/")
