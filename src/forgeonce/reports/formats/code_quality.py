"""GitLab Code Quality: a JSON list of Code Climate issues."""

from msgspec import Struct

from forgeonce.model import Finding
from forgeonce.reports.formats.jsonfile import Position, decode
from forgeonce.reports.parsed import Parsed, collect, finding_at
from forgeonce.reports.text.messages import without_rule


class _Span(Struct, gc=False):
    begin: Position | int | None = None


class _Location(Struct, gc=False):
    path: str
    lines: _Span | None = None
    positions: _Span | None = None


class _Issue(Struct, gc=False):
    description: str
    location: _Location
    check_name: str | None = None
    severity: str | None = None


def parse(data: bytes) -> list[Parsed]:
    return [Parsed(collect(map(_finding, decode(data, list[_Issue], "GitLab Code Quality"))))]


def _finding(issue: _Issue) -> Finding:
    place, rule = issue.location, issue.check_name
    begin = (place.positions or place.lines or _Span()).begin
    start = begin if isinstance(begin, Position) else Position(begin)
    message = without_rule(issue.description, rule)
    return finding_at(place.path, start.line, start.column, level=issue.severity, rule=rule, message=message)
