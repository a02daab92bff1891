"""From what the user gave, files and commands, to one `Report` for each source."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.git import find_checkout
from forgeonce.model import Failure, Finding, Linter, Report, ToolRun, crash_error, is_within
from forgeonce.reports import kept
from forgeonce.reports.content import load
from forgeonce.reports.format_table import Reader
from forgeonce.reports.parsed import SILENT, Failed, Parsed, attempt
from forgeonce.reports.paths import Mapped, Origin, Workspace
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
    linters: Sequence[Linter] = (),
    baselines: Sequence[str | Path] = (),
    format: str | None = None,
    patterns: Sequence[str] = (),
    root: str | Path | None = None,
    keep_going: bool = False,
) -> list[Report]:
    """One report for each source, clean ones included.

    `reports` are `[SOURCE=]PATH`, with `-` for standard input; `commands` are `SOURCE=COMMAND`;
    `patterns` are Vim errorformats. `linters` are commands that each have their own `format`, `patterns` and
    `root`. A run's `file` can be given back as a report, to read it in another way.
    `baselines` are the base's reports, written as `reports` are.

    Anything that is not a completed run raises `InputError`, or with `keep_going` becomes a run with a
    `failure`, beside whatever findings could be read.
    """
    reader = Reader(format, patterns)
    way = _way_of_reading(format, patterns, root)
    earlier = list(filter(None, map(kept.recall, reports)))
    files = [_source_and_path(report) for report in reports if not kept.recall(report)]
    on_base = [_source_and_path(report) for report in baselines]
    named = [_linter(command, way) for command in commands]
    if sum(path is None for _, path in (*files, *on_base)) > 1:
        raise InputError("usage", "Standard input can be read only once.")
    if {path.resolve() for _, path in files if path} & {path.resolve() for _, path in on_base if path}:
        raise InputError("usage", "A report cannot be its own baseline: every finding would be old.")
    if not (reports or linters or named or on_base):
        return []
    # A policy may yet say how to read a source, unless the caller has.
    may_be_read_again = way == _way_of_reading(None, (), None)

    def remember(report: Report, name: str | None, path: Path | None) -> Report:
        """Note where it can be read again. That works for standard input, and not for a named pipe."""
        if not may_be_read_again or (path and (str(path) == "-" or not os.path.isfile(path))):  # noqa: PTH113
            return report
        file = f"{name}={path or '-'}" if name else str(path or "-")
        return _readable_again_at(report, file) if file.isprintable() else report

    workspace = Workspace(root, os.environ)
    workspace_at = cache(lambda at: workspace if at == way.root else Workspace(at, os.environ))
    ran = _run([*linters, *named])
    ran += (  # What ran in an earlier call is read in this call's way.
        replace(one, linter=replace(way, source=one.linter.source, command=one.linter.command))
        for one in earlier
    )
    found = [_judged(one, workspace_at(one.linter.root)) for one in ran]
    if named and may_be_read_again:
        for at, key in enumerate(kept.keep(ran[len(linters) :]), len(linters)):
            found[at] = _readable_again_at(found[at], key)
    for name, path in files:
        found += (remember(one, name, path) for one in _saved(name, path, reader, workspace))
    for report in found:
        if not keep_going and (error := crash_error([report])):
            raise error
    heads = {report.source: report for report in by_source(found)}
    bases = [
        remember(base, name, path)
        for name, path in on_base
        for base in _baseline(name, path, reader, workspace, heads)
    ]
    heads |= {base.source: replace(heads[base.source], baseline=base) for base in by_source(bases)}
    return list(heads.values())


def _source_and_path(report: str | Path) -> tuple[str | None, Path | None]:
    """The source, if one is given, and the path, which is null for standard input."""
    if isinstance(report, Path):
        return None, report
    named = None if os.path.lexists(report) else _WITH_SOURCE.fullmatch(report)
    source, path = named.groups() if named else (None, report)
    return source, None if path == "-" else Path(path)


def linters_in(
    commands: Sequence[str], format: str | None, patterns: Sequence[str], root: str | Path | None
) -> list[Linter]:
    """Each `SOURCE=COMMAND`, to be read in this way."""
    return [_linter(command, _way_of_reading(format, patterns, root)) for command in commands]


def _way_of_reading(format: str | None, patterns: Sequence[str], root: str | Path | None) -> Linter:
    """A way of reading, as a linter that lacks only its source and command."""
    return Linter("", "", format, tuple(patterns), None if root is None else str(root))


def _linter(command: str, shared: Linter) -> Linter:
    named = _WITH_SOURCE.fullmatch(command)
    if not named or not named["rest"].strip() or "\0" in command:
        raise InputError("usage", "--exec takes SOURCE=COMMAND, as in --exec 'mypy=mypy src'.")
    return replace(shared, source=named["source"], command=named["rest"])


def _readable_again_at(report: Report, file: str) -> Report:
    return replace(report, runs=tuple(replace(run, file=file) for run in report.runs))


def _run(jobs: Sequence[Linter]) -> list[kept.Ran]:
    if not jobs:
        return []
    from forgeonce.reports.running.linters import run_all

    for job in jobs:
        Reader(job.format, job.patterns)  # A bad format is told before anything runs.
    return list(map(kept.Ran, jobs, run_all([job.command for job in jobs])))


def _judged(ran: kept.Ran, workspace: Workspace) -> Report:
    from forgeonce.reports.running import linters, steps, targets

    job, output = ran.linter, ran.output
    origin = targets.origin(output.script, workspace)
    [parsed] = attempt(partial(linters.judge, output, Reader(job.format, job.patterns), workspace.is_tracked))
    report = _report(job.source, f"The command for {job.source}", parsed, origin, workspace)
    # `cat lint.txt` and `git diff` show the work of an earlier step, which the base has not been through.
    lints = any(step.program != "git" or "grep" in step.words for step in steps.tools(output.script))
    runs = tuple(replace(run, wrote=tuple(map(_encodable, output.changed))) for run in report.runs)
    return replace(report, runs=runs, linters=(job,) if lints else ())


def _baseline(
    name: str | None, path: Path | None, reader: Reader, workspace: Workspace, heads: Collection[str]
) -> Iterator[Report]:
    """The base's reports in a file, each under the source that it is for."""
    if name is None and len(heads) == 1:
        [only] = heads
        bases = list(_saved(None, path, reader, workspace))
        bases = [base for base in bases if base.source == only] or bases[:1]
        yield from (_under_source(base, only, workspace) for base in bases)
        return
    bases = list(_saved(name, path, reader, workspace))
    if not any(base.source in heads for base in bases):
        raise InputError(
            "usage",
            f"The baseline {path or '-'} is for none of this run's sources ({', '.join(heads)}). "
            "Name its source, as in --baseline ruff=base.sarif.",
        )
    yield from (_under_source(base, base.source, workspace) for base in bases if base.source in heads)


def _under_source(base: Report, source: str, workspace: Workspace) -> Report:
    """A baseline as that source's. If it was made in a second work tree, its paths lose that tree's name."""
    prefix, first = "", next((finding.path for finding in base.findings if finding.path), None)
    if workspace.checkout and first and not workspace.is_tracked(file := workspace.checkout.root / first):
        other = find_checkout(file.parent) if os.path.isfile(file) else None  # noqa: PTH113
        if other and other.root != workspace.checkout.root and not workspace.is_tracked(other.root):
            prefix = first.removesuffix(os.path.relpath(file.resolve(), other.root))
    findings = (replace(f, source=source, path=f.path and f.path.removeprefix(prefix)) for f in base.findings)
    return replace(base, source=source, findings=tuple(findings))


def _saved(name: str | None, path: Path | None, reader: Reader, workspace: Workspace) -> Iterator[Report]:
    """One report for each source in a file."""
    sources: dict[str, Parsed] = {}
    for parsed in attempt(partial(_parse, path, reader)):
        first = sources.setdefault(name or parsed.tool or (path.stem if path else "stdin"), parsed)
        if first is not parsed:
            first.findings += parsed.findings
            first.refusal = first.refusal or parsed.refusal
    folder = (workspace.name(path.parent) if path else None) or ""
    named = [folder] if folder and workspace.suffixes([folder]) - _NOT_CODE else []
    origin = Origin(saved_in=folder, named=named, saved_at=_arrival(path, workspace) if path else None)
    for source, parsed in sources.items():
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
    mapped = workspace.map(findings, origin, parsed.entered)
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
        tool=_encodable(parsed.tool) if parsed.tool else None,
    )
    warnings = (mask(f"{source}: {warning}") for warning in (*parsed.warnings, *mapped.warnings))
    return Report(source, tuple(findings), tuple(warnings), runs=(run,))


def _complete(findings: list[Finding], source: str, mapped: Mapped) -> Failed | None:
    """Gives the findings their source and paths, in place, so that a large report is held only once.

    One that says that its file could not be opened is taken out, and returned as a failure.
    """
    count, unopened = 0, None
    for f in findings:
        if f.line in (None, 1) and _COULD_NOT_OPEN.match(f.message):
            unopened = unopened or Failed(f"{f.path} was not checked: {f.message}")
            continue
        message = mapped.tidy(f.message.replace("\r\n", "\n").strip()) or f.rule or "No message."
        path = mapped.paths[f.path] if f.path else None
        findings[count] = Finding(
            source, f.rule or None, path, f.line, f.severity, message, f.column, f.rule_url or None, f.edits
        )
        count += 1
    del findings[count:]
    return unopened


def _part_checked(origin: Origin, folder: str) -> list[str]:
    """The places that a run was limited to. None, if one of them holds all of the folder that it ran in."""
    if any(is_within(folder, name) for name in origin.named):
        return []
    return sorted({name for name in origin.named if origin.executed or is_within(name, folder)})


def by_source(reports: Sequence[Report]) -> list[Report]:
    """Joins the reports that have the same source."""
    groups: dict[str, list[Report]] = {}
    for report in reports:
        groups.setdefault(report.source, []).append(report)
    return [
        Report(
            source,
            tuple(finding for report in group for finding in report.findings),
            tuple(dict.fromkeys(warning for report in group for warning in report.warnings)),
            runs=tuple(run for report in group for run in report.runs),
            linters=tuple(linter for report in group for linter in report.linters),
        )
        for source, group in groups.items()
    ]


def _encodable(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return name.encode(errors="replace").decode()
