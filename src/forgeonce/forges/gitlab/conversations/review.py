"""A merge request's discussions.

Each thread is one write. Draft notes would save no request, and publishing them is neither atomic nor safe
to repeat: https://github.com/gitlabhq/gitlabhq/blob/master/app/services/draft_notes/publish_service.rb
"""

from collections.abc import Sequence

from forgeonce.forges.adapter import RequestPart, file_url
from forgeonce.forges.gitlab.api import GitLabApi, Pages
from forgeonce.forges.gitlab.conversations.discussions import Discussion, opening_comment
from forgeonce.forges.gitlab.conversations.predecessors import Predecessors
from forgeonce.forges.gitlab.conversations.request_diff import read_diff
from forgeonce.forges.gitlab.records import DiffRefs, Identified, RequestDetail, Role
from forgeonce.forges.gitlab.rights import read_role
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import HasPages, ResolvesOutdated, Review
from forgeonce.forges.records import Anchor, Comment, Diff, Draft, Listing, MergeRequest
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Cause, Outcome, Write
from forgeonce.urls import segment

MAX_NOTES = 5000
"""On one merge request. Replies and system notes count:
https://github.com/gitlabhq/gitlabhq/blob/master/app/models/note.rb"""
_LOW_ROLE = "Closed threads stay unresolved, because the bot lacks the Developer role in this project."


class _Created(Identified):
    """A note, or a discussion with its first note."""

    notes: tuple[Identified, ...] = ()


class _Request(MergeRequest, frozen=True, kw_only=True):
    diff_refs: DiffRefs
    """What a thread's position must quote."""


class GitLabReview(RequestPart[GitLabApi], Review, HasPages, ResolvesOutdated):
    """The `Review` of one merge request. The project's settings and the bot's role are read once."""

    def __init__(self, api: GitLabApi, repo: str, number: int) -> None:
        super().__init__(api, repo, number)
        self._discussions = Pages(api.transport, f"{self._path}/discussions", list[Discussion])
        self._settings = Once(lambda: api.settings(repo))
        self._may_resolve = Once(self._read_may_resolve)
        self._predecessors = Predecessors(api)
        self._at_cap = False

    async def request(self) -> MergeRequest:
        found = await self._transport.get(self._path, RequestDetail)
        refs = found.diff_refs or DiffRefs()
        source = found.source_project_id
        return _Request(
            project=str(found.target_project_id),
            repo=self._repo,
            number=found.iid,
            url=found.web_url,
            state="open" if found.state == "opened" or found.state == "locked" else found.state,
            draft=found.work_in_progress if found.draft is None else found.draft,
            fork=found.fork,
            author=found.author.user(),
            labels=found.labels,
            title=found.title,
            description=found.description or "",
            source_branch=found.source_branch,
            source_repo=(str(source) if source else None) if found.fork else self._repo,
            target_branch=found.target_branch,
            head=refs.head_sha or "",
            target_hint=refs.start_sha,
            diff_refs=refs,
        )

    async def diff(self) -> Diff:
        return await read_diff(self._api, self._repo, self._number)

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        discussions, allowed = await at_once(self._discussions.read(), self._may_resolve())
        automatic = await self.resolves_outdated()
        opened = {each.id: each for each in discussions if each.notes and not each.notes[0].system}
        comments = tuple(opening_comment(each, allowed, automatic) for each in opened.values())
        roots = [each.notes[0] for each in opened.values()]
        accounts = (account for root in roots for account in (root.author, root.resolved_by) if account)
        notes = len({note.id for each in discussions for note in each.notes}) + self._discussions.withheld
        return Listing(
            comments,
            cannot_resolve=None if allowed else _LOW_ROLE,
            predecessors=await self._predecessors.among(accounts),
            room=0 if self._at_cap else max(0, MAX_NOTES - notes),
        )

    async def _read_may_resolve(self) -> bool:
        role = await read_role(self._api, self._repo, await self._settings(), enough=Role.DEVELOPER)
        return role is None or role >= Role.DEVELOPER

    async def resolves_outdated(self) -> bool:
        return bool((await self._settings()).resolve_outdated_diff_discussions)

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        (draft,) = batch
        body: dict[str, object] = {"body": draft.body}
        refs = request.diff_refs if isinstance(request, _Request) else DiffRefs()
        if draft.anchor.line is not None and refs.base_sha and refs.start_sha:
            body["position"] = _position(draft.anchor, refs, request.head)
        write = await self._create("discussions", body)
        url = _note_url(request, write.value.notes[0].id) if write.value and write.value.notes else None
        return write.giving(url).because(Cause.BAD_ANCHOR if _bad_anchor(write) else None)

    def line_url(self, request: MergeRequest, path: str, line: int | None) -> str:
        project = request.url.rpartition("/merge_requests/")[0].removesuffix("/-")
        return file_url(f"{project}/-/blob/{request.head}", path, line, as_source="plain=1")

    def comment_url(self, request: MergeRequest, comment: Comment) -> str:
        return _note_url(request, comment.id)

    async def _create(self, kind: str, body: object) -> Write[_Created]:
        """Notes that the token cannot see count toward the cap too, so a refusal overrules the count."""
        write = await self._transport.write("POST", f"{self._path}/{kind}", body, shape=_Created)
        if write.reply and write.status == 400 and b"Maximum number of comments" in write.reply.body:
            self._at_cap = True
        return write

    async def create_comment(self, body: str) -> Write[object]:
        return await self._create("notes", {"body": body})

    async def edit(self, comment: Comment, body: str) -> Write[object]:
        path = f"{self._path}/notes/{comment.id}"
        return await self._transport.write("PUT", path, {"body": body}, shape=Identified)

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]:
        if comment.thread is None:
            return Write(Outcome.REJECTED, f"Comment {comment.id} is not a thread.")
        path = f"{self._path}/discussions/{segment(comment.thread)}"
        return await self._transport.write("PUT", path, {"resolved": resolved}, shape=Identified)


def _note_url(request: MergeRequest, note: int | str) -> str:
    return f"{request.url}#note_{note}"


def _position(anchor: Anchor, refs: DiffRefs, head: str) -> dict[str, object]:
    """An added line takes its new number alone, an unchanged one both numbers. Both paths are required."""
    return {
        "position_type": "text",
        "base_sha": refs.base_sha,
        "start_sha": refs.start_sha,
        "head_sha": head,
        "old_path": anchor.old_path,
        "new_path": anchor.path,
        "new_line": anchor.line,
        **({} if anchor.old_line is None else {"old_line": anchor.old_line}),
    }


def _bad_anchor(write: Write[object]) -> bool:
    said = write.reply.body if write.reply and write.status == 400 else b""
    return b"line_code" in said or b"position" in said
