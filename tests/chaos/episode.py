"""What the jobs share: running the product under faults, racing it, and landing late writes."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import threading
import traceback
from collections import Counter
from dataclasses import dataclass

from harness.front import Front

from chaos.storm import Storm, land
from chaos.tally import Tally, Violation
from forgeonce import ForgeonceError, Limits

FAULTS = {"gateway": 40, "kill": 16, "read": 7, "throttle": 7, "lag": 8, "race": 8, "person": 14}


@dataclass
class Run:
    task: object  # What the run was asked to publish.
    storm: Storm
    result: object = None  # What it returned; None if it raised or was killed.
    said: str = ""


class Episode:
    """A job gives `play`, `task`, `call`, `command` and `meddle`."""

    job: str
    faults = FAULTS
    command_share = 0.015  # Of runs, those that are a real command, and are killed.
    writes: int  # About how many a run makes, so that most faults find one.

    def __init__(self, world, folder, seed, sabotage=None):
        self.sabotage, self.people = sabotage, threading.Lock()
        self.world, self.folder, self.seed = world, folder, seed
        self.rng = random.Random(seed)
        self.tally, self.story = Tally(), []
        self.runs, self.held = [], []
        self.running = False
        self.forge = world.front.handler
        # One request at a time makes a seed replay exactly. The default is what users get.
        self.limits = Limits(backoff=0.001, in_flight=self.rng.choice((1, Limits().in_flight)))

    def count(self, counter, number=1):
        self.tally.counts[counter, self.job] += number

    def violate(self, counter, detail):
        self.count(counter)
        self.tally.violations.append(Violation(counter, self.seed, detail))
        self.story.append(f"VIOLATION {counter}: {detail}")

    def fork(self):
        """A generator for choices whose number depends on the forge, so that they do not shift later ones."""
        return random.Random(self.rng.random())

    def subjects(self, write):
        """What a write does, in a form that is equal for a resent one."""
        return [(write.method, write.target, write.body)]

    def faulted_run(self):
        rng = self.fork()
        return self.run(["sigkill"] if rng.random() < self.command_share else _draw(rng, self.faults), rng)

    def clean_run(self):
        self.count("clean")
        return self.run([], self.fork())

    def run(self, faults, rng, front=None, call=None):
        """A racer brings a `front`, and its run is within another."""
        run = Run(self.task(), Storm(front or self.world.front, self.forge, self.held, rng, self.writes))
        self.story.append(f"{'racing ' if front else ''}run of {run.task}")
        self.runs.append(run)
        self.running = True
        with run.storm as storm, contextlib.ExitStack() as racers:
            for name in faults:
                self.arm(name, storm, random.Random(rng.random()), racers)
            run.said = self._outcome(run, call or (self.killed_command if "sigkill" in faults else self.call))
            if not front:
                storm.front.settle()
        self.running = bool(front)
        if storm.errors:
            raise storm.errors[0]
        if "kill" in storm.fired:
            run.result, run.said = None, "killed"
        self.story += [*(f"    {line}" for line in storm.story), f"    ends: {run.said}"]
        for counter in ("runs", *(("faulted", self.world.site.kind, *storm.fired) if storm.fired else ())):
            self.count(counter)
        for writes in self.writes_by_run(storm):
            self._check_resends(writes)
        return run

    def arm(self, name, storm, rng, racers):
        if name == "person":
            action, anywhere = self.meddle(rng)
            storm.interlude("person", action, anywhere)
        elif name == "race":
            storm.interlude("race", lambda: self.race(storm, rng, racers))
        elif name != "sigkill":
            getattr(storm, name)()

    def _outcome(self, run, call):
        try:
            run.result = call(run)
        except ForgeonceError as error:
            return f"{error.code}: {error.detail}"
        except Exception:
            self.violate("crash", traceback.format_exc())
        return "returned"

    def killed_command(self, run):
        """The process group goes, as on a CI runner, so that no git outlives the command."""
        started = threading.Event()

        def kill():
            started.wait()
            os.killpg(process.pid, signal.SIGKILL)

        run.storm.kill(kill)
        arguments, stdin = self.command(run.task)
        process = subprocess.Popen(
            [sys.executable, "-m", "forgeonce", *map(str, arguments)],
            env={**os.environ, "FORGEONCE_TOKEN": self.world.token()},
            start_new_session=True,
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        started.set()
        _, errors = process.communicate(stdin)
        assert process.returncode in (0, 3, 75, -signal.SIGKILL), errors

    def race(self, storm, rng, racers):
        """A second publisher starts while the first has a write on its way, and overtakes it."""
        with Front(self.forge) as front:
            self.racing_run(front, rng)
            front.settle()

    def racing_run(self, front, rng, call=None):
        faults = _draw(rng, {"gateway": 2, "kill": 1}) if rng.random() < 0.4 else []
        return self.run(faults, rng, front, call)

    def writes_by_run(self, storm):
        return [storm.risky_writes()]

    def _check_resends(self, writes):
        sent = Counter()
        for write in writes:
            if write.path.endswith("/approve"):  # Taking back this approval is not taking back the last one.
                sent = Counter({key: n for key, n in sent.items() if not key[1].endswith("/unapprove")})
            sent.update(subjects := self.subjects(write))
            if any(sent[subject] > 1 for subject in subjects):
                self.violate("resent", f"{write.method} {write.path} was sent again.")

    def land(self, everything=False):
        """After a run: deliver the late writes that are due. Says whether there were any."""
        for entry in self.held:
            entry[1] -= 1
        due = [entry for entry in self.held if everything or entry[1] <= 0]
        for entry in due:
            land(self.held, entry, self.forge)
            self.story.append(f"{entry[0].method} {entry[0].path} lands: {entry[0].status}")
        return bool(due)


def _draw(rng, weights):
    names = rng.choices(list(weights), list(weights.values()), k=rng.choice((1, 1, 2, 2, 3)))
    return [name for at, name in enumerate(names) if name == "gateway" or name not in names[:at]]
