"""Lists a template's files, from a folder or from a git repository at a pinned commit."""

import logging
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from subprocess import CompletedProcess

from msgspec import Struct

from forgeonce.errors import InputError, UnverifiedError
from forgeonce.forges.adapter.comparing import EXECUTABLE, FILE, SUBMODULE
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan import GitTemplate
from forgeonce.repo.plan_file import STATE_FOLDER
from forgeonce.repo.templates.ignored import ignored_in
from forgeonce.repo.templates.tools.exchange import Origin
from forgeonce.transport.outcomes import Limits

log = logging.getLogger("forgeonce")
JINJA = ".jinja"
SYMLINK = "120000"
MAX_FILES = 100_000
MAX_FILE_BYTES = 100 * 2**20
# Names that are `.git` on some file system: macOS ignores these code points, Windows these endings.
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_DOT_GIT = re.compile(r"(?:\.git|git~1)[. ]*(?::.*)?", re.I | re.S)
_FETCH = ("fetch", "--quiet", "--no-tags")
_TAGS = "refs/tags/*:refs/tags/*"
_TRANSIENT = re.compile(rb"RPC failed|in time|unable to access '.*?': (?!The requested URL.*(?:3..|40[0-7]))")


class Source(Struct, frozen=True):
    path: str
    mode: str
    size: int
    read: Callable[[], bytes]
    """A file's bytes, a symlink's target or a submodule's commit."""

    @property
    def is_jinja(self) -> bool:
        return self.path.endswith(JINJA) and self.mode in (FILE, EXECUTABLE)


def template_error(path: str, cause: str) -> InputError:
    return InputError("bad_template", f"Template file {path!r}: {cause}.")


@contextmanager
def reading() -> Iterator[None]:
    """Within it, a file that cannot be read is the template's fault."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError("bad_template", f"Cannot read the template: {error}.") from None


def name_left_out(path: str) -> None:
    log.warning("Left out %r, which git ignores and does not track.", path)


def listed(files: Iterable[Source]) -> list[Source]:
    """In the order of their paths."""
    found = list(islice(files, MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise InputError("bad_template", f"The template has more than {MAX_FILES} files.")
    return sorted(found, key=lambda source: source.path)


def check_tree(placed: Mapping[str, Source]) -> None:
    """Refuse what cannot safely be a file at its path, in a commit or on disk."""
    for path, source in placed.items():
        _check_path(path, source)
        while path := path.rpartition("/")[0]:
            if path in placed:
                raise template_error(source.path, f"its folder {path!r} is also a file")


def _check_path(path: str, source: Source) -> None:
    names = re.split(r"[/\\]", _INVISIBLE.sub("", path))
    if "\0" in path or not {"", ".", ".."}.isdisjoint(names):
        raise template_error(source.path, f"its path {path!r} leaves the tree or has an empty name")
    if any(map(_DOT_GIT.fullmatch, names)):
        raise template_error(source.path, f"its path {path!r} enters .git")
    if source.mode == SYMLINK and names[-1].lower() == ".gitmodules":
        raise template_error(source.path, "git refuses a symlink of that name")
    if source.size > MAX_FILE_BYTES:
        raise template_error(source.path, f"it has more than {MAX_FILE_BYTES} bytes")


def walk(root: Path, left_out: Collection[Path], ignored: Collection[Path] = ()) -> Iterator[Source]:
    folders = [(root, "")]
    while folders:
        folder, prefix = folders.pop()
        for place in folder.iterdir():
            if place in left_out or place.name == STATE_FOLDER:
                continue
            path, found = prefix + place.name, place.lstat()
            if place in ignored:
                name_left_out(path)
            elif stat.S_ISDIR(found.st_mode):
                folders.append((place, path + "/"))
            elif stat.S_ISLNK(found.st_mode):
                yield Source(path, SYMLINK, found.st_size, partial(os.readlink, os.fsencode(place)))
            elif stat.S_ISREG(found.st_mode):
                mode = EXECUTABLE if found.st_mode & stat.S_IXUSR else FILE
                yield Source(path, mode, found.st_size, place.read_bytes)
            else:
                raise template_error(path, "it is not a file, a folder or a symlink")


class FolderTemplate:
    """Every file of a folder but the `private` ones, git's own, and those that git ignores."""

    prefix = ""

    def __init__(self, name: str, base: Path, private: Collection[Path]) -> None:
        self.name, self.root = name, (base / name).resolve()
        if not self.root.is_dir():
            raise InputError("bad_template", f"The template {self.root} is not a folder.")
        left_out = {self.root / ".git", *(path.parent.resolve() / path.name for path in private)}
        self.files = listed(walk(self.root, left_out, ignored_in(self.root, left_out)))

    def whole(self) -> list[Source]:
        return self.files

    def origin(self) -> Origin:
        """Only the top of a checkout has a version. As for Copier, that is HEAD's, whatever was edited."""
        if (self.root / ".git").exists():
            return _origin(self.root / ".git", str(self.root), "HEAD") or Origin(self.name)
        return Origin(self.name)


def is_commit(ref: str) -> bool:
    """Whether it is a SHA in full, rather than the name of a branch or tag."""
    return bool(re.fullmatch("[0-9a-f]{40}", ref))


class Remote(Struct, frozen=True):
    """A template's git repository, and how to reach it. A relative `url` starts from `base`."""

    url: str
    base: Path
    login: git.Login | None
    limits: Limits

    def run(self, git_dir: Path, *args: str) -> CompletedProcess[bytes]:
        env = git.network_environment(git_dir, self.login, self.limits)
        return git.run(env, *args, cwd=self.base, timeout=self.limits.run)

    def check(self, done: CompletedProcess[bytes], wanted: str) -> None:
        if done.returncode:
            detail = f"Cannot fetch {wanted} from {self.url}: {git.complaint(done.stderr, self.login)}."
            if _TRANSIENT.search(done.stderr):
                raise UnverifiedError("template_unavailable", detail)
            raise InputError("bad_template", detail)

    def commit_of(self, ref: str) -> str:
        """The commit that a tag or branch is at. As in git, a tag goes before a branch of the same name."""
        with git.scratch() as git_dir:
            done = self.run(git_dir, "ls-remote", "--", self.url, ref, f"{ref}^{{}}")
        self.check(done, repr(ref))
        tips = {os.fsdecode(row[41:]): row[:40].decode() for row in done.stdout.splitlines()}
        for name in (ref, f"refs/tags/{ref}", f"refs/heads/{ref}"):
            if name in tips:
                return tips.get(f"{name}^{{}}", tips[name])  # An annotated tag is an object of its own.
        raise InputError("bad_template", f"{self.url} has no branch or tag {ref!r}.")


class FetchedTemplate(ExitStack):
    """The files of a folder at a pinned commit, readable within the block."""

    def __init__(self, template: GitTemplate, remote: Remote) -> None:
        super().__init__()
        folder = template.path.removeprefix("./").strip("/")
        self.name, self.prefix = template.git, "" if folder in ("", ".") else f"{folder}/"
        self._commit, self._remote = template.commit, remote

    @cached_property
    def _git_dir(self) -> Path:
        git_dir, remote = self.enter_context(git.scratch()), self._remote
        done = remote.run(git_dir, *_FETCH, "--depth=1", "--", remote.url, self._commit)
        if b"unadvertised object" in done.stderr:  # The old protocol serves only the tips of refs by name.
            done = remote.run(git_dir, *_FETCH, "--", remote.url, "refs/heads/*:refs/heads/*", _TAGS)
        remote.check(done, self._commit)
        return git_dir

    @cached_property
    def files(self) -> list[Source]:
        return self._list(self.prefix.rstrip("/"))

    def whole(self) -> list[Source]:
        """All the commit's files. The template's own have `prefix`."""
        return self._list("")

    def origin(self) -> Origin:
        """As Copier needs it for an update, which it can do only for the top of a repository."""
        remote = self._remote
        if self.prefix:
            return Origin(self.name)
        if (self._git_dir / "shallow").exists():  # A version is counted from the last tag.
            history: tuple[str, ...] = ("--unshallow", "--", remote.url, self._commit, _TAGS)
        else:
            history = ("--", remote.url, _TAGS, "HEAD")
        remote.check(remote.run(self._git_dir, *_FETCH, *history), "the tags")
        if (remote.base / remote.url).is_dir():
            url = str((remote.base / remote.url).resolve())
        elif remote.url.endswith(".git") or remote.url.startswith("git@"):
            url = remote.url
        else:  # Copier would not know that this URL is git's.
            url = f"git+{remote.url}"
        return _origin(self._git_dir, url, self._commit) or Origin(url)

    def _list(self, folder: str) -> list[Source]:
        env = git.environment(self._git_dir)
        listing = git.run(env, "ls-tree", "-r", "-l", "-z", f"{self._commit}:{folder}")
        if listing.returncode:
            raise InputError(
                "bad_template", f"{self.name} has no folder {folder or '.'!r} at commit {self._commit}."
            )
        reader = self.enter_context(git.running(env, "cat-file", "--batch=%(objectsize)"))

        def read(sha: bytes) -> bytes:
            assert reader.stdin and reader.stdout
            reader.stdin.write(sha + b"\n")
            reader.stdin.flush()
            content = reader.stdout.read(int(reader.stdout.readline()))
            reader.stdout.readline()
            return content

        def source(row: bytes) -> Source:
            facts, _, path = row.partition(b"\t")
            mode, kind, sha, size = facts.split()
            if kind == b"commit":
                return Source(os.fsdecode(path), SUBMODULE, 0, lambda: sha)
            return Source(os.fsdecode(path), mode.decode(), int(size), partial(read, sha))

        return listed(map(source, listing.stdout.split(b"\0")[:-1]))


Template = FolderTemplate | FetchedTemplate


def opened(
    template: str | GitTemplate,
    base: Path,
    private: Collection[Path],
    login: git.Login | None,
    limits: Limits,
) -> AbstractContextManager[Template]:
    """A plan's template, which is found from `base`."""
    if isinstance(template, str):
        return nullcontext(FolderTemplate(template, base, private))
    return FetchedTemplate(template, Remote(template.git, base, login, limits))


def _origin(git_dir: Path, url: str, revision: str) -> Origin | None:
    questions = (("rev-parse", "--verify"), ("describe", "--tags", "--always"))
    commit, version = (
        git.run(git.environment(git_dir), *question, revision).stdout.decode().strip()
        for question in questions
    )
    return Origin(url, commit, version) if commit and version else None
