"""Branches, commits and changed files, read from the clone that the command runs in."""

import re
from collections.abc import Sequence
from pathlib import Path

from forgeonce.errors import InputError
from forgeonce.forges.adapter.comparing import path_change
from forgeonce.forges.records import PathChange
from forgeonce.git import Checkout, find_checkout, text_rows_in
from forgeonce.policy.offline.local_evidence import counts_lines
from forgeonce.policy.policies import POLICY_PATH, Policies


class Branch:
    """What is committed in the current clone, from its merge base with `base` to HEAD."""

    def __init__(self, base: str) -> None:
        self._checkout = checkout = current_clone()
        self._tip, self._head = commit_of(checkout, base), commit_of(checkout, "HEAD")
        self._merge_base = self._ask("merge-base", "--all", self._tip, self._head)
        if not self._merge_base:
            raise InputError("bad_ref", f"{base} and HEAD share no history here. Is the clone shallow?")
        if "\n" in self._merge_base:
            raise InputError(
                "bad_ref",
                f"{base} and HEAD have several merge bases, which is never approved. Merge {base} in.",
            )
        self.name = self._ask("branch", "--show-current")
        self.target = branch_named_by(checkout, base) or base
        self.files = changes_between(checkout, self._merge_base, self._head)

    def at_target(self, paths: Sequence[str]) -> dict[str, bytes]:
        return self._checkout.files(self._tip, paths)

    def policy(self) -> bytes | None:
        return self.at_target([POLICY_PATH]).get(POLICY_PATH)

    def sides(self, policies: Policies) -> tuple[dict[str, bytes], dict[str, bytes]]:
        return read_sides(self._checkout, policies, self.files, self._merge_base, self._head)

    def _ask(self, *args: str) -> str:
        return self._checkout.run(*args).decode(errors="replace").removesuffix("\n")


def current_clone() -> Checkout:
    checkout = find_checkout(Path())
    if checkout is None or checkout.head is None:
        raise InputError("no_checkout", "Run this in a git clone that has a commit.")
    return checkout


def commit_of(checkout: Checkout, ref: str) -> str:
    if not (sha := checkout.commit(ref)):
        raise InputError("bad_ref", f"{ref!r} names no commit in this clone.")
    return sha


def branch_named_by(checkout: Checkout, ref: str) -> str | None:
    """`main` for `origin/main`, and None for a tag or a commit."""
    name = checkout.run("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref)
    found = re.fullmatch(r"refs/(?:heads|remotes/[^/]+)/(.+)\n", name.decode(errors="replace"))
    return found[1] if found else None


def read_sides(
    checkout: Checkout, policies: Policies, files: Sequence[PathChange], old: str, new: str
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The contents, at two commits, of the changed files that some rule covers or counts."""
    every = counts_lines(policies)
    ruled = [file for file in files if every or policies.cover(file.old_path, file.new_path)]
    return (
        checkout.files(old, [file.old_path for file in ruled if file.old_path]),
        checkout.files(new, [file.new_path for file in ruled if file.new_path]),
    )


def changes_between(checkout: Checkout, old: str, new: str) -> list[PathChange]:
    fields, files = iter(text_rows_in(checkout.run("diff-tree", "-r", "-z", "-M", old, new))), []
    for header in fields:
        old_mode, new_mode, _, _, status = header.removeprefix(":").split()
        path = next(fields)
        old_path = None if status == "A" else path
        new_path = None if status == "D" else next(fields) if status[0] == "R" else path
        files.append(path_change(old_path, new_path, old_mode, new_mode))
    return files
