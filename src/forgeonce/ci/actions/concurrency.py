"""Proof that a job of GitHub or Gitea Actions holds a `concurrency` group of its own pull request.

The group's name is worked out in symbols, once for each event that can lead to the pull request. So
`ci-${{ github.event.number }}` is `ci-<number>` on pull_request, but a bare `ci-` on issue_comment. Every
event must give the same name, and that name must tell pull requests apart.
"""

import re

from forgeonce.ci.actions import GITEA
from forgeonce.ci.job import Env, Job, Target
from forgeonce.ci.lock_proof import (
    Definition,
    Unclear,
    Unserialized,
    listed,
    mapping,
    named_after,
    read_definition,
    switched_on,
)
from forgeonce.forges.github.pipelines import Group, Member, concurrency_groups
from forgeonce.forges.protocols import Directory, Forge, needs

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
_STEADY_VARIABLES = [f"GITHUB_{name.upper()}" for name in _STEADY]
_PASSING = ("GITHUB_RUN_ID", "GITHUB_RUN_NUMBER", "GITHUB_RUN_ATTEMPT", "GITHUB_EVENT_NAME", "GITHUB_ACTOR")


async def prove(target: Target, job: Job, env: Env) -> str:
    """The evidence. Raises Unserialized or Unclear without it."""
    forge, groups = target.forge, None
    if job.system is GITEA:
        _check_gitea((await needs(Directory, forge).access(target.repo)).version or "", env)
    elif job.identity.run:
        groups = await concurrency_groups(forge, job.repo, job.identity.run)
    workflow: Definition = {}
    unclear = None
    try:
        workflow = await _workflow(forge, job, env)
        group = _defined_group(workflow, job)
    except Unclear as doubt:
        unclear = doubt
    for shown in groups or ():
        held, name = _holds(shown, job, workflow), shown.group_name
        if held and named_after(name, target.number, env, steady=_STEADY_VARIABLES, passing=_PASSING):
            return f"GitHub shows that this job holds the concurrency group {name}."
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


def _holds(group: Group, job: Job, workflow: Definition) -> bool:
    """Whether GitHub shows the job as the holder.

    The whole run's lease does not part a matrix's jobs, so it counts only for a job seen to have none.
    """
    run, own = job.identity.run, job.identity.name
    definition = _own_definition(workflow, job)

    def is_this_job(member: Member) -> bool:
        if member.job_id is None:
            return bool(definition) and not _may_have_matrix(definition)
        # A called workflow's job is named `caller / job`.
        return member.job_name is not None and member.job_name.split(" / ")[-1] == own

    holders = (m for m in group.group_members if m.status == "in_progress" and str(m.run_id) == run)
    return any(map(is_this_job, holders))


def _own_definition(workflow: Definition, job: Job) -> Definition:
    """Empty if it cannot be told: a job of a called workflow may have the same id as one of the caller's."""
    jobs = mapping(workflow.get("jobs"))
    calls_another = any("uses" in mapping(each) for each in jobs.values())
    return {} if calls_another else mapping(jobs.get(job.identity.name))


def _may_have_matrix(definition: Definition) -> bool:
    strategy = definition.get("strategy")
    return "matrix" in mapping(strategy) or isinstance(strategy, str)  # Text is an expression.


async def _workflow(forge: Forge, job: Job, env: Env) -> Definition:
    place, sha = env.get("GITHUB_WORKFLOW_REF", "").partition("@")[0], env.get("GITHUB_WORKFLOW_SHA")
    if not (sha and place.startswith(f"{job.repo}/")):
        raise Unclear("GITHUB_WORKFLOW_REF and GITHUB_WORKFLOW_SHA name no workflow in this repository.")
    return await read_definition(forge, job.repo, sha, place.removeprefix(f"{job.repo}/"))


def _defined_group(workflow: Definition, job: Job) -> str:
    """The job's own group, or else the workflow's, if it belongs to the pull request."""
    own = mapping(mapping(workflow.get("jobs")).get(job.identity.name))
    settings = [section.get("concurrency") for section in (own, workflow)]
    if any(switched_on(mapping(setting).get("cancel-in-progress")) for setting in settings):
        raise Unserialized("With cancel-in-progress, a push kills this job while a write is on its way.")
    if not _own_definition(workflow, job):
        raise Unclear("This job may be defined in a called workflow, and the forge shows no group for it.")
    events = {job.event, *_events(workflow.get("on"), job.default_branch)}
    doubt: Exception = Unclear("The workflow puts this job in no concurrency group.")
    for setting, whole_run in zip(settings, (False, True), strict=True):
        group = mapping(setting).get("group", setting)
        if not isinstance(group, str):
            continue
        if whole_run and _may_have_matrix(own):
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
    """Why the group does not belong to the pull request; null if it does."""
    parts = re.split(r"\$\{\{([^{}]*)\}\}", group)
    texts, expressions = parts[::2], parts[1::2]
    names = set()
    for event in sorted(events):
        values = [_evaluate(expression, event) for expression in expressions]
        if None in values or "${{" in "".join(texts):
            return f"may differ between runs for one pull request, on {event}"
        keys = "".join(filter(None, values))
        if _NUMBER not in keys and not (_SOURCE in keys and _BRANCH in keys):
            return f"is not keyed by the pull request on {event}"
        names.add("".join(f"{text}{value}" for text, value in zip(texts, [*values, ""], strict=True)))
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
