"""What an expression is taken to use, and rules that cannot be evaluated."""

import pytest
from harness.policies import GROWTH, judged, policy, review, routine, rule
from harness.world import AUTHOR, OWNER, REVIEWER

from forgeonce.policy.language.expression import Expression
from forgeonce.policy.load import PolicyFiles


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("!file.startsWith('docs/old/')", {"file"}),
        ("file != r\"\"\"new\"\"\" && file != '''it's old''' // pointer", {"file"}),
        ("document.old.new == 1.5 && document.?pointer.hasValue()", {"document"}),
        ("['a'].all(old, old != file)", {"file"}),
        ("old.all(old, old > -1)", {"old"}),
        ("cel.bind(new, 1, new > 0)", set()),
        ("cel.bind(new, new + 1, new > 0)", {"new"}),
        ("[1].exists(old, old > 0) && old == 1", {"old"}),
        ("{kind: [?optional.of(new)]}.size() > 0 && has(old_document.a)", {"kind", "new", "old_document"}),
        ("[{'lables': 1}].all(mr, mr.lables == 1)", set()),
    ],
)
def test_variables_come_from_the_syntax(text, variables):
    assert Expression(text).mentions - {"optional"} == variables


def test_a_word_in_a_path_does_not_fail_an_opaque_file():
    text = policy(rule(require="!file.startsWith('docs/old/')"))
    assert judged(text, {"docs/a.md": "1"}, {"docs/a.md": "2"}).decision == "APPROVE"
    assert judged(text, {"docs/old/a.md": "1"}, {"docs/old/a.md": "2"}).decision == "REVIEW"


@pytest.mark.parametrize(
    ("text", "fields", "teams"),
    [
        ("mr.author in document.teams && file != 'mr.labels'", {"author"}, set()),
        ("'Acme/A' in mr.teams && !('acme/b' in mr['teams'])", {"teams"}, {"acme/a", "acme/b"}),
        ("mr . ?labels.hasValue() && mr[?'author'].hasValue()", {"labels", "author"}, set()),
        ("'acme/' + file in mr.teams", {"teams"}, None),
        ("'acme/a' in mr.teams || size(mr.teams) == 0", {"teams"}, None),
        ("mr.teams.exists(team, team == 'acme/a')", {"teams"}, None),
        ("'acme/a' in mr['te' + 'ams']", {"author", "teams", "labels"}, None),
        ("cel.bind(m, mr, 'acme/a' in m.teams)", {"author", "teams", "labels"}, None),
    ],
)
def test_the_fields_and_teams_that_must_be_looked_up(text, fields, teams):
    policies = PolicyFiles(policy(rule(require=text), rule("other")).encode()).compile()
    assert set(filter(policies.use, ["author", "teams", "labels"])) == fields
    assert policies.author_teams == teams


@pytest.mark.parametrize(
    ("require", "decision"),
    [
        ("!('Acme/Shop' in mr.teams)", "REVIEW"),
        ("'ACME/shop' in mr.teams && 'acme/shop' in mr.teams", "APPROVE"),
        ("'acme/sho' in mr.teams", "REVIEW"),
    ],
)
def test_a_team_is_the_same_in_any_case(require, decision):
    assert judged(policy(rule(require=require)), {"a": "1"}, {"a": "2"}).decision == decision


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_the_forge_is_told_which_teams_to_prove(world, monkeypatch):
    from forgeonce.forges.github.forge import GitHub

    asked, teams = {}, GitHub.teams

    async def recording(self, repo, user, named=None):
        asked[user.login] = named
        return await teams(self, repo, user, named)

    monkeypatch.setattr(GitHub, "teams", recording)
    needs = {"require": f"'{OWNER}/Shop' in mr.teams", "otherwise": "require-review"}
    pull = routine(world, policy(GROWTH | needs | {"reviewers": [f"@{OWNER}/Security", "someone"]}))
    pull.approve(REVIEWER)
    review(world, pull)
    assert asked == {world.login(AUTHOR): {f"{OWNER}/shop"}, world.login(REVIEWER): {f"{OWNER}/security"}}


GUARD = rule("guard", pointers=["/acl"], obligation=None, require=False, otherwise="block")


@pytest.mark.parametrize("path", ["a.yaml.j2", "a.jsonc", "a.ini", "Pipfile"])
@pytest.mark.parametrize(("old", "new"), [(None, "acl: all"), ("acl: few", "acl: all"), ("acl: few", None)])
def test_a_rule_with_pointers_is_not_passed_by_a_file_with_no_fields(path, old, new):
    sides = [{} if text is None else {path: text} for text in (old, new)]
    assert judged(policy(rule(), GUARD), *sides).missing == (
        f"{path}: guard could not be evaluated, as neither it nor the file's suffix names a format.",
    )
    assert judged(policy(rule(), GUARD | {"paths": ["*.yaml"]}), *sides).decision == "APPROVE"


def test_what_the_rule_would_not_have_judged_or_a_reviewer_has_is_approved():
    assert judged(policy(rule(), GUARD | {"kinds": ["delete"]}), {}, {"a.ini": "1"}).decision == "APPROVE"
    moved = judged(policy(rule(), GUARD), {"a.ini": "1"}, {"b.ini": "1"}, renames=[("a.ini", "b.ini")])
    assert moved.decision == "APPROVE"
    text = policy(rule(), GUARD | {"otherwise": "require-review", "reviewers": ["reviewer"]})
    assert judged(text, {}, {"a.ini": "1"}).decision == "REVIEW"
    assert judged(text, {}, {"a.ini": "1"}, approved_by=["reviewer"]).decision == "APPROVE"


def test_an_error_withholds_approval_whatever_the_effect():
    text = policy(rule(), rule("advice", obligation=None, require="new.x == 1"))
    assert judged(text, {"a.yaml": "a: 1"}, {"a.yaml": "a: 2"}).missing == (
        "a.yaml at /a: advice could not be evaluated.",
    )
