"""How long a policy takes to decide: through the command at 100 ms a request, and evaluation alone."""

import json
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from harness.policies import POLICY, judged, policy, rule
from measure import FORGEONCE, measure, row, table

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
            command = [*FORGEONCE, "review", "--json", "--pr", pull.url]
            measured = measure(command, env={"FORGEONCE_TOKEN": world.token()})
            assert json.loads(measured.output)["decision"] == "APPROVE"
            runs.append((measured.seconds, len(world.front.log)))
    return min(runs)


def evaluation(changes, require):
    """CPU time to parse one file twice, compare it, evaluate and decide."""
    old, new = ({"topics/all.yaml": topics(changes // RULES, value)} for value in (12, 24))
    start = time.process_time()
    judgement = judged(rules(require), old, new)
    assert (judgement.decision == "APPROVE") != (len(judgement.findings) == changes)
    return time.process_time() - start


def main():
    table(f"{FILES} files, {RULES} rules, {LATENCY * 1000:.0f} ms a request", "Time", "Requests")
    for kind in sys.argv[1:] or ("gitlab", "github", "gitea"):
        seconds, requests = end_to_end(kind)
        row(kind, f"{seconds:.2f} s", requests)
    sizes = (10_000, 20_000, 40_000)
    table(f"Evaluation, {RULES} rules", *(f"{size:,} changes" for size in sizes))
    kinds = {"all pass": "new >= old", "all read `document`": "new < size(document)", "all fail": "new < old"}
    for name, require in kinds.items():
        row(name, *(f"{evaluation(size, require):.2f} s" for size in sizes))


if __name__ == "__main__":
    main()
