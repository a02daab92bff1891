"""The Reviewdog Diagnostic Format, one diagnostic a line."""

import io
from collections.abc import Iterator

from forgeonce.model import Finding
from forgeonce.reports.formats.jsonfile import decode
from forgeonce.reports.formats.rdjson import Diagnostic, check_is_rdjson, finding
from forgeonce.reports.parsed import Parsed, collect


def parse(data: bytes) -> list[Parsed]:
    return [Parsed(collect(_findings(data)))]


def _findings(data: bytes) -> Iterator[Finding]:
    for number, line in enumerate(io.BytesIO(data), 1):
        if line.strip():
            read = finding(decode(line, Diagnostic, f"rdjsonl at line {number}"))
            check_is_rdjson(line, read)
            yield read
