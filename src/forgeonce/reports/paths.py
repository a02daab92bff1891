"""Maps the paths in a report to paths in the repository.

A report has one base folder. It is `--root` if that is given; else the working folder, unless the
checkout's files show that the tool ran in exactly one other place.
"""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from forgeonce.git import find_checkout

_CI_FOLDERS = ("CI_PROJECT_DIR", "GITHUB_WORKSPACE", "CI_WORKSPACE")
_DRIVE = re.compile(r"/*(?:\?/)?([A-Za-z]):(?:/|$)")
_DEPENDENCY = re.compile(
    r"/(?:(?:site|dist)-packages|node_modules|pkg/mod|\.cargo)\b|^/usr/(?:include|lib)\b"
)
_LONGEST = 4096


class Mapped(Struct):
    paths: dict[str, str]
    """By the path as it was written."""
    tidy: Callable[[str], str]
    """Removes the build folder from a message."""
    warnings: list[str]


class Workspace:
    """The places that the repository is known to have been at."""

    def __init__(self, root: str | Path | None, env: Mapping[str, str]) -> None:
        here = Path.cwd()
        self.checkout = find_checkout(here)
        cwd = _normal(str(here))
        homes = [_normal(env[name]) for name in _CI_FOLDERS if env.get(name)]
        if self.checkout:
            homes.insert(0, _normal(str(self.checkout.root)))
        self.roots = dict.fromkeys(filter(_is_absolute, homes), "")
        """Absolute folders, each with the repository's folder that it stands for."""
        self.base = self._inside(cwd) or ""
        self.fixed = root is not None
        given = None if root is None else _normal(str(root))
        if given is None or not (_is_absolute(given) or _is_outside(_join(self.base, given))):
            self.roots.setdefault(cwd, self.base)
            self.base = _join(self.base, given or "")
        else:
            given = given if _is_absolute(given) else _join(cwd, given)
            self.base = self._inside(given) or ""
            self.roots[given] = self.base
        self.base = "" if self.base == "." else self.base

    def map(self, written: Collection[str]) -> Mapped:
        normal = {path: _normal(path) for path in written}
        relative = {path for path in normal.values() if not _is_absolute(path)}
        known = {path: self._inside(path) for path in set(normal.values()) - relative}
        warnings, roots = [], list(self.roots)
        base = self._base_of(relative)
        if base not in (self.base, ""):
            warnings.append(f"paths were read as relative to {base}/. Set --root to say so, or otherwise.")
        for path in relative:
            joined = _join(base, path)
            if base and not self._exists(joined) and self._exists(path):
                joined = path
            known[path] = None if _is_outside(joined) else joined
        if not self.fixed and not any(known.values()) and (moved := self._moved(known)):
            prefix, folder = moved
            known = {path: _join(folder, rest) if (rest := _under(prefix, path)) else None for path in known}
            roots += [prefix] if _is_absolute(prefix) else []
        if lost := sorted(path for path, found in known.items() if found is None):
            count = "no path is" if len(lost) == len(known) else f"{len(lost)} of {len(known)} paths are not"
            warnings.append(
                f"{count} inside the repository, such as {lost[0][:200]!r}. "
                "If the report was made in another folder, name that folder with --root."
            )
        return Mapped({path: known[to] or to for path, to in normal.items()}, _remover(roots), warnings)

    def _inside(self, path: str) -> str | None:
        """The repository's name for an absolute path."""
        for spelling in _spellings(path):
            for root in sorted(self.roots, key=len, reverse=True):
                if rest := _under(root, spelling):
                    return _join(self.roots[root], rest)
        return None

    def _exists(self, path: str) -> bool:
        if not self.checkout or _is_outside(path):
            return False
        return os.path.lexists(f"{self.checkout.root}/{path}")

    def _base_of(self, paths: Collection[str]) -> str:
        """The folder in which most of these relative paths exist."""
        if self.fixed or not self.checkout:
            return self.base
        here = sum(self._exists(_join(self.base, path)) for path in paths)
        if here == len(paths):
            return self.base
        top = sum(map(self._exists, paths))
        votes = Counter(
            folder for file in self._tracked for folder, rest in _splits(file) if rest in paths
        ).most_common(2)
        if votes and votes[0][1] > max(here, top, *(count for _, count in votes[1:])):
            return votes[0][0]
        return "" if top > here else self.base

    def _moved(self, paths: Collection[str]) -> tuple[str, str] | None:
        """Where the repository, or the working folder, was on the machine that made the report."""
        votes = Counter(
            (prefix or "/", folder)
            for path in paths
            if len(path) < _LONGEST and not os.path.lexists(path)  # A file that is here was not moved.
            for prefix, rest in _splits(path)
            for folder in {"", self.base}
            if not _DEPENDENCY.search(prefix) and self._exists(_join(folder, rest))
        )
        most = max(votes.values(), default=0)
        best = [place for place, count in votes.items() if count == most]
        # `/src` as the root and `/src/web` as `web` are one answer.
        answers = {
            tuple(_join(folder, _under(prefix, path) or path) for path in paths)
            for prefix, folder in best[:64]
        }
        return min(best) if len(answers) == 1 else None

    @cached_property
    def _tracked(self) -> list[str]:
        return self.checkout.tracked() if self.checkout else []


def _normal(path: str) -> str:
    path = path.replace("\\", "/").replace("\0", "\ufffd")
    if path[:5].lower() == "file:":
        path = unquote(re.sub(r"^//(?:localhost(?=/)|(?=[./]))", "", path[5:])).replace("\0", "\ufffd")
    if drive := _DRIVE.match(path):
        return f"{drive[1].upper()}:{posixpath.normpath('/' + path[drive.end() :].lstrip('/'))}"
    return posixpath.normpath(re.sub("^/+", "/", path))


def _spellings(path: str) -> Iterator[str]:
    yield path
    if len(path) < _LONGEST and os.path.lexists(path):
        yield _normal(os.path.realpath(path))


def _is_absolute(path: str) -> bool:
    return path.startswith("/") or path[1:3] == ":/"


def _is_outside(path: str) -> bool:
    return path == ".." or path.startswith("../")


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _under(root: str, path: str) -> str | None:
    """The rest of a path that starts with `root`. Windows ignores case."""
    root = root.rstrip("/")
    start, rest = path[: len(root)], path[len(root) :]
    same = start == root or (root[1:2] == ":" and start.lower() == root.lower())
    return rest[1:] or "." if same and rest[:1] in ("", "/") else None


def _splits(path: str) -> Iterator[tuple[str, str]]:
    at = path.find("/")
    while at >= 0:
        yield path[:at], path[at + 1 :]
        at = path.find("/", at + 1)


def _remover(roots: Collection[str]) -> Callable[[str], str]:
    names = [
        re.escape(root).replace("/", r"[/\\]") for root in sorted(roots, key=len, reverse=True) if root != "/"
    ]
    if not names:
        return str
    folder = re.compile(rf"(?<![\w./\\-])(?:file:/{{0,3}})?(?:{'|'.join(names)})(?:([/\\])|(?![\w.-]))")
    ends = re.compile("|".join(re.escape(posixpath.basename(root)) for root in roots))

    def tidy(message: str) -> str:
        if ("/" in message or "\\" in message) and ends.search(message):
            return folder.sub(lambda match: "" if match[1] else ".", message)
        return message

    return tidy
