"""REST: check runs, commit statuses and runs of Actions."""

import zlib

from harness.front import Response
from harness.github import payloads
from harness.github.payloads import EPOCH
from harness.github.rest import REPO, paged, route
from harness.github.results import CommitStatus, Job
from harness.github.state import NOT_ACCESSIBLE, invalid, missing, refuse
from harness.world import BOT

_UNFINISHED = ("queued", "in_progress", "pending", "waiting")
_TIMES = dict.fromkeys(("created_at", "updated_at"), EPOCH)


def _needs(world, request, permission):
    if world.caller(request).name == BOT and not permission:
        raise refuse(403, NOT_ACCESSIBLE)


def _common(world, number, sha, result, links=""):
    return {
        "id": number,
        "node_id": f"N_{number}",
        "head_sha": sha,
        "status": result if result in _UNFINISHED else "completed",
        "conclusion": None if result in _UNFINISHED else result,
        "url": world.url,
        **{f"{name}_url": world.url for name in links.split()},
    }


def _app(world, repo, actions):
    number, slug = (15368, "github-actions") if actions else (9, "other-ci")
    return {
        **dict.fromkeys(("node_id", "name", "slug", "description"), slug),
        **dict.fromkeys(("external_url", "html_url"), world.url),
        **_TIMES,
        "id": number,
        "owner": payloads.user(world, repo.owner),
        "permissions": {},
        "events": [],
    }


def _job(world, repo, sha, run, job):
    page = f"actions/runs/{run.id}/job/{job.id}" if run else f"runs/{job.id}"
    return {
        **_common(world, job.id, sha, job.result),
        "name": job.name,
        "html_url": f"{world.url}/{repo.path}/{page}",
        "started_at": job.started,
        "completed_at": None if job.result in _UNFINISHED else job.started,
    }


def _commit_of_head(sha):
    person = {"name": "test", "email": "test@example.com"}
    return {
        "id": sha,
        "tree_id": sha,
        "message": "",
        "timestamp": EPOCH,
        "author": person,
        "committer": person,
    }


def _run(world, repo, sha, run):
    links = "html jobs logs check_suite cancel rerun artifacts workflow"
    return {
        **_common(world, run.id, sha, run.result, links),
        **dict.fromkeys(("name", "display_title", "path"), run.workflow),
        **dict.fromkeys(("repository", "head_repository"), payloads.repository(world, repo)),
        **_TIMES,
        "workflow_id": zlib.crc32(run.workflow.encode()),
        "event": run.event,
        "head_branch": run.branch,
        "head_commit": _commit_of_head(sha),
        "run_number": 1,
        "run_attempt": run.attempt,
        "run_started_at": run.started,
        "pull_requests": [],
    }


def _status(world, status):
    return {
        **dict.fromkeys(("avatar_url", "target_url")),
        **_TIMES,
        "id": status.id,
        "node_id": f"SC_{status.id}",
        "url": world.url,
        "context": status.context,
        "state": status.state,
        "description": status.description,
        "creator": payloads.user(world, status.creator),
    }


def _find_run(world, request, repo, number):
    _needs(world, request, world.actions_read)
    for sha, results in repo.results.items():
        for run in results.runs:
            if str(run.id) == number:
                return sha, run
    raise missing()


@route(f"GET {REPO}/commits/{{sha}}/check-runs")
def list_check_runs(world, request, repo, sha):
    _needs(world, request, world.checks_read)
    results = repo.results[sha]
    rows = [
        (None, Job(number, name, (conclusion or "in_progress").lower(), EPOCH))
        for number, (name, conclusion) in enumerate(results.checks.items(), 1)
    ]
    rows += [(run, job) for run in results.runs for job in run.jobs]
    if request.query.get("filter") != "all":
        rows = list({(run and run.id, job.name): (run, job) for run, job in rows}.values())

    def render(row):
        run, job = row
        output = {"annotations_count": 0, "annotations_url": world.url}
        return {
            **_job(world, repo, sha, run, job),
            **dict.fromkeys(("details_url", "external_id")),
            "app": _app(world, repo, bool(run)),
            "check_suite": {"id": run.id + 2**32 if run else 1},
            "output": output | dict.fromkeys(("title", "summary", "text")),
            "pull_requests": [],
        }

    return paged(world, request, sorted(rows, key=lambda row: -row[1].id), render, "check_runs")


@route(f"GET {REPO}/commits/{{sha}}/check-suites")
def list_check_suites(world, request, repo, sha):
    _needs(world, request, world.checks_read)

    def render(run):
        return {
            **_common(
                world, run.id + 2**32 if run else 1, sha, run.result if run else "queued", "check_runs"
            ),
            **dict.fromkeys(("head_branch", "before", "after", "pull_requests")),
            **_TIMES,
            "app": _app(world, repo, bool(run)),
            "repository": payloads.repository(world, repo),
            "head_commit": _commit_of_head(sha),
            "latest_check_runs_count": len(run.latest) if run else 0,
        }

    # Every App that may write checks gets a suite, which stays queued if the App does nothing.
    return paged(world, request, [None, *repo.results[sha].runs], render, "check_suites")


@route(f"GET {REPO}/commits/{{sha}}/statuses")
def list_statuses(world, request, repo, sha):
    _needs(world, request, world.statuses_read)
    return paged(world, request, repo.results[sha].statuses[::-1], lambda status: _status(world, status))


@route(f"POST {REPO}/statuses/{{sha}}")
def create_status(world, request, repo, sha):
    _needs(world, request, world.statuses_write and world.bot_role_pushes)
    creator, fields = world.writer(request), request.json
    if len(description := fields.get("description") or "") > 140 or max(description, default="") > "\uffff":
        raise invalid("Status", "description", "description is too long, or has 4-byte Unicode")
    status = CommitStatus(next(world.ids), creator, fields["context"], fields["state"], description or None)
    repo.results[sha].statuses.append(status)
    return Response(201, _status(world, status))


@route(f"GET {REPO}/actions/runs")
def list_runs(world, request, repo):
    _needs(world, request, world.actions_read)
    sha = request.query["head_sha"]
    rows = repo.results[sha].runs[::-1]
    return paged(world, request, rows, lambda run: _run(world, repo, sha, run), "workflow_runs")


@route(f"GET {REPO}/actions/runs/{{number}}")
def get_run(world, request, repo, number):
    return _run(world, repo, *_find_run(world, request, repo, number))


@route(f"GET {REPO}/actions/runs/{{number}}/jobs")
def list_jobs(world, request, repo, number):
    sha, run = _find_run(world, request, repo, number)

    def render(job):
        return {
            **_job(world, repo, sha, run, job),
            **dict.fromkeys(("run_url", "check_run_url"), world.url),
            **dict.fromkeys(("runner_id", "runner_group_id", "runner_group_name")),
            "run_id": run.id,
            "workflow_name": run.workflow,
            "head_branch": run.branch,
            "runner_name": job.runner,
            "labels": [],
            "created_at": job.started,
        }

    return paged(world, request, run.latest, render, "jobs")
