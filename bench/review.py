"""forgeonce and its peers, side by side on the simulators at 100 ms a request. Medians of three runs."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness.reviewing import Case, lint, sarif, source
from harness.world import AUTHOR, BOT
from measure import measure, row, table
from peers import add_peer_endpoints, tools

LATENCY = 0.1
REPEATS = 3


def files(names, top=""):
    """Ten files that share the findings."""
    return {f"shop/part{n}.py": top + source(*(f"n{i}" for i in names if i % 10 == n)) for n in range(10)}


def crowd(case):
    for number in range(1000):
        case.pull.comment(AUTHOR, f"Remark {number}: " + "a sentence of ordinary length. " * 4)


# Findings at first, what happens before the measured run (None for a first run), and each forge's floor: the
# round trips that cannot overlap. Two are reads, since the policy's branch comes from the merge request; then
# the writes, 32 at a time on GitLab and one at a time on GitHub; then the listing that verifies them.
SCENARIOS = {
    "First run, 50 findings": (50, None, {"gitlab": 5, "github": 6}),
    "First run, 200 findings": (200, None, {"gitlab": 10, "github": 13}),
    "Unchanged rerun": (50, lambda case: None, {"gitlab": 2, "github": 2}),
    "The same among 1,000 comments": (50, crowd, {"gitlab": 2, "github": 2}),
    "10 fixed and 10 new": (50, lambda case: case.push(files(range(10, 60))), {"gitlab": 6, "github": 7}),
    "All moved 3 lines": (
        50,
        lambda case: case.push(files(range(50), "#\n" * 3)),
        {"gitlab": 4, "github": 4},
    ),
}


def scenario(kind, tool, count, change):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with import_module(f"harness.{kind}").make_world(folder) as world:
            world.gateway_fails_from = 10_000  # The peers send every finding in one review.
            case = Case(world, files(range(count)))
            add_peer_endpoints(case)

            def run():
                (folder / "lint.sarif").write_text(sarif(lint(case.files)))
                command, env, stdin = tool(case, folder)
                return measure(command, env=env, cwd=folder, stdin=stdin)

            if change:
                run()
                change(case)
            world.front.reset()
            world.front.latency = LATENCY
            measured = run()
            front = world.front
            if refused := {f"{r.status} {r.method} {r.path}" for r in front.log if (r.status or 0) > 404}:
                print("Refused:", *sorted(refused)[:3], file=sys.stderr)
            said = "".join(c.body for c in case.pull.comments() if c.author == BOT and c.thread)
            if absent := [f for f in lint(case.files).findings if f.message not in said]:
                print(f"{len(absent)} findings have no thread.", file=sys.stderr)
            if "-v" in sys.argv:
                print(
                    measured.output, *(f"{r.status} {r.method} {r.target}" for r in front.log[:40]), sep="\n"
                )
            return measured, len(front.log), len(front.writes), front.most_in_flight


def main():
    available = tools()
    for kind in ("gitlab", "github"):
        table(kind, "Tool", "Time", "Against forgeonce", "Floor", "Requests", "Writes", "In flight", "Memory")
        for title, (count, change, floors) in SCENARIOS.items():
            for name, tool in available.items():
                if (name, kind) == ("reviewdog", "gitlab"):
                    continue  # There it takes the diff from a clone, which the simulator does not serve.
                runs = sorted(scenario(kind, tool, count, change) for _ in range(REPEATS))
                measured, *counts = runs[REPEATS // 2]
                if name == "forgeonce":
                    ours, cells = measured.seconds, (title, name, f"{measured.seconds:.2f} s", "")
                    floor = f"{floors[kind] * LATENCY:.1f} s"
                else:
                    cells, floor = (
                        ("", name, f"{measured.seconds:.2f} s", f"{measured.seconds / ours:.1f}×"),
                        "",
                    )
                row(*cells, floor, *counts, f"{measured.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
