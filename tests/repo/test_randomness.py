"""A template's keys cannot be foreseen, so no two runs make one commit. Still, only one is published."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.publication import WRITES, Project, is_push, serving
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, OWNER

from forgeonce import repo
from forgeonce.repo.plan_file import read_plan

FILES = {
    "cookiecutter.json": '{"slug": "shop"}',
    "{{ cookiecutter.slug }}/key": "{{ random_ascii_string(50) }}",
}
LATER, RENAMED = (r"\d+ \+0000", "4000000000 +0000"), ("<.*>", "<person@example.com>")
on_gitea = pytest.mark.parametrize("world", ["gitea"], indirect=True)
# Such a plan has no mark to fall back on.
by_hand = pytest.mark.parametrize("project", ["by hand"], indirect=True)


@pytest.fixture(params=["from init", "by hand"])
def project(request, world, tmp_path):
    git(tmp_path, "init", "--bare", "origin")
    template = repo.GitTemplate(f"file://{tmp_path}/origin", git_commit(tmp_path / "origin", "main", FILES))
    project = Project(world, tmp_path / "first", template=template)
    if request.param == "by hand":
        project.edit("repeatable: true\n", "")
    return project


@on_gitea
def test_whoever_has_the_plan_gets_another_key_and_finds_the_first_commit(world, project, caplog):
    caplog.set_level("DEBUG")
    done = project.run()
    kept = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert project.tree()["key"].content not in kept + caplog.text.encode()

    git_commit(world.repository(project.path)["git_dir"], "main", {"later": ""}, done.publication.commit)
    world.api("PATCH", f"repos/{project.path}", {"description": "No tag is left here"}, BOT)
    project.forget()
    world.front.reset()
    assert project.outcome(token=world.token(AUTHOR)) == "repository_conflict"  # A trailer proves nothing.
    project.forget()
    again = project.run()
    assert again.compilation.tree != done.compilation.tree
    assert (again.publication.commit, world.front.writes) == (done.publication.commit, [])


@on_gitea
@by_hand
@pytest.mark.parametrize("write", WRITES)
def test_a_fresh_runner_finishes_after_a_kill(project, write):
    assert project.killed(("after", write))
    project.forget()
    assert ([project.run().publication.commit], project.sent()) == (project.commits(), (1, 1))


@on_gitea
def test_the_loser_of_a_race_takes_the_winners_commit(world, project, tmp_path):
    rival, won = project.copy(tmp_path / "rival"), []
    with ThreadPoolExecutor(1) as elsewhere:
        world.front.inject(
            when=is_push, before=lambda: won.append(elsewhere.submit(project.run, plan=rival).result())
        )
        lost = project.run()
    assert lost.compilation.commit != lost.publication.commit
    assert [lost.publication.commit] == [won[0].compilation.commit] == project.commits()


@on_gitea
@by_hand
def test_a_server_that_lost_its_ledger_finds_the_commit(world, project, tmp_path):
    world.front.inject(502, "late", is_push)
    for state, outcome in (("lost", "publication_unknown"), ("new", "succeeded")):
        with serving(world, tmp_path / state, [f"{OWNER}/*"], [f"file://{tmp_path}/*"]) as url:
            assert project.outcome(server=url) == outcome
        world.front.land_late()
    assert (len(project.commits()), project.sent()) == (1, (1, 1))


@on_gitea
@by_hand
def test_a_successor_takes_what_another_runner_of_its_predecessor_pushed(world, project, tmp_path):
    world.front.inject(502, "lost", is_push)
    assert project.outcome() == "publication_unknown"
    commit = project.run(plan=project.copy(tmp_path / "other")).publication.commit
    project.edit("visibility:", "description: Edited\nvisibility:")
    assert [project.run("recover").publication.commit] == [commit] == project.commits()


@on_gitea
@by_hand
def test_two_runners_that_recover_publish_one_successor(world, project, tmp_path):
    plans = [project.plan, project.copy(tmp_path / "other")]
    world.front.inject(502, "lost", is_push, times=2)
    assert [project.outcome(plan=plan) for plan in plans] == ["publication_unknown"] * 2
    for plan in plans:
        project.run("cancel", plan)
    assert [project.run("recover", plan).publication.commit for plan in plans] == project.commits() * 2
    assert plans[0].read_bytes() == plans[1].read_bytes()


def amend(world, project, **changes):
    """Replace the first commit with one that has its message, and another author, committer or time."""
    git_dir = world.repository(project.path)["git_dir"]
    content = git(git_dir, "cat-file", "commit", "main") + "\n"
    for role, (old, new) in changes.items():
        content = re.sub(rf"(?m)^({role} .*?){old}", rf"\g<1>{new}", content)
    commit = git(git_dir, "hash-object", "-wt", "commit", "--stdin", stdin=content.encode())
    git(git_dir, "update-ref", "refs/heads/main", commit)
    world.server.announce(project.path, AUTHOR, {"main": (project.run("status").compilation.commit, commit)})


@on_gitea
@pytest.mark.parametrize(
    ("runner", "changes"),
    [
        ("fresh", {"committer": LATER}),
        ("fresh", {"author": LATER, "committer": LATER}),
        ("retried", {"committer": LATER}),
        ("retried", {"author": RENAMED, "committer": RENAMED}),
        ("successor", {"committer": RENAMED}),
        ("successor", {"author": LATER, "committer": LATER}),
    ],
)
@pytest.mark.parametrize("project", ["from init"], indirect=True)
def test_a_first_commit_that_a_person_amended_is_theirs(world, project, runner, changes):
    project.edit("visibility:", "settings: {topics: [shop]}\nvisibility:")
    assert project.killed(("after", "push"))
    amend(world, project, **changes)
    if runner == "successor":
        project.run("cancel")
    else:
        project.forget()
    if runner == "retried":
        project.edit(read_plan(project.plan).plan.project, "019a0c6e-7d00-7000-8000-000000000001")
    world.front.reset()
    outcome = project.outcome("recover" if runner == "successor" else "publish")
    assert (outcome, world.front.writes) == ("repository_conflict", [])


@pytest.mark.parametrize("project", ["from init"], indirect=True)
def test_on_every_forge_a_replay_succeeds_and_another_plan_conflicts(world, project):
    commit = project.run().publication.commit
    project.forget()
    assert project.run().publication.commit == commit
    project.forget()
    project.edit("values:", "values:\n  slug: other")
    assert (project.outcome(), project.commits()) == ("repository_conflict", [commit])
