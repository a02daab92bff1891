"""Spots a GitLab merge request pipeline that holds no job but forgeonce's.

Where a commit has both kinds of pipeline, "Pipelines must succeed" checks only the merge request's. So a
lone job there passes for the tests that failed in the branch pipeline.
See https://docs.gitlab.com/user/project/merge_requests/auto_merge/
"""

from msgspec import Struct

from forgeonce.ci import Target
from forgeonce.doctor.locks.pipeline_file import without_parallel_suffix
from forgeonce.tasks import together
from forgeonce.urls import segment

ADVICE = (
    "The merge request pipeline holds no job but forgeonce's, and GitLab checks it in place of the branch "
    "pipeline: tests that fail there do not block the merge. Give the job `stage: .post` and the `rules` "
    "of templates/gitlab-ci.yml."
)


class _Pipeline(Struct):
    id: int
    project_id: int | None = None
    ref: str = ""


class _Request(Struct):
    head_pipeline: _Pipeline | None = None


class _Job(Struct):
    name: str


async def is_lone(target: Target) -> bool | None:
    """Judges the asking job's merge request pipeline, else the head pipeline. Null if GitLab hides it."""
    transport, job = target.forge.transport, target.job
    own = job if job and job.system == "gitlab" and (job.requests or job.branch) else None
    if own and own.event == "merge_request_event":
        project, pipeline = own.repo, own.identity.run
    else:
        request = f"projects/{segment(target.repo)}/merge_requests/{target.number}"
        head = (await transport.get(request, _Request)).head_pipeline
        if not (head and head.ref.startswith("refs/merge-requests/")):
            return False
        project, pipeline = str(head.project_id or target.repo), str(head.id)
    path = f"projects/{segment(project)}/pipelines/{segment(pipeline)}"
    # Jobs that trigger other pipelines are listed apart. A second page would not be all forgeonce's.
    replies = await together(
        transport.read(f"{path}/{kind}", {"per_page": 100}, accept=(403, 404)) for kind in ("jobs", "bridges")
    )
    names = [each.name for reply in replies if reply.status == 200 for each in reply.decode(list[_Job])]
    asker = without_parallel_suffix(own.identity.name) if own else None
    if any("forgeonce" not in name.lower() and without_parallel_suffix(name) != asker for name in names):
        return False
    return bool(names) if all(reply.status == 200 for reply in replies) else None
