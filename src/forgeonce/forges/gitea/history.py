"""Questions about commits.

Gitea has no call for a merge base. Its `compare` lists no net changes, and no commits at all between
unrelated histories, just as for an ancestor. Shown by test_compare_cannot_tell_a_stranger_from_an_ancestor.
"""

from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.forges.adapter.comparing import Own, edge
from forgeonce.forges.gitea.api import TOTAL, GiteaApi, route, while_lagging
from forgeonce.forges.gitea.records import Commit
from forgeonce.tasks import together
from forgeonce.urls import segment

_BARE = {"stat": "false", "verification": "false", "files": "false"}
"""Each of these costs the server a git process per commit."""


async def find_commit(api: GiteaApi, repo: str, ref: str) -> Commit | None:
    path = f"{route(repo)}/git/commits/{segment(ref)}"
    return await api.transport.find(path, Commit, _BARE, absent=(404, 422))


async def commits_beyond(api: GiteaApi, repo: str, tip: str, other: str) -> list[Commit]:
    """The commits that `tip` has and `other` lacks, newest first."""
    return await api.pages(f"{route(repo)}/commits", Commit, {"sha": tip, "not": other, **_BARE})


async def own_commits(api: GiteaApi, repo: str, tip: str, other: str) -> Own:
    return {commit.sha: commit.parent_shas for commit in await commits_beyond(api, repo, tip, other)}


async def count_beyond(api: GiteaApi, repo: str, tip: str, other: str) -> int:
    params = {"sha": tip, "not": other, "limit": "1", **_BARE}
    # Shown by test_a_first_push_is_seen_before_gitea_has_taken_it_in.
    async for _ in while_lagging():  # A repository passes for empty until its first push is taken in.
        reply = await api.transport.read(f"{route(repo)}/commits", params, accept=(409,))
        if reply.status != 409:
            return max(reply.number(TOTAL) or 0, len(reply.decode(list[Commit])))
    raise UnverifiedError("forge_unavailable", f"Gitea has not yet taken in the first push to {repo}.")


async def merge_base(api: GiteaApi, repo: str, head: str, own: Own) -> tuple[str, bool]:
    """A common ancestor, and whether it is the only best one."""
    shared = sorted(edge(head, own))
    if not shared:
        raise RejectedError(
            "no_merge_base", f"Commit {head} of {repo} and its target have no common history."
        )
    if len(shared) == 1:
        return shared[0], True
    # The best ancestor has all the others behind it, so beyond it lie only the head's own commits.
    counts = await together(count_beyond(api, repo, head, commit) for commit in shared)
    return shared[counts.index(min(counts))], min(counts) == len(own)
