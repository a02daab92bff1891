"""The records that cross between forgeonce and any forge. Ids are text, as markers need them."""

import re
from typing import Literal

from msgspec import Struct

from forgeonce.diff import FileDiff
from forgeonce.digest import digest


class Site(Struct, frozen=True):
    """One installation of a forge."""

    kind: str
    url: str
    """The root of its web pages, with any sub-path and no trailing slash."""


class Abilities(Struct, frozen=True, kw_only=True):
    """What differs between kinds of forge. What differs by server or token is on `Listing` and `Comment`."""

    request_name: Literal["merge request", "pull request"]
    body_limit: int
    """The most UTF-8 bytes in a comment."""
    suggestions: Literal["offset", "range", "none"]
    """`offset`: a `suggestion:-A+B` fence on one line. `range`: a bare one on the replaced lines."""
    off_the_diff: Literal["line", "changed_file", "request"] = "request"
    """What a thread about a line that the diff lacks can be put on, so that people can resolve it.

    Where that is `line`, no thread at all can be resolved unless it is on one.
    """


class User(Struct, frozen=True):
    id: str
    login: str
    machine: bool = False
    """The forge says that no person signs in to the account. Known only for `Forge.me`."""


class MergeRequest(Struct, frozen=True, kw_only=True):
    project: str
    """The forge's id of the target repository, which a rename does not change."""
    repo: str
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    draft: bool
    fork: bool
    author: User
    labels: tuple[str, ...]
    title: str = ""
    description: str = ""
    source_branch: str
    source_repo: str | None
    """Where the source branch lives, in a form that `Forge.branch` takes; null if that is gone."""
    target_branch: str
    head: str
    """Empty while the forge is still preparing the first diff."""
    target_hint: str | None = None
    """A commit that the target branch was at recently. Good for a guess, never for a decision."""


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

    Where a forge joins the comments on a line and has no threads, each submitted inline comment is one.
    """

    id: int
    author: str
    body: str
    thread: str | None = None
    """The handle for resolving; null for a plain comment."""
    handle: str = ""
    """The comment's second id, where a forge has one for editing in batches."""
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
    """Where a new thread goes, in the head's version of a file."""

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


class Approval(Struct, frozen=True, kw_only=True):
    """An approval that still stands: not dismissed, and not followed by its author's request for changes."""

    id: str
    user: User
    current: bool
    """The forge proves that it was given after the merge request's present head arrived."""


class Owners(Struct, frozen=True):
    """Logins and teams, of whose members so many must approve."""

    names: tuple[str, ...]
    needed: int = 1


class MergeState(Struct, frozen=True, kw_only=True):
    status: Literal["ready", "checking", "blocked", "merged"]
    """`checking`: ask again shortly. `ready`: worth one attempt. `merged`: also if only the base shows it."""
    reason: str = ""
    commit: str | None = None
    """The commit that the merge made, where the forge says."""
    missing_approvals: int = 0
    """When blocked by nothing else that can be seen: the fewest approvals to add, the bot's among them."""
    conflicts: bool = False

    @classmethod
    def awaiting(cls, approvals: int) -> "MergeState":
        reason = "The target branch requires more approvals."
        return cls(status="blocked", reason=reason, missing_approvals=approvals)


class JobIdentity(Struct, frozen=True, kw_only=True):
    """What a CI job's variables say of the job itself. A field is empty where they do not say."""

    name: str = ""
    """The same in every pipeline."""
    id: str = ""
    """Of this one execution of the job."""
    run: str = ""
    """The id of the pipeline or workflow run."""
    run_number: str = ""
    """The run's number as people see it, where that is not its id."""
    workflow: str = ""
    runner: str = ""
    url: str = ""
    """The page of the pipeline."""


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
        # It is the bot's, for another merge request with the same head.
        same_target = description.endswith(f" into {self._branch})")
        return (not passed and same_target) if self.passed else passed

    @property
    def _branch(self) -> str:
        """Forges limit a description's length, and some refuse certain characters."""
        return (
            self.target if re.fullmatch(r"[!-~]{1,30}", self.target) else digest("branch", self.target)[-12:]
        )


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
    internal: bool = False
    """Not private, and yet hidden from whoever is not signed in."""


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
