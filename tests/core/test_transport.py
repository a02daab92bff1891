import asyncio
import socket
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from harness.front import Front, Response
from msgspec import Struct

from forgeonce.errors import InputError, RejectedError, UnverifiedError
from forgeonce.transport import Limits, Outcome, Transport, deadline
from forgeonce.urls import check_url, segment

TOKEN = "a-very-secret-token"


class Made(Struct):
    id: int


@pytest.fixture
def front():
    with Front(lambda request: Response(200, {"id": 1})) as made:
        yield made


def call(url, action, **limits):
    async def credentials():
        return {"Authorization": f"Bearer {TOKEN}"}

    async def run():
        async with Transport(
            url, credentials=credentials, limits=Limits(backoff=0.001, **limits)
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


def test_tls_is_verified_against_the_bundle_that_the_environment_names(front, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    write_certificate(key, certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Front(front.handler, tls=context) as secure:
        assert post(secure.url).outcome is Outcome.NOT_SENT
        assert secure.log == []
        for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert post(secure.url).outcome is Outcome.APPLIED


def write_certificate(key_file, certificate_file):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, SHA256())
    certificate_file.write_bytes(certificate.public_bytes(Encoding.PEM))
    key_file.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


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
