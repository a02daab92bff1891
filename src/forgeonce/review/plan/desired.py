"""The review that the reports and the policy ask for. Pure."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache

from msgspec import Struct, field

from forgeonce.forges.records import Anchor, Comment
from forgeonce.model import SEVERITIES, Effect, Finding, Judgement
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.masking import masked
from forgeonce.review.findings.selection import Selection
from forgeonce.review.plan.marker import Key, Scope
from forgeonce.review.plan.observed import Closure
from forgeonce.review.plan.provenance import Provenance, Setup, line_digest
from forgeonce.secrets import Mask

_URGENCY: Mapping[Effect, int] = {"block": 0, "require-review": 1, "challenge": 2, "comment": 3}


class Shown(Struct, frozen=True):
    """A finding as people see it: masked, and with the effect that the policy gives it."""

    finding: Finding
    effect: Effect
    pointer: str = ""

    @property
    def weight(self) -> tuple[int, int]:
        """Sorts the worst first."""
        return _URGENCY[self.effect], -SEVERITIES.index(self.finding.level)

    @property
    def rank(self) -> tuple[int, int, str, int, int, str, str, str]:
        """Worst first, then in reading order."""
        f = self.finding
        return *self.weight, f.path or "", f.line or 0, f.column or 0, f.source, f.rule or "", f.message


class Wanted(Struct, frozen=True):
    """A finding that should have a thread, if `max_threads` allows."""

    key: Key
    shown: Shown
    anchor: Anchor
    """On no line if the diff does not show the finding's."""
    text: str | None = None
    """The finding's line."""
    formerly: Key | None = None
    """The key of its open thread, if what that thread says is out of date."""


class Twins(Struct, frozen=True):
    """Findings that say the same of the same code, in several places. See `tracking.lookalikes`."""

    threads: Sequence[Key]
    """The keys that they have or had. Some of these may get no thread."""
    marks: Mapping[str, Key | None]
    """For the summary to note, each with the key of the finding in that place."""


class Identified(Struct, frozen=True):
    """The findings and the existing threads, matched."""

    selection: Selection
    judgement: Judgement
    wanted: Sequence[Wanted] = ()
    still_reported: set[Key] = set()
    """The threads whose findings now lie outside the change. Filtered is not fixed."""
    gone: set[Key] = set()
    """The threads that match no finding."""
    replaced: Mapping[Key, Key] = {}
    """Those of `gone` whose line was edited and is still reported, each with the key of that finding."""
    duplicates: Mapping[Key, Key] = {}
    """Those of `gone` whose finding has another thread, each with the key of that one."""
    renamed: Mapping[str, str] = {}
    """The present names of their files, where those have changed. Both names are in stored form."""
    muted: Sequence[Finding] = ()
    """Findings that the configuration has dropped."""
    twins: Sequence[Twins] = ()


class Links(Struct, frozen=True):
    """Addresses of the forge's pages, where it has any."""

    line: Callable[[str, int | None], str | None] = lambda path, line: None
    comment: Callable[[Comment], str | None] = lambda comment: None


class Desired(Struct, frozen=True, kw_only=True):
    """All that the planner and the texts go by, apart from the comments that are there."""

    scope: Scope
    head: str
    decision: str
    """The DecisionRecord's digest."""
    judgement: Judgement
    changes: Changes
    max_threads: int
    wanted: Sequence[Wanted] = ()
    """Worst first."""
    listed: Sequence[Shown] = ()
    filtered: int = 0
    notices: Sequence[str] = ()
    """What a reader should know about how the findings were chosen."""
    sources: Mapping[str, Provenance] = {}
    """Each source of this run, with what its new threads record of it."""
    gaps: Sequence[str] = ()
    """Why findings may be missing."""
    spared: Collection[Key] = ()
    """Threads that are not wanted, and that this run cannot show to be fixed."""
    held_open: int = 0
    """How many of those are open although this run does not report them."""
    replaced: Mapping[Key, Key] = {}
    """This and the next four are as in `Identified`."""
    duplicates: Mapping[Key, Key] = {}
    renamed: Mapping[str, str] = {}
    muted: Sequence[Finding] = ()
    twins: Sequence[Twins] = ()
    setups: Mapping[str, Setup] = {}
    """What the new threads of each source record of its linters, by its name in stored form."""
    silenced: Mapping[Key, Closure] = {}
    """The threads whose findings the linter may have been told not to report."""
    lint_settings: str = ""
    """A digest of the change's edits to linters' settings."""
    added_files: Collection[str] = ()
    unterminated: Collection[str] = ()
    """The changed files whose last line has no line break."""
    links: Links = Links()
    digest_of: Callable[[str | None], str] = field(default_factory=lambda: cache(line_digest))
    """Hashes each line once. A minified one may have every finding of the run."""
    note: str | None = None
    """Empty if the run was given an empty note."""
    invalid_policy: str | None = None
    """What is wrong with the policy, if that kept the review from being made."""
    cannot_resolve: bool = False
    merges: bool = False
    """The run was asked to merge."""
    unmerged: Sequence[str] | None = None
    """Why it did not. Null until it has tried, and then what the summary says of that is left alone."""


def without_threads(findings: Sequence[Finding], judgement: Judgement, mask: Mask) -> list[Shown]:
    """Findings as they are shown where they get no thread, worst first."""
    shown = [Shown(finding, judgement.effect_of(finding)) for finding in masked(findings, mask)]
    return sorted(shown, key=lambda item: item.rank)
