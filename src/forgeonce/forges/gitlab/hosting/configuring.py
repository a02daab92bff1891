"""A project's settings. Webhooks have no unique key here, so a second create makes a twin."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from forgeonce.errors import RejectedError
from forgeonce.forges.adapter.settings_part import (
    Request,
    SettingsPart,
    events_of,
    merge_fields,
    row_request,
    shown,
)
from forgeonce.forges.gitlab.api import GitLabApi, group_path, project_path
from forgeonce.forges.gitlab.hosting.setting_records import (
    LEVELS,
    NO_ONE,
    ApprovalRule,
    Label,
    Member,
    Namespace,
    Project,
    Rule,
    Variable,
    Version,
)
from forgeonce.forges.gitlab.records import Account
from forgeonce.forges.paging import Once
from forgeonce.forges.repo_settings import Change, Event, Kind, Role, Setting
from forgeonce.tasks import together
from forgeonce.urls import segment

_METHODS = {
    frozenset({"merge"}): {"merge_method": "merge", "squash_option": "never"},
    frozenset({"squash"}): {"merge_method": "merge", "squash_option": "always"},
    frozenset({"rebase"}): {"merge_method": "ff", "squash_option": "never"},
    frozenset({"merge", "squash"}): {"merge_method": "merge", "squash_option": "default_off"},
    frozenset({"rebase", "squash"}): {"merge_method": "ff", "squash_option": "default_off"},
}
_EVENTS: Mapping[Event, tuple[str, ...]] = {
    "push": ("push_events", "tag_push_events"),
    "pull_request": ("merge_requests_events",),
    "review": ("merge_requests_events",),
    "comment": ("note_events",),
    "issues": ("issues_events",),
    "release": ("releases_events",),
    "checks": ("pipeline_events",),
}
_NEEDS_PREMIUM = "Requiring approvals takes GitLab Premium."


class GitLabSettings(SettingsPart[GitLabApi, Project]):
    """`Configuring` on GitLab. A team is a group, named from the project's top-level group or in full."""

    def __init__(self, api: GitLabApi, path: str) -> None:
        super().__init__(api, path, project_path(path), Project)
        self._top = path.partition("/")[0]
        self._ids: dict[str, int | None] = {}
        self._membership = Once(lambda: api.membership(group_path(self._owner)))
        self._inherited_labels = Once(self._read_inherited_labels)

    def translate(self, setting: Setting) -> list[Setting]:
        asked, value = setting.value, dict[str, Any]()
        match setting.kind:
            case "label":
                value = {**asked, "color": f"#{asked['color']}"}
            case "team":
                path = setting.name if "/" in setting.name else f"{self._top}/{setting.name}"
                return [replace(setting, name=path.removeprefix("/"))]
            case "merge":
                value = merge_fields(setting, _method_fields, "remove_source_branch_after_merge")
            case "webhook":
                value = dict.fromkeys(sorted(events_of(setting, _EVENTS)), True)
            case "protection":
                return _protection(setting)
        return [replace(setting, value=value or asked)]

    async def obstacle(self, setting: Setting) -> str | None:
        if setting.kind != "label" and (bot := await self._membership()) and not bot.member_role:
            # Whoever creates a project in a group has only their role in that group.
            needed = max(Role.MAINTAIN, setting.value.get("role", Role.MAINTAIN))
            if bot.access_level < LEVELS[needed]:
                title = "Owner" if needed is Role.ADMIN else "Maintainer"
                return f"Give the bot the {title} role in {self._owner}."
        match setting.kind:
            case "topics":
                commas = any("," in topic for topic in setting.value["topics"])
                return "GitLab would split a topic at its comma." if commas else None
            case "label":
                return await self._label_obstacle(setting)
            case "user":
                return None if await self._user_id(setting.name) else "There is no such user."
            case "team":
                if f"{self._owner}/".lower().startswith(f"{setting.name}/".lower()):
                    return "The project is within that group, whose members have their roles already."
                return None if await self._group_id(setting.name) else "The token sees no such group."
            case "merge" if "methods" in setting.value:
                return "A GitLab project allows either merge or rebase, and never both."
            case "approvals":
                version = await self._transport.find("version", Version, absent=(403, 404))
                top = await self._transport.find(f"namespaces/{segment(self._top)}", Namespace)
                if (version and version.enterprise is False) or (top and top.plan == "free"):
                    return _NEEDS_PREMIUM
        return None

    async def _label_obstacle(self, setting: Setting) -> str | None:
        if "," in setting.name:
            return "GitLab takes no comma in a label's name."
        for label in await self._inherited_labels():
            same_name = label.name.casefold() == setting.name.casefold()
            if same_name and not setting.value.items() <= label.value.items():
                return "The project inherits another label of that name from its group."
        return None

    async def _read_inherited_labels(self) -> list[Setting]:
        try:
            labels = await self._api.pages(f"{group_path(self._owner)}/labels", list[Label])
        except RejectedError:  # The owner is a person.
            return []
        return [label.setting() for label in labels]

    async def obstacle_to_internal(self) -> str | None:
        if self._api.site.url == "https://gitlab.com":
            return "GitLab.com has no new internal projects."
        group = await self._transport.find(
            group_path(self._owner), dict[str, Any], {"with_projects": "false"}
        )
        if group and group.get("visibility") == "private":
            return f"A project is never more visible than its group, and {self._owner} is private."
        return None

    async def _user_id(self, name: str) -> int | None:
        if (key := f"@{name}") not in self._ids:
            users = await self._transport.get("users", list[Account], {"username": name})
            self._ids[key] = next((user.id for user in users if user.username.lower() == name.lower()), None)
        return self._ids[key]

    async def _group_id(self, path: str) -> int | None:
        if path not in self._ids:
            group = await self._transport.find(group_path(path), Namespace, {"with_projects": "false"})
            self._ids[path] = group.id if group else None
        return self._ids[path]

    async def read(self, kind: Kind, names: Sequence[str]) -> list[Setting]:
        api, address = self._api, self._address
        match kind:
            case "label":
                return [label.setting() for label in await api.pages(f"{address}/labels", list[Label])]
            case "user":
                return await self._users(names)
            case "team":
                shares = (await self._repository()).shared_with_groups
                return [_grant(kind, s.group_full_path, s.group_access_level, s.group_id) for s in shares]
            case "variable":
                variables = await api.pages(f"{address}/variables", list[Variable])
                return [shown(kind, each.key, each) for each in variables if each.environment_scope == "*"]
            case "webhook":
                return list(map(_hook, await api.pages(f"{address}/hooks", list[dict[str, Any]])))
            case "approvals":
                await self._require_premium()
                rules = await api.pages(f"{address}/approval_rules", list[ApprovalRule])
                return [shown(kind, "", rule) for rule in rules if rule.rule_type == "any_approver"]
            case "protection":
                rule = await self._transport.find(f"{address}/protected_branches/{segment(names[0])}", Rule)
                return [rule.setting(names[0])] if rule else []
        project = await self._repository()  # A topic keeps the case in which anybody first wrote it.
        return [shown(kind, "", project, topics=[topic.lower() for topic in project.topics])]

    async def _users(self, names: Sequence[str]) -> list[Setting]:
        """An inherited role counts too, as GitLab refuses to grant a lower one. It has no id."""
        members = await self._api.pages(f"{self._address}/members", list[Member])
        direct = {member.username.lower() for member in members}
        ids = await together(self._user_id(name) for name in names if name.lower() not in direct)
        paths = (f"{self._address}/members/all/{id}" for id in ids if id)
        inherited = await together(self._transport.find(path, Member) for path in paths)
        return [
            *(_grant("user", member.username, member.access_level, member.id) for member in members),
            *(_grant("user", member.username, member.access_level) for member in inherited if member),
        ]

    async def _require_premium(self) -> None:
        """Without it, GitLab may store what it will never enforce."""
        if (await self._repository()).approvals_before_merge is UNSET:
            raise RejectedError("forge_rejected", _NEEDS_PREMIUM)

    async def _request(self, change: Change, secret: str) -> Request:
        address, name, value = self._address, change.setting.name, dict(change.value)
        match change.setting.kind:
            case "label":
                if change.found:
                    value["new_name"] = value.pop("name")
                return row_request(change, "PUT", f"{address}/labels", value)
            case "user" if change.id:
                return Request(
                    "PUT", f"{address}/members/{change.id}", {"access_level": LEVELS[value["role"]]}
                )
            case "user":
                member = {"user_id": await self._user_id(name), "access_level": LEVELS[value["role"]]}
                return Request("POST", f"{address}/members", member)
            case "team" if change.found:  # A share cannot be edited.
                return Request("DELETE", f"{address}/share/{change.id}")
            case "team":
                share = {"group_id": await self._group_id(name), "group_access": LEVELS[value["role"]]}
                return Request("POST", f"{address}/share", share)
            case "variable" if change.found:
                scope = {"filter": {"environment_scope": "*"}}
                return Request("PUT", f"{address}/variables/{segment(name)}", value | scope)
            case "variable":  # `raw` keeps a `$` as text.
                return Request("POST", f"{address}/variables", {"key": name, **value, "raw": True})
            case "webhook":
                unless_asked = {} if change.found else {"push_events": False}
                hook = {"url": name, **unless_asked, **value} | ({"token": secret} if secret else {})
                return row_request(change, "PUT", f"{address}/hooks", hook)
            case "approvals":
                if not change.found:
                    value |= {"name": "Any approver", "rule_type": "any_approver"}
                    value["applies_to_all_protected_branches"] = True
                return row_request(change, "PUT", f"{address}/approval_rules", value)
            case "protection":
                return await self._protect(change)
        return Request("PUT", address, value)

    async def _protect(self, change: Change) -> Request:
        """GitLab has usually made a rule by itself. It is deleted only if it lets every Developer push."""
        rules, branch, found = f"{self._address}/protected_branches", change.setting.name, change.found
        nobody_pushes = "maintainers_push" in change.value
        if not found:
            level = NO_ONE if nobody_pushes else LEVELS[Role.MAINTAIN]
            return Request("POST", rules, {"name": branch, "push_access_level": level})
        rule, body = f"{rules}/{segment(branch)}", dict[str, Any](allow_force_push=False)
        if nobody_pushes and found.value["maintainers_push"]:
            await self._require_premium()  # Only there can a rule's levels be edited.
            gone = [{"id": pusher.id, "_destroy": True} for pusher in found.value["push_access_levels"]]
            body["allowed_to_push"] = [*gone, {"access_level": NO_ONE}]
        elif found.value["developers_push"]:
            return Request("DELETE", rule)
        return Request("PATCH", rule, body)


def _hook(row: Mapping[str, Any]) -> Setting:
    """With every field that a person may choose, so that their own hook is not taken for a twin."""
    chosen = ("_events", "_filter", "_strategy", "_template", "_verification", "name", "description")
    value = {field: each for field, each in row.items() if field.endswith(chosen)}
    return Setting("webhook", row.get("url", ""), value, row.get("id", 0))


def _grant(kind: Kind, name: str, level: int, id: int = 0) -> Setting:
    role = max((role for role, least in LEVELS.items() if level >= least), default=None)
    return Setting(kind, name, {"role": role}, id)


def _protection(setting: Setting) -> list[Setting]:
    rule = {"allow_force_push": False, "developers_push": False}
    if approvals := setting.value["approvals"]:
        parts = [
            Setting("approvals", "", {"approvals_required": approvals}),
            replace(setting, value={**rule, "maintainers_push": False}),
        ]
    else:
        parts = [
            replace(setting, value=rule, note="Maintainers may still push, since no approval is required.")
        ]
    if setting.value["checks"]:
        note = "GitLab cannot require a check by name, so the whole pipeline must succeed."
        parts.append(Setting("checks", "", {"only_allow_merge_if_pipeline_succeeds": True}, note=note))
    return parts


def _method_fields(methods: Sequence[str]) -> Mapping[str, Any]:
    """A choice that GitLab lacks stays under `methods`, where `obstacle` finds it."""
    return _METHODS.get(frozenset(methods), {"methods": methods})
