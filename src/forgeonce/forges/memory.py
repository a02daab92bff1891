"""A forge in memory with one merge request, for the demo and for tests.

It implements the required protocols, `Forge` and `Review`, and none of the optional ones. It is therefore the
smallest example of an adapter, and shows that a review with no policy needs nothing more.
"""

import difflib
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from forgeonce.diff import FileDiff, Hunk, parse_hunks
from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import Forge, Review
from forgeonce.forges.records import Abilities, Comment, Diff, Draft, Listing, MergeRequest, Site, User
from forgeonce.transport.outcomes import Limits, Outcome, Write

BOT, AUTHOR = User("1", "bot"), User("2", "author")
REPO, NUMBER = "acme/shop", 1

Tree = dict[str, str | bytes]
Files = Mapping[str, str | bytes | None]
"""The changes of one commit, by path. Null deletes a file."""
Fate = Callable[[Callable[[], None]], Outcome]
"""Stands between the engine and each write: it calls the effect or not, and says what the engine hears."""


class MemoryForge(Forge):
    """The commits and the comments. Methods that are not `Forge`'s stand for what people do on a forge."""

    site = Site("memory", "https://forge.example")
    abilities = Abilities(request_name="merge request", body_limit=65_536, suggestions="offset")
    limits = Limits(backoff=0)

    def __init__(self, base: Files) -> None:
        self.comments: dict[int, Comment] = {}
        self.branches: dict[str, str] = {}
        self.trees: dict[str, Tree] = {}
        self.fate: Fate | None = None
        self.writes = 0
        self._last_id = 0
        self.open(base)

    def open(self, base: Files) -> None:
        """Commit to `main`, and start the merge request afresh from there, with no changes."""
        self.merge_base = self.branches["feature"] = self.push(base, "main")
        self.details = MergeRequest(
            project="1",
            repo=REPO,
            number=NUMBER,
            url=f"{self.site.url}/{REPO}/-/merge_requests/{NUMBER}",
            state="open",
            draft=False,
            fork=False,
            author=AUTHOR,
            labels=(),
            source_branch="feature",
            source_repo=REPO,
            target_branch="main",
            head="",  # `request` gives the branch's tip.
        )

    @property
    def head(self) -> str:
        return self.branches["feature"]

    def push(self, files: Files, branch: str = "feature") -> str:
        parent = self.branches.get(branch, "")
        changed = {**self.trees.get(parent, {}), **files}
        tree = {path: content for path, content in changed.items() if content is not None}
        sha = self.branches[branch] = hashlib.sha1(repr((parent, tree)).encode()).hexdigest()
        self.trees[sha] = tree
        return sha

    def add(self, author: str, body: str, path: str | None = None, line: int | None = None) -> int:
        """Add a comment, or with a path a thread, and return its id."""
        new = self._last_id = self._last_id + 1
        thread = str(new) if path else None
        self.comments[new] = Comment(
            id=new, author=author, body=body, thread=thread, can_resolve=bool(path), path=path, line=line
        )
        return new

    def update(self, comment: int, **fields: object) -> None:
        self.comments[comment] = replace(self.comments[comment], **fields)

    async def request(self) -> MergeRequest:
        return replace(self.details, head=self.head)

    def review(self, repo: str, number: int) -> Review:
        return _MemoryReview(self, exists=(repo, number) == (REPO, NUMBER))

    async def me(self) -> User:
        return BOT

    async def branch(self, repo: str, name: str) -> str | None:
        return self.branches.get(name)

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        content = self.trees.get(sha, {}).get(path)
        return content.encode() if isinstance(content, str) else content


class _MemoryReview(Review):
    """The bot's side of the merge request. Each write is counted, and meets the forge's `fate`."""

    def __init__(self, forge: MemoryForge, *, exists: bool) -> None:
        self._forge = forge
        self._exists = exists

    async def request(self) -> MergeRequest:
        self._check_exists()
        return await self._forge.request()

    async def diff(self) -> Diff:
        self._check_exists()
        forge = self._forge
        return Diff(tuple(_changed_files(forge.trees[forge.merge_base], forge.trees[forge.head])))

    async def listing(self, authors: Sequence[str] = ()) -> Listing:
        self._check_exists()
        return Listing(tuple(self._forge.comments.values()))

    async def create_threads(self, request: MergeRequest, batch: Sequence[Draft]) -> Write[object]:
        (draft,) = batch  # Only a review that `PostsInBatches` is given more.
        return self._write(lambda: self._forge.add(BOT.id, draft.body, draft.anchor.path, draft.anchor.line))

    async def create_comment(self, body: str) -> Write[object]:
        return self._write(lambda: self._forge.add(BOT.id, body))

    async def edit(self, comment: Comment, body: str) -> Write[object]:
        return self._write(lambda: self._forge.update(comment.id, body=body))

    async def resolve(self, comment: Comment, resolved: bool) -> Write[object]:
        resolver = BOT.id if resolved else None
        return self._write(lambda: self._forge.update(comment.id, resolved=resolved, resolver=resolver))

    def _check_exists(self) -> None:
        if not self._exists:
            raise RejectedError("not_found", f"This forge has only merge request {NUMBER} of {REPO}.")

    def _write(self, effect: Callable[[], object]) -> Write[object]:
        def counted() -> None:
            self._forge.writes += 1
            effect()

        if self._forge.fate is None:
            counted()
            return Write(Outcome.APPLIED)
        outcome = self._forge.fate(counted)
        return Write(outcome, "" if outcome is Outcome.APPLIED else "The gateway answered 502.")


def _changed_files(old: Tree, new: Tree) -> Iterator[FileDiff]:
    """A file that moves with its content intact is a rename."""
    gone = {path: content for path, content in old.items() if path not in new}
    for path, content in new.items():
        if path in old:
            if content != old[path]:
                yield FileDiff(path, path, _hunks(old[path], content))
        elif moved_from := next((name for name in gone if gone[name] == content), None):
            del gone[moved_from]
            yield FileDiff(moved_from, path, ())
        else:
            yield FileDiff(None, path, _hunks("", content))
    for path, content in gone.items():
        yield FileDiff(path, None, _hunks(content, ""))


def _hunks(old: str | bytes, new: str | bytes) -> tuple[Hunk, ...]:
    return parse_hunks("\n".join(difflib.unified_diff(_lines(old), _lines(new), lineterm="")))


def _lines(content: str | bytes) -> list[str]:
    """As in git, only a line feed ends a line."""
    text = content if isinstance(content, str) else content.decode(errors="replace")
    return text.removesuffix("\n").split("\n") if text else []
