import difflib

import pytest
from harness.simulator import git, git_commit
from harness.world import Special
from hypothesis import given
from hypothesis import strategies as st
from unidiff import PatchSet

from forgeonce.diff import DiffError, parse_diff, parse_hunks

LINES = st.lists(
    st.sampled_from(["a", "b", "", "-- x", "++ x", "@@ -1 +1 @@", "diff --git a b"]), max_size=25
)


@given(LINES, LINES, st.integers(0, 3))
def test_line_numbers_agree_with_unidiff(old, new, context):
    text = "".join(
        line + "\n" for line in difflib.unified_diff(old, new, "a/f", "b/f", n=context, lineterm="")
    )
    theirs = [
        (line.line_type, line.source_line_no, line.target_line_no, line.value[:-1])
        for file in PatchSet(text)
        for hunk in file
        for line in hunk
    ]
    ours = [
        (sign, None if sign == "+" else before, None if sign == "-" else after, value)
        for file in parse_diff(text)
        for hunk in file.hunks
        for sign, before, after, value in hunk.numbered()
    ]
    assert ours == theirs


@pytest.mark.parametrize("quoting", ["true", "false"])
def test_every_kind_of_file_in_gits_own_diff(tmp_path, quoting):
    git(tmp_path, "init", "--bare")
    kept = "one\ntwo\nthree\n"
    base = git_commit(tmp_path, "main", {"old name": kept, "gone": "x\n", "mode me": "m\n", "a/b": "1\f\n"})
    changes = {
        "old name": None,
        "new é": kept,
        "gone": None,
        "mode me": Special("100755", b"m\n"),
        "a/b": "1\f\n2",
        'quote"d é': "q\n",
        "logo b/x.png": b"\0\1",
    }
    head = git_commit(tmp_path, "main", changes, base)
    files = parse_diff(git(tmp_path, "-c", f"core.quotePath={quoting}", "diff", "-M", base, head))
    assert {(file.old_path, file.new_path, len(file.hunks)) for file in files} == {
        ("a/b", "a/b", 1),
        ("gone", None, 1),
        (None, "logo b/x.png", 0),
        ("mode me", "mode me", 0),
        ("old name", "new é", 0),
        (None, 'quote"d é', 1),
    }


@pytest.mark.parametrize("patch", ["@@ -1,2 +1,2 @@\n a\n", "@@ -1 +1 @@\n-a\n-b\n", "@@ -x +1 @@\n"])
def test_a_broken_hunk_is_refused(patch):
    with pytest.raises(DiffError):
        parse_hunks(patch)
