"""Whether a CI job may merge: only if the author of the merge request cannot edit what the job does."""

from forgeonce.ci import actions, gitlab
from forgeonce.ci.job import Env, Job
from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.records import MergeRequest

# Events whose workflow is read from a branch, not from the pull request or a merge of it.
_BRANCH_EVENTS = (
    "pull_request_target",
    "workflow_run",
    "issue_comment",
    "schedule",
    "workflow_dispatch",
    "repository_dispatch",
    "push",
    "check_run",
    "check_suite",
    "status",
)


async def arming_obstacles(forge: HttpForge, job: Job | None, request: MergeRequest, env: Env) -> list[str]:
    """Why this job may not merge `request`. Outside CI, the operator's word stands."""
    if job is None:
        return []
    if job.system == "gitlab":
        obstacle = await _pipeline(forge, job, request, env)
    elif job.system in ("github", "gitea"):
        obstacle = _workflow(job, request, env)
    else:
        obstacle = (
            "This CI system does not show where the job's definition comes from, so the author may be "
            "able to edit it. Merge from `forgeonce serve` instead."
        )
    return [obstacle] if obstacle else []


def _out_of_reach(branch: str | None, job: Job, request: MergeRequest) -> bool:
    """Whether a branch of the job's repository is one that the author changes only through a merge."""
    if job.repo.casefold() != request.repo.casefold():
        return bool(branch) and branch == job.default_branch and not request.fork
    is_source = branch == request.source_branch and not request.fork
    return bool(branch) and branch in (job.default_branch, request.target_branch) and not is_source


def _workflow(job: Job, request: MergeRequest, env: Env) -> str | None:
    mend = "Merge from a workflow on pull_request_target or workflow_run."
    if job.event not in _BRANCH_EVENTS:
        return f"The author can edit the workflow that runs on {job.event or 'this event'}. {mend}"
    if job.system == "github":
        ref = env.get("GITHUB_WORKFLOW_REF", "").partition("@")[2]
    else:
        ref = env.get("GITHUB_REF", "")
    if _out_of_reach(actions.branch_in(ref), job, request):
        return None
    return f"The workflow comes from {ref or 'an unknown ref'}, which the author may be able to edit. {mend}"


async def _pipeline(forge: HttpForge, job: Job, request: MergeRequest, env: Env) -> str | None:
    if job.event == "parent_pipeline":
        return "The origin of a child pipeline's definition cannot be told. Merge from the parent pipeline."
    for_request = bool(env.get("CI_MERGE_REQUEST_IID"))
    if not for_request and _out_of_reach(env.get("CI_COMMIT_BRANCH"), job, request):
        return None
    if job.site != forge.site or job.repo.casefold() != request.repo.casefold():
        return (
            "The pipeline runs in another project, and not on its default branch: the author may control it."
        )
    source = await gitlab.configuration(forge, job.repo)
    if source.remote or (source.project and source.project.casefold() != job.repo.casefold()):
        return None
    if source.project and _out_of_reach(source.ref or job.default_branch, job, request):
        return None
    return (
        f"The author can edit {source.path}, which defines this job. Set the project's CI/CD configuration "
        "file to one in another project, as `review.yml@group/ci`."
    )
