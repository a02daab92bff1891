"""Finds the forge, the merge request and the commit: from `--pr`, or from the CI job's variables."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.ci import actions, gitlab, other, woodpecker
from forgeonce.ci.job import Env, Job
from forgeonce.errors import InputError
from forgeonce.forges.address import locate_request
from forgeonce.forges.protocols import Directory, HttpForge, needs
from forgeonce.forges.records import Site
from forgeonce.forges.registry import connect
from forgeonce.forges.tokens import forge_token
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Limits

__all__ = ["Job", "Target", "detect", "job_token", "open_target"]


class Target(Struct, frozen=True, kw_only=True):
    forge: HttpForge
    repo: str
    number: int
    sha: str | None
    """The commit that the CI job judges; null outside CI, or where the job does not say."""
    job: Job | None
    token: str

    def __repr__(self) -> str:
        return f"Target({self.forge.site.url}, {self.repo}, {self.number}, sha={self.sha})"


def detect(env: Env, kind: str | None = None) -> Job | None:
    """The job that these variables describe; null outside CI."""
    known = actions.detect(env) or woodpecker.detect(env) or gitlab.detect(env)
    if known and known.requests:
        return known
    by_hand = other.detect(env, kind)
    if known and by_hand and by_hand.requests:
        site = by_hand.site or (known.site if known.site and kind in (None, known.site.kind) else None)
        return replace(by_hand, site=site)
    return known or by_hand


@asynccontextmanager
async def open_target(
    *,
    pr: str | None,
    kind: str | None,
    token: str | None,
    allow_http: bool,
    env: Env,
    limits: Limits | None = None,
) -> AsyncIterator[Target | None]:
    """The merge request to work on, for the length of the block; null in a build that is for none."""
    job = detect(env, kind)
    named = None
    if pr:
        root = env.get("FORGEONCE_FORGE_URL") or (job.site.url if job and job.site else None)
        site, repo, number = await locate_request(pr, kind=kind, root=root, allow_http=allow_http)
        named = (repo, number)
    elif job is None:
        raise InputError("no_merge_request", "This is not a CI job: name the merge request with --pr URL.")
    elif job.problem:
        raise InputError("no_merge_request", f"{job.problem} Name the merge request with --pr URL.")
    elif not (job.requests or job.branch):
        yield None
        return
    else:
        site = _own_site(job, kind)

    token = token or job_token(site.kind, job, env)
    async with connect(site, token, allow_http=allow_http, limits=limits) as forge:
        own = await _own_requests(forge, job, named) if job and job.site == site else []
        if not named and len(own) > 1:
            choices = ", ".join(f"{number} in {repo}" for repo, number in own)
            raise InputError(
                "several_merge_requests",
                f"This job's branch has several open merge requests ({choices}). Choose one with --pr URL.",
            )
        if job and not own:
            job = replace(job, requests=(), branch=None, sha=None, merge_sha=None, fork=False)
        if chosen := named or next(iter(own), None):
            sha = job.sha if job else None
            yield Target(forge=forge, repo=chosen[0], number=chosen[1], sha=sha, job=job, token=token)
        else:
            yield None


def job_token(kind: str, job: Job | None, env: Env) -> str:
    """The token for a forge of this kind, or an error that says why this job may have none."""
    try:
        return forge_token(kind, env)
    except InputError as error:
        if error.code != "no_token" or job is None:
            raise
        if job.restricted:
            hint = (
                "This job runs for a fork, and the jobs of forks are given no secrets. Publish from a job "
                f"that the target repository runs: see Forks in docs/{kind}.md."
            )
        elif job.system == "gitlab":
            hint = "A protected variable is not given to other branches, and CI_JOB_TOKEN cannot comment."
        elif job.system in ("github", "gitea"):
            hint = "A step gets a secret only through its `env`."
        else:
            raise
        raise InputError(error.code, f"{error.detail} {hint}") from None


def _own_site(job: Job, kind: str | None) -> Site:
    if job.site is None or not all(repo for repo, _ in job.requests or [(job.repo, 0)]):
        raise InputError(
            "no_forge",
            "The job's variables do not name the forge and the repository. Pass --pr URL, or set "
            "FORGEONCE_FORGE_URL and pass --forge.",
        )
    if kind not in (None, job.site.kind):
        raise InputError(
            "no_forge", f"This job is for {job.site.kind}. Name a merge request on {kind} with --pr URL."
        )
    return job.site


async def _own_requests(forge: HttpForge, job: Job, named: tuple[str, int] | None) -> list[tuple[str, int]]:
    """The merge requests that the job's commit is meant for; with `named`, that one or none."""

    def wanted(repo: str, number: int | None = None) -> bool:
        return not named or (repo.casefold() == named[0].casefold() and number in (None, named[1]))

    if job.requests or not job.branch or not wanted(job.repo):
        return [request for request in job.requests if wanted(*request)]
    listed = [
        request
        for request in await needs(Directory, forge).open_requests(job.repo, job.branch)
        if request.fork == job.fork and wanted(job.repo, request.number)
    ]
    if not job.fork:
        return [(job.repo, request.number) for request in listed]
    # Anyone can push the same commit to a branch of the same name in another fork.
    read = await together(
        forge.review(job.repo, each.number).request() for each in listed if each.head == job.sha
    )
    return [(job.repo, request.number) for request in read if request.source_repo == job.source_repo]
