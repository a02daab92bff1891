"""What a command's steps show: how its tools ended, and where they ran."""

# Any word may be tried as a path. Unlike pathlib, os.path does not raise for one that is too long.
# ruff: noqa: PTH109, PTH112, PTH118

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from forgeonce.reports.running.shell import Script, Step

_NO_OPS = {"true", ":", "exit"}
_MAY_FAIL = {"test", "[", "which", "type", "hash", "read", "false", "rm", "mkdir"}
"""Their failing says nothing about a tool."""
_SEARCHES = {"grep", "egrep", "fgrep", "rg"}
_FILTERS = {*_SEARCHES, "sed", "awk", "head", "tail"}
_PLUMBING = {
    *("", "cd", "pushd", "popd", "echo", "printf", "set", "export", "unset", ".", "source", "for", "wait"),
    *("cat", "tee", "sort", "uniq", "cut", "tr", "cp", "mv", "touch"),
}
# A script that another program runs, as in `docker run … sh -c 'tool || true'`; or the end of `find -exec`.
_HIDES_A_STATUS = re.compile(r"\|\|| \| |;(?: |$)")
_LINE_COUNT = re.compile(r"-(?:n ?|-lines[= ])?(\d{1,9})")  # `-5`, `-n 5` or `--lines=5`
FOLDER_OPTION = re.compile(r"-C|--(?:cwd|chdir|prefix|(?:working-)?directory)")


def tools(script: Script) -> list[Step]:
    """The steps that may be checking something, as opposed to preparing or passing text on."""
    return [
        step
        for step in script.steps
        if not (step.program in _NO_OPS | _PLUMBING or _may_fail(step) or _is_filter(step))
    ]


def skipped(script: Script) -> Step | None:
    """The first tool that never ran, other than a fallback."""
    unrun = (step for step in tools(script) if script.followed and not step.endings)
    return next((step for step in unrun if step.after != "||" and step.program != "exec"), None)


def failed(step: Step) -> bool:
    return any(ending.status for ending in step.endings)


def is_death(status: int) -> bool:
    """124 is from `timeout`, 126 and 127 from a shell that could not start the tool; the rest are signals."""
    return status < 0 or status == 124 or 126 <= status < 160


def status(script: Script, overall: int) -> int:
    """The worst status of any step, which a later step may have hidden."""
    statuses = [
        ending.status
        for step in script.steps
        for ending in step.endings
        if not _may_fail(step) and not (step.program in _SEARCHES and ending.status == 1)
    ]
    last = script.steps[-1] if script.steps else None
    nothing_matched = last and last.endings and last.program in _SEARCHES and overall == 1
    statuses.append(0 if nothing_matched else overall)
    return max(statuses, key=lambda status: (is_death(status), status))


def lost_its_way(script: Script) -> bool:
    """Whether a `cd` failed, so that the tool checked another folder."""
    return any(failed(step) for step in script.steps if step.program == "cd")


def vouches(script: Script) -> bool:
    """Whether a status of 0 shows that the tools ran, and that what they had to say was heard."""
    if skipped(script) or (len(script.steps) > 1 and not script.followed):
        return False
    checking = tools(script)
    if not checking:
        return len(script.steps) == 1 and script.steps[0].program in _NO_OPS
    for step in checking:
        if any(map(_HIDES_A_STATUS.search, step.words)):
            return False
        if ("-o", os.devnull) in arguments(step) and {"-c", "build"}.isdisjoint(step.words):
            return False  # It discards a report, where a compiler would only discard its program.
    return not any(
        redirect.target == os.devnull and redirect.operator in (">", "1>", ">>")
        for step in script.steps[script.steps.index(checking[-1]) :]
        for redirect in step.redirects
    )


def is_filtered(script: Script) -> bool:
    return any(map(_is_filter, script.steps))


def line_limit(script: Script) -> int | None:
    """The most lines that a `head` or `tail` lets through."""
    for step in script.steps:
        if step.program in ("head", "tail") and _is_filter(step):
            limit = _LINE_COUNT.fullmatch(" ".join(step.words[1:]) or "-10")
            if limit:
                return int(limit[1])
    return None


def folders(script: Script, step: Step) -> list[str]:
    """Where a step's words are relative to: the shell's folder, each time that the step ran."""
    if step.endings:
        return list(dict.fromkeys(ending.folder for ending in step.endings))
    folder = os.getcwd()
    for earlier in script.steps[: script.steps.index(step)]:
        if earlier.endings and step.after != ")":
            folder = earlier.endings[-1].folder
        elif earlier.program == "cd" and not script.followed:
            folder = os.path.join(folder, earlier.words[-1])
    return [folder]


def tool_folders(script: Script, step: Step) -> list[str]:
    """Where a tool worked, which it may have been told, as by `make -C api`."""
    told = [value for option, value in arguments(step) if FOLDER_OPTION.fullmatch(option)]
    return [
        os.path.join(folder, told[0]) if told and os.path.isdir(os.path.join(folder, told[0])) else folder
        for folder in folders(script, step)
    ]


def arguments(step: Step) -> Iterator[tuple[str, str]]:
    """Each argument, with the word before it. `--name=value` counts as two words."""
    words = [part for word in step.words for part in (word.split("=", 1) if word[:1] == "-" else [word])]
    return pairwise(words)


def _is_filter(step: Step) -> bool:
    return step.program in _FILTERS and step.after == "|"


def _may_fail(step: Step) -> bool:
    asks_git = step.program == "git" and "--quiet" in step.words
    return step.program in _MAY_FAIL or step.words[:2] == ["command", "-v"] or asks_git
