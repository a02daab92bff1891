"""Gets what the base had, for `--filter new`: by running the linters there, or from the user's reports."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from os.path import lexists

from msgspec.structs import replace

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import History, Hosts
from forgeonce.forges.records import MergeRequest
from forgeonce.git import workspace
from forgeonce.model import Report
from forgeonce.policy.policies import paths_of
from forgeonce.reports.base.order import BaseOutcome, Remote, started
from forgeonce.review.context import Run
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.committed_files import Files
from forgeonce.review.findings.coverage import PROBES
from forgeonce.review.findings.line_mapping import line_map, moved
from forgeonce.review.findings.novelty import Baseline, Unusable, compare, why_unusable
from forgeonce.review.findings.selection import Novelty, Placement, Sighting, can_be_rerun
from forgeonce.review.first_reads import State
from forgeonce.review.gathering.linted_base import baselines_in, order_for
from forgeonce.review.stages import linted_commit, old_commit
from forgeonce.tasks import at_once

log = logging.getLogger("forgeonce")
Baselines = dict[str, Baseline | Unusable]
_LONGEST_LINT = 1800
"""How many seconds the linters may take on the base."""


class Base:
    """The base of one run. `begin` sets the linters going there, while the forge is still being read."""

    def __init__(self, run: Run, reports: Sequence[Report]) -> None:
        self._run = run
        self._saved = [report for report in reports if report.baseline]
        self._executed = [report for report in reports if can_be_rerun(report) and not report.baseline]
        self._baselines: Baselines = {
            report.source: Unusable("no baseline was given for its saved report")
            for report in reports
            if not (report.baseline or can_be_rerun(report))
        }
        self._commit: str | None = None
        self._task: asyncio.Task[None] | None = None

    def begin(self, request: MergeRequest) -> None:
        self._task = self._task or asyncio.ensure_future(self._prepare(request))

    async def wait(self) -> None:
        assert self._task
        await self._task

    async def aclose(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.gather(self._task, return_exceptions=True)

    async def compare(self, state: State, placement: Placement) -> Placement:
        """Add to a placement which of its findings are new, and trace each of those to the head."""
        baselines = dict(self._baselines)
        if self._commit:
            for report in self._saved:
                baselines[report.source] = await self._from_report(report, state, placement.linted)
        executed = {report.source for report in self._executed}
        # Texts were taken from the work tree, so even a finding in an altered file can be compared.
        findings = [sighting.reported for sighting in placement.sightings]
        findings += [finding for finding in placement.adrift if finding.source in executed]
        novelty = compare(findings, baselines)
        self._run.journal.warnings.update(novelty.notices)
        for source, base in baselines.items():
            if isinstance(base, Unusable) and base.detail:
                log.warning("%s", self._run.context.mask(f"The base, for {source}: {base.detail}"))
        sightings = await _on_the_head(placement, novelty, state.request.head, state.changes, state.files)
        return replace(placement, sightings=sightings, novelty=novelty)

    async def _prepare(self, request: MergeRequest) -> None:
        if not (self._saved or self._executed):
            return
        detail = ""
        try:
            self._commit = await _base_commit(self._run, request)
        except RejectedError as error:
            detail = error.detail
        if not self._commit:
            unknown = Unusable("the merge base could not be found", detail)
            self._baselines |= {report.source: unknown for report in (*self._saved, *self._executed)}
        elif self._executed:
            self._baselines |= baselines_in(await self._lint(request, self._commit), self._executed)

    async def _lint(self, request: MergeRequest, commit: str) -> BaseOutcome:
        forge, context = self._run.forge, self._run.context
        if not (context.checkout and context.checkout.head):
            cause = context.checkout and context.checkout.problem
            return BaseOutcome(problem=cause or "The working folder is not in a git checkout.")
        remote = None
        if isinstance(forge, Hosts):
            remote = Remote(f"{forge.site.url}/{request.repo}.git", await forge.hosting().git_authorization())
        order = replace(
            order_for(self._executed, commit), remote=remote, request=request.url, seal=context.cache_seal
        )
        with started(order) as worker:
            try:
                return await asyncio.wait_for(asyncio.to_thread(worker.outcome), _LONGEST_LINT)
            except TimeoutError:
                return BaseOutcome(problem=f"It took over {_LONGEST_LINT // 60} minutes.")

    async def _from_report(self, head: Report, state: State, linted: str) -> Baseline | Unusable:
        """A saved baseline, with the texts that the forge or the clone has for both sides."""
        base, commit, context = head.baseline, self._commit, self._run.context
        assert base and commit
        if unusable := why_unusable(base, head):
            return unusable
        on_base, on_head = ({f.path for f in side.findings if f.path} for side in (base, head))
        paths = {path for path in on_base | on_head if _is_inside(path)}
        changed = set(paths_of(state.diff.files))
        root, inside = workspace(context.checkout, context.env), sorted(on_base & paths)
        is_known = any(path in on_head or path in changed or lexists(root / path) for path in inside)
        if on_base and not is_known:
            probes = await state.files.lines(commit, inside[:PROBES])
            if not any(probes.values()):
                return Unusable("none of the paths in its baseline is in the repository")
        # Only a file that may differ between the two commits is read.
        if state.changes.all_listed and linted == state.request.head:
            paths &= changed
        elif state.changes.all_listed:  # A changed file may have another name in this commit.
            paths = {path for path in paths if path in changed or (path in on_base) != (path in on_head)}
        before, after = await at_once(state.files.lines(commit, paths), state.files.lines(linted, paths))
        differing = [path for path in paths if before[path] != after[path]]
        return Baseline(base.findings, _texts(before, differing), _texts(after, differing))


def _is_inside(path: str) -> bool:
    return not path.startswith("/") and path[1:3] != ":/" and ".." not in path.split("/")


def _texts(files: Mapping[str, Mapping[int, str]], paths: Sequence[str]) -> dict[str, str]:
    return {path: "\n".join(files[path].values()) + "\n" for path in paths if files[path]}


async def _base_commit(run: Run, request: MergeRequest) -> str | None:
    """What the linted commit would be without the change."""
    forge, checkout = run.forge, run.context.checkout
    head = old_commit(run, request) or request.head
    linted = linted_commit(run, request)
    is_a_merge_of_the_head = head == request.head and linted != head
    if checkout and checkout.head == linted and is_a_merge_of_the_head:
        return next((parent for parent in checkout.parents() if parent != head), None)
    if not (target := await forge.branch(request.repo, request.target_branch)):
        return None
    # In a shallow clone, git may settle for an older ancestor.
    base = checkout.merge_base(target, head) if checkout and not checkout.is_shallow() else None
    if not base and isinstance(forge, History):
        base = await forge.merge_base(request.repo, target, head)
    # Once a change is merged, it is its own merge base, and all of its findings would be old.
    return None if base and base.startswith(head.lower()) else base


async def _on_the_head(
    placement: Placement, novelty: Novelty, head: str, changes: Changes, files: Files
) -> list[Sighting]:
    """Placing follows only the lines that the diff shows. A new finding may be anywhere."""

    def is_off_the_diff(sighting: Sighting) -> bool:
        path, found = sighting.reported.path, sighting.on_head
        if not (path and found and novelty.is_new.get(sighting.reported)):
            return False
        return path not in changes.files or (
            placement.linted != head and found.line not in changes.files[path].lines
        )

    off = set(filter(is_off_the_diff, placement.sightings))
    paths = {path for sighting in off if (path := sighting.reported.path) and _is_inside(path)}
    linted, at_head = await files.lines(placement.linted, paths), await files.lines(head, paths)
    maps = {path: line_map(linted[path], at_head[path]) for path in paths if linted[path] != at_head[path]}

    def traced(sighting: Sighting) -> Sighting:
        found, path = sighting.reported, sighting.reported.path or ""
        if not at_head.get(path):
            return Sighting(found, None)
        return Sighting(found, moved(found, maps[path]) if path in maps else found)

    return [traced(sighting) if sighting in off else sighting for sighting in placement.sightings]
