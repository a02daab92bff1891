"""Which comments differ between two versions of a structured file.

Programs act on comments, and on where they stand: `#cloud-config` must open its file, Flux reads the one
beside a value, and Renovate the one above it. So each comment belongs to a place, and one that goes to
another place has changed. One that only goes to another line, along with its field, has not.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from forgeonce.documents.comments import Comment
from forgeonce.documents.tree import Node, scalar
from forgeonce.policy.changes.fields import Change, Differ, Keys, escape
from forgeonce.policy.language.policy_file import Kind

_Position = Literal["top", "above", "beside", "end"]
# Such as #cloud-config, #!/bin/sh and Hydra's # @package, which are looked for in a file's first bytes.
_SIGNATURE = re.compile(r"#(?:#*[^#\s]|# template:| @)")
_SIGN = re.compile(r"^(?:#|//)[ \t]*")


class Version(Struct, frozen=True):
    """One side of a changed file. It has no documents if it does not exist, or is not compared by field."""

    documents: Sequence[Node] = ()
    comments: Sequence[Comment] = ()


class _Place(Struct, frozen=True):
    label: str = ""
    """The document's."""
    pointer: str = ""


class _Placed(Struct, frozen=True):
    """All that must stay the same about a comment, within its place."""

    position: _Position
    text: str
    distance: int | None
    """Lines from its subject to its field, as when the subject is `---`. None with no subject."""
    apart: bool
    at_value: bool
    opening: bool
    """It is among the comments that start the file, with no other line before it."""
    indent: str
    """Kept only for a signature that opens the file."""

    @property
    def is_readable(self) -> bool:
        """Whether it is on the line of its field's value, where a rule sees it as `comment`."""
        return self.position == "beside" and self.distance == 0 and self.at_value


class CommentChange(Struct, frozen=True):
    """A place whose comments differ."""

    texts: Change
    """Its comments on each side that has any."""
    field: Change | None
    """The place's values, if the comment beside them differs. A rule can read that one."""
    only_beside: bool
    """No other comment of the place differs."""


class Comments:
    """The comments of both sides of a file, each in its place."""

    def __init__(self, old: Version, new: Version, keys: Keys) -> None:
        self._fields = _Fields(keys, old, new)
        self._before = _by_place(old.comments, self._fields.old)
        self._after = _by_place(new.comments, self._fields.new)

    def beside(self, change: Change) -> dict[str, str]:
        """The variables `old_comment` and `comment` at this place."""
        place = _Place(change.label, change.pointer)
        return {
            name: _SIGN.sub("", _readable(side.get(place, {})) or "")
            for name, side in (("old_comment", self._before), ("comment", self._after))
        }

    def changes(self, kind: Kind) -> Iterator[CommentChange]:
        for place in self._after | self._before:
            one, other = self._before.get(place, {}), self._after.get(place, {})
            if list(one.values()) != list(other.values()):
                texts = Change(place.label, place.pointer, kind, _as_text(one), _as_text(other))
                field = self._fields.values.get(place) if _readable(one) != _readable(other) else None
                yield CommentChange(texts, field, only_beside=_others(one) == _others(other))


def _readable(comments: dict[int, _Placed]) -> str | None:
    return next((each.text for each in comments.values() if each.is_readable), None)


def _others(comments: dict[int, _Placed]) -> list[_Placed]:
    return [each for each in comments.values() if not each.is_readable]


def _as_text(comments: dict[int, _Placed]) -> Node | None:
    return scalar(" ".join(each.text for each in comments.values()), min(comments)) if comments else None


def _by_place(comments: Sequence[Comment], fields: dict[int, _Place]) -> dict[_Place, dict[int, _Placed]]:
    """Each place's comments, by line."""
    lines = sorted(fields)
    alone = {comment.line for comment in comments if comment.alone}
    # A heading that is set apart from the first field is the file's, whichever field comes first.
    attached = lines[0] if lines else 0
    while attached - 1 in alone:
        attached -= 1
    first_other = next(line for line in range(1, len(alone) + 2) if line not in alone)
    found: dict[_Place, dict[int, _Placed]] = defaultdict(dict)
    for comment in comments:
        line = comment.line
        position: _Position
        if not comment.alone and (at := bisect_right(lines, line)):
            position, field = "beside", lines[at - 1]
        elif (at := bisect_left(lines, line)) < len(lines):
            position, field = "top" if line < attached else "above", lines[at]
        else:
            position, field = "end", comment.subject or line
        opening = line < first_other
        found[_Place() if position in ("top", "end") else fields[field]][line] = _Placed(
            position,
            comment.text,
            distance=comment.subject and field - comment.subject,
            apart=comment.apart,
            at_value=comment.at_value,
            opening=opening,
            indent=comment.indent if opening and _SIGNATURE.match(comment.text) else "",
        )
    return found


class _Fields:
    """For each side, the field that starts on each line. Items go by the names that Differ gives them."""

    def __init__(self, keys: Keys, old: Version, new: Version) -> None:
        self.old: dict[int, _Place] = {}
        self.new: dict[int, _Place] = {}
        self.values: dict[_Place, Change] = {}
        self._differ = Differ(keys)
        for pair in self._differ.pairs(old.documents, new.documents):
            self._visit(_Place(pair.label), pair.old, pair.new)

    def _visit(self, parent: _Place, old: Node | None, new: Node | None) -> None:
        before, after = self._differ.children(parent.pointer, old, new)
        places = {name: _Place(parent.label, f"{parent.pointer}/{escape(name)}") for name in after | before}
        for found, children in ((self.old, before), (self.new, after)):
            on_line = Counter(child.line for child in children.values())
            for name, child in children.items():
                # A line is its innermost field's, or a collection's if it has several. Aliases come too late.
                if found.get(child.line, parent) == parent:
                    found[child.line] = places[name] if on_line[child.line] == 1 else parent
        for name, place in places.items():
            one, other = before.get(name), after.get(name)
            kind: Kind = "modify" if one and other else "add" if other else "delete"
            self.values[place] = Change(place.label, place.pointer, kind, one, other)
            if (one and one.children) or (other and other.children):
                self._visit(place, one, other)
