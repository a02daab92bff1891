"""`forgeonce review`."""

from typing import Any, get_args

import click

from forgeonce.cli.common import (
    allow_http_option,
    fact_option,
    forge_option,
    json_option,
    pr_option,
    print_json,
    print_warnings,
    show_progress,
)
from forgeonce.cli.findings import report_options
from forgeonce.cli.outputs import output_option, refuse_overwriting
from forgeonce.errors import ForgeonceError, InputError
from forgeonce.model import FailOn, Filter, level_of
from forgeonce.reports import read_reports
from forgeonce.review.entry_point import publish_review
from forgeonce.review.exports import exporting
from forgeonce.review.receipt import Counted, Receipt
from forgeonce.review.settings import DEFAULTS
from forgeonce.text import counted, printable

_NOTE_BYTES = 16 * 2**20
_PLAIN_ACTIONS = {"add_note": "mark as closed", "remove_note": "mark as open"}
"""The receipt's word for these writes would be taken for `--note`."""


@click.command("review", context_settings={"show_default": True})
@report_options
@click.option("--run", is_flag=True, help="Run the linters of the target branch's .forgeonce.yaml.")
@pr_option
@forge_option
@click.option(
    "--sha", metavar="COMMIT", help="The commit that was judged: by default the CI job's, else HEAD."
)
@click.option(
    "--filter",
    type=click.Choice(get_args(Filter)),
    help="Which findings count: those that the base did not have, on added lines, near them, in changed "
    "files, or all.  [default: new; added for a saved report without a baseline]",
)
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    metavar="[SOURCE=]REPORT",
    help="The merge base's report, to tell which findings are new. May be repeated.",
)
@click.option(
    "--fail-on",
    type=click.Choice(get_args(FailOn)),
    default=DEFAULTS.fail_on,
    help="Exit 1 on a finding this severe.",
)
@click.option(
    "--max-threads",
    metavar="N",
    default=DEFAULTS.max_threads,
    help="The most threads; the rest go in the summary.",
)
@click.option(
    "--channel", metavar="NAME", default=DEFAULTS.channel, help="Jobs that publish apart take one each."
)
@click.option("--note", metavar="FILE", help="Markdown to put in the summary; - is standard input.")
@click.option("--merge", is_flag=True, help="Approve and merge if the policy decides APPROVE.")
@click.option(
    "--policy-from", metavar="OWNER/REPO:PATH@REF", help="An organisation's policy, applied as well."
)
@fact_option
@click.option("--record", metavar="FILE", help="Write the DecisionRecord here.")
@output_option
@click.option(
    "--former-bot", "former_bots", metavar="USER", multiple=True, help="An earlier account of the bot's."
)
@click.option("--dry-run", is_flag=True, help="Print each planned write and send none.")
@allow_http_option
@json_option
def command(
    reports: tuple[str, ...],
    commands: tuple[str, ...],
    baselines: tuple[str, ...],
    format: str | None,
    patterns: tuple[str, ...],
    root: str | None,
    note: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Publish findings on a merge request: one thread each, and one summary.

    Rerunning is always safe. The token comes from FORGEONCE_TOKEN, else GITLAB_TOKEN, GITHUB_TOKEN or
    GITEA_TOKEN.

    \b
    In CI:      forgeonce review --run
    A report:   forgeonce review ruff.sarif
    Anywhere:   forgeonce review --pr URL --exec 'mypy=mypy .'
    """
    show_progress()
    if note == "-" and any(report.rpartition("=")[2] == "-" for report in (*reports, *baselines)):
        raise InputError("usage", "Standard input can be a report or the note, not both.")
    refuse_overwriting(options["outputs"], (*reports, *baselines))
    with exporting(options["outputs"], on_success=False):
        text = None if note is None else _read_note(note)
        read = read_reports(
            reports,
            commands=commands,
            baselines=baselines,
            format=format,
            patterns=patterns,
            root=root,
            keep_going=True,
        )
    try:
        receipt = publish_review(read, note=text, **options)
    except ForgeonceError as error:
        if error.receipt:
            print_warnings(error.receipt.warnings)
            if not as_json:
                _print_findings_and_writes(error.receipt)
        raise
    print_warnings(receipt.warnings)
    if as_json:
        print_json(receipt)
    else:
        _print_findings_and_writes(receipt)
        click.echo("\n".join(_upshot(receipt, options["dry_run"])))
    return int(receipt.gate_failed)


def _read_note(name: str) -> str:
    try:
        with click.open_file(name, "rb") as file:
            data: bytes = file.read(_NOTE_BYTES + 1)
        if len(data) > _NOTE_BYTES:
            raise InputError("bad_note", f"The note {name} is over {_NOTE_BYTES >> 20} MiB.")
        return click.unstyle(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError("bad_note", f"Cannot read the note {name}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError("bad_note", f"The note {name} is not UTF-8 text. Save it as UTF-8.") from None


def _print_findings_and_writes(receipt: Receipt) -> None:
    """The findings that fail the gate come last, where a reader of the log looks first."""
    for title, fails in (("Findings:", False), ("Findings that fail the gate:", True)):
        if lines := [_finding_line(found) for found in receipt.findings if found.fails_gate is fails]:
            click.echo("\n".join([title, *lines]))
    for operation in receipt.operations:
        subject = "" if operation.subject == "summary" else _inert(operation.subject)
        action = _PLAIN_ACTIONS.get(operation.action, operation.action.replace("_", " "))
        click.echo(f"{operation.outcome:9} {action}: {subject}".rstrip(": "))


def _finding_line(found: Counted) -> str:
    place = ":".join(str(part) for part in (found.path, found.line) if part) if found.path else "(no file)"
    rule = f"{found.source}/{found.rule}" if found.rule else found.source
    message = found.message.partition("\n")[0]
    return _inert(f"- {place}: {level_of(found.severity)}: {message} [{rule}]")


def _inert(line: str) -> str:
    """One line, which neither a terminal nor a CI runner takes for a command."""
    return printable(line).replace("##[", "## [")


def _upshot(receipt: Receipt, dry_run: bool) -> list[str]:
    lines = [
        f"Comment {r.repaired_forge_id} duplicated {r.canonical_forge_id}: repaired." for r in receipt.repairs
    ]
    writes = len(receipt.operations)
    count = counted(writes, "write")
    if totals := receipt.totals:
        lines.append(
            f"Findings: {totals.posted} in threads, {totals.overflowing + totals.listed} only in the "
            f"summary, {totals.filtered} filtered out."
        )
    if receipt.refusal:
        lines.append(f"Refused ({receipt.refusal}):")
    lines += [f"  {reason}" if receipt.refusal else reason for reason in receipt.reasons]
    if receipt.refusal == "sha_moved" and not writes:
        lines.append("  Nothing was written. Only a run on the head publishes.")
    if dry_run:
        lines.append(f"Dry run: {count} planned, none sent. Decision: {receipt.decision}.")
    elif receipt.verified:
        lines.append(f"Verified after {count}. Decision: {receipt.decision}.")
    if receipt.merged:
        lines.append(f"Merged as {receipt.merge_commit[:12]}." if receipt.merge_commit else "Merged.")
    if receipt.gate_failed:
        lines.append("The gate failed.")
    return lines or ["Nothing was published."]
