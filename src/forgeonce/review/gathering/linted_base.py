"""From reports on the checkout to an order for the base, and from its outcome to each source's baseline."""

from collections.abc import Sequence

from forgeonce.model import Report
from forgeonce.reports.base.order import BaseOutcome, Order
from forgeonce.reports.reading import by_source
from forgeonce.review.findings.novelty import Baseline, Unusable, why_unusable


def order_for(reports: Sequence[Report], commit: str) -> Order:
    """An order to run the commands behind these reports on `commit`."""
    paths = {report.source: sorted({f.path for f in report.findings if f.path}) for report in reports}
    linters = [linter for report in reports for linter in report.linters]
    written = [file for report in reports for run in report.runs for file in run.wrote]
    return Order(commit=commit, linters=linters, reported=paths, written=written)


def baselines_in(outcome: BaseOutcome, reports: Sequence[Report]) -> dict[str, Baseline | Unusable]:
    """For the source of each of the head's `reports`: what the base had, or why that is not known."""
    if outcome.problem:
        return {
            report.source: Unusable("the base could not be linted", outcome.problem) for report in reports
        }
    bases = {base.source: base for base in by_source(outcome.reports)}
    lacking = set(outcome.lacking)

    def baseline(head: Report) -> Baseline | Unusable:
        base = bases[head.source]
        if unusable := why_unusable(base, head):
            return unusable
        if any(finding.path in lacking for finding in base.findings):
            return Unusable("on the base it reported a file that is not there")
        return Baseline(base.findings, outcome.before, outcome.after, [*outcome.settings, *outcome.installed])

    return {head.source: baseline(head) for head in reports}
