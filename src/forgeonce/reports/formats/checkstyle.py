"""Checkstyle XML."""

import re
from collections.abc import Iterator

from forgeonce.model import Finding
from forgeonce.reports.formats.xmlfile import elements
from forgeonce.reports.parsed import Failed, Parsed, collect, finding_at
from forgeonce.reports.text.messages import without_rule

# `eslint.rules.` in `eslint.rules.no-undef`
_TOOL_PREFIX = re.compile(r"^(?:(?:eslint|stylelint)\.rules|ShellCheck|com\.puppycrawl\.[a-z.]+)\.")


def parse(data: bytes) -> list[Parsed]:
    return [Parsed(collect(_findings(data)))]


def _findings(data: bytes) -> Iterator[Finding]:
    for element in elements(data, "Checkstyle XML", ("checkstyle",)):
        if element.tag == "exception":
            raise Failed(element.text)
        get, file = element.get, element.parent
        if element.tag == "error" and file and get("severity") != "ignore":
            path, level, rule = file.get("name"), get("severity"), _TOOL_PREFIX.sub("", get("source"))
            message = without_rule(get("message"), rule)
            yield finding_at(path, get("line"), get("column"), level=level, rule=rule, message=message)
