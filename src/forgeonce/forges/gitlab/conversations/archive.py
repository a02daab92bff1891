"""The conversations of recent merge requests. GitLab lists discussions only one merge request at a time."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from forgeonce.errors import RejectedError
from forgeonce.forges.archive import Archive, Conversation
from forgeonce.forges.gitlab.api import GitLabApi, group_path, project_path
from forgeonce.forges.gitlab.conversations.discussions import Discussion, opening_comment
from forgeonce.forges.gitlab.records import Account
from forgeonce.tasks import at_once, together
from forgeonce.urls import segment


class _Project(Struct):
    path_with_namespace: str


class _Row(Struct):
    iid: int
    target_project_id: int
    author: Account | None
    user_notes_count: int | None = None


class GitLabArchive(Archive):
    def __init__(self, api: GitLabApi) -> None:
        self._api = api

    async def repositories_of(self, owner: str) -> Sequence[str]:
        # https://docs.gitlab.com/api/groups/#list-projects
        wanted = {"simple": "true", "with_merge_requests_enabled": "true", "order_by": "id", "sort": "asc"}
        below = {"include_subgroups": "true", "with_shared": "false"}
        try:
            rows = await self._api.pages(f"{group_path(owner)}/projects", list[_Project], wanted | below)
        except RejectedError as error:
            if error.code != "not_found" or "/" in owner:
                raise
            rows = await self._api.pages(f"users/{segment(owner)}/projects", list[_Project], wanted)
        return [row.path_with_namespace for row in rows]

    async def conversations(self, repo: str, since: datetime) -> Sequence[Conversation]:
        recent = {"updated_after": f"{since:%Y-%m-%dT%H:%M:%SZ}", "order_by": "created_at", "sort": "asc"}
        path = f"{project_path(repo)}/merge_requests"
        rows, settings = await at_once(
            self._api.pages(path, list[_Row], {"state": "all", **recent}), self._api.settings(repo)
        )
        automatic = bool(settings.resolve_outdated_diff_discussions)
        commented = {row.iid: row for row in rows if row.user_notes_count != 0}
        return await together(self._conversation(path, row, automatic) for row in commented.values())

    async def _conversation(self, path: str, row: _Row, automatic: bool) -> Conversation:
        discussions = await self._api.pages(f"{path}/{row.iid}/discussions", list[Discussion])
        opened = [each for each in discussions if each.notes and not each.notes[0].system]
        authors = (each.notes[0].author.user() for each in opened)
        return Conversation(
            project=str(row.target_project_id),
            number=row.iid,
            author=str(row.author.id) if row.author else "",
            comments=[opening_comment(each, may_resolve=False, automatic=automatic) for each in opened],
            accounts={author.id: author for author in authors},
        )
