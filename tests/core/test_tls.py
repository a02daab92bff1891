"""Private authorities, for the API and for git alike, against TLS servers on loopback."""

import asyncio
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from harness.front import Front, Response
from harness.simulator import git_commit, git_http

from forgeonce.errors import InputError
from forgeonce.repo.bare_git import Login, create_bare
from forgeonce.repo.publishing.pushing import push_commit
from forgeonce.transport import tls
from forgeonce.transport.client import Transport
from forgeonce.transport.outcomes import Limits, Outcome

VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "CI_SERVER_TLS_CA_FILE")


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in (*VARIABLES, "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    tls.client_context.cache_clear()
    yield
    tls.client_context.cache_clear()


@pytest.fixture
def issue(tmp_path):
    def issue(name, signer=None, address=None):
        """A server's certificate if it has an address, else an authority's. None has a keyUsage."""
        key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
        made = SimpleNamespace(key=key, subject=subject, file=tmp_path / f"{name}.pem")
        signer, start = signer or made, datetime.now(UTC) - timedelta(1)
        builder = x509.CertificateBuilder(
            signer.subject,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            start,
            start + timedelta(2),
        ).add_extension(x509.BasicConstraints(ca=not address, path_length=None), critical=True)
        if address:
            names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
            builder = builder.add_extension(names, critical=False)
        made.file.write_bytes(builder.sign(signer.key, SHA256()).public_bytes(Encoding.PEM))
        return made

    return issue


@pytest.fixture(params=["api", "git"])
def write_to(request, tmp_path):
    """Start a server with a certificate, and send it one write."""
    create_bare(remote := tmp_path / "remote")
    create_bare(local := tmp_path / "local")
    commit, limits = git_commit(local, "main", {"README": "Shop\n"}), Limits(backoff=0.001)

    def handler(sent):
        return (
            Response(200, {})
            if sent.path == "/things"
            else git_http(sent, remote, sent.path.partition(".git")[2])
        )

    async def send(url):
        if request.param == "git":
            return await push_commit(
                local, commit, f"{url}/a/b.git", "main", Login(url, "token none"), limits
            )
        async with Transport(url, limits=limits) as transport:
            return await transport.write("POST", "things")

    def write_to(server):
        key = tmp_path / "server.key"
        key.write_bytes(server.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(server.file, key)
        with Front(handler, tls=context) as front:
            write = asyncio.run(send(front.url))
        assert write.applied == bool(front.log), write.detail
        return write

    return write_to


@pytest.mark.parametrize("variable", VARIABLES)
def test_every_variable_counts_beside_the_others(issue, write_to, monkeypatch, variable):
    for name in VARIABLES:
        monkeypatch.setenv(name, str(issue(name).file))
    monkeypatch.setenv(variable, str((root := issue("root")).file))
    assert write_to(issue("forge", root, "127.0.0.1")).applied


def test_the_systems_roots_still_count(issue, write_to, monkeypatch):
    root = issue("root")
    paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(root.file))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    monkeypatch.setattr(tls, "_SYSTEM_FILES", ())
    monkeypatch.setenv("SSL_CERT_FILE", str(issue("other").file))
    assert write_to(issue("forge", root, "127.0.0.1")).applied


def test_a_file_may_end_at_an_intermediate(issue, write_to, monkeypatch):
    intermediate = issue("intermediate", issue("root"))
    monkeypatch.setenv("CI_SERVER_TLS_CA_FILE", str(intermediate.file))
    assert write_to(issue("forge", intermediate, "127.0.0.1")).applied


def test_a_file_may_hold_the_servers_self_signed_certificate(issue, write_to, monkeypatch):
    server = issue("forge", address="127.0.0.1")
    monkeypatch.setenv("CURL_CA_BUNDLE", str(server.file))
    assert write_to(server).applied


@pytest.mark.parametrize("variable", ["SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"])
def test_a_folder_of_hashed_names_counts(issue, write_to, monkeypatch, tmp_path, variable):
    root = issue("root")
    subprocess.run(["openssl", "rehash", tmp_path], check=True, capture_output=True)
    monkeypatch.setenv(variable, str(tmp_path))
    assert write_to(issue("forge", root, "127.0.0.1")).applied


@pytest.mark.parametrize("named", [False, True])
def test_an_unknown_authority_is_refused_with_advice(issue, write_to, monkeypatch, named):
    root = issue("root")
    if named:
        monkeypatch.setenv("SSL_CERT_FILE", str(issue("sibling", root).file))
    write = write_to(issue("forge", root, "127.0.0.1"))
    assert write.outcome is Outcome.NOT_SENT
    assert "in SSL_CERT_FILE" in write.detail


def test_a_certificate_for_another_host_is_refused_with_advice(issue, write_to, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str((root := issue("root")).file))
    write = write_to(issue("forge", root, "127.0.0.2"))
    assert write.outcome is Outcome.NOT_SENT
    assert "Use an address whose host" in write.detail


@pytest.mark.parametrize("content", [None, "", "not a certificate"])
def test_a_file_that_cannot_be_loaded_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "broken.pem").write_text(content)
    with pytest.raises(InputError, match=r"broken\.pem") as raised:
        tls.client_context(tls.named_authorities({"CURL_CA_BUNDLE": str(tmp_path / "broken.pem")}))
    assert raised.value.code == "bad_ca_bundle"
