"""What makes a report's finding the same one after a push. This is a stored format.

Line numbers are no part of it. The occurrence covers the line's text and the message, so findings that share
an occurrence are twins. The anchor tells twins apart by their neighbours, and is four digests side by side,
so that a finding is still recognised when some of them change. Where that takes a guess, it gets a fresh
thread: a repeated question costs less than an inherited resolution.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

from forgeonce.digest import digest
from forgeonce.model import Finding

_POSITION = re.compile(
    r"\b(?:(?:line|ln|row|column|col)[ .:=#]{0,2}|lines )\d+(?:(?:[-:,–]|, | to | and | - )\d+)*"
    r"|(?<=[A-Za-z_]):\d+:\d+\b"  # module:3:7
    r"|(?P<file>\.[A-Za-z]\w{0,9})(?::\d+(?:[-:]\d+)*|\(\d+(?:, ?\d+)?\)|#L\d+(?:-L\d+)?)"  # app.py:3
    r"|(?<=\bat )\d+:\d+\b|\(\d+:\d+\)|:\[\d+:\d+\]|(?-i:\bL\d+\b)",
    re.I,
)
_HOST = re.compile(r"\.(?:com|org|net|io|dev|local|internal)", re.I)  # In `example.com:443` it is a port.
_WORD = re.compile(r"\w")
_WIDTH = 16


class Place(NamedTuple):
    before: str
    after: str
    turn: str
    """Which of how many twins that have these same neighbours."""
    kin: str
    """The text; and the neighbours again if a twin stands elsewhere, since the text then proves nothing."""

    @property
    def anchor(self) -> str:
        return "".join(self)

    @classmethod
    def parse(cls, anchor: str) -> Self:
        return cls(*(anchor[at : at + _WIDTH] for at in range(0, 4 * _WIDTH, _WIDTH)))


def claim(finding: Finding) -> tuple[str | None, str]:
    """What a finding says, less any line numbers. A formatter says it through its edits."""
    said = _without_positions(finding.message)
    return finding.rule, said if finding.rule else said + "".join(edit.text for edit in finding.edits)


def identify(
    findings: Sequence[Finding], lines: Mapping[int, str], others: Iterable[tuple[Finding, str | None]]
) -> list[tuple[str, Place]]:
    """The occurrence and place of each finding. They are all of one file and one source, in line order.

    `others` are more of that source's findings in the file, which may be twins, each with its line's text.
    """
    numbers = sorted(lines)
    before, after = _neighbours(lines, numbers), _neighbours(lines, reversed(numbers))
    texts = {line: digest("line", lines.get(line or 0)) for line in {f.line for f in findings}}
    kinds = [(*claim(f), texts[f.line]) for f in findings]
    sides = [(before.get(f.line or 0, ""), after.get(f.line or 0, "")) for f in findings]
    twins, cluster = Counter(kinds), Counter(zip(kinds, sides, strict=True))
    on_line = Counter((f.rule, f.line) for f in findings)
    elsewhere = {(*claim(f), text) for f, text in others}
    seen: Counter[object] = Counter()
    identities = []
    for finding, kind, side in zip(findings, kinds, sides, strict=True):
        rule, message, text = kind
        size = cluster[kind, side]
        seen[kind, side] += 1
        has_twins = twins[kind] > size or (rule, message, lines.get(finding.line or 0)) in elsewhere
        shares_line = on_line[rule, finding.line] > 1
        kin = _short(text, message if shares_line else None, *(side if has_twins else ()))
        place = Place(_short(side[0]), _short(side[1]), _short(seen[kind, side], size), kin)
        identities.append((digest("occurrence", [text, message]), place))
    return identities


def recognise(wanted: Sequence[Place], posted: Mapping[Place, str]) -> list[Place]:
    """For each of a set of twins, the place under which its thread was posted, or its own if there is none.

    `posted` gives the decision that each thread came from. Threads that this run adds never change the
    answer, so a rerun after a crash decides as the first run did.
    """
    same = {place[:3]: place for place in reversed(list(posted))}  # The oldest thread stands for its place.
    found = {place: same.get(place[:3]) for place in wanted}
    alone = len({p[:2] for p in posted}) == 1 or {p.kin for p in posted} <= {p.kin for p in wanted}
    if alone and len({p[:2] for p in wanted}) == 1:
        # With no twin elsewhere, then or now, the text alone identifies it.
        alike = {place[2:]: place for place in reversed(list(posted))}
        found = {place: alike.get(place[2:], old) for place, old in found.items()}
    free = posted.keys() - set(found.values())

    def unrivalled(place: Place, old: Place) -> bool:
        """Any other claimant has a thread from the same run as `old`, and so is not `old`."""
        rivals = (found[other] for other in near_wanted(old) if other != place)
        return all(rival is not None and posted[rival] == posted[old] for rival in rivals)

    near_wanted, near_free = _Nearby(wanted), _Nearby(free)
    places = []
    for place in wanted:
        candidates = [] if found[place] else [old for old in near_free(place) if old.turn == place.turn]
        sure = len(candidates) == 1 and unrivalled(place, candidates[0])
        places.append(candidates[0] if sure else found[place] or place)
    return places


class _Nearby:
    """Looks up the places that share a real neighbour with a given one."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._index = defaultdict(list)
        for place in places:
            for key in self._keys(place):
                self._index[key].append(place)

    def __call__(self, place: Place) -> list[Place]:
        return [other for key in self._keys(place) for other in self._index.get(key, ())]

    @staticmethod
    def _keys(place: Place) -> list[tuple[int, str]]:
        return [(side, place[side]) for side in (0, 1) if place[side] != _short("")]


def _without_positions(message: str) -> str:
    def blank(match: re.Match[str]) -> str:
        return match[0] if _HOST.fullmatch(match["file"] or "") else f"{match['file'] or ''}#"

    return _POSITION.sub(blank, message)


def _neighbours(lines: Mapping[int, str], numbers: Iterable[int]) -> dict[int, str]:
    """For each line, the nearest earlier one, in this order, that has a word in it and differs from it."""
    nearest: dict[int, str] = {}
    last = second = ""
    previous = -1
    for number in numbers:
        if abs(number - previous) != 1:
            last = second = ""
        text, previous = lines[number].strip(), number
        nearest[number] = second if text == last else last
        if text != last and _WORD.search(text):
            last, second = text, last
    return nearest


@lru_cache(maxsize=1024, typed=True)
def _short(*values: str | int | None) -> str:
    return digest("anchor", values)[-_WIDTH:]
