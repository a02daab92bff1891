"""forgeonce and its peers, side by side in a CI job at 100 ms a request.

    python bench/review.py [--forge NAME]... [--tool NAME]... [--only TEXT] [--repeats N] [--show]

Each tool gets a merge request of its own, which changes ten existing files. Afterwards the forge is asked
whether the tool has shown every finding, and a tool that has not gets no figure.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ci_job import merge_request
from harness.reviewing import lint, source
from harness.world import AUTHOR, FORGES, REVIEWER
from measure import Measured, measure, row, table
from peers import add_peer_endpoints, all_said, bots_comments, forgeonce, installed, run_job

LATENCY = 0.1
REVIEWDOGS_CAP = 30
"""The most threads that reviewdog posts in one run on GitHub."""


def files(names, top=""):
    """Ten files of 200 lines, with the findings in their middles."""
    old = [f"def total_{n}(cart):\n    price = cart.price({n})\n    return price\n\n" for n in range(50)]
    new = [source(*(f"n{i}" for i in names if i % 10 == n)) for n in range(10)]
    return {f"shop/part{n}.py": "".join([top, *old[:25], new[n], *old[25:]]) for n in range(10)}


def add_comments(case):
    for number in range(1000):
        case.pull.comment(AUTHOR, f"Remark {number}: " + "a sentence of ordinary length. " * 4)


def add_reviews(case):
    for number in range(300):
        case.pull.comment(REVIEWER, f"Question {number}", f"shop/part{number % 10}.py", 101)


@dataclass(frozen=True)
class Scenario:
    findings: int
    change: Callable | None
    """What happens between the earlier runs and the measured one. A first run has neither."""
    target: float
    """The most of reviewdog's time that forgeonce should take."""


SCENARIOS = {
    "First run, 50 findings": Scenario(50, None, 1.25),
    "First run, 200 findings": Scenario(200, None, 2),
    "Unchanged rerun": Scenario(50, lambda case: None, 0.5),
    "The same among 1,000 comments": Scenario(50, add_comments, 0.5),
    "The same among 300 reviews": Scenario(50, add_reviews, 0.5),
    "All moved 3 lines": Scenario(50, lambda case: case.push(files(range(50), "#\n" * 3)), 0.5),
    "10 fixed and 10 new": Scenario(50, lambda case: case.push(files(range(10, 60))), 1),
}


@dataclass(frozen=True, order=True)
class Result:
    measured: Measured
    round_trips: int
    requests: int
    writes: int
    new_threads: int
    unshown: int
    """Findings that the forge does not show afterwards."""


def play(kind, tool, scenario, show):
    with merge_request(kind, files(()), files(range(scenario.findings))) as staged:
        case, front = staged.case, staged.front
        add_peer_endpoints(staged)
        if scenario.change:
            for _ in range(2):  # reviewdog takes two runs to post 50 threads on GitHub.
                run_job(staged, tool, lint(case.files))
            scenario.change(case)
        before = {comment.id for comment in bots_comments(staged)}
        front.latency, arrivals = LATENCY, note_arrivals(front)
        measured = run_job(staged, tool, lint(case.files))
        if refused := {f"{r.status} {r.method} {r.path}" for r in front.log if (r.status or 0) > 404}:
            print("Refused:", *sorted(refused)[:3], file=sys.stderr)
        if show:
            for at, request in arrivals[:40]:
                print(f"{at - arrivals[0][0]:.3f} {request.method} {request.target[:150]}", file=sys.stderr)
        said = all_said(staged)
        return Result(
            measured,
            round_trips([at for at, _ in arrivals]),
            len(front.log),
            len(front.writes),
            sum(bool(comment.path) and comment.id not in before for comment in bots_comments(staged)),
            sum(finding.message not in said for finding in lint(case.files).findings),
        )


def note_arrivals(front):
    arrivals, inner = [], front.handler

    def handler(request):
        arrivals.append((time.monotonic(), request))
        return inner(request)

    front.handler = handler
    return arrivals


def round_trips(arrivals):
    """The longest chain of requests in which each left after the answer to the last."""
    count, answered = 0, 0.0
    for at in sorted(arrivals):
        if at >= answered:
            count, answered = count + 1, at + 0.99 * LATENCY
    return count


def compare(kind, title, tools, options):
    scenario, results = SCENARIOS[title], {name: [] for name in tools}
    for _ in range(options.repeats):  # In turns, so that a busy moment is not one tool's alone.
        for name, tool in tools.items():
            results[name].append(play(kind, tool, scenario, options.show))
    medians = {name: sorted(runs)[len(runs) // 2] for name, runs in results.items()}
    failed = {name for name, runs in results.items() if any(run.unshown for run in runs)}
    peer = None if "reviewdog" in failed else medians.get("reviewdog")
    for name, result in medians.items():
        measured, share = result.measured, ""
        if name in failed:
            row(title, name, "It left findings out", *[""] * 7)
            continue
        if peer and name.startswith("forgeonce"):
            share = f"{measured.seconds / peer.measured.seconds:.2f} ({scenario.target})"
        counts = result.round_trips, result.requests, result.writes, result.new_threads
        times = f"{measured.seconds:.2f} s", share, f"{measured.processor:.2f} s"
        row(title, name, *times, *counts, f"{measured.megabytes:.0f} MB")
        title = ""


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--forge", action="append", choices=FORGES)
    parser.add_argument("--tool", action="append", choices=("forgeonce", "reviewdog", "Danger"))
    parser.add_argument("--only", default="", help="The scenarios with this text in their title.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--show", action="store_true", help="Print the first requests of each run.")
    options = parser.parse_args()
    peers = installed(*(name for name in ("reviewdog", "Danger") if name in (options.tool or [name])))
    libraries = "import gc; gc.disable(); import asyncio, click, httpcore2, httpx2, msgspec; gc.freeze()"
    start = sorted(measure([sys.executable, "-c", libraries]) for _ in range(9))[4].seconds
    print(
        f"\nThe floor is {LATENCY} s for each round trip, and {start:.2f} s to load Python and the libraries."
    )
    for kind in options.forge or FORGES:
        counts = "Round trips", "Requests", "Writes", "New threads"
        table(kind, "Tool", "Time", "Of reviewdog's (target)", "Processor", *counts, "Memory")
        for title in (title for title in SCENARIOS if options.only in title):
            tools = {"forgeonce": forgeonce}
            if kind == "github" and not SCENARIOS[title].change:
                tools[f"forgeonce, {REVIEWDOGS_CAP} threads"] = partial(forgeonce, max_threads=REVIEWDOGS_CAP)
            tools |= {name: run for name, run in peers.items() if (name, kind) != ("Danger", "gitea")}
            compare(kind, title, tools, options)


if __name__ == "__main__":
    main()
