"""One account on one GitHub: who it is, what it may do, and reads of repositories."""

import binascii
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from forgeonce.errors import UnverifiedError
from forgeonce.forges.adapter import FullForge
from forgeonce.forges.archive import Archive, KeepsArchive
from forgeonce.forges.github import contents
from forgeonce.forges.github.api import GitHubApi, by_cursor, repo_path
from forgeonce.forges.github.conversations.review import GitHubReview
from forgeonce.forges.github.merging.statuses import GitHubStatuses
from forgeonce.forges.github.records import Account, ListedPull, Page, Repo, Sha
from forgeonce.forges.github.replies import problems
from forgeonce.forges.protocols import Hosting, Merging, ReadsInBatches
from forgeonce.forges.records import Abilities, Access, Comparison, OpenRequest, User
from forgeonce.urls import segment, segments

_TEAMS = """query($owner: String!, $login: String!, $after: String) {
  repositoryOwner(login: $owner) { ... on Organization {
    teams(first: 100, userLogins: [$login], after: $after) {
      pageInfo { hasNextPage endCursor } nodes { combinedSlug }
    }
  } }
}"""


class _Team(Struct, rename="camel"):
    combined_slug: str


class _Owner(Struct):
    teams: Page[_Team] | None = None


class _Content(Struct):
    sha: str
    type: str = "file"
    encoding: str = "none"
    content: str = ""


class GitHub(GitHubApi, FullForge, ReadsInBatches, KeepsArchive):
    """`Forge` on GitHub. What a sweep reads again and again is read conditionally, which spares the quota."""

    abilities = Abilities(
        request_name="pull request", body_limit=65536, suggestions="range", off_the_diff="changed_file"
    )
    files_per_read = contents.BATCH

    def review(self, repo: str, number: int) -> GitHubReview:
        return GitHubReview(self, repo, number)

    def merging(self, repo: str, number: int) -> Merging:
        from forgeonce.forges.github.merging.merges import GitHubMerging

        return GitHubMerging(self, repo, number)

    def statuses(self, repo: str, number: int) -> GitHubStatuses:
        return GitHubStatuses(self, repo, number)

    def hosting(self) -> Hosting:
        from forgeonce.forges.github.hosting.creating import GitHubHosting

        return GitHubHosting(self)

    def archive(self) -> Archive:
        from forgeonce.forges.github.conversations.archive import GitHubArchive

        return GitHubArchive(self)

    async def user(self, login: str) -> User | None:
        account = await self.transport.find(f"users/{segment(login)}", Account)
        return account.user if account else None

    async def teams(self, repo: str, user: User, named: Collection[str] | None = None) -> tuple[str, ...]:
        owner, found = repo.partition("/")[0], list[str]()

        async def read(after: str | None) -> _Owner:
            variables = {"owner": owner, "login": user.login, "after": after}
            return await self.query(_TEAMS, variables, _Owner, at="repositoryOwner")

        async for reply in by_cursor(read, lambda reply: reply.teams):
            if reply.teams is None:  # The owner is a person.
                return ()
            found += [team.combined_slug for team in reply.teams.nodes]
            if not found:  # GraphQL may show no team to a token that cannot see them. REST refuses.
                await self.transport.read(f"orgs/{segment(owner)}/teams", {"per_page": 1})
        return tuple(sorted(found))

    async def access(self, repo: str) -> Access:
        reply = await self.transport.read(repo_path(repo))
        found = reply.decode(Repo)
        # Only classic personal tokens show what they may do. `permissions` is the account's role, which
        # bounds a fine-grained token and says nothing about an installation's.
        granted = reply.headers.get("x-oauth-scopes")
        scopes = None if granted is None else tuple(granted.replace(",", " ").split())
        can_comment = None
        if scopes is not None:
            can_comment = "repo" in scopes or ("public_repo" in scopes and not found.private)
        can_write = can_comment
        advice = ["Give the token the `repo` scope."] if can_comment is False else []
        if found.permissions and not found.permissions.push and not await self.is_app():
            can_write = False
            advice.append(f"To resolve threads and merge, give the token's account the Write role in {repo}.")
        return Access(
            version=reply.headers.get("x-github-enterprise-version"),
            scopes=scopes,
            can_comment=can_comment,
            can_resolve=can_write,
            can_merge=can_write,
            default_branch=found.default_branch,
            advice=tuple(advice),
        )

    async def commit(self, repo: str, ref: str) -> str | None:
        commit = await self.find(f"{repo_path(repo)}/commits/{segment(ref)}", Sha, conditional=True)
        return commit.sha if commit else None

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        # The raw media type would answer for a folder with JSON that looks like a file's bytes.
        # https://docs.github.com/rest/repos/contents#get-repository-content
        reply = await self.transport.read(
            f"{repo_path(repo)}/contents/{segments(path)}",
            {"ref": sha},
            headers={"Accept": "application/vnd.github.object+json"},
            accept=(404,),
            conditional=True,
        )
        if reply.status == 404:
            if any(problem.message.startswith("No commit found") for problem in problems(reply)):
                raise UnverifiedError("forge_unavailable", f"GitHub does not show commit {sha} in {repo}.")
            return None
        found = reply.decode(_Content)
        if found.type not in ("file", "symlink"):
            return None
        if found.encoding != "base64":  # Content above 1 MB is left out.
            found = await self.transport.get(f"{repo_path(repo)}/git/blobs/{segment(found.sha)}", _Content)
        try:
            return binascii.a2b_base64(found.content)
        except ValueError as error:
            raise UnverifiedError("bad_reply", f"{reply.request} gave an unexpected reply: {error}") from None

    async def exact_files(self, repo: str, sha: str, paths: Sequence[str]) -> Mapping[str, bytes | None]:
        return await contents.exact_files(self, repo, sha, paths)

    async def merge_base(self, repo: str, base: str, head: str) -> str:
        return (await contents.compare_briefly(self, repo, base, head)).merge_base_commit.sha

    async def compare(self, repo: str, base: str, head: str) -> Comparison:
        return await contents.compare(self, repo, base, head)

    async def open_requests(self, repo: str, branch: str | None = None) -> tuple[OpenRequest, ...]:
        # The `head` filter needs the fork's owner. Oldest first, so that a new one shifts no page.
        params = {"state": "open", "sort": "created", "direction": "asc"}
        pulls = await self.pages(f"{repo_path(repo)}/pulls", list[ListedPull], params, conditional=True)
        return tuple(
            OpenRequest(
                number=pull.number,
                head=pull.head.sha,
                source_branch=pull.head.ref,
                target_branch=pull.base.ref,
                fork=pull.fork,
                updated=pull.updated_at,
            )
            for pull in pulls
            if branch in (None, pull.head.ref)
        )

    async def repositories(self) -> tuple[str, ...]:
        if await self.is_app():
            found = await self.pages(
                "installation/repositories", list[Repo], at="repositories", conditional=True
            )
        else:
            found = await self.pages("user/repos", list[Repo], conditional=True)
        return tuple(repo.full_name for repo in found)
