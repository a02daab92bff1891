"""Checks and objections on the real Gitea. The statuses of CI jobs are staged, as no runner takes part."""

import pytest
from harness.driving import drive, settled
from harness.gitea.staging import pose_as
from harness.world import BOT, REVIEWER

from forgeonce.forges.records import JobIdentity, Status

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)

ACTIONS = JobIdentity(name="lint", run="70", run_number="7", workflow="review")
PIPELINE = "https://ci.example.com/repos/3/pipeline/7"


@pytest.fixture
def pull(world):
    return world.open({"README": "Shop\n"}, {"app.py": "one\n"})


async def look(forge, pull):
    return forge.statuses(pull.repo, pull.number), await forge.review(pull.repo, pull.number).request()


async def own(forge, pull, asker):
    statuses, request = await look(forge, pull)
    return [check.name for check in await statuses.checks(request, asker) if check.own]


@pytest.mark.parametrize(
    ("version", "ours", "theirs"), [("1.25.5", 7, 70), ("15.0.1+gitea-1.22.0", 7, 70), ("1.26.0", 70, 7)]
)
@drive
async def test_an_actions_job_knows_its_own_status(world, forge, pull, version, ours, theirs):
    def running(name, run, job):
        pull.set_check(name, "running", f"/{pull.repo}/actions/runs/{run}/jobs/{job}")

    pose_as(world, version, resolves=False)
    running("review / lint (push)", theirs, 0)
    assert await own(forge, pull, ACTIONS) == []
    running("review / lint (pull_request)", ours, 0)
    titled = JobIdentity(name="not-its-title", run="70", run_number="7")
    assert await own(forge, pull, titled) == ["review / lint (pull_request)"]
    running("review / lint docs (pull_request)", ours, 1)
    assert await own(forge, pull, ACTIONS) == ["review / lint (pull_request)"]
    assert await own(forge, pull, titled) == []


@drive
async def test_a_woodpecker_workflow_knows_its_own_status(forge, pull):
    asker = JobIdentity(name="lint", run="7", url=PIPELINE)
    pull.set_check("ci/woodpecker/push/lint", "running", f"{PIPELINE}1/1")
    pull.set_check("ci/woodpecker/pr/lint", "running", f"{PIPELINE}/1")
    pull.set_check("ci/woodpecker/pr/tests", "running", f"{PIPELINE}/2")
    assert await own(forge, pull, asker) == ["ci/woodpecker/pr/lint"]


@drive
async def test_only_known_states_pass(forge, pull):
    wanted = {"skipped": "passed", "warning": "passed", "error": "failed", "unheard-of": "failed"}
    for state in wanted:
        pull.set_check(state, state)
    statuses, request = await look(forge, pull)
    assert {check.name: check.state for check in await statuses.checks(request, None)} == wanted


@pytest.mark.parametrize(("patterns", "required"), [(["forge*"], True), ([], True), (["tests"], False)])
@drive
async def test_a_required_status_is_one_that_stops_a_merge(world, forge, pull, patterns, required):
    rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": patterns}
    world.api("POST", f"repos/{pull.repo}/branch_protections", rule)
    pull.set_check("tests", "passed")
    pull.settle()
    statuses, request = await look(forge, pull)
    assert await statuses.is_required(request, "forgeonce") is required
    assert (
        await statuses.set(
            request, Status(name="forgeonce", passed=False, verdict="No.", number=1, target="main")
        )
    ).applied
    merging = forge.merging(pull.repo, pull.number)
    assert (await settled(merging, request)).status == ("blocked" if required else "ready")
    assert (await merging.merge(request, "merge")).applied != required


@drive
async def test_neither_a_withdrawal_nor_a_dismissed_review_is_an_objection(world, forge, pull):
    merging, (_, request) = forge.merging(pull.repo, pull.number), await look(forge, pull)
    world.api("POST", f"{pull.api_path}/reviews", {"event": "APPROVED", "body": "Kept."}, BOT)
    assert (await merging.withdraw((await merging.approvals(request))[0])).applied
    pull.request_changes(REVIEWER)
    *_, ours, theirs = world.api("GET", f"{pull.api_path}/reviews")
    assert ours["state"] == "REQUEST_CHANGES"
    assert [user.login for user in await merging.objectors(request)] == [REVIEWER]
    world.api("POST", f"{pull.api_path}/reviews/{theirs['id']}/dismissals", {"message": "Settled."})
    assert await merging.objectors(request) == ()
