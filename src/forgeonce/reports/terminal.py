"""What the line-based formats share: output meant for a terminal, and its signs of a crash or a success."""

import re

from forgeonce.model import Finding
from forgeonce.reports.parsed import Failed, Run, Unread, Unrecognised

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-~])")

_CRASH = re.compile(
    r"""\n(?:
      Traceback\ \(most\ recent\ call\ last\): | Fatal\ Python\ error: | INTERNALERROR>
    | Exception\ in\ thread\ " | FATAL\ ERROR: | Node\.js\ v\d | Oops!\ Something\ went\ wrong
    | panic:\  | goroutine\ \d+\ \[ | thread\ '[^'\n]*+'\ (?:\(\d+\)\ )?panicked
    | (?:\w++\ )?(?i:backtrace|stack\ ?trace|stack\ dump): | CallStack\ \(from
    | Segmentation\ fault | Aborted\ \(core | (?:Killed|Terminated)(?=\n|\Z)
    | [Uu]sage:\  | ruff\ failed | level=error\  | \[Errno\ \d
    | error:\ (?:Failed\ to\ (?:parse|format|read)|cannot\ (?:format|parse)|internal\ compiler\ error)
    | Error\ occurred\ when\ checking\ code\ style
    | Found\ \d+\ errors?\ in\ \d+\ files?\ \(errors\ prevented
    | [\w/.][^:\n]*+:(?:
          \ (?:fatal\ error:|error:\ INTERNAL\ ERROR|[^:\n]*+:\ (?:open|with)(?:Binary)?File:)
        | [\d:]++\ (?:internal\ compiler\ error|error:\ INTERNAL\ ERROR)
      )
    )""",
    re.X,
)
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
_FORMATTER_ERROR = re.compile(r"^(?:error(?:\[\w++\])?: |Error writing files)", re.M)
_TROUBLE = re.compile(r"^[^\w\n]*+(?:error|fatal|failed|warning: no \w+ files)\b", re.I | re.M)
_COUNT = re.compile(
    r"\b[1-9]\d*+ (?:code )?(?:error|problem|issue|offense|finding|violation)s?\b(?! \(\d+ fixed, 0)"
    r"|(?:(?<=found )|(?<=0 errors, ))[1-9]\d*+ warnings?\b",
    re.I,
)


def plain(data: bytes) -> str:
    """Text without colours, links or carriage returns."""
    text = data.decode(errors="replace")
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_no_crash(text: str) -> None:
    """Findings that come before a crash are only some of the findings."""
    if crash := _CRASH.search("\n" + text):
        raise Failed(text[max(0, text.rfind("\n", 0, max(0, crash.start() - 1))) :])


def check_formatted_all(text: str) -> None:
    """A formatter goes on after a file that it cannot parse, so its diff is no sign that it read them all."""
    check_no_crash(text)
    if error := _FORMATTER_ERROR.search(text):
        raise Failed(text[error.start() :])


def completed(findings: list[Finding], text: str) -> list[Run]:
    """The run that `text` shows, given the findings that were read from it."""
    if not findings and (count := _COUNT.search(text)):
        raise Unread(count[0], text)
    if not findings and not _succeeded(text):
        raise Unrecognised(text)
    if findings and not any(finding.path for finding in findings):
        for finding in findings:
            if finding.severity == "error":
                raise Failed(finding.message)
    return [Run(findings)]


def _succeeded(text: str) -> bool:
    ending = [line[:300] for line in text.rstrip()[-4000:].split("\n") if line.strip()][-3:]
    if not ending:
        return True
    return not _TROUBLE.search(text) and any(_SUCCESS.match(line) for line in ending)
