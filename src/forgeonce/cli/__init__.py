"""The `forgeonce` command. Each subcommand is a module here, imported only when it is used.

A command parses, calls the library and prints. `main` turns its errors into messages and exit codes.
"""

import gc
import io
import os
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from forgeonce import __version__
from forgeonce.errors import ForgeonceError, InputError, UnverifiedError

COMMANDS = {
    "review": "Publish findings on a merge request, one thread each.",
    "check": "Print the findings that your work introduces, offline.",
    "init": "Write .forgeonce.yaml and a CI job for this repository.",
    "findings": "Print what reports hold, offline.",
    "stats": "Show how often each rule was fixed or dismissed.",
    "doctor": "Say what this deployment can and cannot guarantee.",
    "policy": "Check, test and explain a policy locally.",
    "repo": "Publish a new repository from a template, exactly once.",
    "serve": "Reconcile merge requests on webhooks, and serve the publication API.",
    "schema": "Print the JSON Schema of a file or record.",
    "demo": "Show a review on an in-memory forge, with no account or network.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"forgeonce.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="forgeonce %(version)s")
def forgeonce() -> None:
    """Publish to GitLab, GitHub and Gitea once, however often the job is rerun.

    \b
    Exit codes: 0 done, 1 the gate failed, 2 bad input, 3 the forge said no,
    75 not verified (run it again).
    """


def main(args: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code. A command reports its own by returning it."""
    args = list(sys.argv[1:] if args is None else args)
    try:
        return int(forgeonce.main(args, "forgeonce", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        failure: ForgeonceError = InputError("usage", error.format_message())
    except OSError as error:
        failure = InputError("system_error", f"The system refused: {error}.")
        click.echo(f"error: {failure.detail}", err=True)
    except (click.Abort, ForgeonceError) as error:
        interrupted = UnverifiedError("interrupted", "Interrupted. Running again is safe.")
        failure = error if isinstance(error, ForgeonceError) else interrupted
        click.echo(f"error: {failure.detail}", err=True)
    if "--json" in args:
        from forgeonce.cli.common import print_json

        print_json({**failure.facts(), "error": failure.code, "detail": failure.detail})
    return failure.exit_code


class _Output(io.FileIO):
    """Standard output or error. Trouble with either must not stop a run between two writes to a forge."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            while (written := super().write(data)) is None:  # A pipe that someone made non-blocking is full.
                time.sleep(0.01)
            return written
        except BrokenPipeError:  # The reader has left, as `head` does, and wants no more.
            pass
        except OSError as error:
            self.failure = error
        return len(data)


def _guarded(name: str) -> _Output | None:
    """Put an `_Output` beneath `sys.stdout` or `sys.stderr`."""
    if not (stream := getattr(sys, name)) or stream.isatty():
        return None
    output = _Output(stream.fileno(), "w", closefd=False)
    buffer = io.BufferedWriter(output)
    setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True))
    return output


def run() -> int:
    """The process's entry point."""
    # Collecting garbage among imports, and at exit, would be a fifth of a short run. Hence `freeze` too.
    if sys.argv[1:2] != ["serve"]:
        gc.set_threshold(200_000)
    if sys.stdin is None:  # Reading a closed input must fail, and never look like an empty report.
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY))
    outputs = {"output": _guarded("stdout"), "error": _guarded("stderr")}
    code = main()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    for name, output in outputs.items():
        if output and output.failure:
            code = code or InputError.exit_code
            said = f"Standard {name} is cut short, which did not stop the command: {output.failure}."
            # It goes to the other stream, unless that one holds a JSON document.
            click.echo(f"error: {said}", err=name == "output" or "--json" in sys.argv)
    gc.freeze()
    return code
