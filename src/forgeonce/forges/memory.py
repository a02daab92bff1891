"""A forge in memory with one merge request, for the demo and for tests. It serves only reviews."""

import difflib
import hashlib
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from forgeonce.diff import FileDiff, parse_hunks
from forgeonce.forges.protocols import Forge, Review
from forgeonce.forges.records import Abilities, Comment, Diff, Draft, Listing, MergeRequest, Site, User
from forgeonce.transport.outcomes import Limits, Outcome, Write

BOT = User("1", "bot")
REPO, NUMBER = "acme/shop", 1

Fate = Callable[[Callable[[], None]], Outcome]
"""Stands between the engine and each write: it calls the effect or not, and says what the engine hears."""


class MemoryForge(Forge, Review):
    """Both the `Forge`, as far as a review without a policy needs one, and its `Review`."""

    site = Site("memory", "https://forge.example")
    abilities = Abilities(request_name="merge request", body_limit=65_536, suggestions="offset")
    limits = Limits(backoff=0)

    def __init__(self, base: Mapping[str, str]) -> None:
        self.comments: dict[int, Comment] = {}
        self.fate: Fate | None = None
        self.writes = 0
        self._trees: dict[str, dict[str, str]] = {}
        self._next_id = 1
        self._base = self.head = ""
        self._base = self.push(base)

    def push(self, files: Mapping[str, str]) -> str:
        tree = {**self._trees.get(self.head, {}), **files}
        self.head = hashlib.sha1(repr((self.head, tree)).encode()).hexdigest()
        self._trees[self.head] = tree
        return self.head

    def add(self, author: str, body: str, path: str | None = None, line: int | None = None) -> int:
        """Add a comment, or with a path a thread, and return its id."""
        new, self._next_id = self._next_id, self._next_id + 1
        thread = str(new) if path else None
        self.comments[new] = Comment(
            id=new, author=author, body=body, thread=thread, can_resolve=bool(path), path=path, line=line
        )
        return new

    def update(self, comment: int, **fields: object) -> None:
        self.comments[comment] = replace(self.comments[comment], **fields)

    def review(self, repo: str, number: int) -> "MemoryForge":
        return self

    async def me(self) -> User:
        return BOT

    async def branch(self, repo: str, name: str) -> str:
        return self._base if name == "main" else self.head

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        return self._trees[sha][path].encode() if path in self._trees[sha] else None

    async def request(self) -> MergeRequest:
        return MergeRequest(
            project="1",
            repo=REPO,
            number=NUMBER,
            url=f"{self.site.url}/{REPO}/-/merge_requests/{NUMBER}",
            state="open",
            draft=False,
            fork=False,
            author=User("2", "author"),
            labels=(),
            source_branch="feature",
            source_repo=REPO,
            target_branch="main",
            head=self.head,
        )

    async def diff(self) -> Diff:
        old, files = self._trees[self._base], []
        for path, text in self._trees[self.head].items():
            lines = difflib.unified_diff(old.get(path, "").splitlines(), text.splitlines(), lineterm="")
            if hunks := parse_hunks("\n".join(lines)):
                files.append(FileDiff(path if path in old else None, path, hunks))
        return Diff(tuple(files))

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        return Listing(tuple(self.comments.values()))

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        return self._write(
            lambda: self.add(BOT.id, batch[0].body, batch[0].anchor.path, batch[0].anchor.line)
        )

    async def create_comment(self, body: str) -> Write[object]:
        return self._write(lambda: self.add(BOT.id, body))

    async def edit(self, comment: Comment, body: str) -> Write[object]:
        return self._write(lambda: self.update(comment.id, body=body))

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]:
        return self._write(
            lambda: self.update(comment.id, resolved=resolved, resolver=BOT.id if resolved else None)
        )

    def _write(self, effect: Callable[[], object]) -> Write[object]:
        def counted() -> None:
            self.writes += 1
            effect()

        if self.fate is None:
            counted()
        outcome = self.fate(counted) if self.fate else Outcome.APPLIED
        return Write(outcome, "" if outcome is Outcome.APPLIED else "The gateway answered 502.")
