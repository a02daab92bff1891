"""The formats' names, and how each is told from a report's content. A parser is imported on use."""

import json
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.reports.formats.jsonfile import OTHER_JSON, decode
from forgeonce.reports.parsed import MAX_BYTES, Refused, Run, TooLarge

DOCUMENTS = ("sarif", "rdjson", "gitlab", "checkstyle", "junit")
"""Formats in which even a clean report has content."""
FORMATS = (*DOCUMENTS, "rdjsonl", "github", "diff", "rustfmt", "text")

WORKFLOW_COMMAND = (
    r"""^(?:[ \t]*+(?=::)|[^"'`|\n]{1,300}?(?=::\w+ +\w+=))::((?i:error|warning|notice))"""
    "(?= |\xa0|::|$)"
)
"""A test runner's progress may come before a command. In a quoted line of code, it is no command."""

_MODULES = {
    "gitlab": "formats.code_quality",
    "github": "formats.workflow_commands",
    "diff": "formats.formatter_diff",
    "text": "text.located_lines",
    "efm": "text.errorformat",
}
_TEXT_TOOLS = """
    ansible-lint cargo-check clippy dotnet eslint eslint-compact flake8 golangci-lint golint gosec govet
    luacheck misspell msbuild mypy pep8 phpstan pylint rubocop staticcheck stylelint tsc yamllint
"""
_ALIASES = {"code-quality": "gitlab", "github-actions": "github"} | dict.fromkeys(_TEXT_TOOLS.split(), "text")

_JSON = re.compile(rb'\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:["{]|\]\s*\Z|\[[\s\[]*(?:[\[{\]]|\Z)|\Z))')
_XML = re.compile(rb"\s*<(?:[?!]|checkstyle|testsuite|[a-z]*\Z)")
_XML_ROOT = re.compile(rb"<(checkstyle|testsuite)")
_COLOUR = rb"(?:\x1b\[[0-9;]{0,20}m){0,4}"
_DIFF = re.compile(rb"^%b(?:diff --git |--- .*\n%b\+\+\+ )" % (_COLOUR, _COLOUR), re.M)
_RUSTFMT = re.compile(rb"^(?:Diff in .{1,4096}\d:\r?$|Incorrect newline style in )", re.M)
_SARIF = re.compile(rb'\s*\{\s*(?:"version"\s*:\s*"[^"]*"\s*,\s*)?"(?:runs"|\$schema"\s*:\s*"[^"]*sarif)')
# golangci-lint prints its totals after the document.
_TALLY = re.compile(rb"(?<=[>\n])\d++ issues[.:](?:\s++\* [\w-]++: \d++)*+\s*+\Z")
_DOCUMENT_SUFFIXES = {".sarif", ".json", ".rdjson", ".xml"}


class _Keys(Struct):
    runs: Raw = Raw()
    diagnostics: Raw = Raw()
    source: Raw = Raw()
    message: Raw = Raw()
    location: Raw = Raw()


class Reader:
    """Reads reports in the way that `--format` or `--efm` asks, or else as their content suggests."""

    def __init__(self, name: str | None, patterns: Sequence[str]) -> None:
        if patterns and name:
            raise InputError("usage", "--efm describes the format: leave --format out.")
        self.name = name.lower() if name else None
        self.format = "efm" if patterns else _ALIASES.get(self.name or "", self.name)
        self.patterns = patterns
        if name and self.format not in FORMATS:
            raise InputError("usage", f"Unknown format {name!r}. Use one of {', '.join(FORMATS)}; or --efm.")
        if patterns:
            self.parse(b"")  # A bad pattern is an error on a clean run too.

    def parse(self, data: bytes) -> list[Run]:
        format = self.format or detect(data)
        if format in DOCUMENTS and (tally := _TALLY.search(data, max(0, len(data) - 8192))):
            data = data[: tally.start()]
        parser = import_module(f"forgeonce.reports.{_MODULES.get(format, f'formats.{format}')}")
        runs: list[Run] = parser.parse(data, self.patterns) if self.patterns else parser.parse(data)
        if self.name == "golangci-lint":  # Its text states no severity. In reviewdog, this name means errors.
            runs[0].findings = [replace(f, severity=f.severity or "error") for f in runs[0].findings]
        return runs

    def check_may_be_empty(self, path: Path | None) -> None:
        named_as_document = path and not _DOCUMENT_SUFFIXES.isdisjoint(map(str.lower, path.suffixes))
        if self.format in DOCUMENTS or (named_as_document and not self.format):
            raise Refused("is empty. A clean report of this kind has content, so the tool did not finish.")


def load(path: Path | None) -> bytes:
    """A file, or standard input, as UTF-8."""
    if path is None:
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    elif path.stat().st_size > MAX_BYTES:
        data = None
    else:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    if data is None or len(data) > MAX_BYTES:
        raise TooLarge(f"is larger than {MAX_BYTES >> 20} MiB.")
    return as_utf8(data)


def is_document(data: bytes) -> bool:
    try:
        return detect(data) in (*DOCUMENTS, "rdjsonl")
    except Refused:
        return False


def as_utf8(data: bytes) -> bytes:
    """A report without its byte order mark."""
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


def detect(data: bytes) -> str:
    if _JSON.match(data):
        return _json_format(data)
    if _XML.match(data):
        if root := _XML_ROOT.search(data):
            return "checkstyle" if root[1] == b"checkstyle" else "junit"
        raise Refused("is XML, but is cut off or is neither Checkstyle nor JUnit.")
    # Each may quote the other, so the first to appear decides.
    diff = _DIFF.search(data) if b"--- " in data or b"diff --git " in data else None
    before = data[: diff.start()] if diff else data
    if re.search(rb"::(?i:error|warning|notice)", before) and re.search(
        WORKFLOW_COMMAND.encode(), before, re.M
    ):
        return "github"
    if (b"Diff in " in before or b"newline style" in before) and _RUSTFMT.search(before):
        return "rustfmt"
    return "diff" if diff else "text"


def _json_format(data: bytes) -> str:
    if _SARIF.match(data):
        return "sarif"
    if re.match(rb"\s*\[", data):
        if b'"description"' in data or not decode(data, list[Raw], "JSON"):
            return "gitlab"
        raise Refused(OTHER_JSON)
    first_of_many = re.match(rb"\s*(\{.*\})[ \t\r]*\n\s*\{", data)
    keys = decode(first_of_many[1] if first_of_many else data, _Keys, "JSON")
    if keys.runs:
        return "sarif"
    if keys.location or (keys.message and first_of_many):
        return "rdjsonl"
    if keys.diagnostics or (keys.source and not keys.message):
        return "rdjson"
    raise Refused(OTHER_JSON)
