"""A repository's settings as GitLab sends them."""

from msgspec import UNSET, Struct, UnsetType

from forgeonce.forges.adapter.settings_part import shown
from forgeonce.forges.repo_settings import Role, Setting

LEVELS = {Role.READ: 20, Role.TRIAGE: 20, Role.WRITE: 30, Role.MAINTAIN: 40, Role.ADMIN: 50}
"""Reading takes a Reporter, since a Guest sees no code in a private project."""
NO_ONE, _ADMINISTRATORS = 0, 60


class _Share(Struct):
    group_id: int
    group_full_path: str
    group_access_level: int


class Project(Struct):
    topics: list[str] = []
    shared_with_groups: list[_Share] = []
    merge_method: str = ""
    squash_option: str = ""
    remove_source_branch_after_merge: bool | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    approvals_before_merge: int | UnsetType | None = UNSET
    """Shown only where the licence covers approval rules: ee/lib/ee/api/entities/project.rb."""


class Namespace(Struct):
    id: int
    plan: str = ""
    """Shown only to its owners. It is `default` on any self-managed server."""


class Version(Struct):
    enterprise: bool | None = None


class Label(Struct):
    id: int
    name: str
    color: str
    description: str | None = None

    def setting(self) -> Setting:
        return shown("label", self.name, self, color=self.color.lower())


class Member(Struct):
    id: int
    username: str
    access_level: int


class Variable(Struct):
    key: str
    value: str | None = None
    environment_scope: str = "*"


class ApprovalRule(Struct):
    id: int
    rule_type: str
    approvals_required: int


class _Pusher(Struct):
    id: int
    access_level: int | None = None


class Rule(Struct):
    id: int
    allow_force_push: bool
    push_access_levels: list[_Pusher]

    def setting(self, branch: str) -> Setting:
        levels = {pusher.access_level for pusher in self.push_access_levels} - {NO_ONE, _ADMINISTRATORS}
        developers = LEVELS[Role.WRITE] in levels
        return shown("protection", branch, self, developers_push=developers, maintainers_push=bool(levels))
