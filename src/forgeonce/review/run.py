"""One review, from the first read to the receipt. `sequence` has the stages that follow the reads."""

import os
import time
from contextlib import aclosing, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.errors import ForgeonceError
from forgeonce.forges.protocols import Forge
from forgeonce.model import crash_error
from forgeonce.policy.policies import POLICY_PATH
from forgeonce.review.context import Context, Run
from forgeonce.review.findings.selection import wants_new
from forgeonce.review.first_reads import State, read
from forgeonce.review.receipt import Journal, Receipt
from forgeonce.review.settings import Settings
from forgeonce.tasks import while_waiting
from forgeonce.transport.client import deadline

if TYPE_CHECKING:
    from forgeonce.config.sources import Sources
    from forgeonce.review.baselines import Base

_STAYS_FRESH = 10
"""After a longer wait for linters, in seconds, the forge is read again: someone may have pushed."""

_HEAD_START = 0.04
"""Seconds in which the first requests leave, before the rest of the program is loaded."""


class _Start(Struct, frozen=True):
    """What is known once the forge has been read and every linter has run."""

    state: State
    base: "Base | None"
    sources: "Sources | None"
    """The settings under `reports`, if there are any."""


async def reconcile(forge: Forge, repo: str, number: int, settings: Settings, context: Context) -> Receipt:
    """Bring one merge request's review to what the reports and the policy ask for.

    An error carries the receipt so far as its `receipt`.
    """
    journal = Journal(warnings={warning for report in context.reports for warning in report.warnings})
    run = Run(forge, forge.review(repo, number), settings, context, journal)
    try:
        with deadline(forge.limits.run):
            run, start = await _gather(run)
            from forgeonce.review.sequence import review

            # The time that linters took is not the forge's.
            with deadline(forge.limits.run) if start.base or start.sources else nullcontext():
                unmet = await review(run, start.state, start.base, start.sources)
        if error := crash_error(run.context.reports) or unmet:
            raise error
    except Exception as error:  # Even a crash must not lose the record of an approval or a merge.
        crash = crash_error(run.context.reports)
        if crash and isinstance(error, ForgeonceError) and error.detail != crash.detail:
            journal.warn(crash.detail)
        error.receipt = journal.receipt(context.mask)  # type: ignore[attr-defined]
        raise
    return journal.receipt(context.mask)


async def _gather(run: Run) -> tuple[Run, _Start]:
    """Read the forge, run the linters that its policy names, and lint the base. The run gains reports."""
    base, given = _base_for(run), run
    async with aclosing(base) if base else nullcontext():
        with while_waiting(_HEAD_START, lambda: _load_the_rest(given)):
            state = await read(run, base.begin if base else None)
        from forgeonce.review.configured_reports import sources_of, with_configured_reports

        read_at = time.monotonic()
        if sources := await sources_of(run, state):
            run = await with_configured_reports(run, state, sources)
        if base and run is given:
            await base.wait()
    if run is not given and (base := _base_for(run)):
        with deadline(run.forge.limits.run):
            async with aclosing(base):
                base.begin(state.request)
                await base.wait()
    if (base or sources) and time.monotonic() - read_at > _STAYS_FRESH:
        with deadline(run.forge.limits.run):
            state = await read(run)
    return run, _Start(state, base, sources)


def _base_for(run: Run) -> "Base | None":
    """Only the sources that have findings to compare need one."""
    reports = [r for r in run.context.reports if r.findings and wants_new(r, run.settings.filter)]
    if not reports:
        return None
    from forgeonce.review.baselines import Base

    return Base(run, reports)


def _load_the_rest(run: Run) -> None:
    """The first reads need little of the program, so the rest is imported while the forge answers them."""
    modules = ["review.sequence", "review.configured_reports"]
    checkout = run.context.checkout
    if run.settings.policy_from or (checkout and os.path.lexists(checkout.root / POLICY_PATH)):
        modules += ["documents.yaml", "policy.language.rules", "config.sources"]
    for module in modules:
        import_module(f"forgeonce.{module}")
