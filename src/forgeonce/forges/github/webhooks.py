"""GitHub's `Webhooks`."""

import hmac
from collections.abc import Mapping, Set
from functools import partial
from urllib.parse import parse_qs

from msgspec import Struct

from forgeonce.forges.webhooks import Event, Headers, Name, Number, Sender, branch_of, decode_payload, matches

_CHANGES = {"opened", "reopened", "synchronize", "edited", "ready_for_review", "converted_to_draft"}
_REVIEWERS = {"review_requested", "review_request_removed"}  # Either can end a request for changes.
ACTIONS = {
    "pull_request": _CHANGES | _REVIEWERS | {"labeled", "unlabeled"},
    "pull_request_review": {"submitted", "dismissed"},
    "pull_request_review_thread": {"resolved", "unresolved"},
    # Any writer can edit or delete the bot's comments.
    "pull_request_review_comment": {"edited", "deleted"},
    "issue_comment": {"edited", "deleted"},
}
"""By the name of an event on a pull request: its actions that call for a run."""


class _Repository(Struct):
    full_name: Name
    html_url: str


class _Pull(Struct):
    number: Number


class _Issue(_Pull):
    pull_request: dict[str, object] | None = None


class _Check(Struct):
    head_sha: Name


class _Payload(Struct):
    repository: _Repository
    sender: Sender | None = None
    action: str = ""
    pull_request: _Pull | None = None
    issue: _Issue | None = None
    check_suite: _Check | None = None
    check_run: _Check | None = None
    ref: Name = ""
    sha: Name = ""
    state: str = ""
    context: str | None = None


def is_authentic(secret: bytes, headers: Headers, body: bytes, now: float) -> bool:
    digest = hmac.digest(secret, body, "sha256").hex()
    return matches(headers.get("x-hub-signature-256", ""), f"sha256={digest}".encode())


def decode_event(headers: Headers, body: bytes) -> Event | None:
    return decode_named(headers.get("x-github-event", ""), body, ACTIONS)


def decode_named(name: str, body: bytes, actions: Mapping[str, Set[str]]) -> Event | None:
    if name not in actions and name not in ("push", "status", "check_suite", "check_run"):
        return None
    if body.startswith(b"payload="):  # The form encoding, which is GitHub's default.
        body = parse_qs(body.decode("latin-1"), encoding="latin-1").get("payload", [""])[0].encode("latin-1")
    payload = decode_payload(body, _Payload)
    event = partial(Event, payload.repository.full_name, payload.repository.html_url)
    sender = str(payload.sender.id) if payload.sender else None
    issue, check = payload.issue, payload.check_suite or payload.check_run
    pull = payload.pull_request or (issue if issue and issue.pull_request is not None else None)
    if pull and payload.action in actions.get(name, ()):
        return event(sender=sender, number=pull.number)
    if name == "push" and (branch := branch_of(payload.ref)):
        return event(sender=sender, branch=branch)
    if name == "status" and payload.state != "pending" and payload.sha:
        return event(sender=None, commit=payload.sha, check=payload.context)
    if check and payload.action == "completed":
        return event(sender=None, commit=check.head_sha)
    return None
