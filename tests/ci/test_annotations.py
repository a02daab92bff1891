"""The fallback for a read-only token."""

import contextlib
import io
import re

from hypothesis import given
from hypothesis import strategies as st

from forgeonce.ci.actions.annotations import annotate
from forgeonce.model import Finding

texts = st.lists(
    st.sampled_from(["%", "%0A", "25", "\r", "\n", "::", ":", ",", "=", "::add-mask::x", "é", "a"]),
    min_size=1,
).map("".join)


def commands(findings, env=None):
    with contextlib.redirect_stderr(io.StringIO()) as output:
        annotate(findings, "", env or {})
    return re.split("[\r\n]", output.getvalue())[:-1]


def unescape(text, *codes):
    for code in ("0D", "0A", *codes, "25"):
        text = text.replace(f"%{code}", chr(int(code, 16)))
    return text


def test_findings_come_worst_first():
    assert commands(
        [
            Finding("ruff", "D100", "a.py", 1, "info", "No docstring"),
            Finding("audit", None, None, None, None, "Old lock file"),
            Finding("ruff", "F821", "b.py", 3, "error", "Undefined name", column=5),
        ]
    ) == [
        "::error file=b.py,line=3,col=5,title=ruff F821::Undefined name",
        "::warning title=audit::Old lock file",
        "::notice file=a.py,line=1,title=ruff D100::No docstring",
    ]


@given(path=texts, rule=texts, message=texts)
def test_any_text_reads_back_from_exactly_one_command(path, rule, message):
    (line,) = commands([Finding("tool", rule, path, 2, "error", message)])
    head, _, data = line.removeprefix("::error ").partition("::")
    pairs = (pair.split("=", 1) for pair in head.split(","))
    assert {k: unescape(v, "3A", "2C") for k, v in pairs} == {
        "file": path,
        "line": "2",
        "title": f"tool {rule}",
    }
    assert unescape(data) == message


def test_secrets_are_masked_and_the_summary_is_appended(tmp_path):
    (summary := tmp_path / "summary.md").write_text("Earlier\n")
    env = {"DEPLOY_TOKEN": "s3cret,value", "GITHUB_STEP_SUMMARY": str(summary)}
    assert "s3cret" not in commands([Finding("t", "s3cret,value", "a", 1, "error", "s3cret,value")], env)[0]
    annotate([], "Saw s3cret,value ✓", env)
    assert summary.read_text(encoding="utf-8") == "Earlier\nSaw [masked] ✓\n"
