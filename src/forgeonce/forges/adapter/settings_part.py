"""What the forges' implementations of `repo_settings.Configuring` have in common."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from forgeonce.errors import ForgeonceError, RejectedError
from forgeonce.forges.adapter import Api
from forgeonce.forges.repo_settings import Change, Configuring, Event, Kind, Setting
from forgeonce.model import MergeMethod
from forgeonce.transport.outcomes import UNDECODABLE, Cause, Outcome, Write

A = TypeVar("A", bound=Api)
R = TypeVar("R")
_EXISTS = re.compile(rb"already (?:exist|added|shared|been taken)|already_exists", re.I)


class Request(Struct, frozen=True):
    method: str
    path: str
    body: Mapping[str, Any] | None = None


class SettingsPart(Configuring, Generic[A, R]):
    """The base of an adapter's `Configuring`. `R` is the forge's record of the repository at `address`."""

    def __init__(self, api: A, path: str, address: str, shape: type[R]) -> None:
        self._api, self._transport = api, api.transport
        self._owner, self._address, self._shape = path.rpartition("/")[0], address, shape
        self._reading: asyncio.Future[R] | None = None

    @abstractmethod
    async def _request(self, change: Change, secret: str) -> Request:
        """The write for a change. It may read first, as for a user's id."""

    async def write(self, change: Change, secret: str = "") -> Write[object]:
        try:
            request = await self._request(change, secret)
        except ForgeonceError as error:
            outcome = Outcome.REJECTED if isinstance(error, RejectedError) else Outcome.NOT_SENT
            return Write(outcome, error.detail, error=error)
        write: Write[object] = await self._transport.write(request.method, request.path, request.body)
        if not (reply := write.reply):
            return write
        private = (secret, change.setting.name) if change.setting.kind == "webhook" else ()
        if not write.applied and any(text and _repeats(reply.body, text) for text in private):
            detail = f"{reply.request} answered {reply.status}, and quoted the webhook's secret or URL."
            write = replace(write, detail=detail)
        is_done = reply.status == 404 if request.method == "DELETE" else _EXISTS.search(reply.body)
        return write.because(Cause.NAME_TAKEN if is_done else None)

    async def _repository(self) -> R:
        """Read afresh. The kinds that are read at the same time share one request."""
        if not self._reading or self._reading.done():
            self._reading = asyncio.ensure_future(self._transport.get(self._address, self._shape))
        return await self._reading


def shown(kind: Kind, name: str, record: Struct, **fields: object) -> Setting:
    """A record of the forge's as a setting, with these fields replaced."""
    value: dict[str, Any] = asdict(record) | fields
    return Setting(kind, name, value, value.get("id", 0))


def row_request(change: Change, edit: str, listing: str, body: Mapping[str, Any]) -> Request:
    """The write to a listing whose rows are addressed by id. `edit` is the method that updates one."""
    if change.action == "create":
        return Request("POST", listing, body)
    row = f"{listing}/{change.id}"
    return Request(edit, row, body) if change.action == "update" else Request("DELETE", row)


def events_of(setting: Setting, table: Mapping[Event, tuple[str, ...]]) -> frozenset[str]:
    return frozenset(name for event in setting.value["events"] for name in table[event])


def merge_fields(
    setting: Setting, of_methods: Callable[[Sequence[MergeMethod]], Mapping[str, Any]], delete_field: str
) -> dict[str, Any]:
    """The forge's fields for whichever of `methods` and `delete_branch` the plan names."""
    asked = setting.value
    value = dict(of_methods(asked["methods"])) if "methods" in asked else {}
    return value | ({delete_field: asked["delete_branch"]} if "delete_branch" in asked else {})


def topics_obstacle(setting: Setting, most: int, pattern: str, rule: str) -> str | None:
    if len(setting.value["topics"]) > most:
        return f"The forge takes at most {most} topics."
    wrong = sorted(topic for topic in setting.value["topics"] if not re.fullmatch(pattern, topic))
    return f"{wrong[0]!r} is not a topic here. A topic has {rule}." if wrong else None


def variable_obstacle(setting: Setting, reserved: str) -> str | None:
    if re.match(reserved, setting.name):
        return "The forge reserves that name."
    return None if setting.value["value"].strip() else "The forge takes no empty variable."


def _repeats(body: bytes, text: str) -> bool:
    """In whatever way the reply's JSON escapes it."""
    try:
        return msgspec.json.encode(text)[1:-1] in msgspec.json.encode(msgspec.json.decode(body))
    except UNDECODABLE:
        return False  # Only JSON is ever quoted in a message.
