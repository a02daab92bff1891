"""What every route needs: a request's body within a bound, and JSON answers."""

from http import HTTPStatus

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from forgeonce.repo.contract.openapi import ProblemDetails

CRASHED = "The server failed. Its log has the cause."


async def read_body(request: Request, most: int) -> bytes | None:
    """Null if it has more than `most` bytes. `BoundedConnection` bounds the time that it may take."""
    if int(request.headers.get("content-length", 0)) > most:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            return None
    return bytes(body)


def json_response(document: object, status: int = 200, media_type: str = "application/json") -> Response:
    return Response(msgspec.json.encode(document), status, {"Cache-Control": "no-store"}, media_type)


def problem_response(status: int, code: str, detail: str) -> Response:
    problem = ProblemDetails(code, detail, HTTPStatus(status).phrase, status)
    return json_response(problem, status, "application/problem+json")
