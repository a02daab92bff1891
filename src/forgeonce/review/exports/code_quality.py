"""GitLab's Code Quality report: https://docs.gitlab.com/ci/testing/code_quality/#code-quality-report-format

GitLab drops an entry that lacks a field, and keeps only one of those that share a fingerprint.
"""

import msgspec

from forgeonce.model import Finding
from forgeonce.review.exports.entries import Results, fingerprint_of

_SEVERITIES = {"info": "info", "warning": "minor", "error": "major"}
_NO_FILE = "."


def render(results: Results) -> bytes:
    issues = [_issue(entry.finding, entry.fingerprint) for entry in results.entries]
    # The format cannot say that a run failed, so a finding does. With the commit in its fingerprint, it is
    # new even if the target branch's run failed in the same way.
    for gap in results.gaps:
        notice = Finding("forgeonce", "incomplete", None, None, "error", f"Findings are missing. {gap}")
        issues.append(_issue(notice, fingerprint_of(f"{results.commit} {gap}")) | {"severity": "blocker"})
    return msgspec.json.encode(issues) + b"\n"


def _issue(finding: Finding, fingerprint: str) -> dict[str, object]:
    name = finding.rule or finding.source
    return {
        "description": finding.message or name,
        "check_name": name,
        "engine_name": finding.source,
        "fingerprint": fingerprint,
        "severity": _SEVERITIES[finding.level],
        "location": {"path": finding.path or _NO_FILE, "lines": {"begin": finding.line or 1}},
    }
