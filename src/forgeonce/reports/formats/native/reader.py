"""Reads a tool's own report by its `Layout`."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from forgeonce.model import Edit, Finding, Severity
from forgeonce.reports.parsed import Parsed, Refused, collect, finding_at
from forgeonce.reports.text.messages import without_rule

Record = dict[str, Any]
"""One finding as the tool wrote it."""


class Layout(Struct, frozen=True):
    title: str
    records: Callable[[bytes], Iterator[Record]]
    """After the last record, raises `Refused` if the report shows that the tool did not finish."""
    fields: dict[str, str]
    """Where a record has each field of `_Row`, as in `range.start.line`."""
    levels: dict[str, Severity] = {}
    """The tool's levels that are not common words."""
    rule_prefix: str = ""
    counts_from: int = 1
    edits: Callable[[Record], tuple[Edit, ...]] = lambda _: ()
    stops_the_tool: Callable[[Record], bool] = lambda _: False
    """Whether this finding, such as a syntax error, kept the tool from looking for others."""


class _Row(Struct, gc=False):
    message: str
    path: str | None = None
    line: int | None = None
    column: int | None = None
    level: str | int | None = None
    rule: str | int | None = None
    url: str | None = None


def read(data: bytes, layout: Layout) -> list[Parsed]:
    stopped = False

    def findings() -> Iterator[Finding]:
        nonlocal stopped
        try:
            for record in layout.records(data):
                stopped = stopped or layout.stops_the_tool(record)
                yield _finding(record, layout)
        except msgspec.ValidationError as error:
            raise Refused(f"is not valid {layout.title}: {error}.") from None

    found = collect(findings())
    return [Parsed(found, doubt="met code that it could not parse or compile" if stopped else None)]


def _finding(record: Record, layout: Layout) -> Finding:
    row = msgspec.convert({name: at(record, way) for name, way in layout.fields.items()}, _Row, strict=False)
    line, column = (None if n is None else n + 1 - layout.counts_from for n in (row.line, row.column))
    rule = f"{layout.rule_prefix}{row.rule}" if row.rule else None
    level = str(row.level or "")
    return finding_at(
        row.path,
        line,
        column,
        level=layout.levels.get(level, level),
        rule=rule,
        message=without_rule(row.message.replace("\xa0", " "), rule),
        url=row.url,
        edits=layout.edits(record),
    )


def at(node: object, way: str) -> Any:
    """The value under keys joined by dots; null if there is none."""
    for key in way.split("."):
        node = node.get(key) if isinstance(node, dict) else None
    return node


def objects(node: object) -> list[Record]:
    """A list of objects, which must be there."""
    return msgspec.convert(node, list[Record])
