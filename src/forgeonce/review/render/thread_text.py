"""The text of a finding's thread: new, closed and reopened."""

from collections.abc import Mapping
from urllib.parse import quote

from msgspec.structs import replace

from forgeonce.forges.records import Abilities, Anchor, Draft
from forgeonce.model import Effect, Finding, Severity
from forgeonce.review.plan import marker
from forgeonce.review.plan.desired import Desired, Wanted
from forgeonce.review.plan.endings import Ending
from forgeonce.review.plan.observed import (
    CLOSED,
    CLOSURE,
    FILE,
    NEW_FILE,
    OLD_LINE,
    REOPENED,
    SETTINGS,
    Closure,
    Posted,
)
from forgeonce.review.render.markdown import (
    clean,
    code,
    cut,
    fenced,
    folded,
    link,
    page_link,
    prose,
    without_commands,
)

ICONS: Mapping[Severity, str] = {"error": "🔴", "warning": "🟡", "info": "🔵"}
_CONSEQUENCES: Mapping[Effect, str] = {
    "block": "**The policy forbids this.**",
    "challenge": "**Is this intended?** Resolve this thread to confirm it.",
    "require-review": "**The policy approves this only after a review** by one of the rule's reviewers.",
}
_CLOSING_NOTES: Mapping[Closure, str] = {
    "fixed": "✅ **Fixed {}.**",
    "removed": "🗑️ **Its file was removed or renamed {}.**",
    "muted": "🔇 **Muted {}** by the configuration.",
    "suppressed": "🔇 **Suppressed {}** by a comment in the code.",
    "unreported": (
        "**No longer reported {}.** The flagged code is still there: "
        "either other code has fixed it, or the linter no longer checks for this."
    ),
    "cleared": "✅ **Cleared {}.** The policy no longer raises this.",
    "outdated": "**Outdated {}.**",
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


def place(finding: Finding, desired: Desired) -> str:
    """The finding's file and line, linked."""
    if not finding.path:
        return ""
    label = code(cut(finding.path, 4 * _NAME) + (f":{finding.line}" if finding.line else ""))
    is_deleted = finding.path in desired.changes.files and finding.path not in desired.changes.at_head
    if is_deleted or not {"", ".."}.isdisjoint(finding.path.split("/")):  # The head has no such file.
        return label
    return page_link(label, desired.links.line(finding.path, finding.line))


def draft(wanted: Wanted, anchor: Anchor, desired: Desired, abilities: Abilities) -> Draft:
    """A thread that is not on its finding's line of the diff names its true place, and suggests nothing."""
    finding = wanted.shown.finding
    if anchor.line is None or anchor != wanted.anchor:
        return Draft(
            _body(wanted, desired, place(finding, desired), _off_the_diff(wanted, anchor, desired)), anchor
        )
    fix, anchor = _fix(finding, desired, abilities) or ("", anchor)
    if len(fix.encode()) > _SUGGESTION:
        fix, anchor = "", wanted.anchor
    return Draft(_body(wanted, desired, "", fix), anchor)


def updated(thread: Posted, wanted: Wanted, desired: Desired, abilities: Abilities) -> str:
    """New text for an open thread. A suggestion would apply to the thread's old line, so there is none."""
    body = draft(wanted, replace(wanted.anchor, line=None), desired, abilities).body
    return body + REOPENED if thread.text.endswith(REOPENED) else body


def _off_the_diff(wanted: Wanted, anchor: Anchor, desired: Desired) -> str:
    path, remarks = wanted.anchor.path, []
    if anchor.path != path:
        remarks.append("*This is about a file outside the diff. A thread can only be put on a changed file.*")
    elif wanted.anchor.line is None and wanted.shown.finding.line and not desired.changes.unseen(path):
        remarks.append("*This line is outside the diff.*")
    if anchor.line is None and marker.name(path) != path:
        remarks.append(FILE.format(quote(path, errors="replace")))
    return "\n\n".join(remarks)


def closing_note(ending: Ending, desired: Desired, successor_url: str | None, has_thread: bool) -> str:
    """`has_thread` is about the successor, which may be over the limit."""
    as_of = f"as of `{desired.head[:7]}`"
    if ending.closure == "duplicate":
        return _duplicate_of("another thread", successor_url)
    if ending.closure != "replaced":
        return _CLOSING_NOTES[ending.closure].format(as_of)
    where = f" at {place(ending.successor.shown.finding, desired)}" if ending.successor else ""
    if has_thread:
        return f"🔁 **Replaced {as_of}** by {page_link('a newer thread', successor_url)}{where}."
    return f"🔁 **Replaced {as_of}** by a newer finding{where}, which has no thread."


def duplicate_note(canonical: Posted, desired: Desired) -> str:
    return _duplicate_of(f"comment {canonical.comment.id}", desired.links.comment(canonical.comment))


def _duplicate_of(original: str, url: str | None) -> str:
    return f"🔁 **Duplicate of {page_link(original, url)}.**"


def closed(thread: Posted, closure: Closure, note: str, abilities: Abilities) -> str:
    head = f"{_marker_line(thread)}\n{CLOSED}\n{CLOSURE.format(closure)}\n\n{note}\n\n{_FOLD_START}"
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


def _body(wanted: Wanted, desired: Desired, where: str, remark: str) -> str:
    shown, level = wanted.shown, wanted.shown.finding.level
    heading = f"{ICONS[level]} **{level.capitalize()}** · {origin(shown.finding)}"
    parts = [
        marker.encode(wanted.key, desired.decision, "finding-thread"),
        " · ".join(filter(None, [heading, where, shown.pointer and code(cut(shown.pointer, _NAME))])),
        *_message(shown.finding.message),
        remark,
        _CONSEQUENCES.get(shown.effect, ""),
        _provenance(wanted, desired),
    ]
    return "\n\n".join(filter(None, parts))


def _provenance(wanted: Wanted, desired: Desired) -> str:
    finding = wanted.shown.finding
    if wanted.key.slot.source == marker.POLICY:
        return ""
    file = desired.changes.files.get(wanted.anchor.path)
    text = file.lines.get(finding.line or 0) if file and wanted.text is None else wanted.text
    setup = desired.setups.get(wanted.key.slot.source)
    tags = [
        NEW_FILE if wanted.anchor.path in desired.added_files else "",
        OLD_LINE if finding.line and not (file and finding.line in file.added) else "",
        SETTINGS.format(desired.lint_settings) if desired.lint_settings else "",
        setup.tag() if setup else "",
        replace(desired.sources[finding.source], line=desired.digest_of(text)).tag(),
    ]
    return "\n".join(filter(None, tags))


def _message(message: str) -> list[str]:
    first, _, rest = cut(clean(message).strip(), _MESSAGE).partition("\n")
    return [prose(first), fenced(rest.strip("\n").split("\n"), "text") if rest else ""]


def _fix(finding: Finding, desired: Desired, abilities: Abilities) -> tuple[str, Anchor] | None:
    """The tool's fix as a suggestion block, and the anchor that the block needs."""
    if not finding.edits or finding.line is None:
        return None
    from forgeonce.review.render.suggestion import suggestion

    file = desired.changes.files[finding.path or ""]
    last_line = next(reversed(file.lines)) if file.path in desired.unterminated else None
    fix = suggestion(finding.edits, file.lines.get, unterminated=last_line)
    if fix is None:
        return None
    # A suggestion replaces lines around its own anchor, so stretch it to the finding's line.
    first, last = min(fix.first, finding.line), max(fix.last, finding.line)
    span = range(first, last + 1)
    if len(span) > _SUGGESTION_LINES or any(line not in file.lines for line in span):
        return None
    old = [file.lines[line] for line in span]
    new = [*old[: fix.first - first], *fix.lines, *old[fix.last - first + 1 :]]
    if sum(map(len, new)) > _SUGGESTION:
        return None
    text = "\n".join(old + new)
    if any(unsafe in text for unsafe in "\r\0\ufffd"):
        return None  # A forge would not store these as they are, and applying it would damage the file.
    anchor = file.anchor(finding.line)
    if abilities.suggestions == "offset":
        return fenced(new, f"suggestion:-{finding.line - first}+{last - finding.line}"), anchor
    if abilities.suggestions == "range":
        return fenced(new, "suggestion"), file.anchor(last, first if first < last else None)
    removed = [f"-{line}" for line in old]
    if last == last_line and new[-1:] == [""]:
        removed.append("\\ No newline at end of file")
        new.pop()
    return fenced(removed + [f"+{line}" for line in new], "diff"), anchor
