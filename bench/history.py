"""What `--filter new` shows, and how threads follow their findings, over the history of real repositories.

    python bench/history.py [--commits N] [--show] CLONE...

The reference shares no code with the matcher. It subtracts the two sides' findings as multisets of the rule,
the message without digits and the stripped line, and follows a line through a push by git's own diff.
"""

import argparse
import asyncio
import difflib
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from linted import Repository, install
from measure import row, table

from forgeonce import Finding, Report
from forgeonce.forges.memory import NUMBER, REPO, MemoryForge
from forgeonce.matching import Version, introduced
from forgeonce.model import Judgement
from forgeonce.review import stages
from forgeonce.review.context import Context, Run
from forgeonce.review.findings.selection import select
from forgeonce.review.first_reads import read
from forgeonce.review.receipt import Journal
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings

PUSHES = 5
"""This many commits in a row stand for one merge request."""
OF_THE_FILE = {"CPY001", "D100", "D104", "I001", "INP001", "N999"}
"""On line 1, these rules are about the file or its imports, whatever that line holds."""


@dataclass
class Reviewed:
    files: dict
    threads: dict
    """The id of each finding's thread."""


def contents(findings, files):
    """What the reference knows each finding by."""
    lines = {path: ["", *text.split("\n"), ""] for path, text in files.items()}

    def code(finding):
        is_of_the_file = finding.line == 1 and finding.rule in OF_THE_FILE
        return "" if is_of_the_file else lines[finding.path][finding.line or 0].strip()

    return [(f.rule, re.sub(r"\d+|\S+\.(?:py|js)\b", "", f.message), code(f)) for f in findings]


def on_added_lines(findings, change):
    """What the line filter keeps."""
    added = set()
    for path, text in change.after.items():
        origin = next((f.old_path for f in change.diff if f.new_path == path), path)
        matcher = difflib.SequenceMatcher(None, change.before.get(origin, "").split("\n"), text.split("\n"))
        for kind, _, _, start, end in matcher.get_opcodes():
            added.update((path, line + 1) for line in range(start, end) if kind != "equal")
    return [f for f in findings if (f.path, f.line) in added]


def compare(repository, changes, show):
    """Counts of the reference's new findings, of those that each filter shows, and of those in common."""
    total = Counter()
    for change in changes:
        before, after = repository.findings(change.before), repository.findings(change.after)
        expected = Counter(contents(after, change.after)) - Counter(contents(before, change.before))
        total["expected"] += expected.total()
        new = introduced(Version(before, change.before), Version(after, change.after))
        for name, found in (("new", new), ("added", on_added_lines(after, change))):
            shown = Counter(contents(found, change.after))
            total.update({name: shown.total(), f"{name} right": (shown & expected).total()})
            if show and name == "new":
                for title, odd in (("missed", expected - shown), ("extra", shown - expected)):
                    for content, count in odd.items():
                        print(title, change.name, count, *content, sep="\t")
    return total


def carried(finding, diff):
    """Where git says that a finding's line is after a change. None if the line changed."""
    file = next((file for file in diff if file.old_path == finding.path), None)
    if file is None:
        return finding.path, finding.line
    line = finding.line
    for hunk in file.hunks if line else ():
        removed = sum(text[0] == "-" for text in hunk.lines)
        if hunk.old_start <= finding.line < hunk.old_start + removed:
            return None
        if hunk.old_start <= finding.line:
            line += sum(text[0] == "+" for text in hunk.lines) - removed
    return file.new_path and (file.new_path, line)


async def review(forge, findings):
    """Publishes, and returns the id of each finding's thread."""
    settings = Settings(filter="context", max_threads=10**6)
    context = Context(reports=[Report("lint", tuple(findings))])
    await reconcile(forge, REPO, NUMBER, settings, context)
    run = Run(forge, forge.review(REPO, NUMBER), settings, context, Journal())
    state = await read(run)
    selection = select(await stages.place(run, state, forge.head), state.changes, settings.filter)
    wanted = (await stages.identify(run, state, selection, Judgement())).wanted
    return {item.shown.finding: state.observed.canonical(item.key).comment.id for item in wanted}


def replay(repository, changes, show):
    """`changes` are in order. Every third thread is dismissed as it appears."""
    total = Counter()
    for start in range(0, len(changes) - PUSHES + 1, PUSHES):
        pushes, base = changes[start : start + PUSHES], {}
        for push in reversed(pushes):
            base = without(base, push.after) | push.before
        forge, last = MemoryForge(base), Reviewed(base, {})
        for push in pushes:
            files = without(last.files, push.before) | push.after
            forge.push(dict.fromkeys(push.before) | push.after)
            had = set(forge.comments)
            now = Reviewed(files, asyncio.run(review(forge, repository.findings(files))))
            fresh = set(forge.comments) - had
            total += tally(push, last, now, fresh, show)
            for thread in filter(is_dismissed, fresh & set(now.threads.values())):
                forge.update(thread, resolved=True)
            last = now
    return total


def without(files, paths):
    return {path: text for path, text in files.items() if path not in paths}


def is_dismissed(thread):
    return thread % 3 == 0


def tally(push, last, now, fresh, show):
    """What became of each thread in one push. `fresh` are the threads that the push created."""
    said, says = (
        dict(zip(one.threads, contents(one.threads, one.files), strict=True)) for one in (last, now)
    )
    total, here = Counter(), defaultdict(set)
    for finding, thread in now.threads.items():
        here[(finding.path, finding.line), *says[finding][:2]].add(thread)
    owners = {thread: finding for finding, thread in now.threads.items()}
    for finding, thread in last.threads.items():
        place, dismissed = carried(finding, push.diff), is_dismissed(thread)
        there = here[place, *said[finding][:2]]
        reposted = thread not in owners and bool(there & fresh)
        strayed = dismissed and thread in owners and thread not in there
        events = {
            "reposted": reposted,
            "lost": reposted and dismissed,
            "lost to a rename": reposted and dismissed and place[0] != finding.path,
            "moved": strayed and says[owners[thread]] == said[finding],
            "other text": strayed and says[owners[thread]] != said[finding],
        }
        total.update(events, survived=bool(there), dismissals=bool(there) and dismissed)
        if show and any(events.values()):
            names = [name for name, happened in events.items() if happened]
            print(names[-1], push.name, finding.path, finding.line, *said[finding], sep="\t")
    return total


def growth(count):
    """Every file has changed, so every finding is matched by its code."""
    sides = []
    for top in ("", "import os\n"):
        files, findings = {}, []
        for number in range(count // 100):
            path = f"shop/part{number}.py"
            body = "".join(
                f"def use_{n}(cart):\n    n = {number}\n    print(cart, {n % 7})\n\n" for n in range(100)
            )
            files[path] = top + body
            findings += [
                Finding("lint", "T201", path, 4 * n + 3 + bool(top), None, "No print") for n in range(100)
            ]
        sides.append(Version(findings, files))
    started = time.process_time()
    assert introduced(*sides) == []
    return time.process_time() - started


def percent(part, whole):
    return f"{100 * part / whole:.1f}%" if whole else "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="*", metavar="CLONE")
    parser.add_argument("--commits", type=int, default=110)
    parser.add_argument("--show", action="store_true", help="print each disagreement")
    options = parser.parse_args()
    table("Findings on each side", "Matching")
    for count in (5_000, 50_000):
        row(f"{count:,}", f"{growth(count):.2f} s")
    if not options.clones:
        print(
            '\nName clones of Python or JavaScript projects, as in: make bench HISTORY="../click ../express"'
        )
        return
    install()
    results = {}
    for clone in options.clones:
        repository = Repository(clone)
        commits = repository.commits(options.commits)
        changes = [repository.change(f"{commit}^", commit) for commit in reversed(commits)]
        formatting = [*(one for one in changes if one.only_formats), repository.reformatted(commits[0])]
        repository.lint([*changes, *formatting])
        # The reference takes a re-wrapped line for a new one, so a formatter's commits are counted apart.
        counts = compare(repository, [one for one in changes if not one.only_formats], options.show)
        counts += replay(repository, changes, options.show)
        results[repository.name] = (
            len(commits),
            counts,
            {one.name: compare(repository, [one], False) for one in formatting},
        )
    report(results)


def report(results):
    table(
        "Project",
        "Commits",
        "New findings",
        "`new` finds",
        "Of those shown, new",
        "`added` finds",
        "Of those shown, new",
    )
    for name, (commits, n, _) in results.items():
        shares = [percent(n[f"{f} right"], n[whole]) for f in ("new", "added") for whole in ("expected", f)]
        row(name, commits, n["expected"], *shares)
    table(
        "Project",
        "Threads that outlived a push",
        "Reposted",
        "Dismissals",
        "Lost",
        "To a rename",
        "Followed a move",
        "Now on other text",
    )
    for name, (_, n, _) in results.items():
        later = (n[count] for count in ("dismissals", "lost", "lost to a rename", "moved", "other text"))
        row(name, n["survived"], f"{n['reposted']} ({percent(n['reposted'], n['survived'])})", *later)
    table("Formatter's commit", "Threads with `added`", "With `new`")
    for name, (_, _, formatting) in results.items():
        for commit, n in formatting.items():
            row(f"{name}, {commit}", n["added"], f"{n['new']} ({percent(n['new'], n['added'])})")


if __name__ == "__main__":
    main()
