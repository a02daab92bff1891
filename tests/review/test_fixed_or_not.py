"""A thread whose line is still there says "Fixed" only if the linter was set up as before."""

import asyncio
import re
import sys

import pytest
from harness.clones import clone
from harness.reviewing import Case, finish, lint

from forgeonce import Finding, Report
from forgeonce.forges.memory import NUMBER, REPO, MemoryForge
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings

RUN = "def run(cmd):\n    log(cmd)\n    bad(cmd)\n    return cmd\n"
OTHER = "def other(n):\n    total = n + 1\n    return total\n"


def causes(threads):
    return [cause for thread in threads for cause in re.findall(r"forgeonce:because (\w+)", thread.body)]


def after(*pushes):
    """Each push is the files that it writes, and the linter's saved report."""
    forge = MemoryForge({})
    for files, report in pushes:
        forge.push(files)
        asyncio.run(reconcile(forge, REPO, NUMBER, Settings(), Context(reports=[report])))
    found = causes(forge.comments.values())
    assert f"· {found.count('fixed')} fixed" in forge.comments[1].body or "fixed" not in found
    return found


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "unreported"),
        ({"a.py": RUN + OTHER + "more = 1\n"}, "unreported"),
        ({"a.py": (RUN + OTHER).replace("    ", "\t")}, "unreported"),
        ({"a.py": None, "b.py": RUN + OTHER}, "unreported"),
        ({"a.py": OTHER, "b.py": RUN}, "unreported"),
        ({"a.py": RUN.replace("bad(cmd)", "bad( cmd )") + OTHER}, "fixed"),
        ({"a.py": OTHER}, "fixed"),
        ({"a.py": OTHER, "b.py": "cmd = 1\nbad(cmd)\n"}, "fixed"),
    ],
    ids=["same", "edited", "indented", "renamed", "moved", "respaced", "deleted", "other code"],
)
def test_a_saved_report_shows_a_fix_only_of_a_line_that_has_changed(files, cause):
    first = {"a.py": RUN + OTHER}
    assert after((first, lint(first)), (files, Report("lint", ()))) == [cause]


def test_a_twin_that_is_still_reported_is_not_the_fixed_line():
    first, second = {"a.py": RUN + RUN.replace("run", "go")}, {"a.py": RUN}
    assert after((first, lint(first)), (second, lint(second))) == ["fixed"]


@pytest.mark.parametrize(("text", "cause"), [(RUN, "unreported"), (RUN + OTHER, "fixed")])
def test_a_finding_on_a_whole_file_is_fixed_only_if_the_file_has_changed(text, cause):
    report = Report("lint", (Finding("lint", "W", "a.py", None, None, "Has no licence"),))
    assert after(({"a.py": RUN}, report), ({"a.py": text}, Report("lint", ()))) == [cause]


RUFF = f"{sys.executable} -m ruff check --no-cache --output-format=sarif"
UNUSED, USED = "import os\n", "import os\n\nHERE = os.getcwd()\n"
BASE = {"lint.sh": f"{RUFF} --ignore E501\n", "ruff.toml": "lint.select = ['F']\n"}


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
@pytest.mark.parametrize(
    ("commands", "files", "cause"),
    [
        ([RUFF, RUFF], {"a.py": USED}, "fixed"),
        ([RUFF, f"{RUFF} --ignore F401"], {}, "unreported"),
        ([RUFF, f"{RUFF} --ignore F401"], {"a.py": UNUSED + "x = 1\n"}, "unreported"),
        ([RUFF, RUFF], {"ruff.toml": "lint.select = ['E']\n"}, "unreported"),
        ([RUFF, RUFF], {"a.py": "# ruff: noqa\n\nx = 1\n" + UNUSED}, "unreported"),
        ([RUFF, RUFF], {"a.py": None, "venv/a.py": UNUSED}, "unreported"),
        ([RUFF, RUFF], {"a.py": "# @generated\n" + USED}, "unreported"),
        (["sh lint.sh"] * 2, {"lint.sh": f"{RUFF} --ignore F401\n"}, "unreported"),
    ],
    ids=["gains a use", "flag", "flag and edit", "settings", "directive", "excluded", "generated", "script"],
)
def test_an_untouched_line_is_fixed_if_only_the_code_has_changed(world, tmp_path, commands, files, cause):
    case = Case(world, {"a.py": UNUSED}, base=BASE)
    for number, command in enumerate(commands):
        if number and files:
            case.push(files)
        (tmp_path / str(number)).mkdir()
        folder = clone(case, tmp_path / str(number))
        done = finish(case.start("--exec", f"ruff={command}", "--filter", "added", cwd=folder))
        assert done.returncode == 0, done.stderr
    assert causes(case.threads()) == [cause]
    assert ("1 fixed" in case.summaries()[0].body) == (cause == "fixed")


def vet(*findings, path="a.go"):
    """Each is a rule, a line and a message."""
    return Report("vet", tuple(Finding("vet", rule, path, line, None, said) for rule, line, said in findings))


SHOW = "func show(g T) {\n\tx = x\n\tlog(g)\n\tg.n++\n}\n"
SELF_ASSIGNED = (None, 2, "self-assignment of x")


@pytest.mark.parametrize(
    ("path", "rule", "message"),
    [
        ("b.go", None, "g.m undefined (type T has no field or method m)"),
        ("b.go", None, "undefined: y"),
        ("b.go", None, '"os" imported and not used'),
        ("b.go", None, "label done not defined"),
        ("b.go", None, "invalid map key type T"),
        ("b.go", None, "name flag not exported by package reflect"),
        ("b.go", "typecheck", "missing return"),
        ("b.rs", "E0425", "cannot find function `y` in this scope"),
    ],
)
def test_code_that_does_not_compile_closes_no_thread_on_an_untouched_line(path, rule, message):
    first = ({"a.go": SHOW}, vet(SELF_ASSIGNED))
    broken = vet((rule, 1, message), path=path)
    assert after(first, ({path: "y()\n"}, broken)) == []
    assert after(first, ({path: "y()\n", "a.go": SHOW.replace("x = x", "x = 1")}, broken)) == ["fixed"]


@pytest.mark.parametrize(
    "message",
    [
        "the cancel function is not used on all paths (possible context leak)",
        "invalid double negative in build constraint: !!a",
    ],
)
def test_a_finding_of_go_vet_in_like_words_is_no_build_error(message):
    other = vet((None, 1, message), path="b.go")
    assert after(({"a.go": SHOW}, vet(SELF_ASSIGNED)), ({"b.go": "y()\n"}, other)) == ["unreported"]


@pytest.mark.parametrize(
    ("text", "finding", "cause"),
    [
        (SHOW.replace("x = x", "y = y"), (None, 2, "self-assignment of y"), "replaced"),
        (SHOW.replace("x = x", "a()\n\tb()") + "\n", (None, 5, "unreachable code"), "fixed"),
    ],
)
def test_a_finding_with_no_rule_is_not_replaced_by_any_other_in_its_function(text, finding, cause):
    assert after(({"a.go": SHOW}, vet(SELF_ASSIGNED)), ({"a.go": text}, vet(finding))) == [cause]


@pytest.mark.parametrize(
    "lines",
    [
        "    // NOLINTNEXTLINE(bugprone-bad)\n    bad(cmd)",
        "    #[expect(clippy::bad)]\n    bad(cmd)",
        "    #[allow(clippy::bad)]\n    bad(cmd)",
        '    @SuppressWarnings("bad")\n    bad(cmd)',
        "    #pragma warning disable CA1000\n    bad(cmd)",
        "    // cppcheck-suppress bad\n    bad(cmd)",
        "    bad(cmd)  # pragma: allowlist secret",
        "    bad(cmd)  # gitleaks:allow",
        "    bad(cmd)  # rubocop:todo Lint/Bad",
        "    bad(cmd)  #checkov:skip=CKV_1",
    ],
)
def test_a_suppression_is_no_fix(lines):
    first, second = {"a.py": RUN}, {"a.py": RUN.replace("    bad(cmd)", lines)}
    assert after((first, lint(first)), (second, Report("lint", ()))) == ["suppressed"]


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_an_unchanged_rerun_does_not_list_the_index(world, tmp_path):
    case, listings = Case(world, {"a.py": UNUSED}, base=BASE), []
    folder = clone(case, tmp_path)
    for trace in (tmp_path / "first", tmp_path / "again"):
        arguments = ("--exec", f"ruff={RUFF}", "--filter", "added")
        finish(case.start(*arguments, cwd=folder, env={"GIT_TRACE": str(trace)}))
        listings.append(trace.read_text().count("ls-files -z --stage"))
    assert listings == [1, 0]
