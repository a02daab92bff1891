"""The HTTP surface: `/webhook`, `/healthz`, `/readyz`, `/metrics`, and `/v1` behind its bearer token."""

import time
from collections.abc import Callable, Mapping, Sequence

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from forgeonce.errors import InputError
from forgeonce.forges.webhooks import Event, Webhooks, matches
from forgeonce.server.health import Health
from forgeonce.server.http.bodies import CRASHED, json_response, problem_response, read_body
from forgeonce.server.logs import log_event
from forgeonce.server.metrics import DeliveryResult, Metrics

MAX_BODY = 4 * 2**20
_LOG_EVERY = 60.0

# An authentic delivery is never refused for what it says: GitLab disables a hook that keeps getting errors.
_ANSWERS: Mapping[DeliveryResult, tuple[int, str]] = {
    "queued": (202, "A run will follow."),
    "deferred": (202, "The queue is full, so this is left to a sweep."),
    "irrelevant": (202, "This event can change no review."),
    "own_event": (202, "The bot's own events start nothing."),
    "not_allowed": (202, "No --repo allows this repository."),
    "other_host": (
        202,
        "The repository's URL is not on the host of --forge-url, or of --public-url if given.",
    ),
    "bad_signature": (401, "The signature is missing, or does not match FORGEONCE_WEBHOOK_SECRET."),
    "bad_payload": (400, "The body is not a JSON payload of this kind of forge."),
    "too_large": (413, f"A delivery has at most {MAX_BODY} bytes."),
}
_ROUTINE = ("queued", "irrelevant", "own_event", "not_allowed")


class Webhook:
    """Answers deliveries. A body is parsed only once its signature has been checked."""

    def __init__(
        self, forge: Webhooks, secret: str, accept: Callable[[Event | None], DeliveryResult], metrics: Metrics
    ) -> None:
        self._forge, self._accept, self._metrics = forge, accept, metrics
        self._secret = secret.encode(errors="surrogateescape")
        self._quiet_until: dict[DeliveryResult, float] = {}

    async def receive(self, request: Request) -> Response:
        try:
            result = await self._judge(request)
        except ClientDisconnect:
            return problem_response(408, "request_timeout", "The delivery did not arrive whole.")
        status, detail = _ANSWERS[result]
        self._metrics.deliveries[result].inc()
        if result not in _ROUTINE and time.monotonic() >= self._quiet_until.get(result, 0):
            self._quiet_until[result] = time.monotonic() + _LOG_EVERY  # Strangers must not fill the disk.
            log_event("delivery", InputError(result, detail))
        if status == 202:
            return json_response({"result": result, "detail": detail}, status)
        return problem_response(status, result, detail)

    async def _judge(self, request: Request) -> DeliveryResult:
        headers, body = request.headers, await read_body(request, MAX_BODY)
        if body is None:
            return "too_large"
        if not self._forge.is_authentic(self._secret, headers, body, time.time()):
            return "bad_signature"
        try:
            return self._accept(self._forge.decode_event(headers, body))
        except InputError:
            return "bad_payload"


class _Guard:
    """Stands before the router, so that no route under /v1 can be added without the check."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode(errors="surrogateescape")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if f"{scope['path']}/".startswith("/v1/"):
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if not self._token:
                app = problem_response(404, "api_off", "/v1 is off: the server has no FORGEONCE_API_TOKEN.")
            elif scheme.lower() != "bearer" or not matches(given.strip(), self._token):
                app = problem_response(401, "unauthorized", "Send FORGEONCE_API_TOKEN as a bearer token.")
                app.headers["WWW-Authenticate"] = "Bearer"
        await app(scope, receive, send)


def build_app(
    webhook: Webhook, metrics: Metrics, health: Health, api_token: str, api_routes: Sequence[BaseRoute]
) -> Starlette:
    async def liveness(_: Request) -> Response:
        if problem := health.why_restart():
            return problem_response(503, problem.code, problem.detail)
        return json_response({"status": "ok"})

    async def readiness(_: Request) -> Response:
        if problem := await health.why_not_ready():
            return problem_response(503, problem.code, problem.detail)
        return json_response({"status": "ready"})

    async def exposition(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(metrics.registry), headers={"Content-Type": content_type})

    async def doctor(_: Request) -> Response:
        return json_response(health.doctor())

    routes = [
        Route("/webhook", webhook.receive, methods=["POST"]),
        Route("/healthz", liveness),
        Route("/readyz", readiness),
        Route("/metrics", exposition),
        Route("/v1/doctor", doctor),
        *api_routes,
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(_Guard, api_token)],
        exception_handlers={HTTPException: _problem, Exception: _problem},
    )
    app.router.redirect_slashes = False  # Forges follow no redirect, and behind a proxy it would be wrong.
    return app


async def _problem(_: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        return problem_response(500, "internal_error", CRASHED)
    response = problem_response(error.status_code, error.detail.lower().replace(" ", "_"), f"{error.detail}.")
    response.headers.update(error.headers or {})
    return response
