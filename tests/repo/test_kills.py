"""SIGKILL before and after every side effect and every ledger transaction, then a rerun."""

import itertools

import pytest
from harness.publication import WRITES, Project


def rerun(project, ledger):
    """Finish the job as the docs say, and return what the first rerun said."""
    if ledger == "deleted":
        project.forget()
    first = project.outcome()
    assert max(project.sent()) <= 1 or ledger == "deleted"
    final = project.run("publish" if first == "succeeded" else "recover")
    assert project.commits() == [final.publication.commit]
    made = [request for request in project.world.front.writes if request.status == 201]
    assert len(made) == 1
    assert final.publication.repository.id == project.world.repository(project.path)["id"]
    project.world.front.reset()
    return first


@pytest.mark.parametrize("ledger", ["kept", "deleted"])
def test_a_kill_around_each_side_effect(world, tmp_path, ledger):
    said = {}
    for point in itertools.product(("before", "after"), WRITES):
        project = Project(world, tmp_path / "-".join(point))
        assert project.killed(point)
        said[point] = rerun(project, ledger)
    unknown = {("before", "create"): "repository_unknown", ("before", "push"): "publication_unknown"}
    assert said == dict.fromkeys(said, "succeeded") | (unknown if ledger == "kept" else {})


@pytest.mark.parametrize("ledger", ["kept", "deleted"])
@pytest.mark.parametrize("side", ["before", "after"])
def test_a_kill_around_each_ledger_transaction(world, tmp_path, side, ledger):
    said = []
    while (project := Project(world, tmp_path / str(len(said)))).killed((side, len(said) + 1)):
        said.append(rerun(project, ledger))
    assert len(said) >= 8
    # Only a kill between an intent and its write leaves something that no read can settle.
    unknown = ["repository_unknown", "publication_unknown"] if (side, ledger) == ("after", "kept") else []
    assert [status for status in said if status != "succeeded"] == unknown


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_status_reports_a_dead_run_as_unknown(world, tmp_path):
    project = Project(world, tmp_path)
    assert project.killed(("before", "create"))
    assert project.outcome("status") == "repository_unknown"


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_a_resumed_publication_pushes_the_pinned_commit(world, tmp_path):
    project = Project(world, tmp_path)
    assert project.killed(("after", "create"))
    (tmp_path / "template/README.md").write_text("Changed since\n")
    project.run()
    assert project.tree()["README.md"].content == b"# Shop\n"
