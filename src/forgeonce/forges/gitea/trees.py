"""Files and changes at a commit, read from git's trees.

Trees are the authority. Where Gitea takes a `ref`, a branch or tag whose name spells a commit's SHA wins over
that commit, so anyone who can push could choose what `raw` answers.
Shown by test_a_branch_named_like_a_commit_cannot_change_what_is_read.
"""

import math
from collections.abc import Mapping, Sequence

from msgspec import json

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.forges.adapter import is_blob
from forgeonce.forges.adapter.comparing import FOLDER, SUBMODULE, Entry, TreeDiff, TreeListing, diff_trees
from forgeonce.forges.gitea.api import GiteaApi, route
from forgeonce.forges.gitea.records import Blob, Tree
from forgeonce.forges.paging import Once, all_pages
from forgeonce.tasks import at_once, together
from forgeonce.urls import segment, segments

DEEP_LIMIT = 5000
"""A tree with more entries than this is read a level at a time, and only where it is needed."""
# Shown by test_file_contents_stops_short_silently.
BATCH = 30
"""By default, the most files that `file-contents` answers for."""
_KEPT = 32
"""How many listings of trees are remembered."""


class _NoSuchTree(RejectedError):
    pass


class Trees:
    """Reads files, and accepts only the bytes whose hash the commit's tree has."""

    def __init__(self, api: GiteaApi) -> None:
        self._transport = api.transport
        self._kept: dict[tuple[str, str, bool], Once[TreeListing]] = {}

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

    async def exact_files(self, repo: str, sha: str, paths: Sequence[str]) -> Mapping[str, bytes | None]:
        in_tree = together(self._entry(repo, sha, path) for path in paths)
        blobs, entries = await at_once(self._batch(repo, sha, paths), in_tree)
        exact: dict[str, bytes | None] = {
            p: None for p, entry in zip(paths, entries, strict=True) if entry is None
        }
        for path, blob, entry in zip(paths, blobs, entries, strict=False):  # The answer may stop short.
            content = blob.content if blob else None
            if content is not None and isinstance(entry, Entry) and is_blob(content, entry.sha):
                exact[path] = content
        return exact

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

    async def diff(self, repo: str, old: str, new: str) -> TreeDiff:
        async def read(sha: str | None) -> TreeListing:
            return await self._listed(repo, sha, deep=True) if sha else TreeListing()

        return await diff_trees(lambda before, after: at_once(read(before), read(after)), old, new)

    async def _listed(self, repo: str, sha: str, *, deep: bool) -> TreeListing:
        key = (repo, sha, deep)
        once = self._kept.setdefault(key, Once(lambda: self._list(repo, sha, deep)))
        if len(self._kept) > _KEPT:
            del self._kept[next(iter(self._kept))]
        return await once()

    async def _list(self, repo: str, sha: str, deep: bool) -> TreeListing:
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
        # Names that are not UTF-8 can collide in JSON.
        # Shown by test_names_that_collide_in_json_make_a_comparison_incomplete.
        return TreeListing(entries, whole=len({row.path for row in rows}) == first.total_count)


def renames(diff: TreeDiff) -> dict[str, str]:
    """A file that moved with its content intact is a rename. Any other move is a deletion and an addition."""
    gone: dict[str, list[str]] = {}
    for path in sorted(diff.before.keys() - diff.after.keys(), reverse=True):
        gone.setdefault(diff.before[path].sha, []).append(path)
    added = sorted(diff.after.keys() - diff.before.keys())
    return {path: twins.pop() for path in added if (twins := gone.get(diff.after[path].sha))}
