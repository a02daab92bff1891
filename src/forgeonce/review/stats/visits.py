"""Which token goes to which forge, and what is read there. It is all settled before any token is sent."""

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.forges.address import site_at
from forgeonce.forges.records import Site
from forgeonce.forges.tokens import forge_token
from forgeonce.review.stats.addresses import find_site, path_on, plain_address
from forgeonce.secrets import clean_token
from forgeonce.tasks import together
from forgeonce.urls import check_url


class Visit(Struct, frozen=True):
    site: Site
    paths: Sequence[str]
    token: str

    def __repr__(self) -> str:
        return f"Visit({self.site.url})"


async def on_one_forge(urls: Sequence[str], kind: str | None, token: str | None, allow_http: bool) -> Visit:
    """The usual variables do not say which host they are for, so they serve only where there is one."""
    site = await find_site(urls[0], kind, os.environ.get("FORGEONCE_FORGE_URL"), allow_http=allow_http)
    paths = [path_on(site, url, allow_http=allow_http) for url in urls]
    return Visit(site, paths, token or forge_token(site.kind, os.environ))


async def on_named_forges(
    urls: Sequence[str], kind: str | None, tokens: Mapping[str, str], allow_http: bool
) -> Sequence[Visit]:
    """`tokens` are by the forge's address. The kind never picks a token, since a host can claim any kind."""
    for url in (*urls, *tokens):
        check_url(url, allow_http=allow_http)
    by_root: dict[str, str] = {}
    for address, token in tokens.items():
        add_token(by_root, plain_address(address), clean_token(token, f"The token for {address}"))
    groups: dict[str, list[str]] = {}
    for url in urls:
        groups.setdefault(_root_of(url, by_root), []).append(url)

    async def visit(root: str) -> Visit:
        site = await find_site(groups[root][0], kind, root, allow_http=allow_http)
        if site != site_at(root, site.kind):
            raise InputError("usage", f"--token-for takes a forge's own address: {site.url}, not {root}.")
        return Visit(site, [path_on(site, url, allow_http=allow_http) for url in groups[root]], by_root[root])

    return await together(map(visit, groups))


def add_token(tokens: dict[str, str], address: str, token: str) -> None:
    if tokens.setdefault(address, token) != token:
        raise InputError("usage", f"{address} is given two tokens.")


def _root_of(url: str, tokens: Mapping[str, str]) -> str:
    """Where forges share a host, the one with the longest sub-path."""
    plain = plain_address(url)
    if plain in tokens:
        raise InputError("bad_url", f"{url!r} does not name a repository as OWNER/NAME, or an owner.")
    if root := max((root for root in tokens if plain.startswith(f"{root}/")), key=len, default=None):
        return root
    raise InputError("no_token", f"No token is named for {url}. Add --token-for FORGE_URL=VARIABLE.")
