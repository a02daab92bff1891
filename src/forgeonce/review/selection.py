"""Which findings count, and which threads a run's silence says nothing about. Pure."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from forgeonce.model import Finding, Judgement
from forgeonce.review.changes import Changes, Reach
from forgeonce.review.marker import POLICY, Key, name, rule_name, source_name
from forgeonce.review.observed import Observed

# Of Ruff, Flake8, Pylint, ShellCheck, Stylelint, yamllint, RuboCop, golangci-lint and tsc.
_SYNTAX_RULE = re.compile(
    r"invalid-syntax|E999|E0001|syntax-error|SC107[23]|CssSyntaxError|syntax|Lint/Syntax|typecheck|TS1[01]\d\d"
)
_SYNTAX_MESSAGE = re.compile(r"parsing (?:error|failed)|syntax ?error", re.I)
_TOO_NEW = re.compile(r"Cannot use .* Python 3\.")  # Ruff calls this invalid syntax, and carries on.


class Selection(Struct):
    """The reports' findings, sorted by what `--filter` and the diff allow."""

    inline: list[Finding] = []
    listed: list[Finding] = []
    """They count, but have no place in the diff."""
    filtered: int = 0
    aside: list[Finding] = []
    """Those outside the filter or the diff, with the line numbers that they were reported at."""
    sources: list[str] = []
    """The sources whose silence on a finding means that it is fixed."""
    unchecked: set[tuple[str, str]] = set()
    """The exceptions, by source and path: it saw some other text than the head's."""
    unparsed: set[tuple[str, str, str | None]] = set()
    """By source, path and rule: it met a syntax error, and may have run no other rule there."""

    @property
    def counted(self) -> list[Finding]:
        return self.inline + self.listed


def select(
    reported: Sequence[Finding], on_head: Sequence[Finding | None], changes: Changes, farthest: Reach
) -> Selection:
    """`on_head` has each reported finding with the head's line number, or None if the head lacks the line."""
    selection = Selection()
    for original, finding in zip(reported, on_head, strict=True):
        file = changes.files.get(original.path or "")
        if file and finding and finding.edits:
            finding = file.onto_the_change(finding)
        reach = file.reach(finding.line) if file and finding else Reach.ALL
        if file and _is_syntax_error(original):
            selection.unparsed.add((original.source, file.path, original.rule))
            reach = Reach.ADDED  # A parser stops wherever it notices, which may be far from the change.
        if finding and reach <= min(farthest, Reach.CONTEXT):
            selection.inline.append(finding)
            continue
        selection.aside.append(original)
        # With no path, or no text in the diff, nothing shows that it lies outside the change.
        blind = original.path is None or changes.unseen(original.path) or (file and file.opaque)
        if reach <= farthest or blind:
            selection.listed.append(finding or original)
        else:
            selection.filtered += 1
    return selection


def _is_syntax_error(finding: Finding) -> bool:
    named = _SYNTAX_RULE.fullmatch(finding.rule or "") or _SYNTAX_MESSAGE.match(finding.message)
    return bool(named) and not _TOO_NEW.match(finding.message)


def unvouched(
    observed: Observed, keys: Iterable[Key], selection: Selection, judgement: Judgement, changes: Changes
) -> set[Key]:
    """The threads that this run knows nothing about: of a source that it lacks, or in an unseen file."""
    seen, withheld = (set(map(name, paths)) for paths in (changes.files, changes.withheld))
    sources = set(map(source_name, selection.sources))
    unchecked = {(source_name(source), name(path)) for source, path in selection.unchecked}
    unparsed = {(source_name(source), name(path)) for source, path, _ in selection.unparsed}
    syntax_rules = {rule_name(rule) for _, _, rule in selection.unparsed}

    def vouched(key: Key) -> bool:
        source, entry = key.slot.source, key.slot.entry_ref
        if source == POLICY:
            whole = changes.all_listed and not changes.withheld
            return judgement.complete and (whole or observed.threads[key][0].comment.path in changes.files)
        if (source, entry) in unparsed and key.slot.rule.split("/", 2)[-1] not in syntax_rules:
            return False
        unseen = entry not in seen and (entry in withheld or not changes.all_listed)
        return source in sources and not unseen and (source, entry) not in unchecked

    return {key for key in keys if not vouched(key)}
