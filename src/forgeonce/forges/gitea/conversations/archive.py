"""The conversations of recent pull requests.

Gitea lists a whole repository's plain comments, but inline ones only review by review.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

from forgeonce.forges.adapter import REVIEW_BODY
from forgeonce.forges.archive import Archive, Conversation
from forgeonce.forges.gitea.api import GiteaApi, route
from forgeonce.forges.gitea.records import Note, Posted, PullReview, Row
from forgeonce.forges.records import Comment
from forgeonce.tasks import together
from forgeonce.urls import segment

_FEW = 3
"""So many pull requests are read one by one, since the repository's list has its issues' comments too."""


class _Repo(Row):
    full_name: str
    has_pull_requests: bool


class _Issue(Posted):
    """A pull request, from the list that can be cut by time and costs the server no git."""

    number: int
    comments: int
    created_at: datetime
    repository: Row


class _Plain(Note):
    pull_request_url: str = ""


def _moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


class GiteaArchive(Archive):
    def __init__(self, api: GiteaApi) -> None:
        self._api = api

    async def repositories_of(self, owner: str) -> Sequence[str]:
        repos = await self._api.rows(f"users/{segment(owner)}/repos", _Repo)  # An organisation's too.
        return [repo.full_name for repo in repos if repo.has_pull_requests]

    async def conversations(self, repo: str, since: datetime) -> Sequence[Conversation]:
        recent = {"type": "pulls", "state": "all", "since": _moment(since)}
        # `comments` counts the plain ones, and every review by forgeonce leaves one, its summary.
        pulls = [
            pull for pull in await self._api.rows(f"{route(repo)}/issues", _Issue, recent) if pull.comments
        ]
        young = {str(pull.number): pull for pull in pulls if pull.created_at >= since}
        plain: dict[int, list[Note]] = defaultdict(list)
        if len(young) > _FEW:
            start = {"since": _moment(min(pull.created_at for pull in young.values()))}
            for note in await self._api.rows(f"{route(repo)}/issues/comments", _Plain, start):
                if pull := young.get(note.pull_request_url.rpartition("/")[2]):
                    plain[pull.number].append(note)
        return await together(self._conversation(repo, pull, plain.get(pull.number)) for pull in pulls)

    async def _conversation(self, repo: str, pull: _Issue, plain: list[Note] | None) -> Conversation:
        path = self._api.request_path(repo, pull.number)
        plain = plain or await self._api.rows(f"{route(repo)}/issues/{pull.number}/comments", Note)
        reviews = await self._api.rows(f"{path}/reviews", PullReview)
        published = [review for review in reviews if review.state != "PENDING" and review.comments_count]
        candidates = {note.author for note in plain} | {r.author for r in published if r.body == REVIEW_BODY}

        async def openers(review: PullReview) -> list[Note]:
            notes = await self._api.rows(f"{path}/reviews/{review.id}/comments", Note)
            return [note for note in notes if note.author == review.author]  # The rest are replies.

        inline = await together(openers(review) for review in published if review.author in candidates)
        notes = [*plain, *(note for review in inline for note in review)]
        return Conversation(
            project=str(pull.repository.id),
            number=pull.number,
            author=pull.author.id,
            comments=list(map(_comment, notes)),
            accounts={note.author.id: note.author for note in notes},
        )


def _comment(note: Note) -> Comment:
    resolver = str(note.resolver.id) if note.resolver else None
    return Comment(
        id=note.id, author=note.author.id, body=note.body, resolved=bool(resolver), resolver=resolver
    )
