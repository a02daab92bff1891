"""What is behind GitHub's `blocked`, as far as a token that may write can read it.

Whatever cannot be read is taken to be in order. That costs an approval given in vain, where the opposite
would keep a pull request from ever being merged.
"""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from forgeonce.errors import ForgeonceError
from forgeonce.forges.base import MergeRequest, MergeState
from forgeonce.forges.github.api import Api, repo_path
from forgeonce.tasks import together
from forgeonce.urls import segments

T = TypeVar("T")

_PULL = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { %s } }
}"""
_REVIEWS = """reviewDecision
  latestOpinionatedReviews(first: 100, writersOnly: true) { totalCount nodes { state } }
  reviewThreads(last: 100) { totalCount nodes { isResolved } }"""
_CLASSIC = """baseRef { refUpdateRule {
  requiredApprovingReviewCount requiredStatusCheckContexts requiresConversationResolution
} }"""
_CHECKS = """statusCheckRollup { contexts(first: 100) { totalCount nodes {
  ... on CheckRun { name conclusion } ... on StatusContext { name: context state }
} } }"""


class _Nodes(Struct, Generic[T], rename="camel"):
    total_count: int
    nodes: list[T]


class _Opinion(Struct):
    state: str


class _Thread(Struct, rename="camel"):
    is_resolved: bool


class _Reviews(Struct, rename="camel"):
    review_decision: str | None
    latest_opinionated_reviews: _Nodes[_Opinion]
    review_threads: _Nodes[_Thread]


class _UpdateRule(Struct, rename="camel"):
    required_approving_review_count: int | None
    required_status_check_contexts: list[str] | None
    requires_conversation_resolution: bool


class _Ref(Struct, rename="camel"):
    ref_update_rule: _UpdateRule | None


class _Classic(Struct, rename="camel"):
    base_ref: _Ref | None


class _Check(Struct):
    name: str
    conclusion: str | None = None
    state: str | None = None


class _Rollup(Struct):
    contexts: _Nodes[_Check]


class _Checks(Struct, rename="camel"):
    status_check_rollup: _Rollup | None


class _Required(Struct):
    context: str


class Rule(Struct):
    dismiss_stale_reviews_on_push: bool = False
    required_approving_review_count: int = 0
    required_review_thread_resolution: bool = False
    required_status_checks: list[_Required] = []


class _Listed(Struct):
    parameters: Rule | None = None


class Gate:
    def __init__(self, api: Api, request: MergeRequest) -> None:
        self._api, self._request = api, request

    async def rulesets(self) -> list[Rule]:
        path = f"{repo_path(self._request.repo)}/rules/branches/{segments(self._request.target_branch)}"
        try:
            rules = await self._api.pages(path, lambda reply: reply.decode(list[_Listed]))
        except ForgeonceError:
            return []
        return [rule.parameters for rule in rules if rule.parameters]

    async def why_blocked(self) -> MergeState:
        reads = (self._ask(_REVIEWS, _Reviews), self.rulesets(), self._classic())
        results: list[Any] = await together(reads)
        pull, rules = results[0], [*results[1], results[2]]
        unresolved = not all(thread.is_resolved for thread in pull.review_threads.nodes)
        if unresolved and any(rule.required_review_thread_resolution for rule in rules):
            return MergeState(status="blocked", reason="A branch rule requires resolved conversations.")
        checks = {check.context for rule in rules for check in rule.required_status_checks}
        if checks and await self._awaits(checks):
            return MergeState(status="blocked", reason="The required status checks have not passed.")
        opinions = [review.state for review in pull.latest_opinionated_reviews.nodes]
        required = max(rule.required_approving_review_count for rule in rules)
        # A null decision does not rule out a ruleset's requirement.
        if pull.review_decision == "CHANGES_REQUESTED" or (required and "CHANGES_REQUESTED" in opinions):
            return MergeState(status="blocked", reason="A reviewer has requested changes.")
        missing = required - opinions.count("APPROVED")
        if missing > 0 or pull.review_decision == "REVIEW_REQUIRED":
            return MergeState.awaiting(max(missing, 1))
        return MergeState(status="blocked", reason="A branch rule is not met.")

    async def _classic(self) -> Rule:
        """The part of classic branch protection that is shown to others than administrators."""
        try:
            ref = (await self._ask(_CLASSIC, _Classic)).base_ref
        except ForgeonceError:
            return Rule()
        if not (ref and (rule := ref.ref_update_rule)):
            return Rule()
        return Rule(
            required_approving_review_count=rule.required_approving_review_count or 0,
            required_review_thread_resolution=rule.requires_conversation_resolution,
            required_status_checks=[_Required(name) for name in rule.required_status_check_contexts or ()],
        )

    async def _awaits(self, required: set[str]) -> bool:
        try:
            rollup = (await self._ask(_CHECKS, _Checks)).status_check_rollup
        except ForgeonceError:  # It takes `checks: read` and `statuses: read`.
            return False
        found = rollup.contexts if rollup else _Nodes[_Check](0, [])
        if found.total_count > len(found.nodes):
            required = required & {check.name for check in found.nodes}
        passed = {
            c.name for c in found.nodes if (c.conclusion or c.state) in ("SUCCESS", "NEUTRAL", "SKIPPED")
        }
        return not required <= passed

    async def _ask(self, fields: str, shape: type[T]) -> T:
        return await self._api.query_pull(_PULL % fields, self._request.repo, self._request.number, shape)
