"""Reviewers from CODEOWNERS. The expected owners follow each forge's documentation."""

import pytest
from harness.policies import POLICY, judged, policy, review, rule
from harness.world import AUTHOR, REVIEWER

from forgeonce.errors import InputError
from forgeonce.forges.codeowners import expressions, last_match, sections
from forgeonce.policy.offline.local_evidence import LocalFacts

OWNED = policy(rule(require=False, otherwise="require-review", reviewers_from="codeowners"))


def owners(syntax, text, path):
    return [" ".join(group.names) for group in syntax.read(text)(path)]


@pytest.mark.parametrize(
    ("pattern", "path", "on_github", "on_gitlab"),
    [
        ("*", "a/.b", True, True),
        ("*.js", "a/b.js", True, True),
        ("*.js", "a/b.JS", False, False),
        ("/docs/", "docs/a/b", True, True),
        ("/docs/", "a/docs/b", False, False),
        ("docs/", "a/docs/b", True, True),
        ("docs/", "docs", False, False),
        ("/docs", "docs/a", True, False),
        ("/docs/*", "docs/a", True, True),
        ("/docs/*", "docs/a/b", False, False),
        ("/docs/**", "docs/a/b", True, False),
        ("/docs/**/x", "docs/x", True, True),
        ("a/b", "c/a/b", False, True),
        ("**/logs", "a/logs/b", True, False),
        ("a\\ b/", "a b/c", True, True),
        ("/[id].js", "[id].js", True, False),
        ("/[id].js", "i.js", False, True),
    ],
)
def test_patterns(pattern, path, on_github, on_gitlab):
    found = [owners(syntax, f"\ufeff# c\r\n\r\n{pattern}\t@a\r\n", path) for syntax in (last_match, sections)]
    assert found == [["@a"] * on_github, ["@a"] * on_gitlab]


def test_on_github_the_last_valid_line_decides():
    text = "* @all\n/a/ @x @o/t # not @y\n/a/free\n/a/bad nobody\n!/a/neg @z\n"
    found = [owners(last_match, text, path) for path in ("b", "a/b", "a/free/b", "a/bad", "a/neg")]
    assert found == [["@all"], ["@x @o/t"], [], ["@x @o/t"], ["@x @o/t"]]


def test_on_gitlab_each_section_has_a_say():
    text = (
        "* @all\n!*.lock\n[Docs][2] @writers\n*.md\n/x.md @x # and @y\n[Broken\n^[Go]\n*.go @go\n*.lock @go\n"
        "[DOCS]\n/y.md @z\n"
    )
    assert [group.needed for group in sections.read(text)("a.md")] == [1, 2]
    found = [owners(sections, text, path) for path in ("a.md", "x.md", "y.md", "a.go", "a.lock")]
    assert found == [["@all", "@writers"], ["@all", "@x @y"], ["@all", "@z"], ["@all"], ["@go"]]


def test_on_gitea_every_expression_that_matches_counts():
    text = ".*\\\\.go @go # not @y\n!docs/.* @code @o/t\n"
    text += "(.md @invalid\n[[:alpha:]]+ @letters\n(a+)+b @slow\ndocs/a\\ b\\#c @x\nz\n"
    found = [owners(expressions, text, path) for path in ("a/b.go", "ago", "docs/a.md", "docs/a b#c")]
    assert found == [["@go", "@code @o/t"], ["@code @o/t", "@letters"], [], ["@x"]]
    assert owners(expressions, text, "a" * 99 + ".") == ["@code @o/t"]


def decided(text, forge, *approved_by, path="a.md"):
    facts = LocalFacts(forge=forge)
    base = {"CODEOWNERS": text}
    return judged(OWNED, base | {path: "1"}, base | {path: "2"}, approved_by=approved_by, facts=facts)


def test_every_section_must_have_its_approvals():
    text = "* @lead\n[Docs][2]\n*.md @one @two @three\n"
    assert decided(text, "gitlab", "lead", "one", "two").decision == "APPROVE"
    assert decided(text, "gitlab", "one", "two").decision == "REVIEW"
    assert decided(text, "gitlab", "lead", "one").missing == (
        "a.md fails rule: needs an approval of this commit from lead, and from 2 of one, two, three.",
    )


def test_nobody_can_approve_for_an_owner_that_is_not_named():
    assert decided("*.js @one\n", "github", "one").missing == (
        "a.md fails rule: needs a review, but CODEOWNERS names no owner of a.md.",
    )
    assert decided("* @@maintainer\n", "gitlab", "maintainer").decision == "REVIEW"


def test_lines_that_run_together_name_nobody():
    assert decided("*.md @one\r*.js @two\r", "gitlab", "two").decision == "REVIEW"


def test_with_no_forge_it_is_not_guessed():
    assert decided("*.md @one\n", None, "one").decision == "APPROVE"
    with pytest.raises(InputError, match="Forges differ on who owns"):
        decided("* @one\n/docs @two\n", None, path="docs/a.md")


def test_the_target_branchs_owners_approve(world):
    kind, (author, reviewer) = world.site.kind, map(world.login, (AUTHOR, REVIEWER))
    everything, path = ".*" if kind == "gitea" else "*", f".{kind}/CODEOWNERS"
    base = {POLICY: OWNED, path: f"{everything} @{reviewer}\n", "a.md": "1\n"}
    pull = world.open(base, {"a.md": "2\n", path: f"{everything} @{author}\n"})
    assert review(world, pull).decision == "REVIEW"
    assert all(f"from {reviewer}" in c.body for c in pull.comments() if "finding-thread" in c.body)
    pull.approve(REVIEWER)
    assert review(world, pull).merged
