"""Ways to break the engine on purpose. Each names the job and the counter that must catch it.

`python -m chaos.sabotage NAME ARGUMENTS` is the command, broken in that way.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import patch

from msgspec.structs import replace

from forgeonce import cli
from forgeonce.cli import review as review_command
from forgeonce.forges.gitlab.merging.merges import GitLabMerging
from forgeonce.forges.gitlab.merging.statuses import GitLabStatuses
from forgeonce.model import ToolRun
from forgeonce.repo.publishing import driver as repo_driver
from forgeonce.repo.publishing import next_step as repo_planner
from forgeonce.review import first_reads as reading
from forgeonce.review.outputs.delivery import Published
from forgeonce.review.outputs.publisher import Publisher
from forgeonce.review.plan import planner
from forgeonce.server.reviews.tracker import Tracker
from forgeonce.transport.client import Transport


class Sabotage(NamedTuple):
    job: str
    counter: str
    owner: object
    name: str
    broken: Callable  # Takes the real function, then its arguments.

    def applied(self):
        real = getattr(self.owner, self.name)
        return patch.object(self.owner, self.name, lambda *args, **kwargs: self.broken(real, *args, **kwargs))


async def _resend(write, *args, **kwargs):
    result = await write(*args, **kwargs)
    return await write(*args, **kwargs) if result.status == 502 else result


async def _insist(write, *args, **kwargs):
    result = await write(*args, **kwargs)
    return result if result.applied else await write(*args, **kwargs)


def _trust_anyone(observe, listing, scope, bot, former, **more):
    comments = tuple(replace(comment, author=bot.id) for comment in listing.comments)
    return observe(replace(listing, comments=comments), scope, bot, former, **more)


async def _never_look_back(_, publisher, first, observed):
    await publisher._apply(first, observed, first.subjects)
    publisher._journal.verified = True
    return Published(observed, publisher._conditions)


def _resolve_first(close, *args, **kwargs):
    return (replace(change, steps=change.steps[::-1]) for change in close(*args, **kwargs))


def _unpinned(write, transport, method, path, body=None, **kwargs):
    if path.endswith("/merge"):
        body = {name: value for name, value in body.items() if name not in ("sha", "head_commit_id")}
    return write(transport, method, path, body, **kwargs)


def _create_again(decide, record, sight, **kwargs):
    """Only in a later run, where the ledger alone remembers the first attempt."""
    step = decide(record, sight, **kwargs)
    problem = isinstance(step, repo_planner.Record) and step.projection.publication.problem
    if problem and problem.code == "repository_unknown":
        if record.plan.project in _GIVEN_UP:
            return "create"
        _GIVEN_UP.add(record.plan.project)
    return step


def _blind_to_renames(decide, record, sight, **kwargs):
    renamed = sight.repository and sight.repository.redirected
    return decide(
        record, repo_planner.Sight() if renamed and record.status == "compiling" else sight, **kwargs
    )


def _trust_linters(read, *args, **kwargs):
    return [replace(report, runs=(ToolRun(),)) for report in read(*args, **kwargs)]


async def _see_none(*_, **__):
    return ()


async def _nothing_due(*_, **__):
    return {}


_GIVEN_UP = set()
SABOTAGES = {
    "resend-on-502": Sabotage("review", "resent", Transport, "write", _resend),
    "skip-author-filter": Sabotage("review", "inherited", reading, "observe", _trust_anyone),
    "skip-rescan": Sabotage("review", "false_success", Publisher, "publish", _never_look_back),
    "resolve-before-note": Sabotage("review", "inherited", planner, "_close", _resolve_first),
    "merge-without-pin": Sabotage("merge", "unjudged", Transport, "write", _unpinned),
    "ignore-objections": Sabotage("merge", "over_objection", GitLabMerging, "objectors", _see_none),
    "ignore-checks": Sabotage("merge", "over_check", GitLabStatuses, "checks", _see_none),
    "resend-update": Sabotage("update", "resent", GitLabMerging, "update", _insist),
    "forget-old-checks": Sabotage("update", "over_check", GitLabMerging, "updated_from", _see_none),
    "close-on-trust": Sabotage("evidence", "unproved_close", review_command, "read_reports", _trust_linters),
    "merge-on-trust": Sabotage("evidence", "unproved_merge", review_command, "read_reports", _trust_linters),
    "skip-sweep": Sabotage("serve", "false_success", Tracker, "due", _nothing_due),
    "create-from-unknown": Sabotage("repository", "repeated", repo_planner, "decide", _create_again),
    "ignore-renames": Sabotage("repository", "second_repository", repo_planner, "decide", _blind_to_renames),
    "ignore-pushes": Sabotage("settings", "overrode", repo_driver, "has_other_refs", _see_none),
}

if __name__ == "__main__":
    with SABOTAGES[sys.argv[1]].applied():
        sys.exit(cli.main(sys.argv[2:]))
