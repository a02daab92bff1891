"""Keeps the threads of identical lines in a row, when the row has grown or shrunk. Pure.

Nothing shows which line is which, so a row is matched as a whole, and its threads are then dealt out.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.matching.fingerprint import ALONE, Fingerprint
from forgeonce.matching.matcher import Matcher, Today
from forgeonce.matching.outline import Outline
from forgeonce.matching.rewrapping import Stretch
from forgeonce.model import Finding
from forgeonce.review.plan.marker import Key
from forgeonce.review.plan.observed import Posted

T = TypeVar("T", bound=Hashable)

_TWIN = attrgetter("claim", "code")
_ROW = attrgetter("claim", "code", "path", "wording", "scope", "content", "above", "below", "in_spot.of")


class Member(Struct, frozen=True):
    """A thread that was posted on a row."""

    key: Key
    thread: Posted
    length: int
    """The row's at the time."""


def match_rows(
    free: Mapping[Key, Fingerprint],
    prints: Mapping[Finding, Fingerprint],
    paired: Collection[Finding],
    files: Mapping[str, Outline],
) -> Iterator[tuple[list[Finding], list[Key]]]:
    """Each of today's rows on which some of the `free` threads were posted, with those threads."""
    kinds = {_TWIN(one) for finding, one in prints.items() if finding not in paired}
    kinds &= {_TWIN(one) for one in (*free.values(), *prints.values()) if one.in_spot.of > 1}
    posted = _in_rows({key: one for key, one in free.items() if _TWIN(one) in kinds})
    rows = _in_rows({finding: one for finding, one in prints.items() if posted and _TWIN(one) in kinds})
    today = Today([_as_one_line(prints[row[0]]) for row in rows], [row[0].line or 0 for row in rows], files)
    found: dict[int, list[Key]] = defaultdict(list)
    while posted:  # A row has threads from each run that saw it grow.
        earlier = [_as_one_line(free[keys[0]]) for keys in posted]
        if not (pairs := Matcher(earlier, lambda _: Stretch(0, 0, 0), today).pair()):
            break
        for new, old in pairs.items():
            found[new] += posted[old]
        matched = set(pairs.values())
        posted = [keys for old, keys in enumerate(posted) if old not in matched]
    for new, keys in found.items():
        row = rows[new]
        is_whole = len(row) == prints[row[0]].in_spot.of  # Else other lines stand among its twins.
        if is_whole and max(len(row), *(free[key].in_spot.of for key in keys)) > 1:
            yield row, keys


def deal(length: int, seated: Sequence[Member], free: Sequence[Member]) -> list[Key]:
    """Those of the `free` threads that join the `seated` ones, on a row that now has this length.

    A line beyond the longest that the row has been is new. If lines have left it, and no closed thread
    accounts for them, they are taken to be the dismissed ones.
    """
    everyone = [*seated, *free]
    longest = max((one.length for one in everyone), default=0)
    unaccounted = longest - length - sum(one.thread.closed for one in everyone)
    dismissed = [one for one in free if not (one.thread.open or one.thread.closed)]
    in_order = [
        *(one for one in free if one.thread.open),
        *dismissed[max(unaccounted, 0) :],
        *(one for one in free if one.thread.closed),
    ]
    chosen = in_order[: max(min(length, longest) - len(seated), 0)]
    return [one.key for one in sorted(chosen, key=lambda one: one.thread.comment.id)]


def _in_rows(prints: Mapping[T, Fingerprint]) -> list[list[T]]:
    """Each row, in its order. A line by itself is a row of one."""
    rows = defaultdict(list)
    for one, fingerprint in prints.items():
        rows[_ROW(fingerprint)].append(one)
    return [sorted(row, key=lambda one: prints[one].in_spot.nth) for row in rows.values()]


def _as_one_line(one: Fingerprint) -> Fingerprint:
    """The fingerprint that the row would have if it were a single line."""
    is_alone = one.in_scope.of == one.in_spot.of
    return replace(one, in_spot=ALONE, in_scope=ALONE if is_alone else one.in_scope, copy=0)
