"""Text as compilers and linters print it: a finding a line, or under a heading, or above a code frame."""

import re
from collections.abc import Iterator
from functools import lru_cache

from forgeonce.model import Finding
from forgeonce.reports import messages, terminal
from forgeonce.reports.parsed import Refused, Run, collect, position, severity

_PATH = r"(?P<path>(?:file:/*+)?(?:[A-Za-z]:[\\/])?[^:]{1,1024}+)"
_TAG = r"\[(?P<tag>(?i:error|warn|warning|info))\] ++|(?P<letter>[ew]): |hadolint:|vet: "
_PREFIX = rf"(?P<indent>[ \t]*+)(?:{_TAG})?"
_RANGE_END = r"(?::\d++:\d++|-[\d:.]*\d)?+"
_LOCATED = [
    re.compile(_PREFIX + place + r"(?P<text>\S.*)")
    for place in (
        _PATH + r":(?P<line>\d++)(?:[:.](?P<column>\d++))?+" + _RANGE_END + r"(?P<gap>: *+| - | ++)",
        r"(?P<path>(?:[A-Za-z]:)?[^:]{1,1024}?)"
        r"\((?P<line>\d++)(?:, ?(?P<column>\d++)[\d,]*+)?(?P<gap>\)) ?: ++",
        _PATH + r": line (?P<line>\d++), col (?P<column>\d++)(?P<gap>,) ",
        _PATH + r":\[(?P<line>\d++),(?P<column>\d++)(?P<gap>\]) ",
    )
]
_UNDER_HEADING = re.compile(
    r" ++(\d++):(\d++)(?:-[\d:]++)? ++(?:(error|warning|info|[✖×⚠‼ℹ]) ++)?(\S.*)",
)
_SYMBOLS = {"✖": "error", "×": "error", "⚠": "warning", "‼": "warning", "ℹ": "info"}
_RULE_NAME = re.compile(r"\(?([\w@][\w@/.-]*+)\)?")
_ARROW = re.compile(rf" *+(?:-->|╭▸|┌─) {_PATH}:(?P<line>\d++)(?::(?P<column>\d++))?")
_TITLE = re.compile(r"([a-z]++): ")
_CLIPPY_LINK = re.compile(r" ++= help: for further information visit (\S+#(\w++))$")
_SHELLCHECK_PLACE = re.compile(r"In (.{1,1024}) line (\d++):$")
_SHELLCHECK_NOTE = re.compile(r"([ \t]*+)\^[-^]*+ (SC\d++)(?: \((\w++)\))?: (.*)")
_CARET = re.compile(r"[ \t~]*+\^[ ~^]*+$")
_NOT_A_FINDING = re.compile(
    r"in [`'<]|\+0x|[A-Z][A-Za-z]*Warning: |required (?:from|by) |In (?:function|inst)"
)
_NOT_IN_A_PATH = re.compile(
    r"""
      [|"`<>=*?;]  # code
    | ^\W*+\d[\d/T -]*+$  # a time of day
    | ^(?:[^/\\]*\ )?(?:at|in|from|file|pars(?:e|ing)|(?:read|load|open)(?:ing)?)\ \S++$  # prose
    """,
    re.X,
)
_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")
_DOCUMENT = re.compile(r'"(?:runs|diagnostics|check_name|message)"\s*+:|<(?:checkstyle|testsuite)')
_TOTAL = re.compile(r"\n(?:Found (\d{1,9}) errors?(?:\.| in )|(?:[✖×⚠] )?(\d{1,9}) problems?\b)")


def parse(data: bytes) -> list[Run]:
    text = terminal.plain(data)
    terminal.check_no_crash(text)
    found = collect(findings(text))
    stated = sum(int(errors or problems) for errors, problems in _TOTAL.findall(text))
    if 0 < len(found) < stated:
        raise Refused(
            f"counts {stated} findings, of which {len(found)} could be read. Is part of it missing?"
        )
    if not found and _DOCUMENT.search(text):
        raise Refused("holds a JSON or XML report after other text. Have the tool print the report alone.")
    return terminal.completed(found, text)


def findings(text: str) -> Iterator[Finding]:
    lines = [*text.split("\n"), ""]
    heading = None
    for at in range(len(lines) - 1):
        line = lines[at]
        if ":" not in line:
            if line and not line[0].isspace():
                heading = line.rstrip()
            continue
        finding = None
        if line[0] == " " and heading and (match := _UNDER_HEADING.match(line)):
            finding = _under_heading(heading, match)
        elif match := _ARROW.match(line):
            finding = _above_frame(lines, at, match)
        elif match := _SHELLCHECK_PLACE.match(line):
            yield from _shellcheck(lines, at, match)
        elif not _CARET.match(lines[at + 1]):  # What a caret points at is source code.
            finding = _on_one_line(lines, at)
        if finding:
            yield finding
        elif not line[0].isspace():
            heading = line.rstrip().removesuffix(":")


@lru_cache(maxsize=4096)
def _is_path(text: str) -> bool:
    if _NOT_IN_A_PATH.search(text) or text != text.strip() or not any(map(str.isalpha, text)):
        return False
    return " " not in text or bool(_EXTENSION.search(text)) or "/" in text.partition(" ")[0]


def _on_one_line(lines: list[str], at: int) -> Finding | None:
    for form in _LOCATED:
        if (match := form.match(lines[at])) and _is_path(match["path"]):
            break
    else:
        return None
    indent, tag, letter, path, line, column, gap, text = match.groups()
    if _NOT_A_FINDING.match(text):
        return None
    if gap in (" - ", ")"):  # TypeScript and Pyright explain on deeper lines.
        text = "\n".join([text, *_deeper(lines, at, len(indent))])
    level, rule, message = messages.split(text.rstrip())
    level = level or severity(tag or letter)
    if not (level or rule):
        # With so little to go on, `localhost:8080 is down` and `f(1): x` must not pass for findings.
        loose = indent or gap[0] != ":"
        if (loose and not column) or (not column and "/" not in path and not _EXTENSION.search(path)):
            return None
    if not rule and text.startswith("note: "):
        return None  # A note with no rule of its own adds to another finding.
    return Finding("", rule, path, position(line), level, message, position(column))


def _deeper(lines: list[str], at: int, indent: int) -> Iterator[str]:
    for below in range(at + 1, min(at + 50, len(lines))):
        line = lines[below]
        if not line[: indent + 1].isspace() or not line.strip():
            return
        yield line[indent:].replace("\xa0", " ")


def _under_heading(heading: str, match: re.Match[str]) -> Finding | None:
    """ESLint's stylish form, which Stylelint, yamllint and Ruff's grouped form share."""
    if len(heading) > 1024 or not _is_path(heading):
        return None
    line, column, word, text = match.groups()
    message, _, last = text.rstrip().rpartition("  ")
    if word and message and (name := _RULE_NAME.fullmatch(last)):
        level, rule, message = None, name[1], message.rstrip()
    else:
        level, rule, message = messages.split(text.rstrip())
    level = severity(_SYMBOLS.get(word, word)) or level
    return Finding("", rule, heading, position(line), level, message, position(column))


def _above_frame(lines: list[str], at: int, match: re.Match[str]) -> Finding | None:
    """The form of rustc and Ruff: a title, then an arrow to the place."""
    title = lines[at - 1]
    if not title[:1].isalpha() or title.startswith(("note:", "help:", "info:")):
        return None
    level, rule, message = messages.split(title)
    if not (level or rule) and (word := _TITLE.match(title)):
        rule, message = word[1], title[word.end() :]
    elif not title.startswith(rule or "\n") and not title.partition(":")[0].endswith("]"):
        rule, message = None, title.partition(": ")[2] or title
    url = None
    # rustc names a lint only the first time that it fires, so only Clippy's link is a steady name.
    for below in range(at + 1, min(at + 50, len(lines))):
        if rule or not lines[below]:
            break
        if link := _CLIPPY_LINK.match(lines[below]):
            url, rule = link[1], f"clippy::{link[2]}"
    line, column = position(match["line"]), position(match["column"])
    return Finding("", rule, match["path"], line, level, message, column, url)


def _shellcheck(lines: list[str], at: int, place: re.Match[str]) -> Iterator[Finding]:
    at += 2
    while at < len(lines) and (note := _SHELLCHECK_NOTE.match(lines[at])):
        yield Finding("", note[2], place[1], position(place[2]), severity(note[3]), note[4], len(note[1]) + 1)
        at += 1
