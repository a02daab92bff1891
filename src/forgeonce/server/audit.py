"""What the operator is told of a reconcile or a publication: log lines, and the metrics."""

from msgspec import Struct

from forgeonce.errors import ForgeonceError, InputError, UnverifiedError
from forgeonce.repo.projection import Projection
from forgeonce.review.receipt import Receipt
from forgeonce.server.logs import log_event
from forgeonce.server.metrics import AUDITED, Metrics, RunOutcome
from forgeonce.transport.outcomes import Outcome

NO_RECEIPT = Receipt(decision="REVIEW", verified=False, operations=())
"""For a run that failed before it reached the forge."""


class Run(Struct, frozen=True):
    repo: str
    number: int
    receipt: Receipt
    error: Exception | None = None

    @property
    def outcome(self) -> RunOutcome:
        receipt, error = self.receipt, self.error
        if isinstance(error, UnverifiedError):
            return "unverified"
        if isinstance(error, ForgeonceError):
            return "invalid" if isinstance(error, InputError) else "rejected"
        if error:
            return "crashed"
        if receipt.refusal:
            return "refused"
        if not receipt.verified:
            return "closed"
        return "merged" if receipt.merged else "verified"

    @property
    def unknown_writes(self) -> int:
        return sum(write.outcome == Outcome.UNKNOWN for write in self.receipt.operations)

    def report(self, metrics: Metrics, waited: float, seconds: float) -> None:
        receipt = self.receipt
        metrics.runs[self.outcome].inc()
        metrics.run_seconds.observe(seconds)
        metrics.writes.inc(len(receipt.operations))
        metrics.unknown_writes.inc(self.unknown_writes)
        metrics.repairs.inc(len(receipt.repairs))
        decision = receipt.decision if receipt.totals else None
        if decision:
            metrics.decisions[decision].inc()
        self._audit(metrics)
        log_event(
            "reconcile",
            self.error,
            repo=self.repo,
            number=self.number,
            outcome=self.outcome,
            decision=decision,
            commit=receipt.commit,
            merged=receipt.merged or None,
            merge_commit=receipt.merge_commit,
            writes=len(receipt.operations),
            unknown_writes=self.unknown_writes,
            repairs=len(receipt.repairs),
            refusal=receipt.refusal,
            reasons=receipt.reasons,
            warnings=receipt.warnings,
            waited=round(waited, 3),
            seconds=round(seconds, 3),
        )

    def _audit(self, metrics: Metrics) -> None:
        for write in self.receipt.operations:
            if event := AUDITED.get(write.action):
                metrics.actions[event][write.outcome].inc()
                log_event(
                    event,
                    repo=self.repo,
                    number=self.number,
                    commit=self.receipt.commit,
                    subject=write.subject,
                    outcome=write.outcome,
                    detail=write.detail,
                )


def report_publication(metrics: Metrics, repo: str, projection: Projection) -> None:
    """A publication is counted only when it ends or comes to rest."""
    publication = projection.publication
    problem = publication.problem
    if projection.at_rest:
        metrics.publications[publication.status].inc()
    log_event(
        "publication",
        ForgeonceError(problem.code, problem.detail) if problem else None,
        repo=repo,
        project=projection.project.id,
        status=publication.status,
        settings=projection.settings and projection.settings.status,
        commit=publication.commit or projection.compilation.commit,
    )
