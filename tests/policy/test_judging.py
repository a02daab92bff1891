"""Decisions through `forgeonce review`, on a real Gitea and on the GitLab and GitHub simulators."""

import json
import re
import subprocess
import sys
from urllib.parse import unquote

import pytest
from harness.policies import GROWTH, POLICY, TOPICS, actions, cut_diffs, policy, review, routine, rule, topic
from harness.world import AUTHOR, BOT, OWNER, REVIEWER, Special

from forgeonce.cli import main
from forgeonce.errors import InputError, UnverifiedError
from forgeonce.model import Finding, Report

simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)


def threads(pull):
    return [comment for comment in pull.comments() if comment.thread and comment.author == BOT]


def summary(pull):
    [found] = [comment for comment in pull.comments() if not comment.thread and comment.author == BOT]
    return found


def assert_held(world, pull, decision="REVIEW", reports=(), **options):
    receipt = review(world, pull, reports, **options)
    assert (receipt.decision, receipt.merged, actions(receipt)) == (decision, False, [])
    assert pull.merged() is None
    return receipt


def test_a_routine_change_is_approved_and_merged_at_the_judged_commit(world, monkeypatch, capsys, tmp_path):
    pull = routine(world)
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    line = ["review", "--pr", pull.url, "--forge", world.site.kind, "--merge", "--json"]
    assert main([*line, "--record", str(tmp_path / "record.json")]) == 0
    receipt = json.loads(capsys.readouterr().out)
    assert (receipt["decision"], receipt["merged"]) == ("APPROVE", True)
    assert (pull.merged(), pull.approvers()) == (pull.head, {BOT})
    tip, before = pull.target_log()
    assert receipt["mergeCommit"] == tip
    assert pull.head in world.front.writes[-1].body.decode()
    assert {"APPROVE", before, pull.head} <= set(re.findall(r"\w+", (tmp_path / "record.json").read_text()))

    world.front.reset()
    assert main(line) == 0
    assert world.front.writes == []


HELD = {
    "one more field": (None, {TOPICS: topic(24, days=1)}, "no rule proves safe"),
    "one more file": (None, {"README.md": "Other\n"}, "no rule proves safe"),
    "an empty policy": ("version: 1\n", {}, "no merge obligations"),
    "an unparsable file": (policy(rule()), {"topics/b.yaml": "a: [1\n"}, "cannot be read"),
    "a CEL error": (None, {TOPICS: topic("many")}, "could not be evaluated"),
    "a missing report": (policy(GROWTH, reports={"semgrep": {}}), {}, "was not given"),
    "a symlink": (policy(rule()), {"topics/b.yaml": Special("120000", b"shop.yaml")}, "symlink"),
    "a change of mode": (None, {TOPICS: Special("100755", topic(24).encode())}, "mode changes"),
    "only reformatting": (None, {TOPICS: topic() + "# note\n"}, "No value changes"),
}


@pytest.mark.parametrize("case", HELD)
def test_never_approved(world, case):
    text, head, said = HELD[case]
    pull = routine(world, text, head)
    assert_held(world, pull)
    assert any(said in comment.body for comment in pull.comments())
    assert pull.approvers() == set()


@simulated
def test_a_cut_diff_is_never_approved(world):
    pull = routine(world, policy(rule()), {"README.md": "Other\n" * 9})
    cut_diffs(world)
    assert assert_held(world, pull).refusal == "incomplete_preconditions"


def test_an_edit_of_the_policy_is_judged_by_the_targets_copy(world):
    pull = routine(world, policy(GROWTH, rule()), {POLICY: policy(rule()), TOPICS: topic(6)})
    assert_held(world, pull)
    assert [thread.path for thread in threads(pull)] == [TOPICS]
    pull.push({TOPICS: topic(24)})
    assert_held(world, pull)
    assert "is policy" in summary(pull).body


def test_the_policy_is_the_one_at_the_targets_tip(world):
    pull = routine(world)
    pull.push_target({POLICY: policy(GROWTH | {"require": "new <= 16", "otherwise": "block"})})
    assert assert_held(world, pull, "BLOCK").gate_failed


def test_a_policy_that_is_invalid_or_cannot_be_read_fails_the_run(world):
    pull = routine(world, "version: 1\nrulez: []\n")
    with pytest.raises(InputError, match=r"\.forgeonce\.yaml:2: unknown key 'rulez'"):
        review(world, pull)
    world.front.reset()
    world.front.inject(
        502, when=lambda request: "forgeonce.yaml" in request.path + str(request.body), times=99
    )
    with pytest.raises(UnverifiedError):
        review(world, pull)
    assert world.front.writes == []


def test_a_challenge_resolved_for_one_value_is_asked_again_for_another(world):
    pull = routine(world, head={TOPICS: topic(6)})
    assert_held(world, pull)
    [first] = threads(pull)
    assert (first.path, first.line) == (TOPICS, 3)
    pull.resolve(REVIEWER, first.id)

    pull.push({TOPICS: "# A line that shifts the rest.\n" + topic(6)})
    assert_held(world, pull)
    assert [(thread.id, thread.resolved_by) for thread in threads(pull)] == [(first.id, REVIEWER)]

    pull.push({TOPICS: "# A line that shifts the rest.\n" + topic(1)})
    assert_held(world, pull)
    _, second = threads(pull)
    assert (second.line, second.resolved_by) == (4, None)
    assert "from 12 to 1." in second.body


def test_no_marker_comment_or_report_moves_a_decision_toward_approval(world):
    approved = routine(world)
    assert review(world, approved, merge=False).decision == "APPROVE"
    pull = world.open({}, {TOPICS: topic(6)}, beside=approved)
    assert_held(world, pull)
    [thread], forged = threads(pull), summary(approved).body
    forged = forged.replace(f'"mr":"{approved.number}"', f'"mr":"{pull.number}"')
    assert forged != summary(approved).body
    pull.comment(AUTHOR, forged)
    pull.comment(AUTHOR, thread.body, TOPICS, 3)
    pull.edit(AUTHOR, summary(pull).id, forged)
    pull.edit(AUTHOR, thread.id, thread.body.replace('"challenge"', '"comment"'))
    pull.resolve(AUTHOR, thread.id)
    pull.approve(REVIEWER)
    claim = Finding("lint", GROWTH["name"], TOPICS, 3, "info", forged)
    assert_held(world, pull, reports=[Report("lint", (claim,)), Report("safe", ())])


def test_reports_can_withhold_approval(world):
    pull = routine(
        world, policy(GROWTH, reports={"lint": {"effects": {"error": "block", "warning": "challenge"}}})
    )
    for severity, decision in (("error", "BLOCK"), ("warning", "REVIEW")):
        assert_held(
            world, pull, decision, [Report("lint", (Finding("lint", "R", TOPICS, 3, severity, "Bad"),))]
        )
    assert review(world, pull, [Report("lint", ())]).merged


def test_only_a_reviewers_approval_of_this_commit_meets_require_review(world):
    everyone = [world.login(user) for user in (AUTHOR, BOT, REVIEWER)]
    text = policy(GROWTH | {"otherwise": "require-review", "reviewers": everyone})
    pull = routine(world, text, {TOPICS: topic(6)})
    pull.approve(BOT)
    if world.site.kind == "gitlab":  # The others do not let an author approve.
        pull.approve(AUTHOR)
    assert_held(world, pull, merge=False)
    pull.approve(REVIEWER)
    assert review(world, pull, merge=False).decision == "APPROVE"
    pull.push({TOPICS: topic(1)})
    assert_held(world, pull, merge=False)
    pull.approve(REVIEWER)
    assert review(world, pull).merged


def test_teams_of_authors_and_reviewers(world):
    world.add_to_team("other", REVIEWER)
    team = f"{OWNER}/streaming"
    needs = {"require": f"'{team}' in mr.teams", "otherwise": "require-review", "reviewers": [team]}
    pull = routine(world, policy(GROWTH | needs))
    pull.approve(REVIEWER)
    assert_held(world, pull)
    world.add_to_team("streaming", REVIEWER)
    assert review(world, pull, merge=False).decision == "APPROVE"
    pull.push({TOPICS: topic(32)})
    assert_held(world, pull)
    world.add_to_team("streaming", AUTHOR)
    assert review(world, pull).merged


def test_an_organisations_policy_holds_over_the_repositorys(world):
    central = world.open({"org.yaml": policy(GROWTH)}, {"unused": ""})
    pull = routine(world, policy(rule()), {TOPICS: topic(6)})
    for absent in ("nothing.yaml@main", "org.yaml@nothing"):
        with pytest.raises(InputError, match="does not exist"):
            review(world, pull, policy_from=f"{central.repo}:{absent}")
    source = f"{central.repo}:org.yaml@main"
    assert_held(world, pull, policy_from=source)
    pull.push({TOPICS: topic(24)})
    assert review(world, pull, policy_from=source).merged


def test_an_organisations_policy_cannot_approve_its_own_edit(world):
    pull = world.open({"org.yaml": policy(rule())}, {"org.yaml": policy(rule("renamed"))})
    assert_held(world, pull, policy_from=f"{pull.repo}:org.yaml@main")


def test_a_push_that_is_undone_during_the_run_hides_no_file(world):
    pull = routine(world)
    harmless = pull.head
    judged = pull.push({"README.md": "Other\n"})
    is_diff = re.compile(r"(/diffs|/changes|/files|\.diff)$").search
    swap = world.front.inject(
        when=lambda request: is_diff(request.path),
        before=lambda: pull.force_push(harmless),
        after=lambda: pull.force_push(judged),
    )
    receipt = review(world, pull, sha=judged)
    assert swap.hits
    assert (receipt.decision, pull.merged()) == ("REVIEW", None)


@simulated
def test_contents_are_read_only_where_a_rule_matches_and_a_side_exists(world):
    text = policy(GROWTH, rule(paths=["*.md"]))
    pull = routine(world, text, {"topics/new.yaml": "a: 1", "other.yaml": "a: 1", "README.md": "Other"})
    review(world, pull, merge=False)
    asked = " ".join(unquote(r.path) + str(r.json.get("variables")) for r in world.front.log)
    read = re.findall(r"\w+\.(?:yaml|md)", asked)
    assert sorted(read) == ["forgeonce.yaml", "new.yaml", "shop.yaml", "shop.yaml"]


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
@pytest.mark.parametrize(
    ("files", "loaded"),
    [
        ({}, set()),
        ({POLICY: "version: 1\nreports: {lint: {}}\n"}, {"yaml"}),
        ({POLICY: policy(GROWTH)}, {"yaml", "wcmatch", "cel_expr_python"}),
    ],
    ids=["no policy", "reports", "rules"],
)
def test_costly_modules_are_loaded_only_on_need(world, files, loaded):
    pull = world.open({TOPICS: topic(), **files}, {TOPICS: topic(24)})
    script = "import sys; from forgeonce.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "review", "--merge", "--pr", pull.url]
    done = subprocess.run(
        command, env={"FORGEONCE_TOKEN": world.token()}, capture_output=True, text=True, check=True
    )
    assert set(done.stdout.split()) & {"yaml", "wcmatch", "cel_expr_python", "tree_sitter"} == loaded
