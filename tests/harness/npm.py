"""Pinned npm packages, unpacked on first use into the checkout's `.tools` folder."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from harness.tools import TOOLS, program


def package(name: str, version: str) -> Path:
    """The folder with one package's own files. Nothing of it is run, and no dependency is fetched.

    Skips the test if the package cannot be had.
    """
    folder = TOOLS / "npm" / f"{name.lstrip('@').replace('/', '-')}-{version}"
    if not folder.exists() and (problem := _fetch(f"{name}@{version}", folder)):
        pytest.skip(f"{name}@{version} could not be fetched with npm: {problem}")
    return folder


@cache
def _fetch(spec, folder):
    """None once the folder is there, else the cause. A process tries once."""
    npm = Path(shutil.which("npm") or program("nodejs", "npm"))
    env = {**os.environ, "PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}"}  # npm looks for node.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if folder.exists():
            return None
        command = [npm, "pack", "--ignore-scripts", "--loglevel=error", spec]
        done = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
        if done.returncode:
            return done.stderr.strip() or f"exit status {done.returncode}"
        (archive,) = Path(scratch).glob("*.tgz")
        with tarfile.open(archive, "r|gz") as files:
            for member in files:
                # Dereferenced copies of API descriptions run to hundreds of megabytes.
                if member.isfile() and ".." not in member.name and not member.name.endswith(".deref.json"):
                    target = Path(scratch, "unpacked", *Path(member.name).parts[1:])
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(files.extractfile(member).read())
        Path(scratch, "unpacked").rename(folder)
    return None
