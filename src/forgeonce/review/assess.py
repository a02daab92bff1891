"""Step 1 at the edge: reads what the pure parts need to turn reports and policy into the desired review."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from forgeonce.digest import digest_canonical
from forgeonce.errors import InputError
from forgeonce.forges.base import Forge
from forgeonce.model import Finding, Judgement
from forgeonce.policy.judge import judge
from forgeonce.policy.load import Policies
from forgeonce.review.changes import Changes, Reach
from forgeonce.review.desired import (
    Desired,
    Selection,
    Shown,
    select,
    still_reported,
    suspects,
    unvouched,
    want,
)
from forgeonce.review.files import Files
from forgeonce.review.marker import POLICY, Key, source_name
from forgeonce.review.options import Options
from forgeonce.review.reading import State
from forgeonce.review.receipt import Journal
from forgeonce.review.record import decision_record
from forgeonce.transport import together


class Assessor:
    def __init__(self, forge: Forge, state: State, options: Options, journal: Journal) -> None:
        self._forge = forge
        self._state = state
        self._options = options
        self._journal = journal
        self._changes = Changes(state.diff)
        merge_commit = options.job.merge_sha if options.job else None
        self._files = Files(forge, state.request.repo, state.request.head, options.checkout, merge_commit)

    async def select(self) -> Selection:
        reports = self._options.reports
        strays = await together(self._files.astray(report, self._changes) for report in reports)
        findings: list[Finding] = []
        unplaced: list[Finding] = []
        sources = {report.source for report in reports}
        for report, stray in zip(reports, strays, strict=True):
            (unplaced if stray else findings).extend(report.findings)
            if stray:
                sources.discard(report.source)
                self._journal.warn(
                    f"None of the paths in the {report.source} report is in the repository (such as "
                    f"{stray}). Its findings are only in the summary, and it closes no thread. Pass --root "
                    "with the folder that the tool ran in."
                )
        on_head = await self._files.on_head(findings, self._changes)
        selection = select(findings, on_head, self._changes, Reach[self._options.filter.upper()])
        return replace(
            selection,
            inline=_masked(selection.inline, self._options.mask),
            listed=_masked(selection.listed + unplaced, self._options.mask),
            sources=sorted(sources),
        )

    def for_an_old_commit(self) -> tuple[Judgement, list[Finding]]:
        """The reports' effects, and the findings that count. That commit's diff is gone, so go by file."""
        findings = [finding for report in self._options.reports for finding in report.findings]
        reach = max(Reach.FILE, Reach[self._options.filter.upper()])
        judgement = Judgement()
        if (policies := self._state.policies) and policies.layers:
            from forgeonce.policy.decide import Evidence, decide

            judgement = Judgement(effects=decide(policies, Evidence()).effects)
        return judgement, select(findings, findings, self._changes, reach).counted

    async def judge(self, policies: Policies, selection: Selection) -> Judgement:
        request, diff, mask = self._state.request, self._state.diff, self._options.mask
        judgement = await judge(
            self._forge, request, policies, findings=selection.counted, sources=selection.sources, diff=diff
        )
        findings = tuple(replace(finding, message=mask(finding.message)) for finding in judgement.findings)
        return replace(judgement, findings=findings, missing=tuple(map(mask, judgement.missing)))

    async def desire(self, selection: Selection, judgement: Judgement) -> Desired:
        state, options = self._state, self._options
        wanted = want(state.scope, selection.inline, judgement, self._changes, state.observed)
        listed = sorted((Shown(f, judgement.effect_of(f)) for f in selection.listed), key=lambda s: s.rank)
        record = decision_record(state.request, judgement, [*(item.shown for item in wanted), *listed])
        if options.record:
            try:
                options.record.write_bytes(record)
            except OSError as error:
                raise InputError("bad_record", f"Cannot write {options.record}: {error.strerror}.") from None
        unwanted = state.observed.threads.keys() - {item.key for item in wanted}
        return Desired(
            scope=state.scope,
            head=state.request.head,
            decision=digest_canonical("decision", record),
            judgement=judgement,
            changes=self._changes,
            wanted=wanted,
            listed=listed,
            filtered=selection.filtered,
            sources=sorted({report.source for report in options.reports}),
            spared=await self._spare(unwanted, selection, judgement),
            note=options.note and options.mask(options.note).rstrip(),
            max_threads=options.max_threads,
        )

    async def _spare(self, unwanted: set[Key], selection: Selection, judgement: Judgement) -> set[Key]:
        """The threads that are not wanted and yet are not shown to be fixed."""
        scope, observed = self._state.scope, self._state.observed
        sources = set(map(source_name, selection.sources))
        spared = unvouched(observed, unwanted, sources, judgement, self._changes)
        for key in spared:
            thread = observed.threads[key][0]
            if thread.open and key.slot.source not in (*sources, POLICY):
                self._journal.warn(
                    f"Thread {thread.comment.id} stays open: this run has no report from {key.slot.source}."
                )
        if not self._state.diff.complete:
            self._journal.warn(
                "The forge cut the diff short. Threads in the files that it left out stay as they are, and "
                "findings in them are only in the summary."
            )
        doubtful = [key for key in unwanted - spared if not observed.threads[key][0].closed]
        outside = _masked(suspects(doubtful, selection.aside, scope), self._options.mask)
        lines = await self._files.lines(self._files.linted, {f.path for f in outside if f.path})
        return spared | still_reported(doubtful, outside, scope, judgement, lines)


def _masked(findings: Sequence[Finding], mask: Callable[[str], str]) -> list[Finding]:
    """Without secrets, and without a tool's repetitions of the very same finding."""

    def masked(f: Finding) -> Finding:
        url = f.rule_url if f.rule_url and mask(f.rule_url) == f.rule_url else None
        edits = f.edits if all(mask(edit.text) == edit.text for edit in f.edits) else ()
        return replace(f, rule=f.rule and mask(f.rule), message=mask(f.message), rule_url=url, edits=edits)

    return list(map(masked, dict.fromkeys(findings)))
