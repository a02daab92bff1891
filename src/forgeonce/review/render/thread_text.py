"""The text of a finding's thread: new, closed and reopened."""

from collections.abc import Mapping

from msgspec.structs import replace

from forgeonce.forges.records import Abilities, Anchor, Draft
from forgeonce.model import Effect, Finding, Severity
from forgeonce.review.findings.changed_lines import ChangedFile
from forgeonce.review.plan import marker
from forgeonce.review.plan.desired import Desired, Wanted
from forgeonce.review.plan.observed import CLOSED, REOPENED, Posted
from forgeonce.review.plan.provenance import line_digest
from forgeonce.review.render.markdown import clean, code, cut, fenced, folded, link, prose, without_commands

ICONS: Mapping[Severity, str] = {"error": "🔴", "warning": "🟡", "info": "🔵"}
_CONSEQUENCES: Mapping[Effect, str] = {
    "block": "**The policy forbids this.**",
    "challenge": "**Is this intended?** Resolve this thread to confirm it.",
    "require-review": "**The policy approves this only after a review** by one of the rule's reviewers.",
}
# In bytes. Escaped at its worst, a thread stays well under the smallest forge's limit.
_MESSAGE, _SUGGESTION, _NAME = 4000, 20_000, 300
_SUGGESTION_LINES = 100  # GitLab's limit on either side of the anchor.
_FOLD_START, _FOLD_END = folded("What was reported", "\0").split("\0")


def location(finding: Finding) -> str:
    return f"{finding.path}:{finding.line}" if finding.path and finding.line else finding.path or ""


def origin(finding: Finding) -> str:
    """The tool and its rule, linked."""
    source = prose(cut(finding.source, _NAME))
    return f"{source} {link(code(cut(finding.rule, _NAME)), finding.rule_url)}" if finding.rule else source


def draft(wanted: Wanted, desired: Desired, abilities: Abilities) -> Draft:
    if wanted.anchor.line is None:
        return lineless(wanted, desired)
    finding = wanted.shown.finding
    fix, anchor = _fix(finding, desired.changes.files[wanted.anchor.path], abilities) or ("", wanted.anchor)
    if len(fix.encode()) > _SUGGESTION:
        fix, anchor = "", wanted.anchor
    return Draft(_body(wanted, desired, "", fix), anchor)


def lineless(wanted: Wanted, desired: Desired) -> Draft:
    """The thread on no line, for an anchor that the forge lacks or rejects."""
    where = code(cut(location(wanted.shown.finding), 4 * _NAME))
    anchor = Anchor(path=wanted.anchor.path, old_path=wanted.anchor.old_path)
    return Draft(_body(wanted, desired, where, ""), anchor)


def closed(thread: Posted, reason: str, abilities: Abilities) -> str:
    head = f"{_marker_line(thread)}\n{CLOSED}\n\n✅ **{reason}**\n\n{_FOLD_START}"
    room = abilities.body_limit - len(head.encode()) - len(_FOLD_END)
    # Any maintainer may have edited this text, and the bot is about to send it as its own.
    return head + _fitted(thread.text.removesuffix(REOPENED), room) + _FOLD_END


def reopened(thread: Posted, abilities: Abilities) -> str:
    head = f"{_marker_line(thread)}\n\n"
    text = thread.text.removeprefix(CLOSED)
    if _FOLD_START in text:
        text = text.partition(_FOLD_START)[2].removesuffix(_FOLD_END)
    tail = REOPENED if thread.comment.can_resolve else ""
    room = abilities.body_limit - len(head.encode()) - len(tail)
    return head + _fitted(text.strip(), room) + tail


def _fitted(text: str, room: int) -> str:
    return cut(without_commands(text), room)  # The ellipsis keeps a cut word from becoming a command.


def _marker_line(thread: Posted) -> str:
    return thread.comment.body.partition("\n")[0].rstrip()


def _body(wanted: Wanted, desired: Desired, where: str, fix: str) -> str:
    shown, level = wanted.shown, wanted.shown.finding.level
    heading = f"{ICONS[level]} **{level.capitalize()}** · {origin(shown.finding)}"
    parts = [
        marker.encode(wanted.key, desired.decision, "finding-thread"),
        " · ".join(filter(None, [heading, where, shown.pointer and code(cut(shown.pointer, _NAME))])),
        *_message(shown.finding.message),
        fix,
        _CONSEQUENCES.get(shown.effect, ""),
        _provenance(wanted, desired),
    ]
    return "\n\n".join(filter(None, parts))


def _provenance(wanted: Wanted, desired: Desired) -> str:
    finding = wanted.shown.finding
    if wanted.key.slot.source == marker.POLICY:
        return ""
    text = desired.changes.files[wanted.anchor.path].lines.get(finding.line or 0)
    return replace(desired.sources[finding.source], line=line_digest(text)).tag()


def _message(message: str) -> list[str]:
    first, _, rest = cut(clean(message).strip(), _MESSAGE).partition("\n")
    return [prose(first), fenced(rest.strip("\n").split("\n"), "text") if rest else ""]


def _fix(finding: Finding, file: ChangedFile, abilities: Abilities) -> tuple[str, Anchor] | None:
    """The tool's fix as a suggestion block, and the anchor that the block needs."""
    if not finding.edits or finding.line is None:
        return None
    from forgeonce.review.render.suggestion import suggestion

    fix = suggestion(finding.edits, file.lines.get)
    if fix is None:
        return None
    # A suggestion replaces lines around its own anchor, so stretch it to the finding's line.
    first, last = min(fix.first, finding.line), max(fix.last, finding.line)
    span = range(first, last + 1)
    if len(span) > _SUGGESTION_LINES or any(line not in file.lines for line in span):
        return None
    old = [file.lines[line] for line in span]
    new = [*old[: fix.first - first], *fix.lines, *old[fix.last - first + 1 :]]
    text = "\n".join(old + new)
    if any(unsafe in text for unsafe in "\r\0\ufffd"):
        return None  # A forge would not store these as they are, and applying it would damage the file.
    anchor = file.anchor(finding.line)
    if abilities.suggestions == "offset":
        return fenced(new, f"suggestion:-{finding.line - first}+{last - finding.line}"), anchor
    if abilities.suggestions == "range":
        return fenced(new, "suggestion"), file.anchor(last, first if first < last else None)
    return fenced([f"-{line}" for line in old] + [f"+{line}" for line in new], "diff"), anchor
