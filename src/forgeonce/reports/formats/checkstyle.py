"""Checkstyle XML."""

import re
from collections.abc import Iterator

from forgeonce.model import Finding
from forgeonce.reports.formats.xmlfile import elements
from forgeonce.reports.parsed import Failed, Run, collect, position, severity
from forgeonce.reports.text.messages import without_rule

_TOOL_PREFIX = re.compile(r"^(?:(?:eslint|stylelint)\.rules|ShellCheck|com\.puppycrawl\.[a-z.]+)\.")


def parse(data: bytes) -> list[Run]:
    return [Run(collect(_findings(data)))]


def _findings(data: bytes) -> Iterator[Finding]:
    for element in elements(data, "Checkstyle XML", ("checkstyle",)):
        if element.tag == "exception":
            raise Failed(element.text)
        if element.tag == "error" and element.parent and element.get("severity") != "ignore":
            rule = _TOOL_PREFIX.sub("", element.get("source"))
            yield Finding(
                "",
                rule,
                element.parent.get("name"),
                position(element.get("line")),
                severity(element.get("severity")),
                without_rule(element.get("message"), rule),
                position(element.get("column")),
            )
