"""YAML 1.2 with merge keys, built from libyaml's events.

The program that finally reads a file may follow YAML 1.1. So whatever the two versions read differently is
either refused or kept in the node's form, where editing it counts as a change.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import yaml
from msgspec.structs import replace

from forgeonce.documents.comments import Span
from forgeonce.documents.tree import (
    Node,
    Unreadable,
    check_depth,
    duplicate,
    mapping,
    refuse_disputed,
    scalar,
    sequence,
)

MAX_EXPANSION = 100
"""How many times its own size a file may grow through aliases, where a node counts as `_NODE` bytes."""
_MAX_EXPANDED = 32 * 2**20
_NODE = 32

_CORE = "tag:yaml.org,2002:"
_MERGE = Node("<<", "merge key", 0)
# Line breaks to some parsers and not to others, so they could hide a key in a comment. Likewise a late BOM.
_DISPUTED = re.compile("[\r\x85\u2028\u2029\ufeff]")
_TYPES = re.compile(
    r"(?P<null>~|null|Null|NULL|)|(?P<bool>true|True|TRUE|false|False|FALSE)"
    r"|(?P<int>[-+]?(?:0|[1-9][0-9]*)|0o[0-7]+|0x[0-9a-fA-F]+)|(?P<padded>[-+]?0[0-9]+)"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<special>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_HINTS = {
    "\t": "is the tab near here meant as a space?",
    "\xa0": "is the no-break space near here meant as a space?",
    r"[-:\[,] ?\*[*./]|: \{\w++\}": "text that starts with * or { needs quotes",
}
_COMMENT = re.compile("#.*")
_BLOCK_HEADER = re.compile(r"[|>][-+0-9 \t]*+(#.*)")
_OLD_TYPES = yaml.resolver.Resolver.yaml_implicit_resolvers
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def read(text: str) -> list[Node]:
    refuse_disputed(_DISPUTED, text)
    try:
        return _Builder(text).documents()
    except yaml.MarkedYAMLError as error:
        raise _malformed(error, text) from None
    except yaml.YAMLError as error:
        raise Unreadable(str(error).partition("\n")[0]) from None


def comment_spans(text: str) -> Iterator[Span]:
    """The scanner drops comments. They lie between its tokens, or on a block scalar's first line."""
    tokens: Iterator[Any] = yaml.scan(text, _Loader)
    done = 0
    for token in tokens:
        start = token.start_mark.index
        yield from (Span(*found.span()) for found in _COMMENT.finditer(text, done, start))
        if isinstance(token, yaml.ScalarToken) and (header := _BLOCK_HEADER.match(text, start)):
            yield Span(*header.span(1))
        done = max(done, token.end_mark.index)


def _malformed(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    """libyaml does not name the usual slips, and may stumble a line after one."""
    if not error.problem_mark:
        return Unreadable(str(error.problem))
    line = error.problem_mark.line + 1
    near = "".join(text.split("\n")[max(0, line - 2) : line])
    hints = (f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, near))
    return Unreadable(f"{error.problem}{next(hints, '')}", line)


class _Anchor(NamedTuple):
    node: Node
    size: int
    height: int


class _Builder:
    """Makes nodes of events. An alias shares its anchor's node, and counts in full towards the limits."""

    def __init__(self, text: str) -> None:
        self._next: Any = _Loader(text).get_event
        self._anchors: dict[str, _Anchor] = {}
        self._limit = min(_MAX_EXPANDED, MAX_EXPANSION * (len(text) + 1024))
        self._size = self._deepest = 0

    def documents(self) -> list[Node]:
        found = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.DocumentStartEvent):
                if event.version not in (None, (1, 2)):
                    raise Unreadable("the %YAML directive names a version other than 1.2", _line(event))
                self._anchors.clear()
                found.append(self._node(self._next(), 1))
        return found or [scalar(None, 1)]

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Unreadable(f"*{event.anchor!s:.80} names no finished anchor", _line(event))
            anchor = self._anchors[event.anchor]
            self._grow(anchor.size, depth + anchor.height, event)
            return anchor.node
        if event.anchor is None:
            return self._build(event, depth)
        self._anchors.pop(event.anchor, None)
        size, deepest, self._deepest = self._size, self._deepest, depth
        node = self._build(event, depth)
        self._anchors[event.anchor] = _Anchor(node, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return node

    def _grow(self, size: int, depth: int, event: Any) -> None:
        self._size += size
        if self._size > self._limit:
            raise Unreadable("too large once its aliases are expanded", _line(event))
        if depth > self._deepest:
            check_depth(depth, _line(event))
            self._deepest = depth

    def _build(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.ScalarEvent):
            self._grow(_NODE + len(event.value), depth, event)
            return _scalar(event)
        self._grow(_NODE, depth, event)
        tag = "" if event.tag in (None, "!", _CORE + "map", _CORE + "seq") else f" {event.tag}"
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(_line(event), tag, depth)
        items = []
        while not isinstance(item := self._next(), yaml.SequenceEndEvent):
            node = self._node(item, depth + 1)
            items.append(replace(node, line=_line(item)) if isinstance(item, yaml.AliasEvent) else node)
        return sequence(items, _line(event), "list" + tag)

    def _mapping(self, start: int, tag: str, depth: int) -> Node:
        fields: dict[str, Node] = {}
        inherited: dict[str, Node] | None = None
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            line = _line(event)
            key, value = self._node(event, depth + 1), self._node(self._next(), depth + 1)
            if key is _MERGE:
                if inherited is not None:
                    raise duplicate("<<", line)
                inherited = _inherited(value, line)
                if clash := inherited.keys() & fields.keys():
                    raise Unreadable(f"parsers disagree on {min(clash)[:80]!r} when << follows it", line)
                continue
            name = _name(key, line)
            if name in fields:
                raise duplicate(name, line)
            if key.form != f"text {name}":
                value = replace(value, form=f"under {key.form!r} {value.form}")
            fields[name] = value if value.line == line else replace(value, line=line)
        if inherited is None:
            return mapping(fields, start, "mapping" + tag)
        return mapping(inherited | fields, start, "merged mapping" + tag)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _name(key: Node, line: int) -> str:
    if isinstance(key.value, dict | list):
        raise Unreadable("a key is not a simple value", line)
    if isinstance(key.value, str):
        return key.value
    return "null" if key.value is None else str(key.value).lower()


def _inherited(value: Node, line: int) -> dict[str, Node]:
    fields: dict[str, Node] = {}
    for source in reversed(value.children) if isinstance(value.children, list) else [value]:
        if not isinstance(source.children, dict):
            raise Unreadable("<< needs a mapping or a list of mappings", line)
        fields |= source.children
    return fields


def _scalar(event: Any) -> Node:
    text, tag, line = event.value, event.tag, _line(event)
    if tag is None:
        return scalar(text, line) if event.style else _plain(text, line)
    if tag == _CORE + "str":
        return scalar(text, line)
    if tag == _CORE + "merge":
        return _MERGE
    # A tag may stand for anything, so a rule sees {tag: text}, which passes no test meant for a plain value.
    return Node({tag: text}, f"tagged {tag!r} {bool(event.style)} {text}", line, None, "\0" not in tag + text)


def _plain(text: str, line: int) -> Node:
    if text == "<<":
        return _MERGE
    kind = (found := _TYPES.fullmatch(text)) and found.lastgroup
    if kind == "null":
        return scalar(None, line)
    if kind == "bool":
        return scalar(text[0] in "tT", line)
    if kind == "special":
        return scalar(Decimal(text.replace(".", "")), line)
    # 012 is twelve in 1.2 and ten in 1.1, so it stays text, on which no numeric bound holds.
    node = scalar(int(text, 0) if kind == "int" else Decimal(text) if kind == "float" else text, line)
    old_kind = next((tag for tag, form in _OLD_TYPES.get(text[0], ()) if form.match(text)), None)
    if old_kind != (kind and _CORE + kind) or text in ("y", "Y", "n", "N"):
        return replace(node, form=f"unquoted {text}")
    return node
