"""Writes plans: a new project's, and its successor's."""

import asyncio
import hashlib
import logging
import os
import re
import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import msgspec
import yaml
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, InputError
from forgeonce.forges.address import split_repository
from forgeonce.forges.registry import kind_of_host
from forgeonce.repo.local_engine import LocalEngine, Settings
from forgeonce.repo.plan import DEFAULT_VISIBILITY, GitTemplate, Plan, Predecessor, Visibility
from forgeonce.repo.plan_file import PLAN_FILE, STATE_FOLDER, PlanFile, parse_plan, read_plan
from forgeonce.repo.templates import questions, template_files

log = logging.getLogger("forgeonce")
_UNPINNED = "0" * 40
"""Stands for a branch's or tag's commit until that is looked up."""
_PREDECESSORS = re.compile(rb"^predecessors:.*\n?(?:[ -].*\n?)*", re.M)


class _Dumper(yaml.SafeDumper):
    """Also quotes text, such as 1e3, that only YAML 1.2 reads as a number."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.0-9eEo]+$"), list("-+.0123456789"))


def init(
    repository: str,
    template: str | Path | GitTemplate,
    *,
    ref: str | None = None,
    path: str = ".",
    plan: str | Path = PLAN_FILE,
    forge: str | None = None,
    values: Mapping[str, object] | None = None,
    secret_env: Mapping[str, str] | None = None,
    visibility: Visibility = DEFAULT_VISIBILITY,
    settings: Mapping[str, object] | None = None,
    author: str | None = None,
    message: str | None = None,
    ask: questions.Ask | None = None,
    trust: bool = False,
    token: str | None = None,
    allow_http: bool = False,
) -> Plan:
    """Write the plan of a new project, or keep the one that the same call wrote.

    With `ref`, a branch, tag or commit, `template` is a git URL, and `path` a folder of it. A `GitTemplate`
    is taken as it is, and not fetched. `ask` is called for each value that is missing or not accepted.
    `secret_env` names the environment variable for each secret value.
    """
    _, names = split_repository(repository, allow_http=allow_http)
    if not (kind := forge or kind_of_host(urlsplit(repository).hostname or "")):
        raise InputError("unknown_forge", f"{repository} does not tell the kind of forge. Pass --forge.")
    file, given = Path(plan), dict(values or {})
    if ref and template_files.is_commit(ref):
        template = GitTemplate(str(template), ref, path)
    elif ref:
        template = GitTemplate(str(template), _UNPINNED, path, ref)
    commit = {key: text for key, text in (("author", author), ("message", message)) if text is not None}
    fields: dict[str, object] = {
        "version": 1,
        "project": _uuid7((time.time_ns() // 10**6).to_bytes(6), os.urandom(10)),
        "repository": repository,
        "forge": kind,
        "template": _as_in_plan(file, template),
        "values": given,
        "secret_env": dict(secret_env or {}),
        "visibility": visibility,
        "repeatable": True,
    }
    fields |= {key: section for key, section in (("commit", commit), ("settings", settings)) if section}
    draft = parse_plan(_dump(fields), str(file))
    if kept := _written_before(file, draft, fields.keys(), names[-1]):
        return kept
    fields["values"] = {"name": names[-1], **given}
    # With nobody to ask, a plain folder is not read: its values may be added to the plan later.
    has_questions = not isinstance(template, GitTemplate) and (
        ask or secret_env or questions.is_another_tools(Path(template))
    )
    if ref or has_questions:
        options = Settings(token=token, allow_http=allow_http, trust=trust)
        fields |= _from_template(file, draft, names[-1], ask, options)
    elif not isinstance(template, GitTemplate):
        fields["secret_env"] = None
    if fields["secret_env"] is None:  # A plain template has no secrets.
        del fields["secret_env"]
    source = _dump(fields)
    checked = parse_plan(source, str(file))
    try:
        with file.open("xb") as output:
            output.write(source)
    except FileExistsError:
        raise _plan_exists(file) from None
    except OSError as error:
        raise InputError("bad_plan", f"Cannot write {file}: {error.strerror}.") from None
    return checked


def _as_in_plan(file: Path, template: str | Path | GitTemplate) -> str | GitTemplate:
    if isinstance(template, GitTemplate):
        is_local = Path(template.git).is_dir()
        return replace(template, git=_seen_from(file, template.git)) if is_local else template
    if not Path(template).is_dir():
        raise InputError(
            "bad_template", f"{template} is not a folder. A git URL needs --ref or --commit as well."
        )
    return _seen_from(file, template)


def _written_before(file: Path, draft: Plan, keys: Collection[str], name: str) -> Plan | None:
    """The plan that a retried job finds in its workspace, if it agrees with the draft on these `keys`.

    It may have further keys, which somebody added. The draft still lacks its commit and its `name`.
    """
    if not file.exists():
        return None
    try:
        old = read_plan(file).plan
    except InputError:
        raise _plan_exists(file) from None
    if (
        isinstance(old.template, GitTemplate)
        and isinstance(draft.template, GitTemplate)
        and draft.template.ref
    ):
        draft = replace(draft, template=replace(draft.template, commit=old.template.commit))
    if "name" in old.values:
        draft = replace(draft, values={"name": name, **draft.values})
    if old.secret_variables == draft.secret_variables:
        draft = replace(draft, secret_env=old.secret_env)
    if any(getattr(old, key) != getattr(draft, key) for key in keys if key != "project"):
        raise _plan_exists(file)
    return old


def _plan_exists(file: Path) -> InputError:
    return InputError("plan_exists", f"{file} exists, and is another plan. Name another file with --plan.")


def _from_template(
    file: Path, draft: Plan, name: str, ask: questions.Ask | None, options: Settings
) -> dict[str, object]:
    """The keys of the plan that take a look at the template: its pinned commit, and the values."""
    template, login = draft.template, None
    if isinstance(template, GitTemplate):
        login = asyncio.run(LocalEngine(file.parent / STATE_FOLDER, options).template_login(draft))
        if template.ref:
            remote = template_files.Remote(template.git, file.parent, login, options.limits)
            template = replace(template, commit=remote.commit_of(template.ref))
    with (
        template_files.reading(),
        template_files.opened(template, file.parent, [file], login, options.limits) as opened,
    ):
        try:
            _ = opened.files  # A git template is fetched now.
        except ForgeonceError as error:
            if isinstance(template, str) or template.ref:
                raise
            # A commit that was given needs no fetch, and perhaps only a server can reach it.
            log.warning("The values were not checked. %s", error.detail)
            return {}
        plan = questions.completed(opened, draft, name, ask, trusted=options.trust)
    return {"template": template, "values": plan.values, "secret_env": plan.secret_env}


def write_successor(file: PlanFile, ended: Predecessor) -> PlanFile:
    """Give the plan a new project that names the old one, keeping its comments and layout.

    The new id follows from the old plan, so that two who recover at once publish the same successor.
    """
    old = file.plan
    project = _uuid7((old.born * 1000).to_bytes(6), hashlib.sha256(file.content).digest()[:10])
    plan = replace(old, project=project, predecessors=(*old.predecessors, ended))
    newline = b"\r\n" if b"\r\n" in file.source else b"\n"
    kept = _PREDECESSORS.sub(b"", file.source)
    kept = re.sub(rb"(project:\s*['\"]?)" + old.project.encode(), rb"\g<1>" + project.encode(), kept, count=1)
    added = _dump({"predecessors": plan.predecessors}).replace(b"\n", newline)
    source = kept.removesuffix(newline) + newline + added
    with suppress(InputError):
        if parse_plan(source, "") == plan:
            return _replace(file, source)
    return _replace(file, _dump(plan))  # Such as a plan in flow style, to which no line can be added.


def _replace(file: PlanFile, source: bytes) -> PlanFile:
    plan, target = parse_plan(source, str(file.path)), file.path.resolve()
    try:
        file.state.mkdir(mode=0o700, exist_ok=True)
        with TemporaryDirectory(dir=file.state) as scratch:
            draft = Path(scratch, "plan")
            with draft.open("wb") as output:
                output.write(source)
                output.flush()
                os.fsync(output.fileno())
            draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise InputError("bad_plan", f"Cannot rewrite {file.path}: {error.strerror}.") from None
    return PlanFile(file.path, source, plan)


def _seen_from(plan: Path, folder: str | Path) -> str:
    """A relative path in a plan starts from the plan's folder, not from the working one."""
    if Path(folder).is_absolute():
        return str(folder)
    relative = Path(os.path.relpath(Path(folder).resolve(), plan.parent.resolve())).as_posix()
    return relative if relative.startswith(".") else f"./{relative}"


def _uuid7(milliseconds: bytes, noise: bytes) -> str:
    raw = bytearray(milliseconds + noise)
    raw[6] = raw[6] & 0x0F | 0x70  # The version and the variant, as in RFC 9562.
    raw[8] = raw[8] & 0x3F | 0x80
    return str(uuid.UUID(bytes=bytes(raw)))


def _dump(fields: object) -> bytes:
    try:
        plain = msgspec.json.decode(msgspec.json.encode(fields))
    except (TypeError, UnicodeError) as error:
        raise InputError(
            "bad_plan", f"A plan holds only text, numbers, lists and mappings: {error}."
        ) from None
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20).encode()
