"""A formatter's unified diff: each run of changed lines is a finding, with its fix."""

import re
from collections.abc import Iterator
from itertools import chain, groupby

from msgspec.structs import replace

from forgeonce.diff import DiffError, FileDiff, Hunk, parse_diff
from forgeonce.model import Edit, Finding
from forgeonce.reports.parsed import Parsed, Refused, collect, finding_at
from forgeonce.reports.text import located_lines, terminal

_COLOURED_HEADER = re.compile(rb"^\x1b\[[0-9;m\x1b\[]{1,60}(?:---|diff) ", re.M)
_DIFF_PROPER = re.compile(r"^(?:(?:diff|---) .*+\n?)(?:[-+ @\\].*+\n?|\n)*+", re.M)  # A header, and its hunks
_SIDES = {("old", "new"), ("original", "fixed"), ("i", "w"), ("c", "w"), ("c", "i")}  # Like a/ and b/
_OPEN_HEADER = re.compile(r"(?:---|diff)(?: |$)|index (?!0+\.\.|\w+\.\.0+$)")  # No diff ends here


def parse(data: bytes) -> list[Parsed]:
    # In a diff without colour, an escape or a carriage return is part of the file.
    text = terminal.plain(data) if _COLOURED_HEADER.search(data) else data.decode(errors="replace")
    text = text.replace("\r\n", "\n")
    try:
        files = parse_diff(text)
    except DiffError as error:
        raise terminal.crash(text) or Refused(f"is not a whole diff: {error}.") from None
    last = text.rstrip("\n").rpartition("\n")[2]
    hunks = files[-1].hunks if files else None
    ends_in_hunk = hunks and hunks[-1].lines[-1:] == (last,)
    ends_in_line = not text.endswith("\n")
    if not ends_in_hunk and (_OPEN_HEADER.match(last) or (ends_in_line and hunks == ())):
        raise Refused("is not a whole diff: it ends inside a file's header.")
    found = collect(finding for file in files for finding in _findings(file))
    if found and ends_in_line and last.startswith("+"):
        found[-1] = replace(found[-1], edits=())  # The line may be cut short.
    # A script may run linters beside the formatter.
    left: list[str] = []
    beside = terminal.plain(_DIFF_PROPER.sub("\n", text).encode())
    found = collect(chain(found, located_lines.findings(beside, left)))
    return terminal.completed(found, text, left, terminal.crash(text))


def _findings(file: FileDiff) -> Iterator[Finding]:
    if file.old_path and file.new_path and file.hunks:
        path = _path(file.old_path.rstrip(), file.new_path.rstrip())
        for hunk in file.hunks:
            yield from changes(path, hunk)
    else:
        verb = "created" if not file.old_path else "changed" if file.new_path else "deleted"
        yield finding_at(file.old_path or file.new_path, message=f"This file would be {verb}.")


def _path(old: str, new: str) -> str:
    """The file's own name, less what tools add to tell the two sides apart."""
    (old_side, _, old_rest), (new_side, _, new_rest) = old.partition("/"), new.partition("/")
    if old_rest == new_rest and (old_side, new_side) in _SIDES:
        return old_rest
    if old.startswith(new) and old[len(new) :].startswith((".", "~")):
        return new
    return old.removesuffix(":before")


def changes(path: str, hunk: Hunk) -> Iterator[Finding]:
    """A finding for each run of lines that lies between unchanged ones."""
    runs = [list(run) for _, run in groupby(hunk.numbered(), key=lambda line: line[0] == " ")]
    for run in runs:
        sign, first, _, _ = run[0]
        if sign == " ":
            continue
        old = [text for sign, _, _, text in run if sign == "-"]
        new = [text for sign, _, _, text in run if sign == "+"]
        edit = Edit(first, 1, first + len(old), 1, "".join(f"{text}\n" for text in new))
        line = first
        if old == new:
            message = "The line ending would be changed."
        elif old:
            lines = "This line" if len(old) == 1 else f"These {len(old)} lines"
            message = f"{lines} would be {'rewritten' if new else 'removed'}."
        elif run is runs[-1] and first > 1:  # No line is known to follow.
            line, message = first - 1, "Lines would be added after this one."
        else:
            message = "Lines would be added before this one."
        yield finding_at(path, line, message=message, edits=(edit,))
