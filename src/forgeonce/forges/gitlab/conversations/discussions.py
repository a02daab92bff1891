"""A discussion as GitLab sends it, and the comment that it stands for."""

from datetime import datetime

from msgspec import Struct

from forgeonce.forges.gitlab.records import Account
from forgeonce.forges.records import Comment


class _Position(Struct, gc=False):
    new_path: str | None = None
    new_line: int | None = None


class _Note(Struct, gc=False):
    id: int
    author: Account
    body: str
    system: bool
    resolvable: bool = False
    resolved: bool | None = None
    resolved_by: Account | None = None
    resolved_at: datetime | None = None
    created_at: datetime | None = None
    position: _Position | None = None


class Discussion(Struct, gc=False):
    id: str
    notes: list[_Note]


def opening_comment(discussion: Discussion, may_resolve: bool, automatic: bool) -> Comment:
    """Only the first note tells the state: a reply in a resolved thread is born resolved by its author.

    https://github.com/gitlabhq/gitlabhq/blob/master/app/services/notes/build_service.rb
    """
    root = discussion.notes[0]
    position = root.position or _Position()
    return Comment(
        id=root.id,
        author=str(root.author.id),
        body=root.body,
        thread=discussion.id if root.resolvable else None,
        resolved=bool(root.resolved),
        resolver=str(root.resolved_by.id) if root.resolved_by else None,
        resolved_by_push=automatic and any(_outdating(note, root) for note in discussion.notes),
        can_resolve=root.resolvable and may_resolve,
        path=position.new_path,
        line=position.new_line,
    )


def _outdating(note: _Note, root: _Note) -> bool:
    """REST hides `resolved_by_push`, but such a resolution is saved along with the pusher's system note.

    https://github.com/gitlabhq/gitlabhq/blob/master/app/services/discussions/update_diff_position_service.rb
    """
    if not (note.system and note.author == root.resolved_by and note.created_at and root.resolved_at):
        return False
    return 0 <= (note.created_at - root.resolved_at).total_seconds() <= 2
