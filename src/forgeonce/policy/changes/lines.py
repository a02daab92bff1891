"""What differs between two versions of a file that is read as `lines`.

The two sides are aligned in order, and each line that is left over or paired with another text is a change.
Replaying those changes on the old text gives the new one, so a line that moves is deleted and added. What a
line's text does not show, such as its ending, is listed apart, and no rule can approve it.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from msgspec import Struct

from forgeonce.documents.tree import Node, Unreadable, check_size, scalar, sequence
from forgeonce.policy.changes.fields import MAX_CHANGES, Change
from forgeonce.policy.language.policy_file import Kind

_BOM = "\ufeff"
_OTHER_BREAK = re.compile("[\r\v\f\x1c-\x1e\x85\u2028\u2029]")
"""pip, for one, starts a line at each of these, so a requirement could hide in what looks like a comment."""
_FIRST_WORD = re.compile(r"\s*[^\s=<>~:@]*")
_MAX_ROUNDS = 8
"""How deep alignment goes into the gaps between matches. Beyond that it is only less tidy."""


class Lines(Struct, frozen=True):
    """A text as git divides it: only a line feed ends a line."""

    lines: Sequence[str] = ()
    """Each with the carriage return that ends it, if any."""
    bom: bool = False
    open_ended: bool = False
    """The last line has no ending."""

    def text(self, at: int) -> str:
        return self.lines[at] if self._is_open(at) else self.lines[at].removesuffix("\r")

    def ending(self, at: int) -> str | None:
        return None if self._is_open(at) else "CRLF" if self.lines[at].endswith("\r") else "LF"

    def _is_open(self, at: int) -> bool:
        return self.open_ended and at == len(self.lines) - 1

    def node(self, at: int | None) -> Node | None:
        return None if at is None else scalar(self.text(at), at + 1)

    def document(self) -> Node:
        return sequence([scalar(self.text(at), at + 1) for at in range(len(self.lines))], 1)


def read_lines(data: bytes) -> Lines:
    """Raises Unreadable."""
    check_size(len(data))
    try:
        text = data.decode()
    except UnicodeError:
        raise Unreadable("not valid UTF-8 text") from None
    *lines, rest = text.removeprefix(_BOM).split("\n")
    return Lines([*lines, rest] if rest else lines, text.startswith(_BOM), open_ended=bool(rest))


class Pair(NamedTuple):
    """The index of a line on each side that has it."""

    old: int | None
    new: int | None


class LineChanges(Struct):
    changes: list[Change] = []
    unseen: list[str] = []
    """Edits that no line's text shows, as clauses."""


def changed_lines(old: Lines, new: Lines) -> LineChanges:
    """Raises Unreadable past the limit."""
    found = LineChanges()
    usual = (old.ending(0) if old.lines else new.ending(0) if new.lines else None) or "LF"
    for pair in aligned(*([side.text(at) for at in range(len(side.lines))] for side in (old, new))):
        before, after = old.node(pair.old), new.node(pair.new)
        if pair.new is not None:
            former = None if pair.old is None else old.ending(pair.old)
            if new.ending(pair.new) not in (None, former or usual):
                found.unseen.append("a line ending changes")
        if before and after and before.value == after.value:
            continue
        if any(node and _OTHER_BREAK.search(str(node.value)) for node in (before, after)):
            found.unseen.append("a changed line holds a character that some programs take for a line break")
        kind: Kind = "modify" if before and after else "add" if after else "delete"
        found.changes.append(Change("", "", kind, before, after))
        if len(found.changes) > MAX_CHANGES:
            raise Unreadable(f"more than {MAX_CHANGES:,} lines differ")
    if old.lines and new.lines and old.open_ended != new.open_ended:
        found.unseen.append("the last line gains or loses its ending")
    if new.bom != old.bom and (new.bom or new.lines):
        found.unseen.append("a byte order mark comes or goes")
    return found


class Count(NamedTuple):
    added: int
    deleted: int


def count_changes(old: bytes, new: bytes) -> Count:
    """Lines as `git diff --patience` counts them, which is none in a binary file."""
    if b"\0" in old[:8000] + new[:8000]:
        return Count(0, 0)
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", side.decode("latin-1")) for side in (old, new))
    kept = sum(
        one is not None and other is not None and before[one] == after[other]
        for one, other in aligned(before, after)
    )
    return Count(len(after) - kept, len(before) - kept)


def aligned(old: Sequence[str], new: Sequence[str]) -> Iterator[Pair]:
    """Every line of both sides once, in order. Unlike lines are paired by their first word, or in turn."""
    for block in _blocks(old, new, _Block(range(len(old)), range(len(new))), _MAX_ROUNDS):
        parts = [block]
        if block.old and block.new and len(block.old) != len(block.new):
            before, after = (
                {at: _first_word(side[at]) for at in span}
                for side, span in ((old, block.old), (new, block.new))
            )
            parts = list(_blocks(before, after, block, _MAX_ROUNDS))
        for part in parts:
            yield from map(Pair._make, zip_longest(part.old, part.new))


def _first_word(line: str) -> str:
    return found[0] if (found := _FIRST_WORD.match(line)) else ""


class _Block(NamedTuple):
    old: range
    new: range


_Side = Sequence[str] | dict[int, str]


def _blocks(old: _Side, new: _Side, block: _Block, rounds: int) -> Iterator[_Block]:
    """Patience diff, since difflib takes quadratic time over a file of many edits or of repeated lines."""
    one, other = block
    most, head, tail = min(len(one), len(other)), 0, 0
    while head < most and old[one[head]] == new[other[head]]:
        head += 1
    while head + tail < most and old[one[-1 - tail]] == new[other[-1 - tail]]:
        tail += 1
    yield _Block(one[:head], other[:head])
    middle = _Block(one[head : len(one) - tail], other[head : len(other) - tail])
    matches = _unique_matches(old, new, middle) if rounds and middle.old and middle.new else []
    old_start, new_start = middle.old.start, middle.new.start
    for match in matches:
        gap = _Block(range(old_start, match.old.start), range(new_start, match.new.start))
        yield from _blocks(old, new, gap, rounds - 1) if gap.old or gap.new else ()
        yield match
        old_start, new_start = match.old.stop, match.new.stop
    rest = _Block(range(old_start, middle.old.stop), range(new_start, middle.new.stop))
    yield from _blocks(old, new, rest, rounds - 1) if matches else [rest]
    yield _Block(one[len(one) - tail :], other[len(other) - tail :])


def _unique_matches(old: _Side, new: _Side, block: _Block) -> list[_Block]:
    """The longest series, in the same order on both sides, of lines that each side has once."""
    old_counts, new_counts = Counter(old[at] for at in block.old), Counter(new[at] for at in block.new)
    in_old = {old[at]: at for at in block.old if old_counts[old[at]] == new_counts[old[at]] == 1}
    in_new = {in_old[new[at]]: at for at in block.new if new[at] in in_old}
    ends: list[int] = []  # For each length, the earliest old line at which a series of that length ends.
    previous: dict[int, int | None] = {}
    for at in in_new:
        length = bisect_left(ends, at)
        previous[at] = ends[length - 1] if length else None
        ends[length : length + 1] = [at]
    series, last = [], ends[-1] if ends else None
    while last is not None:
        series.append(_Block(range(last, last + 1), range(in_new[last], in_new[last] + 1)))
        last = previous[last]
    return series[::-1]
