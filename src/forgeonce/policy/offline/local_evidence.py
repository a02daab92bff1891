"""Evidence with no forge, from files in memory."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.forges.records import PathChange
from forgeonce.forges.registry import KINDS
from forgeonce.model import Finding
from forgeonce.policy.applying.checks import Situation
from forgeonce.policy.applying.reviewers import reviewer_names
from forgeonce.policy.changed_files import assess_files
from forgeonce.policy.changes.lines import count_changes
from forgeonce.policy.decide import Evidence
from forgeonce.policy.facts.fact_reader import FactSources, Given, read_facts
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.load import PolicyFiles
from forgeonce.policy.policies import Policies, paths_of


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
        origins = FactSources(target=target, given=local.given, kinds=[local.forge] if local.forge else KINDS)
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


def counts_lines(policies: Policies) -> bool:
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
    counted = files if counts_lines(policies) else ()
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
