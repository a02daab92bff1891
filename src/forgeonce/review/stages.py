"""The stages of a review that need reads. Each fetches what a pure function asks for, and then calls it."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import RejectedError
from forgeonce.forges.records import MergeRequest
from forgeonce.git import workspace
from forgeonce.matching.outline import Outline
from forgeonce.model import Judgement
from forgeonce.policy.judge import judge
from forgeonce.policy.load import Policies
from forgeonce.reports.base.lint_setup import LintSetups
from forgeonce.review.assessment import Assessment, assess
from forgeonce.review.context import Run
from forgeonce.review.findings.committed_files import Lines
from forgeonce.review.findings.coverage import Tree
from forgeonce.review.findings.evidence import approval_doubts
from forgeonce.review.findings.line_mapping import line_map, moved
from forgeonce.review.findings.placement import place_reports
from forgeonce.review.findings.selection import Placement, Selection, Sighting, can_be_rerun, wants_new
from forgeonce.review.first_reads import State, is_commit
from forgeonce.review.plan.closing import paths_in_doubt, still_standing, thread_paths, weigh, why_open
from forgeonce.review.plan.desired import Identified
from forgeonce.review.plan.marker import name, source_name
from forgeonce.review.plan.observed import Observed
from forgeonce.review.plan.provenance import Setup, job_digest
from forgeonce.review.tracking.keying import Keying, Tracker
from forgeonce.review.tracking.silencing import Clues, flagged_as_a_whole


def old_commit(run: Run, request: MergeRequest) -> str | None:
    """The judged commit, unless it is the head or a checked-out merge of the head into its target."""
    sha, checkout = run.settings.sha, run.context.checkout
    if is_commit(request.head, sha):
        return None
    is_merge = checkout and is_commit(checkout.head or "", sha) and checkout.is_merge_of(request.head)
    return None if is_merge else sha


def linted_commit(run: Run, request: MergeRequest) -> str:
    """The commit whose line numbers the reports use: the head, or a merge of it."""
    checkout, job = run.context.checkout, run.context.job
    if checkout and checkout.head and (checkout.head == request.head or checkout.is_merge_of(request.head)):
        return checkout.head
    return job.merge_sha if job and job.merge_sha else request.head


async def place(run: Run, state: State, linted: str) -> Placement:
    """Tie the findings, which have the line numbers of the commit `linted`, to the head."""
    context, observed = run.context, state.observed
    paths = thread_paths(observed, state.changes)
    threaded = {path for key, path in paths.items() if path and observed.canonical(key).open}
    root = workspace(context.checkout, context.env)
    tree = Tree(linted, state.request.head, state.changes, state.files, context.checkout, root)
    filter = run.settings.filter
    compared = {report.source for report in context.reports if wants_new(report, filter)}
    return await place_reports(context.reports, tree, threaded, whole=filter == "all", compared=compared)


async def place_old_commit(run: Run, state: State, sha: str, judgement: Judgement) -> Placement:
    """That commit's diff is gone, so its lines are traced to the head. One that has changed since counts."""
    checkout = run.context.checkout
    if checkout and checkout.head and is_commit(checkout.head, sha):
        sha = checkout.head
    if judgement.effects or run.settings.fail_on != "none":  # Else no finding can fail the gate.
        with suppress(RejectedError):  # The forge may no longer have the commit.
            placement = await place(run, state, sha)
            changed = [sighting.reported for sighting in placement.sightings if sighting.on_head is None]
            traced = [sighting for sighting in placement.sightings if sighting.on_head is not None]
            return replace(placement, sightings=traced, adrift=[*placement.adrift, *changed])
    as_reported = [Sighting(found, found) for report in run.context.reports for found in report.findings]
    return Placement(sha, as_reported)


def effects_alone(run: Run, state: State) -> Judgement:
    """The effects that the policy gives the reports, with no judgement of the change."""
    if not (state.policies and state.policies.layers):
        return Judgement()
    from forgeonce.policy.decide import Evidence, decide

    evidence = Evidence(sources=[report.source for report in run.context.reports])
    return Judgement(effects=decide(state.policies, evidence).effects)


async def judge_change(run: Run, state: State, policies: Policies, selection: Selection) -> Judgement:
    """The policy's judgement, with no secret in its words."""
    sources, mask = [proof.source for proof in selection.proofs], run.context.mask
    judgement = await judge(
        run.forge,
        state.request,
        policies,
        findings=selection.counted,
        sources=sources,
        diff=state.diff,
        doubts=approval_doubts(selection.proofs, policies.listed(sources), state.changes.at_head),
        facts=run.settings.facts,
        fact_repos=run.context.fact_repos,
    )
    for fact in run.settings.facts.keys() - policies.job_facts:
        run.journal.warn(f"--fact {fact} is not used: no rule of the target's policy reads facts.{fact}.")
    findings = tuple(replace(finding, message=mask(finding.message)) for finding in judgement.findings)
    missing, errors = (tuple(map(mask, texts)) for texts in (judgement.missing, judgement.policy_errors))
    return replace(judgement, findings=findings, missing=missing, policy_errors=errors)


async def identify(run: Run, state: State, selection: Selection, judgement: Judgement) -> Identified:
    """Match the findings with the threads that are there. Only files that can sway a match are read."""
    keying = Keying(judgement, state.observed, state.changes, run.context.mask)
    aside = keying.bystanders(selection)
    changed = state.changes.files
    paths = {f.path or "" for f in (*selection.inline, *aside)}
    off_the_diff = {
        f.path for f in selection.inline if f.path not in changed or f.line not in changed[f.path].lines
    }
    texts = await _texts(state, selection.linted, paths, off_the_diff)
    # The findings set aside have the line numbers of a merge commit, if that is what was linted.
    on_head = (moved(f, to) if (to := texts.renumbered.get(f.path or "")) else f for f in aside)
    identified = Tracker(keying, selection, list(filter(None, on_head)), texts.lines).identify()
    return replace(identified, muted=selection.muted)


class _Texts(Struct, frozen=True):
    lines: Mapping[str, Lines]
    """By the head's line numbers."""
    renumbered: Mapping[str, Mapping[int, int]]
    """From the linted commit's line numbers to the head's, for the files in which they differ."""


async def _texts(state: State, linted: str, paths: set[str], off_the_diff: set[str | None]) -> _Texts:
    """The diff has all of a new file, and the checkout has the linted commit. The rest costs requests."""
    changed = state.changes.files
    added = {file.new_path for file in state.diff.files if file.old_path is None and file.hunks}
    new = {path: changed[path].lines for path in paths if path in added and linted == state.request.head}
    texts = await state.files.lines(linted, paths - new.keys())
    # Where the diff's lines stand at other numbers in the linted text, the head's text is needed too.
    shifted = [p for p in texts.keys() & changed.keys() if not changed[p].lines.items() <= texts[p].items()]
    if linted != state.request.head:  # The diff cannot show that these lines stand where they did.
        shifted = list({*shifted, *(path for path in texts if path in off_the_diff)})
    at_head = await state.files.lines(state.request.head, shifted)
    return _Texts(texts | at_head | new, {path: line_map(texts[path], at_head[path]) for path in at_head})


async def plan(run: Run, state: State, identified: Identified) -> Assessment:
    """Decide what the review should look like. A thread stays until its finding is shown to be fixed."""
    job = job_digest(run.context.job_identity)
    weighed = weigh(identified, state.observed, state.changes, job)
    kept = still_standing(weighed, await state.files.lines(state.request.head, paths_in_doubt(weighed)))
    run.journal.warnings.update(filter(None, map(why_open, kept)))
    if not state.diff.complete:
        run.journal.warn(
            "The forge cut the diff short. Threads in the files that it left out stay as they are, and "
            "findings in them are only in the summary."
        )
    setups = _setups(run, state.request.head) if _may_open_or_close(identified, state.observed) else {}
    return assess(run, state, identified, kept, Clues(setups, await _whole_files(state, identified)))


def _may_open_or_close(identified: Identified, observed: Observed) -> bool:
    """Whether a finding needs a thread, or a thread needs a cause. In most reruns neither does."""
    standing = {key for key in observed.threads if not observed.canonical(key).noted}
    is_settled = {item.key for item in identified.wanted} <= standing and standing.isdisjoint(identified.gone)
    return not is_settled


def _setups(run: Run, head: str) -> dict[str, Setup]:
    """Nothing tells how the linter behind a saved report was set up."""
    context = run.context
    reports = [report for report in context.reports if report.linters and can_be_rerun(report)]
    if not (reports and context.checkout and context.checkout.head):
        return {}
    setups = LintSetups(context.checkout, context.env, context.mask)
    return {source_name(one.source): Setup(setups.digest(one.linters), head[:12]) for one in reports}


async def _whole_files(state: State, identified: Identified) -> dict[str, int]:
    paths = flagged_as_a_whole(identified, state.observed, state.changes)
    texts = await state.files.lines(state.request.head, paths)
    return {name(path): Outline("\n".join(lines.values())).content for path, lines in texts.items() if lines}
