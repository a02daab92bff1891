"""The option `--output`, which `review` and `check` share."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import click

from forgeonce.cli.common import named_files
from forgeonce.errors import InputError

output_option = click.option(
    "--output",
    "outputs",
    metavar="FORMAT=FILE",
    multiple=True,
    callback=named_files("give each format once, as in sarif=FILE"),
    help="Write every finding as sarif or codequality, or a review's counts. May be repeated.",
)


def refuse_overwriting(outputs: Mapping[str, str], reports: Iterable[str]) -> None:
    """`reports` are as they were given, each a PATH or a SOURCE=PATH."""
    names = {name for report in reports for name in (report, report.partition("=")[2]) if name}
    inputs = {Path(name).resolve() for name in names}
    for file in outputs.values():
        if Path(file).resolve() in inputs:
            raise InputError("usage", f"--output would overwrite the report {file}. Name another file.")
