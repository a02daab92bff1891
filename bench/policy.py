"""How long a policy takes to decide: through the command at 100 ms a request, and evaluation alone."""

import json
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from harness.policies import POLICY, judged, policy, rule

RULES, FILES, LATENCY = 20, 200, 0.1


def rules(require="new >= old && new <= 64"):
    """Each is for one field, and all of them cover every file."""
    return policy(
        *(
            rule(f"rule-{n}", paths=["topics/**/*.yaml"], pointers=[f"/*/field{n}"], require=require)
            for n in range(RULES)
        )
    )


def topics(count, value):
    fields = "".join(f"  field{n}: {value}\n" for n in range(RULES))
    return "".join(f"topic{n}:\n{fields}" for n in range(count))


def end_to_end(kind):
    """The best of three fresh processes, each of which decides, posts its summary and verifies it."""
    paths = [f"topics/{n}.yaml" for n in range(FILES)]
    base = {path: f"# {path}\n{topics(1, 12)}" for path in paths}
    head = {path: text.replace("field7: 12", "field7: 24") for path, text in base.items()}
    runs = []
    with (
        tempfile.TemporaryDirectory() as folder,
        import_module(f"harness.{kind}").make_world(Path(folder)) as world,
    ):
        world.front.latency = LATENCY
        for _ in range(3):
            pull = world.open({POLICY: rules(), **base}, head)
            world.front.reset()
            command = [
                sys.executable,
                "-m",
                "forgeonce",
                "review",
                "--json",
                "--forge",
                kind,
                "--pr",
                pull.url,
            ]
            start, before = time.perf_counter(), os.times()
            done = subprocess.run(
                command, env={"FORGEONCE_TOKEN": world.token()}, capture_output=True, check=True
            )
            wall, after = time.perf_counter() - start, os.times()
            assert json.loads(done.stdout)["decision"] == "APPROVE"
            runs.append((wall, sum(after[2:4]) - sum(before[2:4]), len(world.front.log)))
    return min(runs)


def evaluation(changes, require):
    """CPU time to parse one file twice, compare it, evaluate and decide."""
    old, new = ({"topics/all.yaml": topics(changes // RULES, value)} for value in (12, 24))
    start = time.process_time()
    judgement = judged(rules(require), old, new)
    assert (judgement.decision == "APPROVE") != (len(judgement.findings) == changes)
    return time.process_time() - start


def main():
    print(f"| {FILES} files, {RULES} rules, {LATENCY * 1000:.0f} ms a request | Wall s | CPU s | Requests |")
    print("|---|---|---|---|")
    for kind in sys.argv[1:] or ("gitlab", "github", "gitea"):
        wall, cpu, requests = end_to_end(kind)
        print(f"| {kind}{'' if kind == 'gitea' else ' (simulator)'} | {wall:.2f} | {cpu:.2f} | {requests} |")
    sizes = (10_000, 20_000, 40_000)
    print(f"\n| CPU seconds, {RULES} rules | {' | '.join(f'{size:,} changes' for size in sizes)} |")
    print("|---|---|---|---|")
    kinds = {"all pass": "new >= old", "all read `document`": "new < size(document)", "all fail": "new < old"}
    for name, require in kinds.items():
        print(f"| {name} | {' | '.join(f'{evaluation(size, require):.2f}' for size in sizes)} |")


if __name__ == "__main__":
    main()
