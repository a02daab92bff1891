"""From what the user gave, files and commands, to one `Report` for each source."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from forgeonce.errors import InputError
from forgeonce.model import Failure, Finding, Report, ToolRun, crash_error
from forgeonce.reports.content import load
from forgeonce.reports.format_table import Reader
from forgeonce.reports.parsed import SILENT, Failed, Parsed, attempt
from forgeonce.reports.paths import Mapped, Origin, Workspace, is_within
from forgeonce.secrets import masker

_WITH_SOURCE = re.compile(r"(?P<source>[\w@][\w@.+:-]*)=(?P<rest>.*)", re.S)  # `mypy=mypy src`
# Ruff, Flake8, Pylint and ShellCheck report an input that they could not open as a finding on it,
# such as `Permission denied (os error 13)`.
_COULD_NOT_OPEN = re.compile(
    r"[\w ]{1,60} \(os error \d+\)$|(?:FileNotFound|Permission|IsADirectory)Error: \[Errno"
    r"|No module named \S+(?: \(fatal\))?$|.{0,4096}\bopen(?:Binary)?File: "
)
_NOT_CODE = {".md", ".txt", ".yml", ".yaml", ".json", ".xml", ".toml", ".sarif", ".html", ".sh"}
"""A folder that is mostly these is a place to keep reports, rather than their subject."""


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
    reader = Reader(format, patterns)
    files, jobs = [_file(report) for report in reports], [_job(command) for command in commands]
    if sum(path is None for _, path in files) > 1:
        raise InputError("usage", "Standard input can be read only once.")
    if not files and not jobs:
        return []
    workspace = Workspace(root, os.environ)
    found = list(_executed(jobs, reader, workspace)) if jobs else []
    for name, path in files:
        found += _saved(name, path, reader, workspace)
    for report in found:
        if not keep_going and (error := crash_error([report])):
            raise error
    return _by_source(found)


def _file(report: str | Path) -> tuple[str | None, Path | None]:
    """The source, if one is given, and the path, which is null for standard input."""
    if isinstance(report, Path):
        return None, report
    named = None if os.path.lexists(report) else _WITH_SOURCE.fullmatch(report)
    source, path = named.groups() if named else (None, report)
    return source, None if path == "-" else Path(path)


def _job(command: str) -> tuple[str, str]:
    named = _WITH_SOURCE.fullmatch(command)
    if not named or not named["rest"].strip() or "\0" in command:
        raise InputError("usage", "--exec takes SOURCE=COMMAND, as in --exec 'mypy=mypy src'.")
    return named["source"], named["rest"]


def _executed(jobs: list[tuple[str, str]], reader: Reader, workspace: Workspace) -> Iterator[Report]:
    from forgeonce.reports.running import linters, targets

    for (source, _), output in zip(jobs, linters.run_all([command for _, command in jobs]), strict=True):
        origin = targets.origin(output.script, workspace)
        [parsed] = attempt(partial(linters.judge, output, reader, workspace.is_tracked))
        yield _report(source, f"The command for {source}", parsed, origin, workspace)


def _saved(name: str | None, path: Path | None, reader: Reader, workspace: Workspace) -> Iterator[Report]:
    """One report for each source in a file."""
    by_source: dict[str, Parsed] = {}
    for parsed in attempt(partial(_parse, path, reader)):
        first = by_source.setdefault(name or parsed.tool or (path.stem if path else "stdin"), parsed)
        if first is not parsed:
            first.findings += parsed.findings
            first.refusal = first.refusal or parsed.refusal
    folder = (workspace.name(path.parent) if path else None) or ""
    named = [folder] if folder and workspace.suffixes([folder]) - _NOT_CODE else []
    origin = Origin(saved_in=folder, named=named, saved_at=_arrival(path, workspace) if path else None)
    for source, parsed in by_source.items():
        yield _report(_encodable(source), str(path or "Standard input"), parsed, origin, workspace)


def _arrival(path: Path, workspace: Workspace) -> float | None:
    """When an untracked report came into the checkout. A restored artifact keeps its old mtime."""
    inside = workspace.checkout and workspace.name(path) and os.path.isfile(path)  # noqa: PTH113
    return path.stat().st_ctime if inside and not workspace.is_tracked(path) else None


def _parse(path: Path | None, reader: Reader) -> list[Parsed]:
    data = load(path)
    if not data or data.isspace():
        reader.check_may_be_empty(path)
        return [Parsed([], doubt=SILENT)]
    return reader.parse(data)


def _report(source: str, title: str, parsed: Parsed, origin: Origin, workspace: Workspace) -> Report:
    """`title` is what an error message calls the file or the command."""
    mask, findings = masker(os.environ), parsed.findings
    mapped = workspace.map(findings, origin)
    unopened = _complete(findings, source, mapped)
    refusal = parsed.refusal or mapped.refusal or unopened
    named = _part_checked(origin, mapped.folder)
    suffixes = workspace.suffixes(named) | {Path(path).suffix for path in mapped.paths.values() if named}
    doubt = parsed.doubt
    if not mapped.paths and any(f.severity == "error" for f in findings):
        doubt = doubt or "reported errors and named no file, as a tool that could not start does"
    run = ToolRun(
        failure=Failure(refusal.code, mask(_encodable(f"{title} {refusal}"))) if refusal else None,
        doubt=doubt,
        executed=origin.executed,
        folder=mapped.folder,
        named=tuple(named),
        suffixes=tuple(sorted(suffixes - {""})),
        saved_at=origin.saved_at,
    )
    warnings = (mask(f"{source}: {warning}") for warning in (*parsed.warnings, *mapped.warnings))
    return Report(source, tuple(findings), tuple(warnings), runs=(run,))


def _complete(findings: list[Finding], source: str, mapped: Mapped) -> Failed | None:
    """Gives the findings their source and paths, in place, so that a large report is held only once.

    One that says that its file could not be opened is taken out, and returned as a failure.
    """
    kept, unopened = 0, None
    for f in findings:
        if f.line in (None, 1) and _COULD_NOT_OPEN.match(f.message):
            unopened = unopened or Failed(f"{f.path} was not checked: {f.message}")
            continue
        message = mapped.tidy(f.message.replace("\r\n", "\n").strip()) or f.rule or "No message."
        path = mapped.paths[f.path] if f.path else None
        findings[kept] = Finding(
            source, f.rule or None, path, f.line, f.severity, message, f.column, f.rule_url or None, f.edits
        )
        kept += 1
    del findings[kept:]
    return unopened


def _part_checked(origin: Origin, folder: str) -> list[str]:
    """The places that a run was limited to. None, if one of them holds all of the folder that it ran in."""
    if any(is_within(folder, name) for name in origin.named):
        return []
    return sorted({name for name in origin.named if origin.executed or is_within(name, folder)})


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


def _encodable(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return name.encode(errors="replace").decode()
