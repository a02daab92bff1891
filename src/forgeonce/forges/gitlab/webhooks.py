"""GitLab's `Webhooks`."""

import base64
import hmac
import re
from functools import partial

from msgspec import Struct, field

from forgeonce.forges.webhooks import Event, Headers, Name, Number, Sender, branch_of, decode_payload, matches

_TOLERANCE = 300
"""Seconds by which a signed timestamp may be off."""


class _Kind(Struct):
    object_kind: str = ""


class _Project(Struct):
    path_with_namespace: Name
    web_url: str


class _Attributes(Struct):
    iid: Number | None = None
    action: str | None = None
    sha: Name | None = None


class _Payload(Struct):
    project: _Project
    user: Sender | None = None
    user_id: int | None = None
    object_attributes: _Attributes = field(default_factory=_Attributes)
    merge_request: _Attributes | None = None
    ref: Name = ""


def is_authentic(secret: bytes, headers: Headers, body: bytes, now: float) -> bool:
    """A secret token is sent as it is. A signing token, from GitLab 19, signs as Standard Webhooks do."""
    if matches(headers.get("x-gitlab-token", ""), secret):
        return True
    key, sent = _signing_key(secret), headers.get("webhook-timestamp", "")
    if not key or not re.fullmatch("[0-9]{1,12}", sent) or abs(now - int(sent)) > _TOLERANCE:
        return False
    message = f"{headers.get('webhook-id', '')}.{sent}.".encode("latin-1") + body
    wanted = b"v1," + base64.b64encode(hmac.digest(key, message, "sha256"))
    return any(matches(given, wanted) for given in headers.get("webhook-signature", "").split())


def _signing_key(secret: bytes) -> bytes | None:
    try:
        return base64.b64decode(secret.removeprefix(b"whsec_")) if secret.startswith(b"whsec_") else None
    except ValueError:
        return None


def decode_event(headers: Headers, body: bytes) -> Event | None:
    # The header is no guide: a system hook sends every kind as "System Hook".
    kind = decode_payload(body, _Kind).object_kind
    if kind not in ("merge_request", "note", "push", "pipeline"):
        return None
    payload = decode_payload(body, _Payload)
    event = partial(Event, payload.project.path_with_namespace, payload.project.web_url)
    sender = str(payload.user.id if payload.user else payload.user_id)
    subject, request = payload.object_attributes, payload.merge_request
    if kind == "merge_request" and subject.iid and subject.action not in ("close", "merge"):
        return event(sender=sender, number=subject.iid)
    if kind == "note" and request and request.iid and subject.action == "update":
        return event(sender=sender, number=request.iid)
    if kind == "push" and (branch := branch_of(payload.ref)):
        return event(sender=sender, branch=branch)
    if kind == "pipeline" and subject.sha:
        # Also at its start, since a new pipeline lacks the bot's status.
        # A merged-results pipeline runs on a commit that is no merge request's head.
        return event(sender=None, commit=subject.sha, number=request.iid if request else None)
    return None
