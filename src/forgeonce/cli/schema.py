"""`forgeonce schema`."""

from pathlib import Path

import click

from forgeonce.schemas import SCHEMAS, schema_text


@click.command("schema")
@click.argument("name", type=click.Choice(list(SCHEMAS)), required=False)
@click.option("--write", "folder", metavar="FOLDER", help="Write NAME.schema.json there. With no NAME, each.")
def command(name: str | None, folder: str | None) -> None:
    """Print the JSON Schema of a file or record."""
    if folder is not None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for each in [name] if name else SCHEMAS:
            Path(folder, f"{each}.schema.json").write_bytes(schema_text(each).encode())
    elif name:
        click.echo(schema_text(name), nl=False)
    else:
        raise click.UsageError(f"Name a schema: {', '.join(SCHEMAS)}.")
