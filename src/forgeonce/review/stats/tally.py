"""Counts what became of each finding that had a thread. Pure.

A finding is counted once, however many threads it has had: duplicates are left out, and so is a thread that
was replaced by a newer one.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from forgeonce.forges.archive import Conversation
from forgeonce.forges.records import Listing, User
from forgeonce.review.plan.marker import SENTINEL, Key, Scope, Slot, rule_name, source_name
from forgeonce.review.plan.observed import CLOSURE, Posted, observe

_HEADING = re.compile(
    r"\*\*(?:Error|Warning|Info)\*\* · (?P<source>.+?)(?: \[?`+ ?(?P<rule>.+?) ?`.*| · .*)?$", re.M
)
"""The line of a thread that names its source and rule, as every release has written it."""
_WEIGHTS = {"dismissed": 2, "open": 1, "duplicate": -1}
_COUNTED_AS = {"cleared": "fixed", "removed": "fixed", "suppressed": "dismissed"}


class RuleStats(Struct, frozen=True):
    """One rule's findings. `posted` also has those that were muted, or went with no proof of a fix."""

    source: str
    rule: str | None
    posted: int
    open: int
    fixed: int
    dismissed: int


class Fate(Struct, frozen=True, gc=False):
    """What became of one finding."""

    source: str
    rule: str | None
    outcome: str


class _EveryChannel(Scope, frozen=True):
    def owns(self, slot: Slot) -> bool:
        return (slot.project, slot.mr) == (self.project, self.mr)


def fates(conversation: Conversation, bots: Collection[User]) -> Iterator[Fate]:
    threads = {key: _deciding(group) for key, group in _threads(conversation, bots).items()}
    newest: dict[Slot, int] = defaultdict(int)
    for key, thread in threads.items():
        newest[key.slot] = max(newest[key.slot], thread.comment.id)
    for key, thread in threads.items():
        outcome: str = thread.outcome
        if outcome == "outdated" and CLOSURE.format(outcome) not in thread.text:
            # No reason is stored by the first release, or by a bot that could resolve the thread and not edit
            # it. A successor in its slot is the only sign that it was not fixed.
            outcome = "replaced" if newest[key.slot] > thread.comment.id else "fixed"
        _, _, names = key.slot.rule.partition("/")
        source, is_a_finding, rule = names.partition("/")  # The thread of `doctor --live` has no source.
        if is_a_finding and outcome not in ("replaced", "duplicate"):
            yield _named(source, rule, thread, _COUNTED_AS.get(outcome, outcome))


def rows(counted: Counter[Fate]) -> list[RuleStats]:
    """The most dismissed first."""
    by_rule: dict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    for fate, count in counted.items():
        by_rule[fate.source, fate.rule][fate.outcome] += count
    found = (
        RuleStats(source, rule, each.total(), each["open"], each["fixed"], each["dismissed"])
        for (source, rule), each in by_rule.items()
    )
    return sorted(found, key=lambda row: (-row.dismissed, -row.posted, row.source, row.rule or ""))


def _threads(conversation: Conversation, bots: Collection[User]) -> dict[Key, Iterable[Posted]]:
    """Any account that was the bot here may have closed a thread, so each one's view is taken."""
    scope = _EveryChannel(conversation.project, str(conversation.number), "")
    listing, ids = Listing(tuple(conversation.comments)), [bot.id for bot in bots]
    present = {comment.author for comment in listing.comments if comment.body.startswith(SENTINEL)}
    found: dict[Key, dict[int, Posted]] = defaultdict(dict)
    for bot in (bot for bot in bots if bot.id in present):
        observed = observe(listing, scope, bot, ids, author=User(conversation.author, ""))
        for key, threads in observed.threads.items():
            found[key] |= {t.comment.id: t for t in threads if t.closed or t.comment.id not in found[key]}
    return {key: threads.values() for key, threads in found.items()}


def _deciding(threads: Iterable[Posted]) -> Posted:
    """Of the threads about one finding: a dismissed one, else an open one, else the last to be closed."""
    return max(threads, key=lambda thread: (_WEIGHTS.get(thread.outcome, 0), thread.comment.id))


def _named(source: str, rule: str, thread: Posted, outcome: str) -> Fate:
    """A marker has only the digest of a name like `@scope/rule`. The heading has the name itself."""
    if "sha256:" in source + rule and (heading := _HEADING.search(thread.text)):
        shown = html.unescape(re.sub(r"\\(.)|`", r"\1", heading["source"]))
        source = shown if source_name(shown) == source else source
        rule = heading["rule"] if heading["rule"] and rule_name(heading["rule"]) == rule else rule
    return Fate(source, None if rule == "-" else rule, outcome)
