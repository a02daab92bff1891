"""The life of a publication, as one table that the engine and the client share."""

from collections.abc import Mapping
from typing import Literal

Status = Literal[
    "compiling",
    "provisioning_repository",
    "repository_unknown",
    "publishing",
    "publication_unknown",
    "succeeded",
    "repository_conflict",
    "failed",
    "cancelled",
]

FINAL = 3
STAGES: Mapping[Status, int] = {
    "compiling": 0,
    "provisioning_repository": 1,
    "repository_unknown": 1,
    "publishing": 2,
    "publication_unknown": 2,
    "succeeded": FINAL,
    "repository_conflict": FINAL,
    "failed": FINAL,
    "cancelled": FINAL,
}
UNKNOWN: Mapping[Status, Status] = {
    "provisioning_repository": "repository_unknown",
    "publishing": "publication_unknown",
}
"""Each status that sends a write, and its twin for a write that was never answered."""


def allowed(before: Status, after: Status) -> bool:
    """The stage never falls, and an unknown status never returns to the twin that would write again."""
    return STAGES[after] >= STAGES[before] and UNKNOWN.get(after) != before
