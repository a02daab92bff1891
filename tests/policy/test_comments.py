"""Programs act on comments, so a changed one is a change."""

import tomllib

import pytest
from harness.policies import judged, policy, rule
from hypothesis import given
from hypothesis import strategies as st

from forgeonce.documents import comments_in, parse
from forgeonce.documents.tree import Unreadable

BUMP = rule("bump", pointers=["/**/tag"], require="new > old")
FLUX = '# {"$imagepolicy": "flux:web:tag"}'


def edit(text, old, new, path="a.yaml", **facts):
    return judged(text, *({} if side is None else {path: side} for side in (old, new)), **facts)


CHANGED = [
    ("yaml", "#cloud-config\ntag: 1\n", "tag: 2\n"),
    ("yaml", "#cloud-config\ntag: 1\n", "\n#cloud-config\ntag: 2\n"),
    ("yaml", "#cloud-config\ntag: 1\n", "---\n#cloud-config\ntag: 2\n"),
    ("yaml", "#cloud-config\ntag: 1\n", "--- #cloud-config\ntag: 2\n"),
    ("yaml", "#cloud-config\ntag: 1\n", "# cloud-config\ntag: 2\n"),
    ("yaml", "tag: 1\n", f"tag: 2 {FLUX}\n"),
    ("yaml", f"tag: 1\nb: 1 {FLUX}\n", f"tag: 2 {FLUX}\nb: 1\n"),
    ("yaml", f"a: 1\n{FLUX}\ntag: 1\n", f"a: 1\ntag: 2 {FLUX}\n"),
    ("yaml", f"- a: 1 {FLUX}\n  tag: 1\n", f"- tag: 2 {FLUX}\n  a: 1\n"),
    ("yaml", "# renovate: x\na: 1\ntag: 1\n", "# renovate: x\ntag: 2\na: 1\n"),
    ("yaml", "tag: 1\n", "tag: 2\n#"),
    ("yaml", "tag: 1\na: | # one\n  text\n", "tag: 2\na: | # two\n  text\n"),
    ("yaml", "tag: 1\na: [1,\n 2\n ]\n", "tag: 2\na: [1,\n 2\n ] # noqa\n"),
    ("yaml", "tag: 1\n---\na: 1\n", "tag: 2\n---\n# b\na: 1\n"),
    ("yaml", "é😀: '#'\ntag: 1 # a\n", "é😀: '#'\ntag: 2 # b\n"),
    ("toml", "#:schema a.json\ntag = 1\n", "#:schema b.json\ntag = 2\n"),
    ("toml", "tag = 1\n[a]\n", "tag = 2\n[a] # b\n"),
    ("toml", "tag = 1\na = [\n1, # x\n2,\n]\n", "tag = 2\na = [\n1,\n2, # x\n]\n"),
    ("yaml", f"tag: 1 {FLUX}\n", f"tag: {FLUX}\n  2\n"),
    ("yaml", f"tag: 1 {FLUX}\n", f"tag: &a {FLUX}\n  2\n"),
    ("yaml", "a: 1\n# renovate: x\ntag: 1\n", "a: 1\n# renovate: x\ntag:\n  2\n"),
    ("yaml", "a: 1\n# renovate: x\ntag: 1\n", "a: 1\n# renovate: x\n\ntag: 2\n"),
    ("yaml", "a: 1\n# renovate: x\n# b\ntag: 1\n", "a: 1\n# renovate: x\n \n# b\ntag: 2\n"),
    ("toml", "a = 1\n# renovate: x\ntag = 1\n", "a = 1\n# renovate: x\n\ntag = 2\n"),
    ("yaml", "tag: 1\na: &x 1\nl:\n- *x # f\n- *x\n", "tag: 2\na: &x 1\nl:\n- *x\n- *x # f\n"),
    ("yaml", "tag: 1\nl:\n- &x {a: 1}\n# f\n- *x\n- *x\n", "tag: 2\nl:\n- &x {a: 1}\n- *x\n# f\n- *x\n"),
    ("yaml", "tag: 1\na: &x {}\n<<:\n- *x # f\n- *x\n", "tag: 2\na: &x {}\n<<:\n- *x\n- *x # f\n"),
    ("yaml", "tag: 1\n# c\n---\na: 1\n", "tag: 2\n---\n# c\na: 1\n"),
    ("yaml", "tag: 1\n# c\n\n---\na: 1\n", "tag: 2\n---\n# c\n\na: 1\n"),
    ("yaml", "tag: 1\n# c\n\n---\n", "tag: 2\n---\n# c\n\n"),
    ("yaml", "#cloud-config\ntag: 1\n", " #cloud-config\ntag: 2\n"),
    ("yaml", "#cloud-config\ntag: 1\n", "\ufeff#cloud-config\ntag: 2\n"),
    ("yaml", "\ufeff#cloud-config\ntag: 1\n", "#cloud-config\ntag: 2\n"),
    ("yaml", "## template: jinja\n#cloud-config\n\ntag: 1", "## template: jinja\n\n#cloud-config\n\ntag: 2"),
]


@pytest.mark.parametrize(("format", "old", "new"), CHANGED, ids=range(len(CHANGED)))
def test_a_bump_brings_no_comment_along_unless_the_rule_ignores_them(format, old, new):
    judgement = edit(policy(BUMP), old, new, f"a.{format}")
    assert judgement.decision == "REVIEW"
    assert all("a comment changes" in sentence for sentence in judgement.missing)
    assert edit(policy(BUMP | {"comments": "ignore"}), old, new, f"a.{format}").decision == "APPROVE"


KEPT = [
    (
        "yaml",
        f"#cloud-config\n\n# b\ntag: 1 {FLUX}\n# c\n",
        f"#cloud-config\n\n# b\ntag: 22   {FLUX} \n\n# c",
    ),
    ("yaml", "# a\ntag: 1 # b\n", "\ufeff# a\r\ntag: 2 # b\r\n"),
    ("yaml", "z: 0\n# a\na: 1 # b\ntag: 1 # c\n", "z: 0\ntag: 2 # c\n\n# a\na: 1 # b\n"),
    ("yaml", "\ufeff#cloud-config\ntag: 1\n", "\ufeff#cloud-config\r\ntag: 2\r\n"),
    ("yaml", "a: # x\n  # y\n\n  tag: 1\n", "a: # x\n\n    # y\n\n\n    tag: 2\n"),
    ("yaml", "tag: 1\n# c\n---\n# d\na: 1\n", "tag: 2\n\n# c\n---\n# d\na: 1\n"),
    ("yaml", "tag: 'a #1'\n", "tag: 'a #2'\n"),
    ("yaml", "tag: a#1\n", "tag: a#2\n"),
    ("yaml", "tag: |\n  # 1\n", "tag: |\n  # 2\n"),
    ("yaml", "a: &a\n  tag: 1 # x\nb: *a # y\n", "a: &a\n  tag: 2 # x\nb: *a # y\n"),
    ("toml", '# a\n[t] # b\ntag = "#1" # c\n', '# a\n[t] # b\n\ntag = "#2"  # c\n'),
    ("toml", "tag = '''\n# 1'''\n", "tag = '''\n# 2'''\n"),
    ("json", '{"tag": "#1"}', '{"tag": "#2"}'),
]


@pytest.mark.parametrize(("format", "old", "new"), KEPT, ids=range(len(KEPT)))
def test_a_bump_among_comments_is_approved(format, old, new):
    assert edit(policy(BUMP), old, new, f"a.{format}").missing == ()


def test_comments_stay_with_their_items_and_their_file():
    text = policy(rule(kinds=["add"], keys={"/m": "id"}))
    old = "# Members\n# of the team\n\nm:\n# lead\n- id: b # away\n"
    new = "# Members\n# of the team\n\nfirst: 1\nm:\n- id: a\n# lead\n- id: b # away\n"
    assert edit(text, old, new).missing == ()


def test_a_new_files_comments_count_and_a_deleted_ones_do_not():
    assert edit(policy(rule()), None, f"tag: 1 {FLUX}").missing == (
        "a.yaml at /tag: a comment changes, and rule does not say comments: ignore.",
    )
    assert edit(policy(rule()), f"tag: 1 {FLUX}", None).decision == "APPROVE"


def test_ignoring_does_not_speak_for_another_rules_field_or_obligation():
    lax = rule("lax", pointers=["/note"], comments="ignore")
    old = "note: a\nimage:\n  tag: 1\n"
    assert edit(policy(BUMP, lax), old, "note: a # b\nimage:\n  tag: 2\n").decision == "APPROVE"
    assert edit(policy(BUMP, lax), old, "note: a\nimage:\n  tag: 2 # b\n").decision == "REVIEW"
    both = policy(BUMP | {"obligation": "more"}, rule(comments="ignore"), obligations=["safe", "more"])
    assert edit(both, old, "# b\n\nnote: a\nimage:\n  tag: 2\n").missing == (
        "a.yaml: a comment changes, and no rule for more says comments: ignore.",
    )


def test_a_repository_cannot_ignore_comments_for_its_organisation():
    own = policy(BUMP | {"comments": "ignore"})
    assert edit(own, "tag: 1", "tag: 2 # b", shared=policy(BUMP)).decision == "REVIEW"


def test_a_frozen_file_is_frozen_to_its_comments():
    frozen = rule(require=False, otherwise="block")
    judgement = edit(policy(frozen), "a: 1\nb: 1 # x", "a: 1\nb: 1 # y")
    [finding] = judgement.findings
    assert (judgement.decision, finding.pointer, finding.line) == ("BLOCK", "/b", 2)
    assert finding.message == "The change from # x to # y does not meet the rule."
    assert edit(policy(frozen | {"comments": "ignore"}), "a: 1", "a: 1 # y").findings == ()


def test_a_reviewer_of_the_rule_answers_for_the_comment():
    text = policy(BUMP | {"otherwise": "require-review", "reviewers": ["reviewer"]})
    assert edit(text, "tag: 1", "tag: 2 # b").missing[0].endswith("of this commit from reviewer.")
    assert edit(text, "tag: 1", "tag: 2 # b", approved_by=["reviewer"]).decision == "APPROVE"


def test_a_threads_occurrence_does_not_depend_on_comments():
    [plain] = edit(policy(BUMP), "tag: 2", "tag: 1").findings
    [commented] = edit(policy(BUMP), "tag: 2 # a", "tag: 1 # b").findings
    assert plain == commented


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
@given(st.lists(st.sampled_from(['"', "'", '"""', "'''", "\\", "#", "x", "\n"]), max_size=8).map("".join))
def test_toml_comments_are_what_the_standard_library_drops(quote, inner):
    text = f"k = {quote}{inner}{quote} # end\n"
    try:
        value = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return
    found = comments_in(text.encode(), "toml")
    assert found[-1].text.endswith("# end")
    assert str(value).count("#") + sum(each.text.count("#") for each in found) == text.count("#")


@given(st.lists(st.sampled_from(["a: ", "- ", "é", " #", "#", "\n", "  ", "|", "'", "[", "]"])).map("".join))
def test_every_hash_sign_of_yaml_is_in_a_value_or_in_a_comment(text):
    try:
        values = [document.value for document in parse(text.encode(), "yaml")]
    except Unreadable:
        return
    in_comments = sum(each.text.count("#") for each in comments_in(text.encode(), "yaml"))
    assert str(values).count("#") + in_comments == text.count("#")
