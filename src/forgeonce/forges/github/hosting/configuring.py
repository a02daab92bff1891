"""A repository's settings. The branch gets classic protection, whose write is the same however often sent."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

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
from forgeonce.forges.github.api import GitHubApi, repo_path
from forgeonce.forges.github.hosting.setting_records import (
    NO_WAY_AROUND,
    Collaborator,
    Hook,
    Invitation,
    Label,
    Named,
    Owner,
    Protection,
    Repository,
    Team,
    Variable,
)
from forgeonce.forges.github.records import Account
from forgeonce.forges.github.replies import says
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
_ONLY_EMOJI = re.compile(r"[\s\u200d\ufe0f\u2600-\u27bf\U0001f000-\U0001faff]+")


class GitHubSettings(SettingsPart[GitHubApi, Repository]):
    """`Configuring` on GitHub."""

    def __init__(self, api: GitHubApi, path: str, *, private: bool) -> None:
        super().__init__(api, path, repo_path(path), Repository)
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
                value = {**asked, **NO_WAY_AROUND}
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
                team = await self._transport.find(self._team_path(setting.name), Named)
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

    async def _read_owner(self) -> Owner:
        owner = await self._transport.find(f"orgs/{segment(self._owner)}", Owner)
        return owner or await self._transport.find("user", Owner, absent=(403,)) or Owner()

    async def _plan(self) -> str | None:
        return plan.name if (plan := (await self._account()).plan) else None

    def _team_path(self, slug: str) -> str:
        return f"orgs/{segment(self._owner)}/teams/{segment(slug)}"

    async def read(self, kind: Kind, names: Sequence[str]) -> list[Setting]:
        api, address = self._api, self._address
        match kind:
            case "label":
                labels = await api.pages(f"{address}/labels", list[Label])
                return [shown(kind, label.name, label, color=label.color.lower()) for label in labels]
            case "user":
                return await self._users()
            case "team":
                teams = await api.pages(f"{address}/teams", list[Team])
                return [Setting(kind, team.slug, {"role": _ROLES.get(team.permission)}) for team in teams]
            case "variable":
                variables = await api.pages(f"{address}/actions/variables", list[Variable], at="variables")
                return [shown(kind, variable.name, variable) for variable in variables]
            case "webhook":
                hooks = await api.pages(f"{address}/hooks", list[Hook])
                return [shown(kind, hook.config.get("url", ""), hook) for hook in hooks]
            case "protection":
                rule = await self._transport.find(self._rule_path(names[0]), Protection)
                return [rule.setting(names[0])] if rule else []
        return [shown(kind, "", await self._repository())]

    async def _users(self) -> list[Setting]:
        """Somebody outside the organisation is only invited, which is all that a token can do."""
        members, invitations = await at_once(
            self._api.pages(f"{self._address}/collaborators", list[Collaborator], {"affiliation": "direct"}),
            self._api.pages(f"{self._address}/invitations", list[Invitation]),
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
                rule = change.found.value["rule"] if change.found else Protection()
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
