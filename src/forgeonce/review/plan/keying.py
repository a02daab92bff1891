"""Gives each finding the key of its thread. `findings.identity` explains the matching. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import UNSET, Struct
from msgspec.structs import replace

from forgeonce.digest import digest
from forgeonce.model import Effect, Finding, Judgement, RuleFinding, Severity
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.identity import Place, claim, identify, recognise
from forgeonce.review.findings.masking import masked, spellings
from forgeonce.review.findings.selection import Selection
from forgeonce.review.plan.desired import Shown, Wanted
from forgeonce.review.plan.marker import POLICY, Key, Scope, field_name, name, source_name
from forgeonce.review.plan.observed import Observed
from forgeonce.secrets import Mask

_RULE_SEVERITY: Mapping[Effect, Severity] = {"block": "error", "comment": "info"}


class Located(Struct, frozen=True):
    """Findings, with the lines of their files under the numbering that they use."""

    findings: Sequence[Finding]
    lines: Mapping[str, Mapping[int, str]]


def lookalikes(selection: Selection) -> list[Finding]:
    """The findings set aside that are twins of an inline one, if their lines read the same."""
    rules = {(f.source, f.path, f.rule) for f in selection.inline}
    near = [f for f in selection.aside if (f.source, f.path, f.rule) in rules]
    claims = {(f.source, f.path, claim(f)) for f in selection.inline} if near else set()
    return [f for f in near if (f.source, f.path, claim(f)) in claims]


class Keying(Struct, frozen=True):
    judgement: Judgement
    observed: Observed
    mask: Mask

    def keys(self, findings: Located, others: Located) -> dict[Finding, Key]:
        """Each one's existing thread, or else a new key. It may have twins among `others`."""
        twins = Located(masked(others.findings, self.mask, others.lines), others.lines)
        current, *earlier = (
            self._keys(Located(spelled, findings.lines), twins)
            for spelled in spellings(findings.findings, self.mask, findings.lines)
        )
        keys = dict(zip(findings.findings, current, strict=True))
        for spelled in earlier:
            for finding, key in zip(findings.findings, spelled, strict=True):
                if key in self.observed.threads and keys[finding] not in self.observed.threads:
                    keys[finding] = key
        return keys

    def suspects(self, keys: Collection[Key], findings: Iterable[Finding]) -> list[Finding]:
        """The findings that have the rule and the file of one of these threads, unless it is closed."""
        slots = {
            (key.slot.rule, key.slot.entry_ref) for key in keys if not self.observed.canonical(key).closed
        }
        groups = defaultdict(list)
        for finding in findings if slots else ():
            groups[finding.source, finding.rule, finding.path or ""].append(finding)
        found = []
        for (source, rule, path), members in groups.items():
            for spelled in {rule, rule and self.mask.in_names(rule), rule and self.mask.every_value(rule)}:
                slot = self.observed.scope.slot(source_name(source), spelled, "comment", name(path))
                if (slot.rule, slot.entry_ref) in slots:
                    found += members
        return found

    def _keys(self, findings: Located, others: Located) -> list[Key]:
        posted: dict[Key, dict[Place, str]] = defaultdict(dict)
        for key, (canonical, *_) in self.observed.threads.items():
            if key.slot.anchor is not UNSET:
                twins = Key(replace(key.slot, anchor=UNSET), key.occurrence)
                posted[twins][Place.parse(key.slot.anchor)] = canonical.decision

        groups, rest = defaultdict(list), _by_file(others.findings)
        # Two findings that differ only in a secret are one, as a tool's repetitions are.
        for (source, path), members in _by_file(dict.fromkeys(findings.findings)).items():
            members.sort(key=lambda f: (f.line or 0, f.column or 0))
            stored_source, stored_path = source_name(source), name(path)
            known = others.lines.get(path, {})
            possible_twins = ((other, known.get(other.line or 0)) for other in rest[source, path])
            identities = identify(members, findings.lines[path], possible_twins)
            for finding, (occurrence, place) in zip(members, identities, strict=True):
                slot = self.observed.scope.slot(
                    stored_source, finding.rule, self.judgement.effect_of(finding), stored_path
                )
                groups[Key(slot, occurrence)].append((finding, place))

        keys = {}
        for twins, group in groups.items():
            places = [place for _, place in group]
            places = recognise(places, posted[twins]) if twins in posted else places
            for (finding, _), place in zip(group, places, strict=True):
                keys[finding] = Key(replace(twins.slot, anchor=place.anchor), twins.occurrence)
        return [keys[finding] for finding in findings.findings]


def want(keying: Keying, inline: Located, aside: Located, changes: Changes) -> list[Wanted]:
    """One thread for each finding, under the key of its existing thread if it has one."""
    wanted = [_for_rule(keying.observed.scope, finding, changes) for finding in keying.judgement.findings]
    keys = keying.keys(inline, aside)
    blanked = masked(inline.findings, keying.mask, inline.lines)
    for finding, shown in zip(inline.findings, blanked, strict=True):
        key, anchor = keys[finding], changes.anchor(finding.path or "", finding.line)
        wanted.append(Wanted(key, Shown(shown, key.slot.effect), anchor))
    return sorted({item.key: item for item in wanted}.values(), key=lambda item: item.shown.rank)


def _by_file(findings: Iterable[Finding]) -> dict[tuple[str, str], list[Finding]]:
    files = defaultdict(list)
    for finding in findings:
        files[finding.source, finding.path or ""].append(finding)
    return files


def _for_rule(scope: Scope, rule: RuleFinding, changes: Changes) -> Wanted:
    slot = scope.slot(POLICY, rule.rule, rule.effect, field_name(rule.path, rule.pointer))
    slot = replace(slot, obligation=name(rule.obligation) if rule.obligation else UNSET)
    severity = _RULE_SEVERITY.get(rule.effect, "warning")
    path, line = (rule.path, rule.line) if rule.path else (None, None)
    finding = Finding(POLICY, rule.rule, path, line, severity, rule.message)
    key = Key(slot, digest("rule-occurrence", rule.judged))
    anchor = changes.anchor(rule.path or rule.host, rule.line)
    return Wanted(key, Shown(finding, rule.effect, rule.pointer), anchor)
