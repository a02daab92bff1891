"""GitHub Actions, and the Gitea and Forgejo Actions that imitate its variables and events.

This module reads a job and says whether it may merge. `concurrency` proves its lock, and `annotations` shows
the findings of a job whose token may not comment. `new_workflow` makes the job that `init` writes.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forgeonce.ci.job import Env, Job, RequestId, System, Target, site_of
from forgeonce.ci.trust import out_of_reach
from forgeonce.forges.protocols import Forge
from forgeonce.forges.records import JobIdentity, MergeRequest
from forgeonce.model import Finding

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


class _Repository(Struct):
    full_name: str
    default_branch: str | None = None


class _Head(Struct):
    sha: str
    repo: _Repository | None = None


class _Base(Struct):
    ref: str | None = None
    sha: str | None = None


class _Pull(Struct):
    number: int
    head: _Head
    base: _Base | None = None


class _Issue(Struct):
    number: int
    pull_request: dict[str, object] | None = None


class _Run(Struct):
    event: str
    head_sha: str
    head_branch: str | None = None
    head_repository: _Repository | None = None


class _Event(Struct):
    repository: _Repository | None = None
    pull_request: _Pull | None = None
    issue: _Issue | None = None
    workflow_run: _Run | None = None


def _detect_gitea(env: Env) -> Job | None:
    imitated = env.get("GITHUB_ACTIONS") and env.get("GITHUB_API_URL", "").endswith("/api/v1")
    return _job(GITEA, env) if imitated or env.get("GITEA_ACTIONS") or env.get("FORGEJO_ACTIONS") else None


def _job(system: System, env: Env) -> Job:
    job = Job(
        system=system,
        event=env.get("GITHUB_EVENT_NAME", ""),
        identity=JobIdentity(
            name=env.get("GITHUB_JOB", ""),
            run=env.get("GITHUB_RUN_ID", ""),
            run_number=env.get("GITHUB_RUN_NUMBER", ""),
            workflow=env.get("GITHUB_WORKFLOW", ""),
            runner=env.get("RUNNER_NAME", ""),
        ),
        site=site_of(system.name, env, env.get("GITHUB_SERVER_URL"), env.get("GITHUB_API_URL")),
        repo=env.get("GITHUB_REPOSITORY", ""),
    )
    try:
        event = msgspec.json.decode(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes(), type=_Event)
    except (OSError, ValueError, RecursionError) as error:
        return replace(job, problem=f"The event in GITHUB_EVENT_PATH cannot be read ({error}).")
    job = replace(job, default_branch=event.repository.default_branch if event.repository else None)
    if job.event == "workflow_run" and event.workflow_run:
        return _after_run(job, event.workflow_run)
    if job.event == "issue_comment" and event.issue and event.issue.pull_request is not None:
        return replace(job, requests=(RequestId(job.repo, event.issue.number),))
    if job.event.startswith("pull_request"):
        if not event.pull_request:
            return replace(job, problem="The event in GITHUB_EVENT_PATH names no pull request.")
        return _for_pull(job, event.pull_request, env.get("GITHUB_SHA"))
    if job.event in ("push", "workflow_dispatch") and (branch := _branch_in(env.get("GITHUB_REF", ""))):
        return replace(
            job, branch=branch if branch != job.default_branch else None, sha=env.get("GITHUB_SHA")
        )
    return job


def _branch_in(ref: str) -> str | None:
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None


def _for_pull(job: Job, pull: _Pull, commit: str | None) -> Job:
    on_base = job.event == "pull_request_target"
    on_merge = job.system is GITHUB and not on_base and commit != pull.head.sha  # Gitea runs on the head.
    fork = not pull.head.repo or pull.head.repo.full_name != job.repo
    return replace(
        job,
        requests=(RequestId(job.repo, pull.number),),
        sha=pull.head.sha,
        merge_sha=commit if on_merge else None,
        target_branch=pull.base.ref if pull.base else None,
        target_sha=pull.base.sha if pull.base else None,
        fork=fork,
        restricted=fork and not on_base,
        starts_on_base=on_base,
    )


def _after_run(job: Job, run: _Run) -> Job:
    """The event lists no pull requests for a fork, and an artifact can claim any, so the forge is asked."""
    if not run.head_repository or not (run.event == "push" or run.event.startswith("pull_request")):
        return job
    source = run.head_repository.full_name
    fork = source != job.repo
    if run.event == "push" and not fork and run.head_branch == job.default_branch:
        return job
    return replace(
        job, branch=run.head_branch, source_repo=source if fork else None, sha=run.head_sha, fork=fork
    )


async def _merge_obstacle(forge: Forge, job: Job, request: MergeRequest, env: Env) -> str | None:
    mend = "Merge from a workflow on pull_request_target or workflow_run."
    if job.event not in _BRANCH_EVENTS:
        return f"The author can edit the workflow that runs on {job.event or 'this event'}. {mend}"
    if job.system is GITHUB:
        ref = env.get("GITHUB_WORKFLOW_REF", "").partition("@")[2]
    else:
        ref = env.get("GITHUB_REF", "")
    if out_of_reach(_branch_in(ref), job, request):
        return None
    return f"The workflow comes from {ref or 'an unknown ref'}, which the author may be able to edit. {mend}"


async def _prove_lock(target: Target, job: Job, env: Env) -> str:
    from forgeonce.ci.actions.concurrency import prove

    return await prove(target, job, env)


def _annotate(findings: Sequence[Finding], summary: str, env: Env) -> str:
    from forgeonce.ci.actions.annotations import annotate

    annotate(findings, summary, env)
    return (
        "The token cannot comment, so the findings are annotations and in the job summary. For threads, "
        "grant `pull-requests: write`; for forks, publish from a second, trusted job."
    )


def _lock_advice(event: str) -> str:
    if event == "workflow_run":
        return (
            "Give the job `concurrency: forgeonce-${{ github.event.workflow_run.head_repository.full_name }}-"
            "${{ github.event.workflow_run.head_branch }}`, with no cancel-in-progress."
        )
    return (
        "Give the job `concurrency: forgeonce-${{ github.event.pull_request.number }}`, with no "
        "cancel-in-progress, in a workflow that runs on pull requests only."
    )


GITHUB: System = System(
    name="github",
    detect=lambda env: _job(GITHUB, env) if env.get("GITHUB_ACTIONS") else None,
    token_hint="A step gets a secret only through its `env`.",
    merge_obstacle=_merge_obstacle,
    prove_lock=_prove_lock,
    lock_advice=_lock_advice,
    annotate=_annotate,
    job_writer="forgeonce.ci.actions.new_workflow:FOR_GITHUB",
)
GITEA = replace(
    GITHUB,
    name="gitea",
    detect=_detect_gitea,
    lock_advice=lambda event: f"{_lock_advice(event)} That needs Gitea 1.26 or later.",
    annotate=None,
    job_writer="forgeonce.ci.actions.new_workflow:FOR_GITEA",
)
