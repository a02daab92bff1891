"""GitLab's addresses and token variables, and the way in to its adapter."""

from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.spec import Connection, Spec


def _open(connection: Connection) -> HttpForge:
    from forgeonce.forges.gitlab.forge import GitLab

    return GitLab(connection)


SPEC = Spec(
    kind="gitlab",
    title="GitLab",
    open=_open,
    token_variables=("GITLAB_TOKEN", "REVIEWDOG_GITLAB_API_TOKEN"),
    address_variable="GITLAB_API",
    default_url="https://gitlab.com",
    hosts=("gitlab.com",),
    api_paths=("/api/v4", "/api/graphql"),
    request_path=r"/(.+?/.+?)(?:/-)?/merge_requests/([0-9]{1,10})(?:/.*)?",
    request_ending="/-/merge_requests/N",
    first_push_advice=", which on GitLab takes the Maintainer role unless the group lets Developers do it",
    root_probe="/api/v4/version",
    require_status_advice='Turn on "Pipelines must succeed" in the merge request settings',
    codeowners="forgeonce.forges.codeowners.sections",
    codeowners_paths=("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"),
    webhooks="forgeonce.forges.gitlab.webhooks",
    status_per_pipeline=True,
)
