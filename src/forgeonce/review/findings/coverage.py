"""Finds out which files each source saw as they were committed.

A tool may have run on part of the repository, in another one, or on a work tree that a formatter rewrote.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from os.path import lexists
from pathlib import Path, PureWindowsPath

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.git import Checkout
from forgeonce.model import Edit, Finding, Report
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.committed_files import Files, Lines
from forgeonce.review.findings.evidence import Proof, some_of
from forgeonce.review.findings.line_mapping import patched

PROBES = 5
"""How many of a report's paths are looked up, to see whether it is about this repository."""
_MISSING = "is not checked out"
_NEWER = "is newer than the report"
_ALTERED = "has uncommitted changes"


class Tree(Struct, frozen=True):
    """What the linters ran on."""

    commit: str
    """The commit whose line numbers the reports use: the head, or a merge of it."""
    head: str
    changes: Changes
    files: Files
    checkout: Checkout | None
    root: Path
    """Where the repository's files are on this machine, if they are here at all."""

    @property
    def is_checked_out(self) -> bool:
        return self.checkout is not None and self.checkout.head == self.commit

    @property
    def is_of_another_commit(self) -> bool:
        """Then saved reports were evidently made elsewhere."""
        return bool(self.checkout and self.checkout.head and not self.is_checked_out)

    def has(self, path: str) -> bool:
        return lexists(self.root / path)

    async def lines(self, paths: Collection[str]) -> dict[str, Lines]:
        return await self.files.lines(self.commit, paths)


async def prove(tree: Tree, report: Report, watched: Collection[str]) -> Proof:
    proof = Proof(source=report.source, runs=report.runs, stray_path=await _stray_path(tree, report))
    executed = any(run.executed for run in report.runs)
    if not executed and tree.is_of_another_commit:
        return proof
    reported = {finding.path for finding in report.findings}
    paths = sorted(path for path in watched if proof.was_given(path) or path in reported)
    # A saved report may come with no checkout at all, or show that it was made in a fuller one.
    missing = await _missing(tree, paths) if executed or tree.checkout else set()
    if not executed and missing & reported:
        missing = set()
    saved = [run.saved_at for run in report.runs if run.saved_at]
    dated = filter(tree.has, paths) if saved else ()
    unchecked = {
        **{path: _NEWER for path in dated if (tree.root / path).lstat().st_mtime > min(saved)},
        **dict.fromkeys(await _altered(tree, report, paths), _ALTERED),
        **dict.fromkeys(missing, _MISSING),
    }
    return replace(proof, unchecked=unchecked)


async def _missing(tree: Tree, paths: Collection[str]) -> set[str]:
    """Those of these files that the linted commit has, and the work tree lacks."""
    missing = {path for path in paths if not tree.has(path)}
    certain = missing & tree.changes.at_head if tree.commit == tree.head else set()
    others = await tree.lines(missing - certain)
    return certain | {path for path, lines in others.items() if lines}


async def _altered(tree: Tree, report: Report, paths: Collection[str]) -> list[str]:
    """A report that is itself the work tree's diff, as from `git diff`, describes the committed file."""
    altered = await tree.files.altered(tree.root, tree.commit, paths)
    committed = await tree.lines(altered)
    edits: dict[str | None, list[Edit]] = defaultdict(list)
    for finding in report.findings if altered else ():
        if finding.rule is None:
            edits[finding.path] += finding.edits
    return [p for p, lines in altered.items() if patched(committed[p], edits[p]) != list(lines.values())]


async def _stray_path(tree: Tree, report: Report) -> str | None:
    """One of a report's paths, if it has some and none is in the repository."""
    paths = dict.fromkeys(finding.path for finding in report.findings if finding.path)
    if not paths or not paths.keys().isdisjoint([*tree.changes.files, *tree.changes.withheld]):
        return None
    inside = [p for p in paths if not PureWindowsPath(p).anchor and ".." not in p.split("/")]
    if tree.checkout and any(map(tree.has, inside)):
        return None
    probes = await tree.lines(list(islice(inside, 0, None, len(inside) // PROBES + 1)))
    return None if any(probes.values()) else next(iter(paths))


def is_adrift(finding: Finding, proof: Proof) -> bool:
    """Whether its line number is from other text than the commit's."""
    return bool(proof.stray_path) or proof.unchecked.get(finding.path or "") in (_ALTERED, _NEWER)


def coverage_warnings(proof: Proof) -> Iterator[str]:
    if proof.stray_path:
        yield (
            f"None of the paths in the {proof.source} report is in the repository (such as "
            f"{proof.stray_path}). Its findings are only in the summary, and it closes no thread. Pass "
            "--root with the folder that the tool ran in."
        )
    outcome = "so its threads stay as they are, and findings in it are only in the summary."
    for clause in proof.unchecked_clauses():
        yield f"{clause}, {outcome} Lint it as it was committed."
    if proof.untraced:
        yield f"{some_of(proof.untraced)} cannot be traced through the merge commit, {outcome} Lint the head."
