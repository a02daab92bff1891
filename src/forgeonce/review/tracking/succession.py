"""Follows the threads that have lost their findings to a file's new name, and to their successors. Pure."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

from msgspec.structs import replace

from forgeonce.matching.fingerprint import Fingerprint
from forgeonce.matching.outline import Outline, Sample
from forgeonce.model import Finding
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.plan.marker import Key, name, rule_name
from forgeonce.review.plan.observed import Observed


def _in_its_function(one: Fingerprint) -> Hashable:
    return (one.path, one.scope) if one.scope else one.code


_SPOTS: Sequence[Callable[[Fingerprint], Hashable]] = (
    lambda one: (one.path, one.scope, one.neighbours),
    lambda one: (one.path, one.scope, one.neighbours[0]),
    lambda one: (one.path, one.scope, one.neighbours[1]),
    _in_its_function,
    lambda one: one.code,
)
"""Where a finding of the same rule must be, to have taken another's place. The surest comes first."""


Gone = Mapping[Key, Fingerprint | None]
"""The threads that have lost their findings. One of the first version has no fingerprint, only a file."""


def is_version_of(sample: Sample, file: Outline) -> bool:
    """Whether the file has over half of an earlier one's lines, and those are over half of its own."""
    shared = len(file.hashes.intersection(sample.lines)) * sample.size / max(len(sample.lines), 1)
    return 2 * shared > max(sample.size, len(file.hashes))


def renames(
    gone: Gone, known: Mapping[Finding, Key], changes: Changes, files: Mapping[str, Outline]
) -> dict[str, str]:
    """From each thread's file that has left the change to its present name, both in stored form.

    The forge knows of no rename if the merge request added the file. Then the file's lines tell, or else the
    place of the other threads that were posted on it.
    """
    present = set(map(name, changes.at_head))
    left = {key.slot.entry_ref or "": was and was.file for key, was in gone.items()}
    left = {entry: sample for entry, sample in left.items() if entry not in present}
    if not left:
        return {}
    found = {key.slot.entry_ref or "": finding.path or "" for finding, key in known.items()}
    for path in sorted(changes.at_head & changes.files.keys()):
        found[name(changes.anchor(path, None).old_path or path)] = path
        file = files.get(path) or Outline("\n".join(changes.files[path].lines.values()))
        found |= {entry: path for entry, sample in left.items() if sample and is_version_of(sample, file)}
    return {entry: name(path) for entry, path in found.items() if entry in left}


def successors(
    gone: Gone, fresh: Mapping[Key, Fingerprint], renamed: Mapping[str, str], observed: Observed
) -> dict[Key, Key]:
    """For each thread that is `gone`, the key of the finding in its place, if there is one.

    `fresh` are the findings that have no thread yet, or one that was posted on today's code.
    """

    def is_newer(new: Key, old: Key) -> bool:
        if new not in observed.threads or observed.canonical(new).closed:  # It is about to be opened.
            return True
        one, other = observed.canonical(new), observed.canonical(old)
        return one.comment.id > other.comment.id and one.decision != other.decision

    def place(key: Key, one: Fingerprint, spot: Callable[[Fingerprint], Hashable]) -> Hashable:
        """Findings with no rule may be about anything. So far apart, they must also say the same."""
        is_vague = spot is _in_its_function and key.slot.rule.endswith(f"/{rule_name(None)}")
        return key.slot.rule, spot(one), is_vague and one.claim

    replaced: dict[Key, Key] = {}
    for spot in _SPOTS if gone else ():
        waiting, taken = defaultdict[Hashable, list[Key]](list), set(replaced.values())
        for key, one in reversed(list(fresh.items())):
            if key not in taken:
                waiting[place(key, replace(one, path=name(one.path)), spot)].append(key)
                waiting[key.slot.rule, key.slot.entry_ref].append(key)  # For a thread with no fingerprint.
        for key, was in gone.items():
            entry = renamed.get(key.slot.entry_ref or "", key.slot.entry_ref or "")
            candidates = waiting[
                place(key, replace(was, path=entry), spot) if was else (key.slot.rule, entry)
            ]
            while candidates and not is_newer(candidates[-1], key):
                candidates.pop()
            if candidates and key not in replaced:
                replaced[key] = candidates.pop()
    return replaced
