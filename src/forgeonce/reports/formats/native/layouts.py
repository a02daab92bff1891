"""The tools whose own reports are read: where each keeps its findings, and its signs of an unfinished run."""

import io
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import convert

from forgeonce.reports.formats.jsonfile import decode
from forgeonce.reports.formats.native import fixes
from forgeonce.reports.formats.native.fixes import Source
from forgeonce.reports.formats.native.reader import Layout, Record, at, objects, read
from forgeonce.reports.formats.xmlfile import elements
from forgeonce.reports.parsed import Failed, Parsed, Refused

_OUTSIDE_THE_WORKSPACE = re.compile(r"[/<]|[A-Za-z]:")  # cargo's own files have relative paths.


def parse(data: bytes, format: str) -> list[Parsed]:
    return read(data, _LAYOUTS[format])


def _listed(data: bytes, key: str) -> list[Record]:
    """A list that is the whole document, or else is under `key`."""
    document: Any = decode(data, object, "JSON")
    return objects(at(document, key) if isinstance(document, dict) else document)


def _eslint(data: bytes) -> Iterator[Record]:
    for file in _listed(data, "results"):
        source = Source(text=convert(file.get("source"), str | None))
        for message in objects(file.get("messages")):
            ignored = not message.get("ruleId") and str(message.get("message")).startswith("File ignored ")
            if not ignored and set(map(bool, message.values())) != {False}:  # All null says nothing.
                yield message | {"file": file.get("filePath"), "text_of_file": source}


def _stylelint(data: bytes) -> Iterator[Record]:
    bad_options = []
    for file in _listed(data, "results"):
        path = convert(file.get("source"), str | None)
        shared = {"file": path, "text_of_file": Source(path=path)}
        for warning in objects(file.get("warnings")):
            yield warning | shared
        for error in objects(file.get("parseErrors", [])):
            yield error | shared | {"severity": "error", "rule": "parseError"}
        bad_options += objects(file.get("invalidOptionWarnings", []))
    if bad_options:  # Such a rule is not run.
        raise Failed(str(bad_options[0].get("text")))


def _pyright(data: bytes) -> Iterator[Record]:
    document = decode(data, Record, "Pyright's JSON")
    yield from objects(document.get("generalDiagnostics"))
    if not at(document, "summary.filesAnalyzed"):
        raise Failed("no file was analysed")


def _shellcheck(data: bytes) -> Iterator[Record]:
    expands_tabs = data.lstrip().startswith(b"[")
    source = cache(lambda path: Source(path=path) if expands_tabs else None)
    for comment in _listed(data, "comments"):
        yield comment | {"text_of_file": source(convert(comment.get("file"), str))}


def _cargo(data: bytes) -> Iterator[Record]:
    finished = has_errors = False
    failure: Failed | None = None
    seen = set()
    for line in io.BytesIO(data):
        if not line.lstrip().startswith(b"{"):  # Macros and tests print on the same stream.
            continue
        event = decode(line, Record, "cargo's JSON")
        finished = event.get("reason") == "build-finished"
        if finished and not event.get("success") and not has_errors:
            failure = failure or Failed("the build failed with no error in the code")
        if event.get("reason") != "compiler-message":
            continue
        message = convert(event.get("message"), Record)
        place, level = _primary_span(message), str(message.get("level"))
        if "internal compiler error" in level:
            failure = Failed(str(message.get("message")))
        # A message with no place or code is a total, or the reason why the build fails. A crate's library
        # and its tests report the same finding.
        elif (place or message.get("code")) and (key := repr((message.get("message"), place))) not in seen:
            seen.add(key)
            has_errors |= level == "error"
            yield message | {"place": place}
    if failure:
        raise failure
    if not finished:
        raise Refused("is cut off: cargo did not write `build-finished`.")


def _primary_span(message: Record) -> Record | None:
    """For code that another crate's macro wrote, the place where the macro is used."""
    primary = next((span for span in objects(message.get("spans")) if span.get("is_primary")), None)
    span = primary
    while span and _OUTSIDE_THE_WORKSPACE.match(str(at(span, "file_name"))):
        span = at(span, "expansion.span")
    return span or primary


def _pmd(data: bytes) -> Iterator[Record]:
    failure = None
    for element in elements(data, "PMD's XML", ("pmd",)):
        if element.tag == "violation" and element.parent:
            yield element.attributes | {"file": element.parent.get("name"), "text": element.text}
        elif element.tag in (
            "error",
            "configerror",
        ):  # A file that was not parsed, or a rule that did not run.
            failure = failure or Failed(
                f"{element.get('filename') or element.get('rule')}: {element.get('msg')}"
            )
    if failure:
        raise failure


_PLACE = {"path": "file", "line": "line", "column": "column"}
_LAYOUTS = {
    "eslint-json": Layout(
        "ESLint JSON",
        _eslint,
        _PLACE | {"level": "severity", "rule": "ruleId", "message": "message"},
        levels={"1": "warning", "2": "error"},
        edits=fixes.by_offsets,
        stops_the_tool=lambda record: bool(record.get("fatal")),
    ),
    "stylelint-json": Layout(
        "Stylelint JSON",
        _stylelint,
        _PLACE | {"level": "severity", "rule": "rule", "message": "text", "url": "url"},
        edits=fixes.stylelint,
        stops_the_tool=lambda record: record.get("rule") in ("CssSyntaxError", "parseError"),
    ),
    "pyright-json": Layout(
        "Pyright JSON",
        _pyright,
        {"path": "file", "line": "range.start.line", "column": "range.start.character"}
        | {"level": "severity", "rule": "rule", "message": "message"},
        counts_from=0,
    ),
    "shellcheck-json": Layout(
        "ShellCheck JSON",
        _shellcheck,
        _PLACE | {"level": "level", "rule": "code", "message": "message"},
        rule_prefix="SC",
        edits=fixes.shellcheck,
        stops_the_tool=lambda record: record.get("code") in (1070, 1071, 1072, 1073),
    ),
    "cargo-json": Layout(
        "cargo JSON",
        _cargo,
        {"path": "place.file_name", "line": "place.line_start", "column": "place.column_start"}
        | {"level": "level", "rule": "code.code", "message": "message"},
        edits=fixes.cargo,
        # After an error, even a denied lint, the crates that depend on this one are not checked.
        stops_the_tool=lambda record: record.get("level") == "error",
    ),
    "pmd": Layout(
        "PMD XML",
        _pmd,
        {"path": "file", "line": "beginline", "column": "begincolumn"}
        | {"level": "priority", "rule": "rule", "message": "text", "url": "externalInfoUrl"},
        levels={"1": "error", "2": "error", "3": "warning", "4": "info", "5": "info"},
    ),
}
