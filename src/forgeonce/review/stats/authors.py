"""Which accounts are the bot. Pure.

The token is usually a person's, so it does not tell. But a marker names its merge request, and a copy comes
after its original: whoever wrote a channel's first summary there is the bot, unless it is the merge request's
author, who can write before any job has run.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from forgeonce.forges.archive import Conversation
from forgeonce.forges.records import User
from forgeonce.review.plan import marker
from forgeonce.review.plan.marker import Key, Marker


class Authors(Struct, frozen=True):
    bots: Collection[User]
    others: Collection[User]
    """They wrote a thread's marker that is no copy, so they may be bots that were not recognised."""


class _Marked(Struct, frozen=True):
    author: str
    marker: Marker


def find_authors(
    conversations: Sequence[Conversation], me: User, named: Collection[str], former: Collection[str]
) -> Authors:
    """Among one repository's accounts. If any are `named`, only those and the `former` ones are the bot."""
    accounts = {id: user for each in conversations for id, user in each.accounts.items()} | {me.id: me}
    first_summaries, any_summary, originals = set[str](), set[str](), set[str]()
    for conversation in conversations:
        seen: set[Key] = set()
        for marked in _marked(conversation):
            is_summary = marked.marker.artifact.kind == "summary-comment"
            key = Key(marked.marker.slot, "" if is_summary else marked.marker.occurrence)
            accounts.setdefault(marked.author, User(marked.author, marked.author))
            if is_summary:
                any_summary.add(marked.author)
            if is_summary and marked.author == conversation.author:
                continue
            if key not in seen:
                (first_summaries if is_summary else originals).add(marked.author)
            seen.add(key)
    writers = any_summary | originals
    found = first_summaries | {id for id in writers if accounts[id].machine}
    # The token may be the bot's after all: one that has taken over, or that of someone who works alone.
    if me.id in originals and (me.id in any_summary or not found):
        found.add(me.id)
    names = {name.lower() for name in (*named, *former)}
    given = {user for user in accounts.values() if user.id in names or user.login.lower() in names}
    bots = given if named else given | {accounts[id] for id in found}
    return Authors(bots, {accounts[id] for id in originals} - bots)


def _marked(conversation: Conversation) -> Iterator[_Marked]:
    """The markers that are about this merge request, oldest first."""
    for comment in sorted(conversation.comments, key=lambda comment: comment.id):
        with suppress(ValueError):
            found = marker.decode(comment.body)
            if found and (found.slot.project, found.slot.mr) == (
                conversation.project,
                str(conversation.number),
            ):
                yield _Marked(comment.author, found)
