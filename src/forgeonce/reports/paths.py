"""Maps the paths in a report to paths in the repository.

A report has one base folder. It is `--root` if that is given; else the folder that the tool ran in, unless
the checkout's files show that it was another. Where they fit several equally, the text of the reported lines
decides, then the folder that the report was saved in. A base that is still in doubt is never guessed.
"""

import glob
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from forgeonce.git import CI_FOLDERS, find_checkout
from forgeonce.model import Finding
from forgeonce.reports.parsed import Refused

_DRIVE = re.compile(r"/*(?:\?/)?([A-Za-z]):(?:/|$)")
_DEPENDENCY = re.compile(
    r"/(?:(?:site|dist)-packages|node_modules|pkg/mod|\.cargo)\b|^/usr/(?:include|lib)\b"
)
_LONGEST = 4096
_QUOTED_NAME = re.compile(r"""[`'"\u2018](\w++)[`'"\u2019.]""")

Samples = Mapping[str, Sequence[Finding]]
"""Some of each file's findings, by its path."""


class _Fit(Struct, order=True):
    """How well a folder's files agree with the findings. Greater is better."""

    has_files: bool
    has_places: bool
    """Each line is there, and is long enough for its column."""
    names: int
    """How many findings quote a name that is on their line."""


class Mapped(Struct):
    paths: dict[str, str]
    """By the path as it was written."""
    tidy: Callable[[str], str]
    """Removes the build folder from a message."""
    warnings: list[str]
    folder: str
    """The folder that the tool ran in."""
    refusal: Refused | None


class Workspace:
    """The places that the repository is known to have been at."""

    def __init__(self, root: str | Path | None, env: Mapping[str, str]) -> None:
        here = Path.cwd()
        self.checkout = find_checkout(here)
        cwd = _normal(str(here))
        homes = [_normal(env[name]) for name in CI_FOLDERS if env.get(name)]
        if self.checkout:
            homes.insert(0, _normal(str(self.checkout.root)))
        self.roots = dict.fromkeys(filter(_is_absolute, homes), "")
        """Absolute folders, each with the repository's folder that it stands for."""
        self.base = self._inside(cwd) or ""
        self.here = "" if self.base == "." else self.base
        """The working folder, from the repository's root."""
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

    def map(self, written: Samples, ran_in: Sequence[str] = (), saved_in: str = "") -> Mapped:
        """Folders start at the root."""
        normal = {path: self._spelled(path, ("", self.base, *ran_in)) for path in written}
        relative = {to: written[path] for path, to in normal.items() if not _is_absolute(to)}
        known = {path: self._inside(path) for path in set(normal.values()) - set(relative)}
        warnings, roots, refusal = [], list(self.roots), None
        moved_to = [] if set(ran_in) <= {self.here} else list(ran_in)
        home = posixpath.commonpath(moved_to) if moved_to else self.base
        if self.fixed and (self.base or not moved_to):
            bases = [self.base]
        else:
            bases = moved_to if len(moved_to) > 1 else self._bases(relative, home, saved_in)
        if len(bases) == 1 and bases[0] not in (home, self.base, ""):
            warnings.append(
                f"paths were read as relative to {bases[0]}/. Set --root to say so, or otherwise."
            )
            home = bases[0] if saved_in or _under(f"/{home}", f"/{bases[0]}") else home
        for path, samples in relative.items():
            fitting = self._fitting(bases, {path: samples}) if len(bases) > 1 else bases
            places = sorted({_join(base, path) for base in fitting})
            joined = places[0]
            if len(places) > 1 and self._exists(joined):
                refusal = Refused(
                    f"names {path[:200]}, which may be {places[0][:200]} or {places[1][:200]}. "
                    "Read each folder's report by itself, and name the folder with --root."
                )
            if len(places) > 1 or (fitting[0] and not self._exists(joined) and self._exists(path)):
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
        paths = {path: known[to] or to for path, to in normal.items()}
        return Mapped(paths, _remover(roots), warnings, home, refusal)

    def name(self, path: str | Path) -> str | None:
        """The repository's name for a path on this machine. Its root's is empty."""
        name = self._inside(_normal(str(Path(path).absolute())))
        return "" if name == "." else name

    def is_tracked(self, path: str | Path) -> bool:
        return self.name(path) in self._tracked_with_folders

    def named_by(self, folder: str, word: str) -> Iterable[str]:
        """The tracked files and folders that a command's word names, itself or as a pattern."""
        word = word.removesuffix("/...").partition("::")[0]  # Go's packages, and pytest's tests.
        paths = [word]
        if choice := re.fullmatch(r"([^{]*+)\{([^{}]*+)\}([^{]*+)", word):
            paths = [choice[1] + each + choice[3] for each in choice[2].split(",")]
        if "*" in word or "?" in word or "[" in word:
            paths += [found for each in paths for found in self._matching(folder, each)]
        names = (self.name(Path(folder, path)) for path in paths)
        return [
            name for name in names if name is not None and (not name or name in self._tracked_with_folders)
        ]

    def suffixes(self, named: Collection[str]) -> set[str]:
        """Those of the files among `named`, and the most common one of all that `named` holds."""
        places = set(named)
        held = Counter(
            suffix
            for file in (self._tracked if places else ())
            if (suffix := Path(file).suffix)
            and (file in places or any(folder in places for folder, _ in _splits(file)))
        )
        most = max(held.values(), default=0)
        outright = {Path(file).suffix for file in places.intersection(self._tracked)} if places else set()
        return {suffix for suffix, count in held.items() if count == most or suffix in outright}

    def _spelled(self, path: str, folders: Iterable[str]) -> str:
        """A backslash parts folders, unless a file really has one in its name."""
        if "\\" in path and os.sep == "/":
            literal = posixpath.normpath(path)
            inside = self._inside(literal) if _is_absolute(literal) else None
            if any(
                self._exists(inside or _join(folder, literal))
                for folder in folders
                if inside or literal[0] != "/"
            ):
                return literal
        return _normal(path)

    def _matching(self, folder: str, pattern: str) -> list[str]:
        inside = self.name(Path(folder, pattern)) is not None
        return glob.glob(pattern, root_dir=folder, recursive=True) if inside else []  # noqa: PTH207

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

    def _bases(self, lines: Samples, home: str, saved_in: str) -> list[str]:
        """The folder that these relative paths start from, or those that it may be."""
        if not lines or not self.checkout:
            return [home]
        votes = Counter(folder for file in self._tracked for folder, rest in _splits(file) if rest in lines)
        for folder in {"", home}:
            votes[folder] = sum(self._exists(_join(folder, path)) for path in lines)
        most = max(votes.values())
        if not most:
            return [home]
        fitting = self._fitting([folder for folder, count in votes.items() if count == most], lines)
        around_report = [folder for folder in fitting if folder and f"{saved_in}/".startswith(f"{folder}/")]
        if around_report:
            return [max(around_report, key=len)]
        usual = next((folder for folder in (home, "") if folder in fitting), None)
        if usual is None or (len(fitting) > 1 and not self._fit(usual, lines).has_places):
            return fitting
        return [usual]

    def _fitting(self, folders: list[str], lines: Samples) -> list[str]:
        """Those of `folders` whose files agree best with the findings."""
        if len(folders) == 1:
            return folders
        fits = {folder: self._fit(folder, lines) for folder in folders}
        best = max(fits.values())
        return [folder for folder, fit in fits.items() if fit == best]

    def _fit(self, folder: str, lines: Samples) -> _Fit:
        fit = _Fit(has_files=True, has_places=True, names=0)
        for path, findings in lines.items():
            if not self._exists(_join(folder, path)):
                fit.has_files = False
                continue
            texts = self._lines(_join(folder, path), max(f.line or 0 for f in findings))
            for f in findings:
                if f.line and f.line > len(texts):
                    fit.has_places = False
                elif f.line:
                    text = texts[f.line - 1]
                    fit.has_places &= (f.column or 0) <= len(text.expandtabs()) + 1
                    fit.names += not set(re.findall(r"\w+", text)).isdisjoint(_QUOTED_NAME.findall(f.message))
        return fit

    def _lines(self, path: str, count: int) -> list[str]:
        """A file's first lines, a character for each byte. A parser may stop one past the last."""
        assert self.checkout
        file = self.checkout.root / path
        try:
            if not file.is_file():
                return []
            with file.open(encoding="latin-1") as text:
                return [*islice(text, count), ""]
        except OSError:
            return []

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
        if not self.checkout:
            return []
        if not self.checkout.problem:
            return self.checkout.tracked()
        files: list[str] = []  # Without git, the files that are there must do.
        for folder, inner, names in os.walk(self.checkout.root):
            inner[:] = [name for name in inner if name[0] != "." and not _DEPENDENCY.search(f"/{name}")]
            files += (Path(folder, name).relative_to(self.checkout.root).as_posix() for name in names)
        return files

    @cached_property
    def _tracked_with_folders(self) -> set[str]:
        return {*self._tracked, *(folder for file in self._tracked for folder, _ in _splits(file))}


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
