"""Which findings a change introduces: today's, less those that the base had."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cache
from operator import attrgetter

from msgspec import Struct

from forgeonce.matching.fingerprint import Hasher
from forgeonce.matching.matcher import Matcher, Today
from forgeonce.matching.outline import Outline
from forgeonce.matching.rewrapping import Stretch, stretch_of
from forgeonce.matching.wording import without_guesses
from forgeonce.model import Finding


class Version(Struct, frozen=True):
    """One side of a change."""

    findings: Sequence[Finding]
    files: Mapping[str, str]
    """The text of each file that differs between the sides and exists on this one. Renames are found here.

    A file that is on neither side's list is the same on both. One with no finding may be left out.
    """


def introduced(before: Version, after: Version) -> list[Finding]:
    """Those of `after.findings` that `before` did not have, in their order."""
    changed, hasher = before.files.keys() | after.files.keys(), Hasher(without_guesses)
    # A tool may report the very same finding twice.
    old, new = (list(dict.fromkeys(version.findings)) for version in (before, after))

    # In a file that has not changed, a finding keeps its line. Only a number in its message may differ.
    gone, come = ([f for f in findings if f.path not in changed] for findings in (old, new))
    gone, come = _cancel(gone, come, attrgetter("source", "rule", "path", "line", "message"))
    gone, come = _cancel(gone, come, lambda f: (f.path, f.line, hasher.claim(f)))

    # In a file that has, it is known by its code.
    old, new = ([f for f in findings if f.path in changed] for findings in (old, new))
    paired = _pair(Version(old, before.files), Version(new, after.files), hasher) if old and new else {}
    fresh = {*come, *(finding for index, finding in enumerate(new) if index not in paired)}
    return [finding for finding in after.findings if finding in fresh] if fresh else []


def _cancel(
    old: list[Finding], new: list[Finding], key: Callable[[Finding], Hashable]
) -> tuple[list[Finding], list[Finding]]:
    """What is left on each side when findings with the same key cancel each other."""

    def surplus(findings: list[Finding], others: list[Finding]) -> list[Finding]:
        unused, left = Counter(map(key, others)), []
        for finding, its_key in zip(findings, map(key, findings), strict=True):
            if unused.get(its_key):
                unused[its_key] -= 1
            else:
                left.append(finding)
        return left

    return surplus(old, new), surplus(new, old)


def _pair(before: Version, after: Version, hasher: Hasher) -> dict[int, int]:
    """For each of `after.findings` that is not new: from its index to its index in `before.findings`."""
    old_files, new_files = _outlines(before), _outlines(after)

    def stretch(index: int) -> Stretch:
        finding = before.findings[index]
        return stretch_of(old_files[finding.path or ""], finding.line or 0)

    lines = [finding.line or 0 for finding in after.findings]
    today = Today(hasher.fingerprints(after.findings, new_files), lines, new_files)
    matcher = Matcher(hasher.fingerprints(before.findings, old_files), stretch, today)
    matcher.pair()
    # No dismissal hangs on which twin is which, so here it is enough that a scope has no more than it had.
    matcher.pair_by(attrgetter("path", "scope"))
    return matcher.pairs | _stuck_to_the_top(before, after, matcher.pairs, hasher)


def _stuck_to_the_top(
    before: Version, after: Version, pairs: Mapping[int, int], hasher: Hasher
) -> dict[int, int]:
    """Many tools put a finding about a whole file on line 1. It stays there when lines come or go above."""

    def on_line_one(version: Version, paired: Collection[int]) -> dict[tuple[str, int], int]:
        return {
            (finding.path or "", hasher.claim(finding)): index
            for index, finding in enumerate(version.findings)
            if finding.line == 1 and index not in paired
        }

    @cache
    def has_shifted(path: str) -> bool:
        """Whether one side's first line is further down on the other side."""
        old, new = (version.files.get(path, "").rstrip().split("\n") for version in (before, after))
        return bool(old[0] and old[0] in new[1:]) or bool(new[0] and new[0] in old[1:])

    olds, news = on_line_one(before, set(pairs.values())), on_line_one(after, pairs)
    return {news[path, claim]: olds[path, claim] for path, claim in news.keys() & olds if has_shifted(path)}


def _outlines(version: Version) -> dict[str, Outline]:
    paths = {finding.path or "" for finding in version.findings}
    return {path: Outline(version.files.get(path, "")) for path in paths}
