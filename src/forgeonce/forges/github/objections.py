"""Whose request for changes stands on a pull request.

Anyone with an account can review in a public repository, so a stranger could hold up every merge there.
A request counts if its author has some standing: a role in the repository or its organisation, or an
installation. In a private repository everyone who can review has been let in.
"""

from msgspec import Struct, field

from forgeonce.forges.github.api import Api, too_long
from forgeonce.forges.github.records import PageInfo
from forgeonce.forges.paging import MAX_PAGES
from forgeonce.forges.records import MergeRequest, User

_OPINIONS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    repository { isPrivate }
    reviews(first: 100, after: $after, states: [APPROVED, CHANGES_REQUESTED, DISMISSED]) {
      pageInfo { hasNextPage endCursor }
      nodes {
        state authorAssociation authorCanPushToRepository
        author { __typename login ... on User { databaseId } ... on Bot { databaseId } }
      }
    }
  } }
}"""


class _Author(Struct, rename="camel"):
    login: str
    kind: str = field(name="__typename")
    database_id: int | None = None

    @property
    def user(self) -> User:
        return User(str(self.database_id or ""), f"{self.login}[bot]" if self.kind == "Bot" else self.login)


class _Opinion(Struct, rename="camel"):
    state: str
    author: _Author | None
    author_association: str
    author_can_push_to_repository: bool

    @property
    def by_insider(self) -> bool:
        # The association alone would miss a member whose membership is private, which a workflow's token
        # cannot see: https://github.com/exercism/docs/pull/420
        return (
            self.author_can_push_to_repository
            or self.author_association in ("OWNER", "MEMBER", "COLLABORATOR")
            or (self.author is not None and self.author.kind == "Bot")
        )


class _Opinions(Struct, rename="camel"):
    page_info: PageInfo
    nodes: list[_Opinion]


class _Repository(Struct, rename="camel"):
    is_private: bool


class _Pull(Struct):
    repository: _Repository
    reviews: _Opinions


async def read(api: Api, request: MergeRequest) -> tuple[User, ...]:
    latest: dict[User, _Opinion] = {}
    after = None
    for _ in range(MAX_PAGES):
        pull = await api.query_pull(_OPINIONS, request.repo, request.number, _Pull, after=after)
        latest.update((opinion.author.user, opinion) for opinion in pull.reviews.nodes if opinion.author)
        if not pull.reviews.page_info.has_next_page:
            return tuple(
                user
                for user, opinion in latest.items()
                if opinion.state == "CHANGES_REQUESTED" and (pull.repository.is_private or opinion.by_insider)
            )
        after = pull.reviews.page_info.end_cursor
    raise too_long()
