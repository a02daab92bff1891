"""All that a review has found out, put together for the outputs."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.diff import FileDiff
from forgeonce.digest import digest, digest_canonical
from forgeonce.errors import InputError
from forgeonce.forges.protocols import HasPages, Review
from forgeonce.forges.records import MergeRequest
from forgeonce.model import Judgement
from forgeonce.reports.base.settings_files import is_lint_settings
from forgeonce.review.context import Run
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.evidence import Proof
from forgeonce.review.findings.gate import apply_gate
from forgeonce.review.findings.selection import Selection
from forgeonce.review.first_reads import State
from forgeonce.review.plan.closing import Unwanted
from forgeonce.review.plan.desired import Desired, Identified, Links, without_threads
from forgeonce.review.plan.provenance import Provenance, job_digest, run_digest
from forgeonce.review.receipt import Verdict
from forgeonce.review.render.decision_record import decision_record
from forgeonce.review.tracking.silencing import Clues, silenced


class Assessment(Struct, frozen=True):
    state: State
    desired: Desired
    verdict: Verdict
    record: bytes
    """The DecisionRecord."""
    proofs: Sequence[Proof]
    held_open: Sequence[Unwanted]
    """The open threads that this run neither reports nor can show to be fixed."""


def assess(
    run: Run, state: State, identified: Identified, kept: Sequence[Unwanted], clues: Clues
) -> Assessment:
    """`kept` are the threads that stay although their findings are gone."""
    selection, judgement = identified.selection, identified.judgement
    settings, mask, proofs = run.settings, run.context.mask, selection.proofs
    job = job_digest(run.context.job_identity)
    listed = without_threads(selection.listed, judgement, mask)
    shown = [*(item.shown for item in identified.wanted), *listed]
    record = decision_record(state.request, judgement, shown)
    held_open = [unwanted for unwanted in kept if unwanted.thread.open]
    lint_settings = _settings_digest(state.changes)
    desired = Desired(
        scope=state.observed.scope,
        head=state.request.head,
        decision=digest_canonical("decision", record),
        judgement=judgement,
        changes=state.changes,
        wanted=identified.wanted,
        listed=listed,
        filtered=selection.filtered,
        notices=[mask(notice) for notice in selection.notices],
        sources={proof.source: Provenance(line="", run=run_digest(proof.runs), job=job) for proof in proofs},
        gaps=[mask(gap) for proof in proofs for gap in proof.gaps()],
        spared=identified.still_reported | {unwanted.key for unwanted in kept},
        held_open=len(held_open),
        replaced=identified.replaced,
        duplicates=identified.duplicates,
        renamed=identified.renamed,
        muted=identified.muted,
        twins=identified.twins,
        setups=clues.setups,
        silenced=silenced(identified, state.observed, state.diff, clues, lint_settings),
        lint_settings=lint_settings,
        added_files={file.new_path for file in state.diff.files if file.new_path and not file.old_path},
        unterminated={file.new_path for file in state.diff.files if file.new_path and _unterminated(file)},
        links=_links(run.review, state.request),
        note=settings.note and mask(settings.note).rstrip(),
        max_threads=settings.max_threads,
        cannot_resolve=state.observed.cannot_resolve,
        merges=settings.merge,
    )
    verdict = apply_gate(settings.fail_on, judgement, shown, proofs, held_open)
    return Assessment(state, desired, verdict, record, proofs, held_open)


def _settings_digest(changes: Changes) -> str:
    """Of the merge request's edits to linters' settings. Empty if it has none."""
    edits = {path: [*file.lines.values()] for path, file in changes.files.items() if is_lint_settings(path)}
    return digest("settings", sorted(edits.items()))[-16:] if edits else ""


def _links(review: Review, request: MergeRequest) -> Links:
    if not isinstance(review, HasPages):
        return Links()
    return Links(partial(review.line_url, request), partial(review.comment_url, request))


def _unterminated(file: FileDiff) -> bool:
    """Whether the head's last line has no line break.

    A file with CRLF endings does not count, since a suggestion would end it with a bare line feed.
    """
    lines = file.hunks[-1].lines if file.hunks else ()
    signs = [line[0] for line in lines[-2:]]
    return signs in (["+", "\\"], [" ", "\\"]) and not any(line.endswith("\r") for line in lines)


def assess_invalid_policy(run: Run, state: State, error: InputError) -> Assessment:
    """Without the policy's effects no thread can be told from another, so only the summary speaks."""
    empty = assess(run, state, Identified(Selection(), Judgement()), (), Clues())
    every_thread, problems = state.observed.threads.keys(), run.context.mask(error.detail)
    return replace(empty, desired=replace(empty.desired, spared=every_thread, invalid_policy=problems))
