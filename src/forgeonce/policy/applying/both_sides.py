"""A changed file's two sides, read in each format that a rule asks for. Pure."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from forgeonce.documents import comments_in, parse
from forgeonce.documents.tree import Unreadable
from forgeonce.policy.changes.comments import Version
from forgeonce.policy.changes.lines import Lines, read_lines
from forgeonce.policy.language.policy_file import FileFormat


class Reading(Struct, frozen=True):
    """A changed file in one format. A side that does not exist is empty."""

    old: Version | Lines = Version()
    new: Version | Lines = Version()
    flaw: str | None = None
    """Why it cannot be read so."""


class Contents(Struct, frozen=True):
    """What is known of a changed file."""

    readings: Mapping[FileFormat | None, Reading] = {}
    same: bool = False
    """The bytes are known to be equal."""
    flaw: str | None = None
    """Why the file can never be approved."""


def read_contents(formats: Iterable[FileFormat], old: bytes | None, new: bytes | None) -> Contents:
    return Contents({format: _read(format, old, new) for format in formats}, same=old == new)


def _read(format: FileFormat, old: bytes | None, new: bytes | None) -> Reading:
    sides: list[Version | Lines] = []
    for data, where in ((old, "at the merge base"), (new, "at the head")):
        try:
            if data is None:
                sides.append(Version())
            elif format == "lines":
                sides.append(read_lines(data))
            else:
                sides.append(Version(parse(data, format), comments_in(data, format)))
        except Unreadable as error:
            return Reading(flaw=f"cannot be read {where}: {error}")
    return Reading(old=sides[0], new=sides[1])
