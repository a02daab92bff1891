"""Proof that a GitLab job holds a `resource_group` that belongs to its merge request.

A merge request has one source branch, which pipelines of both kinds know, so the branch serves as a key.
Its number does too, but only a merge request pipeline has it.
"""

import re

from forgeonce.ci.gitlab.pipeline_file import JobDefinition, read_job
from forgeonce.ci.job import Env, Job, Target, same_repo
from forgeonce.ci.lock_proof import Unclear, Unserialized, named_after, switched_on
from forgeonce.forges.gitlab.pipelines import Pipelines
from forgeonce.tasks import together

_BRANCH_KEYS = {"CI_COMMIT_REF_NAME", "CI_COMMIT_REF_SLUG"}
_REQUEST_KEYS = {"CI_MERGE_REQUEST_IID", "CI_MERGE_REQUEST_ID", "CI_MERGE_REQUEST_REF_PATH"}
# The proof rests on these having the values that GitLab gave them.
_RELIED_ON = _REQUEST_KEYS | {"CI_JOB_NAME", "CI_JOB_ID", "CI_COMMIT_SHA"}
# The same in every job for one merge request, while those in _PASSING may differ from job to job.
_STEADY = {
    "CI_PROJECT_ID",
    "CI_PROJECT_NAME",
    "CI_PROJECT_NAMESPACE",
    "CI_PROJECT_PATH",
    "CI_PROJECT_PATH_SLUG",
    "CI_MERGE_REQUEST_PROJECT_ID",
    "CI_MERGE_REQUEST_PROJECT_PATH",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    *_BRANCH_KEYS,
}
_JOB_NAMES = {"CI_JOB_NAME", "CI_JOB_NAME_SLUG"}
_PASSING = (
    "CI_PIPELINE_ID",
    "CI_PIPELINE_IID",
    "CI_JOB_ID",
    "CI_NODE_INDEX",
    "CI_COMMIT_SHORT_SHA",
    "CI_MERGE_REQUEST_EVENT_TYPE",
    "GITLAB_USER_ID",
    "GITLAB_USER_LOGIN",
)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}|%(\w+)%")
# GitLab runs a job with no group at all, and says nothing, if the expanded key is not of this form.
_VALID_KEY = re.compile(r"(?!/)[A-Za-z0-9_/${}. -]{1,255}(?<!/)")


async def prove(target: Target, job: Job, env: Env) -> str:
    """The evidence. Raises Unserialized or Unclear without it."""
    if not same_repo(job.repo, target.repo):
        raise Unserialized("The pipeline runs in a fork, whose groups do not hold back the target's jobs.")
    pipelines = Pipelines(target.forge, target.repo)
    try:
        key = _defined_key(await read_job(target.forge, job, env), env)
    except Unclear as unclear:
        if held := await _held_by_name(pipelines, job, target.number, env):
            return f"GitLab shows that this job holds the resource group {held}."
        raise Unclear(f"{unclear} GitLab does not show this job in a group of the merge request.") from None
    holds = await pipelines.holds(job.identity.id, key)
    if holds is None:
        return f"The job's definition, at the commit that ran, puts it in the resource group {key}."
    if not holds:
        raise Unserialized(f"GitLab shows that this job does not hold the resource group {key}.")
    return f"GitLab shows that this job holds the resource group {key}."


def _defined_key(definition: JobDefinition, env: Env) -> str:
    """The group's key in this job, if its definition gives every job of the merge request the same."""
    if switched_on(definition.apparent("interruptible")):
        raise Unserialized("The job is interruptible: a push cancels it while a write is on its way.")
    declared = definition.variables()
    if overridden := declared.keys() & _RELIED_ON:
        raise Unserialized(f"The pipeline sets {min(overridden)} itself, so its value proves nothing.")
    group = definition.certain("resource_group")
    if not isinstance(group, str):
        raise Unclear(f"The definition of the job {definition.name} names no resource_group.")

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda match: env.get(_name(match), ""), text)

    def inline(match: re.Match[str]) -> str:
        # Variables in the project's settings, or of one pipeline, outrank the file's.
        value = declared.get(_name(match))
        return value if value is not None and expand(value) == env.get(_name(match)) else match[0]

    used = {_name(match) for match in _VARIABLE.finditer(_VARIABLE.sub(inline, group))}
    steady = (_STEADY if definition.parallel else _STEADY | _JOB_NAMES) - declared.keys()
    keys = {name for name in _BRANCH_KEYS - declared.keys() if env.get(name)}
    if env.get("CI_MERGE_REQUEST_IID"):
        keys |= _REQUEST_KEYS
    else:  # These are empty here, and not in a merge request pipeline of the same branch.
        steady = {name for name in steady if not name.startswith("CI_MERGE_REQUEST_")}
    if not used & keys:
        raise Unserialized(f"The resource group {group} is not keyed by this branch or merge request.")
    if varying := used - keys - steady:
        raise Unserialized(f"The resource group {group} may differ between jobs, through {min(varying)}.")
    if not _VALID_KEY.fullmatch(key := expand(group)):
        raise Unserialized(f"GitLab ignores the resource group {key}, whose name is not valid.")
    return key


def _name(match: re.Match[str]) -> str:
    return match[1] or match[2] or match[3]


async def _held_by_name(pipelines: Pipelines, job: Job, number: int, env: Env) -> str | None:
    """With no definition to go by: a group that the job holds, whose key is the merge request's."""

    async def held(keys: list[str]) -> str | None:
        answers = await together(pipelines.holds(job.identity.id, key) for key in keys)
        return next((key for key, holds in zip(keys, answers, strict=True) if holds), None)

    # A project keeps every group that it ever had, so try the usual names first.
    suffixes = filter(None, map(env.get, ("CI_COMMIT_REF_SLUG", "CI_MERGE_REQUEST_IID")))
    usual = await held([f"forgeonce-{suffix}" for suffix in suffixes])
    if usual or not env.get("CI_MERGE_REQUEST_IID"):
        return usual
    keys = await pipelines.resource_groups()
    return await held([k for k in keys if named_after(k, number, env, steady=_STEADY, passing=_PASSING)])
