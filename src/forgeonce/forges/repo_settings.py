"""A repository's settings: the optional protocol for them, and its records.

A plan asks for `Setting`s in the terms below. An adapter translates each into the fields that its forge
stores, and reads the same fields back, so that one planner can compare them on any forge.

    kind        name        value
    topics                  topics
    label       its name    name, color, and perhaps description
    user, team  its name    role
    variable    its name    value
    merge                   perhaps methods and delete_branch
    webhook     its URL     events
    protection  the branch  approvals, checks

A forge that keeps `approvals` and `checks` apart from the branch's rule gives them as kinds of their own.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from forgeonce.transport.outcomes import Write

Kind = Literal[
    "topics", "label", "user", "team", "variable", "merge", "webhook", "approvals", "checks", "protection"
]
"""In the order in which they are written."""
Event = Literal["push", "pull_request", "review", "comment", "issues", "release", "checks"]


class Role(IntEnum):
    READ = 1
    TRIAGE = 2
    WRITE = 3
    MAINTAIN = 4
    ADMIN = 5

    def __str__(self) -> str:
        return self.name.lower()


class AtLeast(int):
    """A wanted count that a higher one meets too."""


class Setting(Struct, frozen=True):
    """One thing that is wanted, or that the forge shows."""

    kind: Kind
    name: str
    value: Mapping[str, Any]
    """A wanted frozenset is met by any list that includes it, and a `Role` or `AtLeast` by a higher one."""
    id: int = 0
    """The forge's number for one that it shows, if it has any."""
    note: str = ""
    """How this forge's form of it departs from what the plan says."""
    secret_env: str = ""

    @property
    def identity(self) -> str:
        """Equal for two settings that a plan may not have together, and for one and the forge's row of it."""
        return f"{self.kind} {self.name.casefold() if self.kind in ('label', 'user', 'team') else self.name}"


class Change(Struct, frozen=True):
    """One write. `value` is the wanted value, with each set as a list that keeps what the forge had."""

    action: Literal["create", "update", "remove"]
    setting: Setting
    value: Mapping[str, Any]
    found: Setting | None = None

    @property
    def id(self) -> int:
        return self.found.id if self.found else 0


class Configuring(Protocol):
    """The settings of one repository, which need not exist yet."""

    def translate(self, setting: Setting) -> list[Setting]:
        """What the forge must store for this setting of a plan."""

    async def obstacle(self, setting: Setting) -> str | None:
        """Why a translated setting cannot be made, as far as that shows without the repository."""

    async def obstacle_to_internal(self) -> str | None:
        """Why the repository cannot be internal."""

    async def read(self, kind: Kind, names: Sequence[str]) -> list[Setting]:
        """Read afresh: at least every setting of this kind that has one of the names."""

    async def write(self, change: Change, secret: str = "") -> Write[object]:
        """One write. An update may only remove what cannot be edited, and leave the rest to a create.

        Its `cause` may be NAME_TAKEN if a read should show it done, or CHECKING if it came too soon.
        """


@runtime_checkable
class Configures(Protocol):
    """Applying a repository's settings."""

    def configuring(self, path: str, *, private: bool) -> Configuring:
        """Offered by a `Hosting`, which imports it on use, so that a review loads none of this."""
