"""A merge request's diff and discussions.

Each thread is one write. Draft notes would save no request, and publishing them is neither atomic nor safe
to repeat.
"""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from forgeonce.diff import DiffError, FileDiff, Hunk, parse_hunks
from forgeonce.forges.base import Anchor, Comment, Diff, Draft, Listing, MergeRequest, Pending
from forgeonce.forges.gitlab.api import (
    ChangedFile,
    DiffRefs,
    Identified,
    Pages,
    RequestDetail,
    project_path,
    request_path,
)
from forgeonce.transport import Outcome, Transport, Write, segment


class _Position(Struct, gc=False):
    new_path: str | None = None
    new_line: int | None = None


class _Note(Struct, gc=False):
    id: int
    author: Identified
    body: str
    system: bool
    resolvable: bool = False
    resolved: bool | None = None
    position: _Position | None = None


class _Discussion(Struct, gc=False):
    id: str
    notes: list[_Note]


class _Patch(ChangedFile, gc=False):
    diff: str = ""
    too_large: bool | None = None
    collapsed: bool | None = None


class _Settings(Struct):
    resolve_outdated_diff_discussions: bool | None = None


class GitLabReview:
    def __init__(self, transport: Transport, repo: str, number: int) -> None:
        self._transport = transport
        self._repo = repo
        self._path = request_path(repo, number)
        self._discussions = Pages(transport, f"{self._path}/discussions", list[_Discussion])
        self._patches = Pages(transport, f"{self._path}/diffs", list[_Patch], {"per_page": 30})
        self._reading = asyncio.Lock()
        self._latest: RequestDetail | None = None

    async def request(self) -> MergeRequest:
        async with self._reading:
            found = self._latest = await self._transport.get(self._path, RequestDetail)
        refs = found.diff_refs or DiffRefs()
        source = found.source_project_id
        return MergeRequest(
            project=str(found.target_project_id),
            repo=self._repo,
            number=found.iid,
            url=found.web_url,
            state="open" if found.state == "opened" or found.state == "locked" else found.state,
            draft=found.draft,
            fork=found.fork,
            author=found.author.user(),
            labels=found.labels,
            source_branch=found.source_branch,
            source_repo=(str(source) if source else None) if found.fork else self._repo,
            target_branch=found.target_branch,
            head=refs.head_sha or "",
            target_hint=refs.start_sha,
            diff_refs=(refs.base_sha, refs.start_sha) if refs.base_sha and refs.start_sha else None,
        )

    async def diff(self) -> Diff:
        # Only the merge request says whether files were left out. A `request` made meanwhile serves for that.
        self._latest = None
        patches = await self._patches.read()
        async with self._reading:
            found = self._latest or await self._transport.get(self._path, RequestDetail)
        files = tuple(FileDiff(*patch.paths, _hunks(patch)) for patch in patches)
        # The count is "1000+" for a cut diff, and null for one that is empty or not made yet.
        counted = found.diff_refs is not None and (found.changes_count or "0") == str(len(files))
        return Diff(files, all_listed=counted)

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        discussions = await self._discussions.read()
        comments = {
            each.id: _comment(each) for each in discussions if each.notes and not each.notes[0].system
        }
        return Listing(tuple(comments.values()))

    async def resolves_outdated(self) -> bool:
        settings = await self._transport.get(project_path(self._repo), _Settings)
        return bool(settings.resolve_outdated_diff_discussions)

    def batches(self, drafts: Sequence[Draft]) -> list[list[Draft]]:
        return [[draft] for draft in drafts]

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        (draft,) = batch
        body: dict[str, object] = {"body": draft.body}
        if draft.anchor.line is not None and request.diff_refs:
            body["position"] = _position(draft.anchor, *request.diff_refs, request.head)
        return await self._transport.write("POST", f"{self._path}/discussions", body, shape=Identified)

    def bad_anchor(self, write: Write[object]) -> bool:
        said = write.reply.body if write.reply and write.status == 400 else b""
        return b"line_code" in said or b"position" in said

    async def create_comment(self, body: str) -> Write[object]:
        return await self._transport.write("POST", f"{self._path}/notes", {"body": body}, shape=Identified)

    async def edit(self, comment: Comment, body: str) -> Write[object]:
        path = f"{self._path}/notes/{comment.id}"
        return await self._transport.write("PUT", path, {"body": body}, shape=Identified)

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]:
        if comment.thread is None:
            return Write(Outcome.REJECTED, f"Comment {comment.id} is not a thread.")
        path = f"{self._path}/discussions/{segment(comment.thread)}"
        return await self._transport.write("PUT", path, {"resolved": resolved}, shape=Identified)

    async def discard(self, pending: Pending) -> Write[object]:
        return Write(Outcome.REJECTED, "Draft notes on GitLab block nothing, and are left alone.")


def _comment(discussion: _Discussion) -> Comment:
    """Only the first note tells the state: a reply in a resolved thread is born resolved by its author."""
    root = discussion.notes[0]
    position = root.position or _Position()
    return Comment(
        id=root.id,
        author=str(root.author.id),
        body=root.body,
        thread=discussion.id if root.resolvable else None,
        resolved=bool(root.resolved),
        can_resolve=root.resolvable,
        path=position.new_path,
        line=position.new_line,
    )


def _position(anchor: Anchor, base: str, start: str, head: str) -> dict[str, object]:
    """An added line takes its new number alone, an unchanged one both numbers. Both paths are required."""
    return {
        "position_type": "text",
        "base_sha": base,
        "start_sha": start,
        "head_sha": head,
        "old_path": anchor.old_path,
        "new_path": anchor.path,
        "new_line": anchor.line,
        **({} if anchor.old_line is None else {"old_line": anchor.old_line}),
    }


def _hunks(patch: _Patch) -> tuple[Hunk, ...] | None:
    if not patch.diff and (patch.too_large is not False or patch.collapsed):
        return None
    try:
        return parse_hunks(patch.diff)
    except DiffError:
        return None
