"""GitHub's addresses and token variables, and the way in to its adapter."""

import re

from forgeonce.forges.protocols import HttpForge
from forgeonce.forges.spec import Accounts, Connection, ServerContext, Spec


def _open(connection: Connection) -> HttpForge:
    from forgeonce.forges.github.forge import GitHub

    return GitHub(connection)


def _app(context: ServerContext) -> Accounts | None:
    if not any(name.startswith("FORGEONCE_GITHUB_APP_") and value for name, value in context.env.items()):
        return None
    from forgeonce.forges.github.app import App

    return App(context)


def _hosted_as(host: str) -> str | None:
    """github.com and Enterprise Cloud have their API on a host of its own, and nothing under a sub-path."""
    found = re.fullmatch(r"(?:api\.|www\.)?(github\.com|[^.]+\.ghe\.com)(?::443)?", host)
    return found[1] if found else None


SPEC = Spec(
    kind="github",
    title="GitHub",
    open=_open,
    token_variables=("GITHUB_TOKEN", "REVIEWDOG_GITHUB_API_TOKEN"),
    other_token_variables=("GH_TOKEN",),
    address_variable="GITHUB_API",
    default_url="https://github.com",
    hosts=("github.com",),
    hosted_as=_hosted_as,
    api_paths=("/api/v3", "/api/graphql"),
    request_path=r"/([^/]+/[^/]+)/pull/([0-9]{1,10})(?:/.*)?",
    request_ending="/pull/N",
    require_status_advice="Add it to the required status checks of the target branch",
    codeowners="forgeonce.forges.codeowners.last_match",
    codeowners_paths=(".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"),
    webhooks="forgeonce.forges.github.webhooks",
    app=_app,
    sweeps_back_off=True,
)
