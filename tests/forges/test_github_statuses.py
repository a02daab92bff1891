"""What holds a merge on GitHub: checks, runs of Actions and requests for changes. And the bot's status."""

import pytest
from harness.world import AUTHOR, BOT, FORMER_BOT, REVIEWER

from forgeonce.errors import RejectedError
from forgeonce.forges.records import JobIdentity, Status
from forgeonce.transport.outcomes import Outcome

BLOCKED = Status(name="forgeonce", passed=False, verdict="Blocked.", number=1, target="main")
PASSED = Status(name="forgeonce", passed=True, verdict="Nothing blocks.", number=1, target="main")


@pytest.fixture
def pull(github):
    return github.open({"a": "1\n"}, {"a": "2\n"})


@pytest.fixture
def read(github, pull):
    return github.forge.review(pull.repo, pull.number).request


@pytest.fixture
def statuses(github, pull):
    return github.forge.statuses(pull.repo, pull.number)


@pytest.fixture
def holding(statuses, read):
    """The checks that would hold a merge, as asked by the job `review` of a run."""

    def ask(run=None):
        asker = run and JobIdentity(name="review", run=str(run.id), workflow=run.workflow, runner="ours")
        checks = statuses.checks(read(), asker)
        return sorted((c.name, c.state) for c in checks if c.state != "passed" and not c.own)

    return ask


def test_the_latest_check_run_and_status_of_each_name_count_on_every_page(pull, holding):
    pull.set_check("first", "failed")
    pull.set_status(REVIEWER, "oldest", "error")
    pull.set_status(REVIEWER, "Mended", "failure")
    pull.set_status(REVIEWER, "again", "success")
    for number in range(101):
        pull.set_check(f"check {number}", "passed")
        pull.set_status(REVIEWER, f"status {number}", "success")
    pull.set_check("last", "running")
    pull.set_status(REVIEWER, "mended", "success")
    pull.set_status(REVIEWER, "again", "pending")
    assert holding() == [("again", "running"), ("first", "failed"), ("last", "running"), ("oldest", "failed")]
    pull.push({"a": "3\n"})
    assert holding() == []


@pytest.mark.parametrize(
    ("conclusion", "holds"),
    [
        ("NEUTRAL", False),
        ("SKIPPED", False),
        ("CANCELLED", True),
        ("TIMED_OUT", True),
        ("ACTION_REQUIRED", True),
    ],
)
def test_conclusions(pull, holding, conclusion, holds):
    pull.checks["scan"] = conclusion
    assert holding() == [("scan", "failed")] * holds


def test_only_a_run_s_latest_attempt_counts(pull, holding):
    run = pull.start_workflow("CI").job("test", "failure").job("e2e (${{ matrix.os }})", "cancelled")
    run.again().job("test", "in_progress")
    assert holding() == [("test", "running")]


@pytest.mark.parametrize(
    ("workflow", "event", "result", "expected"),
    [
        ("CI", "pull_request", "success", []),
        ("CI", "pull_request", "in_progress", [("test", "running")]),
        ("CI", "pull_request", "skipped", [("test", "failed")]),
        ("CI", "push", "success", [("test", "failed")]),
        ("Docs", "pull_request", "success", [("test", "failed")]),
    ],
)
def test_a_failure_is_mended_only_by_running_the_same_job_again(
    pull, holding, workflow, event, result, expected
):
    pull.start_workflow("CI").job("test", "failure")
    pull.start_workflow(workflow, event).job("test", result).job("label", "success")
    assert holding() == expected


def test_an_older_run_that_is_attempted_again_is_the_latest(pull, holding):
    older = pull.start_workflow("CI").job("test", "success")
    pull.start_workflow("CI").job("test", "failure")
    assert holding() == [("test", "failed")]
    older.again().job("test", "success")
    assert holding() == []


def test_two_jobs_of_one_run_with_one_name_both_count(pull, holding):
    pull.start_workflow("CI").job("test", "failure").job("test", "success")
    assert holding() == [("test", "failed")]


@pytest.mark.parametrize("event", ["pull_request", "push"])
def test_a_cancelled_run_holds_until_another_takes_its_place(pull, holding, event):
    pull.start_workflow("CI", event).job("test (${{ matrix.os }})", "cancelled")
    pull.start_workflow("CI", event).outcome = "cancelled"
    pull.start_workflow("Docs").job("build", "success")
    assert holding() == [("CI", "failed")]
    pull.start_workflow("CI").job("test (linux)", "success")
    assert holding() == []


@pytest.mark.parametrize(
    ("event", "other"), [("pull_request", "skipped"), ("pull_request_review", "success")]
)
def test_a_run_that_leaves_the_cancelled_job_out_does_not_take_its_place(pull, holding, event, other):
    pull.start_workflow("CI").job("test", "cancelled")
    pull.start_workflow("CI", event).job("test", "skipped").job("label", other)
    assert holding() == [("test", "failed")]


@pytest.mark.parametrize(("outcome", "state"), [("pending", "running"), ("action_required", "failed")])
def test_a_run_without_jobs_counts(pull, holding, outcome, state):
    pull.start_workflow("CI").outcome = outcome
    assert holding() == [("CI", state)]


def test_a_job_that_may_fail_has_passed(pull, holding):
    pull.start_workflow("CI").job("nightly", "failure").outcome = "success"
    assert holding() == []


@pytest.mark.parametrize(
    ("own", "sibling"),
    [("review", "test"), ("Lint it", "review"), ("review (api)", "review (web)"), ("Review", "Review")],
)
@pytest.mark.parametrize(("result", "state"), [("in_progress", "running"), ("failure", "failed")])
def test_the_asker_is_told_from_its_siblings(pull, holding, own, sibling, result, state):
    run = pull.start_workflow("CI").job(sibling, result, "theirs").job(own, "in_progress", "ours")
    assert holding(run) == [(sibling, state)]


def test_the_asker_s_other_runs_are_its_own_and_a_namesake_is_not(pull, holding):
    pull.start_workflow("Review", "pull_request_review").job("Lint it", "failure")
    pull.start_workflow("Review", "push").job("Lint it", "pending")
    run = pull.start_workflow("Review").job("Lint it", "in_progress", "ours")
    pull.start_workflow("Review").outcome = "cancelled"
    pull.start_workflow("Review").outcome = "pending"
    assert holding(run) == []
    pull.start_workflow("Other").job("Lint it", "failure")
    assert holding(run) == [("Lint it", "failed")]


@pytest.mark.parametrize(("event", "holds"), [("pull_request_review", False), ("pull_request", True)])
def test_a_waiting_run_is_not_the_asker_s_if_it_may_bring_a_job_that_was_left_out(
    pull, holding, event, holds
):
    run = pull.start_workflow("CI", "pull_request_review")
    run.job("test", "skipped").job("review", "in_progress", "ours")
    pull.start_workflow("CI", event).outcome = "pending"
    assert holding(run) == [("CI", "running")] * holds


def test_an_asker_on_another_commit_knows_its_earlier_runs(pull, holding):
    pull.start_workflow("Review").job("Lint it", "failure").job("test", "failure")
    run = pull.start_workflow("Review", "issue_comment", pull.tip).job("Lint it", "in_progress", "ours")
    assert holding(run) == [("test", "failed")]


def test_an_asker_from_another_repository_owns_nothing(github, pull, holding):
    pull.start_workflow("Review").job("review", "in_progress", "ours")
    elsewhere = github.open({"a": "1\n"}, {"a": "2\n"}).start_workflow("Review")
    assert holding(elsewhere) == [("review", "running")]


@pytest.mark.parametrize("permission", ["checks", "statuses", "actions"])
def test_a_permission_that_hides_a_check_is_named(github, pull, holding, permission):
    pull.start_workflow("CI")
    setattr(github, f"{permission}_read", False)
    with pytest.raises(RejectedError, match=f"`{permission}: read`"):
        holding()


def test_runs_need_not_be_readable_if_all_the_others_have_passed(github, pull, holding):
    github.actions_read = False
    pull.start_workflow("CI").job("test", "success")
    run = pull.start_workflow("Review").job("Lint it", "in_progress").job("spell", "failure")
    assert holding(run) == [("spell", "failed")]


def test_a_status_is_set_once_for_each_verdict_and_head(pull, statuses, read):
    for status in (BLOCKED, PASSED, BLOCKED):
        assert statuses.is_due(read(), status)
        assert statuses.set(read(), status).applied
        assert not statuses.is_due(read(), status)
    assert [passed for _, passed, _ in pull.bot_statuses()] == [False, True, False]
    pull.push({"a": "3\n"})
    assert statuses.is_due(read(), BLOCKED)


@pytest.mark.parametrize(
    ("state", "pass_is_due"), [("success", True), ("failure", False), ("pending", False)]
)
def test_a_block_replaces_another_s_status_and_a_pass_hides_none(pull, statuses, read, state, pass_is_due):
    pull.set_status(AUTHOR, "ForgeOnce", state, BLOCKED.description)
    assert (statuses.is_due(read(), BLOCKED), statuses.is_due(read(), PASSED)) == (True, pass_is_due)


def test_a_refused_status_names_the_permission(github, statuses, read):
    github.statuses_write = False
    write = statuses.set(read(), BLOCKED)
    assert write.outcome is Outcome.REJECTED
    assert "`statuses: write`" in write.detail


@pytest.mark.parametrize("classic", [False, True])
def test_whether_a_status_is_required(github, statuses, read, classic):
    github.classic_protection, github.required_checks = classic, ["forgeonce"]
    assert [statuses.is_required(read(), name) for name in ("forgeonce", "other")] == [True, False]
    github.front.inject(403, when=lambda request: "/rules/" in request.path)
    assert statuses.is_required(read(), "other") is None


@pytest.fixture
def objectors(github, pull, read):
    return lambda: [user.login for user in github.forge.merging(pull.repo, pull.number).objectors(read())]


def test_a_request_for_changes_stands_until_its_author_approves_or_it_is_dismissed(pull, objectors):
    for _ in range(100):
        pull.approve(FORMER_BOT)
    pull.request_changes(REVIEWER)
    pull.comment(REVIEWER, "remark", "a", 1)
    pull.approve(BOT)
    pull.push({"a": "3\n"})
    assert objectors() == [REVIEWER]
    pull.approve(REVIEWER)
    assert objectors() == []
    pull.request_changes(REVIEWER)
    pull.reviews[-1].state = "DISMISSED"
    assert objectors() == []


@pytest.mark.parametrize(
    ("private", "association", "pushes", "counts"),
    [
        (False, "NONE", False, False),
        (False, "CONTRIBUTOR", False, False),
        (False, "CONTRIBUTOR", True, True),
        (False, "COLLABORATOR", False, True),
        (True, "NONE", False, True),
    ],
)
def test_a_stranger_cannot_hold_a_merge(github, pull, objectors, private, association, pushes, counts):
    pull.target.private, github.standing[REVIEWER] = private, (association, pushes)
    pull.request_changes(REVIEWER)
    assert objectors() == [REVIEWER] * counts
