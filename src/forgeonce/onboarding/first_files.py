"""The files that set a repository up, and what is left for a person to do. No file is ever changed."""

import math
import os
import re
from pathlib import Path

import yaml
from msgspec import Struct

from forgeonce.ci.job_files import Remote, WantedJob
from forgeonce.config.local_files import reports_in
from forgeonce.errors import InputError
from forgeonce.git import Checkout, find_checkout, text_rows_in
from forgeonce.onboarding import known_linters, reviewdog
from forgeonce.onboarding.ci_job import WRITERS, existing_job, forge_of
from forgeonce.policy.load import POLICY_PATH, Origin

_HEADER = "# The linters that `forgeonce check` and `forgeonce review --run` run.\n"
_EXAMPLE = """\
# To mute findings or lower their severity, add `ignore` or `severity`, as in:
#   ruff:
#     run: ruff check --no-fix --output-format sarif
#     paths: ["**/*.py"]
#     ignore: {paths: ["vendor/**"], rules: ["COM*"]}
#     severity: {"E5*": info}
"""
_PLAIN_WORD = re.compile(r"[\w.:/@+-]*[\w/]")
"""What can be put in a CI file with no fear of how YAML, a shell or an expression reads it."""


class _Dumper(yaml.SafeDumper):
    """Indents lists, as yamllint and Prettier want."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


class Setup(Struct, kw_only=True):
    forge: str | None
    linters: list[str] = []
    new_files: dict[str, str] = {}
    """Their contents, by path from the repository's root."""
    kept: list[str] = []
    """The files that were there already."""
    warnings: list[str] = []
    next_steps: list[str] = []


def initialise(
    folder: Path, *, forge: str | None, action: str | None, policy_from: str | None, dry_run: bool
) -> Setup:
    for flag, text in (("action", action), ("policy-from", policy_from)):
        if text is not None and not _PLAIN_WORD.fullmatch(text):
            raise InputError("usage", f"--{flag} may hold only letters, digits and . _ - + : / @.")
    if policy_from:
        Origin.parse(policy_from)
    checkout = find_checkout(folder)
    if checkout is None or checkout.problem:
        cause = f" ({checkout.problem})" if checkout else ""
        raise InputError("no_checkout", f"Run this in a git repository{cause}.")
    root, remote = checkout.root, _remote(checkout)
    listing = checkout.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = text_rows_in(listing)
    setup = Setup(forge=forge or forge_of(root, remote))
    commands = _add_settings(setup, root, files)

    if setup.forge is None:
        setup.next_steps.append("For a CI job, run this again with --forge: nothing here tells the forge.")
    elif setup.forge not in WRITERS:
        setup.next_steps.append(f"Add a CI job that runs `forgeonce review --run --forge {setup.forge}`.")
    elif found := existing_job(root, WRITERS[setup.forge]):
        setup.kept.append(found)
        setup.next_steps.append(f"See that the job in {found} asks for the linters: `--run`, or `run: true`.")
    else:
        needs = known_linters.needs_of(commands.values(), files)
        wanted = WantedJob(root=root, remote=remote, needs=needs, action=action, policy_from=policy_from)
        job = WRITERS[setup.forge].job_file(wanted)
        if os.path.lexists(root / job.path) or not (root / job.path).resolve().is_relative_to(root.resolve()):
            raise InputError(
                "usage", f"{job.path} is taken, or lies outside the repository. Nothing was written."
            )
        setup.new_files[job.path] = job.text
        if unknown := [name for name, command in commands.items() if not known_linters.installable(command)]:
            setup.next_steps.append(f"In {job.path}, add a step that installs: {', '.join(unknown)}.")
        if policy_from:
            setup.next_steps.append(f"In {job.path}, also install the linters that {policy_from} runs.")
        setup.next_steps += job.next_steps
    if setup.new_files:
        setup.next_steps.append("Commit and merge. Reviews run the linters that the target branch lists.")
    if not dry_run:
        _write(root, setup.new_files)
    return setup


def _remote(checkout: Checkout) -> Remote | None:
    names = checkout.run("remote").decode(errors="replace").split()
    name = "origin" if "origin" in names or not names else names[0]
    return Remote.parse(checkout.run("remote", "get-url", "--", name).decode(errors="replace"))


def _add_settings(setup: Setup, root: Path, files: list[str]) -> dict[str, str]:
    """Keep the settings file or make one. Returns its commands by source."""
    if os.path.lexists(root / POLICY_PATH):
        setup.kept.append(POLICY_PATH)
        data = (root / POLICY_PATH).read_bytes()
    else:
        reports = _from_reviewdog(setup, root) or known_linters.choose(root, files)
        listed = yaml.dump(
            {"reports": reports}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf
        )
        setup.new_files[POLICY_PATH] = text = _HEADER + _EXAMPLE + listed
        data = text.encode()
    commands = {name: report.run for name, report in reports_in(POLICY_PATH, data).items() if report.run}
    setup.linters = list(commands)
    first = "Try the linters: `forgeonce check`." if commands else f"Add your linters to {POLICY_PATH}."
    setup.next_steps.insert(0, first)
    return commands


def _from_reviewdog(setup: Setup, root: Path) -> dict[str, dict[str, object]]:
    name = next((name for name in reviewdog.FILE_NAMES if (root / name).is_file()), None)
    if name is None:
        return {}
    result = reviewdog.converted(name, (root / name).read_bytes())
    setup.warnings += result.warnings
    if result.reports:
        setup.next_steps.append(f"Remove {name}, which was converted, and the job that runs reviewdog.")
    return result.reports


def _write(root: Path, files: dict[str, str]) -> None:
    for path in files:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        with (root / path).open("x", encoding="utf-8") as file:
            file.write(text)
