"""Finds the commit that an earlier run made from the same recipe, although its SHA is another.

Two runs give different commits when `init` ran again, as in a retried CI job, or when a trusted template's
code reads the real clock. Such commits carry a trailer with a digest of what was asked for: the recipe. A
repository whose first commit has our recipe holds this publication already.
"""

import re
from pathlib import Path

from forgeonce.errors import UnverifiedError
from forgeonce.repo import bare_git as git
from forgeonce.transport.outcomes import Limits

RECIPE_TRAILER = "Forgeonce-Recipe"
# Only the message's last line counts, since a plan's own text comes before it.
_RECIPE = re.compile(rb"\n%s: ([0-9a-f]{32})\n*\Z" % RECIPE_TRAILER.encode())


def first_commit_like(
    git_dir: Path, commit: str, url: str, tip: str, login: git.Login, limits: Limits
) -> str | None:
    """The first commit in the history of `tip` at `url`, if it has the recipe of `commit` in `git_dir`."""
    if not (recipe := _recipe_of(git_dir, commit)):
        return None
    with git.scratch() as history:
        env = git.network_environment(history, login, limits)
        fetch = ("fetch", "--quiet", "--no-tags", "--filter=tree:0", "--", url, tip)
        done = git.run(env, *fetch, timeout=limits.run)
        if done.returncode:
            detail = f"Cannot read the history of {url}: {git.complaint(done.stderr, login)}."
            raise UnverifiedError("forge_unavailable", detail)
        roots = git.run(env, "rev-list", "--max-parents=0", tip, "--").stdout.decode().split()
        return next((root for root in roots if _recipe_of(history, root) == recipe), None)


def _recipe_of(git_dir: Path, commit: str) -> bytes | None:
    found = _RECIPE.search(git.run(git.environment(git_dir), "cat-file", "commit", commit).stdout)
    return found[1] if found else None
