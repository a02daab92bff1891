"""Finds the severity and the rule that tools write into a message's text."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from msgspec import Struct

from forgeonce.model import Severity
from forgeonce.reports.parsed import SEVERITY_WORDS

_LEVEL = (
    r"(?i:(?:fatal|parse|syntax) error|fatal|critical|error|warning|warn"
    r"|information|info|note|notice|hint|style|suggestion|remark)"
)
_CODE = r"[A-Z]{1,8}-?\d{2,6}"  # `F401`
_NAME = r"[\w@][\w@/.:-]*+"  # `no-unused-vars`

# Each is tried at the message's start. The usual one is for `error: ` and `error[E0308]: `.
_OPENINGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<rule>{_CODE})\[\w+\]: (?P<level>[A-Z]+): ",  # Bandit
        rf"(?P<level>{_LEVEL}) : (?P<rule>{_CODE}) : ",  # MSBuild's code analysis
        r"(?P<level>Fatal|Error|Warning|[Hh]int): (?P<rule>[FEWH]\d{4}) ",  # Delphi
        r"(?P<rule>[EWI]\d{4}):(?=[^\s\d:])",  # cfn-lint
        rf"(?P<rule>{_CODE}):? (?:\[\*\] |(?P<level>{_LEVEL}): )?",  # Flake8, Ruff, Pylint, Hadolint
        rf"(?P<level>{_LEVEL})(?:[ \[(](?P<rule>{_CODE})[\])]?|[\[(](?P<name>{_NAME})[\])])?(?: ?: ?| - )",
        r"(?P<level>(?i:error|warning)) (?P<rule>[A-Z][\w-]*+) ?: ",  # MSBuild's codes of any shape
        rf"[A-Z]\w++ (?P<level>error|warning) (?P<rule>{_CODE}): ",  # MSBuild, with a subcategory
        r"(?P<level>error|warning) (?P<rule>[a-z][\w-]*+) : ",  # sass-lint, in MSBuild's form
        rf"(?P<level>{_LEVEL})\[(?P<rule>{_NAME})\] ",  # ty's concise form
        r"\((?P<level>INFO|WARNING|ERROR|SEVERE)/\d\) (?P<rule>)",  # Docutils
        rf"(?P<level>{_LEVEL}) #?(?P<rule>\d{{1,6}}): ",  # PC-lint and Intel, in MSBuild's form
        r"\[(?P<level>[CRWEF])\] (?:(?P<rule>\w++): )?",  # slim-lint, haml-lint
        rf"(?:(?P<level>{_LEVEL}) )?(?P<rule>MD\d+)/\S+ ",  # markdownlint
        rf"\[(?:(?P<level>{_LEVEL})|(?P<rule>{_CODE})[^\]]*+)\]:? ",  # yamllint, Refurb
        r"(?P<level>[CRWEF]): (?:\[Correct\w+\] )?(?P<rule>\w+/[\w/]+): ",  # RuboCop
        r"(?P<rule>[a-z]++(?:-[a-z]++)++): (?:\[\*\] )?",  # Ruff's rules that have no code
        r"(?P<rule>[a-z][a-z-]*+\[[a-z][\w-]*+\])(?:\[/\])?: ",  # ansible-lint
    )
]
_ENDING = re.compile(
    rf"""\ (?:
      \[(?P<level>{_LEVEL})(?:/(?P<rule>{_NAME}(?:\({_NAME}\))?))?\]  # ESLint, Stylelint, Oxlint
    | \[(?P<flag>-W[\w=+#-]*+)(?:,[^\]]*+)?\]                        # GCC, Clang
    | \[(?![\d/.:-]++\])(?P<name>{_NAME})(?:,-warnings-as-errors)?\]  # mypy, ShellCheck; not `[83/80]`
    | \((?P<aside>[A-Za-z@][\w@/-]*+(?:\.[A-Za-z][\w-]*+)*+)\)       # golangci-lint, Pyright, yamllint
    )\Z""",
    re.X,
)
_CPPLINT = re.compile(r" \[([a-z]++/[\w+]++)\] \[[1-5]\]\Z")  # The number is its confidence.
_MISSPELT = re.compile(r"(?:Unknown|Forbidden|Misspelled) word \(")  # CSpell puts the word in brackets.
_ONLY_A_WARNING = " (warning)"  # ansible-lint
# `error: ` or `[WARNING]`, and not "Error return value is not checked", which only starts with the word.
_STATED = re.compile(
    r"(?:[\w.-]++:)?[\[(]?"
    r"(?:((?i:error|fatal|warning))(?:[\])]| ?:|\t|  | [A-Z]++\d)|(ERROR|FATAL|WARNING)\b)"
)
_PYLINT_CODE = re.compile(r"[CRIWEF]\d...")  # `W0611`, whose letter is its level


class Parts(Struct, frozen=True, gc=False):
    level: Severity | None
    rule: str | None
    message: str


@lru_cache(maxsize=4096)
def split(text: str) -> Parts:
    """Takes the level and the rule from a message's start, or else its end: `error: Bad type  [arg-type]`."""
    level = rule = None
    for opening in _OPENINGS:
        if match := opening.match(text):
            found = match.groupdict()
            level, rule = found.get("level"), found["rule"] or found.get("name")
            text = text[match.end() :]
            break
    severity = SEVERITY_WORDS.get(level.lower().split()[-1], "info") if level else stated_severity(text)
    if not severity and text.endswith(_ONLY_A_WARNING):
        severity, text = "warning", text.removesuffix(_ONLY_A_WARNING)
    if rule:
        if not severity and _PYLINT_CODE.fullmatch(rule):
            severity = SEVERITY_WORDS.get(rule[0].lower(), "info")
        return Parts(severity, rule, text)
    if _MISSPELT.match(text):
        return Parts(severity, None, text)
    if text.endswith("]") and (match := _CPPLINT.search(text)):
        return Parts(severity, match[1], text[: match.start()].rstrip())
    while not rule and text.endswith((")", "]")) and (match := _ENDING.match(text, text.rfind(" "))):
        if match["level"]:
            if severity:
                break
            severity = SEVERITY_WORDS[match["level"].lower().split()[-1]]
        rule = match["rule"] or match["flag"] or match["name"] or match["aside"]
        text = text[: match.start()].rstrip()
    # With -Werror, GCC renames every warning.
    return Parts(severity, rule and rule.replace("-Werror=", "-W"), text)


def stated_severity(message: str) -> Severity | None:
    """The severity that a message opens with."""
    stated = _STATED.match(message)
    return SEVERITY_WORDS[(stated[1] or stated[2]).lower()] if stated else None


def without_rule(message: str, rule: str | None) -> str:
    """A message that does not repeat its rule's name."""
    if not rule:
        return message
    if rule[-1].isdigit():  # A rule such as `truthy` may be the sentence's first word.
        message = message.removeprefix(f"{rule} ")
    return message.removeprefix(f"{rule}: ").removesuffix(f" ({rule})")


def unescaper(escape: str) -> Callable[[str], str]:
    """Undoes a CI system's escapes, such as `%0A`. The pattern's one group is the character's number."""
    return partial(re.compile(escape).sub, lambda match: chr(int(match[1], 16)))
