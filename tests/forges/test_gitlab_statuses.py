"""The checks that the GitLab adapter sees, the bot's commit status, and requests for changes."""

import pytest
from harness.gitlab.state import MAINTAINER
from harness.gitlab.testing import ask, on_gitlab, read_request
from harness.world import AUTHOR, BOT, REVIEWER

from forgeonce.errors import RejectedError
from forgeonce.forges.records import JobIdentity, Status

pytestmark = on_gitlab
BLOCK = Status(name="forgeonce/default", passed=False, verdict="Blocked", number=1, target="main")
PASS = Status(name="forgeonce/default", passed=True, verdict="Nothing blocks", number=1, target="main")


@pytest.fixture
def pull(world):
    pull = world.open({"app.py": "a\n"}, {"app.py": "a\nb\n"})
    pull.project.settings["only_allow_merge_if_pipeline_succeeds"] = True
    return pull


def checks(world, pull, job=None):
    request, asker = read_request(world, pull), job and JobIdentity(id=str(job.id))
    found = ask(world, lambda forge: forge.statuses(pull.repo, pull.number).checks(request, asker))
    return sorted((check.name, "own" if check.own else check.state) for check in found)


def publish(world, pull, status):
    """Whether the status was written. A second run must find nothing due."""
    request = read_request(world, pull)

    async def call(forge):
        statuses = forge.statuses(pull.repo, pull.number)
        if due := await statuses.is_due(request, status):
            assert (await statuses.set(request, status)).applied
            assert not await statuses.is_due(request, status)
        return due

    return ask(world, call)


@pytest.mark.parametrize(
    ("status", "may_fail", "state"),
    [
        ("success", False, "passed"),
        ("skipped", False, "passed"),
        ("failed", False, "failed"),
        ("canceled", False, "failed"),
        ("failed", True, "passed"),
        ("manual", True, "passed"),
        ("manual", False, "running"),
        ("created", False, "running"),
        ("waiting_for_resource", False, "running"),
    ],
)
def test_the_state_of_a_job(world, pull, status, may_fail, state):
    pull.mr.start_pipeline().add("test", status, allow_failure=may_fail)
    assert checks(world, pull) == [("test", state)]


def test_a_retry_or_a_new_pipeline_replaces_only_the_same_job(world, pull):
    first = pull.mr.start_pipeline()
    for name in ("flaky", "again", "broken"):
        first.add(name, "failed")
    first.add("flaky", "success")
    pull.mr.start_pipeline().add("again", "success")
    assert checks(world, pull) == [("again", "passed"), ("broken", "failed"), ("flaky", "passed")]


@pytest.mark.parametrize("kind", ["head", "merge"])
@pytest.mark.parametrize("pusher", [AUTHOR, BOT])
def test_a_merge_request_pipeline_does_not_hide_the_branch_pipeline(world, pull, kind, pusher):
    pull.mr.author = world.accounts[pusher]
    pull.mr.start_pipeline().add("test", "failed")
    beside = pull.mr.start_pipeline(kind)
    beside.add("test", "success")
    job = beside.add("forgeonce", "running")
    assert checks(world, pull, job) == [("forgeonce", "own"), ("test", "failed"), ("test", "passed")]


@pytest.mark.parametrize("kind", ["branch", "head", "merge"])
def test_an_earlier_commit_has_no_say(world, pull, kind):
    pull.mr.start_pipeline(kind).add("test", "failed")
    assert checks(world, pull) == [("test", "failed")]
    pull.push({"app.py": "c\n"})
    assert checks(world, pull) == []


def test_downstream_pipelines_stand_for_their_trigger_jobs(world, pull):
    elsewhere = world.open({}, {"a": "1\n"}).project
    elsewhere.pipeline_role = MAINTAINER
    top = pull.mr.start_pipeline("head")
    job = top.trigger("lint", "running").add("forgeonce", "running")
    top.trigger("api").trigger("deep").add("test", "failed")
    top.trigger("optional", allow_failure=True).add("test", "failed")
    top.trigger("deploy", project=elsewhere).add("smoke", "running")
    top.add("invalid", "failed", kind="bridge")
    assert checks(world, pull, job) == [
        ("api/deep/test", "failed"),
        ("deploy", "running"),
        ("invalid", "failed"),
        ("lint/forgeonce", "own"),
        ("optional", "passed"),
    ]


def test_a_pipeline_that_failed_before_it_had_jobs(world, pull):
    pull.mr.start_pipeline().empty_status = "failed"
    assert checks(world, pull) == [("pipeline", "failed")]
    assert not publish(world, pull, PASS)
    pull.mr.start_pipeline().add("test", "success")
    assert checks(world, pull) == [("test", "passed")]


def test_hidden_pipelines_are_not_taken_for_none(world, pull):
    pull.set_check("test", "failed")
    pull.project.pipeline_role = MAINTAINER
    with pytest.raises(RejectedError, match="Reporter role"):
        checks(world, pull)


@pytest.mark.parametrize("kind", ["branch", "head", "merge"])
def test_the_status_joins_the_pipeline_that_decides(world, pull, kind):
    pull.mr.start_pipeline().add("build", "success")
    pipeline = pull.mr.start_pipeline(kind)
    pipeline.add("test", "success")
    assert publish(world, pull, BLOCK)
    assert (pull.mr.head_pipeline, pull.mr.merge_status()) == (pipeline, "ci_must_pass")
    assert publish(world, pull, PASS)
    assert (pull.mr.head_pipeline, pull.mr.merge_status()) == (pipeline, "mergeable")
    assert pull.bot_statuses() == [
        (BLOCK.name, False, BLOCK.description),
        (PASS.name, True, PASS.description),
    ]


def test_the_status_follows_a_branch_pipeline_that_took_over(world, pull):
    pull.mr.start_pipeline("head").add("test", "success")
    pull.mr.head_pipeline = pull.mr.start_pipeline()
    pull.set_check("jenkins", "passed")
    assert publish(world, pull, BLOCK)
    assert pull.mr.pipeline == "failed"


@pytest.mark.parametrize("idle", [None, "skipped", "manual"])
def test_the_bot_never_makes_a_passing_pipeline(world, pull, idle):
    if idle:
        pull.mr.start_pipeline().add("deploy", idle, allow_failure=True)
    assert not publish(world, pull, PASS)
    other = Status(name="forgeonce/docs", passed=False, verdict="Blocked", number=1, target="main")
    assert publish(world, pull, BLOCK)
    assert publish(world, pull, other)
    assert pull.mr.pipeline == "failed"
    assert publish(world, pull, PASS)
    assert publish(world, pull, Status(name=other.name, passed=True, verdict="Fine", number=1, target="main"))
    assert pull.mr.pipeline == "canceled"
    assert {state for _, state in checks(world, pull)} == {"passed"}
    pull.set_check("jenkins", "passed")
    assert publish(world, pull, PASS)


def test_a_failure_moves_on_to_a_pipeline_that_comes_later(world, pull):
    assert publish(world, pull, BLOCK)
    pull.mr.start_pipeline("head").add("test", "success")
    assert publish(world, pull, BLOCK)
    assert pull.mr.pipeline == "failed"
    assert publish(world, pull, PASS)
    assert checks(world, pull) == [(PASS.name, "passed"), ("test", "passed")]


def test_a_copy_by_someone_else_is_replaced(world, pull):
    pull.mr.start_pipeline().add(BLOCK.name, "failed", kind="status", description=BLOCK.description)
    assert publish(world, pull, BLOCK)


def test_a_fork_gets_a_status_only_in_a_pipeline_of_the_target(world):
    pull = world.open({}, {"a": "1\n"}, fork=True)
    assert not publish(world, pull, BLOCK)
    pull.set_check("test", "failed")
    assert checks(world, pull) == [("test", "failed")]
    assert not publish(world, pull, BLOCK)
    pull.mr.start_pipeline("head", pull.project).add("test", "success")
    assert publish(world, pull, BLOCK)
    assert pull.mr.pipeline == "failed"


@pytest.mark.parametrize("required", [True, False])
def test_a_status_is_required_if_pipelines_must_succeed(world, pull, required):
    pull.project.settings["only_allow_merge_if_pipeline_succeeds"] = required
    request = read_request(world, pull)
    assert ask(world, lambda forge: forge.statuses(pull.repo, 1).is_required(request, "any")) is required


def test_a_request_for_changes_stands_until_its_author_approves(world, pull):
    def objectors():
        request = read_request(world, pull)
        return [
            user.login for user in ask(world, lambda forge: forge.merging(pull.repo, 1).objectors(request))
        ]

    pull.comment(AUTHOR, "requested changes")
    pull.approve(REVIEWER)
    assert objectors() == []
    pull.request_changes(REVIEWER)
    pull.push({"app.py": "c\n"})
    assert objectors() == [REVIEWER]
    pull.mr.reviewers[REVIEWER] = "unreviewed"
    assert objectors() == [REVIEWER]
    del pull.mr.reviewers[REVIEWER]
    pull.comment(REVIEWER, "approved this merge request")
    assert objectors() == [REVIEWER]
    pull.approve(REVIEWER)
    assert objectors() == []


def test_a_server_that_does_not_name_a_jobs_pipeline(world, pull):
    world.job_pipelines = False
    pull.set_check("test", "failed")
    pull.mr.start_pipeline("head").add("lint", "success")
    assert checks(world, pull) == [("lint", "passed"), ("test", "failed")]
    assert publish(world, pull, BLOCK)
