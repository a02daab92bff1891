"""GitLab's REST API v4, on gitlab.com and self-managed installations."""

from forgeonce.forges import TokenSource
from forgeonce.forges.base import Forge, Site
from forgeonce.forges.gitlab.forge import GitLab
from forgeonce.transport.client import Limits


def open_forge(site: Site, token: TokenSource, *, allow_http: bool, limits: Limits | None) -> Forge:
    return GitLab(site, token, allow_http=allow_http, limits=limits)
