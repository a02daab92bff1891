"""The shape of a file, told from its indentation. Markers store hashes of this, so it must not change.

1  class Cart:                       scope: Cart
2      def save(self):               scope: Cart, save
3          if self.items:            scope: Cart, save. Control flow opens no scope,
4              print(self.items)     so wrapping code in an `if` or a `try` leaves it where it was.
"""

import heapq
import re
from bisect import bisect_right
from collections import Counter
from functools import cached_property, lru_cache
from zlib import crc32

from msgspec import Struct

EDGE = 0
"""Stands for the start or the end of a scope, among the hashes of lines."""
_SAMPLE = 12
"""How many lines a `Sample` has."""

_STYLE, _QUOTES = b" \t\r\f,;()\\", bytes.maketrans(b"'", b'"')
_has_word = re.compile(rb"[\w\x80-\xff]").search
_DEFINITION = re.compile(
    r"(?:\w+(?:\(\w+\))? +){0,4}(?:def|class|function\*?|func|fn|fun|sub|impl|struct|enum|trait|interface"
    r"|module|namespace) +(?:\([^()]*\) *)?[\w$.]+"
)
_CONTROL = re.compile(
    r"(?:async +)?(?:if|elif|else|unless|for|foreach|while|until|do|loop|try|except|catch|finally|with|switch"
    r"|match|case|default|return)\b"
)
_OPENS_A_BLOCK = re.compile(r"(?:[\w)>\]] *\{|[\w)\]\"']:|\bdo(?: *\|[^|]*\|)?)\Z")
_NAME = re.compile(r"""[^(={]*(?:\( *(?P<quote>["'`]).*?(?P=quote))?""")  # `save`, or `it("saves"`
_NO_STATEMENT = (")", "]", "}", "#", "//", "/*", "*")
"""Closing brackets and comments may stand at any depth, and end no scope."""
_HEADER_LENGTH = 300

_TOKEN = re.compile(
    r"""
      "(?:[^"\\]|\\.){0,500}+" | '(?:[^'\\]|\\.){0,500}+'
    | \b(?:and|assert|async|await|case|del|elif|else|for|if|import|in|or|return|while|with|yield)\b
    | \w+(?:[ ]*\()?  # A call's bracket means something. So does one that groups a sum or is negated.
    | [-*/!][ ]*\( | \)(?=[ ]*[*/(])
    | [^\s,;()\\]
    """,
    re.X,
)
_SPACE_BEFORE_BRACKET = re.compile(r"(?<! ) +\((?=\0|\Z)")


def small_hash(data: bytes, start: int = 0) -> int:
    """24 bits, and never `EDGE`."""
    return crc32(data, start) >> 8 or 1


def without_style(text: str) -> bytes:
    """Rougher than `code_of`, and far cheaper: it also drops spaces between words, and every `(` and `)`."""
    return text.encode(errors="replace").translate(_QUOTES, _STYLE)


@lru_cache(maxsize=256)
def code_of(line: str) -> str:
    """A line's tokens, less what formatters change: spaces, quotes, commas, semicolons and bare brackets."""
    tokens = "\0".join(_TOKEN.findall(line))
    if "\\" in tokens:
        tokens = tokens.replace("\\'", "'").replace('\\"', '"')
    if " (" in tokens:
        tokens = _SPACE_BEFORE_BRACKET.sub("(", tokens)
    return tokens.replace("'", '"') + "\0" if tokens else ""


class Scope(Struct, gc=False):
    """A function, a class or the like. Positions count the lines that have a word in them."""

    name: int
    """The hash of its own name and of those around it. 0 for the top of the file."""
    start: int
    """The first position after its header."""
    end: int
    content: int = 0


class Sample(Struct, frozen=True, gc=False):
    """A few of a file's lines, chosen by their hashes, by which to know the file under another name."""

    lines: tuple[int, ...]
    size: int
    """How many different lines it has."""


class Outline:
    """One version of one file. Line numbers count from 1."""

    def __init__(self, text: str) -> None:
        text = text.removeprefix("\ufeff")
        self.lines = text.split("\n")
        squeezed = without_style(text).split(b"\n")
        # By position, which counts only the lines that have a word: each one's number, bare text and hash.
        self._numbers: list[int] = []
        self._squeezed: list[bytes] = []
        last = ""
        for number, (line, bare) in enumerate(zip(self.lines, squeezed, strict=True), 1):
            if line != last and _has_word(bare):  # A run of equal lines is one, so twins share neighbours.
                self._numbers.append(number)
                self._squeezed.append(bare)
                last = line
        self._hashes = [crc32(bare) >> 8 or 1 for bare in self._squeezed]  # `small_hash`, without a call.
        self._top = Scope(0, 0, len(self._numbers))
        self._scopes = self._find_scopes()

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    @cached_property
    def hashes(self) -> set[int]:
        return set(self._hashes)

    @cached_property
    def sample(self) -> Sample:
        return Sample(tuple(heapq.nsmallest(_SAMPLE, self.hashes)), len(self.hashes))

    @cached_property
    def content(self) -> int:
        return small_hash(b"".join(self._squeezed))

    @cached_property
    def shared_names(self) -> set[int]:
        """The names that several scopes have, as overloads do."""
        names = Counter(name for name, _ in {(scope.name, scope.start) for scope in self._scopes})
        return {name for name, count in names.items() if count > 1}

    def around(self, number: int, count: int) -> tuple[Scope, tuple[int, ...], tuple[int, ...]]:
        """A line's scope, and the hashes of up to `count` lines of that scope above it and below it.

        Each list starts with the nearest line, and ends in `EDGE` if the scope ends first.
        """
        after = bisect_right(self._numbers, number)
        is_counted = after > 0 and self.lines[self._numbers[after - 1] - 1] == self.line(number)
        scope = self._scopes[after - 1] if after else self._top
        before, hashes = max(after - is_counted, scope.start), self._hashes
        above = hashes[max(before - count, scope.start) : before]
        below = hashes[after : min(after + count, scope.end)]
        above.reverse()
        return scope, (*above, EDGE)[:count], (*below, EDGE)[:count]

    def _find_scopes(self) -> list[Scope]:
        """The innermost scope at each position. A header belongs to the scope that it opens."""
        found: list[Scope] = []
        open_scopes = [(-1, self._top)]  # Each with the depth of its header.
        # The last statement. It proves to be a header if the next one is deeper.
        header, header_at, header_depth = "", 0, 2**62
        for at, number in enumerate(self._numbers):
            line = self.lines[number - 1]
            text = line.lstrip()
            depth = len(line) - len(text)
            if text.startswith(_NO_STATEMENT):
                found.append(open_scopes[-1][1])
                continue
            if depth > header_depth and (name := self._name(header, self._numbers[header_at])):
                scope = Scope(small_hash(name, open_scopes[-1][1].name), header_at + 1, at)
                open_scopes.append((header_depth, scope))
                found[header_at:] = [scope] * (at - header_at)
            while depth <= open_scopes[-1][0]:
                self._close(open_scopes.pop()[1], header_at + 1)
                # The comments since the scope's last statement are about what follows it.
                found[header_at + 1 :] = [open_scopes[-1][1]] * (at - header_at - 1)
            header, header_at, header_depth = text, at, depth
            found.append(open_scopes[-1][1])
        for _, scope in open_scopes[1:]:
            self._close(scope, header_at + 1)
        return found

    def _close(self, scope: Scope, end: int) -> None:
        """A body of one line could be anyone's, so then the header is part of the content."""
        scope.end = end
        first = scope.start - (scope.end - scope.start < 2)
        scope.content = small_hash(b"".join(self._squeezed[first : scope.end]))

    def _name(self, header: str, number: int) -> bytes:
        """The name of the scope that a line opens, given that deeper lines follow it. Empty if none."""
        header = header[:_HEADER_LENGTH].rstrip()
        if _CONTROL.match(header):
            return b""
        found = _DEFINITION.match(header)
        if not found and (_OPENS_A_BLOCK.search(header) or self.line(number + 1).strip() == "{"):
            found = _NAME.match(header)
        return without_style(found[0]) if found else b""
