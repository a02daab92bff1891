"""Notices lines that look like findings and were not read, so that a report is never half-read in silence.

Such a line names a file and a line in it, and either starts with that place or states a severity or a rule.
What surrounds a finding does not count: notes, chains of includes, stack frames and quoted source.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from forgeonce.model import Finding
from forgeonce.reports.parsed import Failed, Unread

ASIDE = re.compile(
    r"in [`'<]|\+0x|[A-Z][A-Za-z]*Warning:? |(?:recursively )?(?:required|instantiated|inlined) (?:from|by) "
    r"|In (?:function|inst|member|constructor|destructor)|(?:warning|error):   in call to "
    r"|\*\*\* |recipe for target "  # Make
)
"""What follows a place that is only mentioned."""
MAKE_ERROR = re.compile(r"^g?make(?:\[\d++\])?: \*\*\* \[.*\] Error \d", re.M)

_LONGEST = 2000
# `a.py` or `Dockerfile`, and not a host such as `example.com`
_FILE = r"(?<![\w.-])(?P<file>[\w.-]*\.(?!(?:com|org|net|io|dev|local)\b)[A-Za-z][\w+]*+|\w*+(?<=\wfile))"
# `a.py:3:7`, `a.cs(3,7)` or `"a.xml", line 3`
_PLACE = re.compile(
    _FILE
    + r"""(?:
      (?::\[?|\ ?\((?=\d++[,):])|\||",(?=\d++\ ++(?:Warning|Error|Fatal)))
    | ["'`\]]?[,:;]?\ ?(?:on\ |at\ |\()?(?i:line(?:number)?)[ =:]\ ?["']?
    )(?P<line>\d{1,10}+)(?![\w]|\.\d++\.\d)(?:[:,.]\ ?(?P<column>\d++))?""",
    re.X,
)
# `line 3 of a.py`
_LINE_THEN_FILE = re.compile(
    r"\b(?i:line) (?P<line>\d{1,10}+)(?P<column>)[ ,]++(?:of|in) (?:file )?\S*?" + _FILE
)
_HALF_A_PLACE = re.compile(
    r"""
      \s*+\d++:\d++:?\s++(?i:error|warning)\b  # under a heading that was not understood
    | (?:.*[\s>])?[A-Z]\w*+\ :\ (?:fatal\ )?error\b  # no file
    | (?:[A-Za-z]:)?[\w./\\-]+\.[A-Za-z]\w*+\ ?(?::\ |:::?)(?i:error)\b
    | \[(?i:error)\]\ [\w./\\-]+\.[a-z]++:\ \S
    """,
    re.X,
)
_SEVERITY = r"(?<![\w./\\-])(?:(?i:error|warning|warn|fatal|critical)\b(?![./\\(-]\w)|\[[EWF]\])"
_RULE = r"(?<![\w./\\-])(?!UTF|SHA|ISO|RFC|PEP|ES20)[A-Z]{1,5}\d{3,5}\b(?![./\\-]\w)"
_VERDICT = re.compile(f"{_SEVERITY}|{_RULE}")
_CONTEXT = re.compile(
    r"""
      ^\s*+(?:\d++\s*+)?[|│] | ^\s*+>\s*+\d++\s*+[|│]  # quoted source
    | (?:^|[\s\]>])(?:(?i:included)\ (?:from|at)|inlined\ from)\  | (?:^|\]\ )\s*+from\ \S++$
    | (?:^|\])\s++at\ (?:[^\s(]++\ ?){0,4}(?:\(.*\))?(?:\ ~?\[.*\])?$ | ^\s++File\ "  # stack frames
    | ^warning:\ (?:[\w ]*+`\#\ (?:\w++:\ )?noqa`|Missing\ or\ joined\ rule\ code)  # Ruff, on a bad comment
    | (?:^|[\s:])(?i:note|help)\ ?: | ^\s*+(?::::|=\ )
    """,
    re.X,
)
_OPENS_WITH_PLACE = re.compile(r"[\w./\\:-]+[(:]\d++[,:]\d++\)?: ")  # `a.c:3:7: `
_LABEL = re.compile(r"\s*+(?i:location|file|path): ++\S*+")  # `  Location: src/`
_LAST_FOLDER = re.compile(r"(?<![\w.+-])(?!\.++[/\\])([\w.+-]++)[/\\][\w.+-]++$")  # `b` in `a/b/c.py`
_POINTER = re.compile(r"[ \t~]*+\^(?:[ ~^]*+$|[-^]*+ SC\d)")  # `   ^~~` or `   ^-- SC2086`
_DOCUMENT = re.compile(
    r'\s*+(?:[\[{].*)?"(?:runs|diagnostics|check_name|filename|filePath)"\s*+:\s*+[\["]'
    r"|<(?:checkstyle|testsuite)|##teamcity\[(?:inspection |testFailed )"
)
_SIGN_IN_CHATTER = re.compile(
    rf"""^[ \t]*+(?:
      not\ ok\b | \d++[ \t]++{_RULE}  # TAP, and counts by rule
    | [\[{{].*"[ ]*+: | "[^"\n]++":[ ] | <\w++[^>\n]*+>  # JSON and XML
    )""",
    re.X | re.M,
)
_COMPLAINT = re.compile(rf"{_SEVERITY}|{_RULE}|\b(?:FAIL(?:ED|URE)?|(?i:line)[ :]++\d|L\d)\b|[✖✗×⚠]")
# `0 error` or `warning: 0`
_NONE_OF_THEM = re.compile(r"\b(?:0|no) (?:error|warning)\b|\b(?:error|warning)\W{1,3}0\b", re.I)
# A line such as `error: no such option`
_TROUBLE = re.compile(
    r"^[^\w\n]*+(?:(?:error|fatal)(?:\]| ?:(?! *0\b))|warning: no \w+ files).*", re.I | re.M
)
_NOT_OPENED = re.compile(r"^[^:\n]++: [^:\n]++: (?:open|with)(?:Binary)?File: ", re.M)  # ShellCheck
_CARGO_TOTAL = re.compile(r"^error: could not compile .* due to (?:\d+ )?previous error.*", re.M)


def first(lines: Sequence[str], findings: Iterable[Finding]) -> Unread | None:
    """The first of `lines` that looks like a finding, and is not among `findings`."""
    suspects = list(_suspects(lines, anywhere=False))
    if not suspects:
        return None
    read: dict[tuple[str, int], set[str]] = {}
    for f in findings:
        if f.path:
            read.setdefault((re.split(r"[^\w.+-]", f.path)[-1], f.line or 0), set()).add(_folder(f.path))
    for line, place in suspects:
        folders = read.get((place["file"], int(place["line"])), set()) if place else set()
        folder = _folder(line[: place.end("file")]) if place else ""
        if not (folders and (not folder or folders & {folder, ""})):
            return Unread(place[0] if place else "a finding", line)
    return None


def _folder(text: str) -> str:
    """The name of the folder that holds the file at the end of `text`. Empty if it shows none."""
    return found[1] if (found := _LAST_FOLDER.search(text)) else ""


def check_only_chatter(text: str, errors: str) -> None:
    """Refuses the output of a command that succeeded with no finding, if it speaks of problems even so."""
    for stream in (text, errors):
        for line, place in _suspects(stream.split("\n"), anywhere=True):
            raise Unread(place[0] if place else "a finding", line)
        if trouble := _TROUBLE.search(stream):
            raise Failed(trouble[0])
    if sign := _SIGN_IN_CHATTER.search(text):
        raise Unread("a finding", text[sign.start() :])
    if complaint := _COMPLAINT.search(_NONE_OF_THEM.sub("", text)):
        for word in dict.fromkeys(re.findall(r"[\w./\\-]++", text)):
            if os.path.isfile(word):  # noqa: PTH113
                raise Unread(f"{complaint[0]!r} and {word}", text)


def trouble_beside_findings(errors: str) -> bool:
    """Whether standard error holds an error of the tool's own, as opposed to a compiler's findings."""
    if _NOT_OPENED.search(errors):
        return True
    errors = _CARGO_TOTAL.sub("", errors)
    return bool(_TROUBLE.search(errors)) and not any(_suspects(errors.split("\n"), anywhere=True))


def _is_pointed_at(lines: Sequence[str], at: int) -> bool:
    """Source code has a caret below it. A line that opens with a whole place is hardly source code."""
    has_caret = _POINTER.match("".join(lines[at + 1 : at + 2]))
    return bool(has_caret) and not _OPENS_WITH_PLACE.match(lines[at][:_LONGEST])


def _suspects(lines: Sequence[str], anywhere: bool) -> Iterator[tuple[str, re.Match[str] | None]]:
    """The lines that look like findings, each with its place. With `anywhere`, any place is enough."""
    for at, line in enumerate(lines):
        line = line[:_LONGEST]
        if not line or _CONTEXT.search(line) or MAKE_ERROR.match(line) or _is_pointed_at(lines, at):
            continue
        place = _PLACE.search(line) or _LINE_THEN_FILE.search(line)
        if not place:
            if _HALF_A_PLACE.match(line) or _DOCUMENT.match(line):
                yield line, None
            continue
        before, rest = line[: place.start()], line[place.end() :].lstrip(":,) ")
        in_a_string = sum(map(line[: place.end()].count, '"`')) % 2 and not re.search('line|",', place[0])
        if (in_a_string and not line.startswith("./")) or ASIDE.match(rest):
            continue
        leads = (bool(rest) or line.endswith(":")) and not re.search(r"\s", before)
        prefixed = bool(rest and place["column"]) and not line[0].isspace()
        labelled = _LABEL.fullmatch(before)
        if anywhere or leads or prefixed or labelled or _VERDICT.search(f"{before} {rest}"):
            yield line, place
