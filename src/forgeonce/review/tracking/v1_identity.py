"""How the first version of the anchor tells a report's findings apart. A stored format that is only read.

Line numbers are no part of it. Say that a linter reports "no print" on lines 2 and 5:

    1  def save():
    2      print(cart)
    3      write(cart)
    4  def ship():
    5      print(cart)

Both findings have one *occurrence*, the digest of the line's text and the message, and so they are *twins*.
Each also has a `Place`, which tells it from its twins: line 2 stands between `def save():` and `write(cart)`.
`identify` works both out. After a push, `recognise` matches each finding with the thread that has:

1. the same text, if it has no twin elsewhere and had none. A lone finding can move anywhere in its file.
2. the same two neighbours. Lines added above line 1 change nothing.
3. one of its neighbours, if no twin has a claim to that thread too. Renaming `save` keeps line 2's thread.

Anything else gets a fresh thread: a repeated question costs less than an inherited resolution.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

from forgeonce.digest import digest
from forgeonce.matching.wording import without_positions
from forgeonce.model import Finding

_WORD = re.compile(r"\w")
_WIDTH = 16
INDENTS = [*(" " * n for n in range(33)), *("\t" * n for n in range(1, 9))]


class Place(NamedTuple):
    """Four short digests. Side by side, they are the anchor in a thread's marker."""

    before: str
    after: str
    turn: str
    """Which of how many twins that have these same neighbours."""
    kin: str
    """The text; and the neighbours again if a twin stands elsewhere, since the text then proves nothing."""

    @property
    def neighbours(self) -> tuple[str, str]:
        return self.before, self.after

    @property
    def anchor(self) -> str:
        return "".join(self)

    @property
    def stands_alone(self) -> bool:
        """No twin has the same two neighbours."""
        return self.turn == _short(1, 1)

    def borders_on(self, other: "Place") -> bool:
        """Whether they share a neighbour. The end of a file is none."""
        sides = zip(self.neighbours, other.neighbours, strict=True)
        return self.neighbours == other.neighbours or any(a == b != _short("") for a, b in sides)

    @classmethod
    def parse(cls, anchor: str) -> Self:
        return cls(*(anchor[at : at + _WIDTH] for at in range(0, 4 * _WIDTH, _WIDTH)))


def claim(finding: Finding) -> tuple[str | None, str]:
    """What a finding says, less any line numbers. A formatter says it through its edits."""
    said = without_positions(finding.message)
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
    kinds = [(*claim(f), texts[f.line]) for f in findings]  # Twins are of one kind.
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
        above, below = map(_short, side)
        place = Place(above, below, turn=_short(seen[kind, side], size), kin=kin)
        identities.append((_occurrence(text, message), place))
    return identities


def occurrences(finding: Finding, text: str) -> set[str]:
    """The occurrence that a finding on this line would have had, at each likely indentation."""
    _, message = claim(finding)
    return {_occurrence(digest("line", indent + text.lstrip()), message) for indent in INDENTS}


def _occurrence(line_digest: str, message: str) -> str:
    return digest("occurrence", [line_digest, message])


def recognise(wanted: Sequence[Place], posted: Mapping[Place, str]) -> list[Place]:
    """For each of a set of twins, the place under which its thread was posted, or its own if there is none.

    `posted` gives the decision that each thread came from. Threads that this run adds never change the
    answer, so a rerun after a crash decides as the first run did.
    """
    oldest_last = list(posted)[::-1]  # Where several threads fit, the oldest wins.
    by_neighbours = {(old.neighbours, old.turn): old for old in oldest_last}
    found = {place: by_neighbours.get((place.neighbours, place.turn)) for place in wanted}
    was_alone = _in_one_spot(posted) or {old.kin for old in posted} <= {place.kin for place in wanted}
    if was_alone and _in_one_spot(wanted):
        by_text = {(old.kin, old.turn): old for old in oldest_last}
        found = {place: by_text.get((place.kin, place.turn), old) for place, old in found.items()}
    free = posted.keys() - set(found.values())

    def unrivalled(place: Place, old: Place) -> bool:
        """Any other claimant has a thread from the same run as `old`, and so is not `old`."""
        rivals = (found[other] for other in near_wanted(old) if other != place)
        return all(rival is not None and posted[rival] == posted[old] for rival in rivals)

    near_wanted, near_free = _nearby(wanted), _nearby(free)
    places = []
    for place in wanted:
        candidates = [] if found[place] else [old for old in near_free(place) if old.turn == place.turn]
        sure = len(candidates) == 1 and unrivalled(place, candidates[0])
        places.append(candidates[0] if sure else found[place] or place)
    return places


def _in_one_spot(places: Iterable[Place]) -> bool:
    return len({place.neighbours for place in places}) == 1


def _nearby(places: Iterable[Place]) -> Callable[[Place], list[Place]]:
    """A look-up of those of these places that share a real neighbour with a given one."""
    index = defaultdict(list)
    for place in places:
        for side, line in enumerate(place.neighbours):
            if line != _short(""):
                index[side, line].append(place)
    return lambda place: [other for key in enumerate(place.neighbours) for other in index.get(key, ())]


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
