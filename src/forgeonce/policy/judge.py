"""Judging a merge request on a forge: fetch what the rules need, then decide."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from forgeonce.forges.protocols import Forge
from forgeonce.forges.records import Diff, MergeRequest
from forgeonce.model import Finding, Judgement
from forgeonce.policy.load import problems_in
from forgeonce.policy.policies import Policies, paths_of

UNSEEN = "The forge did not show the whole diff, or the branch has several merge bases."
_MAX_POLICY_ERRORS = 10


async def judge(
    forge: Forge,
    request: MergeRequest,
    policies: Policies,
    *,
    findings: Sequence[Finding],
    sources: Collection[str],
    diff: Diff,
    doubts: Sequence[str] = (),
    facts: Mapping[str, str | Path] | None = None,
    fact_repos: Collection[str] | None = None,
) -> Judgement:
    """`findings` are those of the reports that passed the filter; `sources` names every report given.

    `doubts` are the caller's reasons to withhold approval. With no policy, nothing is approved anyway.
    `facts` are the files that the job supplies, by name. On a server, `fact_repos` are the only other
    repositories that a repository's own policy may read.
    """
    if not policies.decides:
        errors = await _policy_errors(forge, request, policies, paths_of(diff.files))
        return Judgement(missing=errors, policy_errors=errors)
    from forgeonce.policy.applying.request_rules import with_hosts
    from forgeonce.policy.decide import decide
    from forgeonce.policy.facts.fact_reader import Supplied
    from forgeonce.policy.fetching import fetch_approvals, fetch_changes

    changes = await fetch_changes(forge, request, policies, diff, Supplied(facts or {}, fact_repos))
    diff_paths = paths_of(diff.files) if diff.all_listed else None
    evidence = replace(changes, findings=findings, sources=sources, diff_paths=diff_paths)
    approvals = await fetch_approvals(forge, request, evidence.awaited_reviewers(policies))
    errors = await _policy_errors(forge, request, policies, paths_of([*evidence.files, *diff.files]))
    unseen = [] if evidence.complete and diff.complete else [UNSEEN]
    judgement = decide(policies, replace(evidence, approvals=approvals), [*errors, *doubts, *unseen])
    placed = with_hosts(judgement.findings, diff, on_lines=forge.abilities.off_the_diff == "line")
    return replace(judgement, findings=placed, policy_errors=errors)


async def _policy_errors(
    forge: Forge, request: MergeRequest, policies: Policies, changed: Sequence[str]
) -> tuple[str, ...]:
    """What is wrong with the policy files that the merge request changes. Once merged, every run fails."""
    errors = []
    for path in sorted(set(changed).intersection(policies.paths)):
        if request.head and (data := await forge.file(request.repo, request.head, path)) is not None:
            errors += [
                f"This would make the policy invalid. {path}:{problem.line}: {problem.message}"
                for problem in problems_in(data)[:_MAX_POLICY_ERRORS]
            ]
    return tuple(errors)
