"""A plan with one of every setting, applied through faults, kills, lost ledgers, racers and pushes."""

import os
from unittest.mock import patch

from harness.publication import Project
from harness.settings import (
    SECRET,
    SECRET_ENV,
    add_to_plan,
    allow_everything,
    as_held,
    everything,
    held,
    hook_receiver,
)
from harness.simulator import git, git_commit
from msgspec.structs import replace

from chaos.episode import FAULTS, Episode

_MAY_HAVE_TWINS = ("labels", "webhooks")


class SettingsEpisode(Episode):
    job, writes = "settings", 10
    faults = FAULTS | {"kill": 0}  # After a modelled kill, the run could still write to its ledger.

    @property
    def command_share(self):
        """With a ledger, the command might spend its full 20 seconds on waiting for a lost write."""
        return 0 if self.project.state.exists() else 0.15

    def play(self):
        with hook_receiver() as self.hook, patch.dict(os.environ, {SECRET_ENV: SECRET}):
            allow_everything(self.world)
            limits = replace(self.limits, backoff=0.01)
            self.project = Project(self.world, self.folder / "project", limits=limits)
            add_to_plan(self.project, settings=everything(self.hook))
            self.in_use = False  # Whether a person has pushed.
            self._play()

    def _play(self):
        if self.rng.random() < 0.3:
            self.after(self.run([], self.fork(), call=self.killed_in_the_ledger))
        for _ in range(4):
            rng = self.fork()
            self.after(run := self.faulted_run())
            if self.tally.violations or (run.result and rng.random() < 0.8):
                break
            if rng.random() < 0.3:
                self.project.forget()
                self.story.append("the ledger is lost")
            if rng.random() < 0.25:
                self.push()
        self.land(everything=True)
        self.after(run := self.clean_run())
        if not (run.result or (self.in_use and run.said.startswith("settings_differ"))):
            self.violate("stuck", run.said)
        elif run.result and (found := held(self.world, self.project.path)) != as_held(self.hook):
            self.violate("duplicates", f"The forge holds {found}.")

    def task(self):
        """Only a create or a push that was lost needs `recover`."""
        lost = self.runs and self.runs[-1].said.startswith(("repository_unknown", "publication_unknown"))
        return "recover" if lost and self.project.state.exists() else "publish"

    def clean_run(self):
        run = super().clean_run()
        return super().clean_run() if self.task() == "recover" else run

    def run(self, *args, **kwargs):
        was_in_use = self.in_use
        run = super().run(*args, **kwargs)
        if was_in_use and (writes := [request for request in run.storm.log if request.is_write]):
            self.violate("overrode", f"{writes[0].method} {writes[0].path} came after a person's push.")
        return run

    def call(self, run):
        return self.project.run(run.task)

    def command(self, verb):
        return ["repo", verb, "--plan", self.project.plan], ""

    def killed_in_the_ledger(self, run):
        point = self.rng.choice(("before", "after")), self.rng.randrange(8, 14)
        if self.project.killed(point):
            run.storm.fire("sigkill", point)

    def meddle(self, rng):
        return self.push, True

    def push(self):
        found = self.world.repository(self.project.path)
        if found and not self.in_use and (tip := git(found["git_dir"], "rev-list", "--all")):
            git_commit(found["git_dir"], "feature", {"theirs.txt": "Theirs\n"}, tip)
            self.in_use = True
            self.story.append("a person pushes")

    def race(self, storm, rng, racers):
        """Another machine has the plan and no ledger. The plan names the front, so the racer borrows it."""
        plan = self.project.copy(self.folder / f"racer-{len(self.runs)}")
        faults = ["gateway"] if rng.random() < 0.4 else []
        self.check(self.run(faults, rng, storm.front, lambda _: self.project.run(plan=plan)))

    def after(self, run):
        self.check(run)
        self.land()

    def check(self, run):
        if not self.world.repository(self.project.path):
            return
        found = held(self.world, self.project.path)
        single = found | {kind: list(dict.fromkeys(found[kind])) for kind in _MAY_HAVE_TWINS}
        if single != found and any(each.storm.fired & {"race", "late"} for each in self.runs):
            self.count("passing")
        elif single != found:
            self.violate("unprovoked", f"The forge holds {found}.")
        if run.result:
            self.count("checked")
            if single != as_held(self.hook):
                self.violate("false_success", f"The forge holds {found}.")
