"""Gitea and Forgejo, through their REST API.

"Shown by" names a test in tests/forges that runs on a real Gitea.
"""

from forgeonce.forges import TokenSource
from forgeonce.forges.base import Forge, Site
from forgeonce.forges.gitea.forge import Gitea
from forgeonce.transport.client import Limits


def open_forge(site: Site, token: TokenSource, *, allow_http: bool, limits: Limits | None) -> Forge:
    return Gitea(site, token, allow_http=allow_http, limits=limits)
