"""A finding's fingerprint as the `anchor` of its marker. This is a stored format.

It is `v2` and then hexadecimal numbers, with a dot between the fields and a colon within one.
"""

from collections.abc import Iterable

from msgspec import Struct

from forgeonce.matching.fingerprint import Fingerprint, Turn
from forgeonce.matching.outline import Sample
from forgeonce.matching.rewrapping import Stretch

_VERSION = "v2."


class Stored(Struct, frozen=True):
    """All that a thread remembers of its finding."""

    fingerprint: Fingerprint
    stretch: Stretch


def encode(one: Fingerprint, stretch: Stretch) -> str:
    """The path is not part of it, since the marker has that."""
    fields: Iterable[Iterable[int]] = (
        (one.claim, one.wording),
        (one.code, one.width),
        (one.scope, one.content),
        one.above,
        one.below,
        (one.in_scope.nth, one.in_scope.of, one.in_spot.nth, one.in_spot.of, one.copy),
        (stretch.length, stretch.start, stretch.end),
        (one.file.size, *one.file.lines),
    )
    return _VERSION + ".".join(":".join(f"{number:x}" for number in field) for field in fields)


def decode(anchor: str, path: str) -> Stored | None:
    """Null for an anchor of another version, and for one that someone has edited out of shape."""
    if not anchor.startswith(_VERSION):
        return None
    try:
        said, line, scope, above, below, turns, stretch, file = (
            tuple(int(number, 16) for number in field.split(":") if number)
            for field in anchor.removeprefix(_VERSION).split(".")
        )
        (claim, wording), (code, width), (names, content), (size, *sample) = said, line, scope, file
        nth, of, nth_here, of_here, copy = turns
        fingerprint = Fingerprint(
            claim=claim,
            code=code,
            path=path,
            file=Sample(tuple(sample), size),
            wording=wording,
            width=width,
            scope=names,
            content=content,
            above=above,
            below=below,
            in_scope=Turn(nth, of),
            in_spot=Turn(nth_here, of_here),
            copy=copy,
        )
        return Stored(fingerprint, Stretch(*stretch))
    except (ValueError, TypeError):
        return None
