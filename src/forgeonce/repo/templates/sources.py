"""Lists a template's files, from a folder or from a git repository at a pinned commit."""

import logging
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct

from forgeonce.errors import InputError, UnverifiedError
from forgeonce.forges.comparing import EXECUTABLE, FILE, SUBMODULE
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan import GitTemplate
from forgeonce.repo.plan_file import STATE_FOLDER
from forgeonce.repo.templates.ignored import ignored_in
from forgeonce.transport.outcomes import Limits

log = logging.getLogger("forgeonce")
JINJA = ".jinja"
SYMLINK = "120000"
MAX_FILES = 100_000
MAX_FILE_BYTES = 100 * 2**20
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


def name_left_out(path: str) -> None:
    log.warning("Left out %r, which git ignores and does not track.", path)


def folder_sources(root: Path, private: Collection[Path]) -> Iterator[Source]:
    """Every file but the `private` ones, git's own, and those that git ignores."""
    root = root.resolve()
    if not root.is_dir():
        raise InputError("bad_template", f"The template {root} is not a folder.")
    left_out = {root / ".git", *(path.parent.resolve() / path.name for path in private)}
    ignored = ignored_in(root, left_out)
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


@contextmanager
def git_sources(
    template: GitTemplate, base: Path, login: git.Login | None, limits: Limits
) -> Iterator[Iterator[Source]]:
    """The files at the pinned commit, readable within the block. A relative `git` starts from `base`."""
    with git.scratch() as git_dir:
        _fetch(git_dir, template, base, login, limits)
        env, folder = git.environment(git_dir), template.path.removeprefix("./").strip("/")
        tree = f"{template.commit}:{'' if folder == '.' else folder}"
        listing = git.run(env, "ls-tree", "-r", "-l", "-z", tree)
        if listing.returncode:
            raise InputError(
                "bad_template", f"{template.git} has no folder {folder or '.'!r} at commit {template.commit}."
            )
        with git.running(env, "cat-file", "--batch=%(objectsize)") as reader:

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

            yield map(source, listing.stdout.split(b"\0")[:-1])


def _fetch(git_dir: Path, template: GitTemplate, base: Path, login: git.Login | None, limits: Limits) -> None:
    env = git.network_environment(git_dir, login, limits)
    fetch = partial(git.run, env, "fetch", "--quiet", "--no-tags", cwd=base, timeout=limits.run)
    done = fetch("--depth=1", "--", template.git, template.commit)
    if b"unadvertised object" in done.stderr:  # The old protocol serves only the tips of refs by name.
        done = fetch("--", template.git, "refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
    if done.returncode:
        detail = f"Cannot fetch {template.commit} from {template.git}: {git.complaint(done.stderr, login)}."
        if _TRANSIENT.search(done.stderr):
            raise UnverifiedError("template_unavailable", detail)
        raise InputError("bad_template", detail)
