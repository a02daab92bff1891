"""A forge gives a suggestion's last line the ending of the line that it replaces."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness.reviewing import Case

from forgeonce import read_reports
from forgeonce.model import Edit
from forgeonce.review.render.suggestion import MAX_WIDTH, suggestion

W292 = ("check", "--select", "W292", "--output-format", "sarif")
FORMAT = ("format", "--diff")


def thread_for(world, text, arguments):
    case = Case(world, {"a.py": text})
    Path("a.py").write_bytes(text.encode())
    command = [sys.executable, "-m", "ruff", *arguments, "--isolated", "--no-cache", "a.py"]
    Path("report").write_bytes(subprocess.run(command, capture_output=True, check=False).stdout)
    case.run(read_reports(["ruff=report"]))
    (thread,) = case.threads()
    return thread.body


@pytest.mark.parametrize("arguments", [W292, FORMAT], ids=["lint", "format"])
@pytest.mark.parametrize(
    ("world", "block"),
    [
        ("gitlab", "```suggestion:-0+0\ny = 2\n\n```"),
        ("github", "```suggestion\ny = 2\n\n```"),
        ("gitea", "```diff\n-y = 2\n\\ No newline at end of file\n+y = 2\n```"),
    ],
    indirect=["world"],
)
def test_a_missing_one_is_suggested(world, block, arguments):
    assert block in thread_for(world, "x = 1\ny = 2", arguments)


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
@pytest.mark.parametrize(
    ("text", "arguments", "suggested"),
    [
        ("x = 1\ny=2", FORMAT, "y = 2\n\n"),
        ("x = 1\ny=2\n", FORMAT, "y = 2\n"),
        ("x=1\ny = 2\n", FORMAT, "x = 1\n"),
        ("x = 1\r\ny = 2", W292, None),
        ("x = 1\r\ny = 2", FORMAT, None),
    ],
)
def test_only_a_missing_line_feed_is_added(world, text, arguments, suggested):
    block = thread_for(world, text, arguments).partition("```suggestion:-0+0\n")[2]
    assert (block.partition("```")[0] or None) == suggested


def test_a_line_too_long_to_show_is_not_worked_on():
    edit = Edit(1, 1, 1, 2, "y")
    assert suggestion([edit], {1: "x" * MAX_WIDTH}.get)
    assert suggestion([edit], {1: "x" * (MAX_WIDTH + 1)}.get) is None
