"""Bounds on senders that are slow, idle or endless. uvicorn by itself waits for a request for ever."""

import asyncio
from typing import ClassVar

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

REQUEST_SECONDS = 10.0
"""For a whole request to arrive. No forge waits longer than this for the answer."""
_MOST_CONNECTIONS = 512
_MOST_BYTES = 32 * 2**20
_GRACE = 1.0


class BoundedConnection(H11Protocol):
    """Past a bound, the oldest or the largest unfinished request is dropped, and never a newcomer."""

    _unfinished: ClassVar[dict["BoundedConnection", None]] = {}
    """Connections that owe a request, oldest first."""
    _buffered: ClassVar[int] = 0
    _received = 0
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect()

    def data_received(self, data: bytes) -> None:
        if self in self._unfinished:
            self._received += len(data)
            BoundedConnection._buffered += len(data)
        super().data_received(data)
        self._check()
        if self._buffered > _MOST_BYTES:
            max(self._unfinished, key=lambda connection: connection._received)._drop()

    def on_response_complete(self) -> None:
        if self not in self._unfinished and not self.transport.is_closing():
            self._expect()
        super().on_response_complete()
        self._check()

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        super().connection_lost(exc)

    def _expect(self) -> None:
        self._unfinished[self] = None
        self._deadline = self.loop.call_later(_GRACE, self._linger)

    def _linger(self) -> None:
        """Timers run after reads, so a prompt sender does not get here, however busy the loop is."""
        self._deadline = self.loop.call_later(REQUEST_SECONDS - _GRACE, self._drop)
        if len(self._unfinished) > _MOST_CONNECTIONS:
            next(iter(self._unfinished))._drop()

    def _check(self) -> None:
        if self.conn.their_state in (h11.DONE, h11.MUST_CLOSE):
            self._release()

    def _release(self) -> None:
        self._unfinished.pop(self, None)
        BoundedConnection._buffered -= self._received
        self._received = 0
        if self._deadline:
            self._deadline.cancel()

    def _drop(self) -> None:
        self._release()
        self.transport.abort()
