"""Finds the threads that have an anchor of the first version. `v1_identity` explains those. Pure."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.matching.outline import Outline
from forgeonce.model import Finding, Judgement
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.masking import Texts
from forgeonce.review.plan.marker import Key, name, source_name
from forgeonce.review.plan.observed import Observed
from forgeonce.review.tracking.covering import is_header
from forgeonce.review.tracking.v1_identity import Place, identify, occurrences, recognise

_COMMON = 100
"""A line that stands beside more findings of one rule than this says nothing of which is which."""


class Located(Struct, frozen=True):
    """Findings, with as much of their files as that version saw: the diff, for those in it."""

    findings: Sequence[Finding]
    lines: Texts


class _Stranger(Struct, frozen=True):
    """A finding for which the first version's own rules find no thread."""

    finding: Finding
    key: Key
    """Less the anchor."""
    place: Place


class V1Keys:
    """Applies that version's own rules, and then follows the moved and re-indented code that they lose."""

    def __init__(
        self, observed: Observed, judgement: Judgement, changes: Changes, files: Mapping[str, Outline]
    ) -> None:
        self._observed, self._judgement, self._changes, self._files = observed, judgement, changes, files

    def pair(
        self, threads: Sequence[Key], inline: Located, aside: Located, taken: Collection[Finding]
    ) -> dict[Finding, Key]:
        """The findings that have one of these threads. Those that are `taken` have a newer one."""
        posted: dict[Key, dict[Place, str]] = defaultdict(dict)
        for key in threads:
            posted[_at(key, "")][_place(key)] = self._observed.canonical(key).decision

        # First by that version's own rules.
        found: dict[Finding, Key] = {}
        strangers, free = [], dict.fromkeys(threads)
        for findings, others in ((inline, aside), (aside, inline)):
            for twins, group in self._twins(findings, others).items():
                places = list(group.values())
                recognised = recognise(places, posted[twins]) if twins in posted else places
                for (finding, place), old in zip(group.items(), recognised, strict=True):
                    key = _at(twins, old.anchor)
                    # A dismissal does not pass to the same line among other code.
                    if key in free and (place.borders_on(old) or not self._is_dismissed(key)):
                        found[finding] = key
                        del free[key]
                    else:
                        strangers.append(_Stranger(finding, twins, place))

        # Then, for the threads that are still free, by the lines around them.
        near = self._near(free, strangers)
        for key, candidates in near.items():
            if chosen := self._between_its_neighbours(key, candidates, found, taken):
                found[chosen] = key
        return found | self._beside_one_neighbour(near, found)

    def _near(self, threads: Iterable[Key], strangers: Iterable[_Stranger]) -> dict[Key, list[_Stranger]]:
        """For each thread, the strangers with its message, its text and at least one of its neighbours."""
        beside = defaultdict(list)
        for one in strangers:
            for side in enumerate(one.place.neighbours):
                beside[one.key.slot.rule, one.key.slot.effect, side].append(one)

        @cache
        def however_indented(one: _Stranger) -> set[str]:
            text = self._files[one.finding.path or ""].line(one.finding.line or 0)
            return {one.key.occurrence, *occurrences(one.finding, text)}

        near = {}
        for key in threads:
            old = _place(key)
            sides = [beside[key.slot.rule, key.slot.effect, side] for side in enumerate(old.neighbours)]
            near[key] = [
                one
                for one in dict.fromkeys(chain.from_iterable(side for side in sides if len(side) <= _COMMON))
                if one.place.borders_on(old) and key.occurrence in however_indented(one)
            ]
        return near

    def _between_its_neighbours(
        self, key: Key, candidates: Sequence[_Stranger], *taken: Collection[Finding]
    ) -> Finding | None:
        """If its function was copied, the anchor cannot tell which is the original. The first is taken."""
        old = _place(key)
        alike = [one for one in candidates if one.place.neighbours == old.neighbours]
        in_scope = Counter(map(self._scope, alike))
        for one in sorted(alike, key=lambda one: one.key.slot.entry_ref != key.slot.entry_ref):
            fits = one.place.turn == old.turn or (old.stands_alone and in_scope[self._scope(one)] == 1)
            if fits and not any(one.finding in findings for findings in taken):
                return one.finding
        return None

    def _beside_one_neighbour(
        self, near: Mapping[Key, Sequence[_Stranger]], found: Mapping[Finding, Key]
    ) -> dict[Finding, Key]:
        """With no rival, one neighbour is enough in the thread's own file, and for a function's header."""
        present, claimed = set(map(name, self._changes.at_head)), set(found.values())
        moves = {(key.slot.entry_ref, finding.path) for finding, key in found.items()}
        renames = {(entry, path) for entry, path in moves if entry not in present}
        free = {
            key: [one for one in candidates if one.finding not in found]
            for key, candidates in near.items()
            if key not in claimed
        }
        claims = Counter(chain.from_iterable(free.values()))
        more = {}
        for key, candidates in free.items():
            if len(candidates) != 1 or claims[candidates[0]] != 1:
                continue
            finding, entry = candidates[0].finding, key.slot.entry_ref
            path = finding.path or ""
            names = name(path), name(self._changes.anchor(path, None).old_path or path)
            is_own_file = entry in names or (entry, path) in renames
            same_turn = candidates[0].place.turn == _place(key).turn
            if same_turn and (is_own_file or is_header(self._files[path], finding.line or 0)):
                more[finding] = key
        return more

    def _scope(self, one: _Stranger) -> tuple[str, int]:
        path = one.finding.path or ""
        scope, _, _ = self._files[path].around(one.finding.line or 0, 0)
        return path, scope.start

    def _is_dismissed(self, key: Key) -> bool:
        thread = self._observed.canonical(key)
        return thread.comment.resolved and not thread.closed

    def _twins(self, findings: Located, others: Located) -> Mapping[Key, Mapping[Finding, Place]]:
        """Each set of twins, under its key less the anchor. `others` may hold more of them."""
        groups: dict[Key, dict[Finding, Place]] = defaultdict(dict)
        rest = _by_file(others.findings)
        for (source, path), members in _by_file(findings.findings).items():
            members.sort(key=lambda f: (f.line or 0, f.column or 0))
            known = others.lines.get(path, {})
            possible_twins = ((other, known.get(other.line or 0)) for other in rest[source, path])
            identities = identify(members, findings.lines[path], possible_twins)
            for finding, (occurrence, place) in zip(members, identities, strict=True):
                effect = self._judgement.effect_of(finding)
                slot = self._observed.scope.slot(source_name(source), finding.rule, effect, name(path))
                groups[_at(Key(slot, occurrence), "")][finding] = place
        return groups


def _place(key: Key) -> Place:
    return Place.parse(key.slot.anchor or "")


def _at(key: Key, anchor: str) -> Key:
    return Key(replace(key.slot, anchor=anchor), key.occurrence)


def _by_file(findings: Iterable[Finding]) -> dict[tuple[str, str], list[Finding]]:
    files = defaultdict(list)
    for finding in dict.fromkeys(findings):
        files[finding.source, finding.path or ""].append(finding)
    return files
