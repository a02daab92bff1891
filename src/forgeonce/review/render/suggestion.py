"""Turns a tool's edits into a replacement of whole lines, which is all that a forge can suggest."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from msgspec import Struct

from forgeonce.model import Edit

MAX_LINES = 1000
MAX_WIDTH = 20_000
"""A longer line would not fit in a comment."""

_CODECS = {"characters": ("utf-32-le", 4), "utf-16": ("utf-16-le", 2), "utf-8": ("utf-8", 1)}


class Suggestion(Struct, frozen=True):
    """Lines `first` to `last` become `lines`."""

    first: int
    last: int
    lines: tuple[str, ...]


class _Unfit(Exception):
    """The edits cannot be placed in the text that is known."""


def suggestion(
    edits: Sequence[Edit], line: Callable[[int], str | None], *, unterminated: int | None = None
) -> Suggestion | None:
    """The edits as one suggestion; null if they overlap, change nothing or do not fit the file.

    `line` gives a line's text without its line break, or null if that is unknown or past the end.
    `unterminated` is the number of the file's last line, if that has no line break. A forge gives the last
    suggested line the ending of the line that it replaces, so there an empty one adds the missing break:
    https://github.com/gitlabhq/gitlabhq/blob/master/lib/gitlab/diff/suggestion.rb
    https://github.com/reviewdog/reviewdog/pull/1975
    """
    # U+FFFD stands for bytes that were not UTF-8: applying it would corrupt the file.
    if not edits or any("\ufffd" in edit.text for edit in edits):
        return None
    first = min(edit.line for edit in edits)
    last = max(edit.end_line for edit in edits)
    if not 0 <= last - first <= MAX_LINES:
        return None
    stops_before_last = all(edit.end_column == 1 for edit in edits if edit.end_line == last)
    if stops_before_last and first == last and line(last) is None:
        first -= 1  # Lines added at the end of the file hang on the line before them.
    if first < 1:
        return None
    try:
        if stops_before_last and first < last:
            old = _lines(line, first, last - 1)
            *new, rest = _apply(edits, [*old, ""], first)
            if not rest:
                ends_file = last - 1 == unterminated and new
                return _changed(first, old, [*new, ""] if ends_file else new)
        old = _lines(line, first, last)
        new = _apply(edits, old, first)
    except _Unfit:
        return None
    if len(new) > 1 and not new[-1] and old[-1] and line(last + 1) is None and last != unterminated:
        new.pop()  # This is a final line break that cannot be suggested, not a blank line.
    return _changed(first, old, new)


def _changed(first: int, old: list[str], new: list[str]) -> Suggestion | None:
    return None if old == new else Suggestion(first, first + len(old) - 1, tuple(new))


def _lines(line: Callable[[int], str | None], first: int, last: int) -> list[str]:
    lines = []
    for number in range(first, last + 1):
        text = line(number)
        if text is None or len(text) > MAX_WIDTH or "\ufffd" in text:
            raise _Unfit
        lines.append(text.removesuffix("\r"))
    return lines


def _apply(edits: Sequence[Edit], lines: list[str], first: int) -> list[str]:
    starts = list(accumulate((len(text) + 1 for text in lines), initial=0))

    def offset(number: int, column: int | None, unit: str) -> int:
        if not 0 <= number - first < len(lines):
            raise _Unfit
        return starts[number - first] + _index(lines[number - first], column, unit)

    spans = [
        (offset(edit.line, edit.column or 1, edit.unit), offset(edit.end_line, edit.end_column, edit.unit), n)
        for n, edit in enumerate(edits)
    ]
    whole, pieces, at = "\n".join(lines), [], 0
    for start, end, n in sorted(spans):
        if not at <= start <= end:
            raise _Unfit
        pieces += [whole[at:start], edits[n].text.replace("\r\n", "\n")]
        at = end
    return "".join([*pieces, whole[at:]]).split("\n")


def _index(text: str, column: int | None, unit: str) -> int:
    """How many characters of `text` come before `column`."""
    if column is None:
        return len(text)
    codec, width = _CODECS[unit]
    try:
        before = text.encode(codec)[: (column - 1) * width]
        if len(before) == (column - 1) * width:
            return len(before.decode(codec))
    except UnicodeError:
        pass
    raise _Unfit
