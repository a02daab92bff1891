"""`forgeonce stats`."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import click

from forgeonce.cli.common import (
    allow_http_option,
    forge_option,
    json_option,
    print_json,
    print_warnings,
    show_progress,
)
from forgeonce.errors import InputError
from forgeonce.review.stats.survey import DEFAULT_DAYS, stats
from forgeonce.review.stats.tally import RuleStats
from forgeonce.review.stats.visits import add_token
from forgeonce.text import counted, printable

_COLUMNS = ("source", "rule", "posted", "open", "fixed", "dismissed", "% dismissed")
_NAMES = 2
"""So many columns are text, and are set to the left."""


@click.command("stats")
@click.argument("urls", nargs=-1, required=True, metavar="REPOSITORY_URL...")
@click.option(
    "--since",
    metavar="DAYS",
    default=DEFAULT_DAYS,
    show_default=True,
    help="Read the merge requests that changed in so many days.",
)
@click.option("--bot", "bots", metavar="USER", multiple=True, help="Count only this account. Repeatable.")
@click.option("--former-bot", "former_bots", metavar="USER", multiple=True, help="Count this account too.")
@click.option(
    "--token-for",
    metavar="FORGE_URL=VARIABLE",
    multiple=True,
    help="The variable that holds a forge's token. For several forges, give one for each.",
)
@forge_option
@allow_http_option
@json_option
def command(as_json: bool, token_for: Sequence[str], **given: Any) -> int:
    """Show how often each rule's findings were fixed, and how often dismissed. Nothing is written.

    An owner's URL stands for all of its repositories. Your own token will do.
    """
    show_progress()
    found = stats(**given, tokens=_tokens(token_for))
    print_warnings(found.warnings)
    if as_json:
        print_json(found.rules)
    elif found.rules:
        click.echo("\n".join(_table(found.rules)))
    where = counted(found.repositories, "repository", "repositories")
    days = counted(given["since"], "day")
    what = f"Counted the threads of {', '.join(found.bots)}" if found.rules else "Found no thread"
    click.echo(printable(f"{what} in {where}, over {days}."), err=True)
    for path, error in found.unread.items():
        click.echo(printable(f"error: {path} is not counted: {error.detail}"), err=True)
    return max((error.exit_code for error in found.unread.values()), default=0)


def _tokens(options: Sequence[str]) -> dict[str, str]:
    """No error quotes what should be a variable's name, in case it is the token itself."""
    tokens: dict[str, str] = {}
    for option in options:
        address, _, variable = option.partition("=")
        if "://" not in address or "@" in address or not variable:
            raise InputError(
                "usage", "--token-for takes FORGE_URL=VARIABLE, as in https://github.com=MY_TOKEN."
            )
        if not os.environ.get(variable, "").strip():
            raise InputError(
                "no_token", f"The variable for {address} is not set. Give its name, without a $."
            )
        add_token(tokens, address, os.environ[variable])
    return tokens


def _table(rules: Sequence[RuleStats]) -> Iterator[str]:
    lines = [_COLUMNS, *map(_cells, rules)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (
            cell.ljust(widths[at]) if at < _NAMES else cell.rjust(widths[at]) for at, cell in enumerate(line)
        )
        yield "  ".join(padded)


def _cells(row: RuleStats) -> tuple[str, ...]:
    counts = map(str, (row.posted, row.open, row.fixed, row.dismissed))
    return printable(row.source), printable(row.rule or "-"), *counts, f"{row.dismissed / row.posted:.0%}"
