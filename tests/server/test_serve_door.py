"""What the real server process turns away, how it starts, and what it says of its lock."""

import contextlib
import json
import select
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from harness.deliveries import delivery, sign
from harness.front import Front, Response
from harness.served import API_TOKEN, Served, command, eventually, open_pull, variables
from msgspec.structs import replace

from forgeonce.cli import main
from forgeonce.forges.registry import spec_of
from forgeonce.server.http.connections import REQUEST_SECONDS
from forgeonce.server.http.web import MAX_BODY

gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
github = pytest.mark.parametrize("world", ["github"], indirect=True)
BEARER = {"Authorization": f"Bearer {API_TOKEN}"}
START = b"POST /webhook HTTP/1.1\r\nHost: server\r\n"


def is_closed(link):
    """Whether the server has hung up. Any answer is thrown away."""
    waiting = select.poll()
    waiting.register(link, select.POLLIN)
    try:
        return bool(waiting.poll(0)) and not link.recv(65536)
    except ConnectionError:
        return True


def test_bad_deliveries_cause_no_forge_request_and_a_good_one_still_works(world, tmp_path):
    with Served(world, tmp_path, repo="acme/[!o]*") as server, Front(lambda _: Response(404)) as elsewhere:
        server.settle()
        pull, kind = open_pull(world), world.site.kind
        world.front.reset()
        headers, body = delivery(world.site, pull.repo, number=pull.number)
        unsigned = {name: value for name, value in headers.items() if name not in sign(kind, body)}

        def post(headers, body):
            reply = server.request("POST", "/webhook", headers, body)
            return reply.status, reply.body.get("result") or reply.body["code"]

        def signed(body):
            return post({**unsigned, **sign(kind, body)}, body)

        assert post(unsigned, body) == (401, "bad_signature")
        assert post({**unsigned, **sign(kind, body, "another")}, body) == (401, "bad_signature")
        assert post(unsigned, b"{ not even JSON") == (401, "bad_signature")
        assert signed(b"{ not even JSON") == signed(b'{"a":' + b"[" * 100_000) == (400, "bad_payload")

        for repo in ("acme/other", "rival/shop-1", "acme/shop-1/../../rival/x", "acme/shop-1?x="):
            assert server.deliver(repo, number=1) == "not_allowed"
        other = replace(world.site, url=elsewhere.url.replace("127.0.0.1", "localhost"))
        assert post(*delivery(other, pull.repo, number=pull.number)) == (202, "other_host")

        padded = body + b" " * MAX_BODY
        assert signed(padded) == (413, "too_large")
        assert post({**unsigned, **sign(kind, padded)}, iter([padded])) == (413, "too_large")  # Chunked.
        with server.connect() as link:
            link.sendall(START + b"Content-Length: 10000000000\r\n\r\n")
            assert link.recv(100).startswith(b"HTTP/1.1 413")

        metrics = server.settle().metrics()
        assert (world.front.log, elsewhere.log, metrics["deliveries_total:bad_signature"]) == ([], [], 3)
        assert len(server.events("delivery", error="bad_signature")) == 1

        assert post(headers, body) == (202, "queued")
        server.wait_for("reconcile", outcome="verified")


@github
def test_slow_senders_hold_up_nobody_and_are_dropped(world, tmp_path):
    with Served(world, tmp_path) as server, contextlib.ExitStack() as stack:

        def sender(data):
            link = stack.enter_context(server.connect())
            with contextlib.suppress(ConnectionError):
                link.sendall(data)
            return link

        server.settle()
        pull = open_pull(world)
        headers, body = delivery(world.site, pull.repo, number=pull.number + 1)
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
        world.front.reset()

        idle = [sender(b"") for _ in range(500)]
        time.sleep(1.2)
        began = time.monotonic()
        dripping = [
            sender(START + b"X-Slow: "),
            sender(START + head + b"Content-Length: %d\r\n\r\n" % (len(body) + 10_000) + body),
            sender(b"GET /healthz HTTP/1.1\r\nHost: server\r\n\r\n" + START + b"X-Second-Request: "),
        ]
        large = [
            sender(START + b"Content-Length: %d\r\n\r\n" % MAX_BODY + b" " * (MAX_BODY - 1))
            for _ in range(20)
        ]
        eventually(lambda: sum(map(is_closed, large)) >= 12, REQUEST_SECONDS / 2)  # Only 32 MiB are kept.
        idle += [sender(b"") for _ in range(50)]
        eventually(lambda: is_closed(idle[0]), 4)
        assert world.front.log == []

        server.notify(pull)
        server.wait_for("reconcile", outcome="verified")
        assert not any(map(is_closed, dripping))

        def drip():
            for link in dripping:
                with contextlib.suppress(ConnectionError):
                    link.sendall(b" ")
            return all(map(is_closed, dripping + large + idle))

        eventually(drip)
        assert time.monotonic() - began >= REQUEST_SECONDS
        assert len(server.events("reconcile")) == 1
        assert not [line for line in server.lines if json.loads(line)["level"] == "error"]


@github
def test_a_burst_of_prompt_senders_is_answered_whole(world, tmp_path):
    with Served(world, tmp_path) as server, contextlib.ExitStack() as stack:
        server.settle().process.send_signal(signal.SIGSTOP)  # So that all of them arrive at once.
        links = [stack.enter_context(server.connect()) for _ in range(600)]
        for link in links:
            link.sendall(b"GET /healthz HTTP/1.1\r\nHost: server\r\n\r\n")
        server.process.send_signal(signal.SIGCONT)
        assert {link.recv(12) for link in links} == {b"HTTP/1.1 200"}


@gitlab
def test_the_bots_own_events_start_nothing_and_a_public_url_is_honoured(world, tmp_path):
    with Served(world, tmp_path, "--public-url", "https://Git.example.com") as server:
        server.settle()
        pull = open_pull(world)
        assert server.notify(pull) == "other_host"
        server.site = replace(world.site, url="https://git.example.com:8443")
        assert server.notify(pull, sender=world.accounts["bot"].id) == "own_event"
        assert server.settle().events("reconcile") == []
        assert server.notify(pull) == "queued"
        server.wait_for("reconcile", outcome="verified")
        assert "forgeonce-serve/summary" in "".join(comment.body for comment in pull.comments())


@pytest.fixture
def run(world, monkeypatch, capsys):
    """A command in this process, for those that end by themselves."""
    for name, value in variables(world).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("forgeonce.server.process.start_logging", lambda *_, **__: None)
    return lambda *args: (main(args), *capsys.readouterr())


@gitlab
def test_doctor_reports_serialized_only_while_the_lock_is_held(world, tmp_path, run):
    def doctor():
        code, out, _ = run("doctor", "--server", server.url, "--json")
        return code, json.loads(out)["duplicate_prevention"]

    state = tmp_path / "state"
    with Served(world, state) as server:
        server.settle()
        assert doctor() == (0, "single-writer-serialized")
        shown = run("doctor", "--server", server.url)[1].splitlines()
        assert {"bot: bot", "merge: no", "repositories: acme/*"} <= set(shown)
        assert server.request("GET", "/healthz").status == 200

        code, _, error = run(*command(world, state))
        assert (code, "Another `forgeonce serve` holds" in error) == (2, True)
        assert doctor() == (0, "single-writer-serialized")

        shutil.rmtree(state)
        assert doctor() == (0, "unserialized-best-effort")
        with Served(world, state) as second:
            second.settle()
            assert doctor() == (0, "unserialized-best-effort")
            assert (server.request("GET", "/healthz").status, server.metrics()["lock_held"]) == (503, 0)

            pull = open_pull(world)
            server.notify(pull)
            assert (server.ended(), pull.comments()) == (75, [])
            assert second.request("GET", "/healthz").status == 200
            assert run(*command(world, state))[0] == 2


@gitlab
@pytest.mark.parametrize("token", [API_TOKEN, ""])
def test_all_of_v1_is_behind_the_bearer_token_and_off_without_one(world, tmp_path, token):
    paths = ("/v1", "/v1/doctor", "/%761/doctor", "/v1/openapi.json", "/v1/projects/1/publication")
    with Served(world, tmp_path, env={"FORGEONCE_API_TOKEN": token}) as server:
        for given in ("", "Bearer ", "Bearer é", f"Bearer {API_TOKEN}x", f"Basic {API_TOKEN}"):
            for path in paths:
                reply = server.request("GET", path, {"Authorization": given})
                assert reply.status == (401 if token else 404)
                assert reply.headers["Content-Type"] == "application/problem+json"
        assert server.request("GET", "/v1/openapi.json", BEARER).status == (200 if token else 404)
        assert server.request("GET", "/v1/nothing", BEARER).body["status"] == 404
        assert server.request("GET", "/webhook").headers["Allow"] == "POST"


@gitlab
@pytest.mark.parametrize(
    ("flags", "env", "code", "said"),
    [
        ([], {"FORGEONCE_WEBHOOK_SECRET": " "}, 2, "Set FORGEONCE_WEBHOOK_SECRET"),
        ([], {"FORGEONCE_TOKEN": ""}, 2, "No token for gitlab"),
        ([], {"FORGEONCE_TOKEN": "wrong"}, 3, "The token is wrong"),
        (["--repo", "acme"], {}, 2, "OWNER/NAME"),
        (["--listen", "localhost"], {}, 2, "HOST:PORT"),
        (["--policy-from", "acme"], {}, 2, "OWNER/REPO:PATH@REF"),
        (["--channel", " "], {}, 2, "--channel"),
        (["--state", __file__], {}, 2, "Cannot use the state folder"),
        (["--sweep-interval", "nan"], {}, 2, "--sweep-interval"),
    ],
)
def test_a_bad_start_names_its_cause(world, tmp_path, run, monkeypatch, flags, env, code, said):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    found, _, error = run(*command(world, tmp_path, *flags))
    assert (found, said in error) == (code, True), error


@gitlab
def test_a_forge_with_no_webhooks_is_named(world, tmp_path, run, monkeypatch):
    spec = replace(spec_of("gitlab"), webhooks=None)
    monkeypatch.setattr("forgeonce.server.process.spec_of", lambda _: spec)
    code, _, error = run(*command(world, tmp_path))
    assert (code, error) == (2, "error: serve needs webhooks, and cannot read those of GitLab.\n")
    assert world.front.log == []


@gitlab
def test_a_port_in_use_is_named(world, tmp_path, run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        code, _, error = run(*command(world, tmp_path, "--listen", port))
    assert (code, f"Cannot listen on 127.0.0.1, port {port}" in error) == (2, True)


def test_without_the_extra_the_error_says_how_to_install_it():
    hidden = ["starlette", "uvicorn", "prometheus_client", "jwt", "filelock", "jinja2"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({hidden}))
from forgeonce.cli import main
sys.exit(main(["serve", "--repo", "acme/*"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, 'pip install ".[server]"' in done.stderr) == (2, True), done.stderr
