"""Shares out a limited number of threads, or of rows in the summary. Pure."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from forgeonce.review.plan.desired import Shown

T = TypeVar("T")


def in_fair_order(items: Sequence[T], shown: Callable[[T], Shown]) -> list[T]:
    """Worst first. Among equals, rules take turns, and so do the files of each rule.

    So the only finding of its rule comes early, however many another rule has. `items` are in reading order.
    """
    weights = [shown(item).weight for item in items]
    rules = [(shown(item).finding.source, shown(item).finding.rule) for item in items]
    paths = [shown(item).finding.path for item in items]
    everyone = range(len(items))

    in_file = _turns(everyone, lambda at: (weights[at], rules[at], paths[at]))
    in_rule = _turns(sorted(everyone, key=in_file.__getitem__), lambda at: (weights[at], rules[at]))
    # Where many rules have their turn in one file, files take turns too.
    in_round = _turns(everyone, lambda at: (weights[at], in_rule[at], paths[at]))
    return [items[at] for at in sorted(everyone, key=lambda at: (weights[at], in_rule[at], in_round[at]))]


def _turns(order: Sequence[int], group: Callable[[int], Hashable]) -> dict[int, int]:
    """For each item, how many of its group come before it in this order."""
    taken: Counter[Hashable] = Counter()
    turns = {}
    for at in order:
        turns[at] = taken[key := group(at)]
        taken[key] += 1
    return turns
