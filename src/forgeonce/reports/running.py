"""Runs linters, and judges their output by their exit status."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from forgeonce.model import Finding
from forgeonce.reports import formats, terminal
from forgeonce.reports.parsed import (
    MAX_BYTES,
    Failed,
    Refused,
    Run,
    TooLarge,
    Unread,
    Unrecognised,
    collect,
    excerpt,
)
from forgeonce.secrets import without_credentials

# 124 is from `timeout`, 126 and 127 from a shell that could not start the tool, the rest are signals.
_DEATHS = {124, *range(126, 160)}
_PLACE = re.compile(r"(?<![\w-])[\w-]++\.[A-Za-z]\w*+:\d++:\d++(?!: note: )")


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
        runs = _read(stdout, stderr, format, patterns)
    except Refused as refusal:
        if output.status:
            raise _crash(output, f", and its output {str(refusal).rstrip('.')}") from None
        raise
    if output.status and not any(run.findings for run in runs):
        raise _crash(output, " and printed no finding in a known format")
    return runs


def _read(stdout: bytes, stderr: bytes, format: str | None, patterns: Sequence[str]) -> list[Run]:
    kind = format or formats.detect(stdout)
    report = stdout
    if kind in ("text", "github", "efm") or not stdout.strip():  # Compilers report on standard error.
        report = b"\n".join(part for part in (stdout, stderr) if part)
    elif kind in ("diff", "rustfmt"):
        terminal.check_formatted_all(terminal.plain(stderr))
    try:
        return formats.parse(report, format or formats.detect(report), patterns)
    except Unrecognised:
        return [_unrecognised(terminal.plain(stdout), terminal.plain(stderr))]


def _unrecognised(text: str, errors: str) -> Run:
    """Many linters exit with 0 on warnings, so output that points into files is not taken for clean."""
    paths = text.strip().split("\n")
    if all(map(os.path.isfile, paths)):  # As from `gofmt -l`.
        return Run(
            collect(Finding("", None, path, None, None, "The tool lists this file.") for path in paths)
        )
    for stream in (text, errors):
        if place := _PLACE.search(stream):
            raise Unread(place[0], stream)
    said = excerpt(text)
    return Run([], warnings=(f"the command succeeded, and printed no finding: {said}",) if said else ())


class _Crashed(Refused):
    code = Failed.code


def _crash(output: Output, how: str) -> Refused:
    ending = f"was killed by signal {-output.status}" if output.status < 0 else f"exited with {output.status}"
    said = excerpt(terminal.plain(output.stderr.strip() or output.stdout))
    if not said:
        return _Crashed(f"{ending}{how}. It printed nothing.")
    return _Crashed(f"{ending}{how}." if said[:60] in how else f"{ending}{how}. It said: {said}")
