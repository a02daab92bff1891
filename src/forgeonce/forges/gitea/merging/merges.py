"""Approving and merging a pull request.

A client that hangs up during a merge can leave the base branch moved and the pull open, for good. Sending the
merge again would add a second commit, so `state` looks at the base branch itself.
Shown by test_a_cut_off_merge_is_found_on_the_base_branch.
"""

import time
from collections.abc import Sequence

from forgeonce.forges.gitea.api import PAGE_SIZE, GiteaApi, PullApi, listed, route
from forgeonce.forges.gitea.history import commits_beyond, find_commit
from forgeonce.forges.gitea.merging.statuses import required_pass
from forgeonce.forges.gitea.records import Branch, Commit, Event, Protection, PullReview, Row
from forgeonce.forges.paging import all_pages
from forgeonce.forges.records import Approval, MergeRequest, MergeState, User
from forgeonce.model import MergeMethod
from forgeonce.tasks import at_once, together
from forgeonce.transport.client import Params
from forgeonce.transport.outcomes import Cause, Outcome, Write
from forgeonce.urls import segment

# Shown by test_a_check_that_never_ends_is_a_conflict.
CHECK_TIME = 10.0
"""Gitea shows a running check and a conflict alike. After this many seconds it is taken for a conflict."""
WITHDRAWN = "The approval is withdrawn."


def _trailer(head: str) -> str:
    """Later releases look for this line in commits that earlier ones made."""
    return f"Squashed-from: {head}"


def _verdicts(reviews: Sequence[PullReview], state: str) -> list[PullReview]:
    """The reviews in this state that stand: each is its author's latest verdict, and is not dismissed."""
    latest = {r.author: r for r in reviews if r.state in ("APPROVED", "REQUEST_CHANGES")}
    return [review for review in latest.values() if review.state == state and not review.dismissed]


class GiteaMerging(PullApi):
    """The `Merging` of one pull request, where an approval is a review."""

    def __init__(self, api: GiteaApi, repo: str, number: int) -> None:
        super().__init__(api, repo, number)
        self._unmergeable_since: dict[tuple[str, str], float] = {}

    async def approvals(self, request: MergeRequest) -> tuple[Approval, ...]:
        reviews = await self._reviews()
        standing = _verdicts(reviews, "APPROVED")
        # An approval names any commit that its sender likes, and `stale` is reset when a commit comes back.
        # Shown by test_an_approval_of_an_old_commit_or_for_another_target_is_not_current.
        likely = {r.id: r for r in standing if r.commit_id == request.head and not r.stale}
        current: set[int] = set()
        if likely:
            inline = sum(review.comments_count for review in reviews)
            for event in await self._timeline(likely[min(likely)].submitted_at, inline):
                if event.type in ("pull_push", "change_target_branch"):
                    current.clear()
                elif event.type == "review" and event.review_id in likely:
                    current.add(event.review_id)
        return tuple(Approval(id=str(r.id), user=r.author, current=r.id in current) for r in standing)

    async def objectors(self, request: MergeRequest) -> tuple[User, ...]:
        """The request for changes that `withdraw` can leave is nobody's objection."""
        standing = _verdicts(await self._reviews(), "REQUEST_CHANGES")
        return tuple([r.author for r in standing if r.body != WITHDRAWN or r.author != await self._api.me()])

    async def _timeline(self, since: str, inline: int) -> list[Event]:
        """Gitea cuts pages first and drops the `inline` comments from them after, and gives no total.

        So the end is a run of empty pages too long for those comments to fill.
        """
        # Shown by test_a_push_is_seen_beyond_an_empty_page_of_the_timeline.
        gap = inline // PAGE_SIZE + 1

        async def page(number: int) -> tuple[list[Event], int]:
            params: Params = {"since": since, "limit": PAGE_SIZE, "page": number}
            events = listed(await self._transport.read(f"{self._issue}/timeline", params), Event)
            return events, number + gap if events else number

        return sorted(await all_pages(page, expected=1 + gap), key=lambda event: event.id)

    async def resets_approvals(self, request: MergeRequest) -> bool:
        """Only an administrator of the repository is shown its protection rules."""
        repo, branch = route(self._repo), await self._target(request)
        if not (branch and branch.effective_branch_protection_name):
            return False
        path = f"{repo}/branch_protections/{segment(branch.effective_branch_protection_name)}"
        # Shown by test_protection.
        rule = await self._transport.find(path, Protection, absent=(403, 404)) or Protection()
        return rule.dismiss_stale_approvals or rule.ignore_stale_approvals

    async def state(self, request: MergeRequest) -> MergeState:
        (pull, head), target = await at_once(self._read(), self._target(request))
        if pull.merged and head == request.head:
            return MergeState(status="merged", commit=pull.merge_commit_sha)
        if pull.merged:
            return MergeState(status="blocked", reason=f"The pull request was merged at {head}.")
        if pull.base.sha and (commit := await self._landed(request.head, pull.base.sha)):
            reason = f"{pull.base.label} has these changes, but Gitea did not record the merge."
            return MergeState(status="merged", reason=reason, commit=commit)
        if pull.state != "open":
            return MergeState(status="blocked", reason="The pull request is closed.")
        if pull.draft:
            return MergeState(status="blocked", reason="The pull request is a work in progress.")
        if pull.mergeable:
            self._unmergeable_since.clear()
            return await self._gate(target, request.head) if target else MergeState(status="ready")
        since = self._unmergeable_since.setdefault((head, pull.base.sha), time.monotonic())
        if time.monotonic() - since < CHECK_TIME:
            return MergeState(status="checking", reason="Gitea has not yet found the pull request mergeable.")
        reason = f"The pull request conflicts with {pull.base.label}, or Gitea's check for that is stuck."
        return MergeState(status="blocked", reason=reason, conflicts=True)

    async def _gate(self, target: Branch, head: str) -> MergeState:
        """`mergeable` speaks only of conflicts. Of the protection rule, a writer is shown these two parts."""
        # Shown by test_a_required_status_is_one_that_stops_a_merge and test_protection.
        if target.required_checks and not required_pass(target.required_checks, await self._statuses(head)):
            return MergeState(status="blocked", reason="The required status checks have not passed.")
        if target.required_approvals:
            given = sum(
                r.state == "APPROVED" and r.official and not r.dismissed for r in await self._reviews()
            )
            if given < target.required_approvals:
                return MergeState.awaiting(target.required_approvals - given)
        return MergeState(status="ready")

    async def _landed(self, head: str, base: str) -> str | None:
        """The commit that brought `head` into the base branch, by merge, squash or rebase."""
        ours, theirs = await together(
            commits_beyond(self._api, self._repo, *pair) for pair in ((head, base), (base, head))
        )
        if not ours:
            return next((c.sha for c in reversed(theirs) if head in c.parent_shas[1:]), head)
        for commit in theirs:
            if _trailer(head) in commit.commit.message.splitlines()[1:]:
                return commit.sha
        return await self._rebased([c for c in ours if len(c.parent_shas) < 2], theirs)

    async def _rebased(self, ours: Sequence[Commit], theirs: Sequence[Commit]) -> str | None:
        """The newest copy, if each of our commits has one. A rebase keeps author, date and changed lines."""
        authors = {commit.commit.author for commit in ours}
        copies = [commit for commit in theirs if commit.commit.author in authors]
        if {commit.commit.author for commit in copies} != authors:
            return None
        patches, found = await at_once(together(map(self._patch, ours)), together(map(self._patch, copies)))
        wanted = set(patches)
        if not wanted <= set(found):
            return None
        return next((copy.sha for copy, patch in zip(copies, found, strict=True) if patch in wanted), None)

    async def _patch(self, commit: Commit) -> int:
        """A commit's changed lines and files, without their places and surroundings."""
        reply = await self._transport.read(f"{route(self._repo)}/git/commits/{commit.sha}.diff")
        binary = b"\nBinary files " in reply.body  # Then only the `index` line tells contents apart.
        kept = (b"+", b"-", b"diff ", b"new ", *([b"index "] if binary else []))
        return hash(
            (commit.commit.author, *(line for line in reply.body.split(b"\n") if line.startswith(kept)))
        )

    async def approve(self, request: MergeRequest) -> Write[object]:
        write = await self._submit({"event": "APPROVED", "commit_id": request.head})
        return write.because(_cause(write))

    async def withdraw(self, approval: Approval) -> Write[object]:
        """Dismissing is for administrators. Deleting takes a review's text along, and people's replies."""
        # Shown by test_deleting_a_review_takes_its_replies_and_dismissing_is_refused.
        write = await self._delete_if(int(approval.id), lambda r: not (r.body or r.comments_count))
        return write or await self._submit({"event": "REQUEST_CHANGES", "body": WITHDRAWN})

    async def _submit(self, review: dict[str, str]) -> Write[object]:
        return await self._transport.write("POST", f"{self._path}/reviews", review, shape=Row)

    async def merge(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        options: dict[str, str] = {"Do": method, "head_commit_id": request.head}
        if method == "squash":
            options["MergeMessageField"] = _trailer(request.head)
        write: Write[object] = await self._transport.write("POST", f"{self._path}/merge", options)
        return write.because(_cause(write))

    async def update(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        """Gitea takes no pin. A merge only adds to the branch, but its rebase ends in a plain forced push.

        https://github.com/go-gitea/gitea/blob/main/services/pull/update_rebase.go
        """
        if method == "rebase":
            detail = "The method `rebase` needs a rebase, and Gitea's could overwrite a push made meanwhile."
            return Write(Outcome.REJECTED, detail)
        return await self._transport.write("POST", f"{self._path}/update?style=merge")

    async def updated_from(self, request: MergeRequest, method: MergeMethod) -> str | None:
        commit = await find_commit(self._api, self._repo, request.head)
        return commit.parent_shas[0] if commit and len(commit.parent_shas) > 1 else None


def _cause(write: Write[object]) -> Cause | None:
    # Shown by test_the_pin_stops_a_merge_of_a_later_head and test_a_check_that_never_ends_is_a_conflict.
    if write.status == 409 and "head out of date" in write.detail:
        return Cause.MOVED
    passing = ("Please try again later", "merge push out of date")
    return Cause.CHECKING if any(words in write.detail for words in passing) else None
