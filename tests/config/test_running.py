"""`review` and `check` under a configuration, with the real ruff."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness.reviewing import QUICK, Case, is_closed, lint, source
from harness.runners import check_out, commit
from harness.served import Served
from harness.simulator import git
from msgspec.structs import replace

from forgeonce import InputError, check, publish_review, read_reports
from forgeonce.cli import main

SETTINGS = ".forgeonce.yaml"
RUFF = {
    "run": "ruff check --isolated --no-cache --select F,E5,COM --output-format sarif",
    "paths": ["**/*.py"],
    "ignore": {"paths": ["vendor/**"], "rules": ["COM*"]},
    "severity": {"E5*": "info"},
}
NOISY = f"import os\nx = [\n    1\n]\ny = '{'a ' * 50}'\n"
gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


def settings(**reports):
    return json.dumps({"reports": reports})


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("FORGEONCE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def job(world, tmp_path, monkeypatch):
    """One `review --run`, in a new clone."""

    def run(pull, reports=(), **options):
        folder = tmp_path / f"clone-{len(list(tmp_path.iterdir()))}"
        check_out(world, pull, folder)
        monkeypatch.chdir(folder)
        return publish_review(reports, pr=pull.url, token=world.token(), limits=QUICK, run=True, **options)

    return run


def found(receipt):
    return sorted((one.path, one.rule, one.severity) for one in receipt.findings)


def threads(pull):
    return [comment for comment in pull.comments() if '"finding-thread"' in comment.body]


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_request_is_linted_by_the_targets_file_until_it_is_reverted(world, job):
    base = {SETTINGS: settings(ruff=RUFF), "old.py": "import sys\n"}
    pull = world.open(base, {SETTINGS: settings(), "app.py": NOISY, "vendor/lib.py": NOISY})
    receipt = job(pull, fail_on="warning")
    assert found(receipt) == [("app.py", "E501", "info"), ("app.py", "F401", "error")]
    assert (receipt.gate_failed, len(threads(pull))) == (True, 2)
    assert not any("REVIEW" in comment.body for comment in pull.comments())
    assert job(pull).operations == ()

    pull.push({"app.py": None, "vendor/lib.py": None})
    assert not job(pull, fail_on="info").gate_failed
    assert list(map(is_closed, threads(pull))) == [True, True]
    assert job(pull).operations == ()


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_repository_cannot_escape_its_organisations_linter(world, job):
    central = world.open({"all.yaml": settings(ruff=RUFF | {"effects": {"error": "block"}})}, {"a": "a\n"})
    own = settings(ruff={"run": "true", "paths": ["never"], "ignore": {"rules": ["F*"]}})
    pull = world.open({SETTINGS: own}, {"app.py": "import os\n"})
    clean = replace(lint({}), source="ruff")
    receipt = job(pull, [clean], policy_from=f"{central.repo}:all.yaml@main")
    assert (receipt.decision, found(receipt)) == ("BLOCK", [("app.py", "F401", "error")])
    assert any("cannot set its run, paths, ignore" in warning for warning in receipt.warnings)


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_only_needed_linters_run_and_only_when_asked(world, job):
    entries = {
        "python": {"run": "touch python", "paths": ["**/*.py"], "effects": {"error": "block"}},
        "docs": {"run": "touch docs; echo All checks passed!", "paths": ["*.md"]},
    }
    pull = world.open({SETTINGS: settings(**entries)}, {"README.md": "Text\n"})
    receipt = job(pull)
    assert (Path("docs").exists(), Path("python").exists()) == (True, False)
    assert "set_status" in [operation.action for operation in receipt.operations]
    assert not any("was not given" in comment.body for comment in pull.comments())
    Path("docs").unlink()
    publish_review([lint({})], pr=pull.url, token=world.token())
    assert not Path("docs").exists()


@gitlab
def test_crashed_and_absent_linters_are_told(world, job):
    with pytest.raises(InputError, match="The command for lint"):
        job(world.open({SETTINGS: settings(lint={"run": "no-such-linter"})}, {"a.py": "1\n"}))
    [warning] = job(world.open({"a.py": "1\n"}, {SETTINGS: settings(lint={"run": "false"})})).warnings
    assert warning.startswith("No linter was run")


@gitlab
def test_muted_threads_close_as_muted_and_fail_no_gate(world):
    case = Case(world, source("a"))
    case.run()
    case.pull.push_target({SETTINGS: settings(lint={"ignore": {"rules": ["B*"]}})})
    assert not case.run(fail_on="info").gate_failed
    [thread] = case.threads()
    assert (is_closed(thread), "Muted" in thread.body, "Fixed" in thread.body) == (True, True, False)
    assert case.writes() == []
    case.pull.mr.state = "closed"
    assert not case.run(fail_on="info").gate_failed


@gitlab
def test_saved_reports_and_baselines_are_read_as_configured(world):
    own = {"efm": "%f|%l|%m", "root": "shop", "default_severity": "error"}
    base = {SETTINGS: settings(own=own), "shop/a.py": "old\n"}
    case = Case(world, {"shop/a.py": "old\nnew\n"}, base)
    Path("head.txt").write_text("a.py|1|Found old here\na.py|2|Found new here\n")
    Path("base.txt").write_text("a.py|1|Found old here\n")
    reports = read_reports(["own=head.txt"], baselines=["own=base.txt"], keep_going=True)
    receipt = case.run(reports, filter="new")
    assert (found(receipt), case.open_names()) == ([("shop/a.py", None, "error")], ["new"])


@pytest.fixture
def project(tmp_path, monkeypatch):
    docs = {"run": "touch docs", "paths": ["*.md"]}
    commit(
        folder := tmp_path / "project", {SETTINGS: settings(ruff=RUFF, docs=docs), "old.py": "import sys\n"}
    )
    (folder / "vendor").mkdir()
    for name in ("app.py", "vendor/lib.py"):
        (folder / name).write_text(NOISY)
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("folder", [".", "docs.d"])
def test_a_check_runs_the_work_trees_linters_from_any_folder(project, monkeypatch, folder):
    (project / "docs.d").mkdir()
    (project / "docs.d/a.txt").touch()
    git(project, "add", "docs.d")
    git(project, "commit", "--quiet", "--message=Add a folder")
    monkeypatch.chdir(folder)
    checked = check()
    assert found(checked) == [("app.py", "E501", "info"), ("app.py", "F401", "error")]
    assert (checked.old, checked.warnings, (project / "docs").exists()) == (1, (), False)


def test_the_command_works_in_a_folder_that_the_base_lacks(project, monkeypatch, capsys):
    monkeypatch.chdir("vendor")
    assert main(["check"]) == 1
    assert capsys.readouterr().err.startswith("2 new findings")


def test_a_check_obeys_the_organisation_and_mutes_named_commands(project, tmp_path):
    assert [one.rule for one in check(["ruff=ruff check --no-cache --select F,COM"]).findings] == ["F401"]
    (tmp_path / "all.yaml").write_text(settings(ruff={"run": "ruff check --no-cache --select COM app.py"}))
    assert [one.rule for one in check(policy_from=tmp_path / "all.yaml").findings] == ["COM812"]


def test_a_hook_leaves_untracked_files_out_and_needs_no_base(project):
    git(project, "branch", "--move", "unusual")
    assert main(["check", "--hook"]) == 0
    git(project, "add", "app.py")
    assert main(["check", "--hook"]) == 1
    git(project, "checkout", "--quiet", "--orphan", "first")
    assert main(["check", "--hook"]) == 0


def test_check_names_a_mistake_in_the_file(project):
    (project / SETTINGS).write_text("reports:\n  ruff:\n    paths: [/src]\n")
    with pytest.raises(InputError, match=r"\.forgeonce\.yaml:3: paths"):
        check()


def test_findings_in_installed_packages_are_never_new(project):
    """Most linters do not follow the links by which the base has them."""
    flags_all = "find . -name '*.js' | sed 's/$/:1:1: error: Bad/'"
    commit(project, {SETTINGS: settings(lint={"run": flags_all}), ".gitignore": "node_modules\n"})
    (project / "node_modules/left").mkdir(parents=True)
    for name in ("node_modules/left/package.json", "node_modules/left/index.js", "new.js"):
        (project / name).write_text("{}\n")
    assert [finding.path for finding in check().findings] == ["new.js"]


@gitlab
def test_a_review_under_linters_alone_loads_no_extra(world):
    case = Case(world, source("a"), {SETTINGS: settings(lint=RUFF)})
    done = case.command(env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (done.returncode, "forgeonce.config.sources" in done.stderr) == (0, True)
    assert ("cel_expr_python" in done.stderr, "tree_sitter" in done.stderr) == (False, False)


@gitlab
@pytest.mark.parametrize("way", ["printed", "written", "git", "piped"])
def test_output_is_read_as_configured_and_no_command_runs_twice(world, way, monkeypatch):
    own, line = {"efm": "%f|%l|%m", "root": "shop"}, "a.py|1|Found new here"
    case = Case(world, {"shop/a.py": "new\n"}, {SETTINGS: settings(own=own)})
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(line.encode())))
    Path("tool").write_text(f"touch count; echo '{line}'")
    given = {
        "printed": {"commands": ["own=sh tool"]},
        "written": {"commands": ["own=sh tool > out.txt"]},
        "git": {"commands": [f"own=git -c 'a.b={line}' config a.b"]},
        "piped": {"reports": ["own=-"]},
    }
    reports = read_reports(**given[way], keep_going=True)
    Path("count").unlink(missing_ok=True)
    receipt = case.run(reports, filter="added")
    assert (found(receipt), Path("count").exists()) == ([("shop/a.py", None, None)], False)


def test_nothing_is_called_old_if_the_base_could_not_be_linted(project):
    (project / "tool").write_text("test -f app.py || exit 3; echo 'old.py:1:1: error: Bad'")
    checked = check(["lint=sh tool"])
    assert (checked.findings, checked.old) == ((), 0)


def test_a_command_need_not_fit_the_locale(project):
    (project / SETTINGS).write_text(settings(lint={"run": "echo All checks passed! # Noë"}))
    env = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = subprocess.run([sys.executable, "-m", "forgeonce", "check"], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr


@gitlab
def test_a_server_runs_no_linter(world, tmp_path):
    ran = tmp_path / "ran"
    pull = world.open({SETTINGS: settings(lint={"run": f"touch {ran}"})}, {"a.py": "1\n"})
    with Served(world, tmp_path) as server:
        server.notify(pull)
        server.wait_for("reconcile")
    assert (ran.exists(), pull.comments()) == (False, [])
