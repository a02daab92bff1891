"""`cargo fmt --check`: a diff whose hunks each have a heading, and no length."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from forgeonce.diff import Hunk
from forgeonce.model import Finding
from forgeonce.reports.formats.formatter_diff import changes
from forgeonce.reports.parsed import Parsed, collect, finding_at
from forgeonce.reports.text import terminal

# `Diff in src/main.rs:3:`, and the lines below it
_HUNK = re.compile(r"^Diff in (.{1,4096})(?::| at line )(\d{1,9}):\n((?:[-+ ].*+\n|\n)*+)", re.M)
_LINE_ENDINGS = re.compile(r"^Incorrect newline style in (.+)", re.M)


def parse(data: bytes) -> list[Parsed]:
    text = terminal.plain(data)
    left = _HUNK.sub("\n", text).split("\n")
    return terminal.completed(collect(_findings(text)), text, left, terminal.formatter_crash(text))


def _findings(text: str) -> Iterator[Finding]:
    for path, start, body in _HUNK.findall(text):
        lines = tuple(line or " " for line in body.split("\n")[:-1])
        found = list(changes(path, Hunk(int(start), int(start), lines)))
        if lines[-1:] == ("+",):  # This is the file's missing final line break, not a blank line.
            found[-1] = replace(found[-1], edits=())
        yield from found
    for path in _LINE_ENDINGS.findall(text):
        yield finding_at(path, message="The line endings would be changed.")
