"""GitLab Code Quality: a JSON list of Code Climate issues."""

from msgspec import Struct

from forgeonce.model import Finding
from forgeonce.reports.formats.jsonfile import decode
from forgeonce.reports.parsed import Run, collect, position, severity
from forgeonce.reports.text.messages import without_rule


class _Position(Struct, gc=False):
    line: int | None = None
    column: int | None = None


class _Span(Struct, gc=False):
    begin: _Position | int | None = None


class _Location(Struct, gc=False):
    path: str
    lines: _Span | None = None
    positions: _Span | None = None


class _Issue(Struct, gc=False):
    description: str
    location: _Location
    check_name: str | None = None
    severity: str | None = None


def parse(data: bytes) -> list[Run]:
    return [Run(collect(map(_finding, decode(data, list[_Issue], "GitLab Code Quality"))))]


def _finding(issue: _Issue) -> Finding:
    location, rule = issue.location, issue.check_name
    begin = (location.positions or location.lines or _Span()).begin
    start = begin if isinstance(begin, _Position) else _Position(begin)
    message = without_rule(issue.description, rule)
    level = severity(issue.severity)
    return Finding("", rule, location.path, position(start.line), level, message, position(start.column))
