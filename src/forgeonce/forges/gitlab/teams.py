"""Which subgroups a user is in, or an error where the token cannot tell.

Only direct membership counts: by inheritance, a member of the top group would be in every team. A listing of
subgroups silently leaves out the private ones that the token is not in, and a project's token is in none:
https://github.com/gitlabhq/gitlabhq/blob/master/app/finders/groups_finder.rb
"""

from collections.abc import Collection

from msgspec import Struct

from forgeonce.errors import RejectedError
from forgeonce.forges.gitlab.api import GUEST, Account, Identified, Member, Pages, group_path, read_member
from forgeonce.forges.paging import Once
from forgeonce.forges.records import User
from forgeonce.tasks import together
from forgeonce.transport.client import Transport


class _Group(Struct):
    full_path: str


async def read_teams(
    transport: Transport, me: Once[Account], repo: str, user: User, named: Collection[str] | None
) -> tuple[str, ...]:
    if named is None:
        named = await _every_team(transport, me, repo.partition("/")[0])
    teams = sorted({team for team in named if "/" in team})
    answers = await together(_is_in(transport, me, team, user) for team in teams)
    return tuple(team for team, is_in in zip(teams, answers, strict=True) if is_in)


async def _sees_all(transport: Transport, me: Once[Account], top: str) -> bool:
    """A member of the top group is one of every subgroup, by inheritance."""
    bot = await me()
    if bot.is_admin:
        return True
    member = await read_member(transport, group_path(top), bot)
    return member is not None and member.access_level >= GUEST


async def _every_team(transport: Transport, me: Once[Account], top: str) -> list[str]:
    if not await transport.find(group_path(top), Identified, {"with_projects": "false"}):
        return []  # The owner is a person.
    if not await _sees_all(transport, me, top):
        raise RejectedError(
            "forbidden",
            f"The policy goes by teams, and this token cannot see every subgroup of {top}. "
            f"Use an access token of {top}, or add the bot to that group.",
        )
    params = {"all_available": "true", "order_by": "id"}
    listing = Pages(transport, f"{group_path(top)}/descendant_groups", list[_Group], params)
    return [each.full_path for each in await listing.read()]


async def _is_in(transport: Transport, me: Once[Account], team: str, user: User) -> bool:
    """Asks for a list, since a single member is 404 both for an outsider and for a hidden group."""
    reply = await transport.read(f"{group_path(team)}/members", {"user_ids[]": user.id}, accept=(403, 404))
    top = team.partition("/")[0]
    if reply.status == 404 and await _sees_all(transport, me, top):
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
