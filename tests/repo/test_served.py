"""The commands as clients of the real `forgeonce serve` process."""

import pytest
from harness.publication import WRITES, Project
from harness.served import API_TOKEN, Served
from harness.simulator import git

from forgeonce import repo
from forgeonce.cli import main
from forgeonce.errors import RejectedError


@pytest.fixture
def project(world, tmp_path):
    world.create_repository(path := world.free_path(), {"README.md.jinja": "# {{ name }}\n"})
    commit = git(world.repository(path)["git_dir"], "rev-parse", "refs/heads/main")
    template = repo.GitTemplate(f"{world.site.url}/{path}.git", commit)
    return Project(world, tmp_path / "client", template=template, token=API_TOKEN)


@pytest.fixture
def serve(world, tmp_path):
    return lambda: Served(world, tmp_path / "state", "--template", f"{world.site.url}/acme/*")


def test_the_command_publishes_with_only_the_api_token(project, serve, monkeypatch, capsys):
    with serve() as server:
        assert project.outcome(server=server.url, token="a-wrong-token") == "unauthorized"
        with pytest.raises(RejectedError, match=r"/v1/v1/.*Check the address"):
            project.run(server=f"{server.url}/v1")
        monkeypatch.setenv("FORGEONCE_API_TOKEN", API_TOKEN)
        for _ in range(2):
            assert main(["repo", "publish", "--plan", str(project.plan), "--server", server.url]) == 0
            assert capsys.readouterr().out == project.url + "\n"
    assert project.tree()["README.md"].content == f"# {project.path.split('/')[1]}\n".encode()
    assert project.sent() == (1, 1)


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
@pytest.mark.parametrize("write", WRITES)
def test_a_server_that_is_killed_in_a_write_does_not_repeat_it(world, project, serve, write):
    with serve() as server:
        world.front.inject("drop", "late", WRITES[write], before=server.process.kill)
        assert project.outcome(server=server.url) in ("server_unavailable", "request_outcome_unknown")
    with serve() as server:
        unknown = "repository_unknown" if write == "create" else "publication_unknown"
        assert project.outcome(server=server.url) == unknown
        world.front.land_late()
        assert [project.run(server=server.url).publication.commit] == project.commits()
    assert project.sent() == (1, 1)
