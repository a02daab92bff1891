"""`init`: pinning a template, asking for values, and running again in a retried job."""

import os
import pty
import subprocess
import sys
from functools import partial

import pytest
from harness.publication import QUICK, Project, is_create, is_push, serving, tree_of, write_files
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, OWNER

from forgeonce import repo
from forgeonce.cli import main
from forgeonce.errors import ForgeonceError, InputError
from forgeonce.repo.plan_file import read_plan
from forgeonce.server.http import publications

URL = "https://github.com/acme/shop"
one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "--bare", "origin")
    git_commit(tmp_path / "origin", "main", {"a.jinja": "{{ name }}"})
    return tmp_path / "origin"


def advance(git_dir):
    return git_commit(git_dir, "main", {"later": ""}, git(git_dir, "rev-parse", "refs/heads/main"))


def test_a_branch_or_tag_is_pinned(origin, tmp_path):
    first = git(origin, "rev-parse", "main")
    git(origin, "-c", "user.name=a", "-c", "user.email=a@example.com", "tag", "-m", "One", "v1", first)
    for ref, commit in {"main": advance(origin), "v1": first, first: first}.items():
        assert repo.init(URL, origin, ref=ref, plan=tmp_path / ref).template.commit == commit
    with pytest.raises(InputError, match="no branch or tag 'ma\\*'"):
        repo.init(URL, origin, ref="ma*", plan=tmp_path / "plan")


def test_the_same_init_keeps_its_plan(origin, tmp_path):
    plan = repo.init(URL, origin, ref="main", plan=tmp_path / "plan")
    advance(origin)
    assert repo.init(URL, origin, ref="main", plan=tmp_path / "plan") == plan
    with pytest.raises(InputError, match="is another plan"):
        repo.init(URL, origin, ref="main", plan=tmp_path / "plan", values={"name": "other"})


def test_missing_values_are_asked_for_at_a_terminal_and_otherwise_named(tmp_path):
    questions = "name: {type: str}\ndb: {type: bool}\nport: {type: int, when: '{{ db }}', help: Which port}"
    write_files(tmp_path / "t", {"copier.yml": questions})
    command = [sys.executable, "-m", "forgeonce", "repo", "init", URL, "--template", "t"]

    def run(stdin):
        return subprocess.run(command, cwd=tmp_path, stdin=stdin, capture_output=True, text=True)

    done = run(subprocess.DEVNULL)
    assert (done.returncode, done.stderr.splitlines()[1:]) == (2, ["  db is missing"])
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"true\nmany\n5432\n")
    done = run(terminal)
    os.close(keyboard)
    os.close(terminal)
    assert "port (Which port)" in done.stderr and "port is not accepted" in done.stderr
    assert read_plan(tmp_path / "forgeonce-plan.yaml").plan.values == {
        "name": "shop",
        "db": True,
        "port": "5432",
    }


@pytest.fixture
def job(world, tmp_path, origin):
    """`init` and `publish` on a fresh runner. Gives the commit that was published, or the error's code."""

    def job(template=origin, trust=False, account=BOT, **values):
        (folder := tmp_path / f"runner-{len(list(tmp_path.iterdir()))}").mkdir()
        plan, ref = folder / "plan.yaml", "main" if template == origin else None
        repo.init(
            f"{world.site.url}/{job.path}", template, ref=ref, plan=plan, forge=world.site.kind, values=values
        )
        try:
            return repo.publish(plan, token=world.token(account), trust=trust, **QUICK).publication.commit
        except ForgeonceError as error:
            return error.code

    job.path = world.free_path()
    job.git_dir = lambda: world.repository(job.path)["git_dir"]
    job.commits = lambda: git(job.git_dir(), "rev-list", "--all").split()
    return job


def test_a_retried_job_writes_nothing_more(world, job, origin):
    commit = job()
    world.front.reset()
    advance(origin)
    assert (job(), job.commits(), world.front.writes) == (commit, [commit], [])
    assert (job(name="other"), world.front.writes) == ("repository_conflict", [])


@one_forge
def test_a_retried_job_finds_its_commit_beneath_peoples_work(job):
    commit = job()
    advance(job.git_dir())
    assert job() == commit


@pytest.mark.parametrize(("write", "effect"), [(is_create, "late"), (is_push, "lost"), (is_push, "late")])
def test_a_retried_job_finishes_what_the_first_left(world, job, write, effect):
    world.front.inject(502, effect, write)
    assert job().endswith("_unknown")
    world.front.land_late()
    assert [job()] == job.commits()
    assert sum(map(is_create, world.front.writes)) == 1


@pytest.mark.parametrize("pushed", [True, False])
def test_a_repository_of_another_account_is_not_ours_although_it_has_the_digest(world, job, pushed):
    """Whoever knows the job's command can make the digest, and the trailer for any files."""
    if not pushed:
        world.front.inject(502, "lost", is_push)
    job(account=AUTHOR)
    commits = job.commits()
    world.front.reset()
    assert (job(), world.front.writes, job.commits()) == ("repository_conflict", [], commits)
    assert len(commits) == pushed


def test_an_empty_repository_is_filled_only_from_the_files_that_it_was_made_for(world, job, tmp_path):
    go, rust = (write_files(tmp_path / name, {name: ""}) for name in ("go", "rust"))
    world.front.inject(502, "lost", is_push)
    assert job(go) == "publication_unknown"
    world.front.reset()
    assert (job(rust), world.front.writes) == ("repository_conflict", [])
    assert [job(go)] == job.commits()


@one_forge
def test_code_that_differs_in_each_run_gives_one_commit(job, tmp_path):
    files = {
        "cookiecutter.json": '{"a": "a"}',
        "{{ cookiecutter.a }}/a": "",
        "hooks/post_gen_project.py": "import uuid\nprint(uuid.uuid4(), file=open('id', 'w'))",
    }
    folder = write_files(tmp_path / "template", files)
    commit = job(folder, trust=True)
    elsewhere = write_files(tmp_path / "another-runners-checkout", files)
    assert (job(elsewhere, trust=True), job.commits()) == (commit, [commit])
    assert list(tree_of(job.git_dir())) == ["a", "id"]
    assert job(folder) == "repository_conflict"  # Without the hook, it is another result.
    write_files(folder, {"{{ cookiecutter.a }}/a": "changed"})
    assert job(folder, trust=True) == "repository_conflict"


@one_forge
def test_a_server_runs_code_by_its_own_list_and_not_the_clients_word(world, tmp_path, monkeypatch):
    files = {
        "cookiecutter.json": '{"a": "a"}',
        "{{ cookiecutter.a }}/a": "",
        "hooks/post_gen_project.py": "open('hooked', 'w')",
    }
    trusting = partial(publications.Publications, trusted_templates=[f"file://{tmp_path}/trusted"])
    monkeypatch.setattr(publications, "Publications", trusting)
    with serving(world, tmp_path / "state", [f"{OWNER}/*"], [f"file://{tmp_path}/*"]) as url:
        for name, paths, skipped in (("trusted", ["a", "hooked"], 0), ("other", ["a"], 1)):
            git(tmp_path, "init", "--bare", name)
            template = repo.GitTemplate(
                f"file://{tmp_path}/{name}", git_commit(tmp_path / name, "main", files)
            )
            project = Project(world, tmp_path / "clients" / name, template=template)
            done = project.run(server=url, trust=True)
            assert (list(project.tree()), len(done.compilation.skipped)) == (paths, skipped)


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_retried_job_with_settings_writes_nothing_more(world, origin, tmp_path, monkeypatch):
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    write_files(tmp_path, {"settings.yaml": "labels: [{name: routine, color: '00ff00'}]"})
    url, writes = f"{world.site.url}/{world.free_path()}", []
    options = [
        "--forge",
        "gitea",
        "--template",
        str(origin),
        "--ref",
        "main",
        "--settings",
        "../settings.yaml",
    ]
    for runner in ("first", "second"):
        monkeypatch.chdir(write_files(tmp_path / runner, {"empty": ""}))
        world.front.reset()
        assert (main(["repo", "init", url, *options]), main(["repo", "publish"])) == (0, 0)
        writes.append([request.path.rpartition("/")[2] for request in world.front.writes])
        advance(origin)
    assert ("labels" in writes[0], writes[1]) == (True, [])
