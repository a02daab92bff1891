"""Has another tool's template filled in by the program in `tools`, and lists the files that it made."""

import logging
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.extras import require_extra
from forgeonce.forges.adapter.comparing import EXECUTABLE, SUBMODULE
from forgeonce.repo.plan import Plan
from forgeonce.repo.templates import template_files
from forgeonce.repo.templates.foreign import Manifest
from forgeonce.repo.templates.ignored import Patterns, is_ignore_file
from forgeonce.repo.templates.rendering import python_environment
from forgeonce.repo.templates.template_files import SYMLINK, Source, Template, template_error
from forgeonce.repo.templates.tools.exchange import Job, Origin, Report, Wanted
from forgeonce.text import one_line

log = logging.getLogger("forgeonce")
MAX_SECONDS = 60
"""Of processor time, for an untrusted template."""
MAX_WAIT = 900.0
"""Seconds for any template, with its hooks and tasks."""
_LIBRARIES = {"Copier": "copier", "cookiecutter": "cookiecutter", "Backstage": "jsonschema"}
_FOR_TRUSTED_CODE = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_CREDENTIALS_AT_HOME = (
    *(".git-credentials", ".gitconfig", ".netrc", ".ssh"),
    *(".config/git", ".config/gh", ".config/glab-cli", ".config/tea"),
)


class Generated(Struct, frozen=True):
    files: list[Source]
    skipped: tuple[str, ...]
    secrets: list[str]
    """The names of the values that the template marks as secret."""


def missing_values(wanted: list[Wanted]) -> InputError:
    listed = "".join(f"\n  {one_line(str(each))}" for each in wanted)
    return InputError(
        "missing_values",
        f"The template needs these values. Give each with --value NAME=TEXT, or under `values`:{listed}",
    )


def wanted_by(template: Template, manifest: Manifest, plan: Plan, *, trusted: bool) -> list[Wanted]:
    """The values that are missing or not accepted. No file is rendered."""
    with _done(template, manifest, plan, trusted=trusted, only_check=True) as report:
        for name in report.secrets if not report.wanted else ():
            log.warning("The value %r is a secret, and the plan holds it. Do not commit the plan.", name)
        return report.wanted


@contextmanager
def generated(template: Template, manifest: Manifest, plan: Plan, *, trusted: bool) -> Iterator[Generated]:
    """The files are readable within the block."""
    with _done(template, manifest, plan, trusted=trusted, only_check=False) as report:
        if report.wanted:
            raise missing_values(report.wanted)
        for name in report.unused:
            log.warning("The template does not ask for the value %r.", name)
        for warning in report.warnings:
            log.warning("%s.", one_line(warning))
        skipped = tuple(map(one_line, report.skipped))
        for name in skipped:
            log.warning("Not run: %s.", name)
        files = _files_in(Path(report.project))
        for name in report.secrets:
            _refuse_to_publish(name, str(plan.values[name]).encode(), files, template)
        yield Generated(files, skipped, report.secrets)


def _refuse_to_publish(name: str, secret: bytes, files: list[Source], template: Template) -> None:
    """Text that the template has by itself, such as a default, is no secret."""

    def first_with_secret(among: list[Source]) -> Source | None:
        return next((file for file in among if secret in os.fsencode(file.path) + file.read()), None)

    if (file := first_with_secret(files)) and not first_with_secret(template.files):
        path = file.path.replace(secret.decode(), "...")
        raise InputError(
            "bad_template",
            f"{path!r} would hold the secret value {name!r}. Leave the value out or give a placeholder, "
            "or have the template's .gitignore match the file.",
        )


@contextmanager
def _done(
    template: Template, manifest: Manifest, plan: Plan, *, trusted: bool, only_check: bool
) -> Iterator[Report]:
    require_extra("templates", _LIBRARIES[manifest.tool], "time_machine")
    if private := sorted(name for name in plan.values if name.startswith("_")):
        raise InputError("bad_plan", f"The value {private[0]!r} would change the template's own settings.")
    files, manifest_path = template.files, manifest.source.path
    if manifest.tool == "Backstage" and b"../" in manifest.source.read():
        # Templates of one repository often share a skeleton beside their folders.
        files, manifest_path = template.whole(), template.prefix + manifest_path
    needs_version = manifest.tool == "Copier" and not only_check
    with TemporaryDirectory(prefix="forgeonce-") as folder:
        job = Job(
            tool=manifest.tool,
            work=os.path.realpath(folder),
            manifest=manifest_path,
            origin=template.origin() if needs_version else Origin(template.name),
            repository=plan.repository,
            values=plan.values,
            time=plan.born,
            trusted=trusted and manifest.tool != "Backstage",  # A Backstage template has no code.
            only_check=only_check,
            seconds=MAX_SECONDS,
            credentials=_credentials(),
        )
        _lay_out(files, job.source)
        yield _run(job)


def _lay_out(files: list[Source], folder: Path) -> None:
    template_files.check_tree({source.path: source for source in files})
    for source in files:
        if source.mode == SUBMODULE:
            raise template_error(source.path, "it is a submodule, whose files are not fetched")
        (path := folder / source.path).parent.mkdir(parents=True, exist_ok=True)
        if source.mode != SYMLINK:
            path.write_bytes(source.read())
            path.chmod(0o755 if source.mode == EXECUTABLE else 0o644)
    # Links come last, and none is made beneath another, even where the file system ignores case.
    for source in files:
        if source.mode == SYMLINK:
            (folder / source.path).symlink_to(os.fsdecode(source.read()))


def _credentials() -> list[str]:
    """Where a token for the forge is commonly kept."""
    here = Path.cwd()
    checkouts = [folder / ".git/config" for folder in (here, *here.parents)]
    at_home = [Path(os.path.expanduser("~"), name) for name in _CREDENTIALS_AT_HOME]  # noqa: PTH111
    named = [
        Path(value).absolute()
        for name, value in os.environ.items()
        if value and name.startswith("FORGEONCE_") and name.endswith("_FILE")
    ]
    return list(map(str, [*checkouts, *at_home, *named, here / ".env", "/run/secrets"]))


def _environment(job: Job) -> dict[str, str]:
    """Only what is listed here: a secret may be in a variable of any name."""
    env = python_environment() | {"TZ": "UTC", "LC_ALL": "C.UTF-8", "PYTHONUTF8": "1", "PATH": os.defpath}
    for name in ("HOME", "TMPDIR"):
        (folder := Path(job.work, name.lower())).mkdir()
        env[name] = str(folder)
    if job.trusted:
        env |= {name: value for name, value in os.environ.items() if name.upper() in _FOR_TRUSTED_CODE}
        env["SOURCE_DATE_EPOCH"] = str(job.time)
        for role in ("AUTHOR", "COMMITTER"):  # Many a task commits, in a repository that is then dropped.
            env |= {f"GIT_{role}_NAME": "forgeonce", f"GIT_{role}_EMAIL": "forgeonce@forgeonce.invalid"}
    return env


def _run(job: Job) -> Report:
    job.output.mkdir()
    command = [sys.executable, "-P", "-W", "ignore", "-m", f"{__package__}.tools.program"]
    with Path(job.work, "log").open("a+b") as output:
        process = subprocess.Popen(
            command,
            env=_environment(job),
            cwd=job.source,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            process.communicate(msgspec.json.encode(job), timeout=MAX_WAIT)
        except subprocess.TimeoutExpired:
            raise _failure(job, f"it takes more than {MAX_WAIT:g} s") from None
        finally:
            _end(process)
        output.seek(max(0, output.seek(0, os.SEEK_END) - 600))
        last_words = one_line(output.read().decode(errors="replace"))
    if -process.returncode == getattr(signal, "SIGXCPU", None):
        raise _failure(job, f"it takes more than {job.seconds} s")
    if process.returncode:
        raise _failure(job, f"the renderer stopped: {last_words or process.returncode}")
    report = msgspec.json.decode(job.report_file.read_bytes(), type=Report)
    if report.needs_trust:
        raise InputError(
            "template_not_trusted",
            f"The {job.tool} template cannot be filled in without its own code: {one_line(report.failure)}. "
            "Read that code, and if you trust it pass --trust, or on a server --trust-template.",
        )
    if report.failure:
        code_has_spoken = job.trusted and last_words
        raise _failure(job, report.failure + (f". Its last output: {last_words}" if code_has_spoken else ""))
    return report


def _end(process: subprocess.Popen[bytes]) -> None:
    """With whatever a task has left running."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _failure(job: Job, cause: str) -> InputError:
    return InputError("bad_template", f"The {job.tool} template failed: {one_line(cause).rstrip('.')}.")


def _files_in(project: Path) -> list[Source]:
    """What `git add` would take, so not a task's `.venv`, nor a generated `.env` that the project ignores."""
    if project.is_symlink() or not project.is_dir():
        return []
    files = template_files.listed(template_files.walk(project, left_out={project / ".git"}))
    rules = {file.path: file.read() for file in files if is_ignore_file(file.path) and file.mode != SYMLINK}
    with Patterns() as patterns:
        patterns.add(rules)
        ignored = patterns.ignored([file.path for file in files])
    for name in sorted(set(ignored.values())):
        log.warning("Left out %r, which the generated .gitignore matches.", name)
    return [file for file in files if file.path not in ignored]
