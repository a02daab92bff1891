"""The formats' names, and how each is told from a report's content. A parser is imported on use."""

import json
import re
from collections.abc import Sequence
from importlib import import_module

from msgspec import Raw, Struct

from forgeonce.errors import InputError
from forgeonce.reports.jsonfile import decode
from forgeonce.reports.parsed import Refused, Run

DOCUMENTS = ("sarif", "rdjson", "gitlab", "checkstyle", "junit")
"""Formats in which even a clean report has content."""
FORMATS = (*DOCUMENTS, "rdjsonl", "github", "diff", "rustfmt", "text")

WORKFLOW_COMMAND = (
    r"""^(?:[ \t]*+(?=::)|[^"'`|\n]{1,300}?(?=::\w+ +\w+=))::(error|warning|notice)"""
    "(?= |\xa0|::|$)"
)
"""A test runner's progress may come before a command. In a quoted line of code, it is no command."""

_TEXT_TOOLS = """
    ansible-lint cargo-check clippy dotnet eslint eslint-compact flake8 golangci-lint golint gosec govet
    luacheck misspell msbuild mypy pep8 phpstan pylint rubocop staticcheck stylelint tsc yamllint
"""
_ALIASES = {"code-quality": "gitlab", "github-actions": "github"} | dict.fromkeys(_TEXT_TOOLS.split(), "text")

_JSON = re.compile(rb'\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:\{|\]\s*\Z|\[[\s\[]*(?:[\[{\]]|\Z)|\Z))')
_XML = re.compile(rb"\s*<(?:[?!]|checkstyle|testsuite|[a-z]*\Z)")
_XML_ROOT = re.compile(rb"<(checkstyle|testsuite)")
_COLOUR = rb"(?:\x1b\[[0-9;]{0,20}m){0,4}"
_DIFF = re.compile(rb"^%b(?:diff --git |--- .*\n%b\+\+\+ )" % (_COLOUR, _COLOUR), re.M)
_RUSTFMT = re.compile(rb"^(?:Diff in .{1,4096}\d:\r?$|Incorrect newline style in )", re.M)
_SARIF = re.compile(rb'\s*\{\s*(?:"version"\s*:\s*"[^"]*"\s*,\s*)?"(?:runs"|\$schema"\s*:\s*"[^"]*sarif)')
# golangci-lint prints its totals after the document.
_TALLY = re.compile(rb"(?<=[>\n])\d++ issues[.:](?:\s++\* [\w-]++: \d++)*+\s*+\Z")
_OTHER_JSON = "is JSON, but not SARIF, rdjson or GitLab Code Quality. Ask the tool for one of those."


class _Keys(Struct):
    runs: Raw = Raw()
    diagnostics: Raw = Raw()
    source: Raw = Raw()
    message: Raw = Raw()
    location: Raw = Raw()


def format_named(name: str) -> str:
    name = _ALIASES.get(name.lower(), name.lower())
    if name not in FORMATS:
        raise InputError("usage", f"Unknown format {name!r}. Use one of {', '.join(FORMATS)}; or --efm.")
    return name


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
    if re.search(rb"::(?:error|warning|notice)", before) and re.search(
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
        raise Refused(_OTHER_JSON)
    first_of_many = re.match(rb"\s*(\{.*\})[ \t\r]*\n\s*\{", data)
    keys = decode(first_of_many[1] if first_of_many else data, _Keys, "JSON")
    if keys.runs:
        return "sarif"
    if keys.location or (keys.message and first_of_many):
        return "rdjsonl"
    if keys.diagnostics or (keys.source and not keys.message):
        return "rdjson"
    raise Refused(_OTHER_JSON)


def parse(data: bytes, format: str, patterns: Sequence[str]) -> list[Run]:
    if format == "efm":
        from forgeonce.reports import errorformat

        return errorformat.parse(data, patterns)
    if format in DOCUMENTS and (tally := _TALLY.search(data, max(0, len(data) - 8192))):
        data = data[: tally.start()]
    runs: list[Run] = import_module(f"forgeonce.reports.{format}").parse(data)
    return runs
