"""Which forge a repository is on, and whether its CI runs a review already."""

import re
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from forgeonce.ci import SYSTEMS
from forgeonce.ci.job_files import JobWriter, Remote
from forgeonce.forges.registry import SPECS, kind_of_host

_RUNS_A_REVIEW = re.compile(r"^[^#\n]*(?:forgeonce review|/forgeonce@)", re.M)

WRITERS: dict[str, JobWriter] = {
    system.name: resolve_name(system.job_writer) for system in SYSTEMS if system.job_writer
}
"""By kind of forge. A forge with no CI system of its own has none."""


def forge_of(root: Path, remote: Remote | None) -> str | None:
    """By a well-known host, else by CI files that only one forge reads, else by the host's name."""

    def has_any(paths: Iterable[str]) -> bool:
        return any((root / path).exists() for path in paths)

    host = remote.host if remote else ""
    guesses = [
        kind_of_host(host),
        *(kind for kind, writer in WRITERS.items() if has_any(writer.signs)),
        *(spec.kind for spec in SPECS if any(name in host for name in (spec.kind, *spec.aliases))),
        *(kind for kind, writer in WRITERS.items() if has_any(writer.hints)),
    ]
    return next(filter(None, guesses), None)


def existing_job(root: Path, writer: JobWriter) -> str | None:
    """The CI file that runs a review already."""
    for path in writer.ci_files(root):
        if path.is_file() and _RUNS_A_REVIEW.search(path.read_text("utf-8", "replace")):
            return path.relative_to(root).as_posix()
    return None
