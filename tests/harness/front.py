"""An HTTP server on loopback that logs, delays and spoils requests on their way to a forge.

Behind it stands a handler: a simulator, or `forward(url)` to a real server.
"""

import contextlib
import http.client
import json
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict  # Names in lower case.
    body: bytes
    status: int | None = None  # What the forge itself answered; None while it has not seen the request.

    @property
    def path(self):
        """Still percent-encoded."""
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body) if self.body else {}

    @property
    def is_write(self):
        if self.path.endswith("/graphql"):
            return self.json["query"].lstrip().startswith("mutation")
        return self.method not in ("GET", "HEAD") and not self.path.endswith("/git-upload-pack")


@dataclass
class Response:
    status: int
    body: object = b""  # Anything but bytes is sent as JSON.
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    """Spoils `times` of the requests that `when` accepts, after letting `skip` of them through.

    `answer` is a status, a `Response`, "drop" (close the connection), or None (the forge's own answer).
    `effect` is "applied", "lost", or "late" (held until `Front.land_late`).
    `before` and `after` are called around the forge's handling: to push, or to kill the client.
    """

    answer: object = None
    effect: str = "applied"
    when: Callable = lambda request: request.is_write
    skip: int = 0
    times: float = 1
    before: Callable | None = None
    after: Callable | None = None
    hits: list = field(default_factory=list)

    def takes(self, request):
        if len(self.hits) >= self.times or not self.when(request):
            return False
        self.skip -= 1
        if self.skip < 0:
            self.hits.append(request)
        return self.skip < 0


class Front:
    def __init__(self, handler, latency=0.0, tls=None):
        self.handler = handler
        self.latency = latency
        self.faults = []
        self.log = []
        self.late = []
        self.in_flight = self.most_in_flight = 0
        self._changed = threading.Condition()
        self._server = _Server(("127.0.0.1", 0), _Connection)
        self._server.front = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def writes(self):
        return [request for request in self.log if request.is_write]

    def inject(self, *args, **kwargs):
        self.faults.append(fault := Fault(*args, **kwargs))
        return fault

    def meet(self, count, when=lambda request: True):
        """Holds `count` requests until all have arrived, which they do only if they are sent at once."""
        self.inject(when=when, times=count, before=threading.Barrier(count, timeout=30).wait)

    def settle(self):
        """Wait for requests that a dead client left behind."""
        with self._changed:
            assert self._changed.wait_for(lambda: not self.in_flight, timeout=60)

    def reset(self):
        """Forget the log and the faults."""
        self.settle()
        self.faults, self.log, self.most_in_flight = [], [], 0

    def land_late(self):
        late, self.late = self.late, []
        for request in late:
            request.status = self.handler(request).status

    @contextlib.contextmanager
    def _counted(self, request):
        with self._changed:
            self.log.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            fault = next((fault for fault in self.faults if fault.takes(request)), None)
        try:
            yield fault or Fault()
        finally:
            with self._changed:
                self.in_flight -= 1
                self._changed.notify_all()

    def answer(self, request):
        """The response to send, or None to drop the connection."""
        due = time.monotonic() + self.latency
        with self._counted(request) as fault:
            if fault.before:
                fault.before()
            response = None
            if fault.effect == "applied":
                response = self.handler(request)
                request.status = response.status
            elif fault.effect == "late":
                self.late.append(request)
            if fault.after:
                fault.after()
            if self.latency:
                time.sleep(max(0.0, due - time.monotonic()))
        if isinstance(fault.answer, int):
            return Response(
                fault.answer, b"<html>Trouble at the gateway</html>", {"Content-Type": "text/html"}
            )
        return None if fault.answer == "drop" else fault.answer or response


def forward(url):
    """A handler that passes each request on to the server at `url`."""
    hop_by_hop = {"connection", "keep-alive", "transfer-encoding", "content-length", "expect"}

    def handler(request):
        with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)) as upstream:
            headers = {name: value for name, value in request.headers.items() if name not in hop_by_hop}
            upstream.request(request.method, request.target, request.body or None, headers)
            reply = upstream.getresponse()
            kept = {name: value for name, value in reply.getheaders() if name.lower() not in hop_by_hop}
            return Response(reply.status, reply.read(), kept)

    return handler


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):
        self.socket.bind(self.server_address)  # The inherited method looks up the host's name.
        self.server_port = self.socket.getsockname()[1]


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def finish(self):
        with contextlib.suppress(OSError):
            super().finish()

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._exactly(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or self._exactly(1), 16):
            chunks.append(self._exactly(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _exactly(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError("the client left in mid-request")
        return data

    def _serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.front.answer(Request(self.command, self.path, headers, self._body()))
        if response is None:
            self.close_connection = True
            with contextlib.suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
            return
        body, headers = response.body, response.headers
        if not isinstance(body, bytes):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
        self.send_response_only(response.status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve
