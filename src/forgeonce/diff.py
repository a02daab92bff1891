"""Unified diffs, as forges and formatters write them."""

import codecs
import re
from collections.abc import Iterator

from msgspec import Struct

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_QUOTED = r'"(?:[^"\\]|\\.)*"'


class DiffError(ValueError):
    """A diff that is cut off or malformed."""


class Hunk(Struct, frozen=True):
    old_start: int
    """The first old line that the hunk covers or, if it covers none, the line that follows it."""
    new_start: int
    lines: tuple[str, ...]
    """Each starts with ` `, `+` or `-`; or with `\\`, if the line before it has no line break."""

    def numbered(self) -> Iterator[tuple[str, int, int, str]]:
        """(sign, old number, new number, text) of each line. The absent side gives its next line's number."""
        old, new = self.old_start, self.new_start
        for line in self.lines:
            sign = line[0]
            if sign != "\\":
                yield sign, old, new, line[1:]
                old += sign != "+"
                new += sign != "-"


class FileDiff(Struct, frozen=True):
    old_path: str | None
    """Null for a new file."""
    new_path: str | None
    """Null for a deleted file."""
    hunks: tuple[Hunk, ...] | None
    """Null where the forge withheld them. Empty for a binary file, a bare rename or a change of mode."""
    mode_only: bool = False
    """Known to have no hunks because only its mode changed."""


def parse_hunks(patch: str) -> tuple[Hunk, ...]:
    """The hunks of one file, with or without its headers."""
    lines = _lines(patch)
    hunks, at = [], 0
    while at < len(lines):
        if lines[at].startswith("@@ "):
            hunk, at = _hunk(lines, at)
            hunks.append(hunk)
        else:
            at += 1
    return tuple(hunks)


def parse_diff(text: str) -> list[FileDiff]:
    """Every file of a diff. Git's `a/` and `b/` are removed, and lines between files are passed over."""
    lines = _lines(text)
    files: list[FileDiff] = []
    at = 0
    while at < len(lines):
        if lines[at].startswith("diff --git ") or _opens_hunks(lines, at):
            file, at = _file(lines, at)
            files.append(file)
        else:
            at += 1
    return files


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")  # Not splitlines: a form feed or U+2028 ends no line in git.


def _opens_hunks(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _file(lines: list[str], at: int) -> tuple[FileDiff, int]:
    old = new = None
    mode_only = False
    if lines[at].startswith("diff --git "):
        old, new = _git_names(lines[at].removeprefix("diff --git ").rstrip("\r"))
        at += 1
        while at < len(lines) and not lines[at].startswith("diff --git ") and not _opens_hunks(lines, at):
            line = lines[at].rstrip("\r")
            if line.startswith("rename from "):
                old = _unquote(line.removeprefix("rename from "))
            elif line.startswith(("rename to ", "copy to ")):
                new = _unquote(line.split(" ", 2)[2])
            elif line.startswith(("new file mode", "copy from ")):
                old = None
            elif line.startswith("deleted file mode"):
                new = None
            elif line.startswith(("old mode", "index ")):
                # An `index` line follows only if the content changed.
                mode_only = line.startswith("old mode")
            at += 1
    hunks = []
    if at < len(lines) and _opens_hunks(lines, at):
        old, new = _unprefixed(_header_name(lines[at]), _header_name(lines[at + 1]))
        at += 2
        while at < len(lines) and lines[at].startswith("@@"):
            hunk, at = _hunk(lines, at)
            hunks.append(hunk)
        if not hunks:
            raise DiffError(f"no hunk follows the header at line {at}")
    return FileDiff(old, new, tuple(hunks), mode_only and not hunks), at


def _git_names(names: str) -> tuple[str | None, str | None]:
    if quoted := re.fullmatch(f"({_QUOTED}) ({_QUOTED})", names):
        return _unprefixed(_unquote(quoted[1]), _unquote(quoted[2]))
    # Unquoted names may hold spaces. They are equal, unless `rename` lines follow and replace them.
    middle = len(names) // 2
    return _unprefixed(names[:middle], names[middle + 1 :])


def _header_name(line: str) -> str | None:
    name = _unquote(line[4:].rstrip("\r").partition("\t")[0])
    return None if name == "/dev/null" else name


def _unprefixed(old: str | None, new: str | None) -> tuple[str | None, str | None]:
    if (old or "a/").startswith("a/") and (new or "b/").startswith("b/"):
        return old and old[2:], new and new[2:]
    return old, new


def _unquote(name: str) -> str:
    if not re.fullmatch(_QUOTED, name):
        return name
    try:
        return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
    except UnicodeError:
        raise DiffError(f"the quoted file name {name} is malformed") from None


def _hunk(lines: list[str], at: int) -> tuple[Hunk, int]:
    header = _HUNK.match(lines[at])
    if not header:
        raise DiffError(f"line {at + 1} is not a valid hunk header")
    old, new = int(header[2] or 1), int(header[4] or 1)
    old_start, new_start = int(header[1]) + (old == 0), int(header[3]) + (new == 0)
    body = []
    at += 1
    while at < len(lines) and (old or new or lines[at].startswith("\\")):
        # Editors and log collectors strip the lone space of a blank context line.
        line = lines[at] if lines[at].strip("\r") else " " + lines[at]
        old -= line[0] in " -"
        new -= line[0] in " +"
        if line[0] not in " +-\\" or old < 0 or new < 0:
            raise DiffError(f"line {at + 1} does not fit its hunk")
        body.append(line)
        at += 1
    if old or new:
        raise DiffError("the last hunk is cut off")
    return Hunk(old_start, new_start, tuple(body)), at
