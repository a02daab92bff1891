"""What differs between two commits, and whether that is all that a merge would bring.

A branch can be built to have two merge bases. A forge shows its changes since one of them, and git merges
from both, which can undo a change of the target's unseen. A rebase replays commits singly and drops merge
commits, so it can land a change that a later commit took back.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from forgeonce.forges.records import PathChange
from forgeonce.tasks import Call, together

FOLDER, FILE, EXECUTABLE, SUBMODULE = "040000", "100644", "100755", "160000"

Own = Mapping[str, Sequence[str]]
"""The commits that a head has and its base lacks, each with its parents."""


def edge(head: str, own: Own) -> set[str]:
    """Where the head's history leaves `own`. Every merge base is here; so is any commit that a list omits.

    A merge base is the only one if all the rest of the edge are its ancestors.
    """
    return {head, *(parent for parents in own.values() for parent in parents)} - own.keys()


def rebases_as_shown(base: str, head: str, own: Own) -> bool:
    """Whether the branch is one commit, or a line of them that starts at `base`."""
    if any(len(parents) != 1 for parents in own.values()):
        return False
    return own.keys() == {head} or edge(head, own) == {base}


def path_change(
    old_path: str | None, new_path: str | None, old_mode: str | None, new_mode: str | None
) -> PathChange:
    """The one rule for `PathChange.regular`. A mode is null where it is unknown, or its side has no file."""
    before = FILE if old_path is None else old_mode
    regular = before in (FILE, EXECUTABLE) and (new_path is None or new_mode == before)
    return PathChange(old_path=old_path, new_path=new_path, regular=regular)


class Entry(Struct, gc=False):
    path: str
    mode: str
    sha: str


class TreeListing(Struct):
    entries: dict[str, Entry] = {}
    """By path. A folder is here only if its contents are not."""
    whole: bool = True


ReadTrees = Callable[[str | None, str | None], Call[Sequence[TreeListing]]]
"""Lists the old and the new version of a folder, by their ids. One that does not exist is null, and empty."""


class TreeDiff(Struct):
    """The files that differ, by path, as each of two commits has them."""

    before: dict[str, Entry] = {}
    after: dict[str, Entry] = {}
    whole: bool = True

    def changes(self, renames: Mapping[str, str]) -> Iterator[PathChange]:
        """Deletions come last. `renames` gives, for an added path, the deleted one that it came from."""
        for path, entry in sorted(self.after.items()):
            source = path if path in self.before else renames.get(path)
            yield path_change(source, path, self.before[source].mode if source else None, entry.mode)
        for path in sorted(self.before.keys() - self.after.keys() - set(renames.values())):
            yield path_change(path, None, self.before[path].mode, None)


async def diff_trees(read: ReadTrees, old: str, new: str) -> TreeDiff:
    """Where a tree is too large for one listing, this goes down only into the folders that differ."""
    diff = TreeDiff()
    old_folders, new_folders = {"": old}, {"": new}
    while prefixes := list(old_folders | new_folders):
        pairs = await together(read(old_folders.get(prefix), new_folders.get(prefix)) for prefix in prefixes)
        for prefix, pair in zip(prefixes, pairs, strict=True):
            for side, listing in zip((diff.before, diff.after), pair, strict=True):
                side.update((prefix + path, entry) for path, entry in listing.entries.items())
                diff.whole &= listing.whole
        for path in diff.before.keys() & diff.after.keys():
            before, after = diff.before[path], diff.after[path]
            if (before.mode, before.sha) == (after.mode, after.sha):
                del diff.before[path], diff.after[path]
        old_folders, new_folders = _take_folders(diff.before), _take_folders(diff.after)
    return diff


def _take_folders(side: dict[str, Entry]) -> dict[str, str]:
    folders = [path for path, entry in side.items() if entry.mode == FOLDER]
    return {f"{path}/": side.pop(path).sha for path in folders}
