"""The decision and the counts as NAME=VALUE lines, which CI systems pass on to later steps and jobs."""

from collections import Counter

from forgeonce.model import level_of
from forgeonce.review.exports.entries import Results
from forgeonce.review.receipt import Receipt

_UNJUDGED = Receipt(decision="REVIEW", verified=False, operations=())


def render(results: Results) -> bytes:
    """Where nothing was judged the values are empty, since a 0 would pass for a clean result."""
    values = _values(results.receipt or _UNJUDGED)
    lines = [f"{name}={value if results.receipt else ''}" for name, value in values.items()]
    complete = _truth(bool(results.receipt) and not results.gaps)
    return "\n".join([*lines, f"complete={complete}", ""]).encode()


def _values(receipt: Receipt) -> dict[str, object]:
    levels = Counter(level_of(finding.severity) for finding in receipt.findings)
    return {
        "decision": receipt.decision,
        "findings": len(receipt.findings),
        "errors": levels["error"],
        "warnings": levels["warning"],
        "infos": levels["info"],
        "posted": receipt.totals.posted if receipt.totals else 0,
        "merged": _truth(receipt.merged),
    }


def _truth(value: bool) -> str:
    return "true" if value else "false"
