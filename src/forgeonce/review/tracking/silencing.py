"""Tells a finding that was fixed from one that its linter may have been told not to report. Pure.

Either way the linter says nothing. If the flagged code has changed, that is the fix. If it is still there, as
when an unused import gains a use, it is fixed only if the linter is known to be set up as it was.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from forgeonce.diff import FileDiff
from forgeonce.forges.records import Diff
from forgeonce.matching.fingerprint import WHOLE_FILE, Fingerprint, code_hash
from forgeonce.matching.outline import EDGE, Outline
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.plan.closing import thread_paths
from forgeonce.review.plan.desired import Identified
from forgeonce.review.plan.marker import POLICY, Key, name, rule_name, source_name
from forgeonce.review.plan.observed import OLD_LINE, Closure, Observed, Posted
from forgeonce.review.plan.provenance import Setup, line_digest, provenance_in, setup_in
from forgeonce.review.tracking import anchor
from forgeonce.review.tracking.v1_identity import INDENTS

_SUPPRESSION = re.compile(
    r"""
      (?:\#|//|/\*|--)[ ]?(?:
          noqa | nosec | nosemgrep | nolint\w* | nosonar | noinspection
        | [\w@-]{1,20}(?::[ ]?|[ -])(?:disable|ignore|suppress|expect-error|noqa|nocheck)
        | \w{1,20}:[ ]?(?:allow|allowlist|skip|todo)
      )\b
    | \#\[(?:allow|expect)\( | @Suppress | \#[ ]*pragma[ ].{0,30}\b(?:disable|ignored|suppress)\b
    """,
    re.I | re.X,
)
"""What silences a linter on its own line, or on the next."""
_DIRECTIVE = re.compile(
    r"""\s*(?:
      \#!\[(?:allow|expect|cfg) | //go:build | /\*[ ]*(?:eslint|global)[ ] | \#[ ]*(?:mypy|pyright|isort):
    | \W+(?:Code[ ]generated|@generated)
    )""",
    re.X,
)
"""Other ways in which a line can change the rules for its file or block, or hide that from the linter."""


class Clues(Struct, frozen=True):
    """What tells a fix from a silence, apart from the diff. Sources and files are named in stored form."""

    setups: Mapping[str, Setup] = {}
    """Of each source whose linters this run started."""
    whole_files: Mapping[str, int] = {}
    """Today's hash of each file that was `flagged_as_a_whole`."""


def silenced(
    identified: Identified, observed: Observed, diff: Diff, clues: Clues, settings: str
) -> dict[Key, Closure]:
    """The threads whose findings are gone, and not for a proved fix.

    `settings` is the digest of the change's edits to linters' settings, as a thread would store it today.
    """
    head = _Head(identified, diff, clues, settings)
    threads = {key: observed.canonical(key) for key in identified.gone if key.slot.source != POLICY}
    closures = {key: head.closure(key, thread) for key, thread in threads.items() if not thread.noted}
    return {key: closure for key, closure in closures.items() if closure != "fixed"}


def flagged_as_a_whole(identified: Identified, observed: Observed, changes: Changes) -> set[str]:
    """The present paths of the files whose threads are on no line, and are now to be closed."""
    keys = [key for key in identified.gone if not observed.canonical(key).noted and _is_on_a_whole_file(key)]
    if not keys:
        return set()
    present = {name(path): path for path in changes.at_head}
    posted_in, paths = thread_paths(observed, changes), set()
    for key in keys:
        new_name = identified.renamed.get(key.slot.entry_ref or "", "")
        paths.add(present.get(new_name) or posted_in[key])
    return paths - {""}


def _is_on_a_whole_file(key: Key) -> bool:
    stored = anchor.decode(key.slot.anchor or "", "")
    return stored is not None and stored.fingerprint.code == WHOLE_FILE


class _Flagged(Struct, frozen=True):
    """What a thread remembers of its line."""

    then: Fingerprint | None
    """Null for a thread of the first version."""
    text: str | None
    """The digest of the exact text. Empty for a whole file, and null if the thread does not tell."""

    @property
    def hash(self) -> int | str | None:
        """In one of the forms that `_hashes` returns."""
        return self.then.code if self.then else WHOLE_FILE if self.text == "" else self.text

    def is_same(self, line: str) -> bool:
        """Whether a line with the same code has the same text too. A space or a comma can be a fix."""
        spellings = (line, *(indent + line.lstrip() for indent in INDENTS))
        return not self.text or any(line_digest(one) == self.text for one in spellings)


def _flagged_by(key: Key, thread: Posted) -> _Flagged:
    stored, seen = anchor.decode(key.slot.anchor or "", ""), provenance_in(thread.comment.body)
    return _Flagged(stored.fingerprint if stored else None, seen.line if seen else None)


class _Head:
    """The head, as far as the diff shows it."""

    def __init__(self, identified: Identified, diff: Diff, clues: Clues, settings: str) -> None:
        self._identified, self._clues, self._settings = identified, clues, settings
        self._files = {name(file.new_path): _Edits(file) for file in diff.files if file.new_path}

    def closure(self, key: Key, thread: Posted) -> Closure:
        """`fixed`, `suppressed` or `unreported`."""
        then, now = setup_in(thread.comment.body), self._clues.setups.get(key.slot.source)
        has_new_settings = thread.lint_settings != self._settings
        only_code_has_changed = False
        if then and now:
            has_new_settings |= then.digest != now.digest
            only_code_has_changed = then.digest == now.digest and then.commit != now.commit

        line = _flagged_by(key, thread)
        if line.then and has_new_settings:
            line = _Flagged(line.then, None)  # Then it is likelier that a formatter has only restyled it.
        posted_in = key.slot.entry_ref or ""
        entry = self._identified.renamed.get(posted_in, posted_in)
        edits = self._files.get(entry, _Edits(None))
        if line.hash in edits.suppressed:
            return "suppressed"

        if line.hash == WHOLE_FILE:
            is_same = line.then and line.then.content == self._clues.whole_files.get(entry)
            is_there = bool(is_same) or has_new_settings
        else:
            is_off_the_diff = OLD_LINE in thread.text and line.hash not in edits.removed
            is_there = is_off_the_diff or any(self._unreported(key, line, entry))
        if not is_there:
            return "unreported" if self._has_moved(key, line, entry) else "fixed"
        # Another name or a comment in the file may have put the line out of the rule's reach.
        is_in_reach = entry == posted_in and not edits.adds_a_directive
        return "fixed" if is_in_reach and only_code_has_changed else "unreported"

    def _has_moved(self, key: Key, line: _Flagged, entry: str) -> bool:
        """Whether its line is in another file, beside one of its neighbours."""
        return any(
            self._files[other].borders_on(number, line.then)
            for other in self._holders.get(line.hash, ())
            if line.then and other != entry
            for number in self._unreported(key, line, other)
        )

    def _unreported(self, key: Key, line: _Flagged, entry: str) -> Iterable[int]:
        """Where a file has the thread's line. One that is still reported is a twin of it."""
        edits = self._files.get(entry, _Edits(None))
        reported = self._reported.get((key.slot.rule.partition("/")[2], entry), ())
        alike = edits.numbers.get(line.hash, ())
        return (number for number in alike if number not in reported and line.is_same(edits.shown[number]))

    @cached_property
    def _holders(self) -> Mapping[int | str | None, list[str]]:
        holders = defaultdict[int | str | None, list[str]](list)
        for entry, edits in self._files.items():
            for hashed in edits.numbers:
                holders[hashed].append(entry)
        return holders

    @cached_property
    def _reported(self) -> Mapping[tuple[str, str], Collection[int | None]]:
        """The lines with a finding, by its source and rule and by its file, all in stored form."""
        selection, lines = self._identified.selection, defaultdict(set)
        for f in (*selection.inline, *selection.aside):
            lines[f.source, f.rule, f.path].add(f.line)
        return {
            (f"{source_name(source)}/{rule_name(rule)}", name(path or "")): numbers
            for (source, rule, path), numbers in lines.items()
        }


class _Edits:
    """One file's diff."""

    def __init__(self, file: FileDiff | None) -> None:
        self._hunks = (file and file.hunks) or ()

    @cached_property
    def _rows(self) -> list[str]:
        return [row.removesuffix("\r") for hunk in self._hunks for row in hunk.lines]

    @cached_property
    def shown(self) -> dict[int, str]:
        """The head's lines, by number."""
        rows = (row for hunk in self._hunks for row in hunk.numbered())
        return {number: text.removesuffix("\r") for sign, _, number, text in rows if sign != "-"}

    @cached_property
    def numbers(self) -> Mapping[int | str | None, list[int]]:
        """Those of the lines with each hash."""
        numbers = defaultdict[int | str | None, list[int]](list)
        for number, text in self.shown.items():
            for hashed in _hashes([text]):
                numbers[hashed].append(number)
        return numbers

    @cached_property
    def _outline(self) -> Outline:
        return Outline("\n".join(self.shown.get(n, "") for n in range(1, max(self.shown, default=0) + 1)))

    def borders_on(self, number: int, then: Fingerprint) -> bool:
        _, above, below = self._outline.around(number, 1)
        return not {*above, *below}.isdisjoint({*then.above, *then.below} - {EDGE})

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

    @cached_property
    def adds_a_directive(self) -> bool:
        """Any may be meant for the thread's line, as at the end of a statement that has several."""
        added = (row[1:] for row in self._rows if row.startswith("+"))
        return any(_SUPPRESSION.search(line) or _DIRECTIVE.match(line) for line in added)


def _hashes(lines: Iterable[str]) -> set[int | str]:
    """Of each line's code, and of its exact text, which is all that a thread of the first version has."""
    return {hashed for line in lines for hashed in (code_hash(line), line_digest(line))}
