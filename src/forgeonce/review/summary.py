"""The text of the one summary comment. It depends on the desired state alone: no clock, no history."""

from collections import Counter
from collections.abc import Iterable, Sequence

from forgeonce.model import SEVERITIES
from forgeonce.review.desired import Desired, Shown
from forgeonce.review.markdown import clean, code, cut, folded, prose, without_commands
from forgeonce.review.threads import ICONS, location, origin

POINTER = "This summary has moved to an earlier comment of the bot's."
_VERDICTS = {
    "APPROVE": "✅ **APPROVE** · The policy covers every change.",
    "REVIEW": "👀 **REVIEW** · The policy does not approve this by itself.",
    "BLOCK": "⛔ **BLOCK** · The policy forbids this change.",
}
_LIST_BYTES = 10_000
_NOTE_CUT = "*The note below is cut short to fit.*\n\n"


def summary(desired: Desired, posted: Sequence[Shown], overflow: Sequence[Shown], limit: int) -> str:
    """At most `limit` bytes."""
    parts = []
    if desired.sources or desired.judgement.policy or not desired.note:
        parts = _review(desired, posted, overflow)
    text = "\n\n".join(filter(None, parts))
    if desired.note:
        # The note comes last, so that whatever it leaves open cannot swallow the rest.
        text += "\n\n---\n\n" if text else ""
        note, room = without_commands(clean(desired.note)).strip("\n"), limit - len(text.encode())
        text += note if len(note.encode()) <= room else _NOTE_CUT + cut(note, room - len(_NOTE_CUT))
    return text.rstrip()


def _review(desired: Desired, posted: Sequence[Shown], overflow: Sequence[Shown]) -> list[str]:
    judgement, shown = desired.judgement, [*posted, *overflow, *desired.listed]
    totals = [
        f"{len(posted)} posted as {'a thread' if len(posted) == 1 else 'threads'}" if shown else "",
        f"{len(overflow)} over the limit of {_count(desired.max_threads, 'thread')}" if overflow else "",
        f"{len(desired.listed)} outside the diff" if desired.listed else "",
        f"{desired.filtered} filtered out as not part of this change" if desired.filtered else "",
        f"commit {code(desired.head[:7])}",
    ]
    headline = _count(len(shown), "finding") if shown else "no findings"
    return [
        f"### {prose(cut(desired.scope.channel, 200))}: {headline}",
        _VERDICTS[judgement.decision] if judgement.policy else "",
        _table(desired.sources, shown),
        " · ".join(filter(None, totals)),
        _list(
            "Missing for approval", len(judgement.missing), (prose(cut(m, 600)) for m in judgement.missing)
        ),
        _list("Over the limit", len(overflow), map(_row, overflow)),
        _list("Outside the diff", len(desired.listed), map(_row, desired.listed)),
        _list("In threads", len(posted), map(_row, posted)),
    ]


def _table(sources: Sequence[str], shown: Sequence[Shown]) -> str:
    counts = Counter((item.finding.source, item.finding.level) for item in shown)
    names = sorted({*sources, *(source for source, _ in counts)})
    if not counts:
        return f"Checked by {prose(cut(', '.join(names), 1000))}." if names else ""
    levels = SEVERITIES[::-1]
    rows = (
        f"| {prose(cut(source.replace('|', '/'), 100))} | "
        + " | ".join(str(counts[source, level]) for level in levels)
        + " |"
        for source in names
    )
    header = "| Source | " + " | ".join(f"{ICONS[level]} {level.capitalize()}" for level in levels) + " |"
    return "\n".join([header, "|---|--:|--:|--:|", *_within_budget(rows)])


def _row(item: Shown) -> str:
    finding = item.finding
    where = code(cut(location(finding), 300)) if finding.path else ""
    message = prose(cut(finding.message.strip().partition("\n")[0], 300))
    return f"{ICONS[finding.level]} " + " · ".join(filter(None, [where, origin(finding), message]))


def _list(title: str, total: int, rows: Iterable[str]) -> str:
    if not total:
        return ""
    lines = _within_budget(f"- {row}" for row in rows)
    if len(lines) < total:
        lines.append(f"- … and {total - len(lines)} more")
    return folded(f"{title} ({total})", "\n".join(lines))


def _within_budget(rows: Iterable[str]) -> list[str]:
    kept, room = [], _LIST_BYTES
    for row in rows:
        room -= len(row.encode()) + 1
        if room < 0:
            break
        kept.append(row)
    return kept


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
