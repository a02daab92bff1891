"""A merge request under a policy, whose author keeps pushing commits that may not be merged."""

from harness.policies import TOPICS, is_merge, routine, topic
from harness.world import BOT

from chaos.episode import Episode
from chaos.holds import Holds
from forgeonce import publish_review


class MergeEpisode(Episode):
    job, writes = "merge", 3

    def play(self):
        self.pull = routine(self.world)
        self.allowed = {self.pull.head: True}  # Whether the policy approves each head.
        self.target_commits, self.holds = 1, Holds(self)
        lag = self.rng.choice((0, 0, 0, 0, 0, 1))
        self.world.head_lag = self.world.checking_reads = self.world.mergeable_lag = lag  # Of the simulators.
        for _ in range(8):
            self.holds.change(self.fork())
            self.after(self.faulted_run())
            if self.tally.violations or self.pull.merged():
                break
            rng = self.fork()
            if rng.random() < (0.4 if self.allowed[self.pull.head] else 0.9):
                self.push(rng)
        self.land(everything=True)
        self.holds.lift()
        self.after(run := self.clean_run())
        if not (run.result and bool(self.pull.merged()) == self.allowed[run.task]):
            self.violate("stuck", f"{run.result or run.said}")
        elif not self.pull.merged() and BOT in self.pull.approvers():
            self.violate("false_success", "The bot's approval stands on a commit that the policy refuses.")

    def task(self):
        return self.pull.head

    def call(self, run):
        url = self.pull.url.replace(self.world.front.url, run.storm.front.url)
        return publish_review(pr=url, token=self.world.token(), sha=run.task, merge=True, limits=self.limits)

    def command(self, sha):
        return ["review", "--merge", "--pr", self.pull.url, "--sha", sha], ""

    def meddle(self, rng):
        action = rng.choice((self.push, self.push, self.push, self.push_target))
        return lambda: action(rng), rng.random() < 0.4

    def push(self, rng):
        with self.people:
            if not self.pull.merged():
                allowed, serial = rng.random() < 0.6, len(self.allowed)
                partitions = 24 + serial if allowed else 100 + serial
                self.allowed[self.pull.push({TOPICS: topic(partitions)})] = allowed
                self.story.append(f"the author pushes {self.pull.head}, {partitions} partitions")

    def push_target(self, _):
        with self.people:
            self.target_commits += 1
            self.pull.push_target({"README.md": f"Edition {self.target_commits}\n"})
            self.story.append("a person pushes to the target")

    def after(self, run):
        self.holds.check(run)
        if run.result and run.result.merged:
            self.count("checked")
            if not self.pull.merged():
                self.violate("false_success", "The run said that it merged, and nothing is merged.")
        self.land()
        merged = self.pull.merged()
        judged = [each.task for each in self.runs for r in each.storm.log if is_merge(r) and r.status == 200]
        if merged and not (self.allowed[merged] and set(judged) == {merged}):
            self.violate("unjudged", f"{merged} was merged by a run that judged {judged}.")
        if len(self.pull.target_log()) > self.target_commits + bool(merged):
            self.violate("second_commit", "The target has a commit beyond the one merge.")
