"""The variables that CI systems give to a job for a merge request of a test world."""

import asyncio
import json
import tempfile
from pathlib import Path

from forgeonce.ci import open_target
from forgeonce.transport.outcomes import Limits

PROJECT = Path(__file__).resolve().parents[2]
WORKFLOW = ".github/workflows/review.yml"


def template(name):
    return (PROJECT / "templates" / name).read_text()


def on_target(env, use=None, **options):
    """The job's target, or what the coroutine function `use` makes of it."""

    async def run():
        given = {"pr": None, "kind": None, "token": None, "allow_http": False, **options}
        async with open_target(env=env, limits=Limits(backoff=0.001), **given) as target:
            return await use(target) if use else target

    return asyncio.run(run())


def pipeline_env(world, pull, **more):
    """A GitLab merge request pipeline."""
    return {
        "CI": "true",
        "GITLAB_CI": "true",
        "CI_SERVER_URL": world.site.url,
        "CI_API_V4_URL": f"{world.site.url}/api/v4",
        "CI_PROJECT_PATH": pull.repo,
        "CI_PROJECT_ID": "1001",
        "CI_DEFAULT_BRANCH": "main",
        "CI_PIPELINE_SOURCE": "merge_request_event",
        "CI_PIPELINE_ID": "9000",
        "CI_PIPELINE_IID": "77",
        "CI_JOB_ID": "5150",
        "CI_JOB_NAME": "forgeonce",
        "CI_COMMIT_SHA": pull.head,
        "CI_COMMIT_REF_NAME": "feature",
        "CI_COMMIT_REF_SLUG": "feature",
        "CI_MERGE_REQUEST_IID": str(pull.number),
        "CI_MERGE_REQUEST_PROJECT_PATH": pull.repo,
        "CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": pull.repo,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
        "FORGEONCE_TOKEN": world.token(),
        **more,
    }


def branch_env(world, pull, **more):
    """A GitLab branch pipeline that began before its merge request was opened."""
    env = {name: value for name, value in pipeline_env(world, pull).items() if "MERGE_REQUEST" not in name}
    return {**env, "CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": "feature", **more}


def pull_event(pull, source=None):
    head = {"sha": pull.head, "ref": "feature", "repo": {"full_name": source or pull.repo}}
    return {"pull_request": {"number": pull.number, "head": head}}


def run_event(pull, source=None, **more):
    """As for a fork, it lists no pull requests."""
    run = {"id": 41, "event": "pull_request", "conclusion": "success", "pull_requests": []}
    run |= {"head_sha": pull.head, "head_branch": "feature"}
    return {"workflow_run": {**run, "head_repository": {"full_name": source or pull.repo}, **more}}


def actions_env(world, pull, folder, name="pull_request", event=None, **more):
    """A job of GitHub or Gitea Actions, whose event is written into `folder`."""
    payload = {"repository": {"full_name": pull.repo, "default_branch": "main"}}
    payload |= pull_event(pull) if event is None else event
    with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".json", delete=False) as file:
        json.dump(payload, file)
    gitea = world.site.kind == "gitea"
    on_pull = name in ("pull_request", "pull_request_review", "pull_request_review_comment")
    ref = f"refs/pull/{pull.number}/{'head' if gitea else 'merge'}" if on_pull else "refs/heads/main"
    return {
        "CI": "true",
        "GITHUB_ACTIONS": "true",
        **({"GITEA_ACTIONS": "true"} if gitea else {}),
        "GITHUB_SERVER_URL": world.site.url,
        "GITHUB_API_URL": f"{world.site.url}/api/{'v1' if gitea else 'v3'}",
        "GITHUB_REPOSITORY": pull.repo,
        "GITHUB_EVENT_NAME": name,
        "GITHUB_EVENT_PATH": file.name,
        "GITHUB_REF": ref,
        "GITHUB_SHA": pull.head,
        "GITHUB_JOB": "forgeonce",
        "GITHUB_RUN_ID": "5150",
        "GITHUB_RUN_NUMBER": "77",
        "GITHUB_WORKFLOW": "review",
        "GITHUB_WORKFLOW_REF": f"{pull.repo}/{WORKFLOW}@{ref}",
        "GITHUB_WORKFLOW_SHA": pull.head,
        "FORGEONCE_TOKEN": world.token(),
        **more,
    }
