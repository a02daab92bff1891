"""The one place that sends requests, and the rule for every write.

A write is sent again only when it certainly had no effect: no connection was made, or the forge throttled
it. Anything else that is not a clear yes or no is unknown, and only a read can settle it. Requests go to one
origin: redirects and `Link` headers are never followed.
"""

import asyncio
import json
import logging
import os
import random
import ssl
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from forgeonce import __version__
from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.text import one_line
from forgeonce.transport import tls
from forgeonce.transport.outcomes import UNDECODABLE, Limits, Outcome, Reply, Write, failure
from forgeonce.transport.throttling import Gate, Throttle, too_many_requests
from forgeonce.urls import check_url, is_loopback

T = TypeVar("T")

Params = Mapping[str, str | int]
Credentials = Callable[[], Awaitable[Mapping[str, str]]]

log = logging.getLogger("forgeonce")
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class _Request(Struct, frozen=True):
    method: str
    path: str
    content: bytes | None
    headers: Mapping[str, str] | None
    params: Params | None = None
    accept: tuple[int, ...] = ()
    """The statuses besides 2xx that the caller takes for an answer."""


class _Remembered:
    """The latest replies that bore an ETag. Those used longest ago are dropped first."""

    _OVERHEAD = 8192  # About what a reply's headers take.

    def __init__(self, room: int) -> None:
        self._room = room
        self.replies: dict[str, Reply] = {}

    def put(self, key: str, reply: Reply) -> None:
        self._drop(key)
        if reply.status == 200 and "etag" in reply.headers:
            self.replies[key] = reply
            self._room -= len(reply.body) + self._OVERHEAD
        while self._room < 0:
            self._drop(next(iter(self.replies)))

    def _drop(self, key: str) -> None:
        if reply := self.replies.pop(key, None):
            self._room += len(reply.body) + self._OVERHEAD


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Within this block, and the tasks that it starts, no wait for a forge goes past `seconds` from now."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def _tls(scheme: str) -> ssl.SSLContext:
    if scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Never used, so spare the loading of certificates.
    return tls.client_context(tls.named_authorities(os.environ))


class Transport:
    """Requests to one origin. Every user of a transport shares its connections and its rate budget."""

    def __init__(
        self,
        base_url: str,
        *,
        credentials: Credentials | None = None,
        headers: Mapping[str, str] | None = None,
        throttle: Throttle = too_many_requests,
        allow_http: bool = False,
        limits: Limits | None = None,
    ) -> None:
        import httpx2

        check_url(base_url, allow_http=allow_http)
        parts = urlsplit(base_url)
        self.base_url = base_url.rstrip("/")
        self.limits = limits or Limits()
        self._origin = f"{parts.scheme}://{parts.netloc}"
        self._credentials = credentials
        self._throttle = throttle
        self._gate = Gate(self.limits)
        self._remembered = _Remembered(self.limits.remembered_bytes)
        self.slots: AbstractAsyncContextManager[None] = asyncio.Semaphore(self.limits.in_flight)
        """Held for each request in flight. A caller that shares the transport may put in its own."""
        self._client = httpx2.AsyncClient(
            headers={"User-Agent": f"forgeonce/{__version__}", **(headers or {})},
            verify=_tls(parts.scheme),
            trust_env=not is_loopback(parts.hostname or ""),
            timeout=httpx2.Timeout(None, connect=15),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=self.limits.in_flight),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._client.aclose()

    async def get(self, path: str, shape: type[T], params: Params | None = None) -> T:
        """Read and decode something that must exist."""
        return (await self.read(path, params)).decode(shape)

    async def find(
        self, path: str, shape: type[T], params: Params | None = None, *, absent: tuple[int, ...] = (404,)
    ) -> T | None:
        """Read and decode something that may be absent, which the forge says with one of these statuses."""
        reply = await self.read(path, params, accept=absent)
        return None if reply.status in absent else reply.decode(shape)

    async def read(
        self,
        path: str,
        params: Params | None = None,
        *,
        query: object = None,
        headers: Mapping[str, str] | None = None,
        accept: tuple[int, ...] = (),
        retry: bool = True,
        conditional: bool = False,
    ) -> Reply:
        """A request that changes nothing: a GET, or a POST of `query`. Retried with backoff.

        `path` follows the base URL, or is a whole URL on the same origin. Returns a 2xx reply, or one whose
        status is in `accept`; raises otherwise. A `conditional` GET offers the ETag of the last reply, and
        returns that reply again if the forge says that it still holds. The ETag vouches for the body only.
        """
        method, content = ("GET", None) if query is None else ("POST", msgspec.json.encode(query))
        again = (Outcome.NOT_SENT, Outcome.UNKNOWN, Outcome.THROTTLED) if retry else ()
        key = repr((path, params, headers)) if conditional and query is None else ""
        if known := self._remembered.replies.get(key):
            headers, accept = {**(headers or {}), "If-None-Match": known.headers["etag"]}, (*accept, 304)
        result = await self._send(_Request(method, path, content, headers, params, accept), again)
        if not (result.reply and result.applied):
            raise failure(result)
        reply = known if known and result.status == 304 else result.reply
        if key:
            self._remembered.put(key, reply)
        return reply

    async def write(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        shape: type[T] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Write[T]:
        """Send one write and sort its result. Bytes go as they are; any other body goes as JSON.

        With a `shape`, a 2xx that does not decode to it is unknown.
        """
        content = body if body is None or isinstance(body, bytes) else _ascii_json(body)
        again = (Outcome.NOT_SENT, Outcome.THROTTLED)
        result = await self._send(_Request(method, path, content, headers), again)
        if shape is None or not (result.reply and result.applied):
            return result
        try:
            return Write(Outcome.APPLIED, "", result.reply, result.reply.decode(shape))
        except UnverifiedError as error:
            return Write(Outcome.UNKNOWN, error.detail, result.reply)

    async def _send(self, request: _Request, again: tuple[Outcome, ...]) -> Write[Any]:
        """Attempt it until its outcome is not among `again`, or the attempts or the time run out."""
        end = _deadline.get() or time.monotonic() + self.limits.run
        own_gate = Gate(self.limits)
        failures, was_throttled = 0, False
        while True:
            if not await own_gate.passed(end):
                return own_gate.refusal()
            async with self.slots:
                if not await self._gate.passed(end):
                    return self._gate.refusal()
                result = await self._attempt(request)
            if result.reply and (asked := self._throttle(result.reply)) is not None:
                (own_gate if asked.alone else self._gate).close(asked.seconds)
                outcome = Outcome.UNKNOWN if asked.unproved else Outcome.THROTTLED
                result = Write(outcome, f"{result.reply.request} was rate limited.", result.reply)
                was_throttled = was_throttled or not asked.alone
            elif was_throttled and result.applied:
                self._gate.relax()
            if result.error or result.outcome not in again:
                return result
            if result.outcome is not Outcome.THROTTLED:
                failures += 1
                pause = self.limits.backoff * 2 ** (failures - 1) * random.uniform(0.8, 1.2)
                if failures >= self.limits.attempts or time.monotonic() + pause > end:
                    return result
                log.info("%s Trying again.", result.detail)
                await asyncio.sleep(pause)

    async def _attempt(self, request: _Request) -> Write[Any]:
        import httpx2

        method, path, content = request.method, request.path, request.content
        url = path if path.startswith(self._origin + "/") else f"{self.base_url}/{path.lstrip('/')}"
        name = f"{method} {url.removeprefix(self._origin)}"
        headers = {} if content is None else {"Content-Type": "application/json"}
        try:
            headers.update(await self._credentials() if self._credentials else {})
        except Exception as error:  # The source of the token may be the caller's own code.
            return _without_credentials(name, error)
        headers.update(request.headers or {})
        sent = False

        async def trace(event: str, info: Mapping[str, Any]) -> None:
            nonlocal sent
            if event.endswith("send_request_headers.started") and info["request"].method != b"CONNECT":
                sent = True

        tracing = {"trace": trace}
        try:
            async with (
                asyncio.timeout(self.limits.request),
                self._client.stream(
                    method, url, params=request.params, content=content, headers=headers, extensions=tracing
                ) as response,
            ):
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > self.limits.reply_bytes:
                        outcome = Outcome.REJECTED if method == "GET" else Outcome.UNKNOWN
                        return Write(outcome, f"{name} gave more than {self.limits.reply_bytes} bytes.")
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            cause = _printable(str(error) or type(error).__name__, headers)
            if sent:
                return Write(Outcome.UNKNOWN, f"{name} got no answer: {cause}.")
            return Write(Outcome.NOT_SENT, f"Cannot reach {self._origin}: {tls.with_advice(cause)}.")
        return _sort(
            Reply(response.status_code, response.headers, bytes(body), name), request.accept, headers
        )


def _ascii_json(body: object) -> bytes:
    """With every other character escaped, as Gitea garbles some UTF-8 in a long request."""
    # Shown by test_a_long_text_beyond_ascii_is_stored_intact.
    encoded = msgspec.json.encode(body)
    return encoded if encoded.isascii() else json.dumps(json.loads(encoded), separators=(",", ":")).encode()


def _without_credentials(request: str, cause: Exception) -> Write[Any]:
    if isinstance(cause, ForgeonceError):
        error = cause
    else:
        error = UnverifiedError("token_unavailable", f"Cannot get a token: {_printable(repr(cause), {})}.")
        error.__cause__ = cause
    return Write(Outcome.NOT_SENT, f"{request} was not sent. {error.detail}", error=error)


def _sort(reply: Reply, accept: tuple[int, ...], headers: Mapping[str, str]) -> Write[Any]:
    if 200 <= reply.status < 300 or reply.status in accept:
        return Write(Outcome.APPLIED, "", reply)
    said = _printable(_explanation(reply), headers)
    detail = f"{reply.request} answered {reply.status}{': ' if said else ''}{said}."
    unknown = reply.status == 408 or reply.status >= 500
    return Write(Outcome.UNKNOWN if unknown else Outcome.REJECTED, detail, reply)


def _printable(text: str, headers: Mapping[str, str]) -> str:
    """Someone else's words as one short line, without the token."""
    for token in headers.get("Authorization", "").split()[1:]:
        text = text.replace(token, "[masked]")
    return one_line(text[:300]).rstrip(".")


def _explanation(reply: Reply) -> str:
    if 300 <= reply.status < 400:
        return "a redirect, which is never followed; name the new address"
    try:
        fields = msgspec.json.decode(reply.body, type=dict[str, Any])
    except UNDECODABLE:
        return ""
    keys = ("message", "error", "error_description", "errors", "detail")
    return "; ".join(str(fields[key]) for key in keys if fields.get(key))
