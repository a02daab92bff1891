"""Finds the threads that have an anchor of the first version. `first_identity` explains those. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.model import Finding, Judgement
from forgeonce.review.findings.masking import Texts
from forgeonce.review.plan.marker import Key, name, source_name
from forgeonce.review.plan.observed import Observed, Posted
from forgeonce.review.tracking.first_identity import Place, identify, recognise


class Located(Struct, frozen=True):
    """Findings, with as much of their files as that version saw: the diff, for those in it."""

    findings: Sequence[Finding]
    lines: Texts


def first_keys(
    threads: Collection[Key], observed: Observed, judgement: Judgement, inline: Located, aside: Located
) -> dict[Finding, Key]:
    """The findings that have one of these threads."""
    posted: dict[Key, dict[Place, str]] = defaultdict(dict)
    for key in threads:
        posted[_at(key, "")][Place.parse(key.slot.anchor or "")] = observed.canonical(key).decision

    keys: dict[Finding, Key] = {}
    strangers = []
    for findings, others in ((inline, aside), (aside, inline)):
        for twins, group in _twins(findings, others, observed, judgement).items():
            places = list(group.values())
            recognised = recognise(places, posted[twins]) if twins in posted else places
            for (finding, place), old in zip(group.items(), recognised, strict=True):
                key = _at(twins, old.anchor)
                # A dismissal does not pass to the same line among other code.
                if key in threads and (place.borders_on(old) or not _is_dismissed(observed.canonical(key))):
                    keys[finding] = key
                else:
                    strangers.append((finding, _anywhere(twins, place)))

    unclaimed = set(threads) - set(keys.values())
    moved = {_anywhere(key, Place.parse(key.slot.anchor or "")): key for key in threads if key in unclaimed}
    return keys | {finding: moved.pop(spot) for finding, spot in strangers if spot in moved}


def _twins(
    findings: Located, others: Located, observed: Observed, judgement: Judgement
) -> Mapping[Key, Mapping[Finding, Place]]:
    """Each set of twins, under its key less the anchor. `others` may hold more of them."""
    groups: dict[Key, dict[Finding, Place]] = defaultdict(dict)
    rest = _by_file(others.findings)
    for (source, path), members in _by_file(findings.findings).items():
        members.sort(key=lambda f: (f.line or 0, f.column or 0))
        known = others.lines.get(path, {})
        possible_twins = ((other, known.get(other.line or 0)) for other in rest[source, path])
        identities = identify(members, findings.lines[path], possible_twins)
        for finding, (occurrence, place) in zip(members, identities, strict=True):
            effect = judgement.effect_of(finding)
            slot = observed.scope.slot(source_name(source), finding.rule, effect, name(path))
            groups[_at(Key(slot, occurrence), "")][finding] = place
    return groups


def _is_dismissed(thread: Posted) -> bool:
    return thread.comment.resolved and not thread.closed


def _at(key: Key, anchor: str) -> Key:
    return Key(replace(key.slot, anchor=anchor), key.occurrence)


def _anywhere(key: Key, place: Place) -> Key:
    """What stays of a key when its line moves to another file, between the same two lines."""
    return Key(replace(key.slot, entry_ref="", anchor=place._replace(kin="").anchor), key.occurrence)


def _by_file(findings: Iterable[Finding]) -> dict[tuple[str, str], list[Finding]]:
    files = defaultdict(list)
    for finding in dict.fromkeys(findings):
        files[finding.source, finding.path or ""].append(finding)
    return files
