"""The CI job that `forgeonce init` writes: a forge's template, with this repository's linters in it.

The templates here are links to those in `templates/`, and a wheel holds their contents.
"""

import json
import re
import shlex
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from forgeonce.forges.registry import SPECS, kind_of_host

_PIPELINE, _INCLUDED = ".gitlab-ci.yml", ".gitlab/forgeonce.yml"
_WORKFLOWS = {
    "github": (".github/workflows",),
    # Only the first of these that exists is read, so making a new one would switch the others off.
    "gitea": (".forgejo/workflows", ".gitea/workflows", ".github/workflows"),
}
_SIGNS = {".forgejo/workflows": "gitea", ".gitea/workflows": "gitea", _PIPELINE: "gitlab"}
_REMOTE = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?P<port>(?(scheme)(?::\d+)?))[:/]"
    r"(?P<owner>[\w./-]+)/[^/]+/?"
)
_RUNS_A_REVIEW = re.compile(r"^[^#\n]*(?:forgeonce review|/forgeonce@)", re.M)


class Remote(Struct, frozen=True):
    """Where a repository is hosted. It holds no password, even if the URL does."""

    host: str
    site: str
    owner: str

    @classmethod
    def parse(cls, url: str) -> "Remote | None":
        found = _REMOTE.fullmatch(url.strip())
        if not found or url.startswith("."):
            return None
        host, on_the_web = found["host"].lower(), found["scheme"] in ("http", "https")
        site = f"{found['scheme']}://{host}{found['port']}" if on_the_web else f"https://{host}"
        return cls(host, site, found["owner"].strip("/"))


class Needs(Struct, frozen=True, kw_only=True):
    """What a job must have before it can run the linters."""

    pip: Sequence[str] = ()
    apt: Sequence[str] = ()
    """Toolchains that a hosted runner has, and the Python image lacks."""
    commands: Sequence[str] = ()


class JobFile(Struct, frozen=True):
    path: str
    text: str
    next_steps: Sequence[str]


def forge_of(root: Path, remote: Remote | None) -> str | None:
    """By a well-known host, else by CI files that only one forge reads, else by the host's name."""
    host = remote.host if remote else ""
    guesses = [
        kind_of_host(host),
        *(kind for path, kind in _SIGNS.items() if (root / path).exists()),
        *(spec.kind for spec in SPECS if any(name in host for name in (spec.kind, *spec.aliases))),
        "github" if (root / ".github/workflows").exists() else None,
    ]
    return next(filter(None, guesses), None)


def existing_job(root: Path, kind: str) -> str | None:
    """The CI file that runs a review already."""
    workflows = [
        path for folder in _WORKFLOWS.get(kind, ()) for path in sorted(root.glob(f"{folder}/*.y*ml"))
    ]
    for path in workflows if kind in _WORKFLOWS else (root / _PIPELINE, root / _INCLUDED):
        if path.is_file() and _RUNS_A_REVIEW.search(path.read_text("utf-8", "replace")):
            return path.relative_to(root).as_posix()
    return None


def job_file(
    root: Path, kind: str, remote: Remote | None, needs: Needs, *, action: str | None, policy_from: str | None
) -> JobFile:
    if kind not in _WORKFLOWS:
        return _pipeline(root, needs, policy_from)
    usual = f".{kind}/workflows"
    folder = next((folder for folder in _WORKFLOWS[kind] if (root / folder).is_dir()), usual)
    text, steps = _template(f"{kind}.yml"), []
    if not action:
        owner = remote.owner if remote else "YOUR-ORG"
        site = "" if kind == "github" else f"{remote.site if remote else 'https://gitea.example.com'}/"
        action = f"{site}{owner}/forgeonce@main"
        steps.append(f"The job uses {action}. Put a clone of forgeonce there, or edit that line.")
    if kind == "gitea":
        steps.append("Keep the bot's token in the secret FORGEONCE_TOKEN.")
        tools = ", ".join(["pipx", *needs.apt])
        steps.append(f"Check that the runner's image has {tools} and Python 3.11 or later.")
    installs = [*(f"pipx install {package}" for package in needs.pip), *needs.commands]
    arguments = [f"args: {json.dumps(f'--policy-from={policy_from}')}"] if policy_from else []
    text = _replace(text, "- run: pipx install", [f"- run: {command}" for command in installs])
    text = _replace(text, r"- uses: \S*/forgeonce@", [f"- uses: {action}"])
    text = _replace(text, "exec:", ["run: true", *arguments])
    return JobFile(f"{folder}/forgeonce.yml", text, steps)


def _pipeline(root: Path, needs: Needs, policy_from: str | None) -> JobFile:
    text = _template("gitlab-ci.yml")
    steps = [
        "Set the CI/CD variable FORGEONCE_TOKEN to the bot's token, masked and not protected.",
        "Set FORGEONCE_GIT_URL to your clone of forgeonce, as https://HOST/GROUP/forgeonce.git@REF.",
    ]
    toolchains = [f"apt-get update -qq && apt-get install -yqq {' '.join(needs.apt)}"] if needs.apt else []
    installs = "".join(f"    - {command}\n" for command in (*toolchains, *needs.commands))
    from_pip = [f"- pip install --quiet {' '.join(needs.pip)}"] if needs.pip else []
    text = _replace(text, "- pip install", from_pip)
    text = text.replace("  script:\n", f"{installs}  script:\n")
    arguments = ["--run", *([shlex.quote(f"--policy-from={policy_from}")] if policy_from else [])]
    text = _replace(text, "- forgeonce review", [f"- forgeonce review {' '.join(arguments)} || exit $?"])
    text = _replace(text, "artifacts:", [])  # A whole report would need every linter, whatever its `paths`.
    if (root / _PIPELINE).exists():
        return JobFile(
            _INCLUDED, text, [f"Add `- local: {_INCLUDED}` under `include:` in {_PIPELINE}.", *steps]
        )
    # As the only job, it has to start the pipeline.
    return JobFile(_PIPELINE, _replace(text, r"(?:# A \.post job|stage:)", []), steps)


def _template(name: str) -> str:
    """Without its opening comment, which says where to copy it."""
    return re.sub(r"\A(?:#.*\n)+", "", (files(__name__) / name).read_text("utf-8"))


def _replace(text: str, start: str, lines: Sequence[str]) -> str:
    """Put `lines` in place of each line that starts with this pattern, at its indentation."""
    return re.sub(rf"(?m)^( *){start}.*\n", lambda old: "".join(f"{old[1]}{line}\n" for line in lines), text)
