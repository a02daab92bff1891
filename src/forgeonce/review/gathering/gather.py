"""Reads the forge, runs the linters that its policy names, and lints the base, as much at once as can be."""

import os
import time
from contextlib import aclosing, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.policy.policies import POLICY_PATH
from forgeonce.review.context import Run
from forgeonce.review.findings.selection import wants_new
from forgeonce.review.first_reads import State, read
from forgeonce.tasks import while_waiting
from forgeonce.transport.client import deadline

if TYPE_CHECKING:
    from forgeonce.config.sources import Sources
    from forgeonce.review.gathering.baselines import Base

_STAYS_FRESH = 10
"""After a longer wait for linters, in seconds, the forge is read again: someone may have pushed."""
_HEAD_START = 0.04
"""Seconds in which the first requests leave, before the rest of the program is loaded."""


class Gathered(Struct, frozen=True):
    """What is known once the forge has been read and every linter has run."""

    run: Run
    """With the reports of the configured linters too."""
    state: State
    base: "Base | None"
    """Null unless some findings are to be compared with the base's."""
    sources: "Sources | None"
    """The settings under `reports`, if there are any."""


async def gather(given: Run) -> Gathered:
    # The base of the given reports is linted while the forge is read.
    base = _base_for(given)
    async with aclosing(base) if base else nullcontext():
        with while_waiting(_HEAD_START, lambda: _load_the_rest(given)):
            state = await read(given, base.begin if base else None)
        read_at = time.monotonic()
        from forgeonce.review.gathering.configured_reports import sources_of, with_configured_reports

        sources = await sources_of(given, state)
        run = await with_configured_reports(given, state, sources) if sources else given
        if run is not given:  # The policy has changed the reports, and so what the base must show.
            if base:
                await base.aclose()
            base = await _linted_base(run, state)
        elif base:
            await base.wait()
    if (base or sources) and time.monotonic() - read_at > _STAYS_FRESH:
        with deadline(run.forge.limits.run):
            state = await read(run)
    return Gathered(run, state, base, sources)


def _base_for(run: Run) -> "Base | None":
    """Only the sources that have findings to compare need one."""
    reports = [r for r in run.context.reports if r.findings and wants_new(r, run.settings.filter)]
    if not reports:
        return None
    from forgeonce.review.gathering.baselines import Base

    return Base(run, reports)


async def _linted_base(run: Run, state: State) -> "Base | None":
    if base := _base_for(run):
        with deadline(run.forge.limits.run):
            async with aclosing(base):
                base.begin(state.request)
                await base.wait()
    return base


def _load_the_rest(run: Run) -> None:
    """The first reads need little of the program, so the rest is imported while the forge answers them."""
    modules = ["review.sequence", "review.gathering.configured_reports"]
    checkout = run.context.checkout
    if run.settings.policy_from or (checkout and os.path.lexists(checkout.root / POLICY_PATH)):
        modules += ["documents.yaml", "policy.language.rules", "config.sources"]
    for module in modules:
        import_module(f"forgeonce.{module}")
