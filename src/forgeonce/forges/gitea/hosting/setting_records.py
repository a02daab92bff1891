"""A repository's settings as Gitea sends them."""

from msgspec import Struct

from forgeonce.forges.gitea.records import Row
from forgeonce.forges.repo_settings import Role

ROLES = {"read": Role.READ, "write": Role.WRITE, "admin": Role.ADMIN, "owner": Role.ADMIN}


class Repository(Struct):
    topics: list[str] | None = None
    allow_merge_commits: bool | None = None
    allow_squash_merge: bool | None = None
    allow_rebase: bool | None = None
    allow_rebase_explicit: bool = False
    allow_fast_forward_only_merge: bool = False
    default_merge_style: str = ""
    default_delete_branch_after_merge: bool = False


class Owner(Struct):
    visibility: str = "public"
    repo_admin_change_team_access: bool = False


class Rights(Struct):
    is_admin: bool = False
    is_owner: bool = False


class Permission(Struct):
    permission: str


class Team(Row):
    name: str
    permission: str
    includes_all_repositories: bool = False
    units_map: dict[str, str] | None = None

    @property
    def role(self) -> Role | None:
        """A team whose rights differ by unit has the permission `none`."""
        return ROLES.get((self.units_map or {}).get("repo.code", self.permission))


class Label(Row):
    name: str
    color: str
    description: str = ""


class Hook(Row):
    config: dict[str, str]
    active: bool
    events: list[str] | None = None
    # The rest only tell somebody's own hook from a twin.
    type: str = ""
    branch_filter: str = ""
    authorization_header: str = ""


class Variable(Struct):
    data: str


class Rule(Struct):
    enable_push: bool
    required_approvals: int
    enable_status_check: bool
    status_check_contexts: list[str] | None = None
    unprotected_file_patterns: str = ""
    block_admin_merge_override: bool = True
    """A server that lacks this switch cannot be asked for it."""
