"""Kills, bad gateways, races and failed listings, on every forge."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.front import Response
from harness.reviewing import Case, is_closed, is_open, resent, source
from harness.world import AUTHOR

from forgeonce import RejectedError, UnverifiedError

PAGE = {"gitlab": 100, "github": 100, "gitea": 30}
LISTINGS = ("discussions", "comments", "reviews", "graphql")


def busy(world):
    """A merge request whose next run updates the summary, creates, reopens and closes."""
    case = Case(world, source("back", "gone"))
    case.run()
    case.push(source("gone"))
    case.run()
    case.push(source("back", "new"))
    world.front.reset()
    return case


def undisturbed(world):
    case = busy(world)
    count = len(case.writes())
    assert (case.open_names(), count) == (["back", "new"], 6 if world.can_resolve else 4)
    return case.state(), count


@pytest.mark.parametrize("applied", [False, True], ids=["before", "after"])
def test_a_kill_at_every_write_then_a_rerun(world, applied):
    expected, count = undisturbed(world)
    for write in range(count):
        case = busy(world)
        assert case.killed_run(write, applied)
        assert case.run().verified
        assert case.state() == expected, write
        assert case.writes() == []


@pytest.mark.parametrize("effect", ["applied", "lost", "late"])
@pytest.mark.parametrize("answer", [408, 502, "drop"])
def test_an_unknown_outcome_at_every_write_is_never_resent(world, answer, effect):
    expected, count = undisturbed(world)
    for write in range(count):
        case = busy(world)
        fault = world.front.inject(answer, effect, skip=write)
        if effect == "applied":
            receipt = case.run()
            assert receipt.verified
        else:
            with pytest.raises(UnverifiedError) as raised:
                case.run()
            receipt = raised.value.receipt
            assert (raised.value.code, receipt.verified) == ("write_outcome_unknown", False)
        assert (
            [operation.outcome for operation in receipt.operations].count("unknown") == len(fault.hits) == 1
        )
        assert resent(world.front.log) == []
        world.front.land_late()
        world.front.reset()
        case.run()
        assert case.state() == expected, write


def test_a_write_that_lands_after_the_rerun_is_repaired(world):
    case = Case(world, source("a"))
    world.front.inject(502, "late", times=2)
    with pytest.raises(UnverifiedError):
        case.run()
    case.run()
    world.front.land_late()
    assert case.open_names() == ["a", "a"]
    assert len(case.run().repairs) == 2
    assert (case.open_names(), len(case.summaries())) == (["a"], 1)


@pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
def test_a_resolve_that_lands_on_a_reopened_thread_is_no_dismissal(world):
    case = Case(world, source("a"))
    case.run()
    case.push(source())
    world.front.inject(502, "late", skip=2)
    with pytest.raises(UnverifiedError):
        case.run()
    case.push(source("a"))
    case.run()
    world.front.land_late()
    assert case.open_names() == []
    case.run()
    assert case.open_names() == ["a"]


def test_nothing_is_closed_while_a_create_is_unknown(world):
    case = Case(world, source("a"))
    case.run()
    case.push(source("b"))
    world.front.inject(
        502, "lost", when=lambda request: request.is_write and b"finding-thread" in request.body
    )
    done = case.command()
    assert done.returncode == 75
    assert "502" in done.stderr
    assert case.open_names() == ["a"]


def test_a_throttled_write_is_sent_again(world):
    case = Case(world, source("a"))
    world.front.inject(Response(429, {"message": "Slow down"}, {"Retry-After": "0"}), "lost", times=2)
    assert case.run().verified
    assert (case.open_names(), len(case.summaries())) == (["a"], 1)


def test_a_rejected_write_names_its_cause(world):
    case = Case(world, source("a"))
    world.front.inject(Response(403, {"message": "This project is archived"}), "lost", times=9)
    with pytest.raises(RejectedError, match="archived"):
        case.run()
    assert resent(world.front.log) == []


def test_racing_runs_repair_to_the_lowest_id_once(world):
    case = Case(world, source("a", "b"))
    both_have_planned, one_at_a_time = threading.Barrier(2), threading.Lock()
    summary = {"when": lambda request: request.is_write and b"summary-comment" in request.body}
    world.front.inject(**summary, times=2, before=both_have_planned.wait, after=both_have_planned.wait)

    def take_turn():
        while not world.front.faults[0].hits[1:]:
            threading.Event().wait(0.01)
        one_at_a_time.acquire()

    world.front.inject(times=99, before=take_turn, after=one_at_a_time.release)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(case.run) for _ in range(2)]
    for run in runs:
        assert any("another publisher" in warning for warning in run.exception().receipt.warnings)
    assert case.open_names() == ["a", "a", "b", "b"]

    world.front.reset()
    assert len(case.run().repairs) == 3
    for name in "ab":
        assert [(is_open(t), is_closed(t)) for t in case.threads(name)] == [(True, False), (False, True)]
    assert case.writes() == []


def test_a_marker_on_the_eleventh_page_is_found(world):
    case = Case(world, source("a"))
    for number in range(10 * PAGE[world.site.kind] + 5):
        case.pull.comment(AUTHOR, f"Remark {number}")
    case.run()
    assert case.writes() == []
    assert (len(case.threads()), len(case.summaries())) == (1, 1)


def test_any_failed_read_means_no_write(world):
    case = Case(world, source("a"))
    case.run()
    for number in range(2 * PAGE[world.site.kind] + 5):
        case.pull.comment(AUTHOR, f"Remark {number}")
    case.push(source("b"))
    world.front.reset()
    case.run(dry_run=True)
    reads = [(r.target, r.body) for r in world.front.log if any(w in r.path for w in LISTINGS)]
    assert len(reads) >= 3
    for read, status in zip(reads, itertools.cycle([500, 503])):
        world.front.reset()
        world.front.inject(status, "lost", times=99, when=lambda r, read=read: (r.target, r.body) == read)
        with pytest.raises(UnverifiedError):
            case.run()
        assert world.front.writes == []
