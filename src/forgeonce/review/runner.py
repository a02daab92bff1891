"""One run of the nine steps, from the first read to the receipt."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError
from forgeonce.forges.base import Forge, Listing, MergeRequest
from forgeonce.model import SEVERITIES, Finding, Judgement
from forgeonce.policy.load import Policies
from forgeonce.review.assess import Assessor
from forgeonce.review.desired import Desired
from forgeonce.review.options import Options
from forgeonce.review.planner import Conditions, Plan, plan, rests_on_a_resolution
from forgeonce.review.publisher import Publisher
from forgeonce.review.reading import Reader, State, is_commit
from forgeonce.review.receipt import Journal, Receipt
from forgeonce.review.turns import Turn
from forgeonce.transport import deadline

log = logging.getLogger("forgeonce")


async def reconcile(forge: Forge, repo: str, number: int, options: Options) -> Receipt:
    """Bring one merge request's review to what the reports and the policy ask for.

    An error carries the receipt so far as its `receipt`.
    """
    run = _Run(forge, repo, number, options)
    try:
        with deadline(forge.transport.limits.run):
            await run.go()
    except ForgeonceError as error:
        error.receipt = run.receipt()
        raise
    return run.receipt()


class _Run:
    def __init__(self, forge: Forge, repo: str, number: int, options: Options) -> None:
        self._forge = forge
        self._review = forge.review(repo, number)
        self._options = options
        self._journal = Journal()
        self._reader = Reader(forge, self._review, options, self._journal)
        self._outcome = Receipt(decision="REVIEW", verified=False, operations=())

    def receipt(self) -> Receipt:
        journal = self._journal
        return replace(
            self._outcome,
            operations=tuple(journal.operations),
            repairs=tuple(sorted(journal.repairs, key=lambda repair: int(repair.repaired_forge_id))),
            warnings=tuple(sorted(set(map(self._options.mask, journal.warnings)))),
        )

    async def go(self) -> None:
        options = self._options
        self._journal.warnings.update(warning for report in options.reports for warning in report.warnings)
        state = await self._reader.state()
        request, policies = state.request, state.policies
        assessor = Assessor(self._forge, state, options, self._journal)
        if not self._judges(request):
            reason = f"This run judged {(options.sha or '')[:12]}, but the head is {request.head[:12]}."
            self._note(refusal="sha_moved", reasons=(reason,))
            self._gate(*await assessor.for_an_old_commit(options.sha or ""))
            return
        selection = await assessor.select()
        if policies is None:
            self._gate(Judgement(), selection.counted)
            self._note(merged=request.state == "merged")
            self._journal.warn(f"{request.url} is {request.state}, so nothing was published.")
            return
        judgement = await assessor.judge(policies, selection)
        self._gate(judgement, selection.counted)
        listing = await self._publish(state, await assessor.desire(selection, judgement))
        if options.merge and listing:
            await self._conclude(state, policies, judgement, listing)

    def _note(self, **fields: object) -> None:
        self._outcome = replace(self._outcome, **fields)

    def _judges(self, request: MergeRequest) -> bool:
        """Whether the judged commit is the head, or a checked-out merge of the head into its target."""
        sha, checkout = self._options.sha, self._options.checkout
        if is_commit(request.head, sha):
            return True
        return bool(checkout and is_commit(checkout.head or "", sha) and checkout.is_merge_of(request.head))

    def _gate(self, judgement: Judgement, findings: Sequence[Finding]) -> None:
        fail_on = self._options.fail_on
        failing = () if fail_on == "none" else SEVERITIES[SEVERITIES.index(fail_on) :]
        blocked = judgement.decision == "BLOCK" or any(judgement.effect_of(f) == "block" for f in findings)
        failed = blocked or any(finding.level in failing for finding in findings)
        self._note(decision="BLOCK" if blocked else judgement.decision, gate_failed=failed)

    async def _publish(self, state: State, desired: Desired) -> Listing | None:
        """The listing that verified the review. None if it went out as annotations instead."""
        observed, job = state.observed, self._options.job
        outdated = rests_on_a_resolution(desired, observed) and await self._review.resolves_outdated()
        conditions = Conditions(self._forge.abilities, resolves_outdated=outdated)
        first = plan(desired, observed, conditions)
        self._note(totals=first.totals)
        bot = (await self._forge.me()).id
        publisher = Publisher(self._review, state.request, desired, conditions, self._journal, bot)
        if self._options.dry_run:
            publisher.rehearse(first, observed)
            self._note(verified=not first.actions)
            return observed.listing
        if first.actions:
            log.info("Publishing on %s", state.request.url)
        try:
            observed = await publisher.publish(
                first,
                observed,
                lambda: self._reader.observe(state.request),
                self._forge.transport.limits.backoff,
            )
        except RejectedError as error:
            wrote = any(operation.outcome == "applied" for operation in self._journal.operations)
            if error.code != "forbidden" or wrote or not (job and job.annotates):
                raise
            self._annotate(desired, first)
            return None
        self._note(verified=True)
        return observed.listing

    def _annotate(self, desired: Desired, first: Plan) -> None:
        from forgeonce.ci.annotations import annotate

        shown = [*(item.shown for item in desired.wanted), *desired.listed]
        annotate([item.finding for item in shown], first.summary, self._options.env)
        self._journal.warn(
            "The token cannot comment, so the findings are annotations and in the job summary. For threads, "
            "grant `pull-requests: write`; for forks, publish from a second, trusted job."
        )

    async def _conclude(
        self, state: State, policies: Policies, judgement: Judgement, listing: Listing
    ) -> None:
        from forgeonce.ci.trust import arming_obstacles
        from forgeonce.review.merge import conclude

        options = self._options
        end = await conclude(
            self._forge,
            state.request,
            policies,
            judgement,
            obstacles=await arming_obstacles(self._forge, options.job, state.request, options.env),
            listing=listing,
            diff=state.diff,
            dry_run=options.dry_run,
            journal=self._journal,
            turn=Turn(options.branches, state.request),
        )
        self._note(refusal=end.refusal, reasons=end.reasons, merged=end.merged, merge_commit=end.commit)
