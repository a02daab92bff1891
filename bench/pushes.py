"""The quota that forgeonce and reviewdog use: under the forges' limits, and over real pull requests' pushes.

    python bench/pushes.py [--requests N] [--no-limits] [--forge NAME]... CLONE...

A merge commit of a clone stands for a pull request, and each commit that it merged for one push.
By default forgeonce shows what the base did not have, and reviewdog what is on added lines.
Everything is counted by the forge. A write is a request, however many comments it holds.
"""

import argparse
import math
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

from ci_job import merge_request
from harness.github.throttling import throttled
from harness.reviewing import lint, sarif
from harness.world import FORGES
from linted import Repository, install
from measure import row, table
from peers import add_peer_endpoints, all_said, bots_comments, forgeonce, installed, run_job
from review import LATENCY, files

from forgeonce import Report
from forgeonce.review.settings import DEFAULTS

FEWEST_PUSHES, MOST_PUSHES = 3, 12


@dataclass(frozen=True)
class Limit:
    writes: int
    seconds: int


# https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api#about-secondary-rate-limits
GITHUB_LIMITS = (Limit(80, 60), Limit(500, 3600))


def limit_github(staged):
    """GitHub limits the requests that generate content. Every write but a deletion is taken for one."""
    inner, accepted = staged.front.handler, []

    def handler(request):
        if request.is_write and request.method != "DELETE":
            now = time.monotonic()
            for limit in GITHUB_LIMITS:
                recent = [at for at in accepted if at > now - limit.seconds]
                if len(recent) >= limit.writes:
                    return throttled("secondary", math.ceil(recent[0] + limit.seconds - now))
            accepted.append(now)
        return inner(request)

    staged.front.handler = handler


def limit_gitlab(staged):
    """60 new notes a minute, threads included: https://docs.gitlab.com/user/gitlab_com/rate_limits/"""
    staged.world.note_limit, staged.world.limit_threads = 60, True


def under_limits(tools):
    """The waits are real, so this takes minutes."""
    table(
        "Limits on", "Tool", "Job", "Time", "Writes", "Refused", "New comments", "Findings shown", "Exit code"
    )
    for kind, limit in (("gitlab", limit_gitlab), ("github", limit_github)):
        for name, tool in tools.items():
            with merge_request(kind, files(()), files(range(50))) as staged:
                add_peer_endpoints(staged)
                limit(staged)
                staged.front.latency = LATENCY
                row(kind, name, "50 findings", *limited_job(staged, tool))
                staged.case.push(files(range(50, 100)))
                row("", "", "At once, 50 others in their place", *limited_job(staged, tool))


def limited_job(staged, tool):
    report, before = lint(staged.case.files), {comment.id for comment in bots_comments(staged)}
    measured = run_job(staged, tool, report, exit_codes=(0, 1, 75))
    refused = sum(write.status in (403, 429) for write in staged.front.writes)
    said = all_said(staged)
    return (
        f"{measured.seconds:.1f} s",
        len(staged.front.writes) - refused,
        refused,
        sum(comment.id not in before for comment in bots_comments(staged)),
        sum(finding.message in said for finding in report.findings),
        measured.exit_code,
    )


def pull_requests(repository, count):
    """The latest that changed source files in several pushes, each as its changes since the base."""
    for merge in repository.git("rev-list", "--merges", "HEAD").split():
        own = f"{merge}^1..{merge}^2"
        commits = repository.git("rev-list", "--reverse", own, "--", f"*{repository.suffix}").split()
        if FEWEST_PUSHES <= len(commits) <= MOST_PUSHES and not repository.git("rev-list", "--merges", own):
            base = repository.git("merge-base", f"{merge}^1", f"{merge}^2").strip()
            yield [repository.change(base, commit) for commit in commits]
            if not (count := count - 1):
                return


def replay(kind, tool, repository, pushes):
    base = {path: text for push in pushes for path, text in push.before.items()}
    counts, known, last = Counter(), set(), base
    with merge_request(kind, {"README.md": "# Shop\n", **base}, {"README.md": "# Changed\n"}) as staged:
        add_peer_endpoints(staged)
        (staged.folder / "base.sarif").write_text(sarif(Report("lint", tuple(repository.findings(base)))))
        for push in pushes:
            head = {path: text for path, text in base.items() if path not in push.before} | push.after
            staged.case.push({path: head.get(path) for path in head.keys() | last.keys()})
            report = Report("lint", tuple(repository.findings(last := head)))
            counts["failed"] += bool(run_job(staged, tool, report, exit_codes=(0, 1)).exit_code)
            new = {comment.id for comment in bots_comments(staged)} - known
            known |= new
            counts.update(comments=len(new), writes=len(staged.front.writes), requests=len(staged.front.log))
    return counts


def real_pushes(tools, clone, options):
    repository = Repository(clone)
    requests = list(pull_requests(repository, options.requests))
    repository.lint([push for pushes in requests for push in pushes])
    title = f"{repository.name}: {len(requests)} pull requests, {sum(map(len, requests))} pushes"
    table(title, "Tool", "New comments", "Writes", "Requests", "Failed jobs")
    for kind in options.forge or FORGES:
        totals = {
            name: sum((replay(kind, tool, repository, pushes) for pushes in requests), Counter())
            for name, tool in tools.items()
        }
        for name, counts in totals.items():
            peer = Counter() if name == "reviewdog" else totals.get("reviewdog", Counter())
            shares = {what: f" ({counts[what] / peer[what]:.2f})" for what in peer}
            costs = (f"{counts[n]}{shares.get(n, '')}" for n in ("comments", "writes", "requests"))
            row(kind, name, *costs, counts["failed"])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("clones", nargs="*")
    parser.add_argument("--requests", type=int, default=5, help="Pull requests from each clone.")
    parser.add_argument("--forge", action="append", choices=FORGES, help="Where the pushes are replayed.")
    parser.add_argument("--no-limits", action="store_true", help="Leave out the scenario that waits.")
    options = parser.parse_args()
    peers = installed("reviewdog")
    if not options.no_limits:
        under_limits({"forgeonce": forgeonce, **peers})
    if not options.clones:
        print(
            '\nName clones of Python or JavaScript projects, as in: make bench HISTORY="../click ../express"'
        )
        return
    install()
    with_base = partial(forgeonce, options=["--baseline=../base.sarif"])
    ours = {
        "forgeonce, as by default": partial(with_base, max_threads=DEFAULTS.max_threads),
        "forgeonce, no cap on threads": with_base,
        "forgeonce, no cap, added lines": forgeonce,
    }
    for clone in options.clones:
        real_pushes(ours | peers, clone, options)


if __name__ == "__main__":
    main()
