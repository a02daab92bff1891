"""What differs between two versions of a structured file, field by field.

The result is a tree of `Change`s for each document, which leaves out whatever is the same. Items of a list go
by position, or by a key that a rule gives: with `keys: {/members: login}`, `/members/0` is `/members/ana`.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from forgeonce.documents.tree import Node, Unreadable
from forgeonce.policy.language.policy_file import Kind
from forgeonce.policy.language.rules import DOCUMENTS

MAX_POINTER = 1024
MAX_CHANGES = 100_000

Keys = Sequence[tuple[re.Pattern[str], tuple[str, ...]]]
Named = dict[str, Node]


class Change(Struct, frozen=True, gc=False):
    """A place at or below which something differs."""

    label: str
    """The document's."""
    pointer: str
    kind: Kind
    old: Node | None
    new: Node | None
    own: bool = True
    """The place differs in itself, not only below: a value, a type, an order, or an empty container."""
    below: "Sequence[Change]" = ()

    @property
    def where(self) -> str:
        return self.label + self.pointer


class DocumentPair(Struct, frozen=True):
    """One document of a file, on both sides."""

    label: str
    """Empty for the first or only one."""
    old: Node | None
    new: Node | None
    displaced: bool
    """It has changed in itself, by its place among the others."""


class Differ:
    """Compares one file. Raises Unreadable past a limit."""

    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._count = 0
        self.unkeyed: list[str] = []
        """Lists that should have been matched by key, and had to be matched by position."""

    def documents(self, old: Sequence[Node], new: Sequence[Node]) -> Iterator[Change]:
        for pair in self.pairs(old, new):
            if change := self._compare(pair.label, "", pair.old, pair.new, pair.displaced):
                yield change

    def pairs(self, old: Sequence[Node], new: Sequence[Node]) -> Iterator[DocumentPair]:
        keyed = self._keyed(DOCUMENTS, _filled(old), _filled(new))
        before, after = keyed or (_numbered(old), _numbered(new))
        several = max(len(old), len(new)) > 1
        moved = _moved(before, after)
        for name in after | before:
            one, other = before.get(name), after.get(name)
            # A further document may override the first, or be ignored, whatever its fields are.
            displaced = name == moved or (several and not keyed and not (one and other))
            yield DocumentPair(f"#{escape(name)}" if keyed or name != "0" else "", one, other, displaced)

    def _compare(
        self, label: str, pointer: str, old: Node | None, new: Node | None, own: bool = False
    ) -> Change | None:
        if len(pointer) > MAX_POINTER:
            raise Unreadable(f"a field's pointer is longer than {MAX_POINTER} characters")
        kind: Kind = "modify" if old and new else "add" if new else "delete"
        if old and new:
            own = own or old.form != new.form
            if old.order != new.order:
                own = own or _moved(dict.fromkeys(old.order), dict.fromkeys(new.order)) is not None
            if old.children is None and new.children is None:
                return self._counted(Change(label, pointer, kind, old, new)) if own else None
        elif only := old or new:
            own = own or not only.children or only.form not in ("mapping", "merged mapping", "list")
        known = len(self.unkeyed)
        before, after = self.children(pointer, old, new)
        if old and new and isinstance(new.children, list):
            own = own or _moved(before, after) is not None
        below = []
        for name in after | before:
            if change := self._compare(label, f"{pointer}/{escape(name)}", before.get(name), after.get(name)):
                below.append(change)
        if own or below:
            return self._counted(Change(label, pointer, kind, old, new, own, below))
        del self.unkeyed[known:]  # A list that is as it was needs no key.
        return None

    def _counted(self, change: Change) -> Change:
        self._count += 1
        if self._count > MAX_CHANGES:
            raise Unreadable(f"more than {MAX_CHANGES:,} places differ")
        return change

    def children(self, pointer: str, old: Node | None, new: Node | None) -> tuple[Named, Named]:
        one, other = old.children if old else None, new.children if new else None
        lists = [side if isinstance(side, list) else [] for side in (one, other)]
        before, after = (any(lists) and self._keyed(pointer, *lists)) or map(_numbered, lists)
        return one if isinstance(one, dict) else before, other if isinstance(other, dict) else after

    def _keyed(self, pointer: str, old: list[Node], new: list[Node]) -> tuple[Named, Named] | None:
        keys = {key for place, key in self._keys if place.fullmatch(pointer)}
        if not keys:
            return None
        key = min(keys)
        before, after = _by_key(old, key), _by_key(new, key)
        if len(keys) == 1 and before is not None and after is not None:
            return before, after
        what = "documents" if pointer == DOCUMENTS else f"items of {pointer or 'the top-level list'}"
        cause = f"do not each have their own {'value' if key == ('.',) else ' and '.join(key)}"
        self.unkeyed.append(f"the {what} {cause if len(keys) == 1 else 'have different keys in two rules'}")
        return None


def _filled(documents: Sequence[Node]) -> list[Node]:
    """A stray `---` makes an empty document, which has no key and which readers of a stream pass over."""
    return [document for document in documents if document.value is not None] or list(documents)


def _numbered(items: Sequence[Node]) -> Named:
    return {str(at): item for at, item in enumerate(items)}


def _by_key(items: list[Node], key: tuple[str, ...]) -> Named | None:
    named = {}
    for item in items:
        parts = [_field(item, path) for path in key]
        if None in parts or (name := ",".join(map(str, parts))) in named or len(name) > MAX_POINTER:
            return None
        named[name] = item
    return named


def _field(item: Node, path: str) -> str | int | float | None:
    value = item.value
    for step in [] if path == "." else path.split("/"):
        value = value.get(step) if isinstance(value, dict) else None
    return value if isinstance(value, str | int | float) else None


def _moved(before: Collection[str], after: Collection[str]) -> str | None:
    """The first item that both sides have, but in another order."""
    order = (name for name in after if name in before)
    former_order = (name for name in before if name in after)
    return next((name for name, former in zip(order, former_order, strict=True) if name != former), None)


def escape(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")
