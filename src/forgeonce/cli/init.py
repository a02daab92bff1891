"""`forgeonce init`."""

from pathlib import Path

import click

from forgeonce.cli.common import forge_option, json_option, print_json, print_warnings
from forgeonce.onboarding.first_files import initialise
from forgeonce.policy.policies import POLICY_PATH


@click.command("init")
@forge_option
@click.option("--action", metavar="OWNER/REPO@REF", help="Your clone of forgeonce, for a workflow's `uses`.")
@click.option("--policy-from", metavar="OWNER/REPO:PATH@REF", help="The organisation's policy, for the job.")
@click.option("--dry-run", is_flag=True, help="Print the files, and write nothing.")
@json_option
def command(
    forge: str | None, action: str | None, policy_from: str | None, dry_run: bool, as_json: bool
) -> None:
    """Write .forgeonce.yaml and a CI job for the repository that this runs in.

    The linters come from .reviewdog.yml, or else from the repository's languages and settings files.
    A file that exists is never changed.
    """
    setup = initialise(Path(), forge=forge, action=action, policy_from=policy_from, dry_run=dry_run)
    print_warnings(setup.warnings)
    if as_json:
        print_json(setup)
        return
    click.echo(f"Linters: {', '.join(setup.linters) or 'none found'}")
    if setup.forge and not forge:
        # A second run would keep the wrong forge's job, or leave it beside the right one.
        written = [] if dry_run else [path for path in setup.new_files if path != POLICY_PATH]
        undo = "".join(f"delete {path} and " for path in written)
        click.echo(f"Forge: {setup.forge}. If that is wrong, {undo}run this again with --forge.")
    for path in setup.kept:
        click.echo(f"Kept {path} as it is.")
    for path, text in setup.new_files.items():
        click.echo(f"\nWould write {path}:\n{text.rstrip()}" if dry_run else f"Wrote {path}.")
    click.echo("\nNext:")
    for number, step in enumerate(setup.next_steps, 1):
        click.echo(f"  {number}. {step}")
