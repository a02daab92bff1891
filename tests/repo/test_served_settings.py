"""Settings through the server, its allow-lists and its listing; and real kills in a setting's write."""

import json
import os
import subprocess
import sys

import httpx2
import jsonschema
import pytest
from harness.publication import Project, serving
from harness.served import API_TOKEN, Served
from harness.settings import (
    SECRET,
    SECRET_ENV,
    add_to_plan,
    allow_everything,
    as_held,
    everything,
    held,
    hook_receiver,
    posting,
)
from harness.simulator import git, git_commit
from msgspec import convert

from forgeonce import ForgeonceError, repo
from forgeonce.repo import status_lines as wording
from forgeonce.repo.contract.openapi import describe
from forgeonce.repo.publishing.engine import Engine
from forgeonce.repo.settings.wanted import RepositorySettings
from forgeonce.server.permits import Permits

one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
PERMITS = ("--webhook-host", "http://127.0.0.1:*", "--secret-env", SECRET_ENV)
PERMITS += ("--grant", "user:*=write", "--grant", "team:pay*=maintain")


@pytest.fixture(scope="module")
def hook():
    with hook_receiver() as url:
        yield url


@pytest.fixture
def template(tmp_path):
    (folder := tmp_path / "template").mkdir()
    git(folder, "init", "--bare")
    return repo.GitTemplate(f"file://{folder}", git_commit(folder, "main", {"README.md": "# Shop\n"}))


def is_described(document, path):
    api = describe()
    schema = api["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
    return jsonschema.Draft202012Validator({**schema, "components": api["components"]}).is_valid(document)


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_server_that_is_killed_in_a_setting_finishes_by_itself(world, tmp_path, template, hook):
    allow_everything(world)
    project = Project(world, tmp_path / "client", template=template, token=API_TOKEN)
    add_to_plan(project, settings=everything(hook))
    flags = ("--template", template.git, *PERMITS)
    with Served(world, tmp_path / "state", *flags, env={SECRET_ENV: SECRET}) as first:
        world.front.inject("drop", when=posting("/hooks"), after=first.process.kill)
        assert project.outcome(server=first.url) in ("server_unavailable", "request_outcome_unknown")
    with Served(world, tmp_path / "state", *flags, env={SECRET_ENV: SECRET}) as second:
        second.wait_for("publication", settings="verified")
        assert held(world, project.path) == as_held(hook)
        world.front.reset()
        assert (project.run(server=second.url).settings.status, world.front.writes) == ("verified", [])
        listed = second.request("GET", "/v1/publications", {"Authorization": f"Bearer {API_TOKEN}"}).body
        assert is_described(listed, "/v1/publications")
        assert listed["publications"][0]["settings"]["status"] == "verified"
        assert second.request("GET", "/v1/publications").status == 401
    assert "for hooks" not in "".join(first.lines + second.lines) + json.dumps(listed)


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
@pytest.mark.parametrize("effect", ["applied", "lost"])
def test_a_kill_at_a_label_and_at_a_webhook_ends_with_one_of_each(world, tmp_path, hook, monkeypatch, effect):
    monkeypatch.setenv(SECRET_ENV, SECRET)
    project = Project(world, tmp_path, lag=0.3)
    add_to_plan(project, settings={key: everything(hook)[key] for key in ("labels", "webhooks")})
    for ending in ("/labels", "/hooks"):
        script = "import sys; from forgeonce import repo; repo.publish(sys.argv[1], lag=0.3)"
        env = {**os.environ, "FORGEONCE_TOKEN": world.token()}
        with subprocess.Popen([sys.executable, "-c", script, project.plan], env=env) as process:
            world.front.inject("drop", effect, posting(ending), after=process.kill)
        assert process.returncode < 0
        assert project.run("status").settings.status == "pending"
    assert project.outcome() == "succeeded"
    found = held(world, project.path)
    assert (found["labels"], found["webhooks"]) == ([("routine", "00ff00")], [(hook, SECRET)])


@one_forge
def test_the_client_waits_for_the_settings_and_hears_what_is_left(world, tmp_path, template):
    allow_everything(world)
    project = Project(world, tmp_path / "client", template=template)
    add_to_plan(project, settings={"topics": ["shop"], "labels": [{"name": "routine", "color": "00ff00"}]})
    with serving(world, tmp_path / "state", ["acme/*"], [template.git]) as url:
        project.options["server"] = url
        world.front.inject(502, "lost", posting("/labels"))
        with pytest.raises(
            ForgeonceError, match=r"(?s)1 of its 2 settings left.*label routine: POST"
        ) as caught:
            project.run()
        assert caught.value.exit_code == 75
        assert "settings: incomplete\n  topics: verified\n  label routine: unknown" in wording.status(
            project.run("status")
        )
        assert project.run().settings.status == "verified"
        world.delete_repository(project.path)
        assert project.outcome() == "repository_deleted"


@one_forge
def test_the_server_lists_its_publications_and_sees_a_deletion(world, tmp_path, template, monkeypatch):
    projects = [Project(world, tmp_path / name, template=template) for name in "abc"]
    with serving(world, tmp_path / "state", ["acme/*"], [template.git]) as url:
        options = {"plan": tmp_path / "no-plan.yaml", "server": url, "token": "any"}
        assert repo.publications(**options) == []
        done = sorted((project.run(server=url) for project in projects), key=lambda each: each.project.id)
        with httpx2.Client(base_url=url, trust_env=False) as client:
            first = client.get("/v1/publications?limit=2").json()
            assert (len(first["publications"]), first["next"]) == (2, done[1].project.id)
            for query in ("limit=0", "limit=101", "limit=x", "after=1", "page=2"):
                assert client.get(f"/v1/publications?{query}").json()["code"] == "bad_request"
        page = Engine.page
        monkeypatch.setattr(Engine, "page", lambda engine, after, _: page(engine, after, 1))
        assert repo.publications(**options) == done

        world.delete_repository(projects[0].path)
        assert projects[0].outcome(server=url) == "repository_deleted"
        assert f"\tsucceeded\t{projects[0].url}\trepository_deleted" in wording.listing(
            repo.publications(**options)
        )


@one_forge
def test_by_default_the_server_allows_no_webhook_secret_or_grant(world, tmp_path, template, hook):
    project = Project(world, tmp_path / "client", template=template)
    add_to_plan(project, settings=everything(hook))
    with (
        serving(world, tmp_path / "state", ["acme/*"], [template.git]) as url,
        pytest.raises(ForgeonceError) as caught,
    ):
        project.run(server=url)
    assert (caught.value.code, caught.value.exit_code, world.front.log) == ("settings_not_allowed", 2, [])
    assert [caught.value.detail.count(flag) for flag in ("--webhook-host", "--secret-env", "--grant")] == [
        1,
        1,
        2,
    ]


def hooked(url, secret_env=""):
    return {"webhooks": [{"url": url, "events": ["push"], "secret_env": secret_env}]}


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [
        (hooked("https://CI.example.invalid/x", "CI_SECRET"), True),
        (hooked("https://chat.example.invalid", "SHARED"), True),
        (hooked("https://chat.example.invalid", "CI_SECRET"), False),
        (hooked("https://ci.example.invalid", "OTHER"), False),
        (hooked("http://ci.example.invalid"), False),
        (hooked("https://ci.example.invalid:8443"), False),
        (hooked("https://ci.example.invalid.other.invalid"), False),
        (hooked("https://other.invalid/.example.invalid"), False),
        (hooked("https://other.invalid?.example.invalid"), False),
        ({"access": {"users": {"dev-1": "read"}, "teams": {"payments": "maintain"}}}, True),
        ({"access": {"users": {"dev-1": "maintain"}}}, False),
        ({"access": {"users": {"payments": "read"}}}, False),
        ({"access": {"teams": {"other/payments": "read"}}}, False),
    ],
)
def test_the_allow_lists(settings, allowed):
    """These only compare text. Nothing is sent."""
    secrets = ["CI_SECRET=ci.example.invalid", "SHARED", "OTHER=template:**"]
    permits = Permits(["*.example.invalid"], secrets, ["user:dev-*=write", "team:*=maintain"])
    try:
        permits.check(convert(settings, RepositorySettings))
    except ForgeonceError as error:
        assert (error.code, allowed) == ("settings_not_allowed", False)
    else:
        assert allowed


@pytest.mark.parametrize(
    "lists",
    [{"webhook_hosts": ["https://a.invalid/x"]}, {"secret_envs": ["*"]}, {"grants": ["user:a=owner"]}],
)
def test_a_malformed_allow_list_is_refused(lists):
    with pytest.raises(ForgeonceError, match="takes"):
        Permits(**lists)
