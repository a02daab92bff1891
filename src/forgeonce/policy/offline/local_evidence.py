"""Evidence with no forge: from files in memory, or from a branch of a clone."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.forges.adapter.comparing import path_change
from forgeonce.forges.records import PathChange
from forgeonce.forges.registry import KINDS
from forgeonce.git import Checkout, find_checkout
from forgeonce.model import Finding
from forgeonce.policy.applying.checks import Situation
from forgeonce.policy.applying.reviewers import reviewer_names
from forgeonce.policy.changed_files import assess_files
from forgeonce.policy.changes.lines import count_changes
from forgeonce.policy.decide import Evidence
from forgeonce.policy.facts.fact_reader import Given, Sources, read_facts
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.load import PolicyFiles
from forgeonce.policy.policies import POLICY_PATH, Policies, paths_of


def read_local(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None


def local_policies(own: Path, shared: Path | None) -> Policies:
    above = read_local(shared) if shared else None
    return PolicyFiles(read_local(own), above).compile(own_name=str(own), shared_name=str(shared))


class LocalFacts(Struct, frozen=True, kw_only=True):
    """What stands in for the forge as a source of facts."""

    target: Callable[[Sequence[str]], Mapping[str, bytes]] | None = None
    """Reads the target branch's files. Left out, those are the old side."""
    given: Given = {}
    forge: str | None = None
    """The kind whose CODEOWNERS is meant. Left out, all that name an owner must agree."""


def local_evidence(
    policies: Policies,
    files: Sequence[PathChange],
    old: Mapping[str, bytes],
    new: Mapping[str, bytes],
    *,
    mr: RequestFacts,
    approved_by: Collection[str] = (),
    findings: Sequence[Finding] = (),
    sources: Collection[str] | None = None,
    facts: LocalFacts | None = None,
) -> Evidence:
    """Without `sources`, every report that the policies list counts as given."""

    async def read(side: Mapping[str, bytes], path: str) -> bytes:
        if path not in side:
            raise InputError("unreadable_file", f"Cannot read {path!r} from git.")
        return side[path]

    local = facts or LocalFacts()

    async def target(paths: Sequence[str]) -> Mapping[str, bytes]:
        return local.target(paths) if local.target and paths else old

    async def assess() -> Evidence:
        origins = Sources(target=target, given=local.given, kinds=[local.forge] if local.forge else KINDS)
        known = await read_facts(policies, paths_of(files), origins)
        situation = Situation(_with_size(mr, policies, files, old, new), known)
        return await assess_files(policies, files, partial(read, old), partial(read, new), situation, "")

    listed = [source for layer in policies.layers for source in layer.spec.reports]
    return replace(
        asyncio.run(assess()),
        findings=findings,
        sources=listed if sources is None else sources,
        approvals={name: [name] for name in reviewer_names(approved_by) - {mr.author.lower()}},
    )


def _counts_lines(policies: Policies) -> bool:
    """Whether the contents of every changed file are needed."""
    return policies.use("additions") or policies.use("deletions")


def _with_size(
    mr: RequestFacts,
    policies: Policies,
    files: Sequence[PathChange],
    old: Mapping[str, bytes],
    new: Mapping[str, bytes],
) -> RequestFacts:
    """Fills in what a test case does not state."""
    counted = files if _counts_lines(policies) else ()
    counts = [
        count_changes(old.get(file.old_path or "", b""), new.get(file.new_path or "", b""))
        for file in counted
    ]
    return replace(
        mr,
        files=sorted(paths_of(files)) if mr.files is None else mr.files,
        additions=sum(count.added for count in counts) if mr.additions is None else mr.additions,
        deletions=sum(count.deleted for count in counts) if mr.deletions is None else mr.deletions,
    )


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
    sha = checkout.run("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
    if not sha:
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
    every = _counts_lines(policies)
    ruled = [file for file in files if every or policies.cover(file.old_path, file.new_path)]
    return (
        checkout.files(old, [file.old_path for file in ruled if file.old_path]),
        checkout.files(new, [file.new_path for file in ruled if file.new_path]),
    )


def changes_between(checkout: Checkout, old: str, new: str) -> list[PathChange]:
    listed = checkout.run("diff-tree", "-r", "-z", "-M", old, new).decode(errors="replace")
    fields, files = iter(listed.split("\0")[:-1]), []
    for header in fields:
        old_mode, new_mode, _, _, status = header.removeprefix(":").split()
        path = next(fields)
        old_path = None if status == "A" else path
        new_path = None if status == "D" else next(fields) if status[0] == "R" else path
        files.append(path_change(old_path, new_path, old_mode, new_mode))
    return files
