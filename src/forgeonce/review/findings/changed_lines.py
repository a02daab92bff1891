"""Where a line of the head stands in relation to the merge request's diff. Pure."""

from bisect import bisect_left
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import chain

from msgspec.structs import replace

from forgeonce.diff import FileDiff
from forgeonce.forges.records import Anchor, Diff
from forgeonce.model import Finding


class Reach(IntEnum):
    """How far from the change a finding is. `--filter` names the farthest that counts."""

    ADDED = 0
    CONTEXT = 1
    FILE = 2
    ALL = 3


class ChangedFile:
    """One file's part of the diff. Line numbers are the head's."""

    def __init__(self, path: str, diff: FileDiff) -> None:
        self.path = path
        self._diff = diff

    def _rows(self) -> Iterator[tuple[str, int, int, str]]:
        return chain.from_iterable(hunk.numbered() for hunk in self._diff.hunks or ())

    @cached_property
    def lines(self) -> dict[int, str]:
        """The head's lines that the diff shows."""
        return {new: text.removesuffix("\r") for sign, _, new, text in self._rows() if sign != "-"}

    @cached_property
    def _in_base(self) -> dict[int, int]:
        """The number that each context line has in the base."""
        return {new: old for sign, old, new, _ in self._rows() if sign == " "}

    @cached_property
    def added(self) -> dict[int, str]:
        return {number: text for number, text in self.lines.items() if number not in self._in_base}

    @property
    def opaque(self) -> bool:
        """Its content changed in place, and git takes it for binary."""
        diff = self._diff
        return not diff.hunks and diff.old_path == diff.new_path and not diff.mode_only

    @property
    def is_text(self) -> bool:
        """The head has it, with lines in the diff, and not as a submodule."""
        return bool(self.lines) and not self.lines.get(1, "").startswith("Subproject commit ")

    def onto_the_change(self, finding: Finding) -> Finding:
        """A finding whose fix rewrites a block, such as the imports, belongs on the block's added line."""
        if finding.line is None or finding.line in self.added:
            return finding
        for edit in finding.edits:
            block = range(edit.line, edit.end_line + (edit.end_column != 1))
            at = bisect_left(self._added_numbers, block.start)
            if finding.line in block and at < len(self.added) and self._added_numbers[at] in block:
                return replace(finding, line=self._added_numbers[at])
        return finding

    @cached_property
    def _added_numbers(self) -> list[int]:
        return list(self.added)

    def reach(self, line: int | None) -> Reach:
        if line is None or self._diff.old_path is None or line in self.added:
            return Reach.ADDED
        if line in self.lines:
            return Reach.CONTEXT
        # Only the end of the file follows an added line without context, and tools report there.
        return Reach.ADDED if line - 1 in self.added else Reach.FILE

    def follows_a_change(self, line: int | None) -> bool:
        """Whether this is the first line with any text after an added or removed one."""
        return line in self._followers

    @cached_property
    def _followers(self) -> set[int]:
        followers, changed = set(), False
        for sign, _, new, text in self._rows():
            if sign == " " and changed and text.strip():
                followers.add(new)
            changed = sign != " " or (changed and not text.strip())
        return followers

    def may_be_miscounted(self, line: int) -> bool:
        """Whether a line break that git does not count could have put a finding here from an added line."""
        return self._shows_a_break or (line not in self.added and line > next(iter(self.added), line))

    @cached_property
    def _shows_a_break(self) -> bool:
        return "\r" in "".join(self.lines.values())

    def anchor(self, line: int | None, first_line: int | None = None) -> Anchor:
        """On the line if the diff shows it, else on the file."""
        anchor = Anchor(path=self.path, old_path=self._diff.old_path or self.path)
        if line is None or line not in self.lines:
            return anchor
        return replace(anchor, line=line, old_line=self._in_base.get(line), first_line=first_line)


class Changes:
    """The diff by path. `withheld` are the files that the forge lists without their lines."""

    def __init__(self, diff: Diff) -> None:
        self.files: dict[str, ChangedFile] = {}
        self.withheld: set[str] = set()
        self.all_listed = diff.all_listed
        self.at_head = {file.new_path for file in diff.files if file.new_path}
        """The changed files that were not deleted."""
        self.new_names = {file.new_path for file in diff.files if file.new_path != file.old_path} - {None}
        """Those of them that were added or renamed."""
        for file in diff.files:
            if path := file.new_path or file.old_path:
                if file.hunks is None:
                    self.withheld.add(path)
                else:
                    self.files[path] = ChangedFile(path, file)

    def unseen(self, path: str) -> bool:
        """Whether the forge may have left this file's changes out."""
        return path not in self.files and (path in self.withheld or not self.all_listed)

    def anchor(self, path: str, line: int | None) -> Anchor:
        return self.files[path].anchor(line) if path in self.files else Anchor(path=path, old_path=path)
