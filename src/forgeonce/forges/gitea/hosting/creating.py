"""Creating repositories."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.adapter import HostingPart
from forgeonce.forges.gitea.api import REDIRECTS, GiteaApi, route
from forgeonce.forges.gitea.history import count_beyond, find_commit
from forgeonce.forges.gitea.records import Repo
from forgeonce.forges.records import Repository
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Cause, Write
from forgeonce.urls import segment, segments

if TYPE_CHECKING:
    from forgeonce.forges.repo_settings import Configuring

# Shown by test_names_are_judged_as_the_server_judges_them.
_NAME = re.compile(r"(?!.*\.\.)(?![-.]$)[-.\w]{1,100}", re.ASCII)
_RESERVED = (".git", ".wiki", ".rss", ".atom")


class _Owner(Struct):
    visibility: str = "public"


class _Repo(Repo):
    owner: _Owner | None = None


class _Activity(Struct):
    op_type: str
    act_user_id: int


class GiteaHosting(HostingPart[GiteaApi]):
    """Creates empty repositories, and reads what has been pushed to them."""

    def configuring(self, path: str, *, private: bool) -> "Configuring":
        from forgeonce.forges.gitea.hosting.configuring import GiteaSettings

        return GiteaSettings(self._api, path)

    def check_path(self, path: str) -> None:
        owner, _, name = path.partition("/")
        if not (_NAME.fullmatch(owner) and _NAME.fullmatch(name)) or name.lower().endswith(_RESERVED):
            raise InputError(
                "bad_repository_name",
                f"Gitea would refuse {path!r}. It takes OWNER/NAME, with a name of up to 100 letters, "
                f"digits, hyphens, underscores and single dots that does not end in {', '.join(_RESERVED)}.",
            )

    async def find(self, path: str) -> Repository | None:
        reply = await self._transport.read(route(path), accept=(404, *REDIRECTS))
        if reply.status == 404:
            return None
        # Shown by test_a_renamed_repository_is_a_redirect.
        if reply.status in REDIRECTS:
            return Repository(id="", path=path, url="", description="", private=True, redirected=True)
        return self._repository(reply.decode(_Repo), path)

    def _repository(self, repo: _Repo, asked: str) -> Repository:
        return Repository(
            id=str(repo.id),
            path=repo.full_name,
            url=f"{self._api.site.url}/{segments(repo.full_name)}",
            description=repo.description,
            private=repo.private,
            default_branch=repo.default_branch,
            redirected=repo.full_name.lower() != asked.lower(),
            # Gitea has no such choice: a repository that is not private is as visible as its owner.
            internal=not repo.private and repo.owner is not None and repo.owner.visibility != "public",
        )

    async def owner(self, path: str) -> str:
        name = path.partition("/")[0]
        me = await self._api.me()
        if name.lower() == me.login.lower():
            return "user"
        handle = f"orgs/{segment(name)}"
        reply = await self._transport.read(handle, accept=(404, *REDIRECTS))
        if reply.status != 200:
            raise RejectedError(
                "owner_not_found",
                f"{name} is neither the account {me.login} nor an organisation that it can see.",
            )
        return handle

    async def create(
        self, owner: str, path: str, *, description: str, private: bool, internal: bool = False
    ) -> Write[Repository]:
        wanted = {"name": path.partition("/")[2], "description": description, "private": private}
        write = await self._transport.write("POST", f"{owner}/repos", wanted, shape=_Repo)
        made = self._repository(write.value, path) if write.value else None
        # Shown by test_names_ignore_case.
        return write.giving(made).because(Cause.NAME_TAKEN if write.status == 409 else None)

    async def created_by_us(self, path: str) -> bool | None:
        feed = await self._api.pages(f"{route(path)}/activities/feeds", _Activity)
        creators = {str(each.act_user_id) for each in feed if each.op_type == "create_repo"}
        return creators == {(await self._api.me()).id} if creators else None

    async def commit_message(self, path: str, sha: str) -> str | None:
        commit = await find_commit(self._api, path, sha)
        return commit.commit.message if commit else None

    async def descends(self, path: str, commit: str, ancestor: str) -> bool:
        if not all(await together(find_commit(self._api, path, sha) for sha in (commit, ancestor))):
            return False
        return await count_beyond(self._api, path, ancestor, commit) == 0

    async def git_authorization(self) -> str:
        return await self._api.authorization()
