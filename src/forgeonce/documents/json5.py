"""JSON5. pyjson5 decides what is valid and decodes text; a scan adds lines, duplicates and exact numbers."""

import re
from collections.abc import Iterator
from decimal import Decimal

from forgeonce.documents.comments import Span
from forgeonce.documents.json import build
from forgeonce.documents.tree import MAX_DEPTH, Node, Unreadable, number, refuse_disputed, scalar, too_deep
from forgeonce.extras import import_extra

# These end a comment, yet no diff shows a new line there, so they could hide a key.
_DISPUTED = re.compile("[\r\u2028\u2029]")
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*+|/\*.*?\*/)|"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\n{}\[\]]"""
    r"""|[^\s\ufeff{}\[\]:,"'/]++""",
    re.S,
)
_ESCAPE = re.compile(r"\\(?:(U|0[0-9])|.)", re.S)
"""Any escape. The group holds those that pyjson5 reads in its own way."""
_NUMBER = re.compile(
    r"[-+]?(?:(?P<whole>0|[1-9][0-9]*|0[xX][0-9a-fA-F]+)|Infinity|NaN"
    r"|(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
)


def read(text: str) -> list[Node]:
    refuse_disputed(_DISPUTED, text)
    _check(text)
    return [build(_tokens(text), _key, _value)]


def comment_spans(text: str) -> Iterator[Span]:
    return (Span(*found.span()) for found in _TOKEN.finditer(text) if found["comment"])


def _check(text: str) -> None:
    library = import_extra("policy", "pyjson5")
    try:
        library.decode(text, maxdepth=MAX_DEPTH + 1)
    except library.Json5NestingTooDeep:
        raise too_deep() from None
    except library.Json5Exception as error:
        place = re.search(r" near (\d+)", error.message)
        line = text.count("\n", 0, max(0, int(place[1]) - 1)) + 1 if place else None
        raise Unreadable("not valid JSON5", line) from None


def _tokens(text: str) -> Iterator[str]:
    for found in _TOKEN.finditer(text):
        yield from "\n" * found[0].count("\n") if found["comment"] else [found[0]]


def _key(token: str) -> str:
    if token[0] in "\"'":
        return _text(token)
    name = _text(f'"{token}"')
    if name != token and not name.replace("$", "_").isidentifier():
        raise Unreadable(f"the key {token[:80]} needs quotes")
    return name


def _text(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    if odd := next(filter(None, _ESCAPE.findall(token)), None):
        raise Unreadable(f"parsers disagree on the escape \\{odd}")
    text: str = import_extra("policy", "pyjson5").decode(token)
    text.encode()  # Raises for half of a surrogate pair.
    return text


def _value(token: str, line: int) -> Node:
    if token[0] in "\"'":
        return scalar(_text(token), line)
    if not (found := _NUMBER.fullmatch(token)):
        raise Unreadable(f"{token[:80]} is not a number", line)
    size = int(found["whole"], 0) if found["whole"] else Decimal(token.lstrip("+-"))
    return number(size, token[0] == "-", line)
