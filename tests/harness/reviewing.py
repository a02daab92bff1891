"""A merge request, a toy linter and a bot, for tests of the review.

The linter flags each `bad(NAME)`, so a test can tell which finding a thread is about without its marker.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter

from forgeonce import Finding, Limits, Report, publish_review
from harness.world import BOT

PATH = "shop/cart.py"
QUICK = Limits(backoff=0.01)


def source(*names):
    """A file with one finding for each name."""
    return "".join(f"def use_{name.split(',')[0]}():\n    bad({name})\n\n" for name in names) + "END = 1\n"


def lint(files, tool="lint"):
    findings = (
        Finding(tool, "B1", path, number, "error", f"Found {found[1].split(',')[0]} here", found.start() + 1)
        for path, text in files.items()
        if isinstance(text, str)
        for number, line in enumerate(text.split("\n"), 1)
        for found in re.finditer(r"bad\((.*?)\)", line)
    )
    return Report(tool, tuple(findings))


def sarif(report):
    results = [
        {
            "ruleId": f.rule,
            "level": f.severity,
            "message": {"text": f.message},
            "locations": [
                {"physicalLocation": {"artifactLocation": {"uri": f.path}, "region": {"startLine": f.line}}}
            ],
        }
        for f in report.findings
    ]
    run = {"tool": {"driver": {"name": report.source}}, "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run]})


def subject(thread):
    return re.search(r"Found (\S+) here", thread.body)[1]


def is_closed(thread):
    return "<!-- forgeonce:closed -->" in thread.body


def is_open(thread):
    return not is_closed(thread) and not thread.resolved_by


def resent(log):
    """Writes that were sent again although the forge may have applied them."""
    sent = Counter((r.method, r.target, r.body) for r in log if r.is_write and r.status != 429)
    return [key for key, count in sent.items() if count > 1]


class Case:
    def __init__(self, world, files, base=None, **how):
        self.world, self.front = world, world.front
        base = {"README.md": "# Shop\n", **(base or {})}
        files = {PATH: files} if isinstance(files, str) else files
        self.files = {**base, **files}
        self.pull = world.open(base, files, **how)

    def push(self, files):
        files = {PATH: files} if isinstance(files, str) else files
        self.files.update(files)
        return self.pull.push(files)

    def run(self, reports=None, user=BOT, **options):
        """One review through the Python API."""
        reports = [lint(self.files)] if reports is None else reports
        options = {"sha": self.pull.head, "limits": QUICK, **options}
        return publish_review(reports, pr=self.pull.url, token=self.world.token(user), **options)

    def writes(self, *args, **options):
        """The writes of one more review, from the forge's side."""
        self.front.reset()
        self.run(*args, **options)
        return self.front.writes

    def start(self, *args, report=None, env=None, cwd=None):
        """The real command, given the linter's report on standard input."""
        command = [sys.executable, "-m", "forgeonce", "review", "--pr", self.pull.url, *map(str, args)]
        env = {**os.environ, "FORGEONCE_TOKEN": self.world.token(), **(env or {})}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, env=env, cwd=cwd, text=True, **pipes)
        process.report = sarif(lint(self.files)) if report is None else report
        return process

    def command(self, *args, **how):
        process = self.start("-", "--sha", self.pull.head, *args, **how)
        return finish(process)

    def killed_run(self, write, applied):
        """Kill the command around its `write`-th write, counting from 0. False if it made fewer."""
        process = self.start("-", "--sha", self.pull.head)

        def kill():
            process.kill()
            process.wait()

        self.front.reset()
        fault = self.front.inject("drop", "applied" if applied else "lost", skip=write, after=kill)
        self.front.inject("drop", "lost", when=lambda request: request.is_write and fault.hits, times=1e9)
        finish(process)
        self.front.reset()
        return bool(fault.hits)

    def threads(self, name=None):
        found = [c for c in self.pull.comments() if c.author == BOT and '"finding-thread"' in c.body]
        return [thread for thread in found if name is None or subject(thread) == name]

    def summaries(self):
        return [c for c in self.pull.comments() if c.author == BOT and '"summary-comment"' in c.body]

    def open_names(self):
        return sorted(subject(thread) for thread in self.threads() if is_open(thread))

    def state(self):
        """All that a reader sees of the bot, less what differs between two merge requests."""
        shown = (c for c in self.pull.comments() if c.author == BOT)
        own = re.compile(r"`[0-9a-f]{7}`|comment \d+|\(http://[^)]*\)")
        return sorted((own.sub("", c.body.partition("\n")[2]), c.resolved_by or "") for c in shown)


def finish(process):
    stdout, stderr = process.communicate(process.report, timeout=120)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
