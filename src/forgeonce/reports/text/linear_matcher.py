"""Matches a user's pattern against a line, in time that grows no faster than the line.

`re` tries every way to share a line among a pattern's repeats. For `.+: .+: .+: line` and a line with a
thousand colons, that is a billion ways. So `Matcher` first counts the ways. Where they are few, as on nearly
every line, `re` does the work. Otherwise it walks the pattern as a graph, in the same order as `re`, and
never comes to the same step at the same position twice.

Only the syntax that `vimpattern` writes is understood.
"""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from math import prod

from msgspec import Struct

_FEW_WAYS = 2000
_MAX_STEPS = 20_000

_TOKEN = re.compile(
    r"""
      \(\?-i:\[[^\]]*\]\) | \[\^?\]?(?:\\.|[^\]\\])*\]  # a set of characters
    | \(\?(?:P<\w>|<?[=!]|:)                            # the start of a group
    | (?:[*+?]|\{\d*,?\d*\})[?+]?                       # a repeat
    | \\x.. | \\. | .
    """,
    re.X | re.S,
)
_REPEAT = re.compile(r"(?P<sign>[*+?]|\{(?P<least>\d*)(?P<comma>,?)(?P<most>\d*)\})(?P<manner>[?+]?)")
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_PUNCTUATION = re.compile(r"\\(\W)|([^\w.])")  # `\(` or `:`


class _Part(Struct):
    """One character or one look around, unless it is a group, which has `branches`."""

    source: str
    branches: "list[list[_Part]] | None" = None
    field: str | None = None
    least: int = 1
    most: int | None = 1
    lazy: bool = False


class _Step(Struct, eq=False):
    then: "list[_Step]"
    """The steps that may follow, best first. The last step has none."""
    test: re.Pattern[str] | None = None
    field: str | None = None
    """The field that starts or ends here."""


class Matcher:
    """One pattern, compiled both for `re` and as a graph of steps."""

    def __init__(self, source: str, flags: int) -> None:
        self._regex = re.compile(source, flags)
        self._steps = 0
        whole = _Part(source, _branches(iter(_TOKEN.findall(source))))
        self._first = self._once(whole, _Step([]))
        self._repeats_a_group = any(part.branches and part.most != 1 for part in _within(whole))
        self._stops = list(self._ambiguous(whole))

    def fields(self, line: str) -> dict[str, str] | None:
        """The named groups that took part, if the whole line matches."""
        if self._repeats_a_group or (len(self._stops) > 1 and self._ways(line) > _FEW_WAYS):
            return self.walk(line)
        if not (match := self._regex.fullmatch(line)):
            return None
        return {name: value for name, value in match.groupdict().items() if value is not None}

    def walk(self, line: str) -> dict[str, str] | None:
        """As `fields`, without the short cut."""
        seen: set[tuple[_Step, int]] = set()
        waiting: list[tuple[_Step, int, dict[str, tuple[int, ...]]]] = [(self._first, 0, {})]
        while waiting:
            step, at, edges = waiting.pop()
            if (step, at) in seen:
                continue
            seen.add((step, at))
            if step.test:
                if not (match := step.test.match(line, at)):
                    continue
                at = match.end()
            elif step.field:
                edges = edges | {step.field: (*edges.get(step.field, ())[-1:], at)}
            elif not step.then and at == len(line):
                return {name: line[start:end] for name, (start, end) in edges.items()}
            waiting += [(following, at, edges) for following in reversed(step.then)]
        return None

    def _ways(self, line: str) -> int:
        return prod(line.count(stop) + 1 for stop in self._stops)

    def _ambiguous(self, whole: _Part) -> Iterator[str]:
        """For each repeat that could end in several places, the character that marks them. Empty if any."""
        parts = [part for part in _within(whole) if not part.branches]
        in_one_row = all(
            not part.branches or (len(part.branches) == 1 and part.least == 1) for part in _within(whole)
        )
        for part, following in zip_longest(parts, parts[1:]):
            if part.most in (1, part.least) or not following:
                continue
            mark = _PUNCTUATION.fullmatch(following.source) if in_one_row and following.least else None
            stop = mark[1] or mark[2] if mark else ""
            if not stop or re.match(part.source, stop, self._regex.flags):
                yield stop

    def _repeated(self, part: _Part, then: _Step) -> _Step:
        """The graph is built from its end, so each piece is given the step that follows it."""
        order = -1 if part.lazy else 1
        first = then
        if part.most is None:
            first = _Step([])
            first.then = [self._once(part, first), then][::order]
        else:
            for _ in range(part.most - part.least):
                first = _Step([self._once(part, first), then][::order])
        for _ in range(part.least):
            first = self._once(part, first)
        return first

    def _once(self, part: _Part, then: _Step) -> _Step:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise ValueError("its counted repeats are too large")
        if not part.branches:
            return _Step([then], test=re.compile(part.source, self._regex.flags))
        end, starts = _Step([then], field=part.field), []
        for branch in part.branches:
            first = end
            for inner in reversed(branch):
                first = self._repeated(inner, first)
            starts.append(first)
        return _Step(starts, field=part.field)


def _within(part: _Part) -> Iterator[_Part]:
    yield part
    for inner in chain.from_iterable(part.branches or ()):
        yield from _within(inner)


def _branches(tokens: Iterator[str], read: list[str] | None = None) -> list[list[_Part]]:
    """The alternatives up to the end of the group. `read` gains the tokens that make them up."""
    read = [] if read is None else read
    branches: list[list[_Part]] = [[]]
    for token in tokens:
        read.append(token)
        if token == ")":
            break
        if token == "|":
            branches.append([])
        elif (repeat := _REPEAT.fullmatch(token)) and branches[-1]:
            part, least = branches[-1][-1], int(repeat["least"] or 0)
            most = int(repeat["most"]) if repeat["most"] else None if repeat["comma"] else least
            part.least, part.most = _BOUNDS.get(repeat["sign"], (least, most))
            part.lazy = repeat["manner"] == "?"
        elif token.startswith("(?") and not token.endswith(")"):
            start = len(read) - 1
            inner = _branches(tokens, read)
            looks_around = token.endswith(("=", "!"))
            field = token[4] if token.startswith("(?P") else None
            branches[-1].append(_Part("".join(read[start:]), None if looks_around else inner, field))
        else:
            branches[-1].append(_Part(token))
    return branches
