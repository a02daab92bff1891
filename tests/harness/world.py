"""What a test can do to a forge from the people's side, the same on every forge.

Nothing here goes through the product's adapters or the front, so it is neither logged nor disturbed, and what
it reports is independent of what forgeonce believes.
"""

from dataclasses import dataclass
from typing import Protocol

from forgeonce.forges.records import Site
from harness.front import Front

FORGES = ("gitlab", "github", "gitea")  # Each is a package beside this module, with a `make_world`.
OWNER = "acme"  # An organisation or top-level group. Every account below can write to its repositories.
BOT, FORMER_BOT, AUTHOR, REVIEWER = "bot", "old-bot", "author", "reviewer"


@dataclass(frozen=True)
class Special:
    """A file that is not an ordinary one. Elsewhere a file is text or bytes, and None deletes it."""

    mode: str  # "100755", "120000" (content is the target) or "160000" (content is a commit's SHA).
    content: bytes


@dataclass(frozen=True)
class Seen:
    """A published comment that opens a conversation."""

    id: int
    author: str  # One of the names above.
    body: str
    thread: bool
    path: str | None = None
    line: int | None = None
    resolved_by: str | None = None
    replies: tuple[str, ...] = ()


class Pull(Protocol):
    """A merge request by AUTHOR from `feature` into `main`. Changes return once the forge shows them."""

    repo: str
    number: int
    url: str  # Through the front.
    head: str

    def push(self, files: dict) -> str:
        """Commit changes to the source branch; returns the new head."""

    def force_push(self, sha: str) -> None: ...

    def push_target(self, files: dict) -> str: ...

    def retarget(self, branch: str) -> None:
        """To a new branch of that name, made at the target's tip."""

    def set_draft(self, draft: bool) -> None: ...

    def describe(self, title: str, description: str = "") -> None: ...

    def comments(self) -> list[Seen]:
        """In order of id."""

    def comment(self, user: str, body: str, path: str | None = None, line: int | None = None) -> int:
        """A plain comment, or with a path and an added line, a thread. Returns its id."""

    def reply(self, user: str, comment: int, body: str) -> None: ...

    def resolve(self, user: str, comment: int, resolved: bool = True) -> None: ...

    def edit(self, user: str, comment: int, body: str) -> None: ...

    def delete(self, comment: int) -> None: ...

    def approve(self, user: str) -> None: ...

    def request_changes(self, user: str) -> None:
        """The request stands until that user approves."""

    def set_check(self, name: str, state: str) -> None:
        """Another system's check on the head: "passed", "failed" or "running". No branch rule requires it."""

    def bot_statuses(self) -> list[tuple[str, bool, str]]:
        """Every commit status that the bot has set on the head, oldest first: name, passed, description."""

    def approvers(self) -> set[str]:
        """Whose approvals stand, stale or not."""

    def merged(self) -> str | None:
        """The head that was merged, if any."""

    def target_log(self) -> list[str]:
        """The target branch's first-parent commits, newest first."""


class World(Protocol):
    """One forge behind a front. A test gets a world to itself, or at least repositories of its own."""

    site: Site  # Through the front.
    front: Front
    can_resolve: bool  # Whether the bot can.

    def token(self, user: str = BOT) -> str: ...

    def login(self, user: str) -> str:
        """The account's name on the forge."""

    def user(self, name: str):
        """The account as a `User`. Needed only for a forge that has no `Directory` to ask."""

    def open(self, base: dict, head: dict, *, fork: bool = False, beside: Pull | None = None) -> Pull:
        """A new repository whose `main` holds `base`, and a merge request that changes `head`.

        With `beside`, a further merge request in that one's repository, from a new branch; `base` is unused.
        """

    def add_to_team(self, team: str, user: str) -> None:
        """The team is then known as `OWNER/team`."""

    def free_path(self, owner: str = OWNER) -> str:
        """A repository path that is not in use, under OWNER or under the bot's login."""

    def create_repository(self, path: str, files: dict | None = None) -> None:
        """Somebody else's repository, which the bot can see."""

    def rename_repository(self, path: str, new_path: str) -> None: ...

    def delete_repository(self, path: str) -> None: ...

    def repository(self, path: str) -> dict | None:
        """`id`, `description`, `private` and `git_dir`, the bare repository on disk."""
