import asyncio
import socket
import threading
import time

import pytest
from harness.front import Front, Response
from msgspec import Struct

from forgeonce.errors import InputError, RejectedError, UnverifiedError
from forgeonce.transport.client import Transport, deadline
from forgeonce.transport.outcomes import Limits, Outcome
from forgeonce.transport.throttling import Pause, named_wait, too_many_requests
from forgeonce.urls import check_url, segment

TOKEN = "a-very-secret-token"


class Made(Struct):
    id: int


@pytest.fixture
def front():
    with Front(lambda request: Response(200, {"id": 1})) as made:
        yield made


async def bearer():
    return {"Authorization": f"Bearer {TOKEN}"}


def call(url, action, credentials=bearer, throttle=too_many_requests, **limits):
    async def run():
        async with Transport(
            url, credentials=credentials, throttle=throttle, limits=Limits(backoff=0.001, **limits)
        ) as transport:
            return await action(transport)

    return asyncio.run(run())


def post(url, **limits):
    return call(url, lambda transport: transport.write("POST", "things", {}, shape=Made), **limits)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (None, Outcome.APPLIED),
        *((status, Outcome.REJECTED) for status in (301, 307, 400, 401, 403, 404, 409, 422)),
        *((answer, Outcome.UNKNOWN) for answer in (408, 500, 502, 503, 504, "drop")),
        (Response(201, b"<html>Sign in</html>"), Outcome.UNKNOWN),
        (Response(201, {"id": "one"}), Outcome.UNKNOWN),
    ],
)
def test_a_write_is_sorted_and_sent_once(front, answer, outcome):
    front.inject(answer, times=9)
    assert post(front.url).outcome is outcome
    assert len(front.log) == 1


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_write_on_a_connection_that_was_kept_alive_is_not_resent(front, method):
    async def read_then_write(transport):
        await transport.get("things", Made)
        return await transport.write(method, "things", {})

    front.inject("drop", times=9)
    assert call(front.url, read_then_write).outcome is Outcome.UNKNOWN
    assert len(front.writes) == 1


def test_a_write_is_sent_as_ascii_and_means_the_same(front):
    body = {"body": "naïve 修正 🙂 \\u00e9", "id": 2**60}
    call(front.url, lambda transport: transport.write("POST", "things", body))
    assert (front.log[0].body.isascii(), front.log[0].json) == (True, body)


def test_a_refused_connection_is_not_sent():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert post(f"http://127.0.0.1:{unused.getsockname()[1]}").outcome is Outcome.NOT_SENT


def test_a_dripping_reply_meets_the_total_deadline():
    with socket.create_server(("127.0.0.1", 0)) as server:

        def drip():
            with server.accept()[0] as client:
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 400\r\n\r\n" + b'{"id": 1}')
                for _ in range(391):
                    time.sleep(0.02)
                    try:
                        client.sendall(b" ")
                    except OSError:
                        return

        threading.Thread(target=drip, daemon=True).start()
        assert post(f"http://127.0.0.1:{server.getsockname()[1]}", request=1).outcome is Outcome.UNKNOWN


def test_throttling_is_waited_out_only_within_the_deadline(front):
    front.inject(Response(429, {}, {"Retry-After": "0"}), "lost", times=6)
    assert post(front.url).applied
    assert len(front.log) == 7

    async def hurried(transport):
        with deadline(5):
            return [await transport.write("POST", "things") for _ in range(2)]

    front.reset()
    front.inject(Response(429, {}, {"Retry-After": "86400"}), "lost")
    assert [write.outcome for write in call(front.url, hurried)] == [Outcome.THROTTLED] * 2
    assert len(front.log) == 1


@pytest.mark.parametrize(("wait", "outcome"), [("1", Outcome.APPLIED), ("86400", Outcome.THROTTLED)])
def test_a_limit_on_one_request_holds_up_no_other(front, wait, outcome):
    def alone(reply):
        return Pause(named_wait(reply), alone=True) if reply.status == 429 else None

    async def both(transport):
        return await asyncio.gather(transport.write("POST", "projects"), transport.write("POST", "notes"))

    front.inject(Response(429, {}, {"Retry-After": wait}), "lost")
    assert [w.outcome for w in call(front.url, both, throttle=alone, in_flight=1)] == [outcome, "applied"]
    assert [request.path for request in front.log[:2]] == ["/projects", "/notes"]


def test_waits_grow_while_a_limit_names_no_time_and_start_afresh_after_it(front, caplog):
    async def twice(transport):
        for times in (3, 1):
            front.inject(429, "lost", times=times)
            assert (await transport.write("POST", "things")).applied

    with caplog.at_level("INFO", "forgeonce"):
        call(front.url, twice, throttled=0.02)
    assert [r.args[0] for r in caplog.records if r.name == "forgeonce"] == [0.02, 0.04, 0.08, 0.02]


def test_requests_in_flight_together_meet_one_limit(front):
    async def together(transport):
        with deadline(5):
            return await asyncio.gather(*(transport.write("POST", "things") for _ in range(5)))

    front.inject(429, "lost", times=5)
    assert {w.detail for w in call(front.url, together)} == {"Rate limited by the forge for another 60 s."}


def test_a_write_that_a_limit_may_have_let_through_is_not_resent(front):
    def unproved(reply):
        return Pause(unproved=True) if reply.status == 422 else None

    async def twice(transport):
        with deadline(5):
            return [(await transport.write("POST", "things")).outcome for _ in range(2)]

    front.inject(422)
    assert call(front.url, twice, throttle=unproved) == [Outcome.UNKNOWN, Outcome.THROTTLED]
    assert len(front.log) == 1


def test_conditional_reads_reuse_replies_within_bounded_memory(front):
    version = 1

    def tagged(request):
        tag = f'"{request.target} {version}"'
        same = request.headers.get("if-none-match") == tag
        return Response(304) if same else Response(200, tag.encode().ljust(100_000), {"ETag": tag})

    async def pages(transport):
        nonlocal version
        for page, now in [(1, 1), (2, 1), (1, 1), (1, 2), (1, 2), (3, 2), (1, 2), (2, 1)]:
            version = now
            reply = await transport.read("things", {"page": page}, conditional=True)
            assert (reply.status, reply.body.strip().decode()) == (200, f'"/things?page={page} {now}"')
        await transport.read("things", {"page": 2})

    front.handler = tagged
    call(front.url, pages, remembered_bytes=250_000)
    assert [request.status for request in front.log] == [200, 200, 304, 200, 304, 200, 304, 200, 200]


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (UnverifiedError("forge_unavailable", "No refresh."), "forge_unavailable"),
        (RejectedError("unauthorized", "No refresh."), "unauthorized"),
        (OSError("No refresh."), "token_unavailable"),
    ],
)
def test_without_credentials_nothing_is_sent(front, error, code):
    async def failing():
        raise error

    write = post(front.url, credentials=failing)
    assert write.outcome is Outcome.NOT_SENT
    assert "No refresh" in write.detail
    with pytest.raises((UnverifiedError, RejectedError), match="No refresh") as raised:
        call(front.url, lambda transport: transport.read("things"), credentials=failing)
    assert (raised.value.code, front.log) == (code, [])


def test_reads_are_retried_within_bounds(front):
    front.inject(502, when=bool, times=3)
    assert call(front.url, lambda transport: transport.get("things", Made)) == Made(1)
    front.reset()
    front.inject(502, when=bool, times=99)
    with pytest.raises(UnverifiedError, match="502"):
        call(front.url, lambda transport: transport.read("things"))
    assert len(front.log) == 4


def test_the_token_goes_to_one_origin_and_into_no_message(front):
    with Front(front.handler) as elsewhere:
        front.inject(Response(302, b"", {"Location": elsewhere.url}), when=bool)
        with pytest.raises(RejectedError, match="redirect"):
            call(front.url, lambda transport: transport.read("things"))
        call(front.url, lambda transport: transport.read(f"{elsewhere.url}/things"))
        assert elsewhere.log == []
    front.inject(Response(401, {"message": f"{TOKEN} has expired\n::error::"}))
    detail = post(front.url).detail
    assert "[masked] has expired" in detail
    assert "\n" not in detail


def test_replies_are_capped_and_requests_in_flight_bounded(front):
    front.inject(Response(200, b" " * 5000), when=bool)
    with pytest.raises(RejectedError, match="more than 1000 bytes"):
        call(front.url, lambda transport: transport.read("things"), reply_bytes=1000)
    front.latency = 0.02
    call(front.url, lambda t: asyncio.gather(*(t.read("things") for _ in range(20))), in_flight=3)
    assert front.most_in_flight <= 3


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("http://forge.example/a/b", "insecure_url"),
        ("http://127.0.0.1.forge.example/a/b", "insecure_url"),
        ("https://user:secret@forge.example/a/b", "bad_url"),
        ("https://forge.example:port/a/b", "bad_url"),
        ("forge.example/a/b", "bad_url"),
        ("ssh://forge.example/a/b", "bad_url"),
    ],
)
def test_unsafe_addresses_are_refused(url, code):
    with pytest.raises(InputError) as raised:
        check_url(url, allow_http=False)
    assert raised.value.code == code
    assert "secret" not in raised.value.detail


@pytest.mark.parametrize(("name", "sent"), [("..", "%2E%2E"), ("a/b?c#d", "a%2Fb%3Fc%23d"), ("%2F", "%252F")])
def test_a_name_stays_one_segment(front, name, sent):
    call(front.url, lambda transport: transport.read(f"files/{segment(name)}/raw"))
    assert front.log[0].target == f"/files/{sent}/raw"
