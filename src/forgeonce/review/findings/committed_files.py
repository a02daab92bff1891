"""Committed files as numbered lines, and how the work tree differs from them."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from forgeonce.forges.paging import read_files
from forgeonce.forges.protocols import Forge
from forgeonce.git import Checkout

Lines = dict[int, str]
"""A file's lines by number, from 1, without their endings."""


class Files:
    """Reads each file once: from the checkout if it has the commit, and else from the forge."""

    def __init__(self, forge: Forge, repo: str, checkout: Checkout | None) -> None:
        self._forge = forge
        self._repo = repo
        self._checkout = checkout
        self._read: dict[tuple[str, str], Lines] = {}
        self._cleared: dict[str, set[str]] = defaultdict(set)
        """By commit, the files that git has found unaltered. Each source asks about much the same ones."""

    async def lines(self, commit: str, paths: Collection[str]) -> dict[str, Lines]:
        """A file that is not there has no lines."""
        new = [path for path in paths if (commit, path) not in self._read]
        local = self._checkout.files(commit, new) if self._checkout and new else {}
        remote = [path for path in new if path not in local]
        fetched = await read_files(self._forge, self._repo, commit, remote)
        for path, content in (*local.items(), *zip(remote, fetched, strict=True)):
            self._read[commit, path] = {} if content is None else _split_lines(content)
        return {path: self._read[commit, path] for path in paths}

    async def altered(self, root: Path, commit: str, paths: Collection[str]) -> dict[str, Lines]:
        """The files under `root` whose text is not the commit's, with the lines that they have there.

        Git clears most files without their being read. Where it cannot be used, the forge's copy decides.
        """
        present = [path for path in paths if (root / path).is_file() and not (root / path).is_symlink()]
        cleared = self._cleared[commit]
        if self._checkout:
            cleared |= self._checkout.unaltered(commit, [path for path in present if path not in cleared])
        committed = await self.lines(commit, [path for path in present if path not in cleared])
        on_disk = {path: _split_lines((root / path).read_bytes()) for path in committed}
        return {path: lines for path, lines in on_disk.items() if lines != committed[path]}


def _split_lines(content: bytes) -> Lines:
    lines = content.decode(errors="replace").removesuffix("\n").split("\n")
    return {number: line.removesuffix("\r") for number, line in enumerate(lines, 1)}
