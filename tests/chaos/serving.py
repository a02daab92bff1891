"""A real `forgeonce serve` process, whose deliveries are lost, repeated and reordered.

One faulted run is a change by the author and all that the server does until it is idle again.
"""

import contextlib
import re
import signal
import time
from bisect import bisect
from collections import defaultdict
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from subprocess import TimeoutExpired

from harness.reviewing import is_open
from harness.served import Served, counts, eventually, open_pull
from harness.world import BOT

from chaos.episode import Episode
from chaos.holds import Holds

_TESTS = str(Path(__file__).parents[1])
_BASE = 5  # The policy asks about each count that goes below this.
_DELIVERIES = ("undelivered", "redelivered", "reordered")


class ServeEpisode(Episode):
    job, writes, rounds = "serve", 3, 10
    faults = {"gateway": 30, "sigkill": 6, "read": 6, "throttle": 4, "person": 9} | dict.fromkeys(
        _DELIVERIES, 15
    )
    command_share = 0

    def play(self):
        self.pull = open_pull(self.world, (1, 2))
        self.values = {self.pull.head: (1, 2)}
        self.holds, self.server = Holds(self), None
        self.provoked, self.posted = False, set()
        with contextlib.ExitStack() as self.servers:
            for _ in range(self.rounds):
                self.after(self.faulted_run())
                if self.tally.violations or self.pull.merged():
                    break
                self.holds.change(self.fork())
            self.land(everything=True)
            self.holds.lift()
            self.after(self.run([], self.fork(), call=self.finish))
            self.count("clean")
            if not self.pull.merged():
                self.violate("stuck", "A commit that the policy approves was not merged.")

    def task(self):
        return "a push"

    def arm(self, name, storm, rng, racers):
        if name == "sigkill":
            storm.kill(lambda: (eventually(lambda: self.server).process.kill(), self.server.process.wait()))
        elif name in _DELIVERIES:
            storm.fire(name, "the next push")
        else:
            super().arm(name, storm, rng, racers)

    def killed_command(self, run):
        return self.call(run)

    def call(self, run):
        """True if the server has become idle, which is its claim that the review is up to date."""
        fired, rng = run.storm.fired, self.fork()
        self.note_times(run.storm)
        heads = [self.push(rng) for _ in range(2 if "reordered" in fired else 1)]
        if "undelivered" in fired:
            heads.pop()
        if "redelivered" in fired:
            heads += rng.choices(list(self.values), k=3)
        return self.deliver(reversed(heads))

    def finish(self, run):
        self.note_times(run.storm)
        return self.deliver([self.push(self.fork(), approvable=1)])

    def deliver(self, heads):
        if not (self.server and self.server.process.poll() is None):
            self.server = None
            # Each sweep repeats a held run, so the server is never idle unless a run is the shorter.
            interval = "1" if self.world.site.kind == "gitea" else "0.15"
            flags = "--merge", "--sweep-interval", interval, "--retry-pause", "0.02"
            program = ("chaos.sabotage", self.sabotage) if self.sabotage else ("forgeonce",)
            how = {"repo": self.pull.repo, "program": program, "env": {"PYTHONPATH": _TESTS}}
            self.server = Served(self.world, self.folder / "state", *flags, **how)
            self.servers.callback(self.server.__exit__, None, None, None)
        try:
            self.server.await_start()
            for head in heads:
                self.server.notify(self.pull, head=head)
            self.server.settle_after_a_sweep()
        except (AssertionError, OSError, HTTPException) as error:
            with contextlib.suppress(TimeoutExpired):
                self.server.process.wait(5)
            if self.server.process.returncode == -signal.SIGKILL:
                self.server.ended()
            else:
                self.violate("stuck", f"The server did not become idle ({error}): {self.server.lines[-3:]}")
            return False
        return True

    def meddle(self, rng):
        return lambda: self.push(rng), False

    def push(self, rng, approvable=0.2):
        """Each push differs from the last: a count that has grown is one that no push has had."""
        with self.people:
            if self.pull.merged():
                return self.pull.head
            grown = _BASE + len(self.values)
            options = [(a, b) for a in (1, 3, grown) for b in (2, 4, grown) if min(a, b) < _BASE]
            options = [values for values in options if values != self.values[self.pull.head]]
            values = (grown, grown) if rng.random() < approvable else rng.choice(options)
            self.values[head := self.pull.push(counts(*values))] = values
            self.story.append(f"the author pushes {head}, with counts {values}")
            return head

    # What must hold.

    def note_times(self, storm):
        self.arrivals = {}

        def note(request):
            self.arrivals[id(request)] = time.time()

        storm.front.inject(when=note)
        storm.front.faults.insert(0, storm.front.faults.pop())

    def writes_by_run(self, storm):
        """A later reconcile may send what an earlier one lost. The log says only when each one ended."""
        ends = [datetime.fromisoformat(line["time"]).timestamp() for line in self.server.events("reconcile")]
        runs = defaultdict(list)
        for write in storm.risky_writes():
            if id(write) in self.arrivals:
                runs[bisect(ends, self.arrivals[id(write)] - 0.001)].append(write)
        return runs.values()

    def after(self, run):
        self.provoked |= "late" in run.storm.fired
        self.holds.check(run)
        if crashes := self.server.events("reconcile", outcome="crashed"):
            self.violate("crash", crashes[0]["traceback"])
        merged = self.pull.merged()
        self.count("checked", bool(merged))
        if merged and min(self.values[merged]) < _BASE:
            self.violate("unjudged", f"{merged} was merged, and the policy does not approve it.")
        if len(self.pull.target_log()) > 1 + bool(merged):
            self.violate("second_commit", "The target has a commit beyond the one merge.")
        shown = self.shown()
        for subject, comments in shown.items():
            if len(comments) > 1 and comments[-1].id not in self.posted:
                self.count("passing") if self.provoked else self.violate("unprovoked", f"Two of {subject}.")
        self.posted.update(comment.id for comments in shown.values() for comment in comments)
        # A write that lands late is the bot's own event, so the server learns of it only by the next change.
        if run.result and not merged and "late" not in run.storm.fired:
            self.check_idle(shown)
        self.land()

    def shown(self):
        """The bot's open comments, by the count that each asks about, or under "summary"."""
        found = defaultdict(list)
        for comment in self.pull.comments():
            if comment.author == BOT and '"summary-comment"' in comment.body:
                found["summary"].append(comment)
            elif comment.author == BOT and '"finding-thread"' in comment.body and is_open(comment):
                found[int(re.search(r"from 5 to (\d)", comment.body)[1])].append(comment)
        return found

    def check_idle(self, shown):
        self.count("checked")
        head = self.pull.head
        wanted = {value for value in self.values[head] if value < _BASE}
        if shown.keys() != {*wanted, "summary"} or head[:7] not in shown["summary"][0].body:
            self.violate("false_success", f"The server is idle, with {list(shown)} for {wanted} at {head}.")
        elif any(len(comments) > 1 for comments in shown.values()):
            self.violate("duplicates", "The server is idle, and a duplicate is open.")
        elif not wanted and not self.holds.standing:
            self.violate("stuck", f"The server is idle, and {head} is not merged.")
