"""What the benchmarks share: timing a command, and printing a table."""

import compileall
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import forgeonce

FORGEONCE = [str(Path(sys.executable).with_name("forgeonce"))]

# An installed package has its bytecode, and an editable one may not.
compileall.compile_dir(Path(forgeonce.__file__).parent, quiet=1)

# A child starts with its parent's peak memory on record, so a small process stands between.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - started
with open(sys.argv[1], "w") as figures:
    print(seconds, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=figures)
"""


@dataclass(frozen=True, order=True)
class Measured:
    seconds: float
    megabytes: float
    """The peak of the largest single process."""
    output: str


def measure(command, *, env=None, cwd=None, stdin=None, exit_codes=(0,)):
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(
            launch, env=env, cwd=cwd, input=stdin, capture_output=True, text=True, timeout=900
        )
        seconds, peak, code = figures.read().split()
    if int(code) not in exit_codes:
        sys.exit(f"{command} exited with {code}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return Measured(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6, done.stdout)


def table(*header):
    print()
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
