"""Finds a line again after a formatter has split it, or joined it with others.

A file's code is one stream of tokens, which line breaks do not change. An earlier line is still there if the
stream holds its tokens, between the same ones as before.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

from msgspec import Struct

from forgeonce.matching.fingerprint import long_hash
from forgeonce.matching.outline import Outline, code_of, small_hash

_WINDOW = 16
"""How many characters of the stream are compared on either side of a line's start, and after its end."""
_LONGEST = 1000
"""A longer line is not traced."""


class Stretch(Struct, frozen=True, gc=False):
    """Where a line lies in the stream. Markers store this."""

    length: int
    """0 for a line that cannot be traced."""
    start: int
    """A hash of the window around its start. `end` is one of the window after it."""
    end: int


class Trace(Struct, frozen=True, gc=False):
    """An earlier line, as found in today's stream."""

    code: int
    stretch: Stretch


def stretch_of(file: Outline, number: int) -> Stretch:
    """Where a line of this file lies. It reads no more of the file than the windows need."""
    line = file.line(number)
    code = code_of(line) if len(line) <= _LONGEST else ""
    if not code:
        return Stretch(0, 0, 0)
    before = after = ""
    for other in range(number - 1, 0, -1):
        if len(before := _code(file, other) + before) >= _WINDOW:
            break
    for other in range(number + 1, len(file.lines) + 1):
        if len(after := after + _code(file, other)) >= _WINDOW:
            break
    stream = before + code + after
    return Stretch(len(code), _start(stream, len(before)), _end(stream, len(before) + len(code)))


def traces(file: Outline, stretches: Iterable[Stretch]) -> dict[int, list[Trace]]:
    """By line number, those of these earlier lines that overlap it now."""
    lengths = defaultdict(set)
    for stretch in stretches:
        lengths[stretch.start].add(stretch.length)
    codes = [_code(file, number) for number in range(1, len(file.lines) + 1)]
    stream, offsets = "".join(codes), [0, *accumulate(map(len, codes))]
    found, at = defaultdict(list), 0
    for token in stream.split("\0"):
        start = _start(stream, at)
        for length in lengths.get(start, ()):
            end = at + length
            trace = Trace(long_hash(stream[at:end]), Stretch(length, start, _end(stream, end)))
            for number in range(bisect_right(offsets, at), bisect_left(offsets, end) + 1):
                found[number].append(trace)
        at += len(token) + 1
    return found


def _code(file: Outline, number: int) -> str:
    return code_of(file.line(number)[:_LONGEST])


def _start(stream: str, at: int) -> int:
    return small_hash(stream[max(at - _WINDOW, 0) : at + _WINDOW].encode(errors="replace"))


def _end(stream: str, at: int) -> int:
    return small_hash(stream[at : at + _WINDOW].encode(errors="replace"))
