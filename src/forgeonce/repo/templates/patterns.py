"""Has git match paths against ignore files that are not on disk as they should be applied."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from forgeonce.errors import InputError
from forgeonce.repo import bare_git as git

IGNORE_FILE = ".gitignore"


class Patterns:
    """A scratch work tree that holds nothing but ignore files. Paths are relative, with slashes."""

    def __init__(self, scratch: Path) -> None:
        git.create_bare(scratch / "git")
        self._tree = scratch / "tree"
        self._tree.mkdir()
        self._env = git.environment(scratch / "git") | {"GIT_WORK_TREE": str(self._tree)}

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
        return os.fsdecode(output).split("\0")[:-1]


@contextmanager
def patterns_of(files: Mapping[str, bytes]) -> Iterator[Patterns]:
    with TemporaryDirectory(prefix="forgeonce-") as scratch:
        patterns = Patterns(Path(scratch))
        patterns.add(files)
        yield patterns


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2] == IGNORE_FILE


def _folders(path: str) -> Iterator[str]:
    return (path[: at + 1] for at, character in enumerate(path) if character == "/")
