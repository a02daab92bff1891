"""The hidden first line of every comment. This is a stored format: markers outlive releases."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from forgeonce.digest import digest
from forgeonce.model import Effect

SENTINEL = "<!-- assent:marker"
POLICY = "policy"
"""The source of rule findings. A report of the same name is stored under a digest."""
REQUEST = "request:"
"""The entry of a rule on the whole request. No file or field has this name."""

_NAME = r"[A-Za-z0-9][A-Za-z0-9._:/-]{0,254}"
_PART = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
_LONGEST_RULE = 111  # What is left of a name beside two digests.

Name = Annotated[str, Meta(pattern=rf"^{_NAME}\Z")]
Digest = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}\Z")]
Kind = Literal["finding-thread", "summary-comment"]


class _Part(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    pass


class Slot(_Part, frozen=True):
    """What a comment is about. It stays the same while the content that was judged changes."""

    project: Name
    mr: Name
    rule: Name
    effect: Effect
    obligation: Name | UnsetType = UNSET
    entry_ref: Name | UnsetType = UNSET
    anchor: Name | UnsetType = UNSET

    @property
    def source(self) -> str:
        return self.rule.split("/")[1]


class Artifact(_Part, frozen=True):
    kind: Kind
    schema_version: Literal["v1alpha1"]


class Marker(_Part, frozen=True):
    slot: Slot
    occurrence: Digest
    decision: Digest
    artifact: Artifact


class Key(Struct, frozen=True):
    """Threads with the same key are duplicates of each other."""

    slot: Slot
    occurrence: str


class Scope(Struct, frozen=True):
    """The markers that one run owns."""

    project: str
    mr: str
    channel: str

    def slot(self, source: str, rule: str | None, effect: Effect, entry: str) -> Slot:
        """`source` and `entry` are in stored form already."""
        rule = f"{self._prefix}{source}/{rule_name(rule)}"
        return Slot(self.project, self.mr, rule, effect, entry_ref=entry)

    def summary(self) -> Slot:
        return Slot(self.project, self.mr, f"{self._prefix}summary", "comment")

    def owns(self, slot: Slot) -> bool:
        return (slot.project, slot.mr) == (self.project, self.mr) and slot.rule.startswith(self._prefix)

    @property
    def _prefix(self) -> str:
        return f"{_part(self.channel)}/"


def name(value: str) -> str:
    """The value itself if a marker can hold it, else its digest. Different values never collide."""
    return value if re.fullmatch(_NAME, value) and not value.startswith("sha256:") else digest("name", value)


def source_name(source: str) -> str:
    """A report's source in stored form."""
    return digest("name", source) if source == POLICY else _part(source)


def rule_name(rule: str | None) -> str:
    """A rule in stored form."""
    return "-" if rule is None else name(rule) if len(rule) <= _LONGEST_RULE else digest("name", rule)


def field_name(path: str, pointer: str) -> str:
    """A file and a pointer into it, in stored form. With no file, it is the whole request."""
    if not path:
        return REQUEST
    return digest("field", [path, pointer]) if ":" in path else name(f"{path}:{pointer}" if pointer else path)


def _part(value: str) -> str:
    return value if re.fullmatch(_PART, value) else digest("name", value)


def encode(key: Key, decision: str, kind: Kind) -> str:
    marker = Marker(key.slot, key.occurrence, decision, Artifact(kind, "v1alpha1"))
    return f"{SENTINEL} {msgspec.json.encode(marker).decode()} -->"


def decode(body: str) -> Marker | None:
    """The marker at the very start of a comment, if there is one. Raises ValueError if it is unreadable."""
    if not body.startswith(SENTINEL):
        return None
    line = body.partition("\n")[0].rstrip()
    if not line.endswith("-->"):
        raise ValueError("it is cut off")
    try:
        return msgspec.json.decode(line[len(SENTINEL) : -len("-->")], type=Marker)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
