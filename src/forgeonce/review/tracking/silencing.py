"""Tells a finding that was fixed from one that its linter was told not to report. Pure.

Either way the linter says nothing. But if the line is still there, and has gained a comment such as `noqa`,
or the merge request has edited a linter's settings since the thread was posted, nobody has shown a fix.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from forgeonce.diff import FileDiff
from forgeonce.forges.records import Diff
from forgeonce.matching.fingerprint import WHOLE_FILE, code_hash
from forgeonce.review.plan.desired import Identified
from forgeonce.review.plan.marker import POLICY, Key, name
from forgeonce.review.plan.observed import OLD_LINE, Closure, Observed, Posted
from forgeonce.review.plan.provenance import line_digest, provenance_in
from forgeonce.review.tracking import anchor

_SUPPRESSION = re.compile(
    r"(?:#|//|/\*|--) ?(?:noqa|nosec|nosemgrep|nolint|nosonar"
    r"|[\w@-]{1,20}(?:: ?| |-)(?:disable|ignore|expect-error|noqa))\b",
    re.I,
)


def silenced(identified: Identified, observed: Observed, diff: Diff, settings: str) -> dict[Key, Closure]:
    """The threads whose findings are gone, and not for a fix.

    `settings` is the digest of the change's edits to linters' settings, as a thread would store it today.
    """
    files = {name(file.new_path): _Edits(file) for file in diff.files if file.new_path}
    found: dict[Key, Closure] = {}
    for key in identified.gone:
        thread, entry = observed.canonical(key), key.slot.entry_ref or ""
        if key.slot.source == POLICY or thread.noted:
            continue
        edits, line = files.get(identified.renamed.get(entry, entry), _Edits(None)), _line_of(key, thread)
        if line in edits.suppressed:
            found[key] = "suppressed"
        elif thread.lint_settings != settings:
            is_untouched = OLD_LINE in thread.text and line not in edits.removed
            if line == WHOLE_FILE or line in edits.shown or is_untouched:
                found[key] = "unreported"
    return found


def _line_of(key: Key, thread: Posted) -> int | str | None:
    """The hash of its line's code. A thread of the first version has only a digest of the exact text."""
    if stored := anchor.decode(key.slot.anchor or "", ""):
        return stored.fingerprint.code
    seen = provenance_in(thread.comment.body)
    return (seen.line or WHOLE_FILE) if seen else None


class _Edits:
    """Lines of one file's diff, each in both of the forms that `_line_of` returns."""

    def __init__(self, file: FileDiff | None) -> None:
        self._rows = [row.removesuffix("\r") for hunk in (file and file.hunks) or () for row in hunk.lines]

    @cached_property
    def shown(self) -> set[int | str]:
        return _hashes(row[1:] for row in self._rows if row.startswith(("+", " ")))

    @cached_property
    def removed(self) -> set[int | str]:
        return _hashes(row[1:] for row in self._rows if row.startswith("-"))

    @cached_property
    def suppressed(self) -> set[int | str]:
        """The code before each suppressing comment that is added, or below one that has a line to itself."""
        rows = [row for row in self._rows if not row.startswith("-")]
        return _hashes(
            row[1 : comment.start()].rstrip() or following[1:]
            for row, following in pairwise([*rows, ""])
            if row.startswith("+") and (comment := _SUPPRESSION.search(row))
        )


def _hashes(lines: Iterable[str]) -> set[int | str]:
    return {hashed for line in lines for hashed in (code_hash(line), line_digest(line))}
