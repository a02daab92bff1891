"""The suite's own rules, tried on a small suite that has its `conftest.py`."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]

SLIPS_PAST_THE_LISTS = """
from harness import gitea, npm, tools
from harness.github import recordings
from harness.gitlab import recorded

def test_on_each_forge(world): pass
def test_gitea(tmp_path): gitea.make_world(tmp_path).__enter__()
def test_conda(): tools.program("act")
def test_npm(): npm.package("@octokit/openapi", "24.0.0")
def test_github_recordings(): recordings.recordings()
def test_gitlab_recordings(): recorded.recordings()
"""
FAILS_WHILE_GITEA_IS_DOWN = """
import pytest
from harness.gitea import server

server.has_crashed = lambda: {crashed}

@pytest.mark.parametrize("world", ["gitlab", "gitea"])
def test_world(world): assert False

@pytest.mark.parametrize("forge", ["gitea"])
def test_forge(forge): assert False
"""


@pytest.fixture
def run(tmp_path):
    """Runs pytest on the given files, and returns what it printed."""

    def run(files, *options):
        for name, text in files.items():
            (path := tmp_path / "tests" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        shutil.copy(TESTS / "conftest.py", tmp_path / "tests")
        (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -v --tb=line --import-mode=importlib\n")
        env = {name: value for name, value in os.environ.items() if name != "TESTS_ARE_FAST"}
        command = [sys.executable, "-m", "pytest", "tests", f"--basetemp={tmp_path / 'scratch'}", *options]
        env["PYTHONPATH"] = str(TESTS)
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


def having(outcome, output):
    """The ids, less `tests/`, that are shown with this outcome."""
    lines = (line.split() for line in output.splitlines() if line.startswith("tests/"))
    return [words[0].removeprefix("tests/") for words in lines if words[1:2] == [outcome]]


def test_a_fast_run_leaves_gitea_out_and_refuses_every_download(run):
    output = run({"test_a.py": SLIPS_PAST_THE_LISTS}, "--fast", "-rN")
    assert having("PASSED", output) == [f"test_a.py::test_on_each_forge[{on}]" for on in ("gitlab", "github")]
    assert len(having("FAILED", output)) == 5
    for name in ("gitea", "act", "npm", "pygithub", "pypi"):
        assert f"A fast run uses no download, such as {name}" in output


@pytest.mark.parametrize("crashed", [True, False])
def test_only_a_test_on_gitea_is_run_again_and_only_after_a_crash(run, crashed):
    text = FAILS_WHILE_GITEA_IS_DOWN.format(crashed=crashed)
    output = run({"chaos/test_b.py": text.replace("test_world", "unused"), "test_a.py": text})
    assert len(having("FAILED", output)) == 4
    on_gitea = {"test_a.py::test_world[gitea]", "chaos/test_b.py::test_forge[gitea]"}
    assert set(having("RERUN", output)) == (on_gitea if crashed else set())


def test_every_entry_of_the_lists_still_names_a_test():
    settings = runpy.run_path(TESTS / "conftest.py")
    for entry in settings["NEEDS_A_DOWNLOAD"] + settings["SLOW"] + settings["TOO_SLOW_FOR_TWO_FORGES"]:
        start, _, test = entry.partition("[")[0].partition("::")
        assert any(f"def {test}" in path.read_text() for path in TESTS.glob(f"{start}*")), entry
