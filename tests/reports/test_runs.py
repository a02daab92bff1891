"""What a source proves: how each run ended, and where it looked."""

import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest

from forgeonce.cli import main
from forgeonce.model import ToolRun
from forgeonce.reports import read_reports

FINDING = "echo 'a.c:1:2: error: bad'"
SARIF = json.dumps({"runs": [{"tool": {"driver": {"name": "x"}}, "results": [{"message": {"text": "m"}}]}]})
TOOLS = {
    "clean": "",
    "finds": f"{FINDING}; echo 'b.c:3:4: error: worse'; exit 1",
    "dies": "echo 'no settings' >&2; exit 2",
    "complains": "echo 'error: no settings' >&2; exit 2",
    "sarif": f"echo '{SARIF}' > r.sarif",
    "main": "echo 'main.py:1:1: E1 bad'",
    "fixes": "echo 'x.c:1:1: error: quoted' > main.py",
}


@pytest.fixture(autouse=True)
def tools(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("bin")
    for name, script in TOOLS.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{Path(sys.executable).parent}", prepend=":")


@pytest.fixture
def checkout():
    for name in ("main.py", "lint.toml", "api/main.py", "api/app/a.py", "web/b.py"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("import os\n")
    subprocess.run("git init -q && git add .", shell=True, check=True)


def executed(command, **options):
    [report] = read_reports(commands=[f"lint={command}"], keep_going=True, **options)
    return report


def saved(text, name="lint.txt", **options):
    Path(name).write_text(text)
    [report] = read_reports([name], keep_going=True, **options)
    return report


def outcome(report):
    [run] = report.runs
    return ("failed" if run.failure else "silent" if run.doubt else "completed", len(report.findings))


def test_one_crash_does_not_silence_the_others():
    Path("empty.txt").touch()
    crashed, good, missing, empty = read_reports(
        ["gone.sarif", "empty.txt"], commands=["a=exit 3", f"b={FINDING}"], keep_going=True
    )
    assert crashed.runs[0].failure.code == "failed_run"
    assert (len(good.findings), good.runs) == (1, (ToolRun(executed=True, file=ANY),))
    assert (missing.source, missing.runs[0].failure.code) == ("gone", "unreadable_report")
    assert empty.runs == (ToolRun(doubt="printed nothing and gave no exit status", file="empty.txt"),)


def test_findings_prints_the_others_and_names_each_failure(capsys):
    assert main(["findings", "gone.sarif", "--exec", "a=exit 3", "--exec", f"b={FINDING}"]) == 2
    printed, said = capsys.readouterr()
    assert printed == "a.c:1:2: error: bad [b]\n"
    assert "gone.sarif cannot be read" in said
    assert "The command for a exited with 3" in said
    assert "no findings" not in said


@pytest.mark.parametrize(
    ("command", "ending", "count"),
    [
        ("true", "completed", 0),
        ("clean", "completed", 0),
        ("clean 2>/dev/null || true", "completed", 0),
        ("clean | tee log", "completed", 0),
        ("clean | grep x", "completed", 0),
        ("clean | head -2", "completed", 0),
        ("rm old; command -v nothing; clean # || true", "completed", 0),
        ("for f in a b; do A=1 clean -c \"$(echo ')')\" $f; done", "completed", 0),
        ("finds || true", "completed", 2),
        ("finds | tee log", "completed", 2),
        ("finds | grep worse", "completed", 1),
        ("finds | head", "completed", 2),
        ("set -e; finds; nothing", "failed", 2),
        ("finds; [ $? = 1 ] || nothing", "completed", 2),
        ("cat <<END\na.c:1:2: error: bad\nEND", "completed", 1),
        ("finds | head -n 1", "failed", 1),
        ("finds; nothing || true", "failed", 2),
        ("complains; finds", "failed", 2),
        ("nothing check . | tee log", "failed", 0),
        ("nothing 2>/dev/null || true", "failed", 0),
        ("dies 2>/dev/null || true", "failed", 0),
        ("dies 2>/dev/null; true", "failed", 0),
        ("(dies 2>/dev/null) | cat", "failed", 0),
        ("if dies 2>/dev/null; then :; fi", "failed", 0),
        ("sh -c 'dies 2>/dev/null || true'", "failed", 0),
        ('out=$(dies 2>/dev/null); echo "$out"', "failed", 0),
        ("cd nowhere; clean", "failed", 0),
        ("eval 'nothing || true'", "failed", 0),
        ("finds | grep other", "silent", 0),
        ("test -f absent && dies || true", "silent", 0),
        ("clean >/dev/null", "silent", 0),
        ('echo "$(dies 2>/dev/null)"', "silent", 0),
        ("case a in a) dies 2>/dev/null;; esac; true", "silent", 0),
        ("(exit 2) || true", "silent", 0),
        ("env A=1 sh -c 'dies 2>/dev/null || true'", "silent", 0),
        ("clean -o /dev/null", "silent", 0),
        ('sarif -o "$(echo r.sarif)"', "failed", 0),
    ],
)
def test_a_tools_own_status_decides(command, ending, count):
    assert outcome(executed(command)) == (ending, count)


@pytest.mark.parametrize(
    "command",
    [
        "sarif --output-file r.sarif",
        "sarif -o r.sarif",
        "sarif -or.sarif",
        "sarif --output=r.sarif",
        "sarif --out-format text,sarif:r.sarif",
        "sarif --junitxml=r.sarif",
        "sarif -o r.sarif; cat r.sarif",
        "sarif -o r.sarif && cp r.sarif kept",
        "cd api && sarif -o r.sarif",
        'to=r.sarif; sarif -o "$to"',
        "LINT_OUTPUT_FILE=r.sarif sarif -q",
        "export LINT_OUTPUT_FILE=r.sarif; sarif -q",
    ],
)
def test_a_named_file_is_read_only_if_this_run_wrote_it(command, checkout):
    assert outcome(executed(command)) == ("completed", 1)
    assert outcome(executed(command.replace("sarif -", "clean -")))[0] == "failed"


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("finds > log || true", 2),
        ("finds >> log", 2),
        ("(finds) > log; true", 2),
        ("sh -c 'finds' > log; true", 2),
        ("finds > log; grep worse log", 1),
        ("clean >> log", 0),
        ('f=$(echo new); finds > "$f"; cat "$f"', 2),
        ("sarif --unheard-of r.sarif", 1),
        ("fixes --fix main.py", 0),
        ("clean -o all --output json", 0),
        ("ruff check --select F401 --exit-zero --output-format sarif --output-file r.sarif web", 1),
        ("ruff check --select F401 --exit-zero --output-format azure web", 1),
    ],
)
def test_what_a_command_writes(command, count, checkout):
    Path("log").write_text("old.c:1:1: error: stale\n")
    assert outcome(executed(command)) == ("completed", count)


@pytest.mark.parametrize(
    ("said", "ending"),
    [
        ("Location: main.py:1", "failed"),
        ('"main.py", line 1: unused', "failed"),
        ("== [main.py] FAIL", "failed"),
        ("2 F401 unused-import", "failed"),
        ("not ok 1", "failed"),
        ('["main.py"]', "failed"),
        ("error: no settings", "failed"),
        ("warning: No Python files found\nAll checks passed!", "failed"),
        ("Checking main.py ...\nDone in 0.3s", "completed"),
        ("Fetching rules from example.com:443\nmain.py: 0 errors\nBye", "completed"),
        ("/usr/lib/x.py:3: DeprecationWarning: old", "completed"),
    ],
)
def test_what_a_successful_command_says(said, ending, checkout):
    Path("said").write_text(said + "\n")
    assert outcome(executed("clean; cat said")) == (ending, 0)


@pytest.mark.parametrize(
    ("read", "options"),
    [
        ("a.c:1:2: error: bad\n", {}),
        ("a.c|1|bad\n", {"patterns": ["%f|%l|%m"]}),
        ("a.c|1|bad\n", {"patterns": ["%f|%l|%m", "%-G%.%#"]}),
        ("::error file=a.c,line=1::bad\n", {}),
        ("--- a.c\n+++ a.c\n@@ -1 +1 @@\n-a\n+b\n", {}),
    ],
)
@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ('"b.c", line 3: Error: worse', "failed"),
        ("b;c.py:3:1: E501 long", "failed"),
        ("Error on line 3 of b.c: worse", "failed"),
        ("b.f90:3:5:", "failed"),
        ("b.py: error: Duplicate module", "failed"),
        ('[{"filename": "b.py"}]', "failed"),
        ("b.c:3:4: note: declared here", "completed"),
        ("In file included from b.c:3:0,", "completed"),
        ("\tat org.Lint.error(Lint.java:27)", "completed"),
        ('  3 | print("b.c:3: error: x")', "completed"),
        ("x = b.get(3)  # error\n    ^", "completed"),
    ],
)
def test_a_line_that_looks_like_a_finding_is_never_passed_over(read, options, line, ending):
    assert outcome(saved(f"{read}{line}\n", **options)) == (ending, 1)


def test_text_beside_workflow_commands_is_read():
    report = saved("::error file=a.c,line=1::bad\na.c:1:2: error: bad\nb.c:3:4: error: worse\n")
    assert [finding.path for finding in report.findings] == ["a.c", "b.c"]


@pytest.mark.parametrize(
    "text",
    [
        "a.c:1:2: error: bad\nKilled\n",
        '{"message": "m", "location": {"path": "a"}}\n{"mess',
        SARIF.replace('"results"', '"invocations": [{"executionSuccessful": false}], "results"'),
    ],
)
def test_a_failed_run_keeps_its_findings(text):
    assert outcome(saved(text)) == ("failed", 1)


@pytest.mark.parametrize(
    ("command", "folder", "named", "paths"),
    [
        ("main", "", (), ["main.py"]),
        ("cd api && main", "api", (), ["api/main.py"]),
        ('d=api; (cd "$d"; main .) | cat', "api", (), ["api/main.py"]),
        ("sh -c 'cd api && main'", "api", (), ["api/main.py"]),
        ("main -C api", "api", (), ["api/main.py"]),
        ("cd api && clean app untracked", "api", ("api/app",), []),
        ("clean web/ 'api/**/*.py' --config lint.toml", "", ("api/app/a.py", "api/main.py", "web"), []),
        ("clean . web", "", (), []),
        ("clean --exclude=web ./api/...", "", ("api",), []),
        ("(cd api && main); (cd web && clean)", "", ("api", "web"), ["api/main.py"]),
    ],
)
def test_where_a_command_looked(command, folder, named, paths, checkout):
    Path("api/untracked").touch()
    report = executed(command)
    suffixes = (".py",) if named else ()
    assert report.runs == (ToolRun(executed=True, folder=folder, named=named, suffixes=suffixes, file=ANY),)
    assert [finding.path for finding in report.findings] == paths


def test_the_working_folder_and_the_root_are_where_a_tool_looked(checkout, monkeypatch):
    assert executed("clean", root="web").runs[0].folder == "web"
    monkeypatch.chdir("api")
    assert executed("clean").runs[0].folder == "api"
    assert saved("web/b.py:1:1: E1 bad").runs[0].folder == "api"


def test_a_saved_reports_base_goes_by_evidence(checkout):
    beside = saved("main.py:1:1: E1 bad", "api/lint.txt")
    saved_at = Path("api/lint.txt").stat().st_ctime
    assert (beside.findings[0].path, beside.runs) == (
        "api/main.py",
        (ToolRun(folder="api", saved_at=saved_at, file="api/lint.txt"),),
    )
    [clean] = saved("All checks passed!", "api/lint.txt").runs
    assert clean == ToolRun(
        named=("api",), suffixes=(".py",), saved_at=Path("api/lint.txt").stat().st_ctime, file="api/lint.txt"
    )
    Path("api/main.py").write_text("\n" * 9)
    assert saved("main.py:9:1: E1 bad").findings[0].path == "api/main.py"


def test_paths_map_without_git(checkout):
    Path(".git/HEAD").write_text("damaged")
    assert saved("app/a.py:1:1: E1 bad").findings[0].path == "api/app/a.py"
    assert executed("cd api && main").findings[0].path == "api/main.py"


@pytest.mark.parametrize(
    ("ending", "succeeded"),
    [("exit 0", True), ("exit 1", False), ("exit 2", False), ("exit 127", False), ("dies || true", False)],
)
def test_only_a_command_that_succeeded_is_said_to_have(ending, succeeded):
    (report,) = read_reports(commands=[f"x=echo loading plugins; {ending}"], keep_going=True)
    said = "x: the command succeeded, and printed no finding: loading plugins"
    assert report.warnings == ((said,) if succeeded else ())
    assert (report.runs[0].failure is None) == succeeded
