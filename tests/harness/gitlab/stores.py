"""A project's commits: in memory for merge requests, or in a real bare repository that git can push to."""

import subprocess

from harness.simulator import git


class MemoryStore:
    git_dir = None

    def __init__(self, history, prefix=""):
        self.history = history
        self.prefix = prefix  # A fork shares its parent's commits, and keeps its branches apart by this.
        self.tags = {}

    def branch(self, name):
        return self.history.branches.get(self.prefix + name)

    def resolve(self, ref):
        """As in git, a tag hides a branch of the same name."""
        if ref in self.history.trees:
            return ref
        return self.tags.get(ref) or self.branch("main" if ref == "HEAD" else ref.removeprefix("refs/heads/"))

    def message(self, sha):
        return "Change\n"

    def parents(self, sha):
        return self.history.parents[sha]

    def merge_base(self, one, other):
        return self.history.merge_base(one, other)

    def file(self, sha, path):
        entry = self.history.trees[sha].get(path)
        return entry and (b"" if entry.mode == "160000" else entry.content)


class DiskStore:
    def __init__(self, git_dir):
        self.git_dir = git_dir
        git(git_dir.parent, "init", "--bare", "--template=", "--initial-branch=main", git_dir.name)

    def branch(self, name):
        return self.resolve(f"refs/heads/{name}")

    def resolve(self, ref):
        command = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return git(self.git_dir, *command, check=False) or None

    def message(self, sha):
        return git(self.git_dir, "log", "-1", "--format=%B", sha) + "\n"

    def parents(self, sha):
        return git(self.git_dir, "log", "-1", "--format=%P", sha).split()

    def merge_base(self, one, other):
        return git(self.git_dir, "merge-base", one, other, check=False) or None

    def file(self, sha, path):
        command = ["git", f"--git-dir={self.git_dir}", "cat-file", "blob", f"{sha}:{path}"]
        done = subprocess.run(command, capture_output=True)
        return done.stdout if done.returncode == 0 else None
