"""The parts of Gitea's replies that are used. Go writes an empty list as null."""

from msgspec import Struct

from forgeonce.forges.adapter.comparing import Entry
from forgeonce.forges.records import User

Place = tuple[str | None, int | None]
"""A path and a line."""


class Row(Struct):
    id: int


class Account(Row):
    login: str

    def user(self) -> User:
        return User(str(self.id), self.login, machine=self.id < 0)  # Such as the account of Gitea Actions.


class Posted(Row):
    user: Account | None
    """May be null on what was imported from another forge, and on a request for a team's review."""

    @property
    def author(self) -> User:
        # Shown by test_comments_of_deleted_and_imported_authors_spoil_nothing.
        return self.user.user() if self.user else User("-1", "Ghost")


class Named(Row):
    name: str


class Version(Struct):
    version: str


class Permissions(Struct):
    push: bool = False


class Repo(Row):
    full_name: str
    description: str
    private: bool
    archived: bool
    default_branch: str
    permissions: Permissions | None = None

    @property
    def writable(self) -> bool:
        return bool(self.permissions and self.permissions.push)


class Side(Struct):
    # Shown by test_labels_and_a_deleted_fork.
    label: str
    """The branch's name, which `ref` stops giving once the branch is deleted."""
    sha: str
    repo_id: int
    repo: Repo | None = None


class Pull(Posted):
    number: int
    state: str
    base: Side
    head: Side
    merge_base: str
    mergeable: bool
    merged: bool
    updated_at: str
    title: str
    body: str = ""
    html_url: str = ""
    draft: bool = False
    labels: list[Named] | None = None
    merge_commit_sha: str | None = None
    additions: int | None = None
    changed_files: int | None = None

    @property
    def fork(self) -> bool:
        return self.head.repo_id != self.base.repo_id


class PullReview(Posted):
    state: str
    body: str
    commit_id: str
    stale: bool
    dismissed: bool
    comments_count: int
    submitted_at: str
    official: bool = False
    """Whether it counts towards the branch's required approvals."""


class Note(Posted, gc=False):
    """A comment, plain or inline."""

    body: str
    path: str = ""
    position: int = 0
    commit_id: str = ""
    """The commit that `git blame` gave for the line when the comment was made."""
    resolver: Account | None = None

    @property
    def place(self) -> Place:
        return self.path, self.position or None


class Event(Row):
    type: str
    review_id: int = 0


class Branch(Struct):
    user_can_merge: bool
    effective_branch_protection_name: str = ""
    required_approvals: int = 0
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None

    @property
    def required_checks(self) -> list[str]:
        """Patterns. A rule that names none requires every check."""
        # Shown by test_a_required_status_is_one_that_stops_a_merge.
        return (self.status_check_contexts or ["*"]) if self.enable_status_check else []


class CommitStatus(Row):
    context: str
    status: str
    description: str = ""
    target_url: str = ""
    creator: Account | None = None

    def is_by(self, user: User) -> bool:
        return self.creator is not None and str(self.creator.id) == user.id


class Protection(Struct):
    dismiss_stale_approvals: bool = False
    ignore_stale_approvals: bool = False


class Pointer(Struct):
    sha: str


class Ref(Struct):
    ref: str
    object: Pointer


class Signature(Struct, frozen=True):
    email: str
    date: str


class CommitText(Struct):
    message: str
    author: Signature


class Commit(Struct):
    sha: str
    commit: CommitText
    parents: list[Pointer] | None = None

    @property
    def parent_shas(self) -> list[str]:
        return [parent.sha for parent in self.parents or ()]


class Tree(Struct):
    total_count: int
    tree: list[Entry] | None = None


class Blob(Struct):
    content: bytes | None = None
