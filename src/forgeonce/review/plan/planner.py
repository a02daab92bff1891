"""From the desired and the observed state to the writes between them. Pure.

Closing is the note and then the resolution; reopening is the reverse. So a thread that is resolved without
the note was resolved by a person, at whatever point a run was killed.
"""

from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from typing import Literal

from msgspec import Struct

from forgeonce.digest import digest
from forgeonce.forges.records import Abilities, Comment, Draft
from forgeonce.review.plan import marker
from forgeonce.review.plan.desired import Desired, Wanted
from forgeonce.review.plan.marker import Key
from forgeonce.review.plan.observed import Observed, Posted
from forgeonce.review.plan.sharing import in_fair_order
from forgeonce.review.receipt import Repair, Totals
from forgeonce.review.render import thread_text as threads
from forgeonce.review.render.summary import POINTER, summary, without_merge_state

Verb = Literal[
    "create_summary", "update_summary", "retire_summary", "add_note", "remove_note", "resolve", "unresolve"
]
Subject = Key | int | Literal["summary"]
"""What a write is about: a new thread, the id of a comment, or the summary."""
_MARKER_BYTES = 1200


class Step(Struct, frozen=True):
    """One write."""

    verb: Verb
    comment: Comment | None = None
    body: str = ""


class Change(Struct, frozen=True):
    """Writes to one comment. Each is made only once the one before it is known to be applied."""

    subject: Subject
    label: str
    steps: tuple[Step, ...]
    repair: Repair | None = None


class Create(Struct, frozen=True):
    subject: Key
    label: str
    draft: Draft
    fallback: Draft
    """For when the forge rejects the anchor."""


class Plan(Struct, frozen=True):
    creates: Sequence[Create]
    opening: Sequence[Change]
    closing: Sequence[Change]
    """Only after all else, so that a forge's "all threads resolved" gate never opens midway."""
    totals: Totals
    summary: str
    warnings: Sequence[str]
    keeps_one_open: bool
    """A wanted thread is open already, so that closing others opens no gate."""

    @property
    def actions(self) -> list[Create | Change]:
        return [*self.opening, *self.creates, *self.closing]

    @property
    def subjects(self) -> set[Subject]:
        return {action.subject for action in self.actions}


class Resolving(Enum):
    """What is known of the token's right to resolve. GitHub tells only by refusing."""

    ASSUMED = auto()
    REFUSED_EARLIER = auto()
    """Only a thread that is closed now is tried, so that an unchanged rerun writes nothing."""
    REFUSED = auto()

    @property
    def is_refused(self) -> bool:
        return self in (Resolving.REFUSED_EARLIER, Resolving.REFUSED)


class Conditions(Struct, frozen=True):
    """What the forge does, and what it lets this token do."""

    abilities: Abilities
    resolves_outdated: bool = False
    """The forge resolves outdated threads in the pusher's name, so a resolution may be nobody's."""
    frozen: Collection[int] = ()
    """A former bot's comments that turned out not to be editable."""
    resolving: Resolving = Resolving.ASSUMED

    def can_unresolve(self, comment: Comment) -> bool:
        return comment.can_resolve and not self.resolving.is_refused


def plan(desired: Desired, observed: Observed, conditions: Conditions) -> Plan:
    groups = {
        key: usable for key, group in observed.threads.items() if (usable := _usable(group, conditions))
    }
    posted, overflow = _allot(desired, observed, groups)
    placed = {item.key for item in posted}
    creates: list[Create] = []
    opening: list[Change] = []
    closing: list[Change] = []
    for item in posted:
        if item.key in groups:
            opening += _reopen(groups[item.key][0], conditions)
        elif not _said_by_reviewdog(item, observed):
            creates.append(_create(item, desired, observed, conditions))
    for key, (canonical, *duplicates) in groups.items():
        if key not in placed and (key not in desired.spared or canonical.closed):
            reason = f"Outdated as of `{desired.head[:7]}`."
            closing += _close(canonical, reason, conditions)
        for duplicate in duplicates:
            repair = Repair(str(duplicate.comment.id), str(canonical.comment.id), "close")
            closing += _close(duplicate, f"Duplicate of comment {canonical.comment.id}.", conditions, repair)

    limit = conditions.abilities.body_limit - _MARKER_BYTES
    text = summary(desired, [item.shown for item in posted], [item.shown for item in overflow], limit)
    update, extras = _summaries(desired, observed, conditions, text)
    totals = Totals(len(posted), len(overflow), len(desired.listed), desired.filtered)
    closing, warnings = _possible(closing, observed)
    if observed.listing.room == 0 and (overflow or not observed.summaries):
        warnings.append("The forge allows no more comments here, so some findings are not on the page.")
    keeps_one_open = any(groups[key][0].open for key in placed if key in groups)
    return Plan(creates, update + opening, closing + extras, totals, text, warnings, keeps_one_open)


def rests_on_a_resolution(desired: Desired, observed: Observed) -> bool:
    """Whether the plan depends on `Conditions.resolves_outdated`, which costs a request to learn."""
    kept = {*desired.spared, *(item.key for item in desired.wanted)}
    unwanted = (group[0] for key, group in observed.threads.items() if key not in kept)
    return any(thread.comment.resolved and not thread.closed for thread in unwanted)


def _usable(group: list[Posted], conditions: Conditions) -> list[Posted]:
    """A thread that is closed beyond this token's power to reopen must not stand in for its finding."""

    def sealed(thread: Posted) -> bool:
        if not thread.closed:
            return False
        if thread.former:
            # Its note may turn out not to be editable, so it is not unresolved on the chance.
            has_successor = any(not other.former for other in group)
            return thread.comment.resolved or has_successor or thread.comment.id in conditions.frozen
        return thread.comment.resolved and not conditions.can_unresolve(thread.comment)

    return [thread for thread in group if not sealed(thread)]


def _allot(
    desired: Desired, observed: Observed, groups: dict[Key, list[Posted]]
) -> tuple[list[Wanted], list[Wanted]]:
    """Which findings get a thread, and which do not. Existing threads keep their places.

    Only open threads use up `max_threads`, and the policy's challenges and blocks are not bound by it.
    """
    standing = {key for key, group in groups.items() if not group[0].closed}
    standing |= {w.key for w in desired.wanted if w.key not in groups and _said_by_reviewdog(w, observed)}
    kept = [*(item.key for item in desired.wanted), *desired.spared]
    places = desired.max_threads - sum(groups[key][0].open for key in kept if key in groups)
    room = observed.listing.room
    creatable = len(desired.wanted) if room is None else room - (not observed.summaries)
    for item in in_fair_order(desired.wanted, lambda item: item.shown):
        is_new = item.key not in groups
        if item.key in standing or (is_new and creatable <= 0):
            continue
        if places > 0 or item.shown.effect in ("challenge", "block"):
            standing.add(item.key)
            places -= 1
            creatable -= is_new
    posted = [item for item in desired.wanted if item.key in standing]
    return posted, [item for item in desired.wanted if item.key not in standing]


def _create(item: Wanted, desired: Desired, observed: Observed, conditions: Conditions) -> Create:
    """A thread that its own line would hide goes on the nearest free one, and names its true place."""
    path, line, listing = item.anchor.path, item.anchor.line, observed.listing
    finding, lineless = item.shown.finding, threads.lineless(item, desired)
    label = f"{threads.location(finding)} {finding.rule or finding.source}"
    if line is None or (path, line) not in listing.folded_lines:
        return Create(item.key, label, threads.draft(item, desired, conditions.abilities), lineless)
    file = desired.changes.files[path]
    taken = {*listing.folded_lines, *((comment.path, comment.line) for comment in listing.comments)}
    taken |= {(other.anchor.path, other.anchor.line) for other in desired.wanted}
    free = (number for number in file.lines if (path, number) not in taken)
    nearest = min(free, key=lambda number: (abs(number - line), -number), default=None)
    return Create(item.key, label, Draft(lineless.body, file.anchor(nearest)), lineless)


def _said_by_reviewdog(item: Wanted, observed: Observed) -> bool:
    finding = item.shown.finding
    comment = observed.reviewdog_said(finding.path, finding.line, finding.message)
    # Its resolution says nothing of the line's content, so it cannot answer a policy's challenge.
    return comment is not None and (item.shown.effect == "comment" or not comment.resolved)


def _reopen(thread: Posted, conditions: Conditions) -> Iterator[Change]:
    if thread.closed or (thread.comment.resolved_by_push and conditions.can_unresolve(thread.comment)):
        steps = [Step("unresolve", thread.comment)] if thread.comment.resolved else []
        if thread.noted:
            steps.append(Step("remove_note", thread.comment, threads.reopened(thread, conditions.abilities)))
        yield _change(thread, steps)


def _close(
    thread: Posted, reason: str, conditions: Conditions, repair: Repair | None = None
) -> Iterator[Change]:
    comment = thread.comment
    can_resolve = comment.can_resolve and conditions.resolving is not Resolving.REFUSED
    if thread.closed and (comment.resolved or not can_resolve or conditions.resolving.is_refused):
        return
    may_be_nobodys = conditions.resolves_outdated and not thread.former and repair is None
    if comment.resolved and not may_be_nobodys:
        return  # A person's dismissal, which holds if the finding comes back.
    steps = []
    if not thread.noted and comment.id not in conditions.frozen:
        steps.append(Step("add_note", comment, threads.closed(thread, reason, conditions.abilities)))
    if can_resolve and not comment.resolved:
        steps.append(Step("resolve", comment))
    yield _change(thread, steps, repair)


def _possible(closing: list[Change], observed: Observed) -> tuple[list[Change], list[str]]:
    warnings = [
        f"The {change.label} is out of date, but this account can neither edit nor resolve it."
        for change in closing
        if not change.steps
    ]
    if closing and observed.listing.cannot_resolve:
        warnings.append(observed.listing.cannot_resolve)
    return [change for change in closing if change.steps], warnings


def _summaries(
    desired: Desired, observed: Observed, conditions: Conditions, text: str
) -> tuple[list[Change], list[Change]]:
    """The write that makes the one summary right, and those that retire any others."""
    editable = [found for found in observed.summaries if found.comment.id not in conditions.frozen]
    summaries = [found for found in editable if not found.former] or editable
    key = Key(desired.scope.summary(), digest("summary", text))
    body = f"{marker.encode(key, desired.decision, 'summary-comment')}\n\n{text}"
    if not summaries:
        create = Change("summary", "summary", (Step("create_summary", None, body),))
        needed = _has_something_to_say(desired) or observed.summaries
        return ([create] if needed and observed.listing.room != 0 else []), []
    canonical, *extras = summaries
    update = Change("summary", "summary", (Step("update_summary", canonical.comment, body),))
    shown = without_merge_state(canonical.text) if desired.unmerged is None else canonical.text
    retirements = [
        Change(
            extra.comment.id,
            f"summary {extra.comment.id}",
            (Step("retire_summary", extra.comment, POINTER),),
            Repair(str(extra.comment.id), str(canonical.comment.id), "retire"),
        )
        for extra in extras
    ]
    return ([] if shown == text.strip() else [update]), retirements


def _has_something_to_say(desired: Desired) -> bool:
    judgement = desired.judgement
    of_findings = desired.wanted or desired.listed or desired.gaps
    return bool(
        of_findings or desired.note or judgement.policy or judgement.missing or desired.invalid_policy
    )


def _change(thread: Posted, steps: list[Step], repair: Repair | None = None) -> Change:
    where = f" on {thread.comment.path}" if thread.comment.path else ""
    return Change(thread.comment.id, f"thread {thread.comment.id}{where}", tuple(steps), repair)
