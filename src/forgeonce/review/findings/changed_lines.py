"""Where a line of the head stands in relation to the merge request's diff."""

from enum import IntEnum
from functools import cached_property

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
    def __init__(self, path: str, diff: FileDiff) -> None:
        self.path = path
        self._diff = diff

    @cached_property
    def _rows(self) -> dict[int, tuple[int | None, str]]:
        return {
            new: (old if sign == " " else None, text.removesuffix("\r"))
            for hunk in self._diff.hunks or ()
            for sign, old, new, text in hunk.numbered()
            if sign != "-"
        }

    @cached_property
    def lines(self) -> dict[int, str]:
        """The head's lines that the diff shows."""
        return {number: text for number, (_, text) in self._rows.items()}

    @cached_property
    def added(self) -> dict[int, str]:
        return {number: text for number, (old, text) in self._rows.items() if old is None}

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
            if finding.line in block and (line := next((n for n in self.added if n in block), None)):
                return replace(finding, line=line)
        return finding

    def reach(self, line: int | None) -> Reach:
        if line is None or self._diff.old_path is None:
            return Reach.ADDED
        if line in self._rows:
            return Reach.ADDED if self._rows[line][0] is None else Reach.CONTEXT
        # Only the end of the file follows an added line without context, and tools report there.
        at_the_end = line - 1 in self._rows and self._rows[line - 1][0] is None
        return Reach.ADDED if at_the_end else Reach.FILE

    def follows_a_change(self, line: int | None) -> bool:
        """Whether this is the first line with any text after an added or removed one."""
        return line in self._followers

    @cached_property
    def _followers(self) -> set[int]:
        followers, changed = set(), False
        for sign, _, new, text in (row for hunk in self._diff.hunks or () for row in hunk.numbered()):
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
        if line is None or line not in self._rows:
            return anchor
        return replace(anchor, line=line, old_line=self._rows[line][0], first_line=first_line)


class Changes:
    def __init__(self, diff: Diff) -> None:
        self.files: dict[str, ChangedFile] = {}
        self.withheld: set[str] = set()
        self.all_listed = diff.all_listed
        self.at_head = {file.new_path for file in diff.files if file.new_path}
        """The changed files that were not deleted."""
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
