"""Makes the files in `stored/` with the first release's own code and simulators. No test runs this.

Those files stand for what users already have, so never record them again to make a test pass. To add one:

    mkdir ../first && git archive b25d84e | tar -x -C ../first
    PYTHONPATH=../first/src:../first/tests .venv/bin/python tests/first_release/record.py
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from importlib import import_module
from pathlib import Path

from harness.policies import GROWTH, POLICY, policy, rule
from harness.publication import is_create, is_push
from harness.reviewing import lint
from harness.simulator import git
from harness.world import REVIEWER
from msgspec import to_builtins

from forgeonce import Finding, Report, publish_review, repo

STORED = Path(__file__).resolve().with_name("stored")
SITE, PATH, PLAN = "http://forge.invalid", "acme/shop", "forgeonce-plan.yaml"
CART, ODD, TOPICS = "shop/cart.py", "a folder/été #1 & [x].py", "topics/shop.yaml"


def cart(*names):
    twins = "".join(f"def twin_{n}():\n    bad(twin)\n    return {n}\n\n" for n in range(3))
    return twins + "".join(f"def use_{name}():\n    bad({name})\n\n" for name in names) + "END = 1\n"


def topics(partitions, days):
    return "".join(f"{name}:\n  partitions: {partitions}\n  days: {days}\n" for name in ("orders", "refunds"))


def record_review(world):
    keep = rule("keep", pointers=["/orders/days"], require="new >= old", otherwise="block")
    ask = rule("ask", pointers=["/refunds/days"], require=False, otherwise="require-review")
    rules = [GROWTH, *({**each, "paths": ["topics/*"]} for each in (keep, {**ask, "reviewers": [REVIEWER]}))]
    base = {POLICY: policy(*rules), TOPICS: topics(12, 7)}
    pushes = [
        {CART: cart("open", "closed", "reopened", "dismissed"), ODD: "bad(odd)\n", TOPICS: topics(6, 1)},
        {CART: cart("open", "dismissed")},
        {CART: cart("open", "reopened", "dismissed")},
    ]
    others = Report(
        "My Lint",
        (
            Finding("My Lint", None, CART, None, None, "Would reformat"),
            Finding("My Lint", "@scope/no-var", ODD, 1, "info", "No var on line 1"),
        ),
    )
    pull, files = world.open(base, pushes[0]), {}
    for number, push in enumerate(pushes):
        files |= push
        if number:
            pull.push(push)
        publish_review([lint(files), others], pr=pull.url, token=world.token(), sha=pull.head)
        if not number:
            for seen in pull.comments():
                middle_twin = (seen.path, seen.line) == (CART, 6)
                named = "Found dismissed" in seen.body or "`/refunds/partitions`" in seen.body
                if seen.thread and (middle_twin or named):
                    pull.resolve(REVIEWER, seen.id)
    fields = ("body", "path", "line", "thread", "resolved_by")
    return {
        "project": str(world.repository(pull.repo)["id"]),
        "base": base,
        "pushes": pushes,
        "other_findings": to_builtins(others.findings),
        "comments": [{name: getattr(seen, name) for name in fields} for seen in pull.comments()],
    }


def record_publication(world, stage):
    """Publish with the command, which is killed at the point that `stage` names."""
    world.url = SITE
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": os.pathsep.join(sys.path)}
    env |= {"http_proxy": world.front.url, "FORGEONCE_TOKEN": world.token()}
    shutil.copytree(STORED / "template", "template")
    if not (STORED / PLAN).exists():
        values = {"python": "3.10"}
        repo.init(f"{SITE}/{PATH}", "template", forge="gitlab", values=values, allow_http=True)
        shutil.copy(PLAN, STORED)
    shutil.copy(STORED / PLAN, PLAN)
    process = subprocess.Popen(
        [sys.executable, "-m", "forgeonce", "repo", "publish", "--allow-http"], env=env
    )
    if stage == "created":
        world.front.inject("drop", "applied", is_create, after=process.kill)
    elif stage == "pushing":
        world.front.inject("drop", "lost", is_push, times=99, before=process.kill)
    assert (process.wait() == 0) == (stage == "published")
    world.front.settle()

    (folder := STORED / stage).mkdir(exist_ok=True)
    found = world.repository(PATH)
    compiled = [path.as_posix() for path in Path(".forgeonce/commits").iterdir()]
    facts = {"id": found["id"], "description": found["description"], "compiled_in": compiled}
    write_json(folder / "facts.json", facts)
    (folder / "ledger.sql").write_text(dump(Path(".forgeonce/ledger.sqlite")))
    if stage == "published":
        (STORED / "commit.fast-import").write_text(git(found["git_dir"], "fast-export", "--all") + "\n")


def dump(ledger):
    """The database as SQL, with its blobs as text that a person can read."""

    def readable(blob):
        return "CAST('{}' AS BLOB)".format(bytes.fromhex(blob[1]).decode().replace("'", "''"))

    with closing(sqlite3.connect(ledger)) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        script = "\n".join([*db.iterdump(), f"PRAGMA user_version = {version};\n"])
    return re.sub(r"X'([0-9A-F]+)'", readable, script)


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def on(kind, job, *arguments):
    with (
        tempfile.TemporaryDirectory() as forge,
        tempfile.TemporaryDirectory() as folder,
        import_module(f"harness.{kind}").make_world(Path(forge)) as world,
        chdir(folder),
    ):
        return job(world, *arguments)


if __name__ == "__main__":
    for kind in ("gitlab", "github"):
        write_json(STORED / f"review-{kind}.json", on(kind, record_review))
    for stage in ("published", "created", "pushing"):
        on("gitlab", record_publication, stage)
