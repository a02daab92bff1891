"""Step 1: the review that the reports and the policy ask for. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec import UNSET, Struct
from msgspec.structs import replace

from forgeonce.digest import digest
from forgeonce.forges.base import Anchor
from forgeonce.model import SEVERITIES, Effect, Finding, Judgement, RuleFinding, Severity
from forgeonce.review.changes import Changes
from forgeonce.review.identity import Place, claim, identify, recognise
from forgeonce.review.marker import POLICY, Key, Scope, field_name, name, source_name
from forgeonce.review.observed import Observed
from forgeonce.review.selection import Selection

_URGENCY: Mapping[Effect, int] = {"block": 0, "require-review": 1, "challenge": 2, "comment": 3}
_RULE_SEVERITY: Mapping[Effect, Severity] = {"block": "error", "comment": "info"}


class Located(Struct, frozen=True):
    """Findings, with the lines of their files under the numbering that they use."""

    findings: Sequence[Finding]
    lines: Mapping[str, Mapping[int, str]]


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


def lookalikes(selection: Selection) -> list[Finding]:
    """The findings set aside that are twins of an inline one, if their lines read the same."""
    rules = {(f.source, f.path, f.rule) for f in selection.inline}
    near = [f for f in selection.aside if (f.source, f.path, f.rule) in rules]
    claims = {(f.source, f.path, claim(f)) for f in selection.inline} if near else set()
    return [f for f in near if (f.source, f.path, claim(f)) in claims]


def want(
    scope: Scope, inline: Located, aside: Located, judgement: Judgement, changes: Changes, observed: Observed
) -> list[Wanted]:
    """One thread for each finding, under the key of its existing thread if it has one."""
    wanted = [_for_rule(scope, finding, changes) for finding in judgement.findings]
    for finding, key in keyed(inline, aside, scope, judgement, observed):
        anchor = changes.anchor(finding.path or "", finding.line)
        wanted.append(Wanted(key, Shown(finding, key.slot.effect), anchor))
    return sorted({item.key: item for item in wanted}.values(), key=lambda item: item.shown.rank)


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


def keyed(
    findings: Located,
    others: Located,
    scope: Scope,
    judgement: Judgement,
    observed: Observed,
) -> Iterator[tuple[Finding, Key]]:
    """Each finding with its existing thread's key, or else a new one. `others` are the reports' remainder."""
    posted: dict[Key, dict[Place, str]] = defaultdict(dict)
    for key, (canonical, *_) in observed.threads.items():
        if key.slot.anchor is not UNSET:
            twins = Key(replace(key.slot, anchor=UNSET), key.occurrence)
            posted[twins][Place.parse(key.slot.anchor)] = canonical.decision

    groups, rest = defaultdict(list), _by_file(others.findings)
    for (source, path), members in _by_file(findings.findings).items():
        members.sort(key=lambda f: (f.line or 0, f.column or 0))
        stored_source, stored_path = source_name(source), name(path)
        known = others.lines.get(path, {})
        possible_twins = ((other, known.get(other.line or 0)) for other in rest[source, path])
        identities = identify(members, findings.lines[path], possible_twins)
        for finding, (occurrence, place) in zip(members, identities, strict=True):
            slot = scope.slot(stored_source, finding.rule, judgement.effect_of(finding), stored_path)
            groups[Key(slot, occurrence)].append((finding, place))

    for twins, group in groups.items():
        places = [place for _, place in group]
        places = recognise(places, posted[twins]) if twins in posted else places
        for (finding, _), place in zip(group, places, strict=True):
            yield finding, Key(replace(twins.slot, anchor=place.anchor), twins.occurrence)


def _by_file(findings: Iterable[Finding]) -> dict[tuple[str, str], list[Finding]]:
    files = defaultdict(list)
    for finding in findings:
        files[finding.source, finding.path or ""].append(finding)
    return files


def _for_rule(scope: Scope, rule: RuleFinding, changes: Changes) -> Wanted:
    slot = scope.slot(POLICY, rule.rule, rule.effect, field_name(rule.path, rule.pointer))
    slot = replace(slot, obligation=name(rule.obligation) if rule.obligation else UNSET)
    severity = _RULE_SEVERITY.get(rule.effect, "warning")
    finding = Finding(POLICY, rule.rule, rule.path, rule.line, severity, rule.message)
    key = Key(slot, digest("rule-occurrence", rule.judged))
    return Wanted(key, Shown(finding, rule.effect, rule.pointer), changes.anchor(rule.path, rule.line))
