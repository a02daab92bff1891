"""Running and reading linters as the settings say, which speak from the repository's root."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from forgeonce.config.sources import Sources
from forgeonce.model import Linter, Report, ToolRun
from forgeonce.reports import kept, read_reports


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
    runs = [*report.runs, *(report.baseline.runs if report.baseline else ())]
    if way == plain or not all(map(_is_at_hand, runs)):
        return report
    again = read_reports(
        _files(report),
        baselines=_files(report.baseline),
        format=way.format,
        patterns=way.patterns,
        root=way.root,
        keep_going=True,
    )
    return next((one for one in again if one.source == report.source), again[0])


def _is_at_hand(run: ToolRun) -> bool:
    return bool(kept.recall(run.file) if run.executed else run.file)


def _files(report: Report | None) -> list[str]:
    return list(dict.fromkeys(run.file for run in report.runs if run.file)) if report else []
