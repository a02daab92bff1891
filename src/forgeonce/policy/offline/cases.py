"""Test cases for a policy: files before and after, and the decision that they should get."""
# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from forgeonce.documents.shape import InvalidFile, Problem, Section, line_of, read_file
from forgeonce.forges.records import PathChange
from forgeonce.forges.registry import spec_of
from forgeonce.model import Decision, Finding, Severity
from forgeonce.policy.decide import decide, place_of
from forgeonce.policy.facts.fact_reader import Given
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.offline.local_evidence import LocalFacts, local_evidence, local_policies, read_local
from forgeonce.policy.policies import POLICY_PATH, Policies


class _Case(Section, frozen=True, kw_only=True):
    name: str
    base: dict[str, str] = {}
    renames: dict[str, str] = {}
    head: dict[str, str | None] = {}
    mr: RequestFacts = RequestFacts()
    facts: dict[str, Any] = {}
    approved_by: list[str] = []
    reports: dict[str, list[Severity]] | None = None
    decision: Decision
    fails: list[str] | None = None


class _Cases(Section, frozen=True, kw_only=True):
    policy: str = POLICY_PATH
    policy_from: str | None = None
    base: dict[str, str] = {}
    facts: dict[str, Any] = {}
    forge: str | None = None
    cases: Annotated[list[_Case], Meta(min_length=1)]


class CaseResult(Struct, frozen=True, kw_only=True):
    file: str
    line: int
    name: str
    passed: bool
    expected: Decision
    decision: Decision
    expected_fails: list[str] | None
    fails: list[str]
    missing: tuple[str, ...]
    errors: list[str]
    """Why each rule that could not be evaluated could not."""


def run_cases(path: Path, given: Given | None = None) -> list[CaseResult]:
    """A fact in `given` outranks one at the top of the file, and one in a case outranks both."""
    root = read_file(str(path), read_local(path), _Cases)
    suite = msgspec.convert(root.value, _Cases)
    shared = path.parent / suite.policy_from if suite.policy_from else None
    policies = local_policies(path.parent / suite.policy, shared)
    kind = suite.forge and spec_of(suite.forge).kind

    def facts(case: _Case) -> LocalFacts:
        return LocalFacts(
            given={**_as_json(suite.facts), **(given or {}), **_as_json(case.facts)}, forge=kind
        )

    return [
        _run(policies, case, suite.base | case.base, facts(case), str(path), line_of(root, "cases", at))
        for at, case in enumerate(suite.cases)
    ]


def _as_json(values: dict[str, Any]) -> dict[str, bytes]:
    return {name: msgspec.json.encode(value) for name, value in values.items()}


def _run(
    policies: Policies, case: _Case, base: dict[str, str], facts: LocalFacts, file: str, line: int
) -> CaseResult:
    deleted = [path for path, text in case.head.items() if text is None]
    if absent := [path for path in (*case.renames, *deleted) if path not in base]:
        raise InvalidFile(file, [Problem(line, f"{path} is not in base") for path in absent])
    old = {path: text.encode() for path, text in base.items()}
    new = {case.renames.get(path, path): data for path, data in old.items() if path not in deleted}
    new |= {path: text.encode() for path, text in case.head.items() if text is not None}
    sources = {path: path for path in old} | {target: source for source, target in case.renames.items()}
    pairs: list[tuple[str | None, str | None]] = [(path, None) for path in deleted]
    pairs += [(sources.get(path), path) for path in new if new[path] != old.get(path)]
    evidence = local_evidence(
        policies,
        [PathChange(old_path=before, new_path=after, regular=True) for before, after in pairs],
        old,
        new,
        mr=case.mr,
        approved_by=case.approved_by,
        findings=[
            Finding(source, None, None, None, severity, "")
            for source, severities in (case.reports or {}).items()
            for severity in severities
        ],
        sources=case.reports,
        facts=facts,
    )
    judgement = decide(policies, evidence)
    fails = sorted({finding.rule for finding in judgement.findings})
    return CaseResult(
        file=file,
        line=line,
        name=case.name,
        passed=judgement.decision == case.decision and (case.fails is None or set(case.fails) == set(fails)),
        expected=case.decision,
        decision=judgement.decision,
        expected_fails=case.fails,
        fails=fails,
        missing=judgement.missing,
        errors=[
            f"{place_of(check)}: {check.rule.name} could not be evaluated: {check.result}."
            for check in evidence.failures()
            if isinstance(check.result, str)
        ],
    )
