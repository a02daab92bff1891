"""A decision, laid out rule by rule."""

from typing import Literal

from msgspec import Struct

from forgeonce.model import Decision, Effect
from forgeonce.policy.applying.checks import Check
from forgeonce.policy.decide import Evidence, decide, message
from forgeonce.policy.language.policy_file import Kind
from forgeonce.policy.policies import Policies


class Evaluation(Struct, frozen=True):
    path: str
    pointer: str
    line: int | None
    kind: Kind
    result: Literal["pass", "fail", "reviewed"]
    message: str | None


class RuleAccount(Struct, frozen=True):
    rule: str
    obligation: str | None
    otherwise: Effect
    changes: list[Evaluation]


class Explanation(Struct, frozen=True):
    decision: Decision
    rules: list[RuleAccount]
    missing: tuple[str, ...]
    assumed_clean: list[str]
    """Reports that the policy lists, which only a pipeline can give."""


def explain(policies: Policies, evidence: Evidence) -> Explanation:
    judgement = decide(policies, evidence)
    accounts = {
        rule: RuleAccount(rule.name, rule.spec.obligation, rule.spec.otherwise, []) for rule in policies.rules
    }
    for found in evidence.assessments:
        for check in found.checks:
            accounts[check.rule].changes.append(_evaluation(check, evidence))
    assumed_clean = sorted(set(evidence.sources))
    return Explanation(judgement.decision, list(accounts.values()), judgement.missing, assumed_clean)


def _evaluation(check: Check, evidence: Evidence) -> Evaluation:
    where = check.path, check.change.where, check.line, check.change.kind
    if check.result is True:
        return Evaluation(*where, "pass", None)
    if evidence.meets(check.reviewers):
        return Evaluation(*where, "reviewed", None)
    return Evaluation(*where, "fail", message(check))
