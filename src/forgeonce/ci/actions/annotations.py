"""The fallback for a read-only token: findings as workflow commands, and the summary as the job's."""

import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from forgeonce.ci.job import Env
from forgeonce.model import SEVERITIES, Finding
from forgeonce.secrets import masker

# A command ends at a line break, and a property at a comma or colon. The runner undoes these escapes.
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def annotate(findings: Sequence[Finding], summary: str, env: Env) -> None:
    """Worst first, since GitHub shows only the first few annotations of a step and logs the rest."""
    mask = masker(env)
    ordered = sorted(findings, key=lambda finding: -SEVERITIES.index(finding.level))
    sys.stderr.writelines(_command(finding, mask) for finding in ordered)
    sys.stderr.flush()
    if summary and (path := env.get("GITHUB_STEP_SUMMARY")):
        try:
            with Path(path).open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"{mask(summary)}\n")
        except OSError as error:
            logging.getLogger("forgeonce").warning("Cannot write the job summary: %s", error)


def _command(finding: Finding, mask: Callable[[str], str]) -> str:
    properties = {
        "file": finding.path,
        "line": finding.path and finding.line,
        "col": finding.path and finding.line and finding.column,
        "title": " ".join(filter(None, (finding.source, finding.rule))),
    }
    listed = ",".join(f"{k}={mask(str(v)).translate(_PROPERTY)}" for k, v in properties.items() if v)
    level = "notice" if finding.level == "info" else finding.level
    return f"::{level} {listed}::{mask(finding.message).translate(_DATA)}\n"
