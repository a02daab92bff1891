"""From a delivery to where to look. A payload is never evidence: runs read everything from the forge."""

import hmac
from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Protocol, TypeVar

import msgspec
from msgspec import Meta, Struct

from forgeonce.errors import InputError
from forgeonce.forges.spec import Spec
from forgeonce.transport.outcomes import UNDECODABLE

T = TypeVar("T")
Number = Annotated[int, Meta(ge=1, lt=2**53)]
Name = Annotated[str, Meta(max_length=1024)]
Headers = Mapping[str, str]
"""With names in lower case, and values that were decoded as Latin-1."""


class Sender(Struct):
    id: int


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


class Webhooks(Protocol):
    """The functions of the module that `Spec.webhooks` names."""

    def is_authentic(self, secret: bytes, headers: Headers, body: bytes, now: float) -> bool:
        """Whether the forge sent this. Looks only at raw bytes, and compares them with `matches`."""

    def decode_event(self, headers: Headers, body: bytes) -> Event | None:
        """Null for an event that can change no review. Raises InputError for another sender's body."""


def webhooks_of(spec: Spec) -> Webhooks:
    if spec.webhooks is None:
        raise InputError("unsupported", f"serve needs webhooks, and cannot read those of {spec.title}.")
    return import_module(spec.webhooks)


def matches(header: str, wanted: bytes) -> bool:
    """In constant time, so that the delay of a refusal tells nothing about the secret."""
    return hmac.compare_digest(header.encode("latin-1"), wanted)


def decode_payload(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except UNDECODABLE as error:
        raise InputError("bad_payload", f"The body is not this forge's JSON payload: {error}.") from None


def branch_of(ref: str) -> str | None:
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
