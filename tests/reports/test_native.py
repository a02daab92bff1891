"""Tools' own JSON and XML, cut down from what the real tools print."""

import json
from pathlib import Path

import pytest

from forgeonce.errors import InputError
from forgeonce.reports import read_reports
from forgeonce.review.render.suggestion import suggestion

TEXT = "first\r\n\t😀 old\n"
SPAN = {"file_name": "a", "line_start": 2, "line_end": 2, "column_start": 4, "column_end": 7}
FIX = {"range": [11, 14], "text": "new"}
FINISHED = {"reason": "build-finished", "success": True}


def eslint(**message):
    usual = {"ruleId": "r", "severity": 1, "message": "m", "line": 2, "column": 4, "fix": FIX}
    return [{"filePath": "a", "messages": [usual | message], "source": TEXT}]


def stylelint(**file):
    warning = {"rule": "r", "severity": "warning", "text": "m (r)", "line": 2, "column": 4, "fix": FIX}
    return [{"source": "a", "warnings": [warning]} | file]


def pyright(files=1):
    start = {"line": 1, "character": 3}
    found = {"file": "a", "severity": "warning", "message": "m", "rule": "r", "range": {"start": start}}
    return {"generalDiagnostics": [found], "summary": {"filesAnalyzed": files}}


def shellcheck(column, code=2086):
    span = {"line": 2, "endLine": 2, "column": column, "endColumn": column + 3}
    fix = {"replacements": [span | {"replacement": "new"}]}
    return [span | {"file": "a", "level": "warning", "code": code, "message": "m", "fix": fix}]


def rustc(level="warning", span=SPAN, applicability="MachineApplicable"):
    fix = SPAN | {"suggested_replacement": "new", "suggestion_applicability": applicability}
    message = {"level": level, "message": "m", "code": {"code": "r"}, "children": [{"spans": [fix]}]}
    return {"reason": "compiler-message", "message": message | {"spans": [span | {"is_primary": True}]}}


def cargo(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def pmd(more=""):
    violation = '<violation beginline="2" rule="r" priority="3">\nm\n</violation>'
    return f'<pmd xmlns="urn:pmd"><file name="a">{violation}</file>{more}</pmd>'


def as_text(report):
    return report if isinstance(report, str) else json.dumps(report)


IN_A_MACRO = SPAN | {"file_name": "/registry/lib.rs", "line_start": 90, "expansion": {"span": SPAN}}
REPORTS = {
    "eslint": (eslint(), "r", True),
    "eslint with metadata": ({"results": eslint(), "metadata": {"rulesMeta": {}}}, "r", True),
    "stylelint": (stylelint(), "r", True),
    "pyright": (pyright(), "r", False),
    "shellcheck json": (shellcheck(11), "SC2086", True),
    "shellcheck json1": ({"comments": shellcheck(4)}, "SC2086", True),
    "cargo, twice for two targets": (cargo(rustc(), rustc(), FINISHED), "r", True),
    "cargo in a macro": (cargo(rustc(span=IN_A_MACRO), FINISHED), "r", True),
    "cargo with a guess": (cargo(rustc(applicability="MaybeIncorrect"), FINISHED), "r", False),
    "pmd": (pmd('<suppressedviolation filename="a"/>'), "r", False),
}


@pytest.mark.parametrize(("report", "rule", "fixed"), REPORTS.values(), ids=REPORTS)
def test_a_finding_and_its_fix(report, rule, fixed, read):
    Path("a").write_bytes(TEXT.encode())
    result = read(as_text(report))
    (f,) = result.findings
    assert (f.path, f.line, f.severity, f.rule, f.message) == ("a", 2, "warning", rule, "m")
    fix = suggestion(f.edits, dict(enumerate(TEXT.split("\n"), 1)).get)
    assert (fix and fix.lines) == (("\t😀 new",) if fixed else None)
    assert not result.runs[0].doubt


@pytest.mark.parametrize("report", [stylelint(), shellcheck(11)])
def test_a_fix_that_needs_the_file_is_dropped_without_it(report, read):
    assert [f.edits for f in read(as_text(report)).findings] == [()]


def test_cargos_lint_on_a_whole_crate_is_a_finding_and_its_total_is_not(read):
    lint, total = rustc(), rustc()
    lint["message"] |= {"spans": []}
    total["message"] |= {"spans": [], "code": None, "message": "1 warning emitted"}
    assert [(f.path, f.rule) for f in read(cargo(lint, total, FINISHED)).findings] == [(None, "r")]


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_cut_anywhere_is_refused(name, read):
    text = as_text(REPORTS[name][0]).rstrip()
    for end in {*range(1, len(text), 37), text.find("\n") + 1}:
        with pytest.raises(InputError):
            read(text[:end], "report.json")


@pytest.mark.parametrize(
    "report",
    [
        [{"filePath": "a", "messages": []}],
        eslint(ruleId=None, message="File ignored because of a matching ignore pattern."),
        stylelint(warnings=[]),
        pyright() | {"generalDiagnostics": []},
        {"comments": []},
        cargo(FINISHED),
        "<pmd/>",
    ],
)
def test_clean(report, read):
    assert read(as_text(report)).findings == ()


@pytest.mark.parametrize(
    "report",
    [
        [{"filePath": "a", "messages": None}],
        eslint(line="two"),
        eslint(fix={"range": 3}),
        stylelint(invalidOptionWarnings=[{"text": "Invalid option"}]),
        pyright(files=0),
        cargo(rustc(), FINISHED | {"success": False}),
        cargo(rustc("error: internal compiler error"), FINISHED),
        pmd('<error filename="b" msg="ParseException"/>'),
        "<pmd-cpd/>",
    ],
)
def test_a_damaged_report_or_an_unfinished_run_is_refused(report, read):
    with pytest.raises(InputError):
        read(as_text(report))


@pytest.mark.parametrize(
    "report",
    [
        eslint(ruleId=None, fatal=True),
        stylelint(warnings=[{"rule": "CssSyntaxError", "text": "m", "line": 1}]),
        shellcheck(1, code=1072),
        cargo(rustc("error"), FINISHED | {"success": False}),
    ],
)
def test_code_that_stopped_the_tool_is_a_finding_and_a_doubt(report, read):
    result = read(as_text(report))
    assert len(result.findings) == 1
    assert "could not parse" in result.runs[0].doubt


@pytest.mark.parametrize(
    ("report", "said", "fails"),
    [
        (shellcheck(1), "b.sh: b.sh: openBinaryFile: does not exist", True),
        (cargo(rustc("error"), FINISHED), "error: could not compile a (lib) due to 1 previous error", False),
    ],
)
def test_standard_error_beside_a_report(report, said, fails):
    Path("out").write_text(as_text(report))
    Path("tool").write_text(f"cat out; echo '{said}' >&2; exit 2")
    (result,) = read_reports(commands=["t=sh tool"], keep_going=True)
    assert (len(result.findings), bool(result.runs[0].failure)) == (1, fails)


@pytest.mark.parametrize(
    ("report", "advice"),
    [
        ([{"code": "F401", "filename": "a", "location": {}}], "Run Ruff with --output-format sarif"),
        ('{"Issues": [], "Report": {}}\n1 issues:\n* errcheck: 1\n', "Run golangci-lint with"),
        ({"matches": [], "source": {"type": "image"}}, "Run Grype with -o sarif"),
        (cargo(*[dict.fromkeys(["file", "hint", "code", "severity", "message"])] * 2), "Run mypy without"),
    ],
)
def test_other_json_is_refused_with_the_flag_to_use(report, advice, read):
    with pytest.raises(InputError, match=advice):
        read(as_text(report))
    with pytest.raises(InputError, match=advice):
        read_reports(commands=["tool=cat report; exit 1"])


def test_cargo_may_print_its_findings_beside_its_json():
    """As with `--message-format json-render-diagnostics`."""
    Path("out").write_text('{"reason":"build-finished","success":true}\n')
    Path("err").write_text("    Checking app\nwarning: unused import\n --> src/main.rs:1:5\n")
    (result,) = read_reports(commands=["t=cat out; cat err >&2"])
    assert [(f.path, f.line) for f in result.findings] == [("src/main.rs", 1)]


def test_stylelints_json_shares_standard_error_with_nodes_warnings():
    said = "npm warn config x\n(node:7) Warning: old\n(Use `node --trace-deprecation ...` to show where)\n"
    Path("err").write_text(said + '[{"source": "a.css", "warnings": [{"line": 2, "text": "Bad"}]}]')
    (result,) = read_reports(commands=["t=cat err >&2"])
    assert [(f.path, f.line) for f in result.findings] == [("a.css", 2)]
