"""Reading the conversations of many merge requests, in as few requests as a forge allows."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol, runtime_checkable

from msgspec import Struct

from forgeonce.forges.records import Comment, User


class Conversation(Struct, frozen=True, kw_only=True):
    """The comments on one merge request: at least all of those that forgeonce may have written."""

    project: str
    number: int
    author: str
    """The id of who opened the merge request."""
    comments: Sequence[Comment]
    accounts: Mapping[str, User]
    """The comments' authors by id, as far as the replies name them."""


class Archive(Protocol):
    """What has been said in an installation's repositories. It only reads."""

    async def repositories_of(self, owner: str) -> Sequence[str]:
        """Those of a user, or of an organisation or group and all below it, that can have merge requests."""

    async def conversations(self, repo: str, since: datetime) -> Sequence[Conversation]:
        """On the merge requests, in any state, that changed since then. One with no comment may be absent."""


@runtime_checkable
class KeepsArchive(Protocol):
    """Reading the comments of recent merge requests."""

    def archive(self) -> Archive: ...
