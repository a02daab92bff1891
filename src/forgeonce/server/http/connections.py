"""uvicorn, with bounds on senders that are slow, idle or endless.

The bounds need a subclass of its protocol, because no setting gives them. `timeout_keep_alive` starts only
after an answer and ends at the next byte, so headers may drip for ever, and the app sees nothing until they
are whole. `limit_concurrency` refuses newcomers, so idle connections would shut the forge out.
"""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from forgeonce.errors import InputError

REQUEST_SECONDS = 10.0
"""For a whole request to arrive. No forge waits longer than this for the answer."""
_MOST_CONNECTIONS = 512
_MOST_BYTES = 32 * 2**20
_GRACE = 1.0
"""Seconds before a connection is taken for slow, so that a burst of prompt senders is answered whole."""


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError("cannot_listen", f"Cannot listen on {host}, port {port}: {error}") from None
    # Connections inherit this. asyncio sets it only on its own sockets, and answers stall without it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class HttpServer(uvicorn.Server):
    """uvicorn with bounded connections. It leaves signals to the process that runs it."""

    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            http=BoundedConnection,
            backlog=64,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=60,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # asyncio takes `backlog` both as the kernel's queue and as the most to accept in one turn. Under
        # overload, connections should wait in a long queue, and not in this process's memory.
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(4096)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Left to `process`: uvicorn would raise the signal again before the runs have ended."""
        yield

    async def exit_on(self, stopped: asyncio.Event) -> None:
        await stopped.wait()
        self.should_exit = True


class BoundedConnection(H11Protocol):
    """Past a bound, the oldest or the largest unfinished request is dropped, and never a newcomer."""

    _unfinished: ClassVar[dict["BoundedConnection", int]] = {}
    """The connections that owe a request, oldest first, each with the bytes that it has sent of it."""
    _buffered: ClassVar[int] = 0
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect()

    def data_received(self, data: bytes) -> None:
        if self in self._unfinished:
            self._unfinished[self] += len(data)
            BoundedConnection._buffered += len(data)
        super().data_received(data)
        self._release_if_whole()
        if self._buffered > _MOST_BYTES:
            max(self._unfinished, key=self._unfinished.__getitem__)._drop()

    def on_response_complete(self) -> None:
        if self not in self._unfinished and not self.transport.is_closing():
            self._expect()
        super().on_response_complete()
        self._release_if_whole()

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        super().connection_lost(exc)

    def _expect(self) -> None:
        self._unfinished[self] = 0
        self._deadline = self.loop.call_later(_GRACE, self._linger)

    def _linger(self) -> None:
        """Timers run after reads, so a prompt sender does not get here, however busy the loop is."""
        self._deadline = self.loop.call_later(REQUEST_SECONDS - _GRACE, self._drop)
        if len(self._unfinished) > _MOST_CONNECTIONS:
            next(iter(self._unfinished))._drop()

    def _release_if_whole(self) -> None:
        if self.conn.their_state in (h11.DONE, h11.MUST_CLOSE):
            self._release()

    def _release(self) -> None:
        BoundedConnection._buffered -= self._unfinished.pop(self, 0)
        if self._deadline:
            self._deadline.cancel()

    def _drop(self) -> None:
        self._release()
        self.transport.abort()
