"""The OpenAPI description of the HTTP contract. Its schemas are made from the records that are sent."""

from typing import Any

import msgspec

from forgeonce import __version__
from forgeonce.repo.projection import PAGE_SIZE, Head, Page, Projection, Uuid


class StoredPlan(msgspec.Struct):
    """A project and its live head."""

    id: Uuid
    head: Head


class ProblemDetails(msgspec.Struct):
    """An error, as in RFC 9457. `code` is stable, and `detail` is for people."""

    code: str
    detail: str
    title: str = ""
    status: int = 0


_FAILURES = {
    400: "The project's id, the query or the condition is malformed.",
    401: "The bearer token is missing or wrong.",
    403: "The repository, the template, a secret's variable or a setting is not on the server's allow-lists.",
    404: "The project has no publication.",
    408: "The body did not arrive in time.",
    412: "The condition names another head. Nothing changed.",
    413: "The plan is too large.",
    422: "The plan or its template is invalid, or the forge cannot make a setting. Nothing changed.",
    424: "The forge refused the server's first reads. Nothing changed.",
    428: "A condition is required.",
    503: "The forge, the template or the ledger is unavailable.",
}


def describe() -> dict[str, Any]:
    (projection, page, stored, problem), schemas = msgspec.json.schema_components(
        [Projection, Page, StoredPlan, ProblemDetails], ref_template="#/components/schemas/{name}"
    )

    def operation(name: str, text: str, schema: object, good: dict[int, str], *bad: int) -> dict[str, Any]:
        answers = {str(status): _answer(said, "application/json", schema) for status, said in good.items()}
        for status in (400, 401, *bad, 503):
            answers[str(status)] = _answer(_FAILURES[status], "application/problem+json", problem)
        return {"operationId": name, "description": text, "responses": answers}

    put_plan = operation(
        "putPlan",
        "Store the plan's exact bytes as the live head, on the condition If-None-Match: * or If-Match.",
        stored,
        {200: "The head was replaced.", 201: "The project was created."},
        *(403, 408, 412, 413, 422, 428),
    )
    put_plan["parameters"] = [_header("If-Match", required=False), _header("If-None-Match", required=False)]
    put_plan["requestBody"] = {"required": True, "content": {"application/yaml": {}}}
    for status in ("200", "201", "412"):
        etag = {"description": 'The live head, as "sha256:HEX".', "schema": {"type": "string"}}
        put_plan["responses"][status]["headers"] = {"ETag": etag}
    put_publication = operation(
        "putPublication",
        "Create the project's one publication, or replay it. After a 408, a 5xx or no answer, send one GET.",
        projection,
        {
            200: "A replay: If-Match names the retained head. A publication that has not ended goes on. "
            "One that has succeeded has its repository and its settings looked at again.",
            201: "Created: If-Match names the live head.",
        },
        *(403, 412, 422, 424, 428),
    )
    put_publication["parameters"] = [_header("If-Match", required=True)]
    get = operation(
        "getPublication",
        "Read only. Poll until `publication.problem` is set or the status is final, and after `succeeded` "
        "until `settings.status` is not `pending`. Success is `succeeded` with no problem.",
        projection,
        {200: "The publication, with its retained provenance."},
        404,
    )
    cancel = operation(
        "cancelPublication",
        "Stop further side effects, and undo none.",
        projection,
        {200: "The publication: cancelled, or as it had already ended."},
        404,
    )
    listing = operation(
        "listPublications", "Read only. The forge is not asked.", page, {200: "One page of publications."}
    )
    limit = {"type": "integer", "minimum": 1, "maximum": PAGE_SIZE, "default": PAGE_SIZE}
    listing["parameters"] = [
        {"name": "after", "in": "query", "schema": msgspec.json.schema(Uuid)},
        {"name": "limit", "in": "query", "schema": limit},
    ]
    project = [{"name": "id", "in": "path", "required": True, "schema": msgspec.json.schema(Uuid)}]
    return {
        "openapi": "3.1.0",
        "info": {"title": "forgeonce publications", "version": __version__},
        "security": [{"token": []}],
        "paths": {
            "/v1/publications": {"get": listing},
            "/v1/projects/{id}/plan": {"parameters": project, "put": put_plan},
            "/v1/projects/{id}/publication": {"parameters": project, "put": put_publication, "get": get},
            "/v1/projects/{id}/publication/cancel": {"parameters": project, "post": cancel},
        },
        "components": {
            "schemas": msgspec.json.decode(msgspec.json.encode(schemas)),  # A default may be a tuple.
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _answer(description: str, media_type: str, schema: object) -> dict[str, Any]:
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _header(name: str, *, required: bool) -> dict[str, Any]:
    return {"name": name, "in": "header", "required": required, "schema": {"type": "string"}}
