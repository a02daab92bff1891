"""From a cold runner to a verified review: the action's installation, then a first run of 50 findings.

Each attempt has a new folder, no cache and no bytecode. The wheels come from this machine's package index,
so its distance is part of the figure. The forges take 100 ms a request. Medians of three.
"""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ci_job import merge_request
from harness.jobs import PROJECT
from harness.reviewing import lint
from harness.tools import program
from measure import measure, row, table
from peers import forgeonce, run_job
from review import LATENCY, files

RULES = """
version: 1
rules:
  - name: small
    paths: [counts.yaml]
    obligation: bounded
    require: new < 10
"""


@dataclass(frozen=True, order=True)
class Timed:
    whole: float
    installing: float


def cold_job(kind, tools_folder, policy):
    """Of this machine's programs, the job sees git and those in `tools_folder`."""
    with merge_request(kind, files(()) | policy, files(range(50))) as staged:
        programs = staged.folder / "bin"
        programs.mkdir()
        (programs / "git").symlink_to(shutil.which("git"))
        machine = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        machine |= {"PATH": f"{programs}{os.pathsep}{tools_folder or programs}"}
        machine |= {"PIP_NO_CACHE_DIR": "1", "UV_NO_CACHE": "1"}
        folder = staged.folder / "forgeonce"
        staged.start_job()  # A job installs in its checkout.
        install = [Path(sys.executable).resolve(), "-I", PROJECT / "install.py", folder]
        installing = measure(install, env=machine, cwd=staged.checkout)

        def installed(staged):
            command, env, stdin = forgeonce(staged)
            return (
                [folder / "bin" / "forgeonce", *command[1:]],
                machine | env | {"PATH": machine["PATH"]},
                stdin,
            )

        staged.front.latency = LATENCY
        reviewing = run_job(staged, installed, lint(staged.case.files))
        assert "Verified after" in reviewing.output and len(staged.case.threads()) == 50
        return Timed(installing.seconds + reviewing.seconds, installing.seconds)


def main():
    table("Whole job", "Installer", "Policy", "Installing", "Reviewing", "In all")
    for kind in ("gitlab", "github"):
        for installer, folder in (("uv", program("uv").parent), ("pip", None)):
            for title, policy in (("none", {}), ("rules, so the extra is added", {".forgeonce.yaml": RULES})):
                job = sorted(cold_job(kind, folder, policy) for _ in range(3))[1]
                times = job.installing, job.whole - job.installing, job.whole
                row(kind, installer, title, *(f"{seconds:.2f} s" for seconds in times))


if __name__ == "__main__":
    main()
