"""Programs from conda-forge, installed on first use into the checkout's `.tools` folder.

Everything that the tests download goes into that folder. A fast run has none, so there any use of a download
is an error, whether or not this machine has it already.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock


class _NoTools:
    """Stands for the folder in a fast run."""

    def __truediv__(self, name):
        pytest.fail(f"A fast run uses no download, such as {name}. List this test in tests/conftest.py.")


FAST = bool(os.environ.get("TESTS_ARE_FAST"))  # Set by `pytest --fast`, for its child processes too.
TOOLS = _NoTools() if FAST else Path(__file__).resolve().parents[2] / ".tools"
VERSIONS = {"act": "0.2.*", "gitea": "1.25.*", "nodejs": "22.*"}


def program(package: str, executable: str | None = None) -> Path:
    """The path of one of a package's programs. Skips the test if the package cannot be had."""
    if problem := _ensure(package):
        pytest.skip(f"{package} could not be installed from conda-forge: {problem}")
    return TOOLS / package / "bin" / (executable or package)


@cache
def _ensure(package):
    """None once the package is installed, else the cause. A process tries once."""
    spec = f"{package} {VERSIONS.get(package, '*')}"
    prefix, receipt = TOOLS / package, TOOLS / f"{package}.installed"
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / f"{package}.lock"):
        if receipt.exists() and receipt.read_text() == spec:
            return None
        shutil.rmtree(prefix, ignore_errors=True)
        done = subprocess.run([sys.executable, "-P", __file__, spec, prefix], capture_output=True, text=True)
        if done.returncode:
            return done.stderr.strip()[-1000:] or f"exit status {done.returncode}"
        receipt.write_text(spec)
    return None


async def _install(spec, prefix):
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=TOOLS / "cache" / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=TOOLS / "cache" / "packages", show_progress=False)


if __name__ == "__main__":
    # A process that has used rattler can crash as Python shuts down. So the installation has a process of its
    # own, which skips the shutdown.
    asyncio.run(_install(*sys.argv[1:]))
    os._exit(0)
