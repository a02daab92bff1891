"""Which accounts are the bot. Pure.

The token is usually a person's, so it does not tell. But a marker names its merge request, and a copy comes
after its original. So the bot is among those who wrote originals, and is known by its summary.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from forgeonce.forges.archive import Conversation
from forgeonce.forges.records import User
from forgeonce.review.plan import marker
from forgeonce.review.plan.marker import Key, Marker, Slot


class Authors(Struct, frozen=True):
    bots: Collection[User]
    others: Collection[User]
    """They wrote a thread's marker that is no copy, so they may be bots that were not recognised."""


class _Marked(Struct, frozen=True):
    author: str
    marker: Marker

    @property
    def is_summary(self) -> bool:
        return self.marker.artifact.kind == "summary-comment"


def find_authors(
    conversations: Sequence[Conversation], me: User, named: Collection[str], former: Collection[str]
) -> Authors:
    """Among one repository's accounts. If any are `named`, only those and the `former` ones are the bot."""
    accounts = {id: user for each in conversations for id, user in each.accounts.items()} | {me.id: me}
    reviewers, with_summary, with_threads = set[str](), set[str](), set[str]()
    for conversation in conversations:
        first_writers: dict[Slot, str] = {}
        for marked in _originals(conversation):
            accounts.setdefault(marked.author, User(marked.author, marked.author))
            (with_summary if marked.is_summary else with_threads).add(marked.author)
            # Whoever opened the merge request can write before any job has run, so that proves nothing.
            if marked.is_summary and marked.author != conversation.author:
                first_writers.setdefault(marked.marker.slot, marked.author)
        reviewers.update(first_writers.values())
    found = reviewers | {id for id in with_summary | with_threads if accounts[id].machine}
    found |= {me.id} & with_summary & with_threads  # The token's account may have taken over from another.
    found = found or with_threads  # The bot opened every merge request, or its summaries were deleted.

    names = {name.lower() for name in (*named, *former)}
    given = {user for user in accounts.values() if user.id in names or user.login.lower() in names}
    bots = given if named else given | {accounts[id] for id in found}
    return Authors(bots, {accounts[id] for id in with_threads} - bots)


def _originals(conversation: Conversation) -> Iterator[_Marked]:
    """Less the copies. A summary is edited in place, so its copy is known by the decision that it names."""
    seen: set[Key] = set()
    deciders: dict[str, str] = {}
    for marked in _marked(conversation):
        key = Key(marked.marker.slot, marked.marker.occurrence)
        decider = deciders.setdefault(marked.marker.decision, marked.author)
        is_copy = decider != marked.author if marked.is_summary else key in seen
        seen.add(key)
        if not is_copy:
            yield marked


def _marked(conversation: Conversation) -> Iterator[_Marked]:
    """The markers that are about this merge request, oldest first."""
    here = conversation.project, str(conversation.number)
    for comment in sorted(conversation.comments, key=lambda comment: comment.id):
        with suppress(ValueError):
            found = marker.decode(comment.body)
            if found and (found.slot.project, found.slot.mr) == here:
                yield _Marked(comment.author, found)
