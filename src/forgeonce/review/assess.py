"""Step 1 at the edge: reads what the pure parts need to turn reports and policy into the desired review."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from forgeonce.digest import digest_canonical
from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.base import Forge
from forgeonce.model import Edit, Finding, Judgement
from forgeonce.policy.judge import judge
from forgeonce.policy.load import Policies
from forgeonce.review.changes import Changes, Reach
from forgeonce.review.desired import Desired, Located, Shown, keyed, lookalikes, suspects, want
from forgeonce.review.files import Files
from forgeonce.review.marker import POLICY, Key, name, source_name
from forgeonce.review.options import Options
from forgeonce.review.reading import State
from forgeonce.review.receipt import Journal
from forgeonce.review.record import decision_record
from forgeonce.review.selection import Selection, select, unvouched
from forgeonce.tasks import together


class Assessor:
    def __init__(self, forge: Forge, state: State, options: Options, journal: Journal) -> None:
        self._forge = forge
        self._state = state
        self._options = options
        self._journal = journal
        self._changes = Changes(state.diff)
        self._farthest = Reach[options.filter.upper()]
        head, checkout = state.request.head, options.checkout
        linted = (options.job.merge_sha if options.job else None) or head
        if checkout and checkout.head and (checkout.head == head or checkout.is_merge_of(head)):
            linted = checkout.head
        self._files = self._files_at(linted)

    def _files_at(self, linted: str) -> Files:
        request, checkout = self._state.request, self._options.checkout
        return Files(
            self._forge, request.repo, self._changes, head=request.head, linted=linted, checkout=checkout
        )

    async def select(self) -> Selection:
        findings, strays, sources = await self._in_the_repository()
        on_head = await self._files.on_head(findings)
        unsure, unchecked = await self._unsure(findings, on_head, sources)
        doubted = set(map(id, unsure))
        sure = [pair for pair in zip(findings, on_head, strict=True) if id(pair[0]) not in doubted]
        selection = select([old for old, _ in sure], [new for _, new in sure], self._changes, self._farthest)
        mask = self._options.mask
        listed = [replace(f, path=f.path and mask(f.path)) for f in (*selection.listed, *unsure, *strays)]
        inline, listed = self._masked(selection.inline), self._masked(listed)
        return replace(selection, inline=inline, listed=listed, sources=sources, unchecked=unchecked)

    async def _in_the_repository(self) -> tuple[list[Finding], list[Finding], list[str]]:
        """The findings of reports whose paths fit the repository, those of the others, and who can vouch."""
        reports = self._options.reports
        findings: list[Finding] = []
        strays: list[Finding] = []
        sources = {report.source for report in reports}
        for report, stray in zip(reports, await together(map(self._files.astray, reports)), strict=True):
            (strays if stray else findings).extend(report.findings)
            if stray:
                sources.discard(report.source)
                self._journal.warn(
                    f"None of the paths in the {report.source} report is in the repository (such as "
                    f"{stray}). Its findings are only in the summary, and it closes no thread. Pass --root "
                    "with the folder that the tool ran in."
                )
        return findings, strays, sorted(sources)

    async def _unsure(
        self, findings: Sequence[Finding], on_head: Sequence[Finding | None], sources: Sequence[str]
    ) -> tuple[list[Finding], set[tuple[str, str]]]:
        """The findings whose lines may not be the head's, and the sources and files in which that is so."""
        entries = {key.slot.entry_ref for key, group in self._state.observed.threads.items() if group[0].open}
        threaded = {path for path in self._changes.files if name(path) in entries} if sources else set()
        untraced, lost = await self._files.untraced(findings, on_head, threaded)
        altered = await self._files.altered(
            threaded | (self._changes.files.keys() & {f.path for f in findings})
        )
        edits: dict[tuple[str, str | None], list[Edit]] = defaultdict(list)
        for f in findings if altered else ():
            edits[f.source, f.path] += f.edits if f.rule is None else ()
        # Saved reports may come from a fuller checkout. A diff of the work tree counts the commit's lines.
        executed = {report.source for report in self._options.reports if report.executed}
        stale = {
            (source, path)
            for path, lines in altered.items()
            for source in sources
            if (lines is not None or source in executed)
            and not await self._files.leads_to(path, edits[source, path], lines)
        }
        outcome = "so its threads stay as they are, and findings in it are only in the summary."
        for path in {path for _, path in stale}:
            state = "is not checked out" if altered[path] is None else "has uncommitted changes"
            self._journal.warn(f"{path} {state}, {outcome} Lint it as it was committed.")
        for path in lost:
            self._journal.warn(f"{path} cannot be traced through the merge commit, {outcome} Lint the head.")
        unchecked = stale | {(source, path) for source in sources for path in lost}
        return untraced + [f for f in findings if (f.source, f.path) in stale], unchecked

    async def for_an_old_commit(self, sha: str) -> tuple[Judgement, list[Finding]]:
        """The reports' effects, and the findings that count.

        That commit's diff is gone, so its lines are traced to the head. One that has changed since counts.
        """
        judgement = Judgement()
        if (policies := self._state.policies) and policies.layers:
            from forgeonce.policy.decide import Evidence, decide

            evidence = Evidence(sources=[report.source for report in self._options.reports])
            judgement = Judgement(effects=decide(policies, evidence).effects)
        findings, strays, _ = await self._in_the_repository()
        on_head: Sequence[Finding | None] = findings
        if judgement.effects or self._options.fail_on != "none":
            with suppress(RejectedError):  # The forge may no longer have the commit.
                on_head = await self._files_at(sha).on_head(findings)
        changed = [old for old, new in zip(findings, on_head, strict=True) if new is None]
        return judgement, strays + changed + select(findings, on_head, self._changes, self._farthest).counted

    async def judge(self, policies: Policies, selection: Selection) -> Judgement:
        request, diff, mask = self._state.request, self._state.diff, self._options.mask
        judgement = await judge(
            self._forge, request, policies, findings=selection.counted, sources=selection.sources, diff=diff
        )
        findings = tuple(replace(finding, message=mask(finding.message)) for finding in judgement.findings)
        return replace(judgement, findings=findings, missing=tuple(map(mask, judgement.missing)))

    async def desire(self, selection: Selection, judgement: Judgement) -> Desired:
        state, options = self._state, self._options
        aside = await self._located(lookalikes(selection))
        wanted = want(state.scope, self._inline(selection), aside, judgement, self._changes, state.observed)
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
        spared = unvouched(observed, unwanted, selection, judgement, self._changes)
        for key in spared:
            thread = observed.threads[key][0]
            if thread.open and key.slot.source not in (*sources, POLICY):
                self._journal.warn(
                    f"Thread {thread.comment.id} stays open: this run has no report from {key.slot.source}."
                )
        held = {(key.slot.source, key.slot.entry_ref) for key in spared}
        for source, path, _ in selection.unparsed:
            if (source_name(source), name(path)) in held:
                self._journal.warn(
                    f"{source} could not parse {path}, so its other threads there stay as they are."
                )
        if not self._state.diff.complete:
            self._journal.warn(
                "The forge cut the diff short. Threads in the files that it left out stay as they are, and "
                "findings in them are only in the summary."
            )
        doubtful = [key for key in unwanted - spared if not observed.threads[key][0].closed]
        outside = await self._located(suspects(doubtful, selection.aside, scope))
        reported = keyed(outside, self._inline(selection), scope, judgement, observed)
        return spared | unwanted.intersection(key for _, key in reported)

    def _inline(self, selection: Selection) -> Located:
        files = self._changes.files
        return Located(selection.inline, {f.path: files[f.path].lines for f in selection.inline if f.path})

    async def _located(self, aside: Sequence[Finding]) -> Located:
        return Located(self._masked(aside), await self._files.linted({f.path for f in aside if f.path}))

    def _masked(self, findings: Sequence[Finding]) -> list[Finding]:
        """Without secrets, and without a tool's repetitions of the very same finding."""
        mask, files = self._options.mask, self._changes.files
        edited = files.keys() & {finding.path for finding in findings if finding.edits}
        secret = {path for path in edited if mask(text := "\n".join(files[path].lines.values())) != text}

        def masked(f: Finding) -> Finding:
            url = f.rule_url if f.rule_url and mask(f.rule_url) == f.rule_url else None
            edits = f.edits if f.path not in secret and all(mask(e.text) == e.text for e in f.edits) else ()
            return replace(
                f, rule=f.rule and mask(f.rule), message=mask(f.message), rule_url=url, edits=edits
            )

        return list(map(masked, dict.fromkeys(findings)))
