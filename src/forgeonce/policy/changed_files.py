"""Reading and assessing changed files, from a forge, a clone or a test case alike."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from forgeonce.digest import digest, digest_bytes
from forgeonce.forges.records import PathChange
from forgeonce.policy.applying.apply_rules import assess
from forgeonce.policy.applying.both_sides import Contents, read_contents
from forgeonce.policy.applying.checks import Assessment, Situation
from forgeonce.policy.applying.request_rules import assess_request
from forgeonce.policy.decide import Evidence
from forgeonce.policy.policies import Policies, paths_of
from forgeonce.tasks import together

Read = Callable[[str], Awaitable[bytes]]

_INLINE_BYTES = 32 * 1024
"""Larger files are parsed in a thread, so that requests keep going out meanwhile."""


def is_read(policies: Policies, file: PathChange) -> bool:
    """Whether assessing this change takes the file's contents."""
    paths = paths_of([file])
    return file.regular and policies.cover(*paths) and (len(paths) > 1 or any(map(policies.formats, paths)))


async def assess_files(
    policies: Policies, files: Sequence[PathChange], old: Read, new: Read, situation: Situation, head: str
) -> Evidence:
    """Each file is assessed as soon as it arrives, and is read only if that can change the outcome."""
    fingerprints: dict[str, str] = {}

    async def assess_file(file: PathChange) -> list[Assessment]:
        sides, contents = None, Contents()
        if not file.regular:
            contents = Contents(flaw="is a symlink or a submodule, or its mode changes")
        elif is_read(policies, file):
            sides = await _read_sides(file, old, new)
            formats = policies.formats(file.old_path) | policies.formats(file.new_path)
            if sum(len(side or b"") for side in sides) > _INLINE_BYTES:
                contents = await asyncio.to_thread(read_contents, formats, *sides)
            else:
                contents = read_contents(formats, *sides)
        found = [assess(layer, file, contents, situation) for layer in policies.deciding]
        for lower in found[1:]:  # Only the first policy says whether there is a change to approve.
            lower.changed = False
        if any(check.opaque and check.result is not True for each in found for check in each.checks):
            # Forges follow symlinks and have no bytes for a submodule, so there the commit stands in.
            sides = (sides or await _read_sides(file, old, new)) if file.regular else [head.encode()]
            judged = [None if side is None else digest_bytes(side) for side in sides]
            fingerprints.update(dict.fromkeys(paths_of([file]), digest("contents", judged)))
        return found

    ordered = sorted(files, key=lambda file: file.new_path or file.old_path or "")
    assessments = [each for found in await together(map(assess_file, ordered)) for each in found]
    of_request = [assess_request(layer, paths_of(ordered), situation) for layer in policies.layers]
    return Evidence(
        files=ordered,
        assessments=of_request + assessments,
        fingerprints=fingerprints,
        facts=situation.facts.pins,
    )


async def _read_sides(file: PathChange, old: Read, new: Read) -> list[bytes | None]:
    async def side(read: Read, path: str | None) -> bytes | None:
        return await read(path) if path else None

    return await together([side(old, file.old_path), side(new, file.new_path)])
