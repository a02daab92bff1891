"""Rules with `scope: request`, which are evaluated once and make one thread. Pure."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from forgeonce.diff import FileDiff
from forgeonce.forges.records import Diff
from forgeonce.model import RuleFinding
from forgeonce.policy.applying.checks import Assessment, Check, Evaluator, Situation
from forgeonce.policy.changes.fields import Change
from forgeonce.policy.language.rules import Policy

_WHOLE = Change("", "", "modify", None, None)


def assess_request(policy: Policy, changed: Sequence[str], situation: Situation) -> Assessment:
    """A rule with `paths` applies only if one of them changes."""
    found = Assessment()
    evaluator = Evaluator(found, situation, "", {})
    for rule in policy.request_rules:
        covered = list(filter(rule.covers, changed))
        if covered or not rule.spec.paths:
            result = evaluator.result(rule, {})
            check = Check(rule, "", _WHOLE, result, request=situation.mr)
            failed = result is not True
            found.checks.append(
                replace(check, reviewers=evaluator.reviewers(rule, {}, covered)) if failed else check
            )
    return found


def with_hosts(findings: Sequence[RuleFinding], diff: Diff, *, on_lines: bool) -> tuple[RuleFinding, ...]:
    """Gives each finding on the whole request a place in the diff, which some forges need for a thread.

    With `on_lines` each gets a line to itself. A request that changes no file has no place for a thread.
    """
    taken = {(finding.path, finding.line) for finding in findings}
    free = (place for place in _lines(diff.files if on_lines else ()) if place not in taken)
    shown = sorted(diff.files, key=lambda file: (not file.new_path, not file.hunks))
    first = next((file.new_path or file.old_path or "" for file in shown), "")
    placed = []
    for finding in findings:
        if not finding.path:
            host, line = next(free, (first, None))
            finding = replace(finding, host=host, line=line)
        if finding.path or finding.host:
            placed.append(finding)
    return tuple(placed)


def _lines(files: Sequence[FileDiff]) -> Iterator[tuple[str, int]]:
    for file in files:
        for hunk in file.hunks or ():
            yield from ((file.new_path or "", new) for sign, _, new, _ in hunk.numbered() if sign != "-")
