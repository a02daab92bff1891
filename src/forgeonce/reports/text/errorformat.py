"""Text read with the user's own patterns, by the rules of Vim's 'errorformat'.

The letters are Vim's. As a pattern's kind, `A`, `E`, `W`, `I` and `N` start an entry of several lines, `C`
continues it and `Z` ends it. `G` is a general line. `D` and `X` enter and leave a folder, `P` and `Q` a file.
As fields, `f`, `l`, `c`, `t`, `n` and `m` are the file, line, column, severity, rule and message.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from forgeonce.model import Finding
from forgeonce.reports.parsed import Failed, Parsed, collect, finding_at, severity
from forgeonce.reports.text import messages, terminal
from forgeonce.reports.text.vimpattern import Pattern, compile_patterns

_LONGEST_LINE = 4096


class _Entry(Struct):
    kind: str
    fields: dict[str, str]
    lines: list[str]


def parse(data: bytes, options: Sequence[str]) -> list[Parsed]:
    patterns = [pattern for option in options for pattern in compile_patterns(option)]
    text = terminal.plain(data)
    scanner = _Scanner(patterns)
    found = collect(filter(None, map(_finding, scanner.entries(text))))
    # A pattern that reads tracebacks makes them findings.
    reads_tracebacks = any("traceback" in option.lower() or 'File "%f"' in option for option in options)
    crash = None if reads_tracebacks else terminal.crash(text, scanner.skips)
    if not crash and not any(finding.path for finding in found):
        crash = next((Failed(finding.message) for finding in found if finding.severity == "error"), None)
    return terminal.completed(found, text, scanner.left, crash, scanner.skips)


def _finding(entry: _Entry) -> Finding | None:
    get = entry.fields.get
    message = "\n".join(entry.lines)
    if not get("f") and not (message and entry.kind != "G"):
        return None
    level = severity(get("t")) or messages.stated_severity(message)
    return finding_at(get("f"), get("l"), get("c"), level=level, rule=get("n"), message=message)


class _Scanner:
    """Gathers lines into entries, with the state that Vim keeps from one line to the next."""

    def __init__(self, patterns: list[Pattern]) -> None:
        self.patterns = patterns
        self.start = 0
        self.continuing = self.ignoring = False
        self.folders: list[str] = []
        self.files: list[str] = []
        self.left: list[str] = []
        """The lines that no pattern describes. One that drops every line does not describe any."""
        self.skips: set[str] = set()
        """The lines that tell of a skipped file, and that a pattern made into findings."""

    def entries(self, text: str) -> Iterator[_Entry]:
        entry = None
        for line in text.removesuffix("\n").split("\n"):
            matched = self.match(line[:_LONGEST_LINE])
            if not matched:
                self.left.append(line)
                self.continuing = self.ignoring = False
                continue
            pattern, fields = matched
            self.left.append(line if pattern.drops_everything else "")
            message = line if pattern.flag == "+" else fields.get("m")
            if pattern.kind in ("C", "Z"):
                if entry and not self.ignoring:
                    entry.fields = self.located(fields) | entry.fields
                    entry.lines += [message] if message else []
                self.continuing = pattern.kind == "C"
                self.ignoring &= self.continuing
            elif pattern.kind in ("D", "X", "O", "P", "Q"):
                self.move(pattern.kind, fields)
            else:
                if pattern.kind not in ("", "G"):
                    self.continuing, self.ignoring = True, False
                if pattern.flag == "-":
                    self.ignoring |= self.continuing
                    continue
                if entry:
                    yield entry
                if pattern.kind != "G" and message and terminal.SKIPPED_FILE.match(line):
                    self.skips.add(line)
                stated = {"t": pattern.kind} if pattern.kind in ("E", "W", "I", "N") else {}
                entry = _Entry(pattern.kind, stated | self.located(fields), [message] if message else [])
        if entry:
            yield entry

    def match(self, line: str, kinds: Sequence[str] = ()) -> tuple[Pattern, dict[str, str]] | None:
        start, self.start = self.start, 0
        for at in range(start, len(self.patterns)):
            pattern = self.patterns[at]
            nothing_to_continue = pattern.kind in ("C", "Z") and not self.continuing
            if nothing_to_continue or (kinds and pattern.kind not in kinds):
                continue
            fields = pattern.matcher.fields(line)
            if fields is not None and not _is_prose(fields.get("f", "")):
                self.start = at if pattern.sticky else 0
                return pattern, _with_column(fields)
        return None

    def move(self, kind: str, fields: dict[str, str]) -> None:
        """Follow the folder or the file that later entries are in. `%r` may hold more such moves."""
        for _ in range(_LONGEST_LINE):
            stack = self.folders if kind in "DX" else self.files
            if kind in "DP" and "f" in fields:
                stack.append(self.located(fields)["f"] if kind == "D" else fields["f"])
            elif kind in "XQ" and stack:
                stack.pop()
            rest = fields.get("r", "").lstrip()
            if not rest or not (matched := self.match(rest, ("O", "P", "Q"))):
                return
            pattern, fields = matched
            kind = pattern.kind

    def located(self, fields: dict[str, str]) -> dict[str, str]:
        path = fields.get("f") or (self.files[-1] if self.files else None)
        if not path:
            return fields
        folder = self.folders[-1][:_LONGEST_LINE] if self.folders else ""
        return fields | {"f": posixpath.join(folder, path)}


def _is_prose(path: str) -> bool:
    """Whether `%f` took words, such as `Total time`, or indented text."""
    if " " not in path:
        return path[:1].isspace()
    return path[0].isspace() or not (re.search(r"[/\\]|\.\w", path) or os.path.lexists(path))


def _with_column(fields: dict[str, str]) -> dict[str, str]:
    if "p" in fields:
        fields["c"] = str(len(fields["p"].expandtabs()) + 1)
    elif "v" in fields:
        fields["c"] = fields["v"]
    return fields
