"""The real `forgeonce serve` process, on a loopback port of its own choosing."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from harness.deliveries import SECRET, delivery
from harness.front import Response

API_TOKEN = "api-token-for-tests"
_BUSY = ("queue_depth", "queue_running", "queue_resting", "sweep_visits")

# Each count must grow: one that shrinks gets a thread, and if all grow the change is approved.
POLICY = """\
version: 1
rules:
  - name: only-grow
    paths: ["*.yaml"]
    pointers: ["/*"]
    obligation: bounded
    require: new >= old
    otherwise: challenge
    message: "Goes from {old} to {new}."
merge:
  obligations: [bounded]
"""


def counts(a, b):
    return {"counts.yaml": f"a: {a}\nb: {b}\n"}


def open_pull(world, head=(1, 2), **options):
    """From counts of 5 and 5, under POLICY."""
    return world.open({".forgeonce.yaml": POLICY, **counts(5, 5)}, counts(*head), **options)


def eventually(condition, seconds=45):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "this never came about"
        time.sleep(0.02)
    return value


def command(world, state, *flags, repo="acme/*"):
    site = ["--forge", world.site.kind, "--forge-url", world.site.url, "--repo", repo]
    return ["serve", *site, "--listen", "127.0.0.1:0", "--state", str(state), "--retry-pause", "0.1", *flags]


def variables(world):
    return {
        "FORGEONCE_TOKEN": world.token(),
        "FORGEONCE_WEBHOOK_SECRET": SECRET,
        "FORGEONCE_API_TOKEN": API_TOKEN,
    }


class Served:
    """`lines` is its standard error so far."""

    def __init__(self, world, state, *flags, repo="acme/*", env=None, program=("forgeonce",)):
        self.site, self.lines = world.site, []
        self.process = subprocess.Popen(
            [sys.executable, "-m", *program, *command(world, state, *flags, repo=repo)],
            env={**os.environ, **variables(world), **(env or {})},
            stderr=subprocess.PIPE,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stderr as stream:
            for line in stream:
                self.lines.append(line)

    def __enter__(self):
        try:
            self.await_start()
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self

    def await_start(self):
        self.url = self.wait_for("listening")[0]["url"]
        self.address = "127.0.0.1", urlsplit(self.url).port

    def __exit__(self, _, error, __):
        self.process.kill()
        self.ended()
        if error:
            error.add_note("".join(self.lines[-30:]))

    def ended(self):
        """The exit code, once the log is complete."""
        code = self.process.wait(60)
        self._reader.join()
        return code

    def events(self, event, **fields):
        wanted = {"event": event, **fields}.items()
        return [line for line in map(json.loads, list(self.lines)) if wanted <= line.items()]

    def wait_for(self, event, count=1, **fields):
        eventually(lambda: len(self.events(event, **fields)) >= count or not self._reader.is_alive())
        found = self.events(event, **fields)
        assert len(found) >= count, "the server has ended"
        return found

    def request(self, method, path, headers=None, body=None):
        with contextlib.closing(http.client.HTTPConnection(*self.address, timeout=60)) as link:
            link.request(method, path, body, headers or {})
            reply = link.getresponse()
            body = reply.read()
        is_json = "json" in reply.headers["Content-Type"]
        return Response(reply.status, json.loads(body) if is_json else body.decode(), reply.headers)

    def connect(self):
        return socket.create_connection(self.address, timeout=60)

    def deliver(self, repo, **what):
        """What the server says that it did with the delivery."""
        reply = self.request("POST", "/webhook", *delivery(self.site, repo, **what))
        assert reply.status == 202, reply
        return reply.body["result"]

    def notify(self, pull, **what):
        return self.deliver(pull.repo, number=pull.number, **what)

    def metrics(self):
        """By name, with the value of any label after a colon."""
        families = text_string_to_metric_families(self.request("GET", "/metrics").body)
        samples = (sample for family in families for sample in family.samples)
        return {":".join([s.name.removeprefix("forgeonce_"), *s.labels.values()]): s.value for s in samples}

    def is_idle(self):
        now = self.metrics()
        return not any(now.get(name) for name in _BUSY) and now

    def settle(self, sweeps=1):
        """Wait until that many sweeps have ended and nothing is queued."""
        now = eventually(lambda: (now := self.is_idle()) and now["sweeps_total"] >= sweeps and now)
        self.wait_for("reconcile", now["run_seconds_count"])
        return self

    def settle_after_a_sweep(self):
        """Wait until a sweep that began after now has read everything, and its runs have ended."""
        done = len(self.events("sweep"))

        def swept():
            assert self.process.poll() is None, "the server has ended"
            return any(not line["failed"] for line in self.events("sweep")[done + 1 :])

        eventually(swept)
        return self.settle()
