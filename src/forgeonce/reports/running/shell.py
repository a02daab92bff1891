"""Splits a shell command into its steps, and has the shell note how and where each one ends.

`tool | tee log` and `tool || true` exit with 0 whatever became of the tool. So each step is run as
`{ STEP && note 0 || note $?; }`, where `note` writes to a journal and returns the status that it was given.
That is plain POSIX, and changes nothing else about the command. A command with syntax that is not followed
here is run as it was typed, and its steps' statuses stay unknown.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import PurePath
from string import Template

from msgspec import Struct

_QUOTED = r"""\\.|'[^']*+'|`[^`]*+`|\$\{[^}]*+\}"""  # An escaped character, 'text', `command` or ${name}
_SUBSTITUTION = "(?!)"  # The brackets of $(command), which may hold a "string", which may hold another.
for _ in range(3):  # The deepest nesting that is followed.
    _STRING = rf'"(?>(?:\\.|\${_SUBSTITUTION}|(?!\$\()[^"\\])*)"'
    _SUBSTITUTION = rf"""\((?>(?:{_QUOTED}|{_STRING}|{_SUBSTITUTION}|[^()'"`\\])*)\)"""
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t]++|\\\n|\#[^\n]*+)
    | (?P<unknown><<|[<>]\(|\(\s*+\)|\(\(|;;|\|&|&(?=>)|\$')
    | (?P<redirect>\d?(?:>>|>[|&]?|<&?))
    | (?P<operator>&&|\|\||[;&|()\n])
    | (?P<word>(?:{_QUOTED}|{_STRING}|\${_SUBSTITUTION}|[^ \t\n;&|()<>'"`\\])+)
    | (?P<stray>.)""",
    re.X | re.S,
)
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!"}
_UNKNOWN_KEYWORDS = {"case", "function", "select", "[["}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")  # `NO_COLOR=`
_COMMAND_OPTION = re.compile(r"-[a-z]*c")  # `-c` or `-ec`
_LITERAL = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")  # A quoted word with nothing to expand
_SHELLS = {"sh", "bash", "dash", "ash", "zsh"}
_NOTE = "_forgeonce_note"
MARKED = "_FORGEONCE_MARKED"
"""A variable that lists the steps after which `note` also prints a mark, to show who printed what."""
MARK = re.compile(rb"\0forgeonce (\d++)\0")
_PRINT_MARK = r"""printf '\000forgeonce %s\000' "$1" """
_MARK_IF_ASKED = f'case " ${{{MARKED}-}} " in *" $1 "*) {_PRINT_MARK}; {_PRINT_MARK}>&2;; esac'


class Redirect(Struct):
    operator: str
    target: str


class Ending(Struct):
    status: int
    folder: str


class Step(Struct, eq=False):
    """One simple command. A redirection of a whole group is a step with no words."""

    after: str
    """The operator before it."""
    words: list[str] = []
    """Without quotes or leading assignments, and with the variables that are known filled in."""
    variables: dict[str, str] = {}
    redirects: list[Redirect] = []
    endings: list[Ending] = []
    """One for each time that it ran."""

    @property
    def program(self) -> str:
        return PurePath(self.words[0]).name if self.words else ""


class Script:
    """A command, as its steps and as the text to give to the shell."""

    def __init__(self, command: str, journal: str) -> None:
        self.steps: list[Step] = []
        self.followed = os.name == "posix"
        """Whether the steps' endings are noted."""
        self._pipes_a_group = False
        self._journal = journal
        self._variables = dict(os.environ)
        watched = self._watched(command)
        self.text = watched if self.followed else command

    def pipelines(self) -> dict[int, list[Step]]:
        """The steps of each pipeline, by the number of its last. A step with no pipe is one too."""
        found: dict[int, list[Step]] = {}
        for number, step in enumerate(self.steps):
            found[number] = [*(found.pop(number - 1, []) if step.after == "|" else []), step]
        return found

    def can_be_marked(self) -> bool:
        """Whether marks would come in order, and stay out of the command's own pipes and files."""
        diverted = any(
            step.program in ("", "exec") and (step.redirects or step is not pipeline[-1])
            for pipeline in self.pipelines().values()
            for step in pipeline
        )
        at_once = any(step.after == "&" for step in self.steps)
        return self.followed and not (diverted or at_once or self._pipes_a_group)

    def note_endings(self, journal: bytes) -> None:
        for entry in journal.split(b"\0")[:-1]:
            number, status, folder = entry.split(b" ", 2)
            self.steps[int(number)].endings.append(Ending(int(status), os.fsdecode(folder)))

    def _watched(self, command: str) -> str:
        """The command with a note after each step. The steps are added to `self.steps` on the way."""
        record = rf"""printf '%s %s %s\000' "$1" "$2" "$PWD" >>{shlex.quote(self._journal)}"""
        parts, done = [f'{_NOTE}() {{ {record}; {_MARK_IF_ASKED}; return "$2"; }}; '], 0
        for after, tokens in self._split(command):
            step, number = _step(after, tokens, self._variables), len(self.steps)
            if step.words in ([], ["$()"]):
                self._variables.update(step.variables)
            start, end = tokens[0].start(), tokens[-1].end()
            if step.program in _SHELLS and (inner := _inner_script(tokens)):
                watched = shlex.quote(self._watched(_unquoted(inner[0])))
                text = command[start : inner.start()] + watched + command[inner.end() : end]
                step.words, number = [], len(self.steps)  # The inner steps stand for it.
            else:
                text = command[start:end]
            self.steps.append(step)
            if tokens[0].lastgroup == "word" and step.program != "for":
                text = f"{{ {text} && {_NOTE} {number} 0 || {_NOTE} {number} $?; }}"
            parts += [command[done:start], text]
            done = end
        return "".join(parts) + command[done:]

    def _split(self, command: str) -> Iterator[tuple[str, list[re.Match[str]]]]:
        """The words and redirections of each step, and the operator before them."""
        after, tokens = "", list[re.Match[str]]()
        for token in _TOKEN.finditer(command + "\n"):
            kind, text = token.lastgroup, token[0]
            if kind in ("unknown", "stray") or (not tokens and text in _UNKNOWN_KEYWORDS):
                self.followed = False
            elif kind == "operator":
                self._pipes_a_group |= text == "|" and not tokens
                if tokens:
                    yield after, tokens
                if tokens or text not in "(\n":
                    after, tokens = text, []
            elif kind != "blank" and (tokens or text not in _KEYWORDS):
                tokens.append(token)
        self.followed &= not tokens


def _step(after: str, tokens: list[re.Match[str]], variables: Mapping[str, str]) -> Step:
    step, redirect = Step(after), None
    for token in tokens:
        if token.lastgroup == "redirect":
            redirect = token[0]
            continue
        word = Template(_unquoted(token[0])).safe_substitute(variables)
        word = os.path.expanduser(word) if token[0][0] == "~" else word  # noqa: PTH111
        if redirect:
            step.redirects.append(Redirect(redirect, word))
        elif not step.words and _ASSIGNMENT.match(token[0]):
            name, _, value = word.partition("=")
            step.variables[name] = value
        elif step.words or word != "export":
            step.words.append(word)
        redirect = None
    if not step.words and any("$(" in token[0] or "`" in token[0] for token in tokens):
        step.words = ["$()"]  # `x=$(tool)` ends as the tool does.
    return step


def _inner_script(tokens: list[re.Match[str]]) -> re.Match[str] | None:
    """The SCRIPT of `sh -c SCRIPT`, unless the outer shell has something to expand in it."""
    for option, script in pairwise(tokens):
        if _COMMAND_OPTION.fullmatch(option[0]) and _LITERAL.fullmatch(script[0]):
            return script
    return None


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word, posix=os.name == "posix"))
    except ValueError:
        return word
