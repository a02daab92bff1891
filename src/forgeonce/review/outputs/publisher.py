"""Applies a plan, then lists and plans again (step 9) until nothing is left or nothing more may be sent.

No write is sent twice in a run. A later round only finishes what the first plan began, so neither a racing
publisher nor a lagging listing can draw new writes out of it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.protocols import PostsInBatches, Review
from forgeonce.forges.records import MergeRequest
from forgeonce.review.outputs.pending_reviews import check_pending, discard
from forgeonce.review.plan.desired import Desired
from forgeonce.review.plan.observed import Observed
from forgeonce.review.plan.planner import Change, Conditions, Create, Plan, Resolving, Step, plan
from forgeonce.review.receipt import Journal
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Cause, Outcome, Write, failure

_EDITS = ("update_summary", "retire_summary", "add_note", "remove_note")
_PATIENCE = (1, 4)
"""Pauses, in units of backoff, before looking again for writes that the forge has confirmed."""


class Publisher:
    def __init__(
        self,
        review: Review,
        request: MergeRequest,
        desired: Desired,
        conditions: Conditions,
        journal: Journal,
        bot: str,
    ) -> None:
        self._bot = bot
        self._review = review
        self._request = request
        self._desired = desired
        self.conditions = conditions
        """Kept up to date with what the forge's refusals show."""
        self._journal = journal
        self._sent: dict[tuple[object, str], Write[object]] = {}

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

    async def publish(
        self, first: Plan, observed: Observed, rescan: Callable[[], Awaitable[Observed]], backoff: float
    ) -> Observed:
        """Returns the listing that verified the review; raises if none did."""
        subjects: set[object] = {action.subject for action in first.actions}
        first_listed = {*observed.threads, *(comment.id for comment in observed.listing.comments)}
        current, pauses = first, list(_PATIENCE)
        while actions := current.actions:
            before, conditions = len(self._journal.operations), self.conditions
            await self._apply(current, observed, subjects)
            if len(self._journal.operations) == before:
                if not pauses or not self._awaited(current):
                    break
                await asyncio.sleep(pauses.pop(0) * backoff)
            observed = await rescan()
            current = plan(self._desired, observed, self.conditions)
            if self.conditions != conditions:  # Other rights ask for other writes, such as a successor.
                subjects |= {action.subject for action in current.actions} & first_listed
            failed = {key: write for key, write in self._awaited(current).items() if not write.applied}
            held_back = all(write.outcome is Outcome.NOT_SENT for write in failed.values())
            if failed and not (held_back and len(current.actions) < len(actions)):
                break
            for key in failed:  # These waited behind a write that has now been seen to land.
                del self._sent[key]
        left = {action.subject for action in current.actions}
        self._journal.repairs += [c.repair for c in first.closing if c.repair and c.subject not in left]
        self._journal.warnings.update(first.warnings, current.warnings)
        if current.actions:
            raise self._shortfall(current, subjects)
        return observed

    def _awaited(self, current: Plan) -> dict[tuple[object, str], Write[object]]:
        """The writes that this run has made and that the plan still asks for."""
        keys = map(_first_write, current.actions)
        return {key: self._sent[key] for key in keys if key in self._sent}

    async def _apply(self, current: Plan, observed: Observed, subjects: set[object]) -> None:
        creates = [c for c in current.creates if c.subject in subjects and _first_write(c) not in self._sent]
        opening = [c for c in current.opening if c.subject in subjects]
        if creates and not await self._clear(observed):
            return
        done = await together([*map(self._change, opening), *map(self._create, self._batches(creates))])
        if all(done) and len(opening) + len(creates) == len(current.opening) + len(current.creates):
            await together(self._change(c) for c in current.closing if c.subject in subjects)
        elif self._only_rejections_remain([*opening, *creates]):
            # Waiting would keep fixed findings open for good. But resolving the last would open the gate.
            closing = current.closing if current.keeps_one_open else map(_without_resolving, current.closing)
            await together(self._change(c) for c in closing if c.subject in subjects)

    def _only_rejections_remain(self, actions: Sequence[Create | Change]) -> bool:
        writes = [self._sent.get(_first_write(action)) for action in actions]
        failed = [write for write in writes if not (write and write.applied)]
        refused = [write for write in failed if write and write.outcome is Outcome.REJECTED]
        return bool(failed) and failed == refused and all(w.status not in (401, 403) for w in refused)

    async def _clear(self, observed: Observed) -> bool:
        check_pending(observed.listing.pending)
        for pending in observed.listing.pending:
            if (key := (pending.id, "discard_pending")) in self._sent:
                return False
            self._sent[key] = write = await discard(self._review, pending, self._journal)
            if not write.applied:
                return False
        return True

    def _batches(self, creates: Sequence[Create]) -> list[list[Create]]:
        if not isinstance(self._review, PostsInBatches):
            return [[create] for create in creates]
        by_draft = {id(create.draft): create for create in creates}
        batches = self._review.batches([create.draft for create in creates]) if creates else []
        return [[by_draft[id(draft)] for draft in batch] for batch in batches]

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
        return write.applied

    async def _change(self, change: Change) -> bool:
        for step in change.steps:
            if (key := (change.subject, step.verb)) in self._sent:
                return False
            self._sent[key] = write = await self._send(step)
            self._journal.record(step.verb, change.label, write)
            self._learn(step, write)
            if not write.applied:
                return False
        return True

    def _learn(self, step: Step, write: Write[object]) -> None:
        """Some rights are known only by trying."""
        known, forbidden = self.conditions, write.status == 403
        if step.verb in ("resolve", "unresolve"):
            if forbidden:
                self._journal.warn(f"The bot may not resolve threads, so it folds them. {write.detail}")
                self.conditions = replace(known, resolving=Resolving.REFUSED)
            elif write.applied and known.resolving is Resolving.REFUSED_EARLIER:
                self.conditions = replace(known, resolving=Resolving.ASSUMED)
        elif forbidden and step.comment and step.comment.author != self._bot:
            self.conditions = replace(known, frozen={*known.frozen, step.comment.id})

    async def _send(self, step: Step) -> Write[object]:
        if step.comment is None:
            return await self._review.create_comment(step.body)
        if step.verb in _EDITS:
            return await self._review.edit(step.comment, step.body)
        return await self._review.resolve(step.comment, step.verb == "resolve")

    def _shortfall(self, current: Plan, subjects: set[object]) -> ForgeonceError:
        for repair in (c.repair for c in current.closing if c.repair and c.subject not in subjects):
            self._journal.warn(
                f"Comment {repair.repaired_forge_id} duplicates {repair.canonical_forge_id}: another "
                "publisher ran at the same time. The next run repairs it; `forgeonce doctor` shows how to "
                "prevent it."
            )
        discards = [write for (_, verb), write in self._sent.items() if verb == "discard_pending"]
        writes = [*self._awaited(current).values(), *discards]
        for outcome in (Outcome.UNKNOWN, Outcome.REJECTED, Outcome.THROTTLED, Outcome.NOT_SENT):
            for write in writes:
                if write.outcome is outcome is Outcome.UNKNOWN:
                    advice = "It may yet land, so it was not sent again. Run the job again."
                    return UnverifiedError("write_outcome_unknown", f"{write.detail} {advice}")
                if write.outcome is outcome:
                    return failure(write)
        return UnverifiedError(
            "not_verified",
            f"After publishing, the forge still differs from the review: {current.actions[0].label}. "
            "Run the job again.",
        )


def _first_write(action: Create | Change) -> tuple[object, str]:
    return action.subject, "create_thread" if isinstance(action, Create) else action.steps[0].verb


def _without_resolving(change: Change) -> Change:
    return replace(change, steps=tuple(step for step in change.steps if step.verb != "resolve"))


def _labels(batch: Sequence[Create]) -> str:
    return ", ".join(create.label for create in batch)
