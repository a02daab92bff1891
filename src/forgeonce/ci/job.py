"""What a CI job's variables say, in one form for every CI system."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from forgeonce.forges.address import site_at
from forgeonce.forges.records import JobIdentity, Site

Env = Mapping[str, str]
System = Literal["gitlab", "github", "gitea", "woodpecker", "other"]


class Job(Struct, frozen=True, kw_only=True):
    """A job with no `requests`, `branch` or `problem` is a build for no merge request."""

    system: System
    event: str = ""
    """What started it, in the system's own words."""
    identity: JobIdentity = JobIdentity()
    site: Site | None = None
    repo: str = ""
    requests: tuple[tuple[str, int], ...] = ()
    """The merge requests that the variables name, by repository and number."""
    branch: str | None = None
    """Where they name none: the source branch to ask the forge about."""
    source_repo: str | None = None
    """The fork that holds `branch`."""
    sha: str | None = None
    """The commit that the job judges, as a head of its merge request."""
    merge_sha: str | None = None
    """The temporary merge commit that the job was started on. Its checkout may be at either commit."""
    default_branch: str | None = None
    fork: bool = False
    annotates: bool = False
    """The system shows workflow commands and a job summary."""
    problem: str | None = None
    """Why the variables cannot tell which merge request the job is for."""

    @property
    def restricted(self) -> bool:
        """A fork started it, so it gets no secrets, and at most a read-only token."""
        return self.fork and self.event not in ("workflow_run", "pull_request_target")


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
