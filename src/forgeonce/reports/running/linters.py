"""Runs linters, and judges what they printed and wrote by how they ended.

A status other than 0 must be explained by findings. A status of 0 with no findings is a clean run only if the
output speaks of no problem, and is in doubt if the command could have hidden a crash.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from msgspec import Struct

from forgeonce.forges.tokens import without_credentials
from forgeonce.reports import parsed
from forgeonce.reports.content import as_utf8, load
from forgeonce.reports.format_table import Reader, is_document
from forgeonce.reports.parsed import MAX_BYTES, SILENT, Failed, Parsed, Refused, Unrecognised, excerpt
from forgeonce.reports.running import report_files, steps, targets
from forgeonce.reports.running.report_files import OutputFile
from forgeonce.reports.running.shell import MARK, MARKED, Script, Step
from forgeonce.reports.text import located_lines, terminal, unread

_NODES_WARNINGS = re.compile(rb"^(?:\(node:\d++\) |\(Use `node |npm (?i:warn|notice) ).*+\n?", re.M)
_CLOCK_TICK = 0.011
"""Files are stamped by a coarse clock. After this many seconds, one from before the run is older than it."""


class Output(Struct):
    script: Script
    status: int
    stdout: bytes
    stderr: bytes
    files: list[OutputFile]
    changed: list[str]
    stdout_by_step: dict[int, bytes] = {}
    """What each pipeline printed, by the number of its last step. Empty unless several tools were marked."""
    stderr_by_step: dict[int, bytes] = {}


class _Crashed(Refused):
    code = Failed.code


def run_all(commands: Sequence[str]) -> list[Output]:
    time.sleep(_CLOCK_TICK)
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(_run, commands))


def _run(command: str) -> Output:
    with tempfile.TemporaryFile() as stderr, tempfile.NamedTemporaryFile() as journal:
        script = Script(command, journal.name)
        started_ns, sizes = os.fstat(journal.fileno()).st_ctime_ns, report_files.sizes(script)
        marked = script.pipelines() if _has_several_tools(script) and script.can_be_marked() else {}
        with subprocess.Popen(
            _for_the_shell(script.text),
            shell=True,
            env={**without_credentials(os.environ), MARKED: " ".join(map(str, marked))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
        ) as process:
            assert process.stdout
            stdout = process.stdout.read(MAX_BYTES + 1)
            if len(stdout) > MAX_BYTES:
                process.kill()
        script.note_endings(journal.read())
        stderr.seek(0)
        status = steps.status(script, process.returncode)
        files = report_files.output_files(script, started_ns, sizes)
        changed = report_files.changed_files(script, started_ns)
        errors = stderr.read(MAX_BYTES + 1)
        if not marked or len(stdout) + len(errors) > MAX_BYTES:
            return Output(script, status, stdout, errors, files, changed)
        printed, said = MARK.sub(b"", stdout), MARK.sub(b"", errors)
        return Output(script, status, printed, said, files, changed, _by_step(stdout), _by_step(errors))


def _for_the_shell(text: str) -> str | bytes:
    """A command from a settings file may hold letters that a bare locale cannot encode."""
    return text.encode(errors="surrogateescape") if sys.getfilesystemencoding() == "ascii" else text


def _has_several_tools(script: Script) -> bool:
    tools = set(steps.tools(script))
    return sum(not tools.isdisjoint(pipeline) for pipeline in script.pipelines().values()) > 1


def _by_step(stream: bytes) -> dict[int, bytes]:
    """Each mark holds the number of the step that printed the text before it."""
    parts, found = MARK.split(stream), dict[int, list[bytes]]()
    for text, number in zip(parts[::2], parts[1::2], strict=False):
        found.setdefault(int(number), []).append(text)
    return {number: b"".join(texts) for number, texts in found.items()}


def judge(output: Output, reader: Reader, is_tracked: Callable[[Path], bool]) -> list[Parsed]:
    """The one run that a command's printed text, its files and its exit status add up to."""
    parsed.check_size(len(output.stdout) + len(output.stderr))
    script, status = output.script, output.status
    run = _joined(_parts(output, reader, is_tracked))
    if status:
        run.warnings = ()  # They say that the command succeeded.
    limit = steps.line_limit(script)
    if limit is not None and output.stdout.count(b"\n") >= limit:
        run.refusal = _Crashed(f"was cut to {limit} lines by head or tail, so findings may be missing.")
    elif steps.is_death(status) or steps.lost_its_way(script):
        run.refusal = _crash(output)
    elif status and run.refusal:
        run.refusal = _crash(output, f", and its output {str(run.refusal).rstrip('.')}")
    elif status > 1 and run.findings and unread.trouble_beside_findings(terminal.plain(output.stderr)):
        run.refusal = _crash(output)
    elif status == 1 and steps.is_filtered(script) and not (output.stdout + output.stderr).strip():
        # The filter may have dropped findings, or the news of a crash.
        run.doubt = None if run.findings else SILENT
    elif status and not run.findings:
        run.refusal = _crash(output, " and printed no finding in a known format")
    elif not run.refusal:
        run.refusal = _lost_tool(output, reader) if status else None
        run.doubt = run.doubt or _doubt(output, run)
    return [run]


def _lost_tool(output: Output, reader: Reader) -> Refused | None:
    """A tool that never ran, or died, while another's findings explain the exit status."""
    tools = steps.tools(output.script)
    skipped = steps.skipped(output.script)
    if skipped and any(map(steps.failed, tools[: tools.index(skipped)])):
        return _Crashed(
            f"never ran {skipped.program}, because an earlier step failed. "
            "Give each tool its own --exec, or put ; between them."
        )
    wrote = {file.step for file in output.files if file.written and file.path.stat().st_size}
    # A later step prints what went to a variable, or to a file that only the shell can name.
    wrote.update(
        step for step in tools if step.program == "$()" or any("$" in r.target for r in step.redirects)
    )
    for number, pipeline in output.script.pipelines().items():
        failed = [step for step in pipeline if step in tools and steps.failed(step)]
        if failed and number in output.stdout_by_step and wrote.isdisjoint(pipeline):
            stdout, stderr = output.stdout_by_step[number], output.stderr_by_step.get(number, b"")
            if not _attempt(partial(_read, stdout, stderr, reader)).findings:
                said = excerpt(terminal.plain(stderr.strip() or stdout)) or "nothing."
                return _Crashed(f"ran {failed[0].program}, which failed with no finding. It said: {said}")
    return None


def _doubt(output: Output, run: Parsed) -> str | None:
    script = output.script
    if targets.has_unknown_files(script):
        return "took its files from another command, which may have listed only some, or none"
    if not (run.findings or run.conclusive or steps.vouches(script)):
        return SILENT
    if skipped := steps.skipped(script):
        return f"never ran {skipped.program}"
    if output.status and _has_several_tools(script) and not output.stdout_by_step:
        return "ran several tools, and the findings of one may hide the failure of another"
    return terminal.stopped_make(terminal.plain(output.stderr))


def _parts(output: Output, reader: Reader, is_tracked: Callable[[Path], bool]) -> list[Parsed]:
    """What was printed and what was written, less whatever only repeats another part."""
    stdout, stderr = as_utf8(output.stdout), as_utf8(output.stderr)
    printed = _attempt(partial(_read, stdout, stderr, reader))
    printed_a_report = bool(printed.findings) or is_document(stdout)
    one_tool = len(steps.tools(output.script)) == 1
    documents: dict[Step, Parsed] = {}
    others = []
    for file in output.files:
        was_printed = file.passed_on and printed_a_report
        if not file.written:
            if file.passed_on or not (printed_a_report or output.status):
                name = os.path.relpath(file.path)
                said = f"names {name} as its output, and did not write it. Have it print instead."
                others.append(Parsed([], refusal=_Crashed(said)))
        elif not was_printed and (file.declared or not is_tracked(file.path)):
            data = load(file.path)[file.start :]
            if is_document(data):  # Several from one step are the same findings in other formats.
                documents.setdefault(file.step, _read_file(file, data, reader))
            elif file.declared and b"\0" not in data and not (one_tool and printed_a_report):
                others.append(_read_file(file, data, reader))
    if not (one_tool and documents):
        return [printed, *documents.values(), *others]
    if is_document(stdout):  # A lone tool's document is its whole report, and a printed one comes first.
        return [printed, *(run for run in others if isinstance(run.refusal, _Crashed))]
    return list(documents.values())


def _read_file(file: OutputFile, data: bytes, reader: Reader) -> Parsed:
    def read() -> list[Parsed]:
        if not data.strip():
            reader.check_may_be_empty(file.path)
        return _read(data, b"", reader, may_list_files=not file.passed_on)

    run = _attempt(read)
    if run.refusal:
        run.refusal.args = (f"went to {os.path.relpath(file.path)}, which {run.refusal}",)
    return run


def _read(stdout: bytes, stderr: bytes, reader: Reader, may_list_files: bool = True) -> list[Parsed]:
    if not stdout.strip() and not stderr.strip():
        needs_content = reader.format and reader.format.never_empty
        return reader.parse(b"") if needs_content else [Parsed([], conclusive=False)]
    format = reader.format_of(stdout)
    report = stdout
    is_log = format.syntax == "text" and not format.from_formatter
    if is_log or not stdout.strip():  # Compilers report on standard error.
        report = b"\n".join(part for part in (stdout, stderr) if part)
    if not stdout.strip() and is_document(document := _NODES_WARNINGS.sub(b"", stderr)):  # As Stylelint does.
        report = document
    try:
        runs = reader.parse(report)
    except Unrecognised:
        return [_unrecognised(terminal.plain(stdout), terminal.plain(stderr), may_list_files)]
    if format.name == "cargo-json" and not runs[0].findings:  # `json-render-diagnostics` leaves them as text.
        runs[0].findings = parsed.collect(located_lines.findings(terminal.plain(stderr), []))
    if format.from_formatter and (crash := terminal.formatter_crash(terminal.plain(stderr))):
        runs[0].refusal = crash
    return runs


def _unrecognised(text: str, errors: str, may_list_files: bool) -> Parsed:
    """Many linters exit with 0 on warnings, so output that speaks of problems is not taken for clean."""
    paths = text.strip().split("\n")
    if may_list_files and all(map(os.path.isfile, paths)):  # As from `gofmt -l`.
        listed = (parsed.finding_at(path, message="The tool lists this file.") for path in paths)
        return Parsed(parsed.collect(listed))
    unread.check_only_chatter(text, errors)
    said = "" if terminal.says_nothing_new(text) else excerpt(text)
    warnings = (f"the command succeeded, and printed no finding: {said}",) if said else ()
    return Parsed([], warnings=warnings, conclusive=False)


def _attempt(read: Callable[[], list[Parsed]]) -> Parsed:
    return _joined(parsed.attempt(read))


def _joined(parts: list[Parsed]) -> Parsed:
    findings = parts[0].findings
    for part in parts[1:]:
        seen = set(findings)
        findings += [finding for finding in part.findings if finding not in seen]
    return Parsed(
        findings,
        warnings=() if findings else tuple(warning for part in parts for warning in part.warnings),
        refusal=next((part.refusal for part in parts if part.refusal), None),
        doubt=next((part.doubt for part in parts if part.doubt), None),
        conclusive=any(part.conclusive for part in parts),
        entered=tuple(folder for part in parts for folder in part.entered),
    )


def _crash(output: Output, how: str = "") -> Refused:
    ending = f"was killed by signal {-output.status}" if output.status < 0 else f"exited with {output.status}"
    said = excerpt(terminal.plain(output.stderr.strip() or output.stdout))
    if not said:
        return _Crashed(f"{ending}{how}. It printed nothing.")
    return _Crashed(f"{ending}{how}." if said[:60] in how else f"{ending}{how}. It said: {said}")
