"""Writes plans: a new project's, and its successor's."""

import hashlib
import os
import re
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import msgspec
import yaml
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.forges.address import split_repository
from forgeonce.forges.registry import kind_of_host
from forgeonce.repo.plan import DEFAULT_VISIBILITY, GitTemplate, Plan, Predecessor, Visibility
from forgeonce.repo.plan_file import PLAN_FILE, PlanFile, parse_plan

_PREDECESSORS = re.compile(rb"^predecessors:.*\n?(?:[ -].*\n?)*", re.M)


class _Dumper(yaml.SafeDumper):
    """Also quotes text, such as 1e3, that only YAML 1.2 reads as a number."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.0-9eEo]+$"), list("-+.0123456789"))


def init(
    repository: str,
    template: str | Path | GitTemplate,
    *,
    plan: str | Path = PLAN_FILE,
    forge: str | None = None,
    values: Mapping[str, object] | None = None,
    visibility: Visibility = DEFAULT_VISIBILITY,
    allow_http: bool = False,
) -> Plan:
    """Write the plan of a new project. `values` are added to `name`, the repository's name."""
    _, names = split_repository(repository, allow_http=allow_http)
    if not (kind := forge or kind_of_host(urlsplit(repository).hostname or "")):
        raise InputError("unknown_forge", f"{repository} does not tell the kind of forge. Pass --forge.")
    path = Path(plan)
    if isinstance(template, GitTemplate):
        if Path(template.git).is_dir():
            template = replace(template, git=_seen_from(path, template.git))
    elif Path(template).is_dir():
        template = _seen_from(path, template)
    else:
        raise InputError("bad_template", f"{template} is not a folder. A git URL needs --commit as well.")
    project = _uuid7((time.time_ns() // 10**6).to_bytes(6), os.urandom(10))
    values = {"name": names[-1], **(values or {})}
    fields = {"version": 1, "project": project, "repository": repository, "forge": kind}
    source = _dump(fields | {"template": template, "values": values, "visibility": visibility})
    checked = parse_plan(source, str(path))
    try:
        with path.open("xb") as file:
            file.write(source)
    except FileExistsError:
        raise InputError("plan_exists", f"{path} exists. Name another file with --plan.") from None
    except OSError as error:
        raise InputError("bad_plan", f"Cannot write {path}: {error.strerror}.") from None
    return checked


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
