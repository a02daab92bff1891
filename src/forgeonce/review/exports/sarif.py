"""SARIF 2.1.0, with one run for each source. Section numbers are those of the OASIS standard."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from forgeonce.model import Finding
from forgeonce.review.exports.entries import Entry, Results

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"info": "note", "warning": "warning", "error": "error"}


def render(results: Results) -> bytes:
    by_source: dict[str, list[Entry]] = {source: [] for source in results.sources}
    for entry in results.entries:
        by_source.setdefault(entry.finding.source, []).append(entry)
    # A log with no run would say nothing of how the run ended.
    runs = [_run(name, by_source.get(name, ()), results) for name in sorted(by_source) or ["forgeonce"]]
    return msgspec.json.encode({"$schema": _SCHEMA, "version": "2.1.0", "runs": runs}) + b"\n"


def _run(source: str, entries: Sequence[Entry], results: Results) -> dict[str, object]:
    rules: dict[str, dict[str, str]] = {}
    for finding in (entry.finding for entry in entries):
        if finding.rule:
            rule = rules.setdefault(finding.rule, {"id": finding.rule})
            if finding.rule_url and re.match(r"https?://\w", finding.rule_url):
                rule["helpUri"] = quote(finding.rule_url, safe=":/?#&=%+,;@")
    # A notification of the level `error` means that the results are incomplete (3.20.21).
    notifications = [
        {"level": level, "message": {"text": text}}
        for level, texts in (("error", results.gaps), ("warning", results.doubts))
        for text in texts
    ]
    return {
        "tool": {"driver": {"name": source, "rules": [rules[name] for name in sorted(rules)]}},
        "invocations": [
            {"executionSuccessful": not results.gaps, "toolExecutionNotifications": notifications}
        ],
        "results": list(map(_result, entries)),
    }


def _result(entry: Entry) -> dict[str, object]:
    finding = entry.finding
    return {
        **({"ruleId": finding.rule} if finding.rule else {}),
        "level": _LEVELS[finding.level],
        "message": {"text": finding.message or finding.rule or finding.source},
        "locations": [{"physicalLocation": _location(finding.path, finding)}] if finding.path else [],
        "partialFingerprints": {"forgeonce/v1": entry.fingerprint},
    }


def _location(path: str, finding: Finding) -> dict[str, object]:
    location: dict[str, object] = {"artifactLocation": {"uri": quote(path)}}
    if finding.line:
        column = {"startColumn": finding.column} if finding.column and finding.column > 0 else {}
        location["region"] = {"startLine": finding.line, **column}
    return location
