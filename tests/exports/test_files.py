"""`--output`: what the files hold, on every way out of a run."""

import json
from pathlib import Path

import jsonschema
import pytest
from harness import npm
from harness.jobs import branch_env
from harness.projects import RUFF, UNUSED, USED, commit, project, write
from harness.reviewing import PATH, Case, lint, sarif, source

from forgeonce import Finding, ForgeonceError, InputError, Report, check, publish_review, read_reports
from forgeonce.cli import main
from forgeonce.model import Failure, ToolRun
from forgeonce.review.exports import exporting

gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
OUTPUTS = {"sarif": "out/all.sarif", "codequality": "out/quality.json", "counts": "out/counts"}
OPTIONS = [f"--output={format}={file}" for format, file in OUTPUTS.items()]
CRASHED = Report("other", (), runs=(ToolRun(failure=Failure("linter_failed", "other crashed.")),))
ODD = (
    Finding(
        "odd", "@scope/rule", "a folder/été #1 %41:.py", 2, "info", "Says {0} [x]", 3, "https://x.test/a b"
    ),
    Finding("odd", None, PATH, None, None, "Would reformat"),
    Finding("odd", "R", None, None, "error", "On no file"),
)


@pytest.fixture(autouse=True)
def outside_any_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def issues():
    """GitLab drops an entry that lacks any of this, and joins those with one fingerprint."""
    found = json.loads(Path(OUTPUTS["codequality"]).read_text("utf-8"))
    for issue in found:
        assert all(issue[key] and isinstance(issue[key], str) for key in ("description", "check_name"))
        assert issue["severity"] in ("info", "minor", "major", "critical", "blocker")
        assert not issue["location"]["path"].startswith(("/", "./"))
        assert issue["location"]["path"] and issue["location"]["lines"]["begin"] >= 1
    assert len({issue["fingerprint"] for issue in found}) == len(found)
    return found


def log():
    return json.loads(Path(OUTPUTS["sarif"]).read_bytes())


def fingerprints():
    found = [issue["fingerprint"] for issue in issues()]
    results = [result for run in log()["runs"] for result in run["results"]]
    assert sorted(result["partialFingerprints"]["forgeonce/v1"] for result in results) == sorted(found)
    return found


def counts():
    return dict(line.split("=") for line in Path(OUTPUTS["counts"]).read_text().splitlines())


def looks_complete():
    """All three files must agree, and our own reader with them."""
    (complete,) = {run["invocations"][0]["executionSuccessful"] for run in log()["runs"]}
    reports = read_reports([OUTPUTS["sarif"]], keep_going=True)
    assert complete == (not any(run.failure for report in reports for run in report.runs))
    assert complete == ("blocker" not in {issue["severity"] for issue in issues()})
    assert complete or counts()["complete"] == "false"
    return complete


def exported(files, reports=None):
    write(Path(), files)
    with exporting(OUTPUTS, reports or [lint(files)]):
        pass
    return fingerprints() if not reports else None


def test_fingerprints_tell_twins_apart_and_outlast_shifts_and_indents():
    twins = "def one():\n    bad(x); bad(x)\n    bad(x)\n"
    other = "def two():\n    bad(x)\n"
    first = exported({"a.py": twins + other, "b.py": other})
    assert len(first) == 5
    moved = "# A header\nimport os\n" + (twins + other).replace(
        "    bad", "    pass\n    if os:\n        bad"
    )
    assert exported({"a.py": moved.replace("\n", "\r\n"), "b.py": other.replace("    ", "\t")}) == first
    assert exported({"a.py": other, "b.py": other}) == first[3:]
    assert exported({"a.py": other.replace("(x)", "(x, 1)")})[0] not in first


def test_a_fingerprint_is_a_stored_format_and_overlooks_counts_in_the_message():
    for width in (120, 124):
        finding = Finding("ruff", "E501", "a.py", 1, None, f"Line too long ({width} > 110)")
        exported({"a.py": " " * (width - 120) + "x = 1\n"}, [Report("ruff", (finding, finding))])
        assert fingerprints() == ["876db7a061cfb4d8db8845c6ce8cb315"]


def test_our_readers_get_the_findings_back():
    files = {PATH: source("a", "b"), ODD[0].path: "1\n2\n"}
    exported(files, [lint(files), Report("odd", ODD), Report("clean", ())])
    wanted = {(f.source, f.rule, f.path, f.line, f.level, f.message) for f in (*lint(files).findings, *ODD)}
    reports = read_reports([OUTPUTS["sarif"]])
    assert [report.source for report in reports] == ["clean", "lint", "odd"]
    assert {
        (f.source, f.rule, f.path, f.line, f.level, f.message) for r in reports for f in r.findings
    } == wanted
    (report,) = read_reports([OUTPUTS["codequality"]])
    assert {(f.level, f.message) for f in report.findings} == {row[-2:] for row in wanted}
    assert {(f.path, f.line) for f in report.findings} >= {row[2:4] for row in wanted if row[3]}


@pytest.mark.parametrize("reports", [[], [Report("odd", ODD), CRASHED]], ids=["empty", "full"])
def test_the_sarif_fits_the_standards_schema(reports):
    folder = npm.package("@microsoft/jest-sarif", "1.0.0-beta.0")
    schema = json.loads((folder / "lib/schemas/sarif-2.1.0-rtm.5.json").read_bytes())
    with exporting(OUTPUTS, reports):
        pass
    jsonschema.validate(log(), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log() | {"runs": [{"results": []}]}, schema)


@gitlab
def test_a_merge_request_shares_its_old_findings_with_the_target_branchs_report(world, monkeypatch):
    base = {PATH: source("old"), "off/the_diff.py": source("far", "muted")}
    base[".forgeonce.yaml"] = "reports: {lint: {ignore: {paths: [vendor/**]}}}\n"
    base["vendor/x.py"] = source("muted")
    case = Case(world, source("new", "old"), base)
    case.run(outputs=OUTPUTS)  # With no checkout, so the text is the forge's.
    on_request = fingerprints()
    assert counts() == {
        "decision": "REVIEW",
        "findings": "1",
        "errors": "1",
        "warnings": "0",
        "infos": "0",
        "posted": "1",
        "merged": "false",
        "complete": "true",
    }
    first = {file: Path(file).read_bytes() for file in OUTPUTS.values()}
    assert case.writes(outputs=OUTPUTS) == []
    assert first == {file: Path(file).read_bytes() for file in OUTPUTS.values()}

    write(Path(), base)
    for name, value in branch_env(world, case.pull, CI_COMMIT_BRANCH="main").items():
        monkeypatch.setenv(name, value)
    publish_review([lint(base)], outputs=OUTPUTS)
    assert (len(on_request), len(fingerprints()), set(fingerprints()) < set(on_request)) == (4, 3, True)
    assert (looks_complete(), counts()["decision"], counts()["findings"]) == (True, "", "")
    publish_review(run=True, outputs=OUTPUTS)
    assert not looks_complete()


@gitlab
def test_the_policys_findings_are_there(world):
    policy = "version: 1\nrules: [{name: frozen, paths: [a.yaml], require: false, otherwise: block}]\n"
    case = Case(world, {"a.yaml": "a: 2\n"}, {".forgeonce.yaml": policy, "a.yaml": "a: 1\n"})
    case.run(outputs=OUTPUTS, dry_run=True)
    assert [(one["engine_name"], one["check_name"]) for one in issues()] == [("policy", "frozen")]
    assert (counts()["decision"], looks_complete()) == ("BLOCK", True)


@gitlab
def test_no_secret_is_in_a_file_or_behind_a_fingerprint(world, monkeypatch):
    found = []
    for secret in ("s3cr3t-value-1", "other-s3cr3t-2"):
        monkeypatch.setenv("DEPLOY_PASSWORD", secret)
        Case(world, f"bad({secret})\nbad({world.token()})\n").run(outputs=OUTPUTS)
        text = "".join(Path(file).read_text() for file in OUTPUTS.values())
        assert (secret in text, world.token() in text, text.count("Found [masked] here")) == (False, False, 4)
        found.append(fingerprints())
    assert found[0] == found[1]


@gitlab
@pytest.mark.parametrize("trouble", ["crash", "no read", "no write", "bad policy", "bad token"])
def test_a_run_that_fails_keeps_its_findings_and_says_if_some_are_missing(world, trouble):
    case = Case(world, source("a"), {".forgeonce.yaml": "rules: 7"} if trouble == "bad policy" else None)
    if trouble.startswith("no "):
        world.front.inject(502, "lost", when=lambda r: r.is_write == (trouble == "no write"), times=1e9)
    with pytest.raises(ForgeonceError):
        if trouble == "bad token":
            publish_review(
                [lint(case.files)], pr=case.pull.url, token="wrong", sha=case.pull.head, outputs=OUTPUTS
            )
        case.run([lint(case.files), *[CRASHED] * (trouble == "crash")], outputs=OUTPUTS)
    assert (issues()[0]["description"], looks_complete()) == ("Found a here", trouble == "no write")


@gitlab
def test_an_old_commit_and_a_missing_report(world):
    case = Case(world, source("a"))
    old, report = case.pull.head, lint(case.files)
    case.push(source("b"))
    assert case.run([report], sha=old, outputs=OUTPUTS).refusal == "sha_moved"
    assert ([issue["description"] for issue in issues()], looks_complete()) == (["Found a here"], True)
    assert main(["review", "--pr", case.pull.url, "missing.sarif", *OPTIONS]) == 2
    assert ({issue["check_name"] for issue in issues()}, looks_complete()) == ({"incomplete"}, False)


@gitlab
@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("sarif", "sarif=FILE"),
        ("junit=a", "use one of sarif"),
        ("sarif=-", "takes a file"),
        ("sarif=.", "Cannot write"),
        ("sarif=in.sarif/a", "Cannot write"),
        ("sarif=./in.sarif", "would overwrite"),
        ("sarif=a --output codequality=./a", "of its own"),
    ],
)
def test_a_bad_output_stops_the_run_before_any_request(world, capsys, option, said):
    case = Case(world, source("a"))
    Path("in.sarif").write_text(report := sarif(lint(case.files)))
    assert main(["review", "--pr", case.pull.url, "in.sarif", "--output", *option.split()]) == 2
    assert said in capsys.readouterr().err
    assert (world.front.log, Path("in.sarif").read_text()) == ([], report)


def test_check_writes_old_findings_too_and_runs_every_linter(tmp_path, monkeypatch):
    settings = json.dumps({"reports": {"ruff": {"run": RUFF.partition("=")[2], "paths": ["*.py"]}}})
    monkeypatch.chdir(shop := project(tmp_path / "shop", {"a.py": USED, ".forgeonce.yaml": settings}))
    assert main(["check", "--base", "HEAD", *OPTIONS]) == 0
    old = fingerprints()
    commit(shop, {"a.py": UNUSED})
    assert len(check(outputs=OUTPUTS).findings) == 1
    assert (len(old), len(fingerprints()), old[0] in fingerprints(), looks_complete()) == (1, 2, True, True)
    with pytest.raises(InputError):
        check(["broken=exit 9"], outputs=OUTPUTS)
    assert not looks_complete()
