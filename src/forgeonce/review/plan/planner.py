"""From the desired and the observed state to the writes between them. Pure.

Closing is the note and then the resolution; reopening is the reverse. So a thread that is resolved without
the note was resolved by a person, at whatever point a run was killed.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Literal

from msgspec import Struct

from forgeonce.digest import digest
from forgeonce.forges.records import Abilities, Comment, Draft
from forgeonce.review.plan import marker
from forgeonce.review.plan.anchoring import Anchoring, Spot
from forgeonce.review.plan.desired import Desired, Wanted
from forgeonce.review.plan.endings import Endings
from forgeonce.review.plan.marker import Key
from forgeonce.review.plan.observed import TWINS, Closure, Observed, Posted
from forgeonce.review.plan.sharing import in_fair_order
from forgeonce.review.receipt import Repair, Totals
from forgeonce.review.render import thread_text as threads
from forgeonce.review.render.summary import POINTER, Standing, folded_note, summary, without_merge_state

Verb = Literal[
    "create_summary",
    "update_summary",
    "retire_summary",
    "update_thread",
    "add_note",
    "remove_note",
    "resolve",
    "unresolve",
]
Subject = Key | int | Literal["summary"]
"""What a write is about: a new thread, the id of a comment, or the summary."""
Groups = dict[Key, list[Posted]]
"""The existing threads. In each list the first is canonical, and the rest are its duplicates."""
_MARKER_BYTES = 1200
_MARKS = 1000
"""The most that a summary notes, on a forge that has the room."""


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


class Tally(Struct, frozen=True):
    """What has become of the threads, once the plan is carried out."""

    dismissed: Collection[Key]
    """The wanted threads that a person has resolved."""
    fixed: int


class Plan(Struct, frozen=True):
    """The writes that are due, and what the review will amount to once they are made."""

    creates: Sequence[Create]
    opening: Sequence[Change]
    closing: Sequence[Change]
    """Only after all else, so that a forge's "all threads resolved" gate never opens midway."""
    totals: Totals
    summary: str
    warnings: Sequence[str]
    keeps_one_open: bool
    """A wanted thread is open already, so that closing others opens no gate."""
    tally: Tally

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
    """What the forge does, what it lets this token do, and what the run has learnt so far."""

    abilities: Abilities
    resolves_outdated: bool = False
    """The forge resolves outdated threads in the pusher's name, so a resolution may be nobody's."""
    frozen: Collection[int] = ()
    """A former bot's comments that turned out not to be editable."""
    resolving: Resolving = Resolving.ASSUMED
    tally: Tally | None = None
    """The run's first. It is kept, so that a person who resolves a thread meanwhile does not fail the run."""
    created: Mapping[Key, str] = {}
    """The addresses of threads that this run has created, and that no listing has shown yet."""

    def can_unresolve(self, comment: Comment) -> bool:
        return comment.can_resolve and not self.resolving.is_refused


def plan(desired: Desired, observed: Observed, conditions: Conditions) -> Plan:
    groups = {
        key: usable for key, group in observed.threads.items() if (usable := _usable(group, conditions))
    }
    stale = _take_over(desired, groups)
    endings = Endings(desired)
    posted, overflow = _allot(desired, observed, groups, endings)
    placed = {item.key for item in posted}
    anchoring = Anchoring(desired, observed.listing, conditions.abilities)
    creates = [
        _create(item, anchoring.spot(item), desired, conditions.abilities)
        for item in posted
        if item.key not in groups and not _said_by_reviewdog(item, observed)
    ]
    opening = list(_openings(posted, stale, groups, desired, conditions))
    closing = list(_closings(placed, groups, endings, desired, conditions))

    tally = conditions.tally or _tally(posted, observed, groups, endings, conditions)
    limit = conditions.abilities.body_limit - _MARKER_BYTES
    marks = _marks(placed, desired, observed, min(_MARKS, limit // 64))
    text = _summary_text(posted, overflow, tally, desired, observed, limit - len(_marks_line(marks)))
    update, extras = _summaries(desired, observed, conditions, text, marks)
    totals = Totals(len(posted), len(overflow), len(desired.listed), desired.filtered)
    closing, warnings = _without_impossible(closing, observed)
    if observed.listing.room == 0 and (overflow or not observed.summaries):
        warnings.append("The forge allows no more comments here, so some findings are not on the page.")
    keeps_one_open = any(groups[key][0].open for key in placed if key in groups)
    return Plan(creates, update + opening, closing + extras, totals, text, warnings, keeps_one_open, tally)


def rests_on_a_resolution(desired: Desired, observed: Observed) -> bool:
    """Whether the plan depends on `Conditions.resolves_outdated`, which costs a request to learn."""
    kept = {*desired.spared, *(item.key for item in desired.wanted)}
    unwanted = (group[0] for key, group in observed.threads.items() if key not in kept)
    return any(thread.comment.resolved and not thread.closed for thread in unwanted)


def _openings(
    posted: Sequence[Wanted], stale: Collection[Key], groups: Groups, desired: Desired, conditions: Conditions
) -> Iterator[Change]:
    """For the wanted threads that exist: an edit if one is out of date, and a reopening if it is closed."""
    for item in posted:
        if item.key in stale:
            thread = groups[item.key][0]
            body = threads.updated(thread, item, desired, conditions.abilities)
            yield _change(thread, [Step("update_thread", thread.comment, body)])
        elif item.key in groups:
            yield from _reopen(groups[item.key][0], conditions)


def _closings(
    placed: Collection[Key], groups: Groups, endings: Endings, desired: Desired, conditions: Conditions
) -> Iterator[Change]:
    """For the threads that have no place, and for duplicates."""

    def url(key: Key) -> str | None:
        return desired.links.comment(groups[key][0].comment) if key in groups else conditions.created.get(key)

    for key, (canonical, *duplicates) in groups.items():
        if key not in placed and (key not in desired.spared or canonical.closed):
            ending = endings.of(key, canonical)
            newer = ending.successor.key if ending.successor else key
            note = threads.closing_note(ending, desired, url(newer), has_thread=newer in placed)
            yield from _close(canonical, ending.closure, note, conditions)
        for duplicate in duplicates:
            repair = Repair(str(duplicate.comment.id), str(canonical.comment.id), "close")
            note = threads.duplicate_note(canonical, desired)
            yield from _close(duplicate, "duplicate", note, conditions, repair)


def _marks(placed: Collection[Key], desired: Desired, observed: Observed, room: int) -> list[str]:
    """Those of twins that have a thread among them. Earlier ones stay, as this run may not see every twin.

    If there are too many, the findings that have no thread of their own to hold on to come first.
    """
    threads = {*placed, *observed.threads}
    of_threads = (twins for twins in desired.twins if not threads.isdisjoint(twins.threads))
    today = sorted((key in threads, mark) for twins in of_threads for mark, key in twins.marks.items())
    by_need = list(dict.fromkeys([*(mark for _, mark in today), *sorted(observed.marks)]))
    return sorted(by_need[:room])


def _marks_line(marks: Sequence[str]) -> str:
    return "\n" + TWINS.format(" ".join(marks)) if marks else ""


def _summary_text(
    posted: Sequence[Wanted],
    overflow: Sequence[Wanted],
    tally: Tally,
    desired: Desired,
    observed: Observed,
    limit: int,
) -> str:
    standing = Standing(
        threaded=[item.shown for item in posted if item.key not in tally.dismissed],
        overflow=[item.shown for item in overflow],
        dismissed=[item.shown for item in posted if item.key in tally.dismissed],
        fixed=tally.fixed,
    )
    if _only_empties_a_note(desired):
        return folded_note(observed.summaries[0].text, limit) if observed.summaries else ""
    return summary(desired, standing, limit)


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


def _take_over(desired: Desired, groups: Groups) -> set[Key]:
    """Moves each open thread whose text is out of date to its finding's new key. Returns those keys."""
    moved = set()
    for item in desired.wanted:
        if item.key not in groups and item.formerly in groups and groups[item.formerly][0].open:
            groups[item.key] = groups.pop(item.formerly)
            moved.add(item.key)
    return moved


def _allot(
    desired: Desired, observed: Observed, groups: Groups, endings: Endings
) -> tuple[list[Wanted], list[Wanted]]:
    """Which findings get a thread, and which do not. Existing threads keep their places, or pass them on.

    Only open threads use up `max_threads`, and the policy's challenges and blocks are not bound by it.
    """
    standing = {key for key, group in groups.items() if not group[0].closed}
    standing |= {w.key for w in desired.wanted if w.key not in groups and _said_by_reviewdog(w, observed)}
    kept = [*(item.key for item in desired.wanted), *desired.spared]
    places = desired.max_threads - sum(groups[key][0].open for key in kept if key in groups)
    room = observed.listing.room
    # Where the forge limits a request's comments, one is kept for the summary.
    creatable = len(desired.wanted) if room is None else room - (not observed.summaries)
    heirs = (endings.of(key, group[0]).successor for key, group in groups.items() if group[0].open)
    successors = {heir.key for heir in heirs if heir}
    fair = in_fair_order(desired.wanted, lambda item: item.shown)
    for item in sorted(fair, key=lambda item: (item.shown.weight, item.key not in successors)):
        is_new = item.key not in groups
        if item.key in standing or (is_new and creatable <= 0):
            continue
        if places > 0 or item.shown.effect in ("challenge", "block"):
            standing.add(item.key)
            places -= 1
            creatable -= is_new
    posted = [item for item in desired.wanted if item.key in standing]
    return posted, [item for item in desired.wanted if item.key not in standing]


def _tally(
    posted: Sequence[Wanted],
    observed: Observed,
    groups: Groups,
    endings: Endings,
    conditions: Conditions,
) -> Tally:
    """It must come out the same before and after the plan's writes, or a rerun would edit the summary."""

    def is_dismissed(item: Wanted) -> bool:
        if item.key not in groups:
            return bool((said := _said_by_reviewdog(item, observed)) and said.resolved)
        thread = groups[item.key][0]
        return thread.comment.resolved and not any(_reopen(thread, conditions))

    def is_fixed(key: Key, thread: Posted) -> bool:
        if endings.is_reported(key):
            return False
        if thread.noted:
            return thread.outcome == "fixed"
        # A thread that gets no note cannot remember that it was replaced.
        gets_no_note = thread.comment.resolved and not conditions.resolves_outdated
        if gets_no_note and not thread.closed and endings.may_have_a_successor(key):
            return False
        return endings.of(key, thread).closure == "fixed"

    fixed = sum(is_fixed(key, groups.get(key, group)[0]) for key, group in observed.threads.items())
    return Tally({item.key for item in posted if is_dismissed(item)}, fixed)


def _create(item: Wanted, spot: Spot, desired: Desired, abilities: Abilities) -> Create:
    finding = item.shown.finding
    label = f"{threads.location(finding)} {finding.rule or finding.source}"
    draft, fallback = (threads.draft(item, at, desired, abilities) for at in (spot.anchor, spot.fallback))
    return Create(item.key, label, draft, fallback)


def _said_by_reviewdog(item: Wanted, observed: Observed) -> Comment | None:
    finding = item.shown.finding
    comment = observed.reviewdog_said(finding.path, finding.line, finding.message)
    # Its resolution says nothing of the line's content, so it cannot answer a policy's challenge.
    return comment if comment and (item.shown.effect == "comment" or not comment.resolved) else None


def _reopen(thread: Posted, conditions: Conditions) -> Iterator[Change]:
    if thread.closed or (thread.comment.resolved_by_push and conditions.can_unresolve(thread.comment)):
        steps = [Step("unresolve", thread.comment)] if thread.comment.resolved else []
        if thread.noted:
            steps.append(Step("remove_note", thread.comment, threads.reopened(thread, conditions.abilities)))
        yield _change(thread, steps)


def _close(
    thread: Posted, closure: Closure, note: str, conditions: Conditions, repair: Repair | None = None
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
        steps.append(Step("add_note", comment, threads.closed(thread, closure, note, conditions.abilities)))
    if can_resolve and not comment.resolved:
        steps.append(Step("resolve", comment))
    yield _change(thread, steps, repair)


def _without_impossible(closing: list[Change], observed: Observed) -> tuple[list[Change], list[str]]:
    """The changes that this account can make, and warnings about the rest."""
    warnings = [
        f"The {change.label} is out of date, but this account can neither edit nor resolve it."
        for change in closing
        if not change.steps
    ]
    if closing and observed.listing.cannot_resolve:
        warnings.append(observed.listing.cannot_resolve)
    return [change for change in closing if change.steps], warnings


def _summaries(
    desired: Desired, observed: Observed, conditions: Conditions, text: str, marks: list[str]
) -> tuple[list[Change], list[Change]]:
    """The write that makes the one summary right, and those that retire any others."""
    editable = [found for found in observed.summaries if found.comment.id not in conditions.frozen]
    summaries = [found for found in editable if not found.former] or editable
    key = Key(desired.scope.summary(), digest("summary", text))
    body = f"{marker.encode(key, desired.decision, 'summary-comment')}{_marks_line(marks)}\n\n{text}"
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
    return ([] if (shown, canonical.marks) == (text.strip(), marks) else [update]), retirements


def _only_empties_a_note(desired: Desired) -> bool:
    return desired.note == "" and not desired.sources and not _has_something_to_say(desired)


def _has_something_to_say(desired: Desired) -> bool:
    judgement = desired.judgement
    of_findings = desired.wanted or desired.listed or desired.gaps
    return bool(
        of_findings or desired.note or judgement.policy or judgement.missing or desired.invalid_policy
    )


def _change(thread: Posted, steps: list[Step], repair: Repair | None = None) -> Change:
    where = f" on {thread.comment.path}" if thread.comment.path else ""
    return Change(thread.comment.id, f"thread {thread.comment.id}{where}", tuple(steps), repair)
