"""Pairs earlier fingerprints with today's findings, each at most once.

Only twins pair: findings that say the same of the same code. The question is always which twin, if any, and
`pair` asks it from the strongest evidence to the weakest. What is still in its own function comes before what
may have moved, so that a copy never takes the original's place. Say that a linter reports each `print`:

    Earlier              Today
    def save():          def ship():
        print(cart)          print(cart)     No twin is left for this one, so it is new.
                         def save():
                             print(cart)     This one pairs, as it is in the same function.

Here `old` and `new` are always indexes: of an earlier fingerprint, and of one of today's.

Threads that a run adds pair at the first step, and change no later one. So a rerun after a crash decides as
the first run did.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.matching.fingerprint import ALONE, Fingerprint
from forgeonce.matching.outline import EDGE, Outline, Sample
from forgeonce.matching.rewrapping import Stretch, Trace, traces

_NEAR = 8
"""An earlier neighbour still counts as one within this many lines."""
_COMMON = 32
"""A line that stands beside more twins than this says nothing of which is which."""

Trait = Callable[[Fingerprint], Hashable | None]
"""What two twins must have in common to pair. One for which this is false has too little to show."""


class Today(Struct, frozen=True):
    """The present findings, and the files that they are in."""

    fingerprints: Sequence[Fingerprint]
    lines: Sequence[int]
    files: Mapping[str, Outline]


class _Likeness(Struct, frozen=True, gc=False):
    """The share of its lines that an earlier file has in common with today's file at `path`."""

    share: float
    path: str


_TOO_UNLIKE = _Likeness(0.5, "")


class Matcher:
    """One pairing in the making. `pairs` maps each `new` index that has been paired to its `old` one."""

    def __init__(
        self, earlier: Sequence[Fingerprint], stretch: Callable[[int], Stretch], today: Today
    ) -> None:
        """`stretch` is asked only about those earlier findings that may have been re-wrapped."""
        self.pairs: dict[int, int] = {}
        # Those of each side that are not paired yet.
        self._old = dict(enumerate(earlier))
        self._new = dict(enumerate(today.fingerprints))
        self._stretch = stretch
        self._today = today
        self._near = cache(self._surroundings)

    def pair(self) -> dict[int, int]:
        """Each step sees only what the earlier ones left. Returns `pairs`."""
        self.pair_by(lambda one: one)  # Nothing has changed.
        self._in_place()
        if self._follow_renames():
            self._in_place()
        # A function with the same body: under its own name, then in its own file, then anywhere.
        # Code outside any function has no `content`, and sits these steps out.
        self.pair_by(lambda one: one.content and (one.scope, one.content, one.in_scope))
        self.pair_by(lambda one: one.content and (one.path, one.content, one.in_scope))
        self.pair_by(lambda one: one.content and (one.content, one.in_scope))
        # The same lines on both sides, anywhere.
        self.pair_by(lambda one: len(_lines_around(one)) > 1 and (one.above, one.below, one.in_spot))
        self._moved_and_edited()
        return self.pairs

    def _in_place(self) -> None:
        """In the same file and scope: with all around it unchanged, its two neighbours, or no twin there."""
        self.pair_by(attrgetter("path", "scope", "content", "above", "below", "in_spot", "wording"))
        self.pair_by(attrgetter("path", "scope", "neighbours", "in_spot"))
        self.pair_by(lambda one: one.scope and one.in_scope == ALONE and (one.path, one.scope))
        self._edited_around()
        self._rewrapped()

    def pair_by(self, trait: Trait) -> None:
        """Pair the twins that have this in common."""

        def keys(fingerprints: Mapping[int, Fingerprint]) -> list[tuple[int, Hashable]]:
            return [
                (at, (one.claim, one.code, has)) for at, one in fingerprints.items() if (has := trait(one))
            ]

        if self._old and self._new:
            self._pair_on(keys(self._old), keys(self._new))

    def _pair_on(self, olds: Iterable[tuple[int, Hashable]], news: Iterable[tuple[int, Hashable]]) -> None:
        """Those with equal keys pair in their order."""
        waiting = defaultdict(list)
        for old, key in reversed(list(olds)):
            waiting[key].append(old)
        for new, key in news:
            if (queue := waiting.get(key)) and new in self._new:
                self._join(queue.pop(), new)

    def _join(self, old: int, new: int) -> None:
        self.pairs[new] = old
        del self._old[old], self._new[new]

    def _follow_renames(self) -> bool:
        """Move each earlier finding to the other file, if any, that has most of its file's lines.

        Returns whether any was moved.
        """
        claims = {one.claim for one in self._new.values()}
        lost = {(one.path, one.file) for one in self._old.values() if one.claim in claims}
        by_line = defaultdict(list)
        for old_path, sample in lost:
            for line in sample.lines:
                by_line[line].append((old_path, sample))
        best: dict[tuple[str, Sample], _Likeness] = {}
        for path in dict.fromkeys(one.path for one in self._new.values()) if lost else ():
            lines = self._today.files[path].hashes
            holders = (by_line[line] for line in lines & by_line.keys())
            for file, hits in Counter(f for files in holders if len(files) <= _COMMON for f in files).items():
                old_path, sample = file
                share = hits / len(sample.lines) * sample.size / max(sample.size, len(lines))
                if path != old_path and share > best.get(file, _TOO_UNLIKE).share:
                    best[file] = _Likeness(share, path)
        for old, one in self._old.items():
            if found := best.get((one.path, one.file)):
                self._old[old] = replace(one, path=found.path)
        return bool(best)

    def _edited_around(self) -> None:
        """In its own scope, a finding is the one twin that has kept most of its surroundings and its turn.

        Twins that are paired already are rivals too. A close call pairs nothing.
        """
        bids: dict[int, list[tuple[int, int]]] = defaultdict(list)  # By `new`: each score and `old`.
        everyone = dict(enumerate(self._today.fingerprints)) if self._old and self._new else {}
        for old, rivals in self._candidates(everyone, attrgetter("path", "scope")):
            then = self._old[old]
            # Of a row of twins as long as its own was, only the one that has its turn is a rival.
            turns = {new: everyone[new].in_spot for new in rivals}
            rivals = {
                new for new, turn in turns.items() if turn == then.in_spot or turn.of != then.in_spot.of
            }
            scores = {
                new: self._score(then, new) + 2 * (everyone[new].in_scope == then.in_scope) for new in rivals
            }
            new = _clear_winner([(score, new) for new, score in scores.items()])
            if new is not None and new in self._new and self._is_enough_in_place(then, new):
                bids[new].append((scores[new], old))
        for new, scored in bids.items():
            if (winner := _clear_winner(scored)) is not None:
                self._join(winner, new)

    def _is_enough_in_place(self, then: Fingerprint, new: int) -> bool:
        """A finding with no twin in its scope needs any sign at all. One among twins needs several."""
        now, kept = self._new[new], self._lines_kept(then, new)
        has_a_neighbour = then.above[:1] == now.above[:1] or then.below[:1] == now.below[:1]
        if then.in_scope == now.in_scope == ALONE:
            return has_a_neighbour or kept > 0 or not _lines_around(then)
        return has_a_neighbour and then.in_spot == now.in_spot and 2 * kept >= len(_lines_around(then))

    def _moved_and_edited(self) -> None:
        """Anywhere else, most of its surroundings must have come along."""
        ranked = []
        for old, rivals in self._candidates(self._new, lambda _: True):
            then = self._old[old]
            for new in rivals:
                if self._is_enough_for_a_move(then, new):
                    now = self._new[new]
                    keeps_a_name = then.path == now.path or (bool(then.scope) and then.scope == now.scope)
                    ranked.append((-self._score(then, new) - keeps_a_name, old, new))
        for _, old, new in sorted(ranked):
            if old in self._old and new in self._new:
                self._join(old, new)

    def _is_enough_for_a_move(self, then: Fingerprint, new: int) -> bool:
        """Whether enough of the lines around an earlier finding are near this one, in another scope."""
        now, kept, had = self._new[new], self._lines_kept(then, new), len(_lines_around(then))
        if (then.path, then.scope) == (now.path, now.scope):
            return False  # `_edited_around` has ruled on that.
        if then.scope and then.scope == now.scope:  # A function of the same name, in another file.
            return kept > 0 and 2 * kept >= had
        # A decorator, or the first line of a long statement, takes along only what is below it.
        at_the_top = not then.scope and not now.scope
        heads_the_same = at_the_top and then.below == now.below and EDGE not in then.below
        return heads_the_same or (kept > 1 and 2 * kept > had)

    def _candidates(self, among: Mapping[int, Fingerprint], trait: Trait) -> Iterator[tuple[int, set[int]]]:
        """For each earlier finding, its twins with the same trait that are near a line that it was near."""
        groups = {(one.claim, one.code, trait(one)) for one in self._old.values()}
        groups &= {(one.claim, one.code, trait(one)) for one in self._new.values()}
        index = defaultdict(list)
        for new, one in among.items() if groups else ():
            if (group := (one.claim, one.code, trait(one))) in groups:
                above, below = self._near(new)
                for line in {*above, *below}:
                    index[group, line].append(new)
        for old, one in self._old.items():
            if (group := (one.claim, one.code, trait(one))) in groups:
                beside = (index.get((group, line), ()) for line in {*one.above, *one.below})
                yield old, {new for twins in beside if len(twins) <= _COMMON for new in twins}

    def _surroundings(self, new: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        file = self._today.files[self._today.fingerprints[new].path]
        return file.around(self._today.lines[new], _NEAR)[1:]

    def _lines_kept(self, then: Fingerprint, new: int) -> int:
        """How many of the lines around an earlier finding are near one of today's."""
        above, below = self._near(new)
        return len(_lines_around(then) & {*above, *below})

    def _score(self, then: Fingerprint, new: int) -> int:
        """A point for each earlier neighbour that is on the same side, and another at the same distance."""
        return sum(
            (line in side_now) + (side_now[distance : distance + 1] == (line,))
            for side_then, side_now in zip((then.above, then.below), self._near(new), strict=True)
            for distance, line in enumerate(side_then)
        )

    def _rewrapped(self) -> None:
        """A line that was split or joined has other code, and so is no twin of what it was."""
        claims = {(one.path, one.claim) for one in self._new.values()}
        lost: dict[str, dict[int, Stretch]] = defaultdict(dict)
        for old, one in self._old.items():
            if (one.path, one.claim) in claims and (stretch := self._stretch(old)).length:
                lost[one.path][old] = stretch
        found = {path: traces(self._today.files[path], olds.values()) for path, olds in lost.items()}
        self._pair_on(
            (
                (old, (path, self._old[old].claim, Trace(self._old[old].code, stretch)))
                for path, olds in lost.items()
                for old, stretch in olds.items()
            ),
            (
                (new, (one.path, one.claim, trace))
                for new, one in list(self._new.items())
                for trace in found.get(one.path, {}).get(self._today.lines[new], ())
                if trace.code != one.code
            ),
        )


def _lines_around(one: Fingerprint) -> set[int]:
    return {*one.above, *one.below} - {EDGE}


def _clear_winner(scored: Sequence[tuple[int, int]]) -> int | None:
    """Of pairs of a score and an index, the index whose score leads by more than a point."""
    top = max((score for score, _ in scored), default=0)
    best = [index for score, index in scored if score >= top - 1]
    return best[0] if len(best) == 1 else None
