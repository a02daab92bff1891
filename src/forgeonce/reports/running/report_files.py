"""Finds the files that a command wrote its report to."""

# Any word may be tried as a path. Unlike pathlib, os.path does not raise for one that is too long.
# ruff: noqa: PTH112, PTH113, PTH118

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from forgeonce.reports.running import steps
from forgeonce.reports.running.shell import Script, Step

# `-o`, `--output-file`, `--out-format` or `--junitxml`
_OUTPUT_OPTION = re.compile(
    r"-o|--?(?:[\w.-]*[-.])?out(?:put)?(?:[-._]?(?:file|path|format|dir)|[-.][\w.-]+)?"
    r"|--?(?:junit|sarif|report|result|log-junit|checkstyle)[\w-]*",
    re.I,
)
_FILE_NAME = re.compile(r"[^=]*\.[A-Za-z]\w*")  # `out/lint.sarif`
_WRITING_REDIRECT = re.compile(r"[12]?>[>|]?")  # `>`, `2>>` or `>|`
_FORMAT_PREFIX = re.compile(r"^[\w-]{2,}(?:::?|=(?=.*\.(?:sarif|xml|json)$))")  # `json:` in `json:a.json`


class OutputFile(Struct):
    path: Path
    step: Step
    declared: bool
    """An output option or a redirection names it. Any other file counts only if it holds a known document."""
    written: bool
    """It changed while the command ran."""
    passed_on: bool
    """A later step names it too, and may print what is in it."""
    start: int
    """Where this run's text begins, in a file that was appended to."""


def sizes(script: Script) -> dict[Path, int]:
    """Before a run: the sizes of the files that it only appends to."""
    redirects = [redirect for step in script.steps for redirect in step.redirects]
    replaced = {redirect.target for redirect in redirects if not redirect.operator.endswith(">>")}
    replaced.update(word for step in script.steps for word in step.words)
    moves = [step.words[-1] for step in script.steps if step.program == "cd"]
    paths = {
        _path(folder, redirect.target)
        for redirect in redirects
        for folder in ("", *moves)
        if redirect.target not in replaced
    }
    return {path: path.stat().st_size for path in paths if os.path.isfile(path)}


def output_files(script: Script, started_ns: int, sizes_before: Mapping[Path, int]) -> list[OutputFile]:
    found: dict[Path, OutputFile] = {}
    tools = steps.tools(script)
    for at, step in enumerate(script.steps):
        later = script.steps[at + 1 :]
        read_later = {word for each in later for word in each.words}
        read_later.update(r.target for each in later for r in each.redirects if r.operator == "<")
        if step not in tools and step.words and step.after != "|":
            continue
        for name, path, how in _named(script, step, step in tools):
            written = os.path.isfile(path) and path.stat().st_ctime_ns >= started_ns
            expected = how == "option" and _FILE_NAME.fullmatch(name) and not os.path.isdir(path)
            unknown = how != "word" and "$" in name  # A name that only the shell could work out.
            if written or (name not in read_later if unknown else expected):
                declared, passed_on, start = how != "word", name in read_later, sizes_before.get(path, 0)
                found.setdefault(path, OutputFile(path, step, declared, written, passed_on, start))
    return list(found.values())


def changed_files(script: Script, started_ns: int) -> list[str]:
    """Every file that a step names, in whatever way, and that changed while the command ran."""
    paths = {
        _path(folder, word.rpartition("=")[2])
        for step in script.steps
        for word in (*step.words, *(redirect.target for redirect in step.redirects))
        for folder in steps.folders(script, step)
    }
    return sorted(
        str(path) for path in paths if os.path.isfile(path) and path.stat().st_ctime_ns >= started_ns
    )


def _named(script: Script, step: Step, is_tool: bool) -> Iterator[tuple[str, Path, str]]:
    """Each file that a step may write: its name, its path, and whether by "redirect", "option" or "word"."""
    for redirect in step.redirects:
        if _WRITING_REDIRECT.fullmatch(redirect.operator) and not redirect.target.startswith("/dev/"):
            for folder in steps.folders(script, step):
                yield redirect.target, _path(folder, redirect.target), "redirect"
    # A variable such as RUFF_OUTPUT_FILE stands for the option.
    variables = [("-o", value) for name, value in step.variables.items() if name.endswith("OUTPUT_FILE")]
    for option, value in (*variables, *(steps.arguments(step) if is_tool else ())):
        if value.startswith("-o") and _FILE_NAME.fullmatch(value[2:]):
            option, value = "-o", value[2:]
        how = "option" if _OUTPUT_OPTION.fullmatch(option) else "word"
        # `--out-format json:a.json,text` lists several.
        for name in (_FORMAT_PREFIX.sub("", each) for each in value.split(",")):
            for folder in steps.tool_folders(script, step) if not name.startswith("/dev/") else ():
                path = _path(folder, name)
                yield name, path, how
                if how == "option" and name and os.path.isdir(path):
                    yield from ((name, inside, "word") for inside in sorted(path.iterdir()))


def _path(folder: str, name: str) -> Path:
    return Path(os.path.realpath(os.path.join(folder, name)))
