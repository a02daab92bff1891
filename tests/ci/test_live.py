"""`forgeonce doctor --live`, on every forge and with faults."""

import json
import os
import subprocess
import sys

import pytest
from harness.driving import QUICK
from harness.front import Response
from harness.gitea.staging import pose_as
from harness.jobs import pipeline_env
from harness.reviewing import Case, is_closed, source
from harness.world import AUTHOR, BOT

from forgeonce import diagnose
from forgeonce.cli import main

resolving = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
STEPS = ["create", "edit", "resolve", "reopen", "close"]


@pytest.fixture
def pull(world):
    return world.open({"a.py": "a\n"}, {"a.py": "a\nb\n"})


def check(world, pull):
    world.front.log.clear()
    report = diagnose(pr=pull.url, token=world.token(), live=True, limits=QUICK)
    return report, [step.result for step in report.live]


def healthy(world, create="worked"):
    resolve = "worked" if world.can_resolve else "not_supported"
    return [create, "worked", resolve, resolve, "worked"]


def assert_one_closed_thread(world, pull):
    (thread,) = pull.comments()
    assert (thread.thread, is_closed(thread), bool(thread.resolved_by)) == (True, True, world.can_resolve)


def test_it_says_what_worked_and_uses_its_thread_again(world, pull, monkeypatch, capsys):
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    assert main(["doctor", "--live", "--pr", pull.url, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [(s["step"], s["result"]) for s in report["live"]] == list(zip(STEPS, healthy(world), strict=True))
    assert (report["can_resolve"], len(world.front.writes)) == (world.can_resolve, 2 + 3 * world.can_resolve)
    assert_one_closed_thread(world, pull)

    assert main(["doctor", "--live", "--pr", pull.url]) == 0
    lines = [line.partition(".")[0] for line in capsys.readouterr().out.splitlines() if line[:5] == "live:"]
    results = (result.replace("_", " ") for result in healthy(world, "reused"))
    assert lines == [f"live: {step} {result}" for step, result in zip(STEPS, results, strict=True)]
    assert_one_closed_thread(world, pull)


def test_it_and_a_review_leave_each_other_alone(world):
    case = Case(world, source("a"))
    case.run()
    before = case.pull.comments()
    assert check(world, case.pull)[1] == healthy(world)
    *review, probe = case.pull.comments()
    assert review == before
    assert probe.line not in {comment.line for comment in review}
    assert (case.writes(), case.run().warnings) == ([], ())
    for channel in ("doctor", "doctor:live"):
        case.run(channel=channel)
    assert probe in case.pull.comments()


@resolving
def test_a_persons_copy_of_its_thread_is_not_its_own(world, pull):
    check(world, pull)
    (thread,) = pull.comments()
    pull.delete(thread.id)
    pull.comment(AUTHOR, thread.body, "a.py", 2)
    (copy,) = pull.comments()
    assert check(world, pull)[1] == healthy(world)
    assert pull.comments()[0] == copy


def test_a_502_for_a_write_that_landed_is_settled_by_the_listing(world, pull):
    world.front.inject(502, "applied", times=5)
    report, results = check(world, pull)
    assert (report.exit_code, results) == (0, healthy(world))
    assert_one_closed_thread(world, pull)


@resolving
@pytest.mark.parametrize(("status", "result", "code"), [(502, "unknown", 75), (403, "failed", 3)])
@pytest.mark.parametrize(
    ("spoiled", "writes", "resolved"),
    [(0, 1, []), (1, 5, [True]), (2, 3, [False]), (3, 4, [True]), (4, 5, [False])],
)
def test_a_spoiled_write_is_named_and_never_resent(
    world, pull, status, result, code, spoiled, writes, resolved
):
    world.front.inject(status, "lost", skip=spoiled)
    report, results = check(world, pull)
    assert (report.exit_code, results[: spoiled + 1]) == (code, [*["worked"] * spoiled, result])
    assert str(status) in report.live[spoiled].detail
    assert len(world.front.writes) == writes
    assert [bool(each.resolved_by) for each in pull.comments() if is_closed(each)] == resolved
    assert check(world, pull)[0].exit_code == 0
    assert_one_closed_thread(world, pull)


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_failed_is_apart_from_not_supported(world, pull):
    world.front.inject(403, "lost", skip=1)
    report, results = check(world, pull)
    assert (report.exit_code, results) == (
        3,
        ["worked", "failed", "not_supported", "not_supported", "worked"],
    )
    assert_one_closed_thread(world, pull)


@resolving
def test_a_write_that_is_accepted_and_never_shown_has_not_worked(world, pull):
    world.front.inject(Response(200, {"id": 1}), "lost", skip=1)
    report, results = check(world, pull)
    assert (report.error, results[1]) == ("not_verified", "unknown")
    assert_one_closed_thread(world, pull)


@resolving
def test_the_thread_is_resolved_even_if_listings_fail_after_it_is_reopened(world, pull):
    def fail_reads():
        world.front.inject(502, "lost", when=lambda request: not request.is_write, times=float("inf"))

    world.front.inject(skip=3, after=fail_reads)
    report, results = check(world, pull)
    assert (report.exit_code, results) == (75, ["worked", "worked", "worked", "unknown", "unknown"])
    assert_one_closed_thread(world, pull)


@resolving
def test_a_create_that_lands_late_is_resolved_by_the_next_check(world, pull):
    world.front.inject(502, "late")
    assert [check(world, pull)[0].exit_code for _ in range(2)] == [75, 0]
    world.front.land_late()
    assert check(world, pull)[1] == healthy(world, "reused")
    assert [comment.resolved_by for comment in pull.comments()] == [BOT, BOT]


def test_killed_checks_leave_one_thread(world, pull):
    command = [sys.executable, "-m", "forgeonce", "doctor", "--live", "--pr", pull.url]
    env = {**os.environ, "FORGEONCE_TOKEN": world.token()}
    for skip in (0, 2 * world.can_resolve):
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        world.front.inject(skip=skip, after=process.kill)
        assert process.wait() == -9
        world.front.reset()
    assert check(world, pull)[1] == healthy(world, "reused")
    assert_one_closed_thread(world, pull)


@pytest.mark.parametrize("world", ["github"], indirect=True)
@pytest.mark.parametrize(("may", "result", "code"), [(True, "worked", 0), (False, "failed", 3)])
def test_on_github_trying_tells_the_right_to_resolve(world, may, result, code):
    world.token_kind, world.contents_write = "actions", may
    pull = world.open({"a.py": "a\n"}, {"a.py": "a\nb\n"})
    report, results = check(world, pull)
    assert (report.can_resolve, results[2], report.exit_code) == (may, result, code)
    assert_one_closed_thread(world, pull)


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_it_writes_only_where_it_is_told_to(world, pull, monkeypatch):
    for name, value in pipeline_env(world, pull).items():
        monkeypatch.setenv(name, value)
    report = diagnose(live=True)
    assert (report.exit_code, "--pr URL" in report.detail, world.front.log) == (2, True, [])
    report, results = check(world, world.open({"a": "a\n", "b": "b\n"}, {"a": None}))
    assert (report.exit_code, results[0], world.front.writes) == (2, "failed", [])


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_gitea_that_can_resolve(world, pull):
    pose_as(world, "1.26.0", resolves=True)
    assert check(world, pull)[1] == ["worked"] * 5
    assert [comment.resolved_by for comment in pull.comments()] == [BOT]


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_only_its_own_unsubmitted_draft_is_thrown_away(world):
    case = Case(world, source("a"))
    check(world, case.pull)
    (thread,) = case.pull.comments()
    draft = (thread.body, thread.path, thread.line)
    case.pull.delete(thread.id)

    case.pull.start_review(BOT, [draft])
    assert check(world, case.pull)[1] == healthy(world)
    case.pull.delete(case.pull.comments()[0].id)
    case.pull.start_review(BOT, [draft])
    assert case.run().verified

    case.pull.start_review(BOT, [(case.threads()[0].body, thread.path, thread.line)])
    report, results = check(world, case.pull)
    assert (report.error, results[0], world.front.writes) == ("pending_review", "failed", [])
