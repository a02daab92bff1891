"""Step 1: the review that the reports and the policy ask for. Pure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from msgspec import UNSET, Struct
from msgspec.structs import replace

from forgeonce.digest import digest
from forgeonce.forges.base import Anchor
from forgeonce.model import SEVERITIES, Effect, Finding, Judgement, RuleFinding, Severity
from forgeonce.review.changes import Changes, Reach
from forgeonce.review.identity import Place, identify, recognise
from forgeonce.review.marker import POLICY, Key, Scope, field_name, name, source_name
from forgeonce.review.observed import Observed

_URGENCY: Mapping[Effect, int] = {"block": 0, "require-review": 1, "challenge": 2, "comment": 3}
_RULE_SEVERITY: Mapping[Effect, Severity] = {"block": "error", "comment": "info"}


class Selection(Struct):
    """The reports' findings, sorted by what `--filter` and the diff allow."""

    inline: list[Finding] = []
    listed: list[Finding] = []
    """They count, but have no place in the diff."""
    filtered: int = 0
    aside: list[Finding] = []
    """All but the inline ones, with the line numbers that they were reported at."""
    sources: list[str] = []
    """The sources whose silence on a finding means that it is fixed."""

    @property
    def counted(self) -> list[Finding]:
        return self.inline + self.listed


class Shown(Struct, frozen=True):
    finding: Finding
    effect: Effect
    pointer: str = ""

    @property
    def rank(self) -> tuple[int, int, str, int, int, str, str, str]:
        """Worst first, then in reading order."""
        f = self.finding
        worst = _URGENCY[self.effect], -SEVERITIES.index(f.level)
        return *worst, f.path or "", f.line or 0, f.column or 0, f.source, f.rule or "", f.message


class Wanted(Struct, frozen=True):
    key: Key
    shown: Shown
    anchor: Anchor


class Desired(Struct, frozen=True, kw_only=True):
    scope: Scope
    head: str
    decision: str
    """The DecisionRecord's digest."""
    judgement: Judgement
    changes: Changes
    wanted: Sequence[Wanted]
    """Worst first."""
    listed: Sequence[Shown]
    filtered: int
    sources: Sequence[str]
    spared: Collection[Key]
    """Threads that are not wanted, and that this run cannot show to be fixed."""
    note: str | None
    max_threads: int


def select(
    reported: Sequence[Finding], on_head: Sequence[Finding | None], changes: Changes, farthest: Reach
) -> Selection:
    """`on_head` has each reported finding with the head's line number, or None if the head lacks the line."""
    selection = Selection()
    for original, finding in zip(reported, on_head, strict=True):
        file = changes.files.get(original.path or "")
        reach = file.reach(finding.line) if file and finding else Reach.ALL
        if finding and reach <= min(farthest, Reach.CONTEXT):
            selection.inline.append(finding)
            continue
        selection.aside.append(original)
        # With no path, or in a file that the forge left out, nothing shows that it lies outside the change.
        if reach <= farthest or original.path is None or changes.unseen(original.path):
            selection.listed.append(finding or original)
        else:
            selection.filtered += 1
    return selection


def want(
    scope: Scope, inline: Sequence[Finding], judgement: Judgement, changes: Changes, observed: Observed
) -> list[Wanted]:
    """One thread for each finding, under the key of its existing thread if it has one."""
    posted = _by_twins(observed.threads)
    wanted = [_for_rule(scope, finding, changes) for finding in judgement.findings]
    for twins, members in _twins(scope, inline, judgement, lambda path: changes.files[path].lines).items():
        known = {place: observed.threads[key][0].decision for place, key in posted.get(twins, {}).items()}
        places = [place for _, place in members]
        for (finding, _), place in zip(members, recognise(places, known) if known else places, strict=True):
            key = Key(replace(twins.slot, anchor=place.anchor), twins.occurrence)
            anchor = changes.anchor(finding.path or "", finding.line)
            wanted.append(Wanted(key, Shown(finding, twins.slot.effect), anchor))
    return sorted({item.key: item for item in wanted}.values(), key=lambda item: item.shown.rank)


def unvouched(
    observed: Observed, keys: Iterable[Key], sources: Collection[str], judgement: Judgement, changes: Changes
) -> set[Key]:
    """The threads that this run knows nothing about: of a source that it lacks, or in an unseen file."""
    seen, withheld = (set(map(name, paths)) for paths in (changes.files, changes.withheld))

    def vouched(key: Key) -> bool:
        if key.slot.source == POLICY:
            path = observed.threads[key][0].comment.path
            whole = changes.all_listed and not changes.withheld
            return judgement.complete and (whole or path in changes.files)
        unseen = key.slot.entry_ref not in seen and (key.slot.entry_ref in withheld or not changes.all_listed)
        return key.slot.source in sources and not unseen

    return {key for key in keys if not vouched(key)}


def suspects(keys: Collection[Key], findings: Iterable[Finding], scope: Scope) -> list[Finding]:
    """The findings that have the rule and the file of one of these threads."""
    slots = {(key.slot.rule, key.slot.entry_ref) for key in keys}
    groups = defaultdict(list)
    for finding in findings if slots else ():
        groups[finding.source, finding.rule, finding.path or ""].append(finding)
    found = []
    for (source, rule, path), members in groups.items():
        slot = scope.slot(source_name(source), rule, "comment", name(path))
        if (slot.rule, slot.entry_ref) in slots:
            found += members
    return found


def still_reported(
    keys: Iterable[Key],
    findings: Sequence[Finding],
    scope: Scope,
    judgement: Judgement,
    files: Mapping[str, Mapping[int, str]],
) -> set[Key]:
    """The threads whose finding is among `findings`, which lie outside the filter or the diff.

    The text alone is not enough: a twin in old code must not hold a fixed finding's thread open.
    """
    twins = _twins(scope, findings, judgement, lambda path: files.get(path, {}))
    return {
        key
        for group, places in _by_twins(keys).items()
        for place, key in places.items()
        if any(place.touches(other) for _, other in twins.get(group, ()))
    }


def _twins(
    scope: Scope, findings: Sequence[Finding], judgement: Judgement, lines: Callable[[str], Mapping[int, str]]
) -> dict[Key, list[tuple[Finding, Place]]]:
    """Findings grouped by everything in their key but the anchor."""
    files = defaultdict(list)
    for finding in findings:
        files[finding.source, finding.path or ""].append(finding)
    groups = defaultdict(list)
    for (source, path), members in files.items():
        members.sort(key=lambda f: (f.line or 0, f.column or 0))
        stored_source, stored_path = source_name(source), name(path)
        for finding, (occurrence, place) in zip(members, identify(members, lines(path)), strict=True):
            slot = scope.slot(stored_source, finding.rule, judgement.effect_of(finding), stored_path)
            groups[Key(slot, occurrence)].append((finding, place))
    return groups


def _by_twins(keys: Iterable[Key]) -> dict[Key, dict[Place, Key]]:
    groups: dict[Key, dict[Place, Key]] = defaultdict(dict)
    for key in keys:
        if key.slot.anchor is not UNSET:
            groups[Key(replace(key.slot, anchor=UNSET), key.occurrence)][Place.parse(key.slot.anchor)] = key
    return groups


def _for_rule(scope: Scope, rule: RuleFinding, changes: Changes) -> Wanted:
    slot = scope.slot(POLICY, rule.rule, rule.effect, field_name(rule.path, rule.pointer))
    slot = replace(slot, obligation=name(rule.obligation) if rule.obligation else UNSET)
    severity = _RULE_SEVERITY.get(rule.effect, "warning")
    finding = Finding(POLICY, rule.rule, rule.path, rule.line, severity, rule.message)
    key = Key(slot, digest("rule-occurrence", rule.judged))
    return Wanted(key, Shown(finding, rule.effect, rule.pointer), changes.anchor(rule.path, rule.line))
