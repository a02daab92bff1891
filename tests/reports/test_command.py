"""Sources, --exec and `forgeonce findings`."""

import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from forgeonce.cli import main
from forgeonce.errors import InputError
from forgeonce.reports import read_reports

FINDING = "echo 'a.c:1:2: error: bad'"
SAMPLES = Path(__file__).parent / "samples"


def test_a_source_never_depends_on_the_findings(monkeypatch):
    runs = [{"tool": {"driver": {"name": name}}, "results": []} for name in ("one", "two", "one")]
    Path("all.sarif").write_text(json.dumps({"runs": runs}))
    Path("lint.json").write_text('{"source": {"name": "other"}, "diagnostics": []}')
    Path("a=b.txt").touch()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"")))
    reports = read_reports(["all.sarif", "mine=all.sarif", "lint.json", "a=b.txt", "-"])
    assert [report.source for report in reports] == ["one", "two", "mine", "lint", "a=b", "stdin"]


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("true", 0),
        ("echo Looks fine to me", 0),
        ("echo 'a.c:1:9: note: pragma message' >&2", 0),
        (f"{FINDING}; exit 1", 1),
        (f"echo Compiling; {FINDING} >&2; exit 2", 1),
        ("echo '[]'; echo 'x.py:1:1: progress' >&2", 0),
    ],
)
def test_a_command_that_completed(command, count):
    (report,) = read_reports(commands=[f"lint={command}"])
    assert (report.source, len(report.findings)) == ("lint", count)


@pytest.mark.parametrize(
    "command",
    [
        "exit 1",
        "echo 'All checks passed!'; exit 1",
        "echo '[]'; exit 2",
        "echo '{\"runs\": ['; exit 1",
        f"{FINDING}; kill -9 $$",
        f"{FINDING}; exit 137",
        f"{FINDING}; no-such-linter",
        r"printf -- '--- a\n+++ a\n@@ -1 +1 @@\n-a\n+b\n'; echo 'error: Failed to parse b' >&2; exit 2",
        r"printf 'Diff in a.rs:1:\n-a\n+b\n'; echo 'error: unclosed delimiter' >&2; exit 1",
    ],
)
def test_a_command_that_crashed(command):
    with pytest.raises(InputError) as refusal:
        read_reports(commands=[f"lint={command}"])
    assert refusal.value.code == "failed_run"


def test_success_with_findings_that_cannot_be_read_is_not_clean():
    with pytest.raises(InputError, match="1 Code Finding"):
        read_reports(commands=[f"lint=cat {shlex.quote(str(SAMPLES / 'semgrep-unread.txt'))}"])


@pytest.mark.parametrize("stream", ["", ">&2"])
def test_success_that_points_into_files_is_not_clean(stream):
    with pytest.raises(InputError, match=r"speaks of a\.py:2:0"):
        read_reports(commands=[f"lint=cat {shlex.quote(str(SAMPLES / 'bandit-unread.txt'))} {stream}"])


def test_success_that_lists_files_is_not_clean():
    (report,) = read_reports(commands=["gofmt=touch a.go b.go; ls"])
    assert [finding.path for finding in report.findings] == ["a.go", "b.go"]


def test_success_with_a_report_behind_a_banner_is_not_clean():
    with pytest.raises(InputError, match="after other text"):
        read_reports(commands=[f"lint=echo '> app lint'; cat {shlex.quote(str(SAMPLES / 'semgrep.sarif'))}"])


def test_commands_run_at_once():
    wait = "touch {}; for i in $(seq 200); do [ -e {} ] && exit 0; sleep 0.1; done; exit 1"
    assert len(read_reports(commands=["a=" + wait.format("a", "b"), "b=" + wait.format("b", "a")])) == 2


def test_a_command_gets_no_token_and_its_errors_show_no_secret(monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "forge-token-value")
    monkeypatch.setenv("NPM_TOKEN", "other-token-value")
    with pytest.raises(InputError, match=r"It said: <> <\[masked\]>"):
        read_reports(commands=['lint=echo "<$GITLAB_TOKEN> <$NPM_TOKEN>"; exit 1'])


def test_json_output(capsys):
    assert main(["findings", "--exec", f"cc={FINDING}", "--format", "golint", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [
        {"source": "cc", "rule": None, "path": "a.c", "line": 1, "severity": "error", "message": "bad"}
    ]


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ([], "usage"),
        (["-", "-"], "usage"),
        (["--exec", "ruff check"], "usage"),
        (["a", "--format", "yaml"], "usage"),
        (["a", "--format", "text", "--efm", "%m"], "usage"),
        (["missing.sarif"], "unreadable_report"),
        (["."], "unreadable_report"),
    ],
)
def test_bad_usage(args, code, capsys):
    assert main(["findings", *args, "--json"]) == 2
    assert json.loads(capsys.readouterr().out)["error"] == code


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs" / "reports.md").read_text(encoding="utf-8")
    log, command, output = re.search(
        r"\$ cat build.log\n(.*?)\$ forgeonce (.*?)\n(.*?)```", page, re.S
    ).groups()
    Path("build.log").write_text(log)
    assert main(shlex.split(command)) == 0
    assert "".join(capsys.readouterr()) == output


def test_sarif_loads_no_other_parser():
    script = "import sys, forgeonce.reports as r; r.read_reports(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, SAMPLES / "semgrep.sarif"], text=True
    ).split()
    assert "forgeonce.reports.formats.sarif" in loaded
    assert not {"forgeonce.reports.text.located_lines", "forgeonce.reports.running.linters", "pyexpat"} & set(
        loaded
    )
