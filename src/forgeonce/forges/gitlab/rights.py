"""What the token may do in a project, and which subgroups a user is in."""

from collections.abc import Collection

from msgspec import Struct

from forgeonce.errors import RejectedError
from forgeonce.forges.gitlab.api import GitLabApi, group_path, project_path
from forgeonce.forges.gitlab.records import Grant, Identified, Member, Role, Settings
from forgeonce.forges.records import Access, User
from forgeonce.tasks import at_once, together
from forgeonce.urls import segment

_UNTOLD = (400, 401, 403, 404)
"""How GitLab refuses to tell, depending on its version and on the kind of token."""


class _Token(Struct):
    scopes: tuple[str, ...]


class _Version(Struct):
    version: str


class _Protection(Struct):
    merge_access_levels: list[Grant]


class _Group(Struct):
    full_path: str


async def read_role(api: GitLabApi, repo: str, project: Settings, *, enough: int) -> int | None:
    """The bot's role, or null if GitLab does not say. A role below `enough` is checked by another request."""
    if project.least_role is None or project.least_role >= enough:
        return project.least_role
    member = await api.membership(project_path(repo))
    return member.access_level if member else None


async def read_access(api: GitLabApi, repo: str) -> Access:
    project, server, token = await at_once(
        api.settings(repo),
        api.transport.find("version", _Version, absent=_UNTOLD),
        api.transport.find("personal_access_tokens/self", _Token, absent=_UNTOLD),
    )
    branch = project.default_branch or ""
    scopes = token.scopes if token else None
    can_comment = can_resolve = can_merge = None
    advice = []
    fine_grained = scopes is not None and "granular" in scopes
    if scopes is not None and "api" not in scopes and not fine_grained:
        can_comment = can_resolve = can_merge = False
        advice.append("Use a token with the `api` scope.")
    elif (role := await read_role(api, repo, project, enough=Role.MAINTAINER)) is not None:
        can_comment, can_resolve = role >= Role.REPORTER, role >= Role.DEVELOPER
        can_merge = can_resolve and await _may_merge(api, repo, branch, role)
        if not can_resolve:
            advice.append("Give the bot the Developer role, which resolving threads needs.")
        elif can_merge is False:
            advice.append(f"To merge, add the bot or its role to 'Allowed to merge' on the branch {branch}.")
    if fine_grained:  # It may do less than its role allows, so only a no is certain.
        can_comment, can_resolve, can_merge = (
            False if can is False else None for can in (can_comment, can_resolve, can_merge)
        )
    return Access(
        version=server.version if server else None,
        scopes=scopes,
        can_comment=can_comment,
        can_resolve=can_resolve,
        can_merge=can_merge,
        default_branch=branch,
        advice=tuple(advice),
    )


async def _may_merge(api: GitLabApi, repo: str, branch: str, role: int) -> bool | None:
    """Null where only a wildcard rule, or a grant to a user or group, could tell."""
    path = f"{project_path(repo)}/protected_branches/{segment(branch)}"
    protection = await api.transport.find(path, _Protection, absent=_UNTOLD)
    if not (protection and branch):
        return None
    grants = protection.merge_access_levels
    by_role = [grant for grant in grants if not (grant.user_id or grant.group_id)]
    if any(0 < (grant.access_level or 0) <= role for grant in by_role):
        return True
    return False if by_role == grants else None


async def read_teams(api: GitLabApi, repo: str, user: User, named: Collection[str] | None) -> tuple[str, ...]:
    """Only direct membership counts: by inheritance, a member of the top group would be in every team."""
    if named is None:
        named = await _every_team(api, repo.partition("/")[0])
    teams = sorted({team for team in named if "/" in team})
    answers = await together(_is_in(api, team, user) for team in teams)
    return tuple(team for team, is_in in zip(teams, answers, strict=True) if is_in)


async def _sees_all(api: GitLabApi, top: str) -> bool:
    """Whether the bot sees every subgroup, as a member of the top group does by inheritance.

    A listing silently leaves out the private ones that the token is not in, and a project's token is in none:
    https://github.com/gitlabhq/gitlabhq/blob/master/app/finders/groups_finder.rb
    """
    member = await api.membership(group_path(top))
    return (await api.account()).is_admin or (member is not None and member.access_level >= Role.GUEST)


async def _every_team(api: GitLabApi, top: str) -> list[str]:
    if not await api.transport.find(group_path(top), Identified, {"with_projects": "false"}):
        return []  # The owner is a person.
    if not await _sees_all(api, top):
        raise RejectedError(
            "forbidden",
            f"The policy goes by teams, and this token cannot see every subgroup of {top}. "
            f"Use an access token of {top}, or add the bot to that group.",
        )
    params = {"all_available": "true", "order_by": "id"}
    groups = await api.pages(f"{group_path(top)}/descendant_groups", list[_Group], params)
    return [each.full_path for each in groups]


async def _is_in(api: GitLabApi, team: str, user: User) -> bool:
    """Asks for a list, since a single member is 404 both for an outsider and for a hidden group."""
    reply = await api.transport.read(
        f"{group_path(team)}/members", {"user_ids[]": user.id}, accept=(403, 404)
    )
    top = team.partition("/")[0]
    if reply.status == 404 and await _sees_all(api, top):
        return False  # There is no such team.
    if reply.status != 200:
        raise RejectedError(
            "forbidden",
            f"The policy names the team {team}, and this token cannot see who is in it. Check the name. "
            f"If the team is private, add the bot to it, or use an access token of {top}.",
        )
    return any(
        str(each.id) == user.id and each.membership_state == "active" for each in reply.decode(list[Member])
    )
