"""Pairs today's findings with the threads whose markers hold a fingerprint. Pure."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter

from forgeonce.matching.fingerprint import Fingerprint
from forgeonce.matching.matcher import Matcher, Today
from forgeonce.matching.outline import Outline
from forgeonce.model import Finding, Judgement
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.plan.marker import Key, name
from forgeonce.review.plan.observed import Observed
from forgeonce.review.tracking import anchor
from forgeonce.review.tracking.covering import covers
from forgeonce.review.tracking.succession import is_version_of

Prints = Mapping[Finding, Fingerprint]
"""The fingerprint of each of today's findings."""


class Pairing:
    """The threads, each with the fingerprint that it was posted with, and the files of today's findings."""

    def __init__(
        self, observed: Observed, judgement: Judgement, changes: Changes, files: Mapping[str, Outline]
    ) -> None:
        self._observed, self._judgement, self._changes, self._files = observed, judgement, changes, files
        paths = {name(path): path for path in (*changes.at_head, *files)}
        self.stored: dict[Key, anchor.Stored] = {}
        for key in observed.threads:
            entry = key.slot.entry_ref
            if entry and (stored := anchor.decode(key.slot.anchor or "", paths.get(entry, entry))):
                self.stored[key] = stored

    def pair(self, threads: Sequence[Key], prints: Prints, aside: Collection[Finding]) -> dict[Finding, Key]:
        """The findings that have one of these threads. Those that are `aside` do not count."""
        found: dict[Finding, Key] = {}
        # A finding that the policy now gives another effect is another question.
        for effect in {key.slot.effect for key in threads}:
            keys = [key for key in threads if key.slot.effect == effect]
            findings = [finding for finding in prints if self._judgement.effect_of(finding) == effect]
            found |= self._pair_covered(keys, findings, prints)
        return {
            finding: key
            for finding, key in found.items()
            if not (finding in aside and self._is_original_of_a_copy(key, finding, prints[finding]))
        }

    def covers(self, key: Key, finding: Finding, now: Fingerprint) -> bool:
        then, file = self.stored[key].fingerprint, self._files[now.path]
        if then == now:
            return True
        same_file = then.path == now.path or (
            then.path not in self._changes.at_head and is_version_of(then.file, file)
        )
        return covers(then, now, file, finding.line or 0, same_file=same_file)

    def _pair_covered(
        self, keys: Sequence[Key], findings: Sequence[Finding], prints: Prints
    ) -> dict[Finding, Key]:
        """Match, and match again while any thread withdraws.

        A resolved thread that does not cover its finding withdraws, and so leaves it to any newer thread.
        """
        today = Today([prints[f] for f in findings], [f.line or 0 for f in findings], self._files)
        while True:
            found = {findings[new]: keys[old] for new, old in self._match(keys, today).items()}
            lapsed = {
                key
                for finding, key in found.items()
                if not (self._observed.canonical(key).open or self.covers(key, finding, prints[finding]))
            }
            paired = set(found.values())
            withdrawn = lapsed or self._superseded([key for key in keys if key not in paired])
            if not withdrawn:
                return found
            keys = [key for key in keys if key not in withdrawn]

    def _superseded(self, keys: Sequence[Key]) -> set[Key]:
        """Of threads that were posted on one spot, all but the newest. In a tie, none would pair."""
        spot = attrgetter("claim", "code", "path", "scope", "neighbours", "in_spot", "copy")
        newest = {spot(self.stored[key].fingerprint): key for key in keys}
        return set(keys) - set(newest.values())

    def _match(self, keys: Sequence[Key], today: Today) -> dict[int, int]:
        stored = [self.stored[key] for key in keys]
        return Matcher([one.fingerprint for one in stored], lambda at: stored[at].stretch, today).pair()

    def _is_original_of_a_copy(self, key: Key, finding: Finding, now: Fingerprint) -> bool:
        """Whether the finding is in another function that the base has, of which the thread's was a copy."""
        file = self._changes.files.get(now.path)
        is_old_line = finding.line is not None and not (file and finding.line in file.added)
        return is_old_line and self.stored[key].fingerprint.scope != now.scope
