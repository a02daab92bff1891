"""GitHub Actions, and the Gitea and Forgejo Actions that imitate its variables and events."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forgeonce.ci.job import Env, Job, site_of
from forgeonce.forges.records import JobIdentity


class _Repository(Struct):
    full_name: str
    default_branch: str | None = None


class _Head(Struct):
    sha: str
    repo: _Repository | None = None


class _Pull(Struct):
    number: int
    head: _Head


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


def detect(env: Env) -> Job | None:
    gitea = env.get("GITEA_ACTIONS") or env.get("FORGEJO_ACTIONS")
    if not (gitea or env.get("GITHUB_ACTIONS")):
        return None
    api = env.get("GITHUB_API_URL", "")
    system: Literal["github", "gitea"] = "gitea" if gitea or api.endswith("/api/v1") else "github"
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
        site=site_of(system, env, env.get("GITHUB_SERVER_URL"), api),
        repo=env.get("GITHUB_REPOSITORY", ""),
        annotates=system == "github",
    )
    try:
        event = msgspec.json.decode(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes(), type=_Event)
    except (OSError, ValueError, RecursionError) as error:
        return replace(job, problem=f"The event in GITHUB_EVENT_PATH cannot be read ({error}).")
    job = replace(job, default_branch=event.repository.default_branch if event.repository else None)
    if job.event == "workflow_run" and event.workflow_run:
        return _after_run(job, event.workflow_run)
    if job.event == "issue_comment" and event.issue and event.issue.pull_request is not None:
        return replace(job, requests=((job.repo, event.issue.number),))
    if job.event.startswith("pull_request"):
        if not event.pull_request:
            return replace(job, problem="The event in GITHUB_EVENT_PATH names no pull request.")
        return _for_pull(job, event.pull_request, env.get("GITHUB_SHA"))
    if job.event in ("push", "workflow_dispatch") and (branch := branch_in(env.get("GITHUB_REF", ""))):
        return replace(
            job, branch=branch if branch != job.default_branch else None, sha=env.get("GITHUB_SHA")
        )
    return job


def branch_in(ref: str) -> str | None:
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None


def _for_pull(job: Job, pull: _Pull, commit: str | None) -> Job:
    # Gitea runs on the head itself, and pull_request_target on a commit of the base.
    on_merge = job.system == "github" and job.event != "pull_request_target" and commit != pull.head.sha
    return replace(
        job,
        requests=((job.repo, pull.number),),
        sha=pull.head.sha,
        merge_sha=commit if on_merge else None,
        fork=not pull.head.repo or pull.head.repo.full_name != job.repo,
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
