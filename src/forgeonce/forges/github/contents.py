"""The contents of commits: many files in one request, and the paths that differ between two commits."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct

from forgeonce.errors import ForgeonceError
from forgeonce.forges.adapter import is_blob
from forgeonce.forges.adapter.comparing import FOLDER, Entry, TreeListing, diff_trees, edge, rebases_as_shown
from forgeonce.forges.github.api import PAGE, GitHubApi, repo_path
from forgeonce.forges.github.records import Compared
from forgeonce.forges.records import Comparison
from forgeonce.tasks import at_once, together
from forgeonce.urls import segment

BATCH = 50


class _Blob(Struct):
    oid: str = ""
    text: str | None = None


class _Tree(Struct):
    tree: list[Entry]
    truncated: bool


async def exact_files(
    api: GitHubApi, repo: str, sha: str, paths: Sequence[str]
) -> Mapping[str, bytes | None]:
    """GraphQL may cut or recode a text, so each is checked against its hash."""
    owner, _, name = repo.partition("/")
    keys = {f"f{number}": path for number, path in enumerate(paths)}
    objects = {"commit": sha} | {key: f"{sha}:{path}" for key, path in keys.items()}
    declared = "".join(f", ${key}: String!" for key in objects)
    fields = " ".join(f"{key}: object(expression: ${key}) {{ oid ...blob }}" for key in objects)
    query = (
        f"query($owner: String!, $name: String!{declared}) "
        f"{{ repository(owner: $owner, name: $name) {{ {fields} }} }} fragment blob on Blob {{ text }}"
    )
    variables = {"owner": owner, "name": name} | objects
    try:
        found = await api.query(query, variables, dict[str, _Blob | None], at="repository")
    except ForgeonceError:
        return {}
    # In a commit that GitHub does not show yet, every file would seem to be missing.
    missing = [path for key, path in keys.items() if found.get("commit") and key in found and not found[key]]
    return dict.fromkeys(missing) | {
        path: content
        for key, path in keys.items()
        if (blob := found.get(key))
        and blob.text is not None
        and is_blob(content := blob.text.encode(), blob.oid)
    }


def compare_path(repo: str, base: str, head: str) -> str:
    return f"{repo_path(repo)}/compare/{segment(base)}...{segment(head)}"


async def compare_briefly(api: GitHubApi, repo: str, base: str, head: str) -> Compared:
    """With only one of the commits."""
    return await api.transport.get(compare_path(repo, base, head), Compared, {"per_page": 1})


async def compare(api: GitHubApi, repo: str, base: str, head: str) -> Comparison:
    """GitHub's comparison lists at most 300 files and no modes, so it lends only the history and the renames.

    https://docs.github.com/rest/commits/commits#compare-two-commits
    """
    compared = await api.transport.get(compare_path(repo, base, head), Compared, {"per_page": PAGE})
    merge_base = compared.merge_base_commit.sha
    own = {commit.sha: [parent.sha for parent in commit.parents] for commit in compared.commits}

    async def is_only_base() -> bool:
        if merge_base == base or edge(head, own) == {merge_base}:
            return True
        # Beyond the only merge base lie just the head's own commits. Any other would be counted too.
        since = await compare_briefly(api, repo, merge_base, head)
        return since.ahead_by == compared.ahead_by

    only, diff = await at_once(is_only_base(), diff_trees(partial(_read_trees, api, repo), merge_base, head))
    gone, added = diff.before.keys() - diff.after.keys(), diff.after.keys() - diff.before.keys()
    renames = {f.filename: f.old_path for f in compared.files if f.old_path in gone and f.filename in added}
    changes = sorted(diff.changes(renames), key=lambda change: change.new_path or change.old_path or "")
    return Comparison(
        merge_base=merge_base,
        changes=tuple(changes),
        complete=only and diff.whole,
        rebases_as_shown=rebases_as_shown(base, head, own),
    )


async def _read_trees(api: GitHubApi, repo: str, old: str | None, new: str | None) -> list[TreeListing]:
    """Both in full, or one level of both if either is too large: https://docs.github.com/rest/git/trees"""

    async def read(sha: str | None, *, deep: bool) -> TreeListing:
        if sha is None:
            return TreeListing()
        params = {"recursive": "1"} if deep else None
        found = await api.transport.get(f"{repo_path(repo)}/git/trees/{segment(sha)}", _Tree, params)
        entries = {entry.path: entry for entry in found.tree if not (deep and entry.mode == FOLDER)}
        return TreeListing(entries, whole=not found.truncated)

    trees = await together(read(sha, deep=True) for sha in (old, new))
    if all(tree.whole for tree in trees):
        return trees
    return await together(read(sha, deep=False) for sha in (old, new))
