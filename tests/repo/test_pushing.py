"""git reaches a forge by the same certificates and proxies as the transport."""

import asyncio
import os
import socket
import ssl
import subprocess

import pytest
from harness.front import Front
from harness.simulator import git, git_commit, git_http

from forgeonce.repo.bare_git import Login, create_bare
from forgeonce.repo.publishing.pushing import push_commit
from forgeonce.transport.outcomes import Cause, Limits, Outcome


@pytest.fixture
def remote(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle", "ssl_cert_file")):
            monkeypatch.delenv(name)
    create_bare(folder := tmp_path / "remote")
    with Front(lambda request: git_http(request, folder, request.path.partition(".git")[2])) as front:
        yield front


@pytest.fixture
def push(tmp_path):
    create_bare(local := tmp_path / "local")
    commit = git_commit(local, "main", {"noise": os.urandom(2 * 2**20)})

    def push(root):
        login, limits = Login(root, "token not-a-real-one"), Limits(request=2)
        write = asyncio.run(push_commit(local, commit, f"{root}/a/b.git", "main", login, limits))
        assert write.applied == (git(tmp_path / "remote", "rev-list", "--all") == commit)
        return write.outcome

    return push


def test_a_private_certificate_needs_the_bundle(remote, push, tmp_path, monkeypatch):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=forge -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *make.split(), *names.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    remote._server.socket = context.wrap_socket(remote._server.socket, server_side=True)
    root = remote.url.replace("http", "https")
    monkeypatch.setenv("GIT_SSL_NO_VERIFY", "1")
    assert (push(root), remote.log) == (Outcome.NOT_SENT, [])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "cert.pem")
    assert push(root) == Outcome.APPLIED


def test_a_proxy_carries_the_push_as_one_request(remote, push, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", remote.url)
    with socket.create_server(("127.0.0.2", 0)) as silent:
        root = f"http://127.0.0.2:{silent.getsockname()[1]}"
        assert push(root) == Outcome.APPLIED
    assert [request.target for request in remote.writes] == [f"{root}/a/b.git/git-receive-pack"]


@pytest.mark.parametrize("rival", ["has pushed", "is pushing"])
def test_git_itself_says_that_the_branch_is_taken(remote, tmp_path, rival):
    create_bare(local := tmp_path / "local")
    commit = git_commit(local, "main", {"ours": b""})
    if rival == "has pushed":
        git_commit(tmp_path / "remote", "main", {"theirs": b""})
    else:
        (heads := tmp_path / "remote/refs/heads").mkdir()
        (heads / "main.lock").touch()
    login = Login(remote.url, "token not-a-real-one")
    write = asyncio.run(push_commit(local, commit, f"{remote.url}/a/b.git", "main", login, Limits()))
    assert (write.outcome, write.cause) == (Outcome.REJECTED, Cause.NAME_TAKEN)
