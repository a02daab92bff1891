"""What the line-based formats share: output meant for a terminal, and its signs of a crash or a success."""

import re
from collections.abc import Collection, Sequence

from forgeonce.model import Finding
from forgeonce.reports.parsed import Failed, Parsed, Refused, Unread, Unrecognised
from forgeonce.reports.text import unread

# A colour such as `ESC[31m`, a link, or a change of character set
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-~])")
# Pylint's `duplicate-code` lists `==shop.cart:[7:14]` for each copy, and then quotes the code unmarked.
_DUPLICATE_CODE = re.compile(
    r"(Similar lines in \d++ files)(?:\n==.*+)++"
    r"(?:(?:\n(?!.*Similar lines in \d).*+)+?(?<= \(duplicate-code\)))?"
)

# How a line starts when a tool, its runtime or the shell has died.
_CRASH = re.compile(
    r"""\n(?:
      Traceback\ \(most\ recent\ call\ last\): | Fatal\ Python\ error: | INTERNALERROR>
    | Exception\ in\ thread\ " | FATAL\ ERROR: | Node\.js\ v\d | Oops!\ Something\ went\ wrong
    | panic:\  | goroutine\ \d+\ \[ | thread\ '[^'\n]*+'\ (?:\(\d+\)\ )?panicked
    | (?:\w++\ )?(?i:backtrace|stack\ ?trace|stack\ dump): | CallStack\ \(from
    | Segmentation\ fault | Aborted\ \(core | (?:Killed|Terminated)(?=\n|\Z)
    | [Uu]sage:\  | ruff\ failed | level=error\  | \[Errno\ \d
    | error:\ (?:Failed\ to\ (?:parse|format|read)|cannot\ (?:format|parse)|internal\ compiler\ error)
    | warning:\ Failed\ to\ lint\  | npm\ (?:ERR!|error)\ (?:Missing\ script|could\ not\ determine)
    | (?:\S*sh:|\S++\ (?:line\ )?\d++:)\ (?:\S++(?<=:)\ ){1,2}(?:command\ )?not\ found(?=\n|\Z)
    | \S*python[\d.]*+:\ No\ module\ named
    | Error\ occurred\ when\ checking\ code\ style
    | Found\ \d+\ errors?\ in\ \d+\ files?\ \(errors\ prevented
    | [\w/.][^:\n]*+:(?:
          \ (?:fatal\ error:|error:\ INTERNAL\ ERROR|[^:\n]*+:\ (?:open|with)(?:Binary)?File:)
        | [\d:]++\ (?:internal\ compiler\ error|error:\ INTERNAL\ ERROR)
      )
    )""",
    re.X,
)
# A compiler's signs that it gave up before it had checked everything.
_GAVE_UP = re.compile(
    r"""\n(?:
      compilation\ terminated | (?:\S++\ )?fatal\ error:\ too\ many | only\ showing\ the\ first\ \d
    | Fatal\ Error:\ .*\(1\) | Internal\ Error\ at\ \(1\)  # gfortran
    | .*\([\d,]++\)\ Fatal:\   # Free Pascal and Delphi
    | vet:\ \S+\.go:\d  # go vet analyses no package that does not compile
    | error\[E0(?:43[23]|463|583)\] | error:\ (?:couldn't\ read|this\ file\ contains\ an\ unclosed)  # rustc
    | [\w/.][^:(\n]*+(?::\\[^:(\n]*+)?[:(][\d:,]++\)?(?:\ ?:)?\ (?:-\ )?(?:
          fatal\ error\b | too\ many\ errors | no\ required\ module\ provides
        # After a syntax error, tsc and javac check the types of no file.
        | error\ TS(?:100[235]|1109|1110|112[678]|113[14-6]|116[01]|1434):
        | (?<=\d:\ )error:\ (?:(?:'.'|<identifier>)\ expected|illegal\ start\ of|reached\ end\ of\ file)
      )
    | g?make(?:\[\d++\])?:\ \*\*\*\ \[.*\]\ (?!Error\ \d\d?\b|Error\ 123)  # a recipe was killed or not found
    )""",
    re.X,
)
# `All checks passed!`, `Success: no issues found` or `3 files left unchanged`
_SUCCESS = re.compile(
    r"""^\W*+(?:
      success\b | ok\W*$ | build\ succe | passed: | all\ done!
    | all\ (?:\w+\ ){0,3}(?:passed|good|clean|formatted) | all\ matched\ files\ use
    | (?:found\ |there\ (?:are|were)\ |\d+\ files?\ \w+,\ |total:\ )?(?:no|0)\ (?:\w+\ )?
      (?:issue|error|problem|warning|offense|violation|finding|hint|vulnerabilit)(?:s|y|ies)?\b
      (?!.*[1-9]\d*\ (?:err|warn))
    | your\ code\ has\ been\ rated\ at\ 10\.00/10
    | \d+\ files?\ (?:already\ formatted|(?:would\ be\ )?left\ unchanged)
    | found\ \d+\ errors?\ \(\d+\ fixed,\ 0\ remaining\)
    | checked\ \d+\ files?\ in\ \S+\ no\ fixes\ applied\.$
    | finished\ .{0,80}\ target\(s\) | ok\]
    | \d+\ passed(?:,\ \d+\ (?:skipped|deselected|xfailed|xpassed|warnings?))*\ in\ \d
    )""",
    re.X | re.I,
)
# npm names its script, and pre-commit each hook.
_ROUTINE = re.compile(r"^(?:> .*|.*\.(?:Passed|(?:\(no files to check\))?Skipped))$", re.M)
_FORMATTER_ERROR = re.compile(r"^(?:error(?:\[\w++\])?: |Error writing files)", re.M)
_TROUBLE = re.compile(r"^[^\w\n]*+(?:error|fatal|failed|warning: no \w+ files)\b", re.I | re.M)
# `3 errors`, but not `3 errors (3 fixed, 0 remaining)`
_COUNT = re.compile(
    r"\b[1-9]\d*+ (?:code )?(?:error|problem|issue|offense|finding|violation)s?\b(?! \(\d+ fixed, 0)"
    r"|(?:(?<=found )|(?<=0 errors, ))[1-9]\d*+ warnings?\b",
    re.I,
)
_ENTERED = re.compile(r"\n(?:g?make(?:\[\d++\])?|ninja): Entering directory [`'](.{1,4096})'")

SKIPPED_FILE = re.compile(r"^error: cannot (?:format|parse)\b.*", re.M)
"""Black goes on after such a file. The line fails the run, unless a pattern or a preset reads it as a
finding. The reader then passes it on among `skips`, and the run is only doubtful."""


def plain(data: bytes) -> str:
    """Text without colours, links, carriage returns, or quoted code that could pass for the tool's words."""
    text = data.decode(errors="replace")
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    return _DUPLICATE_CODE.sub(r"\1", text.replace("\r\n", "\n").replace("\r", "\n"))


def crash(text: str, skips: Collection[str] = ()) -> Failed | None:
    """Findings that come before a crash are only some of the findings."""
    if skips:
        text = "\n".join(line for line in text.split("\n") if line not in skips)
    if sign := _CRASH.search("\n" + text) or _GAVE_UP.search("\n" + text):
        line_before = text.rfind("\n", 0, max(0, sign.start() - 1))
        return Failed(text[max(0, line_before) :])
    return None


def stopped_make(text: str) -> str | None:
    """The doubt that hangs over a run of make that failed."""
    stopped = "make" in text and unread.MAKE_ERROR.search(text)
    return "ran under make, which stops at the first line that fails" if stopped else None


def formatter_crash(text: str) -> Failed | None:
    """A formatter goes on after a file that it cannot parse, so its diff is no sign that it read them all."""
    error = _FORMATTER_ERROR.search(text)
    return crash(text) or (Failed(text[error.start() :]) if error else None)


def completed(
    findings: list[Finding],
    text: str,
    left: Sequence[str],
    refusal: Refused | None,
    skips: Collection[str] = (),
) -> list[Parsed]:
    """The run that `text` shows, given the findings that were read from it and the lines that were left."""
    entered = tuple(set(_ENTERED.findall("\n" + text)))
    if refusal:
        return [Parsed(findings, refusal=refusal, entered=entered)]
    if not findings and (count := _COUNT.search(text)):
        raise Unread(count[0], text)
    doubt = stopped_make(text) or ("could not parse a file, and so did not check it" if skips else None)
    if doubt and not findings:
        raise Failed(text)
    refusal = unread.first(left, findings)
    if not (findings or refusal or _succeeded(text)):
        raise Unrecognised(text)
    return [Parsed(findings, refusal=refusal, doubt=doubt, entered=entered)]


def says_nothing_new(text: str) -> bool:
    """Whether the output of a command that succeeded is only what a clean run always prints."""
    return "\tNo issues identified.\n" in text or not _ROUTINE.sub("", text).strip()  # The first is Bandit's.


def _succeeded(text: str) -> bool:
    ending = [line[:300] for line in text.rstrip()[-4000:].split("\n") if line.strip()][-3:]
    return not ending or (not _TROUBLE.search(text) and any(map(_SUCCESS.match, ending)))
