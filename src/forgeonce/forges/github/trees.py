"""Changed paths between two commits, from their trees.

GitHub's comparison lists at most 300 files and no modes, so it lends only the history and the renames.
https://docs.github.com/rest/commits/commits#compare-two-commits
https://docs.github.com/rest/git/trees#get-a-tree
"""

from typing import Any

from msgspec import Struct

from forgeonce.forges.ancestry import edge, rebases_as_shown
from forgeonce.forges.github.api import PAGE, Api, repo_path
from forgeonce.forges.github.records import Compared
from forgeonce.forges.records import Comparison, PathChange
from forgeonce.tasks import together
from forgeonce.urls import segment

_FOLDER, _FILE, _EXECUTABLE = "040000", "100644", "100755"


class _Entry(Struct, gc=False):
    path: str
    mode: str
    sha: str


class _Tree(Struct):
    tree: list[_Entry]
    truncated: bool


class _Walk:
    """Collects the mode, on each side, of every file that differs."""

    def __init__(self, api: Api, repo: str) -> None:
        self._api = api
        self._trees = f"{repo_path(repo)}/git/trees"
        self.old: dict[str, str] = {}
        self.new: dict[str, str] = {}
        self.complete = True

    async def visit(self, old: str | None, new: str | None, prefix: str = "") -> None:
        trees = await together(self._read(sha, recursive=True) for sha in (old, new))
        whole = not any(tree.truncated for tree in trees)
        if not whole:  # Too large for one reply: go down a level, into the folders that differ.
            trees = await together(self._read(sha, recursive=False) for sha in (old, new))
            self.complete &= not any(tree.truncated for tree in trees)
        before, after = ({entry.path: entry for entry in tree.tree} for tree in trees)
        old_folders: dict[str, str] = {}
        new_folders: dict[str, str] = {}
        for side, other, files, folders in (
            (before, after, self.old, old_folders),
            (after, before, self.new, new_folders),
        ):
            for path, entry in side.items():
                if entry != other.get(path):
                    if entry.mode != _FOLDER:
                        files[prefix + path] = entry.mode
                    elif not whole:
                        folders[path] = entry.sha
        await together(
            self.visit(old_folders.get(path), new_folders.get(path), f"{prefix}{path}/")
            for path in old_folders | new_folders
        )

    async def _read(self, sha: str | None, *, recursive: bool) -> _Tree:
        if sha is None:
            return _Tree([], truncated=False)
        params = {"recursive": "1"} if recursive else None
        return await self._api.transport.get(f"{self._trees}/{segment(sha)}", _Tree, params)


def compare_path(repo: str, base: str, head: str) -> str:
    return f"{repo_path(repo)}/compare/{segment(base)}...{segment(head)}"


async def compare(api: Api, repo: str, base: str, head: str) -> Comparison:
    compared = await api.transport.get(compare_path(repo, base, head), Compared, {"per_page": PAGE})
    merge_base = compared.merge_base_commit.sha
    own = {commit.sha: [parent.sha for parent in commit.parents] for commit in compared.commits}

    async def is_only_base() -> bool:
        if merge_base == base or edge(head, own) == {merge_base}:
            return True
        # Beyond the only merge base lie just the head's own commits. Any other would be counted too.
        since = await api.transport.get(compare_path(repo, merge_base, head), Compared, {"per_page": 1})
        return since.ahead_by == compared.ahead_by

    walk = _Walk(api, repo)
    results: list[Any] = await together((is_only_base(), walk.visit(merge_base, head)))
    gone, added = walk.old.keys() - walk.new.keys(), walk.new.keys() - walk.old.keys()
    renames = {f.filename: f.old_path for f in compared.files if f.old_path in gone and f.filename in added}
    pairs: list[tuple[str | None, str | None]] = [
        (renames.get(path) if path in added else path, path) for path in walk.new
    ]
    pairs += [(path, None) for path in gone - set(renames.values())]
    changes = (
        PathChange(
            old_path=old, new_path=new, regular=_regular(walk.old.get(old or ""), walk.new.get(new or ""))
        )
        for old, new in sorted(pairs, key=lambda pair: pair[1] or pair[0] or "")
    )
    return Comparison(
        merge_base=merge_base,
        changes=tuple(changes),
        complete=results[0] and walk.complete,
        rebases_as_shown=rebases_as_shown(base, head, own),
    )


def _regular(old: str | None, new: str | None) -> bool:
    if old is None:
        return new == _FILE
    return old in (_FILE, _EXECUTABLE) and new in (old, None)
