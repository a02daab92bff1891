"""Files and changes at a commit, read from git's trees.

Trees are the authority. Where Gitea takes a `ref`, a branch or tag whose name spells a commit's SHA wins over
that commit, so anyone who can push could choose what `raw` answers.
Shown by test_a_branch_named_like_a_commit_cannot_change_what_is_read.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct, json

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.forges.gitea.api import Api, route
from forgeonce.forges.gitea.records import Blob, Entry, Tree
from forgeonce.forges.paging import Once, all_pages, filled_in, is_blob
from forgeonce.forges.records import PathChange
from forgeonce.tasks import at_once, together
from forgeonce.urls import segment, segments

FOLDER, FILE, EXECUTABLE, SUBMODULE = "040000", "100644", "100755", "160000"
DEEP_LIMIT = 5000
"""A tree with more entries than this is read a level at a time, and only where it is needed."""
# Shown by test_file_contents_stops_short_silently.
BATCH = 30
"""By default, the most files that `file-contents` answers for."""
_KEPT = 32

Entries = dict[str, Entry]


class _Listed(Struct):
    entries: Entries
    """By path. A folder is here only if its contents are not."""
    # Shown by test_names_that_collide_in_json_make_a_comparison_incomplete.
    whole: bool
    """False if names collided, as those that are not UTF-8 can in JSON."""


class _NoSuchTree(RejectedError):
    pass


class Trees:
    def __init__(self, api: Api) -> None:
        self._transport = api.transport
        self._kept: dict[tuple[str, str, bool], Once[_Listed]] = {}

    async def file(self, repo: str, sha: str, path: str) -> bytes | None:
        raw = self._transport.read(f"{route(repo)}/raw/{segments(path)}", {"ref": sha}, accept=(404,))
        reply, entry = await at_once(raw, self._entry(repo, sha, path))
        if isinstance(entry, _NoSuchTree) and reply.status != 404:
            raise entry
        if not isinstance(entry, Entry) or entry.mode in (FOLDER, SUBMODULE):
            return None
        content: bytes | None = reply.body
        if not is_blob(reply.body, entry.sha):
            content = (await self._transport.get(f"{route(repo)}/git/blobs/{entry.sha}", Blob)).content
            if not is_blob(content or b"", entry.sha):
                raise UnverifiedError("bad_reply", f"Gitea would not give {path} as it is at {sha}.")
        return content or b""

    async def files(self, repo: str, sha: str, paths: Sequence[str]) -> list[bytes | None]:
        proved = {}
        if len(paths) > 1:
            reads = (self._batch(repo, sha, paths), together(self._entry(repo, sha, path) for path in paths))
            results: list[Any] = await together(reads)
            for path, blob, entry in zip(paths, *results, strict=False):  # The answer may stop short.
                content = blob and blob.content
                if content is not None and isinstance(entry, Entry) and is_blob(content, entry.sha):
                    proved[path] = content
        return await filled_in(paths, proved, partial(self.file, repo, sha))

    async def _batch(self, repo: str, sha: str, paths: Sequence[str]) -> list[Blob | None]:
        """Nothing where it fails, as on a server that lacks the endpoint."""
        params = {"ref": sha, "body": json.encode({"files": paths}).decode()}
        try:
            reply = await self._transport.read(f"{route(repo)}/file-contents", params, retry=False)
            return reply.decode(list[Blob | None])
        except ForgeonceError:
            return []

    async def _entry(self, repo: str, sha: str, path: str) -> Entry | _NoSuchTree | None:
        try:
            entries = (await self._listed(repo, sha, deep="/" in path)).entries
        except _NoSuchTree as missing:
            return missing
        first, _, rest = path.partition("/")
        if rest and first in entries and entries[first].mode == FOLDER:
            return await self._entry(repo, entries[first].sha, rest)
        return entries.get(path)

    async def changes(self, repo: str, old: str, new: str) -> tuple[tuple[PathChange, ...], bool]:
        """What differs between two commits, and whether that is certainly all."""
        before: Entries = {}
        after: Entries = {}
        folders, whole = [(before, "", old), (after, "", new)], True
        while folders:
            found = await together(self._listed(repo, sha, deep=True) for _, _, sha in folders)
            for (side, prefix, _), listed in zip(folders, found, strict=True):
                side.update((prefix + path, entry) for path, entry in listed.entries.items())
                whole = whole and listed.whole
            for path in before.keys() & after.keys():
                if (before[path].mode, before[path].sha) == (after[path].mode, after[path].sha):
                    del before[path], after[path]
            folders = [
                (side, f"{path}/", side.pop(path).sha)
                for side in (before, after)
                for path in [path for path, entry in side.items() if entry.mode == FOLDER]
            ]
        return tuple(_paired(before, after)), whole

    async def _listed(self, repo: str, sha: str, *, deep: bool) -> _Listed:
        key = (repo, sha, deep)
        once = self._kept.setdefault(key, Once(lambda: self._list(repo, sha, deep)))
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return await once()

    async def _list(self, repo: str, sha: str, deep: bool) -> _Listed:
        async def read(number: int) -> Tree:
            params = {"page": str(number), "recursive": "true" if deep else "false"}
            reply = await self._transport.read(
                f"{route(repo)}/git/trees/{segment(sha)}", params, accept=(400, 404)
            )
            if reply.status != 200:
                raise _NoSuchTree("not_found", f"Gitea shows no commit {sha} in {repo}.")
            return reply.decode(Tree)

        first = await read(1)
        if deep and first.total_count > DEEP_LIMIT:
            return await self._list(repo, sha, False)
        last = math.ceil(first.total_count / max(len(first.tree or ()), 1))

        async def page(number: int) -> tuple[list[Entry], int]:
            return (first if number == 1 else await read(number)).tree or [], last

        rows = await all_pages(page)
        entries = {row.path: row for row in rows if not (deep and row.mode == FOLDER)}
        return _Listed(entries, len({row.path for row in rows}) == first.total_count)


def _paired(before: Entries, after: Entries) -> Iterator[PathChange]:
    """A file that moved with its content intact is a rename. Any other move is a deletion and an addition."""
    gone: dict[str, list[str]] = {}
    for path in sorted(before.keys() - after.keys(), reverse=True):
        gone.setdefault(before[path].sha, []).append(path)
    for path, entry in sorted(after.items()):
        twins = gone.get(entry.sha)
        source = path if path in before else twins.pop() if twins else None
        old_mode = before[source].mode if source else FILE
        regular = entry.mode == old_mode and entry.mode in (FILE, EXECUTABLE)
        yield PathChange(old_path=source, new_path=path, regular=regular)
    for path in sorted(path for paths in gone.values() for path in paths):
        yield PathChange(old_path=path, new_path=None, regular=before[path].mode in (FILE, EXECUTABLE))
