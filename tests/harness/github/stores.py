"""A repository's commits: in memory for pull requests, or in a real bare repository."""

import hashlib
import re
import subprocess

from harness.simulator import git
from harness.world import Special


def object_id(entry):
    if entry.mode == "160000":
        return entry.content.decode()
    return hashlib.sha1(b"blob %d\0%s" % (len(entry.content), entry.content)).hexdigest()


class Memory:
    """A fork shares its parent's history, and keeps its branches under a prefix."""

    git_dir = None
    empty = False

    def __init__(self, history, prefix=""):
        self.history, self.prefix = history, prefix
        self.tags = {}

    def branch(self, name):
        return self.history.branches.get(self.prefix + name)

    def commit(self, ref):
        return ref if ref in self.history.trees else self.tags.get(ref) or self.branch(ref)

    def files(self, sha):
        return self.history.trees[sha]

    def message(self, sha):
        return "Change"

    def merge_base(self, one, other):
        return self.history.merge_base(one, other)

    def parents(self, sha):
        return self.history.parents[sha]

    def beyond(self, head, base):
        return self.history.beyond(head, base)

    def changes(self, base, head):
        return self.history.changes(base, head)


class Bare:
    def __init__(self, git_dir):
        self.git_dir = git_dir
        git_dir.mkdir(parents=True)
        git(git_dir, "init", "--quiet", "--bare", "--template=", "--initial-branch=main")

    def _ask(self, *args):
        return git(self.git_dir, *args, check=False) or None

    @property
    def empty(self):
        return not self._ask("for-each-ref", "--count=1")

    def branch(self, name):
        return self._ask("show-ref", "--verify", "--hash", f"refs/heads/{name}")

    def commit(self, ref):
        return self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def files(self, sha):
        rows = re.findall(r"(\d+) (\w+) (\w+)\t([^\0]+)\0", self._ask("ls-tree", "-rz", sha) or "")
        return {
            path: Special(mode, self._blob(name) if kind == "blob" else name.encode())
            for mode, kind, name, path in rows
        }

    def _blob(self, name):
        return subprocess.check_output(["git", f"--git-dir={self.git_dir}", "cat-file", "blob", name])

    def message(self, sha):
        return self._ask("log", "-1", "--format=%B", sha)

    def merge_base(self, one, other):
        return self._ask("merge-base", one, other)

    def parents(self, sha):
        return (self._ask("log", "-1", "--format=%P", sha) or "").split()

    def beyond(self, head, base):
        return (self._ask("rev-list", "--reverse", f"{base}..{head}") or "").split()

    def changes(self, base, head):
        """Not simulated: comparisons of real repositories give only their relation."""
        return []
