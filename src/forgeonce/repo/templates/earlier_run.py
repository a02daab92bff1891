"""Finds the commit that an earlier run made from the same recipe, although its SHA is another.

Two runs give different commits when `init` ran again, as in a retried CI job, or when a template uses
randomness or runs code. Such commits carry a trailer with a digest of what was asked for: the recipe. A
repeatable plan also puts its short form, the mark, in the repository's description, so that it is known
before any push. Anybody who knows the job's command can work out both, so the driver also asks the forge who
created the repository.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct, json, to_builtins

from forgeonce.digest import digest, digest_bytes, digest_canonical
from forgeonce.errors import UnverifiedError
from forgeonce.repo import bare_git as git
from forgeonce.repo.plan import GitTemplate, Plan
from forgeonce.repo.templates.template_files import Source
from forgeonce.transport.outcomes import Limits

_KEY = "Forgeonce-Recipe"
# Only the message's last line counts, since a plan's own text comes before it.
_TRAILER = re.compile(rf"\n{_KEY}: (\w{{32}})-(\w{{8}})-(\w{{8}})\n*\Z")
# A commit that a person has amended keeps its trailers, but gets another committer or time.
_HEADER = re.compile(
    r"tree \w+\nauthor (?P<line>(?P<author>.*) (?P<time>[0-9]{1,10}) \+0000)\ncommitter (?P=line)\n\n"
)


class _Made(Struct, frozen=True):
    """What a commit was made from, in digests, and by whom and when."""

    recipe: str
    project: str
    head: str
    author: str
    time: int

    def is_like(self, other: "_Made") -> bool:
        """Within one project, another head is an edited plan, which never adopts the publication."""
        if (other.recipe, other.author) != (self.recipe, self.author):
            return False
        return other.project != self.project or other.head == self.head


class Root(Struct, frozen=True):
    """A commit that a history begins with, and that shows no sign of having been amended."""

    commit: str
    message: str
    time: int
    has_our_recipe: bool


def trailer(plan: Plan, head: str, files: Iterable[Source], skipped: Sequence[str] = ()) -> str:
    """`files` are a folder's. A git template needs none, since the plan names it."""
    recipe = {
        "request": _request_of(plan) if plan.repeatable else head,
        "files": [[os.fsencode(file.path).hex(), file.mode, digest_bytes(file.read())] for file in files],
        "skipped": skipped,
    }
    project = digest("project", plan.project)
    return f"{_KEY}: {digest('recipe', recipe)[-32:]}-{project[-8:]}-{head[-8:]}\n"


def _request_of(plan: Plan) -> str:
    """A digest of the plan, less what differs between two runs of one `init`."""
    # Without the keys that have their default, a release that adds a key keeps the digest.
    defaults = to_builtins(Plan(project=plan.project, repository="", forge="", template=""))
    asked = {key: value for key, value in to_builtins(plan).items() if value != defaults.get(key)}
    asked.pop("predecessors", None)
    asked.pop("secret_env", None)  # Secrets are not compared, so neither is where they come from.
    if not isinstance(plan.template, GitTemplate):
        del asked["template"]  # Each runner has its own path. The recipe has the files instead.
    elif plan.template.ref:
        del asked["template"]["commit"]  # The branch may have moved on.
    return digest_canonical("request", json.encode(asked, order="sorted"))


def mark_of(git_dir: Path, commit: str) -> str:
    """The last 16 digits of the commit's recipe, if it has one."""
    made = _made(_content(git_dir, commit))
    return made.recipe[-16:] if made else ""


def roots_of(git_dir: Path, commit: str, url: str, tip: str, login: git.Login, limits: Limits) -> list[Root]:
    """The first commits with a recipe under `tip` at `url`, each compared with `commit` in `git_dir`."""
    ours = _made(_content(git_dir, commit))
    with git.scratch() as history:
        env = git.network_environment(history, login, limits)
        fetch = ("fetch", "--quiet", "--no-tags", "--filter=tree:0", "--", url, tip)
        done = git.run(env, *fetch, timeout=limits.run)
        if done.returncode:
            detail = f"Cannot read the history of {url}: {git.complaint(done.stderr, login)}."
            raise UnverifiedError("forge_unavailable", detail)
        roots = git.run(env, "rev-list", "--max-parents=0", tip, "--").stdout.decode().split()
        contents = {root: _content(history, root) for root in roots}
    return [
        Root(root, content.partition("\n\n")[2], made.time, bool(ours and ours.is_like(made)))
        for root, content in contents.items()
        if (made := _made(content))
    ]


def _content(git_dir: Path, commit: str) -> str:
    return git.run(git.environment(git_dir), "cat-file", "commit", commit).stdout.decode(errors="replace")


def _made(content: str) -> _Made | None:
    header, digests = _HEADER.match(content), _TRAILER.search(content)
    if not (header and digests):
        return None
    return _Made(digests[1], digests[2], digests[3], header["author"], int(header["time"]))
