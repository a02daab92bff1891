"""Replies of the real GitHub that PyGithub recorded for its tests, read from its source archive."""

import ast
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from filelock import FileLock

from harness.tools import TOOLS

VERSION = "2.8.1"
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


@dataclass(frozen=True)
class Recording:
    source: str
    method: str
    path: str
    status: int
    headers: dict
    body: bytes

    @property
    def year(self):
        return parsedate_to_datetime(self.headers["date"]).year if "date" in self.headers else 0


def _archive():
    """Fetched on first use into the checkout's `.tools` folder. Skips the test if it cannot be had."""
    archive = TOOLS / f"pygithub-{VERSION}.tar.gz"
    TOOLS.mkdir(exist_ok=True)
    with FileLock(f"{archive}.lock"), tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
        if not archive.exists():
            wanted = ["--no-deps", "--no-binary=PyGithub", f"--dest={scratch}", f"PyGithub=={VERSION}"]
            command = [sys.executable, "-m", "pip", "download", "--quiet", *wanted]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                pytest.skip(f"PyGithub {VERSION} could not be fetched with pip: {done.stderr.strip()}")
            Path(scratch, archive.name).rename(archive)
    return archive


def _exchanges(source, text):
    """Each is ten lines: scheme, method, host, port, target, headers, body, status, headers, body."""
    lines = text.split("\n")
    for at, line in enumerate(lines[:-9]):
        if line in ("http", "https") and lines[at + 1] in _METHODS:
            _, method, _, _, target, _, _, status, headers, body = lines[at : at + 10]
            path = urlsplit(target).path.removeprefix("/api/v3")
            named = {name.lower(): value for name, value in ast.literal_eval(headers)}
            yield Recording(source, method, path, int(status), named, body.encode())


@cache
def recordings():
    with tarfile.open(_archive(), "r|gz") as files:
        return [
            recording
            for member in files
            if "/tests/ReplayData/" in member.name and member.name.endswith(".txt")
            for recording in _exchanges(Path(member.name).stem, files.extractfile(member).read().decode())
        ]
