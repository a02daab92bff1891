"""JSON. The standard library decides what is valid; a scan of the valid text adds lines and duplicates."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from forgeonce.documents.tree import Node, Unreadable, check_depth, duplicate, mapping, scalar, sequence

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*+"|[\n{}\[\]]|[-+.\w]+')
_WORDS = {"true": True, "false": False, "null": None}


def read(text: str) -> list[Node]:
    try:
        json.loads(text, parse_constant=_refuse)
    except json.JSONDecodeError as error:
        raise Unreadable(error.msg, error.lineno) from None
    return [build(_TOKEN.findall(text), _text, _value)]


def _refuse(word: str) -> None:
    raise Unreadable(f"{word} is not JSON")


def build(tokens: Iterable[str], key: Callable[[str], str], value: Callable[[str, int], Node]) -> Node:
    """The tree of a valid text, from its brackets, keys, simple values and line breaks. JSON5 shares it."""
    rest = _with_lines(tokens)

    def node(token: str, line: int, depth: int) -> Node:
        check_depth(depth, line)
        if token == "{":
            fields: dict[str, Node] = {}
            while (name := next(rest)).text != "}":
                if (text := key(name.text)) in fields:
                    raise duplicate(text, name.line)
                fields[text] = node(*next(rest), depth + 1)
            return mapping(fields, line)
        if token == "[":
            items = []
            while (item := next(rest)).text != "]":
                items.append(node(*item, depth + 1))
            return sequence(items, line)
        return scalar(_WORDS[token], line) if token in _WORDS else value(token, line)

    return node(*next(rest), 1)


class _Token(NamedTuple):
    text: str
    line: int


def _with_lines(tokens: Iterable[str]) -> Iterator[_Token]:
    line = 1
    for token in tokens:
        if token != "\n":
            yield _Token(token, line)
        line += token.count("\n")


def _value(token: str, line: int) -> Node:
    if token[0] == '"':
        return scalar(_text(token), line)
    return scalar(int(token) if token.lstrip("-").isdecimal() else Decimal(token), line)


def _text(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    text: str = json.loads(token)
    text.encode()  # Raises for half of a surrogate pair.
    return text
