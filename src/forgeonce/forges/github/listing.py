"""Reading a pull request's conversation. Up to 100 threads and 100 plain comments take one request.

Only GraphQL knows threads. Its cursors cannot be read in parallel, so a longer list is read from both ends
at once. Plain comments have numbered pages in REST, which all go out together.
"""

from collections.abc import Sequence
from math import ceil

from msgspec import Struct, field

from forgeonce.forges.github.api import PAGE, Api, repo_path, too_long
from forgeonce.forges.github.records import Account, PageInfo
from forgeonce.forges.paging import MAX_PAGES
from forgeonce.forges.records import Comment, Listing, Pending
from forgeonce.tasks import at_once, together

REVIEW_BODY = "Findings from forgeonce."

_FRAGMENTS = """
fragment author on Actor { __typename ... on User { databaseId } ... on Bot { databaseId } }
fragment threads on PullRequestReviewThreadConnection {
  pageInfo { hasNextPage hasPreviousPage startCursor endCursor }
  nodes {
    id path line isResolved resolvedBy { databaseId }
    comments(first: 1) { nodes { fullDatabaseId body state author { ...author } } }
  }
}"""
_START = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100) { ...threads }
    comments(first: 100) { totalCount nodes { fullDatabaseId body author { ...author } } }
    reviews(first: 100, states: [PENDING]) { nodes { fullDatabaseId body author { ...author } } }
  } }
}"""
_BOTH_ENDS = """query($owner: String!, $name: String!, $number: Int!, $after: String, $before: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    front: reviewThreads(first: 100, after: $after) { ...threads }
    back: reviewThreads(last: 100, before: $before) { ...threads }
  } }
}"""


class _Actor(Struct, rename="camel"):
    kind: str = field(name="__typename", default="User")
    database_id: int | None = None

    @property
    def id(self) -> str:
        return str(self.database_id or "")


class _Text(Struct, rename="camel"):
    """A comment or a review."""

    full_database_id: int | str
    body: str
    author: _Actor | None
    state: str = "SUBMITTED"

    @property
    def author_id(self) -> str:
        return self.author.id if self.author else ""


class _Texts(Struct, rename="camel"):
    nodes: list[_Text]
    total_count: int = 0


class _Thread(Struct, rename="camel"):
    id: str
    path: str
    line: int | None
    is_resolved: bool
    resolved_by: _Actor | None
    comments: _Texts


class _Threads(Struct, rename="camel"):
    page_info: PageInfo
    nodes: list[_Thread]


class _Start(Struct, rename="camel"):
    review_threads: _Threads
    comments: _Texts
    reviews: _Texts


class _Ends(Struct):
    front: _Threads
    back: _Threads


class _RestComment(Struct):
    id: int
    user: Account | None
    body: str = ""


class Conversation:
    def __init__(self, api: Api, repo: str, number: int) -> None:
        self._api = api
        self._repo = repo
        self._number = number

    async def read(self) -> Listing:
        start = await self._api.query_pull(_START + _FRAGMENTS, self._repo, self._number, _Start)
        threads, plain = await together([self._threads(start.review_threads), self._plain(start.comments)])
        comments = tuple(sorted(threads + plain, key=lambda comment: comment.id))
        return Listing(comments, await self._pending(start.reviews.nodes))

    async def lacks(self, bodies: Sequence[str]) -> bool:
        """Whether a fresh listing shows none of these from the bot, and no pending review to hold one."""
        listing, me = await at_once(self.read(), self._api.me())
        posted = {_words(comment.body) for comment in listing.comments if comment.author == me.id}
        return not listing.pending and posted.isdisjoint(map(_words, bodies))

    async def _threads(self, first: _Threads) -> list[Comment]:
        front = {thread.id: thread for thread in first.nodes}
        back: dict[str, _Thread] = {}
        more, after, before = first.page_info.has_next_page, first.page_info.end_cursor, None
        for _ in range(MAX_PAGES // 2):
            # The ends have met once they share a thread. Counting would go wrong after a deletion.
            if not more or not front.keys().isdisjoint(back):
                return [comment for thread in (front | back).values() if (comment := _opening(thread))]
            ends = await self._api.query_pull(
                _BOTH_ENDS + _FRAGMENTS, self._repo, self._number, _Ends, after=after, before=before
            )
            front.update((thread.id, thread) for thread in ends.front.nodes)
            back.update((thread.id, thread) for thread in ends.back.nodes)
            more = ends.front.page_info.has_next_page and ends.back.page_info.has_previous_page
            after, before = ends.front.page_info.end_cursor, ends.back.page_info.start_cursor
        raise too_long()

    async def _plain(self, first: _Texts) -> list[Comment]:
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
        rows = await self._api.pages(
            f"{repo_path(self._repo)}/{path}",
            lambda r: r.decode(list[_RestComment]),
            expected=ceil(count / PAGE),
        )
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
        resolved=thread.is_resolved,
        resolver=thread.resolved_by.id if thread.resolved_by else None,
        # Only trying shows. `viewerCanResolve` is false for a workflow's token even where it may:
        # https://github.com/chethanuk/open-code-review/commit/7204595
        can_resolve=True,
        path=thread.path,
        line=thread.line,
    )
