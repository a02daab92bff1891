"""What an operator relies on: fair shares, readiness, and the audit log. The server is the real process."""

import asyncio
import re
import threading

import pytest
from harness.policies import is_merge
from harness.served import Served, counts, eventually, open_pull
from harness.world import BOT

from forgeonce.server.accounts import open_accounts
from forgeonce.server.reviews.shares import working_on

github = pytest.mark.parametrize("world", ["github"], indirect=True)
simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)


@pytest.fixture
def hang(world):
    """Gives a function that hangs every request naming a repository, until its `release` is set."""

    def hang(repo):
        name = re.compile(repo.partition("/")[2] + r"\b")
        return world.front.inject(
            when=lambda request: name.search(f"{request.target} {request.body}"),
            times=float("inf"),
            before=lambda: hang.release.wait(120),
        )

    hang.release = threading.Event()
    yield hang
    hang.release.set()


def readiness(server):
    reply = server.request("GET", "/readyz")
    return "ready" if reply.status == 200 else (reply.status, reply.body["code"])


@github
def test_hung_repositories_delay_neither_anothers_review_nor_the_sweep(world, tmp_path, hang):
    stuck = [open_pull(world) for _ in range(5)]
    for pull in stuck:
        hang(pull.repo)
    with Served(world, tmp_path, "--sweep-interval", "0.2") as server:
        for pull in stuck:
            for number in range(1, 11):
                server.deliver(pull.repo, number=number)
        eventually(lambda: world.front.in_flight > 32)
        heard, unheard = open_pull(world), open_pull(world)
        server.notify(heard)
        for pull in (heard, unheard):
            server.wait_for("reconcile", repo=pull.repo, outcome="verified")
        assert server.wait_for("sweep", 3)[-1]["unfinished"] == [pull.repo for pull in stuck]
        assert {line["repo"] for line in server.events("reconcile")} == {heard.repo, unheard.repo}


@github
def test_one_repository_gets_every_request_slot_and_still_shuts_no_other_out(world, hang):
    stuck, sound = open_pull(world), open_pull(world)
    fault = hang(stuck.repo)

    async def read(forge, repo):
        with working_on(repo):
            return await forge.branch(repo, "feature")

    async def main():
        async with open_accounts(world.site, {"FORGEONCE_TOKEN": world.token()}, allow_http=False) as bot:
            forge = await bot.forge(stuck.repo)
            reads = [asyncio.create_task(read(forge, stuck.repo)) for _ in range(100)]
            await asyncio.to_thread(eventually, lambda: len(fault.hits) >= 32)
            assert await asyncio.wait_for(read(forge, sound.repo), 30) == sound.head
            assert len(fault.hits) == 32
            for cancelled in reads[:70]:  # Some hold a slot and some wait for one. Neither may leak it.
                cancelled.cancel()
            await asyncio.to_thread(eventually, lambda: len(fault.hits) >= 62)
            hang.release.set()
            assert await asyncio.gather(*reads[70:]) == [stuck.head] * 30

    asyncio.run(main())


@github
def test_an_idle_server_is_not_ready_while_its_token_is_revoked(world, tmp_path):
    token = world.token()
    with Served(world, tmp_path, "--retry-pause", "1") as server:
        server.settle()
        world.front.reset()
        assert [readiness(server) for _ in range(5)] == ["ready"] * 5
        assert len(world.front.log) < 5
        del world.tokens[token]
        eventually(lambda: readiness(server) == (503, "unauthorized"))
        assert server.request("GET", "/healthz").status == 200
        world.add_token(token)
        eventually(lambda: readiness(server) == "ready")
        assert len(server.wait_for("ready")) == len(server.events("not_ready", error="unauthorized")) == 1


@github
def test_a_server_is_not_ready_while_its_queue_is_stalled(world, tmp_path, hang):
    stuck, waiting = open_pull(world), open_pull(world)
    with Served(world, tmp_path, "--workers", "1") as server:
        server.settle()
        hang(stuck.repo)
        server.notify(stuck)
        assert readiness(server) == "ready"
        server.notify(waiting)
        eventually(lambda: readiness(server) == (503, "queue_stalled"))
        hang.release.set()
        assert readiness(server.settle()) == "ready"


@simulated
@pytest.mark.parametrize("outcome", ["applied", "unknown"])
def test_approvals_and_merges_are_logged_with_their_commit(world, tmp_path, outcome):
    pull = open_pull(world, (6, 7))
    if outcome == "unknown":
        world.front.inject(502, "lost", is_merge)
    with Served(world, tmp_path, "--merge") as server:
        where = {"repo": pull.repo, "number": pull.number, "commit": pull.head}
        server.wait_for("reconcile", outcome="merged", **where)
        assert server.events("approval", outcome="applied", **where)
        merges = [line["outcome"] for line in server.events("merge", **where)]
        assert merges == ["unknown"] * (outcome == "unknown") + ["applied"]
        metrics = server.metrics()
        assert metrics[f"actions_total:merge:{outcome}"] == 1
        assert (metrics["decisions_total:APPROVE"], metrics["decisions_total:BLOCK"]) == (len(merges), 0)


@simulated
def test_a_withdrawal_is_logged_with_the_commit_that_caused_it(world, tmp_path):
    pull = open_pull(world, (6, 7))
    pull.approve(BOT)
    head = pull.push(counts(1, 7))
    with Served(world, tmp_path, "--merge") as server:
        server.wait_for("withdrawal", commit=head, outcome="applied")
        assert BOT not in pull.approvers()
