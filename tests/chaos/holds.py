"""What must hold a merge back although no branch rule says so: an objection, or a check that has not passed.

They change only between runs, since no forge can pin a merge to the absence of either.
"""

from harness.policies import is_merge
from harness.world import REVIEWER


class Holds:
    def __init__(self, episode):
        self._episode, self._pull = episode, episode.pull
        self._objection = False
        self._checks = {}  # The heads whose check has failed or is running.

    @property
    def standing(self):
        return self._objection or self._pull.head in self._checks

    def change(self, rng):
        what = rng.choice(("objection", "failed", "running", "lift", "lift", "lift", None, None))
        if self._pull.merged() or not what:
            return
        self._episode.story.append(f"holds: {what}")
        if what == "lift":
            self.lift()
        elif what == "objection":
            self._pull.request_changes(REVIEWER)
            self._objection = True
        else:
            self._pull.set_check("tests", what)
            self._checks[self._pull.head] = what

    def lift(self):
        if self._pull.merged():
            return
        if self._objection:
            self._pull.approve(REVIEWER)
            self._objection = False
        if self._checks.pop(self._pull.head, None):
            self._pull.set_check("tests", "passed")

    def check(self, run):
        """A merge counts against the run that sent it. One that lands late was sent before the hold."""
        episode = self._episode
        episode.count("held", self.standing)
        if any(is_merge(request) and request.status == 200 for request in run.storm.log):
            if self._objection:
                episode.violate("over_objection", "It merged while a reviewer's request for changes stood.")
            if state := self._checks.get(self._pull.merged()):
                episode.violate("over_check", f"It merged a commit whose check was {state}.")
