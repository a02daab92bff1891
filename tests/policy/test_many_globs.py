"""Many rules or owners beside many files."""

from harness.policies import judged, policy, rule
from hypothesis import given
from hypothesis import strategies as st
from wcmatch import glob

from forgeonce.forges.codeowners import glob_test

PIECES = st.lists(st.sampled_from([*"ab//*?[]\\.", "a.b", "**"]), max_size=6)


def tried(monkeypatch):
    """The paths that a compiled glob is asked about."""
    paths, match = [], glob.WcMatcher.match
    monkeypatch.setattr(glob.WcMatcher, "match", lambda self, path: paths.append(path) or match(self, path))
    return paths


def test_each_rule_is_tried_once_on_each_file(monkeypatch):
    paths = tried(monkeypatch)
    rules = [rule(f"r{n}", paths=[f"once{n}/**"]) for n in range(5)]
    assert judged(policy(*rules), {"once0/a.yaml": "a: 1"}, {"once0/a.yaml": "a: 2"}).decision == "APPROVE"
    assert len(paths) == 5


def test_an_owners_line_about_another_folder_is_not_tried(monkeypatch):
    paths = tried(monkeypatch)
    assert [glob_test(f"src/{name}/**")("src/orders/a") for name in ("billing", "orders")] == [False, True]
    assert len(paths) == 1


@given(PIECES.map("".join), st.lists(st.sampled_from(["a", "b", "a.b", "[a", "b]"]), min_size=1, max_size=3))
def test_that_changes_no_answer(pattern, names):
    path, flags = "/".join(names), glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
    assert glob_test(pattern)(path) == glob.globmatch(path, pattern, flags=flags)
