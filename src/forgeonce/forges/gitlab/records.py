"""The parts of GitLab's replies that several modules read."""

from enum import IntEnum
from typing import Literal

from msgspec import Struct

from forgeonce.forges.records import User


class Role(IntEnum):
    GUEST = 10
    REPORTER = 20
    DEVELOPER = 30
    MAINTAINER = 40


class Identified(Struct, gc=False):
    id: int | str


class Account(Struct, gc=False):
    id: int
    username: str
    bot: bool = False
    is_admin: bool = False

    def user(self) -> User:
        return User(str(self.id), self.username, self.bot)


class Commit(Struct):
    id: str
    message: str = ""
    parent_ids: tuple[str, ...] = ()


class Branch(Struct):
    commit: Commit


class _Permission(Struct):
    access_level: int


class Grant(Struct):
    """Whom a protection rule lets push or merge: a role, a user or a group."""

    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None


class Member(Struct):
    id: int
    access_level: int
    membership_state: str = "active"
    member_role: Identified | None = None
    """A custom role, which adds rights to the level."""


class Settings(Struct):
    """A project, as the token sees it."""

    permissions: dict[str, _Permission | None] = {}
    default_branch: str | None = None
    ci_config_path: str | None = None
    merge_method: str | None = None
    resolve_outdated_diff_discussions: bool | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None

    @property
    def least_role(self) -> int | None:
        """A role that comes by an invited group is left out, and an administrator needs none.

        https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/entities/project_with_access.rb
        """
        return max((role.access_level for role in self.permissions.values() if role), default=None)


class DiffRefs(Struct, frozen=True):
    base_sha: str | None = None
    start_sha: str | None = None
    head_sha: str | None = None


class RequestRow(Struct, kw_only=True):
    iid: int
    state: Literal["opened", "locked", "merged", "closed"]
    sha: str | None
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    updated_at: str

    @property
    def fork(self) -> bool:
        return self.source_project_id != self.target_project_id


class Pipeline(Struct, frozen=True):
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    source: str | None = None

    @property
    def for_request(self) -> bool:
        return self.source == "merge_request_event"


class HeadPipeline(Struct):
    """It can be that of an earlier commit."""

    id: int
    status: str
    project_id: int | None = None
    ref: str = ""


class RequestDetail(RequestRow, kw_only=True):
    web_url: str
    author: Account
    labels: tuple[str, ...]
    title: str
    description: str | None = None
    draft: bool | None = None
    work_in_progress: bool = True
    """The older name of `draft`."""
    detailed_merge_status: str | None = None
    diff_refs: DiffRefs | None = None
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    head_pipeline: HeadPipeline | None = None
    has_conflicts: bool = False
    blocking_discussions_resolved: bool = True


class ChangedFile(Struct, gc=False):
    old_path: str
    new_path: str
    new_file: bool
    deleted_file: bool
    a_mode: str | None = None
    b_mode: str | None = None

    @property
    def paths(self) -> tuple[str | None, str | None]:
        """GitLab names both sides even where one does not exist."""
        return None if self.new_file else self.old_path, None if self.deleted_file else self.new_path
