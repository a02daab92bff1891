"""The reports that the policy files ask for: those of `--run`, and given ones that they say how to read."""

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from forgeonce.errors import InputError, RejectedError
from forgeonce.git import workspace
from forgeonce.model import Report
from forgeonce.policy.load import POLICY_PATH, load_policies
from forgeonce.policy.policies import paths_of
from forgeonce.review.context import Run
from forgeonce.review.first_reads import State
from forgeonce.review.plan.marker import source_name
from forgeonce.review.stages import old_commit

if TYPE_CHECKING:
    from forgeonce.config.sources import Sources

log = logging.getLogger("forgeonce")


async def sources_of(run: Run, state: State) -> "Sources | None":
    """The settings under `reports`. Null if there are none, or if this run has no use for them."""
    if not (run.settings.run or run.context.reports):
        return None
    policies, request = state.policies, state.request
    if request.state != "open" and run.settings.fail_on != "none":
        # Its gate still applies, and must not fail on what is muted. Its target may be gone.
        with suppress(InputError, RejectedError):
            policies = await load_policies(run.forge, request, run.settings.policy_from)
    if policies is None:
        return None
    entries = [entry for layer in policies.layers for entry in layer.spec.reports.values()]
    if run.settings.run and not policies.lists_linters:
        run.journal.warn(f"No linter was run: {request.target_branch} has no {POLICY_PATH} with a `run` key.")
    if not any(entry.has_settings for entry in entries):
        return None
    from forgeonce.config.sources import Sources

    sources = Sources.of(policies)
    run.journal.warnings.update(sources.warnings())
    return sources


async def with_configured_reports(run: Run, state: State, sources: "Sources") -> Run:
    """The same run, if the settings change nothing about its reports."""
    given = list(run.context.reports)
    reports = await asyncio.to_thread(_reports, run, sources, _commands(run, state, sources))
    if reports == given:
        return run
    run.journal.warnings.difference_update(*(report.warnings for report in given))
    run.journal.warnings.update(*(report.warnings for report in reports))
    return replace(run, context=replace(run.context, reports=reports))


def _commands(run: Run, state: State, sources: "Sources") -> dict[str, str]:
    """A linter that has a thread runs whatever changed: only its report can show the finding to be gone.

    A closed thread counts too, or the rerun after a revert would skip the linter and edit the summary.
    """
    if not run.settings.run:
        return {}
    threaded = {key.slot.source for key in state.observed.threads}
    is_known = state.diff.all_listed and not old_commit(run, state.request)
    wants_all = run.context.export and run.context.export.lists_findings
    changed = paths_of(state.diff.files) if is_known and not wants_all else None
    commands = sources.commands(changed, anyway=lambda source: source_name(source) in threaded)
    for source in sources.commands(None):
        log.info("Running %s." if source in commands else "Skipping %s: none of its paths changed.", source)
    return commands


def _reports(run: Run, sources: "Sources", commands: dict[str, str]) -> list[Report]:
    from forgeonce.config.linter_commands import linters_for, read_again
    from forgeonce.reports.reading import by_source, read_reports

    top = workspace(run.context.checkout, run.context.env)
    reports = [read_again(report, sources, top) for report in run.context.reports]
    # A given report joins that of the configured command, and never stands in for it.
    joining = [report for report in reports if report.source in commands]
    executed = read_reports(linters=linters_for(commands, sources, top), keep_going=True)
    return [report for report in reports if report.source not in commands] + by_source([*joining, *executed])
