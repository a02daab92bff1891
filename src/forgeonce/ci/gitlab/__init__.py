"""GitLab CI: merge request, merged-results, merge-train and branch pipelines.

This module reads a job and says whether it may merge. `resource_group` proves its lock, from the job's
definition as `pipeline_file` finds it. `new_job` makes the job that `init` writes.
"""

from forgeonce.ci.job import Env, Job, RequestId, System, Target, number_in, same_repo, site_of
from forgeonce.ci.trust import out_of_reach
from forgeonce.forges.protocols import Forge
from forgeonce.forges.records import JobIdentity, MergeRequest
from forgeonce.forges.tokens import TOKEN_VARIABLES


def _detect(env: Env) -> Job | None:
    if not env.get("GITLAB_CI"):
        return None
    project = env.get("CI_PROJECT_PATH", "")
    commit = env.get("CI_COMMIT_SHA") or None
    # Empty in a plain merge request pipeline, which runs on the head itself.
    head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or commit
    if number := number_in(env.get("CI_MERGE_REQUEST_IID")):
        requests = [RequestId(env.get("CI_MERGE_REQUEST_PROJECT_PATH") or project, number)]
    else:
        references = (text.rpartition("!") for text in env.get("CI_OPEN_MERGE_REQUESTS", "").split(","))
        requests = [RequestId(repo.strip(), iid) for repo, _, text in references if (iid := number_in(text))]
    source = env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH") or project
    fork = bool(source) and any(request.repo != source for request in requests)
    return Job(
        system=SYSTEM,
        event=env.get("CI_PIPELINE_SOURCE", ""),
        identity=JobIdentity(
            name=env.get("CI_JOB_NAME", ""),
            id=env.get("CI_JOB_ID", ""),
            run=env.get("CI_PIPELINE_ID", ""),
            url=env.get("CI_PIPELINE_URL", ""),
        ),
        site=site_of("gitlab", env, *map(env.get, ("GITLAB_API", "CI_API_V4_URL", "CI_SERVER_URL"))),
        repo=project,
        requests=tuple(requests),
        branch=None if requests else _branch_to_ask_about(env),
        sha=head,
        merge_sha=commit if commit != head else None,
        default_branch=env.get("CI_DEFAULT_BRANCH"),
        target_branch=env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"),
        target_sha=env.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
        fork=fork,
        restricted=fork,
    )


def _branch_to_ask_about(env: Env) -> str | None:
    """A merge request is often opened just after the push, when the job's variables are already fixed."""
    branch = env.get("CI_COMMIT_BRANCH")
    has_token = any(env.get(name, "").strip() for name in TOKEN_VARIABLES["gitlab"])
    return branch if branch and branch != env.get("CI_DEFAULT_BRANCH") and has_token else None


async def _merge_obstacle(forge: Forge, job: Job, request: MergeRequest, env: Env) -> str | None:
    from forgeonce.forges.gitlab.pipelines import Pipelines

    if job.event == "parent_pipeline":
        return "The origin of a child pipeline's definition cannot be told. Merge from the parent pipeline."
    for_request = bool(env.get("CI_MERGE_REQUEST_IID"))
    if not for_request and out_of_reach(env.get("CI_COMMIT_BRANCH"), job, request):
        return None
    if job.site != forge.site or not same_repo(job.repo, request.repo):
        return (
            "The pipeline runs in another project, and not on its default branch: the author may control it."
        )
    source = await Pipelines(forge, job.repo).configuration()
    if source.remote or (source.project and not same_repo(source.project, job.repo)):
        return None
    if source.project and out_of_reach(source.ref or job.default_branch, job, request):
        return None
    return (
        f"The author can edit {source.path}, which defines this job. Set the project's CI/CD configuration "
        "file to one in another project, as `review.yml@group/ci`."
    )


async def _prove_lock(target: Target, job: Job, env: Env) -> str:
    from forgeonce.ci.gitlab.resource_group import prove

    return await prove(target, job, env)


async def _is_lone(target: Target) -> bool | None:
    """Judges the asking job's merge request pipeline, else the head pipeline.

    Where a commit has both kinds of pipeline, "Pipelines must succeed" checks only the merge request's. So a
    lone job there passes for the tests that failed in the branch pipeline.
    See https://docs.gitlab.com/user/project/merge_requests/auto_merge/
    """
    from forgeonce.ci.gitlab.pipeline_file import without_parallel_suffix
    from forgeonce.forges.gitlab.pipelines import Pipelines

    forge, job = target.forge, target.job
    own = job if job and job.system is SYSTEM and (job.requests or job.branch) else None
    asker = without_parallel_suffix(own.identity.name) if own else None

    def is_ours(name: str) -> bool:
        return "forgeonce" in name.lower() or without_parallel_suffix(name) == asker

    if own and own.event == "merge_request_event":
        return await Pipelines(forge, own.repo).has_only(own.identity.run, is_ours)
    head = await Pipelines(forge, target.repo).head_pipeline(target.number)
    if not (head and head.ref.startswith("refs/merge-requests/")):
        return False
    return await Pipelines(forge, str(head.project_id or target.repo)).has_only(str(head.id), is_ours)


SYSTEM = System(
    name="gitlab",
    detect=_detect,
    token_hint="A protected variable is not given to other branches, and CI_JOB_TOKEN cannot comment.",
    merge_obstacle=_merge_obstacle,
    prove_lock=_prove_lock,
    lock_advice=lambda event: (
        "Give the job `resource_group: forgeonce-$CI_COMMIT_REF_SLUG` and `interruptible: false`."
    ),
    is_lone=_is_lone,
    lone_advice=(
        "The merge request pipeline holds no job but forgeonce's, and GitLab checks it in place of the "
        "branch pipeline: tests that fail there do not block the merge. Give the job `stage: .post` and the "
        "`rules` of templates/gitlab-ci.yml."
    ),
    job_writer="forgeonce.ci.gitlab.new_job:WRITER",
)
