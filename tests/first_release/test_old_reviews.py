"""Today's review takes over the comments that the first release posted. `record.py` tells their story."""

import json
from pathlib import Path

import msgspec
import pytest
from harness.reviewing import PATH, Case, is_closed, lint
from harness.world import BOT, REVIEWER

from forgeonce import Finding, Report

STORED = Path(__file__).with_name("stored")

pytestmark = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)


@pytest.fixture(autouse=True)
def outside_any_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class OldReview(Case):
    """The merge request as the first release left it. `spoil` may change each comment's body."""

    def __init__(self, world, spoil=lambda body: body):
        stored = json.loads((STORED / f"review-{world.site.kind}.json").read_bytes())
        first, *later = stored["pushes"]
        super().__init__(world, first, stored["base"])
        assert world.repository(self.pull.repo)["id"] == stored["project"], "markers name the project by id"
        for files in later:
            self.push(files)
        self.others = Report("My Lint", msgspec.convert(stored["other_findings"], tuple[Finding, ...]))
        for comment in stored["comments"]:
            self._post(**{**comment, "body": spoil(comment["body"])})

    def _post(self, body, path, line, thread, resolved_by):
        if thread and not path:  # Only GitLab has a thread on no file.
            made = self.pull.mr.add_note(self.world.accounts[BOT], body, thread=True, position=None).id
        else:
            made = self.pull.comment(BOT, body, path, line)
        if resolved_by:
            self.pull.resolve(resolved_by, made)

    def review(self):
        return self.run([lint(self.files), self.others])

    def ids(self):
        return [comment.id for comment in self.pull.comments()]

    def resolvers(self, name):
        return [thread.resolved_by for thread in self.threads() if f"Found {name} here" in thread.body]


def test_a_rerun_writes_no_thread(world):
    old = OldReview(world)
    threads, ids = old.threads(), old.ids()
    assert (len(threads), len(old.summaries())) == (14, 1)
    receipt = old.review()
    assert (receipt.decision, receipt.verified, receipt.warnings) == ("BLOCK", True, ())
    assert (old.threads(), old.ids()) == (threads, ids)
    # The summary says more today, and the first release set no commit status.
    assert {operation.action for operation in receipt.operations} <= {"update_summary", "set_status"}
    world.front.reset()
    old.review()
    assert not world.front.writes


def test_old_threads_follow_their_findings(world):
    old = OldReview(world)
    ids, text = old.ids(), old.files[PATH]
    fixed = text.replace("bad(open)", "good()").replace("bad(reopened)", "good()")
    old.push(f"# Every line moves down.\n{fixed}\ndef use_closed():\n    bad(closed)\n")
    old.review()
    assert old.ids() == ids
    assert {name: old.resolvers(name) for name in ("open", "reopened", "closed", "dismissed", "odd")} == {
        "open": [BOT],
        "reopened": [BOT],
        "closed": [None],
        "dismissed": [REVIEWER],
        "odd": [None],
    }
    assert old.resolvers("twin") == [None, REVIEWER, None]
    assert sum(map(is_closed, old.threads())) == 2


def test_threads_that_are_not_recognised_would_be_noticed(world):
    old = OldReview(world, spoil=lambda body: body.replace('"rule":"forgeonce/', '"rule":"other/'))
    before = len(old.threads())
    old.review()
    assert len(old.threads()) == before + 13  # All but the closed one.
