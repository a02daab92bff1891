"""Pipelines, their jobs and commit statuses, and the endpoints for them."""

from dataclasses import dataclass
from functools import partial

from harness.front import Response
from harness.gitlab.paging import paged
from harness.gitlab.state import DEVELOPER, Account, refuse
from harness.simulator import Refuse

_STATES = ("pending", "running", "success", "failed", "canceled", "skipped")


@dataclass(eq=False)
class Job:
    id: int
    pipeline: "Pipeline"
    name: str
    status: str
    author: Account
    kind: str = "job"  # Or "bridge" for a trigger job, or "status".
    allow_failure: bool = False
    description: str | None = None
    downstream: "Pipeline | None" = None
    retried: bool = False

    def json(self):
        return {"id": self.id, "name": self.name, "status": self.status, "allow_failure": self.allow_failure}

    def as_status(self):
        place = {"sha": self.pipeline.sha, "ref": self.pipeline.ref}
        if self.pipeline.instance.job_pipelines:
            place["pipeline_id"] = self.pipeline.id
        return {**self.json(), **place, "description": self.description, "author": self.author.json()}

    def as_job(self):
        started = {"downstream_pipeline": self.downstream and self.downstream.json()}
        return {**self.json(), "pipeline": self.pipeline.json(), **(started if self.kind == "bridge" else {})}


class Pipeline:
    def __init__(self, instance, project, sha, ref, source, user, source_sha=None):
        self.instance, self.project, self.user = instance, project, user
        self.sha, self.ref, self.source, self.source_sha = sha, ref, source, source_sha
        self.id, self.jobs = next(instance.ids), []
        self.empty_status = "created"  # "failed" after an error in the YAML, "skipped" after [skip ci].
        project.pipelines.append(self)

    def tests(self, sha):
        return sha in (self.sha, self.source_sha)

    def add(self, name, status, **fields):
        """An earlier job of that name counts as retried."""
        for job in self.jobs:
            job.retried |= job.name == name
        self.jobs.append(Job(next(self.instance.ids), self, name, status, **{"author": self.user, **fields}))
        return self.jobs[-1]

    def trigger(self, name, status="success", project=None, **fields):
        """Add a trigger job, and return the pipeline that it starts: a child, or one in another project."""
        source = "pipeline" if project else "parent_pipeline"
        below = Pipeline(self.instance, project or self.project, self.sha, self.ref, source, self.user)
        self.add(name, status, kind="bridge", downstream=below, **fields)
        return below

    def latest(self):
        return [job for job in self.jobs if not job.retried]

    @property
    def status(self):
        excused = {"failed": "success", "canceled": "skipped", "manual": "skipped"}
        found = {
            excused.get(job.status, job.status) if job.allow_failure else job.status for job in self.latest()
        }
        if not found:
            return self.empty_status
        ranked = ("running", "pending", "manual", "created", "failed", "canceled", "success", "skipped")
        return next((status for status in ranked if status in found), "running")

    def json(self):
        fields = {name: getattr(self, name) for name in ("id", "sha", "ref", "status", "source")}
        return {**fields, "project_id": self.project.id}


def install(routes, instance):
    project = "/projects/{project}"
    routes.add(f"GET {project}/repository/commits/{{sha}}/statuses", partial(_list_statuses, instance))
    routes.add(f"POST {project}/statuses/{{sha}}", partial(_set_status, instance))
    for path, kind in (("jobs", "job"), ("bridges", "bridge")):
        routes.add(f"GET {project}/pipelines/{{number}}/{path}", partial(_list_jobs, instance, kind))


def _readable(instance, request, key):
    project = instance.find_project(request, key)
    return project if request.user.role >= project.pipeline_role else refuse(403, "403 Forbidden")


def _of_commit(project, sha):
    """Child pipelines are left out."""
    if not project.store.resolve(sha):
        refuse(404, "404 Commit Not Found")
    return [each for each in project.pipelines if each.sha == sha and each.source != "parent_pipeline"]


def _list_statuses(instance, request, project, sha):
    pipelines = _of_commit(_readable(instance, request, project), sha)
    jobs = sorted((job for each in pipelines for job in each.latest()), key=lambda job: job.id)
    return paged(instance, request, jobs, Job.as_status)


def _list_jobs(instance, kind, request, project, number):
    found = [each for each in _readable(instance, request, project).pipelines if str(each.id) == number]
    jobs = found[0].latest() if found else refuse(404, "404 Not found")
    return paged(instance, request, [job for job in reversed(jobs) if job.kind == kind], Job.as_job)


def _set_status(instance, request, project, sha):
    """A status that matches no pipeline makes one. One on the source branch moves the head pipeline."""
    project, fields = _readable(instance, request, project), request.json
    if request.user.role < DEVELOPER:
        refuse(403, "403 Forbidden")
    if fields.get("state") not in _STATES:
        raise Refuse(400, {"error": "state does not have a valid value"})
    matching = [
        each
        for each in _of_commit(project, sha)
        if fields.get("ref") in (None, each.ref) and fields.get("pipeline_id") in (None, each.id)
    ]
    if matching:
        pipeline = matching[-1]
    else:
        ref = fields.get("ref") or refuse(404, "404 References for commit Not Found")
        pipeline = Pipeline(instance, project, sha, ref, "external", request.user)
    name = fields.get("name", "default")
    if any(job.name == name and job.kind != "status" for job in pipeline.jobs):
        refuse(400, {"name": ["has already been taken"]})
    job = pipeline.add(
        name, fields["state"], kind="status", author=request.user, description=fields.get("description")
    )
    for mr in project.requests.values():
        if mr.source is project and (mr.source_branch, mr.tip) == (pipeline.ref, sha):
            mr.head_pipeline = pipeline
    return Response(201, job.as_status())
