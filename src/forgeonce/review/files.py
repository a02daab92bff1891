"""Ties the reports' paths and lines to the head. Files come from the checkout, or else from the forge."""

from collections.abc import Collection, Sequence
from itertools import islice
from os.path import lexists
from pathlib import PureWindowsPath

from forgeonce.forges.base import Forge
from forgeonce.git import Checkout
from forgeonce.model import Edit, Finding, Report
from forgeonce.review.changes import Changes, line_map, moved, patched, split_lines
from forgeonce.tasks import together

_PROBES = 5
Lines = dict[int, str]


class Files:
    def __init__(
        self, forge: Forge, repo: str, changes: Changes, *, head: str, linted: str, checkout: Checkout | None
    ) -> None:
        """`linted` is the commit whose line numbers the reports use: the head, or a merge of it."""
        self._forge = forge
        self._repo = repo
        self._changes = changes
        self._head = head
        self._linted = linted
        self._checkout = checkout
        self._maps: dict[str | None, dict[int, int]] = {}
        self._read: dict[tuple[str, str], Lines] = {}

    async def linted(self, paths: Collection[str]) -> dict[str, Lines]:
        return await self._lines(self._linted, paths)

    async def on_head(self, findings: Sequence[Finding]) -> list[Finding | None]:
        """Each finding with the head's line numbers; None where the head lacks the line."""
        if self._linted == self._head:
            return list(findings)
        files = self._changes.files
        linted = await self.linted(files.keys() & {f.path for f in findings if f.line})
        # Where the diff's lines stand at their own numbers, the target branch has moved nothing that matters.
        shifted = [p for p, lines in linted.items() if lines and not files[p].lines.items() <= lines.items()]
        head = await self._lines(self._head, shifted)
        maps = self._maps = {p: line_map(linted[p], head[p]) for p in shifted}
        return [moved(f, maps[f.path]) if f.path in maps else f for f in findings]

    async def untraced(
        self, findings: Sequence[Finding], on_head: Sequence[Finding | None], threaded: Collection[str]
    ) -> tuple[list[Finding], set[str]]:
        """On a merge commit: the findings that may be on an added line although they map to none, and the
        changed files that they may be in. The target branch may have renamed or reshuffled the file."""
        if self._linted == self._head:
            return [], set()
        files, local = self._changes.files, self._is_checked_out()
        watched = await self.linted(
            [p for p, file in files.items() if file.is_text and (local or p in threaded)]
        )
        lost = {path for path, lines in watched.items() if not lines}
        moved_away = {text for path in lost for text in files[path].added.values()}
        candidates = [
            finding
            for finding, mapped in zip(findings, on_head, strict=True)
            if mapped is None or (lost and local and finding.path and finding.path not in files)
        ]
        unmatched = {
            path: {files[path].added[n] for n in files[path].added.keys() - lines.values()}
            for path, lines in self._maps.items()
            if path
        }
        texts = await self.linted({finding.path for finding in candidates if finding.path and finding.line})
        found = [
            f
            for f in candidates
            if f.path and f.line and texts[f.path].get(f.line) in unmatched.get(f.path, moved_away)
        ]
        return found, lost | (files.keys() & {finding.path for finding in found})

    async def altered(self, paths: Collection[str]) -> dict[str, Lines | None]:
        """Those of these changed files that differ in the work tree, as after a linter's own fixes, with
        their lines there; None for one that is not checked out."""
        if not (self._checkout and self._is_checked_out()):
            return {}
        diff = {path: self._changes.files[path].lines for path in paths if self._changes.files[path].is_text}
        committed = diff if self._linted == self._head else await self.linted(diff)
        found: dict[str, Lines | None] = {}
        for path, expected in committed.items():
            file = self._checkout.root / path
            try:
                if (
                    not file.is_symlink()
                    and not expected.items() <= (lines := split_lines(file.read_bytes())).items()
                ):
                    found[path] = lines
            except (OSError, ValueError):
                if expected:
                    found[path] = None
        modified = set(self._checkout.modified()) if any(found.values()) else set()
        return {path: lines for path, lines in found.items() if lines is None or path in modified}

    async def leads_to(self, path: str, edits: Sequence[Edit], lines: Lines | None) -> bool:
        """Whether these edits make these lines out of the committed file, as those of `git diff` do."""
        if not edits or not lines:
            return False
        committed = await self.linted([path])
        return patched(committed[path], edits) == list(lines.values())

    async def astray(self, report: Report) -> str | None:
        """One of a report's paths, if it has some and none is in the repository."""
        paths = dict.fromkeys(finding.path for finding in report.findings if finding.path)
        if not paths or not paths.keys().isdisjoint([*self._changes.files, *self._changes.withheld]):
            return None
        inside = [p for p in paths if not PureWindowsPath(p).anchor and ".." not in p.split("/")]
        if self._checkout and any(lexists(self._checkout.root / path) for path in inside):
            return None
        probes = await self.linted(list(islice(inside, 0, None, len(inside) // _PROBES + 1)))
        return None if any(probes.values()) else next(iter(paths))

    def _is_checked_out(self) -> bool:
        return self._checkout is not None and self._checkout.head == self._linted

    async def _lines(self, commit: str, paths: Collection[str]) -> dict[str, Lines]:
        """A file that is not there has no lines."""
        new = [path for path in paths if (commit, path) not in self._read]
        local = self._checkout.files(commit, new) if self._checkout and new else {}
        remote = [path for path in new if path not in local]
        fetched = await together(self._forge.file(self._repo, commit, path) for path in remote)
        for path, content in (*local.items(), *zip(remote, fetched, strict=True)):
            self._read[commit, path] = {} if content is None else split_lines(content)
        return {path: self._read[commit, path] for path in paths}
