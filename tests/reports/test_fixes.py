import difflib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forgeonce.model import Edit
from forgeonce.review.render.suggestion import Suggestion, suggestion


def getter(lines):
    return dict(enumerate(lines, 1)).get


def applied(lines, findings):
    """The lines after a reviewer has accepted each finding's suggestion."""
    result = list(lines)
    changes = [suggestion(finding.edits, getter(lines)) for finding in findings]
    for change in sorted(changes, key=lambda change: change.first)[::-1]:
        result[change.first - 1 : change.last] = change.lines
    return result


def ruff(*args):
    command = [sys.executable, "-m", "ruff", *args, "--isolated", "--no-cache", "a.py"]
    return subprocess.run(command, capture_output=True, check=False).stdout


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("format", ["sarif", "rdjson"])
@pytest.mark.parametrize(
    ("rule", "source"),
    [
        ("F541", 'x = ["é🍮", f"déjà"]\n'),
        ("F401", "x = 1\nimport os\n"),
        ("I001", "import sys\nimport os\nx = 1\n"),
        ("B006", "def f(é='🍮', a=[]):\n    return a\n"),
        ("C408", "x = '🍮', dict(\n    é=1,\n)\ny = 2\n"),
    ],
)
def test_a_suggestion_gives_ruffs_own_fix(rule, source, format, ending, read):
    Path("a.py").write_bytes(source.replace("\n", ending).encode())
    check = ("check", "--select", rule, "--unsafe-fixes")
    findings = read(ruff(*check, "--output-format", format)).findings
    ruff(*check, "--fix")
    fixed = Path("a.py").read_text(encoding="utf-8")
    assert fixed != source
    assert applied(source.splitlines(), findings) == fixed.splitlines()


def test_a_diff_gives_the_formatters_own_text(read):
    source = "import os\ndef f( é ):\n    return é\n\n\n\n\n\nx = 1\ny = '🍮'"
    Path("a.py").write_text(source, encoding="utf-8")
    findings = read(ruff("format", "--diff")).findings
    ruff("format")
    assert applied(source.splitlines(), findings) == Path("a.py").read_text(encoding="utf-8").splitlines()


def test_semgrep_fixes_whole_lines(read):
    findings = read((Path(__file__).parent / "samples" / "semgrep.sarif").read_bytes()).findings
    assert (
        applied(["", "", '    y = "é🍮" + eval(x)  # teh'], findings)[2] == '    y = "é🍮" + safe(x)  # teh'
    )


def test_a_line_that_may_be_cut_short_is_not_suggested(read):
    (finding,) = read("--- a.py\n+++ a.py\n@@ -1 +1 @@\n-x=100\n+x = 1").findings
    assert finding.edits == ()


LINES = st.lists(st.sampled_from(["", "a", "é", "-- a", "++ b", "@@", "\tx\x0c"]), min_size=1, max_size=8)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(LINES, LINES, st.sampled_from([0, 3]))
def test_any_diff_gives_its_new_side(read, old, new, context):
    diff = "\n".join(difflib.unified_diff(old, new, "a.py", "a.py", lineterm="", n=context))
    findings = read(diff + "\n").findings
    assert applied(old, findings) == new
    assert all(1 <= finding.line <= len(old) for finding in findings)


@pytest.mark.parametrize(("unit", "column"), [("characters", 3), ("utf-16", 4), ("utf-8", 7)])
def test_columns_count_in_the_edits_unit(unit, column):
    edit = Edit(1, column, 1, column + 1, "y", unit)
    assert suggestion([edit], getter(["é🍮x!"])) == Suggestion(1, 1, ("é🍮y!",))


def test_rdjson_counts_bytes_or_whole_lines(read):
    def fixed(start, end, text):
        fix = {"range": {"start": start, "end": end}, "text": text}
        diagnostic = {"message": "m", "location": {"path": "a"}, "suggestions": [fix]}
        return applied(["éx", "b", "c"], read(json.dumps(diagnostic)).findings)

    assert fixed({"line": 1, "column": 3}, {"line": 1, "column": 4}, "y") == ["éy", "b", "c"]
    assert fixed({"line": 1}, {"line": 2}, "z") == ["z", "c"]
    assert fixed({"line": 3}, None, "") == ["éx", "b"]


@pytest.mark.parametrize(
    "edits",
    [
        [Edit(1, 1, 1, 3, "x"), Edit(1, 2, 1, 4, "y")],
        [Edit(1, 9, 1, 9, "x")],
        [Edit(1, 3, 1, 2, "x")],
        [Edit(1, -1, 1, 2, "x")],
        [Edit(1, 2, 1, 3, "x", "utf-8")],
        [Edit(1, 1, 5, 2, "x")],
        [Edit(1, 1, 1, 2, "é")],
        [Edit(1, 1, 1, 2, "\ufffd")],
        [Edit(1, 4, 1, 4, "\n")],
    ],
)
def test_no_suggestion_where_it_would_be_wrong_or_empty(edits):
    assert suggestion(edits, getter(["ébc"])) is None
