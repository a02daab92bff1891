"""A repository's settings. Labels and webhooks have no unique key here, so a second create makes a twin."""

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
from forgeonce.forges.gitea.api import REDIRECTS, GiteaApi, route
from forgeonce.forges.gitea.hosting.setting_records import (
    ROLES,
    Hook,
    Label,
    Owner,
    Permission,
    Repository,
    Rights,
    Rule,
    Team,
    Variable,
)
from forgeonce.forges.gitea.records import Account
from forgeonce.forges.paging import Once
from forgeonce.forges.repo_settings import Change, Event, Kind, Role, Setting
from forgeonce.tasks import together
from forgeonce.urls import segment

_NEAREST = {Role.TRIAGE: Role.READ, Role.MAINTAIN: Role.WRITE}
_METHODS = {"merge": "allow_merge_commits", "squash": "allow_squash_merge", "rebase": "allow_rebase"}
_NO_WAY_AROUND = {"enable_push": False, "unprotected_file_patterns": "", "block_admin_merge_override": True}
_EVENTS: Mapping[Event, tuple[str, ...]] = {
    "push": ("push",),
    "pull_request": ("pull_request", "pull_request_sync"),
    "review": ("pull_request_review",),
    "comment": ("issue_comment", "pull_request_comment"),
    "issues": ("issues",),
    "release": ("release",),
    "checks": ("status",),
}


class GiteaSettings(SettingsPart[GiteaApi, Repository]):
    """`Configuring` on Gitea. What it assumes of the server is tested on a real one."""

    def __init__(self, api: GiteaApi, path: str) -> None:
        super().__init__(api, path, route(path), Repository)
        organisation = f"orgs/{segment(self._owner)}"
        self._organisation = Once(lambda: self._transport.find(organisation, Owner))
        self._teams = Once(lambda: api.rows(f"{organisation}/teams", Team))
        self._is_owner = Once(self._read_is_owner)

    def translate(self, setting: Setting) -> list[Setting]:
        asked, value = setting.value, dict[str, Any]()
        match setting.kind:
            case "user" | "team" if role := _NEAREST.get(asked["role"]):
                note = f"Gitea has no {asked['role']} role, so this is {role}."
                return [replace(setting, value={"role": role}, note=note)]
            case "variable":
                text = asked["value"].replace("\r\n", "\n")
                return [replace(setting, name=setting.name.upper(), value={"value": text})]
            case "merge":
                value = merge_fields(setting, _method_fields, "default_delete_branch_after_merge")
            case "webhook":
                value = {"events": events_of(setting, _EVENTS), "active": True}
            case "protection":
                value = {**_NO_WAY_AROUND, "required_approvals": asked["approvals"]}
                if checks := frozenset(map(_pattern, asked["checks"])):
                    value |= {"enable_status_check": True, "status_check_contexts": checks}
        return [replace(setting, value=value or asked)]

    async def obstacle(self, setting: Setting) -> str | None:
        match setting.kind:
            case "topics":
                rule = "up to 35 letters, digits, dots and hyphens"
                return topics_obstacle(setting, 25, r"[a-z0-9][-.a-z0-9]{0,34}", rule)
            case "user":
                if setting.name.lower() == self._owner.lower():
                    return "That account owns the repository."
                path = f"users/{segment(setting.name)}"
                found = await self._transport.find(path, Account, absent=(404, *REDIRECTS))
                return None if found else "There is no such user."
            case "team":
                return await self._team_obstacle(setting)
            case "variable":
                if not await self._is_owner():
                    return (
                        f"Only an owner may set variables. Add the bot to the Owners team of {self._owner}."
                    )
                return variable_obstacle(setting, r"GITEA_|GITHUB_|CI$")
        return None

    async def _team_obstacle(self, setting: Setting) -> str | None:
        if not (organisation := await self._organisation()):
            return "Only an organisation has teams."
        team = next((team for team in await self._teams() if team.name.lower() == setting.name.lower()), None)
        if not team:
            return f"{self._owner} has no such team."
        if team.role != setting.value["role"]:
            return (
                f"A Gitea team has one role everywhere, and this one's is {team.role or 'none'}. "
                "Ask for that role, or change the team."
            )
        if team.includes_all_repositories or organisation.repo_admin_change_team_access:
            return None
        if await self._is_owner():
            return None
        return f"Add the bot to the Owners team of {self._owner}, or let repository admins add teams there."

    async def _read_is_owner(self) -> bool:
        me = (await self._api.me()).login
        if me.lower() == self._owner.lower():
            return True
        path = f"users/{segment(me)}/orgs/{segment(self._owner)}/permissions"
        rights = await self._transport.find(path, Rights, absent=(403, 404))
        return bool(rights and rights.is_owner) or (await self._transport.get("user", Rights)).is_admin

    async def obstacle_to_internal(self) -> str | None:
        owner = await self._transport.get(f"users/{segment(self._owner)}", Owner)
        if owner.visibility != "public":
            return None
        return (
            f"On Gitea that takes an owner whose visibility is limited or private. {self._owner} is public."
        )

    async def read(self, kind: Kind, names: Sequence[str]) -> list[Setting]:
        api, address = self._api, self._address
        match kind:
            case "label":
                labels = await api.rows(f"{address}/labels", Label)
                return [shown(kind, label.name, label, color=label.color.lstrip("#")) for label in labels]
            case "user":
                asked = {name.lower() for name in names}
                users = await api.rows(f"{address}/collaborators", Account)
                return await together(self._grant(user) for user in users if user.login.lower() in asked)
            case "team":
                teams = await api.rows(f"{address}/teams", Team)
                return [Setting(kind, team.name, {"role": team.role}) for team in teams]
            case "variable":  # Singly, as older servers list no values.
                paths = (f"{address}/actions/variables/{segment(name)}" for name in names)
                found = await together(self._transport.find(path, Variable) for path in paths)
                pairs = zip(names, found, strict=True)
                return [Setting(kind, name, {"value": each.data}) for name, each in pairs if each]
            case "webhook":
                hooks = await api.rows(f"{address}/hooks", Hook)
                return [shown(kind, hook.config.get("url", ""), hook) for hook in hooks]
            case "protection":
                rule = await self._transport.find(f"{address}/branch_protections/{segment(names[0])}", Rule)
                return [shown(kind, names[0], rule)] if rule else []
        return [shown(kind, "", await self._repository())]

    async def _grant(self, user: Account) -> Setting:
        path = f"{self._address}/collaborators/{segment(user.login)}/permission"
        found = await self._transport.get(path, Permission)
        return Setting("user", user.login, {"role": ROLES.get(found.permission)})

    async def _request(self, change: Change, secret: str) -> Request:
        address, name, value = self._address, segment(change.setting.name), change.value
        creating = change.action == "create"
        match change.setting.kind:
            case "topics":
                return Request("PUT", f"{address}/topics", value)
            case "label":
                return row_request(change, "PATCH", f"{address}/labels", value)
            case "user":
                return Request("PUT", f"{address}/collaborators/{name}", {"permission": str(value["role"])})
            case "team":
                return Request("PUT", f"{address}/teams/{name}")
            case "variable":
                return Request("POST" if creating else "PUT", f"{address}/actions/variables/{name}", value)
            case "webhook":
                config = {"url": change.setting.name, "content_type": "json", "secret": secret}
                return row_request(
                    change, "PATCH", f"{address}/hooks", {**value, "type": "gitea", "config": config}
                )
            case "protection" if creating:
                rule = {**value, "rule_name": change.setting.name}
                return Request("POST", f"{address}/branch_protections", rule)
            case "protection":
                return Request("PATCH", f"{address}/branch_protections/{name}", value)
        # Without this field, the others are ignored.
        return Request("PATCH", address, {**value, "has_pull_requests": True})


def _method_fields(methods: Sequence[str]) -> dict[str, Any]:
    allowed = {field: method in methods for method, field in _METHODS.items()}
    others = {"allow_rebase_explicit": False, "allow_fast_forward_only_merge": False}
    return {**allowed, **others, "default_merge_style": methods[0]}


def _pattern(check: str) -> str:
    """Gitea takes a required check as a glob, and skips one that is malformed. Only `*` stays special."""
    return re.sub(r"[][{}?\\]", r"\\\g<0>", check)
