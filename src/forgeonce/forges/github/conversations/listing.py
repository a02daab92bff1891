"""Reading a pull request's conversation. Up to 100 threads and 100 plain comments take one request.

Only GraphQL knows threads. Its cursors cannot be read in parallel, so a longer list is read from both ends
at once. Plain comments have numbered pages in REST, which all go out together.
"""

from collections.abc import Sequence
from math import ceil

from msgspec import Struct

from forgeonce.forges.adapter import REVIEW_BODY, RequestPart
from forgeonce.forges.github.api import PAGE, GitHubApi, repo_path, too_long
from forgeonce.forges.github.records import Account, Actor, Nodes, Page
from forgeonce.forges.paging import MAX_PAGES
from forgeonce.forges.records import Comment, Listing, Pending
from forgeonce.tasks import at_once

_FRAGMENTS = """
fragment author on Actor { __typename ... on User { databaseId } ... on Bot { databaseId } }
fragment threads on PullRequestReviewThreadConnection {
  pageInfo { hasNextPage hasPreviousPage startCursor endCursor }
  nodes {
    id path line isResolved resolvedBy { databaseId }
    comments(first: 1) { nodes { id fullDatabaseId body state author { ...author } } }
  }
}"""
_START = """reviewThreads(first: 100) { ...threads }
  comments(first: 100) { totalCount nodes { fullDatabaseId body author { ...author } } }
  reviews(first: 100, states: [PENDING]) { nodes { fullDatabaseId body author { ...author } } }"""
_BOTH_ENDS = """front: reviewThreads(first: 100, after: $after) { ...threads }
  back: reviewThreads(last: 100, before: $before) { ...threads }"""


class _Text(Struct, rename="camel"):
    """A comment or a review."""

    full_database_id: int | str
    body: str
    author: Actor | None
    state: str = "SUBMITTED"
    id: str = ""

    @property
    def author_id(self) -> str:
        return self.author.id if self.author else ""


class _Thread(Struct, rename="camel"):
    id: str
    path: str
    line: int | None
    is_resolved: bool
    resolved_by: Actor | None
    comments: Nodes[_Text]


class _Start(Struct, rename="camel"):
    review_threads: Page[_Thread]
    comments: Nodes[_Text]
    reviews: Nodes[_Text]


class _Ends(Struct):
    front: Page[_Thread]
    back: Page[_Thread]


class _RestComment(Struct):
    id: int
    user: Account | None
    body: str = ""


class Conversation(RequestPart[GitHubApi]):
    """Reads all the threads and comments of one pull request, and the bot's pending reviews."""

    async def read(self) -> Listing:
        start = await self._api.query_pull(self._repo, self._number, _START, _Start, _FRAGMENTS)
        threads, plain = await at_once(self._threads(start.review_threads), self._plain(start.comments))
        comments = tuple(sorted(threads + plain, key=lambda comment: comment.id))
        return Listing(comments, await self._pending(start.reviews.nodes))

    async def lacks(self, bodies: Sequence[str]) -> bool:
        """Whether a fresh listing shows none of these from the bot, and no pending review to hold one."""
        listing, me = await at_once(self.read(), self._api.me())
        posted = {_words(comment.body) for comment in listing.comments if comment.author == me.id}
        return not listing.pending and posted.isdisjoint(map(_words, bodies))

    async def _threads(self, first: Page[_Thread]) -> list[Comment]:
        front = {thread.id: thread for thread in first.nodes}
        back: dict[str, _Thread] = {}
        more, after, before = first.page_info.has_next_page, first.page_info.end_cursor, None
        for _ in range(MAX_PAGES // 2):
            # The ends have met once they share a thread. Counting would go wrong after a deletion.
            if not more or not front.keys().isdisjoint(back):
                return [comment for thread in (front | back).values() if (comment := _opening(thread))]
            ends = await self._api.query_pull(
                self._repo, self._number, _BOTH_ENDS, _Ends, _FRAGMENTS, after=after, before=before
            )
            front.update((thread.id, thread) for thread in ends.front.nodes)
            back.update((thread.id, thread) for thread in ends.back.nodes)
            more = ends.front.page_info.has_next_page and ends.back.page_info.has_previous_page
            after, before = ends.front.page_info.end_cursor, ends.back.page_info.start_cursor
        raise too_long()

    async def _plain(self, first: Nodes[_Text]) -> list[Comment]:
        if first.total_count <= len(first.nodes):
            return [Comment(id=int(c.full_database_id), author=c.author_id, body=c.body) for c in first.nodes]
        path = f"issues/{self._number}/comments"
        rows = await self._rest_comments(path, first.total_count)
        if len(rows) < first.total_count:  # A deletion shifts the pages, and another row may have slipped by.
            rows |= await self._rest_comments(path, first.total_count)
        return [Comment(id=c.id, author=c.user.user.id if c.user else "", body=c.body) for c in rows.values()]

    async def _pending(self, reviews: list[_Text]) -> tuple[Pending, ...]:
        found = []
        for review in reviews:
            if review.author and review.author_id == (await self._api.me()).id:
                number = int(review.full_database_id)
                drafts = await self._rest_comments(f"pulls/{self._number}/reviews/{number}/comments")
                own = [] if review.body in ("", REVIEW_BODY) else [review.body]
                bodies = (*own, *(draft.body for draft in drafts.values()))
                found.append(Pending(id=number, bodies=bodies, machine=review.author.kind == "Bot"))
        return tuple(found)

    async def _rest_comments(self, path: str, count: int = 1) -> dict[int, _RestComment]:
        path = f"{repo_path(self._repo)}/{path}"
        rows = await self._api.pages(path, list[_RestComment], expected=ceil(count / PAGE))
        return {row.id: row for row in rows}


def _words(body: str) -> tuple[str, ...]:
    """GitHub may trim a body, and change its line ends."""
    return tuple(body.split())


def _opening(thread: _Thread) -> Comment | None:
    if not thread.comments.nodes or (first := thread.comments.nodes[0]).state == "PENDING":
        return None
    return Comment(
        id=int(first.full_database_id),
        author=first.author_id,
        body=first.body,
        thread=thread.id,
        handle=first.id,
        resolved=thread.is_resolved,
        resolver=thread.resolved_by.id if thread.resolved_by else None,
        # Only trying shows. `viewerCanResolve` is false for a workflow's token even where it may:
        # https://github.com/chethanuk/open-code-review/commit/7204595
        can_resolve=True,
        path=thread.path,
        line=thread.line,
    )
