"""The review that the reports and the policy ask for. Pure."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from forgeonce.forges.records import Anchor
from forgeonce.model import SEVERITIES, Effect, Finding, Judgement
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.masking import masked
from forgeonce.review.findings.selection import Selection
from forgeonce.review.plan.marker import Key, Scope
from forgeonce.review.plan.provenance import Provenance
from forgeonce.secrets import Mask

_URGENCY: Mapping[Effect, int] = {"block": 0, "require-review": 1, "challenge": 2, "comment": 3}


class Shown(Struct, frozen=True):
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
    key: Key
    shown: Shown
    anchor: Anchor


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


class Desired(Struct, frozen=True, kw_only=True):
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
    sources: Mapping[str, Provenance] = {}
    """Each source of this run, with what its new threads record of it."""
    gaps: Sequence[str] = ()
    """Why findings may be missing."""
    spared: Collection[Key] = ()
    """Threads that are not wanted, and that this run cannot show to be fixed."""
    held_open: int = 0
    """How many of those are open although this run does not report them."""
    note: str | None = None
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
