"""The text of the one summary comment. It holds no clock, so an unchanged rerun leaves it alone."""

import re
from collections import defaultdict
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
"""The most that a list of sentences takes, on a forge that has the room."""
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
    judgement, budget = desired.judgement, min(_LIST_BYTES, room // 8)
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
        _rules(unsettled, min(_FINDINGS_BYTES, room) // 4),
    ]
    room = min(_FINDINGS_BYTES, room) - sum(len(part.encode()) for part in top)
    sections = {"In open threads": standing.threaded, "Without a thread": threadless}
    dismissed = _findings(standing.dismissed, desired, room // 8)
    room -= len(dismissed.encode())
    lists = []
    for title, items in sections.items():
        # The first list leaves half of the room to a second.
        rows = _findings(items, desired, room // 2 if threadless and items is not threadless else room)
        room -= len(rows.encode())
        if items:
            lists.append(
                _list(title, len(items), rows) if len(unsettled) > _FEW else f"**{title}**\n\n{rows}"
            )
    lists.append(_list("Dismissed", len(standing.dismissed), dismissed))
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
        f"{listed:,} with no place in the diff" if listed else "",
        f"{_count(desired.filtered, 'other finding')} not counted against this change"
        if desired.filtered
        else "",
        f"{_count(desired.held_open, 'earlier thread')} not shown to be fixed" if desired.held_open else "",
    ]
    return _joined(*facts)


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


def _rules(items: Sequence[Shown], budget: int) -> str:
    """The counts by rule. While the findings are folded away, an example says what each rule is about."""
    groups = _by_rule(items)
    if len(items) <= _FEW:
        counts = _within(budget, (f"{origin(group[0].finding)} × {len(group)}" for group in groups))
        return f"By rule: {', '.join(counts)}" if len(items) > 1 and len(counts) == len(groups) else ""
    header = ["| Rule | Open | For example |", "|---|--:|---|"]
    rows = _within(budget, map(_table_row, groups))
    table, rest = "\n".join(header + rows[:_FEW]), groups[min(_FEW, len(rows)) :]
    if not (rows and rest):
        return table if rows else ""
    title = f"{_count(len(rest), 'more rule')}, with {_count(sum(map(len, rest)), 'finding')}"
    more = f"\n\n… and {_count(len(groups) - len(rows), 'other rule')}." if len(rows) < len(groups) else ""
    return f"{table}\n\n" + folded(title, "\n".join(header + rows[_FEW:]) + more)


def _table_row(group: Sequence[Shown]) -> str:
    cells = (_label(_worst(group)), f"{len(group):,}", _message(_worst(group), 80))
    return f"| {' | '.join(_PIPE.sub('¦', cell) for cell in cells)} |"


def _findings(items: Sequence[Shown], desired: Desired, budget: int) -> str:
    """A few in one list. More stand under their rules, and each message is said once."""
    if len(items) <= _FEW:
        rows = (_joined(_label(item), place(item.finding, desired), _message(item)) for item in items)
        return _bullets(len(items), rows, budget)
    kept = _fitting(items, desired, budget)
    lines = []
    for group in _by_rule(items):
        places = defaultdict(list)
        for item in filter(kept.__contains__, group):
            places[_message(item)].append(place(item.finding, desired))
        if count := sum(map(len, places.values())):
            size = f"{count:,}" if count == len(group) else f"{count:,} of {len(group):,}"
            lines.append(f"- {_label(_worst(group))} ({size})")
            lines += (f"  - {_joined(said, ', '.join(filter(None, at)))}" for said, at in places.items())
    left_out = sum(item not in kept for item in items)
    return "\n".join(lines) + (
        f"\n\n… and {left_out:,} more, which the run's output lists." if left_out else ""
    )


def _fitting(items: Sequence[Shown], desired: Desired, budget: int) -> set[Shown]:
    """Those that `_findings` has room for. Rules and files share it."""
    kept: set[Shown] = set()
    messages: dict[tuple[str, str], set[str]] = {}
    for item in in_fair_order(items, lambda item: item):
        if _rule(item) not in messages:
            budget -= len(_label(item).encode()) + _HEADING_BYTES
        said = messages.setdefault(_rule(item), set())
        if (message := _message(item)) not in said:
            budget -= len(f"  - {message} · \n".encode())
            said.add(message)
        budget -= len(f"{place(item.finding, desired)}, ".encode())
        if budget < 0:
            break
        kept.add(item)
    return kept


def _label(item: Shown) -> str:
    return f"{ICONS[item.finding.level]} {origin(item.finding)}"


def _joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def _message(item: Shown, size: int = 300) -> str:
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
