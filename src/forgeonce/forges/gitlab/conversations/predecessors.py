"""Earlier access tokens of the bot's project or group that had the same name.

Each such token is a user of its own, called `project_ID_bot_RANDOM` or `group_ID_bot_RANDOM`, whose display
name is the token's:
https://github.com/gitlabhq/gitlabhq/blob/master/app/services/resource_access_tokens/create_service.rb

Neither name proves anything alone. A person can choose both, and so can the owner of a service account, which
REST also calls a `bot`. Only GraphQL gives the user's type, and for `PROJECT_BOT` GitLab chose the username:
https://github.com/gitlabhq/gitlabhq/blob/master/app/models/concerns/has_user_type.rb

By default GitLab deletes the user 30 days after its token has lapsed. Its notes then pass to the ghost user,
along with those of deleted people, and nothing can be proved of them.
"""

import re
from collections.abc import Iterable

from msgspec import Struct

from forgeonce.errors import UnverifiedError
from forgeonce.forges.gitlab.api import GitLabApi
from forgeonce.forges.gitlab.records import Account
from forgeonce.tasks import together

_HIDDEN_NAME = "****"


class _Profile(Struct):
    username: str
    name: str
    type: str


class _Profiles(Struct, rename="camel"):
    current_user: _Profile | None = None
    user: _Profile | None = None


class _Problem(Struct):
    message: str
    extensions: dict[str, object] = {}


class _Answer(Struct):
    data: _Profiles | None = None
    errors: list[_Problem] = []


class Predecessors:
    """Asks about an account once, and only if its username makes it a candidate."""

    def __init__(self, api: GitLabApi) -> None:
        self._api = api
        self._proved: dict[int, bool] = {}

    async def among(self, accounts: Iterable[Account]) -> tuple[str, ...]:
        issuers = {account.id: issuer for account in accounts if (issuer := _issuer(account.username))}
        if not issuers:
            return ()
        bot = await self._api.account()
        own = _issuer(bot.username)
        candidates = sorted(user for user, issuer in issuers.items() if issuer == own and user < bot.id)
        new = [user for user in candidates if user not in self._proved]
        self._proved.update(zip(new, await together(map(self._prove, new)), strict=True))
        return tuple(str(user) for user in candidates if self._proved[user])

    async def _prove(self, user: int) -> bool:
        fields = "{ username name type }"
        query = f'{{ currentUser {fields} user(id: "gid://gitlab/User/{user}") {fields} }}'
        address = self._api.transport.base_url.removesuffix("/v4") + "/graphql"
        reply = await self._api.transport.read(address, query={"query": query}, accept=(403, 404))
        if reply.status != 200:
            return False  # A proxy that passes only the REST API. `--former-bot` must still work there.
        answer = reply.decode(_Answer)
        if any(problem.extensions.get("code") == "undefinedField" for problem in answer.errors):
            return False  # An older server, which does not tell a user's type.
        if answer.errors or not answer.data:
            said = "; ".join(problem.message for problem in answer.errors)
            raise UnverifiedError("bad_reply", f"GitLab did not say who user {user} is: {said!r}.")
        bot, other = answer.data.current_user, answer.data.user
        if not (bot and other and bot.type == other.type == "PROJECT_BOT"):
            return False
        same_name = bot.name == other.name and bot.name != _HIDDEN_NAME
        return same_name and _issuer(bot.username) == _issuer(other.username)


def _issuer(username: str) -> str | None:
    """The project or group, such as `project_12`, whose token a user with this name would be."""
    found = re.fullmatch(r"((?:project|group)_[0-9]+)_bot[_0-9a-f]*", username)
    return found[1] if found else None
