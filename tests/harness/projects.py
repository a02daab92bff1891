"""A real git repository on a feature branch, for tests that lint both sides of a change."""

import sys

import forgeonce
from harness.simulator import git

RUFF = f"ruff={sys.executable} -m ruff check --output-format concise"
USED = "import os\nimport sys\n\n\ndef home():\n    return os.sep\n"
"""It has one old finding, on `sys`."""
UNUSED = USED.replace("os.sep", "'/'")
"""With a new finding on line 1, which the change does not touch."""


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).unlink() if text is None else (folder / path).write_text(text)


def commit(folder, files):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Change")


def project(folder, base):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder, {"ruff.toml": 'lint.select = ["F"]\n', **base})
    git(folder, "checkout", "--quiet", "-b", "feature")
    return folder


def new(*commands, **options):
    """The places of the new findings, where the base could be linted."""
    checked = forgeonce.check(commands or [RUFF], **options)
    assert checked.warnings == (), checked.warnings
    return [(finding.path, finding.line) for finding in checked.findings]
