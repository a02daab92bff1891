"""What a CEL expression uses, found in the syntax tree that the library's parser made.

The library gives out its tree only as a serialized `ParsedExpr`. The few fields that matter are read here, by
their numbers in https://github.com/google/cel-spec/blob/master/proto/cel/expr/syntax.proto.
"""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

_VARINT, _FIXED_64, _SIZED = 0, 1, 2
_INDEXING = ("_[_]", "_[?_]", "_?._")


class Uses(Struct):
    variables: set[str] = set()
    """The names that no macro binds. `mr` and `facts` count only if used other than to select a field."""
    fields: set[str] = set()
    """The fields of `mr` that are selected by name."""
    facts: set[str] = set()
    """Likewise those of `facts`."""
    teams: set[str] = set()
    """Each TEAM of a `'TEAM' in mr.teams`."""
    any_team: bool = False
    """`mr.teams` is also used in some other way, so any team may matter."""


class _Expr(Struct):
    """A node of the tree. A selection is held as the indexing that it stands for."""

    variable: str = ""
    text: str | None = None
    """The value of a string literal."""
    function: str = ""
    operands: "list[_Expr]" = []

    def field_of(self, variable: str) -> str | None:
        selects = self.function in _INDEXING and self.operands[0].variable == variable
        return self.operands[1].text if selects else None


def uses_of(serialized: bytes) -> Uses:
    """`serialized` is a `google.protobuf.Any` that holds the `ParsedExpr`."""
    uses, waiting = Uses(), [_decode(_Message(serialized).child(2).child(2), frozenset())]
    while waiting:
        node = waiting.pop()
        if node.function == "@in" and node.operands[1].field_of("mr") == "teams" and node.operands[0].text:
            uses.fields.add("teams")
            uses.teams.add(node.operands[0].text)
        elif node.function == "@in" and node.operands[1].variable == "facts" and node.operands[0].text:
            uses.facts.add(node.operands[0].text)
        elif (name := node.field_of("mr")) is not None:
            uses.fields.add(name)
            uses.any_team |= name == "teams"
        elif (name := node.field_of("facts")) is not None:
            uses.facts.add(name)
        elif node.variable:
            uses.variables.add(node.variable)
        else:
            waiting += node.operands
    uses.any_team |= "mr" in uses.variables
    return uses


def _decode(expr: "_Message", bound: frozenset[str]) -> _Expr:
    def each(message: _Message, *numbers: int, within: frozenset[str] = bound) -> list[_Expr]:
        return [_decode(child, within) for child in message.children(*numbers)]

    constant, identifier, selection, call, items, entries, loop = map(expr.child, range(3, 10))
    if constant:
        return _Expr(text=constant.text(6) if 6 in constant else None)
    if identifier:
        name = identifier.text(1)  # A leading dot reaches past a macro's variable of the same name.
        return _Expr(variable="" if name in bound else name.removeprefix("."))
    if selection:
        return _Expr(function="_[_]", operands=[*each(selection, 1), _Expr(text=selection.text(2))])
    if call:
        return _Expr(function=call.text(2), operands=each(call, 1, 3))
    if loop:
        # Its range and first value are outside the loop, and its result sees only the accumulator.
        after = bound | {loop.text(3)}
        inside = after | {loop.text(1), loop.text(8)}
        return _Expr(
            operands=each(loop, 2, 4) + each(loop, 5, 6, within=inside) + each(loop, 7, within=after)
        )
    keys_and_values = [part for entry in entries.children(2) for part in each(entry, 3, 4)]
    return _Expr(operands=each(items, 1) + keys_and_values)


class _Message(dict[int, list[bytes]]):
    """The strings and nested messages of a protocol buffer, by field number."""

    def __init__(self, data: bytes) -> None:
        rest = iter(data)
        while tag := _varint(rest):
            number, wire_type = divmod(tag, 8)
            if wire_type == _VARINT:
                _varint(rest)
                continue
            size = _varint(rest) if wire_type == _SIZED else 8 if wire_type == _FIXED_64 else 4
            self.setdefault(number, []).append(bytes(islice(rest, size)))

    def children(self, *numbers: int) -> "list[_Message]":
        return [_Message(data) for number in numbers for data in self.get(number, ())]

    def child(self, number: int) -> "_Message":
        return _Message(b"".join(self.get(number, ())))

    def text(self, number: int) -> str:
        return b"".join(self.get(number, ())).decode()


def _varint(rest: Iterator[int]) -> int:
    """Zero at the end of the input."""
    value = 0
    for at, byte in enumerate(rest):
        value |= (byte & 0x7F) << 7 * at
        if byte < 0x80:
            break
    return value
