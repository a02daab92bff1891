"""The conversations of recent pull requests. One query brings many, and only a long one is read by itself."""

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from forgeonce.errors import RejectedError
from forgeonce.forges.archive import Archive, Conversation
from forgeonce.forges.github.api import GitHubApi, by_cursor
from forgeonce.forges.github.conversations import listing
from forgeonce.forges.github.records import Actor, Nodes, Page
from forgeonce.forges.records import Comment, User
from forgeonce.tasks import together

_REPOSITORIES = """query($owner: String!, $after: String) { repositoryOwner(login: $owner) {
  repositories(first: 100, after: $after, ownerAffiliations: [OWNER]) {
    pageInfo { hasNextPage endCursor } nodes { nameWithOwner }
  }
} }"""
# The quota charges for each thread that a query could bring: 1 + 40 * (2 + 25) lists, or 11 points.
# https://docs.github.com/graphql/overview/rate-limits-and-node-limits-for-the-graphql-api
_PULLS = """query($owner: String!, $name: String!, $after: String) { repository(owner: $owner, name: $name) {
  databaseId
  pullRequests(first: 40, after: $after, orderBy: {field: UPDATED_AT, direction: DESC}) {
    pageInfo { hasNextPage endCursor }
    nodes {
      number updatedAt author { ...author }
      comments(first: 25) { totalCount nodes { fullDatabaseId body author { ...author } } }
      reviewThreads(first: 25) { totalCount nodes {
        id isResolved resolvedBy { databaseId }
        comments(first: 1) { nodes { fullDatabaseId body state author { ...author } } }
      } }
    }
  }
} }
fragment author on Actor { __typename login ... on User { databaseId } ... on Bot { databaseId } }"""


class _Author(Actor):
    login: str = "ghost"

    @property
    def user(self) -> User:
        """GraphQL leaves `[bot]` off an app's login."""
        is_app = self.kind == "Bot"
        return User(self.id, f"{self.login}[bot]" if is_app else self.login, machine=is_app)


class _Text(Struct, rename="camel"):
    full_database_id: int | str
    body: str
    author: _Author | None
    state: str = "SUBMITTED"

    def comment(self, thread: "_Thread | None" = None) -> Comment:
        return Comment(
            id=int(self.full_database_id),
            author=self.author.id if self.author else "",
            body=self.body,
            thread=thread.id if thread else None,
            resolved=bool(thread and thread.is_resolved),
            resolver=thread.resolved_by.id if thread and thread.resolved_by else None,
        )


class _Thread(Struct, rename="camel"):
    id: str
    is_resolved: bool
    resolved_by: Actor | None
    comments: Nodes[_Text]


class _Pull(Struct, rename="camel"):
    number: int
    updated_at: datetime
    author: _Author | None
    comments: Nodes[_Text]
    review_threads: Nodes[_Thread]


class _Pulls(Struct):
    id: int = field(name="databaseId")
    page: Page[_Pull] = field(name="pullRequests")


class _Named(Struct, rename="camel"):
    name_with_owner: str


class _Owner(Struct):
    page: Page[_Named] = field(name="repositories")


class GitHubArchive(Archive):
    def __init__(self, api: GitHubApi) -> None:
        self._api = api

    async def repositories_of(self, owner: str) -> Sequence[str]:
        replies = self._pages(_REPOSITORIES, {"owner": owner}, _Owner, "repositoryOwner")
        return [repo.name_with_owner async for reply in replies for repo in reply.page.nodes]

    async def conversations(self, repo: str, since: datetime) -> Sequence[Conversation]:
        owner, _, name = repo.partition("/")
        found: dict[int, Conversation] = {}
        async for reply in self._pages(_PULLS, {"owner": owner, "name": name}, _Pulls, "repository"):
            recent = [pull for pull in reply.page.nodes if pull.updated_at >= since]
            read = await together(self._conversation(repo, str(reply.id), pull) for pull in recent)
            found |= {conversation.number: conversation for conversation in read}
            if len(recent) < len(reply.page.nodes):
                break
        return list(found.values())

    def _pages(self, query: str, variables: Mapping[str, str], shape: Any, at: str) -> AsyncIterator[Any]:
        async def read(after: str | None) -> Any:
            reply = await self._api.query(query, {**variables, "after": after}, shape | None, at=at)
            if reply is None:  # An unknown owner is no error in GraphQL.
                raise RejectedError("not_found", f"GitHub has no {'/'.join(variables.values())}.")
            return reply

        return by_cursor(read, lambda reply: reply.page)

    async def _conversation(self, repo: str, project: str, pull: _Pull) -> Conversation:
        plain, threads = pull.comments, pull.review_threads
        openers = [(text, thread) for thread in threads.nodes for text in thread.comments.nodes]
        texts = [*((text, None) for text in plain.nodes), *openers]
        comments: Sequence[Comment] = [text.comment(at) for text, at in texts if text.state != "PENDING"]
        if plain.total_count > len(plain.nodes) or threads.total_count > len(threads.nodes):
            comments = (await listing.Conversation(self._api, repo, pull.number).read()).comments
        return Conversation(
            project=project,
            number=pull.number,
            author=pull.author.id if pull.author else "",
            comments=comments,
            accounts={text.author.id: text.author.user for text, _ in texts if text.author},
        )
