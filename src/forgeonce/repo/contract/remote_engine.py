"""The client of the HTTP contract: one PUT, then after an unclear answer one GET and never the PUT again."""

import asyncio
import logging
import time

from forgeonce.errors import ForgeonceError, InputError, RejectedError, UnverifiedError
from forgeonce.repo.contract.openapi import ProblemDetails
from forgeonce.repo.plan_file import PlanFile
from forgeonce.repo.projection import Page, Problem, Projection, check_succession
from forgeonce.repo.publishing.engine import other_head
from forgeonce.text import printable
from forgeonce.transport.client import Transport
from forgeonce.transport.outcomes import Outcome, Reply, Write, failure

log = logging.getLogger("forgeonce")
_INPUT_STATUSES = (400, 403, 404, 412, 413, 422)


class RemoteEngine:
    """The calls of `LocalEngine`, carried out by a server."""

    def __init__(self, server: str, transport: Transport, timeout: float) -> None:
        self.server, self._transport, self._timeout = server.rstrip("/"), transport, timeout

    async def put_plan(self, file: PlanFile, expected: str | None) -> bool:
        condition = {"If-Match": f'"{expected}"'} if expected else {"If-None-Match": "*"}
        write: Write[object] = await self._transport.write(
            "PUT",
            f"v1/projects/{file.plan.project}/plan",
            file.content,
            headers={"Content-Type": "application/yaml", **condition},
        )
        if write.reply and write.status == 412:
            if expected and _code(write.reply) == "no_project":  # The server has lost its ledger.
                return await self.put_plan(file, None)
            # A push whose answer was lost has already stored these very bytes.
            return write.reply.headers.get("etag", "").removeprefix("W/") == f'"{file.head}"'
        if not write.applied:
            raise _error(write)
        return True

    async def publish(self, file: PlanFile) -> Projection:
        project = file.plan.project
        write = await self._transport.write(
            "PUT", _publication(project), shape=Projection, headers={"If-Match": f'"{file.head}"'}
        )
        if write.status == 412 and _code(write.reply) != "no_project":
            raise other_head()
        if write.value and (write.value.project.id, write.value.project.head) != (project, file.head):
            write = Write(Outcome.UNKNOWN, "The server answered for another project or plan.")
        first = await self._answer(project, write)
        if first.project.head != file.head:
            raise other_head()
        return await self._follow(first)

    async def read(self, project: str, *, retry: bool = True) -> Projection | None:
        try:
            reply = await self._transport.read(_publication(project), accept=(404,), retry=retry)
        except UnverifiedError as error:
            raise UnverifiedError("server_unavailable", error.detail) from None
        if reply.status == 404:
            if _code(reply) == "no_publication":
                return None
            raise RejectedError("not_found", f"{self._transport.base_url} has no publication API.")
        projection = reply.decode(Projection)
        if projection.project.id != project:
            raise UnverifiedError("bad_reply", f"{reply.request} answered for another project.")
        return projection

    async def page(self, after: str = "") -> Page:
        try:
            return await self._transport.get("v1/publications", Page, {"after": after} if after else None)
        except UnverifiedError as error:
            raise UnverifiedError("server_unavailable", error.detail) from None

    async def cancel(self, project: str) -> Projection:
        write = await self._transport.write("POST", f"{_publication(project)}/cancel", shape=Projection)
        projection = await self._answer(project, write)
        if projection.unfinished:
            raise _error(Write(Outcome.UNKNOWN, f"{write.detail} The publication has not ended.".lstrip()))
        return projection

    async def _answer(self, project: str, write: Write[Projection]) -> Projection:
        """What the write gave or, if that is unknown, what one read shows."""
        if write.value:
            return write.value
        if write.outcome is Outcome.UNKNOWN:
            try:
                if found := await self.read(project, retry=False):
                    return found
                seen = "A read then showed no publication."
            except ForgeonceError as error:
                seen = error.detail
            write = Write(Outcome.UNKNOWN, f"{write.detail} {seen}")
        raise _error(write)

    async def _follow(self, current: Projection) -> Projection:
        end, pause = time.monotonic() + self._timeout, self._transport.limits.backoff / 4
        log.info("%s: %s", current.project.repository, current.publication.status)
        while not current.at_rest:
            if time.monotonic() >= end:
                doing = "applying the settings" if current.final else current.publication.status
                detail = f"Still {doing} after {self._timeout:g} s. The server goes on."
                return current.having(problem=Problem("publication_timeout", detail, retryable=True))
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 2.0)
            later = await self.read(current.project.id)
            if later is None:
                raise RejectedError("publication_lost", "The server no longer knows the publication.")
            check_succession(current, later)
            if later.publication.status != current.publication.status:
                log.info("%s: %s", later.project.repository, later.publication.status)
            current = later
        return current


def _publication(project: str) -> str:
    return f"v1/projects/{project}/publication"


def _problem(reply: Reply | None) -> ProblemDetails | None:
    try:
        return reply.decode(ProblemDetails) if reply else None
    except UnverifiedError:
        return None


def _code(reply: Reply | None) -> str | None:
    return problem.code if (problem := _problem(reply)) else None


def _error(write: Write[object]) -> ForgeonceError:
    if write.outcome is Outcome.UNKNOWN:
        return UnverifiedError("request_outcome_unknown", f"{write.detail} Running again is safe.")
    if write.outcome is not Outcome.REJECTED:
        return UnverifiedError("server_unavailable", write.detail)
    if (problem := _problem(write.reply)) and problem.code != "not_found":
        kind = InputError if write.status in _INPUT_STATUSES else RejectedError
        return kind(problem.code, printable(problem.detail))
    return failure(write)
