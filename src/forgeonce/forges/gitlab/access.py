"""What a token may do in a project, from its scopes and its role."""

from msgspec import Struct

from forgeonce.forges.gitlab.api import (
    DEVELOPER,
    MAINTAINER,
    REPORTER,
    Account,
    Settings,
    project_path,
    read_member,
)
from forgeonce.forges.paging import Once
from forgeonce.forges.records import Access
from forgeonce.tasks import together
from forgeonce.transport.client import Transport
from forgeonce.urls import segment

_UNTOLD = (400, 401, 403, 404)


class _Token(Struct):
    scopes: tuple[str, ...]


class _Version(Struct):
    version: str


class _Grant(Struct):
    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None


class _Protection(Struct):
    merge_access_levels: list[_Grant]


async def read_role(
    transport: Transport, me: Once[Account], repo: str, project: Settings, *, enough: int
) -> int | None:
    """The bot's role, or null if GitLab does not say. A role below `enough` is checked by another request."""
    if project.least_role is None or project.least_role >= enough:
        return project.least_role
    bot = await me()
    member = None if bot.is_admin else await read_member(transport, project_path(repo), bot)
    return member.access_level if member else None


async def read_access(transport: Transport, me: Once[Account], repo: str) -> Access:
    found, version, token = await together(
        [
            transport.read(project_path(repo)),
            transport.read("version", accept=_UNTOLD),
            transport.read("personal_access_tokens/self", accept=_UNTOLD),
        ]
    )
    project = found.decode(Settings)
    branch = project.default_branch or ""
    scopes = token.decode(_Token).scopes if token.status == 200 else None
    can_comment = can_resolve = can_merge = None
    advice = []
    fine_grained = scopes is not None and "granular" in scopes
    if scopes is not None and "api" not in scopes and not fine_grained:
        can_comment = can_resolve = can_merge = False
        advice.append("Use a token with the `api` scope.")
    elif (role := await read_role(transport, me, repo, project, enough=MAINTAINER)) is not None:
        can_comment, can_resolve = role >= REPORTER, role >= DEVELOPER
        can_merge = can_resolve and await _may_merge(transport, repo, branch, role)
        if not can_resolve:
            advice.append("Give the bot the Developer role, which resolving threads needs.")
        elif can_merge is False:
            advice.append(f"To merge, add the bot or its role to 'Allowed to merge' on the branch {branch}.")
    if fine_grained:  # It may do less than its role allows, so only a no is certain.
        can_comment, can_resolve, can_merge = (
            False if can is False else None for can in (can_comment, can_resolve, can_merge)
        )
    return Access(
        version=version.decode(_Version).version if version.status == 200 else None,
        scopes=scopes,
        can_comment=can_comment,
        can_resolve=can_resolve,
        can_merge=can_merge,
        default_branch=branch,
        advice=tuple(advice),
    )


async def _may_merge(transport: Transport, repo: str, branch: str, role: int) -> bool | None:
    """Null where only a wildcard rule, or a grant to a user or group, could tell."""
    path = f"{project_path(repo)}/protected_branches/{segment(branch)}"
    reply = await transport.read(path, accept=_UNTOLD)
    if reply.status != 200 or not branch:
        return None
    grants = reply.decode(_Protection).merge_access_levels
    by_role = [grant for grant in grants if not (grant.user_id or grant.group_id)]
    if any(0 < (grant.access_level or 0) <= role for grant in by_role):
        return True
    return False if by_role == grants else None
