"""Each other interface on a small input and a large one, with no latency, so that the time is our own."""

import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness.reviewing import Case, lint, sarif, source
from harness.world import AUTHOR
from measure import FORGEONCE, measure, row, table

EXAMPLE = Path(__file__).parents[1] / "examples" / "policies" / "kafka-topics"
API = """
import sys, forgeonce
forgeonce.publish_review(forgeonce.read_reports(["lint.sarif"]), pr=sys.argv[1], sha=sys.argv[2])
"""
# Findings, changed files, people's comments. GitLab allows 5,000 notes in all, the bot's included.
SIZES = {
    "50 findings, 10 files": (50, 10, 0),
    "5,000 findings, 3,000 files, 4,900 comments": (5000, 3000, 4900),
}


def best(command, **how):
    return min(measure(command, **how) for _ in range(3))


def show(what, size, measured, requests=""):
    row(what, size, f"{measured.seconds:.2f} s", requests, f"{measured.megabytes:.0f} MB")


def reviews(kind, folder, size, findings, files, comments):
    with import_module(f"harness.{kind}").make_world(folder) as world:
        world.plain_comment_cap = 10_000
        names = {f"shop/part{n}.py": [f"n{i}" for i in range(n, findings, files)] for n in range(files)}
        case = Case(world, {path: source(*inside) for path, inside in names.items()})
        for number in range(comments):
            case.pull.comment(AUTHOR, f"Remark {number}")
        (folder / "lint.sarif").write_text(sarif(lint(case.files)))
        how = {"env": {**os.environ, "FORGEONCE_TOKEN": world.token()}, "cwd": folder}
        review = [
            *FORGEONCE,
            "review",
            "lint.sarif",
            "--pr",
            case.pull.url,
            "--sha",
            case.pull.head,
            "--json",
        ]
        for what, command in {
            "`review`, first run": review,
            "`review`, rerun": review,
            "`publish_review`, rerun": [sys.executable, "-c", API, case.pull.url, case.pull.head],
            "`doctor`": [*FORGEONCE, "doctor", "--pr", case.pull.url],
        }.items():
            world.front.reset()
            measured = measure(command, **how)
            assert command is not review or json.loads(measured.output)["verified"]
            show(f"{what} ({kind})", size, measured, len(world.front.log))


def main():
    table("Command", "Input", "Time", "Requests", "Memory")
    for args in (["--version"], ["--help"], ["demo"]):
        show(f"`{args[0]}`", "", best([*FORGEONCE, *args]))
    for action, file in (("check", "policy.yaml"), ("test", "cases.yaml")):
        show(f"`policy {action}`", "an example", best([*FORGEONCE, "policy", action, file], cwd=EXAMPLE))
    for kind in ("gitlab", "github", "gitea"):
        for size, counts in SIZES.items():
            if kind == "gitea" and counts[2]:
                size, counts = size.replace("4,900", "200"), (*counts[:2], 200)
            with tempfile.TemporaryDirectory() as folder:
                reviews(kind, Path(folder), size, *counts)


if __name__ == "__main__":
    main()
