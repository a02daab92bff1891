"""What a source proves: how each run ended, and where it looked."""

from pathlib import Path

from forgeonce.cli import main
from forgeonce.model import ToolRun
from forgeonce.reports import read_reports

FINDING = "echo 'a.c:1:2: error: bad'"


def test_one_crash_does_not_silence_the_others():
    Path("empty.txt").touch()
    crashed, good, missing, empty = read_reports(
        ["gone.sarif", "empty.txt"], commands=["a=exit 3", f"b={FINDING}"], keep_going=True
    )
    assert crashed.runs[0].failure.code == "failed_run"
    assert (len(good.findings), good.runs) == (1, (ToolRun(executed=True),))
    assert (missing.source, missing.runs[0].failure.code) == ("gone", "unreadable_report")
    assert empty.runs == (ToolRun(silent=True),)


def test_findings_prints_the_others_and_names_each_failure(capsys):
    assert main(["findings", "gone.sarif", "--exec", "a=exit 3", "--exec", f"b={FINDING}"]) == 2
    printed, said = capsys.readouterr()
    assert printed == "a.c:1:2: error: bad [b]\n"
    assert "gone.sarif cannot be read" in said
    assert "The command for a exited with 3" in said
    assert "no findings" not in said
