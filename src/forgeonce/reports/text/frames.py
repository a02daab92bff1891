"""Findings that come with a code frame, where the place and the message are on different lines."""

import re
from collections.abc import Iterator
from itertools import takewhile

from forgeonce.model import Finding
from forgeonce.reports.parsed import finding_at
from forgeonce.reports.text import messages

PATH = r"(?P<path>(?:file:/*+)?(?:/?[A-Za-z]:[\\/])?[^:]{1,1024}+)"
CARET = re.compile(r"[ \t~]*+\^[ ~^]*+$")  # `    ^~~~`
NEARBY = 50
"""How many lines one finding is taken to span, which keeps reading linear."""

_PLACE = ("path", "line", "column")
# ` --> a.rs:3:7`
_ARROW = re.compile(rf"[ \t]*+(?:-->|╭▸|┌─) {PATH}:(?P<line>\d++)(?::(?P<column>\d++))?")
_TITLE = re.compile(r"([a-z]++): ")  # Ruff's `unformatted: `
_INDENTED_TITLE = re.compile(r"\s++(?:error|warning)(?:\[\w++\])?: ")
_SHOUTED_TITLE = re.compile(r" ?(ERROR|WARN|INFO) (.+)")  # Pyrefly
# `a.f90:3:7:`, and not a link in a chain of includes
_PLACE_ALONE = re.compile(rf"(?!\s|In file ){PATH}:(?P<line>\d++)(?:[:.](?P<column>\d++)(?:-\d++)?)?:$")
_FORTRAN_MESSAGE = re.compile(r"(?:Warning|Error|Fatal Error): .*\(1\)")
_CLIPPY_LINK = re.compile(r" ++= help: for further information visit (\S+#(\w++))$")
_SHELLCHECK_PLACE = re.compile(r"In (.{1,1024}) line (\d++):$")
# `  ^-- SC2086 (info): Double quote`
_SHELLCHECK_NOTE = re.compile(r"([ \t]*+)\^[-^]*+ (SC\d++)(?: \((\w++)\))?: (.*)")
_BRACKET = re.compile(rf" ++(?:,-|╭─)\[{PATH}:(?P<line>\d++):(?P<column>\d++)\]")  # ` ,-[a.js:3:7]`
# `a.js:3:7 lint/style/useConst  FIXABLE  ━━━`
_BANNER = re.compile(
    r"(?P<path>\S.{0,1024}?)(?::(?P<line>\d++):(?P<column>\d++))? (?P<rule>[a-z][\w/-]*+)(?:  [A-Z]++ )*+ ━"
)
_MARKED = re.compile(r"  (?P<mark>[x×✖!⚠iℹ]) (?P<text>.*)")  # `  x message`
_RULE_FIRST = re.compile(r"([\w-]++\([\w@/-]++\)): ")  # `eslint(no-debugger): `
_WRAPPED = ("  | ", "  │ ")


def read(lines: list[str], at: int) -> list[Finding] | None:
    """The findings whose place is on this line; null if it is no such line."""
    line = lines[at]
    if match := _ARROW.match(line):
        return list(_rustc(lines, at, match))
    if match := _SHELLCHECK_PLACE.match(line):
        return list(_shellcheck(lines, at, match))
    if match := _BRACKET.match(line):
        return list(_oxlint(lines, at, match))
    if line.endswith("━") and (match := _BANNER.match(line)):
        return list(_biome(lines, at, match))
    if line.endswith(":") and (match := _PLACE_ALONE.match(line)):
        return list(_gfortran(lines, at, match)) or None
    return None


def _rustc(lines: list[str], at: int, place: re.Match[str]) -> Iterator[Finding]:
    """A title, then an arrow to the place. Ruff's form too."""
    title = lines[at - 1]
    if shouted := _SHOUTED_TITLE.match(title):
        parts = messages.split(shouted[2])
        yield finding_at(*place.group(*_PLACE), level=shouted[1], rule=parts.rule, message=parts.message)
        return
    if _INDENTED_TITLE.match(title):
        title = title.lstrip()
    if not title[:1].isalpha() or title.startswith(("note:", "help:", "info:")):
        return
    parts = messages.split(title)
    rule, message = parts.rule, parts.message
    if not (parts.level or rule) and (word := _TITLE.match(title)):
        rule, message = word[1], title[word.end() :]
    elif not title.startswith(rule or "\n") and not title.partition(":")[0].endswith("]"):
        # A rule stands before the colon here, so a bracket at the end is part of the message.
        rule, message = None, title.partition(": ")[2] or title
    url = None
    # rustc names a lint only the first time that it fires, so only Clippy's link is a steady name.
    for below in takewhile(bool, lines[at + 1 : at + NEARBY]):
        if not rule and (link := _CLIPPY_LINK.match(below)):
            url, rule = link[1], f"clippy::{link[2]}"
    yield finding_at(*place.group(*_PLACE), level=parts.level, rule=rule, message=message, url=url)


def _gfortran(lines: list[str], at: int, place: re.Match[str]) -> Iterator[Finding]:
    """The place, the source with a `1` below it, and then a message that speaks of `(1)`."""
    for below in lines[at + 1 : at + NEARBY]:
        if _PLACE_ALONE.match(below):
            return
        if _FORTRAN_MESSAGE.match(below):
            parts = messages.split(below.rstrip())
            yield finding_at(*place.group(*_PLACE), level=parts.level, rule=parts.rule, message=parts.message)
            return


def _shellcheck(lines: list[str], at: int, place: re.Match[str]) -> Iterator[Finding]:
    path, line = place.groups()
    at += 2  # Past the line of source.
    while at < len(lines) and (note := _SHELLCHECK_NOTE.match(lines[at])):
        indent, rule, level, message = note.groups()
        yield finding_at(path, line, len(indent) + 1, level=level, rule=rule, message=message)
        at += 1


def _oxlint(lines: list[str], at: int, place: re.Match[str]) -> Iterator[Finding]:
    first = at - 1
    while first > 0 and lines[first].startswith(_WRAPPED):
        first -= 1
    if title := _MARKED.match(lines[first]):
        text = " ".join([title["text"], *(line[4:] for line in lines[first + 1 : at])])
        named = _RULE_FIRST.match(text)
        rule, message = (named[1], text[named.end() :]) if named else (None, text)
        yield finding_at(*place.group(*_PLACE), level=title["mark"], rule=rule, message=message)


def _biome(lines: list[str], at: int, place: re.Match[str]) -> Iterator[Finding]:
    if title := _MARKED.match("".join(lines[at + 2 : at + 3])):
        level, message = title.groups()
        yield finding_at(*place.group(*_PLACE), level=level, rule=place["rule"], message=message)
