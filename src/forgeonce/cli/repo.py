"""`forgeonce repo`: publish a new repository from a template."""

import re
from collections.abc import Callable
from typing import Any, get_args

import click

from forgeonce import repo
from forgeonce.cli.common import (
    allow_http_option,
    forge_option,
    json_option,
    print_json,
    print_warnings,
    show_progress,
)
from forgeonce.repo.local_engine import Settings
from forgeonce.repo.plan import DEFAULT_VISIBILITY, Visibility
from forgeonce.repo.plan_file import PLAN_FILE

_TRUTHS = {"true": True, "false": False}  # As text, "false" would pass a template's `if`.
_plan_option = click.option(
    "--plan", default=PLAN_FILE, show_default=True, metavar="FILE", help="The plan's file."
)
_server_option = click.option(
    "--server",
    metavar="URL",
    help="Use `forgeonce serve` at this URL, with the token in FORGEONCE_API_TOKEN.",
)
_timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(0, 86400),
    default=Settings().timeout,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the server, or for another publisher of this plan.",
)


def _project_options(function: Callable[..., None]) -> Callable[..., None]:
    return _plan_option(_server_option(allow_http_option(json_option(function))))


@click.group("repo")
def command() -> None:
    """Publish a new repository from a template, exactly once.

    Write a plan with `init`, then run `publish` until it succeeds.
    """
    show_progress()


@command.command()
@click.argument("url")
@click.option("--template", required=True, metavar="DIR", help="A folder or, with --commit, a git URL.")
@click.option("--commit", metavar="SHA", help="The template's commit, in full.")
@click.option("--path", metavar="DIR", help="The template's folder within that commit.")
@click.option(
    "--value",
    "pairs",
    multiple=True,
    metavar="NAME=TEXT",
    help="A value for the template: text, true or false.",
)
@click.option(
    "--visibility", type=click.Choice(get_args(Visibility)), default=DEFAULT_VISIBILITY, show_default=True
)
@forge_option
@_plan_option
@allow_http_option
@json_option
def init(
    url: str,
    template: str,
    commit: str | None,
    path: str | None,
    pairs: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Write a plan for a new repository at URL. Nothing is sent."""
    if path and not commit:
        raise click.UsageError("--path needs --commit.")
    if commit and not re.fullmatch("[0-9a-f]{40}", commit):
        raise click.UsageError("--commit takes all 40 digits of a SHA, as `git rev-parse` prints them.")
    if not all(pair.find("=") > 0 for pair in pairs):
        raise click.UsageError("--value takes NAME=TEXT.")
    source = repo.GitTemplate(template, commit, path or ".") if commit else template
    values = {name: _TRUTHS.get(text, text) for name, text in (pair.split("=", 1) for pair in pairs)}
    plan = repo.init(url, source, values=values, **options)
    _print(as_json, plan, f"Wrote {options['plan']}. Edit it, then run `forgeonce repo publish`.")


@command.command()
@_project_options
def push(as_json: bool, **options: Any) -> None:
    """Store an edited plan as the project's head."""
    head = repo.push(**options)
    _print(as_json, {"head": head}, head)


@command.command()
@click.option(
    "--dry-run", is_flag=True, help="Compile here and list the files. Nothing is stored or written."
)
@_timeout_option
@_project_options
def publish(dry_run: bool, as_json: bool, **options: Any) -> None:
    """Create the repository and push its commit, or finish doing so."""
    if not dry_run:
        _print_success(repo.publish(**options), as_json)
    elif as_json:
        print_json(repo.preview(**options))
    else:
        compiled = repo.preview(**options)
        paths = (file.path for file in compiled.files)
        click.echo("\n".join(path if path.isprintable() else repr(path) for path in paths))
        click.echo(f"{len(compiled.files)} files, commit {compiled.compilation.commit}", err=True)


@command.command()
@_project_options
def status(as_json: bool, **options: Any) -> None:
    """Show the publication as it is retained. The forge is not asked."""
    _print_status(repo.status(**options), as_json)


@command.command()
@_project_options
def cancel(as_json: bool, **options: Any) -> None:
    """Stop further side effects. Nothing is undone or deleted."""
    projection = repo.cancel(**options)
    if projection.publication.status != "cancelled":
        print_warnings(["The publication had already ended, so nothing was cancelled."])
    _print_status(projection, as_json)


@command.command()
@_timeout_option
@_project_options
def recover(as_json: bool, **options: Any) -> None:
    """End a stuck or failed publication, and publish a successor.

    The plan is rewritten, with any edits that you have made.
    """
    _print_success(repo.recover(**options), as_json)


def _print(as_json: bool, document: object, text: str) -> None:
    if as_json:
        print_json(document)
    else:
        click.echo(text)


def _print_success(projection: repo.Projection, as_json: bool) -> None:
    assert projection.publication.repository
    _print(as_json, projection, projection.publication.repository.url)


def _print_status(projection: repo.Projection, as_json: bool) -> None:
    publication = projection.publication
    lines = {
        "status": publication.status,
        "project": projection.project.id,
        "head": projection.project.head,
        "commit": publication.commit or projection.compilation.commit,
        "repository": publication.repository.url if publication.repository else "none confirmed",
        "problem": publication.problem and f"{publication.problem.code}: {publication.problem.detail}",
    }
    _print(as_json, projection, "\n".join(f"{name}: {value}" for name, value in lines.items() if value))
