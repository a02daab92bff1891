"""The Reviewdog Diagnostic Format, as one JSON document."""

from typing import Literal

from msgspec import Raw, Struct

from forgeonce.model import Edit, Finding, Severity
from forgeonce.reports.formats.jsonfile import OTHER_JSON, Position, decode
from forgeonce.reports.parsed import Parsed, Refused, collect, finding_at, severity

_NUMBERED: dict[int, Severity] = {1: "error", 2: "warning", 3: "info"}


class _Range(Struct, gc=False):
    start: Position | None = None
    end: Position | None = None


class _Location(Struct, gc=False):
    path: str | None = None
    range: _Range | None = None


class _Code(Struct, gc=False):
    value: str | int | None = None
    url: str | None = None


class _Source(Struct, gc=False):
    name: str | None = None


class _Suggestion(Struct, gc=False):
    range: _Range | None = None
    text: str | None = None


class Diagnostic(Struct, gc=False):
    message: str | None = None
    location: _Location | None = None
    severity: str | int | None = None
    source: _Source | None = None
    code: _Code | None = None
    suggestions: tuple[_Suggestion, ...] | None = None


class _Result(Struct):
    diagnostics: list[Diagnostic] | None = None
    source: _Source | None = None
    severity: str | int | None = None


# Other tools' JSON has a `source`, a `location` or `diagnostics` too. Where a report lacks the places that
# would prove it to be rdjson, it must have no field that rdjson does not have.
_FIELDS = {
    "result": {"$schema", "diagnostics", "source", "severity"},
    "source": {"name", "url"},
    "diagnostic": {
        *("message", "location", "severity", "source", "code", "suggestions"),
        *("original_output", "originalOutput", "related_locations", "relatedLocations"),
    },
    "location": {"path", "range"},
}


def parse(data: bytes) -> list[Parsed]:
    result = decode(data, _Result, "rdjson")
    found = collect(finding(each, result.source, result.severity) for each in result.diagnostics or ())
    if not found or not all(each.path and each.line for each in found):
        fields = _fields(data)
        if not any(each.path for each in found):
            _own_fields(data, "result")
            _own_fields(fields.get("source"), "source")
        # Protobuf's JSON leaves an empty list out, so a clean report may hold only its source.
        if "diagnostics" not in fields and not (result.source and result.source.name):
            raise Refused("is not valid rdjson: it has no `diagnostics`.")
        listed = decode(bytes(fields["diagnostics"]), list[Raw], "rdjson") if found else []
        for diagnostic, each in zip(listed, found, strict=True):
            check_is_rdjson(diagnostic, each)
    return [Parsed(found)]


def check_is_rdjson(diagnostic: bytes | Raw, read: Finding) -> None:
    if not (read.path and read.line):
        fields = _own_fields(diagnostic, "diagnostic") if not read.path else _fields(diagnostic)
        _own_fields(fields.get("location"), "location")


def _fields(data: bytes | Raw | None) -> dict[str, Raw]:
    text = bytes(data or b"null")
    return {} if text == b"null" else decode(text, dict[str, Raw], "rdjson")


def _own_fields(data: bytes | Raw | None, kind: str) -> dict[str, Raw]:
    fields = _fields(data)
    if fields.keys() - _FIELDS[kind]:
        raise Refused(OTHER_JSON)
    return fields


def finding(diagnostic: Diagnostic, source: _Source | None = None, level: str | int | None = None) -> Finding:
    if diagnostic.message is None and diagnostic.location is None:
        raise Refused("is not valid rdjson: a diagnostic has neither `message` nor `location`.")
    location, code = diagnostic.location or _Location(), diagnostic.code or _Code()
    start = (location.range.start if location.range else None) or Position()
    source = diagnostic.source or source
    return finding_at(
        location.path,
        start.line,
        start.column,
        level=_severity(diagnostic.severity) or _severity(level),
        rule=str(code.value) if code.value else None,
        message=diagnostic.message or "",
        url=code.url,
        edits=_edits(diagnostic.suggestions or (), source.name if source else None),
    )


def _severity(level: str | int | None) -> Severity | None:
    return _NUMBERED.get(level) if isinstance(level, int) else severity(level)


def _edits(suggestions: tuple[_Suggestion, ...], tool: str | None) -> tuple[Edit, ...]:
    # The format counts bytes. Ruff counts characters.
    unit: Literal["characters", "utf-8"] = "characters" if tool == "ruff" else "utf-8"
    edits = []
    for suggestion in suggestions:
        span, text = suggestion.range or _Range(), suggestion.text or ""
        if not span.start or not span.start.line:
            return ()
        line, column = span.start.line, span.start.column
        end = span.end if span.end and span.end.line else span.start
        end_line = end.line or line
        if column or end.column:
            edits.append(Edit(line, column or 1, end_line, end.column or 1, text, unit))
        elif text:  # With no columns, whole lines are replaced, or removed with their line break.
            edits.append(Edit(line, None, end_line, None, text, unit))
        else:
            edits.append(Edit(line, None, end_line + 1, 1, "", unit))
    # Ruff lists the parts of one fix. Elsewhere, suggestions for one place are alternatives.
    if tool != "ruff" and len({(edit.line, edit.column) for edit in edits}) < len(edits):
        return (edits[0],)
    return tuple(edits)
