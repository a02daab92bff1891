"""Tells a finding that has moved from a twin that was there all along. Pure.

Once a thread's finding is gone, any twin of it looks like a move. So while twins stand side by side, the
summary notes a *mark* for the place of each. No thread from another place may come to a marked one.

The marks are a stored format.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec import Struct

from forgeonce.matching.fingerprint import Fingerprint, long_hash
from forgeonce.review.plan.desired import Twins
from forgeonce.review.plan.marker import Key, name

Place = tuple[str, ...]
"""The marks that a finding could be noted by, from the widest to the narrowest."""


class Twin(Struct, frozen=True, gc=False):
    """A finding, a thread, or a finding with its thread."""

    now: Fingerprint | None
    """Null for a thread whose finding is gone."""
    key: Key | None
    """Of the thread that it has, or is to have if the limit allows."""
    posted: Fingerprint | None
    """What that thread stores. Null for one of the first version."""


class Marks:
    """The marks that earlier runs have left."""

    def __init__(self, noted: Collection[str]) -> None:
        self._noted = noted

    def on(self, one: Fingerprint) -> set[str]:
        return {mark for mark in _marks(one) if mark in self._noted} if self._noted else set()

    def among(self, posted: Iterable[Fingerprint]) -> set[str]:
        return {mark for one in posted for mark in self.on(one)}

    def keep_apart(self, then: Fingerprint, now: Fingerprint) -> bool:
        """Whether the finding is in a marked place that the thread was not posted in."""
        found = self.on(now)
        return bool(found) and not found.issubset(_marks(then)) and then.code == now.code


def side_by_side(everyone: Iterable[Twin]) -> Iterator[Twins]:
    """Each set of twins that stand in several places, with the widest mark that is each place's alone."""
    groups: dict[tuple[int, int], list[tuple[Twin, Fingerprint]]] = defaultdict(list)
    for twin in everyone:
        if one := twin.now or twin.posted:
            groups[one.claim, one.code].append((twin, one))
    for group in groups.values():
        if len(group) > 1 and (marks := _to_note([(twin, _marks(one)) for twin, one in group])):
            yield Twins([twin.key for twin, _ in group if twin.key], marks)


def _to_note(group: Sequence[tuple[Twin, Place]]) -> dict[str, Key | None]:
    """The mark of each of today's findings in a set of twins, with that finding's key."""
    places = {place for _, place in group}
    if len(places) == 1:
        return {}
    holders = Counter(mark for place in places for mark in place)
    marks, followed = {}, set()
    for twin, place in group:
        if twin.now:
            mark = next((mark for mark in place if holders[mark] == 1), place[-1])
            marks[mark] = twin.key
            if twin.key and not _was_posted_in(twin, mark):
                followed.add(mark)  # Its own thread has followed it here, and must be able to again.
    return {mark: key for mark, key in marks.items() if mark not in followed}


def _was_posted_in(twin: Twin, mark: str) -> bool:
    return twin.posted is not None and (twin.posted is twin.now or mark in _marks(twin.posted))


def _marks(one: Fingerprint) -> Place:
    """For its function in any file, for that in this file, and for its two neighbours there."""
    in_function = f"{one.claim}:{one.code}:{one.scope}"
    in_file = f"{in_function}:{name(one.path)}"
    in_spot = f"{in_file}:{sum(one.above[:1])}:{sum(one.below[:1])}"
    return tuple(f"{long_hash(place) >> 32:08x}" for place in (in_function, in_file, in_spot))
