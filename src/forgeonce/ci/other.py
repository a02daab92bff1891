"""Any other CI system, described by hand in the variables that reviewdog reads."""

from forgeonce.ci.job import Env, Job, RequestId, System, number_in, site_of
from forgeonce.forges.records import Site
from forgeonce.forges.registry import SPECS, spec_of
from forgeonce.forges.tokens import TOKEN_VARIABLES

SYSTEM = System(name="other")

# Several systems do not set CI, and a job that goes unnoticed would be trusted to merge.
_SIGNS = (
    "CI",
    "CI_REPO_NAME",
    "JENKINS_URL",
    "BUILD_NUMBER",
    "TF_BUILD",
    "TEAMCITY_VERSION",
    "CODEBUILD_BUILD_ID",
    "GO_PIPELINE_NAME",
    "bamboo_buildKey",
)


def detect(env: Env, kind: str | None) -> Job | None:
    if all(env.get(name, "").lower() in ("", "0", "false") for name in _SIGNS):
        return None
    owner, name = env.get("CI_REPO_OWNER"), env.get("CI_REPO_NAME")
    if not (owner and name):
        problem = "This CI system is not known, and CI_REPO_OWNER and CI_REPO_NAME are not both set."
        return Job(system=SYSTEM, problem=problem)
    repo, pull = f"{owner}/{name}", env.get("CI_PULL_REQUEST", "").strip()
    number = number_in(pull)
    sound = number or pull.lower() in ("", "0", "false")
    return Job(
        system=SYSTEM,
        site=_site(env, kind),
        repo=repo,
        requests=(RequestId(repo, number),) if number else (),
        branch=None if number else env.get("CI_BRANCH") or None,
        sha=env.get("CI_COMMIT") or None,
        problem=None if sound else f"CI_PULL_REQUEST is {pull!r}, which is not a merge request's number.",
    )


def _site(env: Env, kind: str | None) -> Site | None:
    if kind is None:
        by_address = [spec.kind for spec in SPECS if env.get(spec.address_variable)]
        by_token = [spec.kind for spec in SPECS if any(map(env.get, spec.token_variables))]
        if len(kinds := by_address or by_token) != 1:
            return None
        kind = kinds[0]
    spec = spec_of(kind)
    # With no address, reviewdog's variable means the public site. Any other token may be for any site.
    in_use = next(filter(env.get, TOKEN_VARIABLES[kind]), "")
    public = spec.default_url if in_use.startswith("REVIEWDOG_") else None
    return site_of(kind, env, env.get(spec.address_variable), public)
