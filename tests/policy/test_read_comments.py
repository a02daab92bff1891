"""A rule that reads the comment on its value's line."""

import pytest
from harness.policies import judged, policy, rule

PIN = rule(pointers=["/steps/*/uses"], require="bump(old_comment, comment) in ['patch', 'minor']")
OLD = "steps:\n  - uses: a/b@111 # v4.1.0\n    name: x\n"


def edit(new, *rules, old=OLD, path="ci.yaml", **options):
    return judged(policy(*(rules or [PIN]), **options), {path: old}, {path: new})


def bumped(version="v4.2.0"):
    return OLD.replace("111 # v4.1.0", f"222 # {version}")


def test_the_rule_covers_the_comment_that_it_reads():
    assert edit(bumped()).decision == "APPROVE"
    assert edit(bumped("v5.0.0")).missing == ("ci.yaml at /steps/0/uses fails rule: a person must merge.",)


@pytest.mark.parametrize("comments", ["compare", "ignore"])
def test_it_is_asked_when_only_the_comment_changes(comments):
    found = edit(OLD.replace("v4.1.0", "v9"), PIN | {"comments": comments})
    assert [(one.pointer, one.line) for one in found.findings] == [("/steps/0/uses", 2)]
    assert edit(OLD.replace("v4.1.0", "v4.1.1"), PIN | {"comments": comments}).decision == "APPROVE"


@pytest.mark.parametrize(
    "new",
    [
        bumped().replace("  - uses", "  # above\n  - uses"),
        bumped().replace("name: x", "name: x # v1"),
        "# top\n" + bumped(),
        OLD.replace("a/b@111 # v4.1.0", "# v4.2.0\n      a/b@222"),
    ],
)
def test_no_other_comment_is_covered(new):
    assert any("a comment changes" in one for one in edit(new, PIN | {"require": "comment != 'x'"}).missing)


@pytest.mark.parametrize(
    "fields",
    [
        {"require": "old_comment != ''"},
        {"pointers": ["/steps/*"], "require": "comment == ''"},
        {"kinds": ["add"]},
    ],
)
def test_a_rule_that_does_not_see_the_new_comment_does_not_cover_it(fields):
    assert any("a comment changes" in one for one in edit(bumped(), PIN | fields).missing)


def test_it_covers_the_comment_for_its_own_obligation_only():
    other, both = rule("bot", obligation="trusted"), {"obligations": ["safe", "trusted"]}
    assert edit(bumped(), PIN, other, **both).decision == "REVIEW"
    assert edit(bumped(), PIN, other | {"comments": "ignore"}, **both).decision == "APPROVE"


def test_a_resolution_does_not_hold_for_another_comment():
    one, other = (edit(bumped(version)).findings[0] for version in ("v5.0.0", "v6.0.0"))
    assert one.judged != other.judged


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.toml", "a = {} # {}\n"),
        ("a.tf", "a = {} // {}\n"),
        ("a.json5", "{{\n a: {}, // {}\n}}\n"),
        ("a.yaml", "b: 1\n---\na: {} #{}\n"),
    ],
)
def test_the_comment_is_given_without_its_sign(path, text):
    exact = rule(
        paths=[path], pointers=["/a"], require="old_comment == 'one' && comment == 'two' && new == 2"
    )
    assert edit(text.format(2, "two"), exact, old=text.format(1, "one"), path=path).decision == "APPROVE"


def test_an_opaque_file_has_no_comment_to_read():
    assert edit("b # x", rule(require="comment == ''"), old="a", path="a.txt").decision == "REVIEW"
