"""Reads from the checkout that the command runs in. Without git or a checkout, every answer is empty."""

import io
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

CI_FOLDERS = ("CI_PROJECT_DIR", "GITHUB_WORKSPACE", "CI_WORKSPACE")


class Checkout(Struct, frozen=True):
    """A clone on this machine, and the questions that git can answer about it."""

    root: Path
    head: str | None
    problem: str | None = None
    """Why git cannot be used here, although the folder is a checkout."""

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        """What a git command prints, run in the root. Nothing if it fails."""
        done = _git(self.root, *args, stdin=stdin)
        return done.stdout if done.returncode == 0 else b""

    def tracked(self) -> list[str]:
        """The paths in the index."""
        return text_rows_in(self.run("ls-files", "-z"))

    def untracked(self, *options: str) -> list[str]:
        """The paths that are neither in the index nor ignored. `options` are those of `git ls-files`."""
        return rows_in(self.run("ls-files", "-z", "--others", "--exclude-standard", *options))

    def submodules(self) -> list["Checkout"]:
        """Those that are checked out."""
        rows = rows_in(self.run("ls-files", "-z", "--stage"))
        folders = (self.root / row.partition("\t")[2] for row in rows if row.startswith("160000 "))
        return [Checkout(folder, None) for folder in folders if (folder / ".git").exists()]

    def git_path(self, name: str) -> Path:
        """Where one of git's own files is, such as `objects`."""
        return self.root / os.fsdecode(self.run("rev-parse", "--git-path", name)).removesuffix("\n")

    def commit(self, ref: str) -> str | None:
        found = self.run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return found.decode().strip() or None

    def merge_base(self, *commits: str) -> str | None:
        """Of the first commit, and a merge of the others."""
        return self.run("merge-base", *commits).decode().strip() or None

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def parents(self) -> list[str]:
        """HEAD's. Its object names them even in a shallow clone."""
        header = self.run("cat-file", "commit", "HEAD").partition(b"\n\n")[0]
        return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]

    def is_merge_of(self, commit: str) -> bool:
        """Whether HEAD merges that commit with another."""
        parents = self.parents()
        return len(parents) > 1 and commit in parents

    def modified(self) -> list[str]:
        """The tracked paths that may differ from HEAD. `git diff` would be sure, but rewrites the index."""
        return text_rows_in(self.run("diff-index", "--name-only", "-z", "HEAD", "--"))

    def unaltered(self, commit: str, paths: Sequence[str]) -> set[str]:
        """Those of these files that are proved to be as in `commit`, once git's own filters are undone.

        Their contents are hashed, since the index can be told to overlook a change.
        """
        paths = [path for path in paths if path.isprintable() and not path.startswith('"')]
        if not paths:
            return set()
        names = "".join(f"{commit}:{path}\n" for path in paths).encode()
        committed = self.run("cat-file", "--batch-check=%(objectname)", stdin=names).splitlines()
        on_disk = self.run("hash-object", "--stdin-paths", stdin="\n".join(paths).encode()).splitlines()
        return {path for path, one, other in zip(paths, committed, on_disk, strict=False) if one == other}

    def files(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """Those of `paths` that the clone holds at `commit`, with their committed bytes."""
        paths = [path for path in paths if path.isprintable()]
        names = "".join(f"{commit}:{path}\n" for path in paths).encode()
        replies = io.BytesIO(self.run("cat-file", "--batch=%(objecttype) %(objectsize)", stdin=names))
        found = {}
        for path in paths:
            kind, _, size = replies.readline().rstrip().partition(b" ")
            if size.isdigit():
                content = replies.read(int(size) + 1)[:-1]
                if kind == b"blob":
                    found[path] = content
        return found


def find_checkout(folder: Path) -> Checkout | None:
    """The checkout that holds `folder`. If git refuses it or is not installed, its `.git` gives it away."""
    done = _git(folder, "rev-parse", "--show-toplevel", "--revs-only", "HEAD")
    if done.returncode == 0:
        root, _, head = done.stdout.decode(errors="surrogateescape").removesuffix("\n").partition("\n")
        return Checkout(Path(root), head or None)
    here = folder.resolve()
    for parent in (here, *here.parents):
        if os.path.lexists(parent / ".git"):
            return Checkout(parent, None, done.stderr.decode(errors="replace").partition("\n")[0])
    return None


def workspace(checkout: Checkout | None, env: Mapping[str, str]) -> Path:
    """The repository's root on this machine: the checkout's, or else the CI job's or the working folder."""
    if checkout:
        return checkout.root
    return next((Path(env[name]) for name in CI_FOLDERS if env.get(name)), Path())


def rows_in(output: bytes) -> list[str]:
    """What git printed with `-z`. A name that is not UTF-8 still opens its file."""
    return os.fsdecode(output).split("\0")[:-1]


def text_rows_in(output: bytes) -> list[str]:
    """As `rows_in`, but a name that is not UTF-8 is spelt as a report or a forge would spell it."""
    return output.decode(errors="replace").split("\0")[:-1]


def config_variables(settings: Mapping[str, str], first: int = 0) -> dict[str, str]:
    """git's settings as variables, so that a token among them is in no argument or file."""
    env = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for index, (key, value) in enumerate(settings.items(), first):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def _git(folder: Path, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *args], cwd=folder, input=stdin, capture_output=True, check=False)
    except OSError as error:
        return subprocess.CompletedProcess(args, 127, b"", f"git cannot be run: {error.strerror}".encode())
