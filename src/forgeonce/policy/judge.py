"""Judging a merge request on a forge. Whatever can lead to APPROVE is read by commit SHA."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from forgeonce.errors import UnverifiedError
from forgeonce.forges.base import Approval, Diff, Forge, MergeRequest
from forgeonce.model import Finding, Judgement
from forgeonce.policy.load import Policies
from forgeonce.transport import together


async def judge(
    forge: Forge,
    request: MergeRequest,
    policies: Policies,
    *,
    findings: Sequence[Finding],
    sources: Collection[str],
    diff: Diff,
) -> Judgement:
    """`findings` are those of the reports that passed the filter; `sources` names every report given."""
    if not policies.layers:
        return Judgement()
    from forgeonce.policy.decide import Evidence, decide
    from forgeonce.policy.gather import about, gather

    evidence, base, complete = Evidence(), None, bool(request.head)
    if request.head and any(layer.rules or layer.obligations for layer in policies.layers):
        comparison = await forge.compare(request.repo, policies.target, request.head)
        teams = await forge.teams(request.repo, request.author) if policies.mention("teams") else ()
        mr = about(request.author.login, teams, request.source_branch, request.target_branch, request.labels)
        base, complete = comparison.merge_base, comparison.complete
        old, new = (partial(_read, forge, request.repo, commit) for commit in (base, request.head))
        evidence = await gather(policies, comparison.changes, old, new, mr, request.head)
    evidence.findings, evidence.sources = findings, sources

    reported = {finding.source for finding in findings}
    wanted = {name for check in evidence.failures() for name in check.rule.spec.reviewers}
    for layer in policies.layers:
        for source in reported & layer.spec.reports.keys():
            wanted.update(layer.spec.reports[source].reviewers)
    approvals = await _reviews(forge, request, wanted) if wanted else {}
    evidence.reviewers = {name for names in approvals.values() for name in names}

    doubts = [] if complete and diff.complete else ["The forge did not show the whole diff."]
    paths = {path for file in evidence.files for path in (file.old_path, file.new_path) if path}
    return replace(
        decide(policies, evidence, doubts),
        complete=complete,
        base=base,
        paths=tuple(sorted(paths)),
        reviewed_by=tuple(sorted({approval.user.id for approval in approvals})),
    )


async def _read(forge: Forge, repo: str, commit: str, path: str) -> bytes:
    if (data := await forge.file(repo, commit, path)) is None:
        raise UnverifiedError(
            "bad_reply", f"The forge lists {path!r} at {commit[:12]} and does not serve it."
        )
    return data


async def _reviews(forge: Forge, request: MergeRequest, wanted: set[str]) -> dict[Approval, set[str]]:
    """The approvals that count, each with the names among `wanted` that its giver goes by."""
    wanted = {name.removeprefix("@").lower() for name in wanted}
    by_team = any("/" in name for name in wanted)

    async def names(approval: Approval) -> set[str]:
        teams = await forge.teams(request.repo, approval.user) if by_team else ()
        return wanted & {name.lower() for name in (approval.user.login, *teams)}

    excluded = (request.author.id, (await forge.me()).id)
    given = await forge.merging(request.repo, request.number).approvals(request)
    valid = [approval for approval in given if approval.current and approval.user.id not in excluded]
    return {one: known for one, known in zip(valid, await together(map(names, valid)), strict=True) if known}
