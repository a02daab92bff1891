"""Options and output that the commands share."""

import logging
from collections.abc import Iterable

import click

from forgeonce.forges.registry import KINDS

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document, on failure too.")
forge_option = click.option(
    "--forge",
    type=click.Choice(KINDS),
    help="The kind of forge, if the URL does not tell.",
)
allow_http_option = click.option(
    "--allow-http", is_flag=True, help="Send the token over plain HTTP beyond loopback."
)
pr_option = click.option(
    "--pr", metavar="URL", help="The merge or pull request. In CI, the job's own by default."
)


def print_json(document: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(document)))


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


_progress = _Progress()


def show_progress() -> None:
    """Send the library's progress lines to standard error."""
    log = logging.getLogger("forgeonce")
    log.setLevel(logging.INFO)
    log.addHandler(_progress)
