"""The queue and the sweep's memory, on a clock that jumps."""

import asyncio
import random
import selectors
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import AsyncMock

import pytest

from forgeonce.forges.records import OpenRequest
from forgeonce.server.reviews.queue import KeyedQueue
from forgeonce.server.reviews.tracker import Tracker


class Key(NamedTuple):
    name: object
    repo: str = "acme/shop"


class Clock(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "deadlock"
        self.now += timeout
        return []


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    for module in ("queue", "tracker"):
        monkeypatch.setattr(f"forgeonce.server.reviews.{module}.time", SimpleNamespace(monotonic=loop.time))
    clock.run = loop.run_until_complete
    yield clock
    loop.close()


def drive(clock, run, scenario, *, workers=4, capacity=100):
    """Runs the scenario, and then the queue until it is empty."""

    async def main():
        queue = KeyedQueue(run, workers=workers, capacity=capacity, pause=5)
        working = asyncio.create_task(queue.work())
        await scenario(queue)
        while queue.waiting or queue.running or queue.resting:
            await asyncio.sleep(100)
        queue.stop()
        assert all(queue.put(Key(n, "room")) for n in range(capacity)), "an entry was left behind"
        await working

    clock.run(main())


@pytest.mark.parametrize("seed", range(5))
def test_a_key_never_overlaps_itself_and_its_last_news_is_always_followed_by_a_good_run(clock, seed):
    dice, active, news, seen, widths = random.Random(seed), set(), Counter(), {}, []

    async def run(key, _):
        assert key not in active
        active.add(key)
        widths.append(len(active))
        read = news[key]
        await asyncio.sleep(dice.random())
        active.remove(key)
        if (ending := dice.choice(["done", "done", "failed", "unknown"])) == "done":
            seen[key] = read
        return ending

    async def scenario(queue):
        for _ in range(2000):
            news[key := Key(dice.randrange(1, 20))] += 1
            assert queue.put(key, news=dice.random() < 0.5)
            await asyncio.sleep(dice.random() / 10)

    drive(clock, run, scenario)
    assert (seen, max(widths)) == (news, 4)
    assert len(widths) < 1000


def pauses(clock, ending, scenario):
    times = []

    async def run(*_):
        times.append(clock.now)
        return ending

    drive(clock, run, scenario)
    return [round(later - earlier, 3) for earlier, later in pairwise(times)]


def repeated(news):
    async def scenario(queue):
        for _ in range(300):
            queue.put(Key("key"), news=news)
            await asyncio.sleep(1)

    return scenario


def test_pauses_double_up_to_an_hour_and_end_after_a_day(clock):
    found = pauses(clock, "failed", repeated(news=False))
    wanted = [min(5 * 2**n, 3600) for n in range(31)]
    assert all(least <= pause <= least * 1.2 for pause, least in zip(found, wanted, strict=True))


def test_news_shortens_a_long_rest_but_never_removes_it(clock):
    assert pauses(clock, "failed", repeated(news=True))[:6] == [5, 10, 20, 30, 30, 30]
    assert pauses(clock, "unknown", repeated(news=True))[:6] == [30] * 6


def test_a_webhook_does_not_wait_behind_a_long_sweep(clock):
    order = []

    async def run(key, _):
        order.append(key.name)
        await asyncio.sleep(1)
        return "done"

    async def scenario(queue):
        async def sweep():
            for number in range(1, 501):
                await queue.put_in_background(Key(number), news=True)

        sweeping = asyncio.create_task(sweep())
        await asyncio.sleep(0.5)
        assert queue.put(Key("webhook"))
        await sweeping

    drive(clock, run, scenario, capacity=10)
    assert (order.index("webhook"), len(order)) == (4, 501)


@pytest.mark.parametrize(("news", "runs"), [(False, 1), (True, 2)])
def test_a_sweep_repeats_a_run_under_way_only_for_news(clock, news, runs):
    starts = []

    async def run(*_):
        starts.append(clock.now)
        await asyncio.sleep(10)
        return "done"

    async def scenario(queue):
        queue.put(Key(1))
        await asyncio.sleep(1)
        await queue.put_in_background(Key(1), news=news)

    drive(clock, run, scenario)
    assert len(starts) == runs


def test_news_of_a_key_takes_it_out_of_the_background(clock):
    order = []

    async def run(key, _):
        order.append(key.name)
        await asyncio.sleep(1)
        return "done"

    async def scenario(queue):
        for number in range(40):
            await queue.put_in_background(Key(number, f"acme/{number}"), news=True)
        queue.put(Key(30, "acme/30"))

    drive(clock, run, scenario)
    assert (order[0], len(order)) == (30, 40)


@pytest.mark.parametrize(("hung", "seconds"), [(0, 2), (1, 4), (3, 8), (7, 16)])
def test_a_repository_gets_its_share_at_once_however_many_jobs_others_have(clock, hung, seconds):
    starts = []

    async def run(key, _):
        starts.extend([clock.now] * (key.repo == "sound"))
        await asyncio.sleep(1 if key.repo == "sound" else 1000)
        return "done"

    async def scenario(queue):
        await asyncio.sleep(0)
        for repo in [*map(str, range(hung)), "sound"]:
            assert all(queue.put(Key(number, repo)) for number in range(16))

    drive(clock, run, scenario, workers=8, capacity=200)
    assert (starts[0], starts[-1] + 1) == (0, seconds)


def test_keys_that_keep_failing_shut_no_other_out_and_are_bounded_too(clock):
    done = []

    async def run(key, _):
        if key.name == "sound":
            done.append(clock.now)
        return "done" if key.name == "sound" else "failed"

    async def scenario(queue):
        for number in range(20):
            await queue.put_in_background(Key(number), news=True)
            await asyncio.sleep(60)
        assert queue.resting == 2
        await queue.put_in_background(Key("sound"), news=True)

    drive(clock, run, scenario, capacity=2)
    assert done == [pytest.approx(20 * 60)]


def test_the_tracker_holds_only_what_is_listed_and_looks_again_within_a_day(clock):
    tracker, listed = Tracker(), []

    async def open_requests(_):
        fields = {"head": "abc", "source_branch": "feature", "fork": False, "updated": "then"}
        return [OpenRequest(number=n, target_branch=f"release-{n}", **fields) for n in listed]

    async def constant(*_):
        return b"same"

    async def due():
        forge = SimpleNamespace(open_requests=open_requests, branch=constant, file=constant)
        vars(forge).update(dict.fromkeys(("user", "teams", "access", "repositories"), constant))
        return await tracker.due(forge, "acme/shop", await tracker.open_requests(forge, "acme/shop"), "")

    for number in range(1, 200):
        listed[:] = [number]
        tracker.note(f"acme/gone-{number}", 1, settled=False)
        tracker.keep_only(["acme/shop"])
        assert clock.run(due()) == {number: True}
        tracker.note("acme/shop", number, settled=False)
    assert len(repr(vars(tracker))) < 400

    assert clock.run(due()) == {199: False}
    tracker.note("acme/shop", 199, settled=True)
    assert clock.run(due()) == {}
    tracker.forget("acme/shop", 199)
    assert clock.run(due()) == {199: True}
    clock.now += 24 * 3600
    assert clock.run(due()) == {199: True}


def test_sweeps_repeat_a_held_run_less_and_less_often_until_there_is_news(clock):
    tracker = Tracker(backs_off=True)
    fields = {"source_branch": "feature", "target_branch": "main", "fork": False, "updated": "then"}
    requests = [OpenRequest(number=1, head="abc", **fields)]

    async def constant(*_):
        return b"same"

    def due(sweep=True):
        forge = SimpleNamespace(branch=constant, file=constant)
        return clock.run(tracker.due(forge, "acme/shop", requests, "", sweep=sweep))

    tracker.note("acme/shop", 1, settled=False)
    assert [sweep for sweep in range(50) if due()] == [0, 1, 2, 4, 8, 16, 32, 48]
    assert due(sweep=False)
    assert [sweep for sweep in range(1, 6) if due()] == [1, 2, 4]


@pytest.mark.parametrize(
    ("policy", "again"), [(b"facts: {}", True), (b"approvers: codeowners", True), (b"rules: []", False)]
)
def test_a_push_to_the_target_is_news_only_if_the_policy_reads_other_files(clock, policy, again):
    tracker = Tracker()
    fields = {"source_branch": "feature", "target_branch": "main", "fork": False, "updated": "then"}
    requests = [OpenRequest(number=1, head="abc", **fields)]

    def due(tip):
        forge = SimpleNamespace(branch=AsyncMock(return_value=tip), file=AsyncMock(return_value=policy))
        return bool(clock.run(tracker.due(forge, "acme/shop", requests, "")))

    assert [due(tip) for tip in ("old", "old", "new", "new")] == [True, False, again, False]
