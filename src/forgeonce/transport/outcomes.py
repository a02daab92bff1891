"""What a request is bound by, and what can become of it. Nothing here sends one."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Generic, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
UNDECODABLE = (msgspec.MsgspecError, UnicodeError, RecursionError)


class Outcome(StrEnum):
    NOT_SENT = "not_sent"
    THROTTLED = "throttled"
    REJECTED = "rejected"
    APPLIED = "applied"
    UNKNOWN = "unknown"


class Cause(StrEnum):
    """Why a forge rejected a write, where the caller can do something about it."""

    BAD_ANCHOR = "bad_anchor"
    """It does not accept a thread's position, and has stored nothing."""
    NAME_TAKEN = "name_taken"
    MOVED = "moved"
    """The head is no longer the commit that the approval or merge was pinned to."""
    CHECKING = "checking"
    """It cannot merge just now, and may in a moment."""


class Limits(Struct, frozen=True, kw_only=True):
    """Bounds on one transport. Times are in seconds."""

    in_flight: int = 32
    request: float = 70.0
    """Total time for a request and its reply. GitLab lets a request run for 60 s."""
    run: float = 600.0
    """How long one call may wait out throttling, where no `deadline` is in force."""
    reply_bytes: int = 128 * 2**20
    attempts: int = 4
    backoff: float = 0.25
    """The first pause between attempts. It doubles each time."""
    throttled: float = 60.0
    """The first wait after throttling that names no time. It doubles while the throttling goes on."""
    remembered_bytes: int = 64 * 2**20
    """The memory for the replies to conditional reads."""


class Reply(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    """Looked up without regard to case."""
    body: bytes
    request: str
    """Method and path, for messages."""

    def number(self, header: str) -> int | None:
        told = self.headers.get(header, "")
        return int(told) if told.isdecimal() else None

    def decode(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=shape)
        except UNDECODABLE as error:
            raise UnverifiedError("bad_reply", f"{self.request} gave an unexpected reply: {error}") from None


class Write(Struct, Generic[T_co], frozen=True):
    """What became of one write."""

    outcome: Outcome
    detail: str = ""
    """The cause, for people, of any outcome but APPLIED."""
    reply: Reply | None = None
    value: T_co | None = None
    error: ForgeonceError | None = None
    """The error that stands for it, where the status alone would mislead or there were no credentials."""
    cause: Cause | None = None

    def because(self, cause: Cause | None) -> Self:
        """With the cause that an adapter has recognised. Only a rejection has one."""
        return replace(self, cause=cause) if self.outcome is Outcome.REJECTED else self

    def giving(self, value: T | None) -> "Write[T]":
        """With the adapter's own record in place of the forge's."""
        return Write(self.outcome, self.detail, self.reply, value, self.error, self.cause)

    @property
    def applied(self) -> bool:
        return self.outcome is Outcome.APPLIED

    @property
    def status(self) -> int | None:
        return self.reply.status if self.reply else None


def failure(result: Write[object]) -> ForgeonceError:
    """The error that stands for a request that did not go through."""
    if result.error:
        return result.error
    if result.outcome is not Outcome.REJECTED:
        return UnverifiedError("forge_unavailable", result.detail)
    code, advice = {
        401: ("unauthorized", " The token is wrong or has expired."),
        403: ("forbidden", " The token lacks a permission."),
        404: ("not_found", " Check the address, and that the token may see it."),
    }.get(result.status or 0, ("forge_rejected", ""))
    return RejectedError(code, result.detail + advice)
