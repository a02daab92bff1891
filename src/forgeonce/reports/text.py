"""Text as compilers and linters print it: a finding a line, or under a heading, or above a code frame."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

from forgeonce.model import Finding
from forgeonce.reports import formatters, frames, messages, terminal
from forgeonce.reports.frames import CARET, NEARBY, PATH
from forgeonce.reports.parsed import Refused, Run, collect, position, severity

_TAG = r"\[(?P<tag>(?i:error|warn|warning|info))\] ++|(?P<letter>[ew]): |hadolint:|vet: "
_PREFIX = rf"(?P<indent>[ \t]*+)(?:{_TAG})?"
_RANGE_END = r"(?::\d++:\d++|-[\d:.]*\d)?+"
_LOCATED = [
    re.compile(_PREFIX + place + r"(?P<text>\S.*)")
    for place in (
        PATH + r":(?P<line>\d++)(?:[:.](?P<column>\d++))?+" + _RANGE_END + r"(?P<gap>:[ \t]*+| - | ++)",
        r"(?P<path>(?:[A-Za-z]:)?[^:]{1,1024}?)"
        r"\((?P<line>\d++)(?:, ?(?P<column>\d++)[\d,]*+)?(?P<gap>\)) ?: ++",
        PATH + r": line (?P<line>\d++), col (?P<column>\d++)(?P<gap>,) ",
        PATH + r":\[(?P<line>\d++),(?P<column>\d++)(?P<gap>\]) ",
    )
]
_UNDER_HEADING = re.compile(
    r" ++(\d++):(\d++)(?:-[\d:]++)? ++(?:(error|warning|info|[✖×⚠‼ℹ]) ++)?(\S.*)",
)
_RULE_NAME = re.compile(r"\(?([\w@][\w@/.-]*+(?:\([\w@/-]++\))?)\)?")
_NOT_A_FINDING = re.compile(
    r"in [`'<]|\+0x|[A-Z][A-Za-z]*Warning: |required (?:from|by) |In (?:function|inst)"
    r"|\*\*\* |recipe for target "  # Make
)
_NOT_IN_A_PATH = re.compile(
    r"""
      [|"`<>=*?;]  # code
    | ^\W*+\d[\d/T -]*+$  # a time of day
    | ^(?:[^/\\]*\ )?(?:at|in|from|file|pars(?:e|ing)|(?:read|load|open)(?:ing)?)\ \S++$  # prose
    """,
    re.X,
)
_MAX_WRAPS = 12
_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")
_DOCUMENT = re.compile(r'"(?:runs|diagnostics|check_name|message)"\s*+:|<(?:checkstyle|testsuite)')
_TOTAL = re.compile(
    r"\n(?:Found (\d{1,9}) (?:error|warning)s?(?:\.| in | and (\d{1,9}))|(?:[✖×⚠] )?(\d{1,9}) problems?\b)"
)


def parse(data: bytes) -> list[Run]:
    text = terminal.plain(data)
    terminal.check_no_crash(text)
    found = collect(chain(findings(text), formatters.findings(text)))
    stated = sum(int(count) for counts in _TOTAL.findall(text) for count in counts if count)
    if 0 < len(found) < stated:
        raise Refused(
            f"counts {stated} findings, of which {len(found)} could be read. Is part of it missing?"
        )
    if not found and _DOCUMENT.search(text):
        raise Refused("holds a JSON or XML report after other text. Have the tool print the report alone.")
    return terminal.completed(found, text)


def findings(text: str) -> Iterator[Finding]:
    """Those that have a place in a file."""
    lines = [*text.replace("\xa0", " ").split("\n"), ""]
    heading = None
    for at in range(len(lines) - 1):
        line = lines[at]
        if ":" not in line and not line.endswith("━"):
            if line and not line[0].isspace():
                heading = line.rstrip()
            continue
        finding = None
        if line[0] == " " and heading and (match := _UNDER_HEADING.match(line)):
            finding = _under_heading(heading, match)
        elif (framed := frames.read(lines, at)) is not None:
            yield from framed
            continue
        elif not CARET.match(lines[at + 1]):  # What a caret points at is source code.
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
    if level and not rule and path.endswith((".py", ".pyi")):
        level, rule, message = messages.split(_unwrapped(lines, at, text.rstrip()))
    level = level or severity(tag or letter)
    if not (level or rule):
        # With so little to go on, `localhost:8080 is down` and `f(1): x` must not pass for findings.
        loose = indent or gap[0] != ":"
        named_as_file = "/" in path or path[0].isupper() or _EXTENSION.search(path)
        if not column and (loose or not named_as_file):
            return None
        if indent and gap == " - ":
            return None  # TypeScript points to a related place.
    if not rule and text.startswith("note: "):
        return None  # A note with no rule of its own adds to another finding.
    return Finding("", rule, path, position(line), level, message, position(column))


def _unwrapped(lines: list[str], at: int, text: str) -> str:
    """`mypy --pretty` wraps a message to the terminal's width. Its rule comes last, above the source line."""
    for below in range(at + 1, min(at + _MAX_WRAPS, len(lines) - 1)):
        line = lines[below]
        if not line or line.startswith("  ") or _LOCATED[0].match(line):
            break
        if line.endswith("]") and lines[below + 1].startswith("    "):
            return " ".join([text, *map(str.strip, lines[at + 1 : below + 1])])
    return text


def _deeper(lines: list[str], at: int, indent: int) -> Iterator[str]:
    for below in range(at + 1, min(at + NEARBY, len(lines))):
        line = lines[below]
        if not line[: indent + 1].isspace() or not line.strip():
            return
        yield line[indent:]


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
    level = severity(word) or level
    return Finding("", rule, heading, position(line), level, message, position(column))
