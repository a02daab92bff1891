"""Turns each tool's fix into edits, whole or not at all."""

import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path

from msgspec import Struct, convert

from forgeonce.model import Edit
from forgeonce.reports.formats.native.reader import Record, at, objects

_MAX_SOURCE_BYTES = 2**24
_TAB_STOP = 8


class Source:
    """The text that a fix's positions count in: the report's copy, or else a file in the working folder."""

    def __init__(self, text: str | None = None, path: str | None = None) -> None:
        self._text, self._path = text, path

    @cached_property
    def lines(self) -> list[str]:
        """With their line breaks. Empty if the text is not known."""
        text = self._text or self._read()
        return re.split("(?<=\n)", text) if text else []

    def place(self, offset: int) -> tuple[int, int] | None:
        """The line and column of an offset in UTF-16 units, which leave out a byte order mark."""
        line = bisect_right(self._starts, offset)
        if not 0 < line <= len(self.lines) or (line == 1 and self.lines[0].startswith("\ufeff")):
            return None
        return line, offset - self._starts[line - 1] + 1

    @cached_property
    def _starts(self) -> list[int]:
        starts = [0]
        for line in self.lines:
            unmarked = line.removeprefix("\ufeff") if len(starts) == 1 else line
            starts.append(starts[-1] + len(unmarked.encode("utf-16-le")) // 2)
        starts[-1] += 1  # The end of the text is a place too.
        return starts

    def _read(self) -> str:
        try:
            file = Path(self._path or "").resolve()
            if (
                file.is_relative_to(Path.cwd())
                and file.is_file()
                and file.stat().st_size <= _MAX_SOURCE_BYTES
            ):
                return file.read_bytes().decode()
        except (OSError, ValueError, RuntimeError):
            pass
        return ""


class _OffsetFix(Struct):
    range: tuple[int, int]
    text: str


class _Replacement(Struct, rename="camel"):
    line: int
    column: int
    end_line: int
    end_column: int
    replacement: str


class _Span(Struct):
    file_name: str
    line_start: int
    column_start: int
    line_end: int
    column_end: int
    suggested_replacement: str


def by_offsets(record: Record) -> tuple[Edit, ...]:
    """ESLint's fix, whose form Stylelint shares."""
    if not record.get("fix"):
        return ()
    fix, source = convert(record["fix"], _OffsetFix), record["text_of_file"]
    start, end = map(source.place, fix.range)
    return (Edit(start[0], start[1], end[0], end[1], fix.text, "utf-16"),) if start and end else ()


def stylelint(record: Record) -> tuple[Edit, ...]:
    """The report has no copy of the file. A fix away from its warning means that the file has changed."""
    edits = by_offsets(record)
    first = convert(record.get("line"), int | None) or 0
    last = convert(record.get("endLine"), int | None) or first
    return edits if all(edit.line <= last and first <= edit.end_line for edit in edits) else ()


def shellcheck(record: Record) -> tuple[Edit, ...]:
    """`-f json1` counts characters. `-f json` counts a tab up to the next stop, so it needs the file."""
    source: Source | None = record["text_of_file"]
    edits = []
    for each in convert(at(record, "fix.replacements") or [], list[_Replacement]):
        start = _in_characters(source, each.line, each.column)
        end = _in_characters(source, each.end_line, each.end_column)
        if not (start and end):
            return ()
        edits.append(Edit(each.line, start, each.end_line, end, each.replacement))
    return tuple(edits)


def _in_characters(source: Source | None, line: int, column: int) -> int | None:
    if not source:
        return column
    if not 0 < line <= len(source.lines):
        return None
    text = source.lines[line - 1]
    if "\t" not in text:
        return column
    shown = 0
    for count, character in enumerate(text + "\n", 1):
        if shown + 1 >= column:
            return count if shown + 1 == column else None
        shown += _TAB_STOP - shown % _TAB_STOP if character == "\t" else 1
    return None


def cargo(record: Record) -> tuple[Edit, ...]:
    """What `cargo fix` would apply."""
    offered = (span for child in objects(record.get("children", [])) for span in objects(child.get("spans")))
    safe = [span for span in offered if span.get("suggestion_applicability") == "MachineApplicable"]
    spans = convert(safe, list[_Span])
    if any(span.file_name != at(record, "place.file_name") for span in spans):
        return ()
    return tuple(
        Edit(s.line_start, s.column_start, s.line_end, s.column_end, s.suggested_replacement) for s in spans
    )
