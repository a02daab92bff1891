"""Real clones of a merge request on the real Gitea."""

from harness.simulator import git


def clone(case, folder, merge=False):
    """The source branch, or its merge into the target."""
    bundle = folder / f"{case.pull.head}{merge}.bundle"
    git(case.world.repository(case.pull.repo)["git_dir"], "bundle", "create", bundle, "main", "feature")
    git(folder, "clone", "--branch", "main" if merge else "feature", bundle, bundle.stem)
    if merge:
        git(folder / bundle.stem, "merge", "--no-ff", "origin/feature")
    return folder / bundle.stem
