"""A standard output or error that cannot be written stops no command, and is never passed over."""

import os
import re
import subprocess
import sys
import time

import pytest
from harness.reviewing import Case, lint, sarif, source

pytestmark = pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")

COMMAND = [sys.executable, "-m", "forgeonce"]


def run(args, full, **how):
    with open("/dev/full", "w") as device:  # noqa: PTH123
        streams = {name: device if name in full else subprocess.PIPE for name in ("stdout", "stderr")}
        return subprocess.run([*COMMAND, *args], text=True, **streams, **how)


@pytest.mark.parametrize(
    "args", ["--version", "--help", "demo", "findings -", "findings --json -", "x --json"]
)
def test_a_full_output_is_an_error(args):
    done = run(args.split(), ["stdout"], input="a.py:1:1: E1 Bad\n")
    assert done.returncode == 2
    assert re.search(r"error: Standard output is cut short.*No space left on device.\n$", done.stderr)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
@pytest.mark.parametrize("full", [["stdout"], ["stderr"], ["stdout", "stderr"]])
def test_a_review_runs_to_its_end(world, full):
    case = Case(world, source("a", "b"))
    args = ["review", "--pr", case.pull.url, "--sha", case.pull.head, "-"]
    how = {"input": sarif(lint(case.files)), "env": {**os.environ, "FORGEONCE_TOKEN": world.token()}}
    done = run(args, full, **how)
    assert (done.returncode, case.open_names(), len(case.summaries())) == (2, ["a", "b"], 1)
    assert len(full) == 2 or "is cut short" in (done.stdout or done.stderr)
    assert run([*args, "--fail-on", "info"], full, **how).returncode == 1


def test_a_pipe_that_does_not_block_loses_nothing(tmp_path):
    (report := tmp_path / "lint.txt").write_text("".join(f"a.py:{n}:1: E1 Bad\n" for n in range(1, 9001)))
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with (
        subprocess.Popen([*COMMAND, "findings", report], stdout=writer) as process,
        os.fdopen(reader) as pipe,
    ):
        os.close(writer)
        first = pipe.readline()
        time.sleep(0.2)
        assert len([first, *pipe]) == 9000
    assert process.returncode == 0
