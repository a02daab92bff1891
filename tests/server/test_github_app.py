"""A GitHub App on the simulated GitHub, which checks each JWT and lets installation tokens expire."""

import asyncio
import math
import threading
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from harness.front import Response
from harness.github.state import missing, refuse
from harness.served import API_TOKEN, Served, counts, eventually, open_pull
from harness.simulator import git

from forgeonce import repo
from forgeonce.errors import ForgeonceError, InputError, RejectedError
from forgeonce.repo.plan import GitTemplate
from forgeonce.server.accounts import open_accounts

pytestmark = pytest.mark.parametrize("world", ["github"], indirect=True)
KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


def pem(key):
    """In the form that GitHub hands out."""
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


class SimulatedApp:
    def __init__(self, world, folder):
        self.world, self.lifetime = world, 3600
        self.installations = {1: "Acme"}
        self.granted = {}  # By token: its installation and its end.
        (file := folder / "app.pem").write_text(pem(KEY))
        self.env = {
            "FORGEONCE_TOKEN": "",
            "FORGEONCE_GITHUB_APP_ID": "Iv1.client",
            "FORGEONCE_GITHUB_APP_KEY_FILE": str(file),
        }
        world.token_kind = "installation"
        world.routes.add("GET /app/installations", self._list)
        world.routes.add("POST /app/installations/{id}/access_tokens", self._grant)
        world.front.inject(when=lambda _: True, times=math.inf, before=self._expire)

    def _expire(self):
        for token, (_, end) in list(self.granted.items()):
            if end <= time.time():
                self.world.tokens.pop(token, None)

    def _check(self, request):
        token = request.headers["authorization"].removeprefix("Bearer ")
        required = {"require": ["iat", "exp"]}
        try:
            claims = jwt.decode(token, KEY.public_key(), ["RS256"], required, issuer="Iv1.client")
        except jwt.InvalidTokenError:
            raise refuse(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise refuse(401, "'Expiration time' claim ('exp') is too far in the future")

    def _list(self, request):
        self._check(request)
        enterprise = {"id": 99, "account": {"slug": "corp"}, "suspended_at": None}
        return [
            enterprise,
            *({"id": id, "account": {"login": name}} for id, name in self.installations.items()),
        ]

    def _grant(self, request, id):
        self._check(request)
        if int(id) not in self.installations:
            raise missing()
        token, end = f"ghs_installation-{len(self.granted)}", int(time.time() + self.lifetime)
        self.granted[token] = int(id), end
        self.world.add_token(token)
        expiry = datetime.fromtimestamp(end, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return Response(201, {"token": token, "expires_at": expiry})

    def use(self, job=lambda accounts: accounts.repositories(), **env):
        async def main():
            async with open_accounts(self.world.site, {**self.env, **env}, allow_http=False) as accounts:
                return await job(accounts)

        return asyncio.run(main())


@pytest.fixture
def app(world, tmp_path):
    return SimulatedApp(world, tmp_path)


def test_tokens_are_replaced_before_they_expire_and_when_revoked(world, app, tmp_path):
    app.lifetime = 3
    pulls = [open_pull(world) for _ in range(4)]
    with Served(world, tmp_path, "--merge", "--verbose", env=app.env) as server:
        server.wait_for("reconcile", 4, outcome="verified")
        assert server.notify(pulls[0], sender=world.account("bot").id) == "own_event"
        app.lifetime, before = 3600, len(app.granted)
        time.sleep(max(0, max(end for _, end in app.granted.values()) - time.time()))
        for pull in pulls:
            pull.push(counts(6, 6))
            server.notify(pull)
        server.wait_for("reconcile", 4, outcome="merged")
        assert len(app.granted) == before + 1
        assert 401 not in {request.status for request in world.front.log}

        # Removing the App and installing it again revokes the token, and changes the id.
        del world.tokens[[*app.granted][-1]]
        app.installations = {2: "acme"}
        server.notify(open_pull(world, (7, 7)))
        server.wait_for("reconcile", 5, outcome="merged")
        assert not any(secret in "".join(server.lines) for secret in (*app.granted, "eyJ"))


def test_each_installation_has_its_own_token_and_rate_budget(world, app):
    async def job(accounts):
        with pytest.raises(RejectedError, match="not installed on author"):
            await accounts.forge("author/shop")
        app.installations[2] = "author"
        one, same, other = await asyncio.gather(*map(accounts.forge, ["acme/a", "ACME/b", "author/shop"]))
        assert one is same
        assert one.transport is not other.transport
        await asyncio.gather(one.repositories(), other.repositories())

    app.use(job)
    assert [id for id, _ in app.granted.values()] == [1, 2]


def test_a_publication_goes_through_the_installation(world, app, tmp_path):
    world.create_repository("acme/template", {"README.md.jinja": "# {{ name }}\n"})
    commit = git(world.repository("acme/template")["git_dir"], "rev-parse", "main")
    plan, url = tmp_path / "plan.yaml", f"{world.url}/acme/template.git"
    elsewhere = tmp_path / "elsewhere.yaml"
    for path, file in (("acme/new", plan), ("bot/new", elsewhere)):
        repo.init(f"{world.url}/{path}", GitTemplate(git=url, commit=commit), plan=file, forge="github")
    with Served(world, tmp_path / "state", "--template", url, repo="*/*", env=app.env) as server:
        repo.publish(plan, server=server.url, token=API_TOKEN)
        with pytest.raises(InputError, match="not installed on bot"):
            repo.publish(elsewhere, server=server.url, token=API_TOKEN)
    assert git(world.repository("acme/new")["git_dir"], "show", "main:README.md") == "# new"


def refuse_tokens(world, status):
    world.front.reset()
    return world.front.inject(status, "lost", lambda r: r.path.endswith("/access_tokens"), times=math.inf)


@pytest.mark.parametrize("status", [401, 502])
def test_a_write_with_no_token_to_send_it_with_is_not_unknown(world, app, status):
    pull = open_pull(world)

    async def job(accounts):
        review = (await accounts.forge(pull.repo)).review(pull.repo, pull.number)
        refuse_tokens(world, status)
        accounts.refused(pull.repo)
        return await review.create_comment("Words")

    assert (app.use(job).outcome, pull.comments()) == ("not_sent", [])


def test_a_token_that_cannot_be_replaced_is_used_while_it_lasts(world, app, monkeypatch):
    pull, now = open_pull(world), time.time()

    async def job(accounts):
        forge, fault = await accounts.forge(pull.repo), refuse_tokens(world, 403)
        monkeypatch.setattr("forgeonce.forges.github.app.time", SimpleNamespace(time=lambda: now + 3300))
        assert [await forge.branch(pull.repo, "feature") for _ in range(3)] == [pull.head] * 3
        assert len(fault.hits) == 1
        monkeypatch.setattr("forgeonce.forges.github.app.time", SimpleNamespace(time=lambda: now + 3590))
        with pytest.raises(RejectedError):
            await forge.branch(pull.repo, "feature")

    app.use(job)


@pytest.mark.parametrize("before", ["create", "push"])
def test_a_publication_that_gets_no_token_is_not_unknown_and_is_logged(world, app, tmp_path, before):
    world.create_repository("acme/template", {"README.md": "# Shop\n"})
    commit = git(world.repository("acme/template")["git_dir"], "rev-parse", "main")
    plan, url = tmp_path / "plan.yaml", f"{world.url}/acme/template.git"
    repo.init(f"{world.url}/acme/new", GitTemplate(git=url, commit=commit), plan=plan, forge="github")
    app.lifetime = 2
    world.front.reset()  # The server takes its tokens for expired. The forge need not.
    outage = threading.Event()
    world.front.inject(403, "lost", lambda r: outage.is_set() and "access_tokens" in r.path, times=math.inf)
    last_read = {
        "create": lambda request: request.path.endswith("/git-upload-pack") and b"done" in request.body,
        "push": lambda request: request.path.endswith("/repos/acme/new") and world.repository("acme/new"),
    }
    fault = world.front.inject(when=last_read[before], after=lambda: (outage.set(), time.sleep(2)))
    with Served(world, tmp_path / "state", "--template", url, env=app.env) as server:
        with pytest.raises(ForgeonceError, match="access_tokens answered 403"):
            repo.publish(plan, server=server.url, token=API_TOKEN)
        assert fault.hits
        assert bool(world.repository("acme/new")) == (before == "push")
        app.lifetime = 3600
        outage.clear()
        done = repo.publish(plan, server=server.url, token=API_TOKEN).publication
        server.wait_for("publication", repo="acme/new", commit=done.commit, status="succeeded")
        (rested,) = server.events("publication", repo="acme/new", commit=done.commit, level="warning")
        assert "access_tokens answered 403" in rested["detail"]
        assert not any("unknown" in line["status"] for line in server.events("publication"))
        assert server.metrics()["publications_total:succeeded"] == 1


def test_an_app_is_not_ready_while_it_is_installed_nowhere(world, app, tmp_path):
    with Served(world, tmp_path, env=app.env) as server:
        assert server.request("GET", "/readyz").status == 200
        installations, app.installations = app.installations, {}
        eventually(lambda: server.request("GET", "/readyz").body.get("code") == "not_installed")
        app.installations = installations
        eventually(lambda: server.request("GET", "/readyz").status == 200)


def test_the_key_as_people_save_it(world, app, tmp_path):
    pull = open_pull(world)
    (tmp_path / "app.pem").write_bytes(b"\xef\xbb\xbf" + pem(KEY).replace("\n", "\r\n").encode())
    assert app.use() == app.use(FORGEONCE_GITHUB_APP_KEY=pem(KEY).replace("\n", "\\n")) == (pull.repo,)


@pytest.mark.parametrize(
    ("name", "value", "error", "said"),
    [
        ("ID", "", InputError, "Set FORGEONCE_GITHUB_APP_ID"),
        ("KEY_FILE", "", InputError, "Set FORGEONCE_GITHUB_APP_KEY_FILE"),
        ("KEY_FILE", pem(KEY), InputError, "Cannot read the file"),
        ("KEY", pem(KEY)[:500], InputError, "RSA private key"),
        ("KEY", pem(OTHER_KEY), RejectedError, "401"),
    ],
    ids=["no id", "no key", "key as file name", "cut short", "another key"],
)
def test_bad_credentials_name_the_cause_and_never_the_key(app, name, value, error, said):
    with pytest.raises(error, match=said) as caught:
        app.use(**{f"FORGEONCE_GITHUB_APP_{name}": value})
    assert pem(KEY).splitlines()[1] not in str(caught.value)
