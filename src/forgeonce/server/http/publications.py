"""The publication API: its routes, and the tasks that drive publications behind them.

A project has one driver at a time. Requests store what is wanted and answer at once; clients then poll.
"""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from forgeonce.digest import digest_bytes
from forgeonce.errors import ForgeonceError, InputError, RejectedError, UnverifiedError
from forgeonce.forges.address import locate_repository
from forgeonce.forges.paging import Once
from forgeonce.forges.protocols import Forge
from forgeonce.forges.records import Site
from forgeonce.repo.contract.openapi import StoredPlan, describe
from forgeonce.repo.plan import GitTemplate, Plan
from forgeonce.repo.plan_file import MAX_PLAN_BYTES, parse_plan
from forgeonce.repo.projection import PAGE_SIZE, Problem, Projection, Uuid
from forgeonce.repo.publishing.driver import LAG, Destination
from forgeonce.repo.publishing.engine import Engine, no_publication, other_head
from forgeonce.repo.publishing.next_step import Record, resumed
from forgeonce.server.configuration import AllowList, allows_template
from forgeonce.server.http.bodies import CRASHED, json_response, problem_response, read_body
from forgeonce.server.permits import Permits
from forgeonce.server.reviews.shares import working_on

log = logging.getLogger("forgeonce")
_CRASHED = Problem("server_unavailable", CRASHED, retryable=True)
_STATUSES = {
    "bad_request": 400,
    "repository_not_allowed": 403,
    "template_not_allowed": 403,
    "template_not_trusted": 403,
    "settings_not_allowed": 403,
    "no_publication": 404,
    "local_plan_changed": 412,
    "no_project": 412,
    "plan_too_large": 413,
    "precondition_required": 428,
}


class _Listing(msgspec.Struct, forbid_unknown_fields=True):
    after: Uuid | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=PAGE_SIZE)] = PAGE_SIZE


class Publications:
    """Mount `routes` behind a check of the bearer token, and serve them within `running`.

    `report` hears of a publication, with its repository, before it is driven and when it ends or rests.
    """

    def __init__(
        self,
        site: Site,
        forge_for: Callable[[str], Awaitable[Forge]],
        state: Path,
        repositories: AllowList,
        templates: Sequence[str],
        report: Callable[[str, Projection], None] = lambda *_: None,
        lag: float = LAG,
        trusted_templates: Sequence[str] = (),
        permits: Permits | None = None,
    ) -> None:
        self._trusted_templates, self._permits = trusted_templates, permits or Permits()
        self._site, self._forge_for, self._engine, self._lag = site, forge_for, Engine(state), lag
        self._repositories, self._templates, self._report = repositories, templates, report
        self._compiling = asyncio.Semaphore(2)
        self._drivers: dict[str, asyncio.Task[None]] = {}
        self._wanted: dict[str, tuple[Record, Destination]] = {}
        self._stopping = False
        self.routes = [
            _project_route("plan", PUT=self._put_plan),
            _project_route("publication", PUT=self._put_publication, GET=self._get, HEAD=self._get),
            _project_route("publication/cancel", POST=self._cancel),
            Route("/v1/publications", self._list),
            Route("/v1/openapi.json", lambda _: json_response(describe())),
        ]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Resume what was under way. On leaving, let writes in flight finish and start no others."""
        await asyncio.to_thread(self._engine.tidy)
        for record in await asyncio.to_thread(self._engine.ledger.unfinished):
            if not record.projection.publication.problem:
                try:
                    self._wake(record, await self._destination(record.plan, pushed=record.projection.final))
                except ForgeonceError as error:
                    await self._set_problem(record.plan.project, Problem.of(error))
                    await self._tell(record.plan.project)
        try:
            yield
        finally:
            self._stopping = True
            await asyncio.gather(*self._drivers.values())

    async def _put_plan(self, request: Request, project: str) -> Response:
        creating = request.headers.get("if-none-match") == "*" and "if-match" not in request.headers
        expected = None if creating else _if_match(request)
        if (source := await read_body(request, MAX_PLAN_BYTES)) is None:
            raise InputError("plan_too_large", f"A plan has at most {MAX_PLAN_BYTES} bytes.")
        plan = await asyncio.to_thread(parse_plan, source, "plan")
        if plan.project != project:
            raise InputError("bad_plan", f"The plan is for project {plan.project}, not {project}.")
        await self._destination(plan)
        live = await asyncio.to_thread(self._engine.ledger.swap_head, project, source, expected)
        if live == expected:
            live = digest_bytes(source)
            response = json_response(StoredPlan(project, live), 201 if creating else 200)
        elif live is None:
            raise _no_project()
        else:
            response = problem_response(412, "stale_plan", "The project's live head is another.")
        response.headers["ETag"] = f'"{live}"'
        return response

    async def _put_publication(self, request: Request, project: str) -> Response:
        head = _if_match(request)
        if not (record := await self._engine.retained(project, head)):
            return await self._begin(project, head)
        if record.projection.closed:
            return json_response(record.projection)
        if record.projection.final and not record.projection.settings:
            return json_response(await self._look_again(record))
        to = await self._destination(record.plan, pushed=record.projection.final)
        # Whoever polls next must not take the last run's result for this one's.
        record = await asyncio.to_thread(self._engine.ledger.change, project, resumed)
        self._wake(record, to)
        return json_response(record.projection)

    async def _look_again(self, record: Record) -> Projection:
        """Whether a finished repository is still there takes one read, so the answer waits for it."""
        to = await self._destination(record.plan, pushed=True)
        with working_on(to.path):
            projection = await self._engine.drive(record, to, lag=self._lag, timeout=60)
        if projection.publication.problem:
            self._report(to.path, projection)
        return projection

    async def _list(self, request: Request) -> Response:
        try:
            asked = msgspec.convert(dict(request.query_params), _Listing, strict=False)
            return json_response(await self._engine.page(asked.after or "", asked.limit))
        except msgspec.ValidationError:
            detail = f"The query takes `after`, a project's id, and `limit`, from 1 to {PAGE_SIZE}."
            return problem_response(400, "bad_request", detail)
        except ForgeonceError as error:
            return problem_response(_status_of(error), error.code, error.detail)

    async def _begin(self, project: str, head: str) -> Response:
        source = await asyncio.to_thread(self._engine.ledger.head, project)
        if source is None:
            raise _no_project()
        if digest_bytes(source) != head:
            raise other_head()
        plan = await asyncio.to_thread(parse_plan, source, "plan")
        # With this key a plan is refused if it holds a secret. A warning would reach only the server's log.
        plan = replace(plan, secret_env=plan.secret_env or {})
        reach = Once(lambda: self._destination(plan))
        to = await reach()
        assert isinstance(plan.template, GitTemplate)
        trusted = allows_template(self._trusted_templates, plan.template.git)
        async with self._compiling:
            begun = await self._engine.begin(plan, head, reach, None, trusted=trusted)
        self._wake(begun.record, to)
        return json_response(begun.record.projection, 201 if begun.is_new else 200)

    async def _get(self, _: Request, project: str) -> Response:
        if record := await self._engine.retained(project):
            return json_response(record.projection)
        raise no_publication(project)

    async def _cancel(self, _: Request, project: str) -> Response:
        before = await self._engine.retained(project)
        projection = await self._engine.cancel(project)
        if before and before.projection != projection and project not in self._drivers:
            await self._tell(project)
        return json_response(projection)

    async def _destination(self, plan: Plan, *, pushed: bool = False) -> Destination:
        """Where the plan publishes, if this server may write there and, until it is `pushed`, compile it."""
        site = self._site
        if not pushed:
            self._check_template(plan)
        self._permits.check(plan.settings)
        beneath = plan.repository.removeprefix(f"{site.url}/")
        if plan.forge == site.kind and beneath != plan.repository and "/" in beneath.strip("/"):
            found, path = await locate_repository(
                plan.repository, kind=site.kind, root=site.url, allow_http=True
            )
            if found == site and path in self._repositories:
                try:
                    return Destination(await self._forge_for(path), path, plan)
                except RejectedError as error:
                    if error.code != "not_installed":
                        raise
                    raise InputError("repository_not_allowed", error.detail) from None
        raise InputError(
            "repository_not_allowed",
            f"This server publishes only to {site.kind} at {site.url}, where its --repo allows.",
        )

    def _check_template(self, plan: Plan) -> None:
        template = plan.template
        if not (isinstance(template, GitTemplate) and allows_template(self._templates, template.git)):
            raise InputError(
                "template_not_allowed",
                "This server compiles only the git templates that its --template allows.",
            )
        for variable in plan.secret_variables.values():
            if not allows_template(self._permits.templates_given(variable), template.git):
                raise InputError(
                    "template_not_allowed",
                    f"This server does not give {variable} to that template "
                    "(--secret-env NAME=template:GLOB).",
                )

    def _wake(self, record: Record, to: Destination) -> None:
        """A request that comes while a driver runs gets a further run: that one may be about to rest."""
        project = record.plan.project
        self._wanted[project] = record, to
        if project not in self._drivers:
            self._drivers[project] = asyncio.create_task(self._drive(project))

    async def _drive(self, project: str) -> None:
        try:
            while not self._stopping and (wanted := self._wanted.pop(project, None)):
                await self._drive_once(*wanted)
                record = await self._tell(project)
                if record and record.projection.final and not record.projection.settings:
                    self._wanted.pop(project, None)
        finally:
            del self._drivers[project]

    async def _drive_once(self, record: Record, to: Destination) -> None:
        project = record.plan.project
        self._report(to.path, record.projection)
        try:
            with working_on(to.path):
                await self._engine.drive(
                    record, to, lag=self._lag, timeout=60, stopping=lambda: self._stopping
                )
        except Exception as error:
            log.exception("The publication of project %s has stopped. A replay resumes it.", project)
            problem = Problem.of(error) if isinstance(error, ForgeonceError) else _CRASHED
            with suppress(ForgeonceError):  # Otherwise clients would poll until their time is up.
                await self._set_problem(project, problem)

    async def _tell(self, project: str) -> Record | None:
        """Report the publication as the ledger has it, if that can be read."""
        with suppress(ForgeonceError):
            if record := await self._engine.retained(project):
                repo = record.plan.repository.removeprefix(f"{self._site.url}/")
                self._report(repo.rstrip("/").removesuffix(".git"), record.projection)
                return record
        return None

    async def _set_problem(self, project: str, problem: Problem | None) -> None:
        await asyncio.to_thread(self._engine.ledger.change, project, lambda old: old.having(problem=problem))


def _project_route(path: str, **handlers: Callable[[Request, str], Awaitable[Response]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            project = msgspec.convert(request.path_params["id"], Uuid)
        except msgspec.ValidationError:
            return problem_response(400, "bad_request", "A project's id is a UUID in lower case.")
        try:
            return await handlers[request.method](request, project)
        except ClientDisconnect:
            return problem_response(408, "request_timeout", "The plan did not arrive whole.")
        except ForgeonceError as error:
            return problem_response(_status_of(error), error.code, error.detail)

    return Route(f"/v1/projects/{{id}}/{path}", endpoint, methods=list(handlers))


def _status_of(error: ForgeonceError) -> int:
    if isinstance(error, UnverifiedError):
        return _STATUSES.get(error.code, 503)
    return _STATUSES.get(error.code, 422 if isinstance(error, InputError) else 424)


def _no_project() -> InputError:
    return InputError("no_project", "The server holds no plan for this project. Run `forgeonce repo push`.")


def _if_match(request: Request) -> str:
    if (condition := request.headers.get("if-match")) is None:
        raise InputError("precondition_required", "Send If-Match or, for a first plan, `If-None-Match: *`.")
    if not re.fullmatch(r'"sha256:[0-9a-f]{64}"', condition):
        raise InputError("bad_request", 'If-Match takes one ETag, of the form "sha256:HEX".')
    return condition.strip('"')
