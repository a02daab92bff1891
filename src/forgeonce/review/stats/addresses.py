"""From the URLs of repositories and of their owners to one forge and the paths on it."""

from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from forgeonce.errors import ForgeonceError, InputError, UnverifiedError
from forgeonce.forges.address import site_at
from forgeonce.forges.records import Site
from forgeonce.forges.registry import SPECS, kind_of_host, spec_of
from forgeonce.tasks import together
from forgeonce.transport.client import Transport
from forgeonce.transport.outcomes import Limits
from forgeonce.urls import check_url

_OWNER_PAGES = ("groups", "orgs")
"""No owner can have these names, which forges put in front of one."""


async def find_site(url: str, kind: str | None, root: str | None, *, allow_http: bool) -> Site:
    """`root` is the site's own URL, where that is known."""
    check_url(url, allow_http=allow_http)
    origin, names = _split(url)
    if kind_of_host(urlsplit(origin).hostname or ""):
        return site_at(origin, kind)
    roots = ["/".join([origin, *names[:depth]]) for depth in range(max(len(names), 1))]
    if root and root.rstrip("/") in roots:
        roots = [root.rstrip("/")]
    if kind and len(roots) == 1:
        return Site(kind, roots[0])
    specs = [spec_of(kind)] if kind else SPECS
    candidates = [Site(spec.kind, root) for root in roots for spec in specs]
    # A sub-path and an owner look alike, so find the API. Without the token: others may share the host.
    async with Transport(origin, allow_http=allow_http, limits=Limits(request=15, attempts=1)) as transport:
        answers = await together(_asks_for_a_token(transport, site) for site in candidates)
    if True in answers:
        return candidates[answers.index(True)]
    if not kind:
        hint = "Pass --forge." if False in answers else "Check the address, or pass --forge."
        raise InputError("usage", f"{roots[0]} did not answer as any known kind of forge. {hint}")
    return Site(kind, roots[0])


def path_on(site: Site, url: str, *, allow_http: bool) -> str:
    """The repository or owner that a URL names."""
    check_url(url, allow_http=allow_http)
    (origin, names), (own_origin, root) = _split(url), _split(site.url)
    if site_at(origin, site.kind).url != own_origin or names[: len(root)] != root:
        advice = "For several forges, name the token of each with --token-for FORGE_URL=VARIABLE."
        raise InputError("usage", f"{url} is not on {site.url}. {advice}")
    path = list(map(unquote, names[len(root) :]))
    if path and path[0] in _OWNER_PAGES:
        path = path[1:] if has_subgroups(site) else path[1:2]
    too_long = len(path) > 2 and not has_subgroups(site)
    if not path or too_long or any(name in ("", ".", "..") or "/" in name for name in path):
        raise InputError("bad_url", f"{url!r} does not name a repository as OWNER/NAME, or an owner.")
    return "/".join(path)


def plain_address(url: str) -> str:
    """A URL in the spelling by which it is compared with another."""
    origin, names = _split(url)
    return "/".join([origin, *names])


def has_subgroups(site: Site) -> bool:
    return spec_of(site.kind).root_probe is not None


def _split(url: str) -> tuple[str, Sequence[str]]:
    parts = urlsplit(url)
    path = parts.path.partition("/-/")[0].strip("/").removesuffix(".git")
    return f"{parts.scheme}://{parts.netloc.lower()}", path.split("/") if path else []


async def _asks_for_a_token(transport: Transport, site: Site) -> bool | None:
    """Every forge's API refuses `/user` to a stranger, in JSON. Null if there was no answer."""
    try:
        reply = await transport.read(f"{site.url}{spec_of(site.kind).api_paths[0]}/user", accept=(401, 403))
    except ForgeonceError as error:
        return None if isinstance(error, UnverifiedError) else False
    return reply.status != 200 and reply.headers.get("content-type", "").startswith("application/json")
