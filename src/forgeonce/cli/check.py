"""`forgeonce check`."""

from collections.abc import Iterator
from contextlib import chdir, nullcontext, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

import click

from forgeonce.cli.common import json_option, print_warnings
from forgeonce.cli.findings import finding_line, linter_options, print_rows
from forgeonce.cli.outputs import output_option
from forgeonce.git import find_checkout
from forgeonce.model import FailOn, failing_levels
from forgeonce.review.local_check import Checked, check
from forgeonce.text import printable

_WIDEST_LINE = 200


@click.command("check")
@linter_options
@click.option("--base", metavar="REF", help="The branch to compare with. By default, the default branch.")
@click.option(
    "--fail-on",
    type=click.Choice(get_args(FailOn)),
    default="info",
    show_default=True,
    help="Exit 1 on a new finding this severe.",
)
@click.option(
    "--policy-from",
    type=click.Path(resolve_path=True),
    metavar="FILE",
    help="A local copy of the organisation's policy.",
)
@click.option("--hook", is_flag=True, help="For a commit hook: leave untracked files out, and need no base.")
@output_option
@json_option
def command(fail_on: FailOn, as_json: bool, **given: Any) -> int:
    """Print the findings that your work introduces, uncommitted files included. Needs no forge or token.

    The linters are those of .forgeonce.yaml, unless you name others:

    \b
    forgeonce check --exec 'ruff=ruff check --no-fix' --exec 'mypy=mypy .'
    """
    # The configured linters run in the root. The base may lack this folder, so do not go by way of it.
    checkout = None if given["commands"] else find_checkout(Path())
    with chdir(checkout.root) if checkout else nullcontext():
        checked = check(**given, keep_going=True)
    print_warnings(checked.warnings)
    if checked.findings and not as_json:
        click.echo("\n".join(_lines(checked)))
    if checked.failure:
        raise checked.failure
    if as_json:
        print_rows(checked.findings)
    elif checked.base:
        count = len(checked.findings)
        new = f"{count or 'No'} new finding{'' if count == 1 else 's'}"
        old = f" {checked.old} not shown, as the base has them too." if checked.old else ""
        click.echo(f"{new} since {printable(checked.ref)} ({checked.base[:7]}).{old}", err=True)
    failing = failing_levels(fail_on)
    return int(any(finding.level in failing for finding in checked.findings))


def _lines(checked: Checked) -> Iterator[str]:
    for path, findings in groupby(checked.findings, key=lambda finding: finding.path):
        source: list[bytes] = []
        with suppress(OSError):
            if path and (file := checked.root / path).is_file():
                source = file.read_bytes().split(b"\n")
        for finding in findings:
            yield finding_line(finding)
            if finding.line and finding.line <= len(source):
                start = source[finding.line - 1][: 4 * _WIDEST_LINE]  # A character has at most four bytes.
                text = start.decode(errors="replace").rstrip().expandtabs(4)
                yield f"{finding.line:>6} | {printable(text[:_WIDEST_LINE])}"
