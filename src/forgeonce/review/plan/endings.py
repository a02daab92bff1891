"""Why a thread is to be closed. Only a finding that is gone for no other known reason is fixed. Pure."""

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.review.plan.desired import Desired, Wanted
from forgeonce.review.plan.marker import POLICY, Key, Slot, name, source_name
from forgeonce.review.plan.observed import NEW_FILE, Closure, Posted


class Ending(Struct, frozen=True):
    closure: Closure
    successor: Wanted | None = None


class Endings:
    """The ending of any thread that has no place in the desired review."""

    def __init__(self, desired: Desired) -> None:
        self._desired = desired
        self._wanted = {item.key: item for item in desired.wanted}
        self._replaced = {**desired.replaced, **{w.formerly: w.key for w in desired.wanted if w.formerly}}
        self._by_question = {_question(item.key): item for item in desired.wanted}
        self._files_with_rules = {_file_and_rule(item.key.slot) for item in desired.wanted}
        changes = desired.changes
        self._at_head = set(map(name, changes.at_head))
        self._deleted = set(map(name, {*changes.files, *changes.withheld} - changes.at_head))
        self._muted = {
            desired.scope.slot(source_name(source), rule, "comment", name(path))
            for source, rule, path in {(f.source, f.rule, f.path or "") for f in desired.muted}
        }

    def of(self, key: Key, thread: Posted) -> Ending:
        if self.is_reported(key):
            return Ending("outdated")
        if (kept := self._desired.duplicates.get(key)) in self._wanted:
            return Ending("duplicate", self._wanted[kept])
        newer = self._replaced.get(key)
        successor = self._wanted.get(newer) if newer else self._by_question.get(_question(key))
        if newer or successor:
            return Ending("replaced", successor)
        slot = self._today(key.slot)
        if _file_and_rule(slot) in self._muted:
            return Ending("muted")
        if key.slot.source == POLICY:
            return Ending("cleared")  # By a push, a review or a change of the policy.
        path = slot.entry_ref
        removed = path in self._deleted or (NEW_FILE in thread.text and path not in self._at_head)
        return Ending("removed" if removed else self._desired.silenced.get(key, "fixed"))

    def is_reported(self, key: Key) -> bool:
        """Whether the run has the thread's finding, or at least cannot show it to be gone."""
        return key in self._wanted or key in self._desired.spared

    def may_have_a_successor(self, key: Key) -> bool:
        return _file_and_rule(self._today(key.slot)) in self._files_with_rules

    def _today(self, slot: Slot) -> Slot:
        """With its file's present name."""
        return replace(slot, entry_ref=self._desired.renamed.get(slot.entry_ref or "", slot.entry_ref))


def _question(key: Key) -> Key:
    """What a key shares with its successor: all but the effect, and for a policy the judged values too."""
    return Key(replace(key.slot, effect="comment"), "" if key.slot.source == POLICY else key.occurrence)


def _file_and_rule(slot: Slot) -> Slot:
    return Slot(slot.project, slot.mr, slot.rule, "comment", entry_ref=slot.entry_ref)
