"""The account, and reads from repositories."""

import re
from collections.abc import Collection

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.forges.ancestry import edge, rebases_as_shown
from forgeonce.forges.gitlab.access import read_access
from forgeonce.forges.gitlab.api import (
    Account,
    ChangedFile,
    Commit,
    Pages,
    RequestRow,
    merge_base_path,
    project_path,
    read_branch,
    read_commit,
    read_file,
)
from forgeonce.forges.gitlab.hosting import GitLabHosting
from forgeonce.forges.gitlab.merging import GitLabMerging
from forgeonce.forges.gitlab.review import GitLabReview
from forgeonce.forges.gitlab.statuses import GitLabStatuses
from forgeonce.forges.gitlab.teams import read_teams
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import (
    Directory,
    History,
    Hosting,
    Hosts,
    HttpForge,
    Merges,
    Merging,
    Review,
    SetsStatuses,
    Statuses,
)
from forgeonce.forges.records import Abilities, Access, Comparison, OpenRequest, PathChange, User
from forgeonce.forges.spec import Connection
from forgeonce.tasks import together
from forgeonce.transport.client import Pause, Transport, named_wait
from forgeonce.transport.outcomes import Reply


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


class GitLab(HttpForge, History, Directory, Merges, SetsStatuses, Hosts):
    """The `Forge` for one token on one GitLab."""

    abilities = Abilities(request_name="merge request", body_limit=1_000_000, suggestions="offset")

    def __init__(self, connection: Connection) -> None:
        site, token = connection.site, connection.token

        async def credentials() -> dict[str, str]:
            return {"Authorization": f"Bearer {_usable(await token())}"}

        self.site = site
        self.transport = Transport(
            f"{site.url}/api/v4",
            credentials=credentials,
            throttle=_throttle,
            allow_http=connection.allow_http,
            limits=connection.limits,
        )
        self._token = token
        self._me = Once(lambda: self.transport.get("user", Account))
        self.limits = self.transport.limits

    def review(self, repo: str, number: int) -> Review:
        return GitLabReview(self.transport, repo, number, self._me)

    def merging(self, repo: str, number: int) -> Merging:
        return GitLabMerging(self.transport, repo, number, self._me)

    def statuses(self, repo: str, number: int) -> Statuses:
        return GitLabStatuses(self.transport, repo, number, self._me)

    def hosting(self) -> Hosting:
        return GitLabHosting(self.transport, self._token, self._me)

    async def me(self) -> User:
        return (await self._me()).user()

    async def user(self, login: str) -> User | None:
        found = await self.transport.get("users", list[Account], {"username": login})
        return next((each.user() for each in found if each.username.lower() == login.lower()), None)

    async def teams(self, repo: str, user: User, named: Collection[str] | None = None) -> tuple[str, ...]:
        return await read_teams(self.transport, self._me, repo, user, named)

    async def access(self, repo: str) -> Access:
        return await read_access(self.transport, self._me, repo)

    async def branch(self, repo: str, name: str) -> str | None:
        return await read_branch(self.transport, repo, name)

    async def commit(self, repo: str, ref: str) -> str | None:
        found = await read_commit(self.transport, repo, ref)
        return found.id if found else None

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        return await read_file(self.transport, repo, sha, path)

    async def compare(self, repo: str, base: str, head: str) -> Comparison:
        ancestor, reply = await together(
            [
                self.transport.read(merge_base_path(repo, base, head)),
                self.transport.read(f"{project_path(repo)}/repository/compare", {"from": base, "to": head}),
            ]
        )
        compared, merge_base = reply.decode(_Compared), ancestor.decode(Commit).id
        own = {commit.id: commit.parent_ids for commit in compared.commits}
        others = () if merge_base == base else edge(head, own) - {merge_base}
        behind = await together(self._precedes(repo, commit, merge_base) for commit in others)
        return Comparison(
            merge_base=merge_base,
            changes=tuple(map(_path_change, compared.diffs)),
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
        listing = Pages(self.transport, f"{project_path(repo)}/merge_requests", list[RequestRow], params)
        return tuple(
            OpenRequest(
                number=row.iid,
                head=row.sha or "",
                source_branch=row.source_branch,
                target_branch=row.target_branch,
                fork=row.fork,
                updated=row.updated_at,
            )
            for row in {row.iid: row for row in await listing.read()}.values()
        )

    async def repositories(self) -> tuple[str, ...]:
        params = {"membership": "true", "simple": "true", "order_by": "id", "sort": "asc"}
        rows = await Pages(self.transport, "projects", list[_Project], params).read()
        return tuple(dict.fromkeys(row.path_with_namespace for row in rows))


def _usable(token: str) -> str:
    """GitLab would answer a job's token with the same 401 as an expired one. An instance may add a prefix."""
    if re.match(r"(?:(?!glpat-)[A-Za-z0-9]+-)?glcbt-", token):
        raise InputError(
            "job_token",
            "The token is a CI job's (CI_JOB_TOKEN), which cannot comment, approve or merge. Set "
            "FORGEONCE_TOKEN to a project, group or personal access token with the `api` scope.",
        )
    return token


def _throttle(reply: Reply) -> Pause | None:
    """A limit on one endpoint holds up only its own request. The one on new projects lasts up to a day.

    https://docs.gitlab.com/user/gitlab_com/rate_limits/
    https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/helpers/rate_limiter.rb
    """
    if reply.status != 429:
        return None
    name = reply.headers.get("ratelimit-name", "")
    on_all_traffic = name.startswith("throttle_") or "traffic" in name
    on_endpoint = not on_all_traffic if name else b"This endpoint has been requested" in reply.body
    # The limit on notes is short, and each of a review's waiting threads would run into it in turn.
    on_notes = reply.request.startswith("POST") and reply.request.endswith(("/notes", "/discussions"))
    return Pause(named_wait(reply), alone=on_endpoint and not on_notes)


def _path_change(file: ChangedFile) -> PathChange:
    old_path, new_path = file.paths
    before = "100644" if file.new_file else file.a_mode
    regular = before in ("100644", "100755") and (file.deleted_file or file.b_mode == before)
    return PathChange(old_path=old_path, new_path=new_path, regular=regular)
