"""What a message says, less what changes while the finding stays the same. Markers store hashes of this."""

import re
from zlib import crc32

from forgeonce.model import Finding

_POSITION = re.compile(
    r"\b(?:(?:line|ln|row|column|col)[ .:=#]{0,2}|lines )\d+(?:(?:[-:,–]|, | to | and | - )\d+)*"
    r"|(?<=[A-Za-z_]):\d+:\d+\b"  # module:3:7
    r"|(?P<file>\.[A-Za-z]\w{0,9})(?::\d+(?:[-:]\d+)*|\(\d+(?:, ?\d+)?\)|#L\d+(?:-L\d+)?)"  # app.py:3
    r"|(?<=\bat )\d+:\d+\b|\(\d+:\d+\)|:\[\d+:\d+\]|(?-i:\bL\d+\b)",
    re.I,
)
_HOST = re.compile(r"\.(?:com|org|net|io|dev|local|internal)", re.I)  # In `example.com:443` it is a port.
_NUMBER = re.compile(r"(?<![\w.:#@-])\d+(?:\.\d+)?(?![\w:-]|\.\d)")
"""A count or a measure. Not part of a name, such as `sha1`, `CVE-2019-11`, `host:443` or `1.2.3`."""
_DIGIT = re.compile(r"\d")
_GUESS = re.compile(r" \(did you mean [^?]{1,200}\?\)|; (?:did you mean|maybe) [^?]{1,200}\?", re.I)


def without_positions(message: str) -> str:
    """With `#` for each line or column number, such as in "first defined on line 3"."""

    def blank(match: re.Match[str]) -> str:
        return match[0] if _HOST.fullmatch(match["file"] or "") else f"{match['file'] or ''}#"

    return _POSITION.sub(blank, message) if _DIGIT.search(message) else message


def without_numbers(message: str) -> str:
    return _NUMBER.sub("#", message)


def without_guesses(message: str) -> str:
    """Less a hint such as "did you mean 'total'?", which comes and goes with other code's names."""
    return _GUESS.sub("", message)


def statement(finding: Finding) -> str:
    """The message, less the name of its own file. A formatter has no rule, and speaks through its edits."""
    message = finding.message.replace(finding.path, "this.file") if finding.path else finding.message
    if finding.rule or not finding.edits:
        return message
    fix = "".join("".join(edit.text for edit in finding.edits).split())
    return f"{message} fix{crc32(fix.encode(errors='replace'))}"
