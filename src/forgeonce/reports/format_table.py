"""The report formats. A new one is a row here, and a module with `parse(data) -> list[Parsed]`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Literal

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.reports.content import Content
from forgeonce.reports.formats.jsonfile import OTHER_JSON
from forgeonce.reports.parsed import Parsed, Refused
from forgeonce.reports.text.presets import PRESETS


class Format(Struct, frozen=True):
    name: str
    module: str
    """From this package. It is imported on use."""
    syntax: Literal["json", "xml", "text"]
    fits: Callable[[Content], bool] | str
    """A test of content in that syntax, or for XML the root's name. The first row that fits is taken."""
    never_empty: bool = False
    """Even a clean report has content."""
    from_formatter: bool = False
    """The tool's standard error holds no findings, only its own trouble."""


_NATIVE = "formats.native.layouts"
"""Reads several formats, each by the `Layout` of its name."""
_TABLE = (
    Format("cargo-json", _NATIVE, "json", Content.is_cargo, never_empty=True),
    Format("sarif", "formats.sarif", "json", Content.is_sarif, never_empty=True),
    Format("eslint-json", _NATIVE, "json", Content.is_eslint, never_empty=True),
    Format("stylelint-json", _NATIVE, "json", Content.is_stylelint, never_empty=True),
    Format("pyright-json", _NATIVE, "json", Content.is_pyright, never_empty=True),
    Format("shellcheck-json", _NATIVE, "json", Content.is_shellcheck, never_empty=True),
    Format("rdjson", "formats.rdjson", "json", Content.is_rdjson, never_empty=True),
    Format("gitlab", "formats.code_quality", "json", Content.is_code_quality, never_empty=True),
    Format("checkstyle", "formats.checkstyle", "xml", "checkstyle", never_empty=True),
    Format("junit", "formats.junit", "xml", "testsuite", never_empty=True),
    Format("pmd", _NATIVE, "xml", "pmd", never_empty=True),
    Format("rdjsonl", "formats.rdjsonl", "json", Content.is_rdjsonl),
    Format("github", "formats.workflow_commands", "text", Content.has_workflow_commands),
    Format("diff", "formats.formatter_diff", "text", Content.is_diff, from_formatter=True),
    Format("rustfmt", "formats.rustfmt", "text", Content.is_rustfmt, from_formatter=True),
    Format("text", "text.located_lines", "text", lambda _: True),
)
FORMATS = {format.name: format for format in _TABLE}
_BY_PATTERNS = Format("efm", "text.errorformat", "text", lambda _: False)
_OTHER_XML = "is XML, but is cut off or is not Checkstyle, JUnit or PMD."

_ALIASES = {"code-quality": "gitlab", "github-actions": "github"} | dict.fromkeys(PRESETS, "text")
# golangci-lint prints its totals after the document: `2 issues:`, then `* errcheck: 2`.
_TALLY = re.compile(rb"(?<=[>\n])\d++ issues[.:](?:\s++\* [\w-]++: \d++)*+\s*+\Z")
_DOCUMENT_SUFFIXES = {".sarif", ".json", ".rdjson", ".xml"}


class Reader:
    """Reads reports in the way that `--format` or `--efm` asks, or else as their content suggests."""

    def __init__(self, name: str | None, patterns: Sequence[str]) -> None:
        if patterns and name:
            raise InputError("usage", "--efm describes the format: leave --format out.")
        self.name = (name or "").lower()
        self.format = _BY_PATTERNS if patterns else FORMATS.get(_ALIASES.get(self.name, self.name))
        self.patterns = patterns
        if name and not self.format:
            known = f"{', '.join(FORMATS)}; a tool's name from reviewdog"
            raise InputError("usage", f"Unknown format {name!r}. Use one of {known}; or --efm.")
        if patterns:
            self.parse(b"")  # A bad pattern is an error on a clean run too.

    def parse(self, data: bytes) -> list[Parsed]:
        with _advising(data):
            return self._parse(data)

    def format_of(self, data: bytes) -> Format:
        """A tool's name stands for whatever the tool prints, such as its JSON or its diff."""
        if self.name in PRESETS:
            with suppress(Refused):
                return detect(data)
        return self.format or detect(data)

    def _parse(self, data: bytes) -> list[Parsed]:
        format, preset = self.format_of(data), PRESETS.get(self.name)
        if format.never_empty:
            data = _without_tally(data)
        parse: Callable[..., list[Parsed]] = import_module(f"forgeonce.reports.{format.module}").parse
        if self.patterns:
            return parse(data, self.patterns)
        if format.module == _NATIVE:
            return parse(data, format.name)
        runs = parse(data, preset) if preset and format.name == "text" else parse(data)
        if preset and preset.levels and format.syntax == "text":
            for run in runs:
                run.findings = list(map(preset.graded, run.findings))
        return runs

    def check_may_be_empty(self, path: Path | None) -> None:
        named_as_document = path and not _DOCUMENT_SUFFIXES.isdisjoint(map(str.lower, path.suffixes))
        if self.format.never_empty if self.format else named_as_document:
            raise Refused("is empty. A clean report of this kind has content, so the tool did not finish.")


def _content(data: bytes) -> Content:
    return Content(data, xml_roots=[format.fits for format in _TABLE if isinstance(format.fits, str)])


def _without_tally(data: bytes) -> bytes:
    tally = _TALLY.search(data, max(0, len(data) - 8192))
    return data[: tally.start()] if tally else data


@contextmanager
def _advising(data: bytes) -> Iterator[None]:
    """Where the JSON of a well-known tool is refused, says which flag to use."""
    try:
        yield
    except Refused as refusal:
        from forgeonce.reports.formats.native import unread_json

        content, advice = _content(_without_tally(data)), None
        if type(refusal) is Refused and not refusal.findings and content.syntax == "json":
            with suppress(Refused):
                advice = None if content.is_shellcheck() else unread_json.advice(content.first_keys)
        if advice:
            raise Refused(advice) from None
        raise


def detect(data: bytes) -> Format:
    content = _content(data)
    with _advising(data):
        for format in (format for format in _TABLE if format.syntax == content.syntax):
            if content.has_root(format.fits) if isinstance(format.fits, str) else format.fits(content):
                return format
        raise Refused(OTHER_JSON if content.syntax == "json" else _OTHER_XML)


def is_document(data: bytes) -> bool:
    """Whether this is JSON or XML in a known format."""
    try:
        return detect(data).syntax != "text"
    except Refused:
        return False
