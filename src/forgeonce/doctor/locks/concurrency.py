"""Proof that a job of GitHub or Gitea Actions holds a `concurrency` group of its own pull request."""

import re

from msgspec import Struct

from forgeonce.ci.job import Env, Job
from forgeonce.doctor.locks.proof import (
    Definition,
    Unclear,
    Unserialized,
    listed,
    mapping,
    named_after,
    read_definition,
    switched_on,
)
from forgeonce.forges.protocols import Directory, HttpForge, needs
from forgeonce.urls import segment, segments

ADVICE = (
    "Give the job `concurrency: forgeonce-${{ github.event.pull_request.number }}`, with no "
    "cancel-in-progress, in a workflow that runs on pull requests only."
)
RUN_ADVICE = (
    "Give the job `concurrency: forgeonce-${{ github.event.workflow_run.head_repository.full_name }}-"
    "${{ github.event.workflow_run.head_branch }}`, with no cancel-in-progress."
)

# A group's name is worked out in symbols, once for each event that can lead to the pull request.
_NUMBER, _SOURCE, _BRANCH = "<number>", "<source repository>", "<source branch>"
_ON_PULL = {"event.pull_request.number": _NUMBER}
_ON_MERGE = {"ref": f"refs/pull/{_NUMBER}/merge", "ref_name": f"{_NUMBER}/merge"}
_OPENED = {**_ON_PULL, "event.number": _NUMBER, "head_ref": _BRANCH}
_CONTEXTS = {
    "pull_request": _OPENED | _ON_MERGE,
    "pull_request_target": _OPENED,
    "pull_request_review": _ON_PULL | _ON_MERGE,
    "pull_request_review_comment": _ON_PULL | _ON_MERGE,
    "issue_comment": {"event.issue.number": _NUMBER},
    "workflow_run": {
        "event.workflow_run.head_repository.full_name": _SOURCE,
        "event.workflow_run.head_repository.id": _SOURCE,
        "event.workflow_run.head_branch": _BRANCH,
    },
    "push": {},
    "workflow_dispatch": {},
}
_EMPTY_ELSEWHERE = {name for context in _CONTEXTS.values() for name in context} - _ON_MERGE.keys()
_STEADY = ("workflow", "repository", "repository_id", "repository_owner")
_PASSING = ("RUN_ID", "RUN_NUMBER", "RUN_ATTEMPT", "EVENT_NAME", "ACTOR")


class _Member(Struct):
    run_id: int
    status: str
    job_id: int | None = None
    job_name: str | None = None


class _Group(Struct):
    group_name: str
    group_members: list[_Member]


class _Groups(Struct):
    concurrency_groups: list[_Group]


async def prove(forge: HttpForge, job: Job, repo: str, number: int, env: Env) -> str:
    """The evidence. Raises Unserialized or Unclear without it."""
    if job.system == "gitea":
        _check_gitea((await needs(Directory, forge).access(repo)).version or "", env)
    groups = await _groups(forge, job, env) if job.system == "github" else None
    workflow: Definition = {}
    unclear = None
    try:
        workflow = await _workflow(forge, job, env)
        group = _defined_group(workflow, job, env)
    except Unclear as doubt:
        unclear = doubt
    if held := _held_by_name(groups or [], number, env, alone=not _may_be_in_matrix(workflow, env)):
        return f"GitHub shows that this job holds the concurrency group {held}."
    if unclear:
        raise unclear
    if groups == []:
        raise Unserialized("GitHub shows that this run is in no concurrency group.")
    return f"The workflow, at the commit that ran, puts this job in the concurrency group {group}."


def _check_gitea(version: str, env: Env) -> None:
    if env.get("FORGEJO_ACTIONS") or "+gitea" in version:
        raise Unclear("Forgejo does not show who holds a concurrency group.")
    if tuple(map(int, re.findall("[0-9]+", version)[:2])) < (1, 26):
        raise Unserialized(f"Gitea ignores `concurrency` before 1.26, and this is {version or 'unknown'}.")


async def _groups(forge: HttpForge, job: Job, env: Env) -> list[_Group] | None:
    """Null where the server lacks the endpoint, or the token `actions: read`."""
    if not (run := env.get("GITHUB_RUN_ID")):
        return None
    path = f"repos/{segments(job.repo)}/actions/runs/{segment(run)}/concurrency_groups"
    reply = await forge.transport.read(path, {"per_page": 100}, accept=(403, 404, 422))
    return reply.decode(_Groups).concurrency_groups if reply.status == 200 else None


def _may_be_in_matrix(workflow: Definition, env: Env) -> bool:
    jobs = mapping(workflow.get("jobs")).items()
    candidates = (
        mapping(job) for name, job in jobs if name == env.get("GITHUB_JOB") or "uses" in mapping(job)
    )
    return any("matrix" in mapping(job.get("strategy")) for job in candidates)


def _held_by_name(groups: list[_Group], number: int, env: Env, *, alone: bool) -> str | None:
    """The whole run's lease counts only for a job that runs `alone`, and not as one of a matrix."""

    def is_this_job(member: _Member) -> bool:
        # A lease with no job is the whole run's. A called workflow's job is named `caller / job`.
        name = (member.job_name or "").split(" / ")[-1]
        named = alone if member.job_id is None else name == env.get("GITHUB_JOB")
        return named and member.status == "in_progress" and str(member.run_id) == env.get("GITHUB_RUN_ID")

    steady, passing = ([env.get(f"GITHUB_{n.upper()}", "") for n in names] for names in (_STEADY, _PASSING))
    for group in groups:
        name = group.group_name
        if any(map(is_this_job, group.group_members)) and named_after(
            name, number, steady=steady, passing=passing
        ):
            return name
    return None


async def _workflow(forge: HttpForge, job: Job, env: Env) -> Definition:
    place, sha = env.get("GITHUB_WORKFLOW_REF", "").partition("@")[0], env.get("GITHUB_WORKFLOW_SHA")
    if not (sha and place.startswith(f"{job.repo}/")):
        raise Unclear("GITHUB_WORKFLOW_REF and GITHUB_WORKFLOW_SHA name no workflow in this repository.")
    return await read_definition(forge, job.repo, sha, place.removeprefix(f"{job.repo}/"))


def _defined_group(workflow: Definition, job: Job, env: Env) -> str:
    jobs = mapping(workflow.get("jobs"))
    own = mapping(jobs.get(env.get("GITHUB_JOB", "")))
    settings = [section.get("concurrency") for section in (own, workflow)]
    if any(switched_on(mapping(setting).get("cancel-in-progress")) for setting in settings):
        raise Unserialized("With cancel-in-progress, a push kills this job while a write is on its way.")
    # A job of a called workflow may have the same id as one of the caller's.
    if not own or any("uses" in mapping(other) for other in jobs.values()):
        raise Unclear("This job may be defined in a called workflow, and the forge shows no group for it.")
    events = {job.event, *_events(workflow.get("on"), job.default_branch)}
    groups = [mapping(setting).get("group", setting) for setting in settings]
    doubt: Exception = Unclear("The workflow puts this job in no concurrency group.")
    for group, whole_run in zip(groups, (False, True), strict=True):
        if not isinstance(group, str):
            continue
        if whole_run and "matrix" in mapping(own.get("strategy")):
            doubt = Unserialized("The jobs of a matrix run at once inside the workflow's group.")
        elif reason := _not_per_request(group, events):
            doubt = Unserialized(f"The concurrency group {group} {reason}.")
        else:
            return group
    raise doubt


def _events(triggers: object, default_branch: str | None) -> list[str]:
    """The workflow's triggers on which a job can find a pull request."""
    named = triggers if isinstance(triggers, dict) else listed(triggers)
    events = [event for event in _CONTEXTS if event in named]
    push = mapping(mapping(triggers).get("push"))
    limited = push.keys() & {"branches", "tags"} and "branches-ignore" not in push
    if limited and all(branch == default_branch for branch in listed(push.get("branches"))):
        events.remove("push")
    return events


def _not_per_request(group: str, events: set[str]) -> str | None:
    names = set()
    for event in sorted(events):
        parts = re.split(r"\$\{\{([^{}]*)\}\}", group)
        values = [_evaluate(part, event) if odd % 2 else part for odd, part in enumerate(parts)]
        if None in values or "${{" in "".join(parts[::2]):
            return f"may differ between runs for one pull request, on {event}"
        keys = "".join(filter(None, values[1::2]))
        if _NUMBER not in keys and not (_SOURCE in keys and _BRANCH in keys):
            return f"is not keyed by the pull request on {event}"
        names.add("".join(filter(None, values)))
    return f"differs between {' and '.join(sorted(events))}" if len(names) > 1 else None


def _evaluate(expression: str, event: str) -> str | None:
    """The value of `a || b`; null if it is not the same in every run for the pull request."""
    for term in expression.lower().split("||"):
        if not (match := re.fullmatch(r"\s*(?:github|gitea)\.([\w.]+)\s*", term)):
            return None
        if match[1] in _STEADY:
            return f"<{match[1]}>"
        if value := _CONTEXTS.get(event, {}).get(match[1]):
            return value
        if match[1] not in _EMPTY_ELSEWHERE:
            return None
    return ""
