"""Finds the forge, the merge request and the commit: from `--pr`, or from the CI job's variables.

The CI systems are `actions/`, `gitlab/` and `woodpecker`. Each fills in a `System` (see `job`), and has a
line in `SYSTEMS`. `other` stands for the rest. `trust` asks a job's system whether the job may merge, and
`lock_proof` whether it is the only writer. `job_files/` has the templates that `forgeonce init` fills in.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec.structs import replace

from forgeonce.ci import actions, gitlab, other, woodpecker
from forgeonce.ci.job import Env, Job, RequestId, System, Target, same_repo
from forgeonce.errors import InputError
from forgeonce.forges.address import locate_request
from forgeonce.forges.protocols import Directory, Forge, needs
from forgeonce.forges.records import Site
from forgeonce.forges.registry import connect
from forgeonce.forges.tokens import forge_token
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Limits

__all__ = ["Job", "Target", "detect", "job_token", "open_target", "system_of_forge"]

SYSTEMS = (
    actions.GITEA,
    actions.GITHUB,
    woodpecker.SYSTEM,
    gitlab.SYSTEM,
)
"""The first that knows a job's variables has the job, so an imitation comes before its model."""


def system_of_forge(kind: str | None) -> System:
    """The CI system that comes with a kind of forge."""
    return next((system for system in SYSTEMS if system.name == kind), other.SYSTEM)


def detect(env: Env, kind: str | None = None) -> Job | None:
    """The job that these variables describe; null outside CI.

    Where a known system names no merge request, one that is named by hand (see `other`) comes first.
    """
    known = next((job for system in SYSTEMS if (job := system.detect(env))), None)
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
        named = RequestId(repo, number)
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
        if job and not own:  # The job's commit must not be lent to another merge request.
            job = replace(
                job, requests=(), branch=None, sha=None, merge_sha=None, fork=False, restricted=False
            )
        if chosen := named or next(iter(own), None):
            sha = job.sha if job else None
            yield Target(forge=forge, repo=chosen.repo, number=chosen.number, sha=sha, job=job, token=token)
        else:
            yield None


def job_token(kind: str, job: Job | None, env: Env) -> str:
    """The token for a forge of this kind, or an error that says why this job may have none."""
    try:
        return forge_token(kind, env)
    except InputError as error:
        if error.code != "no_token" or job is None:
            raise
        hint = job.system.token_hint
        if job.restricted:
            hint = (
                "This job runs for a fork, and the jobs of forks are given no secrets. Publish from a job "
                f"that the target repository runs: see Forks in docs/{kind}.md."
            )
        raise InputError(error.code, f"{error.detail} {hint}".rstrip()) from None


def _own_site(job: Job, kind: str | None) -> Site:
    repos = [request.repo for request in job.requests] or [job.repo]
    if job.site is None or not all(repos):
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


async def _own_requests(forge: Forge, job: Job, named: RequestId | None) -> list[RequestId]:
    """The merge requests that the job's commit is meant for; with `named`, that one or none."""

    def wanted(repo: str, number: int) -> bool:
        return not named or (same_repo(repo, named.repo) and number == named.number)

    if job.requests or not job.branch or (named and not same_repo(job.repo, named.repo)):
        return [request for request in job.requests if wanted(*request)]
    from_branch = await needs(Directory, forge).open_requests(job.repo, job.branch)
    listed = [each for each in from_branch if each.fork == job.fork and wanted(job.repo, each.number)]
    if not job.fork:
        return [RequestId(job.repo, request.number) for request in listed]
    # Anyone can push the same commit to a branch of the same name in another fork.
    read = await together(
        forge.review(job.repo, each.number).request() for each in listed if each.head == job.sha
    )
    return [RequestId(job.repo, request.number) for request in read if request.source_repo == job.source_repo]
