"""TOML. Values and validity come from the standard library, and lines from tree-sitter's laxer grammar."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any

from forgeonce.documents.comments import Span
from forgeonce.documents.tree import (
    MAX_DEPTH,
    Node,
    Unreadable,
    check_depth,
    mapping,
    scalar,
    sequence,
    too_deep,
)
from forgeonce.extras import import_extra

Path = tuple[str | int, ...]

# tomllib takes quadratic time and memory over the parts of one dotted key.
_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:\.{_PART}){{{MAX_DEPTH}}}")
_TEXT_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]|\\.)*+"' r"|'''.*?'{3,5}|'[^']*+'|(#[^\n]*)", re.S
)


def read(text: str) -> list[Node]:
    if _LONG_KEY.search(text):
        raise too_deep()
    try:
        table = tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        raise Unreadable(str(error)) from None
    return [_node(table, (), _Lines(text).found, 1)]


def comment_spans(text: str) -> Iterator[Span]:
    """In valid TOML, any # outside a string starts a comment."""
    return (Span(*found.span()) for found in _TEXT_OR_COMMENT.finditer(text) if found[1])


def _node(value: Any, path: Path, lines: dict[Path, int], line: int) -> Node:
    line = lines.get(path, line)
    check_depth(len(path) + 1, line)
    if isinstance(value, dict):
        return mapping({key: _node(item, (*path, key), lines, line) for key, item in value.items()}, line)
    if isinstance(value, list):
        return sequence([_node(item, (*path, at), lines, line) for at, item in enumerate(value)], line)
    if isinstance(value, date | time):
        return Node(value.isoformat(), f"time {value.isoformat()}", line)
    return scalar(value, line)


class _Lines:
    """The line on which each path first appears."""

    def __init__(self, text: str) -> None:
        sitter = import_extra("policy", "tree_sitter")
        parser = sitter.Parser(sitter.Language(import_extra("policy", "tree_sitter_toml").language()))
        self.found: dict[Path, int] = {}
        self._tables: Counter[Path] = Counter()
        self._visit(parser.parse(text.encode()).root_node, ())

    def _visit(self, node: Any, path: Path) -> None:
        line = node.start_point[0] + 1
        inner = [child for child in node.named_children if child.type != "comment"]
        if node.type in ("pair", "table", "table_array_element") and inner:
            for name in _names(inner.pop(0)):
                if path in self._tables:  # A header that passes through an array means its latest table.
                    path = (*path, self._tables[path] - 1)
                path = (*path, name)
                self.found.setdefault(path, line)
        if node.type == "table_array_element":
            self._tables[path] += 1
            path = (*path, self._tables[path] - 1)
        self.found.setdefault(path, line)
        for at, child in enumerate(inner):
            self._visit(child, (*path, at) if node.type == "array" else path)


def _names(key: Any) -> list[str]:
    if key.type == "dotted_key":
        return [name for part in key.named_children for name in _names(part)]
    text = key.text.decode()
    return list(tomllib.loads(f"{text} = 0")) if key.type == "quoted_key" else [text]
