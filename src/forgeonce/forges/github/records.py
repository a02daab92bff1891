"""The parts of replies that several modules read."""

from typing import Generic, TypeVar

from msgspec import Struct, field

from forgeonce.forges.records import User

T = TypeVar("T")


class PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None
    has_previous_page: bool = False
    start_cursor: str | None = None


class Page(Struct, Generic[T], rename="camel"):
    """A part of a GraphQL connection that is read to its end."""

    page_info: PageInfo
    nodes: list[T]


class Nodes(Struct, Generic[T], rename="camel"):
    """The start of a GraphQL connection."""

    nodes: list[T]
    total_count: int = 0


class Actor(Struct, rename="camel"):
    """An account in GraphQL."""

    kind: str = field(name="__typename", default="User")
    database_id: int | None = None

    @property
    def id(self) -> str:
        return str(self.database_id or "")


class Created(Struct):
    id: int


class Sha(Struct):
    sha: str


class Ref(Struct):
    object: Sha


class Account(Struct):
    id: int
    login: str
    type: str = "User"

    @property
    def user(self) -> User:
        return User(str(self.id), self.login)


class Permissions(Struct):
    push: bool = False
    admin: bool = False


class Repo(Struct):
    id: int
    full_name: str
    html_url: str
    private: bool
    description: str | None = None
    default_branch: str = ""
    permissions: Permissions | None = None


class Side(Struct):
    ref: str
    sha: str
    repo: Repo | None
    """Null once a fork is deleted."""


class Base(Struct):
    ref: str
    sha: str
    """Neither the branch's tip nor the merge base: https://github.com/github/docs/issues/431"""
    repo: Repo


class Label(Struct):
    name: str


class ListedPull(Struct):
    number: int
    head: Side
    base: Base
    updated_at: str

    @property
    def fork(self) -> bool:
        return self.head.repo is None or self.head.repo.id != self.base.repo.id


class Pull(ListedPull):
    html_url: str
    state: str
    merged: bool
    user: Account | None
    labels: list[Label]
    mergeable: bool | None
    mergeable_state: str
    changed_files: int
    additions: int
    deletions: int
    title: str
    body: str | None = None
    draft: bool = False
    merge_commit_sha: str | None = None
    """A test merge, until the pull request is merged."""


class ChangedFile(Struct):
    filename: str
    status: str
    changes: int
    previous_filename: str | None = None
    patch: str | None = None
    contents_url: str | None = None

    @property
    def commit(self) -> str | None:
        """The head that the listing was made from. A removed file's address names the base instead."""
        _, named, ref = (self.contents_url or "").rpartition("?ref=")
        return ref if named and self.status != "removed" else None

    @property
    def old_path(self) -> str | None:
        return None if self.status in ("added", "copied") else self.previous_filename or self.filename

    @property
    def new_path(self) -> str | None:
        return None if self.status == "removed" else self.filename


class Commit(Sha):
    parents: list[Sha]


class Compared(Struct):
    status: str
    ahead_by: int
    commits: list[Commit]
    merge_base_commit: Sha
    files: list[ChangedFile] = []
