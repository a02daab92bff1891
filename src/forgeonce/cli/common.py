"""Options and output that the commands share."""

import logging
from collections.abc import Callable, Iterable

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


def named_files(advice: str) -> Callable[..., dict[str, str]]:
    """The callback of an option that is repeated as NAME=FILE."""

    def callback(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
        files: dict[str, str] = {}
        for pair in pairs:
            name, _sign, file = pair.partition("=")
            if not (name and file) or name in files:
                raise click.BadParameter(f"{pair!r}; {advice}.")
            files[name] = file
        return files

    return callback


fact_option = click.option(
    "--fact",
    "facts",
    metavar="NAME=FILE",
    multiple=True,
    callback=named_files("give each fact once, as NAME=FILE"),
    help="A file for the policy's facts.NAME. Repeatable.",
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
