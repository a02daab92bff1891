"""The conversation on a pull request.

Gitea adds a review's comments one by one to the account's pending review, and submits that last. So a review
that fails leaves drafts behind, the next one publishes them, and two at once mix their comments.
See CreatePullReview in https://github.com/go-gitea/gitea/blob/main/routers/api/v1/repo/pull_review.go.
Shown by test_a_review_that_fails_midway_is_not_published_by_the_next.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.diff import DiffError, FileDiff, parse_diff
from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.adapter import REVIEW_BODY, file_url
from forgeonce.forges.gitea.api import GiteaApi, PullApi, route, while_lagging
from forgeonce.forges.gitea.conversations.long_lines import LongLines
from forgeonce.forges.gitea.conversations.review_comments import ReviewComments
from forgeonce.forges.gitea.history import count_beyond
from forgeonce.forges.gitea.records import Note, Place, Pull, PullReview, Row
from forgeonce.forges.paging import read_files
from forgeonce.forges.protocols import Forge, HasPages, KeepsDrafts, ListsSparingly, PostsInBatches, Review
from forgeonce.forges.records import Anchor, Comment, Diff, Draft, Listing, MergeRequest, Pending
from forgeonce.tasks import at_once, together
from forgeonce.transport.outcomes import Cause, Outcome, Write
from forgeonce.urls import segments

# https://github.com/go-gitea/gitea/blob/main/services/pull/review.go
REVIEW_SIZE = 50
"""Each comment costs the server a `git blame`, and a gateway that gives up stops the review halfway."""
NEEDS_WRITE = "Resolving conversations needs write access to the repository, which the bot's account lacks."


def _folded_lines(notes: Sequence[Note]) -> frozenset[tuple[str, int]]:
    """Where the Files tab would hide a new comment, given everyone's comments in order.

    The tab joins the comments on a line number, whatever the line now holds, and folds them if the first is
    resolved. A reader may hide outdated comments, and then the first since the line's blame changed decides.
    Shown by test_the_first_comment_that_the_page_shows_decides, and the tests beside it.
    """
    first: dict[Place, Note] = {}
    first_current: dict[Place, Note] = {}
    for note in notes:
        first.setdefault(note.place, note)
        if first_current.setdefault(note.place, note).commit_id != note.commit_id:
            first_current[note.place] = note
    deciding = (*first.values(), *first_current.values())
    return frozenset((note.path, note.position) for note in deciding if note.resolver and note.position)


class _Created(Row):
    html_url: str = ""


class _Settled(Struct):
    pull: Pull
    head: str
    waited: bool


class GiteaReview(PullApi, Review, HasPages, PostsInBatches, KeepsDrafts, ListsSparingly):
    """The `Review` of one pull request. From its last listing it knows which comments share a line."""

    def __init__(self, api: GiteaApi, repo: str, number: int, *, files_from: Forge) -> None:
        super().__init__(api, repo, number)
        self._files_from = files_from
        self._reading, self._writing = asyncio.Lock(), asyncio.Lock()
        self._latest: _Settled | None = None
        self._first_on_line: dict[Place, int] = {}
        self._joined: set[Place] = set()  # Lines that have a comment after their first.
        self._may_have_leftovers = False
        self._published = ReviewComments(api, repo, number)
        self._long_lines = LongLines()

    async def _settled(self) -> _Settled:
        """The pull, its head once that has caught up with the branch, and whether that took a wait.

        Callers that overlap share one reading.
        """
        seen = self._latest
        async with self._reading:
            if self._latest is seen:
                async for turn in while_lagging():
                    pull, head = await self._read()
                    latest = _Settled(pull, head, waited=turn > 0)
                    if pull.state != "open" or pull.head.sha in (head, ""):
                        break
                self._latest = latest
            assert self._latest
            return self._latest

    async def request(self) -> MergeRequest:
        settled = await self._settled()
        pull = settled.pull
        return MergeRequest(
            project=str(pull.base.repo_id),
            repo=self._repo,
            number=self._number,
            url=f"{self._api.site.url}/{segments(self._repo)}/pulls/{self._number}",
            state="merged" if pull.merged else "open" if pull.state == "open" else "closed",
            draft=pull.draft,
            fork=pull.fork,
            author=pull.author,
            labels=tuple(label.name for label in pull.labels or ()),
            title=pull.title,
            description=pull.body,
            source_branch=pull.head.label,
            source_repo=pull.head.repo.full_name if pull.head.repo else None,
            target_branch=pull.base.label,
            head=settled.head,
            target_hint=pull.base.sha or None,
        )

    async def diff(self) -> Diff:
        """Gitea diffs a stored merge base and a stored head. A push updates the head first.

        The diff does not name its head, so that is read after it, which shows a push that came meanwhile.
        """
        # Shown by test_head_and_diff_agree_while_gitea_takes_in_a_push.
        settled, files = await at_once(self._settled(), self._files())
        settled, head = await at_once(self._with_its_merge_base(settled), self._head())
        added = sum(line[0] == "+" for file in files for hunk in file.hunks or () for line in hunk.lines)
        if settled.waited or settled.pull.additions not in (added, None):
            files, head = await self._files(), await self._head()
        self._long_lines = LongLines(files)
        # The diff is streamed, so a git that dies midway still answers 200.
        return Diff(tuple(files), all_listed=len(files) >= (settled.pull.changed_files or 0), head=head)

    async def _with_its_merge_base(self, settled: _Settled) -> _Settled:
        async for turn in while_lagging():
            if turn:
                settled = replace(await self._settled(), waited=True)
            if await self._has_merge_base(settled.pull, settled.head):
                break
        return settled

    async def _files(self) -> list[FileDiff]:
        reply = await self._transport.read(f"{self._path}.diff")
        try:
            return parse_diff(reply.body.decode(errors="replace"))
        except DiffError as error:
            raise UnverifiedError("bad_reply", f"{reply.request} gave a broken diff: {error}.") from None

    async def _has_merge_base(self, pull: Pull, head: str) -> bool:
        """Whether the stored merge base is that of this head. A rebase leaves it behind for a moment."""
        bases = (pull.merge_base, pull.base.sha)
        if pull.state != "open" or not all((head, *bases)) or pull.merge_base == pull.base.sha:
            return True
        stored, live = await together(count_beyond(self._api, self._repo, head, base) for base in bases)
        return stored == live or not live

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        plain, inline = await at_once(self._api.rows(f"{self._issue}/comments", Note), self._inline(authors))
        comments = [Comment(id=note.id, author=note.author.id, body=note.body) for note in plain]
        self._may_have_leftovers = False
        ordered = sorted([*comments, *inline.comments], key=lambda comment: comment.id)
        return replace(inline, comments=tuple(ordered))

    def spare_others(self) -> None:
        self._published.sparing = True

    def include_others(self) -> bool:
        self._published.sparing = False
        return self._published.spared

    async def _inline(self, authors: Sequence[str]) -> Listing:
        # A review that this run has posted will need the server's version, so that is asked for now.
        me, reviews, (early, _) = await at_once(
            self._api.me(),
            self._reviews(),
            at_once(self._published.read_known(), self._may_resolve(needed=bool(self._published.known))),
        )
        ours = {me.id, *authors}
        published = [review for review in reviews if review.state != "PENDING" and review.comments_count]
        # An administrator sees everyone's drafts.
        # Shown by test_other_peoples_drafts_are_never_ours.
        drafts = [review for review in reviews if review.state == "PENDING" and review.author.id == me.id]
        notes, pending, writable = await at_once(
            self._published.openers(published, ours, early),
            together(map(self._pending, drafts)),
            self._may_resolve(needed=any(review.author.id in ours for review in published)),
        )
        threads = self._threads(notes, ours, can_resolve=bool(writable))
        shortfall = NEEDS_WRITE if writable is False else None
        return Listing(threads, tuple(filter(None, pending)), shortfall, folded_lines=_folded_lines(notes))

    async def _pending(self, review: PullReview) -> Pending | None:
        notes = await self._transport.find(f"{self._path}/reviews/{review.id}/comments", list[Note])
        if notes is None:  # Another run has just discarded it.
            return None
        # The API makes no pending review without a body, so the comments say whose it is.
        bodies = [note.body for note in sorted(notes, key=lambda note: note.id)] or [review.body]
        return Pending(id=review.id, bodies=tuple(filter(None, bodies)), machine=review.author.machine)

    async def _may_resolve(self, *, needed: bool) -> bool | None:
        """Whether the account has the right. Null if there is nothing to resolve, or no API for it."""
        if not (needed and await self._api.resolves()):
            return None
        repo = (self._latest or await self._settled()).pull.base.repo
        return bool(repo and repo.writable)

    def batches(self, drafts: Sequence[Draft]) -> list[list[Draft]]:
        """A review has one conversation per line, so the nth draft on a line goes in an nth round."""
        # Shown by test_findings_on_one_line_get_a_review_each_and_resolve_apart.
        rounds: dict[int, list[Draft]] = {}
        taken: Counter[Place] = Counter()
        alone: list[list[Draft]] = []
        for draft in drafts:
            if draft.anchor.line is None or self._long_lines.hide(draft.anchor):
                alone.append([draft])
            else:
                place = draft.anchor.path, draft.anchor.line
                rounds.setdefault(taken[place], []).append(draft)
                taken[place] += 1
        reviews = [
            one[at : at + REVIEW_SIZE] for one in rounds.values() for at in range(0, len(one), REVIEW_SIZE)
        ]
        return reviews + alone

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        if batch[0].anchor.line is None:  # Gitea has no thread without a line.
            return await self.create_comment(batch[0].body)
        comments = [{"path": d.anchor.path, "new_position": d.anchor.line, "body": d.body} for d in batch]
        # Without a body, a review whose comments a racing one has taken is answered with a 500.
        review = {"event": "COMMENT", "body": REVIEW_BODY, "commit_id": request.head, "comments": comments}
        async with self._writing:
            if refusal := await self._check_anchors(request.head, [draft.anchor for draft in batch]):
                return refusal
            if self._may_have_leftovers:
                return Write(
                    Outcome.NOT_SENT, "An earlier review failed, and this one would publish its drafts."
                )
            self._may_have_leftovers = True
            self._joined.update((draft.anchor.path, draft.anchor.line) for draft in batch)
            write = await self._write("POST", f"{self._path}/reviews", review)
            self._may_have_leftovers = not write.applied
            if write.applied and write.reply:
                self._published.known.append(write.reply.decode(Row).id)
            return write

    async def _check_anchors(self, head: str, anchors: Sequence[Anchor]) -> Write[object] | None:
        """Why a review with these must not be sent, if it must not."""
        renamed = self._long_lines.unread(anchors)
        try:
            contents = await read_files(self._files_from, self._repo, head, renamed)
        except ForgeonceError as error:
            return Write(Outcome.NOT_SENT, error.detail)
        for path, content in zip(renamed, contents, strict=True):
            self._long_lines.take(path, content or b"")
        if any(map(self._long_lines.hide, anchors)):
            detail = "Gitea cannot comment past a line of 64 KiB in a file's diff."
            return Write(Outcome.REJECTED, detail, cause=Cause.BAD_ANCHOR)
        # Gitea accepts any other line of any file. Shown by test_a_bad_anchor_is_accepted_or_stores_nothing.
        return None

    async def create_comment(self, body: str) -> Write[object]:
        return await self._write("POST", f"{self._issue}/comments", {"body": body})

    async def _write(self, method: str, path: str, body: object) -> Write[str]:
        """Gives the comment's address."""
        self._published.note_write()
        write = await self._transport.write(method, path, body, shape=_Created)
        return write.giving(write.value.html_url if write.value else None)

    def line_url(self, request: MergeRequest, path: str, line: int | None) -> str:
        tree = f"{self._page(request).rpartition('/pulls/')[0]}/src/commit/{request.head}"
        return file_url(tree, path, line, as_source="display=source")

    def comment_url(self, request: MergeRequest, comment: Comment) -> str:
        return f"{self._page(request)}#issuecomment-{comment.id}"

    def _page(self, request: MergeRequest) -> str:
        """A runner may reach the server under a name that readers cannot."""
        return (self._latest and self._latest.pull.html_url) or request.url

    async def edit(self, comment: Comment, body: str) -> Write[object]:
        path = f"{route(self._repo)}/issues/comments/{comment.id}"
        self._published.note_write(comment.id)
        return await self._write("PATCH", path, {"body": body})

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]:
        if resolved and self._folds(comment.id, (comment.path, comment.line)):
            return Write(Outcome.NOT_SENT, "Resolving would fold away a new finding on the same line.")
        self._published.note_write(comment.id)
        action = "resolve" if resolved else "unresolve"
        return await self._transport.write(
            "POST", f"{route(self._repo)}/pulls/comments/{comment.id}/{action}"
        )

    async def discard(self, pending: Pending) -> Write[object]:
        write = await self._delete_if(pending.id, lambda review: review.state == "PENDING")
        return write or Write(
            Outcome.NOT_SENT, f"Review {pending.id} has been submitted since it was listed."
        )

    def _threads(
        self, notes: Sequence[Note], ours: Collection[str], can_resolve: bool
    ) -> tuple[Comment, ...]:
        """The Files tab joins a line's comments across reviews, and folds them all with the first."""
        # Shown by test_resolving_would_fold_a_persons_later_comment_so_it_is_not_offered.
        first: dict[Place, int] = {}
        joined: set[Place] = set()
        for note in notes:
            if note.place in first:
                joined.add(note.place)
            elif note.author.id in ours:
                first[note.place] = note.id
        self._first_on_line, self._joined = first, joined
        return tuple(
            Comment(
                id=note.id,
                author=note.author.id,
                body=note.body,
                thread=str(note.id),
                resolved=note.resolver is not None,
                resolver=str(note.resolver.id) if note.resolver else None,
                can_resolve=can_resolve and not (note.resolver is None and self._folds(note.id, note.place)),
                path=note.path,
                line=note.position or None,
            )
            for note in notes
            if note.author.id in ours
        )

    def _folds(self, comment: int, place: Place) -> bool:
        """Whether resolving this comment would hide another.

        A resolved one counts too, since it may be reopened. That also keeps the answer from changing as a
        run resolves things, which would leave work for the next run.
        """
        return self._first_on_line.get(place) == comment and place in self._joined
