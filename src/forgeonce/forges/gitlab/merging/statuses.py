"""The pipelines of a merge request's head, and the bot's commit status in one of them.

A commit status on GitLab is one more job in a pipeline, and GitLab makes an `external` pipeline for a status
that finds none. A lone success would thus satisfy "Pipelines must succeed" although nothing was tested:
https://docs.gitlab.com/ci/ci_cd_for_external_repos/external_commit_statuses/

| The pipeline that GitLab goes by | A failure        | A success                                       |
|----------------------------------|------------------|-------------------------------------------------|
| has other jobs that count        | joins it         | joins it                                        |
| has none                         | joins it         | only replaces a failure of ours, as `canceled`  |
| does not exist                   | makes a pipeline | is not written                                  |
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.forges.adapter import RequestPart, if_forbidden
from forgeonce.forges.gitlab.api import GitLabApi, project_path
from forgeonce.forges.gitlab.records import Account, Identified, Pipeline, RequestDetail
from forgeonce.forges.records import Check, JobIdentity, MergeRequest, Status
from forgeonce.tasks import at_once, together
from forgeonce.transport.outcomes import Outcome, Write
from forgeonce.urls import segment

_BESIDE_A_JOB = " (policy)"


class _Job(Struct):
    """A CI job, a trigger job or a commit status."""

    id: int
    name: str
    status: str
    allow_failure: bool = False
    ref: str | None = None
    pipeline_id: int = 0
    """Given only in a commit's listing, and there not by older servers."""
    description: str | None = None
    author: Identified | None = None
    downstream_pipeline: Pipeline | None = None

    def set_by(self, bot: Account) -> bool:
        """A CI job's author is whoever started the pipeline, but only a status has a description."""
        return bool(self.description and self.author and self.author.id == bot.id)

    @property
    def counts(self) -> bool:
        """Whether it is sure to bear on its pipeline's result. A `created` job may yet be skipped."""
        optional = self.allow_failure and self.status in ("manual", "canceled")
        return not optional and self.status not in ("skipped", "created")


class _Placement(Struct):
    """Where a status goes, and as what."""

    pipeline: Pipeline | None
    name: str
    state: Literal["success", "failed", "canceled"]


class GitLabStatuses(RequestPart[GitLabApi]):
    """`is_due` works out where a status belongs, and `set` puts it there."""

    def __init__(self, api: GitLabApi, repo: str, number: int) -> None:
        super().__init__(api, repo, number)
        self._due: dict[Status, _Placement] = {}

    async def checks(self, request: MergeRequest, asker: JobIdentity | None) -> tuple[Check, ...]:
        with if_forbidden("Reading pipelines and their jobs needs the Reporter role and the `api` scope."):
            pipelines, bot = await at_once(self._pipelines(request), self._api.account())
            if not pipelines:
                # The list is also empty for a token that may not see it. This read is refused instead.
                await self._statuses(request.source_repo or self._repo, request.head)
            # The commit's listing has the trigger jobs too, but not what they started.
            built = (each for each in pipelines if each.source != "external")
            jobs, triggers = await at_once(
                self._jobs(pipelines), together(self._listed(each, "bridges") for each in built)
            )
            started = {job.id: job.downstream_pipeline for listing in triggers for job in listing}
            jobs = [replace(job, downstream_pipeline=started.get(job.id)) for job in jobs]
            found = await together(
                self._check(job, pipeline, asker) for job, pipeline in _latest(jobs, pipelines, bot)
            )
        return (*(check for checks in found for check in checks), *_without_jobs(jobs, pipelines))

    async def is_due(self, request: MergeRequest, status: Status) -> bool:
        pipeline, bot = await at_once(self._deciding(request), self._api.account())
        if request.fork and not (pipeline and str(pipeline.project_id) == request.project):
            return False  # The fork's pipelines are not the bot's to write to.
        jobs = await self._jobs([pipeline] if pipeline else [])
        # GitLab refuses a status that is named like a CI job, and ours is often named like the channel.
        taken = any(job.name == status.name and not job.description for job in jobs)
        name = status.name + _BESIDE_A_JOB if taken else status.name
        shown = next((job for job in jobs if job.name == name), None)
        if not status.passed:
            placement = _Placement(pipeline, name, "failed")
        elif any(job.counts and job is not shown and not job.set_by(bot) for job in jobs):
            placement = _Placement(pipeline, name, "success")
        elif shown and shown.status == "failed":
            placement = _Placement(pipeline, name, "canceled")
        else:
            return False
        self._due[status] = placement
        if shown is None:
            return True
        lifted = shown.status == "canceled"
        passed = shown.status == "success" or (lifted and placement.state == "canceled")
        if lifted and shown.set_by(bot) and not passed:
            return True  # A failure that was lifted while it stood alone says nothing.
        return status.replaces(passed=passed, description=shown.description or "", by_bot=shown.set_by(bot))

    async def set(self, request: MergeRequest, status: Status) -> Write[object]:
        if (placement := self._due.pop(status, None)) is None:
            return Write(Outcome.REJECTED, f"No pipeline was found that can take the status {status.name}.")
        body: dict[str, object] = {
            "name": placement.name,
            "description": status.description,
            "state": placement.state,
            "ref": request.source_branch,
        }
        sha = request.head
        # Commit, ref and id must all match. Otherwise GitLab makes a pipeline, which displaces the real one:
        # https://github.com/gitlabhq/gitlabhq/blob/master/app/services/ci/create_commit_status_service.rb
        if pipeline := placement.pipeline:
            sha = pipeline.sha
            body |= {"ref": pipeline.ref, "pipeline_id": pipeline.id}
        path = f"{project_path(self._repo)}/statuses/{segment(sha)}"
        return await self._transport.write("POST", path, body, shape=Identified)

    async def is_required(self, request: MergeRequest, name: str) -> bool | None:
        settings = await self._api.settings(self._repo)
        required = settings.only_allow_merge_if_pipeline_succeeds
        return None if required and request.fork else required

    async def _pipelines(self, request: MergeRequest) -> list[Pipeline]:
        """The head's merge request pipelines, then its branch pipelines, each kind newest first."""
        listed = await self._api.pages(f"{self._path}/pipelines", list[Pipeline])
        ordered = sorted(set(listed), key=lambda each: (not each.for_request, -each.id))
        # A pipeline for merged results runs on a temporary commit, of which the head is a parent.
        merged = next((each for each in ordered if each.for_request and each.ref.endswith("/merge")), None)
        if merged:
            commit = await self._api.find_commit(str(merged.project_id), merged.sha)
            if not (commit and request.head in commit.parent_ids):
                merged = None
        return [each for each in ordered if each.sha == request.head or each is merged]

    async def _deciding(self, request: MergeRequest) -> Pipeline | None:
        """The one pipeline that "Pipelines must succeed" looks at."""
        pipelines = await self._pipelines(request)
        if len(pipelines) > 1:
            chosen = (await self._transport.get(self._path, RequestDetail)).head_pipeline
            pipelines.sort(key=lambda each: not (chosen and each.id == chosen.id))
        return pipelines[0] if pipelines else None

    async def _jobs(self, pipelines: list[Pipeline]) -> list[_Job]:
        """Without those that were retried. A commit's listing covers all of its pipelines."""
        commits = {(str(each.project_id), each.sha) for each in pipelines}
        listings = await together(self._statuses(project, sha) for project, sha in commits)
        wanted = {each.id for each in pipelines}
        newest = {each.ref: each.id for each in reversed(pipelines)}
        jobs = {job.id: job for listing in listings for job in listing}.values()
        placed = (replace(job, pipeline_id=job.pipeline_id or newest.get(job.ref or "", 0)) for job in jobs)
        return [job for job in placed if job.pipeline_id in wanted]

    async def _statuses(self, project: str, sha: str) -> list[_Job]:
        path = f"{project_path(project)}/repository/commits/{segment(sha)}/statuses"
        return await self._api.pages(path, list[_Job])

    async def _listed(self, pipeline: Pipeline, kind: str) -> list[_Job]:
        path = f"projects/{pipeline.project_id}/pipelines/{pipeline.id}/{kind}"
        return await self._api.pages(path, list[_Job])

    async def _check(self, job: _Job, pipeline: Pipeline, asker: JobIdentity | None) -> list[Check]:
        """The job's result, or for a trigger job the results downstream.

        A trigger job succeeds once its pipeline exists, unless it has a `strategy`. With one, it runs for as
        long as the asking job does, if that is downstream.
        """
        below = job.downstream_pipeline
        if job.allow_failure or not below:
            state = "passed" if job.allow_failure else _state(job.status)
            own = bool(asker and asker.id == str(job.id))
            return [Check(name=job.name, state=state, own=own, by_bot=job.set_by(await self._api.account()))]
        # The token may not be able to see into another project, so there the pipeline's status has to do.
        kinds = ("jobs", "bridges") if below.project_id == pipeline.project_id else ()
        listings = await together(self._listed(below, kind) for kind in kinds)
        found = await together(self._check(each, below, asker) for listing in listings for each in listing)
        named = [replace(check, name=f"{job.name}/{check.name}") for checks in found for check in checks]
        return named or [Check(name=job.name, state=_state(below.status))]


def _latest(jobs: list[_Job], pipelines: list[Pipeline], bot: Account) -> list[tuple[_Job, Pipeline]]:
    """The newest job of each name, with its pipeline.

    Branch and merge request pipelines are kept apart, since a job may do different work in each. The bot's
    status follows the deciding pipeline from one kind to the other, and leaves outdated copies behind.
    """
    by_id = {each.id: each for each in pipelines}
    latest: dict[tuple[str, bool | None], tuple[_Job, Pipeline]] = {}
    for job in sorted(jobs, key=lambda job: job.id):
        pipeline = by_id[job.pipeline_id]
        if job.set_by(bot):
            lifted = job.status == "canceled"
            name = job.name.removesuffix(_BESIDE_A_JOB)
            latest[name, None] = (replace(job, name=name, allow_failure=lifted), pipeline)
        else:
            latest[job.name, pipeline.for_request] = (job, pipeline)
    return list(latest.values())


def _without_jobs(jobs: list[_Job], pipelines: list[Pipeline]) -> list[Check]:
    """The newest pipeline of each kind, if it has no jobs to show, as after an error in its YAML."""
    newest = {each.for_request: each for each in reversed(pipelines)}
    filled = {job.pipeline_id for job in jobs}
    return [
        Check(name="pipeline", state=_state(each.status)) for each in newest.values() if each.id not in filled
    ]


def _state(status: str) -> Literal["passed", "failed", "running"]:
    """A manual job that may not fail blocks its pipeline, so it is awaited like any other."""
    if status in ("success", "skipped"):
        return "passed"
    return "failed" if status in ("failed", "canceled", "canceling") else "running"
