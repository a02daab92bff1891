"""Finds the commit that an earlier run made from the same recipe, although its SHA is another.

Two runs give different commits when `init` ran again, as in a retried CI job, or when a trusted template's
code reads the real clock. Such commits carry a trailer with a digest of what was asked for: the recipe. A
repository whose first commit has our recipe holds this publication already.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from forgeonce.digest import digest, digest_bytes
from forgeonce.errors import UnverifiedError
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan import Plan, request_of
from forgeonce.repo.templates.sources import Source
from forgeonce.transport.outcomes import Limits

RECIPE_TRAILER = "Forgeonce-Recipe"
# Only the message's last line counts, since a plan's own text comes before it.
_TRAILER = re.compile(rf"\n{RECIPE_TRAILER}: (\w{{32}})-(\w{{8}})-(\w{{8}})\n*\Z")


class _Made(Struct, frozen=True):
    """What a commit was made from, in digests."""

    recipe: str
    project: str
    head: str

    def is_like(self, other: "_Made | None") -> bool:
        """Within one project, another head is an edited plan, which never adopts the publication."""
        if other is None or other.recipe != self.recipe:
            return False
        return other.project != self.project or other.head == self.head


def trailer(plan: Plan, head: str, files: Iterable[Source], skipped: Sequence[str] = ()) -> str:
    """`files` are a folder's. A git template needs none, since the plan names it."""
    recipe = {
        "request": request_of(plan) or head,
        "files": [[os.fsencode(file.path).hex(), file.mode, digest_bytes(file.read())] for file in files],
        "skipped": skipped,
    }
    project = digest("project", plan.project)  # The id itself seeds a template's random numbers.
    return f"{RECIPE_TRAILER}: {digest('recipe', recipe)[-32:]}-{project[-8:]}-{head[-8:]}\n"


def first_commit_like(
    git_dir: Path, commit: str, url: str, tip: str, login: git.Login, limits: Limits
) -> str | None:
    """The first commit in the history of `tip` at `url`, if it has the recipe of `commit` in `git_dir`."""
    if not (ours := _made(git_dir, commit)):
        return None
    with git.scratch() as history:
        env = git.network_environment(history, login, limits)
        fetch = ("fetch", "--quiet", "--no-tags", "--filter=tree:0", "--", url, tip)
        done = git.run(env, *fetch, timeout=limits.run)
        if done.returncode:
            detail = f"Cannot read the history of {url}: {git.complaint(done.stderr, login)}."
            raise UnverifiedError("forge_unavailable", detail)
        roots = git.run(env, "rev-list", "--max-parents=0", tip, "--").stdout.decode().split()
        return next((root for root in roots if ours.is_like(_made(history, root))), None)


def _made(git_dir: Path, commit: str) -> _Made | None:
    message = git.run(git.environment(git_dir), "cat-file", "commit", commit).stdout
    found = _TRAILER.search(message.decode(errors="replace"))
    return _Made(*found.groups()) if found else None
