"""Runs linters, and judges their output by their exit status."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from forgeonce.reports import formats
from forgeonce.reports.parsed import MAX_BYTES, Failed, Refused, Run, TooLarge, Unrecognised, excerpt
from forgeonce.secrets import without_credentials

# 124 is from `timeout`, 126 and 127 from a shell that could not start the tool, the rest are signals.
_DEATHS = {124, *range(126, 160)}


class Output(Struct):
    status: int
    stdout: bytes
    stderr: bytes


def run_all(commands: Sequence[str]) -> list[Output]:
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(_run, commands))


def _run(command: str) -> Output:
    with tempfile.TemporaryFile() as stderr:
        with subprocess.Popen(
            command,
            shell=True,
            env=without_credentials(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
        ) as process:
            assert process.stdout
            stdout = process.stdout.read(MAX_BYTES + 1)
            if len(stdout) > MAX_BYTES:
                process.kill()
        stderr.seek(0)
        return Output(process.returncode, stdout, stderr.read(MAX_BYTES + 1))


def judge(output: Output, format: str | None, patterns: Sequence[str]) -> list[Run]:
    if len(output.stdout) + len(output.stderr) > MAX_BYTES:
        raise TooLarge(f"is larger than {MAX_BYTES >> 20} MiB.")
    if output.status < 0 or output.status in _DEATHS:
        raise _crash(output, "")
    stdout, stderr = formats.as_utf8(output.stdout), formats.as_utf8(output.stderr)
    try:
        # Compilers report on standard error. Beside a document or a diff, it holds only progress.
        kind = format or formats.detect(stdout)
        if kind in ("text", "github", "efm") or not stdout.strip():
            stdout = b"\n".join(part for part in (stdout, stderr) if part)
        runs = formats.parse(stdout, format or formats.detect(stdout), patterns)
    except Unrecognised:
        said = excerpt(output.stdout.decode(errors="replace"))
        runs = [Run([], warnings=(f"the command succeeded, and printed no finding: {said}",) if said else ())]
    except Refused as refusal:
        if output.status:
            raise _crash(output, f", and its output {str(refusal).rstrip('.')}") from None
        raise
    if output.status and not any(run.findings for run in runs):
        raise _crash(output, " and reported no finding")
    return runs


class _Crashed(Refused):
    code = Failed.code


def _crash(output: Output, how: str) -> Refused:
    ending = f"was killed by signal {-output.status}" if output.status < 0 else f"exited with {output.status}"
    said = excerpt((output.stderr.strip() or output.stdout).decode(errors="replace"))
    return _Crashed(f"{ending}{how}. {'It said: ' + said if said else 'It printed nothing.'}")
