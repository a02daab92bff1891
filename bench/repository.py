"""`forgeonce repo publish` on a real Gitea, against a bare script: API create, git commit, git push."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.gitea import make_world
from harness.publication import Project, write_files
from harness.simulator import git
from harness.world import BOT

RUNS = {200: 7, 1_000: 1, 10_000: 1}
# Linux gives a child at least its parent's peak memory, so a small process starts the one that is measured.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def make_template(folder, count):
    """Source files of about 2 kB. One in twenty uses a value."""
    rng = random.Random(count)
    words = [rng.randbytes(4).hex() for _ in range(2000)]
    files = {}
    for n in range(count):
        name, text = f"pkg{n // 50}/file{n}.txt", " ".join(rng.choices(words, k=220)) + "\n"
        files |= {name: text} if n % 20 else {f"{name}.jinja": "{{ name }}\n" + text}
    return write_files(folder, files)


def measure(*args, token=""):
    """Seconds, and the peak memory in MB of the largest process."""
    command = [sys.executable, "-c", MEASURED, sys.executable, *map(str, args)]
    seconds, peak = subprocess.check_output(command, env=os.environ | {"FORGEONCE_TOKEN": token}).split()
    return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def bare(world, template, folder):
    path = world.free_path()
    owner, name = path.split("/")
    shutil.copytree(template, folder)
    start = time.perf_counter()
    world.api("POST", f"orgs/{owner}/repos", {"name": name, "private": True}, BOT)
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Initial commit")
    login = f"http.extraHeader=Authorization: token {world.token()}"
    git(folder, "-c", login, "push", "--quiet", f"{world.site.url}/{path}.git", "HEAD:refs/heads/main")
    return time.perf_counter() - start


def publish(world, project):
    world.front.reset()
    seconds, peak = measure("-m", "forgeonce", "repo", "publish", "--plan", project.plan, token=world.token())
    assert len(project.commits()) == 1
    return seconds, peak, len(world.front.log), len(world.front.writes)


def call(project):
    start = time.perf_counter()
    project.run()
    return time.perf_counter() - start


def main(scratch):
    # An installed package has its bytecode. The first run writes it here, and the median leaves that run out.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    start_up = statistics.median(measure("-c", "pass")[0] for _ in range(5))
    print("| Run | Bare script | Command | Less start-up, over bare | Peak memory | Requests | Writes |")
    print("|---|--:|--:|--:|--:|--:|--:|")

    def row(name, theirs, ours):
        seconds, peak, requests, writes = map(statistics.median_low, zip(*ours, strict=True))
        script = theirs and statistics.median(theirs)
        times = (
            f"{script:.2f} s | {seconds:.2f} s | {(seconds - start_up) / script:.2f}"
            if script
            else f" | {seconds:.2f} s | "
        )
        print(f"| {name} | {times} | {peak:.0f} MB | {requests} | {writes} |", flush=True)

    calls = []
    with make_world(scratch) as world:
        for count, runs in RUNS.items():
            template, theirs, ours = make_template(scratch / f"template-{count}", count), [], []
            for run in range(runs):
                theirs.append(bare(world, template, scratch / f"bare-{count}-{run}"))
                project = Project(world, scratch / f"plan-{count}-{run}", template=template)
                ours.append(publish(world, project))
                if runs > 1:
                    calls.append(call(Project(world, scratch / f"api-{run}", template=template)))
            row(f"{count:,} files", theirs, ours)
            if runs > 1:
                called = f"{statistics.median(calls) / statistics.median(theirs):.2f}"
                row("its replay", None, [publish(world, project)])
                project.forget()
                row("its replay, ledger lost", None, [publish(world, project)])
    print(f"\nStart-up of an empty interpreter: {start_up:.3f} s. The command's imports are not taken off.")
    print(f"200 files by the Python API, with its imports done: {called} times the bare script.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
