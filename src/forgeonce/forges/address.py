"""From the URLs that people paste to a forge, a repository and a merge request."""

import re
from urllib.parse import unquote, urlsplit

from forgeonce.errors import ForgeonceError, InputError
from forgeonce.forges.base import Site
from forgeonce.model import ForgeKind
from forgeonce.tasks import together
from forgeonce.transport.client import Limits, Transport
from forgeonce.urls import check_url, segments

KNOWN_HOSTS: dict[str, ForgeKind] = {
    "gitlab.com": "gitlab",
    "github.com": "github",
    "gitea.com": "gitea",
    "codeberg.org": "gitea",
}
_REQUEST_PATHS: dict[ForgeKind, str] = {
    "gitlab": r"/(.+?/.+?)(?:/-)?/merge_requests/([0-9]{1,10})(?:/.*)?",
    "github": r"/([^/]+/[^/]+)/pull/([0-9]{1,10})(?:/.*)?",
    "gitea": r"/(.+/[^/]+)/pulls/([0-9]{1,10})(?:/.*)?",
}
_API_PATH = re.compile(r"/api/(?:v[134]|graphql)$")
_GITHUB_CLOUD = re.compile(r"(?:api\.|www\.)?(github\.com|[^.]+\.ghe\.com)(?::443)?")
"""GitHub's hosted sites have their API on a host of its own, and nothing under a sub-path."""


def site_at(address: str, kind: ForgeKind | None = None) -> Site:
    """The site at any spelling of its address, or of its API's. A well-known host tells the `kind`.

    Whether a token may go there is for `check_url` to say.
    """
    url = address.strip().rstrip("/")
    if parts := re.fullmatch(r"([A-Za-z]+://[^/?#@]*)((?:/[^?#]*)?)(?:[?#].*)?", url):
        origin, path = parts[1].lower(), parts[2].rstrip("/")
        scheme, _, host = origin.partition("://")
        if (cloud := _GITHUB_CLOUD.fullmatch(host)) and kind in (None, "github"):
            return Site("github", f"{scheme}://{cloud[1]}")
        url, kind = origin + _API_PATH.sub("", path), kind or KNOWN_HOSTS.get(host)
    if not kind:
        raise InputError("usage", f"{url} does not tell the kind of forge. Pass --forge.")
    return Site(kind, url)


async def locate_request(
    url: str, *, kind: ForgeKind | None = None, root: str | None = None, allow_http: bool = False
) -> tuple[Site, str, int]:
    """The site, repository and number in a merge request's URL. Its form tells the kind of forge."""
    check_url(url, allow_http=allow_http)
    parts = urlsplit(url)
    for candidate, pattern in _REQUEST_PATHS.items():
        if kind in (None, candidate) and (match := re.fullmatch(pattern, parts.path)):
            repository = f"{parts.scheme}://{parts.netloc}/{match[1]}"
            site, repo = await locate_repository(repository, kind=candidate, root=root, allow_http=allow_http)
            return site, repo, int(match[2])
    raise InputError(
        "bad_url",
        f"{url!r} is not the URL of a {kind or 'merge or pull'} request. It should end in "
        "/-/merge_requests/N (GitLab), /pull/N (GitHub) or /pulls/N (Gitea).",
    )


def split_repository(url: str, *, allow_http: bool = False) -> tuple[str, list[str]]:
    """The origin of a repository's URL, and the names in its path."""
    check_url(url, allow_http=allow_http)
    parts = urlsplit(url)
    names = [unquote(name) for name in parts.path.strip("/").removesuffix(".git").split("/")]
    if len(names) < 2 or any(name in ("", ".", "..") or "/" in name for name in names):
        raise InputError("bad_url", f"{url!r} does not name a repository as OWNER/NAME.")
    return f"{parts.scheme}://{parts.netloc}", names


async def locate_repository(
    url: str, *, kind: ForgeKind, root: str | None = None, allow_http: bool = False
) -> tuple[Site, str]:
    """The site and path in a repository's URL. `root` is the site's own URL, where that is known."""
    origin, names = split_repository(url, allow_http=allow_http)
    roots = [f"{origin}/{segments('/'.join(names[:depth]))}".rstrip("/") for depth in range(len(names) - 1)]
    if root and root.rstrip("/") in roots:
        depth = roots.index(root.rstrip("/"))
    elif kind != "gitlab" or len(roots) == 1:
        depth = len(roots) - 1
    elif urlsplit(origin).hostname in KNOWN_HOSTS:
        depth = 0
    else:
        depth = await _gitlab_depth(origin, roots, allow_http)
    return Site(kind, roots[depth]), "/".join(names[depth:])


async def _gitlab_depth(origin: str, roots: list[str], allow_http: bool) -> int:
    """A sub-path and a subgroup look alike, so find the API. Without the token: others may share the host."""
    async with Transport(origin, allow_http=allow_http, limits=Limits(request=15)) as transport:

        async def answers(root: str) -> bool:
            try:
                reply = await transport.read(f"{root}/api/v4/version", accept=(401,))
            except ForgeonceError:
                return False
            return reply.headers.get("content-type", "").startswith("application/json")

        found = await together(answers(root) for root in roots)
    return found.index(True) if True in found else 0
