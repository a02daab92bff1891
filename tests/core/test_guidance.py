"""After a newcomer's likely slip, the command says what to do next."""

import pytest
from harness.projects import project
from harness.reviewing import Case, source
from harness.simulator import git

from forgeonce.cli import main

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
LINTERS = "reports: {lint: {run: 'true'}}\n"


@on_gitlab
@pytest.mark.parametrize(
    ("settings", "args", "warns"),
    [
        (LINTERS, [], True),
        (LINTERS, ["--merge"], True),
        (None, [], True),
        (LINTERS, ["--run"], False),
        (LINTERS, ["--exec", "lint=true"], False),
        (LINTERS, ["--note", "a.md"], False),
        ("version: 1\n", [], False),
    ],
)
def test_a_review_of_nothing_says_so(world, tmp_path, monkeypatch, capsys, settings, args, warns):
    pull = world.open({"a.md": "a\n"} | ({".forgeonce.yaml": settings} if settings else {}), {"a.md": "b\n"})
    monkeypatch.chdir(project(tmp_path / "shop", {"a.md": "b\n"}))
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    assert main(["review", "--pr", pull.url, "--sha", pull.head, *args]) == 0
    assert ("Pass --run, --exec or a saved report." in capsys.readouterr().err) is warns


@on_gitlab
@pytest.mark.parametrize(
    ("settings", "args", "exit_code"),
    [
        (None, [], 2),
        (LINTERS, [], 2),
        (LINTERS, ["--exec", "lint=true"], 0),
        ("reports: {lint: {run: 'false', paths: ['*.py']}}\n", ["--run"], 0),
        ("version: 1\nrules: [{name: small, scope: request, require: 'mr.additions < 9'}]\n", [], 0),
    ],
)
def test_a_gate_needs_a_linter_or_a_rule(world, tmp_path, monkeypatch, capsys, settings, args, exit_code):
    pull = world.open({"a.md": "a\n"} | ({".forgeonce.yaml": settings} if settings else {}), {"a.md": "b\n"})
    monkeypatch.chdir(project(tmp_path / "shop", {"a.md": "b\n"}))
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    world.front.reset()
    assert main(["review", "--pr", pull.url, "--sha", pull.head, "--fail-on", "error", *args]) == exit_code
    if exit_code:
        assert "nothing was linted" in capsys.readouterr().err
        assert world.front.writes == []


@on_gitlab
def test_a_run_on_an_old_commit_says_that_it_wrote_nothing(world, monkeypatch, capsys):
    case = Case(world, source("a"))
    old = case.pull.head
    case.push(source("b"))
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    assert main(["review", "--pr", case.pull.url, "--sha", old]) == 0
    assert "Nothing was written. Only a run on the head publishes." in capsys.readouterr().out
    assert world.front.writes == []


def test_the_way_out_of_a_wrongly_guessed_forge_works(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(folder := project(tmp_path / "shop", {".github/workflows/a.yml": ""}))
    git(folder, "remote", "add", "origin", "https://git.example.com/acme/shop")
    job = ".github/workflows/forgeonce.yml"
    main(["init"])
    assert f"Forge: github. If that is wrong, delete {job} and" in capsys.readouterr().out
    (folder / job).unlink()
    main(["init", "--forge", "gitea"])
    assert "secrets.FORGEONCE_TOKEN" in (folder / job).read_text()


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_doctor_says_how_to_try_a_token_whose_rights_are_hidden(world, monkeypatch, capsys):
    pull = world.open({"a.md": "a\n"}, {"a.md": "b\n"})
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    for args, can_comment in (([], "unknown"), (["--live"], "yes")):
        assert main(["doctor", "--pr", pull.url, *args]) == 0
        printed = capsys.readouterr().out
        assert f"can_comment: {can_comment}" in printed
        assert ("doctor --live" in printed) is (can_comment == "unknown")
