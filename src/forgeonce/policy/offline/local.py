"""Evidence with no forge: from files in memory, or from a branch of a clone."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.forges.comparing import path_change
from forgeonce.forges.records import PathChange
from forgeonce.git import Checkout, find_checkout
from forgeonce.model import Finding
from forgeonce.policy.changed_files import assess_files
from forgeonce.policy.decide import Evidence, reviewer_names
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.load import PolicyFiles
from forgeonce.policy.policies import POLICY_PATH, Policies


def read_local(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None


def local_policies(own: Path, shared: Path | None) -> Policies:
    above = read_local(shared) if shared else None
    return PolicyFiles(read_local(own), above).compile(own_name=str(own), shared_name=str(shared))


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
) -> Evidence:
    """Without `sources`, every report that the policies list counts as given."""

    async def read(side: Mapping[str, bytes], path: str) -> bytes:
        if path not in side:
            raise InputError("unreadable_file", f"Cannot read {path!r} from git.")
        return side[path]

    listed = [source for layer in policies.layers for source in layer.spec.reports]
    return replace(
        asyncio.run(assess_files(policies, files, partial(read, old), partial(read, new), mr, "")),
        findings=findings,
        sources=listed if sources is None else sources,
        approvals={name: [name] for name in reviewer_names(approved_by) - {mr.author.lower()}},
    )


class Branch:
    """What is committed in the current clone, from its merge base with `base` to HEAD."""

    def __init__(self, base: str) -> None:
        checkout = find_checkout(Path())
        if checkout is None or checkout.head is None:
            raise InputError("no_checkout", "Run this in a git clone that has a commit.")
        self._checkout, self._head = checkout, checkout.head
        self._tip = self._ask("rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
        if not self._tip:
            raise InputError("bad_ref", f"{base!r} names no commit in this clone.")
        self._merge_base = self._ask("merge-base", "--all", self._tip, self._head)
        if not self._merge_base:
            raise InputError("bad_ref", f"{base} and HEAD share no history here. Is the clone shallow?")
        if "\n" in self._merge_base:
            raise InputError(
                "bad_ref",
                f"{base} and HEAD have several merge bases, which is never approved. Merge {base} in.",
            )
        self.name = self._ask("branch", "--show-current")
        remote = self._ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", base)
        self.target = remote.split("/", 3)[3] if remote.startswith("refs/remotes/") else base
        self.files = changes_between(checkout, self._merge_base, self._head)

    def policy(self) -> bytes | None:
        return self._checkout.files(self._tip, [POLICY_PATH]).get(POLICY_PATH)

    def sides(self, policies: Policies) -> tuple[dict[str, bytes], dict[str, bytes]]:
        """The old and new contents of the files that some rule covers."""
        ruled = [file for file in self.files if policies.cover(file.old_path, file.new_path)]
        return (
            self._checkout.files(self._merge_base, [file.old_path for file in ruled if file.old_path]),
            self._checkout.files(self._head, [file.new_path for file in ruled if file.new_path]),
        )

    def _ask(self, *args: str) -> str:
        return self._checkout.run(*args).decode(errors="replace").removesuffix("\n")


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
