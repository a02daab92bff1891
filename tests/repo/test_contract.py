"""The publication routes, by plain HTTP and through the client. Every answer is held to the OpenAPI text."""

import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import jsonschema
import pytest
from harness.publication import WRITES, Project, is_create, serving
from harness.simulator import git, git_commit
from harness.world import OWNER

from forgeonce import repo
from forgeonce.digest import digest_bytes
from forgeonce.repo.contract.openapi import describe
from forgeonce.repo.plan_file import read_plan

one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


@pytest.fixture
def project(world, tmp_path):
    (folder := tmp_path / "templates/service").mkdir(parents=True)
    git(folder, "init", "--bare")
    commit = git_commit(folder, "main", {"README.md.jinja": "# {{ name }}\n"})
    return Project(world, tmp_path / "client", template=repo.GitTemplate(f"file://{folder}", commit))


@pytest.fixture
def start(world, tmp_path):
    return lambda: serving(world, tmp_path / "state", [f"{OWNER}/*"], [f"file://{tmp_path}/templates/**"])


@pytest.fixture
def call(project, start):
    api, id = describe(), read_plan(project.plan).plan.project

    def call(method, route, body=None, *, match=None, **headers):
        if match:
            headers = {"If-None-Match": "*"} if match == "*" else {"If-Match": f'"{digest_bytes(match)}"'}
        reply = client.request(method, f"/v1/projects/{id}/{route}", content=body, headers=headers)
        described = api["paths"][f"/v1/projects/{{id}}/{route}"][method.lower()]["responses"]
        schema = described[str(reply.status_code)]["content"][reply.headers["content-type"]]["schema"]
        jsonschema.validate(reply.json(), {**schema, "components": api["components"]})
        return reply

    with start() as url, httpx2.Client(base_url=url, trust_env=False) as client:
        project.options["server"] = url
        assert client.get("/v1/openapi.json").json() == api
        yield call


@one_forge
def test_plans_are_stored_conditionally(project, call):
    first = project.plan.read_bytes()
    second = first + b"# newer\n"
    assert call("PUT", "plan", first).status_code == 428
    assert call("PUT", "plan", first, match=first).status_code == 412
    assert call("PUT", "plan", first, **{"If-Match": "*"}).status_code == 400
    created = call("PUT", "plan", first, match="*")
    assert (created.status_code, created.headers["etag"]) == (201, f'"{digest_bytes(first)}"')
    assert call("PUT", "plan", second, match="*").status_code == 412
    assert call("PUT", "plan", second, match=first).status_code == 200
    stale = call("PUT", "plan", first + b"# stale\n", match=first)
    assert (stale.status_code, stale.headers["etag"]) == (412, f'"{digest_bytes(second)}"')
    assert call("PUT", "plan", b"#" * 300_000, match=second).status_code == 413
    assert call("PUT", "plan", first + b"nonsense: 1\n", match=second).status_code == 422
    assert call("PUT", "plan", first.replace(b"project: 0", b"project: 1"), match=second).status_code == 422


def test_a_replay_is_held_to_the_retained_head(world, project, call, tmp_path):
    first = project.plan.read_bytes()
    second = first + b"# newer\n"
    call("PUT", "plan", first, match="*")
    assert call("PUT", "publication").status_code == 428
    assert call("PUT", "publication", match=second).status_code == 412
    assert call("GET", "publication").status_code == call("POST", "publication/cancel").status_code == 404
    assert call("PUT", "publication", match=first).status_code == 201
    done = project.run()
    assert project.commits() == [done.compilation.commit]

    assert call("PUT", "plan", second, match=first).status_code == 200
    assert call("PUT", "publication", match=second).status_code == 412
    replay = call("PUT", "publication", match=first)
    assert (replay.status_code, replay.json()["project"]["head"]) == (200, digest_bytes(first))
    assert call("GET", "publication").json() == call("POST", "publication/cancel").json() == replay.json()
    assert project.run() == project.run(plan=project.copy(tmp_path / "fresh")) == done
    newer = project.copy(tmp_path / "newer")
    newer.write_bytes(second)
    assert (project.outcome(plan=newer), project.sent()) == ("local_plan_changed", (1, 1))


@one_forge
def test_only_allowed_templates_and_repositories_are_taken(world, project, call, tmp_path):
    source = project.plan.read_text()
    start, end = source.index("template:"), source.index("values:")
    refused = {
        source[:start] + f"template: {tmp_path}\n" + source[end:]: "template",
        source.replace("/templates/", "/private/"): "template",
        source.replace("/templates/", "/templates/../"): "template",
        source.replace("/templates/", "/templates/%2e%2e/"): "template",
        source.replace(f"/{OWNER}/", "/others/"): "repository",
        source.replace(f"/{OWNER}/", f"/{OWNER}/deeper/"): "repository",
        source.replace(world.site.url, world.site.url + "/elsewhere"): "repository",
        source.replace("http://", "https://"): "repository",
        source.replace("forge: gitlab", "forge: gitea"): "repository",
    }
    for plan, what in refused.items():
        assert call("PUT", "plan", plan.encode(), match="*").json()["code"] == f"{what}_not_allowed", plan
    assert world.front.log == []


@one_forge
def test_a_definite_rejection_changes_nothing(world, project, call, tmp_path):
    project.edit("name:", "title:")
    assert (project.outcome(), project.outcome("status")) == ("bad_template", "no_publication")
    assert (world.front.writes, list((tmp_path / "state/commits").iterdir())) == ([], [])
    project.edit("title:", "name:")
    assert project.outcome() == "succeeded"


@one_forge
@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("effect", ["late", "lost"])
def test_unknown_outcomes_are_replayed_or_recovered(world, project, call, write, effect):
    world.front.inject(502, effect, WRITES[write])
    unknown = "repository_unknown" if write == "create" else "publication_unknown"
    assert [project.outcome(), project.outcome(), project.outcome("status")] == [unknown] * 3
    assert project.sent() == (1, int(write == "push"))
    world.front.land_late()
    done = project.run("publish" if effect == "late" else "recover")
    assert project.commits() == [done.publication.commit]


@one_forge
def test_eight_clients_share_one_publication(project, call, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        done = set(pool.map(lambda n: project.run(plan=project.copy(tmp_path / str(n))), range(8)))
    assert (len(done), project.sent()) == (1, (1, 1))


@one_forge
def test_the_server_answers_while_a_write_hangs_and_cancel_stops_the_next(world, project, call):
    answers = []
    world.front.inject(when=is_create, before=lambda: answers.append(call("POST", "publication/cancel")))
    assert project.outcome() == "cancelled"
    assert project.outcome("recover") == "succeeded"
    assert (answers[0].json()["publication"]["status"], project.sent()[1]) == ("cancelled", 1)


@one_forge
def test_a_stop_lets_the_write_finish_and_a_restart_resumes(world, project, start):
    writing = threading.Event()
    world.front.inject(when=is_create, before=lambda: (writing.set(), time.sleep(1.5)))
    with start() as url:
        assert project.outcome(server=url, timeout=0) == "publication_timeout"
        assert writing.wait(30)
    assert project.sent() == (1, 0)
    with start() as url:
        while not project.run("status", server=url).final:
            time.sleep(0.02)
        assert (project.outcome("status", server=url), project.sent()) == ("succeeded", (1, 1))


@one_forge
def test_a_server_that_lost_its_ledger_finds_the_repository_again(project, call, tmp_path):
    done = project.run().publication
    shutil.rmtree(tmp_path / "state")
    assert project.outcome() == "no_project"
    project.run("push")
    assert (project.run().publication.repository, project.sent()) == (done.repository, (1, 1))


@one_forge
def test_a_start_removes_only_the_commits_that_nothing_needs(world, project, start, tmp_path):
    world.front.inject(502, "late", is_create)
    with start() as url:
        assert project.outcome(server=url) == "repository_unknown"
    (needed,) = (tmp_path / "state/commits").iterdir()
    (left := needed.with_name("left")).mkdir()
    (young := needed.with_name("young")).mkdir()
    for folder in (needed, left):
        os.utime(folder, (0, 0))
    world.front.land_late()
    with start() as url:
        assert set(needed.parent.iterdir()) == {needed, young}
        assert project.outcome(server=url) == "succeeded"


@one_forge
def test_a_driver_that_crashes_does_not_leave_the_client_polling(project, call, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("forgeonce.repo.publishing.driver.push_commit", None)
        assert project.outcome(timeout=20) == "server_unavailable"
    assert [project.outcome(), project.outcome("recover")] == ["publication_unknown", "succeeded"]
