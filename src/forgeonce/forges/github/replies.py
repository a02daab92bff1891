"""Reading GitHub's replies: where a value is in one, what it complains of, and whether it throttles."""

import re
import time
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forgeonce.transport.outcomes import UNDECODABLE, Outcome, Reply, Write
from forgeonce.transport.throttling import Pause, named_wait

T = TypeVar("T")

_SLOW_DOWN = re.compile(
    r"secondary rate|abuse detection|rate limit (?:already )?exceeded|submitted too quickly", re.I
)
# What a second review draws that closely follows a first: https://github.com/actions/github-script/issues/318
_TOO_SOON = "Review comments is invalid and Review threads is invalid"


class Problem(Struct):
    type: str = ""
    field: str = ""
    code: str = ""
    message: str = ""
    path: list[str | int] | None = None
    """In GraphQL, the field that failed."""

    @property
    def is_throttling(self) -> bool:
        # `abuse` comes with no message: https://github.com/octokit/plugin-throttling.js/issues/775
        coded = self.type.startswith("RATE_LIMIT") or self.code == "abuse"
        return coded or self.message == _TOO_SOON or _SLOW_DOWN.search(self.message) is not None

    @property
    def is_in_an_answer(self) -> bool:
        """It is about a field of what a mutation gave, so the mutation itself has run."""
        return len(self.path or ()) > 1


class _Complaint(Struct):
    message: str = ""
    errors: list[Problem | str] = []


class _Fields(Struct):
    data: dict[str, Any] | None = None


class _Node(Struct):
    id: str


class Answers(Struct):
    data: dict[str, dict[str, _Node | None] | None] | None = None


@cache
def wrapped(shape: Any, at: str) -> Any:
    """The shape of a reply that holds a `shape` at a dotted path. Each level has the one field `inner`."""
    for key in reversed(at.split(".")):
        shape = msgspec.defstruct("Wrapper", [("inner", shape)], rename={"inner": key})
    return shape


def decode_at(reply: Reply, shape: type[T], at: str) -> T:
    """The `shape` that a reply holds at a dotted path. With no path, that is the whole reply."""
    found = reply.decode(wrapped(cast(Any, shape), at) if at else shape)
    for _ in filter(None, at.split(".")):
        found = cast(Any, found).inner
    return found


def problems(reply: Reply | None) -> list[Problem]:
    """What a reply complains of. REST and GraphQL both use `errors`, whose items may be bare strings."""
    try:
        said = msgspec.json.decode(reply.body if reply else b"{}", type=_Complaint)
    except UNDECODABLE:
        return []
    found = [said.message, *said.errors] if said.message else said.errors
    return [Problem(message=item) if isinstance(item, str) else item for item in found]


def says(write: Write[object], status: int, pattern: str) -> bool:
    """Whether a write was refused with this status, for a reason that matches."""
    return write.status == status and any(
        re.search(pattern, f"{problem.field} {problem.message}", re.I) for problem in problems(write.reply)
    )


def throttle(reply: Reply) -> Pause | None:
    """GitHub throttles with 429, with the 403 that also means "no permission", with 422, and with 200.

    https://docs.github.com/rest/using-the-rest-api/best-practices-for-using-the-rest-api
    """
    is_graphql_answer = reply.status == 200 and reply.request.endswith("/graphql")
    if reply.status not in (403, 422, 429) and not is_graphql_answer:
        return None
    spent = reply.headers.get("x-ratelimit-remaining") == "0"
    told_to_wait = reply.status == 429 or (reply.status == 403 and (spent or "retry-after" in reply.headers))
    if not (told_to_wait or any(problem.is_throttling for problem in problems(reply))):
        return None
    seconds, reset = named_wait(reply), reply.headers.get("x-ratelimit-reset", "")
    if seconds is None and spent and reset.isdecimal():
        seconds = max(1.0, float(reset) - time.time())
    # A 422 comes from within the handling of a request, and nothing says that it has then created nothing.
    unproved = reply.status == 422 and reply.request.startswith("POST ")
    return Pause(seconds, unproved=unproved or (is_graphql_answer and not _is_throttled_whole(reply)))


def _is_throttled_whole(reply: Reply) -> bool:
    """Whether a GraphQL reply proves that nothing ran: it throttles the request, or each of its fields."""
    try:
        fields = msgspec.json.decode(reply.body, type=_Fields).data or {}
    except UNDECODABLE:
        return False
    found = problems(reply)
    if any(fields.values()) or any(not one.is_throttling or one.is_in_an_answer for one in found):
        return False
    named = {one.path[0] for one in found if one.path}
    return not named or named == fields.keys()


def applied_aliases(reply: Reply) -> set[str]:
    """The aliases of the mutations that a reply shows to be applied."""
    try:
        answers = msgspec.json.decode(reply.body, type=Answers).data or {}
    except UNDECODABLE:
        return set()
    return {alias for alias, answer in answers.items() if answer and any(answer.values())}


def needing(permission: str, write: Write[object]) -> Write[object]:
    """The same write. If it was forbidden, its detail names the permission, as GitHub does not."""
    if write.outcome is Outcome.REJECTED and write.status == 403:
        return replace(write, detail=f"{write.detail} GitHub requires {permission} for that.")
    return write
