"""The lines on which Gitea cannot comment, because their file's diff has a very long line.

To quote a comment's lines, Gitea reads the file's diff up to the line after them, or to its end if it lacks
them. A line of 64 KiB stops that, and the whole review is then answered with 500 in every run.
Shown by test_a_comment_fails_from_the_line_before_a_very_long_one.

It diffs that path alone, so a renamed file is added whole, whatever the pull request's diff shows of it.
Shown by test_a_renamed_file_counts_as_added_whole.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from forgeonce.diff import FileDiff, Hunk
from forgeonce.forges.records import Anchor

_LONGEST = 2**16 - 2
"""In bytes, without the sign and the line break."""


class LongLines:
    """Looks at a file's diff only when a thread is to go there."""

    def __init__(self, files: Sequence[FileDiff] = ()) -> None:
        self._renamed = {f.new_path for f in files if f.old_path and f.new_path not in (None, f.old_path)}
        self._hunks = {f.new_path or f.old_path: f.hunks for f in files if f.new_path not in self._renamed}
        self._reachable: dict[str, set[int] | None] = {}

    def unread(self, anchors: Iterable[Anchor]) -> list[str]:
        """The renamed files among these. Nothing in them counts as hidden before `take` has their content."""
        return sorted({anchor.path for anchor in anchors if anchor.path in self._renamed} - set(self._hunks))

    def take(self, path: str, content: bytes) -> None:
        lines = content.decode(errors="replace").split("\n")
        self._hunks[path] = (Hunk(1, 1, tuple(f"+{line}" for line in lines)),)

    def hide(self, anchor: Anchor) -> bool:
        if anchor.line is None or anchor.path not in self._hunks:
            return False
        if anchor.path not in self._reachable:
            self._reachable[anchor.path] = _reachable(self._hunks[anchor.path] or ())
        reachable = self._reachable[anchor.path]
        return reachable is not None and anchor.line not in reachable


def _reachable(hunks: Sequence[Hunk]) -> set[int] | None:
    """The lines that can take a comment. Null if all can."""
    shown: set[int] = set()
    for sign, _, number, text in chain.from_iterable(hunk.numbered() for hunk in hunks):
        if len(text.encode()) > _LONGEST:
            return shown - {number - 1}
        if sign != "-":
            shown.add(number)
    return None
