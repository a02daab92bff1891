"""The one interface that every forge implements, and the records that cross it.

Reads return a complete answer or raise: a failed page is never a shorter list. Writes never raise for the
forge's answer; they return a `Write`, and no adapter sends one twice. Ids are text, as markers need them.
"""

import re
from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from forgeonce.diff import FileDiff
from forgeonce.digest import digest
from forgeonce.model import ForgeKind, MergeMethod
from forgeonce.transport.client import Transport, Write


class Site(Struct, frozen=True):
    """One installation of a forge."""

    kind: ForgeKind
    url: str
    """The root of its web pages, with any sub-path and no trailing slash."""


class Abilities(Struct, frozen=True, kw_only=True):
    """What differs between kinds of forge. What differs by server or token is on `Listing` and `Comment`."""

    request_name: Literal["merge request", "pull request"]
    body_limit: int
    """The most UTF-8 bytes in a comment."""
    suggestions: Literal["offset", "range", "none"]
    """`offset`: a `suggestion:-A+B` fence on one line. `range`: a bare one on the replaced lines."""
    files_per_read: int = 1
    """How many paths to give `Forge.files` at a time."""


class User(Struct, frozen=True):
    id: str
    login: str
    machine: bool = False
    """The forge says that no person signs in to the account. Known only for `Forge.me`."""


class MergeRequest(Struct, frozen=True, kw_only=True):
    project: str
    """The numeric id of the target repository."""
    repo: str
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    draft: bool
    fork: bool
    author: User
    labels: tuple[str, ...]
    source_branch: str
    source_repo: str | None
    """Where the source branch lives, in a form that `Forge.branch` takes; null if that is gone."""
    target_branch: str
    head: str
    """Empty while the forge is still preparing the first diff."""
    target_hint: str | None = None
    """A commit that the target branch was at recently. Good for a guess, never for a decision."""
    diff_refs: tuple[str, str] | None = None
    """GitLab's `base_sha` and `start_sha`, which positions must quote."""


class Diff(Struct, frozen=True):
    files: tuple[FileDiff, ...]
    all_listed: bool = True
    """False if the forge left changed files out."""
    head: str | None = None
    """The commit that it ends at, where the forge says. A push can come between this read and another."""

    @property
    def complete(self) -> bool:
        return self.all_listed and all(file.hunks is not None for file in self.files)


class Comment(Struct, frozen=True, kw_only=True):
    """A published comment that opens a conversation, by anyone. Replies and system notes are left out.

    On Gitea, which merges comments on one line, every submitted inline comment is one.
    """

    id: int
    author: str
    body: str
    thread: str | None = None
    """The handle for resolving; null for a plain comment."""
    resolved: bool = False
    resolver: str | None = None
    """The id of who resolved it, where the forge says."""
    resolved_by_push: bool = False
    """The forge resolved it in the pusher's name, because the push outdated it."""
    can_resolve: bool = False
    """Whether this token can resolve and unresolve it without touching any other finding."""
    path: str | None = None
    line: int | None = None


class Pending(Struct, frozen=True, kw_only=True):
    """The bot's unsubmitted review, which would block the next one or be published by it."""

    id: int
    bodies: tuple[str, ...]
    machine: bool = False
    """The forge says that the account is no person's, so these are nobody's drafts."""


class Listing(Struct, frozen=True):
    comments: tuple[Comment, ...]
    pending: tuple[Pending, ...] = ()
    cannot_resolve: str | None = None
    """A permission that the token lacks for resolving, as a sentence for the operator."""
    predecessors: tuple[str, ...] = ()
    """The ids of authors that the forge proves to be earlier accounts of this same bot."""
    room: int | None = None
    """How many more comments the merge request can take, where the forge has a cap."""
    folded_lines: frozenset[tuple[str, int]] = frozenset()
    """By path and line, the places where a new thread would be hidden inside a resolved conversation."""


class Anchor(Struct, frozen=True, kw_only=True):
    """Where a new thread goes, in the head's version of a changed file."""

    path: str
    old_path: str
    line: int | None = None
    """Null asks for a thread that is on no line: on the file, or on the merge request."""
    old_line: int | None = None
    """The line's number in the base, unless it was added."""
    first_line: int | None = None
    """The start of a range that ends at `line`, within one hunk."""


class Draft(Struct, frozen=True):
    body: str
    anchor: Anchor


class Review(Protocol):
    """The conversation on one merge request."""

    async def request(self) -> MergeRequest:
        """Read afresh on each call."""

    async def diff(self) -> Diff:
        """Read afresh on each call, which may be made at the same time as `request`."""

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        """Read afresh: at least every comment by the bot and by the user ids in `authors`."""

    async def resolves_outdated(self) -> bool:
        """Whether the forge itself resolves threads that a push outdates, in the pusher's name."""

    def batches(self, drafts: Sequence[Draft]) -> list[list[Draft]]:
        """The same objects, grouped so that each group is one call of `create_threads`."""

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        """One write. Calls may overlap; an adapter queues them where its forge needs that."""

    def bad_anchor(self, write: Write[object]) -> bool:
        """Whether `create_threads` was rejected, with nothing stored, because of a position."""

    async def create_comment(self, body: str) -> Write[object]: ...

    async def edit(self, comment: Comment, body: str) -> Write[object]: ...

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]: ...

    async def discard(self, pending: Pending) -> Write[object]: ...


class Approval(Struct, frozen=True, kw_only=True):
    """An approval that still stands: not dismissed, and not followed by its author's request for changes."""

    id: str
    user: User
    current: bool
    """The forge proves that it was given after the merge request's present head arrived."""


class MergeState(Struct, frozen=True, kw_only=True):
    status: Literal["ready", "checking", "blocked", "merged"]
    """`checking`: ask again shortly. `ready`: worth one attempt. `merged`: also if only the base shows it."""
    reason: str = ""
    commit: str | None = None
    """The commit that the merge made, where the forge says."""
    missing_approvals: int = 0
    """When blocked by nothing else that can be seen: the fewest approvals to add, the bot's among them."""

    @classmethod
    def awaiting(cls, approvals: int) -> "MergeState":
        reason = "The target branch requires more approvals."
        return cls(status="blocked", reason=reason, missing_approvals=approvals)


class Merging(Protocol):
    """Approving and merging one merge request."""

    async def approvals(self, request: MergeRequest) -> tuple[Approval, ...]: ...

    async def objectors(self, request: MergeRequest) -> tuple[User, ...]:
        """The people whose request for changes stands, whether or not a branch rule makes it binding."""

    async def resets_approvals(self, request: MergeRequest) -> bool:
        """Whether the forge shows that a push voids approvals. Any doubt is false."""

    async def state(self, request: MergeRequest) -> MergeState:
        """Read afresh whether `request.head` can be, or has been, merged."""

    async def approve(self, request: MergeRequest) -> Write[object]:
        """Approve `request.head`. The caller has dealt with any pending review."""

    async def withdraw(self, approval: Approval) -> Write[object]: ...

    async def merge(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        """Merge now, pinned to `request.head`."""

    def refusal(self, write: Write[object]) -> Literal["moved", "checking", "blocked"]:
        """Why `approve` or `merge` was rejected. Only `checking` may pass by itself."""


class JobIdentity(Struct, frozen=True, kw_only=True):
    """What a CI job's variables say of the job itself. A field is empty where they do not say."""

    name: str = ""
    """The same in every pipeline: `CI_JOB_NAME`, `GITHUB_JOB`, or Woodpecker's workflow."""
    id: str = ""
    """`CI_JOB_ID`."""
    run: str = ""
    """The pipeline or workflow run: `CI_PIPELINE_ID`, `GITHUB_RUN_ID` or `CI_PIPELINE_NUMBER`."""
    run_number: str = ""
    """`GITHUB_RUN_NUMBER`."""
    workflow: str = ""
    """`GITHUB_WORKFLOW`."""
    runner: str = ""
    """`RUNNER_NAME`."""
    url: str = ""
    """The page of the pipeline: `CI_PIPELINE_URL`."""


class Check(Struct, frozen=True, kw_only=True):
    """The latest result of one CI job, check run or commit status."""

    name: str
    state: Literal["passed", "failed", "running"]
    """`passed` also if it was skipped, is optional, or may fail. `running` also if it has yet to start."""
    own: bool = False
    """It is the CI job that is asking."""
    by_bot: bool = False
    """It is a commit status that the bot's account set."""


class Status(Struct, frozen=True, kw_only=True):
    """A commit status in a final state. A pending one would stay for ever if the run were killed."""

    name: str
    passed: bool
    verdict: str
    """Plain ASCII, at most 80 characters."""
    number: int
    target: str
    """The merge request and the target branch that it is about. Others may have the same head."""

    @property
    def description(self) -> str:
        return f"{self.verdict} (request {self.number} into {self._branch})"

    def replaces(self, *, passed: bool, description: str, by_bot: bool) -> bool:
        """Whether to write it over the status of this name that the head shows.

        A pass never hides a failure that is someone else's, or that is about another target branch.
        """
        if not by_bot:
            return passed or not self.passed
        if f"(request {self.number} into " in description:
            return (passed, description) != (self.passed, self.description)
        return passed != self.passed and (passed or description.endswith(f" into {self._branch})"))

    @property
    def _branch(self) -> str:
        """Forges limit a description's length, and GitHub refuses some characters."""
        return (
            self.target if re.fullmatch(r"[!-~]{1,30}", self.target) else digest("branch", self.target)[-12:]
        )


class Statuses(Protocol):
    """The checks on a merge request's head, and the bot's own commit status among them."""

    async def checks(self, request: MergeRequest, asker: JobIdentity | None) -> tuple[Check, ...]:
        """Read afresh. Raises RejectedError, naming the permission, if the token may not see them all."""

    async def is_due(self, request: MergeRequest, status: Status) -> bool:
        """Read afresh whether to write this status: the head does not show it yet, and it can do no harm."""

    async def set(self, request: MergeRequest, status: Status) -> Write[object]:
        """One write, for a status that `is_due` has just found due."""

    async def is_required(self, request: MergeRequest, name: str) -> bool | None:
        """Whether a failed status of this name stops a person's merge. Null if the forge does not say."""


class PathChange(Struct, frozen=True, kw_only=True):
    old_path: str | None
    new_path: str | None
    regular: bool
    """Proved to be an ordinary file on each side that it has, with no change of mode, and not newly
    executable. Symlinks and submodules are not."""


class Comparison(Struct, frozen=True, kw_only=True):
    merge_base: str
    changes: tuple[PathChange, ...]
    """From the merge base to the head."""
    complete: bool
    """False if changes may be missing: the forge cut the list, or there are several merge bases."""
    rebases_as_shown: bool
    """Rebasing the head's commits onto the base would bring no other changes."""


class OpenRequest(Struct, frozen=True, kw_only=True):
    number: int
    head: str
    source_branch: str
    target_branch: str
    fork: bool
    updated: str
    """The forge's time of last change, good only for comparing with an earlier value."""


class Repository(Struct, frozen=True, kw_only=True):
    id: str
    path: str
    url: str
    description: str
    private: bool
    default_branch: str = ""
    """An empty repository has none, or names one that does not exist."""
    redirected: bool = False
    """The name asked for now leads elsewhere. The other fields may then be empty."""


class Hosting(Protocol):
    """Creating repositories."""

    def check_path(self, path: str) -> None:
        """Raise InputError for a name that the forge would refuse or silently rewrite."""

    async def find(self, path: str) -> Repository | None: ...

    async def owner(self, path: str) -> str:
        """A handle, for `create`, on the user, organisation or group that would own `path`."""

    async def create(self, owner: str, path: str, *, description: str, private: bool) -> Write[Repository]:
        """One write, which makes an empty repository."""

    def name_taken(self, write: Write[object]) -> bool: ...

    async def branch(self, path: str, name: str) -> str | None:
        """Like `Forge.branch`, and right also for an empty repository and just after its first push."""

    async def commit_message(self, path: str, sha: str) -> str | None:
        """Null if the repository lacks the commit."""

    async def descends(self, path: str, commit: str, ancestor: str) -> bool:
        """False also if the repository lacks `ancestor`."""

    async def git_authorization(self) -> str:
        """The value of the Authorization header for git over HTTP, at `{site.url}/{path}.git`."""


class Access(Struct, frozen=True, kw_only=True):
    """What the server and the token can do in one repository. Null means that the forge does not say."""

    version: str | None
    scopes: tuple[str, ...] | None
    can_comment: bool | None
    can_resolve: bool | None
    can_merge: bool | None
    default_branch: str
    advice: tuple[str, ...] = ()
    """How to mend each shortfall."""


class Forge(Protocol):
    """One account on one installation. `repo` is a repository's whole path, such as `acme/tools/shop`."""

    @property
    def site(self) -> Site: ...

    @property
    def abilities(self) -> Abilities: ...

    @property
    def transport(self) -> Transport: ...

    def review(self, repo: str, number: int) -> Review: ...

    def merging(self, repo: str, number: int) -> Merging: ...

    def statuses(self, repo: str, number: int) -> Statuses: ...

    def hosting(self) -> Hosting: ...

    async def me(self) -> User:
        """The bot. One request per forge object, however many callers ask at once."""

    async def user(self, login: str) -> User | None: ...

    async def teams(self, repo: str, user: User, named: Collection[str] | None = None) -> tuple[str, ...]:
        """The user's teams or groups under the repository's top-level owner, each as `owner/team`.

        The answer is proved for each team in `named`, or without `named` for every team there is. Raises
        where the token cannot see enough for that, since "not in the team" must never be a guess.
        """

    async def access(self, repo: str) -> Access: ...

    async def branch(self, repo: str, name: str) -> str | None:
        """The live tip of a branch, never of a tag with the same name."""

    async def commit(self, repo: str, ref: str) -> str | None:
        """The commit that a branch, tag or SHA names."""

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        """A file's bytes at a commit; null if it is not there."""

    async def files(self, repo: str, sha: str, paths: Sequence[str]) -> list[bytes | None]:
        """Like `file` for each ordinary file, in one request as far as the forge gives exact bytes so."""

    async def compare(self, repo: str, base: str, head: str) -> Comparison:
        """Changed paths between two commits, read by SHA alone."""

    async def open_requests(self, repo: str, branch: str | None = None) -> tuple[OpenRequest, ...]:
        """Open merge requests into `repo`: all, or those from a source branch of that name."""

    async def repositories(self) -> tuple[str, ...]:
        """Every repository that the account is a member of, or that its installation covers."""
