"""The account, and reads from repositories."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from forgeonce.forges.adapter import FullForge
from forgeonce.forges.adapter.comparing import edge, path_change, rebases_as_shown
from forgeonce.forges.archive import Archive, KeepsArchive
from forgeonce.forges.gitlab import contents
from forgeonce.forges.gitlab.api import GitLabApi, merge_base_path, project_path
from forgeonce.forges.gitlab.conversations.review import GitLabReview
from forgeonce.forges.gitlab.merging.statuses import GitLabStatuses
from forgeonce.forges.gitlab.records import Account, ChangedFile, Commit, RequestRow
from forgeonce.forges.gitlab.rights import read_access, read_teams
from forgeonce.forges.protocols import Hosting, Merging, ReadsInBatches
from forgeonce.forges.records import Abilities, Access, Comparison, OpenRequest, User
from forgeonce.tasks import at_once, together


class _Listed(Struct):
    id: str
    parent_ids: list[str]


class _Compared(Struct):
    commits: list[_Listed]
    diffs: list[ChangedFile]
    compare_timeout: bool
    """Despite its name, true whenever a limit on files, lines or bytes cut the list:
    https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/entities/compare.rb"""


class _Project(Struct):
    path_with_namespace: str


class GitLab(GitLabApi, FullForge, ReadsInBatches, KeepsArchive):
    """The `Forge` for one token on one GitLab."""

    abilities = Abilities(request_name="merge request", body_limit=1_000_000, suggestions="offset")

    # Each path adds one to a query's complexity, which may be 250, and a page holds 100:
    # https://github.com/gitlabhq/gitlabhq/blob/master/app/graphql/resolvers/blobs_resolver.rb
    files_per_read = 50

    def review(self, repo: str, number: int) -> GitLabReview:
        return GitLabReview(self, repo, number)

    def merging(self, repo: str, number: int) -> Merging:
        from forgeonce.forges.gitlab.merging.merges import GitLabMerging

        return GitLabMerging(self, repo, number)

    def statuses(self, repo: str, number: int) -> GitLabStatuses:
        return GitLabStatuses(self, repo, number)

    def hosting(self) -> Hosting:
        from forgeonce.forges.gitlab.hosting.creating import GitLabHosting

        return GitLabHosting(self)

    def archive(self) -> Archive:
        from forgeonce.forges.gitlab.conversations.archive import GitLabArchive

        return GitLabArchive(self)

    async def user(self, login: str) -> User | None:
        found = await self.transport.get("users", list[Account], {"username": login})
        return next((each.user() for each in found if each.username.lower() == login.lower()), None)

    async def teams(self, repo: str, user: User, named: Collection[str] | None = None) -> tuple[str, ...]:
        return await read_teams(self, repo, user, named)

    async def access(self, repo: str) -> Access:
        return await read_access(self, repo)

    async def commit(self, repo: str, ref: str) -> str | None:
        found = await self.find_commit(repo, ref)
        return found.id if found else None

    async def exact_files(self, repo: str, sha: str, paths: Sequence[str]) -> Mapping[str, bytes | None]:
        return await contents.exact_files(self, repo, sha, paths)

    async def merge_base(self, repo: str, base: str, head: str) -> str:
        return (await self.transport.get(merge_base_path(repo, base, head), Commit)).id

    async def compare(self, repo: str, base: str, head: str) -> Comparison:
        project = project_path(repo)
        merge_base, compared = await at_once(
            self.merge_base(repo, base, head),
            self.transport.get(f"{project}/repository/compare", _Compared, {"from": base, "to": head}),
        )
        own = {commit.id: commit.parent_ids for commit in compared.commits}
        others = () if merge_base == base else edge(head, own) - {merge_base}
        behind = await together(self._precedes(repo, commit, merge_base) for commit in others)
        return Comparison(
            merge_base=merge_base,
            changes=tuple(path_change(*file.paths, file.a_mode, file.b_mode) for file in compared.diffs),
            complete=all(behind) and not compared.compare_timeout,
            # GitLab fast-forwards to a branch that is up to date, and replays nothing.
            rebases_as_shown=merge_base == base or rebases_as_shown(base, head, own),
        )

    async def _precedes(self, repo: str, commit: str, other: str) -> bool:
        common = await self.transport.find(merge_base_path(repo, commit, other), Commit)
        return common is not None and common.id == commit

    async def open_requests(self, repo: str, branch: str | None = None) -> tuple[OpenRequest, ...]:
        params = {"state": "opened", "order_by": "created_at", "sort": "asc"}
        if branch is not None:
            params["source_branch"] = branch
        rows = await self.pages(f"{project_path(repo)}/merge_requests", list[RequestRow], params)
        return tuple(
            OpenRequest(
                number=row.iid,
                head=row.sha or "",
                source_branch=row.source_branch,
                target_branch=row.target_branch,
                fork=row.fork,
                updated=row.updated_at,
            )
            for row in {row.iid: row for row in rows}.values()
        )

    async def repositories(self) -> tuple[str, ...]:
        params = {"membership": "true", "simple": "true", "order_by": "id", "sort": "asc"}
        rows = await self.pages("projects", list[_Project], params)
        return tuple(dict.fromkeys(row.path_with_namespace for row in rows))
