"""Carries line numbers from one version of a file to another. Pure."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from forgeonce.model import Edit, Finding


def line_map(linted: Mapping[int, str], head: Mapping[int, str]) -> dict[int, int]:
    """From a file's line numbers in a merge commit to those of the same lines in the head."""
    from difflib import SequenceMatcher

    old, new = list(linted.values()), list(head.values())
    # Matching is slow on repetitive text, so it gets only what lies between the common start and end.
    start = _common(old, new)
    end = _common(reversed(old[start:]), reversed(new[start:]))
    middle = old[start : len(old) - end], new[start : len(new) - end]
    matcher = SequenceMatcher(None, *middle)
    blocks: list[Sequence[int]] = [(0, 0, start), (len(old) - end, len(new) - end, end)]
    blocks += [(start + a, start + b, size) for a, b, size in matcher.get_matching_blocks()]
    return {a + step: b + step for a, b, size in blocks for step in range(1, size + 1)}


def moved(finding: Finding, to: Mapping[int, int]) -> Finding | None:
    """A finding on a merge commit as one on the head; None if its line is the target branch's alone."""
    if finding.line is None:
        return finding
    if finding.line not in to:
        return None
    shift = to[finding.line] - finding.line
    spans = (range(edit.line, min(edit.end_line, len(to) + edit.line) + 1) for edit in finding.edits)
    intact = all(to.get(line) == line + shift for span in spans for line in span)
    edits = tuple(replace(e, line=e.line + shift, end_line=e.end_line + shift) for e in finding.edits)
    return replace(finding, line=finding.line + shift, edits=edits if intact else ())


def _common(one: Iterable[str], other: Iterable[str]) -> int:
    count = 0
    for mine, theirs in zip(one, other, strict=False):
        if mine != theirs:
            break
        count += 1
    return count


def patched(lines: Mapping[int, str], edits: Iterable[Edit]) -> list[str]:
    """A file after a diff's edits, which replace whole lines."""
    result = list(lines.values())
    for edit in sorted(edits, key=lambda edit: edit.line, reverse=True):
        result[edit.line - 1 : edit.end_line - 1] = edit.text.split("\n")[:-1]
    return result
