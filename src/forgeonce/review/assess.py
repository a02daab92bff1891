"""Step 1 at the edge: reads what the pure parts need to turn reports and policy into the desired review."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.digest import digest_canonical
from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.protocols import Forge
from forgeonce.model import Finding, Judgement
from forgeonce.policy.judge import judge
from forgeonce.policy.load import Policies
from forgeonce.review.context import Context
from forgeonce.review.findings.changed_lines import Changes, Reach
from forgeonce.review.findings.committed_files import Files
from forgeonce.review.findings.evidence import Absence, approval_doubts
from forgeonce.review.findings.masking import masked
from forgeonce.review.findings.placement import Placer, Tree
from forgeonce.review.findings.selection import Placement, Selection, Sighting, select
from forgeonce.review.first_reads import State, is_commit
from forgeonce.review.plan.closing import Unwanted, still_standing, thread_paths, weigh, why_open
from forgeonce.review.plan.desired import Desired, Keying, Located, Shown, lookalikes, suspects, want
from forgeonce.review.plan.marker import Key
from forgeonce.review.plan.provenance import Provenance, job_digest, run_digest
from forgeonce.review.receipt import Journal
from forgeonce.review.render.decision_record import decision_record
from forgeonce.review.settings import Settings


class Assessment(Struct, frozen=True):
    desired: Desired
    held_open: Sequence[Unwanted]
    """The open threads that this run neither reports nor can show to be fixed."""


class Assessor:
    """Takes one run's reports through placing, selecting and judging, to the review that they ask for."""

    def __init__(
        self, forge: Forge, state: State, settings: Settings, context: Context, journal: Journal
    ) -> None:
        self._forge = forge
        self._state = state
        self._settings = settings
        self._context = context
        self._journal = journal
        self._changes = Changes(state.diff)
        self._farthest = Reach[settings.filter.upper()]
        self._files = Files(forge, state.request.repo, self._context.checkout)
        self._job = job_digest(self._context.job.identity if self._context.job else None)
        head, checkout = state.request.head, self._context.checkout
        self._linted = (self._context.job.merge_sha if self._context.job else None) or head
        if checkout and checkout.head and (checkout.head == head or checkout.is_merge_of(head)):
            self._linted = checkout.head

    async def select(self) -> Selection:
        placement = await self._place(self._linted)
        self._journal.warnings.update(placement.warnings)
        return select(placement, self._changes, self._farthest)

    async def _place(self, commit: str) -> Placement:
        observed = self._state.observed
        paths = thread_paths(observed, self._changes)
        threaded = {path for key, path in paths.items() if path and observed.threads[key][0].open}
        tree = Tree(commit=commit, checkout=self._context.checkout, root=self._context.workspace)
        placer = Placer(self._files, self._changes, self._state.request.head, tree)
        return await placer.place(self._context.reports, threaded, whole=self._farthest is Reach.ALL)

    async def for_an_old_commit(self, sha: str) -> tuple[Judgement, Selection]:
        """The reports' effects, and the findings that count.

        That commit's diff is gone, so its lines are traced to the head. One that has changed since counts.
        """
        judgement, settings = Judgement(), self._settings
        if (policies := self._state.policies) and policies.layers:
            from forgeonce.policy.decide import Evidence, decide

            evidence = Evidence(sources=[report.source for report in self._context.reports])
            judgement = Judgement(effects=decide(policies, evidence).effects)
        findings = [finding for report in self._context.reports for finding in report.findings]
        placement = Placement([Sighting(finding, finding) for finding in findings], [], [], [])
        if judgement.effects or settings.fail_on != "none":
            checked_out = self._context.checkout.head if self._context.checkout else None
            with suppress(RejectedError):  # The forge may no longer have the commit.
                placement = await self._place(
                    checked_out if checked_out and is_commit(checked_out, sha) else sha
                )
        changed = [sighting.reported for sighting in placement.sightings if sighting.on_head is None]
        traced = [sighting for sighting in placement.sightings if sighting.on_head is not None]
        placement = replace(placement, sightings=traced, adrift=[*placement.adrift, *changed])
        return judgement, select(placement, self._changes, self._farthest)

    async def judge(self, policies: Policies, selection: Selection) -> Judgement:
        sources, mask = [proof.source for proof in selection.proofs], self._context.mask
        judgement = await judge(
            self._forge,
            self._state.request,
            policies,
            findings=selection.counted,
            sources=sources,
            diff=self._state.diff,
            doubts=approval_doubts(selection.proofs, policies.listed(sources), self._changes.at_head),
        )
        findings = tuple(replace(finding, message=mask(finding.message)) for finding in judgement.findings)
        missing, errors = (tuple(map(mask, texts)) for texts in (judgement.missing, judgement.policy_errors))
        return replace(judgement, findings=findings, missing=missing, policy_errors=errors)

    async def desire(self, selection: Selection, judgement: Judgement) -> Assessment:
        state, settings = self._state, self._settings
        keying = Keying(state.scope, judgement, state.observed, self._context.mask)
        aside = await self._located(lookalikes(selection))
        wanted = want(keying, self._inline(selection), aside, self._changes)
        listed = [Shown(f, judgement.effect_of(f)) for f in masked(selection.listed, self._context.mask)]
        listed.sort(key=lambda shown: shown.rank)
        record = decision_record(state.request, judgement, [*(item.shown for item in wanted), *listed])
        if settings.record:
            try:
                Path(settings.record).write_bytes(record)
            except OSError as error:
                raise InputError(
                    "bad_record", f"Cannot write {Path(settings.record)}: {error.strerror}."
                ) from None
        unwanted = state.observed.threads.keys() - {item.key for item in wanted}
        still_reported = await self._still_reported(unwanted, selection, keying)
        unproved = await self._unproved(unwanted - still_reported, selection, judgement)
        held_open = [thread for thread in unproved if thread.is_open]
        desired = Desired(
            scope=state.scope,
            head=state.request.head,
            decision=digest_canonical("decision", record),
            judgement=judgement,
            changes=self._changes,
            wanted=wanted,
            listed=listed,
            filtered=selection.filtered,
            sources={
                proof.source: Provenance(line="", run=run_digest(proof.runs), job=self._job)
                for proof in selection.proofs
            },
            gaps=[self._context.mask(gap) for proof in selection.proofs for gap in proof.gaps()],
            spared=still_reported | {thread.key for thread in unproved},
            held_open=len(held_open),
            note=settings.note and self._context.mask(settings.note).rstrip(),
            max_threads=settings.max_threads,
            merges=settings.merge,
        )
        return Assessment(desired, held_open)

    async def _still_reported(self, unwanted: set[Key], selection: Selection, keying: Keying) -> set[Key]:
        """Filtered is not fixed: the threads whose findings now lie outside the change."""
        threads = self._state.observed.threads
        doubtful = [key for key in unwanted if not threads[key][0].closed]
        outside = await self._located(suspects(doubtful, selection.aside, keying))
        return unwanted.intersection(keying.keys(outside, self._inline(selection)).values())

    async def _unproved(self, keys: set[Key], selection: Selection, judgement: Judgement) -> list[Unwanted]:
        """The threads whose findings were not reported, and yet are not shown to be fixed."""
        weighed = weigh(keys, self._state.observed, selection, judgement, self._changes, self._job)
        doubtful = [thread for thread in weighed if thread.absence is Absence.DOUBTFUL]
        paths = {thread.path for thread in doubtful if thread.path and thread.is_open}
        unproved = [thread for thread in weighed if thread.absence is Absence.UNKNOWN]
        unproved += still_standing(doubtful, await self._files.lines(self._state.request.head, paths))
        self._journal.warnings.update(filter(None, map(why_open, unproved)))
        if not self._state.diff.complete:
            self._journal.warn(
                "The forge cut the diff short. Threads in the files that it left out stay as they are, and "
                "findings in them are only in the summary."
            )
        return unproved

    def _inline(self, selection: Selection) -> Located:
        files = self._changes.files
        return Located(selection.inline, {f.path: files[f.path].lines for f in selection.inline if f.path})

    async def _located(self, aside: Sequence[Finding]) -> Located:
        paths = {finding.path for finding in aside if finding.path}
        return Located(list(dict.fromkeys(aside)), await self._files.lines(self._linted, paths))
