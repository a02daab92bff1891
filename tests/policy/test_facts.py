"""Facts: where they are read, what happens without them, and how they are pinned."""

import hashlib
import json
from pathlib import Path

import pytest
from harness.policies import POLICY, TOPICS, is_approval, judged, policy, review, rule, topic
from harness.reviewing import Case
from harness.served import Served, eventually
from harness.world import REVIEWER

from forgeonce.cli import main
from forgeonce.documents.shape import InvalidFile
from forgeonce.policy.load import PolicyFiles

gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
QUOTA = rule(paths=["**/*.yaml"], pointers=["/*/partitions"], require="new <= facts.quota.most")
FILE = {"file": "quota.json"}
ENOUGH, TOO_FEW = '{"most": 7777}', '{"most": 13}'


def text(source=FILE, *rules):
    return policy(*(rules or [QUOTA]), facts={"quota": source})


def decided(text, base, head=None, path=TOPICS, **options):
    return judged(text, {**base, path: topic()}, {**base, path: topic(24), **(head or {})}, **options)


def test_a_fact_comes_from_the_base_even_if_the_change_edits_it():
    both = text(FILE, QUOTA, rule("any-quota", paths=["quota.json"]))
    assert decided(both, {"quota.json": ENOUGH}).decision == "APPROVE"
    assert decided(both, {"quota.json": TOO_FEW}, {"quota.json": ENOUGH}).decision == "REVIEW"
    assert decided(both, {}, {"quota.json": ENOUGH}).decision == "REVIEW"


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("q.json", None, "is missing: the target branch has no q.json"),
        ("q.json", "{", "cannot be read: line 1"),
        ("q.yaml", "# nothing\n", "is empty"),
        ("q.toml", "", "is empty"),
        ("q.yaml", "most: 99\n---\nmost: 1\n", "has more than one document"),
        ("q.yaml", "most: .nan\n", "holds NUL, NaN"),
        ("q.tfvars", "most = var.x\n", "holds NUL, NaN or an HCL expression"),
    ],
)
def test_a_fact_that_is_not_to_be_had_never_approves(name, content, why):
    lenient = QUOTA | {"require": "true || facts.?quota.hasValue()", "otherwise": "require-review"}
    base = {} if content is None else {name: content}
    found = decided(text({"file": name}, lenient | {"reviewers": ["lead"]}), base, approved_by=["lead"])
    (missing,) = found.missing
    assert f"rule cannot be applied, as the fact quota {why}" in missing


def test_a_list_whose_lines_run_together_is_not_read():
    banned = text({"file": "banned", "format": "lines"}, rule(require="!(mr.author in facts.quota)"))
    assert decided(banned, {"banned": "other\r\n"}).decision == "APPROVE"
    assert decided(banned, {"banned": "other\r\nauthor\r\n"}).decision == "REVIEW"
    assert decided(banned, {"banned": "other\rauthor\r"}).decision == "REVIEW"


def test_a_fact_that_no_rule_on_this_change_uses_is_not_needed():
    other = QUOTA | {"name": "other", "paths": ["elsewhere/**"]}
    found = decided(text(FILE, rule(), other), {})
    assert (found.decision, found.facts) == ("APPROVE", ())


@pytest.mark.parametrize(
    ("source", "base", "decision", "pinned"),
    [
        ({"beside": "q.json"}, {"a/b/q.json": ENOUGH}, "APPROVE", ["a/b/q.json"]),
        ({"beside": "q.json"}, {"a/q.json": ENOUGH}, "REVIEW", ["a/b/q.json"]),
        ({"beside": "../c/q.json"}, {"a/c/q.json": ENOUGH}, "APPROVE", ["a/c/q.json"]),
        ({"beside": "../../../q.json"}, {"q.json": ENOUGH}, "REVIEW", []),
        ({"nearest": "q.json"}, {"q.json": ENOUGH}, "APPROVE", ["a/b/q.json", "a/q.json", "q.json"]),
        ({"nearest": "q.json"}, {"q.json": ENOUGH, "a/q.json": "{"}, "REVIEW", ["a/b/q.json", "a/q.json"]),
    ],
)
def test_a_fact_relative_to_the_changed_file(source, base, decision, pinned):
    found = decided(text(source), base, path="a/b/t.yaml")
    assert (found.decision, [pin.path for pin in found.facts]) == (decision, pinned)


def test_each_folder_sees_its_own_fact():
    base = {"a/q.json": ENOUGH, "b/q.json": TOO_FEW, "c/q.json": ENOUGH}
    old, new = (base | {f"{at}/t.yaml": topic(count) for at in "abc"} for count in (12, 24))
    assert [finding.path for finding in judged(text({"beside": "q.json"}), old, new).findings] == ["b/t.yaml"]


def test_a_file_that_moves_is_judged_by_the_facts_of_both_folders():
    mine = rule(paths=["*/t.yaml"], require="mr.author in facts.quota")
    old, new = ({"a/OWNERS": "other\n", "b/OWNERS": "author\n", f"{at}/t.yaml": "x: 1"} for at in "ab")
    moved = judged(
        text({"beside": "OWNERS", "format": "lines"}, mine), old, new, renames=[("a/t.yaml", "b/t.yaml")]
    )
    assert [finding.path for finding in moved.findings] == ["a/t.yaml"]


def test_each_policy_has_its_own_facts():
    found = decided(text({"file": "own.json"}), {"own.json": ENOUGH, "quota.json": TOO_FEW}, shared=text())
    assert [finding.rule for finding in found.findings] == ["org/rule"]
    assert [pin.name for pin in found.facts] == ["org/quota", "quota"]


@pytest.mark.parametrize(
    ("content", "demand"),
    [
        ('{"shop": ["@Lead", "acme/ops"]}', None),
        ('{"shop": "lead"}', None),
        ('{"shop": ["other"]}', "needs an approval of this commit from other"),
        ('{"shop": ["../x", ""]}', "needs a review, but reviewers_from names nobody"),
        ('{"shop": [1]}', "needs a review, but the result is not a name or a list of names"),
        ('{"search": ["lead"]}', "needs a review, but Key not found"),
    ],
)
def test_reviewers_from_a_fact(content, demand):
    asked = rule(
        require=False, otherwise="require-review", reviewers_from="facts.quota[old_document.orders.owner]"
    )
    found = decided(text(FILE, asked), {"quota.json": content}, approved_by=["lead"])
    assert [demand in missing for missing in found.missing] == ([True] if demand else [])


@pytest.mark.parametrize(
    ("source", "fields", "said"),
    [
        ({}, {}, "give one of file, beside, nearest and job"),
        ({"file": "a.yaml", "job": True}, {}, "give one of"),
        ({"file": "a.yaml", "repo": "acme/x"}, {}, "has repo, ref and file"),
        ({"file": "a.yaml", "repo": "acme/../x", "ref": "main"}, {}, "OWNER/REPO"),
        ({"file": "../a.yaml"}, {}, "use beside"),
        ({"beside": "a/../b.yaml"}, {}, "use beside"),
        ({"file": "OWNERS"}, {}, "format: yaml"),
        (FILE, {"reviewers_from": "codeowners"}, "no other effect takes them"),
        (FILE, {"reviewers_from": "1 + 1", "otherwise": "require-review"}, "not a name or a list of names"),
    ],
)
def test_mistakes_are_named(source, fields, said):
    with pytest.raises(InvalidFile, match=said):
        PolicyFiles(text(source, QUOTA | fields).encode()).compile()


def opened(world, source=FILE, base=None, head=None, *rules):
    return world.open(
        {POLICY: text(source, *rules), TOPICS: topic(), **(base or {})}, {TOPICS: topic(24), **(head or {})}
    )


def test_the_targets_tip_is_read_and_pinned_and_no_marker_shows_it(world, tmp_path):
    pull = opened(world, base={"quota.json": ENOUGH})
    pull.push_target({"quota.json": (now := '{"most": 13, "hidden": "zebra"}')})
    assert review(world, pull, record=tmp_path / "record").decision == "REVIEW"
    digest = "sha256:" + hashlib.sha256(now.encode()).hexdigest()
    pins = json.loads((tmp_path / "record").read_text())["facts"]
    assert pins == [{"name": "quota", "repo": None, "ref": None, "path": "quota.json", "digest": digest}]
    assert len(pull.comments()) == 2
    assert not any("zebra" in comment.body for comment in pull.comments())
    pull.push_target({"quota.json": ENOUGH})
    assert review(world, pull).merged


@gitlab
def test_a_record_without_facts_has_no_such_key(world, tmp_path):
    review(world, opened(world, FILE, {}, {}, rule()), record=tmp_path / "record")
    assert "facts" not in json.loads((tmp_path / "record").read_text())


def stopped_by(world, pull, change, **options):
    fault = world.front.inject(when=is_approval, before=change)
    receipt = review(world, pull, **options)
    assert (len(fault.hits), receipt.refusal, pull.merged(), pull.approvers()) == (
        1,
        "sha_moved",
        None,
        set(),
    )
    return receipt.reasons


CHANGED = ("The fact quota has changed since the decision.",)


@pytest.mark.parametrize("path", ["quota.json", "topics/quota.json"])
@gitlab
def test_a_fact_that_changes_or_appears_stops_the_merge(world, path):
    pull = opened(world, {"nearest": "quota.json"}, {"quota.json": ENOUGH})
    assert stopped_by(world, pull, lambda: pull.push_target({path: TOO_FEW})) == CHANGED


@gitlab
def test_another_change_to_the_target_does_not(world):
    pull = opened(world, base={"quota.json": ENOUGH})
    world.front.inject(when=is_approval, before=lambda: pull.push_target({"other": "1"}))
    assert review(world, pull).merged


def test_a_fact_from_another_repository(world):
    home = world.open({"quota.json": ENOUGH}, {"a": "1"})
    pull = opened(world, FILE | {"repo": home.repo, "ref": "main"})
    assert stopped_by(world, pull, lambda: home.push_target({"quota.json": TOO_FEW})) == CHANGED
    assert review(world, pull).decision == "REVIEW"


@pytest.mark.parametrize(("repo", "why"), [("acme/absent", "does not exist"), ("other/x", "another owner")])
def test_a_repository_that_is_not_to_be_read(world, repo, why):
    pull = opened(world, FILE | {"repo": repo, "ref": "main"})
    assert review(world, pull).decision == "REVIEW"
    assert any(why in comment.body for comment in pull.comments())


@pytest.mark.parametrize("world", ["github", "gitea"], indirect=True)
def test_a_server_shows_a_policy_only_the_repositories_that_its_operator_names(world, tmp_path):
    home = world.open({"quota.json": '{"most": 64, "hidden": "zebra"}'}, {"a": "1"})
    prying = QUOTA | {"require": False, "otherwise": "require-review", "reviewers_from": "facts.quota.hidden"}
    pull = opened(world, FILE | {"repo": home.repo, "ref": "main"}, {}, {}, prying)

    def said(*flags):
        with Served(world, tmp_path / str(len(flags)), *flags, repo=pull.repo) as server:
            server.notify(pull)
            eventually(pull.comments)
            server.settle()
        return "".join(comment.body for comment in pull.comments())

    closed = said()
    assert "zebra" not in closed
    assert "facts-from" in closed
    assert "zebra" in said("--facts-from", home.repo.upper())


@gitlab
def test_the_requests_own_branch_is_no_other_repository(world):
    pull = opened(world, head={"quota.json": ENOUGH})
    own = FILE | {"repo": pull.repo, "ref": "feature"}
    pull.push_target({POLICY: text(own, QUOTA, rule("any", paths=["quota.json"]))})
    assert review(world, pull).decision == "REVIEW"


@gitlab
@pytest.mark.parametrize(
    "source", [FILE, {"nearest": "quota.json"}, FILE | {"repo": "acme/x", "ref": "main"}]
)
def test_the_jobs_fact_replaces_a_declared_one(world, tmp_path, source):
    (file := tmp_path / "given.json").write_text(ENOUGH)
    pull = opened(world, source, {"quota.json": TOO_FEW})
    receipt = review(world, pull, facts={"quota": file, "other": file})
    assert receipt.merged
    assert [warning.partition(":")[0] for warning in receipt.warnings] == ["--fact other is not used"]


@pytest.mark.parametrize("require", ["has(facts.banned)", "'banned' in facts", "facts.?banned.hasValue()"])
def test_asking_whether_a_fact_is_there_does_not_get_round_its_absence(require):
    (missing, _) = decided(policy(rule(pointers=["/*/partitions"], require=f"!({require})")), {}).missing[
        ::-1
    ]
    assert "the fact banned is missing: pass --fact banned=FILE" in missing


def test_facts_as_a_whole_must_be_declared():
    with pytest.raises(InvalidFile, match="declare them under facts"):
        PolicyFiles(policy(rule(require="facts.all(name, facts[name].ok)")).encode()).compile()


def test_check_names_the_facts_that_the_job_must_give(tmp_path, capsys):
    (tmp_path / POLICY).write_text(text(FILE, QUOTA | {"require": "new <= facts.qouta.most"}))
    assert main(["policy", "check", str(tmp_path / POLICY)]) == 0
    assert "The job must pass --fact for: qouta." in capsys.readouterr().out


@gitlab
@pytest.mark.parametrize("declared", [{}, {"quota": {"job": True}}])
def test_a_fact_from_the_job_declared_or_not(world, tmp_path, declared):
    (file := tmp_path / "given.json").write_text(ENOUGH)
    pull = world.open({POLICY: policy(QUOTA, facts=declared), TOPICS: topic()}, {TOPICS: topic(24)})
    assert review(world, pull).decision == "REVIEW"
    assert review(world, pull, facts={"quota": tmp_path / "absent"}).decision == "REVIEW"
    assert stopped_by(world, pull, lambda: file.write_text(TOO_FEW), facts={"quota": file}) == CHANGED


@gitlab
def test_the_job_cannot_supply_a_file_that_the_request_edits(world, tmp_path):
    (tmp_path / ".git").mkdir()
    for name in ("quota.json", "other.json"):
        (tmp_path / name).write_text(ENOUGH)
    pull = opened(world, {"job": True}, {}, {"quota.json": ENOUGH}, QUOTA, rule("any", paths=["*.json"]))
    assert review(world, pull, facts={"quota": tmp_path / "quota.json"}).decision == "REVIEW"
    assert review(world, pull, facts={"quota": tmp_path / "other.json"}).merged


@gitlab
def test_the_review_command_takes_a_fact(world, tmp_path):
    (tmp_path / "given").write_text("most: 64\n")
    case = Case(world, {TOPICS: topic(24)}, {POLICY: text({"job": True}), TOPICS: topic()})
    done = case.command("--fact", "quota=given", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["decision"] == "APPROVE"


@gitlab
def test_a_team_from_a_fact_is_looked_up(world):
    asked = QUOTA | {"otherwise": "require-review", "reviewers_from": "facts.quota.ask"}
    pull = opened(world, FILE, {"quota.json": '{"most": 1, "ask": ["acme/ops"]}'}, {}, asked)
    world.add_to_team("ops", REVIEWER)
    assert review(world, pull).decision == "REVIEW"
    pull.approve(REVIEWER)
    assert review(world, pull).merged


def test_cases_take_a_fact_from_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path(POLICY).write_text(text(FILE | {"repo": "acme/x", "ref": "main"}))
    Path("quota.json").write_text(ENOUGH)
    case = {"name": "a", "base": {TOPICS: topic()}, "head": {TOPICS: topic(24)}, "decision": "APPROVE"}
    Path(".forgeonce.cases.yaml").write_text(json.dumps({"cases": [case]}))
    assert main(["policy", "test", "--fact", "quota=quota.json"]) == 0
    assert main(["policy", "test"]) == 1
    assert "pass --fact quota=FILE" in capsys.readouterr().out
    assert main(["policy", "test", "--fact", "quota"]) == 2
