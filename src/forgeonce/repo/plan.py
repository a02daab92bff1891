"""What a plan says, and the tag that ties a repository to it. `plan_file` reads one."""

import re
import uuid
from typing import Annotated, Any, Literal

from msgspec import Meta

from forgeonce.digest import digest
from forgeonce.documents.shape import Section
from forgeonce.repo.projection import Head, Sha, Uuid
from forgeonce.repo.settings.wanted import RepositorySettings

TAG_PREFIX = "forgeonce:"
SECRET_IN_PLAN = "secret_in_plan"
"""The code of the error for a plan with a secret under `values`. Such a plan is not kept."""
SECRET_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
"""Only capitals, so that a secret that is typed in place of its variable is seldom taken for one."""
Visibility = Literal["private", "internal", "public"]
DEFAULT_VISIBILITY: Visibility = "private"
Line = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]+\Z", max_length=4096)]


class GitTemplate(Section, frozen=True, omit_defaults=True):
    git: Line
    commit: Sha
    path: Line = "."
    ref: Line | None = None
    """The branch or tag that `init` found the commit by. Only the commit is fetched."""


class Predecessor(Section, frozen=True, omit_defaults=True):
    """A project that `recover` ended. What it wrote, even late, counts as its successor's own."""

    project: Uuid
    head: Head
    commit: Sha | None = None
    """Null if each of its runs may make another. A first commit with its tag then counts."""


class FirstCommit(Section, frozen=True, omit_defaults=True):
    author: Line = "forgeonce <forgeonce@forgeonce.invalid>"
    message: Annotated[str, Meta(max_length=10_000)] = "Initial commit"


class Plan(Section, frozen=True, kw_only=True):
    version: Literal[1] = 1
    project: Uuid
    repository: Line
    forge: str
    template: Line | GitTemplate
    values: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    secret_env: dict[str, str | None] | None = None
    """The variable that holds each secret value, or null for the template's default. A plan that has this
    key may hold no secret under `values`."""
    visibility: Visibility = DEFAULT_VISIBILITY
    description: Annotated[str, Meta(max_length=300)] = ""
    branch: Annotated[str, Meta(max_length=100)] = "main"
    commit: FirstCommit = FirstCommit()
    settings: RepositorySettings = RepositorySettings()
    repeatable: bool = False
    """Plans with the same recipe are one publication, so that a job may run `init` again."""
    predecessors: Annotated[tuple[Predecessor, ...], Meta(max_length=50)] = ()

    @property
    def secret_variables(self) -> dict[str, str]:
        return {name: variable for name, variable in (self.secret_env or {}).items() if variable is not None}

    @property
    def born(self) -> int:
        """The commit's time: the second that a version 7 UUID holds, so that no clock is read."""
        project = uuid.UUID(self.project)
        seconds = (project.int >> 80) // 1000
        return seconds if project.version == 7 and seconds < 2**32 else 0


def tag_of(project: str, head: str) -> str:
    return TAG_PREFIX + digest("repository", {"project": project, "head": head})[-32:]


def commit_header(plan: Plan, head: str, trailers: str = "") -> bytes:
    """Who made the commit, when and why, as `git fast-import` reads it. The author is the committer too."""
    message = f"{plan.commit.message.strip()}\n\nForgeonce-Tag: {tag_of(plan.project, head)}\n".encode()
    message += trailers.encode()
    return f"committer {plan.commit.author} {plan.born} +0000\ndata {len(message)}\n".encode() + message
