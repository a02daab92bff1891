"""The GitHub quota that an idle `forgeonce serve` uses in an hour, counted by the simulated GitHub.

python bench/quota.py [REPOSITORIES]

It does not wait an hour: it shortens the interval, and counts the sweeps that an hour holds by default.
Each repository has one open pull request. In a tenth of them it is approved, and cannot merge yet.
"""

import math
import sys
import tempfile
import threading
from pathlib import Path

from harness.github import make_world
from harness.served import Served, eventually, open_pull
from harness.world import REVIEWER
from measure import row, table

WARM_UP = 2  # Sweeps. The first reviews everything, and the second sees the bot's own comments.
HOURS = 8  # To average over, since held pull requests are not looked at in every sweep.


def main(repositories=300):
    sweeps_an_hour = round(3600 / max(300, 6 * repositories))
    table("Idle hour", "Sweeps", "Requests", "REST quota", "GraphQL quota")
    for held in (0, repositories // 10):
        with tempfile.TemporaryDirectory() as folder, make_world(Path(folder)) as world:
            world.requires_resolved_threads = True
            for number in range(repositories):
                pull = open_pull(world, (6, 7) if number < held else (1, 2))
                if number < held:
                    pull.comment(REVIEWER, "Why?", "counts.yaml", 1)
            requests = idle(world, folder, HOURS * sweeps_an_hour)
            totals = requests, world.quota_used["core"], world.quota_used["graphql"]
            row(
                f"{repositories} repositories, {held} held",
                sweeps_an_hour,
                *(round(n / HOURS) for n in totals),
            )


def idle(world, folder, sweeps):
    """The requests of that many sweeps. Each is held back until the last one's runs have ended."""
    turns = threading.Semaphore(0)
    gate = world.front.inject(when=begins_a_sweep, times=math.inf, before=turns.acquire)
    with Served(world, folder, "--merge", "--sweep-interval", "0.1") as server:
        for sweep in range(1, WARM_UP + sweeps + 1):
            turns.release()
            eventually(lambda done=sweep: len(gate.hits) > done and server.is_idle(), 600)
            if sweep == WARM_UP:
                world.front.log.clear()
                world.quota_used.clear()
        return len(world.front.log)


def begins_a_sweep(request):
    return request.path.endswith("/user/repos") and request.query["page"] == "1"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
