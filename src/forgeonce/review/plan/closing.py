"""Which of the threads that are no longer wanted must stay open, because nothing shows them fixed. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache, partial

from msgspec import Struct

from forgeonce.matching.fingerprint import code_hash
from forgeonce.model import Judgement
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.evidence import Absence, Proof
from forgeonce.review.plan.desired import Identified
from forgeonce.review.plan.marker import POLICY, REQUEST, Key, name, rule_name, source_name
from forgeonce.review.plan.observed import Observed, Posted
from forgeonce.review.plan.provenance import Provenance, line_digest, provenance_in
from forgeonce.review.tracking import anchor


class Unwanted(Struct, frozen=True):
    """A thread whose finding this run does not have on the change."""

    key: Key
    thread: Posted
    path: str
    """Empty if it cannot be told."""
    seen: Provenance | None
    code: int | None
    """The hash of its line's code. Null for a whole file, and where the marker does not tell."""
    proof: Proof | None
    """Null for the policy's threads, and for a source that this run lacks."""
    absence: Absence


def thread_paths(observed: Observed, changes: Changes) -> dict[Key, str]:
    """The file of each report's thread. A marker holds only a digest of an unusual name."""
    changed = {name(path): path for path in (*changes.files, *changes.withheld)}
    paths = {}
    for key, (thread, *_) in observed.threads.items():
        entry = key.slot.entry_ref or ""
        # Any maintainer can edit a marker, and this path is about to be looked up.
        plain = entry if not entry.startswith("sha256:") and ".." not in entry.split("/") else None
        if key.slot.source != POLICY:
            paths[key] = changed.get(entry) or plain or thread.path or ""
    return paths


def weigh(identified: Identified, observed: Observed, changes: Changes, job: str) -> list[Unwanted]:
    """What the absence of each thread's finding means. `job` is the digest of this CI job's name."""
    selection, paths = identified.selection, thread_paths(observed, changes)
    proofs = {source_name(proof.source): proof for proof in selection.proofs}
    syntax_rules = set(map(rule_name, selection.syntax_rules))
    files_by_code = cache(partial(_files_by_code, changes))

    def absence_in(path: str, key: Key, proof: Proof, seen: Provenance | None) -> Absence:
        needs_parsing = key.slot.rule.split("/", 2)[-1] not in syntax_rules
        if changes.unseen(path) or (path in proof.unparsed and needs_parsing):
            return Absence.UNKNOWN
        return proof.absence(path, seen, job)

    weighed = []
    for key in identified.gone:
        thread, proof = observed.canonical(key), proofs.get(key.slot.source)
        path, seen = paths.get(key, ""), provenance_in(thread.comment.body)
        stored = anchor.decode(key.slot.anchor or "", path)
        code = (stored and stored.fingerprint.code) or None
        if key.slot.source == POLICY:
            judged = _was_judged(key, thread.path, identified.judgement, changes)
            absence = Absence.FIXED if judged else Absence.UNKNOWN
        else:
            absence = absence_in(path, key, proof, seen) if proof else Absence.UNKNOWN
        if proof and code and thread.open and absence is not Absence.UNKNOWN and _has_blind_spots(proof):
            # Its line may have moved into a file of which this run proves less.
            for other in filter(proof.was_given, files_by_code().get(code, ())):
                if (there := absence_in(other, key, proof, seen)) is not Absence.FIXED:
                    path, absence = other, there
        weighed.append(Unwanted(key, thread, path, seen, code, proof, absence))
    return weighed


def _has_blind_spots(proof: Proof) -> bool:
    return bool(proof.doubt or proof.unchecked or proof.untraced or proof.unparsed)


def _files_by_code(changes: Changes) -> Mapping[int, Collection[str]]:
    """By the hash of its code, the files that each added line is in."""
    holders: dict[int, dict[str, None]] = defaultdict(dict)
    for path, file in changes.files.items():
        for line in set(file.added.values()):
            holders[code_hash(line)][path] = None
    return holders


def _was_judged(key: Key, commented: str | None, judgement: Judgement, changes: Changes) -> bool:
    """Whether the policy saw and could read the file that one of its threads is about."""
    if key.slot.entry_ref == REQUEST:
        return judgement.complete
    whole_diff = changes.all_listed and not changes.withheld
    if not (judgement.complete and (whole_diff or commented in changes.files)):
        return False
    entry = key.slot.entry_ref or ""
    if entry.startswith("sha256:"):  # Then only the comment says which file, and on no line it may not.
        return commented not in judgement.unreadable if commented else not judgement.unreadable
    return entry.partition(":")[0] not in judgement.unreadable


def paths_in_doubt(weighed: Iterable[Unwanted]) -> set[str]:
    """The files whose text at the head `still_standing` needs."""
    return {one.path for one in weighed if one.absence is Absence.DOUBTFUL and one.path and one.thread.open}


def still_standing(weighed: Iterable[Unwanted], at_head: Mapping[str, Mapping[int, str]]) -> list[Unwanted]:
    """Those not shown to be fixed. A doubt is settled by the line's change, or else by the file's removal."""
    digests = cache(lambda path: set(map(line_digest, at_head[path].values())))
    codes = cache(lambda path: set(map(code_hash, at_head[path].values())))

    def stands(one: Unwanted) -> bool:
        if one.absence is Absence.UNKNOWN or one.path not in at_head:
            return True
        if one.code:
            return one.code in codes(one.path)
        return one.seen.line in digests(one.path) if one.seen and one.seen.line else bool(at_head[one.path])

    return [one for one in weighed if one.absence is not Absence.FIXED and stands(one)]


def why_open(kept: Unwanted) -> str | None:
    """A warning for a thread that is held open, unless one about its file or its source says it already."""
    proof, stays = kept.proof, f"Thread {kept.thread.comment.id} stays open"
    if not kept.thread.open or kept.key.slot.source == POLICY:
        return None
    if proof is None:
        return f"{stays}: this run has no report from {kept.key.slot.source}."
    if kept.path in proof.unparsed:
        return f"{proof.source} could not parse {kept.path}, so its other threads there stay as they are."
    if kept.absence is Absence.DOUBTFUL and proof.unbuilt:
        return f"{proof.doubt}, so its threads on unchanged lines stay as they are."
    if kept.absence is Absence.DOUBTFUL and proof.doubt:
        return (
            f"{stays}: its line has not changed, and {proof.doubt}. Run each tool directly with an --exec "
            "of its own, so that its exit status decides."
        )
    if kept.absence is Absence.DOUBTFUL or not proof.ran_above(kept.path):
        return (
            f"{stays}: it is from a run of {proof.source} in another job or on other files. Give jobs that "
            "publish apart a --channel each, so that each keeps its own summary."
        )
    return None
