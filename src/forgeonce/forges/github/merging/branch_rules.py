"""What is behind GitHub's `blocked`, as far as a token that may write can read it.

Whatever cannot be read is taken to be in order. That costs an approval given in vain, where the opposite
would keep a pull request from ever being merged.
"""

from msgspec import Struct

from forgeonce.errors import ForgeonceError
from forgeonce.forges.github.api import GitHubApi, repo_path
from forgeonce.forges.github.merging.check_results import Results
from forgeonce.forges.github.records import Nodes
from forgeonce.forges.records import MergeRequest, MergeState
from forgeonce.tasks import at_once
from forgeonce.urls import segments

_REVIEWS = """reviewDecision
  latestOpinionatedReviews(first: 100, writersOnly: true) { totalCount nodes { state } }
  reviewThreads(last: 100) { totalCount nodes { isResolved } }"""
_CLASSIC = """baseRef { refUpdateRule {
  requiredApprovingReviewCount requiredStatusCheckContexts requiresConversationResolution
} }"""


class _Opinion(Struct):
    state: str


class _Thread(Struct, rename="camel"):
    is_resolved: bool


class _Reviews(Struct, rename="camel"):
    review_decision: str | None
    latest_opinionated_reviews: Nodes[_Opinion]
    review_threads: Nodes[_Thread]


class _UpdateRule(Struct, rename="camel"):
    required_approving_review_count: int | None
    required_status_check_contexts: list[str] | None
    requires_conversation_resolution: bool


class _Ref(Struct, rename="camel"):
    ref_update_rule: _UpdateRule | None


class _Classic(Struct, rename="camel"):
    base_ref: _Ref | None


class _Required(Struct):
    context: str


class Rule(Struct):
    dismiss_stale_reviews_on_push: bool = False
    required_approving_review_count: int = 0
    required_review_thread_resolution: bool = False
    required_status_checks: list[_Required] = []


class _Listed(Struct):
    parameters: Rule | None = None


class BranchRules:
    """The branch rules that apply to one pull request: those of rulesets, and classic protection."""

    def __init__(self, api: GitHubApi, request: MergeRequest) -> None:
        self._api, self._request = api, request

    async def rulesets(self) -> list[Rule] | None:
        """Null if they cannot be read."""
        path = f"{repo_path(self._request.repo)}/rules/branches/{segments(self._request.target_branch)}"
        try:
            rules = await self._api.pages(path, list[_Listed])
        except ForgeonceError:
            return None
        return [rule.parameters for rule in rules if rule.parameters]

    async def requires(self, check: str) -> bool | None:
        """Null if no rule that can be read requires the check, and some cannot be read."""
        rulesets, classic = await at_once(self.rulesets(), self._classic())
        if check.lower() in _required_checks([*(rulesets or ()), classic or Rule()]):
            return True
        return None if rulesets is None or classic is None else False

    async def why_blocked(self) -> MergeState:
        reviews = self._api.query_pull(self._request.repo, self._request.number, _REVIEWS, _Reviews)
        pull, rulesets, classic = await at_once(reviews, self.rulesets(), self._classic())
        rules = [*(rulesets or ()), classic or Rule()]
        unresolved = not all(thread.is_resolved for thread in pull.review_threads.nodes)
        if unresolved and any(rule.required_review_thread_resolution for rule in rules):
            return MergeState(status="blocked", reason="A branch rule requires resolved conversations.")
        checks = _required_checks(rules)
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

    async def _classic(self) -> Rule | None:
        """What classic branch protection shows to others than administrators. Null if it cannot be read."""
        try:
            pull = await self._api.query_pull(self._request.repo, self._request.number, _CLASSIC, _Classic)
        except ForgeonceError:
            return None
        if not (pull.base_ref and (rule := pull.base_ref.ref_update_rule)):
            return Rule()
        return Rule(
            required_approving_review_count=rule.required_approving_review_count or 0,
            required_review_thread_resolution=rule.requires_conversation_resolution,
            required_status_checks=[_Required(name) for name in rule.required_status_check_contexts or ()],
        )

    async def _awaits(self, required: set[str]) -> bool:
        """A rule knows a check by its name alone, and goes by the latest of that name."""
        results = Results(self._api, self._request)
        try:
            check_runs, statuses = await at_once(results.check_runs(), results.statuses())
        except ForgeonceError:
            return False
        states = {check.name.lower(): check.state for check in check_runs}
        states |= {name: status.outcome for name, status in statuses.items()}
        return any(states.get(name) != "passed" for name in required)


def _required_checks(rules: list[Rule]) -> set[str]:
    return {check.context.lower() for rule in rules for check in rule.required_status_checks}
