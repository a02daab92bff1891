"""The workflow that `forgeonce init` writes, for GitHub Actions and for Gitea's."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from forgeonce.ci.job_files import JobFile, JobWriter, WantedJob, replace_lines, template

_GITHUB_FOLDER = ".github/workflows"
_GITEA_FOLDER = ".gitea/workflows"
_FORGEJO_FOLDER = ".forgejo/workflows"
_READ_BY_GITEA = (_FORGEJO_FOLDER, _GITEA_FOLDER, _GITHUB_FOLDER)
"""Only the first of these that exists is read, so making a new one would switch the others off."""


def _workflows_in(folders: Sequence[str], root: Path) -> list[Path]:
    return [path for folder in folders for path in sorted(root.glob(f"{folder}/*.y*ml"))]


def _for_github(wanted: WantedJob) -> JobFile:
    return _workflow(wanted, template("github.yml"), folder=_GITHUB_FOLDER, action_site="")


def _for_gitea(wanted: WantedJob) -> JobFile:
    folder = next((folder for folder in _READ_BY_GITEA if (wanted.root / folder).is_dir()), _GITEA_FOLDER)
    site = wanted.remote.site if wanted.remote else "https://gitea.example.com"
    workflow = _workflow(wanted, template("gitea.yml"), folder=folder, action_site=f"{site}/")
    tools = ", ".join(["pipx", *wanted.needs.apt])
    steps = [
        *workflow.next_steps,
        "Keep the bot's token in the secret FORGEONCE_TOKEN.",
        f"Check that the runner's image has {tools} and Python 3.11 or later.",
    ]
    return JobFile(workflow.path, workflow.text, steps)


def _workflow(wanted: WantedJob, text: str, *, folder: str, action_site: str) -> JobFile:
    """Unless the user names the action, it is taken to be in a repository of the same owner."""
    owner = wanted.remote.owner if wanted.remote else "YOUR-ORG"
    action = wanted.action or f"{action_site}{owner}/forgeonce@main"
    installs = [*(f"pipx install {package}" for package in wanted.needs.pip), *wanted.needs.commands]
    inputs = ["run: true"]
    if wanted.policy_from:
        inputs.append(f"args: {json.dumps(f'--policy-from={wanted.policy_from}')}")

    text = replace_lines(text, "- run: pipx install", [f"- run: {command}" for command in installs])
    text = replace_lines(text, r"- uses: \S*/forgeonce@", [f"- uses: {action}"])
    text = replace_lines(text, "exec:", inputs)
    advice = f"The job uses {action}. Put a clone of forgeonce there, or edit that line."
    return JobFile(f"{folder}/forgeonce.yml", text, [] if wanted.action else [advice])


FOR_GITHUB = JobWriter(
    hints=[_GITHUB_FOLDER], ci_files=partial(_workflows_in, [_GITHUB_FOLDER]), job_file=_for_github
)
FOR_GITEA = JobWriter(
    signs=[_FORGEJO_FOLDER, _GITEA_FOLDER],
    ci_files=partial(_workflows_in, _READ_BY_GITEA),
    job_file=_for_gitea,
)
