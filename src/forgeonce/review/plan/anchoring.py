"""Where a new thread goes if it cannot go on its finding's line of the diff. Pure."""

from bisect import bisect_left
from collections import defaultdict
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.forges.records import Abilities, Anchor, Listing
from forgeonce.review.plan.desired import Desired, Wanted


class Spot(Struct, frozen=True):
    anchor: Anchor
    fallback: Anchor
    """For when the forge rejects `anchor`."""


class Anchoring:
    """Finds each new thread a place where people see it and can resolve it."""

    def __init__(self, desired: Desired, listing: Listing, abilities: Abilities) -> None:
        self._desired, self._changes = desired, desired.changes
        self._listing, self._abilities = listing, abilities
        self._free: dict[str, list[int]] = {}

    def spot(self, item: Wanted) -> Spot:
        path, line = item.anchor.path, item.anchor.line
        on_file = Anchor(path=path, old_path=item.anchor.old_path)
        if line is not None:
            is_hidden = (path, line) in self._listing.folded_lines
            return Spot(self._nearest_free(path, line) if is_hidden else item.anchor, on_file)
        if self._abilities.off_the_diff == "line":
            return Spot(replace(on_file, line=item.shown.finding.line), on_file)
        is_listed = path in self._changes.files or path in self._changes.withheld
        if self._abilities.off_the_diff == "changed_file" and not is_listed:
            hosts = (self._hosts[kind] for kind in _kinds(path) if kind in self._hosts)
            on_host = self._changes.anchor(next(hosts, path), None)
            return Spot(on_file if self._changes.unseen(path) else on_host, on_host)
        return Spot(on_file, on_file)

    @cached_property
    def _hosts(self) -> dict[str, str]:
        """For each kind of file, a changed one of that kind. A deleted file is the last choice."""
        changes = self._changes
        paths = sorted({*changes.files, *changes.withheld}, key=lambda one: (one not in changes.at_head, one))
        return {kind: path for path in reversed(paths) for kind in _kinds(path)}

    def _nearest_free(self, path: str, line: int) -> Anchor:
        file = self._changes.files[path]
        if path not in self._free:
            self._free[path] = sorted(file.lines.keys() - self._taken[path])
        free = self._free[path]
        at = bisect_left(free, line)
        around = free[max(0, at - 1) : at + 1]
        return file.anchor(min(around, key=lambda number: (abs(number - line), -number), default=None))

    @cached_property
    def _taken(self) -> dict[str | None, set[int | None]]:
        taken: dict[str | None, set[int | None]] = defaultdict(set)
        for path, line in (
            *self._listing.folded_lines,
            *((comment.path, comment.line) for comment in self._listing.comments),
            *((item.anchor.path, item.anchor.line) for item in self._desired.wanted),
        ):
            taken[path].add(line)
        return taken


def _kinds(path: str) -> tuple[str, ...]:
    """Patterns that a path fits, the closest first."""
    folder, _, name = path.rpartition("/")
    suffix = name.rpartition(".")[2]
    return f"{folder}/*.{suffix}", f"**.{suffix}", "**"
