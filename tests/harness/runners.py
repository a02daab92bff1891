"""Real CI runners, act and gitlab-ci-local, on the host's shell and against a test world.

Each gets an empty home and the working tree's forgeonce. Only pip reaches beyond loopback, as it is set up.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from harness import npm
from harness.jobs import PROJECT
from harness.simulator import git
from harness.tools import program

GITLAB_CI_LOCAL = "4.75.1"
_FOR_PIP = re.compile(r"PIP_|SSL_CERT_|.*_CA_BUNDLE$|(?i:(https?|all|no)_proxy$)")

# GitHub's own actions cannot be fetched, so shell steps stand in. act itself does a plain checkout.
_STAND_INS = {
    "actions/checkout@v5": 'git clone -q "$ORIGIN" . && git checkout -q "${{ inputs.ref }}"',
    "actions/cache@v4": "true",
    "actions/upload-artifact@v4": 'mkdir "$STORE/${{ inputs.name }}" && cp "${{ inputs.path }}" "$_"',
    "actions/download-artifact@v5": 'cp -R "$STORE/${{ inputs.name }}" "${{ inputs.path }}"',
}


def commit(folder, files):
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        git(folder, "init", "--quiet", "--initial-branch=main")
    for path, text in files.items():
        (folder / path).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


def check_out(world, pull, folder):
    """A real clone of the head. A simulator, whose hashes are made up, is pushed the clone's commit."""
    if world.site.kind == "gitea":
        signed_in = f"http.extraHeader=Authorization: token {world.token()}"
        git(
            folder.parent, "-c", signed_in, "clone", "-qb", "feature", f"{world.site.url}/{pull.repo}", folder
        )
        return
    history = (pull.project if world.site.kind == "gitlab" else pull.target).store.history
    tree = history.trees[pull.head]
    sha = commit(folder, {path: entry.content.decode() for path, entry in tree.items()})
    history.trees[sha], history.parents[sha] = tree, [pull.head]
    pull.force_push(sha)
    git(folder, "checkout", "--quiet", "-B", "feature")
    git(folder, "remote", "add", "origin", f"{world.site.url}/{pull.repo}.git")


class Machine:
    """What a runner's host has: a home, a few programs, a clone of forgeonce, and the project's checkout."""

    def __init__(self, folder):
        self.folder, self.checkout, self.source = folder, folder / "project", folder / "forgeonce.git"
        self.bin, self.home = folder / "bin", folder / "home"
        for fresh in (self.bin, self.home, folder / "store"):
            fresh.mkdir()
        shutil.copytree(PROJECT / "src", self.source / "src", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(PROJECT / "requirements", self.source / "requirements")
        top = ("action.yml", "install.py", "pyproject.toml", "README.md", "LICENSE")
        commit(self.source, {name: (PROJECT / name).read_text() for name in top})
        (self.bin / "python3").symlink_to(Path(sys.executable).resolve())
        self.env = {
            **_pip_settings(),
            **{name: value for name, value in os.environ.items() if _FOR_PIP.match(name)},
            "HOME": str(self.home),
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
        }

    def _provide(self, name, path):
        if not (self.bin / name).exists():
            (self.bin / name).symlink_to(path)

    def _run(self, command, env=None):
        return subprocess.run(
            command,
            cwd=self.checkout,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def _act(self):
        """A copy of act that stays on loopback.

        To learn its own address, act points a UDP socket at 8.8.8.8, and no flag turns that off.
        """
        copy = self.bin / "act"
        if not copy.exists():
            copy.write_bytes(program("act").read_bytes().replace(b"8.8.8.8:80", b"127.0.0.1:"))
            copy.chmod(0o755)
            if sys.platform == "darwin":
                subprocess.run(["codesign", "--force", "--sign", "-", copy], check=True)
        return copy

    def _actions(self):
        """The folder of each action that a template uses."""
        folders = {"YOUR-ORG/forgeonce@main": self.source}
        inputs = {name: {"description": name} for name in ("ref", "name", "path", "key", "restore-keys")}
        for uses, script in _STAND_INS.items():
            folders[uses] = folder = self.folder / uses
            folder.mkdir(parents=True, exist_ok=True)
            runs = {"using": "composite", "steps": [{"shell": "bash", "run": script}]}
            (folder / "action.yml").write_text(yaml.safe_dump({"name": uses, "inputs": inputs, "runs": runs}))
        return folders

    def act(self, world, pull, workflow, name, event):
        """Run a workflow's text on the event of that name."""
        self._provide("pipx", program("pipx"))
        self._provide("sleep", shutil.which("true"))  # The action pauses before it runs a review again.
        url, gitea = world.site.url, world.site.kind == "gitea"
        # Gitea's fork of act takes an action's host from `uses`. This one cannot.
        (self.folder / "workflow.yml").write_text(workflow.replace("https://gitea.example.com/", ""))
        repository = {"full_name": pull.repo, "default_branch": "main"}
        (self.folder / "event.json").write_text(json.dumps({"repository": repository, **event}))
        variables = {
            "GITHUB_SERVER_URL": url,
            "GITHUB_API_URL": f"{url}/api/{'v1' if gitea else 'v3'}",
            "GITHUB_GRAPHQL_URL": f"{url}/api/graphql",
            "GITHUB_REPOSITORY": pull.repo,
            "ORIGIN": self.checkout,
            "STORE": self.folder / "store",
            "PIPX_BIN_DIR": self.bin,
            **({"GITEA_ACTIONS": "true"} if gitea else {}),
        }
        # Given no GITHUB_TOKEN, act would ask `gh` for the developer's.
        secrets = {"GITHUB_TOKEN": "unused", "FORGEONCE_TOKEN" if gitea else "GITHUB_TOKEN": world.token()}
        command = [
            self._act(),
            name,
            f"--workflows={self.folder / 'workflow.yml'}",
            f"--eventpath={self.folder / 'event.json'}",
            "--platform=ubuntu-latest=-self-hosted",
            "--container-daemon-socket=-",
            "--no-cache-server",
            "--action-offline-mode",
            f"--github-instance={url.removeprefix('http://')}",
            *(f"--local-repository={uses}={folder}" for uses, folder in self._actions().items()),
            *(f"--env={key}={value}" for key, value in variables.items()),
            *(f"--secret={key}={value}" for key, value in secrets.items()),
        ]
        offline = {"ACT_DISABLE_VERSION_CHECK": "1", "DOCKER_HOST": f"unix://{self.home}/no-docker"}
        return self._run(command, offline)

    def gitlab_ci_local(self, variables, *args):
        """Run the checkout's pipeline. A virtual environment stands for the job's image."""
        self._provide("rsync", program("rsync"))
        script = npm.package("gitlab-ci-local", GITLAB_CI_LOCAL) / "dist" / "index.js"
        image = self.folder / "image"
        if not image.exists():
            subprocess.run([sys.executable, "-m", "venv", image], check=True)
        variables = {**variables, "FORGEONCE_GIT_URL": f"file://localhost{self.source}@main"}
        command = [program("nodejs", "node"), script, *args, "--force-shell-executor", "--shell-isolation"]
        command += [f"--variable={key}={value}" for key, value in variables.items()]
        return self._run(command, {"PATH": f"{image / 'bin'}{os.pathsep}{self.env['PATH']}"})


def _pip_settings():
    """This machine's index and cache, as variables, since pip will not find them in an empty home."""

    def pip(*args):
        return subprocess.run([sys.executable, "-m", "pip", *args], capture_output=True, text=True).stdout

    settings = re.findall(r"^(?:global|install)\.([\w-]+)='(.*)'$", pip("config", "list"), re.M)
    variables = {f"PIP_{name.upper().replace('-', '_')}": text.replace("\\n", " ") for name, text in settings}
    cache = pip("cache", "dir").strip()
    return {**({"PIP_CACHE_DIR": cache} if cache else {}), **variables, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
