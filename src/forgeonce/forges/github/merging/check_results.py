"""What GitHub lists on a commit: check runs, commit statuses, and the workflow runs behind Actions' checks.

Each kind takes a permission of its own, and a refusal names it.
"""

import re
from datetime import datetime
from typing import Literal, TypeVar

from msgspec import Struct

from forgeonce.errors import RejectedError
from forgeonce.forges.github.api import GitHubApi, repo_path
from forgeonce.forges.github.records import Account, Created
from forgeonce.forges.records import MergeRequest, User
from forgeonce.transport.client import Params
from forgeonce.urls import segment

T = TypeVar("T")
State = Literal["passed", "failed", "running"]

_JOB_PAGE = re.compile(r"/actions/runs/(\d{1,19})/jobs?/\d+$")


class App(Struct):
    id: int
    slug: str = ""

    @property
    def is_actions(self) -> bool:
        return self.slug == "github-actions"


class Progress(Struct, kw_only=True):
    id: int
    status: str | None
    conclusion: str | None

    @property
    def state(self) -> State:
        if self.status != "completed":
            return "running"
        return "passed" if self.conclusion in ("success", "neutral", "skipped") else "failed"


class Job(Progress, kw_only=True):
    name: str
    started_at: datetime | None = None
    runner_name: str | None = None


class CheckRun(Job, kw_only=True):
    app: App | None = None
    check_suite: Created | None = None
    html_url: str | None = None

    @property
    def run(self) -> int | None:
        """The workflow run, if this is one of its jobs.

        The suite does not tell: what a workflow's token creates is filed under the commit's first workflow.
        https://github.com/bencherdev/bencher/issues/536
        """
        page = _JOB_PAGE.search(self.html_url or "")
        return int(page[1]) if page and self.app and self.app.is_actions else None


class Suite(Progress, kw_only=True):
    app: App | None = None


class Run(Progress, kw_only=True):
    """One run of a workflow, at its latest attempt."""

    workflow_id: int
    event: str
    created_at: datetime
    name: str | None = None
    head_branch: str | None = None
    run_attempt: int = 1
    run_started_at: datetime | None = None


class CommitStatus(Struct):
    context: str
    state: str
    description: str | None = None
    creator: Account | None = None

    def is_by(self, user: User) -> bool:
        return self.creator is not None and self.creator.user.id == user.id

    @property
    def outcome(self) -> State:
        return "passed" if self.state == "success" else "running" if self.state == "pending" else "failed"


class Results:
    """Reads of the results on one pull request's head. Each is made afresh, and takes in every page."""

    def __init__(self, api: GitHubApi, request: MergeRequest) -> None:
        self._api = api
        self._repo = repo_path(request.repo)
        self._head = request.head
        self._commit = f"commits/{segment(request.head)}"

    async def check_runs(self) -> list[CheckRun]:
        """Oldest first, and those that were run again too.

        The default filter would not do: it goes by name, and only within a suite.
        https://github.com/lewagon/wait-on-check-action/pull/156
        """
        path = f"{self._commit}/check-runs"
        found = await self._list("checks", path, list[CheckRun], {"filter": "all"}, at="check_runs")
        return sorted({check.id: check for check in found}.values(), key=lambda check: check.id)

    async def statuses(self) -> dict[str, CommitStatus]:
        """The latest of each context, by its name in lower case: GitHub ignores case there.

        https://docs.github.com/rest/commits/statuses#create-a-commit-status
        """
        newest_first = await self._list("statuses", f"{self._commit}/statuses", list[CommitStatus])
        return {status.context.lower(): status for status in reversed(newest_first)}

    async def suites(self) -> list[Suite]:
        return await self._list("checks", f"{self._commit}/check-suites", list[Suite], at="check_suites")

    async def runs(self) -> list[Run]:
        return await self._list(
            "actions", "actions/runs", list[Run], {"head_sha": self._head}, at="workflow_runs"
        )

    async def run(self, run: int) -> Run | None:
        """Any run of this repository, on whichever commit."""
        return await self._api.transport.find(f"{self._repo}/actions/runs/{run}", Run)

    async def jobs(self, run: int) -> list[Job]:
        """Those of the run's latest attempt."""
        return await self._list("actions", f"actions/runs/{run}/jobs", list[Job], at="jobs")

    async def _list(
        self, permission: str, path: str, rows: type[list[T]], params: Params | None = None, *, at: str = ""
    ) -> list[T]:
        try:
            return await self._api.pages(f"{self._repo}/{path}", rows, params, at=at)
        except RejectedError as error:
            if error.code != "forbidden":
                raise
            detail = (
                f"The token cannot see the commit's checks. GitHub requires `{permission}: read` for that."
            )
            raise RejectedError("forbidden", detail) from None
