"""The files in samples/ are real tools' output, with the checkout's folder renamed."""

import codecs
import json
from pathlib import Path

import pytest

from forgeonce.errors import InputError
from forgeonce.reports import parsed, read_reports

SAMPLES = Path(__file__).parent / "samples"
ROOT = "/builds/acme/app"
YAMLLINT = "c.yml:1:document-start c.yml:1:colons c.yml:2:key-duplicates c.yml:2:truthy"
HADOLINT = "Dockerfile:1:DL3006 Dockerfile:2:DL3008 Dockerfile:2:DL3015 Dockerfile:2:DL3014"
GOLANGCI = "m.go:5:errcheck m.go:6:govet"
FINDINGS = {
    "biome.txt": "web/a.js:3:lint/suspicious/noDoubleEquals web/a.js:3:lint/suspicious/noDebugger"
    " web/a.js:None:format",
    "clippy.txt": "src/main.rs:2: src/main.rs:5: src/main.rs:3:clippy::needless_return"
    " src/main.rs:3:clippy::len_zero src/main.rs:3:clippy::useless_vec",
    "codespell.txt": "a.py:3:",
    "gofmt.diff": "m.go:2: m.go:5:",
    "golangci-junit.xml": GOLANGCI,
    "golangci.sarif": GOLANGCI,
    "golangci.txt": GOLANGCI,
    "govet.txt": "m.go:6:",
    "hadolint-checkstyle.xml": HADOLINT,
    "hadolint.json": HADOLINT,
    "hadolint.txt": HADOLINT,
    "isort.diff": "a.py:2:",
    "javac.txt": "A.java:2: A.java:3:",
    "markdownlint.txt": "r.md:1:MD018 r.md:1:MD041",
    "mypy-pretty.txt": "a.py:5:arg-type a.py:6:return-value a.py:7:arg-type",
    "node-junit.xml": "t.test.mjs:1:",
    "oxlint.txt": "web/a.js:3:eslint(no-debugger)",
    "prettier.txt": "web/a.js:None: web/my file.js:None:",
    "pyright.txt": "a.py:3:reportArgumentType a.py:4: a.py:5:reportReturnType a.py:6:reportCallIssue",
    "rustfmt.txt": "src/main.rs:2: src/main.rs:4: src/main.rs:12: src/util.rs:1:",
    "semgrep-junit.xml": "a.py:3:no-eval",
    "semgrep.sarif": "a.py:3:no-eval",
    "shellcheck.txt": "s.sh:1:SC2148 s.sh:1:SC2164 s.sh:1:SC2086 s.sh:2:SC2086 s.sh:2:SC2046 s.sh:2:SC2006",
    "tsc-pretty.txt": "web/b.ts:1:TS2322 web/b.ts:2:TS2322 web/b.ts:3:TS7006",
    "yamllint-github.txt": YAMLLINT,
    "yamllint.txt": YAMLLINT,
}


def brief(report):
    return " ".join(f"{f.path}:{f.line}:{f.rule or ''}" for f in report.findings)


def sarif(*results, **run):
    return json.dumps({"runs": [{"tool": {"driver": {"name": "lint"}}, "results": results, **run}]})


def at(uri, **file):
    return [{"physicalLocation": {"artifactLocation": {"uri": uri, **file}, "region": {"startLine": 2}}}]


@pytest.mark.parametrize("name", FINDINGS)
def test_real_output_reads_the_same_however_it_was_saved(name, read):
    data = (SAMPLES / name).read_bytes()
    report = read(data, root=ROOT)
    assert brief(report) == FINDINGS[name]
    for saved in (codecs.BOM_UTF8 + data, data.replace(b"\n", b"\r\n"), data.decode().encode("utf-16")):
        assert read(saved, root=ROOT) == report


@pytest.mark.parametrize("name", sorted({path.name for path in SAMPLES.iterdir()} - set(FINDINGS)))
def test_real_crashes_and_unread_findings_are_refused(name):
    with pytest.raises(InputError) as refusal:
        read_reports([SAMPLES / name])
    assert refusal.value.code == ("failed_run" if "crash" in name else "bad_report")


@pytest.mark.parametrize(
    "name", ["semgrep.sarif", "hadolint.json", "hadolint-checkstyle.xml", "semgrep-junit.xml"]
)
def test_a_document_cut_anywhere_is_refused(name, read):
    data = (SAMPLES / name).read_bytes().rstrip()
    for end in [*range(60), *range(60, len(data), 23), len(data) - 1]:
        with pytest.raises(InputError):
            read(data[:end], name)


def test_a_diff_cut_before_its_last_line_is_refused(read):
    first = b"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b\n"
    second = (
        b"diff --git a/b.py b/b.py\nindex 1111111..2222222 100644\n--- a/b.py\n+++ b/b.py\n@@ -1 +1 @@\n-a\n"
    )
    for end in range(len("diff"), len(second) + 1):
        with pytest.raises(InputError):
            read(first + second[:end])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a.c:3:4: warning: unused [-Wunused]", ("a.c", 3, 4, "warning", "-Wunused", "unused")),
        ("a.c:3:4: error: unused [-Werror=unused]", ("a.c", 3, 4, "error", "-Wunused", "unused")),
        ("a.c:1:9: error: b.h: No such file", ("a.c", 1, 9, "error", None, "b.h: No such file")),
        ("a.ts(3,4): error TS2304: No 'x'.\n  Why.", ("a.ts", 3, 4, "error", "TS2304", "No 'x'.\n  Why.")),
        ("a.py:3:4:3:9: error: No x  [name-defined]", ("a.py", 3, 4, "error", "name-defined", "No x")),
        ("old a.py:3:0: C0114: No docstring", ("old a.py", 3, None, "info", "C0114", "No docstring")),
        (".\\src\\a.py:3:4: F401 [*] unused", ("src/a.py", 3, 4, None, "F401", "unused")),
        ("a.js:3:4: No var. [Error/no-var]", ("a.js", 3, 4, "error", "no-var", "No var.")),
        ("a.js: line 3, col 4, Error - No var. (no-var)", ("a.js", 3, 4, "error", "no-var", "No var.")),
        ("a.js\n  3:4  error  No var  @x/no-var", ("a.js", 3, 4, "error", "@x/no-var", "No var")),
        ("a.yml  \n  3:4  error  Long  (length) ", ("a.yml", 3, 4, "error", "length", "Long")),
        (
            "--- a.go.orig \n+++ a.go \n@@ -3 +2,0 @@\n-x",
            ("a.go", 3, None, None, None, "This line would be removed."),
        ),
        ("a.css\n  3:4  ✖  Empty  block-no-empty", ("a.css", 3, 4, "error", "block-no-empty", "Empty")),
        ("a.py:3:4:\xa0E501\xa0too\xa0long", ("a.py", 3, 4, None, "E501", "too long")),
        ("::error\xa0file=a.py,line=3::no", ("a.py", 3, None, "error", None, "no")),
        ("k=v/a=b.py:3:4: E501 long", ("k=v/a=b.py", 3, 4, None, "E501", "long")),
        ("[id]/a.ts:3:4: error: no", ("[id]/a.ts", 3, 4, "error", None, "no")),
        ("    [javac] A.java:3: error: no", ("A.java", 3, None, "error", None, "no")),
        ("14:57:52 [exec] 1>a.c(3) : warning C4706: no", ("a.c", 3, None, "warning", "C4706", "no")),
        ("C/C++: a.c:3:4: error: no", ("a.c", 3, 4, "error", None, "no")),
        ("lint-1  | a.c:3:4: error: no", ("a.c", 3, 4, "error", None, "no")),
        ("a.cs (3): error : no", ("a.cs", 3, None, "error", None, "no")),
        ("a.c:3:4: ERROR no", ("a.c", 3, 4, "error", None, "ERROR no")),
        ("a.go:3:4: Error value is lost", ("a.go", 3, 4, None, None, "Error value is lost")),
        ("a.js\n  3:4  Error  No var  no-var", ("a.js", 3, 4, "error", "no-var", "No var")),
        ("a.csproj : warning NU1701: old", ("a.csproj", None, None, "warning", "NU1701", "old")),
        ("[ERROR] A.java:[3] no", ("A.java", 3, None, "error", None, "no")),
        ("a.slim:3 [E] Lint: no", ("a.slim", 3, None, "error", "Lint", "no")),
        ("PHP Parse error:  no in a.php on line 3", ("a.php", 3, None, "error", None, "no")),
        (
            "##vso[task.logissue type=error;sourcepath=a.py;linenumber=3;columnnumber=4;code=F401;]no",
            ("a.py", 3, 4, "error", "F401", "no"),
        ),
        ("::error::Too few tests", (None, None, None, "error", None, "Too few tests")),
        ("::Error file=a.py,line=3::no", ("a.py", 3, None, "error", None, "no")),
        (sarif({"level": "Error", "message": {"text": "m"}}), (None, None, None, "error", None, "m")),
        ("× a.js:3:4: lint/style/noVar: no", ("a.js", 3, 4, "error", "lint/style/noVar", "no")),
        ("! my a.js:3:4: lint/style/noVar: no", ("my a.js", 3, 4, "warning", "lint/style/noVar", "no")),
        ("× a.js: format: no", ("a.js", None, None, "error", "format", "no")),
        ("⚠️ a.js:3:4: no", ("a.js", 3, 4, "warning", None, "no")),
        ("• a.js:3:4: no", ("a.js", 3, 4, None, None, "no")),
        ("11% a.c:3:4: warning: no", ("a.c", 3, 4, "warning", None, "no")),
        ("build [WARNING] A.java:[3,4] no", ("A.java", 3, 4, "warning", None, "no")),
        ("17:4>a.cs(3,4): warning CS0168: no", ("a.cs", 3, 4, "warning", "CS0168", "no")),
        ("a.go:3::warning: no", ("a.go", 3, None, "warning", None, "no")),
        ("w: a.kt: (3, 4): no", ("a.kt", 3, 4, "warning", None, "no")),
        ("a.pas(3,4) Note: no", ("a.pas", 3, 4, "info", None, "no")),
        ("my code\\a.pas(3) hint: H2219 no", ("my code/a.pas", 3, None, "info", "H2219", "no")),
        (
            "C:\\RAD (x86)\\Delphi.Targets : warning : a.pas(3) Warning: W1000 no",
            ("a.pas", 3, None, "warning", "W1000", "no"),
        ),
        ("[a.proto:3:4] no", ("a.proto", 3, 4, None, None, "no")),
        ("a.ts[3, 4]: no", ("a.ts", 3, 4, None, None, "no")),
        ("my\\old headers\\memory(3): error: no", ("my/old headers/memory", 3, None, "error", None, "no")),
        ("CSC : warning SA0001: no", (None, None, None, "warning", "SA0001", "no")),
        ("a.cs(3-5,4-6): warning CS1584: no", ("a.cs", 3, 4, "warning", "CS1584", "no")),
        ("10:00:00 cl : Command line warning D9035 : no", (None, None, None, "warning", "D9035", "no")),
        ("[ERROR] Exit code: 1 - A.java:3: error: no", ("A.java", 3, None, "error", None, "no")),
        ("a.o: undefined reference to f", (None, None, None, "error", None, "a.o: undefined reference to f")),
        ("a.c(3): Error 456: no", ("a.c", 3, None, "error", "456", "no")),
        ("a.cpp:None:  no", ("a.cpp", None, None, None, None, "no")),
        ("a.py:docstring of a.f:22: WARNING: no", ("a.py", None, None, "warning", None, "no")),
        ("a/b.py:a.b:3: [W0611, ] no", ("a/b.py", 3, None, "warning", "W0611", "no")),
        ("[client 1] PHP Warning:  no in a.php on line 3", ("a.php", 3, None, "warning", None, "no")),
        ("PHP Notice:  no in a.php on line 3", ("a.php", 3, None, "warning", None, "no")),
        ("a.rst:: WARNING: no", ("a.rst", None, None, "warning", None, "no")),
        ("<stdout>(9): warning #177: no", (None, None, None, "warning", "177", "no")),
        ("a.go:3:4:\tno", ("a.go", 3, 4, None, None, "no")),
        ("Makefile:3: teh ==> the", ("Makefile", 3, None, None, None, "teh ==> the")),
        ("a.js:3:4: No. [Warning/eslint(no-var)]", ("a.js", 3, 4, "warning", "eslint(no-var)", "No.")),
        ("  × js(no): One\n  │ two\n   ╭─[a.js:3:4]", ("a.js", 3, 4, "error", "js(no)", "One two")),
        ("a.py:3: error: One\ntwo \n[misc]\n    x\n    ^", ("a.py", 3, None, "error", "misc", "One two")),
        ("would reformat a.py\nOh no!", ("a.py", None, None, None, None, "This file would be reformatted.")),
        ("a.rb:3:4: C: [Correctable] Style/X: Use y.", ("a.rb", 3, 4, "info", "Style/X", "Use y.")),
        ("[ERROR] src/A.java:[3,4] no symbol", ("src/A.java", 3, 4, "error", None, "no symbol")),
        ("error[E0425]: no `y`\n --> a.rs:3:4", ("a.rs", 3, 4, "error", "E0425", "no `y`")),
        ("a.rs:3:4: error: no std::error::Error", ("a.rs", 3, 4, "error", None, "no std::error::Error")),
        ('a.sh:3:4: no\n3 | echo "::error file=b::c"', ("a.sh", 3, 4, None, None, "no")),
        ("a.c:3:4: error: x\na.c:9:1: note: declared here", ("a.c", 3, 4, "error", None, "x")),
        (
            "F::error file=a%2Cb.py,line=3::one%0Atwo %250A",
            ("a,b.py", 3, None, "error", None, "one\ntwo %0A"),
        ),
        (
            "::warning file=c.yml,line=3::3:4 [truthy] truthy x",
            ("c.yml", 3, None, "warning", "truthy", "truthy x"),
        ),
        (
            '{"message":"m","location":{"path":"a.go","range":{"start":{"line":3}}},"severity":1}',
            ("a.go", 3, None, "error", None, "m"),
        ),
    ],
)
def test_one_finding(line, expected, read):
    (f,) = read(line + "\n").findings
    assert (f.path, f.line, f.column, f.severity, f.rule, f.message) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\n",
        "[]",
        "0 issues.\n",
        "All checks passed!\n",
        "Success: no issues found in 3 source files\n",
        "0 errors, 0 warnings, 0 informations\n",
        "Found 2 errors (2 fixed, 0 remaining).\n",
        "Inspecting 2 files\n..\n\n2 files inspected, no offenses detected\n",
        "===== 3 passed, 1 warning in 0.02s =====\n",
        "::group::a.yml\n::endgroup::\n::notice::Done\n",
        '{"source": {"name": "lint"}}',
        "<testsuites></testsuites>",
        sarif({"level": "none", "message": {"text": "m"}}),
        '<testsuite name="bandit" tests="0"/>',
        '<checkstyle><file name="a"><error severity="ignore"/></file></checkstyle>',
    ],
)
def test_clean(text, read):
    assert read(text).findings == ()


@pytest.mark.parametrize(
    "text",
    [
        "Checking 12 files\n",
        'a.c:1:1: no\n"b.c",8  Warning[Pe177]: no\n',
        "a.c:1:1: no\n10:00:00 LINK : fatal error LNK1104: cannot open\n",
        "0 errors, 2 warnings\n",
        "Checked 6 files in 9ms. No fixes applied.\nFound 8 warnings.\n",
        "a.js:1:1: no\nFound 1 error.\nFound 8 warnings.\n",
        "Makefile:3: *** missing separator.  Stop.\n",
        "Checking formatting...\n[warn] a.js\n",
        "[warn] a.js\n[warn] Code style issues found in 2 files.\n",
        "error: no such option\nAll checks passed!\n",
        "12:30:45 cannot connect\n2027-01-02 10:27:12 retrying\nlocalhost:8080: refused\n",
        "could not parse config.yml:3:1: bad indent\n",
        "/usr/lib/x.py:3: DeprecationWarning: old\nno such option\n",
        "TypeError: x\n    at f (/app/a.js:3:4)\n    at /app/b.js:5:6\n",
        'a.py:1:1: E501 long\nTraceback (most recent call last):\n  File "x", line 1\nKeyError: 1\n',
        "a.py:1:1: E501 long\nKilled\n",
        "a.py:1:1: E501 long\nFound 3 errors.\n",
        "a.py:3: error: bad  [syntax]\nFound 1 error in 1 file (errors prevented further checking)\n",
        "--- a.py\n+++ a.py\n@@ -1 +1 @@\n-a\n+b\nerror: cannot format b.py: bad input\n",
        '{"matches": [{"id": 1}], "source": {"type": "directory", "target": "."}}',
        '{"matches": [], "source": {"name": "image"}}',
        '{"source": {}}',
        '{"valid": false, "diagnostics": []}',
        '{"diagnostics": [{"message": "m", "filename": "a.js"}]}',
        '{"diagnostics": null, "errors": ["boom"]}',
        '{"message": "m", "location": {"row": 3}, "filename": "a.py"}',
        '{"runs": [{"id": 1, "results": []}]}',
        '[{"description": "d", "location": {"file": "a"}}]',
        "<testsuites/>",
        "::error file=a.py,line=1::one\n::error file=a.py,li",
        '{"message":"m","location":{"path":"a"}}\n{"message":"m","loc',
        '{"error": "rate limited"}',
        '{"message": "Not Found"}',
        "{}",
        '[{"filePath": "a.js"}]',
        '{"runs": []}',
        '{"runs": [{"tool": {"driver": {"name": "x"}}}]}',
        sarif(invocations=[{"executionSuccessful": False}]),
        sarif(
            invocations=[{"executionSuccessful": True, "toolExecutionNotifications": [{"level": "error"}]}]
        ),
        sarif(
            {"message": {"text": "m"}, "locations": at("a", uriBaseId="A")},
            originalUriBaseIds={"A": {"uri": "x/", "uriBaseId": "A"}},
        ),
        "<html><body>502 Bad Gateway</body></html>",
        '<testsuites name="jest tests" tests="0"/>',
        '<testsuite errors="1"><testcase name="a"/></testsuite>',
        '<testsuite><testcase name="a"><error message="collection failure"/></testcase></testsuite>',
        '<checkstyle><file name="a"><exception>boom</exception></file></checkstyle>',
        '<!DOCTYPE checkstyle [<!ENTITY a "b">]><checkstyle>&a;</checkstyle>',
        '<?xml version="1.0" encoding="nope"?><checkstyle/>',
    ],
)
def test_refused(text, read):
    with pytest.raises(InputError):
        read(text)


def test_a_linter_beside_a_formatter_keeps_its_findings(read):
    diff = "--- b.py\n+++ b.py\n@@ -1,2 +1,2 @@\n x.py:9:9: E100 quoted\n-a\n+b\n"
    report = read(f"a.py:1:1: E501 long\n{diff}c.py:3:1: E501 long\n")
    assert brief(report) == "b.py:2: a.py:1:E501 c.py:3:E501"


def test_rustfmts_fixes_add_no_blank_line_for_a_missing_line_break(read):
    report = read("Diff in n.rs:1:\n-fn a(){\n-}\n+fn a() {}\n fn b() {}\n+\n")
    assert [[edit.text for edit in f.edits] for f in report.findings] == [["fn a() {}\n"], []]


def test_a_tools_own_json_is_not_blamed_on_another_format(read):
    with pytest.raises(InputError, match="in no known format"):
        read('[{"filePath": "a.js", "problems": []}]')


def test_an_empty_file_is_clean_only_in_a_line_format(read):
    for options in ({"name": "a.sarif"}, {"name": "a.XML"}, {"format": "sarif"}):
        with pytest.raises(InputError, match="is empty"):
            read("", **options)
    assert read("", "a.json", format="rdjsonl").findings == ()


def test_sarif_results_resolve_against_the_run(read):
    rule = {
        "id": "R1",
        "helpUri": "https://example.com/R1",
        "defaultConfiguration": {"level": "error"},
        "messageStrings": {"m": {"text": "{{{0}}} is set [here](1)"}},
    }
    text = {"message": {"text": "m"}}
    report = read(
        sarif(
            {
                "ruleIndex": 0,
                "message": {"id": "m", "arguments": ["x"]},
                "locations": at("a%20b.c", uriBaseId="S"),
            },
            {**text, "kind": "pass"},
            {**text, "baselineState": "absent"},
            {**text, "suppressions": [{"kind": "inSource"}]},
            {**text, "suppressions": [{"status": "rejected"}], "locations": at("https://example.com/")},
            tool={"driver": {"name": "lint", "rules": [rule]}},
            originalUriBaseIds={"S": {"uri": "src/", "uriBaseId": "ROOT"}},
        )
    )
    assert [(f.rule, f.path, f.severity, f.message, f.rule_url) for f in report.findings] == [
        ("R1", "src/a b.c", "error", "{x} is set here", "https://example.com/R1"),
        (None, None, "warning", "m", None),
    ]


def test_a_failed_test_reads_the_same_in_every_run(read):
    report = """<testsuite><testcase classname="tests.test_a.TestA" name="test_b">
    <failure message="assert &lt;A at {}&gt;">lib/x.py:3: in f\ntests/test_a.py:9: AssertionError</failure>
    </testcase></testsuite>"""
    first = read(report.format("0x7f3a12345678"))
    assert first == read(report.format("0x7f9b87654321"))
    assert brief(first) == "tests/test_a.py:9:"


@pytest.mark.parametrize(
    "text", ['{"runs":[],"x":' + "[" * 5_000_000, "<checkstyle>" + "<a>" * 200], ids=["json", "xml"]
)
def test_deep_nesting_is_refused(text, read):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert refusal.value.code == "report_too_large"


def test_size_and_count_are_limited(tmp_path, read, monkeypatch):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(parsed.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 512 MiB"):
        read_reports(["huge"])
    monkeypatch.setattr(parsed, "MAX_FINDINGS", 2)
    with pytest.raises(InputError, match="more than 2 findings"):
        read("a.c:1:1: x\n" * 3)


@pytest.mark.parametrize(
    ("name", "body", "place"),
    [
        ("src/a.py:3:7", "", ("src/a.py", 3)),
        ("E501 src/a.py:3", "", ("src/a.py", 3)),
        ("no-var (src/a.js:3:7)", "", ("src/a.js", 3)),
        ("src/a.py", "", ("src/a.py", None)),
        ("tests/a.py::test_b", "", ("tests/a.py", None)),
        ("testJoin", "Tests/A.swift:23", ("Tests/A.swift", 23)),
        ("reads config.yml", "", (None, None)),
        ("/users", "", (None, None)),
        ("connects to example.com:443", "", (None, None)),
    ],
)
def test_a_junit_case_may_hold_its_place_in_its_name(name, body, place, read):
    case = f'<testcase name="{name}"><failure message="no">{body}</failure></testcase>'
    (f,) = read(f"<testsuite>{case}</testsuite>").findings
    assert (f.path, f.line) == place
    assert ":3" not in f.message


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("brakeman", "a.rb\t3\tRedirect\tGeneral\tno\tHigh", (3, None, "Redirect", "no")),
        ("brakeman", "a.rb    3    no", (3, None, None, "no")),
        ("dotenv-linter", ".env:3 LowercaseKey: no", (3, None, "LowercaseKey", "no")),
        ("fasterer", "a.rb:3 no\n\n1 file inspected, 1 offense detected", (3, None, None, "no")),
        ("flake8", "a.py:3:1: E501 no", (3, "error", "E501", "no")),
        ("puppet-lint", "a.pp - WARNING: no on line 3 (check: tabs)", (3, "warning", "tabs", "no")),
        ("pydocstyle", "a.py:3 in public function `f`:\n        D103: no", (3, None, "D103", "no")),
        ("rubocop", "a.rb:3:1: W: no", (3, "warning", None, "W: no")),
        ("sbt-scalastyle", "[error] A.scala: no", (None, "error", None, "no")),
        ("scalastyle", "warning file=A.scala message=no line=3 column=1", (3, "warning", None, "no")),
        ("eslint", '[{"filePath":"a","messages":[{"message":"no","line":3}]}]', (3, None, None, "no")),
    ],
)
def test_a_tools_name_as_the_format(name, text, expected, read):
    (f,) = read(text + "\n", format=name).findings
    assert (f.line, f.severity, f.rule, f.message) == expected


MODULE = "************* Module a\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ℹ a.js:2:2: lint/style/x: Bad", ("a.js", 2, "info", "lint/style/x", "Bad")),
        ("- a.js:3:1: error: Bad", ("a.js", 3, "error", None, "Bad")),
        ("* a.js:3:1: error: Bad", ("a.js", 3, "error", None, "Bad")),
        ("#8 1.23 src/a.c:1:1: warning: Bad", ("src/a.c", 1, "warning", None, "Bad")),
        ("a.c:7:   inlined from here\na.c:4:2: error: Bad", ("a.c", 4, "error", None, "Bad")),
        ("a.c:6: warning: Bad\na.c:6: warning:   in call to 'f'", ("a.c", 6, "warning", None, "Bad")),
        ("\terror[E0308]: Bad\n\t --> a.rs:7:5", ("a.rs", 7, "error", "E0308", "Bad")),
        ("a.cs(12): warning : CA1801 : Bad", ("a.cs", 12, "warning", "CA1801", "Bad")),
        ("a.xml:20:5-24:19 Warning:\n\tBad", ("a.xml", 20, "warning", None, "Bad")),
        ("a.go:::warning: Bad (vet)", ("a.go", None, "warning", "vet", "Bad")),
        (f"{MODULE}E:  3, 0:Cart.add: Bad", ("a.py", 3, "error", None, "Cart.add: Bad")),
        (f"{MODULE}C:  1: Bad", ("a.py", 1, "info", None, "Bad")),
        (f"{MODULE}W0612: 12,4: Bad", ("a.py", 12, "warning", "W0612", "Bad")),
        ("Parse error: Bad in my app/a.php on line 3", ("my app/a.php", 3, "error", None, "Bad")),
        ("a.cc:3:  Bad  [build/include_order] [4]", ("a.cc", 3, None, "build/include_order", "Bad")),
        ("a.rb:3:81: Too long. [83/80]", ("a.rb", 3, None, None, "Too long. [83/80]")),
        ("a.md:2:7 - Unknown word (teh)", ("a.md", 2, None, None, "Unknown word (teh)")),
        (
            "a.md:2:7 - Unknown word (teh) fix: (the)",
            ("a.md", 2, None, None, "Unknown word (teh) fix: (the)"),
        ),
        ("a.yml:3: fqcn[action-core]: Bad (warning)", ("a.yml", 3, "warning", "fqcn[action-core]", "Bad")),
        ("a.yml:3:1: name[play][/]: Bad", ("a.yml", 3, None, "name[play]", "Bad")),
        ("a.yml:3: no-handler: Bad (warning)", ("a.yml", 3, "warning", "no-handler", "Bad")),
        ("a.yml:3: Bad (warning)", ("a.yml", 3, "warning", None, "Bad")),
        ("a.py:2:8: error[bad-import] Bad", ("a.py", 2, "error", "bad-import", "Bad")),
        ("ERROR a.py:14:20-27: Bad [bad-name]", ("a.py", 14, "error", "bad-name", "Bad")),
        (" WARN a.py:14:20-27: Bad [bad-name]", ("a.py", 14, "warning", "bad-name", "Bad")),
        ("ERROR Bad: very [bad-name]\n --> a.py:14:20", ("a.py", 14, "error", "bad-name", "Bad: very")),
        (" WARN Bad [bad-name]\n --> a.py:14:20", ("a.py", 14, "warning", "bad-name", "Bad")),
        ("a.py:12:8 [FURB108]: Bad", ("a.py", 12, None, "FURB108", "Bad")),
        ("t.yaml:5:7:5:11:E3002:Bad", ("t.yaml", 5, "error", "E3002", "Bad")),
        ("pyproject.toml: DEP002 Bad", ("pyproject.toml", None, None, "DEP002", "Bad")),
        ("a.rst:2: (INFO/1) Bad", ("a.rst", 2, "info", None, "Bad")),
        ("a.rst:2: (SEVERE/4) Bad", ("a.rst", 2, "error", None, "Bad")),
        ("a.scss(4,1): warning no-ids : Bad", ("a.scss", 4, "warning", "no-ids", "Bad")),
        ("nofile:0:0: information: Bad [checkers]", (None, None, "info", "checkers", "Bad")),
        ("::warning title=SQLFluff,file=q.sql,line=1::LT09: Bad", ("q.sql", 1, "warning", "LT09", "Bad")),
        ("ld.lld-15: error: Bad", (None, None, "error", None, "Bad")),
        ("a.pas(45): Hint warning H2164: Bad", ("a.pas", 45, "warning", "H2164", "Bad")),
        ("<!--\n made by flake8\n-->\na.py:7: [F401] Bad", ("a.py", 7, None, "F401", "Bad")),
        ("ld.lld: warning: Bad", (None, None, "warning", None, "Bad")),
        ("a.obj : error LNK2001: Bad", (None, None, "error", "LNK2001", "a.obj: Bad")),
        (
            "a.f90:4:5:\n\n    4 |  if (x == 1.0) stop\n      |     1\nWarning: Bad at (1) [-Wcompare-reals]",
            ("a.f90", 4, "warning", "-Wcompare-reals", "Bad at (1)"),
        ),
        ("a.h:8:\n    Included at a.f:4:\n\nf(x)\n 1\nError: At (1)", ("a.h", 8, "error", None, "At (1)")),
        ("a.f:8.2-6:\n\ncall f(x)\n 1\nError: Bad at (1)", ("a.f", 8, "error", None, "Bad at (1)")),
        (
            "WARNING  /lib/a.py:18 DeprecationWarning Old\na.yml:3: no-handler: Bad",
            ("a.yml", 3, None, "no-handler", "Bad"),
        ),
        ("error: Bad [clang-diagnostic-error]", (None, None, "error", "clang-diagnostic-error", "Bad")),
        (
            '<testsuite><testcase name="E1"><failure message="Bad (a.yaml:14)"/></testcase></testsuite>',
            ("a.yaml", 14, "error", None, "E1 failed: Bad (a.yaml:14)"),
        ),
        (
            '<testsuite><testcase name="E1"><failure>Bad at a.yaml:14</failure></testcase></testsuite>',
            ("a.yaml", 14, "error", None, "E1 failed: Bad at a.yaml:14"),
        ),
    ],
)
def test_a_form_that_is_easy_to_misread(text, expected, read):
    assert [(f.path, f.line, f.severity, f.rule, f.message) for f in read(text).findings] == [expected]


@pytest.mark.parametrize("patterns", [(), ("%f:%l:%c: %t%n: %m",)])
@pytest.mark.parametrize(
    "quote",
    [
        "    x = 1\n    y = 2 (duplicate-code)",
        'EXAMPLE = """\nb.py:3:1: E1: bad\nUsage: b\n""" (duplicate-code)',
        "    x = 1\n    y = 2",  # A message template may leave the rule's name out.
    ],
)
def test_the_code_that_pylint_quotes_as_duplicate_is_not_read(quote, patterns, read):
    duplicate = f"a.py:1:0: R0801: Similar lines in 2 files\n==shop.a:[7:14]\n==shop.b:[1:8]\n{quote}\n"
    text = f"{MODULE}{duplicate}a.py:9:0: W0611: Unused (unused-import)\n{duplicate}"
    assert [(f.path, f.line) for f in read(text, patterns=patterns).findings] == [
        ("a.py", 1),
        ("a.py", 9),
        ("a.py", 1),
    ]


def test_mypys_name_reads_a_note_that_stands_alone(read):
    lines = (
        "a.py:1:5: error: Bad  [call-arg]",
        "a.py:1:5: note: See the manual",
        'b.py:7: note: "f" defined here',
        'a.py:9: note: Revealed type is "int"',
        "a.py:12: note: Not checked  [annotation-unchecked]",
    )
    found = read("\n".join(lines), format="mypy").findings
    assert sorted((f.line, f.severity) for f in found) == [(1, "error"), (9, "info"), (12, "info")]


def test_an_error_on_no_line_is_not_dropped_beside_other_findings(read):
    with pytest.raises(InputError, match="could not be read"):
        read("a.go:2::warning: Bad\nb.go:::error: Failed")


def test_a_run_that_skipped_every_test_is_doubtful(read):
    skipped, passed = '<testcase name="a"><skipped/></testcase>', '<testcase name="b"/>'
    runs = [read(f"<testsuite>{cases}</testsuite>").runs[0] for cases in (skipped, skipped + passed)]
    assert [run.doubt for run in runs] == ["skipped every test", None]


@pytest.mark.parametrize("base", ["urn:scan", "%SRCROOT%/", "empty:"])
def test_sarif_that_names_no_tool_and_no_real_base(base, read):
    place = {"physicalLocation": {"artifactLocation": {"uri": "src/a.py", "uriBaseId": "ROOT"}}}
    results = [{"message": {"text": "Bad"}, "locations": [place]}]
    report = read(json.dumps({"runs": [{"originalUriBaseIds": {"ROOT": {"uri": base}}, "results": results}]}))
    assert [(f.source, f.path) for f in report.findings] == [("report", "src/a.py")]
    with pytest.raises(InputError, match="neither a tool nor a result"):
        read('{"runs": [{"results": []}]}')


@pytest.mark.parametrize(
    "said",
    [
        "Invalid `# noqa` directive on app/b.py:163: expected a comma-separated list of codes",
        "Invalid `# ruff: noqa` directive at b.py:1: expected `:`",
        "Invalid rule code provided to `# noqa` at b.py:1: X1",
        "Missing or joined rule code(s) at b.py:1: F401F841",
    ],
)
@pytest.mark.parametrize(("printed", "count"), [("All checks passed!", 0), ("a.py:1:1: F401 Unused", 1)])
def test_ruffs_remarks_on_noqa_comments_fail_nothing(said, printed, count):
    Path("out").write_text(f"{printed}\n")
    Path("err").write_text(f"warning: {said}\n")
    (report,) = read_reports(commands=["ruff=cat out; cat err >&2"])
    assert len(report.findings) == count


def test_a_path_with_a_quote_is_not_dropped_in_silence(read):
    with pytest.raises(InputError, match="could not be read"):
        read('./a.py:1:1: F401 Unused\n./q"t.py:2:1: F401 Unused')
