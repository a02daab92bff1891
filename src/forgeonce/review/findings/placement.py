"""Ties the reports' paths and lines to the head, and finds out which files each source really saw.

The linters may have run on a merge commit, on a work tree that one of them has rewritten, or on part of the
repository. A finding that cannot be tied to a line of the head still counts.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path, PureWindowsPath

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.git import Checkout
from forgeonce.model import Edit, Finding, Report
from forgeonce.review.findings.changed_lines import Changes, Lines, line_map, moved, patched
from forgeonce.review.findings.committed_files import Files, absent, newer
from forgeonce.review.findings.evidence import Proof, some_of
from forgeonce.review.findings.line_breaks import git_numbers, renumbered
from forgeonce.review.findings.selection import Placement, Sighting
from forgeonce.tasks import together

_PROBES = 5
"""How many of a report's paths are looked up, to see whether it is about this repository."""
_MISSING = "is not checked out"
_NEWER = "is newer than the report"
_ALTERED = "has uncommitted changes"


class Tree(Struct, frozen=True, kw_only=True):
    """What the linters ran on."""

    commit: str
    """The commit whose line numbers the reports use: the head, or a merge of it."""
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


class _Traced(Struct, frozen=True):
    sightings: list[Sighting]
    untraced: list[Finding] = []
    """They map to no line of the head, and yet may be on an added one."""
    lost: set[str] = set()
    """The changed files that the target branch has renamed or reshuffled."""


class Placer:
    """Places reports on one head."""

    def __init__(self, files: Files, changes: Changes, head: str, tree: Tree) -> None:
        self._files = files
        self._changes = changes
        self._head = head
        self._tree = tree

    async def place(self, reports: Sequence[Report], threaded: Collection[str], *, whole: bool) -> Placement:
        """`threaded` are the files that have open threads. With `whole`, unchanged files count too."""
        watched = {*self._changes.at_head, *threaded}
        if self._tree.checkout and self._tree.is_checked_out and (whole or not self._changes.all_listed):
            watched.update(self._tree.checkout.modified())
        proofs = await together(self._proof(report, watched) for report in reports)

        placeable: list[Finding] = []
        adrift: list[Finding] = []
        for report, proof in zip(reports, proofs, strict=True):
            for finding in report.findings:
                unsure = proof.stray_path or proof.unchecked.get(finding.path or "") in (_ALTERED, _NEWER)
                (adrift if unsure else placeable).append(finding)

        traced = await self._trace(await self._numbered_as_git_does(placeable), threaded)
        proofs = [replace(proof, untraced=traced.lost) for proof in proofs]
        warnings = [warning for proof in proofs for warning in self._warnings(proof)]
        return Placement(traced.sightings, adrift + traced.untraced, proofs, warnings)

    async def _proof(self, report: Report, watched: Collection[str]) -> Proof:
        proof = Proof(source=report.source, runs=report.runs, stray_path=await self._stray_path(report))
        tree, executed = self._tree, any(run.executed for run in report.runs)
        if not executed and tree.is_of_another_commit:
            return proof
        reported = {finding.path for finding in report.findings}
        paths = sorted(path for path in watched if proof.was_given(path) or path in reported)
        # A saved report may come with no checkout at all, or show that it was made in a fuller one.
        missing = await self._missing(paths) if executed or tree.checkout else set()
        if not executed and missing & reported:
            missing = set()
        saved = [run.saved_at for run in report.runs if run.saved_at]
        unchecked = {
            **dict.fromkeys(newer(tree.root, paths, min(saved)) if saved else (), _NEWER),
            **dict.fromkeys(await self._altered(report, paths), _ALTERED),
            **dict.fromkeys(missing, _MISSING),
        }
        return replace(proof, unchecked=unchecked)

    async def _missing(self, paths: Collection[str]) -> set[str]:
        """Those of these files that the linted commit has, and the work tree lacks."""
        missing = set(absent(self._tree.root, paths))
        certain = missing & self._changes.at_head if self._tree.commit == self._head else set()
        others = await self._linted(missing - certain)
        return certain | {path for path, lines in others.items() if lines}

    async def _altered(self, report: Report, paths: Collection[str]) -> list[str]:
        """A report that is itself the work tree's diff, as from `git diff`, describes the committed file."""
        altered = await self._files.altered(self._tree.root, self._tree.commit, paths)
        committed = await self._linted(altered)
        edits: dict[str | None, list[Edit]] = defaultdict(list)
        for finding in report.findings if altered else ():
            if finding.rule is None:
                edits[finding.path] += finding.edits
        return [p for p, lines in altered.items() if patched(committed[p], edits[p]) != list(lines.values())]

    async def _stray_path(self, report: Report) -> str | None:
        """One of a report's paths, if it has some and none is in the repository."""
        paths = dict.fromkeys(finding.path for finding in report.findings if finding.path)
        if not paths or not paths.keys().isdisjoint([*self._changes.files, *self._changes.withheld]):
            return None
        inside = [p for p in paths if not PureWindowsPath(p).anchor and ".." not in p.split("/")]
        if self._tree.checkout and len(absent(self._tree.root, inside)) < len(inside):
            return None
        probes = await self._linted(list(islice(inside, 0, None, len(inside) // _PROBES + 1)))
        return None if any(probes.values()) else next(iter(paths))

    async def _numbered_as_git_does(self, findings: list[Finding]) -> list[Finding]:
        """Without a checkout, a file is fetched only if a finding may have been pushed off an added line."""
        files = self._changes.files
        in_text = [f for f in findings if f.line and f.path in files and files[f.path].is_text]
        if not self._tree.is_checked_out:
            in_text = [f for f in in_text if files[f.path or ""].may_be_miscounted(f.line or 0)]
        texts = await self._linted({f.path for f in in_text if f.path})
        numbers = {path: found for path, lines in texts.items() if (found := git_numbers(path, lines))}
        return [
            renumbered(f, numbers[f.path], texts[f.path], files[f.path].added) if f.path in numbers else f
            for f in findings
        ]

    async def _trace(self, findings: Sequence[Finding], threaded: Collection[str]) -> _Traced:
        """From the lines of a merge commit back to the head's."""
        if self._tree.commit == self._head:
            return _Traced([Sighting(finding, finding) for finding in findings])
        files, local = self._changes.files, self._tree.is_checked_out
        maps = await self._line_maps(files.keys() & {f.path for f in findings if f.line})
        watched = [path for path, file in files.items() if file.is_text and (local or path in threaded)]
        lost = {path for path, lines in (await self._linted(watched)).items() if not lines}

        # An added line that maps to nothing is known by its text: in its own file, or in any if that is lost.
        moved_away = {text for path in lost for text in files[path].added.values()}
        unmapped = {
            path: {files[path].added[line] for line in files[path].added.keys() - numbers.values()}
            for path, numbers in maps.items()
        }

        def is_suspect(sighting: Sighting) -> bool:
            elsewhere = bool(lost) and local and sighting.reported.path not in files
            return sighting.on_head is None or elsewhere

        sightings = [Sighting(f, moved(f, maps[f.path]) if f.path in maps else f) for f in findings]
        texts = await self._linted({s.reported.path for s in sightings if s.reported.path and is_suspect(s)})
        traced = _Traced([], [], lost)
        for sighting in sightings:
            path, line = sighting.reported.path or "", sighting.reported.line or 0
            if is_suspect(sighting) and texts.get(path, {}).get(line) in unmapped.get(path, moved_away):
                traced.untraced.append(sighting.reported)
                traced.lost.update(files.keys() & {path})
            else:
                traced.sightings.append(sighting)
        return traced

    async def _line_maps(self, paths: Collection[str]) -> dict[str, dict[int, int]]:
        files, linted = self._changes.files, await self._linted(paths)
        # Where the diff's lines stand at their own numbers, the target branch has moved nothing that matters.
        shifted = [p for p, lines in linted.items() if lines and not files[p].lines.items() <= lines.items()]
        head = await self._files.lines(self._head, shifted)
        return {path: line_map(linted[path], head[path]) for path in shifted}

    async def _linted(self, paths: Collection[str]) -> dict[str, Lines]:
        return await self._files.lines(self._tree.commit, paths)

    def _warnings(self, proof: Proof) -> list[str]:
        warnings = []
        if proof.stray_path:
            warnings.append(
                f"None of the paths in the {proof.source} report is in the repository (such as "
                f"{proof.stray_path}). Its findings are only in the summary, and it closes no thread. Pass "
                "--root with the folder that the tool ran in."
            )
        outcome = "so its threads stay as they are, and findings in it are only in the summary."
        for reason in set(proof.unchecked.values()):
            paths = some_of([path for path, why in proof.unchecked.items() if why == reason])
            warnings.append(f"{paths} {reason}, {outcome} Lint it as it was committed.")
        if proof.untraced:
            paths = some_of(proof.untraced)
            warnings.append(f"{paths} cannot be traced through the merge commit, {outcome} Lint the head.")
        return warnings
