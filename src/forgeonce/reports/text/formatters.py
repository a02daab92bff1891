"""What formatters print when they check: the files that they would change, and no line."""

import re
from collections.abc import Iterator

from forgeonce.model import Finding
from forgeonce.reports.parsed import Refused, finding_at

_BLACK_RUFF_OR_ISORT = re.compile(
    r"\n(?:(?:would reformat|Would reformat:) (.+)|ERROR: (.+) Imports are incorrectly sorted)"
)
_PRETTIER = re.compile(r"\n\[warn\] (?!Code style issues |Ignored unknown option |.* is deprecated)(.+)")
_PRETTIER_TOTAL = re.compile(r"\[warn\] Code style issues found in (?:(\d{1,9}) files)?")


def findings(text: str) -> Iterator[Finding]:
    text = "\n" + text.replace("\xa0", " ")
    paths = [one or other for one, other in _BLACK_RUFF_OR_ISORT.findall(text)]
    if total := _PRETTIER_TOTAL.search(text):
        listed = _PRETTIER.findall(text)
        if len(listed) < int(total[1] or 1):
            raise Refused(f"counts {total[1] or 1} unformatted files, and names {len(listed)}.")
        paths += listed
    for path in paths:
        yield finding_at(path.rstrip(), message="This file would be reformatted.")
