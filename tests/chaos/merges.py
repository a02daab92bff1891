"""A merge request under a policy, whose author keeps pushing commits that may not be merged."""

import json

from harness.policies import GROWTH, TOPICS, is_merge, policy, routine, topic
from harness.simulator import git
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


def is_update(request):
    by_rest = request.path.endswith(("/update", "/update-branch", "/rebase"))
    return request.is_write and (by_rest or b"updatePullRequestBranch" in request.body)


class UpdateEpisode(MergeEpisode):
    """With `merge.update`, on a file whose end the target keeps rewriting.

    One of those ends makes the policy refuse, so a head that an update made may be one that must not merge.
    """

    job, writes = "update", 3
    FROZEN = "frozen: {}\n"

    def play(self):
        text = json.loads(policy(GROWTH | {"require": f"{GROWTH['require']} && !('frozen' in document)"}))
        text["merge"]["update"] = True
        self.pull = routine(self.world, json.dumps(text))
        self.allowed, self.tested = {self.pull.head: True}, set()
        self.ends = {self.pull.head: ""}  # The end of the file at each head.
        self.made_from = {}  # For each head that an update made, the one before it.
        self.target_end, self.target_commits, self.holds = "", 1, Holds(self)
        self.real_forge, self.forge = self.forge, self.watch_updates
        self.pass_tests()
        self.push_target(self.fork())
        for _ in range(8):
            self.after(self.faulted_run())
            if self.tally.violations or self.pull.merged() or self.ends[self.pull.head] == self.FROZEN:
                break
            rng = self.fork()
            if rng.random() < 0.6:
                self.pass_tests()
            if rng.random() < (0.5 if self.allowed[self.pull.head] else 1):
                (self.push_target if self.allowed[self.pull.head] else self.push)(rng)
        self.land(everything=True)
        for _ in ("to update", "to merge"):
            self.pass_tests()
            self.after(run := self.clean_run())
        self.count("checked")
        if not (run.result and bool(self.pull.merged()) == self.allowed[self.pull.head]):
            self.violate("stuck", f"{run.result or run.said}")

    def arm(self, name, storm, rng, racers):
        is_behind = self.ends[self.pull.head] != self.target_end
        storm.aim = is_update if is_behind and rng.random() < 0.7 else None
        super().arm(name, storm, rng, racers)

    def watch_updates(self, request):
        if not is_update(request):
            return self.real_forge(request)
        with self.people:
            before, response = self.pull.head, self.real_forge(request)
            if self.world.site.kind == "gitea":  # Its driver knows only of its own pushes.
                self.pull.head = git(self.world.server.git_dir(self.pull.repo), "rev-parse", self.pull.branch)
                self.pull.settle()
            if (head := self.pull.head) != before:
                self.made_from[head], self.ends[head] = before, self.target_end
                self.allowed[head] = self.allowed[before] and self.target_end != self.FROZEN
                self.story.append(f"the forge updates {before} to {head}")
        return response

    def pass_tests(self):
        if not self.pull.merged() and self.pull.head not in self.tested:
            self.pull.set_check("tests", "passed")
            self.tested.add(self.pull.head)

    def push(self, rng):
        with self.people:
            if not self.pull.merged():
                end, within_bounds = self.ends[self.pull.head], rng.random() < 0.7
                partitions = len(self.allowed) + (24 if within_bounds else 100)
                head = self.pull.push({TOPICS: topic(partitions) + end})
                self.ends[head], self.allowed[head] = end, within_bounds and end != self.FROZEN
                self.story.append(f"the author pushes {head}, {partitions} partitions")

    def push_target(self, rng):
        """Only between runs, since no forge can pin a merge to its target."""
        with self.people:
            if not (self.running or self.held or self.pull.merged() or self.target_end == self.FROZEN):
                self.target_commits += 1
                self.target_end = self.FROZEN if rng.random() < 0.2 else f"audit: {self.target_commits}\n"
                self.pull.push_target({TOPICS: topic() + self.target_end})
                self.story.append(f"the target's file now ends in {self.target_end!r}")

    def after(self, run):
        super().after(run)
        sent = run.storm.risky_writes()
        self.count("updates", len(list(filter(is_update, sent))))
        if any(map(is_update, sent)) and any(map(is_merge, sent)):
            self.violate("unjudged", "The run that asked for an update also asked for the merge.")
        if len(self.made_from) > self.target_commits - 1:
            self.violate("second_commit", "The branch was updated twice for one commit of the target.")
        if merged := self.pull.merged():
            if self.ends[merged] != self.target_end:
                self.violate("unjudged", f"{merged} was merged into a file that the target had changed.")
            if self.made_from.get(merged) in self.tested and merged not in self.tested:
                self.violate("over_check", f"{merged} was merged before the tests had started on it.")
