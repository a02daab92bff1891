"""Gives the base's tree what the checkout has and git does not: installed packages, generated files.

No folder of the checkout is linked as a whole, since a linter would write its caches and fixes through the
link. Installed packages are too large to copy, so they are linked one by one, from folders of our own.
Whatever leads back to the checkout's code, as an editable install or a workspace's link does, is pointed at
the base's.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from forgeonce.git import Checkout
from forgeonce.reports.base.surroundings import EDITABLE, Move

_CACHE = re.compile(r"\..*cache|__pycache__|.*\.tsbuildinfo|\.dmypy\.json|\.git")
_MOST_BYTES = 256 * 2**20
_MOST_FILES = 20_000
"""A folder with more to copy than this holds data or build products, and is left out."""
_LARGEST_LAUNCHER = 2**16


def borrow(checkout: Checkout, move: Move, *, everything: bool) -> None:
    """Ignored things and installed packages. With `everything`, the other untracked files too."""
    wanted = checkout.untracked("--directory", "--ignored")
    if everything:
        wanted += checkout.untracked("--directory")
    else:
        folders = {str(folder) for name in checkout.untracked() for folder in Path(name).parents[:-1]}
        wanted += [name for name in folders if _holds_packages(checkout.root / name)]
    done: set[Path] = set()
    for source in sorted({checkout.root / name for name in wanted}):
        if done.isdisjoint(source.parents):
            done.add(source)
            with suppress(PermissionError, FileNotFoundError):
                _borrow_one(source, move)
    for inner in checkout.submodules():
        borrow(inner, move, everything=everything)


def is_in_packages(root: Path, path: str) -> bool:
    """Whether the file is in a virtual environment or in `node_modules`."""
    return any(_holds_packages(root / folder) for folder in Path(path).parents[:-1])


def _holds_packages(folder: Path) -> bool:
    marks = (folder / "pyvenv.cfg", folder / "conda-meta")
    return folder.name == "node_modules" or any(map(os.path.exists, marks))


def _borrow_one(top: Path, move: Move) -> None:
    """A file, or a folder with all that is in it. One that is too large is left out as a whole."""
    entries, size, count = [], 0, 0
    for source, is_installed in _walk(top, move, is_installed=False):
        entries.append((source, is_installed))
        if not is_installed:
            size, count = size + source.lstat().st_size, count + 1
            if size > _MOST_BYTES or count > _MOST_FILES:
                return
    usable: dict[Path, bool] = {}
    for source, is_installed in entries:
        target = move.tree / source.relative_to(move.root)
        if target.parent not in usable:
            usable[target.parent] = _make_folder(target.parent)
        if usable[target.parent] and not os.path.lexists(target):
            _place(source, target, move, is_installed)


def _make_folder(folder: Path) -> bool:
    """False where the base has a file or a link in its way."""
    with suppress(FileExistsError, NotADirectoryError):
        if folder.resolve() == folder:
            folder.mkdir(parents=True, exist_ok=True)
            return True
    return False


def _walk(path: Path, move: Move, is_installed: bool) -> Iterator[tuple[Path, bool]]:
    """Each file, link and Node package, and whether it belongs to an installed package."""
    is_our_scratch_folder = path in move.tree.parents[:2]  # TMPDIR may be inside the checkout.
    if _CACHE.fullmatch(path.name) or is_our_scratch_folder:
        return
    if path.is_symlink() or path.is_file():
        yield path, is_installed
    elif is_installed and "node_modules" in path.parts[-3:-1] and (path / "package.json").exists():
        yield path, True
    elif path.is_dir():
        is_installed = is_installed or _holds_packages(path)
        if is_installed or not (path / "CACHEDIR.TAG").exists():
            for inner in path.iterdir():
                yield from _walk(inner, move, is_installed)


def _place(source: Path, target: Path, move: Move, is_installed: bool) -> None:
    """Copy it, or link to it if it is installed. Mentions of the checkout are moved to the base's tree."""
    if source.is_symlink():
        link = source.readlink()
        leaves = not Path(os.path.normpath(source.parent / link)).is_relative_to(move.root)
        target.symlink_to(source.parent / link if leaves else move(str(link)))
    elif not is_installed:
        shutil.copy(source, target)
    elif _may_name_the_checkout(source):
        target.write_bytes(os.fsencode(move(os.fsdecode(source.read_bytes()))))
        shutil.copymode(source, target)
    else:
        target.symlink_to(source)


def _may_name_the_checkout(file: Path) -> bool:
    """An editable install, a script that starts a tool, or a package manager's own notes."""
    if EDITABLE.fullmatch(file.name) or file.name == "pyvenv.cfg":
        return True
    if file.parent.name == "node_modules":
        return file.is_file()
    is_small = file.parent.name in ("bin", ".bin") and file.stat().st_size < _LARGEST_LAUNCHER
    return is_small and file.is_file() and b"\0" not in file.read_bytes()
