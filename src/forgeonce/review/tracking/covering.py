"""Whether what a thread says still covers the finding that it was paired with. Pure.

The matcher pairs a thread with the likeliest finding. A dismissal needs more, since a wrong one hides a
finding that nobody has seen. Where a thread does not cover its finding, an open one is edited so that it
does, and any other makes way for a fresh thread.
"""

import re

from forgeonce.matching.fingerprint import WHOLE_FILE, Fingerprint
from forgeonce.matching.outline import EDGE, Outline

_FAR = 100
"""How many lines away an earlier neighbour is looked for."""
_SHORT = 3
"""A function with fewer lines than this around the finding's is short."""
_IMPORT = re.compile(r"\s*(?:import|from \S+ import|use|using|# *include)\b")


def covers(then: Fingerprint, now: Fingerprint, file: Outline, line: int, *, same_file: bool) -> bool:
    """`file` and `line` are where the finding is now. A renamed file is the same file."""
    if then.wording != now.wording and then.width == now.width:
        return False  # A count in the message has changed, and not because the line's length has.
    if then.code == WHOLE_FILE:
        return then.content == now.content
    if is_header(file, line):
        return True  # The line names its own function.
    if then.content and then.content == now.content:
        # Its function is unchanged. A short body could be anyone's, so it must have kept its name or file.
        return same_file or then.scope == now.scope or len({*then.above, *then.below} - {EDGE}) >= _SHORT
    if then.scope != now.scope:
        return same_file and _agree(then.above, now.above) and _agree(then.below, now.below)
    return (same_file or _has_brought_its_neighbours(then, now)) and not _has_jumped(then, now, file, line)


def is_header(file: Outline, line: int) -> bool:
    """Whether the line opens a function, a class or the like."""
    (scope, _, _), (previous, _, _) = file.around(line, 0), file.around(line - 1, 0)
    return scope.start > previous.start


def _agree(then: tuple[int, ...], now: tuple[int, ...]) -> bool:
    """Whether two runs of neighbours are the same, as far as both go."""
    return all(old == new or EDGE in (old, new) for old, new in zip(then, now, strict=False))


def _has_brought_its_neighbours(then: Fingerprint, now: Fingerprint) -> bool:
    """Whether it has the same nearest line on each side, or all of the lines that were stored for one."""
    if {*then.above, *then.below}.isdisjoint({*now.above, *now.below} - {EDGE}):
        return False
    if _agree(then.above[:1], now.above[:1]) and _agree(then.below[:1], now.below[:1]):
        return True
    return any(
        old == new and EDGE not in old for old, new in ((then.above, now.above), (then.below, now.below))
    )


def _has_jumped(then: Fingerprint, now: Fingerprint, file: Outline, line: int) -> bool:
    """Whether the line has passed its nearest neighbour, as into another branch, build stage or CI step.

    If either side is as it was, it is the neighbour that has moved. An import means the same anywhere.
    """
    if then.above == now.above or then.below == now.below or _IMPORT.match(file.line(line)):
        return False
    all_above = then.above[:-1] if EDGE in then.above else ()
    if all_above and now.above[: len(all_above)] == all_above:
        return False  # Everything that led up to it has come along.
    _, above, below = file.around(line, _FAR)
    went_down = then.below[0] in {*above} - {*then.above, *below[:1], EDGE}
    went_up = then.above[0] in {*below} - {*then.below, *above[:1], EDGE}
    return went_down or went_up
