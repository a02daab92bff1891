"""Whose approval stands in for a rule. Pure."""

import re
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from forgeonce.forges.records import Owners

Approvals = Mapping[str, Collection[str]]
"""By the id of each user whose approval counts, the user's login and teams as `reviewer_names`."""
_MAX_NAMED = 20


def reviewer_names(written: Iterable[str]) -> set[str]:
    """Logins and teams, in the form in which they are compared."""
    return {name.removeprefix("@").lower() for name in written}


def is_name(text: str) -> bool:
    """Whether text from a file can be a login or a team, and so may be looked up."""
    return bool(re.fullmatch(r"@?\w[\w.\[\]-]{0,254}(?:/\w[\w.-]{0,254}){0,20}", text))


class Reviewers(Struct, frozen=True):
    """Any one of `names` will do, and so will every group of `owners` together."""

    names: tuple[str, ...] = ()
    owners: tuple[Owners, ...] = ()
    unknown: str = ""
    """Why a fact or CODEOWNERS gave nobody."""

    def __bool__(self) -> bool:
        return bool(self.names or self.owners or self.unknown)

    def everyone(self) -> set[str]:
        return reviewer_names([*self.names, *(name for group in self.owners for name in group.names)])

    def are_among(self, approvals: Approvals) -> bool:
        def has_approved(group: Owners) -> bool:
            names = reviewer_names(group.names)
            return sum(not names.isdisjoint(theirs) for theirs in approvals.values()) >= group.needed

        return has_approved(Owners(self.names)) or (bool(self.owners) and all(map(has_approved, self.owners)))

    def demand(self) -> str:
        """The approval that is needed, in words that go on from "It"."""
        options = [", and from ".join(map(_listed, self.owners)), _listed(Owners(self.names))]
        if who := ", or else from ".join(filter(None, options)):
            aside = f" ({self.unknown})" if self.unknown else ""
            return f"needs an approval of this commit from {who}{aside}"
        return f"needs a review, but {self.unknown}"


NOBODY = Reviewers()


def _listed(group: Owners) -> str:
    names = [name if name.startswith("@@") else name.removeprefix("@") for name in group.names]
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED:] = [f"{len(names) - _MAX_NAMED} more"]
    return " or ".join(names) if group.needed == 1 else f"{group.needed} of {', '.join(names)}"
