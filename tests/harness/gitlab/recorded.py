"""Real replies from GitLab, as recorded by the tests of packit's ogr.

Its source distribution is fetched on first use into the checkout's `.tools` folder, and read in place.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

from forgeonce.transport.outcomes import Reply
from harness.tools import TOOLS

VERSION = "0.61.1"
SHA256 = "80a9354e3f056144b5cf1f11e70618da44bd034a48eaefd27636d320a1cee284"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@cache
def recordings():
    """Each reply's `request` is the method and the path below /api/v4/, without the query.

    Skips the test if the package cannot be had.
    """
    found = []
    with tarfile.open(_archive(), "r|gz") as files:
        for member in files:
            if member.isfile() and "/integration/gitlab/" in member.name and member.name.endswith(".yaml"):
                found += _read(yaml.load(files.extractfile(member).read(), _LOADER))
    return found


def _read(cassette):
    for method, addresses in cassette.get("requests.sessions", {}).get("send", {}).items():
        for address, exchanges in addresses.items():
            request = f"{method} {address.partition('/api/v4/')[2].partition('?')[0]}"
            for output in (exchange["output"] for exchange in exchanges):
                headers = {name.lower(): value for name, value in output["headers"].items()}
                yield Reply(output["status_code"], headers, json.dumps(output["_content"]).encode(), request)


def _archive():
    archive = TOOLS / "pypi" / f"ogr-{VERSION}.tar.gz"
    archive.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{archive}.lock"), tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        if not archive.exists():
            Path(scratch, "wanted.txt").write_text(f"ogr=={VERSION} --hash=sha256:{SHA256}\n")
            pip = [
                sys.executable,
                "-m",
                "pip",
                "download",
                "--no-deps",
                "--no-binary=ogr",
                "-r",
                "wanted.txt",
            ]
            done = subprocess.run(pip, cwd=scratch, capture_output=True, text=True)
            if done.returncode:
                pytest.skip(f"ogr {VERSION} could not be fetched with pip: {done.stderr.strip()}")
            Path(scratch, archive.name).rename(archive)
    return archive
