"""Fills in a Backstage template's `parameters`, which are pages of JSON Schema, as its form would."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

from jsonschema import Draft7Validator

from forgeonce.repo.templates.tools.exchange import Job, Report, Wanted, as_text
from forgeonce.repo.templates.tools.nunjucks import holds

Schema = dict[str, Any]


def parameters_of(pages: list[Schema], job: Job, report: Report) -> dict[str, Any]:
    """The plan's values with the defaults added. What is missing or not accepted goes in the report."""
    values = dict(job.values)
    report.secret_questions = sorted({name for page in pages for name in _secret_fields(page)})
    for name in report.secret_questions:
        _nest(values, name)
    fields: dict[str, Schema] = {}
    problems: dict[str, Wanted] = {}
    for page in pages:
        if not holds(page.get("when", True), {"parameters": values}):
            continue
        for part in _parts(page, values):
            for name, field in part.get("properties", {}).items():
                fields[name] = field
                _fill(values, name, field, job.repository)
        for part in _parts(page, values):
            for wanted in _problems(part, values):
                problems.setdefault(wanted.name, wanted)
    # Backstage hands such a field to steps as one of `secrets`, which no step here is given.
    withheld = {name for name, field in fields.items() if field.get("ui:field") == "Secret"}
    report.wanted = [wanted for name, wanted in problems.items() if name not in withheld]
    report.unused = sorted(values.keys() - fields.keys() - {"user"})
    report.secrets = [name for name, field in fields.items() if name in job.values and _is_secret(field)]
    return {name: value for name, value in values.items() if name not in withheld}


def _is_secret(field: Schema) -> bool:
    return field.get("ui:field") == "Secret" or "password" in (field.get("ui:widget"), field.get("format"))


def _secret_fields(schema: object) -> Iterator[str]:
    """Under any condition. An array with a secret in it is a secret as a whole."""
    if isinstance(schema, list):
        for part in schema:
            yield from _secret_fields(part)
    if not isinstance(schema, dict):
        return
    for name, field in (schema.get("properties") or {}).items():
        if _is_wholly_secret(field):
            yield name
        else:
            yield from (f"{name}.{inner}" for inner in _secret_fields(field))
    yield from _secret_fields([schema.get(key) for key in ("allOf", "anyOf", "oneOf", "then", "else")])
    yield from _secret_fields(list((schema.get("dependencies") or {}).values()))


def _is_wholly_secret(field: object) -> bool:
    if not isinstance(field, dict):
        return False
    return _is_secret(field) or _is_wholly_secret(items := field.get("items")) or any(_secret_fields(items))


def _nest(values: dict[str, Any], name: str) -> None:
    """Move the value `db.password` into the object `db`."""
    outer, _, inner = name.partition(".")
    if inner and name in values:
        holder = values.get(outer, {})
        values[outer] = {
            **(json.loads(holder) if isinstance(holder, str) else holder),
            inner: values.pop(name),
        }
        _nest(values[outer], inner)


def _parts(schema: Schema, values: dict[str, Any]) -> Iterator[Schema]:
    """The schema, then its conditional parts that apply. Each is chosen only once the last was used."""
    yield schema
    for part in schema.get("allOf", ()):
        yield from _parts(part, values)
    if "if" in schema:
        yield from _parts(schema.get("then" if _fits(schema["if"], values) else "else", {}), values)
    for name, dependent in schema.get("dependencies", {}).items():
        if name not in values:
            continue
        if isinstance(dependent, list):
            yield {"required": dependent}
            continue
        yield from _parts(dependent, values)
        for branch in dependent.get("oneOf", ()):
            if _fits(branch.get("properties", {}).get(name, False), values[name]):
                yield from _parts(branch, values)


def _fits(schema: Schema, value: object) -> bool:
    return bool(Draft7Validator(schema).is_valid(value))


def _fill(values: dict[str, Any], name: str, field: Schema, repository: str) -> None:
    kind = field.get("type")
    if name not in values:
        if field.get("ui:field") == "RepoUrlPicker":
            address = urlsplit(repository)
            owner, _, repo = address.path.strip("/").removesuffix(".git").rpartition("/")
            values[name] = f"{address.netloc}?{urlencode({'owner': owner, 'repo': repo})}"
        elif "default" in field:
            values[name] = field["default"]
        elif kind == "object" and any("default" in inner for inner in field.get("properties", {}).values()):
            values[name] = {}
    elif kind == "string":
        values[name] = as_text(values[name])
    elif kind and isinstance(values[name], str):  # From the command line, every value is text.
        with suppress(ValueError):
            values[name] = json.loads(values[name])
    if isinstance(values.get(name), dict):
        for inner_name, inner in field.get("properties", {}).items():
            _fill(values[name], inner_name, inner, repository)


def _problems(part: Schema, values: dict[str, Any]) -> Iterator[Wanted]:
    fields = part.get("properties", {})
    for name in part.get("required", ()):
        if name not in values:
            field = fields.get(name, {})
            choices = f"one of {', '.join(map(str, field['enum']))}" if "enum" in field else ""
            about = "; ".join(filter(None, (field.get("description") or field.get("title"), choices)))
            yield Wanted(name, about, secret=_is_secret(field))
    for name, field in fields.items():
        if name in values:
            for error in Draft7Validator(_without_form_habits(field)).iter_errors(values[name]):
                secret = _is_secret(field)  # The library's message quotes the value.
                refusal = f"it breaks the rule {error.validator}" if secret else error.message
                yield Wanted(name, refusal=refusal, secret=secret)


def _without_form_habits(field: Schema) -> Schema:
    """Templates often put `required: true` on a field, which is no JSON Schema."""
    return {key: rule for key, rule in field.items() if not (key == "required" and isinstance(rule, bool))}
