"""Tells a finding that was fixed from one whose line was edited and is still reported. Pure."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

from forgeonce.matching.fingerprint import Fingerprint
from forgeonce.review.plan.marker import Key
from forgeonce.review.plan.observed import Observed

_SPOTS: Sequence[Callable[[Fingerprint], Hashable]] = (
    lambda one: (one.path, one.scope, one.neighbours),
    lambda one: (one.path, one.scope, one.neighbours[0]),
    lambda one: (one.path, one.scope, one.neighbours[1]),
    lambda one: (one.path, one.scope) if one.scope else one.code,
    lambda one: one.code,
)
"""Where a finding of the same rule must be, to have taken another's place. The surest comes first."""


def successors(
    gone: Mapping[Key, Fingerprint | None], fresh: Mapping[Key, Fingerprint], observed: Observed
) -> dict[Key, Key]:
    """For each thread that is `gone`, the key of the finding in its place, if there is one.

    `fresh` are the findings that have no thread yet, or one that was posted on today's code. A thread with
    no fingerprint tells only its file.
    """

    def is_newer(new: Key, old: Key) -> bool:
        if new not in observed.threads:
            return True
        one, other = observed.canonical(new), observed.canonical(old)
        return one.comment.id > other.comment.id and one.decision != other.decision

    replaced: dict[Key, Key] = {}
    for spot in _SPOTS if gone else ():
        waiting, taken = defaultdict(list), set(replaced.values())
        for key, one in reversed(list(fresh.items())):
            if key not in taken:
                waiting[key.slot.rule, spot(one)].append(key)
                waiting[key.slot.rule, key.slot.entry_ref].append(key)
        for key, was in gone.items():
            candidates = waiting[key.slot.rule, spot(was) if was else key.slot.entry_ref]
            while candidates and not is_newer(candidates[-1], key):
                candidates.pop()
            if candidates and key not in replaced:
                replaced[key] = candidates.pop()
    return replaced
