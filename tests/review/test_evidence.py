"""A thread closes, the gate passes and the policy approves only on what a source has proved."""

import json
import os
import re
import shutil
import sys

import pytest
from harness.clones import clone
from harness.jobs import pipeline_env
from harness.policies import POLICY, policy, rule
from harness.reviewing import PATH, Case, finish, is_open, lint, sarif, source
from harness.simulator import git
from msgspec.structs import replace

from forgeonce import Finding, InputError, Report
from forgeonce.model import ToolRun

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
on_gitea = pytest.mark.parametrize("world", ["gitea"], indirect=True)

RUFF = f"{sys.executable} -m ruff check --no-cache --select F --output-format sarif"
BASE = "".join(f"line_{n} = {n}\n" for n in range(20))
BLOCKING = policy(rule(), reports={"ruff": {"effects": {"error": "block"}}})
SILENT = Report("lint", (), runs=(ToolRun(doubt="printed nothing"),))


def ran(case, files=None, **how):
    """The toy linter's report on some of the files, from a run that is described by `how`."""
    return [replace(lint({path: case.files[path] for path in files or ()}), runs=(ToolRun(**how),))]


def command(case, *args, **how):
    done = finish(case.start(*args, "--json", **how))
    return done.returncode, json.loads(done.stdout)


def open_paths(case):
    return sorted(thread.path for thread in case.threads() if is_open(thread))


@on_gitlab
def test_silence_closes_only_the_threads_whose_line_has_changed_or_gone(world):
    case = Case(world, {PATH: source("kept", "changed", "gone"), "two.py": "bad(x) or bad(y)\n"})
    case.run()
    case.push("# Moved down\n" + source("kept", "changed,too"))
    receipt = case.run([SILENT])
    assert case.open_names() == ["kept", "x", "y"]
    assert sum("printed nothing" in warning for warning in receipt.warnings) == 3
    assert "3 earlier threads not shown to be fixed" in case.summaries()[0].body
    assert case.writes([SILENT]) == []


@on_gitlab
def test_silence_does_not_close_a_thread_that_records_no_line(world):
    case = Case(world, {PATH: source("a"), "old.py": source("b")})
    case.run()
    for thread in case.threads():
        untagged = thread.body.partition("<!-- forgeonce:seen")[0]
        case.pull.edit("bot", thread.id, re.sub(r'"v2\.[^"]*"', f'"{"0" * 64}"', untagged))
    case.push({PATH: source(), "old.py": None})
    case.run([SILENT])
    assert case.open_names() == ["a"]
    case.run()
    assert case.open_names() == []


@on_gitlab
def test_an_empty_pipe_passes_the_gate_unless_a_reported_line_still_stands(world):
    case = Case(world, source("a"))
    piped = ("lint=-", "--sha", case.pull.head, "--fail-on", "error")
    assert command(case, *piped, report="")[0] == 0
    case.run()
    code, receipt = command(case, *piped, report="")
    assert (code, receipt["error"], case.open_names()) == (2, "not_checked", ["a"])
    case.push(source())
    assert command(case, "lint=-", "--sha", case.pull.head, "--fail-on", "error", report="")[0] == 0
    assert case.open_names() == []


@on_gitlab
@pytest.mark.parametrize(
    ("run", "missing"),
    [
        (ToolRun(doubt="printed nothing"), "printed nothing"),
        (ToolRun(folder="api"), "No report of this run covers shop/cart.py"),
        (ToolRun(folder="shop"), None),
        (ToolRun(named=("web",), suffixes=(".js",)), None),
        (ToolRun(named=("api",), suffixes=(".py",)), "No report of this run covers shop/cart.py"),
    ],
)
def test_what_counts_toward_approval(world, run, missing):
    case = Case(world, "x = 1\n", base={POLICY: BLOCKING})
    receipt = case.run([Report("ruff", (), runs=(run,))], merge=True)
    assert (receipt.decision, receipt.merged) == (("REVIEW", False) if missing else ("APPROVE", True))
    assert not missing or missing in case.summaries()[0].body


@on_gitlab
def test_a_file_that_did_not_parse_is_not_approved(world):
    case = Case(world, "x = (\n", base={POLICY: BLOCKING})
    report = Report("ruff", (Finding("ruff", "E999", PATH, 1, "warning", "SyntaxError: never closed"),))
    assert case.run([report], merge=True).decision == "REVIEW"


@on_gitlab
def test_one_crashed_linter_does_not_silence_the_others(world, tmp_path):
    case = Case(world, source("a", "b"), base={POLICY: policy(rule())})
    case.run([lint({PATH: source("a")}, "types")])
    (tmp_path / "lint.sarif").write_text(sarif(lint(case.files)))
    (tmp_path / "types.sarif").write_text('{"runs": [')
    args = ("lint.sarif", "types.sarif", "--sha", case.pull.head, "--merge", "--fail-on", "error")
    code, receipt = command(case, *args)
    assert (code, receipt["error"], receipt["verified"], receipt["decision"]) == (
        2,
        "bad_report",
        True,
        "REVIEW",
    )
    assert (case.open_names(), case.pull.merged()) == (["a", "a", "b"], None)
    assert "incomplete" in (summary := case.summaries()[0].body) and "types did not complete" in summary
    world.front.reset()
    assert (command(case, *args)[0], world.front.writes) == (2, [])


@on_gitlab
def test_a_crash_is_named_whatever_else_goes_wrong(world):
    case = Case(world, source("a"))
    old = case.pull.head
    case.push(source("b"))
    for args, env in [(("--sha", old), {}), (("--sha", case.pull.head), {"FORGEONCE_TOKEN": ""})]:
        code, receipt = command(case, "missing.sarif", *args, env=env)
        assert (code, receipt["error"]) == (2, "unreadable_report")


@on_gitlab
@pytest.mark.parametrize(
    "scope", [lambda part: {"folder": part}, lambda part: {"named": (part,)}], ids=["folder", "argument"]
)
def test_jobs_on_two_parts_leave_each_others_threads_alone(world, scope):
    case = Case(world, {"api/main.py": source("a"), "web/main.py": source("w")})
    for part in ("api", "web", "api"):
        case.run(ran(case, [f"{part}/main.py"], **scope(part)))
    case.run(ran(case, **scope("docs")))
    assert case.open_names() == ["a", "w"]
    case.run(ran(case, **scope("web")))
    assert case.open_names() == ["a"]
    case.run(ran(case))
    assert case.open_names() == []


@on_gitlab
def test_a_command_that_names_only_its_settings_closes_its_own_threads(world):
    case = Case(world, source("a"))
    case.run(ran(case, [PATH], named=("pyproject.toml",)))
    case.run(ran(case, named=("pyproject.toml",)))
    assert case.open_names() == []


@on_gitlab
def test_ci_jobs_with_one_source_name_are_told_apart_by_their_own(world, monkeypatch):
    case = Case(world, {"api/main.py": source("a"), "web/main.py": source("w")})

    def job(name, files):
        for variable, value in pipeline_env(world, case.pull, CI_JOB_NAME=name).items():
            monkeypatch.setenv(variable, value)
        case.run(ran(case, files))
        return case.open_names()

    assert job("lint-api", ["api/main.py"]) == ["a"]
    assert job("lint-web", ["web/main.py"]) == ["a", "w"]
    assert job("lint-web", []) == ["a"]


@on_gitlab
def test_another_jobs_blocking_thread_holds_the_merge(world):
    text = policy(rule(), reports={"lint": {"effects": {"error": "block"}}})
    case = Case(world, {"api/main.py": "x = 1\n", "web/main.py": source("w")}, base={POLICY: text})
    case.run(ran(case, ["web/main.py"], named=("web",)))
    receipt = case.run(ran(case, named=("api",)), merge=True)
    assert (receipt.merged, case.pull.approvers()) == (False, set())


@on_gitlab
def test_a_linter_run_in_an_empty_workspace_proves_nothing(world):
    case = Case(world, source("a"))
    case.run()
    code, receipt = command(case, "--exec", "lint=true", "--sha", case.pull.head, "--fail-on", "error")
    assert (code, receipt["error"], case.open_names()) == (2, "not_checked", ["a"])
    assert "shop/cart.py is not checked out" in receipt["detail"]


@on_gitlab
def test_the_python_api_raises_for_a_gate_that_is_not_proved(world):
    case = Case(world, source("a"))
    with pytest.raises(InputError) as raised:
        case.run(ran(case, executed=True), fail_on="error")
    assert (raised.value.code, raised.value.receipt.verified) == ("not_checked", True)


@on_gitlab
def test_a_saved_report_is_checked_against_files_that_are_in_no_checkout(world, tmp_path):
    case = Case(world, source("a"))
    case.run()
    (tmp_path / PATH).parent.mkdir()
    (tmp_path / PATH).write_text(source())
    case.run([Report("lint", ())])
    assert case.open_names() == ["a"]


@on_gitlab
def test_a_report_that_is_older_than_the_files_proves_nothing(world, tmp_path):
    case = Case(world, source("a"))
    (tmp_path / PATH).parent.mkdir()
    (tmp_path / PATH).write_text(source("a"))
    written = (tmp_path / PATH).stat().st_mtime
    assert case.run(ran(case, saved_at=written), fail_on="error").verified
    with pytest.raises(InputError, match="is newer than the report"):
        case.run(ran(case, saved_at=written - 5), fail_on="error")


@on_gitlab
def test_a_rewritten_file_that_the_tool_was_not_given_does_not_matter(world, tmp_path):
    case = Case(world, {"a.py": "x = 1\n", "package-lock.json": "{}\n"})
    (tmp_path / "a.py").write_text("x = 1\n")
    (tmp_path / "package-lock.json").write_text("[]\n")
    assert case.run(ran(case, executed=True, named=("a.py",)), fail_on="error").warnings == ()


def fixed_by_the_linter(folder):
    return "--fix", {}


def sparse(folder):
    git(folder, "sparse-checkout", "set", "web")
    return "", {}


def edited_outside_the_hunks(folder):
    (folder / PATH).write_text((folder / PATH).read_text().replace("line_0 = 0", "# ruff: noqa"))
    return "", {}


def hidden_from_the_index(folder):
    git(folder, "update-index", "--assume-unchanged", PATH)
    return edited_outside_the_hunks(folder)


def without_git(folder):
    return edited_outside_the_hunks(folder)[0], {"PATH": shell_without_git(folder)}


def refused_by_git(folder):
    return edited_outside_the_hunks(folder)[0], {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}


def at_another_commit(folder):
    git(folder, "checkout", "origin/main")
    return "", {}


def shell_without_git(folder):
    (programs := folder.parent / "programs").mkdir()
    for name in ("sh", "bash"):
        os.symlink(shutil.which(name), programs / name)  # noqa: PTH211
    return str(programs)


@on_gitea
def test_a_work_tree_that_is_not_the_commit_closes_passes_and_merges_nothing(world, tmp_path):
    base = {POLICY: BLOCKING, PATH: BASE, "web/fine.py": "x = 1\n"}
    case = Case(world, BASE + "import os\n", base=base)
    assert command(case, "--exec", f"ruff={RUFF}", "--merge", cwd=clone(case, tmp_path))[0] == 1
    spoilers = [
        fixed_by_the_linter,
        sparse,
        edited_outside_the_hunks,
        hidden_from_the_index,
        without_git,
        refused_by_git,
        at_another_commit,
    ]
    for spoil in spoilers:
        (tmp_path / spoil.__name__).mkdir()
        flags, env = spoil(folder := clone(case, tmp_path / spoil.__name__))
        args = ("--exec", f"ruff={RUFF} {flags}", "--merge", "--sha", case.pull.head)
        code, receipt = command(case, *args, cwd=folder, env=env)
        seen = (code, receipt["error"], receipt["decision"], open_paths(case), case.pull.merged())
        assert seen == (2, "not_checked", "REVIEW", [PATH], None), spoil.__name__
    assert [passed for _, passed, _ in case.pull.bot_statuses()] == [False, False]


@on_gitea
def test_without_git_the_forges_copy_vouches_for_the_work_tree(world, tmp_path):
    case = Case(world, BASE + "y = 1\n", base={POLICY: BLOCKING, PATH: BASE})
    args = ("--exec", f"ruff={RUFF}", "--merge")
    folder, env = clone(case, tmp_path), {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    assert "dubious ownership" in command(case, *args, cwd=folder, env=env)[1]["detail"]
    code, receipt = command(case, *args, "--sha", case.pull.head, cwd=folder, env=env)
    assert (code, receipt["merged"]) == (0, True)


@on_gitea
def test_a_lone_carriage_return_moves_no_finding_on_or_off_the_change(world, tmp_path):
    old = "a = 1\rb = 2\rc = 3\n" + BASE + "print(old)\nd = 4\n"
    case = Case(world, old + "print(new)\n" + BASE, base={PATH: old + BASE})
    report = tmp_path / "ruff.sarif"
    _, receipt = command(case, "--exec", f"ruff={RUFF} | tee {report}", cwd=(folder := clone(case, tmp_path)))
    assert [(found["line"], found["message"]) for found in receipt["findings"]] == [
        (24, "Undefined name `new`")
    ]
    _, elsewhere = command(case, report, "--root", folder, "--sha", case.pull.head)
    assert (elsewhere["findings"], elsewhere["operations"]) == (receipt["findings"], [])


@on_gitlab
@pytest.mark.parametrize(
    ("rule", "severity", "line", "message", "counts"),
    [
        (None, "error", 12, "expected ';' before 'return'", True),
        (None, "error", 12, "Missing newline after argument", True),
        (None, None, 20, "expected 'IDENT', found newline", True),
        (None, "error", 20, "';' expected", True),
        ("CS1002", "error", 20, "; expected", True),
        ("parse", "error", 20, "Expected a semicolon", True),
        (None, "error", 20, "PHP Parse error: unexpected end of file", True),
        (None, "error", 20, "mismatched types", False),
        ("E302", None, 12, "expected 2 blank lines, found 1", False),
        ("no-var", "error", 12, "Unexpected var, use let or const instead.", False),
    ],
)
def test_a_parse_error_on_an_unchanged_line_counts(world, rule, severity, line, message, counts):
    lines = BASE.splitlines(keepends=True)
    case = Case(world, "".join([*lines[:10], "x = f(\n", *lines[10:]]), base={PATH: BASE})
    report = Report("cc", (Finding("cc", rule, PATH, line, severity, message),))
    assert case.run([report], fail_on="warning").gate_failed is counts
