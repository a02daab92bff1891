"""Approving and merging one pull request."""

from datetime import datetime

from msgspec import Struct

from forgeonce.errors import RejectedError
from forgeonce.forges.adapter import RequestPart
from forgeonce.forges.github.api import GitHubApi, by_cursor, repo_path
from forgeonce.forges.github.merging.branch_rules import BranchRules
from forgeonce.forges.github.records import Account, Actor, Commit, Created, Page, Pull, Sha
from forgeonce.forges.github.replies import needing, says
from forgeonce.forges.records import Approval, MergeRequest, MergeState, User
from forgeonce.model import MergeMethod
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Cause, Write
from forgeonce.urls import segment

# An account that may bypass branch rules could merge in these states. forgeonce does not try.
_OBSTACLES = {
    "behind": "The branch must be brought up to date with its target.",
    "dirty": "The pull request has conflicts.",
    "draft": "The pull request is a draft.",
}
_OPINIONS = """repository { isPrivate }
  reviews(first: 100, after: $after, states: [APPROVED, CHANGES_REQUESTED, DISMISSED]) {
    pageInfo { hasNextPage endCursor }
    nodes {
      state authorAssociation authorCanPushToRepository
      author { __typename login ... on User { databaseId } ... on Bot { databaseId } }
    }
  }"""

_REBASE = """mutation($pull: ID!, $head: GitObjectID!) {
  updatePullRequestBranch(input: {pullRequestId: $pull, expectedHeadOid: $head, updateMethod: REBASE}) {
    pullRequest { id }
  }
}"""


class _Node(Struct):
    id: str


class _Review(Struct):
    id: int
    user: Account | None
    state: str
    commit_id: str | None
    submitted_at: datetime | None = None


class _Push(Struct):
    before: str
    activity_type: str
    after: str
    timestamp: datetime


class _Author(Actor, kw_only=True):
    login: str

    @property
    def user(self) -> User:
        return User(self.id, f"{self.login}[bot]" if self.kind == "Bot" else self.login)


class _Opinion(Struct, rename="camel"):
    state: str
    author: _Author | None
    author_association: str
    author_can_push_to_repository: bool

    @property
    def by_insider(self) -> bool:
        # The association alone would miss a member whose membership is private, which a workflow's token
        # cannot see: https://github.com/exercism/docs/pull/420
        return (
            self.author_can_push_to_repository
            or self.author_association in ("OWNER", "MEMBER", "COLLABORATOR")
            or (self.author is not None and self.author.kind == "Bot")
        )


class _Repository(Struct, rename="camel"):
    is_private: bool


class _Opinions(Struct):
    repository: _Repository
    reviews: Page[_Opinion]


class GitHubMerging(RequestPart[GitHubApi]):
    """`Merging` on GitHub, where an approval is a review, and only the head can be pinned in a merge."""

    async def approvals(self, request: MergeRequest) -> tuple[Approval, ...]:
        standing: list[tuple[Account, _Review]] = []
        for review in await self._reviews():
            if review.user and review.state == "APPROVED":
                standing.append((review.user, review))
            elif review.user and review.state in ("CHANGES_REQUESTED", "DISMISSED"):
                standing = [(by, earlier) for by, earlier in standing if by.id != review.user.id]
        # GitHub has been seen to move a review's commit_id to a later commit, so the times must agree too:
        # https://github.com/sonichi/sutando/pull/3567
        on_head = {
            r.id: r.submitted_at for _, r in standing if r.commit_id == request.head and r.submitted_at
        }
        arrived = await self._arrival(request) if on_head else None
        current = {review for review, given in on_head.items() if arrived and given > arrived}
        return tuple(Approval(id=str(r.id), user=by.user, current=r.id in current) for by, r in standing)

    async def _reviews(self) -> list[_Review]:
        return await self._api.pages(f"{self._path}/reviews", list[_Review])

    async def _arrival(self, request: MergeRequest) -> datetime | None:
        """When the head was pushed, by GitHub's clock. A commit's own dates are its author's to choose."""
        push = await self._push(request)
        return push.timestamp if push else None

    async def _push(self, request: MergeRequest) -> _Push | None:
        """The push that brought the head, if GitHub shows it."""
        if request.source_repo is None:
            return None
        params = {"ref": f"refs/heads/{request.source_branch}", "direction": "desc", "per_page": "1"}
        path = f"{repo_path(request.source_repo)}/activity"
        pushes = await self._transport.find(path, list[_Push], params, absent=(403, 404))
        return pushes[0] if pushes and pushes[0].after == request.head else None

    async def objectors(self, request: MergeRequest) -> tuple[User, ...]:
        """Anyone with an account can review in a public repository, so a stranger could hold up every merge.

        There a request counts only if its author has a role in the repository or its organisation, or an
        installation. In a private repository everyone who can review has been let in.
        """

        async def read(after: str | None) -> _Opinions:
            return await self._api.query_pull(request.repo, request.number, _OPINIONS, _Opinions, after=after)

        latest: dict[User, _Opinion] = {}
        async for pull in by_cursor(read, lambda pull: pull.reviews):
            latest.update((opinion.author.user, opinion) for opinion in pull.reviews.nodes if opinion.author)
        against = [by for by, opinion in latest.items() if opinion.state == "CHANGES_REQUESTED"]
        return tuple(by for by in against if pull.repository.is_private or latest[by].by_insider)

    async def resets_approvals(self, request: MergeRequest) -> bool:
        rules = await BranchRules(self._api, request).rulesets()
        return any(rule.dismiss_stale_reviews_on_push for rule in rules or ())

    async def state(self, request: MergeRequest) -> MergeState:
        pull = await self._transport.get(self._path, Pull)
        if pull.head.sha != request.head:
            return MergeState(status="blocked", reason=f"The head has moved to {pull.head.sha[:7]}.")
        if pull.merged:
            return MergeState(status="merged", commit=pull.merge_commit_sha)
        if pull.state != "open":
            return MergeState(status="blocked", reason="The pull request is closed.")
        state = "draft" if pull.draft else "dirty" if pull.mergeable is False else pull.mergeable_state
        # https://docs.github.com/rest/pulls/pulls#get-a-pull-request
        if state != "draft" and (pull.mergeable is None or state == "unknown"):
            return MergeState(status="checking", reason="GitHub is still working out whether it can merge.")
        if state == "blocked":
            return await BranchRules(self._api, request).why_blocked()
        if state in _OBSTACLES:
            return MergeState(status="blocked", reason=_OBSTACLES[state], conflicts=state == "dirty")
        return MergeState(status="ready")

    async def approve(self, request: MergeRequest) -> Write[object]:
        async def is_absent() -> bool:
            reviews, me = await at_once(self._reviews(), self._api.me())
            own = (review for review in reviews if review.user and review.user.user.id == me.id)
            return not any(review.state == "APPROVED" and review.commit_id == request.head for review in own)

        body = {"event": "APPROVE", "commit_id": request.head}
        write = await self._api.create(f"{self._path}/reviews", body, is_absent)
        return write.because(_cause(write))

    async def withdraw(self, approval: Approval) -> Write[object]:
        path = f"{self._path}/reviews/{approval.id}/dismissals"
        body = {"message": "This approval no longer holds."}
        return await self._transport.write("PUT", path, body, shape=Created)

    async def merge(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        body = {"sha": request.head, "merge_method": method}
        write = await self._transport.write("PUT", f"{self._path}/merge", body, shape=Sha)
        return write.because(_cause(write))

    async def update(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        """REST only merges the target in, and a branch with a merge commit is never merged by `rebase`.

        https://docs.github.com/rest/pulls/pulls#update-a-pull-request-branch
        """
        write: Write[object]
        if method == "rebase":
            pull = await self._api.query_pull(request.repo, request.number, "id", _Node)
            variables = {"pull": pull.id, "head": request.head}
            write = await self._api.mutate(_REBASE, variables, gives="updatePullRequestBranch.pullRequest.id")
        else:
            body = {"expected_head_sha": request.head}
            write = await self._transport.write("PUT", f"{self._path}/update-branch", body)
        moved = says(write, 422, "expected head sha")
        return needing("`contents: write`", write).because(Cause.MOVED if moved else None)

    async def updated_from(self, request: MergeRequest, method: MergeMethod) -> str | None:
        if method != "rebase":
            path = f"{repo_path(request.repo)}/git/commits/{segment(request.head)}"
            parents = (await self._transport.get(path, Commit)).parents
            return parents[0].sha if len(parents) > 1 else None
        if (push := await self._push(request)) is None:
            raise RejectedError("not_found", "GitHub does not show whether the head comes from an update.")
        return push.before if push.activity_type == "force_push" else None


def _cause(write: Write[object]) -> Cause | None:
    if write.status == 409:
        return Cause.MOVED
    # A 405 is a conflict or a passing race: https://github.com/quipper/monorepo-deploy-actions/pull/499
    return Cause.CHECKING if says(write, 405, "base branch was modified|already in progress") else None
