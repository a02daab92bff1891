"""A merge request's diff.

`changes` with raw diffs gives all that GitLab stored, and its count of files, in one reply. The newer `diffs`
endpoint has 30 files to a page, does not say that files were left out, and on many versions blanks every
patch but the first few small ones. It is read only where `changes`, which is deprecated, has gone.
https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/entities/merge_request_changes.rb
"""

from msgspec import Struct

from forgeonce.diff import DiffError, FileDiff, Hunk, parse_hunks
from forgeonce.forges.gitlab.api import GitLabApi
from forgeonce.forges.gitlab.records import ChangedFile, DiffRefs
from forgeonce.forges.records import Diff
from forgeonce.tasks import together

_MOST_PROBES = 32
"""How many doubtful patches are settled by reading the file on both sides."""


class _Patch(ChangedFile, gc=False):
    diff: str = ""
    too_large: bool | None = None
    collapsed: bool | None = None

    @property
    def doubtful(self) -> bool:
        """Before 18.4, a withheld patch looks just like an empty file, a bare rename or a change of mode.

        Later servers flag it: https://github.com/gitlabhq/gitlabhq/blob/master/lib/api/entities/diff.rb
        """
        may_be_empty = self.old_path != self.new_path or self.a_mode != self.b_mode
        return not self.diff and self.too_large is None and may_be_empty

    @property
    def mode_only(self) -> bool:
        return not self.diff and self.a_mode != self.b_mode and None not in self.paths

    def hunks(self) -> tuple[Hunk, ...] | None:
        if not self.diff:
            return () if self.too_large is False and not self.collapsed else None
        try:
            return parse_hunks(self.diff)
        except DiffError:
            return None


class _Totals(Struct, kw_only=True):
    changes_count: str | None = None
    """Such as "1000+" for a cut diff; null for one that is empty or not made yet."""
    diff_refs: DiffRefs | None = None


class _Changes(_Totals):
    changes: list[_Patch]


async def _stored(api: GitLabApi, request: str) -> _Changes:
    if found := await api.transport.find(f"{request}/changes", _Changes, {"access_raw_diffs": "true"}):
        return found
    patches = await api.pages(f"{request}/diffs", list[_Patch], {"per_page": 30})
    totals = await api.transport.get(request, _Totals)
    return _Changes(patches, changes_count=totals.changes_count, diff_refs=totals.diff_refs)


async def read_diff(api: GitLabApi, repo: str, number: int) -> Diff:
    found = await _stored(api, api.request_path(repo, number))
    refs = found.diff_refs or DiffRefs()
    files = [FileDiff(*patch.paths, patch.hunks(), patch.mode_only) for patch in found.changes]

    async def content(sha: str | None, path: str | None) -> bytes | None:
        return await api.file(repo, sha, path) if sha and path else b""

    async def probe(index: int) -> None:
        old_path, new_path = found.changes[index].paths
        old, new = await together([content(refs.base_sha, old_path), content(refs.head_sha, new_path)])
        if old is not None and old == new:
            files[index] = FileDiff(old_path, new_path, (), found.changes[index].mode_only)

    if refs.base_sha and refs.head_sha:
        doubtful = [index for index, patch in enumerate(found.changes) if patch.doubtful]
        await together(map(probe, doubtful[:_MOST_PROBES]))
    all_listed = bool(refs.head_sha) and (found.changes_count or "0") == str(len(files))
    return Diff(tuple(files), all_listed, refs.head_sha)
