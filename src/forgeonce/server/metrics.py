"""Prometheus metrics. No label names a repository or a merge request, so their number is fixed."""

from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from forgeonce.model import Decision
from forgeonce.repo.publishing.lifecycle import Status
from forgeonce.transport.outcomes import Outcome

RunOutcome = Literal[
    "verified", "merged", "refused", "closed", "unverified", "rejected", "invalid", "crashed"
]
DeliveryResult = Literal[
    "queued",
    "deferred",
    "irrelevant",
    "own_event",
    "not_allowed",
    "other_host",
    "bad_signature",
    "bad_payload",
    "too_large",
]

AUDITED = {"approve": "approval", "withdraw": "withdrawal", "merge": "merge", "set_status": "status"}
"""The writes that get a log line of their own: by the receipt's name for each, the log's."""

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900)


class Metrics:
    """Each value of each label is listed at the start, so that its series shows a zero at once."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(name, text, labels, namespace="forgeonce", registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(name, text, namespace="forgeonce", registry=registry)

        def histogram(name: str, text: str) -> Histogram:
            return Histogram(name, text, namespace="forgeonce", registry=registry, buckets=_SECONDS)

        deliveries = counter("deliveries", "Webhook deliveries.", "result")
        runs = counter("runs", "Reconciles.", "outcome")
        self.deliveries = {result: deliveries.labels(result) for result in get_args(DeliveryResult)}
        self.runs = {outcome: runs.labels(outcome) for outcome in get_args(RunOutcome)}
        decisions = counter("decisions", "Reconciles that reached a decision.", "decision")
        actions = counter("actions", "Approvals, withdrawals, merges and statuses.", "action", "outcome")
        publications = counter("publications", "Publications that ended or came to rest.", "status")
        self.decisions = {decision: decisions.labels(decision) for decision in get_args(Decision)}
        self.actions = {
            action: {outcome.value: actions.labels(action, outcome.value) for outcome in Outcome}
            for action in AUDITED.values()
        }
        self.publications = {status: publications.labels(status) for status in get_args(Status)}
        self.writes = counter("writes", "Writes that reconciles made or tried.")
        self.unknown_writes = counter("unknown_writes", "Writes that got no clear answer.")
        self.repairs = counter("repairs", "Duplicate comments that were repaired.")
        self.sweeps = counter("sweeps", "Sweeps that ran to their end.")
        self.sweep_failures = counter("sweep_failures", "Listings that a sweep could not read.")
        self.sweep_visits = gauge("sweep_visits", "Repositories that a sweep has not finished with.")
        self.queue_depth = gauge("queue_depth", "Jobs that wait for a worker.")
        self.running = gauge("queue_running", "Jobs under way.")
        self.resting = gauge("queue_resting", "Jobs that failed, and wait for their next attempt.")
        self.lock_held = gauge("lock_held", "1 while the state folder's lock is held.")
        self.wait_seconds = histogram("wait_seconds", "From a job's being due until it starts.")
        self.run_seconds = histogram("run_seconds", "The length of a reconcile.")
