"""Gitea's `Webhooks`. Its payloads follow GitHub's, with a few names of their own."""

import hmac

from forgeonce.forges.github.webhooks import ACTIONS, decode_named
from forgeonce.forges.webhooks import Event, Headers, matches

_ACTIONS = ACTIONS | {
    "pull_request": ACTIONS["pull_request"] | {"synchronized", "label_updated", "label_cleared"},
    "pull_request_approved": {"reviewed"},
    "pull_request_rejected": {"reviewed"},
}


def is_authentic(secret: bytes, headers: Headers, body: bytes, now: float) -> bool:
    return matches(headers.get("x-gitea-signature", ""), hmac.digest(secret, body, "sha256").hex().encode())


def decode_event(headers: Headers, body: bytes) -> Event | None:
    return decode_named(headers.get("x-gitea-event", ""), body, _ACTIONS)
