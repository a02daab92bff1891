"""Malformed arguments and broken streams give a clear error, and never a clean report."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness.reviewing import PATH, QUICK, Case, finish, lint, sarif, source
from msgspec.structs import replace

from forgeonce import Finding, InputError, Report, publish_review

pytestmark = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
GOOD = Finding("lint", "B1", PATH, 2, "error", "Found a here")


def test_malformed_reports_are_refused_before_any_request(world):
    case = Case(world, source("a"))
    spoilt = [
        {"line": "2"},
        {"line": 0},
        {"severity": "critical"},
        {"path": Path(PATH)},
        {"message": "\udcff"},
    ]
    for reports in [
        Report("lint", (GOOD,)),
        ["lint.sarif"],
        [Report("lint", iter([GOOD]))],
        [Report("other", (GOOD,))],
        *([Report("lint", (replace(GOOD, **fields),))] for fields in spoilt),
    ]:
        with pytest.raises(InputError):
            case.run(reports)
    assert world.front.log == []
    assert case.run(iter([Report("lint", [GOOD])])).totals.posted == 1


def test_a_token_read_from_a_file_works_and_a_broken_one_is_not_shown(world):
    case = Case(world, source("a"))
    assert publish_review(pr=case.pull.url, token=world.token() + "\n", limits=QUICK).verified
    with pytest.raises(InputError) as raised:
        publish_review(pr=case.pull.url, token="first-half\nsecond-half", limits=QUICK)
    assert "half" not in raised.value.detail


def test_a_reader_that_leaves_changes_neither_the_work_nor_the_exit_code(world):
    case = Case(world, source("a"))
    process = case.start("-", "--sha", case.pull.head)
    process.stdout.close()
    process.stderr.close()
    with process.stdin:
        process.stdin.write(sarif(lint(case.files)))
    assert (process.wait(), case.open_names()) == (0, ["a"])


def test_a_closed_input_is_not_an_empty_report(world):
    case = Case(world, source("a"))
    command = finish(case.start("--help")).args[:-1]
    env = {**os.environ, "FORGEONCE_TOKEN": world.token()}
    done = subprocess.run(
        ["sh", "-c", '"$@" lint=- <&-', "sh", *command], env=env, capture_output=True, text=True
    )
    assert (done.returncode, "Standard input cannot be read" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "flag", ["--note", "--record", "--former-bot", "--policy-from", "--channel", "--sha"]
)
def test_an_argument_that_is_not_unicode_is_an_error_in_json(world, flag):
    done = Case(world, source("a")).command("--json", flag, "absent/\udcff")
    assert (done.returncode, "error" in json.loads(done.stdout), world.front.writes) == (2, True, [])
