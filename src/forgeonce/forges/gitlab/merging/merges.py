"""Approvals and the merge. GitLab pins both to a head, but does not say which head an approval was for."""

from datetime import datetime
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError
from forgeonce.forges.adapter import RequestPart
from forgeonce.forges.gitlab.api import GitLabApi, project_path
from forgeonce.forges.gitlab.records import Account, RequestDetail
from forgeonce.forges.records import Approval, MergeRequest, MergeState, User
from forgeonce.model import MergeMethod
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Cause, Outcome, Write

_CHECKING = ("unchecked", "checking", "preparing", "approvals_syncing")
_OBSTACLES = {
    "ci_must_pass": "a pipeline must succeed first",
    "ci_still_running": "the pipeline is still running",
    "conflict": "the branches conflict",
    "discussions_not_resolved": "threads are unresolved",
    "draft_status": "it is a draft",
    "need_rebase": "it needs a rebase",
    "not_open": "it is not open",
    "requested_changes": "a reviewer has requested changes",
}
_VERDICTS = {"requested changes": "requested_changes", "approved this merge request": "approved"}
"""The reviewer's state that each system note records."""


class _Approver(Struct):
    user: Account
    approved_at: datetime | None = None


class _Approvals(Struct):
    approved_by: list[_Approver]
    merge_request_approvers_available: bool = False


class _Reviewer(Struct):
    user: Account
    state: str


class _Activity(Struct, gc=False):
    author: Account
    body: str
    system: bool


class _Version(Struct):
    id: int
    head_commit_sha: str | None
    base_commit_sha: str | None
    created_at: datetime


class _ApprovalSettings(Struct):
    reset_approvals_on_push: bool | None = None


class _Rule(Struct):
    approved: bool
    approvals_required: int
    approved_by: list[Account] = []
    eligible_approvers: list[Account] = []
    rule_type: str = "regular"
    contains_hidden_groups: bool = False

    def missing(self, bot: Account) -> int:
        """An approval that does not count for this rule comes on top of those that it lacks."""
        anyone = self.rule_type == "any_approver" or self.contains_hidden_groups
        counts = anyone or any(each.id == bot.id for each in self.eligible_approvers)
        return self.approvals_required - len(self.approved_by) + (not counts)


class _Rules(Struct):
    rules: list[_Rule]


class _Merged(Struct):
    state: str


class GitLabMerging(RequestPart[GitLabApi]):
    """The `Merging` of one merge request."""

    async def approvals(self, request: MergeRequest) -> tuple[Approval, ...]:
        approvers = (await self._transport.get(f"{self._path}/approvals", _Approvals)).approved_by
        if not approvers:
            return ()
        # Read second, so that the versions cover every push made before any of these approvals.
        versions = await self._api.pages(f"{self._path}/versions", list[_Version])
        return tuple(
            Approval(
                id=str(each.user.id),
                user=each.user.user(),
                current=_given_for(request.head, each.approved_at, versions),
            )
            for each in approvers
        )

    async def objectors(self, request: MergeRequest) -> tuple[User, ...]:
        """A request for changes stands until its author approves.

        A reviewer's state is lost when they are removed or asked again, which the merge request's author can
        do. The system note stays:
        https://github.com/gitlabhq/gitlabhq/blob/master/app/services/merge_requests/update_reviewer_state_service.rb
        https://github.com/agavra/tuicr/pull/421
        """
        params = {"activity_filter": "only_activity", "order_by": "created_at", "sort": "asc"}
        notes, reviewers = await at_once(
            self._api.pages(f"{self._path}/notes", list[_Activity], params),
            self._api.pages(f"{self._path}/reviewers", list[_Reviewer]),
        )
        verdicts = [(note.author, _VERDICTS.get(note.body)) for note in notes if note.system]
        verdicts += [(reviewer.user, reviewer.state) for reviewer in reviewers]
        standing: dict[int, User] = {}
        for account, verdict in verdicts:
            if verdict == "requested_changes":
                standing[account.id] = account.user()
            elif verdict == "approved":
                standing.pop(account.id, None)
        return tuple(standing.values())

    async def resets_approvals(self, request: MergeRequest) -> bool:
        untold = (401, 403, 404)
        settings, approvals = await at_once(
            self._transport.find(f"{project_path(self._repo)}/approvals", _ApprovalSettings, absent=untold),
            self._transport.find(f"{self._path}/approvals", _Approvals, absent=untold),
        )
        # Without a licence, the setting still reads as true and does nothing.
        licensed = approvals and approvals.merge_request_approvers_available
        return bool(licensed and settings and settings.reset_approvals_on_push)

    async def state(self, request: MergeRequest) -> MergeState:
        found = await self._transport.get(self._path, RequestDetail)
        status = found.detailed_merge_status
        if found.sha != request.head:
            return MergeState(status="blocked", reason=f"The head has moved to {found.sha}.")
        if found.state == "merged":
            commit = found.merge_commit_sha or found.squash_commit_sha or found.sha
            return MergeState(status="merged", commit=commit)
        if status is None:
            return MergeState(status="blocked", reason="This GitLab is too old to say whether it can merge.")
        if found.state == "locked" or status in _CHECKING:
            return MergeState(status="checking", reason="GitLab is still working out whether it can merge.")
        if status == "mergeable":
            return MergeState(status="ready")
        state = await self._unapproved(found) if status == "not_approved" else _blocked(status)
        return replace(state, conflicts=found.has_conflicts or status == "conflict")

    async def _unapproved(self, found: RequestDetail) -> MergeState:
        """GitLab names only the first check that fails, and looks at the pipeline last.

        https://github.com/gitlabhq/gitlabhq/blob/master/app/services/merge_requests/mergeability/detailed_merge_status_service.rb
        """
        if found.has_conflicts:
            return _blocked("conflict")
        if not found.blocking_discussions_resolved:
            return _blocked("discussions_not_resolved")
        settings, approval, bot = await at_once(
            self._api.settings(self._repo),
            self._transport.find(f"{self._path}/approval_state", _Rules, absent=(403, 404)),
            self._api.account(),
        )
        pipeline = found.head_pipeline.status if found.head_pipeline else None
        if settings.only_allow_merge_if_pipeline_succeeds and pipeline not in ("success", "skipped"):
            return _blocked("ci_still_running" if pipeline in ("pending", "running") else "ci_must_pass")
        rules = approval.rules if approval else []
        return MergeState.awaiting(max([1, *(rule.missing(bot) for rule in rules if not rule.approved)]))

    async def approve(self, request: MergeRequest) -> Write[object]:
        body = {"sha": request.head}
        write = await self._transport.write("POST", f"{self._path}/approve", body, shape=_Approvals)
        if write.status == 409:
            advice = "The head has moved, or the diff has changed, as it does with a new target branch."
            return replace(write, detail=f"{write.detail} {advice}", cause=Cause.MOVED)
        return await self._explain_401(write, "The bot may not approve this merge request, or has already.")

    async def withdraw(self, approval: Approval) -> Write[object]:
        return await self._transport.write("POST", f"{self._path}/unapprove", shape=_Approvals)

    async def merge(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        # Whether a merge commit is made is the project's setting, which no request overrides.
        if method == "rebase" and (await self._api.settings(self._repo)).merge_method != "ff":
            detail = "The method `rebase` needs the project's merge method to be 'Fast-forward merge'."
            return Write(Outcome.REJECTED, detail)
        # `squash` only switches on: the author's own choice to squash stands.
        body = {"sha": request.head, "squash": method == "squash"}
        write = await self._transport.write("PUT", f"{self._path}/merge", body, shape=_Merged)
        if write.value and write.value.state != "merged":
            return Write(Outcome.UNKNOWN, "GitLab accepted the merge, but has not made it yet.", write.reply)
        advice = (
            f"The bot may not merge into {request.target_branch}. Add it or its role to 'Allowed to merge'."
        )
        return await self._explain_401(write.because(Cause.MOVED if write.status == 409 else None), advice)

    async def update(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        """GitLab can only rebase, and takes no pin. It does so later, and only if the branch holds still.

        https://docs.gitlab.com/api/merge_requests/#rebase-a-merge-request
        """
        return await self._transport.write("PUT", f"{self._path}/rebase")

    async def updated_from(self, request: MergeRequest, method: MergeMethod) -> str | None:
        """A push that moves the merge base has taken the target in."""
        versions = await self._api.pages(f"{self._path}/versions", list[_Version])
        newest_first = sorted(versions, key=lambda version: -version.id)
        for version, earlier in pairwise(newest_first):
            if version.head_commit_sha == request.head != earlier.head_commit_sha:
                return earlier.head_commit_sha if earlier.base_commit_sha != version.base_commit_sha else None
        return None

    async def _explain_401(self, write: Write[object], advice: str) -> Write[object]:
        """To an approval or a merge, GitLab answers 401 also for a good token that lacks the right.

        https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/merge_request_approvals.rb
        https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/merge_requests.rb
        """
        if write.status != 401:
            return write
        try:
            await self._transport.read("user")
        except ForgeonceError as error:
            if error.code == "unauthorized":
                return write
        detail = f"{write.detail} {advice}"
        return replace(write, detail=detail, error=RejectedError("forbidden", detail))


def _blocked(status: str) -> MergeState:
    obstacle = _OBSTACLES.get(status, "a merge check fails")
    return MergeState(status="blocked", reason=f"GitLab will not merge: {obstacle} ({status}).")


def _given_for(head: str, approved_at: datetime | None, versions: list[_Version]) -> bool:
    """Whether the diff has been what it is now, at `head`, ever since the approval.

    Every push makes a version stamped with the server's clock, also one that brings back an older commit.
    Commit dates are the author's to choose, and the approval's system note is written later, by a background
    job, so neither proves anything. Where the server gives no time, only a diff that never changed does.
    """
    newest_first = sorted(versions, key=lambda version: -version.id)
    if not newest_first or newest_first[0].head_commit_sha != head:
        return False
    for version in newest_first:
        if (version.head_commit_sha, version.base_commit_sha) != (head, newest_first[0].base_commit_sha):
            return False
        if approved_at and version.created_at < approved_at:
            return True
    return True
