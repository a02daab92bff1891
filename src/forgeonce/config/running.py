"""Running and reading linters as the settings say, which speak from the repository's root."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from forgeonce.config.sources import Sources
from forgeonce.model import Linter, Report
from forgeonce.reports import read_reports


def linters_for(commands: Mapping[str, str], sources: Sources, top: Path) -> list[Linter]:
    """`top` is the repository's root, where they run whatever the working folder is."""
    up = os.path.relpath(top)
    prefix = "" if up == "." else f"cd {shlex.quote(up)} && "
    return [as_configured(Linter(name, prefix + command), sources, top) for name, command in commands.items()]


def as_configured(linter: Linter, sources: Sources, top: Path) -> Linter:
    """With its source's `format`, `efm` and `root`, where it has none of its own."""
    settings = sources.settings(linter.source)
    if not (linter.format or linter.patterns):
        linter = replace(linter, format=settings.format, patterns=tuple(settings.patterns))
    if settings.root and linter.root is None:
        is_absolute = PureWindowsPath(settings.root).root
        linter = replace(linter, root=settings.root if is_absolute else os.path.relpath(top / settings.root))
    return linter


def read_again(report: Report, sources: Sources, top: Path) -> Report:
    """A report that was read before the settings were known, as they would have it read."""
    plain = Linter(report.source, "")
    way = as_configured(plain, sources, top)
    linters = [as_configured(linter, sources, top) for linter in report.linters]
    files, baselines = _files(report), _files(report.baseline)
    if way == plain or (linters == list(report.linters) and not files):
        return report
    runs = [*report.runs, *(report.baseline.runs if report.baseline else ())]
    if sum(run.file is None for run in runs) > len(linters):  # Standard input, for one, is gone.
        return report
    again = read_reports(
        files,
        linters=linters,
        baselines=baselines,
        format=way.format,
        patterns=way.patterns,
        root=way.root,
        keep_going=True,
    )
    return next((one for one in again if one.source == report.source), again[0])


def _files(report: Report | None) -> list[str]:
    return list(dict.fromkeys(run.file for run in report.runs if run.file)) if report else []
