"""GitLab's syntax: sections, each of which wants its own approvals. In each, the last match decides.

https://docs.gitlab.com/user/project/codeowners/reference/
"""

import re
from collections.abc import Callable

from msgspec import Struct

from forgeonce.forges.codeowners import OwnersOf, glob_test, words
from forgeonce.forges.records import Owners

_HEADING = re.compile(r"(?P<optional>\^?)\[(?P<name>[^\]]+)\](?:\[(?P<needed>[^\]]*)\])?(?P<owners>.*)")
_OWNER = re.compile(r"(?<![\w@])@@?[\w./-]*\w|[\w.+-]+@[\w.-]*\w")


class _Entry(Struct):
    matches: Callable[[str], bool]
    names: tuple[str, ...]


class _Section(Struct):
    required: bool = False
    needed: int = 1
    entries: list[_Entry] = []
    exclusions: list[Callable[[str], bool]] = []

    def names(self, path: str) -> tuple[str, ...]:
        if any(matches(path) for matches in self.exclusions):
            return ()
        return next((entry.names for entry in reversed(self.entries) if entry.matches(path)), ())


def read(text: str) -> OwnersOf:
    section, default = _Section(required=True), tuple[str, ...]()
    sections = {"": section}
    for line in map(str.strip, text.removeprefix("\ufeff").split("\n")):
        if heading := _HEADING.match(line):
            section = sections.setdefault(heading["name"].lower(), _Section())
            section.required |= not heading["optional"]
            if count := re.fullmatch(r"\s*([0-9]{1,9})\s*", heading["needed"] or ""):
                section.needed = max(section.needed, int(count[1]))
            default = tuple(_OWNER.findall(heading["owners"]))
        elif words(line) and not line.startswith(("#", "[", "^[")):
            pattern, *rest = words(line)
            if pattern.startswith("!"):
                section.exclusions.append(_test(pattern[1:]))
            else:  # There are no comments at the end of a line: an owner in one counts.
                names = tuple(_OWNER.findall(" ".join(rest))) if rest else default
                section.entries.append(_Entry(_test(pattern), names))

    def owners_of(path: str) -> tuple[Owners, ...]:
        """An owner in an optional section will do only where no other section has any."""
        found = [(each, names) for each in sections.values() if (names := each.names(path))]
        required = tuple(Owners(names, each.needed) for each, names in found if each.required)
        optional = tuple(name for _, names in found for name in names)
        return required or ((Owners(optional),) if optional else ())

    return owners_of


def _test(pattern: str) -> Callable[[str], bool]:
    glob = pattern[1:] if pattern.startswith("/") else f"**/{pattern}"
    # For Ruby's fnmatch, `**` crosses folders only where a slash follows it.
    return glob_test(f"{glob}**/*" if pattern.endswith("/") else re.sub(r"\*\*$", "*", glob))
