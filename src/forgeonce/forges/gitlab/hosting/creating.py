"""Creating projects."""

import re
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.adapter import HostingPart
from forgeonce.forges.gitlab.api import GitLabApi, group_path, merge_base_path, project_path
from forgeonce.forges.gitlab.records import Commit, Grant, Role
from forgeonce.forges.records import Repository
from forgeonce.transport.outcomes import Cause, Write
from forgeonce.urls import segment

if TYPE_CHECKING:
    from forgeonce.forges.repo_settings import Configuring

_GROUP = r"[A-Za-z0-9_.][A-Za-z0-9_.-]*"
_NAME = r"(?=.{1,255}$)[A-Za-z0-9]+(?:[_.-][A-Za-z0-9]+)*"
_RESERVED = r".*\.(?:git|atom)|badges|blame|blob|builds|commits|create|create_dir|edit|files|find_file|new"
_RESERVED += r"|preview|raw|refs|tree|update|wikis"
_PATH_TAKEN = rb'(?i)path(?:": ?\["| )has already been taken|still being deleted'


class _Project(Struct):
    id: int
    path_with_namespace: str
    web_url: str
    description: str | None
    visibility: str = "public"
    """Left out of the short form that a public project shows to strangers."""
    default_branch: str | None = None
    creator_id: int | None = None

    def repository(self, asked: str) -> Repository:
        return Repository(
            id=str(self.id),
            path=self.path_with_namespace,
            url=self.web_url,
            description=self.description or "",
            private=self.visibility == "private",
            internal=self.visibility == "internal",
            default_branch=self.default_branch or "",
            redirected=self.path_with_namespace.lower() != asked.lower(),
        )


class _Namespace(Struct):
    id: int
    kind: str


class _Protection(Struct):
    allowed_to_push: list[Grant] | None = None
    developer_can_initial_push: bool | None = None


class _Group(Struct):
    default_branch_protection_defaults: _Protection | None = None
    default_branch_protection: int | None = None
    """The older form: 2 is full protection, and 3 lets Developers merge but not push."""

    @property
    def bars_developers(self) -> bool:
        """From the first push to a new project, whatever the branch. False if the server does not say.

        https://github.com/gitlabhq/gitlabhq/blob/master/app/models/protected_branch.rb
        """
        rule = self.default_branch_protection_defaults
        if not rule or rule.allowed_to_push is None:
            return self.default_branch_protection in (2, 3)
        may_push = any(level.access_level == Role.DEVELOPER for level in rule.allowed_to_push)
        return not (may_push or rule.developer_can_initial_push)


class GitLabHosting(HostingPart[GitLabApi]):
    """Creates empty projects, and reads what has been pushed to them."""

    git_user = "oauth2"

    def configuring(self, path: str, *, private: bool) -> "Configuring":
        from forgeonce.forges.gitlab.hosting.configuring import GitLabSettings

        return GitLabSettings(self._api, path)

    def check_path(self, path: str) -> None:
        name = path.rpartition("/")[2]
        if not re.fullmatch(f"(?:{_GROUP}/)+{_NAME}", path):
            raise InputError(
                "bad_repository_name",
                f"GitLab would refuse {path!r}. A path is GROUP/NAME, where NAME has up to 255 letters and "
                "digits, with a single `_`, `-` or `.` between them where you like.",
            )
        if re.fullmatch(_RESERVED, name, re.IGNORECASE):
            raise InputError("bad_repository_name", f"GitLab reserves the name {name!r}. Choose another.")

    async def find(self, path: str) -> Repository | None:
        reply = await self._transport.read(project_path(path), accept=(301, 404))
        if reply.status == 301:
            if await self._was_deleted(reply.headers.get("location", "")):
                return None
            return Repository(id="", path="", url="", description="", private=False, redirected=True)
        return None if reply.status == 404 else reply.decode(_Project).repository(path)

    async def _was_deleted(self, location: str) -> bool:
        """Deleting a project renames it for some weeks. Its old path redirects, and yet is free.

        https://github.com/gitlabhq/gitlabhq/blob/master/app/services/projects/mark_for_deletion_service.rb
        """
        if not (moved := re.search(r"/projects/([0-9]+)$", location)):
            return False
        project = await self._transport.find(f"projects/{moved[1]}", _Project)
        return project is None or project.path_with_namespace.endswith(f"-deletion_scheduled-{project.id}")

    async def owner(self, path: str) -> str:
        owner = path.rpartition("/")[0]
        namespace = await self._transport.get(f"namespaces/{segment(owner)}", _Namespace)
        if namespace.kind == "group" and await self._may_not_push(owner):
            raise RejectedError(
                "forbidden",
                f"GitLab would create {path}, and then refuse a Developer's first push. Give the bot the "
                f"Maintainer role in {owner}, or set that group's default branch protection to allow "
                "the initial push.",
            )
        return str(namespace.id)

    async def _may_not_push(self, group: str) -> bool:
        """True only where that is certain."""
        path = group_path(group)
        found = await self._transport.find(path, _Group, {"with_projects": "false"}, absent=(403, 404))
        member = await self._api.membership(path) if found and found.bars_developers else None
        return member is not None and member.access_level == Role.DEVELOPER and not member.member_role

    async def create(
        self, owner: str, path: str, *, description: str, private: bool, internal: bool = False
    ) -> Write[Repository]:
        name = path.rpartition("/")[2]
        body = {
            "namespace_id": int(owner),
            "name": name,
            "path": name,
            "description": description,
            "visibility": "private" if private else "internal" if internal else "public",
            "initialize_with_readme": False,
        }
        write = await self._transport.write("POST", "projects", body, shape=_Project)
        made = write.value.repository(path) if write.value else None
        return write.giving(made).because(Cause.NAME_TAKEN if _name_taken(write) else None)

    async def created_by_us(self, path: str) -> bool | None:
        project = await self._transport.get(project_path(path), _Project)
        return str(project.creator_id) == (await self._api.me()).id

    async def commit_message(self, path: str, sha: str) -> str | None:
        found = await self._api.find_commit(path, sha)
        return found.message if found else None

    async def descends(self, path: str, commit: str, ancestor: str) -> bool:
        # 400 is for an unknown commit, 404 for unrelated histories.
        base = await self._transport.find(merge_base_path(path, commit, ancestor), Commit, absent=(400, 404))
        return base is not None and base.id == ancestor


def _name_taken(write: Write[object]) -> bool:
    """A clash of display names alone is an ordinary rejection: nothing is to be found at the path."""
    return bool(write.reply and write.status == 400 and re.search(_PATH_TAKEN, write.reply.body))
