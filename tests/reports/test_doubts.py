"""Runs that checked less than they seem to, and the facts by which a review can tell."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from forgeonce.reports import read_reports

FINDING = "main.py:1:1: E1 bad"
FUNCTIONS = {
    "clean": "",
    "finds": f"echo '{FINDING}'; exit 1",
    "warns": f"echo '{FINDING}' >&2",
    "dies": "exit 1",
}


@pytest.fixture(autouse=True)
def checkout(tmp_path_factory, monkeypatch):
    tools = tmp_path_factory.mktemp("bin")
    for name, script in FUNCTIONS.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=":")
    for name in ("main.py", "api/main.py", "api/b.py", "api/c.md", "ci/lint.sh", "a\\b.py", "app.csproj"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("x = 1\n")
    subprocess.run("git init -q && git add .", shell=True, check=True)


def executed(command):
    return read_reports(commands=[f"lint={command}"], keep_going=True)[0]


def saved(text, name="lint.txt"):
    Path(name).write_text(text + "\n")
    return read_reports([name], keep_going=True)[0]


def outcome(report):
    [run] = report.runs
    return "failed" if run.failure else "doubtful" if run.doubt else "completed"


@pytest.mark.parametrize(
    "text",
    [
        "m.c:1:10: fatal error: gen.h: No such file or directory\ncompilation terminated.",
        "m.c:1:10: fatal error: 'gen.h' file not found\n1 error generated.",
        "m.c:1:1: error: bad\ncompilation terminated due to -fmax-errors=1.",
        "m.c:1:1: error: bad\nfatal error: too many errors emitted, stopping now [-ferror-limit=]",
        "m.c(1): fatal error C1083: Cannot open include file",
        "m.c(1) : fatal error C1083: Cannot open include file",
        "m.f90:2.6:\n\n use gen\n 1\nFatal Error: Cannot open module file 'gen.mod' at (1)",
        "m.pas(2,6) Fatal: Can't find unit gen used by m",
        "./m.go:1:1: undefined: x\n./m.go:2:1: too many errors",
        "# m\nvet: ./m.go:3:2: undefined: x",
        "A.java:1: error: bad\nonly showing the first 100 errors, of 120 total",
        "A.java:1: error: ';' expected",
        "error[E0583]: file not found for module `gen`\n --> src/main.rs:1:1",
        "a.ts(1,9): error TS1005: ';' expected.",
        f"a....Failed\n- hook id: a\n- exit code: 1\n\n{FINDING}\n\n"
        "b....Failed\n- hook id: b\n- exit code: 1\n\nExecutable `b` not found",
        f"{FINDING}\nmake: *** [Makefile:2: lint] Error 127",
    ],
)
def test_a_tool_that_stopped_fails_and_keeps_its_findings(text):
    report = saved(text)
    assert outcome(report) == "failed"
    assert report.findings


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("finds && clean", "failed"),
        ("finds || exit 1; clean", "failed"),
        ("finds; dies", "failed"),
        ("dies | cat; warns", "failed"),
        ("(cd api && dies); finds", "failed"),
        ("(dies; finds) | cat", "doubtful"),
        ("test -f absent && clean; finds", "doubtful"),
        ("finds; finds | cat; clean", "completed"),
        ("finds > log; warns", "completed"),
        ("clean && finds", "completed"),
        ("finds && echo ok", "completed"),
        ("git diff --name-only | xargs -r clean", "doubtful"),
        ("echo main.py | xargs finds", "doubtful"),
        ("git ls-files -m | xargs clean", "doubtful"),
        ("clean $(git diff --name-only)", "doubtful"),
        ("files=`echo main.py`; clean $files", "doubtful"),
        ("for f in $(echo main.py); do clean $f; done", "doubtful"),
        ("echo main.py | while read f; do clean $f; done", "doubtful"),
        ("find . -newer main.py -exec clean {} +", "doubtful"),
        ("git ls-files -z '*.py' | xargs -0 finds", "completed"),
        ("clean -j $(nproc) $(git ls-files '*.py')", "completed"),
        ("find . -name '*.py' -exec clean {} +", "completed"),
    ],
)
def test_every_step_must_have_run_on_known_files(command, ending):
    assert outcome(executed(command)) == ending


@pytest.mark.parametrize(
    ("said", "line"),
    [
        ("error: cannot format broken.py: Cannot parse: 3:1: x = (", 3),
        ("error: cannot format broken.py: Cannot parse for target version Python 3.12: 3:1: x = (", 3),
        ("error: cannot parse: broken.py:3:1", 3),
        ("error: cannot format broken.py: invalid or missing encoding declaration", None),
    ],
)
def test_a_file_that_black_skipped_is_a_finding_only_when_asked_for(said, line, read):
    text = f"{said}\nwould reformat ugly.py\n"
    by_name = read(text, format="black")
    assert [(f.path, f.line, f.severity) for f in by_name.findings] == [
        ("broken.py", line, "error"),
        ("ugly.py", None, None),
    ]
    by_pattern = read(text, patterns=["%trror: %m", "%m %f"])
    assert [f.severity for f in by_pattern.findings] == ["error", None]
    assert (outcome(by_name), outcome(by_pattern)) == ("doubtful", "doubtful")
    for patterns in ((), ["%-Gerror: %m", "%m %f"]):
        assert outcome(read(text, patterns=patterns, keep_going=True)) == "failed"
    assert outcome(read(f"{text}Segmentation fault\n", format="black", keep_going=True)) == "failed"


@pytest.mark.parametrize(
    "said",
    [
        "ERROR localhost:8080: connection refused",
        "[ERROR] localhost:8080: connection refused",
        "ERROR settings.toml:3:1: unknown key",
    ],
)
def test_a_tools_own_trouble_in_a_log_line_is_no_finding(said):
    report = executed(f"echo '{said}'; exit 1")
    assert (report.findings, outcome(report)) == ((), "failed")


@pytest.mark.parametrize(("name", "severity"), [("black", None), ("isort", "error")])
def test_a_formatters_name_reads_its_diff(name, severity):
    Path("made.diff").write_text("--- main.py\n+++ main.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n")
    for given in ({"reports": ["made.diff"]}, {"commands": ["lint=cat made.diff; exit 1"]}):
        [found] = read_reports(**given, format=name)[0].findings
        assert (found.path, found.line, found.severity, len(found.edits)) == ("main.py", 1, severity, 1)
    skipped = "lint=cat made.diff; echo 'error: cannot format b.py: Cannot parse' >&2"
    assert outcome(read_reports(commands=[skipped], format=name, keep_going=True)[0]) == "failed"


def recursive_make(said):
    """`said` has what the tool prints in each folder, on standard error as a compiler does."""
    for folder, lines in said.items():
        Path(folder, "Makefile").write_text("all:\n" + "".join(f'\t@echo "{line}" >&2\n' for line in lines))
    Path("Makefile").write_text("all:\n" + "".join(f"\t$(MAKE) -C {folder}\n" for folder in said))
    return executed("make")


def test_paths_start_from_the_folders_that_make_entered():
    said = {"api": ["b.py:1:1: E1 bad", "c.md:1:1: E1 bad"], "ci": ["lint.sh:1:1: E1 bad"]}
    report = recursive_make(said)
    assert [f.path for f in report.findings] == ["api/b.py", "api/c.md", "ci/lint.sh"]
    assert (outcome(report), report.runs[0].folder, report.warnings) == ("completed", "", ())


def test_a_name_in_two_of_makes_folders_is_not_guessed():
    assert "may be api/main.py or main.py" in recursive_make({"api": [FINDING]}).runs[0].failure.detail
    Path("api/main.py").write_text("unused = 1\n")
    [found] = recursive_make({"api": ["main.py:1:1: E1 'unused' is bad"]}).findings
    assert found.path == "api/main.py"


def test_make_stops_at_its_first_failing_line():
    Path("Makefile").write_text("lint:\n\tfinds\n\tclean\n")
    stop = "make[1]: *** [Makefile:2: lint] Error 1"
    for report in (executed("make lint"), saved(f"{FINDING}\n{stop}")):
        assert (outcome(report), len(report.findings)) == ("doubtful", 1)
    assert outcome(saved(f"All checks passed!\n{stop}")) == "failed"


def test_errors_on_no_file_are_doubtful():
    report = saved("::error::No settings found")
    assert (outcome(report), len(report.findings)) == ("doubtful", 1)
    assert outcome(saved(f"::error::Lint failed\n{FINDING}")) == "completed"


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("main.py:1:16: E1 bad", "api/main.py"),
        ("main.py:1:1: F821 Undefined name `nope`", "api/main.py"),
        ("main.py:1:1: F821 Undefined name 'x'", "main.py"),
        ("main.py:1:1: E1 bad", "main.py"),
        ("main.py:7:1: E1 bad", None),
    ],
)
def test_the_files_text_decides_the_base_folder(line, path):
    Path("api/main.py").write_text("nope = nope + 12345\n")
    report = saved(line)
    if path:
        assert (outcome(report), report.findings[0].path) == ("completed", path)
    else:
        assert "--root" in report.runs[0].failure.detail


@pytest.mark.parametrize(
    ("command", "named", "suffixes"),
    [
        ("clean --strict api", ("api",), (".py",)),
        ("clean api ci/lint.sh", ("api", "ci/lint.sh"), (".py", ".sh")),
        ("finds ci", ("ci",), (".py", ".sh")),
        ("clean --rules ci", (), ()),
        ("clean build app.csproj", (), ()),
        ("clean api; clean", (), ()),
        ("git ls-files '*.py' | xargs clean", (), ()),
    ],
)
def test_only_what_was_probably_checked_is_named(command, named, suffixes):
    [run] = executed(command).runs
    assert (run.named, run.suffixes) == (named, suffixes)


def test_a_folder_for_reports_is_not_what_was_checked():
    assert saved("All checks passed!", "ci/lint.txt").runs[0].named == ()


def test_when_a_report_arrived(tmp_path_factory):
    Path("old.txt").write_text(FINDING)
    os.utime("old.txt", (1, 1))
    assert read_reports(["old.txt"])[0].runs[0].saved_at == Path("old.txt").stat().st_ctime
    assert saved(FINDING, "api/c.md").runs[0].saved_at is None
    assert saved(FINDING, tmp_path_factory.mktemp("out") / "r.txt").runs[0].saved_at is None


def test_odd_paths_and_severities():
    [found] = saved("##vso[task.logissue type=error;sourcepath=app/[id%5D/v%3B.py;]5%AZP25%0Amore").findings
    assert (found.path, found.message) == ("app/[id]/v;.py", "5%\nmore")
    assert [f.path for f in saved("a\\b.py:1:1: E1 x\napi\\b.py:1:1: E1 x").findings] == [
        "a\\b.py",
        "api/b.py",
    ]
    dotted = json.dumps({"message": "m", "severity": "ERROR.", "location": {"path": "main.py"}})
    assert saved(dotted).findings[0].severity == "error"


@pytest.mark.parametrize(
    "said",
    [
        "Test results:\n\tNo issues identified.\n\nCode scanned:\n\tTotal lines of code: 3\na\nb",
        "ruff.......Passed\nmypy....(no files to check)Skipped",
        "\n> shop@1.0.0 lint\n> eslint .\n",
    ],
)
def test_a_clean_runs_usual_words_need_no_warning(said):
    Path("said").write_text(said + "\n")
    report = executed("clean; cat said")
    assert (outcome(report), report.warnings) == ("completed", ())
