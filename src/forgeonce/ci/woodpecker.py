"""Woodpecker, in front of any forge."""

from forgeonce.ci.job import Env, Job, RequestId, System, number_in, site_of
from forgeonce.forges.records import JobIdentity
from forgeonce.forges.registry import SPECS


def _detect(env: Env) -> Job | None:
    if "woodpecker" not in (env.get("CI"), env.get("CI_SYSTEM_NAME")):
        return None
    kind = next((spec.kind for spec in SPECS if env.get("CI_FORGE_TYPE") in (spec.kind, *spec.aliases)), None)
    repo, event = env.get("CI_REPO", ""), env.get("CI_PIPELINE_EVENT", "")
    number = number_in(env.get("CI_COMMIT_PULL_REQUEST"))
    branch, default = env.get("CI_COMMIT_BRANCH"), env.get("CI_REPO_DEFAULT_BRANCH")
    return Job(
        system=SYSTEM,
        event=event,
        identity=JobIdentity(
            name=env.get("CI_WORKFLOW_NAME", ""),
            run=env.get("CI_PIPELINE_NUMBER", ""),
            url=env.get("CI_PIPELINE_URL", ""),
        ),
        site=site_of(kind, env, env.get("CI_FORGE_URL")) if kind else None,
        repo=repo,
        requests=(RequestId(repo, number),) if number else (),
        branch=branch if event in ("push", "manual") and branch != default else None,
        sha=env.get("CI_COMMIT_SHA"),
        default_branch=default,
        target_branch=env.get("CI_COMMIT_TARGET_BRANCH"),
    )


SYSTEM = System(name="woodpecker", detect=_detect)
