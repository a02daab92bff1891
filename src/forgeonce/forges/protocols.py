"""What a forge can do. `Forge` and `Review` are required, and are all that a review with no policy needs.

The rest is optional. An adapter declares each protocol that it implements among its base classes, and a
caller asks for one with `needs`.

Reads return a complete answer or raise: a failed page is never a shorter list. Writes never raise for the
forge's answer. They return a `Write`, and no adapter sends one twice. A rejected one has a `cause` only where
its method names one, and the forge's answer shows it.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar, runtime_checkable

from forgeonce.errors import InputError
from forgeonce.forges.records import (
    Abilities,
    Access,
    Approval,
    Check,
    Comment,
    Comparison,
    Diff,
    Draft,
    JobIdentity,
    Listing,
    MergeRequest,
    MergeState,
    OpenRequest,
    Pending,
    Repository,
    Site,
    Status,
    User,
)
from forgeonce.model import MergeMethod
from forgeonce.transport.outcomes import Limits, Write

if TYPE_CHECKING:
    from forgeonce.transport.client import Transport

P = TypeVar("P")


class Review(Protocol):
    """The conversation on one merge request."""

    async def request(self) -> MergeRequest:
        """Read afresh on each call."""

    async def diff(self) -> Diff:
        """Read afresh on each call, which may be made at the same time as `request`."""

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        """Read afresh: at least every comment by the bot and by the user ids in `authors`."""

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        """One write, whose `cause` may be BAD_ANCHOR. Calls may overlap, so an adapter may queue them.

        Its `value` may be the address of the page that shows the new threads.
        """

    async def create_comment(self, body: str) -> Write[object]: ...

    async def edit(self, comment: Comment, body: str) -> Write[object]: ...

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]: ...


class Forge(Protocol):
    """One account on one installation. `repo` is a repository's whole path, such as `acme/tools/shop`."""

    site: Site
    abilities: Abilities
    limits: Limits

    def review(self, repo: str, number: int) -> Review: ...

    async def me(self) -> User:
        """The bot. One request per forge object, however many callers ask at once."""

    async def branch(self, repo: str, name: str) -> str | None:
        """The live tip of a branch, never of a tag. Right also in an empty or just pushed repository."""

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        """A file's bytes at a commit; null if it is not there."""


def needs(protocol: type[P], forge: Forge) -> P:
    """The forge as one that implements an optional protocol, or an error that says that it does not."""
    if not isinstance(forge, protocol):
        raise InputError("unsupported", f"This is not supported on {forge.site.kind}: {protocol.__doc__}")
    return forge


class HttpForge(Forge, Protocol):
    """A forge that is reached over HTTP, as whoever opened it sees it."""

    transport: "Transport"


@runtime_checkable
class PostsInBatches(Protocol):
    """A `Review` that creates several threads in one write. Any other is given one at a time."""

    def batches(self, drafts: Sequence[Draft]) -> list[list[Draft]]:
        """The same objects, grouped so that each group is one call of `create_threads`."""


@runtime_checkable
class HasPages(Protocol):
    """A `Review` that knows the addresses of its web pages. It needs no request for them."""

    def line_url(self, request: MergeRequest, path: str, line: int | None) -> str:
        """A file as it is at `request.head`."""

    def comment_url(self, request: MergeRequest, comment: Comment) -> str: ...


@runtime_checkable
class KeepsDrafts(Protocol):
    """A `Review` whose listing can show a pending review."""

    async def discard(self, pending: Pending) -> Write[object]: ...


@runtime_checkable
class ResolvesOutdated(Protocol):
    """A `Review` on a forge that may resolve threads by itself."""

    async def resolves_outdated(self) -> bool:
        """Whether the forge itself resolves threads that a push outdates, in the pusher's name."""


@runtime_checkable
class ListsSparingly(Protocol):
    """A `Review` on a forge where other people's threads cost many requests to list.

    Those threads decide only where a new thread is hidden, and which of the bot's may be resolved.
    """

    def spare_others(self) -> None:
        """From now on, a listing may leave them out of account."""

    def include_others(self) -> bool:
        """Undo that, before creating or resolving a thread. True if the last listing left any out."""


@runtime_checkable
class ReadsInBatches(Protocol):
    """Reading many files in one request."""

    files_per_read: int

    async def exact_files(self, repo: str, sha: str, paths: Sequence[str]) -> Mapping[str, bytes | None]:
        """Those of the files that one request gives exact to the byte, with null for one proved missing.

        The rest are then read singly.
        """


@runtime_checkable
class History(Protocol):
    """Comparing commits, as a policy does."""

    async def commit(self, repo: str, ref: str) -> str | None:
        """The commit that a branch, tag or SHA names."""

    async def compare(self, repo: str, base: str, head: str) -> Comparison:
        """Changed paths between two commits, read by SHA alone."""

    async def merge_base(self, repo: str, base: str, head: str) -> str:
        """The one that `compare` gives, without the requests for the changed paths."""


@runtime_checkable
class Directory(Protocol):
    """Looking up people, rights, repositories and open merge requests."""

    async def user(self, login: str) -> User | None: ...

    async def teams(self, repo: str, user: User, named: Collection[str] | None = None) -> tuple[str, ...]:
        """The user's teams or groups under the repository's top-level owner, each as `owner/team`.

        The answer is proved for each team in `named`, or without `named` for every team there is. Raises
        where the token cannot see enough for that, since "not in the team" must never be a guess.
        """

    async def access(self, repo: str) -> Access: ...

    async def open_requests(self, repo: str, branch: str | None = None) -> tuple[OpenRequest, ...]:
        """Open merge requests into `repo`: all, or those from a source branch of that name."""

    async def repositories(self) -> tuple[str, ...]:
        """Every repository that the account is a member of, or has been granted."""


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
        """Approve `request.head`. The caller has dealt with any pending review. `cause`: as for `merge`."""

    async def withdraw(self, approval: Approval) -> Write[object]: ...

    async def merge(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        """Merge now, pinned to `request.head`. Its `cause` may be MOVED or CHECKING."""

    async def update(self, request: MergeRequest, method: MergeMethod) -> Write[object]:
        """Bring the branch up to date, in a way that `method` can merge and that never loses a push.

        It is pinned to `request.head` if the forge can do that, and may finish later. `cause` may be MOVED.
        """

    async def updated_from(self, request: MergeRequest, method: MergeMethod) -> str | None:
        """The head before this one, if an update may have made this one. Raises RejectedError if hidden."""


@runtime_checkable
class Merges(Protocol):
    """Approving and merging."""

    def merging(self, repo: str, number: int) -> Merging: ...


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


@runtime_checkable
class SetsStatuses(Protocol):
    """Reading checks and setting commit statuses."""

    def statuses(self, repo: str, number: int) -> Statuses: ...


class Hosting(Protocol):
    """Creating repositories."""

    def check_path(self, path: str) -> None:
        """Raise InputError for a name that the forge would refuse or silently rewrite."""

    async def find(self, path: str) -> Repository | None: ...

    async def owner(self, path: str) -> str:
        """A handle, for `create`, on the user, organisation or group that would own `path`."""

    async def create(
        self, owner: str, path: str, *, description: str, private: bool, internal: bool = False
    ) -> Write[Repository]:
        """One write, which makes an empty repository. Its `cause` may be NAME_TAKEN."""

    async def created_by_us(self, path: str) -> bool | None:
        """Whether the forge's own record says that the bot made the repository. Null if it has none yet."""

    async def commit_message(self, path: str, sha: str) -> str | None:
        """Null if the repository lacks the commit."""

    async def descends(self, path: str, commit: str, ancestor: str) -> bool:
        """False also if the repository lacks `ancestor`."""

    async def git_authorization(self) -> str:
        """The value of the Authorization header for git over HTTP, at `{site.url}/{path}.git`."""


@runtime_checkable
class Hosts(Protocol):
    """Creating repositories."""

    def hosting(self) -> Hosting: ...
