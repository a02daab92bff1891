"""Reads linters' reports. Anything short of a completed run is an error, and never an empty report."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from forgeonce.errors import InputError
from forgeonce.model import Failure, Finding, Report, ToolRun
from forgeonce.reports import formats
from forgeonce.reports.parsed import MAX_BYTES, Failed, Refused, Run, TooLarge, Unreadable
from forgeonce.reports.paths import Workspace
from forgeonce.secrets import masker

__all__ = ["read_reports"]

_NAMED = re.compile(r"([\w@][\w@.+:-]*)=(.*)", re.S)
_DOCUMENT_SUFFIXES = {".sarif", ".json", ".rdjson", ".xml"}
# Ruff, Flake8, Pylint and ShellCheck report an input that they could not open as a finding on it.
_UNREAD = re.compile(
    r"[\w ]{1,60} \(os error \d+\)$|(?:FileNotFound|Permission|IsADirectory)Error: \[Errno"
    r"|No module named \S+(?: \(fatal\))?$|.{0,4096}\bopen(?:Binary)?File: "
)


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
    if patterns and format:
        raise InputError("usage", "--efm describes the format: leave --format out.")
    format = "efm" if patterns else formats.format_named(format) if format else None
    files, jobs = [_file(report) for report in reports], [_job(command) for command in commands]
    if sum(path is None for _, path in files) > 1:
        raise InputError("usage", "Standard input can be read only once.")
    if patterns:
        formats.parse(b"", "efm", patterns)  # A bad pattern is an error on a clean run too.
    if not files and not jobs:
        return []
    workspace = Workspace(root, os.environ)
    found: list[Report] = []
    if jobs:
        from forgeonce.reports.running import judge, run_all

        for (source, _), output in zip(jobs, run_all([command for _, command in jobs]), strict=True):
            runs = _attempt(partial(judge, output, format, patterns))
            found += [_report(source, f"The command for {source}", run, workspace, True) for run in runs]
    for name, path in files:
        for run in _attempt(partial(_parse, path, format, patterns)):
            source = name or run.tool or (path.stem if path else "stdin")
            found.append(
                _report(source, _text(str(path)) if path else "Standard input", run, workspace, False)
            )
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


def _attempt(read: Callable[[], list[Run]]) -> list[Run]:
    try:
        return read()
    except Refused as refusal:
        return [Run([], refusal=refusal)]
    except OSError as error:
        return [Run([], refusal=Unreadable(f"cannot be read: {error.strerror}."))]


def _parse(path: Path | None, format: str | None, patterns: Sequence[str]) -> list[Run]:
    data = formats.as_utf8(_read(path))
    if not data or data.isspace():
        named_as_document = path and not _DOCUMENT_SUFFIXES.isdisjoint(map(str.lower, path.suffixes))
        if format in formats.DOCUMENTS or (named_as_document and not format):
            raise Refused("is empty. A clean report of this kind has content, so the tool did not finish.")
        return [Run([], silent=True)]
    return formats.parse(data, format or formats.detect(data), patterns)


def _read(path: Path | None) -> bytes:
    if path is None:
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
    elif path.stat().st_size > MAX_BYTES:
        data = None
    else:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    if data is None or len(data) > MAX_BYTES:
        raise TooLarge(f"is larger than {MAX_BYTES >> 20} MiB.")
    return data


def _report(source: str, name: str, run: Run, workspace: Workspace, executed: bool) -> Report:
    source = _text(source)
    mapped = workspace.map({finding.path for finding in run.findings if finding.path})
    paths, tidy, findings = mapped.paths, mapped.tidy, run.findings
    for at, f in enumerate(findings):
        if f.line in (None, 1) and _UNREAD.match(f.message):
            run.refusal = run.refusal or Failed(f"{f.path} was not checked: {f.message}")
        message = tidy(f.message.replace("\r\n", "\n").strip()) or f.rule or "No message."
        path = paths[f.path] if f.path else None
        findings[at] = Finding(
            source, f.rule or None, path, f.line, f.severity, message, f.column, f.rule_url or None, f.edits
        )
    warnings = (masker(os.environ)(f"{source}: {warning}") for warning in (*run.warnings, *mapped.warnings))
    failure = Failure(run.refusal.code, masker(os.environ)(f"{name} {run.refusal}")) if run.refusal else None
    facts = ToolRun(failure=failure, silent=run.silent, executed=executed, folder=workspace.base)
    return Report(source, tuple(findings), tuple(warnings), runs=(facts,))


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
