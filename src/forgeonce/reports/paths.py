"""Maps the paths in a report to paths in the repository.

A report's relative paths start from one base folder, and a base that is in doubt is never guessed. Say that a
report names `main.py:40`, and the checkout has `api/main.py` and `web/main.py`. In order, the base is:

1. `--root`, if that is given.
2. The folder that holds the most of the report's files. Here `api` and `web` tie.
3. Of those, the one whose text fits best: `api`, if the other file has no line 40.
4. Of those, the one that the report was saved in; else the one that the tool ran in; else the root.

If several are left, each path is placed by itself, and one that could be two files refuses the report. The
same goes for a run that went through several folders, by `cd` or by a recursive make.
"""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.git import CI_FOLDERS, find_checkout
from forgeonce.model import Finding, is_within
from forgeonce.reports.parsed import Refused

_DRIVE = re.compile(r"/*(?:\?/)?([A-Za-z]):(?:/|$)")  # `C:/`, `/c:/` or `//?/C:/`
_DEPENDENCY = re.compile(
    r"/(?:(?:site|dist)-packages|node_modules|pkg/mod|\.cargo)\b|^/usr/(?:include|lib)\b"
)
_LOCAL_HOST = re.compile(r"^//(?:localhost(?=/)|(?=[./]))")  # What follows `file:` in `file:///a.py`
_QUOTED_NAME = re.compile(r"""[`'"\u2018](\w++)[`'"\u2019.]""")  # `os` in "'os' imported but unused"
_LONGEST_PATH = 4096
_SAMPLES_PER_FILE = 20

T = TypeVar("T")
Samples = Mapping[str, Sequence[Finding]]
"""Some of each file's findings, by its path."""


class Origin(Struct, kw_only=True):
    """Where a report came from, in the repository's paths. See `ToolRun` for the fields that it shares."""

    executed: bool = False
    named: Sequence[str] = ()
    ran_in: Sequence[str] = ()
    folder_is_known: bool = False
    """The tool itself was started in `ran_in`, with no script in between."""
    saved_in: str = ""
    saved_at: float | None = None


class _Base(Struct):
    candidates: list[str]
    """The base folder, or those that it may be."""
    ran_in: str
    is_inferred: bool = False
    """Only the checkout's files point to it, which the user is told."""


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
    """The repository's files, and the places where it is known to have been, here or in CI."""

    def __init__(self, root: str | Path | None, env: Mapping[str, str]) -> None:
        here = Path.cwd()
        self.checkout = find_checkout(here)
        cwd = _normal(str(here))
        homes = [_normal(env[name]) for name in CI_FOLDERS if env.get(name)]
        if self.checkout:
            homes.insert(0, _normal(str(self.checkout.root)))
        self.roots = dict.fromkeys(filter(_is_absolute, homes), "")
        """Absolute folders, each with the repository's folder that it stands for."""
        self.here = self.name(here) or ""
        """The working folder, from the repository's root."""
        self.has_root_option = root is not None
        given = _normal(str(root or "."))
        base = _join(self.here, given)
        if _is_absolute(given) or _is_outside(base):
            given = given if _is_absolute(given) else _join(cwd, given)
            base = self.roots[given] = self._inside(given) or ""
        else:
            self.roots.setdefault(cwd, self.here)
        self.base = "" if base == "." else base
        """The folder that `--root` names, or else the working folder."""

    def map(self, findings: list[Finding], origin: Origin, entered: Iterable[str] = ()) -> Mapped:
        written = _samples(findings, origin)
        normal = {path: self._spelled(path, ("", self.base, *origin.ran_in)) for path in written}
        relative = {to: written[path] for path, to in normal.items() if not _is_absolute(to)}
        known = {path: self._inside(path) for path in set(normal.values()) - set(relative)}
        warnings, roots, refusal = [], list(self.roots), None
        base = self._base(relative, origin, {name for name in map(self.name, entered) if name})
        if base.is_inferred:
            folder = base.candidates[0]
            warnings.append(f"paths were read as relative to {folder}/. Set --root to say so, or otherwise.")
        for path, samples in relative.items():
            place, *rivals = self._places(path, samples, base.candidates)
            if rivals and self._exists(place):
                refusal = Refused(
                    f"names {path[:200]}, which may be {place[:200]} or {rivals[0][:200]}. "
                    "Read each folder's report by itself, and name the folder with --root."
                )
            place = path if rivals else place
            known[path] = None if _is_outside(place) else place
        if not self.has_root_option and not any(known.values()) and (moved := self._moved(known)):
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
        return Mapped(paths, _remover(roots), warnings, base.ran_in, refusal)

    def name(self, path: str | Path) -> str | None:
        """The repository's name for a path on this machine. Its root's is empty."""
        name = self._inside(_normal(str(Path(path).absolute())))
        return "" if name == "." else name

    def is_tracked(self, path: str | Path) -> bool:
        return self.name(path) in self.tracked_paths

    def suffixes(self, named: Collection[str]) -> set[str]:
        """Those of the files among `named`, and the most common one of all that `named` holds."""
        if not (places := set(named)):
            return set()
        held = [f for f in self._tracked if f in places or any(folder in places for folder, _ in _splits(f))]
        counts = Counter(suffix for file in held if (suffix := Path(file).suffix))
        outright = {Path(file).suffix for file in held if file in places}
        return {*_commonest(counts), *outright} - {""}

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

    def _base(self, samples: Samples, origin: Origin, entered: set[str]) -> _Base:
        """What the options, the command and make say of the base, before the checkout's files are asked."""
        visited = [] if set(origin.ran_in) <= {self.here} else list(origin.ran_in)
        expected = posixpath.commonpath(visited) if visited else self.base
        if self.has_root_option and (self.base or not visited):  # A `cd` outranks only the repository's root.
            return _Base([self.base], expected)
        if len(visited) > 1:
            return _Base(sorted({*visited, *entered}), expected)
        best, *rivals = self._likeliest(samples, expected, origin.saved_in)
        if entered - {expected} and not self.has_root_option:
            return _Base(sorted({best, *rivals, expected, *entered}), expected)
        if rivals or best in (expected, self.base, ""):
            return _Base([best, *rivals], expected)
        ran_there = origin.saved_in or is_within(best, expected)
        return _Base([best], best if ran_there else expected, is_inferred=True)

    def _likeliest(self, samples: Samples, expected: str, saved_in: str) -> list[str]:
        """Steps 2 to 4 of the choice of a base."""
        if not samples or not self.checkout:
            return [expected]
        held = Counter(folder for file in self._tracked for folder, rest in _splits(file) if rest in samples)
        for folder in {"", expected}:  # In these, untracked files count too.
            held[folder] = sum(self._exists(_join(folder, path)) for path in samples)
        if not held.total():
            return [expected]
        fitting = self._fitting(_commonest(held), samples)
        if around_report := [folder for folder in fitting if folder and is_within(saved_in, folder)]:
            return [max(around_report, key=len)]
        usual = next((folder for folder in (expected, "") if folder in fitting), None)
        if usual is None or (len(fitting) > 1 and not self._fit(usual, samples).has_places):
            return fitting
        return [usual]

    def _places(self, path: str, findings: Sequence[Finding], bases: list[str]) -> list[str]:
        """The files that a relative path may mean. A tool may give some of its paths from the root."""
        fitting = self._fitting(bases, {path: findings})
        places = sorted({_join(base, path) for base in fitting})
        from_root = len(places) == 1 and fitting[0] and not self._exists(places[0]) and self._exists(path)
        return [path] if from_root else places

    def _fitting(self, folders: list[str], samples: Samples) -> list[str]:
        """Those of `folders` whose files agree best with the findings."""
        if len(folders) == 1:
            return folders
        fits = {folder: self._fit(folder, samples) for folder in folders}
        best = max(fits.values())
        return [folder for folder, fit in fits.items() if fit == best]

    def _fit(self, folder: str, samples: Samples) -> _Fit:
        fit = _Fit(has_files=True, has_places=True, names=0)
        for path, findings in samples.items():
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
        """A folder on the machine that made the report, and the repository's folder that it stood for."""
        votes = Counter(
            (prefix or "/", folder)
            for path in paths
            if len(path) < _LONGEST_PATH and not os.path.lexists(path)  # A file that is here was not moved.
            for prefix, rest in _splits(path)
            for folder in {"", self.base}
            if not _DEPENDENCY.search(prefix) and self._exists(_join(folder, rest))
        )
        best = _commonest(votes)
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
    def tracked_paths(self) -> set[str]:
        """The tracked files, and the folders that hold them."""
        return {*self._tracked, *(folder for file in self._tracked for folder, _ in _splits(file))}


def _samples(findings: list[Finding], origin: Origin) -> Samples:
    """Each file's first findings, and the one furthest down. Only a missing line overrules a known folder."""
    samples: dict[str, list[Finding]] = {}
    for f in findings:
        if f.path:
            kept = samples.setdefault(f.path, [])
            if len(kept) < _SAMPLES_PER_FILE or (f.line or 0) > (kept[-1].line or 0):
                sample = replace(f, column=None, message="") if origin.folder_is_known else f
                kept[_SAMPLES_PER_FILE:] = [sample]
    return samples


def _commonest(counts: Counter[T]) -> list[T]:
    most = max(counts.values(), default=0)
    return [key for key, count in counts.items() if count == most]


def _normal(path: str) -> str:
    path = path.replace("\\", "/").replace("\0", "\ufffd")
    if path[:5].lower() == "file:":
        path = unquote(_LOCAL_HOST.sub("", path[5:])).replace("\0", "\ufffd")
    if drive := _DRIVE.match(path):
        return f"{drive[1].upper()}:{posixpath.normpath('/' + path[drive.end() :].lstrip('/'))}"
    return posixpath.normpath(re.sub("^/+", "/", path))


def _spellings(path: str) -> Iterator[str]:
    """A path as it is, then with its links followed."""
    yield path
    if len(path) < _LONGEST_PATH and os.path.lexists(path):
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
    """`a/b/c` as `a` and `b/c`, then as `a/b` and `c`."""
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
    # A root as a whole word: `/builds/app/` in `see /builds/app/a.py`, and not in `/builds/apple`.
    folder = re.compile(rf"(?<![\w./\\-])(?:file:/{{0,3}})?(?:{'|'.join(names)})(?:([/\\])|(?![\w.-]))")
    ends = re.compile("|".join(re.escape(posixpath.basename(root)) for root in roots))

    def tidy(message: str) -> str:
        if ("/" in message or "\\" in message) and ends.search(message):
            return folder.sub(lambda match: "" if match[1] else ".", message)
        return message

    return tidy
