"""A repository's settings as GitHub sends them."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from forgeonce.forges.github.records import Account
from forgeonce.forges.repo_settings import Setting

NO_WAY_AROUND = {"enforce_admins": True, "allow_force_pushes": False, "allow_deletions": False}
_OTHER_SWITCHES = (
    "required_linear_history",
    "required_conversation_resolution",
    "block_creations",
    "lock_branch",
)


class Repository(Struct):
    topics: list[str] = []
    allow_merge_commit: bool | None = None
    allow_squash_merge: bool | None = None
    allow_rebase_merge: bool | None = None
    delete_branch_on_merge: bool | None = None


class Named(Struct):
    name: str = ""
    slug: str = ""


class Owner(Struct):
    type: str = "User"
    plan: Named | None = None
    """Shown only to the account itself, or to an organisation's owners."""


class Label(Struct):
    name: str
    color: str
    description: str | None = None


class Collaborator(Struct):
    login: str
    role_name: str


class Invitation(Struct):
    id: int
    invitee: Account | None
    permissions: str
    expired: bool = False


class Team(Struct):
    slug: str
    permission: str


class Variable(Struct):
    name: str
    value: str


class Hook(Struct):
    id: int
    active: bool
    events: list[str]
    config: dict[str, Any]


class _Switch(Struct):
    enabled: bool = False


class _Checks(Struct):
    contexts: list[str] = []
    strict: bool = False


class _Reviews(Struct):
    required_approving_review_count: int = 0
    dismiss_stale_reviews: bool = False
    require_code_owner_reviews: bool = False
    require_last_push_approval: bool = False


class _Restrictions(Struct):
    users: list[Account] = []
    teams: list[Named] = []
    apps: list[Named] = []


class Protection(Struct):
    required_status_checks: _Checks | None = None
    required_pull_request_reviews: _Reviews | None = None
    restrictions: _Restrictions | None = None
    enforce_admins: _Switch | None = None
    allow_force_pushes: _Switch | None = None
    allow_deletions: _Switch | None = None
    required_linear_history: _Switch | None = None
    required_conversation_resolution: _Switch | None = None
    block_creations: _Switch | None = None
    lock_branch: _Switch | None = None

    def _switches(self, names: Iterable[str]) -> dict[str, bool]:
        return {name: (getattr(self, name) or _Switch()).enabled for name in names}

    def setting(self, branch: str) -> Setting:
        checks, reviews = self.required_status_checks, self.required_pull_request_reviews
        value = {
            "approvals": reviews.required_approving_review_count if reviews else None,
            "checks": checks.contexts if checks else [],
            **self._switches(NO_WAY_AROUND),
        }
        return Setting("protection", branch, {**value, "rule": self})

    def replaced(self, value: Mapping[str, Any]) -> dict[str, Any]:
        """A PUT replaces the whole rule, so it repeats the limits that somebody else has added."""
        reviews, pushers = asdict(self.required_pull_request_reviews or _Reviews()), self.restrictions
        checks = replace(self.required_status_checks or _Checks(), contexts=value["checks"])
        return {
            **NO_WAY_AROUND,
            **self._switches(_OTHER_SWITCHES),
            "required_status_checks": checks if checks.contexts else None,
            "required_pull_request_reviews": reviews
            | {"required_approving_review_count": value["approvals"]},
            "restrictions": pushers
            and {
                "users": [user.login for user in pushers.users],
                "teams": [team.slug for team in pushers.teams],
                "apps": [app.slug for app in pushers.apps],
            },
        }
