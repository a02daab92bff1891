"""From the URLs that people paste to a forge, a repository and a merge request."""

import re
from urllib.parse import unquote, urlsplit

from forgeonce.errors import ForgeonceError, InputError
from forgeonce.forges.records import Site
from forgeonce.forges.registry import SPECS, kind_of_host, spec_of
from forgeonce.tasks import together
from forgeonce.transport.client import Transport
from forgeonce.transport.outcomes import Limits
from forgeonce.urls import check_url, segments


def site_at(address: str, kind: str | None = None) -> Site:
    """The site at any spelling of its address, or of its API's. A well-known host tells the `kind`.

    Whether a token may go there is for `check_url` to say.
    """
    url = address.strip().rstrip("/")
    if parts := re.fullmatch(r"(?P<origin>[A-Za-z]+://[^/?#@]*)(?P<path>(?:/[^?#]*)?)(?:[?#].*)?", url):
        origin, path = parts["origin"].lower(), parts["path"].rstrip("/")
        scheme, _, host = origin.partition("://")
        for spec in SPECS:
            if (hosted := spec.hosted_as(host)) and kind in (None, spec.kind):
                return Site(spec.kind, f"{scheme}://{hosted}")
        api_path = next((api for spec in SPECS for api in spec.api_paths if path.endswith(api)), "")
        url, kind = origin + path.removesuffix(api_path), kind or kind_of_host(host)
    if not kind:
        raise InputError("usage", f"{url} does not tell the kind of forge. Pass --forge.")
    return Site(kind, url)


async def locate_request(
    url: str, *, kind: str | None = None, root: str | None = None, allow_http: bool = False
) -> tuple[Site, str, int]:
    """The site, repository and number in a merge request's URL. Its form tells the kind of forge."""
    check_url(url, allow_http=allow_http)
    parts = urlsplit(url)
    for spec in SPECS:
        if kind in (None, spec.kind) and (match := re.fullmatch(spec.request_path, parts.path)):
            repository = f"{parts.scheme}://{parts.netloc}/{match[1]}"
            site, repo = await locate_repository(repository, kind=spec.kind, root=root, allow_http=allow_http)
            return site, repo, int(match[2])
    *endings, last = (f"{spec.request_ending} ({spec.title})" for spec in SPECS)
    raise InputError(
        "bad_url",
        f"{url!r} is not the URL of a {kind or 'merge or pull'} request. It should end in "
        f"{', '.join(endings)} or {last}.",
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
    url: str, *, kind: str, root: str | None = None, allow_http: bool = False
) -> tuple[Site, str]:
    """The site and path in a repository's URL. `root` is the site's own URL, where that is known."""
    origin, names = split_repository(url, allow_http=allow_http)
    roots = [f"{origin}/{segments('/'.join(names[:depth]))}".rstrip("/") for depth in range(len(names) - 1)]
    if root and root.rstrip("/") in roots:
        depth = roots.index(root.rstrip("/"))
    elif not (probe := spec_of(kind).root_probe) or len(roots) == 1:
        depth = len(roots) - 1
    elif kind_of_host(urlsplit(origin).hostname or ""):
        depth = 0
    else:
        depth = await _probe_depth(origin, roots, probe, allow_http)
    return Site(kind, roots[depth]), "/".join(names[depth:])


async def _probe_depth(origin: str, roots: list[str], probe: str, allow_http: bool) -> int:
    """A sub-path and a subgroup look alike, so find the API. Without the token: others may share the host."""
    async with Transport(origin, allow_http=allow_http, limits=Limits(request=15)) as transport:

        async def answers(root: str) -> bool:
            try:
                reply = await transport.read(root + probe, accept=(401,))
            except ForgeonceError:
                return False
            return reply.headers.get("content-type", "").startswith("application/json")

        found = await together(answers(root) for root in roots)
    return found.index(True) if True in found else 0
