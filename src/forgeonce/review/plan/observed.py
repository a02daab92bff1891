"""What the bot has already published, read from the comments alone."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, get_args
from urllib.parse import unquote

from msgspec import Struct

from forgeonce.forges.records import Comment, Listing, User
from forgeonce.review.plan import marker
from forgeonce.review.plan.marker import Key, Scope

CLOSED = "<!-- forgeonce:closed -->"
"""The second line of a thread that the bot closed. A stored format."""
REOPENED = "\n\n<!-- forgeonce:reopened -->"
"""Ends a thread that was reopened, on which a resolve may yet land. A stored format."""
NO_RESOLVE = "<!-- forgeonce:no-resolve -->"
"""In the summary of a bot that may not resolve, to save later runs from trying. A stored format."""
NEW_FILE = "<!-- forgeonce:new-file -->"
"""In a thread about a file that the merge request adds, to tell its removal from a fix. A stored format."""
OLD_LINE = "<!-- forgeonce:old-line -->"
"""In a thread about a line that the merge request does not add. A stored format."""
SETTINGS = "<!-- forgeonce:settings {} -->"
"""A digest of the merge request's edits to linters' settings, if it had any. A stored format."""
FILE = "<!-- forgeonce:file {} -->"
"""The percent-encoded path, in a thread on no line whose marker has only a digest of it. A stored format."""
TWINS = "<!-- forgeonce:twins {} -->"
"""The second line of a summary: the marks of `tracking.lookalikes`. A stored format."""

Closure = Literal[
    "fixed", "replaced", "duplicate", "removed", "muted", "suppressed", "unreported", "cleared", "outdated"
]
"""Why the bot closed a thread. `render.thread_text` has the sentence for each."""
CLOSURE = "<!-- forgeonce:because {} -->"
"""The line after `CLOSED`. A stored format, which threads of the first release lack."""

_CLOSURE = re.compile(re.escape(CLOSED) + "\n" + CLOSURE.format(r"(\w+)"))
_FILE = re.compile(FILE.format(r"(\S+)"))
_SETTINGS = re.compile(SETTINGS.format(r"(\w+)"))
_TWINS = re.compile(r"\A" + TWINS.format(r"([\w ]*)"))
_REVIEWDOG = "<sub>reported by [reviewdog](https://github.com/reviewdog/reviewdog) :dog:</sub><br>"
_LABELS = re.compile(r"(?:\S+: |[A-Z]+\d+ |\[\S+\] )*+")  # `error: `, `E501 ` or `[*] `
_RULE_AT_THE_END = re.compile(r" *+(?:[\[(]\S+[\])])?$", re.M)  # `  [arg-type]`, or nothing


class Posted(Struct, frozen=True):
    """A thread or a summary of the bot's, and what its hidden tags say."""

    comment: Comment
    decision: str
    """The digest of the DecisionRecord of the run that wrote its marker."""
    former: bool
    """Written by an earlier account of the bot's."""
    noted: bool
    """It carries the closing note."""
    closed: bool
    """The bot closed it, or began to."""

    @property
    def text(self) -> str:
        """The body below the marker, and below a summary's marks."""
        return _TWINS.sub("", self.comment.body.replace("\r\n", "\n").partition("\n")[2]).strip()

    @property
    def marks(self) -> list[str]:
        stored = _TWINS.match(self.comment.body.partition("\n")[2])
        return stored[1].split() if stored else []

    @property
    def path(self) -> str | None:
        """The file that it is about, which need not be the one that the forge shows it on."""
        stored = _FILE.search(self.comment.body)
        path = unquote(stored[1]) if stored else ""
        # Any maintainer can edit the tag, and this path may be looked up.
        return path if {"", ".."}.isdisjoint(path.split("/")) else self.comment.path

    @property
    def lint_settings(self) -> str:
        stored = _SETTINGS.search(self.comment.body)
        return stored[1] if stored else ""

    @property
    def open(self) -> bool:
        return not (self.closed or self.comment.resolved)

    @property
    def outcome(self) -> Closure | Literal["open", "dismissed"]:
        """What became of it, as far as the comment tells. To resolve it by hand is to dismiss it."""
        if not self.closed:
            return "dismissed" if self.comment.resolved and not self.comment.resolved_by_push else "open"
        stored = _CLOSURE.match(self.text)
        closures: tuple[Closure, ...] = get_args(Closure)
        if stored:
            return next((closure for closure in closures if closure == stored[1]), "outdated")
        return "duplicate" if self.text.startswith(f"{CLOSED}\n\n✅ **Duplicate of") else "outdated"


class Observed(Struct, frozen=True):
    """The bot's comments on one merge request and channel."""

    threads: Mapping[Key, list[Posted]]
    """Each list is in order of id, so its first is canonical."""
    summaries: list[Posted]
    reviewdog: Mapping[tuple[str | None, int | None], list[Comment]]
    """The same account's reviewdog comments, by path and line."""
    warnings: list[str]
    listing: Listing
    scope: Scope
    former_bots: Sequence[str]
    """The ids of the earlier accounts that the user named."""

    @property
    def cannot_resolve(self) -> bool:
        """Whether an earlier run found that the forge does not let the bot resolve."""
        return any(NO_RESOLVE in summary.text and not summary.former for summary in self.summaries)

    @property
    def marks(self) -> set[str]:
        return {mark for summary in self.summaries for mark in summary.marks}

    def canonical(self, key: Key) -> Posted:
        return self.threads[key][0]

    def reviewdog_said(self, path: str | None, line: int | None, message: str) -> Comment | None:
        for comment in self.reviewdog.get((path, line), ()):
            if _has_message(comment, message.strip()):
                return comment
        return None


def _has_message(reviewdogs: Comment, message: str) -> bool:
    """reviewdog's patterns often leave the level and the rule in a message, where ours take them out."""
    said = reviewdogs.body.replace("\r\n", "\n").partition(_REVIEWDOG)[2].strip()
    before, found, after = said.partition(message) if message else ("", "", "")
    return bool(found and _LABELS.fullmatch(before) and _RULE_AT_THE_END.match(after))


def observe(
    listing: Listing, scope: Scope, bot: User, former_bots: Sequence[str], *, author: User
) -> Observed:
    threads, summaries, reviewdog, warnings = defaultdict(list), [], defaultdict(list), []
    accounts = {bot.id, *former_bots, *listing.predecessors}
    ours = {comment.id: comment for comment in listing.comments if comment.author in accounts}
    for _, comment in sorted(ours.items()):
        try:
            found = marker.decode(comment.body)
        except ValueError as error:
            warnings.append(
                f"Comment {comment.id} was skipped: its marker is corrupt or from a newer release ({error}). "
                "Delete the comment to end this warning."
            )
            continue
        if found is None:
            if _REVIEWDOG in comment.body:
                reviewdog[comment.path, comment.line].append(comment)
        elif scope.owns(found.slot):
            former = comment.author != bot.id
            noted = comment.body.partition("\n")[2].startswith(CLOSED)
            # The resolver is the only sign if the comment could not be edited, or a resolve landed late.
            # But the token may be a person's, most likely the author's, whose resolutions are dismissals.
            reopened = comment.body.endswith(REOPENED) and bot.id != author.id
            no_person = former or bot.machine or reopened
            closed = noted or (no_person and comment.resolved and comment.resolver == bot.id)
            posted = Posted(comment, found.decision, former, noted, closed)
            if found.artifact.kind == "summary-comment":
                summaries.append(posted)
            else:
                threads[Key(found.slot, found.occurrence)].append(posted)
    return Observed(dict(threads), summaries, dict(reviewdog), warnings, listing, scope, former_bots)
