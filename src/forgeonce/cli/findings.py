"""`forgeonce findings`, and the options of every command that reads reports."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click
from msgspec import Struct

from forgeonce.cli.common import json_option, print_json, print_warnings
from forgeonce.model import Finding, crash_error
from forgeonce.reports import read_reports
from forgeonce.reports.format_table import FORMATS
from forgeonce.text import counted

F = TypeVar("F", bound=Callable[..., object])

_CONTROLS = dict.fromkeys((*range(32), *range(127, 160)), "�") | str.maketrans({"\t": "\t", "\n": "\n    "})
"""A message keeps its tabs and its lines, indented. Other control characters must not reach a terminal."""


class _Row(Struct, gc=False):
    source: str
    rule: str | None
    path: str | None
    line: int | None
    severity: str | None
    message: str


def report_options(function: F) -> F:
    """Adds `reports`, and the rest of the parameters of `read_reports`."""
    return click.argument("reports", nargs=-1, metavar="[[SOURCE=]REPORT]...")(linter_options(function))


def linter_options(function: F) -> F:
    """Adds `commands`, `format`, `patterns` and `root`."""
    options = [
        click.option(
            "--exec",
            "commands",
            multiple=True,
            metavar="SOURCE=COMMAND",
            help="Run a linter, without the token, and read its output. May be repeated.",
        ),
        click.option(
            "--format", metavar="NAME", help=f"Told from the content by default: {', '.join(FORMATS)}."
        ),
        click.option(
            "--efm",
            "patterns",
            multiple=True,
            metavar="PATTERN",
            help="Read text with a Vim errorformat. May be repeated.",
        ),
        click.option("--root", metavar="FOLDER", help="The folder that the reports' paths are based on."),
    ]
    for option in reversed(options):
        function = option(function)
    return function


@click.command("findings")
@report_options
@json_option
def command(as_json: bool, **given: Any) -> int:
    """Print what reports hold, offline. A REPORT of - is standard input."""
    if not given["reports"] and not given["commands"]:
        raise click.UsageError("Name a report, - for standard input, or a command with --exec.")
    read = read_reports(**given, keep_going=True)
    print_warnings(warning for report in read for warning in report.warnings)
    findings = [finding for report in read for finding in report.findings]
    if not as_json:
        if findings:
            click.echo("\n".join(map(finding_line, findings)))
        for report in read:
            if count := len(report.findings):
                click.echo(f"{report.source}: {counted(count, 'finding')}", err=True)
            elif not any(run.failure for run in report.runs):
                click.echo(f"{report.source}: no findings", err=True)
    if error := crash_error(read):
        raise error
    if as_json:
        print_rows(findings)
    return 0


def print_rows(findings: Iterable[Finding]) -> None:
    print_json([_Row(f.source, f.rule, f.path, f.line, f.severity, f.message) for f in findings])


def finding_line(finding: Finding) -> str:
    place = ":".join(str(part) for part in (finding.path, finding.line, finding.column) if part)
    rule = f"{finding.source}/{finding.rule}" if finding.rule else finding.source
    line = f"{place if finding.path else '-'}: {finding.level}: {finding.message} [{rule}]"
    return line if line.isprintable() else line.translate(_CONTROLS)
