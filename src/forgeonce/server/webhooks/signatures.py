"""Whether a delivery comes from the forge. Only raw bytes are looked at, and compared in constant time."""

import base64
import hmac
import re
from collections.abc import Mapping

_TOLERANCE = 300
"""Seconds by which a signed timestamp may be off."""


def is_authentic(kind: str, secret: str, headers: Mapping[str, str], body: bytes, now: float) -> bool:
    """`headers` have lower-case names, and values that were decoded as Latin-1."""
    key = secret.encode(errors="surrogateescape")
    if kind == "gitlab":
        return _same(headers.get("x-gitlab-token", ""), key) or _signed_by_gitlab(key, headers, body, now)
    digest = hmac.digest(key, body, "sha256").hex().encode()
    if kind == "gitea":
        return _same(headers.get("x-gitea-signature", ""), digest)
    return _same(headers.get("x-hub-signature-256", ""), b"sha256=" + digest)


def is_bearer(token: str, headers: Mapping[str, str]) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and _same(given.strip(), token.encode(errors="surrogateescape"))


def _signed_by_gitlab(secret: bytes, headers: Mapping[str, str], body: bytes, now: float) -> bool:
    """The Standard Webhooks scheme, for the signing tokens of GitLab 19."""
    sent = headers.get("webhook-timestamp", "")
    if not re.fullmatch("[0-9]{1,12}", sent) or abs(now - int(sent)) > _TOLERANCE:
        return False
    try:
        key = secret.startswith(b"whsec_") and base64.b64decode(secret.removeprefix(b"whsec_"))
    except ValueError:
        return False
    if not key:
        return False
    message = f"{headers.get('webhook-id', '')}.{sent}.".encode("latin-1") + body
    wanted = b"v1," + base64.b64encode(hmac.digest(key, message, "sha256"))
    return any(_same(given, wanted) for given in headers.get("webhook-signature", "").split())


def _same(given: str, wanted: bytes) -> bool:
    return hmac.compare_digest(given.encode("latin-1"), wanted)
