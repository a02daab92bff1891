"""A repository's settings. The branch gets classic protection, whose write is the same however often sent."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from forgeonce.forges.adapter.settings_part import (
    Request,
    SettingsPart,
    events_of,
    merge_fields,
    row_request,
    shown,
    topics_obstacle,
    variable_obstacle,
)
from forgeonce.forges.github.api import GitHubApi, repo_path, says
from forgeonce.forges.github.records import Account
from forgeonce.forges.paging import Once
from forgeonce.forges.repo_settings import Change, Event, Kind, Role, Setting
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Cause, Write
from forgeonce.urls import segment

_PERMISSIONS = {Role.READ: "pull", Role.WRITE: "push"}
"""What a write calls the roles that have two names."""
_ROLES = {name: role for role in Role for name in (str(role), _PERMISSIONS.get(role, str(role)))}
_METHODS = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
_EVENTS: Mapping[Event, tuple[str, ...]] = {
    "push": ("push",),
    "pull_request": ("pull_request",),
    "review": ("pull_request_review", "pull_request_review_thread"),
    "comment": ("issue_comment", "pull_request_review_comment"),
    "issues": ("issues",),
    "release": ("release",),
    "checks": ("status", "check_run", "check_suite"),
}
_MOST_APPROVALS = 6
_NO_WAY_AROUND = {"enforce_admins": True, "allow_force_pushes": False, "allow_deletions": False}
_OTHER_SWITCHES = (
    "required_linear_history",
    "required_conversation_resolution",
    "block_creations",
    "lock_branch",
)
_ONLY_EMOJI = re.compile(r"[\s\u200d\ufe0f\u2600-\u27bf\U0001f000-\U0001faff]+")


class _Repository(Struct):
    topics: list[str] = []
    allow_merge_commit: bool | None = None
    allow_squash_merge: bool | None = None
    allow_rebase_merge: bool | None = None
    delete_branch_on_merge: bool | None = None


class _Named(Struct):
    name: str = ""
    slug: str = ""


class _Owner(Struct):
    type: str = "User"
    plan: _Named | None = None
    """Shown only to the account itself, or to an organisation's owners."""


class _Label(Struct):
    name: str
    color: str
    description: str | None = None


class _Collaborator(Struct):
    login: str
    role_name: str


class _Invitation(Struct):
    id: int
    invitee: Account | None
    permissions: str
    expired: bool = False


class _Team(Struct):
    slug: str
    permission: str


class _Variable(Struct):
    name: str
    value: str


class _Hook(Struct):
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
    teams: list[_Named] = []
    apps: list[_Named] = []


class _Protection(Struct):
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
            **self._switches(_NO_WAY_AROUND),
        }
        return Setting("protection", branch, {**value, "rule": self})

    def replaced(self, value: Mapping[str, Any]) -> dict[str, Any]:
        """A PUT replaces the whole rule, so it repeats the limits that somebody else has added."""
        reviews, pushers = asdict(self.required_pull_request_reviews or _Reviews()), self.restrictions
        checks = replace(self.required_status_checks or _Checks(), contexts=value["checks"])
        return {
            **_NO_WAY_AROUND,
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


class GitHubSettings(SettingsPart[GitHubApi, _Repository]):
    """`Configuring` on GitHub."""

    def __init__(self, api: GitHubApi, path: str, *, private: bool) -> None:
        super().__init__(api, path, repo_path(path), _Repository)
        self._private, self._account = private, Once(self._read_owner)

    def translate(self, setting: Setting) -> list[Setting]:
        asked, value = setting.value, dict[str, Any]()
        match setting.kind:
            case "variable":
                return [replace(setting, name=setting.name.upper())]
            case "merge":
                value = merge_fields(setting, _method_fields, "delete_branch_on_merge")
            case "webhook":
                value = {"events": events_of(setting, _EVENTS), "active": True}
            case "protection":
                value = {**asked, **_NO_WAY_AROUND}
        return [replace(setting, value=value or asked)]

    async def obstacle(self, setting: Setting) -> str | None:
        match setting.kind:
            case "topics":
                rule = "up to 50 letters, digits and hyphens"
                return topics_obstacle(setting, 20, r"[a-z0-9][-a-z0-9]{0,49}", rule)
            case "label":
                return _label_obstacle(setting.name, setting.value.get("description", ""))
            case "user":
                if setting.name.lower() == self._owner.lower():
                    return "That account owns the repository."
                if setting.value["role"] != Role.WRITE and (await self._account()).type != "Organization":
                    return "In a person's repository, the only role is write."
                user = await self._transport.find(f"users/{segment(setting.name)}", Account)
                return None if user and user.type == "User" else "There is no such user."
            case "team":
                if (await self._account()).type != "Organization":
                    return "Only an organisation has teams."
                team = await self._transport.find(self._team_path(setting.name), _Named)
                return None if team else f"{self._owner} has no team with that slug that the token can see."
            case "variable":
                return variable_obstacle(setting, "GITHUB_")
            case "protection":
                if setting.value["approvals"] > _MOST_APPROVALS:
                    return f"GitHub can require at most {_MOST_APPROVALS} approvals."
                if self._private and await self._plan() == "free":
                    return f"{self._owner} is on GitHub Free, which protects only public repositories."
        return None

    async def obstacle_to_internal(self) -> str | None:
        if (await self._account()).type != "Organization" or await self._plan() in ("free", "team"):
            return "That takes an organisation that belongs to an enterprise."
        return None

    async def _read_owner(self) -> _Owner:
        owner = await self._transport.find(f"orgs/{segment(self._owner)}", _Owner)
        return owner or await self._transport.find("user", _Owner, absent=(403,)) or _Owner()

    async def _plan(self) -> str | None:
        return plan.name if (plan := (await self._account()).plan) else None

    def _team_path(self, slug: str) -> str:
        return f"orgs/{segment(self._owner)}/teams/{segment(slug)}"

    async def read(self, kind: Kind, names: Sequence[str]) -> list[Setting]:
        api, address = self._api, self._address
        match kind:
            case "label":
                labels = await api.pages(f"{address}/labels", list[_Label])
                return [shown(kind, label.name, label, color=label.color.lower()) for label in labels]
            case "user":
                return await self._users()
            case "team":
                teams = await api.pages(f"{address}/teams", list[_Team])
                return [Setting(kind, team.slug, {"role": _ROLES.get(team.permission)}) for team in teams]
            case "variable":
                variables = await api.pages(f"{address}/actions/variables", list[_Variable], at="variables")
                return [shown(kind, variable.name, variable) for variable in variables]
            case "webhook":
                hooks = await api.pages(f"{address}/hooks", list[_Hook])
                return [shown(kind, hook.config.get("url", ""), hook) for hook in hooks]
            case "protection":
                rule = await self._transport.find(self._rule_path(names[0]), _Protection)
                return [rule.setting(names[0])] if rule else []
        return [shown(kind, "", await self._repository())]

    async def _users(self) -> list[Setting]:
        """Somebody outside the organisation is only invited, which is all that a token can do."""
        members, invitations = await at_once(
            self._api.pages(f"{self._address}/collaborators", list[_Collaborator], {"affiliation": "direct"}),
            self._api.pages(f"{self._address}/invitations", list[_Invitation]),
        )
        found = [Setting("user", user.login, {"role": _ROLES.get(user.role_name)}) for user in members]
        for each in invitations:
            if each.invitee and not each.expired:
                value, note = {"role": _ROLES.get(each.permissions)}, "Invited, and has yet to accept."
                found.append(Setting("user", each.invitee.login, value, each.id, note))
        return found

    def _rule_path(self, branch: str) -> str:
        return f"{self._address}/branches/{segment(branch)}/protection"

    async def write(self, change: Change, secret: str = "") -> Write[object]:
        write = await super().write(change, secret)
        return write.because(Cause.CHECKING) if says(write, 404, "Branch not found") else write

    async def _request(self, change: Change, secret: str) -> Request:
        address, name, value = self._address, change.setting.name, dict(change.value)
        match change.setting.kind:
            case "topics":
                return Request("PUT", f"{address}/topics", {"names": value["topics"]})
            case "label" if change.found:
                value["new_name"] = value.pop("name")
                return Request("PATCH", f"{address}/labels/{segment(change.found.name)}", value)
            case "label":
                return Request("POST", f"{address}/labels", value)
            case "user" if change.id:
                body = {"permissions": str(value["role"])}
                return Request("PATCH", f"{address}/invitations/{change.id}", body)
            case "user":
                return Request("PUT", f"{address}/collaborators/{segment(name)}", _permission(value["role"]))
            case "team":
                return Request("PUT", f"{self._team_path(name)}/{address}", _permission(value["role"]))
            case "variable" if change.found:
                return Request("PATCH", f"{address}/actions/variables/{segment(name)}", value)
            case "variable":
                return Request("POST", f"{address}/actions/variables", {"name": name, **value})
            case "webhook":  # An update that left the secret out would remove it.
                config = {"url": name, "content_type": "json"} | ({"secret": secret} if secret else {})
                return row_request(change, "PATCH", f"{address}/hooks", {**value, "config": config})
            case "protection":
                rule = change.found.value["rule"] if change.found else _Protection()
                return Request("PUT", self._rule_path(name), rule.replaced(value))
        return Request("PATCH", address, value)


def _permission(role: Role) -> dict[str, str]:
    return {"permission": _PERMISSIONS.get(role, str(role))}


def _method_fields(methods: Sequence[str]) -> dict[str, bool]:
    return {field: method in methods for method, field in _METHODS.items()}


def _label_obstacle(name: str, description: str) -> str | None:
    if len(name) > 50 or len(description) > 100:
        return "GitHub takes 50 characters for a label's name, and 100 for its description."
    if _ONLY_EMOJI.fullmatch(name):
        return "GitHub wants more than emoji in a label's name."
    if wide := next((char for char in description if len(char.encode()) == 4), None):
        return f"GitHub takes no four-byte character, such as {wide!r}, in a label's description."
    return None
