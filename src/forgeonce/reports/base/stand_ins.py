"""Gives a command files to lint on the base, where those that it had in the checkout are not there.

Say that a change renames `old.py` to `new.py`, which imports `legacy.py`. Then `mypy new.py` would fail on
the base. It is run as `mypy new.py legacy.py old.py`, with an empty `new.py`.
"""

import re
import shlex
from collections.abc import Collection
from fnmatch import fnmatchcase
from os.path import relpath
from pathlib import Path

from msgspec import Struct

_WORD = re.compile(r"""(?<!\S)(?:'[^']*'|"[^"$`\\]*"|[^\s"'$`\\;&|()<>]+)(?![^\s;&|)])""")
_OPENING_CD = re.compile(rf"\s*cd +(?P<folder>{_WORD.pattern}) *(?:&&|;)")
CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd)\s")
_BEFORE_A_SCRIPT = re.compile(
    r"(?:^|[;&|(\n]|(?<![\w.-])(?:python[\d.]*|node|tsx|ts-node|ruby|perl|php|(?:ba|da|z)?sh|uv run|go run)"
    r"(?: +-\S+)*) *\Z"
)
"""What stands before a file that is run, as in `python -B lint.py`."""
_PRE_COMMIT = re.compile(r"(?P<run>\b(?:pre[-_]commit|prek) +run\b)(?P<options>[^;&|)\n]*)")
_CHOOSES_FILES = re.compile(r"\s(?:-a|--all-files|--files)\b")
_RANGE = re.compile(r"\s+(?:--from-ref|--to-ref|--source|--origin|-s|-o)[ =]\S+")


class Sides(Struct, frozen=True):
    """The paths that each side of a change has, from the repository's `root`."""

    root: Path
    base: Collection[str]
    added: Collection[str]
    deleted: Collection[str]


class Retargeted(Struct, frozen=True):
    command: str
    blanks: Collection[str] = ()
    """The added files that it names. They must be there, and be empty."""


def retarget(command: str, reported: Collection[str], sides: Sides) -> Retargeted:
    """The command as it should run on the base. One that changes folder midway is left as it is.

    `reported` are the files that have its findings in the checkout. They show which kinds of file it lints.
    """
    command = with_all_files(command)
    opening = _OPENING_CD.match(command)
    start, folder = (opening.end(), Path(_unquoted(opening["folder"]))) if opening else (0, Path())
    if CHANGES_FOLDER.search(command, start):
        return Retargeted(command)
    kinds = {Path(path).suffix for path in reported}
    added = {path for path in sides.added if Path(path).suffix in kinds}
    words = {
        word: relpath(folder / _unquoted(word[0]), sides.root) for word in _WORD.finditer(command, start)
    }
    blanks, end = set[str](), 0  # More files are named at `end`, after the last word that the base lacks.
    for word, target in words.items():
        named = _named_by(target, added)
        is_lacking = named and not _named_by(target, sides.base)
        if is_lacking and not _BEFORE_A_SCRIPT.search(command[: word.start()]):
            blanks, end = blanks | named, word.end()
    if not blanks:
        return Retargeted(command)
    # What an added file led the linter to, and what its code may have come from.
    others = {
        path for path in (*reported, *sides.deleted) if Path(path).suffix in kinds and path in sides.base
    }
    for target in words.values():
        others -= _named_by(target, others)
    names = (f"./{relpath(sides.root / path, folder)}" for path in sorted(others))
    return Retargeted(f"{command[:end]} {shlex.join(names)}{command[end:]}", blanks)


def with_all_files(command: str) -> str:
    """Pre-commit checks the files that are staged, or changed between two refs. The base has neither."""

    def widened(found: re.Match[str]) -> str:
        if _CHOOSES_FILES.search(found["options"]):
            return found[0]
        return f"{found['run']} --all-files{_RANGE.sub('', found['options'])}"

    return _PRE_COMMIT.sub(widened, command)


def _named_by(target: str, paths: Collection[str]) -> set[str]:
    """Those of `paths` that a file's name, a folder's or a glob stands for."""
    if target in paths:
        return {target}
    if re.search(r"[*?[]", target):
        return {path for path in paths if fnmatchcase(path, target.replace("**/", "*"))}
    return {path for path in paths if target == "." or path.startswith(f"{target}/")}


def _unquoted(word: str) -> str:
    return word.strip("'\"")
