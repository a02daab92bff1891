import json

import pytest
from harness.policies import GROWTH, POLICY, TOPICS, judged, policy, rule, topic
from hypothesis import given
from hypothesis import strategies as st

from forgeonce.model import Finding

GROW = policy(GROWTH)
BEFORE, AFTER = {TOPICS: topic()}, {TOPICS: topic(24)}
NO_ACL = rule("no-acl", pointers=["/*/acl"], obligation=None, require=False, otherwise="block")


def edit(text, old, new, path="a.yaml", **facts):
    return judged(
        text, {path: old} if old is not None else {}, {path: new} if new is not None else {}, **facts
    )


def places(judgement):
    return [(finding.rule, finding.pointer) for finding in judgement.findings]


def test_a_proved_change_is_approved():
    judgement = judged(GROW, BEFORE, AFTER)
    assert (judgement.decision, judgement.findings, judgement.missing) == ("APPROVE", (), ())


def test_a_finding_is_on_the_field_and_its_digests_are_stable():
    judgement = judged("version: 1\nrules: " + json.dumps([GROWTH]), BEFORE, {TOPICS: topic(6)})
    [finding] = judgement.findings
    assert (finding.path, finding.pointer, finding.line) == (TOPICS, "/orders/partitions", 3)
    assert (finding.effect, finding.message) == ("challenge", "Partitions go from 12 to 6.")
    # These are stored in markers: another value would ask every acknowledged challenge again.
    assert finding.judged == "sha256:a92b049a6ae1ba8fd9730905d8ffbcc579e765c16af705d7d519bfc60e1971d9"
    assert judgement.policy == "sha256:dab418a456f3e399a60edec647e8ddf818227746fb593c2c62dbce13f1c059a0"
    [opaque] = edit(policy(rule(require=False)), "one", "two", "a.txt").findings
    assert opaque.judged == "sha256:c1f0ba422dd9fa1b4876fb5629e37a83737c4ece181e1b9cd3c4c6c3c752fcaf"


@pytest.mark.parametrize(
    ("effect", "obligation", "decision"),
    [
        ("comment", None, "APPROVE"),
        ("comment", "safe", "REVIEW"),
        ("challenge", None, "REVIEW"),
        ("require-review", None, "REVIEW"),
        ("block", None, "BLOCK"),
    ],
)
def test_effects(effect, obligation, decision):
    reviewers = ["reviewer"] if effect == "require-review" else []
    failing = rule(require=False, otherwise=effect, obligation=obligation, reviewers=reviewers)
    judgement = judged(policy(GROWTH, failing), BEFORE, AFTER)
    assert (judgement.decision, [finding.effect for finding in judgement.findings]) == (decision, [effect])


@pytest.mark.parametrize(
    ("who", "decision"), [("Reviewer", "APPROVE"), ("other", "REVIEW"), ("author", "REVIEW")]
)
def test_a_listed_reviewer_proves_the_obligation(who, decision):
    text = policy(rule(require=False, otherwise="require-review", reviewers=["@reviewer", "author"]))
    assert judged(text, BEFORE, AFTER, approved_by=[who]).decision == decision


def test_every_obligation_is_needed_of_every_change():
    text = policy(GROWTH, rule(pointers=["/*/owner"], obligation="owned"), obligations=["safe", "owned"])
    assert judged(text, BEFORE, AFTER).missing == (f"{TOPICS} at /orders/partitions: no rule proves owned.",)


@pytest.mark.parametrize(
    ("require", "value", "said"),
    [
        ("new.x == 1", "2", "could not be evaluated"),
        ("new", "2", "not true or false"),
        ("new > 0", "99999999999999999999999", "out of range"),
        ("new == 'a'", '"a\\0b"', "NUL"),
        ("has(document.a)", '"a\\0b"', "NUL"),
        ("!(new > 64)", ".nan", "NaN"),
        ("new <= 64", "!env 1", "could not be evaluated"),
        ("new <= 64", "012", "could not be evaluated"),
        ("new <= 64", "true", "could not be evaluated"),
        ("new.all(x, new.all(y, x == y))", str([0] * 200), "budget"),
    ],
    ids=range(10),
)
def test_an_expression_that_cannot_be_evaluated_fails(require, value, said):
    judgement = edit(policy(rule(pointers=["/a"], require=require)), "a: 1", f"a: {value}")
    assert judgement.decision == "REVIEW"
    assert said in judgement.findings[0].message


def test_nul_cannot_disguise_a_key():
    assert edit(policy(rule(require="pointer == '/a'")), "{}", '"a\\0b": 1').decision == "REVIEW"


def test_the_variables():
    require = """[old, new, pointer, kind, file] == [1, 2, '/a', 'modify', 'a.yaml']
        && document == {'a': 2} && old_document == {'a': 1} && document.?b.orValue(0) == 0
        && [mr.author, mr.source_branch, mr.target_branch] == ['author', 'feature', 'main']
        && mr.teams == ['acme/shop'] && mr['labels'] == ['routine'] // A comment may end it."""
    assert edit(policy(rule(require=require)), "a: 1", "a: 2").decision == "APPROVE"


def test_each_change_and_document_gets_its_own_answer():
    text = policy(rule(pointers=["/*"], require="new <= document.max"))
    old, new = "{max: 5, a: 1, b: 1}\n---\n{max: 9, a: 1}", "{max: 5, a: 7, b: 2}\n---\n{max: 9, a: 7}"
    assert places(edit(text, old, new)) == [("rule", "/a")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, "t: {acl: [all]}"),
        ("t: {acl: [all]}", None),
        ("u: 1", "u: 1\nt: {acl: [all]}"),
        ("t: 1", "t: {acl: [all]}"),
        ("t: {acl: [all]}", "t: off"),
        ("t: {acl: [few]}", "t: {acl: [few, all]}"),
        ("t: {}", "t: !tag {acl: all}"),
        ("t: {}", "t: {<<: {acl: all}}"),
        ("t: {}", "t: {}\n---\nt: {acl: all}"),
    ],
)
def test_a_rule_sees_its_field_inside_any_larger_change(old, new):
    assert edit(policy(rule(), NO_ACL), old, new).decision == "BLOCK"


@pytest.mark.parametrize(
    ("new", "gap"),
    [
        ("t: {p: 1}\nu: {p: 1, q: 1}", "/u/q"),
        ("t: {p: 1}\nu: {p: 1, q: {}}", "/u/q"),
        ("t: {p: 2}\nu: {}", "/u"),
        ("t: {p: 2}\nu: !include {p: 1}", "/u"),
        ("t: {p: 1}\n---\nt: {p: 2}", "#1"),
        ("t: {p: 2}\n---\n", "#1"),
        ('t: {p: 2, "p\\n": 1}', "/t/p\\n"),
    ],
)
def test_no_uncovered_field_comes_along(new, gap):
    judgement = edit(policy(rule(pointers=["/*/p"])), "t: {p: 1}", new)
    assert judgement.missing == (f"a.yaml at {gap}: no rule proves safe.",)


def test_a_rule_without_pointers_judges_each_field_or_the_whole():
    added = "t: {p: 1, acl: all}"
    assert places(edit(policy(rule(require="!pointer.endsWith('/acl')")), None, added)) == [
        ("rule", "/t/acl")
    ]
    assert places(edit(policy(rule(require="'x' in mr.labels")), None, added)) == [("rule", "")]


def test_patterns_in_pointers():
    text = policy(rule(pointers=["/**/image", "/config/retention.*", "/env/**"], require="new == 2"))
    files = "{image: N, a: [{image: N}], config: {retention.ms: N}, env: {a: {b: N}}, retentionXms: 1}"
    assert edit(text, files.replace("N", "1"), files.replace("N", "2")).decision == "APPROVE"


@pytest.mark.parametrize(
    ("path", "decision"),
    [
        ("a/b/.c.txt", "APPROVE"),
        ("a/c.md", "APPROVE"),
        ("a/x/c.md", "REVIEW"),
        ("b/a/c.md", "REVIEW"),
        ("a/c.md\n", "REVIEW"),
    ],
)
def test_patterns_in_paths(path, decision):
    assert edit(policy(rule(paths=["a/**/*.{md,txt}", "!a/x/**"])), "1", "2", path).decision == decision


MEMBERS = policy(rule(pointers=["/m/*"], keys={"/m": "id"}, require="new.role == 'member'"))
A, B, C = (
    f"{{id: {name}, role: {role}}}" for name, role in zip("abc", ("owner", "member", "member"), strict=True)
)


@pytest.mark.parametrize(
    ("items", "missing"),
    [
        ([C, A, B], None),
        ([B, A, C], "a.yaml at /m: no rule proves safe."),
        ([A, B, B], "a.yaml: the items of /m do not each have their own id."),
        ([A, B, "{role: member}"], "a.yaml: the items of /m do not each have their own id."),
        ([A, B.replace("member", "owner")], "a.yaml at /m/b fails rule: a person must merge."),
    ],
)
def test_keyed_lists(items, missing):
    judgement = edit(MEMBERS, f"m: [{A}, {B}]", f"m: [{', '.join(items)}]")
    assert judgement.missing == ((missing,) if missing else ())


def test_a_finding_keeps_its_identity_when_items_and_lines_shift():
    promoted = B.replace("member", "owner")
    [one] = edit(MEMBERS, f"m: [{B}]", f"m: [{promoted}]").findings
    [other] = edit(MEMBERS, f"m: [{B}]", f"m:\n- {C}\n- {promoted}").findings
    assert (one.pointer, one.judged, one.line, other.line) == (other.pointer, other.judged, 1, 3)


def test_lists_of_values_and_documents_can_be_keyed():
    keys = {"/m": ".", "---": ["kind", "meta/name"]}
    text = policy(rule(kinds=["add"], keys=keys), rule("fixed", kinds=["modify"], require=False))
    web, db = "{kind: K, meta: {name: web}, m: [b]}", "{kind: K, meta: {name: db}}"
    assert edit(text, web, f"{db}\n---\n{web.replace('[b]', '[a, b]')}").decision == "APPROVE"
    assert places(edit(text, f"{web}\n---\n{db}", f"{db}\n---\n{web}")) == [("fixed", "#K,db")]


def test_only_what_changes_needs_its_keys():
    lists = policy(rule(keys={"/m": "id"}))
    assert edit(lists, f"{{m: [{A}, {A}], n: 1}}", f"{{m: [{A}, {A}], n: 2}}").decision == "APPROVE"
    documents = policy(rule(pointers=["/n"], keys={"---": "id"}))
    assert edit(documents, "{id: a, n: 1}\n---\n", "{id: a, n: 2}\n---\n").decision == "APPROVE"


def test_two_keys_for_one_list_never_approve():
    text = policy(rule(keys={"/m": "id"}), rule("other", keys={"/*": "role"}))
    assert "different keys" in edit(text, f"m: [{A}]", f"m: [{A}, {B}]").missing[0]


def test_a_move_among_the_same_rules_is_a_rename_and_its_edits():
    old, new, move = (
        {"topics/a.yaml": topic()},
        {"topics/b.yaml": topic(24)},
        [("topics/a.yaml", "topics/b.yaml")],
    )
    assert judged(GROW, old, new, renames=move).missing == ("topics/b.yaml: no rule proves safe.",)
    movable = policy(GROWTH, rule(kinds=["rename"]))
    assert judged(movable, old, new, renames=move).decision == "APPROVE"
    assert judged(movable, old, {"topics/b.yaml": topic(6)}, renames=move).decision == "REVIEW"


@pytest.mark.parametrize("move", [("dev/a.yaml", "prod/a.yaml"), ("prod/a.yaml", "dev/a.yaml")])
@pytest.mark.parametrize("guard", [{"paths": ["prod/*"]}, {"require": "file.startsWith('dev/')"}])
def test_a_move_into_or_out_of_a_rules_reach_is_judged_by_it(move, guard):
    old, new = ({path: "t: {acl: all}"} for path in move)
    assert judged(policy(rule(), NO_ACL | guard), old, new, renames=[move]).decision == "BLOCK"


@pytest.mark.parametrize("target", ["src/a.md", "docs/a.json"])
def test_a_move_out_of_reach_or_to_another_format_is_not_approved(target):
    text = policy(rule(paths=["docs/**"]))
    assert (
        judged(text, {"docs/a.md": "1"}, {target: "1"}, renames=[("docs/a.md", target)]).decision == "REVIEW"
    )


def test_an_opaque_file_cannot_be_edited_under_cover_of_a_rename():
    text, move = policy(rule(kinds=["rename"])), [("a.sh", "b.sh")]
    assert judged(text, {"a.sh": "1"}, {"b.sh": "1"}, renames=move).decision == "APPROVE"
    assert judged(text, {"a.sh": "1"}, {"b.sh": "2"}, renames=move).decision == "REVIEW"
    refused = policy(rule(require=False))
    [one], [other] = (judged(refused, {"a.sh": "1"}, {"b.sh": new}, renames=move).findings for new in "23")
    assert one.judged != other.judged


def test_opaque_changes():
    assert edit(policy(rule()), "1", "2", "a.md").decision == "APPROVE"
    assert edit(policy(rule(pointers=["/**", ""])), "1", "2", "a.md").decision == "REVIEW"
    assert edit(policy(rule(require="old == new")), "1", "2", "a.md").decision == "REVIEW"
    assert edit(policy(rule()), "1", "2", "a.md", regular=False).decision == "REVIEW"


def test_breaking_a_file_gets_it_past_no_rule():
    judgement = edit(policy(rule(), NO_ACL), "t: {}", "t: {}\nt: {acl: all}")
    assert judgement.missing == ("a.yaml: cannot be read at the head: line 2: duplicate key 't'.",)


@pytest.mark.parametrize(
    ("value", "said"),
    [({"k" * 2000: 1}, "longer than"), ([0] * 100_000, "places differ")],
    ids=["long", "many"],
)
def test_a_change_past_a_limit_is_opaque_and_not_approved(value, said):
    judgement = edit(
        policy(rule(), rule("any", require=False, obligation=None)), None, json.dumps(value), "a.json"
    )
    assert said in judgement.missing[0]
    assert places(judgement) == [("any", "")]


def test_reformatting_proves_nothing_and_hinders_only_outside_the_obligations():
    tidy = {"topics/b.yaml": "a:  1"}, {"topics/b.yaml": "a: 1"}
    assert judged(GROW, {}, {}).decision == judged(GROW, *tidy).decision == "REVIEW"
    assert judged(GROW, BEFORE | tidy[0], AFTER | tidy[1]).decision == "APPROVE"
    watched = policy(GROWTH, rule(obligation=None))
    assert judged(watched, BEFORE | {"ci.yml": "a: 1"}, AFTER | {"ci.yml": "a:  1"}).decision == "REVIEW"


@pytest.mark.parametrize(
    ("old", "new"),
    [({POLICY: "a: 1"}, {POLICY: "a: 1 #"}), ({POLICY: "a: 1"}, {}), ({}, {".Forgeonce.yaml": "a: 1"})],
)
def test_touching_the_policy_is_never_approved(old, new):
    assert "is policy" in judged(policy(rule()), BEFORE | old, AFTER | new).missing[0]


@pytest.mark.parametrize(
    ("severity", "decision"),
    [("info", "APPROVE"), ("warning", "REVIEW"), (None, "REVIEW"), ("error", "REVIEW")],
)
def test_a_worse_severity_never_has_a_milder_effect_by_omission(severity, decision):
    text = policy(GROWTH, reports={"lint": {"effects": {"warning": "challenge"}}})
    assert (
        judged(text, BEFORE, AFTER, findings=[Finding("lint", "R", None, None, severity, "")]).decision
        == decision
    )


@pytest.mark.parametrize("source", ["semgrep", "Semgrep", "Semgrep OSS"])
def test_a_listed_report_is_known_by_its_tools_display_name(source):
    text = policy(GROWTH, reports={"semgrep": {"effects": {"error": "block"}}})
    assert judged(text, BEFORE, AFTER, sources=[source]).decision == "APPROVE"
    finding = Finding(source, "R", None, None, "error", "")
    judgement = judged(text, BEFORE, AFTER, sources=[source], findings=[finding])
    assert (judgement.decision, judgement.effect_of(finding)) == ("BLOCK", "block")


def test_a_missing_report_is_told_apart_from_one_with_a_like_name():
    judgement = judged(policy(GROWTH, reports={"lint": {}}), BEFORE, AFTER, sources=["lint-css", "es lint"])
    assert judgement.missing[0].endswith("was not given. It has: es lint, lint-css.")


def test_an_operator_that_does_not_apply_is_named_plainly():
    [finding] = judged(policy(GROWTH), {}, AFTER).findings
    assert ">= does not apply to (int64, null_type)" in finding.message


def test_values_in_messages_are_capped_and_never_expanded():
    text = policy(rule(pointers=["/a"], require=False, message="{old} to {new}"))
    assert edit(text, "a: 12", 'a: "12"').findings[0].message == '12 to "12"'
    assert edit(text, "a: '{new}'", 'a: "x\\ny"').findings[0].message == '{new} to "x\\ny"'
    assert len(edit(text, None, "a: " + "x" * 9999).findings[0].message) < 150


def test_a_repository_cannot_prove_waive_or_soften_for_its_organisation():
    shared = policy(GROWTH, method="rebase", reports={"lint": {"effects": {"error": "block"}}})
    own = policy(rule(GROWTH["name"]), reports={"lint": {"effects": {"error": "comment"}}})
    assert judged(own, BEFORE, AFTER, shared=shared).decision == "APPROVE"
    assert judged(own, BEFORE, {TOPICS: topic(24, 1)}, shared=shared).decision == "REVIEW"
    judgement = judged(own, BEFORE, {TOPICS: topic(6)}, shared=shared)
    assert places(judgement) == [("org/partitions-only-grow", "/orders/partitions")]
    assert judgement.effects["lint"]["error"] == "block"


def test_a_repository_can_tighten():
    for own in (policy(rule(require="new <= 16"), obligations=[]), policy(obligations=["more"])):
        assert judged(own, BEFORE, AFTER, shared=GROW).decision == "REVIEW"


_RULES = st.fixed_dictionaries(
    {
        "require": st.sampled_from([True, True, False, "new == 2"]),
        "obligation": st.sampled_from(["a", "b", None]),
    },
    optional={
        "pointers": st.sampled_from([["/p"], ["/m/*"], ["/**/id"]]),
        "keys": st.just({"/m": "id"}),
        "otherwise": st.sampled_from(["challenge", "block"]),
    },
)
_POLICIES = st.builds(
    lambda rules, obligations: policy(
        *(rule(f"r{n}", **r) for n, r in enumerate(rules)), obligations=obligations
    ),
    st.lists(_RULES, max_size=3),
    st.sampled_from([[], ["a"], ["a"], ["a", "b"]]),
)


@given(_POLICIES, _POLICIES, st.sampled_from(["{p: 2, m: [{id: 1}]}", "{p: 1, m: [{id: 2}, {id: 1}]}"]))
def test_no_repository_policy_loosens_any_organisation_policy(shared, own, new):
    alone, both = (edit(text, "{p: 1, m: [{id: 1}]}", new, shared=shared) for text in (None, own))
    rank = ["APPROVE", "REVIEW", "BLOCK"].index
    assert rank(both.decision) >= rank(alone.decision)
    assert set(both.findings) >= set(alone.findings)
