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

# A child starts with its parent's peak memory on record, so a small process stands between. It also samples
# the whole tree, since Danger runs as two processes.
_LAUNCHER = """
import _thread, glob, os, sys, time

def resident(pid):
    children = " ".join(open(name).read() for name in glob.glob(f"/proc/{pid}/task/*/children")).split()
    own = int(open(f"/proc/{pid}/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return own + sum(map(resident, children))

def sample():
    while not time.sleep(0.05):
        try:
            peaks.append(resident(child))
        except OSError:
            pass

peaks, started = [], time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
_thread.start_new_thread(sample, ())
_, status, usage = os.wait4(child, 0)
seconds = time.perf_counter() - started
peaks.append(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
with open(sys.argv[1], "w") as figures:
    processor = usage.ru_utime + usage.ru_stime
    print(seconds, max(peaks), processor, os.waitstatus_to_exitcode(status), file=figures)
"""


@dataclass(frozen=True, order=True)
class Measured:
    seconds: float
    megabytes: float
    """Peak resident memory, child processes included."""
    output: str
    processor: float
    """Seconds of processor time, child processes included."""
    exit_code: int


def measure(command, *, env=None, cwd=None, stdin=None, exit_codes=(0,)):
    with tempfile.NamedTemporaryFile("r") as figures:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, figures.name, *map(str, command)]
        done = subprocess.run(
            launch, env=env, cwd=cwd, input=stdin, capture_output=True, text=True, timeout=900
        )
        seconds, peak, processor, code = figures.read().split()
    if int(code) not in exit_codes:
        sys.exit(f"{command} exited with {code}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return Measured(float(seconds), int(peak) / 1e6, done.stdout, float(processor), int(code))


def table(*header):
    print()
    row(*header)
    row(*["---"] * len(header))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
