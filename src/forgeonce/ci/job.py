"""A CI job in one form for every CI system, and the record that each system fills in."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from forgeonce.forges.address import site_at
from forgeonce.forges.protocols import Forge
from forgeonce.forges.records import JobIdentity, MergeRequest, Site
from forgeonce.model import Finding

Env = Mapping[str, str]
_TAKE_TURNS = "Publish from one job at a time for each merge request, or from `forgeonce serve`."


class RequestId(NamedTuple):
    repo: str
    number: int


class Job(Struct, frozen=True, kw_only=True):
    """What a job's variables say. With no `requests`, `branch` or `problem`, it is for no merge request."""

    system: "System"
    event: str = ""
    """What started it, in the system's own words."""
    identity: JobIdentity = JobIdentity()
    site: Site | None = None
    repo: str = ""
    requests: tuple[RequestId, ...] = ()
    """The merge requests that the variables name."""
    branch: str | None = None
    """Where they name none: the source branch to ask the forge about."""
    source_repo: str | None = None
    """The fork that holds `branch`."""
    sha: str | None = None
    """The commit that the job judges, as a head of its merge request."""
    merge_sha: str | None = None
    """The temporary merge commit that the job was started on. Its checkout may be at either commit."""
    default_branch: str | None = None
    target_branch: str | None = None
    """The merge request's, when the job was started."""
    target_sha: str | None = None
    """A commit that may still be that branch's tip."""
    fork: bool = False
    restricted: bool = False
    """A fork started it, so it gets no secrets, and at most a read-only token."""
    starts_on_base: bool = False
    """It checks out the target branch, unless it is told otherwise."""
    problem: str | None = None
    """Why the variables cannot tell which merge request the job is for."""

    @property
    def annotates(self) -> bool:
        return self.system.annotate is not None


class Target(Struct, frozen=True, kw_only=True):
    """A merge request to work on, with the connection to its forge."""

    forge: Forge
    repo: str
    number: int
    sha: str | None
    """The commit that the CI job judges; null outside CI, or where the job does not say."""
    job: Job | None
    token: str

    def __repr__(self) -> str:  # Without the token.
        return f"Target({self.forge.site.url}, {self.repo}, {self.number}, sha={self.sha})"


class System(Struct, frozen=True, kw_only=True):
    """One CI system. Every review loads them all, so their functions import the costly parts on use."""

    name: str
    """What `doctor` prints. A forge's own CI system has the name of that kind of forge."""
    detect: Callable[[Env], Job | None] = lambda env: None
    token_hint: str = ""
    """The likely reason why one of its jobs has no token."""
    merge_obstacle: Callable[[Forge, Job, MergeRequest, Env], Awaitable[str | None]] | None = None
    """Why the author may be able to edit a job. Without this function, no job may merge."""
    prove_lock: Callable[[Target, Job, Env], Awaitable[str]] | None = None
    """The evidence that a job is the only writer. It raises one of the doubts in `lock_proof` otherwise."""
    lock_advice: Callable[[str], str] = lambda event: _TAKE_TURNS
    """How to give a lock to a job that runs on an event."""
    is_lone: Callable[[Target], Awaitable[bool | None]] | None = None
    """Whether a pipeline of nothing but forgeonce's jobs hides another's tests. Null if that is unknown."""
    lone_advice: str = ""
    annotate: Callable[[Sequence[Finding], str, Env], str] | None = None
    """Shows findings and a summary on the job's own page, if the token may not comment. Returns a warning."""
    job_writer: str | None = None
    """The `JobWriter` that `init` uses, as `module:name`."""


def same_repo(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()


def site_of(kind: str, env: Env, *addresses: str | None) -> Site | None:
    """The site at FORGEONCE_FORGE_URL, else at the first of `addresses`: its own, or its API's."""
    for address in (env.get("FORGEONCE_FORGE_URL"), *addresses):
        if address and address.strip():
            return site_at(address, kind)
    return None


def number_in(text: str | None) -> int | None:
    """The merge request's number that a variable holds, alone or at the end of a URL."""
    match = re.fullmatch(r"(?:.*/)?([1-9][0-9]{0,9})", (text or "").strip())
    return int(match[1]) if match else None
