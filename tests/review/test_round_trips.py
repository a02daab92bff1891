"""How many requests a run makes, and how many of them wait for one another."""

import threading

import pytest
from harness.gitea.staging import pose_as
from harness.jobs import actions_env, pipeline_env, pull_event
from harness.reviewing import PATH, Case, is_closed, lint, source
from harness.runners import check_out
from harness.simulator import git
from harness.world import REVIEWER

from forgeonce.forges.gitea.conversations import review_comments

simulators = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
gitea = pytest.mark.parametrize("world", ["gitea"], indirect=True)
POLICY = ".forgeonce.yaml"
BLOCKING = {POLICY: "version: 1\nreports: {lint: {effects: {error: block}}}\n"}


@pytest.fixture
def in_job(world, tmp_path, monkeypatch):
    """Sets the variables of a job that was started when the target was this branch at this commit."""

    def start(pull, branch, commit):
        if world.site.kind == "gitlab":
            target = {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": branch, "CI_MERGE_REQUEST_DIFF_BASE_SHA": commit}
            env = pipeline_env(world, pull, **target)
        else:
            event = pull_event(pull)
            event["pull_request"]["base"] = {"ref": branch, "sha": commit}
            env = actions_env(world, pull, tmp_path, event=event)
        for name, value in env.items():
            monkeypatch.setenv(name, value)

    return start


def is_the_request(request):
    return request.path.endswith(("/merge_requests/1", "/pulls/1"))


def reads_the_policy(request):
    return POLICY in request.path


def run_meeting(case, count, when=lambda request: True):
    """A run in which so many of these requests must be in flight at once. If not, they go unanswered."""
    case.front.reset()
    case.front.meet(count, when)
    assert case.run().verified and all(request.status for request in case.front.log)


@simulators
def test_a_rerun_in_a_job_is_one_round_trip(world, in_job):
    case = Case(world, source("a"))
    in_job(case.pull, "main", case.pull.target_log()[0])
    case.run()
    case.front.reset()
    case.run()
    run_meeting(case, len(case.front.log))


@simulators
def test_a_clone_names_the_likely_target_too(world, tmp_path, monkeypatch):
    case, clone = Case(world, {"app.py": source("a")}), tmp_path / "clone"
    check_out(world, case.pull, clone)
    git(clone, "update-ref", "refs/remotes/origin/main", "HEAD")
    git(clone, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    monkeypatch.chdir(clone)
    run_meeting(case, 2, lambda request: is_the_request(request) or request.path.endswith("/main"))


@simulators
@pytest.mark.parametrize("change", ["the target moved", "another target", "no such commit", "no such branch"])
def test_the_policy_is_the_present_targets_whatever_the_job_says(world, in_job, change):
    case = Case(world, source("a"))
    branch, commit = "main", case.pull.target_log()[0]
    if change == "another target":
        case.pull.retarget("release")
    case.pull.push_target(BLOCKING)
    in_job(case.pull, "gone" if "branch" in change else branch, "1" * 40 if "commit" in change else commit)
    assert case.run().decision == "BLOCK"


@simulators
def test_a_policy_that_was_read_before_a_wait_is_read_again(world, in_job):
    case = Case(world, source("a"))
    world.head_lag = 3
    case.push(source("a", "b"))
    in_job(case.pull, "main", case.pull.target_log()[0])
    case.front.inject(when=is_the_request, skip=2, before=lambda: case.pull.push_target(BLOCKING))
    assert case.run().decision == "BLOCK"


def test_without_a_checkout_the_files_are_read_in_batches_beside_the_policy(world):
    paths = [f"shop/part{number}.py" for number in range(20)]
    head = {path: "TOP = 1\n" + source(f"n{number}") for number, path in enumerate(paths)}
    case = Case(world, head, dict.fromkeys(paths, "TOP = 1\n"))
    case.run()

    def reads_the_files(request):
        return "part7.py" in request.target or b"part7.py" in request.body

    run_meeting(case, 2, lambda request: reads_the_files(request) or reads_the_policy(request))
    assert (sum(map(reads_the_files, case.front.log)), case.front.writes) == (1, [])
    assert len(case.front.log) < 15


@pytest.fixture
def crowded(world, monkeypatch):
    """The bot's thread on line 2, and more reviews by a person than count as few."""
    monkeypatch.setattr(review_comments, "FEW", 2)
    case = Case(world, source("a") + "MORE = 2\n")
    case.run()
    case.theirs = [case.pull.comment(REVIEWER, "Why?", PATH, line) for line in (1, 2, 5)]
    case.front.reset()
    return case


def reviews_read(front):
    return sum("/reviews/" in request.path for request in front.log)


@gitea
def test_peoples_reviews_are_not_read_by_a_run_that_creates_and_resolves_nothing(crowded):
    assert (crowded.run().verified, reviews_read(crowded.front)) == (True, 1)
    crowded.push("MORE = 2\n")
    crowded.front.reset()
    assert (crowded.run().verified, reviews_read(crowded.front)) == (True, 2)
    assert is_closed(*crowded.threads("a"))


@gitea
def test_they_are_read_once_to_keep_a_new_thread_out_of_a_folded_conversation(crowded):
    crowded.pull.resolve(REVIEWER, crowded.theirs[-1])
    crowded.push(source("a") + "bad(b)\n")
    crowded.run()
    (new,) = crowded.threads("b")
    assert new.line != 5 and crowded.pull.files_tab()[new.id] == "shown"
    assert reviews_read(crowded.front) == len(crowded.theirs) + 4  # The bot's first thrice, and its new one.


@gitea
def test_they_are_read_before_a_resolve_that_would_fold_one_of_them(world, crowded):
    pose_as(world, "1.26.0", resolves=True)
    crowded.push(source("a").replace("bad(a)", "pass") + "MORE = 2\n")
    assert crowded.run().verified
    (thread,) = crowded.threads("a")
    assert (is_closed(thread), thread.resolved_by) == (True, None)


@gitea
def test_verifying_does_not_wait_for_the_list_of_reviews(world):
    case = Case(world, source("a"))

    def verifies(request):
        is_about_reviews = "/reviews" in request.path or request.path.endswith("/version")
        return is_about_reviews and not request.is_write and bool(case.front.writes)

    run_meeting(case, 3, verifies)


@gitea
def test_a_diff_of_a_newer_push_with_as_many_lines_is_not_taken_for_the_heads(world):
    case = Case(world, source("a", "b"))
    old, reports, seen = case.pull.head, [lint(case.files)], threading.Semaphore(0)

    def push():
        seen.acquire(), seen.acquire()
        case.push(source("b", "a"))

    for ending in (f"/pulls/{case.pull.number}", "/head"):
        world.front.inject(
            when=lambda request, ending=ending: request.path.endswith(ending), after=seen.release
        )
    world.front.inject(when=lambda request: request.path.endswith(".diff"), before=push)
    assert (case.run(reports, sha=old).refusal, case.threads()) == ("sha_moved", [])


@gitea
def test_verifying_does_not_read_peoples_reviews_again(world):
    case = Case(world, source("a") + "MORE = 2\n")
    for line in (1, 5):
        case.pull.comment(REVIEWER, "Why?", PATH, line)
    case.front.reset()
    assert (case.run().verified, reviews_read(case.front)) == (True, 3)
