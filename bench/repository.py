"""`forgeonce repo publish` on a real Gitea, against a bare script: API create, git commit, git push."""

import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness.gitea import make_world
from harness.publication import Project, write_files
from harness.simulator import git
from harness.world import BOT
from measure import FORGEONCE, measure, row, table

RUNS = {200: 7, 1_000: 1, 10_000: 1}


def make_template(folder, count):
    """Source files of about 2 kB. One in twenty uses a value."""
    rng = random.Random(count)
    words = [rng.randbytes(4).hex() for _ in range(2000)]
    files = {}
    for n in range(count):
        name, text = f"pkg{n // 50}/file{n}.txt", " ".join(rng.choices(words, k=220)) + "\n"
        files |= {name: text} if n % 20 else {f"{name}.jinja": "{{ name }}\n" + text}
    return write_files(folder, files)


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
    command = [*FORGEONCE, "repo", "publish", "--plan", project.plan]
    measured = measure(command, env=os.environ | {"FORGEONCE_TOKEN": world.token()})
    assert len(project.commits()) == 1
    return measured.seconds, measured.megabytes, len(world.front.log), len(world.front.writes)


def call(project):
    start = time.perf_counter()
    project.run()
    return time.perf_counter() - start


def main(scratch):
    start_up = statistics.median(measure([sys.executable, "-c", "pass"]).seconds for _ in range(5))
    table("Run", "Bare script", "Command", "Less start-up, over bare", "Memory", "Requests", "Writes")

    def show(name, theirs, ours):
        seconds, peak, *counts = map(statistics.median_low, zip(*ours, strict=True))
        script = theirs and statistics.median(theirs)
        bare, ratio = (f"{script:.2f} s", f"{(seconds - start_up) / script:.2f}") if script else ("", "")
        row(name, bare, f"{seconds:.2f} s", ratio, f"{peak:.0f} MB", *counts)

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
            show(f"{count:,} files", theirs, ours)
            if runs > 1:
                called = f"{statistics.median(calls) / statistics.median(theirs):.2f}"
                show("its replay", None, [publish(world, project)])
                project.forget()
                show("its replay, ledger lost", None, [publish(world, project)])
    print(f"\nStart-up of an empty interpreter: {start_up:.3f} s. The command's imports are not taken off.")
    print(f"200 files by the Python API, with its imports done: {called} times the bare script.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
