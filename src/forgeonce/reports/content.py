"""A report's bytes, and the signs by which its format is told without parsing it."""

import json
import re
import sys
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO

from msgspec import Raw, Struct

from forgeonce.reports.formats.jsonfile import decode
from forgeonce.reports.parsed import MAX_BYTES, check_size

WORKFLOW_COMMAND = (
    r"""^(?:[ \t]*+(?=::)|[^"'`|\n]{1,300}?(?=::\w+ +\w+=))::((?i:error|warning|notice))"""
    "(?= |\xa0|::|$)"
)
"""`::error`. A test runner's progress may come before it. In a quoted line of code, it is no command."""

# `{"`, `[{` or `[]`, and not a line of text such as `[ERROR] …`.
_JSON = re.compile(rb'\s*(?:\{\s*(?:["}]|\Z)|(?P<list>\[)\s*(?:["{]|\]\s*\Z|\[[\s\[]*(?:[\[{\]]|\Z)|\Z))')
_JSON_LINES = re.compile(rb"\s*(?P<first>\{.*\})[ \t\r]*\n\s*\{")  # `{…}`, and another on the next line
_SARIF_OPENING = re.compile(  # `{"version": "2.1.0", "runs"`
    rb'\s*\{\s*(?:"version"\s*:\s*"[^"]*"\s*,\s*)?"(?:runs"|\$schema"\s*:\s*"[^"]*sarif)'
)
_CARGO_OPENING = re.compile(rb'\s*\{(?:.*?,)?\s*"reason"\s*:\s*"(?:compiler|build)-')
_LONGEST_CARGO_LINE = 2**20
# `<?xml`, and not `<stdin>:1:1: …` or a comment above plain text
_XML = re.compile(rb"\s*<(?!!--[^>]*+(?<=--)>\s*+[^<])(?:[?!]|[a-z]*\Z)")
_COLOUR = rb"(?:\x1b\[[0-9;]{0,20}m){0,4}"
_DIFF_HEADER = re.compile(rb"^%b(?:diff --git |--- .*\n%b\+\+\+ )" % (_COLOUR, _COLOUR), re.M)
_RUSTFMT_HEADER = re.compile(rb"^(?:Diff in .{1,4096}\d:\r?$|Incorrect newline style in )", re.M)


def load(path: Path | None) -> bytes:
    """A file, or standard input, as UTF-8."""
    if path is None:
        data = _piped(sys.stdin.buffer)
    else:
        check_size(path.stat().st_size)
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    check_size(len(data))
    return as_utf8(data)


@lru_cache(maxsize=1)
def _piped(stream: BinaryIO) -> bytes:
    """Kept, since a policy may ask for it to be read again in another way."""
    return stream.read(MAX_BYTES + 1)


def as_utf8(data: bytes) -> bytes:
    """A report without its byte order mark."""
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


class _Keys(Struct):
    runs: Raw = Raw()
    diagnostics: Raw = Raw()
    source: Raw = Raw()
    message: Raw = Raw()
    location: Raw = Raw()


class Content:
    """Answers whether a report is in a format. A cheap search for plain bytes goes before a costly one."""

    def __init__(self, data: bytes, xml_roots: Iterable[str]) -> None:
        self.data = data
        self._root = rb"<(%b)" % "|".join(xml_roots).encode()
        opening = _JSON.match(data)
        is_xml = _XML.match(data) or re.match(rb"\s*" + self._root, data)
        self.syntax = "json" if opening else "xml" if is_xml else "text"
        self._is_list = bool(opening and opening["list"])

    def is_sarif(self) -> bool:
        return bool(_SARIF_OPENING.match(self.data) or self._keys.runs)

    def is_rdjson(self) -> bool:
        keys = self._keys
        return bool(keys.diagnostics or (keys.source and not keys.message)) and not self.is_rdjsonl()

    def is_rdjsonl(self) -> bool:
        return bool(self._keys.location or (self._keys.message and _JSON_LINES.match(self.data)))

    def is_code_quality(self) -> bool:
        return self._is_list and (b'"description"' in self.data or not decode(self.data, list[Raw], "JSON"))

    def has_keys(self, *keys: str) -> bool:
        return all(f'"{key}"'.encode() in self.data for key in keys) and self.first_keys >= set(keys)

    def is_eslint(self) -> bool:
        return self.has_keys("filePath", "messages") or (
            b'"rulesMeta"' in self.data and self.has_keys("results", "metadata")
        )

    def is_stylelint(self) -> bool:
        return self._is_list and self.has_keys("warnings", "source")

    def is_pyright(self) -> bool:
        return self.has_keys("generalDiagnostics")

    def is_shellcheck(self) -> bool:
        if self._is_list:
            return self.has_keys("endColumn", "file", "level", "code")
        return self.has_keys("comments") and len(self.first_keys) == 1

    def is_cargo(self) -> bool:
        return b'"reason"' in self.data and bool(_CARGO_OPENING.match(self.data, 0, _LONGEST_CARGO_LINE))

    def has_root(self, tag: str) -> bool:
        root = re.search(self._root, self.data)
        return bool(root and root[1].decode() == tag)

    def has_workflow_commands(self) -> bool:
        hinted = re.search(rb"::(?i:error|warning|notice)", self._before_diff)
        return bool(hinted and re.search(WORKFLOW_COMMAND.encode(), self._before_diff, re.M))

    def is_diff(self) -> bool:
        return len(self._before_diff) < len(self.data) and not self.is_rustfmt()

    def is_rustfmt(self) -> bool:
        hinted = b"Diff in " in self._before_diff or b"newline style" in self._before_diff
        return bool(hinted and _RUSTFMT_HEADER.search(self._before_diff))

    @cached_property
    def first_keys(self) -> set[str]:
        """Those of the JSON object, or of the first in a list or on several lines."""
        lines = _JSON_LINES.match(self.data)
        first = lines["first"] if lines else self.data
        if self._is_list:
            first = next(map(bytes, decode(self.data, list[Raw], "JSON")), b"")
        return set(decode(first, dict[str, Raw], "JSON")) if first.lstrip().startswith(b"{") else set()

    @cached_property
    def _keys(self) -> _Keys:
        """Those of the JSON object, or of the first of several."""
        lines = _JSON_LINES.match(self.data)
        return _Keys() if self._is_list else decode(lines["first"] if lines else self.data, _Keys, "JSON")

    @cached_property
    def _before_diff(self) -> bytes:
        """A diff may quote the signs of another format, so only those before it count."""
        diff = (b"--- " in self.data or b"diff --git " in self.data) and _DIFF_HEADER.search(self.data)
        return self.data[: diff.start()] if diff else self.data
