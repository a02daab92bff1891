"""Line numbers from tools that break lines where git does not. Pure.

Git ends a line only at a line feed. Python, C and JavaScript also end one at a lone carriage return, so after
such a character their linters' numbers run ahead of the diff's. A tool that only searches text counts as git
does, and a report does not say which kind made it.
"""

import re
from collections.abc import Container, Mapping

from msgspec.structs import replace

from forgeonce.model import Finding

_SCRIPT = re.compile(r"\.(?:[cm]?[jt]sx?|vue|svelte|cs)$")
_QUOTED = re.compile(r"[`'\"‘]([\w.]+)[`'\"’]")


def git_numbers(path: str, lines: Mapping[int, str]) -> dict[int, int]:
    """From such a tool's line numbers to git's, where the two differ."""
    breaks = "\r\u2028\u2029" if _SCRIPT.search(path) else "\r"
    numbers: dict[int, int] = {}
    if not any(map("".join(lines.values()).count, breaks)):
        return numbers
    ahead = 0
    for number, text in lines.items():
        extra = sum(map(text.count, breaks))
        if ahead or extra:
            numbers.update(dict.fromkeys(range(number + ahead, number + ahead + extra + 1), number))
        ahead += extra
    return numbers


def renumbered(
    finding: Finding, numbers: Mapping[int, int], lines: Mapping[int, str], added: Container[int]
) -> Finding:
    """The finding on whichever of its two possible lines fits better.

    A name that the message quotes decides. Without one, an added line is preferred, so that nothing is lost.
    """
    if finding.line is None or finding.line not in numbers:
        return finding
    quoted = _QUOTED.findall(finding.message)

    def fit(line: int) -> tuple[bool, bool]:
        return any(word in lines.get(line, "") for word in quoted), line in added

    # Its fix counts lines in a way that is not known, and so is not offered.
    return replace(finding, line=max(numbers[finding.line], finding.line, key=fit), edits=())
