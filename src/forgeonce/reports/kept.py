"""The output of `--exec` commands, kept in memory so that none has to run twice.

A review runs them first, and learns from the forge only later that a source has a `format`, `efm` or `root`.
It then reads the same output again, by a key that stands where a saved report's path would.
"""

import os
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.model import Linter

if TYPE_CHECKING:
    from forgeonce.reports.running.linters import Output

_FROM_EARLIER_CALLS = 32
"""How many outputs of earlier calls are kept beside the new ones."""


class Ran(Struct, frozen=True):
    """A linter that has been run, before its output is read."""

    linter: Linter
    output: "Output"


_by_key: dict[str, Ran] = {}


def keep(runs: list[Ran]) -> list[str]:
    """Returns a key for each. Old outputs are forgotten, which bounds the memory of a long-lived program."""
    for old in list(_by_key)[:-_FROM_EARLIER_CALLS]:
        _by_key.pop(old, None)
    added = {f"output-{os.urandom(16).hex()}": ran for ran in runs}
    _by_key.update(added)
    return list(added)


def recall(key: object) -> Ran | None:
    """Null for a path, and for a key that is forgotten or is another process's."""
    return _by_key.get(str(key))
