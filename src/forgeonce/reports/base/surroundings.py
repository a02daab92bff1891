"""Moves a command, its variables and its working folder from the checkout to the base's tree."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from forgeonce.git import CI_FOLDERS
from forgeonce.model import Linter
from forgeonce.reports.base.repository import Unavailable
from forgeonce.reports.base.stand_ins import CHANGES_FOLDER
from forgeonce.reports.running import report_files
from forgeonce.reports.running.shell import Script

EDITABLE = re.compile(r".*\.(?:pth|egg-link)|__editable__.*\.py|_editable_impl_.*\.py")
"""The files by which Python finds a package that was installed in place."""
_ABSOLUTE_WORD = re.compile(r"""(?<![^\s="'])/[^\s"';|&)]+""")
_UPWARD_WORD = re.compile(r"""(?<![^\s="'])\.\./[^\s"';|&)]+""")
_JOB_FILES = ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")
_REPLAYED_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "GOLANGCI_LINT_CACHE")
"""These tools print their stored findings again, and can take one tree for another. In a folder shared with
the base, the user's next run would get the base's findings."""
_REPLAYED_HERE = "replayed"
"""The folder, in the worker's scratch folder, that those tools are given instead."""
_REPLAYED_IN_COMMAND = re.compile(
    rf"""(?P<name>--target-dir[ =]+|\b(?:{"|".join(_REPLAYED_FOLDERS)})=)(?:"[^"]*"|'[^']*'|[^\s"';|&)])+"""
)


class Move:
    """Called with a text, it replaces each mention of the checkout with the base's tree."""

    def __init__(self, root: Path, tree: Path) -> None:
        self.root, self.tree = root, tree
        shell = Path(os.environ.get("PWD", root))  # It may lead there through a link.
        aliases = [shell, *shell.parents, *(Path(os.environ.get(name, root)) for name in CI_FOLDERS)]
        names = {str(path) for path in (root, *aliases) if path.is_absolute() and path.resolve() == root}
        self.mention = re.compile(
            rf"(?:(?<![\w./-])|(?<=file://)|(?<=-I))(?:{'|'.join(map(re.escape, names))})(?![\w.-])"
        )

    def __call__(self, text: str) -> str:
        return self.mention.sub(lambda _: str(self.tree), text)


def moved_linter(linter: Linter, written: Iterable[str], move: Move, scratch: Path) -> Linter:
    """A report that it writes outside the checkout goes to `scratch`, and spares the head's.

    `written` are the files that the linters are known to have changed.
    """
    own_folder = shlex.quote(str(scratch / _REPLAYED_HERE))
    command = _REPLAYED_IN_COMMAND.sub(lambda found: found["name"] + own_folder, linter.command)
    files = outputs(linter) | {file for file in map(Path, written) if file.name in linter.command}
    for number, file in enumerate(sorted(files, key=lambda file: -len(str(file)))):
        if not file.is_relative_to(move.root):
            spare = scratch / f"{id(linter)}-{number}-{file.name}"
            command = _redirected(command, file, spare)
    return replace(
        linter, command=move(_with_absolute_paths(command)), root=linter.root and move(linter.root)
    )


def _with_absolute_paths(command: str) -> str:
    """With `../venv/bin/tool` as an absolute path, since the tree has none of the checkout's neighbours."""

    def absolute(word: re.Match[str]) -> str:
        path = os.path.abspath(word[0])  # noqa: PTH100
        return path if os.path.lexists(path) and shlex.quote(path) == path else word[0]

    return command if CHANGES_FOLDER.search(command) else _UPWARD_WORD.sub(absolute, command)


def outputs(linter: Linter) -> set[Path]:
    """The files that a command, which has been run here, names as its output."""
    files = report_files.output_files(Script(linter.command, os.devnull), 0, {})
    return {file.path for file in files if file.declared and file.written}


def _redirected(command: str, file: Path, spare: Path) -> str:
    def swap(word: re.Match[str]) -> str:
        path = Path(os.path.expandvars(word[0].replace('"', ""))).expanduser()
        closing = '"' * (word[0].count('"') % 2)  # As in `"$FOLDER"/lint.xml`.
        return f"{closing}{spare}" if path.resolve() == file else word[0]

    changed = re.sub(rf"""[\w$~./][^\s='<>;|&:,]*{re.escape(file.name)}(?![\w.-])""", swap, command)
    if changed == command:
        raise Unavailable(f"Running the command again would overwrite {file}.")
    return changed


def enter(move: Move, linters: Iterable[Linter], scratch: Path) -> None:
    """Make this process, and all that it starts, see the base's tree where it saw the checkout."""
    here = move.tree / Path.cwd().relative_to(move.root)
    if not here.is_dir():
        raise Unavailable("The working folder is not in it.")
    editable = [move(folder) for folder in _installed_in_place(move, linters)]
    env = {name: move(value) for name, value in os.environ.items()}
    env |= dict.fromkeys(env.keys() & _JOB_FILES, os.devnull)
    env |= dict.fromkeys(_REPLAYED_FOLDERS, str(scratch / _REPLAYED_HERE))
    if editable:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (env.get("PYTHONPATH"), *editable)))
    env |= {"PWD": str(here), "TMPDIR": str(scratch), "UV_NO_SYNC": "1"}
    os.environ.clear()
    os.environ.update(env)
    os.chdir(here)


def absolute_words(linter: Linter) -> list[Path]:
    """The absolute paths in a command."""
    return list(map(Path, _ABSOLUTE_WORD.findall(_with_absolute_paths(os.path.expandvars(linter.command)))))


def package_folders(linters: Iterable[Linter], more: Iterable[Path] = ()) -> list[Path]:
    """The `site-packages` of each Python that these commands may start."""
    programs = (word.parent for linter in linters for word in absolute_words(linter))
    prefixes = {folder.parent for folder in (*map(Path, os.get_exec_path()), *programs)}
    prefixes |= {Path(os.environ.get("VIRTUAL_ENV", sys.prefix)), *more}
    return sorted({found for prefix in prefixes for found in prefix.glob("lib/python*/*-packages")})


def _installed_in_place(move: Move, linters: Iterable[Linter]) -> Iterator[str]:
    """The checkout's folders that a Python outside it imports from."""
    path = re.compile(rf"""{move.mention.pattern}[^'"\n]*""")
    for folder in package_folders(linters):
        for file in () if folder.is_relative_to(move.root) else sorted(folder.iterdir()):
            if EDITABLE.fullmatch(file.name) and file.is_file():
                text = file.read_text(errors="replace")
                if file.suffix != ".py":
                    yield from path.findall(text)
                # Setuptools' finder names each package, and not the folder that holds it.
                for mapping in re.findall(r"^MAPPING\b.*", text, re.M):
                    yield from (str(Path(package).parent) for package in path.findall(mapping))
