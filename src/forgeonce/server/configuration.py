"""What the operator chose. Nothing here needs the `server` extra."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from wcmatch import glob

from forgeonce.errors import InputError
from forgeonce.forges.address import site_at
from forgeonce.forges.records import Site
from forgeonce.forges.registry import spec_of
from forgeonce.server.permits import Permits
from forgeonce.urls import check_url

SWEEP_INTERVAL = 300
SWEEP_INTERVAL_PER_REPO = 6
"""A sweep reads about twice per repository, so this keeps sweeps near 1,200 requests an hour at any size."""

_LOOPBACK = "127.0.0.1"
_GLOB = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX
# Whatever could make a URL lead elsewhere than a glob reads it: dot segments, escapes, queries.
_PLAIN_URL = re.compile(r"(?!.*/\.\.?(?:/|$))[\w.:/@~+-]+", re.ASCII)
_PATH = re.compile(r"[\w.+-]{1,255}(?:/[\w.+-]{1,255}){1,21}", re.ASCII)
_PATTERN = re.compile(r"\*\*|(?!!)[^/:\s]+(?:/[^/:\s]+)+")


class AllowList:
    """Repositories, by globs in any case. `*` stays within a name, and `**` crosses subgroups."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.patterns = tuple(patterns)
        globs = [pattern for pattern in patterns if glob.is_magic(pattern, flags=_GLOB)]
        for pattern in patterns:
            if not (_PATTERN.fullmatch(pattern) if pattern in globs else _is_path(pattern)):
                raise InputError(
                    "usage", f"--repo takes OWNER/NAME or a glob such as 'acme/*', not {pattern!r}."
                )
        self.named = tuple(pattern for pattern in patterns if pattern not in globs)
        self.has_globs = bool(globs)
        self._matcher = glob.compile(self.patterns, flags=_GLOB | glob.IGNORECASE)

    def __contains__(self, repo: str) -> bool:
        return _is_path(repo) and self._matcher.match(repo)


def allows_template(patterns: Sequence[str], url: str) -> bool:
    return bool(_PLAIN_URL.fullmatch(url)) and glob.globmatch(url, patterns, flags=_GLOB)


def _is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text)) and not {".", ".."} & set(text.split("/"))


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `serve`, which takes its defaults from here."""

    site: Site
    public_host: str
    """The host in the forge's own links, which deliveries must name."""
    repos: AllowList
    templates: tuple[str, ...] = ()
    trusted_templates: tuple[str, ...] = ()
    permits: Permits = field(default_factory=Permits)
    listen: tuple[str, int] = (_LOOPBACK, 8080)
    """The host and the port, as `socket` takes them."""
    state: Path = Path(".forgeonce")
    channel: str = "forgeonce-serve"
    merge: bool = False
    policy_from: str | None = None
    facts_from: tuple[str, ...] = ()
    workers: int = 8
    queue_size: int = 10_000
    sweep_interval: float | None = None
    retry_pause: float = 5
    allow_http: bool = False
    verbose: bool = False

    def __post_init__(self) -> None:
        for flag, seconds in (("sweep-interval", self.sweep_interval), ("retry-pause", self.retry_pause)):
            if seconds is not None and not 0 < seconds < math.inf:
                raise InputError("usage", f"--{flag} takes a number of seconds above 0.")


def locate_site(kind: str | None, url: str | None, *, allow_http: bool) -> Site:
    """The forge, from either flag where the other follows from it."""
    url = url or (spec_of(kind).default_url if kind else None)
    if not url:
        raise InputError("usage", "Name the forge with --forge-url, such as https://git.example.com.")
    check_url(url.strip(), allow_http=allow_http)
    return site_at(url, kind)


def host_of(url: str) -> str:
    """Empty for anything that is not a URL."""
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def listen_address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:(?:\[(?P<ipv6>[^]]+)\]|(?P<host>[^:]*)):)?(?P<port>[0-9]{1,5})", text)
    if not found or int(found["port"]) > 65535:
        raise InputError("usage", f"--listen takes HOST:PORT, [IPV6]:PORT or PORT, not {text!r}.")
    return found["ipv6"] or found["host"] or _LOOPBACK, int(found["port"])


def webhook_secret(env: Mapping[str, str]) -> str:
    if secret := env.get("FORGEONCE_WEBHOOK_SECRET", "").strip():
        return secret
    raise InputError(
        "no_webhook_secret",
        "Set FORGEONCE_WEBHOOK_SECRET to the webhook's secret. `openssl rand -hex 32` makes a good one.",
    )
