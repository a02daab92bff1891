"""Real ruff in a real clone of a real Gitea: what was linted is not always the head's text."""

import json
import sys

import pytest
from harness.clones import clone
from harness.reviewing import PATH, Case, finish, is_open
from harness.simulator import git
from harness.world import Special

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)
BASE = "".join(f"line_{n} = {n}\n" for n in range(20))


def review(case, folder, rules="F", flags=""):
    ruff = f"ruff={sys.executable} -m ruff check --no-cache --select {rules} {flags} --output-format sarif"
    done = finish(case.start("--exec", ruff, "--fail-on", "error", "--json", cwd=folder))
    return done.returncode, json.loads(done.stdout)


def open_lines(case):
    return sorted(thread.line or 0 for thread in case.threads() if is_open(thread))


@pytest.mark.parametrize(
    ("files", "rules"),
    [
        ({"new.py": "x = foo(1,\n    2\n"}, "E"),
        ({PATH: BASE + "x = foo(1,\n"}, "E"),
        ({"pkg/__init__.py": ""}, "D104"),
        ({"new.py": "import os\n# \0\n"}, "F"),
        ({PATH: BASE + "import os\n# \0\n"}, "F"),
    ],
    ids=["past a new file's end", "past an old file's end", "empty file", "new binary", "turned binary"],
)
def test_a_finding_that_the_diff_cannot_show_still_counts(world, tmp_path, files, rules):
    case = Case(world, files, base={PATH: BASE})
    code, receipt = review(case, clone(case, tmp_path), rules)
    assert (code, receipt["verified"], receipt["totals"]["filtered"]) == (1, True, 0)


def test_a_syntax_error_closes_no_other_thread_and_is_closed_in_turn(world, tmp_path):
    case = Case(world, "import os\n")
    for text, lines in [
        ("import os\n", [1]),
        ("import os\ny = = 1\n", [1, 2]),
        ("import os\n\nz = = 2\n", [1, 3]),
    ]:
        case.push(text + "# End\n")
        review(case, clone(case, tmp_path))
        assert open_lines(case) == lines


def test_a_linter_that_rewrites_the_file_closes_nothing_and_still_fails_the_gate(world, tmp_path):
    case = Case(world, "import os\n" + BASE + "print(undefined)\n", base={PATH: BASE})
    folder = clone(case, tmp_path)
    review(case, folder)
    code, receipt = review(case, folder, flags="--fix")
    assert (code, open_lines(case), receipt["totals"]["listed"]) == (1, [1, 22], 1)
    assert "uncommitted changes" in receipt["warnings"][0]


def test_a_diff_of_the_work_tree_is_still_a_report(world, tmp_path):
    case = Case(world, BASE + "x=1\n", base={PATH: BASE})
    folder = clone(case, tmp_path)
    (folder / PATH).write_text(BASE + "x = 1\n")
    done = finish(case.start("--exec", "format=git diff", "--json", cwd=folder))
    assert (open_lines(case), json.loads(done.stdout).get("warnings")) == ([21], None)


def test_findings_on_a_merge_commit_land_on_the_heads_lines(world, tmp_path):
    case = Case(world, BASE + "print(ours)\n", base={PATH: BASE})
    case.pull.push_target({PATH: "print(theirs)\nmore = 1\n" + BASE})
    review(case, clone(case, tmp_path, merge=True))
    assert [(thread.line, "ours" in thread.body) for thread in case.threads()] == [(21, True)]


def test_a_file_that_the_target_renamed_keeps_its_threads_and_its_gate(world, tmp_path):
    case = Case(world, BASE + "print(ours)\n", base={PATH: BASE})
    review(case, clone(case, tmp_path))
    case.pull.push_target({PATH: None, "shop/basket.py": BASE})
    code, receipt = review(case, clone(case, tmp_path, merge=True))
    assert (code, open_lines(case), receipt["totals"]["listed"]) == (1, [21], 1)


def test_a_job_that_merges_the_target_in_is_mapped_too(world, tmp_path):
    case = Case(world, BASE + "print(ours)\n", base={PATH: BASE})
    case.pull.push_target({PATH: "one = 1\ntwo = 2\n" + BASE})
    folder = clone(case, tmp_path)
    git(folder, "merge", "--no-ff", "origin/main")
    assert (review(case, folder)[0], open_lines(case)) == (1, [21])


def test_the_targets_own_finding_is_not_blamed_on_a_line_that_reads_the_same(world, tmp_path):
    case = Case(world, BASE + "def g(os):\n    return os\n", base={PATH: BASE})
    case.pull.push_target({PATH: "def f():\n    return os\n" + BASE})
    assert review(case, clone(case, tmp_path, merge=True))[0] == 0


def test_an_import_added_out_of_order_counts(world, tmp_path):
    case = Case(world, "import os\nimport sys\nimport abc\n", base={PATH: "import os\nimport sys\n"})
    assert (review(case, clone(case, tmp_path), "I")[0], open_lines(case)) == (1, [3])


def test_a_formatters_diff_of_an_altered_file_suggests_nothing(world, tmp_path):
    case = Case(world, "import os\nx=1\nkeep = 2\n")
    folder = clone(case, tmp_path)
    (folder / PATH).write_text("x=1\nkeep = 2\n")
    done = finish(
        case.start("--exec", f"format={sys.executable} -m ruff format --diff", "--json", cwd=folder)
    )
    assert (json.loads(done.stdout)["totals"]["listed"], case.threads()) == (1, [])


def test_a_sparse_checkout_closes_nothing_that_it_lacks(world, tmp_path):
    case = Case(world, {PATH: "import os\n", "web/fine.py": "x = 1\n"})
    folder = clone(case, tmp_path)
    review(case, folder)
    git(folder, "sparse-checkout", "set", "web")
    assert "not checked out" in review(case, folder)[1]["warnings"][0]
    assert open_lines(case) == [1]


def test_gits_own_filters_and_a_change_of_mode_are_no_edits(world, tmp_path):
    old = b"import old\n"
    files = {PATH: "# $Id$\nimport os\n", "run.py": Special("100755", old)}
    case = Case(world, files, base={".gitattributes": "*.py ident\n", "run.py": old})
    _, receipt = review(case, clone(case, tmp_path))
    assert (open_lines(case), receipt["totals"]["filtered"], receipt.get("warnings")) == ([2], 1, None)
