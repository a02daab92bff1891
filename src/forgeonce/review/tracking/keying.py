"""Gives each finding the key of its thread: the one that it has, or else a new one. Pure.

A key holds the finding's fingerprint as it was when the thread was posted, and `forgeonce.matching` pairs
those with today's findings. So a thread follows its finding without being written to.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import UNSET, Struct
from msgspec.structs import replace

from forgeonce.digest import digest
from forgeonce.matching.fingerprint import Fingerprint, Hasher
from forgeonce.matching.outline import Outline
from forgeonce.matching.rewrapping import stretch_of
from forgeonce.model import Effect, Finding, Judgement, RuleFinding, Severity
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.masking import Texts, masked, spellings
from forgeonce.review.findings.selection import Selection
from forgeonce.review.plan.desired import Identified, Shown, Wanted
from forgeonce.review.plan.marker import POLICY, Key, Scope, field_name, name, source_name
from forgeonce.review.plan.observed import Observed
from forgeonce.review.tracking import anchor
from forgeonce.review.tracking.lookalikes import Twin, side_by_side
from forgeonce.review.tracking.pairing import Pairing, Prints
from forgeonce.review.tracking.succession import renames, successors
from forgeonce.secrets import Mask

_RULE_SEVERITY: Mapping[Effect, Severity] = {"block": "error", "comment": "info"}


class Keying(Struct, frozen=True):
    """What the matching goes by, apart from the findings."""

    judgement: Judgement
    observed: Observed
    changes: Changes
    mask: Mask

    def bystanders(self, selection: Selection) -> list[Finding]:
        """The findings set aside that may have a thread, or be twins of one that is to have a thread."""
        scope, threads = self.observed.scope, self.observed.threads
        rules, entries = {key.slot.rule for key in threads}, {key.slot.entry_ref for key in threads}
        inline = {(f.source, f.rule, f.path) for f in selection.inline}

        def matters(source: str, rule: str | None, path: str | None) -> bool:
            if (source, rule, path) in inline:
                return True
            if not (rules and path and (path in self.changes.files or name(path) in entries)):
                return False
            spelled = {rule, rule and self.mask.in_names(rule), rule and self.mask.every_value(rule)}
            return any(scope.slot(source_name(source), one, "comment", "").rule in rules for one in spelled)

        kinds = {kind for kind in {(f.source, f.rule, f.path) for f in selection.aside} if matters(*kind)}
        near, claim = {*self.changes.files, *(f.path for f in selection.inline)}, Hasher().claim
        claims = set(map(claim, selection.inline)) if selection.aside else set()
        return [
            f
            for f in selection.aside
            if (f.source, f.rule, f.path) in kinds or (f.path in near and claim(f) in claims)
        ]


class Tracker:
    """One run's findings and the existing threads. `texts` has the files of all the findings.

    The *inline* findings are to have a thread. Those set *aside* do not count, but one may have a thread from
    an earlier run, or be the twin that a thread is really about.
    """

    def __init__(self, keying: Keying, selection: Selection, aside: Sequence[Finding], texts: Texts) -> None:
        self._keying, self._selection, self._texts = keying, selection, texts
        self._observed, self._hasher = keying.observed, Hasher()
        self._findings = list(dict.fromkeys([*selection.inline, *aside]))
        self._files = {path: Outline("\n".join(lines.values())) for path, lines in texts.items()}
        self._pairing = Pairing(keying.observed, keying.judgement, keying.changes, self._files)
        self._stored = self._pairing.stored
        changed = keying.changes.files
        self._diff_lines = {path: changed[path].lines if path in changed else {} for path in texts}

    def identify(self) -> Identified:
        """Give each finding its key, and sort the threads that are left over."""
        keying = self._keying
        shown = masked(self._findings, keying.mask, self._diff_lines)
        prints = self._fingerprints(shown)
        known = self._known(shown, prints)

        wanted = [_for_rule(self._observed.scope, rule, keying.changes) for rule in keying.judgement.findings]
        fresh: dict[Key, Fingerprint] = {}  # Those that may have taken the place of one that is gone.
        keys = {finding: known.get(reported) for reported, finding in zip(self._findings, shown, strict=True)}
        # `shown` begins with the inline findings, and goes on with those set aside.
        for reported, finding in zip(self._selection.inline, shown, strict=False):
            item = self._wanted(finding, prints[finding], known.get(reported))
            wanted.append(item)
            keys[finding] = item.key
            stored = self._stored.get(item.key)
            if reported not in known or (stored and stored.fingerprint == prints[finding]):
                fresh[item.key] = prints[finding]
        wanted = sorted({item.key: item for item in wanted}.values(), key=lambda item: item.shown.rank)

        # A thread that no inline finding has is about one that was set aside, or else its finding is gone.
        in_use = {key for item in wanted for key in (item.key, item.formerly)}
        unwanted = self._observed.threads.keys() - in_use
        still_reported = unwanted & set(known.values())
        gone = unwanted - still_reported
        lost = {
            key: self._stored[key].fingerprint if key in self._stored else None
            for key, (thread, *_) in self._observed.threads.items()
            if key in gone and key.slot.anchor and not thread.noted
        }
        renamed = renames(lost, known, keying.changes, self._files)
        replaced = successors(lost, fresh, renamed, self._observed)
        return Identified(
            self._selection,
            keying.judgement,
            wanted,
            still_reported,
            gone,
            replaced=replaced,
            duplicates=self._pairing.duplicates,
            renamed=renamed,
            twins=list(side_by_side(self._twins(prints, keys, gone))),
        )

    def _twins(self, prints: Prints, keys: Mapping[Finding, Key | None], gone: set[Key]) -> Iterator[Twin]:
        for finding, now in prints.items():
            if (key := keys[finding]) not in self._observed.threads:
                yield Twin(now, key, now)
            else:
                yield Twin(now, key, self._stored[key].fingerprint if key in self._stored else None)
        for key in (gone & self._stored.keys()) - self._pairing.duplicates.keys():
            yield Twin(None, key, self._stored[key].fingerprint)

    def _wanted(self, finding: Finding, now: Fingerprint, thread: Key | None) -> Wanted:
        formerly = thread if thread and self._is_stale(thread, finding, now) else None
        key = self._new_key(finding, now) if thread is None or formerly else thread
        where = self._keying.changes.anchor(now.path, finding.line)
        text = self._texts[now.path].get(finding.line or 0)
        return Wanted(key, Shown(finding, key.slot.effect), where, text, formerly)

    def _is_stale(self, key: Key, finding: Finding, now: Fingerprint) -> bool:
        """Whether the thread no longer describes its finding. If so, it is edited."""
        if key not in self._stored or self._observed.canonical(key).former:
            return False
        is_masked_alike = self._stored[key].fingerprint.claim == now.claim
        return is_masked_alike and not self._pairing.covers(key, finding, now)

    def _fingerprints(self, findings: Sequence[Finding]) -> dict[Finding, Fingerprint]:
        """Two findings that differ only in a secret are one, as a tool's repetitions are."""
        distinct = list(dict.fromkeys(findings))
        return dict(zip(distinct, self._hasher.fingerprints(distinct, self._files), strict=True))

    def _known(self, shown: Sequence[Finding], prints: Prints) -> dict[Finding, Key]:
        """The thread of each finding that has one, by the finding as it was reported.

        The job that posted a thread may have masked other secrets, so each spelling is tried in turn.
        """
        known: dict[Finding, Key] = {}
        threads = [key for key in self._observed.threads if key.slot.anchor]
        for spelled in spellings(self._findings, self._keying.mask, self._diff_lines) if threads else ():
            taken = set(known.values())
            free = [key for key in threads if key not in taken]
            found = self._pair_one_spelling(
                free, spelled, prints if spelled == shown else self._fingerprints(spelled)
            )
            for reported, finding in zip(self._findings, spelled, strict=True):
                if finding in found:
                    known.setdefault(reported, found[finding])
        return known

    def _pair_one_spelling(
        self, threads: Sequence[Key], spelled: Sequence[Finding], prints: Prints
    ) -> dict[Finding, Key]:
        inline = spelled[: len(self._selection.inline)]
        aside = set(spelled) - set(inline)
        found = self._pairing.pair([key for key in threads if key in self._stored], prints, aside)
        if not (of_v1 := [key for key in threads if key not in self._stored]):
            return found
        from forgeonce.review.tracking.v1_keys import Located, V1Keys

        in_diff = [f for f in inline if f.line is None or f.line in self._diff_lines[f.path or ""]]
        shown_by_the_diff = set(in_diff)
        outside = [finding for finding in spelled if finding not in shown_by_the_diff]
        v1 = V1Keys(self._observed, self._keying.judgement, self._keying.changes, self._files)
        located = Located(in_diff, self._diff_lines), Located(outside, self._texts)
        paired = v1.pair(of_v1, *located, taken=found)
        return {f: key for f, key in paired.items() if not self._pairing.marks.on(prints[f])} | found

    def _new_key(self, finding: Finding, one: Fingerprint) -> Key:
        effect = self._keying.judgement.effect_of(finding)
        stretch = stretch_of(self._files[one.path], finding.line or 0)
        slot = self._observed.scope.slot(source_name(finding.source), finding.rule, effect, name(one.path))
        judged = f"{one.code or one.content:x}:{one.claim:x}:{one.wording:x}"
        return Key(replace(slot, anchor=anchor.encode(one, stretch)), digest("occurrence", judged))


def _for_rule(scope: Scope, rule: RuleFinding, changes: Changes) -> Wanted:
    """A policy's finding needs no matching: its key is its rule, its field and the values judged."""
    slot = scope.slot(POLICY, rule.rule, rule.effect, field_name(rule.path, rule.pointer))
    slot = replace(slot, obligation=name(rule.obligation) if rule.obligation else UNSET)
    severity = _RULE_SEVERITY.get(rule.effect, "warning")
    path, line = (rule.path, rule.line) if rule.path else (None, None)
    finding = Finding(POLICY, rule.rule, path, line, severity, rule.message)
    key = Key(slot, digest("rule-occurrence", rule.judged))
    return Wanted(
        key, Shown(finding, rule.effect, rule.pointer), changes.anchor(rule.path or rule.host, rule.line)
    )
