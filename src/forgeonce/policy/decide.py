"""From the checks of every changed file to one decision. Pure."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.digest import digest
from forgeonce.documents.tree import Node
from forgeonce.forges.records import PathChange
from forgeonce.model import Effect, Finding, Judgement, RuleFinding, Severity
from forgeonce.policy.apply_rules import Assessment, BlindSpot, Check
from forgeonce.policy.language.policy_file import ReportSpec
from forgeonce.policy.language.rules import PLACEHOLDER, effects_of, names
from forgeonce.policy.load import Policies

MAX_SHOWN = 120
MAX_MISSING = 100
# By how hard each is to get past: a reviewer can meet require-review, and nobody can meet a challenge.
_STRICTNESS: tuple[Effect, ...] = ("comment", "require-review", "challenge", "block")


class Evidence(Struct, kw_only=True):
    """Everything that a decision rests on, apart from the policies."""

    files: Sequence[PathChange] = ()
    assessments: Sequence[Assessment] = ()
    findings: Sequence[Finding] = ()
    sources: Collection[str] = ()
    reviewers: Collection[str] = ()
    """The logins and teams, in lower case, of those whose approval counts."""
    fingerprints: Mapping[str, str] = {}
    """By path, a digest of both sides of each opaque file that fails a rule."""

    def failures(self) -> Iterator[Check]:
        return (check for found in self.assessments for check in found.checks if check.result is not True)

    def blind_spots(self) -> Iterator[BlindSpot]:
        return (blind for found in self.assessments for blind in found.blind_spots)

    def meets(self, reviewers: Sequence[str]) -> bool:
        return any(name.removeprefix("@").lower() in self.reviewers for name in reviewers)


def decide(policies: Policies, evidence: Evidence, doubts: Sequence[str] = ()) -> Judgement:
    """`doubts` are reasons to think that the evidence is not all there is."""
    failed = [check for check in evidence.failures() if not evidence.meets(check.rule.spec.reviewers)]
    reported = list(_reported(policies, evidence))
    missing = [*doubts, *_general(policies, evidence), *(sentence for _, sentence in reported)]
    missing = list(dict.fromkeys([*missing, *_by_change(policies, evidence, failed)]))
    if len(missing) > MAX_MISSING:
        missing[MAX_MISSING:] = [f"And {len(missing) - MAX_MISSING} more."]
    effects = {check.rule.spec.otherwise for check in failed} | {effect for effect, _ in reported}
    unreadable = sorted({path for found in evidence.assessments for path, _ in found.flaws})
    unapplied = (rule for layer in policies.layers for path in unreadable for rule in layer.rules_for(path))
    return Judgement(
        unreadable=tuple(unreadable),
        lacks_a_blocking_report=any(
            "block" in effects_of(report).values() for _, report in _not_given(policies, evidence)
        ),
        may_hide_a_block=any(rule.spec.pointers and rule.spec.otherwise == "block" for rule in unapplied),
        decision="BLOCK" if "block" in effects else "REVIEW" if missing else "APPROVE",
        policy=policies.digest,
        target=policies.target,
        findings=_findings(failed, evidence.fingerprints),
        missing=tuple(missing),
        effects=_effects(policies, evidence),
    )


def _general(policies: Policies, evidence: Evidence) -> Iterator[str]:
    if not policies.can_approve:
        whose = "The organisation's policy" if len(policies.layers) > 1 else "The policy"
        yield f"{whose} lists no merge obligations, so it approves nothing."
    elif not any(found.changed for found in evidence.assessments):
        yield "No value changes, so there is nothing for a rule to prove."
    guarded = {path.casefold() for path in policies.paths}
    for file in evidence.files:
        for path in (file.old_path, file.new_path):
            if path and path.casefold() in guarded:
                yield f"{path} is policy, and a change to it is never approved."
    for listed, _ in _not_given(policies, evidence):
        given = f" It has: {_short(', '.join(sorted(evidence.sources)))}." if evidence.sources else ""
        yield f"The policy lists the report {listed}, which this run was not given.{given}"


def _not_given(policies: Policies, evidence: Evidence) -> Iterator[tuple[str, ReportSpec]]:
    for layer in policies.layers:
        for listed, report in layer.spec.reports.items():
            if not any(names(listed, source) for source in evidence.sources):
                yield listed, report


def _reported(policies: Policies, evidence: Evidence) -> Iterator[tuple[Effect, str]]:
    counts = Counter((finding.source, finding.level) for finding in evidence.findings)
    for layer in policies.layers:
        for source, report in layer.reports_among({source for source, _ in counts}):
            for severity, effect in effects_of(report).items():
                met = effect == "comment" or (effect == "require-review" and evidence.meets(report.reviewers))
                if (count := counts[source, severity]) and not met:
                    what = f"{count} {severity} finding{'s' * (count > 1)} from {source}"
                    yield effect, f"{what}: {_demand(effect, report.reviewers)}."


def _by_change(policies: Policies, evidence: Evidence, failed: Sequence[Check]) -> Iterator[str]:
    required = {obligation for layer in policies.layers for obligation in layer.obligations}
    for check in failed:
        spec = check.rule.spec
        if spec.otherwise != "comment" or spec.obligation in required:
            demand = _demand(spec.otherwise, spec.reviewers)
            yield f"{place(check.path, check.pointer)} fails {check.rule.name}: {demand}."
        elif isinstance(check.result, str):
            yield f"{place(check.path, check.pointer)}: {check.rule.name} could not be evaluated."
    for blind in evidence.blind_spots():
        if not evidence.meets(blind.reviewers):
            remedy = f"; it {_demand('require-review', blind.reviewers)}" if blind.reviewers else ""
            yield f"{place(blind.path, blind.pointer)}: {blind.why}{remedy}."
    for found in evidence.assessments:
        for path, flaw in found.flaws:
            yield f"{path}: {_short(flaw, 2 * MAX_SHOWN)}."
        for gap in found.gaps:
            yield f"{place(gap.path, gap.pointer)}: no rule proves {', '.join(sorted(gap.obligations))}."


def _demand(effect: Effect, reviewers: Sequence[str]) -> str:
    if effect == "require-review":
        return f"needs an approval of this commit from {' or '.join(n.removeprefix('@') for n in reviewers)}"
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
    found: dict[tuple[str, str, str], RuleFinding] = {}
    for check in failed:
        change, spec = check.change, check.rule.spec
        sides = [node and node.exact() for node in (change.old, change.new)]
        finding = RuleFinding(
            rule=check.rule.name,
            effect=spec.otherwise,
            obligation=spec.obligation,
            path=check.path,
            pointer=check.pointer,
            line=check.line,
            message=message(check),
            judged=digest("change", fingerprints[check.path] if check.opaque else sides),
        )
        # A file that is renamed and edited can fail one rule twice at one place, which has one thread.
        if first := found.get(slot := (finding.path, finding.pointer, finding.rule)):
            finding = replace(first, judged=digest("change", [first.judged, finding.judged]))
        found[slot] = finding
    return tuple(found.values())


def message(check: Check) -> str:
    change, spec = check.change, check.rule.spec
    quoted = bool(change.old and change.new and type(change.old.value) is not type(change.new.value))
    values = {"pointer": _short(check.pointer), "kind": change.kind, "file": _short(check.path)}
    for name, node, absent in (("old", change.old, "add"), ("new", change.new, "delete")):
        values[name] = "(the file)" if check.opaque and change.kind != absent else _show(node, quoted)
    default = "This change of {file}" if check.opaque else "The change from {old} to {new}"
    text = PLACEHOLDER.sub(lambda name: values[name[1]], spec.message or f"{default} does not meet the rule.")
    if isinstance(check.result, str):
        text += f" (The rule could not be evaluated: {check.result}.)"
    if spec.reviewers:
        text += f" It {_demand(spec.otherwise, spec.reviewers)}."
    return text


def _show(node: Node | None, quoted: bool) -> str:
    if node is None:
        return "nothing"
    if isinstance(node.value, str) and node.value.isprintable() and node.value.strip() and not quoted:
        return _short(node.value)
    return _short(json.dumps(node.value, ensure_ascii=False))


def place(path: str, pointer: str) -> str:
    return f"{path} at {_short(pointer)}" if pointer else path


def _short(text: str, limit: int = MAX_SHOWN) -> str:
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
