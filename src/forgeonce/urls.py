"""Building paths from users' text, and refusing addresses that a token must not go to."""

import ipaddress
from urllib.parse import quote, urlsplit

from forgeonce.errors import InputError


def segment(text: str | int) -> str:
    """Any text as exactly one segment of a URL's path."""
    escaped = quote(str(text), safe="", errors="surrogateescape")
    return escaped if escaped.strip(".") else escaped.replace(".", "%2E")


def segments(path: str) -> str:
    """A slash-separated name as segments of a URL's path."""
    return "/".join(map(segment, path.split("/")))


def check_url(url: str, *, allow_http: bool) -> None:
    """Refuse an address that a token must not be sent to."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError as error:
        raise InputError("bad_url", f"The address is not a valid URL: {error}.") from None
    if "@" in parts.netloc:
        raise InputError("bad_url", "The URL holds credentials. Put the token in FORGEONCE_TOKEN instead.")
    if parts.scheme not in ("http", "https") or not host or not url.isprintable() or " " in parts.netloc:
        raise InputError("bad_url", f"{url!r} is not an http(s) URL.")
    if parts.scheme == "http" and not allow_http and not is_loopback(host):
        raise InputError(
            "insecure_url", f"{host} would get the token over plain HTTP. Use https, or pass --allow-http."
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
