"""GitHub: github.com, Enterprise Cloud on ghe.com, and Enterprise Server."""

from forgeonce.forges import TokenSource
from forgeonce.forges.base import Forge, Site
from forgeonce.forges.github.api import Api
from forgeonce.forges.github.forge import GitHub
from forgeonce.transport.client import Limits


def open_forge(site: Site, token: TokenSource, *, allow_http: bool, limits: Limits | None) -> Forge:
    return GitHub(site, Api(site, token, allow_http=allow_http, limits=limits))
