"""A merge request with real commits, and the checkout and variables that its forge's CI gives a job."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from harness.jobs import actions_env, pipeline_env
from harness.reviewing import Case
from harness.simulator import History, git, git_commit


@contextmanager
def merge_request(kind, base, head):
    """A `Staged` merge request that changes the files of `base` to those of `head`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        origin = folder / "origin.git"
        git(folder, "init", "--quiet", "--bare", origin)
        with _commits_made_in(origin), import_module(f"harness.{kind}").make_world(folder) as world:
            case = Case(world, head, base)
            yield Staged(case, world.repository(case.pull.repo)["git_dir"] or origin, folder)


def _commits_made_in(origin):
    """The simulators make up their commits' ids. Within this block they get git's, as a checkout needs."""
    make_up = History.commit

    def commit(history, branch, files, parents=None):
        made_up = make_up(history, branch, files, parents)
        sha = history.branches[branch] = git_commit(origin, branch, files, *history.parents[made_up])
        history.trees[sha], history.parents[sha] = history.trees.pop(made_up), history.parents.pop(made_up)
        return sha

    return patch.object(History, "commit", commit)


class Staged:
    """`start_job` makes `checkout` and `env` for the merge request's head."""

    def __init__(self, case, origin, folder):
        self.case, self.world, self.pull, self.front = case, case.world, case.pull, case.front
        self.kind, self.origin, self.folder = case.world.site.kind, origin, folder
        self.checkout, self.env = folder / "checkout", {}
        self.base = git(origin, "rev-parse", "main")

    def diff(self, *paths):
        return git(self.origin, "diff", "--find-renames", self.base, self.pull.head, "--", *paths) + "\n"

    def start_job(self):
        """GitLab clones 20 commits. Actions clones one: on GitHub the merge commit, on Gitea the head."""
        commit = self.pull.head
        if self.kind == "github":
            parents = ["-p", self.base, "-p", commit]
            commit = git(self.origin, "commit-tree", "-m", "Merge", *parents, f"{commit}^{{tree}}")
            history = self.pull.history
            history.trees[commit] = history.trees[self.pull.head]
            history.parents[commit] = [self.base, self.pull.head]
        shutil.rmtree(self.checkout, ignore_errors=True)
        git(self.folder, "init", "--quiet", self.checkout)
        # Gitea's files are another user's.
        server = ["--upload-pack", "git -c safe.directory='*' upload-pack"]
        depth = 20 if self.kind == "gitlab" else 1
        git(self.checkout, "fetch", *server, f"--depth={depth}", f"file://{self.origin}", commit)
        git(self.checkout, "checkout", "--quiet", commit)
        variables = self._gitlab_variables() if self.kind == "gitlab" else self._actions_variables(commit)
        del variables["FORGEONCE_TOKEN"]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables}

    def _gitlab_variables(self):
        owner, name = self.pull.repo.split("/")
        return pipeline_env(
            self.world,
            self.pull,
            CI_PROJECT_NAMESPACE=owner,
            CI_PROJECT_NAME=name,
            CI_PROJECT_DIR=str(self.checkout),
            CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main",
            CI_MERGE_REQUEST_DIFF_BASE_SHA=self.base,
        )

    def _actions_variables(self, commit):
        owner, name = self.pull.repo.split("/")
        repo = {
            "full_name": self.pull.repo,
            "name": name,
            "owner": {"login": owner},
            "default_branch": "main",
        }
        head = {"sha": self.pull.head, "ref": "feature", "repo": repo}
        base = {"sha": self.base, "ref": "main", "repo": repo}
        event = {"repository": repo, "pull_request": {"number": self.pull.number, "head": head, "base": base}}
        more = {"GITHUB_SHA": commit, "GITHUB_BASE_REF": "main", "GITHUB_WORKSPACE": str(self.checkout)}
        return actions_env(self.world, self.pull, self.folder, event=event, **more)
