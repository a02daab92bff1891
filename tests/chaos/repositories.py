"""One plan, published through kills, lost ledgers, racers, renames and strangers."""

from collections import Counter

from harness.publication import FILES, WRITES, Project, is_create, is_push, tree_of
from harness.simulator import git

from chaos.episode import FAULTS, Episode


class RepositoryEpisode(Episode):
    job, writes = "repository", 2
    faults = FAULTS | {"kill": 0}  # After a modelled kill, the run could still write to its ledger.

    def play(self):
        self.project = Project(self.world, self.folder / "project", limits=self.limits, lag=10)
        self.home = self.project.path  # Where our repository is, if there is one.
        self.strangers = None  # The commits of somebody else's repository at that path.
        self.verb, self.sent = "publish", Counter()
        if self.rng.random() < 0.3:
            self.after(self.run([], self.fork(), call=self.killed_anywhere))
        for _ in range(5):
            rng = self.fork()
            if rng.random() < 0.06:
                self.take_the_name(rng)
            self.after(run := self.faulted_run())
            if self.tally.violations or self.strangers is not None or (run.result and rng.random() < 0.8):
                break
            self.between_runs(rng, done=bool(run.result))
        self.land(everything=True)
        for self.verb in ("publish", "recover"):
            self.after(run := self.clean_run())
            if run.result or self.strangers is not None or self.home != self.project.path:
                return
        self.violate("stuck", run.said)

    def between_runs(self, rng, done):
        self.verb = rng.choice(("publish", "recover"))
        if done or rng.random() < 0.3:
            self.verb, self.sent = "publish", Counter()
            self.project.forget()
            self.story.append("the ledger is lost")
        if rng.random() < 0.15 and not self.held and self.world.repository(self.home):
            self.world.rename_repository(self.home, new := self.world.free_path())
            self.home = new
            self.story.append("a person renames the repository")

    def task(self):
        return self.verb

    def call(self, run):
        return self.project.run(run.task)

    def command(self, verb):
        return ["repo", verb, "--plan", self.project.plan], ""

    def killed_anywhere(self, run):
        """A real SIGKILL on either side of a ledger transaction or a write."""
        point = self.rng.choice(("before", "after")), self.rng.choice((*WRITES, *range(1, 10)))
        if self.project.killed(point):
            run.storm.fire("sigkill", point)

    def subjects(self, write):
        return [("push" if is_push(write) else "create", "")]

    def meddle(self, rng):
        return lambda: self.take_the_name(rng), False

    def take_the_name(self, rng):
        if self.home == self.project.path and not self.world.repository(self.home):
            self.world.create_repository(self.home, rng.choice((None, {"theirs.txt": "Theirs\n"})))
            self.strangers = self.project.commits()
            self.story.append("a stranger takes the name")

    def race(self, storm, rng, racers):
        """Another machine has the plan and no ledger. The plan names the front, so the racer borrows it."""
        plan = self.project.copy(self.folder / f"racer-{len(self.runs)}")
        faults = ["gateway"] if rng.random() < 0.4 else []
        self.check_success(self.run(faults, rng, storm.front, lambda _: self.project.run(plan=plan)))

    def after(self, run):
        if run.task == "recover":  # The one way to ask for a write again.
            self.sent.clear()
        self.sent.update(self.subjects(write)[0][0] for write in run.storm.risky_writes())
        if self.sent - Counter(WRITES.keys()):
            self.violate("repeated", f"One ledger has sent {dict(self.sent)}.")
        self.check_success(run)
        self.land()
        created = sum(is_create(r) and r.status == 201 for each in self.runs for r in each.storm.log)
        if created > 1 or (self.home != self.project.path and self.world.repository(self.project.path)):
            self.violate("second_repository", "The plan has made two repositories.")
        if self.strangers is not None:
            if self.project.commits() != self.strangers:
                self.violate("trespass", "The stranger's repository has changed.")
        elif len(commits := self.commits()) > 1:
            self.violate("second_commit", f"The repository holds {commits}.")

    def commits(self):
        found = self.world.repository(self.home)
        return git(found["git_dir"], "rev-list", "--all").split() if found else []

    def check_success(self, run):
        if not run.result:
            return
        self.count("checked")
        claim, found = run.result.publication, self.world.repository(self.home)
        if not (
            found
            and self.strangers is None
            and (found["id"], found["private"]) == (claim.repository.id, True)
            and self.commits() == [claim.commit]
            and {path: file.content.decode() for path, file in tree_of(found["git_dir"]).items()} == FILES
        ):
            self.violate("false_success", f"The forge does not hold {claim}.")
