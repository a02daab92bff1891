"""What a command told its tools to check, as far as its words show."""

import glob
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from forgeonce.reports.paths import Origin, Workspace
from forgeonce.reports.running import steps
from forgeonce.reports.running.shell import Script, Step

_RUNNER = r"make|just|task|tox|npm|pnpm|yarn|(?:ba)?sh|node|tsx|ruby|perl|php|python[\d.]*"
# After these comes a setting, an exception, a script or a task, rather than something to check.
_NOT_A_TARGET = re.compile(
    rf"-[cmxoj]|--[\w-]*(?:config|rcfile|exclude|ignore|skip|baseline|jobs)[\w-]*|run|go|cargo|{_RUNNER}"
    rf"|{steps.FOLDER_OPTION.pattern}"
)
_TAKES_NO_VALUE = re.compile(
    r"--|-[qvrRlE]|-W.+|-f[a-z-]{4,}"
    r"|--(?:fix|check|check-only|diff|strict|quiet|verbose|recursive|exit-zero|no-[\w-]+|show-[\w-]+)"
)
_TASK_OR_PROJECT = re.compile(
    r"check|lint|test|build|format|.*(?:\.(?:\w+proj|sln)|config\.\w+|rc|\.cfg|\.ini)"
)
# Commands that list every file of a kind: `git ls-files *.py`, `find . -name *.sh`.
_WHOLE_FOLDER = re.compile(
    r"git ls-files(?: --cached --others --exclude-standard| (?:-z|--|\.|\*\.\w++))*+"
    r"|find \./?(?: (?:-i?name \*\.\w++|-type f|-print0?|-o|[()]))*+(?: -exec .*)?"
)
_SUBSTITUTED = re.compile(r"(?:\$\(|`)(?!pwd|nproc)(.*)[)`]", re.S)  # `$(git diff --name-only)`
_CHOICE = re.compile(r"(?P<before>[^{]*+)\{(?P<choices>[^{}]*+)\}(?P<after>[^{]*+)")  # `src/*.{js,ts}`


def origin(script: Script, workspace: Workspace) -> Origin:
    tools = steps.tools(script)
    folders = (folder for step in tools or script.steps[-1:] for folder in steps.tool_folders(script, step))
    return Origin(
        executed=True,
        ran_in=[name for name in dict.fromkeys(map(workspace.name, folders)) if name is not None],
        named=_named(script, workspace),
        # A script or a task may have a `cd` of its own.
        folder_is_known=not any(re.fullmatch(rf"{_RUNNER}|.*\.sh", step.program) for step in tools),
    )


def _named(script: Script, workspace: Workspace) -> list[str]:
    """The files and folders that were probably checked. A tool that names none checked its folder."""
    if any(_file_lists(script)):
        return []
    loops = [step for step in script.steps if step.program == "for"]
    found = []
    for step in steps.tools(script):
        if "install" in step.words[1:4]:
            continue
        given = [step, *(loops if any("$" in word for word in step.words) else ())]
        for folder in steps.tool_folders(script, step):
            names = [name for each in given for name in _named_by(each, folder, workspace)]
            found += names or [workspace.name(folder) or ""]
    return found


def has_unknown_files(script: Script) -> bool:
    """Whether a tool took its files from another command, which may have listed some or none."""
    return not all(_WHOLE_FOLDER.fullmatch(re.sub("['\"]", "", lister)) for lister in _file_lists(script))


def _named_by(step: Step, folder: str, workspace: Workspace) -> list[str]:
    """Nothing, if one of the names may as well be a setting."""
    found: list[str] = []
    for before, word in steps.arguments(step):
        if word and not _NOT_A_TARGET.fullmatch(before) and (names := _tracked(word, folder, workspace)):
            may_be_a_value = before.startswith("-") and not _TAKES_NO_VALUE.fullmatch(before)
            if may_be_a_value or _TASK_OR_PROJECT.fullmatch(word):
                return []
            found += names
    return found


def _tracked(word: str, folder: str, workspace: Workspace) -> list[str]:
    """The tracked files and folders that a word names, itself or as a pattern."""
    word = word.removesuffix("/...").partition("::")[0]  # Go's packages, and pytest's tests.
    paths = [word]
    if choice := _CHOICE.fullmatch(word):
        paths = [choice["before"] + each + choice["after"] for each in choice["choices"].split(",")]
    if "*" in word or "?" in word or "[" in word:
        for pattern in [each for each in paths if workspace.name(Path(folder, each)) is not None]:
            paths += glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    names = (workspace.name(Path(folder, path)) for path in paths)
    return [name for name in names if name is not None and (not name or name in workspace.tracked_paths)]


def _file_lists(script: Script) -> Iterator[str]:
    """The commands that list files for a tool."""
    tools = steps.tools(script)
    for earlier, step in pairwise([Step(""), *script.steps]):
        if step.program in ("xargs", "parallel", "read"):
            yield " ".join(earlier.words) if step.after == "|" and earlier.words else step.program
        elif step.program == "find" and {"-exec", "-execdir"} & set(step.words):
            yield " ".join(step.words)
        elif step in tools or step.program == "for":
            for before, word in pairwise(step.words):
                if (inner := _SUBSTITUTED.fullmatch(word)) and not _NOT_A_TARGET.fullmatch(before):
                    yield inner[1]
