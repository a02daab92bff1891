"""Creating repositories."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.adapter import HostingPart
from forgeonce.forges.github.api import GitHubApi, repo_path
from forgeonce.forges.github.contents import compare_path
from forgeonce.forges.github.records import Account, Compared, Permissions, Repo
from forgeonce.forges.github.replies import says
from forgeonce.forges.records import Repository, User
from forgeonce.transport.outcomes import Cause, Write
from forgeonce.urls import segment

if TYPE_CHECKING:
    from forgeonce.forges.repo_settings import Configuring


class _Repo(Repo):
    visibility: str = ""


class _Commit(Struct):
    message: str


class _Push(Struct):
    actor: Account | None = None


class _Held(Struct):
    """Whose a repository is, and what the token's account may do with it."""

    owner: Account
    permissions: Permissions | None = None


class _Team(Struct):
    permission: str
    access_source: str | None = None

    @property
    def was_added(self) -> bool:
        """Older servers name no source. There, security managers read every repository."""
        return self.access_source == "direct" if self.access_source else self.permission != "pull"


class GitHubHosting(HostingPart[GitHubApi]):
    """Creates empty repositories, and reads what has been pushed to them."""

    git_user = "x-access-token"

    def configuring(self, path: str, *, private: bool) -> "Configuring":
        from forgeonce.forges.github.hosting.configuring import GitHubSettings

        return GitHubSettings(self._api, path, private=private)

    def check_path(self, path: str) -> None:
        # https://github.com/dead-claudia/github-limits#repository-names
        owner, _, name = path.partition("/")
        if (
            not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", owner)
            or not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", name)
            or name in (".", "..")
            or name.lower().endswith((".git", ".wiki"))
        ):
            raise InputError(
                "bad_repository_name",
                f"GitHub would refuse or rewrite {path!r}. Use OWNER/NAME, where NAME has up to 100 ASCII "
                "letters, digits, dots, hyphens and underscores, and does not end in .git or .wiki.",
            )

    async def find(self, path: str) -> Repository | None:
        reply = await self._transport.read(repo_path(path), accept=(301, 404))
        if reply.status == 301:
            return Repository(id="", path="", url="", description="", private=False, redirected=True)
        return None if reply.status == 404 else _repository(reply.decode(_Repo))

    async def owner(self, path: str) -> str:
        name = path.partition("/")[0]
        account = await self._transport.get(f"users/{segment(name)}", Account)
        if account.type == "Organization":
            return f"orgs/{segment(account.login)}"
        # `user` always means the token's own account, whatever the path says.
        if account.user.id != (me := await self._api.me()).id:
            raise RejectedError(
                "forbidden",
                f"{name} is a person's account, and the token is {me.login}'s. "
                f"Use a personal token of {name}, or name an organisation.",
            )
        return "user"

    async def create(
        self, owner: str, path: str, *, description: str, private: bool, internal: bool = False
    ) -> Write[Repository]:
        name = path.partition("/")[2]
        body = {"name": name, "description": description, "private": private, "auto_init": False}
        if internal:  # A server that ignored `visibility` would then make it private, and not public.
            body |= {"visibility": "internal", "private": True}
        write = await self._transport.write("POST", f"{owner}/repos", body, shape=_Repo)
        made = _repository(write.value) if write.value else None
        taken = says(write, 422, "name already exists")
        return write.giving(made).because(Cause.NAME_TAKEN if taken else None)

    async def created_by_us(self, path: str) -> bool | None:
        """GitHub does not say who created a repository, but it does say who pushed first."""
        me, address = await self._api.me(), repo_path(path)
        first = {"direction": "asc", "per_page": "1"}
        if pushes := await self._transport.find(f"{address}/activity", list[_Push], first, absent=(404, 409)):
            return pushes[0].actor is not None and pushes[0].actor.user.id == me.id
        return await self._has_only_our_access(address, me)

    async def _has_only_our_access(self, address: str, me: User) -> bool:
        """Whether the roles on an empty repository are those that our own create would have left.

        A member who creates one becomes its direct collaborator and admin. An organisation's owner need not
        be listed, and an App never is, so those cannot be told from one another.
        https://github.com/Hollywood/remove-outside-collaborators/issues/16
        """
        held = await self._transport.get(address, _Held)
        if held.owner.type != "Organization":
            return held.owner.user.id == me.id
        if not (me.machine or (held.permissions and held.permissions.admin)):
            return False
        people = await self._api.pages(f"{address}/collaborators", list[Account], {"affiliation": "direct"})
        if any(person.user.id != me.id for person in people):
            return False
        # A member can give us a role and give up their own, yet keep one through a team.
        return not any(team.was_added for team in await self._api.pages(f"{address}/teams", list[_Team]))

    async def commit_message(self, path: str, sha: str) -> str | None:
        commit = await self._api.find(f"{repo_path(path)}/git/commits/{segment(sha)}", _Commit)
        return commit.message if commit else None

    async def descends(self, path: str, commit: str, ancestor: str) -> bool:
        # Unrelated histories are a 404 too.
        compared = await self._transport.find(compare_path(path, ancestor, commit), Compared, {"per_page": 1})
        return compared is not None and compared.status in ("ahead", "identical")


def _repository(repo: _Repo) -> Repository:
    return Repository(
        id=str(repo.id),
        path=repo.full_name,
        url=repo.html_url,
        description=repo.description or "",
        private=repo.private and repo.visibility != "internal",
        internal=repo.visibility == "internal",
        default_branch=repo.default_branch,
    )
