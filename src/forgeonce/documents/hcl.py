"""HCL, as Terraform and its kin write it, from tree-sitter's syntax tree.

A block goes under its type and labels, in a list even if it is the only one, so that a pointer means the same
however many there are: the `version` in `module "vpc" {...}` is `/module/vpc/0/version`. Where blocks with
and without a further label meet, the numbers of the ones stand beside the labels of the others.

An expression that is not a literal is compared by its exact text, and no rule can read it.

The grammar takes any space for any other, where HashiCorp's parser gives line breaks a meaning. So what lies
between the parts of bodies, lists and objects is checked here, and text is decoded from the source.
"""

import re
import threading
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from forgeonce.documents.comments import Span
from forgeonce.documents.tree import (
    Node,
    Unreadable,
    check_depth,
    check_size,
    duplicate,
    mapping,
    number,
    refuse_disputed,
    scalar,
    sequence,
)
from forgeonce.extras import import_extra

Syntax = Any
"""A node of tree-sitter's."""

_MAX_BYTES = 2**20
"""Less than for other formats, as the syntax tree can take 500 bytes of memory for each byte of text."""
_ONE_TREE = threading.Lock()
"""For the same reason, files that are read in several threads take turns."""

_NAME_OR_EXPONENT = re.compile(rb"[A-Za-z_\x80-\xff][\w\x80-\xff-]*+|[0-9]++([eE][-+]?[0-9]++)?")
_COMMENT_SIGN = re.compile(rb"#|/(?=[/*])")
_HEREDOC_SIGN = re.compile(rb"<(?=<)")
_DISPUTED = re.compile("\r(?!\n)|[\0\ufeff]")
_WITHIN_LINE = re.compile(rb"(?:[ \t]++|/\*(?>.*?\*/))*+", re.S)
_ANY_SPACE = re.compile(rb"(?:[ \t\r\n]++|/\*(?>.*?\*/)|(?:#|//)[^\n]*+)*+", re.S)
_WORDS = {"true": True, "false": False, "null": None}
_NUMBER = re.compile(r"(?P<minus>-?)[ \t]*(?P<size>[0-9]+(?P<fraction>(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?))")
_QUOTED = re.compile(r'"((?:[^"\\\n]++|\\[nrt"\\]|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8})*+)"')
_ESCAPE = re.compile(r"\\(?:u(.{4})|U(.{8})|(.))")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_HEREDOC = re.compile(r"<<(?P<flush>-?)(?P<marker>[^\W\d][\w-]*)\r?\n(?P<body>(?:.*\n)*?)[ \t]*(?P=marker)")
_TEMPLATE = re.compile(r"(?<![$%])(?:\$(\$\{)|%(%\{))(?![$%])|[$%]\{")
"""The start of an interpolation or a directive, or in a group, what a plain escape of one stands for."""


def read(text: str) -> list[Node]:
    refuse_disputed(_DISPUTED, text)
    source = text.encode()
    check_size(len(source), _MAX_BYTES)
    with _ONE_TREE:
        return [_Reader(source).file(_parse(source))]


def comment_spans(text: str) -> Iterator[Span]:
    source = text.encode()
    with _ONE_TREE:
        ranges = [each.byte_range for each in _find(_parse(source), "comment", source, _COMMENT_SIGN)]
    offset = done = 0  # The same place, counted in characters and in bytes.
    for first, last in ranges:
        start = offset + len(source[done:first].decode())
        offset, done = start + len(source[first:last].decode()), last
        yield Span(start, offset)


def _language() -> Any:
    return import_extra("policy", "tree_sitter").Language(
        import_extra("policy", "tree_sitter_hcl").language()
    )


def _parse(source: bytes) -> Syntax:
    """The grammar lacks numbers such as `1e3`, so it is shown `111`. Take no text from the tree's nodes."""
    shown = _NAME_OR_EXPONENT.sub(lambda found: b"1" * len(found[0]) if found[1] else found[0], source)
    return import_extra("policy", "tree_sitter").Parser(_language()).parse(shown).root_node


def _find(root: Syntax, kind: str, source: bytes, sign: re.Pattern[bytes]) -> Iterator[Syntax]:
    """Each node of this kind, in the order of the text. Only nodes that hold a `sign` are looked into."""
    signs, cursor = [found.start() for found in sign.finditer(source)], root.walk()
    while True:
        node = cursor.node
        if node.type == kind:
            yield node
        holds_a_sign = bisect_left(signs, node.start_byte) < bisect_left(signs, node.end_byte)
        if not (holds_a_sign and cursor.goto_first_child()):
            while not cursor.goto_next_sibling():
                if not cursor.goto_parent():
                    return


def _malformed(node: Syntax) -> Unreadable:
    while not node.is_error and (inner := next((each for each in node.children if each.has_error), None)):
        node = inner
    return Unreadable("not valid HCL", _line(node))


def _line(node: Syntax) -> int:
    return int(node.start_point[0]) + 1


def _parts(node: Syntax) -> list[Syntax]:
    """A node's children without comments, and with a body's in place of the body."""
    found = []
    for child in node.children:
        if child.type != "comment":
            found += _parts(child) if child.type == "body" else [child]
    return found


class _Block(NamedTuple):
    address: list[str]
    """Its type and its labels."""
    body: Node


class _Reader:
    """Makes nodes of a syntax tree, and checks what the grammar does not."""

    def __init__(self, source: bytes) -> None:
        self._source = source

    def file(self, root: Syntax) -> Node:
        if root.has_error:
            raise _malformed(root)
        items = _parts(root)
        for heredoc in _find(root, "heredoc_template", self._source, _HEREDOC_SIGN):
            self._check_heredoc(heredoc)
        self._check_lines(items, broken=True)
        start, end = (items[0].start_byte, items[-1].end_byte) if items else (0, 0)
        if not (_ANY_SPACE.fullmatch(self._source, 0, start) and _ANY_SPACE.fullmatch(self._source, end)):
            raise Unreadable("not valid HCL: it starts or ends with an unusual space")
        return self._body(items, 1, 1)

    def _text(self, node: Syntax) -> str:
        return self._source[node.start_byte : node.end_byte].decode()

    def _breaks(self, one: Syntax, other: Syntax) -> bool:
        """Whether a line ends between two neighbours."""
        if _WITHIN_LINE.fullmatch(self._source, one.end_byte, other.start_byte):
            return False
        if _ANY_SPACE.fullmatch(self._source, one.end_byte, other.start_byte):
            return True
        raise Unreadable("not valid HCL: only spaces and tabs may be used as space", _line(other))

    def _check_lines(self, parts: Sequence[Syntax], *, broken: bool) -> None:
        for one, other in pairwise(parts):
            if self._breaks(one, other) != broken:
                raise Unreadable(
                    f"not valid HCL: a line {'must' if broken else 'cannot'} end here", _line(other)
                )

    def _check_heredoc(self, node: Syntax) -> None:
        """It must end at the first line that holds only its marker, and nothing may follow on that line."""
        found = _HEREDOC.fullmatch(self._text(node))
        ends_early = found and found["marker"] in map(str.strip, found["body"].split("\n"))
        if not found or ends_early or not self._source.startswith((b"\n", b"\r\n"), node.end_byte):
            raise Unreadable("a heredoc must end with its marker on a line of its own", _line(node))

    def _body(self, items: Sequence[Syntax], line: int, depth: int) -> Node:
        fields: dict[str, Node] = {}
        blocks, order, seen = [], [], Counter[str]()
        for item in items:
            if item.type == "block":
                blocks.append(block := self._block(item, depth))
                seen[address := repr(block.address)] += 1
                order.append(f"{address} {seen[address]}")
            elif item.type == "attribute":
                name, *_, value = parts = _parts(item)
                self._check_lines(parts, broken=False)
                _put(fields, self._text(name), self._value(value, depth + 1))
            else:
                raise Unreadable("not valid HCL: expected an attribute or a block", _line(item))
        for name, node in _grouped(blocks, 0).items():
            _put(fields, name, node)
        body = mapping(_by_line(fields), line, "block" if depth > 1 else "mapping")
        return replace(body, order=tuple(order))

    def _block(self, node: Syntax, depth: int) -> _Block:
        parts = _parts(node)
        brace = next(at for at, part in enumerate(parts) if part.type == "block_start")
        header, items = parts[:brace], parts[brace + 1 : -1]
        depth += len(header) + 1
        check_depth(depth, _line(node))
        self._check_lines(parts[: brace + 1], broken=False)
        # Either the block is on one line and holds at most an attribute, or each part has its own line.
        may_be_one_line = [item.type for item in items] in ([], ["attribute"])
        is_one_line = may_be_one_line and not self._breaks(parts[brace], parts[brace + 1])
        self._check_lines(parts[brace:], broken=not is_one_line)
        return _Block(list(map(self._label, header)), self._body(items, _line(node), depth))

    def _label(self, node: Syntax) -> str:
        text = self._text(node)
        if (label := text if node.type == "identifier" else _quoted(text)) is None:
            raise Unreadable("a block's label is not plain text", _line(node))
        return label

    def _value(self, node: Syntax, depth: int) -> Node:
        line, inner = _line(node), node
        check_depth(depth, line)
        while inner.type in ("expression", "collection_value") and inner.child_count == 1:
            inner = inner.child(0)
        if inner.type == "tuple":
            return self._list(inner, depth)
        if inner.type == "object" and (found := self._object(inner, depth)):
            return found
        text = self._text(node)
        return _literal(text, line) or Node(f"${{{text}}}", f"expression {text}", line, evaluable=False)

    def _list(self, node: Syntax, depth: int) -> Node:
        parts = _parts(node)
        for one, other in pairwise(parts):
            self._breaks(one, other)
        return sequence(
            [self._value(each, depth + 1) for each in parts if each.type == "expression"], _line(node)
        )

    def _object(self, node: Syntax, depth: int) -> Node | None:
        """None if a key is computed, since it may be the same as any other."""
        parts = _parts(node)
        for one, other in pairwise(parts):
            if one.type == "object_elem" and other.type != "object_end":
                self._check_lines([one, other], broken=other.type == "object_elem")
            else:
                self._breaks(one, other)
        entries = [_parts(part) for part in parts if part.type == "object_elem"]
        fields: dict[str, Node] = {}
        for entry in entries:
            self._check_lines(entry, broken=False)
        names = [_key(self._text(entry[0])) for entry in entries]
        for name, entry in zip(names, entries, strict=True):
            if name is None:
                return None
            _put(fields, name, self._value(entry[-1], depth + 1))
        return mapping(fields, _line(node))


def _put(fields: dict[str, Node], name: str, node: Node) -> None:
    if name in fields:
        raise duplicate(name, max(node.line, fields[name].line))
    fields[name] = node


def _by_line(fields: dict[str, Node]) -> dict[str, Node]:
    return dict(sorted(fields.items(), key=lambda field: field[1].line))


def _grouped(blocks: Sequence[_Block], step: int) -> dict[str, Node]:
    """Blocks that agree in their addresses up to `step`, by the name at that step."""
    groups: dict[str, list[_Block]] = {}
    for block in blocks:
        groups.setdefault(block.address[step], []).append(block)
    found = {}
    for name, group in groups.items():
        line = group[0].body.line
        labelled = [block for block in group if len(block.address) > step + 1]
        bodies = [block.body for block in group if len(block.address) == step + 1]
        if labelled:
            fields = _grouped(labelled, step + 1)
            for at, body in enumerate(bodies):
                _put(fields, str(at), body)
            found[name] = mapping(_by_line(fields), line)
        else:
            found[name] = sequence(bodies, line)
    return found


def _key(text: str) -> str | None:
    is_bare = text.replace("-", "_").isidentifier() and text[0] != "-"
    name = text if is_bare or re.fullmatch("0|[1-9][0-9]{0,17}", text) else _quoted(text)
    return name and unicodedata.normalize("NFC", name)


def _literal(text: str, line: int) -> Node | None:
    if text in _WORDS:
        return scalar(_WORDS[text], line)
    if found := _NUMBER.fullmatch(text):
        return number((Decimal if found["fraction"] else int)(found["size"]), bool(found["minus"]), line)
    value = _heredoc(text) if text.startswith("<<") else _quoted(text)
    return None if value is None else scalar(unicodedata.normalize("NFC", value), line)


def _quoted(text: str) -> str | None:
    found = _QUOTED.fullmatch(text)
    if not found or (plain := _untemplated(found[1])) is None:
        return None
    value = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[3]) or chr(int(escape[0][2:], 16)), plain)
    value.encode()  # Raises for a surrogate.
    return value


def _heredoc(text: str) -> str | None:
    found = _HEREDOC.fullmatch(text)
    if not found or (body := _untemplated(found["body"])) is None:
        return None
    if not found["flush"]:
        return body
    lines = body.split("\n")
    indents = [line[: len(line) - len(line.lstrip())] for line in lines if line.strip()]
    if re.search(r"[^\S \t\r\n]", body):
        return None  # Parsers count other kinds of space differently.
    least = min(map(len, indents), default=0)
    return "\n".join(line[least:] if line.strip() else line for line in lines)


def _untemplated(text: str) -> str | None:
    """None if the text is a template."""
    if not all(found.lastindex for found in _TEMPLATE.finditer(text)):
        return None
    return _TEMPLATE.sub(lambda found: found[1] or found[2], text)
