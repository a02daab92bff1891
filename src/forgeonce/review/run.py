"""One run of the nine steps, from the first read to the receipt."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from forgeonce.digest import digest_canonical
from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.protocols import (
    Forge,
    ResolvesOutdated,
    SetsStatuses,
    needs,
)
from forgeonce.forges.records import MergeRequest, Status
from forgeonce.model import Judgement
from forgeonce.policy.load import Policies
from forgeonce.review.assess import Assessment, Assessor
from forgeonce.review.context import Context
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.evidence import Absence, crash_error
from forgeonce.review.findings.gate import Gate
from forgeonce.review.findings.masking import masked
from forgeonce.review.findings.selection import Selection
from forgeonce.review.first_reads import Reader, State, is_commit
from forgeonce.review.outputs.commit_status import invalid_policy_status, set_status, verdict_status
from forgeonce.review.outputs.merge_lock import Turn
from forgeonce.review.outputs.publisher import Publisher
from forgeonce.review.plan.desired import Desired, Shown
from forgeonce.review.plan.observed import Observed
from forgeonce.review.plan.planner import Conditions, Plan, Resolving, plan, rests_on_a_resolution
from forgeonce.review.receipt import Counted, Journal, Receipt
from forgeonce.review.render.decision_record import decision_record
from forgeonce.review.settings import Settings
from forgeonce.transport.client import deadline

if TYPE_CHECKING:
    from forgeonce.review.outputs.merge import Conclusion

log = logging.getLogger("forgeonce")


async def reconcile(forge: Forge, repo: str, number: int, settings: Settings, context: Context) -> Receipt:
    """Bring one merge request's review to what the reports and the policy ask for.

    An error carries the receipt so far as its `receipt`.
    """
    run = _Run(forge, repo, number, settings, context)
    try:
        with deadline(forge.limits.run):
            unproved = await run.go()
        if error := crash_error(context.reports) or unproved:
            raise error
    except Exception as error:  # Even a crash must not lose the record of an approval or a merge.
        error.receipt = run.receipt()  # type: ignore[attr-defined]
        raise
    return run.receipt()


class _Run:
    """The course of one review. It gathers the receipt as it goes, so that every way out has one."""

    def __init__(self, forge: Forge, repo: str, number: int, settings: Settings, context: Context) -> None:
        self._forge = forge
        self._review = forge.review(repo, number)
        self._settings = settings
        self._context = context
        self._journal = Journal()
        self._reader = Reader(forge, self._review, settings, self._journal)
        self._outcome = Receipt(decision="REVIEW", verified=False, operations=())
        self._conditions = Conditions(forge.abilities)

    def receipt(self) -> Receipt:
        journal = self._journal
        return replace(
            self._outcome,
            operations=tuple(journal.operations),
            repairs=tuple(sorted(journal.repairs, key=lambda repair: int(repair.repaired_forge_id))),
            warnings=tuple(sorted(set(map(self._context.mask, journal.warnings)))),
        )

    async def go(self) -> InputError | None:
        """Returns the error to end on, if the gate found nothing and yet cannot pass."""
        settings = self._settings
        self._journal.warnings.update(
            warning for report in self._context.reports for warning in report.warnings
        )
        state = await self._reader.state()
        request, policies = state.request, state.policies
        assessor = Assessor(self._forge, state, settings, self._context, self._journal)
        if not self._judges(request):
            reason = f"This run judged {(settings.sha or '')[:12]}, but the head is {request.head[:12]}."
            self._note(refusal="sha_moved", reasons=(reason,))
            judgement, selection = await assessor.for_an_old_commit(settings.sha or "")
            return self._gate_alone(judgement, selection) or state.policy_error
        self._note(commit=request.head)
        if state.policy_error:
            await self._report_invalid_policy(state, state.policy_error)
            return state.policy_error
        selection = await assessor.select()
        if policies is None:
            self._note(merged=request.state == "merged")
            self._journal.warn(f"{request.url} is {request.state}, so nothing was published.")
            return self._gate_alone(Judgement(), selection)

        gate = Gate(settings.fail_on, await assessor.judge(policies, selection))
        assessment = await assessor.desire(selection, gate.judgement)
        desired = replace(assessment.desired, cannot_resolve=state.observed.cannot_resolve)
        self._apply_gate(gate, [*(item.shown for item in desired.wanted), *desired.listed])
        contradicted = [
            thread.proof.source
            for thread in assessment.held_open
            if thread.proof and thread.proof.doubt and thread.absence is Absence.DOUBTFUL
        ]
        unproved = None if self._outcome.gate_failed else gate.unproved(selection.proofs, contradicted)
        status = None
        if policies.layers:
            status = verdict_status(settings.channel, request, gate, selection.proofs, assessment.held_open)
        if observed := await self._publish_with_status(state, desired, status):
            holds = self._own_holds(assessment, unproved)
            await self._finish(state, policies, desired, observed, holds)
        return unproved

    def _note(self, **fields: object) -> None:
        self._outcome = replace(self._outcome, **fields)

    def _judges(self, request: MergeRequest) -> bool:
        """Whether the judged commit is the head, or a checked-out merge of the head into its target."""
        sha, checkout = self._settings.sha, self._context.checkout
        if is_commit(request.head, sha):
            return True
        return bool(checkout and is_commit(checkout.head or "", sha) and checkout.is_merge_of(request.head))

    def _gate_alone(self, judgement: Judgement, selection: Selection) -> InputError | None:
        """For a run that publishes nothing."""
        gate = Gate(self._settings.fail_on, judgement)
        shown = [Shown(f, judgement.effect_of(f)) for f in masked(selection.counted, self._context.mask)]
        self._apply_gate(gate, sorted(shown, key=lambda item: item.rank))
        return None if self._outcome.gate_failed else gate.unproved(selection.proofs)

    def _apply_gate(self, gate: Gate, shown: Sequence[Shown]) -> None:
        blocked = gate.judgement.decision == "BLOCK" or any(item.effect == "block" for item in shown)
        findings = tuple(
            Counted.of(item.finding, fails=gate.fails(item.finding, item.effect)) for item in shown
        )
        self._note(
            decision="BLOCK" if blocked else gate.judgement.decision,
            gate_failed=blocked or any(finding.fails_gate for finding in findings),
            findings=findings,
        )

    def _own_holds(self, assessment: Assessment, unproved: InputError | None) -> list[str]:
        """This run's own reasons not to merge. Its job is the one check that the merge does not wait for."""
        reasons = {
            f"A finding fails the gate (--fail-on {self._settings.fail_on}).": self._outcome.gate_failed,
            "The gate cannot pass: a linter did not check this commit.": unproved is not None,
            "A thread that the policy insists on is open, and this run did not check it.": any(
                thread.key.slot.effect != "comment" for thread in assessment.held_open
            ),
        }
        return [reason for reason, holds in reasons.items() if holds]

    async def _report_invalid_policy(self, state: State, error: InputError) -> None:
        """Without the policy's effects no thread can be told from another, so only the summary speaks."""
        settings, request = self._settings, state.request
        desired = Desired(
            scope=state.scope,
            head=request.head,
            decision=digest_canonical("decision", decision_record(request, Judgement(), [])),
            judgement=Judgement(),
            changes=Changes(state.diff),
            spared=state.observed.threads.keys(),
            invalid_policy=self._context.mask(error.detail),
            note=settings.note and self._context.mask(settings.note).rstrip(),
            max_threads=settings.max_threads,
        )
        try:
            status = invalid_policy_status(settings.channel, request, state.diff)
            await self._publish_with_status(state, desired, status)
            if settings.merge:
                from forgeonce.review.outputs.merge import Approver

                await Approver(self._forge, request, settings.dry_run, self._journal).withdraw()
        except RejectedError as refusal:
            self._journal.warn(f"The merge request could not be told. {refusal.detail}")
        self._note(verified=False, totals=None)

    async def _publish_with_status(
        self, state: State, desired: Desired, status: Status | None
    ) -> Observed | None:
        """A failing status goes first and a passing one last, so that the forge's gate never opens midway."""
        if status and not status.passed:
            await self._set_status(state.request, status)
        observed = await self._publish(state, desired)
        if status and status.passed and observed:
            await self._set_status(state.request, status)
        return observed

    async def _set_status(self, request: MergeRequest, status: Status) -> None:
        statuses = needs(SetsStatuses, self._forge).statuses(request.repo, request.number)
        await set_status(statuses, request, status, self._journal, dry_run=self._settings.dry_run)

    async def _publish(self, state: State, desired: Desired) -> Observed | None:
        """The listing that verified the review. None if it went out as annotations instead."""
        observed, job = state.observed, self._context.job
        outdated = (
            isinstance(self._review, ResolvesOutdated)
            and rests_on_a_resolution(desired, observed)
            and await self._review.resolves_outdated()
        )
        resolving = Resolving.REFUSED_EARLIER if observed.cannot_resolve else Resolving.ASSUMED
        self._conditions = replace(self._conditions, resolves_outdated=outdated, resolving=resolving)
        first = plan(desired, observed, self._conditions)
        self._note(totals=first.totals)
        if self._settings.dry_run:
            (await self._publisher(state.request, desired)).rehearse(first, observed)
            self._note(verified=not first.actions)
            return observed
        if first.actions:
            log.info("Publishing on %s", state.request.url)
        try:
            return await self._apply(state.request, desired, first, observed)
        except RejectedError as error:
            wrote = any(
                operation.outcome == "applied" and operation.action != "set_status"
                for operation in self._journal.operations
            )
            if error.code != "forbidden" or wrote or not (job and job.annotates):
                raise
            self._annotate(desired, first)
            return None

    async def _publisher(self, request: MergeRequest, desired: Desired) -> Publisher:
        bot = (await self._forge.me()).id
        return Publisher(self._review, request, desired, self._conditions, self._journal, bot)

    async def _apply(
        self, request: MergeRequest, desired: Desired, first: Plan, observed: Observed
    ) -> Observed:
        publisher, backoff = await self._publisher(request, desired), self._forge.limits.backoff
        self._note(verified=False)
        observed = await publisher.publish(first, observed, lambda: self._reader.observe(request), backoff)
        self._conditions = publisher.conditions
        self._note(verified=True)
        return observed

    def _annotate(self, desired: Desired, first: Plan) -> None:
        from forgeonce.review.outputs.annotations import annotate

        shown = [*(item.shown for item in desired.wanted), *desired.listed]
        annotate([item.finding for item in shown], first.summary, self._context.env)
        self._journal.warn(
            "The token cannot comment, so the findings are annotations and in the job summary. For threads, "
            "grant `pull-requests: write`; for forks, publish from a second, trusted job."
        )

    async def _finish(
        self, state: State, policies: Policies, desired: Desired, observed: Observed, holds: Sequence[str]
    ) -> None:
        """Merge if that was asked for, and then tell the summary what this run has learnt."""
        desired = replace(desired, cannot_resolve=self._conditions.resolving.is_refused)
        try:
            if self._settings.merge:
                end = await self._conclude(state, policies, desired.judgement, observed, holds)
                self._note(
                    refusal=end.refusal, reasons=end.reasons, merged=end.merged, merge_commit=end.commit
                )
                desired = replace(desired, unmerged=tuple(map(self._context.mask, end.reasons)))
        except RejectedError as error:
            unmerged = (self._context.mask(f"The forge refused the bot. {error.detail}"),)
            await self._amend_summary(state.request, replace(desired, unmerged=unmerged), observed)
            raise
        await self._amend_summary(state.request, desired, observed)

    async def _amend_summary(self, request: MergeRequest, desired: Desired, observed: Observed) -> None:
        unchanged = desired.unmerged is None and desired.cannot_resolve == observed.cannot_resolve
        if unchanged or self._settings.dry_run:
            return
        amendment = plan(desired, observed, self._conditions)
        # After a push, the summary belongs to that push's own run.
        if amendment.actions and (await self._review.request()).head == request.head:
            await self._apply(request, desired, amendment, observed)

    async def _conclude(
        self, state: State, policies: Policies, judgement: Judgement, observed: Observed, holds: Sequence[str]
    ) -> "Conclusion":
        from forgeonce.ci.trust import arming_obstacles
        from forgeonce.review.outputs.merge import Mandate, conclude

        settings = self._settings
        mandate = Mandate(
            request=state.request,
            policies=policies,
            judgement=judgement,
            saw_whole_diff=state.diff.complete,
            pending=observed.listing.pending,
            obstacles=await arming_obstacles(
                self._forge,  # type: ignore[arg-type]
                self._context.job,
                state.request,
                self._context.env,
            ),
            holds=holds,
            channel=settings.channel,
            job=self._context.job.identity if self._context.job else None,
            dry_run=settings.dry_run,
        )
        return await conclude(
            self._forge, mandate, self._journal, Turn(self._context.branches, state.request)
        )
