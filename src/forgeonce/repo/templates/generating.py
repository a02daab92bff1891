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
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.extras import require_extra
from forgeonce.forges.adapter.comparing import EXECUTABLE, SUBMODULE
from forgeonce.repo.plan import Plan
from forgeonce.repo.templates import secret_values, template_files
from forgeonce.repo.templates.foreign import Manifest
from forgeonce.repo.templates.ignored import Patterns, is_ignore_file
from forgeonce.repo.templates.rendering import python_environment
from forgeonce.repo.templates.secret_values import Secrets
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
    """The names of the values that the template asked for as secrets."""


class Checked(Struct, frozen=True):
    wanted: list[Wanted]
    """The values that are missing or not accepted."""
    secret_questions: list[str]


class _Done(Struct, frozen=True):
    report: Report
    secrets: Secrets


def missing_values(wanted: list[Wanted]) -> InputError:
    listed = "".join(f"\n  {one_line(str(each))}" for each in wanted)
    how = "Give each with --value NAME=TEXT, or under `values`"
    if secret := [each.name for each in wanted if each.secret]:
        how += f". For a secret ({', '.join(secret)}), use --secret-env NAME=VARIABLE, or `secret_env`"
    return InputError("missing_values", f"The template needs these values. {how}:{listed}")


def checked(template: Template, manifest: Manifest, plan: Plan, *, trusted: bool) -> Checked:
    """No file is rendered. A secret's variable may be unset, since another machine may publish."""
    given = secret_values.from_environment(plan, required=False)
    unset = {name.partition(".")[0] for name in plan.secret_variables.keys() - given.keys()}
    with _done(template, manifest, plan, given, trusted=trusted, only_check=True) as done:
        wanted = [each for each in done.report.wanted if each.name not in unset]
        return Checked(wanted, done.report.secret_questions)


@contextmanager
def generated(template: Template, manifest: Manifest, plan: Plan, *, trusted: bool) -> Iterator[Generated]:
    """The files are readable within the block."""
    given = secret_values.from_environment(plan, required=True)
    with _done(template, manifest, plan, given, trusted=trusted, only_check=False) as done:
        report = done.report
        if report.wanted:
            raise missing_values(report.wanted)
        for name in report.unused:
            log.warning("The template does not ask for the value %r.", name)
        for warning in report.warnings:
            log.warning("%s.", one_line(warning))
        skipped = tuple(map(one_line, report.skipped))
        for name in skipped:
            log.warning("Not run: %s.", name)
        try:
            files = _files_in(Path(report.project), done.secrets)
        except InputError as error:  # It names a file, and a secret may be in the name.
            raise InputError(error.code, done.secrets.masked(error.detail)) from None
        done.secrets.refuse_to_publish(files, template.files)
        yield Generated(files, skipped, report.secrets)


@contextmanager
def _done(
    template: Template,
    manifest: Manifest,
    plan: Plan,
    given: dict[str, str],
    *,
    trusted: bool,
    only_check: bool,
) -> Iterator[_Done]:
    """`given` are the secrets from the environment. No message that comes out of here holds one."""
    require_extra("templates", _LIBRARIES[manifest.tool], "time_machine")
    values = plan.values | given
    if private := sorted(name for name in values if name.startswith("_")):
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
            values=values,
            time=plan.born,
            trusted=trusted and manifest.tool != "Backstage",  # A Backstage template has no code.
            only_check=only_check,
            seconds=MAX_SECONDS,
            credentials=_credentials(),
        )
        _lay_out(files, job.source)
        report = _run(job)
        secret_values.refuse_in_plan(plan, report.secret_questions)
        # A secret that the plan itself holds counts only as written, so that the plan keeps its commit.
        forms = {name: {str(values[name])} for name in report.secrets}
        secrets = Secrets(forms | {name: secret_values.forms_of(text) for name, text in given.items()})
        _check(job, report, secrets)
        report.wanted = [
            replace(each, help=secrets.masked(each.help), refusal=secrets.masked(each.refusal))
            for each in report.wanted
        ]
        yield _Done(report, secrets)


def _lay_out(files: list[Source], folder: Path) -> None:
    template_files.check_tree({source.path: source for source in files})
    for source in files:
        if source.mode == SUBMODULE:
            raise template_error(
                source.path,
                "it is a submodule, whose files are not fetched. Use a copy of the template that has them "
                "as ordinary files",
            )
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
    with job.log_file.open("ab") as output:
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
    if -process.returncode == getattr(signal, "SIGXCPU", None):
        raise _failure(job, f"it takes more than {job.seconds} s")
    if process.returncode:
        return Report(failure=f"the renderer stopped with status {process.returncode}", has_crashed=True)
    return msgspec.json.decode(job.report_file.read_bytes(), type=Report)


def _check(job: Job, report: Report, secrets: Secrets) -> None:
    """Raise if the job failed. A text is masked before it is cut, as a part of a secret would not be."""
    cause = secrets.masked(report.failure)[:1000]
    if report.needs_trust:
        raise InputError(
            "template_not_trusted",
            f"The {job.tool} template cannot be filled in without its own code: {one_line(cause)}. "
            "Read that code, and if you trust it pass --trust, or on a server --trust-template.",
        )
    if cause and (job.trusted or report.has_crashed):
        with job.log_file.open("rb") as output:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 2**20))
            if last_words := one_line(secrets.masked(output.read().decode(errors="replace"))[-600:]):
                cause += f". Its last output: {last_words}"
    if cause:
        raise _failure(job, cause)


def _end(process: subprocess.Popen[bytes]) -> None:
    """With whatever a task has left running."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _failure(job: Job, cause: str) -> InputError:
    return InputError("bad_template", f"The {job.tool} template failed: {one_line(cause).rstrip('.')}.")


def _files_in(project: Path, secrets: Secrets) -> list[Source]:
    """What `git add` would take, so not a task's `.venv`, nor a generated `.env` that the project ignores."""
    if project.is_symlink() or not project.is_dir():
        return []
    files = template_files.listed(template_files.walk(project, left_out={project / ".git"}))
    rules = {file.path: file.read() for file in files if is_ignore_file(file.path) and file.mode != SYMLINK}
    with Patterns() as patterns:
        patterns.add(rules)
        ignored = patterns.ignored([file.path for file in files])
    for name in sorted(set(ignored.values())):
        log.warning("Left out %r, which the generated .gitignore matches.", secrets.masked(name))
    return [file for file in files if file.path not in ignored]
