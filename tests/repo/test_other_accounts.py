"""Whoever reads a plan can work out its tag and its commit. Neither earns their repository a write."""

import pytest
from harness.publication import Project, is_push
from harness.settings import add_to_plan, allow_everything
from harness.world import AUTHOR


@pytest.fixture
def project(world, tmp_path):
    allow_everything(world)
    return Project(world, tmp_path / "ours", lag=0.3)


def outcome_as_another(world, project, tmp_path):
    return project.outcome(plan=project.copy(tmp_path / "theirs"), token=world.token(AUTHOR))


def test_their_empty_repository_with_our_tag_gets_no_push(world, project, tmp_path):
    world.front.inject(502, "lost", is_push)
    assert outcome_as_another(world, project, tmp_path) == "publication_unknown"
    world.front.reset()
    assert (project.outcome(), world.front.writes, project.commits()) == ("repository_conflict", [], [])


def test_their_repository_with_our_commit_is_a_success_that_writes_nothing(world, project, tmp_path):
    assert outcome_as_another(world, project, tmp_path) == "succeeded"
    world.front.reset()
    assert (project.outcome(), world.front.writes) == ("succeeded", [])


@pytest.mark.parametrize("world", ["github", "gitea"], indirect=True)
def test_their_repository_with_our_commit_gets_no_settings(world, project, tmp_path):
    add_to_plan(project, settings={"topics": ["shop"]})
    world.front.inject(403, "lost", lambda request: request.is_write and "/topics" in request.path)
    assert outcome_as_another(world, project, tmp_path) == "settings_rejected"
    world.front.reset()
    for _ in ("without a ledger", "with one"):
        assert (project.outcome(), world.front.writes) == ("forbidden", [])
    assert project.outcome(token=world.token(AUTHOR)) == "succeeded"


def test_with_the_ledger_another_account_can_finish(world, project):
    world.front.inject(403, "lost", is_push)
    assert project.outcome(token=world.token(AUTHOR)) == "push_rejected"
    assert [project.run("recover").publication.commit] == project.commits()
