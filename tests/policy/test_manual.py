"""The manual's first policy, with the report that a user would give it."""

import re
from pathlib import Path

from harness.policies import TOPICS, review, routine
from msgspec.structs import replace

from forgeonce.reports import read_reports

ROOT = Path(__file__).parents[2]


def test_it_blocks_on_semgreps_own_sarif_and_merges_once_that_is_clean(world):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/policy.md").read_text(encoding="utf-8"), re.S)[1]
    [report] = read_reports([ROOT / "tests/reports/samples/semgrep.sarif"])
    error = replace(report.findings[0], path=TOPICS, line=3, severity="error", edits=())
    pull = routine(world, text)
    assert review(world, pull, [replace(report, findings=(error,))]).decision == "BLOCK"
    assert pull.merged() is None
    assert review(world, pull, [replace(report, findings=())]).decision == "APPROVE"
    assert pull.merged() == pull.head
