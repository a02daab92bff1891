"""Gitea's addresses and token variables, and the way in to its adapter."""

from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.spec import Connection, Spec


def _open(connection: Connection) -> HttpForge:
    from forgeonce.forges.gitea.forge import Gitea

    return Gitea(connection)


SPEC = Spec(
    kind="gitea",
    title="Gitea",
    aliases=("forgejo",),
    open=_open,
    token_variables=("GITEA_TOKEN", "REVIEWDOG_GITEA_API_TOKEN"),
    address_variable="GITEA_ADDRESS",
    hosts=("gitea.com", "codeberg.org"),
    api_paths=("/api/v1",),
    request_path=r"/(.+/[^/]+)/pulls/([0-9]{1,10})(?:/.*)?",
    request_ending="/pulls/N",
    require_status_advice="Add it to the status checks of the target branch's protection rule",
    codeowners="forgeonce.forges.codeowners.expressions",
    codeowners_paths=("CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"),
    webhooks="forgeonce.forges.gitea.webhooks",
)
