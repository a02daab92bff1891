"""Programs from conda-forge, installed on first use into the checkout's `.tools` folder."""

import asyncio
import shutil
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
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
        try:
            asyncio.run(_install(spec, prefix))
        except Exception as error:  # Rattler's errors share no narrower base.
            return str(error) or type(error).__name__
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
