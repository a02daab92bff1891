"""Addresses, listings and records that several parts of the adapter use."""

from itertools import pairwise
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from forgeonce.errors import UnverifiedError
from forgeonce.forges.paging import all_pages
from forgeonce.forges.records import User
from forgeonce.transport.client import Params, Transport
from forgeonce.transport.outcomes import Outcome, Write, failure
from forgeonce.urls import segment

T = TypeVar("T")
GUEST, REPORTER, DEVELOPER, MAINTAINER = 10, 20, 30, 40
_READINGS = 4


class Identified(Struct, gc=False):
    id: int | str


class Account(Struct, gc=False):
    id: int
    username: str
    bot: bool = False
    is_admin: bool = False

    def user(self) -> User:
        return User(str(self.id), self.username, self.bot)


class Commit(Struct):
    id: str
    message: str = ""
    parent_ids: tuple[str, ...] = ()


class _Branch(Struct):
    commit: Commit


class _Role(Struct):
    access_level: int


class Member(Struct):
    id: int
    access_level: int
    membership_state: str = "active"
    member_role: Identified | None = None
    """A custom role, which adds rights to the level."""


class Settings(Struct):
    """A project, as the token sees it."""

    permissions: dict[str, _Role | None] = {}
    default_branch: str | None = None
    merge_method: str | None = None
    resolve_outdated_diff_discussions: bool | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None

    @property
    def least_role(self) -> int | None:
        """A role that comes by an invited group is left out, and an administrator needs none.

        https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/entities/project_with_access.rb
        """
        return max((role.access_level for role in self.permissions.values() if role), default=None)


class DiffRefs(Struct):
    base_sha: str | None = None
    start_sha: str | None = None
    head_sha: str | None = None


class RequestRow(Struct, kw_only=True):
    iid: int
    state: Literal["opened", "locked", "merged", "closed"]
    sha: str | None
    source_branch: str
    target_branch: str
    source_project_id: int | None
    target_project_id: int
    updated_at: str

    @property
    def fork(self) -> bool:
        return self.source_project_id != self.target_project_id


class Pipeline(Struct, frozen=True):
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    source: str | None = None

    @property
    def for_request(self) -> bool:
        return self.source == "merge_request_event"


class _HeadPipeline(Struct):
    """It can be that of an earlier commit."""

    id: int
    status: str


class RequestDetail(RequestRow, kw_only=True):
    web_url: str
    author: Account
    labels: tuple[str, ...]
    draft: bool | None = None
    work_in_progress: bool = True
    """The older name of `draft`."""
    detailed_merge_status: str | None = None
    diff_refs: DiffRefs | None = None
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    head_pipeline: _HeadPipeline | None = None
    has_conflicts: bool = False
    blocking_discussions_resolved: bool = True


class ChangedFile(Struct, gc=False):
    old_path: str
    new_path: str
    new_file: bool
    deleted_file: bool
    a_mode: str | None = None
    b_mode: str | None = None

    @property
    def paths(self) -> tuple[str | None, str | None]:
        """GitLab names both sides even where one does not exist."""
        return None if self.new_file else self.old_path, None if self.deleted_file else self.new_path


def project_path(repo: str) -> str:
    return f"projects/{segment(repo)}"


def group_path(group: str) -> str:
    return f"groups/{segment(group)}"


def request_path(repo: str, number: int) -> str:
    return f"{project_path(repo)}/merge_requests/{number}"


async def read_member(transport: Transport, path: str, account: Account) -> Member | None:
    """The account's highest role in a project or group, however it comes. Null if none is shown."""
    reply = await transport.read(f"{path}/members/all/{account.id}", accept=(403, 404))
    return reply.decode(Member) if reply.status == 200 else None


async def read_branch(transport: Transport, repo: str, name: str) -> str | None:
    found = await transport.find(f"{project_path(repo)}/repository/branches/{segment(name)}", _Branch)
    return found.commit.id if found else None


async def read_commit(transport: Transport, repo: str, ref: str) -> Commit | None:
    path = f"{project_path(repo)}/repository/commits/{segment(ref)}"
    return await transport.find(path, Commit, {"stats": "false"})


def merge_base_path(repo: str, one: str, other: str) -> str:
    return f"{project_path(repo)}/repository/merge_base?refs[]={segment(one)}&refs[]={segment(other)}"


async def read_file(transport: Transport, repo: str, sha: str, path: str) -> bytes | None:
    address = f"{project_path(repo)}/repository/files/{segment(path)}/raw"
    reply = await transport.read(address, {"ref": sha}, accept=(404,))
    if reply.status != 404:
        return reply.body
    if b"404 File Not Found" in reply.body:
        return None
    # A missing project or commit, or a proxy that mangles %2F, must not read as "no such file".
    raise failure(Write(Outcome.REJECTED, f"{reply.request} answered 404 for commit {sha}.", reply))


class Pages(Generic[T]):
    """A listing, oldest first, that is paged by offset. A later reading asks for all known pages at once.

    A deletion between two pages' reads moves a row onto the page already read. The later page then reports
    a smaller total than the one before it, and the listing is read again. Rows can repeat, too.

    Rows that the token may not read are dropped after paging, so a short page is not the end:
    https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/discussions.rb
    """

    def __init__(
        self, transport: Transport, path: str, shape: type[list[T]], params: Params | None = None
    ) -> None:
        self._transport = transport
        self._path = path
        self._shape = shape
        self._params = {"per_page": 100, **(params or {})}
        self._expected = 1
        self.withheld = 0
        """How many rows GitLab counted in the last reading, and did not show."""

    async def read(self) -> list[T]:
        totals: dict[int, int] = {}

        async def page(number: int) -> tuple[list[T], int]:
            reply = await self._transport.read(self._path, {**self._params, "page": number})
            total, last, following = (
                int(value) if (value := reply.headers.get(name, "")).isdecimal() else None
                for name in ("x-total", "x-total-pages", "x-next-page")
            )
            if total is not None:
                totals[number] = total
            self._expected = last or max(self._expected, following or 0)
            return reply.decode(self._shape), max(last or 0, following or 0)

        for _ in range(_READINGS):
            totals.clear()
            rows = await all_pages(page, expected=self._expected)
            if all(totals[earlier] <= totals[later] for earlier, later in pairwise(sorted(totals))):
                self.withheld = max(0, max(totals.values(), default=0) - len(rows))
                return rows
        raise UnverifiedError("listing_unstable", f"{self._path} kept changing while it was being read.")
