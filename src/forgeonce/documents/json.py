"""JSON. The standard library decides what is valid; a scan of the valid text adds lines and duplicates."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from forgeonce.documents.tree import Node, Unreadable, check_depth, duplicate, mapping, scalar, sequence

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*+"|[\n{}\[\]]|[-+.\w]+')
_WORDS = {"true": True, "false": False, "null": None}


def read(text: str) -> list[Node]:
    try:
        json.loads(text, parse_constant=_refuse)
    except json.JSONDecodeError as error:
        raise Unreadable(error.msg, error.lineno) from None
    tokens = _tokens(text)
    return [_node(*next(tokens), tokens, 1)]


def _refuse(word: str) -> None:
    raise Unreadable(f"{word} is not JSON")


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for token in _TOKEN.findall(text):
        if token == "\n":
            line += 1
        else:
            yield token, line


def _node(token: str, line: int, rest: Iterator[tuple[str, int]], depth: int) -> Node:
    check_depth(depth, line)
    if token == "{":
        fields: dict[str, Node] = {}
        while (name := next(rest))[0] != "}":
            if (key := _text(name[0])) in fields:
                raise duplicate(key, name[1])
            fields[key] = _node(*next(rest), rest, depth + 1)
        return mapping(fields, line)
    if token == "[":
        items = []
        while (item := next(rest))[0] != "]":
            items.append(_node(*item, rest, depth + 1))
        return sequence(items, line)
    if token[0] == '"':
        return scalar(_text(token), line)
    if token in _WORDS:
        return scalar(_WORDS[token], line)
    return scalar(int(token) if token.lstrip("-").isdecimal() else Decimal(token), line)


def _text(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    text: str = json.loads(token)
    text.encode()  # Raises for half of a surrogate pair.
    return text
