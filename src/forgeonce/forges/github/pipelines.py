"""What GitHub shows of a workflow run's concurrency groups."""

from msgspec import Struct

from forgeonce.forges.github.api import repo_path
from forgeonce.forges.github.forge import GitHub
from forgeonce.forges.github.replies import decode_at
from forgeonce.forges.protocols import Forge, needs
from forgeonce.urls import segment


class Member(Struct):
    run_id: int
    status: str
    job_id: int | None = None
    """Null where the whole run holds the group, or waits for it."""
    job_name: str | None = None


class Group(Struct):
    group_name: str
    group_members: list[Member]


async def concurrency_groups(forge: Forge, repo: str, run: str) -> list[Group] | None:
    """Null where the server lacks the endpoint, or the token `actions: read`."""
    path = f"{repo_path(repo)}/actions/runs/{segment(run)}/concurrency_groups"
    reply = await needs(GitHub, forge).transport.read(path, {"per_page": 100}, accept=(403, 404, 422))
    return decode_at(reply, list[Group], "concurrency_groups") if reply.status == 200 else None
