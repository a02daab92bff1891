"""Asks git which files of a folder are its owner's, such as `.env`, and so no part of a template.

In a checkout, the index says what belongs, so every ignore file counts, the user's global one too. A plain
folder has no index, so only its own ignore files count. A folder that its checkout ignores whole, or has as a
submodule, is a plain one in which the checkout's other patterns still hold.
"""

import os
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from forgeonce.errors import InputError
from forgeonce.forges.adapter.comparing import SUBMODULE
from forgeonce.git import rows_in
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan_file import STATE_FOLDER

_IGNORE_FILE = ".gitignore"
_NO_MONITOR = ("-c", "core.fsmonitor=false")  # A checkout's configuration could name any program for it.


def ignored_in(root: Path, unused: Collection[Path]) -> set[Path]:
    """The files and whole folders that git ignores and does not track. `unused` ones are left out anyway."""
    if (top := _checkout_of(root)) is None:
        return _in_plain_folder(root, unused)
    submodules = [top / path for path, mode in _index(top).items() if mode == SUBMODULE]
    # A folder that the checkout ignores as a whole, such as a build's output, is no part of it.
    if any(map(root.is_relative_to, submodules)) or _ignored_whole(git.environment(top / ".git"), top, root):
        return _in_unindexed_folder(top, root, unused)
    env = git.user_environment(top / ".git")
    if _ignored_whole(env, top, root):
        raise InputError(
            "bad_template",
            f"Your global git ignore matches all of the template {root}. Track its files with "
            "`git add --force`, or move it.",
        )
    ignored = _listed(env | {"GIT_WORK_TREE": str(top)}, root)
    for folder in submodules:
        if folder.is_relative_to(root) and folder.is_dir() and not folder.is_symlink():
            ignored |= _in_unindexed_folder(top, folder, unused)
    return ignored


def tracked_in(root: Path) -> set[str]:
    """The paths, from `root`, of the files that its checkout tracks."""
    root = root.resolve()
    if (top := _checkout_of(root)) is None:
        return set()
    prefix = "".join(f"{name}/" for name in root.relative_to(top).parts)
    return {path.removeprefix(prefix) for path in _index(top) if path.startswith(prefix)}


def _checkout_of(root: Path) -> Path | None:
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)


def _index(top: Path) -> dict[str, str]:
    """The mode of each tracked path."""
    rows = _list_files(git.environment(top / ".git") | {"GIT_WORK_TREE": str(top)}, top, "--stage")
    return {os.fsdecode(row.partition(b"\t")[2]): row[:6].decode() for row in rows}


def _in_unindexed_folder(top: Path, root: Path, unused: Collection[Path]) -> set[Path]:
    """git does not look into an ignored folder or a submodule, but the checkout's patterns name secrets."""
    with git.scratch() as git_dir:
        rows = _list_files(git.environment(git_dir) | {"GIT_WORK_TREE": str(root)}, root, "--others")
    prefix = root.relative_to(top)
    files = [(prefix / os.fsdecode(row)).as_posix() for row in rows]
    outer = ((folder / _IGNORE_FILE).as_posix() for folder in prefix.parents[:-1])
    with Patterns() as patterns:
        patterns.add(_contents(top, outer) | {_IGNORE_FILE: _top_patterns(top)})
        patterns.admit(prefix.as_posix())
        patterns.add(_contents(top, filter(is_ignore_file, files)))
        way_in = [f"{folder.as_posix()}/" for folder in (prefix, *prefix.parents)]
        ignored = {top / name for name in patterns.ignored(files, exempt=way_in).values()}
    return ignored | _in_plain_folder(root, {*unused, *ignored})


def _top_patterns(top: Path) -> bytes:
    """All that apply from the top of a checkout, the weakest first."""
    env = git.user_environment(top / ".git")
    questions = (("config", "--path", "core.excludesFile"), ("rev-parse", "--git-path", "info/exclude"))
    names = [os.fsdecode(git.run(env, *question, cwd=top).stdout).rstrip("\n") for question in questions]
    return b"\n".join(text.removeprefix(BOM_UTF8) for text in _contents(top, [*names, _IGNORE_FILE]).values())


def _contents(top: Path, names: Iterable[str]) -> dict[str, bytes]:
    return {name: (top / name).read_bytes() for name in names if (top / name).is_file()}


def _ignored_whole(env: dict[str, str], top: Path, root: Path) -> bool:
    question = (*_NO_MONITOR, "check-ignore", "--quiet", "--", str(root))
    return top != root and not git.run(env | {"GIT_WORK_TREE": str(top)}, *question, cwd=top).returncode


def _in_plain_folder(root: Path, unused: Collection[Path]) -> set[Path]:
    """Its own `.gitignore` files decide, since they go with it to another machine.

    With no index to say what belongs, a file that only this machine ignores may be a secret or may be needed.
    """
    with git.scratch() as git_dir:
        work_tree = {"GIT_WORK_TREE": str(root)}
        own = _listed(git.environment(git_dir) | work_tree, root)
        here = _listed(git.user_environment(git_dir) | work_tree, root)
    # git also lists a folder in which everything is ignored. Its files say more.
    folders = {folder for path in here for folder in path.parents}
    settled = {*own, *unused}
    disputed = sorted(
        path.relative_to(root).as_posix()
        for path in here - folders
        if settled.isdisjoint((path, *path.parents)) and STATE_FOLDER not in path.relative_to(root).parts
    )
    if disputed:
        names = ", ".join(map(repr, disputed[:10])) + (" and more" if disputed[10:] else "")
        raise InputError(
            "bad_template",
            f"Your global git ignore matches {names} in the template, which another machine would publish. "
            f"Delete each, or settle it in {root / '.gitignore'}: NAME leaves it out, and !NAME includes it.",
        )
    return own


def _listed(env: dict[str, str], root: Path) -> set[Path]:
    rows = _list_files(env, root, "--others", "--ignored", "--exclude-standard", "--directory")
    return {root / os.fsdecode(row) for row in rows}


def _list_files(env: dict[str, str], root: Path, *options: str) -> list[bytes]:
    done = git.run(env, *_NO_MONITOR, "ls-files", "-z", *options, cwd=root)
    if done.returncode:
        raise InputError("bad_template", f"git cannot say what {root} ignores: {git.complaint(done.stderr)}.")
    return done.stdout.split(b"\0")[:-1]


class Patterns(ExitStack):
    """Ignore files that are not on disk as they should be applied, put in a work tree of their own for git.

    The tree lasts as long as the block. Paths are relative, with slashes.
    """

    def __init__(self) -> None:
        super().__init__()
        self._tree = Path(self.enter_context(TemporaryDirectory(prefix="forgeonce-")))
        self._env = git.environment(self.enter_context(git.scratch())) | {"GIT_WORK_TREE": str(self._tree)}

    def add(self, files: Mapping[str, bytes]) -> None:
        for path, content in files.items():
            (self._tree / path).parent.mkdir(parents=True, exist_ok=True)
            (self._tree / path).write_bytes(content)

    def admit(self, folder: str) -> None:
        """Drop the patterns that ignore the folder, or whatever is in it."""
        while found := self._ask([f"{folder}/forgeonce-any-name"], "--verbose"):
            name, number, pattern, _ = found
            if pattern.startswith("!"):
                return
            lines = (self._tree / name).read_bytes().split(b"\n")
            del lines[int(number) - 1]
            self.add({name: b"\n".join(lines)})

    def ignored(self, files: Collection[str], exempt: Collection[str] = ()) -> dict[str, str]:
        """Each file that is ignored, with the name to report: its outermost ignored folder's, or its own."""
        folders = {folder for path in files for folder in _folders(path)}
        matched = {path.removeprefix("./") for path in self._ask([*files, *folders])}.difference(exempt)
        matched -= {folder for path in files if path not in matched for folder in _folders(path)}
        return {
            path: next((folder[:-1] for folder in _folders(path) if folder in matched), path)
            for path in files
            if path in matched
        }

    def _ask(self, paths: Iterable[str], *options: str) -> list[str]:
        question = ("check-ignore", "--no-index", "--stdin", "-z", *options)
        with git.running(self._env, *question, cwd=self._tree) as process:
            # After ./ a leading colon is part of the name.
            output, errors = process.communicate(os.fsencode("".join(f"./{path}\0" for path in paths)))
        if process.returncode not in (0, 1):
            raise InputError("bad_template", f"git cannot say what is ignored: {git.complaint(errors)}.")
        return rows_in(output)


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2] == _IGNORE_FILE


def _folders(path: str) -> Iterator[str]:
    return (path[: at + 1] for at, character in enumerate(path) if character == "/")
