"""`forgeonce repo`: publish a new repository from a template."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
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
from forgeonce.repo import status_lines
from forgeonce.repo.local_engine import Settings
from forgeonce.repo.plan import DEFAULT_VISIBILITY, SECRET_VARIABLE, Visibility
from forgeonce.repo.plan_file import PLAN_FILE, read_settings
from forgeonce.repo.templates.template_files import is_commit
from forgeonce.repo.templates.tools.exchange import Wanted
from forgeonce.text import one_line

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
_trust_option = click.option(
    "--trust",
    is_flag=True,
    envvar="FORGEONCE_TRUST",
    show_envvar=True,
    help="Run the template's hooks, tasks and extensions here. They are given no token.",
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
@click.option(
    "--template", required=True, metavar="DIR", help="A folder or, with --ref or --commit, a git URL."
)
@click.option("--ref", metavar="NAME", help="The template's branch or tag. The plan pins its commit.")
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
    "--secret-env",
    multiple=True,
    metavar="NAME=VARIABLE",
    help="The environment variable that holds a secret value. Only its name goes in the plan.",
)
@click.option(
    "--visibility", type=click.Choice(get_args(Visibility)), default=DEFAULT_VISIBILITY, show_default=True
)
@click.option("--settings", metavar="FILE", help="A YAML file with what the plan gets under `settings`.")
@click.option("--author", metavar='"NAME <EMAIL>"', help="The commit's author.")
@click.option("--message", metavar="TEXT", help="The commit's message.")
@_trust_option
@forge_option
@_plan_option
@allow_http_option
@json_option
def init(
    url: str,
    template: str,
    ref: str | None,
    commit: str | None,
    path: str | None,
    pairs: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Write a plan for a new repository at URL. Nothing is written to the forge."""
    if ref and commit:
        raise click.UsageError("Pass --ref or --commit, not both.")
    if path and not (ref or commit):
        raise click.UsageError("--path needs --ref or --commit.")
    if commit and not is_commit(commit):
        raise click.UsageError("--commit takes all 40 digits of a SHA. For a branch or tag, pass --ref.")
    texts = _by_name(pairs, "--value takes NAME=TEXT.")
    values = {name: _TRUTHS.get(text, text) for name, text in texts.items()}
    options["secret_env"] = _by_name(options["secret_env"], "--secret-env takes NAME=VARIABLE.")
    if options["settings"]:
        options["settings"] = read_settings(Path(options["settings"]))
    at_terminal = sys.stdin is not None and sys.stdin.isatty() and not os.environ.get("CI")
    ask, existed = _ask if at_terminal else None, Path(options["plan"]).exists()
    plan = repo.init(url, template, ref=ref or commit, path=path or ".", values=values, ask=ask, **options)
    done = "Kept" if existed else "Wrote"
    _print(as_json, plan, f"{done} {options['plan']}. Edit it, then run `forgeonce repo publish`.")


def _by_name(pairs: tuple[str, ...], usage: str) -> dict[str, str]:
    if not all(pair.find("=") > 0 for pair in pairs):
        raise click.UsageError(usage)
    return dict(pair.split("=", 1) for pair in pairs)


def _ask(wanted: Wanted) -> object:
    if wanted.refusal:
        click.echo(one_line(str(wanted)), err=True)
    question = f"{wanted.name} ({wanted.help})" if wanted.help else wanted.name
    if wanted.secret:
        question = f"{one_line(question)} is a secret. Name the environment variable that holds it"
        return click.prompt(question, value_proc=_variable, err=True)
    answer = click.prompt(one_line(question), default="", show_default=False, err=True)
    return _TRUTHS.get(answer, answer)


def _variable(answer: str) -> str:
    if not SECRET_VARIABLE.fullmatch(answer):
        raise click.BadParameter("Give a variable's name, in capitals, and not the secret itself.")
    return answer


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
@_trust_option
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
        caveat = " (it will differ if the template uses randomness)" if compiled.compilation.may_vary else ""
        click.echo(f"{len(compiled.files)} files, commit {compiled.compilation.commit}{caveat}", err=True)


@command.command()
@_project_options
def status(as_json: bool, **options: Any) -> None:
    """Show the publication as it is retained. The forge is not asked."""
    _print_status(repo.status(**options), as_json)


@command.command("list")
@_project_options
def list_(as_json: bool, **options: Any) -> None:
    """List the publications of the server, or of the ledger beside the plan."""
    found = repo.publications(**options)
    _print(as_json, {"publications": found}, status_lines.listing(found))


@command.command()
@_project_options
def cancel(as_json: bool, **options: Any) -> None:
    """Stop further side effects. Nothing is undone or deleted."""
    projection = repo.cancel(**options)
    if not projection.cancelled:
        print_warnings(["The publication had already ended, so nothing was cancelled."])
    _print_status(projection, as_json)


@command.command()
@_trust_option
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
    _print(as_json, projection, status_lines.status(projection))
