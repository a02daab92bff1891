"""Reads a template's secret values from the environment, and keeps them out of messages and the commit."""

import base64
import hashlib
import html
import json
import logging
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, quote_plus

from forgeonce.errors import InputError
from forgeonce.forges.tokens import without_credentials
from forgeonce.repo.plan import SECRET_IN_PLAN, Plan
from forgeonce.repo.templates.template_files import Source
from forgeonce.secrets import SHORTEST_SECRET

log = logging.getLogger("forgeonce")
_DIGESTS = ("md5", "sha1", "sha256", "sha512")


def from_environment(plan: Plan, *, required: bool) -> dict[str, str]:
    """By the name of its value, each secret that the plan names a variable for."""
    found, harmless = {}, without_credentials(os.environ)
    for name, variable in plan.secret_variables.items():
        if not (secret := os.environ.get(variable, "")).strip():
            if required:
                raise InputError("no_secret", f"Set {variable} to the secret value {name!r}.")
        elif variable not in harmless:
            raise InputError("no_secret", f"{variable} holds a token, which a template must not be given.")
        elif secret != secret.encode(errors="replace").decode():
            raise InputError("no_secret", f"{variable} is not UTF-8 text.")
        else:
            found[name] = secret
    return found


def refuse_for_plain_template(plan: Plan) -> None:
    if plan.secret_variables:
        raise InputError(
            "bad_plan", "A plain template takes no `secret_env`, since it publishes what it renders."
        )


def refuse_in_plan(plan: Plan, secret_questions: Iterable[str]) -> None:
    """A plan with no `secret_env` key only draws a warning: it may be older than that key."""
    held = [
        name for name in secret_questions if name not in plan.secret_variables and _holds(plan.values, name)
    ]
    if held and plan.secret_env is not None:
        options = " ".join(f"--secret-env {name}=VARIABLE" for name in held)
        raise InputError(
            SECRET_IN_PLAN,
            f"A plan must hold no secret, and the template marks these values as secret: {', '.join(held)}. "
            f"Put each in an environment variable, and name that with {options}, or under `secret_env`.",
        )
    for name in held:
        log.warning("The plan holds the secret value %r. Name a variable under `secret_env` instead.", name)


def _holds(values: object, name: str) -> bool:
    """A dot in the name leads into a mapping, which may be written as JSON."""
    if isinstance(values, str):
        with suppress(ValueError, RecursionError):
            values = json.loads(values)
    outer, _, inner = name.partition(".")
    return isinstance(values, dict) and (name in values or bool(inner and _holds(values.get(outer), inner)))


def forms_of(secret: str) -> set[str]:
    """The secret as templates and libraries commonly quote, encode or hash it, whole or in parts."""
    parts = {secret, secret.strip(), *(part for part in _parts(secret) if len(part) >= SHORTEST_SECRET)}
    return {form for part in parts for form in _spellings(part) if form}


def _parts(secret: str) -> Iterator[str]:
    """Its lines and, if it is a JSON list or mapping, its strings."""
    yield from (line.strip() for line in secret.splitlines())
    if secret.lstrip().startswith(("[", "{")):
        yield from re.findall(r'"((?:\\.|[^"\\])*+)"(?!\s*:)', secret)


def _spellings(text: str) -> Iterator[str]:
    yield from (text, text.upper(), text.lower())
    yield from (repr(text)[1:-1], text.replace("'", "''"), shlex.quote(text))
    yield from (quote(text), quote(text, safe=""), quote_plus(text))
    yield html.escape(text, quote=False).replace('"', "&#34;").replace("'", "&#39;")
    yield from (json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
    yield json.dumps(text)[1:-1].translate({ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&'"})
    yield base64.b64encode(text.encode()).decode()
    yield from _within_base64(text.encode())
    yield from (hashlib.new(name, text.encode(), usedforsecurity=False).hexdigest() for name in _DIGESTS)


def _within_base64(data: bytes) -> Iterator[str]:
    """What shows of it in the Base64 of a longer text, such as `user:password`.

    Base64 takes three bytes at a time, so the first whole group starts at one of three places.
    """
    if len(data) >= SHORTEST_SECRET:
        for rest in (data, data[1:], data[2:]):
            yield base64.b64encode(rest[: len(rest) // 3 * 3]).decode()


class Secrets:
    """The texts that give each secret away, by the name of its value."""

    def __init__(self, forms: Mapping[str, set[str]]) -> None:
        self._forms = forms

    def masked(self, text: str) -> str:
        """However short a secret is: a message that is hard to read does less harm."""
        forms = sorted(
            {form for each in self._forms.values() for form in each if form}, key=len, reverse=True
        )
        return re.sub("|".join(map(re.escape, forms)), "[masked]", text, flags=re.I) if forms else text

    def refuse_to_publish(self, files: list[Source], template: list[Source]) -> None:
        """Text that the `template` has by itself, such as a default, is no secret."""
        for name, forms in self._forms.items():
            found = _first_files_with(forms, files)
            if telling := found.keys() - _first_files_with(found, template).keys():
                path = self.masked(min(found[form] for form in telling))
                raise InputError(
                    "bad_template",
                    f"{path!r} would hold the secret value {name!r}. Leave the value out, or have the "
                    "template's .gitignore match the file.",
                )


def _first_files_with(texts: Collection[str], files: list[Source]) -> dict[str, str]:
    """For each of the texts that is in a file or its path, the first such path."""
    found: dict[str, str] = {}
    sought = {text: _unfolded(text.encode()) for text in texts}
    for file in files if texts else ():
        content = _unfolded(os.fsencode(file.path) + file.read())
        found = {text: file.path for text in texts if sought[text] in content} | found
    return found


def _unfolded(text: bytes) -> bytes:
    """YAML may break a long value at any space, and indent the rest."""
    return re.sub(rb"\s+", b" ", text)
