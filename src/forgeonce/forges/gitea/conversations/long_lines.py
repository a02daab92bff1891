"""The lines on which Gitea cannot comment, because their file's diff has a very long line.

To quote a comment's lines, Gitea reads the file's diff up to the line after them, or to its end if it lacks
them. A line of 64 KiB stops that, and the whole review is then answered with 500 in every run.
Shown by test_a_comment_fails_from_the_line_before_a_very_long_one.
"""

from collections.abc import Sequence
from itertools import chain

from forgeonce.diff import FileDiff
from forgeonce.forges.records import Anchor

_LONGEST = 2**16 - 2
"""In bytes, without the sign and the line break."""


class LongLines:
    """Looks at a file's diff only when a thread is to go there."""

    def __init__(self, files: Sequence[FileDiff] = ()) -> None:
        self._files = {file.new_path: file for file in files}
        self._reachable: dict[str, set[int] | None] = {}

    def hide(self, anchor: Anchor) -> bool:
        if anchor.line is None or anchor.path not in self._files:
            return False
        if anchor.path not in self._reachable:
            self._reachable[anchor.path] = _reachable(self._files[anchor.path])
        reachable = self._reachable[anchor.path]
        return reachable is not None and anchor.line not in reachable


def _reachable(file: FileDiff) -> set[int] | None:
    """The lines that can take a comment. Null if all can."""
    shown: set[int] = set()
    for sign, _, number, text in chain.from_iterable(hunk.numbered() for hunk in file.hunks or ()):
        if len(text.encode()) > _LONGEST:
            return shown - {number - 1}
        if sign != "-":
            shown.add(number)
    return None
