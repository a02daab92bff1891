"""From a delivery to where to look. A payload is never evidence: runs read everything from the forge."""

from collections.abc import Mapping
from typing import Annotated, TypeVar
from urllib.parse import parse_qs

import msgspec
from msgspec import Meta, Struct

from forgeonce.errors import InputError

T = TypeVar("T")
_Number = Annotated[int, Meta(ge=1, lt=2**53)]
_Name = Annotated[str, Meta(max_length=1024)]


class Event(Struct, frozen=True):
    """Names a merge request, a branch, or a commit and perhaps its merge request."""

    repo: str
    url: str
    """The repository's page, which shows what forge sent this."""
    sender: str | None
    number: int | None = None
    """Something happened to this merge request."""
    branch: str | None = None
    """This branch was pushed to, so the policy of merge requests into it may have changed."""
    commit: str | None = None
    """A check on this commit ended, so its merge request may have become mergeable. A failure counts too:
    a suite or a pipeline can fail on a check that the policy ignores."""
    check: str | None = None
    """The name of that check, if it is a commit status."""


def decode_event(kind: str, headers: Mapping[str, str], body: bytes) -> Event | None:
    """Null for an event that can change no review. Raises InputError for a body that is not the forge's."""
    if kind == "gitlab":
        return _gitlab(body)
    if body.startswith(b"payload="):  # The form encoding, which is GitHub's default.
        body = parse_qs(body.decode("latin-1"), encoding="latin-1").get("payload", [""])[0].encode("latin-1")
    return _hub(headers.get(f"x-{kind}-event", ""), body)


def _decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError("bad_payload", f"The body is not this forge's JSON payload: {error}.") from None


def _branch(ref: str) -> str | None:
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None


class _User(Struct):
    id: int


# Gitea's payloads follow GitHub's, with a few names of their own.

_CHANGES = {"opened", "reopened", "synchronize", "edited", "ready_for_review", "converted_to_draft"}
_LABELS = {"labeled", "unlabeled", "label_updated", "label_cleared"}
_REVIEWERS = {"review_requested", "review_request_removed"}  # Either can end a request for changes.
_ACTIONS = {
    "pull_request": _CHANGES | _LABELS | _REVIEWERS | {"synchronized"},
    "pull_request_review": {"submitted", "dismissed"},
    "pull_request_approved": {"reviewed"},
    "pull_request_rejected": {"reviewed"},
    "pull_request_review_thread": {"resolved", "unresolved"},
    # Any writer can edit or delete the bot's comments.
    "pull_request_review_comment": {"edited", "deleted"},
    "issue_comment": {"edited", "deleted"},
}


class _Repository(Struct):
    full_name: _Name
    html_url: str


class _Pull(Struct):
    number: _Number


class _Issue(_Pull):
    pull_request: dict[str, object] | None = None


class _Check(Struct):
    head_sha: _Name


class _HubPayload(Struct):
    repository: _Repository
    sender: _User | None = None
    action: str = ""
    pull_request: _Pull | None = None
    issue: _Issue | None = None
    check_suite: _Check | None = None
    check_run: _Check | None = None
    ref: _Name = ""
    sha: _Name = ""
    state: str = ""
    context: str | None = None


def _hub(name: str, body: bytes) -> Event | None:
    if name not in _ACTIONS and name not in ("push", "status", "check_suite", "check_run"):
        return None
    payload = _decode(body, _HubPayload)
    where = payload.repository.full_name, payload.repository.html_url
    sender = str(payload.sender.id) if payload.sender else None
    issue, check = payload.issue, payload.check_suite or payload.check_run
    pull = payload.pull_request or (issue if issue and issue.pull_request is not None else None)
    if pull and payload.action in _ACTIONS.get(name, ()):
        return Event(*where, sender, number=pull.number)
    if name == "push" and (branch := _branch(payload.ref)):
        return Event(*where, sender, branch=branch)
    if name == "status" and payload.state != "pending" and payload.sha:
        return Event(*where, None, commit=payload.sha, check=payload.context)
    if check and payload.action == "completed":
        return Event(*where, None, commit=check.head_sha)
    return None


class _Kind(Struct):
    object_kind: str = ""


class _Project(Struct):
    path_with_namespace: _Name
    web_url: str


class _Attributes(Struct):
    iid: _Number | None = None
    action: str | None = None
    sha: _Name | None = None


class _LabPayload(Struct):
    project: _Project
    user: _User | None = None
    user_id: int | None = None
    object_attributes: _Attributes = msgspec.field(default_factory=_Attributes)
    merge_request: _Attributes | None = None
    ref: _Name = ""


def _gitlab(body: bytes) -> Event | None:
    # The header is no guide: a system hook sends every kind as "System Hook".
    kind = _decode(body, _Kind).object_kind
    if kind not in ("merge_request", "note", "push", "pipeline"):
        return None
    payload = _decode(body, _LabPayload)
    where = payload.project.path_with_namespace, payload.project.web_url
    sender = str(payload.user.id if payload.user else payload.user_id)
    this, request = payload.object_attributes, payload.merge_request
    if kind == "merge_request" and this.iid and this.action not in ("close", "merge"):
        return Event(*where, sender, number=this.iid)
    if kind == "note" and request and request.iid and this.action == "update":
        return Event(*where, sender, number=request.iid)
    if kind == "push" and (branch := _branch(payload.ref)):
        return Event(*where, sender, branch=branch)
    if kind == "pipeline" and this.sha:
        # Also at its start, since a new pipeline lacks the bot's status.
        # A merged-results pipeline runs on a commit that is no merge request's head.
        return Event(*where, None, commit=this.sha, number=request.iid if request else None)
    return None
