"""From the checks of every changed file to one decision. Pure."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.digest import digest
from forgeonce.documents.tree import Node
from forgeonce.forges.records import PathChange
from forgeonce.model import Effect, FactPin, Finding, Judgement, RuleFinding, Severity
from forgeonce.policy.applying.checks import Assessment, Check
from forgeonce.policy.applying.reviewers import Approvals, Reviewers
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.language.policy_file import ReportSpec
from forgeonce.policy.language.rules import PLACEHOLDER, effects_of, names
from forgeonce.policy.policies import Policies, paths_of
from forgeonce.text import counted

MAX_SHOWN = 120
MAX_MISSING = 100
# By how hard each is to get past: a reviewer can meet require-review, and nobody can meet a challenge.
_STRICTNESS: tuple[Effect, ...] = ("comment", "require-review", "challenge", "block")


class Evidence(Struct, frozen=True, kw_only=True):
    """Everything that a decision rests on, apart from the policies."""

    files: Sequence[PathChange] = ()
    base: str | None = None
    complete: bool = True
    """False if some changed files may be missing."""
    diff_paths: Collection[str] | None = ()
    """The paths in the forge's diff, which are known even without rules. Null if it left some out."""
    assessments: Sequence[Assessment] = ()
    findings: Sequence[Finding] = ()
    sources: Collection[str] = ()
    approvals: Approvals = {}
    facts: tuple[FactPin, ...] = ()
    fingerprints: Mapping[str, str] = {}
    """By path, a digest of both sides of each opaque file that fails a rule."""

    def changed_paths(self) -> list[str] | None:
        """Null unless all are known."""
        if self.diff_paths is None or not self.complete:
            return None
        return [*paths_of(self.files), *self.diff_paths]

    def failures(self) -> Iterator[Check]:
        return (check for found in self.assessments for check in found.checks if check.result is not True)

    def awaited_reviewers(self, policies: Policies) -> set[str]:
        """Those whose approval could change the decision."""
        reports = policies.reports_among({finding.source for finding in self.findings})
        asked = {Reviewers(tuple(report.reviewers)) for _, report in reports}
        asked |= {check.reviewers for check in self.failures()}
        asked |= {spot.reviewers for found in self.assessments for spot in found.blind_spots}
        return {name for reviewers in asked for name in reviewers.everyone()}

    def meets(self, reviewers: Reviewers) -> bool:
        return bool(self.approvals) and reviewers.are_among(self.approvals)


def decide(policies: Policies, evidence: Evidence, doubts: Sequence[str] = ()) -> Judgement:
    """`doubts` are reasons to think that the evidence is not all there is."""
    failed = [check for check in evidence.failures() if not evidence.meets(check.reviewers)]
    reported = list(_reported(policies, evidence))
    missing = [*doubts, *_missing_overall(policies, evidence), *(sentence for _, sentence in reported)]
    missing = list(dict.fromkeys([*missing, *_missing_by_change(policies, evidence, failed)]))
    if len(missing) > MAX_MISSING:
        missing[MAX_MISSING:] = [f"And {len(missing) - MAX_MISSING} more."]
    effects = {check.rule.spec.otherwise for check in failed} | {effect for effect, _ in reported}
    unreadable = sorted({flaw.path for found in evidence.assessments for flaw in found.flaws})
    unapplied = (rule for rule in policies.rules if any(map(rule.covers, unreadable)))
    absent = (report for _, report in _reports_not_given(policies, evidence))
    return Judgement(
        unreadable=tuple(unreadable),
        lacks_a_blocking_report=any("block" in report.effects.values() for report in absent),
        may_hide_a_block=any(rule.spec.pointers and rule.spec.otherwise == "block" for rule in unapplied),
        decision="BLOCK" if "block" in effects else "REVIEW" if missing else "APPROVE",
        policy=policies.digest,
        target=policies.target,
        findings=_findings(failed, evidence.fingerprints),
        missing=tuple(missing),
        effects=_effects(policies, evidence),
        complete=evidence.complete,
        base=evidence.base,
        paths=tuple(sorted(paths_of(evidence.files))),
        reviewed_by=tuple(sorted(evidence.approvals)),
        facts=evidence.facts,
    )


def _missing_overall(policies: Policies, evidence: Evidence) -> Iterator[str]:
    if not policies.can_approve:
        whose = "The organisation's policy" if len(policies.deciding) > 1 else "The policy"
        yield f"{whose} lists no merge obligations, so it approves nothing."
    elif not any(found.changed for found in evidence.assessments):
        yield "No value changes, so there is nothing for a rule to prove."
    guarded = {path.casefold() for path in policies.paths}
    for path in paths_of(evidence.files):
        if path.casefold() in guarded:
            yield f"{path} is policy, and a change to it is never approved."
    for listed, _ in _reports_not_given(policies, evidence):
        given = f" It has: {_short(', '.join(sorted(evidence.sources)))}." if evidence.sources else ""
        yield f"The policy lists the report {listed}, which this run was not given.{given}"


def _reports_not_given(policies: Policies, evidence: Evidence) -> Iterator[tuple[str, ReportSpec]]:
    for layer in policies.layers:
        for listed, report in layer.spec.reports.items():
            given = any(names(listed, source) for source in evidence.sources)
            if not given and report.is_needed_for(evidence.changed_paths()):
                yield listed, report


def _reported(policies: Policies, evidence: Evidence) -> Iterator[tuple[Effect, str]]:
    """Each effect of the reports' findings that withholds approval, with its sentence."""
    counts = Counter((finding.source, finding.level) for finding in evidence.findings)
    for source, report in policies.reports_among({source for source, _ in counts}):
        reviewers = Reviewers(tuple(report.reviewers))
        for severity, effect in effects_of(report).items():
            met = effect == "comment" or (effect == "require-review" and evidence.meets(reviewers))
            if (count := counts[source, severity]) and not met:
                what = counted(count, f"{severity} finding")
                yield effect, f"{what} from {source}: {_demand(effect, reviewers)}."


def _missing_by_change(policies: Policies, evidence: Evidence, failed: Sequence[Check]) -> Iterator[str]:
    required = policies.obligations
    for check in failed:
        if check.is_binding(required):
            demand = _demand(check.rule.spec.otherwise, check.reviewers)
            yield f"{place_of(check)} fails {check.rule.name}: {demand}."
        elif isinstance(check.result, str):
            yield f"{place_of(check)}: {check.rule.name} could not be evaluated."
    obstacles = [spot for found in evidence.assessments for spot in found.blind_spots]
    for found in evidence.assessments:
        obstacles += [replace(flaw, why=_short(flaw.why, 2 * MAX_SHOWN)) for flaw in found.flaws] + found.gaps
    for obstacle in obstacles:
        if not evidence.meets(obstacle.reviewers):
            remedy = f"; it {_demand('require-review', obstacle.reviewers)}" if obstacle.reviewers else ""
            yield f"{place(obstacle.path, obstacle.pointer)}: {obstacle.why}{remedy}."


def _demand(effect: Effect, reviewers: Reviewers) -> str:
    if effect == "require-review":
        return reviewers.demand()
    return "blocked" if effect == "block" else "a person must merge"


def _effects(policies: Policies, evidence: Evidence) -> dict[str, dict[Severity, Effect]]:
    merged: dict[str, dict[Severity, Effect]] = {}
    given = {*evidence.sources, *(finding.source for finding in evidence.findings)}
    for layer in policies.layers:
        for source, report in layer.reports_among(given | layer.spec.reports.keys()):
            known = merged.setdefault(source, {})
            for severity, effect in effects_of(report).items():
                known[severity] = max(effect, known.get(severity, effect), key=_STRICTNESS.index)
    return merged


def _findings(failed: Sequence[Check], fingerprints: Mapping[str, str]) -> tuple[RuleFinding, ...]:
    found: dict[tuple[str, ...], RuleFinding] = {}
    for check in failed:
        spec = check.rule.spec
        finding = RuleFinding(
            rule=check.rule.name,
            effect=spec.otherwise,
            obligation=spec.obligation,
            path=check.path,
            pointer=check.change.where,
            line=check.line,
            message=message(check),
            judged=digest("change", _judged(check, fingerprints)),
        )
        # A line is known by its old and new text alone, so that its thread outlives a move.
        slot = (finding.path, finding.pointer, finding.rule, finding.judged if check.by_line else "")
        # A rule can fail twice at one place, which has one thread: on like lines, or in a renamed file.
        if first := found.get(slot):
            finding = replace(first, judged=digest("change", [first.judged, finding.judged]))
        found[slot] = finding
    return tuple(found.values())


def _judged(check: Check, fingerprints: Mapping[str, str]) -> object:
    """What the thread is about, so that anything else is asked again. No fact is part of it."""
    if check.request:
        # One thread lasts through pushes and edits, unless its words or a person's answer would be outdated.
        seen = check.rule.expression.selects if check.rule.spec.otherwise == "challenge" else ()
        shown = PLACEHOLDER.findall(check.rule.spec.message or "")
        return {name: getattr(check.request, name) for name in (*seen, *shown)}
    if check.opaque:
        return fingerprints[check.path]
    sides: list[object] = [node and node.exact() for node in (check.change.old, check.change.new)]
    return [*sides, check.comments] if check.comments else sides


def _request_words(check: Check, mr: RequestFacts) -> str:
    def value(name: str) -> str:
        return "an unknown number of" if getattr(mr, name) is None else _short(str(getattr(mr, name)))

    text = check.rule.spec.message or "This request does not meet the rule."
    return PLACEHOLDER.sub(lambda name: value(name[1]), text)


def _change_words(check: Check) -> str:
    change, spec = check.change, check.rule.spec
    quoted = bool(change.old and change.new and type(change.old.value) is not type(change.new.value))
    values = {"pointer": _short(check.change.where), "kind": change.kind, "file": _short(check.path)}
    for name, node, absent in (("old", change.old, "add"), ("new", change.new, "delete")):
        values[name] = "(the file)" if check.opaque and change.kind != absent else _show(node, quoted)
    default = "This change of {file}" if check.opaque else "The change from {old} to {new}"
    return PLACEHOLDER.sub(lambda name: values[name[1]], spec.message or f"{default} does not meet the rule.")


def message(check: Check) -> str:
    text = _request_words(check, check.request) if check.request else _change_words(check)
    if isinstance(check.result, str):
        text += f" (The rule could not be evaluated: {check.result}.)"
    if check.reviewers:
        text += f" It {check.reviewers.demand()}."
    return text


def _show(node: Node | None, quoted: bool) -> str:
    if node is None:
        return "nothing"
    if isinstance(node.value, str) and node.value.isprintable() and node.value.strip() and not quoted:
        return _short(node.value)
    return _short(json.dumps(node.value, ensure_ascii=False))


def place_of(check: Check) -> str:
    if check.by_line and check.line:
        return f"{check.path} at line {check.line}"
    return place(check.path, check.change.where)


def place(path: str, pointer: str) -> str:
    return f"{path} at {_short(pointer)}" if pointer else path or "The request"


def _short(text: str, limit: int = MAX_SHOWN) -> str:
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
