"""Judging a merge request on a forge. Whatever can lead to APPROVE is read by commit SHA."""

from collections.abc import Collection, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from forgeonce.diff import FileDiff
from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.paging import Once, files_per_read, read_files
from forgeonce.forges.protocols import Directory, Forge, History, Merges, needs
from forgeonce.forges.records import Approval, Comparison, Diff, MergeRequest, PathChange
from forgeonce.model import Finding, Judgement
from forgeonce.policy.load import Policies
from forgeonce.tasks import together

UNSEEN = "The forge did not show the whole diff, or the branch has several merge bases."
_MAX_POLICY_ERRORS = 10
_KEPT_FREE = 2
"""Requests in flight that reading ahead leaves to the comparison."""


async def judge(
    forge: Forge,
    request: MergeRequest,
    policies: Policies,
    *,
    findings: Sequence[Finding],
    sources: Collection[str],
    diff: Diff,
    doubts: Sequence[str] = (),
) -> Judgement:
    """`findings` are those of the reports that passed the filter; `sources` names every report given.

    `doubts` are the caller's reasons to withhold approval. With no policy, nothing is approved anyway.
    """
    if not policies.layers:
        errors = tuple(await _policy_errors(forge, request, policies, _paths(diff.files)))
        return Judgement(missing=errors, policy_errors=errors)
    from forgeonce.policy.changed_files import about, gather, is_read
    from forgeonce.policy.decide import Evidence, decide

    evidence, base, complete = Evidence(), None, bool(request.head)
    if request.head and any(layer.rules or layer.obligations for layer in policies.layers):
        files = _Files(forge, request.repo)
        reads: list[Coroutine[Any, Any, Any]] = [files.compare(policies, request.head, diff)]
        if policies.use("teams"):
            reads.append(needs(Directory, forge).teams(request.repo, request.author, policies.author_teams))
        comparison, *found = await together(reads)
        teams = found[0] if found else ()
        mr = about(request.author.login, teams, request.source_branch, request.target_branch, request.labels)
        base, complete = comparison.merge_base, comparison.complete
        needed = [file for file in comparison.changes if is_read(policies, file)]
        files.expect(base, [file.old_path for file in needed if file.old_path])
        files.expect(request.head, [file.new_path for file in needed if file.new_path])
        old, new = (partial(files.read, commit) for commit in (base, request.head))
        evidence = await gather(policies, comparison.changes, old, new, mr, request.head)
    evidence.findings, evidence.sources = findings, sources

    reported = {finding.source for finding in findings}
    wanted = {name for check in evidence.failures() for name in check.rule.spec.reviewers}
    wanted.update(name for blind in evidence.blind_spots() for name in blind.reviewers)
    for layer in policies.layers:
        for _, report in layer.reports_among(reported):
            wanted.update(report.reviewers)
    approvals = await _reviews(forge, request, wanted) if wanted else {}
    evidence.reviewers = {name for names in approvals.values() for name in names}

    paths = _paths(evidence.files)
    errors = tuple(await _policy_errors(forge, request, policies, paths | _paths(diff.files)))
    doubts = [*errors, *doubts]
    if not (complete and diff.complete):
        doubts.append(UNSEEN)
    return replace(
        decide(policies, evidence, doubts),
        complete=complete,
        policy_errors=errors,
        base=base,
        paths=tuple(sorted(paths)),
        reviewed_by=tuple(sorted({approval.user.id for approval in approvals})),
    )


def _paths(files: Sequence[FileDiff | PathChange]) -> set[str]:
    return {path for file in files for path in (file.old_path, file.new_path) if path}


async def _policy_errors(
    forge: Forge, request: MergeRequest, policies: Policies, changed: set[str]
) -> list[str]:
    """What is wrong with the policy files that the merge request changes. Once merged, every run fails."""
    errors = []
    for path in sorted(changed.intersection(policies.paths)):
        if request.head and (data := await forge.file(request.repo, request.head, path)) is not None:
            from forgeonce.policy.language.rules import problems_in

            errors += [
                f"This would make the policy invalid. {path}:{problem.line}: {problem.message}"
                for problem in problems_in(data)[:_MAX_POLICY_ERRORS]
            ]
    return errors


class _Files:
    """Reads files in batches, each when the first of its files is asked for."""

    def __init__(self, forge: Forge, repo: str) -> None:
        self._forge, self._repo = forge, repo
        self._batches: dict[tuple[str, str], tuple[Once[list[bytes | None]], int]] = {}

    def expect(self, commit: str, paths: Sequence[str]) -> None:
        new = [path for path in paths if (commit, path) not in self._batches]
        size = files_per_read(self._forge)
        for start in range(0, len(new), size):
            self._batch(commit, new[start : start + size])

    def _batch(self, commit: str, paths: Sequence[str]) -> Once[list[bytes | None]]:
        batch = Once(partial(read_files, self._forge, self._repo, commit, paths))
        self._batches.update({(commit, path): (batch, at) for at, path in enumerate(paths)})
        return batch

    async def compare(self, policies: Policies, head: str, diff: Diff) -> Comparison:
        """The changed paths. Finding them takes some round trips, which also serve to read the head's files.

        `diff` is pinned to no commit, so it only suggests what to read.
        """
        from forgeonce.documents import format_of

        paths = (file.new_path for file in diff.files if file.new_path and format_of(file.new_path))
        likely = iter([path for path in paths if any(layer.rules_for(path) for layer in policies.layers)])
        size = files_per_read(self._forge)
        compared: list[Comparison] = []

        async def compare() -> None:
            compared.append(await needs(History, self._forge).compare(self._repo, policies.target, head))

        async def read_ahead() -> None:
            with suppress(ForgeonceError):  # If the file matters, it is asked for again.
                while not compared and (some := list(islice(likely, size))):
                    await self._batch(head, some)()

        readers = self._forge.limits.in_flight - _KEPT_FREE
        await together([compare(), *(read_ahead() for _ in range(readers))])
        return compared[0]

    async def read(self, commit: str, path: str) -> bytes:
        self.expect(commit, [path])
        batch, at = self._batches.pop((commit, path))
        if (data := (await batch())[at]) is None:
            raise UnverifiedError("bad_reply", f"The forge lists {path!r} at {commit[:12]} and withholds it.")
        return data


async def _reviews(forge: Forge, request: MergeRequest, wanted: set[str]) -> dict[Approval, set[str]]:
    """The approvals that count, each with the names among `wanted` that its giver goes by."""
    wanted = {name.removeprefix("@").lower() for name in wanted}
    named = {name for name in wanted if "/" in name}

    async def names(approval: Approval) -> set[str]:
        teams = await needs(Directory, forge).teams(request.repo, approval.user, named) if named else ()
        return wanted & {name.lower() for name in (approval.user.login, *teams)}

    excluded = (request.author.id, (await forge.me()).id)
    given = await needs(Merges, forge).merging(request.repo, request.number).approvals(request)
    valid = [approval for approval in given if approval.current and approval.user.id not in excluded]
    return {one: known for one, known in zip(valid, await together(map(names, valid)), strict=True) if known}
