"""What arrives, and how a publication stays bound to its one head."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness.front import Front, Response
from harness.publication import Project, is_create, is_push, write_files
from harness.simulator import git, git_commit
from harness.world import BOT, OWNER, Special

from forgeonce import repo
from forgeonce.cli import main
from forgeonce.errors import InputError

one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
AWKWARD = {
    "run.sh": Special("100755", b"#!/bin/sh\n"),
    "link": Special("120000", b"run.sh"),
    "outside": Special("120000", b"../forgeonce-plan.yaml"),
    "link.jinja": Special("120000", b"nowhere"),
    **{
        path: Special("100644", content)
        for path, content in {
            "logo.bin": bytes(range(256)) * 4,
            "empty": b"",
            ".env.example": b"A=1",
            ".gitattributes": b"* text eol=lf ident\n",
            ".gitignore": b"*.log\nbuild/\n",
            "kept.log": b"$Id: 1 $\n",
            "build/out.txt": b"\xef\xbb\xbfbuilt\n",
            "windows.txt": b"one\r\ntwo\r\n",
            ".github/workflows/ci.yml": b"run: echo ${{ github.sha }} {% raw\n",
            'd\u00e9j\u00e0 "vu"\n.txt': b"named\n",
        }.items()
    },
}


def test_every_kind_of_file_arrives_byte_for_byte(world, tmp_path):
    project = Project(world, tmp_path, AWKWARD)
    git(tmp_path / "template", "init")
    git(tmp_path / "template", "add", "--force", "kept.log", "build")
    previewed = project.run("preview").compilation
    assert not project.state.exists() and world.front.log == []
    done = project.run()
    assert project.tree() == AWKWARD
    assert (done.compilation, project.commits()) == (previewed, [previewed.commit])
    assert world.repository(project.path)["private"]
    stored = b"".join(path.read_bytes() for path in project.state.rglob("*") if path.is_file())
    assert world.token().encode() not in stored


def test_a_public_repository_of_a_user_on_another_branch(world, tmp_path):
    project = Project(world, tmp_path, owner=world.login(BOT))
    project.edit("visibility: private", "visibility: public\nbranch: trunk\ndescription: The shop")
    done, made = project.run(), world.repository(project.path)
    assert not made["private"] and made["description"].startswith("The shop [forgeonce:")
    assert git(made["git_dir"], "rev-parse", "refs/heads/trunk") == done.compilation.commit


def test_a_replay_writes_nothing_with_or_without_the_ledger(world, tmp_path):
    project = Project(world, tmp_path)
    done = project.run()
    world.front.reset()
    assert (project.run(), [r.method for r in world.front.log]) == (done, ["GET"])
    git_commit(world.repository(project.path)["git_dir"], "main", {"later.txt": "x"}, done.compilation.commit)
    project.forget()
    again = project.run().publication
    assert (again.repository, again.commit) == (done.publication.repository, done.publication.commit)
    assert world.front.writes == []


@one_forge
def test_the_commit_proves_ownership_when_the_description_does_not(world, tmp_path):
    project = Project(world, tmp_path)
    done = project.run().publication.repository
    project.forget()
    shown = {"id": int(done.id), "path_with_namespace": done.path, "web_url": done.url}
    edited = Response(200, {**shown, "description": "Edited", "visibility": "private"})
    world.front.inject(edited, "lost", lambda r: r.path.endswith(done.path.split("/")[-1]), times=9)
    assert (project.outcome(), project.sent()) == ("succeeded", (1, 1))


@one_forge
def test_a_changed_template_without_the_ledger_makes_no_second_commit(world, tmp_path):
    project = Project(world, tmp_path)
    commit = project.run().compilation.commit
    project.forget()
    (tmp_path / "template/README.md").write_text("Changed\n")
    with pytest.raises(repo.PublicationError, match="from another template"):
        project.run()
    assert (project.commits(), project.sent()) == ([commit], (1, 1))


def test_a_publication_stays_with_the_head_that_began_it(world, tmp_path):
    project = Project(world, tmp_path)
    original, done = project.plan.read_bytes(), project.run()
    world.front.reset()
    project.plan.write_bytes(original + b"# edited\n")
    assert project.outcome() == "local_plan_changed"
    assert project.run("push") != done.project.head
    assert [project.outcome(), project.outcome("recover")] == ["local_plan_changed"] * 2
    assert project.run("status") == done
    project.plan.write_bytes(original)
    assert (project.run(), [r.method for r in world.front.log]) == (done, ["GET"])
    project.plan.write_bytes(original + b"# edited\n")
    project.forget()
    assert (project.outcome(), world.front.writes) == ("repository_conflict", [])


@one_forge
def test_changed_bytes_send_nothing_until_they_are_pushed(world, tmp_path):
    project = Project(world, tmp_path)
    project.run("push")
    project.edit(": private", ": public")
    assert (project.outcome(), world.front.log) == ("local_plan_changed", [])
    assert project.run("push") == project.run().project.head


@one_forge
def test_a_stale_writer_cannot_replace_a_newer_plan(world, tmp_path):
    project = Project(world, tmp_path)
    stale = Path(shutil.copy(project.plan, tmp_path / "stale.yaml"))
    assert project.run("push") == project.run("push", stale)
    project.edit(": private", ": public")
    project.run("push")
    assert project.outcome("publish", stale) == "local_plan_changed"
    stale.write_bytes(stale.read_bytes() + b"# mine\n")
    assert (project.outcome("push", stale), world.front.log) == ("stale_plan", [])


def test_mistakes_before_the_first_write_are_simply_corrected(world, tmp_path):
    project = Project(world, tmp_path, {"README.md.jinja": "{{ team }}"})
    with pytest.raises(InputError, match=r"README\.md\.jinja.*team"):
        project.run()
    project.edit("values:", "values:\n  team: sales")
    assert project.outcome(token="wrong-token") == "unauthorized"
    project.edit(f"/{OWNER}/", "/nobody-here/")
    assert project.outcome() in ("not_found", "owner_not_found")
    assert (project.outcome("status"), world.front.writes) == ("no_publication", [])
    project.edit("/nobody-here/", f"/{OWNER}/")
    assert project.outcome() == "succeeded"


@one_forge
def test_recover_takes_a_new_name_and_keeps_the_plans_comments(world, tmp_path):
    project, free = Project(world, tmp_path), world.free_path()
    world.create_repository(project.path)
    assert project.outcome() == "repository_conflict"
    project.edit(project.path, f"{free}  # the first name was taken")
    assert project.run("recover").publication.repository.path == free
    assert "# the first name was taken" in project.plan.read_text()


@one_forge
def test_a_private_plan_is_not_pushed_to_a_public_repository(world, tmp_path):
    project = Project(world, tmp_path)
    project.edit(": private", ": public")
    world.front.inject(403, "lost", is_push)
    assert project.outcome() == "push_rejected"
    project.edit(": public", ": private")
    assert (project.outcome("recover"), project.commits()) == ("repository_not_private", [])


def test_a_private_template_on_the_forge_at_an_older_commit(world, tmp_path):
    path = world.free_path()
    world.create_repository(path, {"service/{{ name }}.txt.jinja": "{{ name }}\n", "other.txt": "x"})
    git_dir = world.repository(path)["git_dir"]
    pinned = git(git_dir, "rev-parse", "refs/heads/main")
    git_commit(git_dir, "main", {"service/newer.txt": "x"}, pinned)
    project = Project(
        world, tmp_path, template=repo.GitTemplate(f"{world.site.url}/{path}.git", pinned, "service")
    )
    assert project.run("preview").compilation == project.run().compilation
    name = project.path.split("/")[-1]
    assert project.tree() == {f"{name}.txt": Special("100644", f"{name}\n".encode())}


@one_forge
def test_the_token_goes_to_no_other_origin(world, tmp_path):
    with Front(lambda request: Response(404)) as other:
        project = Project(world, tmp_path, template=repo.GitTemplate(f"{other.url}/a/b.git", "a" * 40))
        assert project.outcome() == "bad_template"
        assert other.log and not any("authorization" in request.headers for request in other.log)


@one_forge
def test_git_gets_no_token_in_its_arguments_and_no_hook_runs(world, tmp_path, monkeypatch):
    spy = f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nexec {shutil.which("git")} "$@"\n'
    config = f"[core]\nhooksPath = {tmp_path}/hooks\n[url 'nowhere:']\ninsteadOf = http\n".replace("'", '"')
    hook = Special("100755", b"#!/bin/sh\nexit 1\n")
    write_files(tmp_path, {"bin/git": Special("100755", spy), ".gitconfig": config, "hooks/pre-push": hook})
    project = Project(world, tmp_path / "project")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert project.outcome() == "succeeded"
    arguments = (tmp_path / "arguments").read_text()
    header = next(filter(is_push, world.front.log)).headers["authorization"]
    assert "push --porcelain" in arguments
    assert world.token() not in arguments and header.split()[-1] not in arguments


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_the_commands_with_the_example_template(world, tmp_path, monkeypatch, capsys):
    def run(*args):
        return main(["repo", *args]), *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    url, example = f"{world.site.url}/{world.free_path()}", Path(__file__).parents[2] / "examples/template"
    assert run("init", url, "--template", str(example))[0] == 2
    assert run("init", url, "--template", str(example), "--forge", "gitea", "--value", "port=9000")[0] == 0
    assert run("init", url, "--template", str(example), "--forge", "gitea")[0] == 2
    code, listed, _ = run("publish", "--dry-run")
    assert code == 0 and f"deploy/{url.split('/')[-1]}.service" in listed.splitlines()
    assert json.loads(run("publish", "--json")[1])["error"] == "no_token"

    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    world.front.inject(502, "lost", is_create)
    code, output, _ = run("publish", "--json")
    shown = json.loads(output)
    assert (code, shown["error"], shown["publication"]["repository"]) == (75, "repository_unknown", None)
    assert run("status")[1].startswith("status: repository_unknown\n")
    assert run("cancel")[1].startswith("status: cancelled\n")
    assert run("publish")[0] == 3

    code, output, progress = run("recover")
    assert (code, output) == (0, url + "\n")
    stages = [line.rpartition(": ")[2] for line in progress.splitlines()[-4:]]
    assert stages == ["compiling", "provisioning_repository", "publishing", "succeeded"]
    shown = json.loads(run("publish", "--json")[1])
    assert list(shown) == ["project", "compilation", "publication"]
    assert shown["publication"]["repository"]["url"] == url
    assert run("push")[:2] == (0, shown["project"]["head"] + "\n")


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_the_python_example_in_the_docs(world, tmp_path, monkeypatch, capsys):
    root, url = Path(__file__).parents[2], f"{world.site.url}/{world.free_path()}"
    example = (root / "docs/repositories.md").read_text().split("```python\n")[1].split("```")[0]
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    exec(example, {"url": url, "token": world.token()})
    assert capsys.readouterr().out == url + "\n"


@one_forge
def test_a_plan_whose_line_endings_git_converted_is_the_same_plan(world, tmp_path):
    project = Project(world, tmp_path)
    done = project.run()
    project.plan.write_bytes(b"\xef\xbb\xbf" + project.plan.read_bytes().replace(b"\n", b"\r\n"))
    assert project.run() == done
    project.forget()
    again = project.run()
    assert (again.project, again.compilation, project.sent()) == (done.project, done.compilation, (1, 1))


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_renamed_branch_gets_no_second_history_from_a_changed_template(world, tmp_path):
    project = Project(world, tmp_path)
    commit = project.run().compilation.commit
    world.api("PATCH", f"repos/{project.path}/branches/main", {"name": "trunk"}, BOT)
    project.forget()
    assert project.outcome() == "succeeded"
    project.forget()
    (tmp_path / "template/README.md").write_text("Changed\n")
    assert (project.outcome(), project.commits()) == ("repository_conflict", [commit])


@one_forge
def test_an_edited_plan_on_a_fresh_runner_is_told_the_way_back(world, tmp_path):
    project = Project(world, tmp_path)
    original, done = project.plan.read_bytes(), project.run()
    project.forget()
    project.plan.write_bytes(original + b"# edited\n")
    with pytest.raises(repo.PublicationError, match="before an edit, restore it"):
        project.run()
    project.plan.write_bytes(original)
    project.forget()
    assert project.run().publication.commit == done.publication.commit


@one_forge
def test_recover_says_when_an_edit_came_too_late(world, tmp_path, caplog):
    project = Project(world, tmp_path)
    world.front.inject(502, "late", is_push)
    assert project.outcome() == "publication_unknown"
    world.front.land_late()
    project.edit("values:", "values:\n  team: sales")
    assert project.outcome("recover") == "succeeded"
    assert "Later edits to the plan or the template are not in it" in caplog.text
    assert list((project.state / "commits").iterdir()) == []


def test_a_value_of_false_fails_a_templates_condition(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(write_files(tmp_path, {"t/{% if docker %}Dockerfile{% endif %}": "", "t/a": ""}))
    assert main(["repo", "init", "https://github.com/a/b", "--template", "t", "--value", "docker=false"]) == 0
    assert [file.path for file in repo.preview().files] == ["a"]
