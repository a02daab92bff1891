"""The text of the one summary comment. It holds no clock, so an unchanged rerun leaves it alone."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from forgeonce.model import SEVERITIES
from forgeonce.review.plan.desired import Desired, Shown
from forgeonce.review.plan.observed import NO_RESOLVE
from forgeonce.review.plan.sharing import in_fair_order
from forgeonce.review.render.markdown import clean, code, cut, fenced, folded, prose, without_commands
from forgeonce.review.render.thread_text import ICONS, location, origin

POINTER = "This summary has moved to an earlier comment of the bot's."
_VERDICTS = {
    "APPROVE": "✅ **APPROVE** · The policy covers every change.",
    "REVIEW": "👀 **REVIEW** · The policy does not approve this by itself.",
    "BLOCK": "⛔ **BLOCK** · The policy forbids this change.",
}
_CANNOT_RESOLVE = f"The bot may not resolve threads, so it folds those that are fixed. {NO_RESOLVE}"
_UNMERGED = "⏳ **Not merged yet**"
_UNMERGED_PART = re.compile(rf"\n\n{re.escape(_UNMERGED)}\n(?:\n- .*)+")
_NOTE_CUT = "*The note below is cut short to fit.*\n\n"
_RULE = "\n\n---\n\n"

_LIST_BYTES = 10_000
"""The most that one list or table takes, on a forge that has the room."""
_LISTS = 6
"""How many lists and tables a summary can have."""
_FIXED_BYTES = 3_000
"""Room for the headline, the totals and the lists' titles."""
_UNMERGED_BYTES = 2_000
"""Room for why a request has not merged, so that adding it changes no other part."""


def summary(desired: Desired, posted: Sequence[Shown], overflow: Sequence[Shown], limit: int) -> str:
    """At most `limit` bytes."""
    note = without_commands(clean(desired.note or "")).strip("\n")
    room = limit - _UNMERGED_BYTES if desired.merges and desired.judgement.decision == "APPROVE" else limit
    parts = []
    if desired.invalid_policy:
        parts = _invalid_policy(desired, desired.invalid_policy, room // 4)
    elif desired.sources or desired.judgement.policy or not note:
        for_lists = room - _FIXED_BYTES - min(len(note.encode()), room // 2)
        parts = _review(desired, posted, overflow, min(_LIST_BYTES, for_lists // _LISTS))
    text = "\n\n".join(filter(None, parts))
    if note:
        # The note comes last, so that whatever it leaves open cannot swallow the rest.
        text += _RULE if text else ""
        room -= len(without_merge_state(text).encode())
        text += note if len(note.encode()) <= room else _NOTE_CUT + cut(note, room - len(_NOTE_CUT))
    return cut(text.rstrip(), limit)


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


def _review(desired: Desired, posted: Sequence[Shown], overflow: Sequence[Shown], budget: int) -> list[str]:
    judgement, shown = desired.judgement, [*posted, *overflow, *desired.listed]
    totals = [
        f"{len(posted)} posted as {'a thread' if len(posted) == 1 else 'threads'}" if shown else "",
        f"{len(overflow)} over the limit of {_count(desired.max_threads, 'thread')}" if overflow else "",
        f"{len(desired.listed)} outside the diff" if desired.listed else "",
        f"{desired.filtered} filtered out as not part of this change" if desired.filtered else "",
        f"{_count(desired.held_open, 'earlier thread')} not shown to be fixed" if desired.held_open else "",
        f"commit {code(desired.head[:7])}",
    ]
    found = _count(len(shown), "finding") if shown else "no findings"
    alerts = [*desired.gaps, *judgement.policy_errors]
    missing = [one for one in judgement.missing if one not in alerts]
    return [
        _title(desired, f"incomplete, {found} so far" if desired.gaps else found),
        _VERDICTS[judgement.decision] if judgement.policy else "",
        _merge_state(desired),
        _bullets(len(alerts), (f"⚠️ {_sentence(alert)}" for alert in alerts), budget),
        _table(desired, shown, budget),
        " · ".join(filter(None, totals)),
        _CANNOT_RESOLVE if desired.cannot_resolve else "",
        _list("Missing for approval", len(missing), _bullets(len(missing), map(_sentence, missing), budget)),
        _findings("Over the limit", overflow, budget),
        _findings("Outside the diff", desired.listed, budget),
        _findings("In threads", posted, budget),
    ]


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


def _table(desired: Desired, shown: Sequence[Shown], budget: int) -> str:
    counts = Counter((item.finding.source, item.finding.level) for item in shown)
    names = sorted({*desired.sources, *(source for source, _ in counts)})
    if not counts:
        return f"Checked by {prose(cut(', '.join(names), 200))}." if names and not desired.gaps else ""
    levels = SEVERITIES[::-1]
    rows = (
        f"| {prose(cut(source.replace('|', '/'), 100))} | "
        + " | ".join(str(counts[source, level]) for level in levels)
        + " |"
        for source in names
    )
    header = "| Source | " + " | ".join(f"{ICONS[level]} {level.capitalize()}" for level in levels) + " |"
    return "\n".join([header, "|---|--:|--:|--:|", *_within(budget, rows)])


def _findings(title: str, items: Sequence[Shown], budget: int) -> str:
    """If not all fit, rules and files share the rows. Those that are kept stand in reading order."""
    fair = in_fair_order(items, lambda item: item)
    fitting = len(_within(budget, (f"- {_row(item)}" for item in fair)))
    kept = sorted(fair[:fitting], key=lambda item: item.rank)
    return _list(title, len(items), _bullets(len(items), map(_row, kept), budget))


def _row(item: Shown) -> str:
    finding = item.finding
    where = code(cut(location(finding), 300)) if finding.path else ""
    message = prose(cut(finding.message.strip().partition("\n")[0], 300))
    return f"{ICONS[finding.level]} " + " · ".join(filter(None, [where, origin(finding), message]))


def _sentence(text: str) -> str:
    return prose(cut(text, 600))


def _list(title: str, total: int, bullets: str) -> str:
    return folded(f"{title} ({total})", bullets) if total else ""


def _bullets(total: int, rows: Iterable[str], budget: int) -> str:
    lines = _within(budget, (f"- {row}" for row in rows))
    if len(lines) < total:
        lines.append(f"- … and {total - len(lines)} more")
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
    return f"{number} {noun}{'' if number == 1 else 's'}"
