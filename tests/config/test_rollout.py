"""What `init` writes, on a real runner, and the hook under the real pre-commit. Each installs forgeonce."""

import subprocess

import pytest
from harness.jobs import PROJECT, pull_event
from harness.runners import Machine, check_out, commit
from harness.simulator import git
from harness.tools import program

from forgeonce.onboarding.first_files import initialise

BASE = {"app.py": "first = 1\n", "ruff.toml": 'lint.select = ["F401"]\n'}
HEAD = {"app.py": "first = 1\nimport os\n"}


def initialised(folder, forge):
    commit(folder, BASE)
    return initialise(folder, forge=forge, action=None, policy_from=None, dry_run=True).new_files


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_the_job_posts_a_thread(world, tmp_path):
    machine, files = Machine(tmp_path), initialised(tmp_path / "first", world.site.kind)
    pull = world.open(BASE | {name: text for name, text in files.items() if "/" not in name}, HEAD)
    check_out(world, pull, machine.checkout)
    done = machine.act(world, pull, files[".gitea/workflows/forgeonce.yml"], "pull_request", pull_event(pull))
    posted = [(each.path, each.line) for each in pull.comments() if each.thread]
    assert (done.returncode, posted) == (0, [("app.py", 2)]), done.stdout


def test_pre_commit_stops_a_commit_that_introduces_a_finding(tmp_path):
    machine, hooks = Machine(tmp_path), ".pre-commit-hooks.yaml"
    revision = commit(machine.source, {hooks: (PROJECT / hooks).read_text()})
    hook = "{id: forgeonce, additional_dependencies: [ruff]}"
    config = f"repos: [{{repo: '{machine.source}', rev: '{revision}', hooks: [{hook}]}}]"
    files = {
        **initialised(tmp_path / "first", None),
        ".pre-commit-config.yaml": config,
        "old.py": "import re\n",
    }
    commit(machine.checkout, BASE | files)

    def run(*command):
        return subprocess.run(command, cwd=machine.checkout, env=machine.env, capture_output=True, text=True)

    def try_to_commit(text):
        (machine.checkout / "app.py").write_text(text)
        return run(
            "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-am", "Edit"
        )

    assert run(program("pre-commit"), "install").returncode == 0
    (machine.checkout / "scratch.py").write_text("import sys\n")
    refused = try_to_commit(HEAD["app.py"])
    assert (refused.returncode, "app.py:2:8" in refused.stderr) == (1, True), refused.stderr
    assert "1 new finding" in refused.stderr
    accepted = try_to_commit("first = 2\n")
    assert accepted.returncode == 0, accepted.stderr
    assert git(machine.checkout, "rev-list", "--count", "HEAD") == "2"
