"""The real server process, keeping merge requests reconciled. Gitea is real; the others are simulated."""

import json
import random
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.deliveries import SECRET
from harness.policies import GROWTH, TOPICS, policy, routine, topic
from harness.served import API_TOKEN, POLICY, Served, counts, eventually, open_pull
from harness.world import BOT, REVIEWER

gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
github = pytest.mark.parametrize("world", ["github"], indirect=True)
gitea = pytest.mark.parametrize("world", ["gitea"], indirect=True)


def threads(pull):
    return [comment for comment in pull.comments() if comment.thread]


def open_findings(pull):
    """The values that threads complain of, leaving out those that the bot has closed."""
    bodies = [thread.body for thread in threads(pull) if "as of" not in thread.body]
    return sorted(int(re.search(r"from 5 to (\d)", body)[1]) for body in bodies)


def hold(world, when=lambda request: request.is_write):
    """Keeps one request from the forge until the returned event is set."""
    release = threading.Event()
    return world.front.inject(when=when, before=lambda: release.wait(60)), release


@gitea
def test_a_real_webhook_opens_threads_and_a_fix_closes_them_and_merges(world, tmp_path):
    with Served(world, tmp_path, "--merge") as server:
        server.settle()  # The next sweep is minutes away, so all that follows is the webhook's doing.
        config = {"url": f"{server.url}/webhook", "content_type": "json", "secret": SECRET}
        wanted = {"type": "gitea", "active": True, "events": ["pull_request", "push"], "config": config}
        hook = world.api("POST", "orgs/acme/hooks", wanted)
        try:
            pull = open_pull(world)
            eventually(lambda: open_findings(pull) == [1, 2])
            assert not pull.merged()

            fix = pull.push(counts(6, 7))
            server.wait_for("reconcile", outcome="merged")
            eventually(lambda: server.metrics()["deliveries_total:own_event"])
        finally:
            world.api("DELETE", f"orgs/acme/hooks/{hook['id']}")
        assert pull.merged() == fix
        assert (len(threads(pull)), open_findings(pull), len(pull.comments())) == (2, [], 3)


def test_200_deliveries_at_once_run_one_at_a_time_and_the_newest_head_wins(world, tmp_path):
    with Served(world, tmp_path) as server:
        server.settle()
        pull = open_pull(world)
        heads = [pull.head]
        fault, release = hold(world)
        server.notify(pull)
        eventually(lambda: fault.hits)
        heads += [pull.push(counts(3, 2)), pull.push(counts(4, 2))]
        time.sleep(0.3)  # For the first run's other writes.
        world.front.log.clear()

        def storm():
            with ThreadPoolExecutor(200) as pool:
                named = random.Random(1).choices(heads, k=200)
                assert set(pool.map(lambda head: server.notify(pull, head=head), named)) == {"queued"}

        storm()
        assert world.front.log == []  # A second run would begin by reading.
        release.set()
        server.settle()
        assert len(server.events("reconcile")) == 2
        assert open_findings(pull) == [2, 4]

        world.front.reset()
        storm()
        server.settle()
        assert world.front.writes == []
        assert (len(threads(pull)), len(pull.comments())) == (3, 4)


@gitlab
def test_other_merge_requests_go_on_while_one_is_stuck(world, tmp_path):
    with Served(world, tmp_path) as server:
        server.settle()
        stuck = open_pull(world)
        other = open_pull(world, beside=stuck)
        fault, release = hold(world)
        server.notify(stuck)
        eventually(lambda: fault.hits)
        server.deliver(stuck.repo.upper(), number=stuck.number)  # Another spelling, and the same lock.
        server.notify(other)
        assert [line["number"] for line in server.wait_for("reconcile")] == [other.number]
        release.set()
        server.settle()
        assert open_findings(stuck) == open_findings(other) == [1, 2]


def test_after_kill_9_and_a_dropped_delivery_the_restart_converges(world, tmp_path):
    with Served(world, tmp_path) as server:
        server.settle()
        pull = open_pull(world)
        world.front.inject(after=lambda: (server.process.kill(), server.process.wait()))
        server.notify(pull)
        assert server.ended() == -signal.SIGKILL
        assert not server.events("reconcile")
    world.front.settle()
    assert pull.comments()
    unheard = open_pull(world, (3, 6), beside=pull)

    with Served(world, tmp_path) as server:
        server.settle()
        assert server.events("recovering")
        assert (open_findings(pull), len(pull.comments())) == ([1, 2], 3)
        assert (open_findings(unheard), len(unheard.comments())) == ([3], 2)


@github
def test_sigterm_lets_the_run_under_way_finish_and_starts_no_other(world, tmp_path):
    with Served(world, tmp_path, "--workers", "1") as server:
        server.settle()
        pull, waiting = open_pull(world), open_pull(world)
        fault, release = hold(world)
        server.notify(pull)
        server.notify(waiting)
        eventually(lambda: fault.hits)
        server.process.terminate()
        server.wait_for("stopping", running=1)
        time.sleep(0.5)
        assert server.process.poll() is None
        release.set()
        assert server.ended() == 0
        assert [line["outcome"] for line in server.events("reconcile")] == ["verified"]
        assert (open_findings(pull), waiting.comments()) == ([1, 2], [])

    with Served(world, tmp_path) as server:
        server.settle()
        assert open_findings(waiting) == [1, 2]
        assert not server.events("recovering")


@github
def test_a_second_sigterm_ends_it_at_once(world, tmp_path):
    open_pull(world)
    fault, release = hold(world)
    with Served(world, tmp_path) as server:
        eventually(lambda: fault.hits)
        server.process.terminate()
        server.wait_for("stopping")
        server.process.terminate()
        assert server.ended() == -signal.SIGTERM
    release.set()


def quiet(server):
    """Waits for a sweep that began after now and found nothing to do."""
    done = len(server.events("sweep"))
    eventually(lambda: any(line["queued"] == 0 for line in server.events("sweep")[done + 1 :]))
    return len(server.settle().events("reconcile"))


def test_the_sweep_skips_what_has_not_moved_and_a_new_policy_is_a_move(world, tmp_path):
    pull = open_pull(world)
    with Served(world, tmp_path, "--sweep-interval", "0.2", repo=pull.repo) as server:
        server.wait_for("reconcile")
        runs = quiet(server)
        assert open_findings(pull) == [1, 2]

        pull.push_target({"README.md": "Unrelated\n"})
        assert quiet(server) == runs

        pull.push_target({".forgeonce.yaml": POLICY.replace("new >= old", "new >= 2")})
        eventually(lambda: open_findings(pull) == [1])

        pull.push(counts(0, 2))
        eventually(lambda: open_findings(pull) == [0])


@gitlab
def test_a_push_of_either_policy_takes_effect_without_waiting_for_the_sweep(world, tmp_path):
    pull = open_pull(world)
    shared = world.open({"org.yaml": "version: 1\n"}, {"other.txt": "text\n"})
    with Served(world, tmp_path, "--policy-from", f"{shared.repo}:org.yaml@main", repo=pull.repo) as server:
        server.settle()
        pull.push_target({".forgeonce.yaml": POLICY.replace("new >= old", "new >= 2")})
        server.deliver(pull.repo, branch="feature")
        assert len(server.settle().events("reconcile")) == 1
        server.deliver(pull.repo, branch="main")
        server.settle()
        assert open_findings(pull) == [1]
        server.deliver(pull.repo, branch="main")
        server.settle()

        shared.push_target({"org.yaml": POLICY.replace("new >= old", "new != 2")})
        server.deliver(shared.repo, branch="main")
        eventually(lambda: open_findings(pull) == [1, 2])


@github
@pytest.mark.parametrize("by", ["sweep", "check"])
def test_an_approved_request_that_could_not_merge_is_revisited(world, tmp_path, by):
    """Resolving a thread changes no listing, and on Gitea sends no event."""
    world.requires_resolved_threads = True
    pull = open_pull(world, (6, 7))
    question = pull.comment(REVIEWER, "Why?", "counts.yaml", 1)
    flags = ["--sweep-interval", "0.2"] if by == "sweep" else []
    with Served(world, tmp_path, "--merge", *flags) as server:
        runs = server.wait_for("reconcile", 3 if flags else 1, decision="APPROVE", outcome="verified")
        assert runs[0]["reasons"]
        updated = pull.updated
        with world.routes.lock:
            pull.resolve(REVIEWER, question)
            pull.updated = updated
        if by == "check":
            server.deliver(pull.repo, passed=pull.head)
        server.wait_for("reconcile", outcome="merged")
        assert pull.merged()


@gitlab
def test_an_unknown_write_is_followed_by_a_new_run_after_a_pause(world, tmp_path):
    pull = open_pull(world, (1, 6))
    fault = world.front.inject(502, "late", when=lambda r: r.is_write and r.path.endswith("/discussions"))
    with Served(world, tmp_path, "--retry-pause", "0.3") as server:
        (first,) = server.wait_for("reconcile")
        assert (first["outcome"], first["unknown_writes"], first["level"]) == ("unverified", 1, "warning")
        server.notify(pull)  # Not even news cuts this pause short.
        time.sleep(0.5)
        world.front.land_late()
        server.settle()
        assert [line["outcome"] for line in server.events("reconcile")] == ["unverified", "verified"]
        assert (open_findings(pull), len(fault.hits)) == ([1], 1)

        (thread,) = threads(pull)
        pull.comment(BOT, thread.body, thread.path, thread.line)
        server.notify(pull)
        metrics = server.settle().metrics()
        assert (metrics["runs_total:unverified"], metrics["runs_total:verified"]) == (1, 2)
        assert (metrics["unknown_writes_total"], metrics["repairs_total"]) == (1, 1)
        assert metrics["run_seconds_count"] == metrics["wait_seconds_count"] == 3
        assert not any("acme" in name for name in metrics)


@gitlab
def test_a_broken_policy_is_retried_and_no_secret_reaches_the_log(world, tmp_path):
    pull = open_pull(world)
    secrets = [SECRET, API_TOKEN, world.token()]
    pull.push_target({".forgeonce.yaml": f"version: 1\n{'-'.join(secrets)}: 1\n"})
    with Served(world, tmp_path, "--verbose") as server:
        line = server.wait_for("reconcile", 2, outcome="invalid", repo=pull.repo, number=pull.number)[0]
        assert "[masked]" in line["detail"]
        (summary,) = pull.comments()
        assert not any(secret in summary.body for secret in secrets)
        pull.push_target({".forgeonce.yaml": POLICY})
        server.wait_for("reconcile", outcome="verified")
        assert not any(secret in "".join(server.lines) for secret in secrets)


@github
def test_a_full_queue_loses_nothing(world, tmp_path):
    with Served(world, tmp_path, "--queue-size", "2", "--workers", "1") as server:
        server.settle()
        pulls = [open_pull(world) for _ in range(6)]
        _, release = hold(world)
        assert [server.notify(pull) for pull in pulls] == ["queued"] * 2 + ["deferred"] * 4
        release.set()
        server.settle(sweeps=2)
        assert [open_findings(pull) for pull in pulls] == [[1, 2]] * 6


def test_of_two_approved_changes_to_one_file_only_one_is_merged(world, tmp_path):
    """Together they would make a file that no rule has seen, and no forge can pin the target."""
    text = "a: {}\n" + "# Far enough apart to merge cleanly.\n" * 8 + "b: {}\n"
    base = {".forgeonce.yaml": POLICY, "both.yaml": text.format(5, 5), **counts(5, 5)}
    first = world.open(base, {"both.yaml": text.format(6, 5)})
    second = world.open({}, {"both.yaml": text.format(5, 6)}, beside=first)
    apart = world.open({}, counts(6, 6), beside=first)
    world.front.inject(
        when=lambda r: r.is_write and r.path.endswith("/merge"), times=3, before=lambda: time.sleep(0.5)
    )
    with Served(world, tmp_path, "--merge", repo=first.repo) as server:
        server.settle()
        assert apart.merged()
        assert bool(first.merged()) != bool(second.merged())
        (refused,) = server.events("reconcile", refusal="sha_moved")
        assert "both.yaml" in refused["reasons"][0]


@pytest.mark.parametrize("hold", ["failed", "running", "objection"])
def test_a_held_merge_follows_the_event_that_clears_it(world, tmp_path, hold):
    pull = open_pull(world, (6, 7))
    pull.request_changes(REVIEWER) if hold == "objection" else pull.set_check("tests", hold)
    with Served(world, tmp_path, "--merge", repo=pull.repo) as server:
        assert server.settle().events("reconcile")[-1]["reasons"]
        world.front.reset()
        # GitLab tells of the bot's own status as a pipeline's event, which does not name it.
        result = server.deliver(pull.repo, passed=pull.head, check="forgeonce-serve")
        assert result == ("queued" if world.site.kind == "gitlab" else "own_event")
        server.settle()
        assert (world.front.writes, pull.merged()) == ([], None)

        if hold == "objection":
            pull.approve(REVIEWER)
            server.notify(pull)
        else:
            pull.set_check("tests", "passed")
            server.deliver(pull.repo, passed=pull.head)
        server.wait_for("merge", outcome="applied", commit=pull.head)
        assert pull.merged()


@gitlab
def test_a_new_pipeline_gets_the_blocking_status_too(world, tmp_path):
    pull = open_pull(world)
    pull.push_target({".forgeonce.yaml": POLICY.replace("challenge", "block")})
    with Served(world, tmp_path) as server:
        assert len(server.settle().events("status")) == 1
        pull.mr.start_pipeline().add("test", "success")
        for _ in range(2):  # The second is the event that the bot's own status causes.
            assert server.deliver(pull.repo, passed=pull.head) == "queued"
            assert len(server.settle().events("status", outcome="applied")) == 2


@github
def test_a_branch_that_the_bot_updates_gets_a_run_with_no_event(world, tmp_path):
    with Served(world, tmp_path, "--merge") as server:
        server.settle()  # The next sweep is minutes away.
        updating = json.loads(policy(GROWTH))
        updating["merge"]["update"] = True
        pull = routine(world, json.dumps(updating))
        pull.push_target({TOPICS: topic() + "audit:\n  partitions: 1\n"})
        old = pull.head
        server.notify(pull)
        server.settle()
        assert [line["commit"] for line in server.events("reconcile")] == [old, pull.head]
        assert pull.merged() == pull.head != old
