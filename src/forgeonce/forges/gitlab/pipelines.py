"""What GitLab shows of a project's pipelines: their definition, their jobs, and their resource groups."""

from collections.abc import Callable

from msgspec import Struct

from forgeonce.errors import RejectedError
from forgeonce.forges.gitlab.api import project_path
from forgeonce.forges.gitlab.forge import GitLab
from forgeonce.forges.gitlab.records import HeadPipeline, RequestDetail
from forgeonce.forges.protocols import Forge, needs
from forgeonce.tasks import together
from forgeonce.urls import segment

_HIDDEN = (403, 404)


class Configuration(Struct, frozen=True):
    """Where a project keeps the definition of its pipelines."""

    path: str
    project: str | None = None
    """Null for the commit under test."""
    ref: str | None = None

    @property
    def remote(self) -> bool:
        return self.path.startswith(("http://", "https://"))


class _Job(Struct):
    name: str


class _Group(Struct):
    key: str


class _Holder(Struct):
    id: int | None = None


class Pipelines:
    """Reads about the pipelines of one project."""

    def __init__(self, forge: Forge, repo: str) -> None:
        self._api = needs(GitLab, forge)
        self._transport = self._api.transport
        self._repo = repo
        self._path = project_path(repo)

    async def configuration(self) -> Configuration:
        """From the project's settings, since a pipeline can set CI_CONFIG_PATH to anything."""
        setting = (await self._api.settings(self._repo)).ci_config_path
        whole = Configuration(setting or ".gitlab-ci.yml")
        if whole.remote or "@" not in whole.path:
            return whole
        path, _, place = whole.path.partition("@")
        other, _, ref = place.partition(":")
        return Configuration(path, other, ref or None)

    async def head_pipeline(self, number: int) -> HeadPipeline | None:
        path = self._api.request_path(self._repo, number)
        return (await self._transport.get(path, RequestDetail)).head_pipeline

    async def has_only(self, pipeline: str, wanted: Callable[[str], bool]) -> bool | None:
        """Whether the pipeline has jobs, all with wanted names. Null if GitLab hides some."""
        # Jobs that trigger other pipelines are listed apart. A second page would not be all forgeonce's.
        paths = (f"{self._path}/pipelines/{segment(pipeline)}/{kind}" for kind in ("jobs", "bridges"))
        replies = await together(self._transport.read(p, {"per_page": 100}, accept=_HIDDEN) for p in paths)
        names = [job.name for reply in replies if reply.status == 200 for job in reply.decode(list[_Job])]
        if not all(map(wanted, names)):
            return False
        return bool(names) if all(reply.status == 200 for reply in replies) else None

    async def holds(self, job_id: str, key: str) -> bool | None:
        """Whether a job holds a resource group. Null where the server (before 18.6) or token cannot say."""
        path = f"{self._path}/resource_groups/{segment(key)}/current_job"
        reply = await self._transport.read(path, accept=_HIDDEN)
        if reply.status == 404:
            # An unknown route answers with `error`, and an unknown group with `message`.
            return None if "error" in reply.decode(dict[str, object]) else False
        if reply.status == 403:
            return None
        return reply.body.strip() != b"null" and str(reply.decode(_Holder).id) == job_id

    async def resource_groups(self) -> list[str]:
        """The key of every group that the project ever had, as far as the token may see them."""
        try:
            groups = await self._api.pages(f"{self._path}/resource_groups", list[_Group])
        except RejectedError as error:
            if error.code not in ("forbidden", "not_found"):
                raise
            return []
        return [group.key for group in groups]
