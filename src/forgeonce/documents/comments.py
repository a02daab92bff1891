"""How each comment stands among the lines around it, which is all that a line-based reader goes by."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

_BOM = "\ufeff"


class Span(NamedTuple):
    """Offsets, in characters."""

    start: int
    end: int


class Comment(Struct, frozen=True, gc=False):
    """Its subject is its own line, or for one that is alone, the next line with more than a comment."""

    text: str
    line: int
    alone: bool
    """Nothing else is on its line."""
    indent: str
    """What precedes one that is alone, a byte order mark included."""
    subject: int | None
    apart: bool
    """A blank line comes before its subject."""
    at_value: bool
    """It touches its subject, and that holds a value, not only a key or a dash."""


def situate(text: str, spans: Iterable[Span], *, bom: bool) -> list[Comment]:
    """One Comment for each line that has any. Lines are read upwards, so each subject comes first."""
    on_line = _by_line(text, spans)
    found = []
    subject, holds_value, apart = None, False, False
    lines = text.split("\n")
    for line in range(len(lines), 0, -1):
        whole, columns = lines[line - 1], on_line.get(line, [])
        code = _without(whole, columns) if columns else whole
        if code.strip():
            subject, holds_value, apart = line, _holds_value(code), False
        elif not columns:
            apart = subject is not None
        if columns:
            alone = subject != line
            indent = (_BOM if bom and line == 1 else "") + whole[: columns[0].start] if alone else ""
            said = " ".join(whole[start:end] for start, end in columns).rstrip(" \t\r")
            found.append(Comment(said, line, alone, indent, subject, apart, holds_value and not apart))
    return found[::-1]


def _by_line(text: str, spans: Iterable[Span]) -> dict[int, list[Span]]:
    """The columns that comments take on each line."""
    found: dict[int, list[Span]] = defaultdict(list)
    line, line_start, counted = 1, 0, 0
    for start, end in spans:
        if breaks := text.count("\n", counted, start):
            line, line_start = line + breaks, text.rfind("\n", counted, start) + 1
        counted, column = start, start - line_start
        for further, part in enumerate(text[start:end].split("\n")):
            found[line + further].append(Span(column, column + len(part)))
            column = 0
    return found


def _without(line: str, columns: list[Span]) -> str:
    starts, ends = [0, *(span.end for span in columns)], [*(span.start for span in columns), len(line)]
    return " ".join(line[start:end] for start, end in zip(starts, ends, strict=True))


def _holds_value(code: str) -> bool:
    """Anchors, tags and a block scalar's header only announce one."""
    last = next((word for word in reversed(code.split()) if word[0] not in "&!|>"), "-")
    return last != "-" and not last.endswith(":")
