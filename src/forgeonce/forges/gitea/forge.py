"""One account on one Gitea or Forgejo server."""

from collections.abc import Collection, Mapping, Sequence

from forgeonce.errors import RejectedError
from forgeonce.forges.adapter import FullForge
from forgeonce.forges.adapter.comparing import rebases_as_shown
from forgeonce.forges.archive import Archive, KeepsArchive
from forgeonce.forges.gitea.api import REDIRECTS, GiteaApi, route
from forgeonce.forges.gitea.conversations.review import NEEDS_WRITE, GiteaReview
from forgeonce.forges.gitea.history import find_commit, merge_base, own_commits
from forgeonce.forges.gitea.merging.statuses import GiteaStatuses
from forgeonce.forges.gitea.records import Account, Branch, Named, Pull, Repo
from forgeonce.forges.gitea.trees import BATCH, Trees, renames
from forgeonce.forges.protocols import Hosting, Merging, ReadsInBatches
from forgeonce.forges.records import Abilities, Access, Comparison, OpenRequest, User
from forgeonce.forges.spec import Connection
from forgeonce.tasks import at_once, together
from forgeonce.urls import segment, segments


class Gitea(GiteaApi, FullForge, ReadsInBatches, KeepsArchive):
    """The `Forge` for one token on one Gitea or Forgejo."""

    # Gitea stores megabytes. The limit keeps a request within what a gateway passes by default.
    # Shown by test_a_body_of_the_stated_limit_fits.
    abilities = Abilities(
        request_name="pull request",
        body_limit=2**18,
        suggestions="none",
        off_the_diff="line",
    )
    files_per_read = BATCH

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._trees = Trees(self)

    def review(self, repo: str, number: int) -> GiteaReview:
        return GiteaReview(self, repo, number, files_from=self)

    def merging(self, repo: str, number: int) -> Merging:
        from forgeonce.forges.gitea.merging.merges import GiteaMerging

        return GiteaMerging(self, repo, number)

    def statuses(self, repo: str, number: int) -> GiteaStatuses:
        return GiteaStatuses(self, repo, number)

    def hosting(self) -> Hosting:
        from forgeonce.forges.gitea.hosting.creating import GiteaHosting

        return GiteaHosting(self)

    def archive(self) -> Archive:
        from forgeonce.forges.gitea.conversations.archive import GiteaArchive

        return GiteaArchive(self)

    async def user(self, login: str) -> User | None:
        account = await self.transport.find(f"users/{segment(login)}", Account, absent=(404, *REDIRECTS))
        return account.user() if account else None

    async def teams(self, repo: str, user: User, named: Collection[str] | None = None) -> tuple[str, ...]:
        """A rule may hinge on someone not being in a team, so a team that cannot be seen into is an error."""
        owner = repo.partition("/")[0]
        if (await self.transport.read(f"orgs/{segment(owner)}", accept=(404,))).status == 404:
            return ()
        teams = await self.rows(f"orgs/{segment(owner)}/teams", Named)
        paths = (f"teams/{team.id}/members/{segment(user.login)}" for team in teams)
        replies = await together(self.transport.read(path, accept=(403, 404)) for path in paths)
        # Shown by test_teams_that_cannot_be_seen_into_are_an_error.
        if any(reply.status == 403 for reply in replies):
            raise RejectedError(
                "forbidden",
                f"The policy goes by teams, and Gitea shows all their members only to the owners of {owner}. "
                "Add the bot to the Owners team, or name people by login.",
            )
        return tuple(
            f"{owner}/{t.name}" for t, reply in zip(teams, replies, strict=True) if reply.status == 200
        )

    async def access(self, repo: str) -> Access:
        """Gitea tells what the account may do, never a token's scopes, so only a no is certain."""
        found, server, resolves = await at_once(
            self.transport.get(route(repo), Repo), self.server(), self.resolves()
        )
        branch = await self.transport.find(f"{route(repo)}/branches/{segments(found.default_branch)}", Branch)
        merges = branch.user_can_merge if branch else found.writable
        shortfalls = {
            "The repository is archived. Unarchive it.": found.archived,
            "This server cannot resolve conversations through its API, so a fixed finding is closed by "
            "editing its comment. Gitea 1.26 and later can.": not resolves,
            NEEDS_WRITE: resolves and not found.writable,
            f"To merge, give the bot write access, and a place on any merge allowlist of "
            f"{found.default_branch}.": not merges,
        }
        return Access(
            version=server.version,
            scopes=None,
            can_comment=False if found.archived else None,
            can_resolve=None if resolves and found.writable and not found.archived else False,
            can_merge=None if merges and not found.archived else False,
            default_branch=found.default_branch,
            advice=tuple(advice for advice, holds in shortfalls.items() if holds),
        )

    async def commit(self, repo: str, ref: str) -> str | None:
        found = await find_commit(self, repo, ref)
        return found.sha if found else None

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        return await self._trees.file(repo, sha, path)

    async def exact_files(self, repo: str, sha: str, paths: Sequence[str]) -> Mapping[str, bytes | None]:
        return await self._trees.exact_files(repo, sha, paths)

    async def merge_base(self, repo: str, base: str, head: str) -> str:
        ancestor, _ = await merge_base(self, repo, head, await own_commits(self, repo, head, base))
        return ancestor

    async def compare(self, repo: str, base: str, head: str) -> Comparison:
        own = await own_commits(self, repo, head, base)
        ancestor, only = await merge_base(self, repo, head, own)
        diff = await self._trees.diff(repo, ancestor, head)
        return Comparison(
            merge_base=ancestor,
            changes=tuple(diff.changes(renames(diff))),
            complete=only and diff.whole,
            rebases_as_shown=rebases_as_shown(base, head, own),
        )

    async def open_requests(self, repo: str, branch: str | None = None) -> tuple[OpenRequest, ...]:
        pulls = await self.rows(f"{route(repo)}/pulls", Pull, {"state": "open", "sort": "oldest"})
        return tuple(
            OpenRequest(
                number=pull.number,
                head=pull.head.sha,
                source_branch=pull.head.label,
                target_branch=pull.base.label,
                fork=pull.fork,
                updated=pull.updated_at,
            )
            for pull in pulls
            if branch in (None, pull.head.label)
        )

    async def repositories(self) -> tuple[str, ...]:
        return tuple(repo.full_name for repo in await self.rows("user/repos", Repo))
