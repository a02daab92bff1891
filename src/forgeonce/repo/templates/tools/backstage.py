"""Runs the steps of a Backstage template that make files, up to its first publish step, and names the rest.

https://backstage.io/docs/features/software-templates/writing-templates
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from jinja2 import TemplateSyntaxError, meta
from wcmatch import glob

from forgeonce.documents import parse
from forgeonce.documents.tree import Unreadable
from forgeonce.repo.templates.tools.backstage_form import parameters_of
from forgeonce.repo.templates.tools.exchange import Job, Report
from forgeonce.repo.templates.tools.nunjucks import Nunjucks, holds, rendered

_VERSION = "scaffolder.backstage.io/v1beta3"
_GLOB = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.EXTGLOB | glob.NEGATE | glob.FORCEUNIX
_FETCHES = ("fetch:template", "fetch:plain", "fetch:template:file", "fetch:plain:file", "fetch:cookiecutter")
_RUNNABLE = (*_FETCHES, "fs:delete", "fs:rename", "catalog:write")
# Plugins name their actions likewise, as in roadiehq:utils:fs:replace and roadiehq:utils:merge.
_CHANGES_FILES = re.compile(r"^fetch:|\bfs:(?!readdir|parse)|:utils:(?:json:)?merge|^catalog:write$")
_PUSHES = re.compile(r"^publish:|:repo:push$")
Input = dict[str, Any]


def generate(job: Job, report: Report) -> None:
    spec = _spec_of(job)
    pages = spec.get("parameters") or []
    parameters = parameters_of(pages if isinstance(pages, list) else [pages], job, report)
    if report.wanted or job.only_check:
        return
    context = {"parameters": parameters} | {name: job.values[name] for name in job.values.keys() & {"user"}}
    workspace = _Workspace(job, report)
    published: str | None = None  # The folder that is pushed, once a step has named it.
    for number, step in enumerate(spec.get("steps") or (), 1):
        action = str(step.get("action"))
        name = f"the step {step.get('id') or step.get('name') or number} ({action})"
        try:
            if published is None and _CHANGES_FILES.search(action):
                for given in _inputs(step, context):
                    workspace.run(action, given)
                continue
            report.skipped.append(name)
            if published is None and _PUSHES.search(action) and _may_run(step, context):
                published = rendered((step.get("input") or {}).get("sourcePath"), context) or "."
        except KeyError as error:
            raise ValueError(f"{name} has no input {error}") from None
        except Exception as error:
            # cookiecutter's errors print every value, and keep their words and their cause apart.
            words, cause = getattr(error, "message", None) or error, getattr(error, "error", None)
            raise ValueError(f"{name}: {words}") from cause
    report.project = str(_within(job.output, published or "."))


def _spec_of(job: Job) -> dict[str, Any]:
    try:
        documents: list[Any] = [
            each.value for each in parse((job.source / job.manifest).read_bytes(), "yaml")
        ]
    except Unreadable as error:
        raise ValueError(f"{job.manifest}, line {error.line or 1}: {error.reason}") from None
    for document in documents:
        match document:
            case {"kind": "Template", "apiVersion": version, "spec": dict(spec)} if version == _VERSION:
                return {key: _with_includes(value, job) for key, value in spec.items()}
    raise ValueError(f"{job.manifest} needs `kind: Template`, `apiVersion: {_VERSION}` and a `spec`")


def _with_includes(value: Any, job: Job) -> Any:
    """Backstage's catalog replaces `{$yaml: PATH}`, `$json` and `$text` by the file."""
    match value:
        case {"$text": str(path)}:
            return _local(job, path).read_text()
        case {"$yaml": str(path)} | {"$json": str(path)}:
            return parse(_local(job, path).read_bytes(), "yaml")[0].value
        case dict():
            return {key: _with_includes(item, job) for key, item in value.items()}
        case list():
            return [_with_includes(item, job) for item in value]
    return value


def _inputs(step: dict[str, Any], context: dict[str, Any]) -> Iterator[Input]:
    """The step's input, for each time that it runs."""
    rounds = [context]
    if "each" in step:
        items = rendered(step["each"], context) or []
        pairs = items.items() if isinstance(items, dict) else enumerate(items)
        rounds = [context | {"each": {"key": str(key), "value": value}} for key, value in pairs]
    for known in rounds:
        if holds(step.get("if", True), known):
            yield rendered(step.get("input") or {}, known)


def _may_run(step: dict[str, Any], context: dict[str, Any]) -> bool:
    """True also if only a running Backstage could tell."""
    try:
        return holds(step.get("if", True), context)
    except ValueError:
        return True


def _within(folder: Path, path: str) -> Path:
    """A link at the end of the path is not followed."""
    joined = Path(os.path.normpath(folder / path))
    if joined != folder and not joined.parent.resolve().is_relative_to(folder):
        raise ValueError(f"{path!r} leads outside its folder")
    return joined


def _local(job: Job, url: str) -> Path:
    if "://" in url:
        raise ValueError(
            f"{url} is not a local folder, and the files would be wrong without it. Copy it into the "
            "template, and name it by a relative path"
        )
    if not (path := (job.root / url).resolve()).is_relative_to(job.source):
        raise ValueError(f"{url!r} is outside the template. Name its git repository, with --ref and --path")
    if not path.exists():
        raise ValueError(f"the template has no {url!r}")
    return path


def _remove(path: Path) -> None:
    """`shutil.rmtree` names files without their folder, which the confinement takes for a trespass."""
    if path.is_dir() and not path.is_symlink():
        for inner in path.iterdir():
            _remove(inner)
        path.rmdir()
    else:
        path.unlink(missing_ok=True)


class _Workspace:
    """The folder that the steps work on."""

    def __init__(self, job: Job, report: Report) -> None:
        self._job, self._report, self._folder = job, report, job.output

    def run(self, action: str, given: Input) -> None:
        if action not in _RUNNABLE:
            raise ValueError(
                "the files would be wrong without it, and only Backstage can run it. Put its result in the "
                f"template instead. The steps that run here are {', '.join(_RUNNABLE)}"
            )
        if action in _FETCHES:
            self._fetch(action, given)
        elif action == "catalog:write":
            entity = yaml.safe_dump(given["entity"], sort_keys=False, allow_unicode=True)
            _within(self._folder, given.get("filePath") or "catalog-info.yaml").write_text(entity)
        elif action == "fs:delete":
            for pattern in given["files"]:
                self._delete(_within(self._folder, pattern).relative_to(self._folder).as_posix())
        else:
            for move in given["files"]:
                old, new = (_within(self._folder, move[end]) for end in ("from", "to"))
                if os.path.lexists(new) and not move.get("overwrite"):
                    raise ValueError(f"{move['to']!r} exists")
                new.parent.mkdir(parents=True, exist_ok=True)
                old.replace(new)

    def _delete(self, pattern: str) -> None:
        for name in glob.glob(pattern, root_dir=self._folder, flags=_GLOB):
            _remove(_within(self._folder, name))

    def _fetch(self, action: str, given: Input) -> None:
        origin, target = _local(self._job, given["url"]), _within(self._folder, given.get("targetPath", "."))
        skeleton = _Skeleton(given, self._report) if action.startswith("fetch:template") else None
        if origin.is_dir() == action.endswith(":file"):
            raise ValueError(f"{given['url']!r} is {'a' if origin.is_dir() else 'not a'} folder")
        if action != "fetch:cookiecutter":
            self._copy(origin, target, skeleton, replace=bool(given.get("replace")))
            return
        from forgeonce.repo.templates.tools import with_cookiecutter

        scratch = self._folder / ".forgeonce-cookiecutter"  # Nothing may be written outside the output.
        self._copy(with_cookiecutter.filled_in(origin, given, scratch, self._job), target, None, replace=True)
        _remove(scratch)

    def _copy(self, origin: Path, target: Path, skeleton: "_Skeleton | None", *, replace: bool) -> None:
        files = sorted(path for path in origin.rglob("*") if path.is_symlink() or path.is_file())
        for file in files if origin.is_dir() else [origin]:
            name = file.relative_to(origin).as_posix()
            new_name = skeleton.path_of(name) if skeleton else name
            if "" in new_name.split("/"):  # A condition has left the file, or its folder, out.
                continue
            path = _within(target, new_name)
            if os.path.lexists(path) and skeleton and not replace:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if file.is_symlink():
                path.symlink_to(file.readlink())
            else:
                path.write_bytes(skeleton.content_of(name, file) if skeleton else file.read_bytes())
                shutil.copymode(file, path)


class _Skeleton:
    """How one `fetch:template` step renders names and contents."""

    def __init__(self, given: Input, report: Report) -> None:
        compatible, suffix = bool(given.get("cookiecutterCompat")), given.get("templateFileExtension")
        self._suffix = suffix and (".njk" if suffix is True else "." + suffix.removeprefix("."))
        self._with_raw_names = given.get("copyWithoutRender") or []
        self._copied = self._with_raw_names or given.get("copyWithoutTemplating") or []
        self._context = {"cookiecutter" if compatible else "values": given.get("values") or {}}
        self._report = report
        self._nunjucks = Nunjucks(
            like_cookiecutter=compatible,
            trim_blocks=bool(given.get("trimBlocks")),
            lstrip_blocks=bool(given.get("lstripBlocks")),
        )

    def path_of(self, name: str) -> str:
        if _matches(name, self._with_raw_names):
            return name
        return self._render(name.removesuffix(self._suffix or ""), name)

    def content_of(self, name: str, file: Path) -> bytes:
        content = file.read_bytes()
        is_meant = name == "." or (name.endswith(self._suffix) if self._suffix else True)
        if not is_meant or _matches(name, self._copied) or b"\0" in content:
            return content
        try:
            source = content.decode()
        except UnicodeDecodeError:
            return content
        return self._render(source, name if name != "." else file.name).encode()

    def _render(self, source: str, name: str) -> str:
        if not any(opening in source for opening in ("{{", "{%", "{#")):
            return source
        self._nunjucks.newline_sequence = "\r\n" if "\r\n" in source else "\n"
        try:
            tree = self._nunjucks.read(source)
            if unknown := meta.find_undeclared_variables(tree) - self._context.keys():
                self._report.warnings.append(
                    f"{name!r} uses {', '.join(sorted(unknown))}, which renders empty, as in Backstage. "
                    "To keep it, list the file under copyWithoutTemplating"
                )
            return self._nunjucks.from_string(tree).render(self._context)
        except TemplateSyntaxError as error:
            raise ValueError(f"{name}, line {error.lineno}: {error.message}") from None
        except Exception as error:
            raise ValueError(f"{name}: {str(error) or type(error).__name__}") from None


def _matches(name: str, patterns: list[str]) -> bool:
    """A pattern that names a folder covers its files."""
    plain_patterns = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
    folders = [f"{pattern}/**" for pattern in plain_patterns if not glob.is_magic(pattern, flags=_GLOB)]
    return bool(patterns) and glob.globmatch(name, plain_patterns + folders, flags=_GLOB)
