"""Gives each finding the key of its thread: the one that it has, or else a new one. Pure.

A key holds the finding's fingerprint as it was when the thread was posted, and `forgeonce.matching` pairs
those with today's findings. So a thread follows its finding without being written to.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import filterfalse

from msgspec import UNSET, Struct
from msgspec.structs import replace

from forgeonce.digest import digest
from forgeonce.matching.fingerprint import WHOLE_FILE, Fingerprint, Hasher
from forgeonce.matching.matcher import Matcher, Today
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
from forgeonce.review.tracking.succession import successors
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
        return [f for f in selection.aside if (f.source, f.rule, f.path) in kinds]


class Tracker:
    """One run's findings and the existing threads. `texts` has the files of all the findings."""

    def __init__(self, keying: Keying, selection: Selection, aside: Sequence[Finding], texts: Texts) -> None:
        self._keying, self._selection, self._texts = keying, selection, texts
        self._observed, self._hasher = keying.observed, Hasher()
        self._findings = list(dict.fromkeys([*selection.inline, *aside]))
        self._files = {path: Outline("\n".join(lines.values())) for path, lines in texts.items()}
        paths = {name(path): path for path in texts}
        self._stored = {
            key: stored
            for key in self._observed.threads
            if (entry := key.slot.entry_ref or "")
            and (stored := anchor.decode(key.slot.anchor or "", paths.get(entry, entry)))
        }
        # A fix is dropped if the lines that it may quote hold a secret, and those are the diff's.
        changed = keying.changes.files
        self._quoted = {path: changed[path].lines if path in changed else {} for path in texts}

    def identify(self) -> Identified:
        keying, inline = self._keying, self._findings[: len(self._selection.inline)]
        shown = masked(self._findings, keying.mask, self._quoted)
        prints = self._fingerprints(shown)
        known = self._known(shown, prints)

        wanted = [_for_rule(self._observed.scope, rule, keying.changes) for rule in keying.judgement.findings]
        fresh: dict[Key, Fingerprint] = {}
        for at, finding in enumerate(inline):
            key, one, path = known.get(at), prints[shown[at]], finding.path or ""
            formerly = None
            if key and self._is_stale(key, one):
                formerly, key = key, self._new_key(shown[at], one)
            elif key is None or (key in self._stored and self._stored[key].print == one):
                key = key or self._new_key(shown[at], one)
                fresh[key] = one
            where, text = keying.changes.anchor(path, finding.line), self._texts[path].get(finding.line or 0)
            wanted.append(Wanted(key, Shown(shown[at], key.slot.effect), where, text, formerly))
        wanted = sorted({item.key: item for item in wanted}.values(), key=lambda item: item.shown.rank)

        unwanted = self._observed.threads.keys() - {
            key for item in wanted for key in (item.key, item.formerly)
        }
        reported = unwanted & set(known.values())
        gone = unwanted - reported
        lost = {
            key: self._stored[key].print if key in self._stored else None
            for key, (thread, *_) in self._observed.threads.items()
            if key in gone and key.slot.anchor and not thread.closed
        }
        replaced = successors(lost, fresh, self._observed)
        return Identified(self._selection, keying.judgement, wanted, reported, gone, replaced)

    def _is_stale(self, key: Key, now: Fingerprint) -> bool:
        """Whether to edit the thread, so that a later dismissal is of what it shows."""
        if key not in self._stored or self._observed.canonical(key).former:
            return False
        then = self._stored[key].print
        return then.claim == now.claim and _judges_more(then, now)  # Other masking gives another claim.

    def _fingerprints(self, findings: Sequence[Finding]) -> dict[Finding, Fingerprint]:
        """Two findings that differ only in a secret are one, as a tool's repetitions are."""
        distinct = list(dict.fromkeys(findings))
        return dict(zip(distinct, self._hasher.fingerprints(distinct, self._files), strict=True))

    def _known(self, shown: Sequence[Finding], prints: Mapping[Finding, Fingerprint]) -> dict[int, Key]:
        """The threads that the findings have, by each finding's index."""
        known: dict[int, Key] = {}
        threads = [key for key in self._observed.threads if key.slot.anchor]
        for spelled in spellings(self._findings, self._keying.mask, self._quoted) if threads else ():
            taken = set(known.values())
            free = [key for key in threads if key not in taken]
            found = self._in_first_version([key for key in free if key not in self._stored], spelled)
            today = prints if spelled == shown else self._fingerprints(spelled)
            found.update(self._matched([key for key in free if key in self._stored], today))
            known = {at: found[finding] for at, finding in enumerate(spelled) if finding in found} | known
        return known

    def _matched(
        self, threads: Sequence[Key], prints: Mapping[Finding, Fingerprint]
    ) -> Iterator[tuple[Finding, Key]]:
        """A finding that the policy now gives another effect is another question."""
        for effect in {key.slot.effect for key in threads}:
            keys = [key for key in threads if key.slot.effect == effect]
            findings = [finding for finding in prints if self._keying.judgement.effect_of(finding) == effect]
            for new, old in self._pairs([self._stored[key] for key in keys], findings, prints).items():
                finding, key = findings[new], keys[old]
                if self._observed.canonical(key).open or not _judges_more(
                    self._stored[key].print, prints[finding]
                ):
                    yield finding, key

    def _pairs(
        self,
        stored: Sequence[anchor.Stored],
        findings: Sequence[Finding],
        prints: Mapping[Finding, Fingerprint],
    ) -> dict[int, int]:
        today = Today([prints[f] for f in findings], [f.line or 0 for f in findings], self._files)
        return Matcher([one.print for one in stored], lambda at: stored[at].stretch, today).pair()

    def _in_first_version(self, threads: Collection[Key], spelled: Sequence[Finding]) -> dict[Finding, Key]:
        if not threads:
            return {}
        from forgeonce.review.tracking.first_keys import Located, first_keys

        count = len(self._selection.inline)
        in_diff = [f for f in spelled[:count] if f.line is None or f.line in self._quoted[f.path or ""]]
        outside = list(filterfalse(set(in_diff).__contains__, spelled))
        inline, aside = Located(in_diff, self._quoted), Located(outside, self._texts)
        return first_keys(dict.fromkeys(threads), self._observed, self._keying.judgement, inline, aside)

    def _new_key(self, finding: Finding, one: Fingerprint) -> Key:
        effect, stretch = (
            self._keying.judgement.effect_of(finding),
            stretch_of(self._files[one.path], finding.line or 0),
        )
        slot = self._observed.scope.slot(source_name(finding.source), finding.rule, effect, name(one.path))
        judged = f"{one.code or one.content:x}:{one.claim:x}:{one.wording:x}"
        return Key(replace(slot, anchor=anchor.encode(one, stretch)), digest("occurrence", judged))


def _judges_more(then: Fingerprint, now: Fingerprint) -> bool:
    """Whether the same finding now stands for something that nobody has dismissed.

    That is a whole file with other content, or another number in the message, unless the line's own length
    has changed it.
    """
    if then.code == WHOLE_FILE and then.content != now.content:
        return True
    return then.wording != now.wording and then.width == now.width


def _for_rule(scope: Scope, rule: RuleFinding, changes: Changes) -> Wanted:
    slot = scope.slot(POLICY, rule.rule, rule.effect, field_name(rule.path, rule.pointer))
    slot = replace(slot, obligation=name(rule.obligation) if rule.obligation else UNSET)
    severity = _RULE_SEVERITY.get(rule.effect, "warning")
    path, line = (rule.path, rule.line) if rule.path else (None, None)
    finding = Finding(POLICY, rule.rule, path, line, severity, rule.message)
    key = Key(slot, digest("rule-occurrence", rule.judged))
    return Wanted(
        key, Shown(finding, rule.effect, rule.pointer), changes.anchor(rule.path or rule.host, rule.line)
    )
