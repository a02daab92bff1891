"""Diffs as GitLab shows and cuts them, and positions within them."""

import difflib
import re
from functools import lru_cache


def shown(instance, changes):
    """The changes that fit the limits."""
    lines = 0
    for count, change in enumerate(changes):
        if len(change.patch) <= instance.max_patch_bytes:
            lines += change.patch.count("\n")
        if count >= instance.max_diff_files or lines > instance.max_diff_lines:
            return changes[:count]
    return changes


def change_json(instance, change):
    old_path, new_path = change.old_path or change.new_path, change.new_path or change.old_path
    too_large = len(change.patch) > instance.max_patch_bytes
    patch = "" if too_large else change.patch
    old, new = (side.content if side else b"" for side in (change.old, change.new))
    if old != new and not change.patch:
        patch = f"Binary files a/{old_path} and b/{new_path} differ\n"
    return {
        "diff": patch,
        **({"collapsed": False, "too_large": too_large} if instance.diff_flags else {}),
        "old_path": old_path,
        "new_path": new_path,
        "a_mode": change.old.mode if change.old else "0",
        "b_mode": change.new.mode if change.new else "0",
        "new_file": not change.old,
        "renamed_file": old_path != new_path,
        "deleted_file": not change.new,
        "generated_file": False,
    }


def find_change(changes, position):
    paths = (position.get("old_path"), position.get("new_path"))
    return next((c for c in changes if (c.old_path or c.new_path, c.new_path or c.old_path) == paths), None)


@lru_cache(maxsize=256)
def line_pairs(old, new):
    """(old number, new number) of every line in two versions of a file; None on the side that lacks it."""
    sides = (re.findall(rb"[^\n]*\n|[^\n]+", entry.content) if entry else [] for entry in (old, new))
    pairs = set()
    for kind, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(None, *sides).get_opcodes():
        olds, news = range(old_from + 1, old_to + 1), range(new_from + 1, new_to + 1)
        if kind == "equal":
            pairs.update(zip(olds, news, strict=True))
        else:
            pairs.update([(line, None) for line in olds], [(None, line) for line in news])
    return pairs


@lru_cache(maxsize=256)
def moved_lines(old, new):
    """The new number of each line that survives."""
    return {before: after for before, after in line_pairs(old, new) if before and after}
