"""`--filter new` in a review: with saved baselines, and with the real ruff in clones of the real Gitea."""

import json
import sys

import pytest
from harness.clones import clone
from harness.projects import RUFF, project, write
from harness.reviewing import PATH, Case, finish, is_open, lint, sarif, source
from harness.simulator import git

from forgeonce import InputError, Report, read_reports

gitea = pytest.mark.parametrize("world", ["gitea"], indirect=True)
gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
FILLER = "".join(f"line_{n} = {n}\n" for n in range(20))
BASE = {PATH: f"import os\nimport sys\n{FILLER}print(os)\n", "ruff.toml": 'lint.select = ["F"]\n'}
HEAD = {PATH: f"import os\nimport sys\n{FILLER}"}
# Reports on a file that no change touches, once `flag` exists.
FAR = """import os
for number, line in enumerate(open('far.py'), 1):
    if line == 'theirs\\n' or (line == 'wanted\\n' and os.path.exists('flag')):
        print(f'far.py:{number}:1: error: Broken')
"""


def review(case, folder, *args, command=RUFF):
    done = finish(case.start("--exec", command, "--fail-on", "info", "--json", *args, cwd=folder))
    assert done.stdout, done.stderr
    receipt = json.loads(done.stdout)
    return done.returncode, [(f["path"], f["line"]) for f in receipt.get("findings", ())], receipt


def shallow(case, folder):
    git(folder, "clone", "-q", "--depth=1", f"file://{clone(case, folder)}", "shallow")
    git(folder / "shallow", "remote", "remove", "origin")
    return folder / "shallow"


@gitea
def test_a_shallow_clone_gets_its_base_from_the_forge_and_stays_as_it_was(world, tmp_path):
    case = Case(world, HEAD, base=BASE)
    case.pull.push_target({PATH: "print(1)\n" + BASE[PATH].replace("import sys\n", "")})
    world.server.api("PATCH", f"repos/{case.pull.repo}", {"private": True})
    assert world.repository(case.pull.repo)["private"]
    folder = shallow(case, tmp_path)
    before = {file: file.read_bytes() for file in (folder / ".git").rglob("*") if file.is_file()}
    code, found, receipt = review(case, folder)
    assert (code, found, receipt.get("warnings"), len(case.threads())) == (1, [(PATH, 1)], None, 1)
    assert {file: file.read_bytes() for file in (folder / ".git").rglob("*") if file.is_file()} == before
    assert review(case, folder)[2]["operations"] == []
    assert review(case, folder, "--filter", "added")[:2] == (0, [])
    assert [is_open(thread) for thread in case.threads()] == [True]


@gitea
def test_on_a_merge_commit_the_targets_findings_are_old_and_lines_are_the_heads(world, tmp_path):
    case = Case(world, {"flag": "on\n"}, base={"far.py": "wanted\n", "lint.py": FAR})
    case.pull.push_target({"far.py": "first\ntheirs\nwanted\n"})
    done = review(case, clone(case, tmp_path, merge=True), command=f"far={sys.executable} lint.py")
    assert done[:2] == (1, [("far.py", 1)])


@gitea
def test_an_altered_file_off_the_diff_keeps_the_gate_shut_but_a_lock_file_does_not(world, tmp_path):
    case = Case(world, {"b.py": "x = 1\n"}, base=BASE | {"uv.lock": "1\n"})
    folder = clone(case, tmp_path)
    write(folder, {"uv.lock": "2\n"})
    assert review(case, folder)[:2] == (0, [])
    code, found, receipt = review(case, folder, command=f"{RUFF} --fix")
    assert (code, found, receipt["error"]) == (2, [], "not_checked")


@gitea
def test_a_base_that_fails_falls_back_to_added_lines_and_says_so(world, tmp_path):
    case = Case(world, HEAD | {"b.py": "import re\n"}, base=BASE)
    code, found, receipt = review(case, clone(case, tmp_path), command=f"ruff=test -s b.py && {RUFF[5:]}")
    assert (code, found) == (1, [("b.py", 1)])
    assert receipt["warnings"] == [
        "Only findings on added lines count for ruff, because it did not complete on the base."
    ]
    assert "on added lines count for ruff" in case.summaries()[0].body


def moved(world):
    """`a` has moved to another file, where `b` has joined it."""
    return Case(world, {PATH: None, "new.py": source("a", "b")}, base={PATH: source("a") + FILLER})


def counted(case, tmp_path, baseline, **options):
    write(tmp_path, {"head.sarif": sarif(lint(case.files)), "base.txt": baseline})
    reports = read_reports([tmp_path / "head.sarif"], baselines=[tmp_path / "base.txt"])
    receipt = case.run(reports, **options)
    return [finding.message for finding in receipt.findings], receipt.warnings


def test_a_saved_baseline_makes_moved_code_old(world, tmp_path):
    assert counted(moved(world), tmp_path, sarif(lint({PATH: source("a")}))) == (["Found b here"], ())


@gitlab
@pytest.mark.parametrize(
    ("baseline", "reason"),
    [
        ("", "printed nothing"),
        (sarif(lint({PATH: source("a")}))[:-9], "did not complete"),
        (sarif(lint({PATH: source("a")}, "other")), "another tool"),
        (sarif(lint({"elsewhere/x.py": source("a")})), "none of the paths"),
    ],
    ids=["empty", "cut off", "another tool's", "stray"],
)
def test_a_flawed_baseline_makes_nothing_old(world, tmp_path, baseline, reason):
    found, [warning] = counted(moved(world), tmp_path, baseline)
    assert (found, reason in warning) == (["Found a here", "Found b here"], True)


@gitlab
def test_without_a_baseline_only_an_explicit_filter_says_anything(world):
    case = moved(world)
    assert case.run().warnings == ()
    receipt = case.run(filter="new")
    assert (len(receipt.findings), "no baseline" in receipt.warnings[0]) == (2, True)


@gitlab
def test_a_thread_stays_open_once_its_finding_is_judged_old(world):
    case = moved(world)
    case.run()
    receipt = case.run([Report("lint", lint(case.files).findings, baseline=lint({PATH: source("a")}))])
    assert (len(receipt.findings), case.open_names()) == (1, ["a", "b"])


def test_a_baseline_from_a_second_work_tree_has_the_repositorys_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := project(tmp_path / "shop", {PATH: source("a")}))
    for tree in (tmp_path / "base", folder / "nested"):
        git(folder, "worktree", "add", "--detach", tree)
        write(
            folder,
            {"head.sarif": sarif(lint({})), "base.sarif": sarif(lint({f"{tree}/{PATH}": source("a")}))},
        )
        [report] = read_reports(["head.sarif"], baselines=["base.sarif"])
        assert [finding.path for finding in report.baseline.findings] == [PATH]
    for wrong in ("typo=base.sarif", "./head.sarif"):
        with pytest.raises(InputError, match="baseline"):
            read_reports(["head.sarif"], baselines=[wrong])


@gitea
@pytest.mark.parametrize("how", ["--depth=1", "--filter=blob:none"])
def test_a_head_that_merged_its_target_is_compared_with_the_merge_base(world, tmp_path, how):
    case = Case(world, HEAD, base=BASE)
    case.pull.push_target({"theirs.py": "import re\n"})
    full = clone(case, tmp_path)
    git(full, "merge", "--no-ff", "origin/main")
    git(world.repository(case.pull.repo)["git_dir"], "fetch", full, "HEAD")
    case.pull.force_push(git(full, "rev-parse", "HEAD"))
    git(full, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", how, f"file://{full}", "thin")
    git(tmp_path / "thin", "remote", "set-url", "origin", tmp_path / "gone")
    code, found, receipt = review(case, tmp_path / "thin")
    assert (code, found, receipt.get("warnings")) == (1, [(PATH, 1)], None)
