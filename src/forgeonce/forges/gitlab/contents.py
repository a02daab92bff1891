"""Many files of a commit in one request.

GitLab refuses a batch of more than 20 MB, and some releases of 18.4 and 18.5 refuse any:
https://gitlab.com/gitlab-org/gitlab/-/merge_requests/212456
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from forgeonce.errors import ForgeonceError
from forgeonce.forges.adapter import is_blob
from forgeonce.forges.gitlab.api import GitLabApi

_FEW = 10
"""Up to so many files that an answer leaves out are asked for singly, which takes one round trip."""
_BLOBS = """query($project: ID!, $ref: String!, $paths: [String!]!) {
  project(fullPath: $project) {
    repository { blobs(ref: $ref, paths: $paths) { nodes { path oid rawTextBlob } } }
  }
}"""


class _Blob(Struct, rename="camel"):
    path: str
    oid: str
    raw_text_blob: str | None


class _Blobs(Struct):
    nodes: list[_Blob]


class _Repository(Struct):
    blobs: _Blobs


class _Holder(Struct):
    repository: _Repository


class _Data(Struct):
    project: _Holder


class _Answer(Struct):
    data: _Data
    errors: list[object] = []


async def exact_files(
    api: GitLabApi, repo: str, sha: str, paths: Sequence[str]
) -> Mapping[str, bytes | None]:
    """GraphQL may cut or recode a text, so each is checked against its hash.

    It leaves out a missing file, but also every file of a commit that it does not show yet:
    https://github.com/gitlabhq/gitlabhq/blob/master/lib/gitlab/gitaly_client/blobs_stitcher.rb
    """
    try:
        answer = await _read(api, repo, sha, paths)
        has_commit = bool(_blobs(answer))
        if not has_commit and len(paths) > _FEW and await api.find_commit(repo, sha):
            has_commit, answer = True, await _read(api, repo, sha, paths)
    except ForgeonceError:
        return {}
    given = {blob.path for blob in _blobs(answer)}
    left_out = [path for path in paths if path not in given]
    is_proof = has_commit and not answer.errors and given <= set(paths) and len(left_out) > _FEW
    return dict.fromkeys(left_out if is_proof else ()) | {
        blob.path: content
        for blob in _blobs(answer)
        if blob.raw_text_blob is not None and is_blob(content := blob.raw_text_blob.encode(), blob.oid)
    }


async def _read(api: GitLabApi, repo: str, sha: str, paths: Sequence[str]) -> _Answer:
    address = api.transport.base_url.removesuffix("/v4") + "/graphql"
    query = {"query": _BLOBS, "variables": {"project": repo, "ref": sha, "paths": paths}}
    return (await api.transport.read(address, query=query)).decode(_Answer)


def _blobs(answer: _Answer) -> list[_Blob]:
    return answer.data.project.repository.blobs.nodes
