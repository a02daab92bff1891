"""GitLab CI: merge request, merged-results, merge-train and branch pipelines."""

from msgspec import Struct

from forgeonce.ci.job import Env, Job, number_in, site_of
from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.records import JobIdentity
from forgeonce.forges.tokens import TOKEN_VARIABLES
from forgeonce.urls import segment


def detect(env: Env) -> Job | None:
    if not env.get("GITLAB_CI"):
        return None
    project = env.get("CI_PROJECT_PATH", "")
    commit = env.get("CI_COMMIT_SHA") or None
    # Empty in a plain merge request pipeline, which runs on the head itself.
    head = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or commit
    if number := number_in(env.get("CI_MERGE_REQUEST_IID")):
        requests = [(env.get("CI_MERGE_REQUEST_PROJECT_PATH") or project, number)]
    else:
        references = (text.rpartition("!") for text in env.get("CI_OPEN_MERGE_REQUESTS", "").split(","))
        requests = [(repo.strip(), iid) for repo, _, text in references if (iid := number_in(text))]
    source = env.get("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH") or project
    return Job(
        system="gitlab",
        event=env.get("CI_PIPELINE_SOURCE", ""),
        identity=JobIdentity(
            name=env.get("CI_JOB_NAME", ""),
            id=env.get("CI_JOB_ID", ""),
            run=env.get("CI_PIPELINE_ID", ""),
            url=env.get("CI_PIPELINE_URL", ""),
        ),
        site=site_of("gitlab", env, *map(env.get, ("GITLAB_API", "CI_API_V4_URL", "CI_SERVER_URL"))),
        repo=project,
        requests=tuple(requests),
        branch=None if requests else _branch_to_ask_about(env),
        sha=head,
        merge_sha=commit if commit != head else None,
        default_branch=env.get("CI_DEFAULT_BRANCH"),
        fork=bool(source) and any(repo != source for repo, _ in requests),
    )


def _branch_to_ask_about(env: Env) -> str | None:
    """A merge request is often opened just after the push, when the job's variables are already fixed."""
    branch = env.get("CI_COMMIT_BRANCH")
    has_token = any(env.get(name, "").strip() for name in TOKEN_VARIABLES["gitlab"])
    return branch if branch and branch != env.get("CI_DEFAULT_BRANCH") and has_token else None


class Configuration(Struct, frozen=True):
    """Where a project keeps the definition of its pipelines."""

    path: str
    project: str | None = None
    """Null for the commit under test."""
    ref: str | None = None

    @property
    def remote(self) -> bool:
        return self.path.startswith(("http://", "https://"))


class _Project(Struct):
    ci_config_path: str | None = None


async def configuration(forge: HttpForge, project: str) -> Configuration:
    """Asks the forge, since a pipeline can set CI_CONFIG_PATH to anything."""
    setting = (await forge.transport.get(f"projects/{segment(project)}", _Project)).ci_config_path
    whole = Configuration(setting or ".gitlab-ci.yml")
    if whole.remote or "@" not in whole.path:
        return whole
    path, _, place = whole.path.partition("@")
    other, _, ref = place.partition(":")
    return Configuration(path, other, ref or None)
