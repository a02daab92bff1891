"""The conversation on one pull request."""

import asyncio
from collections.abc import Sequence
from functools import partial

from forgeonce.diff import DiffError, FileDiff, Hunk, parse_hunks
from forgeonce.forges.adapter import REVIEW_BODY, RequestPart, file_url
from forgeonce.forges.github.api import GitHubApi, Mutation, repo_path
from forgeonce.forges.github.conversations.listing import Conversation
from forgeonce.forges.github.conversations.updates import Updates
from forgeonce.forges.github.records import ChangedFile, Created, Pull
from forgeonce.forges.github.replies import needing, says
from forgeonce.forges.protocols import HasPages, KeepsDrafts, PostsInBatches, Review
from forgeonce.forges.records import Comment, Diff, Draft, Listing, MergeRequest, Pending, User
from forgeonce.transport.outcomes import Cause, Write

# From about 30 comments, a review is stored but answered with 502, or taken for abuse:
# https://github.com/reviewdog/reviewdog/blob/0346e9c56665/service/github/github.go
BATCH = 25


class GitHubReview(RequestPart[GitHubApi], Review, HasPages, PostsInBatches, KeepsDrafts):
    """`Review` on GitHub. Threads on lines are created in batches, each as one submitted review."""

    def __init__(self, api: GitHubApi, repo: str, number: int) -> None:
        super().__init__(api, repo, number)
        self._conversation = Conversation(api, repo, number)
        self._writing = asyncio.Lock()  # Overlapping creates trip GitHub's secondary rate limit.
        self._updates = Updates(api)
        self._reading = asyncio.Lock()
        self._latest: Pull | None = None

    async def request(self) -> MergeRequest:
        async with self._reading:
            pull = self._latest = await self._transport.get(self._path, Pull)
        return MergeRequest(
            project=str(pull.base.repo.id),
            repo=pull.base.repo.full_name,
            number=pull.number,
            url=pull.html_url,
            state="merged" if pull.merged else "open" if pull.state == "open" else "closed",
            draft=pull.draft,
            fork=pull.fork,
            author=pull.user.user if pull.user else User("", "ghost"),
            labels=tuple(label.name for label in pull.labels),
            title=pull.title,
            description=pull.body or "",
            source_branch=pull.head.ref,
            source_repo=pull.head.repo.full_name if pull.head.repo else None,
            target_branch=pull.base.ref,
            head=pull.head.sha,
            target_hint=pull.base.sha,
        )

    async def diff(self) -> Diff:
        earlier = self._latest
        files = await self._api.pages(f"{self._path}/files", list[ChangedFile])
        # Only the pull request's totals show that the list was cut, or that a file with no patch and no count
        # is not binary. A call of `request` made meanwhile has brought them.
        # https://docs.github.com/rest/pulls/pulls#list-pull-requests-files
        async with self._reading:
            meanwhile = None if self._latest is earlier else self._latest
            pull = meanwhile or await self._transport.get(self._path, Pull)
        all_counted = sum(file.changes for file in files) >= pull.additions + pull.deletions
        commits = [file.commit for file in files if file.commit]
        return Diff(
            tuple(
                FileDiff(file.old_path, file.new_path, _hunks(file, all_counted), file.status == "changed")
                for file in files
            ),
            all_listed=len(files) >= pull.changed_files,
            head=pull.head.sha if pull.head.sha in commits else next(iter(commits), None),
        )

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        return await self._conversation.read()

    def batches(self, drafts: Sequence[Draft]) -> list[list[Draft]]:
        on_lines = [draft for draft in drafts if draft.anchor.line is not None]
        on_files = [[draft] for draft in drafts if draft.anchor.line is None]  # A review cannot hold these.
        return [on_lines[at : at + BATCH] for at in range(0, len(on_lines), BATCH)] + on_files

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        comments = [_position(draft) for draft in batch]
        texts = [draft.body for draft in batch]
        if batch[0].anchor.line is None:
            (comment,) = comments
            body = {**comment, "commit_id": request.head, "subject_type": "file"}
            write = await self._create(f"{self._path}/comments", body, texts)
            fragment = "discussion_r"
        else:
            body = {"commit_id": request.head, "event": "COMMENT", "body": REVIEW_BODY, "comments": comments}
            write = await self._create(f"{self._path}/reviews", body, texts)
            fragment = "pullrequestreview-"  # The reply has no ids of the review's comments.
        url = f"{request.url}#{fragment}{write.value.id}" if isinstance(write.value, Created) else None
        return write.giving(url).because(Cause.BAD_ANCHOR if _bad_anchor(write) else None)

    def line_url(self, request: MergeRequest, path: str, line: int | None) -> str:
        tree = f"{request.url.rpartition('/pull/')[0]}/blob/{request.head}"
        return file_url(tree, path, line, as_source="plain=1")

    def comment_url(self, request: MergeRequest, comment: Comment) -> str:
        return f"{request.url}#{'discussion_r' if comment.thread else 'issuecomment-'}{comment.id}"

    async def create_comment(self, body: str) -> Write[object]:
        return await self._create(
            f"{repo_path(self._repo)}/issues/{self._number}/comments", {"body": body}, [body]
        )

    async def edit(self, comment: Comment, body: str) -> Write[object]:
        path = f"{repo_path(self._repo)}/{'pulls' if comment.thread else 'issues'}/comments/{comment.id}"
        patch = partial(self._transport.write, "PATCH", path, {"body": body}, shape=Created)
        if not comment.thread:
            async with self._writing:
                return await patch()
        change = {"pullRequestReviewCommentId": comment.handle, "body": body}
        mutation = Mutation("updatePullRequestReviewComment", change, gives="pullRequestReviewComment")
        return await self._updates.send(mutation, alone=patch)

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]:
        name = "resolveReviewThread" if resolved else "unresolveReviewThread"
        write = await self._updates.send(Mutation(name, {"threadId": comment.thread or ""}, gives="thread"))
        # https://github.com/github/gh-aw/issues/35726
        return needing("`contents: write` besides `pull-requests: write`", write)

    async def discard(self, pending: Pending) -> Write[object]:
        """A pending review blocks its author's next: https://github.com/github/app/issues/3371"""
        async with self._writing:
            return await self._transport.write("DELETE", f"{self._path}/reviews/{pending.id}", shape=Created)

    async def _create(self, path: str, body: object, texts: Sequence[str]) -> Write[object]:
        async with self._writing:
            return await self._api.create(path, body, lambda: self._conversation.lacks(texts))


def _hunks(file: ChangedFile, all_counted: bool) -> tuple[Hunk, ...] | None:
    if not file.patch:
        return () if all_counted and not file.changes else None
    try:
        hunks = parse_hunks(file.patch)
    except DiffError:
        return None
    shown = sum(line[0] in "+-" for hunk in hunks for line in hunk.lines)
    return hunks if shown >= file.changes else None


def _position(draft: Draft) -> dict[str, object]:
    anchor = draft.anchor
    comment: dict[str, object] = {"body": draft.body, "path": anchor.path}
    if anchor.line is not None:
        comment |= {"line": anchor.line, "side": "RIGHT"}
        # GitHub refuses a range of one line:
        # https://github.com/reviewdog/reviewdog/blob/0346e9c56665/service/github/github.go
        if anchor.first_line not in (None, anchor.line):
            comment |= {"start_line": anchor.first_line, "start_side": "RIGHT"}
    return comment


def _bad_anchor(write: Write[object]) -> bool:
    """One bad anchor rejects the whole review, unnamed: https://github.com/QwenLM/qwen-code/pull/6711"""
    return says(write, 422, r"(?<![a-z])(?:line|path|position|diff|hunk)(?![a-z])")
