"""How each comment stands among the lines around it, which is all that a line-based reader goes by."""

from collections.abc import Iterable

from msgspec import Struct

_BOM = "\ufeff"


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


def situate(text: str, starts: Iterable[int], *, bom: bool) -> list[Comment]:
    """`starts` are the offsets of the comments. Lines are read upwards, so each subject comes first."""
    columns, line, counted = {}, 1, 0
    for start in starts:
        line, counted = line + text.count("\n", counted, start), start
        columns[line] = start - text.rfind("\n", 0, start) - 1
    found = []
    subject, holds_value, apart = None, False, False
    lines = text.split("\n")
    for line in range(len(lines), 0, -1):
        whole, column = lines[line - 1], columns.get(line)
        before = whole[:column]
        if before.strip():
            subject, holds_value, apart = line, _holds_value(before), False
        elif column is None:
            apart = subject is not None
        if column is not None:
            alone = subject != line
            indent = (_BOM if bom and line == 1 else "") + before if alone else ""
            at_value = holds_value and not apart
            found.append(Comment(whole[column:].rstrip(" \t"), line, alone, indent, subject, apart, at_value))
    return found[::-1]


def _holds_value(code: str) -> bool:
    """Anchors, tags and a block scalar's header only announce one."""
    last = next((word for word in reversed(code.split()) if word[0] not in "&!|>"), "-")
    return last != "-" and not last.endswith(":")
