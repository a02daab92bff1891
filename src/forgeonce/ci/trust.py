"""Whether a CI job may merge: only if the author of the merge request cannot edit what the job does."""

from forgeonce.ci.job import Env, Job, same_repo
from forgeonce.forges.protocols import Forge
from forgeonce.forges.records import MergeRequest


async def arming_obstacles(forge: Forge, job: Job | None, request: MergeRequest, env: Env) -> list[str]:
    """Why this job may not merge `request`. Outside CI, the operator's word stands."""
    if job is None:
        return []
    if job.system.merge_obstacle is None:
        return [
            "This CI system does not show where the job's definition comes from, so the author may be "
            "able to edit it. Merge from `forgeonce serve` instead."
        ]
    obstacle = await job.system.merge_obstacle(forge, job, request, env)
    return [obstacle] if obstacle else []


def out_of_reach(branch: str | None, job: Job, request: MergeRequest) -> bool:
    """Whether a branch of the job's repository is one that the author changes only through a merge."""
    if not same_repo(job.repo, request.repo):
        return bool(branch) and branch == job.default_branch and not request.fork
    is_source = branch == request.source_branch and not request.fork
    return bool(branch) and branch in (job.default_branch, request.target_branch) and not is_source
