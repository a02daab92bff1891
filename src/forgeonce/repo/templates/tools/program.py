"""Reads a job from standard input, does it, and writes a report to the job's folder."""

import os
import sys
from importlib import import_module

import msgspec
import time_machine

from forgeonce.repo.templates.tools import confinement
from forgeonce.repo.templates.tools.exchange import Job, NeedsTrust, Report

_MODULES = {"Copier": "with_copier", "cookiecutter": "with_cookiecutter", "Backstage": "backstage"}


def _cause(error: BaseException, job: Job) -> str:
    """The libraries' own words, with the file and line where Jinja knows them."""
    if isinstance(error, MemoryError):
        return "it takes too much memory"
    place, frame = "", error.__traceback__
    while frame:
        if "__jinja_exception__" in frame.tb_frame.f_globals:
            place = f"{frame.tb_frame.f_code.co_filename}, line {frame.tb_lineno}: "
        frame = frame.tb_next
    # Some of cookiecutter's errors print every value, and keep their own words in `message`.
    words = str(getattr(error, "message", None) or error) or type(error).__name__
    if (
        isinstance(inner := getattr(error, "error", None) or error.__cause__, Exception)
        and str(inner) not in words
    ):
        words += f": {inner}"
    for folder in (job.source, job.output):
        words, place = (text.replace(f"{folder}{os.sep}", "") for text in (words, place))
    return (place if "<" not in place else "") + words


def main() -> None:
    job, report = msgspec.json.decode(sys.stdin.buffer.read(), type=Job), Report()
    del os.environ["PYTHONPATH"]  # It was for this process, not for a task's Python.
    os.umask(0o022)
    with job.report_file.open("wb") as answer:
        try:
            # Randomness is left real: a key that followed from the plan would be known to all its readers.
            time_machine.travel(job.time, tick=False).start()
            tool = import_module(f"{__package__}.{_MODULES[job.tool]}")
            if not job.trusted:
                confinement.confine_untrusted(job)
            elif not confinement.confine_trusted(job):
                report.warnings.append(
                    "The template's code is given no token. But this system has no Landlock, so nothing "
                    "stops it from reading your other processes and files"
                )
            tool.generate(job, report)
        except (Exception, confinement.Trespass, SystemExit) as error:  # Templates raise anything.
            report.failure, report.needs_trust = _cause(error, job), isinstance(error, NeedsTrust)
        answer.write(msgspec.json.encode(report))


if __name__ == "__main__":
    main()
