"""A short slice of the campaign, and proof that it can fail."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chaos.campaign import EPISODES, Share, play, play_share, shares
from chaos.sabotage import SABOTAGES
from chaos.tally import VIOLATIONS

SLICE = {"review": 40, "merge": 20, "update": 8, "evidence": 8, "serve": 1, "repository": 10, "settings": 4}
# An episode is always played to its end.
GITEA_SLICE = {"review": 1, "merge": 3, "evidence": 1, "repository": 6, "settings": 2}


@pytest.mark.parametrize(
    ("job", "forge"),
    [*itertools.product(EPISODES, ["gitlab", "github"]), *itertools.product(GITEA_SLICE, ["gitea"])],
)
def test_a_slice_has_no_violation(job, forge):
    wanted = (GITEA_SLICE if forge == "gitea" else SLICE)[job]
    tally = play_share(Share(f"ci/{job}/{forge}/0", wanted))
    assert list(map(str, tally.violations)) == []
    assert tally.total("runs") >= tally.total("faulted") == tally.total(forge) >= wanted
    assert tally.total("checked") > 0


@pytest.mark.parametrize("name", SABOTAGES)
def test_a_broken_engine_is_caught(name):
    sabotage = SABOTAGES[name]
    seeds = (f"ci/{sabotage.job}/gitlab/0.{number}" for number in range(60))
    caught = next((seed for seed in seeds if play(seed, name).tally.total(sabotage.counter)), None)
    assert caught
    assert play(caught).tally.total(sabotage.counter) == 0


def test_the_shares_add_up():
    work = list(shares("1", 10_000, 500))
    assert len({share.seed for share in work}) == len(work)
    assert sum(share.faulted for share in work) >= 10_000
    assert sum(share.faulted for share in work if "/gitea/" in share.seed) >= 500


def test_the_command_fails_with_a_seed_that_replays():
    def chaos(*arguments):
        env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-m", "chaos", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)

    first = chaos("--runs", "10", "--gitea-runs", "0", "--jobs", "1", "--sabotage", "skip-rescan")
    advice = re.search(rf"{VIOLATIONS['false_success']}: .* Replay it with (.*)", first.stderr)
    again = chaos(*advice[1].split())
    for done in (first, again):
        assert done.returncode == 1, done.stderr
        assert all(line.startswith("|") for line in done.stdout.splitlines())
        assert f"| {VIOLATIONS['false_success']} | " in done.stdout
        assert f"| {VIOLATIONS['false_success']} | 0 |" not in done.stdout
