"""Pairs today's findings with the threads whose markers hold a fingerprint. Pure."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter

from forgeonce.matching.fingerprint import Fingerprint
from forgeonce.matching.matcher import Matcher, Today
from forgeonce.matching.outline import Outline
from forgeonce.model import Finding, Judgement
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.plan.marker import Key, name
from forgeonce.review.plan.observed import NEW_FILE, Observed
from forgeonce.review.tracking import anchor
from forgeonce.review.tracking.covering import covers
from forgeonce.review.tracking.lookalikes import Marks
from forgeonce.review.tracking.rows import Member, deal, match_rows
from forgeonce.review.tracking.succession import is_version_of

Prints = Mapping[Finding, Fingerprint]
"""The fingerprint of each of today's findings."""
Pairs = dict[Finding, Key]

_SPOT = attrgetter("claim", "code", "scope", "neighbours", "in_spot", "copy")
"""Two threads in one file that have this in common are most likely about the same finding."""
_FEW = 8
"""A spot that more threads than this have lost is boilerplate, and no sign that a file was renamed."""
_STANDING = {"dismissed": 2, "open": 1}
"""Of several threads for one finding, the highest keeps it. One that the bot has closed comes last."""


class Pairing:
    """The threads, each with the fingerprint that it was posted with, and the files of today's findings."""

    def __init__(
        self, observed: Observed, judgement: Judgement, changes: Changes, files: Mapping[str, Outline]
    ) -> None:
        self._observed, self._judgement, self._changes, self._files = observed, judgement, changes, files
        paths = {name(path): path for path in (*changes.at_head, *files)}
        self.duplicates: dict[Key, Key] = {}
        """Each thread that `pair` found to be a finding's second, with the one that the finding keeps."""
        self.marks = Marks(observed.marks)
        self.stored: dict[Key, anchor.Stored] = {}
        for key in observed.threads:
            entry = key.slot.entry_ref
            if entry and (stored := anchor.decode(key.slot.anchor or "", paths.get(entry, entry))):
                self.stored[key] = stored

    def pair(self, threads: Sequence[Key], prints: Prints, aside: Collection[Finding]) -> Pairs:
        """The findings that have one of these threads. Those that are `aside` do not count."""
        found: Pairs = {}
        # A finding that the policy now gives another effect is another question.
        for effect in {key.slot.effect for key in threads}:
            keys = [key for key in threads if key.slot.effect == effect]
            findings = [finding for finding in prints if self._judgement.effect_of(finding) == effect]
            findings = self._within_reach(keys, findings, prints)
            paired = self._pair_covered(keys, findings, prints)
            paired |= self._pair_rows(keys, {finding: prints[finding] for finding in findings}, paired)
            found |= self._among_duplicates(paired, keys, prints)
        return {
            finding: key
            for finding, key in found.items()
            if not (finding in aside and self._is_original_of_a_copy(key, finding, prints[finding]))
        }

    def covers(self, key: Key, finding: Finding, now: Fingerprint) -> bool:
        then, file = self.stored[key].fingerprint, self._files[now.path]
        if then == now:
            return True
        return covers(then, now, file, finding.line or 0, same_file=self._is_same_file(key, now))

    def _is_same_file(self, key: Key, now: Fingerprint) -> bool:
        """Whether the finding is in the thread's file, under whatever name."""
        then, changes = self.stored[key].fingerprint, self._changes
        if then.path == now.path:
            return True
        if then.path in changes.at_head or now.path not in changes.new_names:
            return False
        # A file also leaves the diff when its changes are undone, and then it is still there.
        has_gone = (
            then.path in changes.files
            or NEW_FILE in self._observed.canonical(key).text
            or changes.anchor(now.path, None).old_path != now.path
        )
        return has_gone and is_version_of(then.file, self._files[now.path])

    def _within_reach(self, keys: Sequence[Key], findings: list[Finding], prints: Prints) -> list[Finding]:
        """Less those in a marked place that has no thread. They must not draw one from its own finding."""
        posted_in = self.marks.among(self.stored[key].fingerprint for key in keys)
        return [finding for finding in findings if self.marks.on(prints[finding]) <= posted_in]

    def _may_take(self, key: Key, finding: Finding, now: Fingerprint) -> bool:
        """An open thread need not cover its finding, since it can be edited."""
        then = self.stored[key].fingerprint
        if then == now:
            return True
        is_fit = self._observed.canonical(key).open or self.covers(key, finding, now)
        return is_fit and not self.marks.keep_apart(then, now)

    def _among_duplicates(self, found: Pairs, keys: Sequence[Key], prints: Prints) -> Pairs:
        """The runs of two pushes can race, and each post a thread for one finding, with different keys.

        The matcher takes whichever is more like today's code. That may change from push to push, so the
        choice between them goes by their standing instead.
        """
        anywhere, by_file, paired = defaultdict(list), defaultdict(list), set(found.values())
        for key in keys:
            if key not in paired:
                then = self.stored[key].fingerprint
                anywhere[_SPOT(then)].append(key)
                by_file[_SPOT(then), then.path].append(key)
        chosen = dict(found)
        for finding, key in found.items() if anywhere else ():
            then = self.stored[key].fingerprint
            if len(alike := anywhere[_SPOT(then)]) > _FEW:
                alike = by_file[_SPOT(then), then.path]
            free = [other for other in alike if other not in paired]
            if heir := next((o for o in free if self._is_likelier(o, key, finding, prints[finding])), None):
                chosen[finding] = heir
                paired.add(heir)
                continue
            others = [other for other in free if self._repeats(other, key, finding, prints[finding])]
            paired.update(others)
            best = chosen[finding] = max([key, *others], key=self._standing)  # In a tie, the matcher's.
            self.duplicates |= {other: best for other in (key, *others) if other != best}
        return chosen

    def _repeats(self, other: Key, key: Key, finding: Finding, now: Fingerprint) -> bool:
        """Whether a thread on the same spot as the finding's own is about that finding too.

        One from another file may be about a copy, so it only saves a closed thread from being reopened.
        """
        then, own = self.stored[other].fingerprint, self.stored[key].fingerprint
        if self._observed.canonical(other).decision == self._observed.canonical(key).decision:
            return False  # One run posted both, so it saw two findings.
        if then.content != own.content and now.scope in self._files[now.path].shared_names:
            return False  # It may be about another function of that name.
        if self.marks.keep_apart(then, now) or self._is_open_beside(key, other):
            return False  # A run has seen both findings at once.
        is_of_this_file = then.path == own.path or self._is_same_file(other, now)
        has_moved_here = bool(now.scope) and self._standing(other) > self._standing(key) == 0
        return (is_of_this_file or has_moved_here) and self.covers(other, finding, now)

    def _is_likelier(self, other: Key, key: Key, finding: Finding, now: Fingerprint) -> bool:
        """When one of two exact copies has moved and the other has gone, only the file can tell which.

        Where it does not, the open thread keeps the finding, since the dismissal may be the other copy's.
        """
        if not (self._is_open_beside(other, key) and self._may_take(other, finding, now)):
            return False
        has_stayed = self.stored[key].fingerprint.path == now.path
        return not has_stayed and (self._is_same_file(other, now) or not self._is_same_file(key, now))

    def _is_open_beside(self, key: Key, dismissed: Key) -> bool:
        """Whether an open thread's finding has stood beside that of a dismissed one."""
        outcomes = [self._observed.canonical(one).outcome for one in (key, dismissed)]
        then, own = self.stored[dismissed].fingerprint, self.stored[key].fingerprint
        return outcomes == ["open", "dismissed"] and self.marks.keep_apart(then, own)

    def _standing(self, key: Key) -> int:
        return _STANDING.get(self._observed.canonical(key).outcome, 0)

    def _pair_covered(self, keys: Sequence[Key], findings: Sequence[Finding], prints: Prints) -> Pairs:
        """Match, and match again while any thread withdraws.

        A resolved thread that does not cover its finding withdraws, and so leaves it to any newer thread.
        """
        today = Today([prints[f] for f in findings], [f.line or 0 for f in findings], self._files)
        while True:
            found = {findings[new]: keys[old] for new, old in self._match(keys, today).items()}
            lapsed = {key for f, key in found.items() if not self._may_take(key, f, prints[f])}
            paired = set(found.values())
            withdrawn = lapsed or self._superseded([key for key in keys if key not in paired])
            if not withdrawn:
                return found
            keys = [key for key in keys if key not in withdrawn]

    def _pair_rows(self, keys: Sequence[Key], prints: Prints, paired: Pairs) -> Pairs:
        """More pairs, for the identical lines of rows that have another length now."""
        found: Pairs = {}
        taken = set(paired.values())
        free = {key: self.stored[key].fingerprint for key in keys if key not in taken}
        for row, threads in match_rows(free, prints, paired, self._files):
            fit = [self._member(key) for key in threads if self._may_take(key, row[0], prints[row[0]])]
            seated = [self._member(paired[finding]) for finding in row if finding in paired]
            vacant = (finding for finding in row if finding not in paired)
            found.update(zip(vacant, deal(len(row), seated, fit), strict=False))
        return found

    def _member(self, key: Key) -> Member:
        return Member(key, self._observed.canonical(key), self.stored[key].fingerprint.in_spot.of)

    def _superseded(self, keys: Sequence[Key]) -> set[Key]:
        """Of threads that were posted on one spot, all but the newest. In a tie, none would pair."""
        then = {key: self.stored[key].fingerprint for key in keys}
        newest = {(one.path, _SPOT(one)): key for key, one in then.items()}
        return set(keys) - set(newest.values())

    def _match(self, keys: Sequence[Key], today: Today) -> dict[int, int]:
        stored = [self.stored[key] for key in keys]
        return Matcher([one.fingerprint for one in stored], lambda at: stored[at].stretch, today).pair()

    def _is_original_of_a_copy(self, key: Key, finding: Finding, now: Fingerprint) -> bool:
        """Whether the finding is in another function that the base has, of which the thread's was a copy."""
        file = self._changes.files.get(now.path)
        is_old_line = finding.line is not None and not (file and finding.line in file.added)
        return is_old_line and self.stored[key].fingerprint.scope != now.scope
