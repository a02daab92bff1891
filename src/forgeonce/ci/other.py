"""Any other CI system, described by hand in the variables that reviewdog reads."""

from forgeonce.ci.job import Env, Job, number_in, site_of
from forgeonce.forges.records import Site
from forgeonce.forges.tokens import TOKEN_VARIABLES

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
_ADDRESSES: dict[str, str] = {"gitlab": "GITLAB_API", "github": "GITHUB_API", "gitea": "GITEA_ADDRESS"}
_PUBLIC = {"gitlab": "https://gitlab.com", "github": "https://github.com"}


def detect(env: Env, kind: str | None) -> Job | None:
    if all(env.get(name, "").lower() in ("", "0", "false") for name in _SIGNS):
        return None
    owner, name = env.get("CI_REPO_OWNER"), env.get("CI_REPO_NAME")
    if not (owner and name):
        problem = "This CI system is not known, and CI_REPO_OWNER and CI_REPO_NAME are not both set."
        return Job(system="other", problem=problem)
    repo, pull = f"{owner}/{name}", env.get("CI_PULL_REQUEST", "").strip()
    number = number_in(pull)
    sound = number or pull.lower() in ("", "0", "false")
    return Job(
        system="other",
        site=_site(env, kind),
        repo=repo,
        requests=((repo, number),) if number else (),
        branch=None if number else env.get("CI_BRANCH") or None,
        sha=env.get("CI_COMMIT") or None,
        problem=None if sound else f"CI_PULL_REQUEST is {pull!r}, which is not a merge request's number.",
    )


def _site(env: Env, kind: str | None) -> Site | None:
    if kind is None:
        by_address = [each for each, name in _ADDRESSES.items() if env.get(name)]
        by_token = [each for each, names in TOKEN_VARIABLES.items() if any(map(env.get, names[1:]))]
        if len(kinds := by_address or by_token) != 1:
            return None
        kind = kinds[0]
    # With no address, reviewdog's variable means the public site. Any other token may be for any site.
    in_use = next(filter(env.get, TOKEN_VARIABLES[kind]), "")
    public = _PUBLIC.get(kind) if in_use.startswith("REVIEWDOG_") else None
    return site_of(kind, env, env.get(_ADDRESSES[kind]), public)
