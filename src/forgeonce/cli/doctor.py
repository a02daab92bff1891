"""`forgeonce doctor`."""

from collections.abc import Iterator, Mapping
from typing import Any

import click
from msgspec.structs import asdict

from forgeonce.cli.common import allow_http_option, forge_option, json_option, pr_option, print_json
from forgeonce.doctor.diagnosis import diagnose, diagnose_server
from forgeonce.text import printable


@click.command("doctor")
@pr_option
@forge_option
@click.option("--policy-from", metavar="OWNER/REPO:PATH@REF", help="An organisation's policy, as for review.")
@click.option("--channel", metavar="NAME", help="The review's channel, which names its commit status.")
@click.option("--live", is_flag=True, help="Create, edit, resolve and reopen a thread on the scratch --pr.")
@click.option("--server", metavar="URL", help="Ask a running `forgeonce serve`, with FORGEONCE_API_TOKEN.")
@allow_http_option
@json_option
def command(server: str | None, allow_http: bool, as_json: bool, **options: Any) -> int:
    """Say what this deployment can and cannot guarantee, and how to mend each shortfall.

    Run it in the job that publishes. It only reads, unless --live is given. A shortfall is no failure: the
    exit code is 0 unless part of the report could not be found out, or a write of --live did not work.
    """
    options = {name: value for name, value in options.items() if value not in (None, False)}
    if server and options:
        raise click.UsageError("--server takes no --pr, --forge, --policy-from, --channel or --live.")
    if server:
        fields: dict[str, Any] = diagnose_server(server, allow_http=allow_http)
    else:
        fields = asdict(diagnose(allow_http=allow_http, **options))
        if "live" not in options:
            del fields["live"]
    exit_code: int = fields.pop("exit_code", 0)
    if not fields.get("error"):
        fields = {name: value for name, value in fields.items() if name not in ("error", "detail")}
    if as_json:
        print_json(fields)
    else:
        click.echo("\n".join(_lines(fields)))
    return exit_code


def _lines(fields: Mapping[str, object]) -> Iterator[str]:
    """A line for each item of a list. Text from a forge or a server cannot start a line of its own."""
    for name, value in fields.items():
        items = value if isinstance(value, list | tuple) else [value]
        for item in items or ["none"]:
            if isinstance(item, bool):
                item = "yes" if item else "no"
            yield printable(f"{name}: {'unknown' if item is None else item}")
