"""Applies a plan, then lists and plans again, until nothing is left or nothing more may be sent.

No write is sent twice in a run. A later round only finishes what the first plan began, so neither a racing
publisher nor a lagging listing can draw new writes out of it.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.protocols import PostsInBatches
from forgeonce.forges.records import MergeRequest
from forgeonce.review.context import Run
from forgeonce.review.first_reads import read_comments
from forgeonce.review.outputs.delivery import Published, error_for
from forgeonce.review.outputs.pending_reviews import check_pending, discard
from forgeonce.review.plan.desired import Desired
from forgeonce.review.plan.marker import Key
from forgeonce.review.plan.observed import Observed
from forgeonce.review.plan.planner import Change, Conditions, Create, Plan, Resolving, Step, Subject, plan
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Cause, Outcome, Write

_EDITS = ("update_summary", "retire_summary", "update_thread", "add_note", "remove_note")
_PATIENCE = (1, 4)
"""Pauses, in units of backoff, before looking again for writes that the forge has confirmed."""
_GRAVEST_FIRST = (Outcome.UNKNOWN, Outcome.REJECTED, Outcome.THROTTLED, Outcome.NOT_SENT)
"""Where several writes have failed, the run ends on the error of the gravest."""


class _WriteId(NamedTuple):
    subject: Subject
    verb: str


class Publisher:
    """Sends the writes of one plan, and remembers what became of each."""

    def __init__(self, run: Run, request: MergeRequest, desired: Desired, conditions: Conditions) -> None:
        self._run, self._review, self._journal = run, run.review, run.journal
        self._request, self._desired = request, desired
        self._conditions = conditions  # Kept up to date with what the forge's refusals show.
        self._sent: dict[_WriteId, Write[object]] = {}
        self._created: dict[Key, str] = {}  # The addresses of the new threads.

    def rehearse(self, first: Plan, observed: Observed) -> None:
        """Note each write that `publish` would make."""
        self._journal.warnings.update(first.warnings)
        if first.creates:
            check_pending(observed.listing.pending)
            for pending in observed.listing.pending:
                self._journal.plan("discard_pending", f"review {pending.id}")
        for change in first.opening:
            for step in change.steps:
                self._journal.plan(step.verb, change.label)
        for batch in self._batches(first.creates):
            self._journal.plan("create_thread", _labels(batch))
        for change in first.closing:
            for step in change.steps:
                self._journal.plan(step.verb, change.label)
        self._journal.verified = not first.actions

    async def publish(self, first: Plan, observed: Observed) -> Published:
        """Raises unless a listing verifies the review."""
        self._journal.verified = False
        subjects = first.subjects  # Nothing else is written to.
        first_listed = {*observed.threads, *(comment.id for comment in observed.listing.comments)}
        current, pauses = first, list(_PATIENCE)
        while current.actions:
            attempted, conditions, writes = current, self._conditions, len(self._journal.operations)
            await self._apply(attempted, observed, subjects)
            if len(self._journal.operations) == writes:  # Nothing was left to send, but the listing may lag.
                if not (pauses and self._awaited(attempted)):
                    break
                await asyncio.sleep(pauses.pop(0) * self._run.forge.limits.backoff)
            observed = await read_comments(self._run, self._request, observed.former_bots)
            current = plan(self._desired, observed, self._conditions)
            if self._conditions != conditions:  # Other rights ask for other writes, such as a successor.
                subjects |= current.subjects & first_listed
            if len(current.actions) < len(attempted.actions):
                self._release_held_back(current)
            if not all(write.applied for write in self._awaited(current).values()):
                break
        left = current.subjects
        self._journal.repairs += [c.repair for c in first.closing if c.repair and c.subject not in left]
        self._journal.warnings.update(first.warnings, current.warnings)
        if left:
            raise self._shortfall(current, subjects)
        self._journal.verified = True
        return Published(observed, self._conditions)

    def _awaited(self, current: Plan) -> dict[_WriteId, Write[object]]:
        """The writes that this run has made and that the plan still asks for."""
        keys = map(_first_write, current.actions)
        return {key: self._sent[key] for key in keys if key in self._sent}

    def _release_held_back(self, current: Plan) -> None:
        """Writes that only waited behind one that has now landed may be sent, unless another has failed."""
        failed = {key: write for key, write in self._awaited(current).items() if not write.applied}
        if all(write.outcome is Outcome.NOT_SENT for write in failed.values()):
            for key in failed:
                del self._sent[key]

    async def _apply(self, current: Plan, observed: Observed, subjects: set[Subject]) -> None:
        creates = [c for c in current.creates if c.subject in subjects and _first_write(c) not in self._sent]
        opening = [c for c in current.opening if c.subject in subjects]
        if creates and not await self._discard_pending(observed):
            return
        conditions = self._conditions
        done = await together([*map(self._change, opening), *map(self._create, self._batches(creates))])
        none_skipped = len(opening) == len(current.opening) and len(creates) == len(current.creates)
        if creates and current.closing:  # A closing note links to the thread that takes its place.
            current = plan(self._desired, observed, replace(conditions, created=self._created))
        if all(done) and none_skipped:
            await together(self._change(c) for c in current.closing if c.subject in subjects)
        elif self._only_rejections_remain([*opening, *creates]):
            # Waiting would keep fixed findings open for good. But resolving the last would open the gate.
            closing = current.closing if current.keeps_one_open else map(_without_resolving, current.closing)
            await together(self._change(c) for c in closing if c.subject in subjects)

    def _only_rejections_remain(self, actions: Sequence[Create | Change]) -> bool:
        """Whether all that failed was turned down for what it is, and not for the token."""
        writes = [self._sent.get(_first_write(action)) for action in actions]
        failed = [write for write in writes if not (write and write.applied)]
        return bool(failed) and all(
            write and write.outcome is Outcome.REJECTED and write.status not in (401, 403) for write in failed
        )

    async def _discard_pending(self, observed: Observed) -> bool:
        """Whether the way is clear for new threads."""
        check_pending(observed.listing.pending)
        for pending in observed.listing.pending:
            if (key := _WriteId(pending.id, "discard_pending")) in self._sent:
                return False
            self._sent[key] = write = await discard(self._review, pending, self._journal)
            if not write.applied:
                return False
        return True

    def _batches(self, creates: Sequence[Create]) -> list[list[Create]]:
        if not isinstance(self._review, PostsInBatches):
            return [[create] for create in creates]
        by_draft = {create.draft: create for create in creates}  # Their markers make them all differ.
        batches = self._review.batches(list(by_draft)) if creates else []
        return [[by_draft[draft] for draft in batch] for batch in batches]

    async def _create(self, batch: list[Create]) -> bool:
        write = await self._review.create_threads(self._request, [create.draft for create in batch])
        self._journal.record("create_thread", _labels(batch), write)
        if write.cause is Cause.BAD_ANCHOR:
            # The forge stored nothing and does not say which anchor it was.
            if len(batch) > 1:
                half = len(batch) // 2
                return all([await self._create(batch[:half]), await self._create(batch[half:])])
            if batch[0].draft != batch[0].fallback:
                return await self._create([replace(batch[0], draft=batch[0].fallback)])
        self._sent.update(dict.fromkeys(map(_first_write, batch), write))
        if isinstance(write.value, str):
            self._created.update((create.subject, write.value) for create in batch)
        return write.applied

    async def _change(self, change: Change) -> bool:
        for step in change.steps:
            if (key := _WriteId(change.subject, step.verb)) in self._sent:
                return False
            self._sent[key] = write = await self._send(step)
            self._journal.record(step.verb, change.label, write)
            await self._learn(step, write)
            if not write.applied:
                return False
        return True

    async def _learn(self, step: Step, write: Write[object]) -> None:
        """Some rights are known only by trying."""
        known, forbidden = self._conditions, write.status == 403
        if step.verb in ("resolve", "unresolve"):
            if forbidden:
                self._journal.warn(f"The bot may not resolve threads, so it folds them. {write.detail}")
                self._conditions = replace(known, resolving=Resolving.REFUSED)
            elif write.applied and known.resolving is Resolving.REFUSED_EARLIER:
                self._conditions = replace(known, resolving=Resolving.ASSUMED)
        elif forbidden and step.comment and step.comment.author != (await self._run.forge.me()).id:
            self._conditions = replace(known, frozen={*known.frozen, step.comment.id})

    async def _send(self, step: Step) -> Write[object]:
        if step.comment is None:
            return await self._review.create_comment(step.body)
        if step.verb in _EDITS:
            return await self._review.edit(step.comment, step.body)
        return await self._review.resolve(step.comment, step.verb == "resolve")

    def _shortfall(self, current: Plan, subjects: set[Subject]) -> ForgeonceError:
        """The error to end on, when the plan is still not empty."""
        for repair in (c.repair for c in current.closing if c.repair and c.subject not in subjects):
            self._journal.warn(
                f"Comment {repair.repaired_forge_id} duplicates {repair.canonical_forge_id}: another "
                "publisher ran at the same time. The next run repairs it; `forgeonce doctor` shows how to "
                "prevent it."
            )
        discards = [write for key, write in self._sent.items() if key.verb == "discard_pending"]
        if failed := [write for write in (*self._awaited(current).values(), *discards) if not write.applied]:
            return error_for(min(failed, key=lambda write: _GRAVEST_FIRST.index(write.outcome)))
        return UnverifiedError(
            "not_verified",
            f"After publishing, the forge still differs from the review: {current.actions[0].label}. "
            "Run the job again.",
        )


def _first_write(action: Create | Change) -> _WriteId:
    return _WriteId(action.subject, "create_thread" if isinstance(action, Create) else action.steps[0].verb)


def _without_resolving(change: Change) -> Change:
    return replace(change, steps=tuple(step for step in change.steps if step.verb != "resolve"))


def _labels(batch: Sequence[Create]) -> str:
    return ", ".join(create.label for create in batch)
