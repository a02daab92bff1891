"""Reads linters' reports. Anything short of a completed run is a failure, and never an empty report."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.model import Failure, Finding, Report, ToolRun
from forgeonce.reports import formats
from forgeonce.reports.parsed import SILENT, Failed, Run, attempt
from forgeonce.reports.paths import Samples, Workspace
from forgeonce.secrets import masker

__all__ = ["read_reports"]

_NAMED = re.compile(r"([\w@][\w@.+:-]*)=(.*)", re.S)
# Ruff, Flake8, Pylint and ShellCheck report an input that they could not open as a finding on it.
_UNREAD = re.compile(
    r"[\w ]{1,60} \(os error \d+\)$|(?:FileNotFound|Permission|IsADirectory)Error: \[Errno"
    r"|No module named \S+(?: \(fatal\))?$|.{0,4096}\bopen(?:Binary)?File: "
)
_SAMPLES_PER_FILE = 20
_NOT_CODE = {".md", ".txt", ".yml", ".yaml", ".json", ".xml", ".toml", ".sarif", ".html", ".sh"}
"""A folder that is mostly these is a place to keep reports, rather than their subject."""


class _Origin(Struct, kw_only=True):
    """Where a run's output came from. Folders and paths are the repository's."""

    source: str
    title: str
    """What an error message calls it."""
    executed: bool = False
    ran_in: Sequence[str] = ()
    saved_in: str = ""
    named: Sequence[str] = ()
    saved_at: float | None = None
    folder_is_known: bool = False
    """The tool itself was started in `ran_in`, with no script in between."""


def read_reports(
    reports: Sequence[str | Path] = (),
    *,
    commands: Sequence[str] = (),
    format: str | None = None,
    patterns: Sequence[str] = (),
    root: str | Path | None = None,
    keep_going: bool = False,
) -> list[Report]:
    """One report for each source, clean ones included.

    `reports` are `[SOURCE=]PATH`, with `-` for standard input; `commands` are `SOURCE=COMMAND`;
    `patterns` are Vim errorformats. Anything that is not a completed run raises `InputError`, or with
    `keep_going` becomes a run with a `failure`, beside whatever findings could be read.
    """
    reader = formats.Reader(format, patterns)
    files, jobs = [_file(report) for report in reports], [_job(command) for command in commands]
    if sum(path is None for _, path in files) > 1:
        raise InputError("usage", "Standard input can be read only once.")
    if not files and not jobs:
        return []
    workspace = Workspace(root, os.environ)
    found = list(_executed(jobs, reader, workspace)) if jobs else []
    for name, path in files:
        found += _saved(name, path, reader, workspace)
    failures = [run.failure for report in found for run in report.runs if run.failure]
    if failures and not keep_going:
        raise InputError(failures[0].code, failures[0].detail)
    return _by_source(found)


def _file(report: str | Path) -> tuple[str | None, Path | None]:
    if isinstance(report, Path):
        return None, report
    named = None if os.path.lexists(report) else _NAMED.fullmatch(report)
    source, path = named.groups() if named else (None, report)
    return source, None if path == "-" else Path(path)


def _job(command: str) -> tuple[str, str]:
    named = _NAMED.fullmatch(command)
    if not named or not named[2].strip() or "\0" in command:
        raise InputError("usage", "--exec takes SOURCE=COMMAND, as in --exec 'mypy=mypy src'.")
    return named[1], named[2]


def _executed(jobs: list[tuple[str, str]], reader: formats.Reader, workspace: Workspace) -> Iterator[Report]:
    from forgeonce.reports.running import linters as running
    from forgeonce.reports.running import steps, targets

    for (source, _), output in zip(jobs, running.run_all([command for _, command in jobs]), strict=True):
        script = output.script
        tools = steps.tools(script) or script.steps[-1:]
        folders = (workspace.name(folder) for step in tools for folder in steps.tool_folders(script, step))
        ran_in = list(dict.fromkeys(folder for folder in folders if folder is not None))
        origin = _Origin(
            source=source,
            title=f"The command for {source}",
            executed=True,
            ran_in=ran_in,
            named=targets.named(script, workspace),
            folder_is_known=not targets.may_change_folder(script),
        )
        [run] = attempt(partial(running.judge, output, reader, workspace.is_tracked))
        yield _report(run, origin, workspace)


def _saved(
    name: str | None, path: Path | None, reader: formats.Reader, workspace: Workspace
) -> Iterator[Report]:
    """One report for each source in a file."""
    runs: dict[str, Run] = {}
    for run in attempt(partial(_parse, path, reader)):
        first = runs.setdefault(name or run.tool or (path.stem if path else "stdin"), run)
        if first is not run:
            first.findings += run.findings
            first.refusal = first.refusal or run.refusal
            first.doubt = first.doubt or run.doubt
    folder = (workspace.name(path.parent) if path else None) or ""
    named = [folder] if folder and workspace.suffixes([folder]) - _NOT_CODE else []
    saved_at = _arrival(path, workspace) if path else None
    title = _text(str(path)) if path else "Standard input"
    for source, run in runs.items():
        origin = _Origin(source=source, title=title, saved_in=folder, named=named, saved_at=saved_at)
        yield _report(run, origin, workspace)


def _arrival(path: Path, workspace: Workspace) -> float | None:
    """When an untracked report came into the checkout. A restored artifact keeps its old mtime."""
    inside = workspace.checkout and workspace.name(path) and os.path.isfile(path)  # noqa: PTH113
    return path.stat().st_ctime if inside and not workspace.is_tracked(path) else None


def _parse(path: Path | None, reader: formats.Reader) -> list[Run]:
    data = formats.load(path)
    if not data or data.isspace():
        reader.check_may_be_empty(path)
        return [Run([], doubt=SILENT)]
    return reader.parse(data)


def _report(run: Run, origin: _Origin, workspace: Workspace) -> Report:
    source, mask = _text(origin.source), masker(os.environ)
    mapped = workspace.map(_samples(run.findings, origin), origin.ran_in, origin.saved_in)
    paths, tidy, findings, refusal = mapped.paths, mapped.tidy, run.findings, run.refusal or mapped.refusal
    kept = 0  # Each finding is replaced where it lies, so that a large report is held only once.
    for f in findings:
        if f.line in (None, 1) and _UNREAD.match(f.message):
            refusal = refusal or Failed(f"{f.path} was not checked: {f.message}")
            continue
        message = tidy(f.message.replace("\r\n", "\n").strip()) or f.rule or "No message."
        path = paths[f.path] if f.path else None
        findings[kept] = Finding(
            source, f.rule or None, path, f.line, f.severity, message, f.column, f.rule_url or None, f.edits
        )
        kept += 1
    del findings[kept:]
    named = sorted(set(origin.named))
    if any(f"{mapped.folder}/".startswith(f"{name}/") or not name for name in named):
        named = []
    elif not origin.executed and mapped.folder:
        named = [name for name in named if name.startswith(f"{mapped.folder}/")]
    suffixes = workspace.suffixes(named) | {Path(path).suffix for path in paths.values() if named}
    doubt = run.doubt
    if not paths and any(f.severity == "error" for f in findings):
        doubt = doubt or "reported errors and named no file, as a tool that could not start does"
    facts = ToolRun(
        failure=Failure(refusal.code, mask(_text(f"{origin.title} {refusal}"))) if refusal else None,
        doubt=doubt,
        executed=origin.executed,
        folder=mapped.folder,
        named=tuple(named),
        suffixes=tuple(sorted(suffixes - {""})),
        saved_at=origin.saved_at,
    )
    warnings = (mask(f"{source}: {warning}") for warning in (*run.warnings, *mapped.warnings))
    return Report(source, tuple(findings), tuple(warnings), runs=(facts,))


def _samples(findings: list[Finding], origin: _Origin) -> Samples:
    """The findings by which to tell the base folder. Only a missing line speaks against a known one."""
    samples: dict[str, list[Finding]] = {}
    for f in findings:
        if f.path:
            kept = samples.setdefault(f.path, [])
            if len(kept) < _SAMPLES_PER_FILE or (f.line or 0) > (kept[-1].line or 0):
                kept[_SAMPLES_PER_FILE:] = [
                    replace(f, column=None, message="") if origin.folder_is_known else f
                ]
    return samples


def _by_source(reports: list[Report]) -> list[Report]:
    groups: dict[str, list[Report]] = {}
    for report in reports:
        groups.setdefault(report.source, []).append(report)
    return [
        Report(
            source,
            tuple(finding for report in group for finding in report.findings),
            tuple(dict.fromkeys(warning for report in group for warning in report.warnings)),
            runs=tuple(run for report in group for run in report.runs),
        )
        for source, group in groups.items()
    ]


def _text(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return name.encode(errors="replace").decode()
