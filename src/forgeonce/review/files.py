"""The files that reports speak of: read from the checkout where it has them, else from the forge."""

from collections.abc import Collection, Sequence
from itertools import islice
from os.path import lexists
from pathlib import PureWindowsPath

from forgeonce.forges.base import Forge
from forgeonce.git import Checkout
from forgeonce.model import Finding, Report
from forgeonce.review.changes import Changes, line_map, moved, split_lines
from forgeonce.transport import together

_PROBES = 5


class Files:
    def __init__(
        self, forge: Forge, repo: str, head: str, checkout: Checkout | None, merge: str | None
    ) -> None:
        """`merge` is the temporary merge commit that the CI job was started on, if any."""
        self._forge = forge
        self._repo = repo
        self._head = head
        self._checkout = checkout
        self._read: dict[tuple[str, str], dict[int, str]] = {}
        self.linted = merge or head
        """The commit whose line numbers the reports use."""
        if checkout and checkout.head and (checkout.head == head or head in checkout.parents()[1:]):
            self.linted = checkout.head

    async def lines(self, commit: str, paths: Collection[str]) -> dict[str, dict[int, str]]:
        """The lines of each file. A file that is not there has none."""
        new = [path for path in paths if (commit, path) not in self._read]
        local = self._checkout.files(commit, new) if self._checkout and new else {}
        remote = [path for path in new if path not in local]
        fetched = await together(self._forge.file(self._repo, commit, path) for path in remote)
        for path, content in (*local.items(), *zip(remote, fetched, strict=True)):
            self._read[commit, path] = {} if content is None else split_lines(content)
        return {path: self._read[commit, path] for path in paths}

    async def on_head(self, findings: Sequence[Finding], changes: Changes) -> list[Finding | None]:
        """Each finding with the head's line numbers; None where the head lacks the line."""
        if self.linted == self._head:
            return list(findings)
        linted = await self.lines(self.linted, changes.files.keys() & {f.path for f in findings if f.line})
        # Where the diff's lines stand at their own numbers, the target branch has moved nothing that matters.
        shifted = [
            p for p, lines in linted.items() if lines and not changes.files[p].lines.items() <= lines.items()
        ]
        head = await self.lines(self._head, shifted)
        maps: dict[str | None, dict[int, int]] = {
            path: line_map(linted[path], head[path]) for path in shifted
        }
        return [moved(f, maps[f.path]) if f.path in maps else f for f in findings]

    async def astray(self, report: Report, changes: Changes) -> str | None:
        """One of a report's paths, if it has some and none is in the repository."""
        paths = dict.fromkeys(finding.path for finding in report.findings if finding.path)
        if not paths or not paths.keys().isdisjoint([*changes.files, *changes.withheld]):
            return None
        inside = [p for p in paths if not PureWindowsPath(p).anchor and ".." not in p.split("/")]
        if self._checkout and any(lexists(self._checkout.root / path) for path in inside):
            return None
        probes = await self.lines(self.linted, list(islice(inside, 0, None, len(inside) // _PROBES + 1)))
        return None if any(probes.values()) else next(iter(paths))
