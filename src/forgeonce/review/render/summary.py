"""The text of the one summary comment. It holds no clock, so an unchanged rerun leaves it alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from forgeonce.review.plan.desired import Desired, Shown
from forgeonce.review.plan.observed import NO_RESOLVE
from forgeonce.review.plan.sharing import in_fair_order
from forgeonce.review.render.markdown import clean, code, cut, fenced, folded, prose, without_commands
from forgeonce.review.render.thread_text import ICONS, origin, place

POINTER = "This summary has moved to an earlier comment of the bot's."
_VERDICTS = {
    "APPROVE": "✅ **APPROVE** · The policy covers every change.",
    "REVIEW": "👀 **REVIEW** · The policy does not approve this by itself.",
    "BLOCK": "⛔ **BLOCK** · The policy forbids this change.",
}
_CANNOT_RESOLVE = f"The bot may not resolve threads, so it folds those that are fixed. {NO_RESOLVE}"
_UNMERGED = "⏳ **Not merged yet**"
_UNMERGED_PART = re.compile(rf"\n\n{re.escape(_UNMERGED)}\n(?:\n- .*)+")
_PIPE = re.compile(r"\\?\|")  # It would end a table's cell, even in code.
_NOTE_CUT = "*The note below is cut short to fit.*\n\n"
_RULE = "\n\n---\n\n"

_EMPTIED = "<!-- forgeonce:emptied -->"
"""Opens a summary whose note has been folded away. A stored format."""

_FEW = 10
"""So many findings or rules are shown unfolded."""
_LIST_BYTES = 10_000
"""The most that a list of sentences or the table of rules takes, on a forge that has the room."""
_LISTS = 8
"""Each of those three takes at most this part of the room. The findings get what is left."""
_FINDINGS_BYTES = 200_000
"""About a thousand linked findings. More would only slow the page down."""
_HEADING_BYTES = 30
"""What a rule's heading takes beside its name."""
_FIXED_BYTES = 3_000
"""Room for the headline, the totals and the lists' titles."""
_UNMERGED_BYTES = 2_000
"""Room for why a request has not merged, so that adding it changes no other part."""


class Standing(Struct, frozen=True, kw_only=True):
    """Where the findings stand once the run's writes are made."""

    threaded: Sequence[Shown]
    """Those with an open thread."""
    overflow: Sequence[Shown]
    dismissed: Sequence[Shown]
    fixed: int


def summary(desired: Desired, standing: Standing, limit: int) -> str:
    """At most `limit` bytes."""
    note = without_commands(clean(desired.note or "")).strip("\n")
    room = limit - _UNMERGED_BYTES if desired.merges and desired.judgement.decision == "APPROVE" else limit
    parts = []
    if desired.invalid_policy:
        parts = _invalid_policy(desired, desired.invalid_policy, room // 4)
    elif desired.sources or desired.judgement.policy or not note:
        for_lists = room - _FIXED_BYTES - min(len(note.encode()), room // 2)
        parts = _review(desired, standing, for_lists)
    text = "\n\n".join(filter(None, parts))
    if note:
        # The note comes last, so that whatever it leaves open cannot swallow the rest.
        text += _RULE if text else ""
        room -= len(without_merge_state(text).encode())
        text += note if len(note.encode()) <= room else _NOTE_CUT + cut(note, room - len(_NOTE_CUT))
    return cut(text.rstrip(), limit)


def folded_note(shown: str, limit: int) -> str:
    """What a summary that was only a note becomes when the note is emptied."""
    if shown.startswith(_EMPTIED):
        return shown
    # Any maintainer may have edited this text, and the bot is about to send it as its own.
    old = cut(without_commands(shown), limit - _FIXED_BYTES)
    return f"{_EMPTIED}\n\n{folded('This note no longer applies', old)}"


def without_merge_state(text: str) -> str:
    """A summary less its reasons for not merging, which are known only after it has been published."""
    return _UNMERGED_PART.sub("", text, count=1)


def _invalid_policy(desired: Desired, problems: str, budget: int) -> list[str]:
    return [
        _title(desired, "the policy is invalid"),
        f"Commit {code(desired.head[:7])} was not reviewed, and the threads stay as they are. Nothing is "
        "approved until the policy is mended on the target branch.",
        fenced(cut(clean(problems), budget).split("\n"), "text"),
    ]


def _review(desired: Desired, standing: Standing, room: int) -> list[str]:
    judgement, budget = desired.judgement, min(_LIST_BYTES, room // _LISTS)
    threadless = sorted([*standing.overflow, *desired.listed], key=lambda item: item.rank)
    unsettled = [*standing.threaded, *threadless]
    if unsettled:
        found = _count(len(unsettled), "open finding" if standing.dismissed else "finding")
    else:
        found = "no open findings" if standing.dismissed else "no findings"
    alerts = [*desired.gaps, *judgement.policy_errors]
    remarks = [
        *(f"⚠️ {_sentence(one)}" for one in alerts),
        *(f"ℹ️ {_sentence(one)}" for one in desired.notices),
    ]
    alerted = set(alerts)
    missing = [one for one in judgement.missing if one not in alerted]
    top = [
        _title(desired, f"incomplete, {found} so far" if desired.gaps else found),
        _VERDICTS[judgement.decision] if judgement.policy else "",
        _totals(len(unsettled), standing),
        _bullets(len(remarks), remarks, budget),
        _list("Missing for approval", len(missing), _bullets(len(missing), map(_sentence, missing), budget)),
        _rules(unsettled, standing.dismissed, budget),
    ]
    room = min(_FINDINGS_BYTES, room - sum(len(part.encode()) for part in top))
    lists = []
    for title, items, keeps_back in (
        ("In open threads", standing.threaded, 2 if threadless else 8 if standing.dismissed else 0),
        ("Without a thread", threadless, 8 if standing.dismissed else 0),
        ("Dismissed", standing.dismissed, 0),
    ):
        rows = _findings(items, desired, room - (room // keeps_back if keeps_back else 0))
        room -= len(rows.encode())
        if items is standing.dismissed or len(unsettled) > _FEW:
            lists.append(_list(title, len(items), rows))
        elif items:
            lists.append(f"**{title}**\n\n{rows}")
    # The merge state is left out of the sums above, so that adding it changes no other part.
    top.insert(2, _merge_state(desired))
    return [*top, *lists, _CANNOT_RESOLVE if desired.cannot_resolve else "", _footer(desired, standing)]


def _totals(unsettled: int, standing: Standing) -> str:
    dismissed = len(standing.dismissed)
    if not (unsettled or standing.fixed or dismissed):
        return ""
    return f"**{unsettled:,} open** · {standing.fixed:,} fixed · {dismissed:,} dismissed"


def _footer(desired: Desired, standing: Standing) -> str:
    """What was checked, and what has no thread or does not count."""
    tools = f" by {prose(cut(', '.join(sorted(desired.sources)), 200))}" if desired.sources else ""
    over, listed = len(standing.overflow), len(desired.listed)
    facts = [
        f"Commit {code(desired.head[:7])}" + (f", checked{tools}" if tools and not desired.gaps else ""),
        f"{over:,} over the limit of {_count(desired.max_threads, 'thread')}" if over else "",
        f"{listed:,} outside the diff" if listed else "",
        f"{_count(desired.filtered, 'other finding')} not counted against this change"
        if desired.filtered
        else "",
        f"{_count(desired.held_open, 'earlier thread')} not shown to be fixed" if desired.held_open else "",
    ]
    return " · ".join(filter(None, facts))


def _title(desired: Desired, headline: str) -> str:
    return f"### {prose(cut(desired.scope.channel, 200))}: {headline}"


def _merge_state(desired: Desired) -> str:
    if desired.judgement.decision != "APPROVE":
        return ""
    if not desired.merges:
        return "Merging is left to you: this run was not asked to merge."
    if not desired.unmerged:
        return ""
    reasons = _bullets(len(desired.unmerged), map(_sentence, desired.unmerged), _UNMERGED_BYTES - 100)
    return f"{_UNMERGED}\n\n{reasons}"


def _by_rule(items: Iterable[Shown]) -> list[list[Shown]]:
    """The worst rule first, and among equals the most frequent."""
    groups = defaultdict(list)
    for item in items:
        groups[_rule(item)].append(item)
    return sorted(groups.values(), key=lambda group: (_worst(group).weight, -len(group), _rule(group[0])))


def _rule(item: Shown) -> tuple[str, str]:
    return item.finding.source, item.finding.rule or ""


def _worst(items: Iterable[Shown]) -> Shown:
    return min(items, key=lambda item: item.weight)


def _rules(unsettled: Sequence[Shown], dismissed: Sequence[Shown], budget: int) -> str:
    """The counts by rule. An example says what a rule is about while the findings are folded away."""
    groups, settled = _by_rule(unsettled), Counter(map(_rule, dismissed))
    columns = ["Rule", "Open", *["Dismissed"] * bool(dismissed), *["For example"] * (len(unsettled) > _FEW)]

    def row(group: list[Shown]) -> str:
        first = _worst(group)
        cells = {
            "Rule": f"{ICONS[first.finding.level]} {origin(first.finding)}",
            "Open": f"{len(group):,}",
            "Dismissed": f"{settled[_rule(first)]:,}",
            "For example": _message(first, 80),
        }
        return _table_row(_PIPE.sub("¦", cells[column]) for column in columns)

    rulers = ("--:" if column in ("Open", "Dismissed") else "---" for column in columns)
    header, rows = [_table_row(columns), _table_row(rulers)], _within(budget, map(row, groups))
    if not rows:
        return ""
    table, rest = "\n".join(header + rows[:_FEW]), groups[_FEW:]
    if not rest:
        return table
    left_out = f"\n\n… and {_count(len(groups) - len(rows), 'more rule')}" if len(rows) < len(groups) else ""
    title = f"{_count(len(rest), 'more rule')} ({sum(map(len, rest)):,})"
    return f"{table}\n\n" + folded(title, "\n".join(header + rows[_FEW:]) + left_out)


def _table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _findings(items: Sequence[Shown], desired: Desired, budget: int) -> str:
    """A few in one list, and more under their rules. If not all fit, rules and files share the rows."""
    if len(items) <= _FEW:
        return _bullets(len(items), (_row(item, desired, _label(item)) for item in items), budget)
    totals, rows = Counter(map(_rule, items)), dict[Shown, str]()
    named = set()
    for item in in_fair_order(items, lambda item: item):
        row = f"  - {_row(item, desired)}"
        budget -= len(row.encode()) + 1
        if _rule(item) not in named:
            named.add(_rule(item))
            budget -= len(_label(item).encode()) + _HEADING_BYTES
        if budget < 0:
            break
        rows[item] = row
    lines = []
    for group in _by_rule(items):
        if kept := [rows[item] for item in group if item in rows]:
            total = totals[_rule(group[0])]
            size = f"{total:,}" if len(kept) == total else f"{len(kept):,} of {total:,}"
            lines += [f"- {_label(_worst(group))} ({size})", *kept]
    more = f"\n\n… and {len(items) - len(rows):,} more." if len(rows) < len(items) else ""
    return "\n".join(lines) + more


def _label(item: Shown) -> str:
    return f"{ICONS[item.finding.level]} {origin(item.finding)}"


def _row(item: Shown, desired: Desired, label: str = "") -> str:
    return " · ".join(filter(None, [label, place(item.finding, desired), _message(item, 300)]))


def _message(item: Shown, size: int) -> str:
    return prose(cut(item.finding.message.lstrip()[: size + 1].partition("\n")[0], size))


def _sentence(text: str) -> str:
    return prose(cut(text, 600))


def _list(title: str, total: int, bullets: str) -> str:
    return folded(f"{title} ({total:,})", bullets) if total else ""


def _bullets(total: int, rows: Iterable[str], budget: int) -> str:
    lines = _within(budget, (f"- {row}" for row in rows))
    if len(lines) < total:
        lines.append(f"- … and {total - len(lines):,} more")
    return "\n".join(lines)


def _within(budget: int, rows: Iterable[str]) -> list[str]:
    kept = []
    for row in rows:
        budget -= len(row.encode()) + 1
        if budget < 0:
            break
        kept.append(row)
    return kept


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
