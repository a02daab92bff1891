"""`forgeonce check`, with the real ruff and git."""

import json
import os
import subprocess
import sys

import pytest
from harness.projects import RUFF, UNUSED, USED, commit, new, project, write
from harness.simulator import git

import forgeonce
from forgeonce.cli import main


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := project(tmp_path / "shop", {"a.py": USED}))
    return folder


def test_it_prints_what_is_new_with_its_line_and_loads_no_http_library(shop):
    commit(shop, {"a.py": UNUSED})
    write(shop, {"untracked.py": "print(nothing)\n"})
    command = [sys.executable, "-m", "forgeonce", "check", "--exec", RUFF]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[1::2]) == (
        1,
        ["     1 | import os", "     1 | print(nothing)"],
    )
    assert "2 new findings since main" in done.stderr
    assert "msgspec" in done.stderr and "httpx" not in done.stderr


def test_json_is_the_list_of_findings_and_the_gate_goes_by_severity(shop, capsys):
    write(shop, {"a.py": UNUSED})
    assert main(["findings", "--exec", RUFF, "--json"]) == 0
    every = json.loads(capsys.readouterr().out)
    assert main(["check", "--exec", RUFF, "--json", "--fail-on", "none"]) == 0
    assert (len(every), json.loads(capsys.readouterr().out)) == (2, every[:1])


def test_a_renamed_file_is_old_and_so_is_what_the_default_branch_did_since(shop):
    git(shop, "checkout", "-q", "main")
    commit(shop, {"a.py": "x = 1\n"})
    git(shop, "checkout", "-q", "--detach", "feature")
    write(shop, {"a.py": None, "pkg/b.py": f"# Moved.\n{USED}"})
    assert new() == []


def test_on_the_default_branch_unpushed_commits_count(shop, tmp_path, monkeypatch):
    git(tmp_path, "clone", "-q", shop, "clone")
    monkeypatch.chdir(tmp_path / "clone")
    commit(tmp_path / "clone", {"a.py": UNUSED})
    assert (new(), new(base="HEAD")) == ([("a.py", 1)], [])


def test_a_base_that_cannot_be_linted_makes_nothing_old(shop):
    write(shop, {"b.py": "import re\n", "a.py": UNUSED})
    checked = forgeonce.check([f"ruff=test -s b.py && {RUFF[5:]}"])
    assert [finding.path for finding in checked.findings] == ["b.py"]
    assert checked.warnings[0].startswith("Only findings on added lines count for ruff")


@pytest.mark.parametrize("program", ["cat", "sed -n p"])
def test_a_command_that_only_repeats_a_report_makes_nothing_old(shop, tmp_path, program):
    write(shop, {"b.py": "import re\n"})
    write(tmp_path, {"lint.txt": "b.py:1:1: error: Unused\n"})
    checked = forgeonce.check([f"lint={program} {tmp_path}/lint.txt"])
    assert (len(checked.findings), len(checked.warnings)) == (1, 1)


def test_a_crash_here_is_no_pass(shop):
    assert main(["check", "--exec", "lint=exit 3"]) == 2


@pytest.mark.parametrize(
    ("steps", "base", "advice"),
    [
        ([("branch", "-m", "main", "stable")], None, "--base"),
        ([], "--nowhere", "names no commit"),
        ([("checkout", "--orphan", "empty")], None, "no commit to compare"),
        ([("checkout", "--orphan", "apart"), ("commit", "-m", "Apart")], None, "no commit in common"),
    ],
)
def test_no_base_is_explained(shop, steps, base, advice):
    for step in steps:
        git(shop, *step)
    with pytest.raises(forgeonce.InputError, match=advice):
        new(base=base)


def test_no_git_and_no_repository_are_explained(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(forgeonce.InputError, match="git cannot be run"):
        new()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(forgeonce.InputError, match="not in a git repository"):
        new()


@pytest.mark.parametrize("name", ["a.py", "untracked.py"])
def test_a_linter_that_edits_the_users_files_is_named(shop, name):
    write(shop, {"a.py": "x = 1\n", name: "import os\n"})
    assert forgeonce.check([RUFF]).warnings == ()
    (warning,) = forgeonce.check([f"{RUFF} --fix"]).warnings
    assert warning.startswith(f"{name} changed while the linters ran")


def test_a_report_that_is_written_again_is_no_edit(shop):
    write(shop, {"lint.txt": ""})
    assert forgeonce.check([f"{RUFF} --output-file lint.txt"]).warnings == ()


def test_a_rule_added_to_a_folder_of_rules_makes_no_old_code_new(tmp_path, monkeypatch):
    script = 'grep -Hn -f "$2/words.txt" *.py | sed "s/:/: /2"\n'
    base = {"lint.sh": script, "rules/words.txt": "sys\n", "a.py": USED}
    monkeypatch.chdir(folder := project(tmp_path / "shop", base))
    commit(folder, {"rules/words.txt": "sys\nsep\n", "b.py": "sep = 1\n"})
    assert new("words=sh lint.sh --config rules") == [("b.py", 1)]


def test_a_base_that_does_not_compile_makes_no_untouched_code_new(tmp_path, monkeypatch):
    base = {"vet.sh": "echo 'b.go:1:1: undefined: y'; exit 1\n", "a.go": "x = x\n", "b.go": "y()\n"}
    monkeypatch.chdir(folder := project(tmp_path / "shop", base))
    commit(folder, {"vet.sh": "echo 'a.go:1:1: self-assignment of x'; exit 1\n", "b.go": "z()\n"})
    checked = forgeonce.check(["vet=sh vet.sh"])
    assert not checked.findings and "could not compile the base" in checked.warnings[0]
