"""Whether the changes since a merge base are all that a merge would bring.

A branch can be built to have two merge bases. A forge shows its changes since one of them, and git merges
from both, which can undo a change of the target's unseen. A rebase replays commits singly and drops merge
commits, so it can land a change that a later commit took back.
"""

from collections.abc import Mapping, Sequence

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
