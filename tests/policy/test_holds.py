"""People and checks outrank the bot, and the merge request says what the bot has decided."""

import json

import pytest
from harness.front import Response
from harness.policies import GROWTH, POLICY, TOPICS, actions, is_merge, policy, review, routine, rule, topic
from harness.world import BOT, REVIEWER
from msgspec.structs import replace

from forgeonce import Finding, InputError, RejectedError, Report, UnverifiedError
from forgeonce.forges.records import Status

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
BLOCKED = policy(rule(require="new < 20", pointers=["/*/partitions"], otherwise="block"))


def summary(pull):
    (found,) = (comment.body for comment in pull.comments() if '"summary-comment"' in comment.body)
    return found


def is_status(request):
    return request.is_write and "/statuses/" in request.path


def assert_held(world, pull, why):
    receipt = review(world, pull)
    assert (receipt.decision, receipt.refusal, actions(receipt), pull.merged()) == ("APPROVE", None, [], None)
    assert why in " ".join(receipt.reasons)
    assert why in summary(pull).partition("Not merged yet")[2]
    world.front.reset()
    assert (review(world, pull).reasons, world.front.writes) == (receipt.reasons, [])


def test_a_request_for_changes_holds_the_merge_until_it_is_lifted(world):
    pull = routine(world)
    pull.request_changes(REVIEWER)
    assert_held(world, pull, f"Changes are requested by {world.login(REVIEWER)}")
    pull.approve(REVIEWER)
    assert review(world, pull).merged
    assert "Not merged" not in summary(pull)


def test_a_check_holds_the_merge_until_it_has_passed(world):
    pull = routine(world)
    pull.set_check("unit", "running")
    assert_held(world, pull, "still running: unit")
    pull.set_check("unit", "failed")
    assert_held(world, pull, "have failed: unit")
    pull.set_check("unit", "passed")
    assert review(world, pull).merged


@simulated
def test_the_policy_names_the_checks_that_hold_nothing(world):
    document = json.loads(policy(GROWTH))
    document["merge"]["ignore_checks"] = ["coverage/*"]
    pull = routine(world, json.dumps(document))
    pull.set_check("coverage/patch", "failed")
    assert review(world, pull).merged


@simulated
def test_an_objection_that_arrives_with_the_approval_stops_the_merge(world):
    pull = routine(world)
    objects = lambda: pull.request_changes(REVIEWER)  # noqa: E731
    world.front.inject(
        when=lambda r: r.is_write and (b'APPROVE"' in r.body or "/approve" in r.path), after=objects
    )
    assert (review(world, pull).merged, pull.merged()) == (False, None)
    assert not any(map(is_merge, world.front.log))


@on_gitlab
def test_a_failed_gate_holds_the_merge(world):
    pull = routine(world)
    report = Report("lint", (Finding("lint", "R", TOPICS, 3, "error", "Wrong"),))
    receipt = review(world, pull, [report], fail_on="error")
    assert (receipt.decision, receipt.gate_failed, pull.merged()) == ("APPROVE", True, None)
    assert "fails the gate" in summary(pull)


@on_gitlab
def test_the_summary_says_why_in_every_case(world):
    pull = routine(world)
    review(world, pull, merge=False)
    assert "was not asked to merge" in summary(pull)
    pull.set_draft(True)
    review(world, pull)
    assert "It is a draft" in summary(pull)
    pull.set_draft(False)
    world.front.inject(Response(403, {"message": "403 Forbidden"}), "lost", when=is_merge)
    with pytest.raises(RejectedError):
        review(world, pull)
    assert "The forge refused the bot" in summary(pull)


def test_the_verdict_is_a_commit_status_that_is_set_once(world):
    pull = routine(world, BLOCKED)
    pull.set_check("unit", "passed")
    for _ in range(2):
        review(world, pull, channel="policy", merge=False)
    assert pull.bot_statuses() == [
        ("policy", False, "BLOCK: the policy forbids this change. (request 1 into main)")
    ]
    assert not any("blocks the merge" in comment.body for comment in pull.comments())
    pull.push({TOPICS: topic(16)})
    pull.set_check("unit", "passed")
    for _ in range(2):
        review(world, pull, channel="policy", merge=False)
    assert [status[:2] for status in pull.bot_statuses()] == [("policy", True)]


@on_gitlab
def test_the_status_stands_beside_a_ci_job_of_the_same_name(world):
    pull = routine(world, BLOCKED)
    pull.mr.start_pipeline("head").add("forgeonce", "running")
    for _ in range(2):
        assert review(world, pull).warnings == ()
    assert [status[:2] for status in pull.bot_statuses()] == [("forgeonce (policy)", False)]


@simulated
def test_there_is_no_status_without_a_policy(world):
    review(world, world.open({"README.md": "Shop\n"}, {TOPICS: topic()}), merge=False)
    assert not any("statuses" in request.path for request in world.front.log)


@simulated
def test_a_token_that_may_not_set_the_status_gets_a_warning(world):
    pull = routine(world, BLOCKED)
    world.front.inject(Response(403, {"message": "Forbidden"}), "lost", when=is_status)
    receipt = review(world, pull)
    assert (receipt.verified, receipt.gate_failed) == (True, True)
    assert "commit status forgeonce was not set" in receipt.warnings[0]


@simulated
def test_a_status_with_an_unknown_outcome_is_read_and_not_resent(world):
    landed, lost = routine(world, BLOCKED), routine(world, BLOCKED)
    world.front.inject(Response(502), "applied", when=is_status)
    assert review(world, landed).verified
    world.front.inject(Response(502), "lost", when=is_status)
    with pytest.raises(UnverifiedError):
        review(world, lost)
    assert (len(landed.bot_statuses()), sum(map(is_status, world.front.log))) == (1, 2)


def test_an_invalid_policy_is_told_on_the_merge_request_and_closes_nothing(world):
    pull = routine(world, BLOCKED)
    review(world, pull)
    threads = [comment for comment in pull.comments() if comment.thread]
    pull.push_target({POLICY: "version: 1\nrulez: []\n"})
    for writes in (2, 0):
        world.front.reset()
        with pytest.raises(InputError, match="unknown key 'rulez'"):
            review(world, pull)
        assert len(world.front.writes) == writes
    assert "the policy is invalid" in summary(pull) and f"{POLICY}:2" in summary(pull)
    assert [comment for comment in pull.comments() if comment.thread] == threads != []
    assert (pull.bot_statuses()[-1][1:], BOT in pull.approvers()) == (
        (False, "The policy is invalid. (request 1 into main)"),
        False,
    )


@on_gitlab
@pytest.mark.parametrize("before", [{}, {POLICY: policy(GROWTH)}], ids=["first policy", "changed policy"])
def test_the_summary_warns_of_a_change_that_breaks_the_policy(world, before):
    pull = world.open({"README.md": "Shop\n", **before}, {POLICY: "version: 1\nrulez: []\n"})
    review(world, pull, merge=False)
    assert "would make the policy invalid" in summary(pull).partition("<details>")[0]
    assert [passed for _, passed, _ in pull.bot_statuses()] == [False] * len(before)


def test_someone_elses_check_holds_the_merge_whatever_its_name(world):
    pull = routine(world)
    pull.set_check("forgeonce", "failed")
    assert_held(world, pull, "have failed: forgeonce")


@simulated
def test_a_run_without_the_blocking_report_does_not_lift_the_block(world):
    pull = routine(world, policy(GROWTH, reports={"lint": {"effects": {"error": "block"}}}))
    pull.set_check("unit", "passed")
    review(world, pull)
    assert pull.bot_statuses() == []
    review(world, pull, [Report("lint", (Finding("lint", "R", TOPICS, 3, "error", "Wrong"),))])
    review(world, pull)
    assert pull.bot_statuses()[-1][1] is False
    review(world, pull, [Report("lint", ())], merge=False)
    assert pull.bot_statuses()[-1][1] is True


@simulated
def test_making_a_file_unreadable_does_not_lift_a_block(world):
    pull = routine(world, BLOCKED)
    review(world, pull)
    pull.push({TOPICS: topic(24) + "  owner: shop\n"})
    assert review(world, pull).decision == "REVIEW"
    (thread,) = (comment for comment in pull.comments() if comment.thread)
    assert ("forgeonce:closed" in thread.body, pull.bot_statuses()[-1][1]) == (False, False)


@simulated
def test_a_change_that_only_mends_the_policy_can_pass(world):
    pull = world.open({POLICY: "version: 1\nrulez: []\n"}, {POLICY: policy(GROWTH)})
    pull.set_check("unit", "passed")
    with pytest.raises(InputError):
        review(world, pull)
    assert [passed for _, passed, _ in pull.bot_statuses()] == [True]


@pytest.mark.parametrize(
    ("passed", "shown", "about", "replaces"),
    [
        (True, False, {}, True),
        (True, False, {"target": "release"}, True),
        (True, False, {"number": 2}, True),
        (True, False, {"number": 2, "target": "release"}, False),
        (True, False, {"number": 2, "target": "é" * 200}, False),
        (False, True, {"number": 2, "target": "release"}, True),
        (False, False, {"number": 2}, False),
        (True, True, {"number": 2}, False),
    ],
)
def test_two_requests_with_one_head_share_a_status_and_the_failure_wins(passed, shown, about, replaces):
    status = Status(name="forgeonce", passed=passed, verdict="Said.", number=1, target="main")
    other = replace(status, **about).description
    assert len(other) <= 140 and other.isascii()
    assert status.replaces(passed=shown, description=other, by_bot=True) is replaces
