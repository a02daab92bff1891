"""`doctor --live`: tries the writes of a review on one thread, and checks each by a listing.

The thread has an ordinary marker, so that a review can clear a draft that a killed probe left pending. No
channel can own its slot, so reviews pass it over. It carries the closing note from the start, and the next
probe uses it again: whenever a probe stops, there is at most this one thread to resolve.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, get_args

from msgspec import Struct

from forgeonce.digest import digest
from forgeonce.errors import ForgeonceError, InputError, RejectedError, UnverifiedError
from forgeonce.forges.protocols import Forge
from forgeonce.forges.records import Anchor, Comment, Diff, Draft, Listing, MergeRequest
from forgeonce.review.outputs.delivery import error_for
from forgeonce.review.outputs.pending_reviews import discard
from forgeonce.review.plan import marker
from forgeonce.review.plan.observed import CLOSED
from forgeonce.review.receipt import Journal
from forgeonce.transport.outcomes import Outcome, Write

Action = Literal["create", "edit", "resolve", "reopen", "close"]
Result = Literal["worked", "reused", "not_supported", "failed", "unknown", "not_tried"]

_RULE = "doctor:live/thread"
"""A stored format. A channel with a colon in its name is stored as a digest, so none begins like this."""
_TEXT = "`forgeonce doctor --live` tries its writes on this thread. There is nothing to do here."
_PATIENCE = (0, 1, 4)
"""Pauses, in units of backoff, before each look for a write that the forge has confirmed."""


class LiveStep(Struct, frozen=True):
    """What came of one kind of write."""

    step: Action
    result: Result
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.step} {self.result.replace('_', ' ')}. {self.detail}".rstrip(". ")


class Probe:
    """One live check of one merge request. `steps` holds what is known so far, also after an error."""

    def __init__(self, forge: Forge, repo: str, number: int) -> None:
        self.steps = {action: LiveStep(action, "not_tried") for action in get_args(Action)}
        self._forge = forge
        self._review = forge.review(repo, number)
        self._errors: list[ForgeonceError] = []
        self._marker = ""
        self._listing = Listing(())
        self._threads: list[Comment] = []
        """The probe's own, oldest first. A create that landed late can make it more than one."""
        self._listing_is_stale = False
        """A write may have landed since the last listing."""
        self._not_to_resend: set[int] = set()
        """The threads on which a resolve was refused, or may yet land."""

    async def run(self) -> None:
        """Raises the first failure, once the thread is closed as far as it can be."""
        request = await self._review.request()
        if request.state != "open":
            raise InputError("usage", f"{request.url} is {request.state}. --live needs an open one.")
        slot = marker.Slot(request.project, str(request.number), _RULE, "comment")
        nothing = digest("probe", _RULE)
        self._marker = marker.encode(marker.Key(slot, nothing), nothing, "finding-thread")
        await self._look()
        try:
            if await self._create(request):
                await self._edit()
                await self._resolve_and_reopen()
        finally:
            await self._close()
        if self._errors:
            raise self._errors[0]

    def _body(self) -> str:
        """Never the same twice, so that a listing shows which write it came from."""
        return f"{self._marker}\n{CLOSED}\n{_TEXT}\n\n<!-- {uuid.uuid4().hex} -->"

    async def _look(self) -> None:
        self._listing, bot = await self._review.listing(), await self._forge.me()
        ours = (c for c in self._listing.comments if c.author == bot.id and c.body.startswith(self._marker))
        self._threads = sorted(ours, key=lambda comment: comment.id)
        self._listing_is_stale = False

    async def _create(self, request: MergeRequest) -> bool:
        if self._threads:
            self._note("create", "reused", "An earlier check made the thread.")
            return True

        async def send() -> Write[object]:
            draft = Draft(self._body(), _free_place(await self._review.diff(), self._listing))
            await self._clear_pending()
            return await self._review.create_threads(request, [draft])

        return await self._try("create", send, lambda: bool(self._threads))

    async def _clear_pending(self) -> None:
        """A new review would publish the account's drafts, and only the probe's own may be thrown away."""
        for pending in self._listing.pending:
            if not all(body.startswith(self._marker) for body in pending.bodies):
                raise RejectedError(
                    "pending_review",
                    f"The token's account has an unsubmitted review ({pending.id}) here. "
                    "Submit or delete it, or use another merge request.",
                )
            if not (write := await discard(self._review, pending, Journal())).applied:
                raise _error(write)

    async def _edit(self) -> None:
        thread, body = self._threads[0], self._body()
        await self._try(
            "edit",
            lambda: self._review.edit(thread, body),
            lambda: any(each.body.replace("\r\n", "\n").strip() == body for each in self._threads),
        )

    async def _resolve_and_reopen(self) -> None:
        if not self._threads:  # Someone has deleted it.
            return
        thread = self._threads[0]
        if reason := self._unsupported(thread):
            self._note("resolve", "not_supported", reason)
            self._note("reopen", "not_supported", reason)
            return
        order: list[Action] = ["reopen", "resolve"] if thread.resolved else ["resolve", "reopen"]
        for action in order:
            if not await self._set_resolved(action, thread):
                return

    def _unsupported(self, thread: Comment) -> str | None:
        """A token that seems to lack the right is tried anyway: on GitHub nothing else tells."""
        if thread.thread is None:
            return "No changed line was free, and this forge has no thread that is on none."
        if not (thread.can_resolve or self._listing.cannot_resolve):
            return "This server's API cannot resolve the thread."
        return None

    async def _set_resolved(self, action: Action, thread: Comment) -> bool:
        resolved = action != "reopen"

        async def send() -> Write[object]:
            if resolved:
                self._not_to_resend.add(thread.id)
            write = await self._review.resolve(thread, resolved)
            if write.outcome in (Outcome.NOT_SENT, Outcome.THROTTLED):
                self._not_to_resend.discard(thread.id)
            return write

        def shown() -> bool:
            return any(each.id == thread.id and each.resolved == resolved for each in self._threads)

        if worked := await self._try(action, send, shown):
            self._not_to_resend.discard(thread.id)
        return worked

    async def _close(self) -> None:
        """Leave each thread resolved, where that can be done without sending a resolve twice."""
        if self._listing_is_stale:
            with suppress(ForgeonceError):  # The step that went unseen has reported it.
                await self._look()
        refused = self.steps["resolve"].result == "failed"
        resolvable = [thread for thread in self._threads if not (refused or self._unsupported(thread))]
        left = [thread for thread in resolvable if self._listing_is_stale or not thread.resolved]
        for thread in left:
            if thread.id in self._not_to_resend:
                self._note("close", "unknown", "It has the closing note, but is not seen to be resolved.")
                return
            if not await self._set_resolved("close", thread):
                return
        if self._threads:
            self._note("close", "worked", "" if resolvable else "It is closed by its note alone.")

    async def _try(
        self, action: Action, send: Callable[[], Awaitable[Write[object]]], shown: Callable[[], bool]
    ) -> bool:
        """Send one write, once, and note whether a listing shows it."""
        try:
            was_stale, self._listing_is_stale = self._listing_is_stale, True
            write = await send()
            if write.outcome not in (Outcome.APPLIED, Outcome.UNKNOWN):
                self._listing_is_stale = was_stale
                raise _error(write)
            for pause in _PATIENCE if write.applied else _PATIENCE[:1]:
                await asyncio.sleep(pause * self._forge.limits.backoff)
                await self._look()
                if shown():
                    self._note(action, "worked")
                    return True
            raise _error(write)
        except ForgeonceError as error:
            self._errors.append(error)
            self._note(action, "unknown" if isinstance(error, UnverifiedError) else "failed", error.detail)
            return False

    def _note(self, action: Action, result: Result, detail: str = "") -> None:
        self.steps[action] = LiveStep(action, result, detail)


def _error(write: Write[object]) -> ForgeonceError:
    """For a write whose effect no listing shows."""
    if write.applied:
        return UnverifiedError("not_verified", "The forge accepted the write, but its listing lacks it.")
    return error_for(write, rerun="check")


def _free_place(diff: Diff, listing: Listing) -> Anchor:
    """An added line that has no thread, since Gitea joins those that share one. Failing that, a file."""
    taken = {*listing.folded_lines, *((comment.path, comment.line) for comment in listing.comments)}
    whole_file = None
    for file in diff.files:
        if not (path := file.new_path):
            continue
        old_path = file.old_path or path
        whole_file = whole_file or Anchor(path=path, old_path=old_path)
        for sign, _, line, _ in (numbered for hunk in file.hunks or () for numbered in hunk.numbered()):
            if sign == "+" and (path, line) not in taken:
                return Anchor(path=path, old_path=old_path, line=line)
    if whole_file is None:
        raise InputError("usage", "--live needs a merge request that adds or changes a file.")
    return whole_file
