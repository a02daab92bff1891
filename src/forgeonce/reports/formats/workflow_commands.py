"""GitHub Actions workflow commands: `::error file=a.py,line=1::message`."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from forgeonce.model import Finding
from forgeonce.reports.content import WORKFLOW_COMMAND
from forgeonce.reports.parsed import Parsed, Refused, collect, finding_at
from forgeonce.reports.text import located_lines, messages, terminal

_COMMAND = re.compile(WORKFLOW_COMMAND + "(.*)", re.M)
_ANY_COMMAND = re.compile(r"^[ \t]*+::.*", re.M)
_PROPERTY = re.compile(r"(?:^|,) *+([A-Za-z]++)=")  # `,line=`
_unescape = messages.unescaper(r"%(0A|0D|25|3A|2C)")
_TITLED_RULE = re.compile(r"(?:[\w ]+ \(([^\s()]+)\)|(\S+))")  # `Ruff (F401)` or `no-undef`
_OPENING_CODE = re.compile(r"([A-Z]{1,8}\d{2,6}): ")  # `LT09: `
_REPEATED_PLACE = re.compile(r"(?:[^:\n]{1,1024}+:)?\d++:\d++:? (?:\[([\w-]++)\] )?")  # `a.py:3:7: `
_STYLELINT = re.compile(r" \(([\w@/-]++)\)(?: \[[a-z, ]++\])?(?: - (https://\S++))?$")  # ` (color-hex)`
_PYTEST_TOTALS = re.compile(r"\d (?:failed|passed|errors?|skipped|warnings?) in \d")  # `2 failed in 0.1s`


def parse(data: bytes) -> list[Parsed]:
    text = terminal.plain(data).replace("\xa0", " ")
    found, other = collect(_findings(text)), _ANY_COMMAND.sub("", _COMMAND.sub("", text))
    # A test run that ended may quote any number of crashes and places.
    if _PYTEST_TOTALS.search(text[-300:]):
        return terminal.completed(found, other, [], None)
    # Another tool may print text beside the commands, or the same tool may print each finding both ways.
    left: list[str] = []
    annotated = {(PureWindowsPath(f.path).name, f.line) for f in found if f.path}
    plain = collect(located_lines.findings(other, left))
    found += [f for f in plain if (PureWindowsPath(f.path or "").name, f.line) not in annotated]
    return terminal.completed(found, other, left, terminal.crash(text))


def _findings(text: str) -> Iterator[Finding]:
    for level, rest in _COMMAND.findall(text):
        listed, closed, message = rest.partition("::")
        if not closed:
            raise Refused("is cut off inside a workflow command.")
        parts = _PROPERTY.split(listed)
        given = {key.lower(): _unescape(value) for key, value in zip(parts[1::2], parts[2::2], strict=True)}
        path, title = given.get("file"), given.get("title", "")
        if level.lower() == "notice" and not path:
            continue  # The tool is speaking of itself.
        message, rule, url = _unescape(message), None, None
        if named := _TITLED_RULE.fullmatch(title[:300]):
            rule = named[1] or named[2]
        if title.isalpha() and (code := _OPENING_CODE.match(message)):
            rule = code[1]  # The title is the tool's name.
        if path and (place := _REPEATED_PLACE.match(message)):
            rule, message = rule or place[1], message[place.end() :]
        if not rule and (named := _STYLELINT.search(message)):
            rule, url, message = named[1], named[2], message[: named.start()]
        message = messages.without_rule(message, rule) or title
        line, column = given.get("line"), given.get("col")
        yield finding_at(path, line, column, level=level, rule=rule, message=message, url=url)
