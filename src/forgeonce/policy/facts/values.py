"""The facts that were read for one decision. Pure."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from forgeonce.documents.tree import Node
from forgeonce.forges.records import Owners
from forgeonce.model import FactPin
from forgeonce.policy.language.fact_settings import Fact


class Place(Struct, frozen=True):
    """A fact, as a changed file sees it."""

    label: str
    folder: str
    """Empty too for a fact that is the same for every file."""

    @classmethod
    def of(cls, fact: Fact, path: str) -> "Place":
        return cls(fact.label, path.rpartition("/")[0] if fact.is_relative else "")


class Facts(Struct, frozen=True):
    found: Mapping[Place, Node | str] = {}
    """Each one's contents, or a clause that says why there are none."""
    owners: Mapping[str, tuple[Owners, ...]] = {}
    """By changed path, each group that CODEOWNERS wants an approval from."""
    pins: tuple[FactPin, ...] = ()

    def values(self, facts: Iterable[Fact], path: str) -> dict[str, object] | str:
        """The variable `facts` for a changed file, or why one of these is not to be had."""
        values = {}
        for fact in facts:
            found = self.found[Place.of(fact, path)]
            if isinstance(found, str):
                return f"the fact {fact.label} {found}"
            values[fact.name] = found.value
        return values
