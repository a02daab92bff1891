"""Reads and checks a plan's file. The digest of its bytes is the plan's head."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
import yaml
from msgspec import Struct

from forgeonce.digest import digest_bytes
from forgeonce.documents import parse
from forgeonce.documents.shape import InvalidFile, Section, line_of, read_file
from forgeonce.documents.tree import Node, Unreadable
from forgeonce.errors import InputError
from forgeonce.forges.address import split_repository
from forgeonce.forges.registry import KINDS, kind_of_host, spec_of
from forgeonce.repo.plan import SECRET_VARIABLE, GitTemplate, Plan
from forgeonce.repo.settings.wanted import RepositorySettings
from forgeonce.urls import check_url

PLAN_FILE = "forgeonce-plan.yaml"
STATE_FOLDER = ".forgeonce"
MAX_PLAN_BYTES = 256 * 2**10
_BRANCH = re.compile(r"(?!HEAD$|refs/|.*(?:\.\.|\.lock(?:/|$)|\.$))\w[\w.-]*(?:/\w[\w.-]*)*", re.A)
_AUTHOR = re.compile(r"[^<>\s][^<>]* <[^<>@\s]+@[^<>@\s]+>")
_MESSAGE = re.compile(r"[^\x00-\x08\x0b-\x1f\x7f]+")
_BACKSLASH_OR_PAIR = re.compile(rb"\\\\|(?P<pair>\\ud[89ab]..\\ud[c-f]..)", re.I)
_NUMERAL = re.compile(r"[-+.]?[0-9.][-+.0-9A-Za-z]*")


class _PlanOnKnownForge(Plan, frozen=True, kw_only=True):
    """What a file must fit. `Plan` cannot list the forges itself, since pure code imports it."""

    forge: Literal[KINDS]  # type: ignore[valid-type]


class PlanFile(Struct, frozen=True):
    path: Path
    source: bytes
    plan: Plan

    @property
    def content(self) -> bytes:
        """What is stored and hashed. git converts line endings, and the plan must stay the same plan."""
        return self.source.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")

    @property
    def head(self) -> str:
        return digest_bytes(self.content)

    @property
    def state(self) -> Path:
        return self.path.parent / STATE_FOLDER


def read_plan(path: Path) -> PlanFile:
    source = _read(path, "no_plan", " `forgeonce repo init` writes a plan.")
    return PlanFile(path, source, parse_plan(source, str(path)))


def read_settings(path: Path) -> dict[str, Any]:
    """A file that holds what a plan has under `settings`."""
    root = _document(_read(path, "bad_plan"), str(path), RepositorySettings)
    return msgspec.convert(root.value, dict[str, Any])


def _read(path: Path, code: str, advice: str = "") -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_PLAN_BYTES + 1)
    except OSError as error:
        raise InputError(code, f"Cannot read {path}: {error.strerror}.{advice}") from None


def _document(source: bytes, name: str, shape: type[Section]) -> Node:
    if len(source) > MAX_PLAN_BYTES:
        raise InputError("bad_plan", f"{name} is larger than {MAX_PLAN_BYTES // 2**10} KiB.")
    try:
        return read_file(name, _numerals_as_written(_json_as_yaml(source)), shape)
    except Unreadable as error:
        raise InputError("bad_plan", f"{name}:{error.line or 1}: {error.reason}") from None
    except InvalidFile as error:
        raise InputError("bad_plan", error.detail) from None


def parse_plan(source: bytes, name: str) -> Plan:
    root = _document(source, name, _PlanOnKnownForge)
    plan = msgspec.convert(root.value, Plan)
    for key in ("repository", "template", "branch", "description", "commit", "settings", "secret_env"):
        try:
            _check(plan, key)
        except InputError as error:
            raise InputError("bad_plan", f"{name}:{line_of(root, key)}: {key}: {error.detail}") from None
    return plan


def _check(plan: Plan, key: str) -> None:
    """Whether plain HTTP may be used is decided when a token is about to be sent."""
    if key == "repository":
        _, names = split_repository(plan.repository, allow_http=True)
        host = urlsplit(plan.repository).hostname or ""
        has_subgroups = spec_of(plan.forge).root_probe is not None
        too_deep = len(names) > 2 and kind_of_host(host) and not has_subgroups
        if too_deep or re.search(r"[?#\s]|/-/", plan.repository):
            raise InputError("bad_plan", "The URL must end with the repository's name, and hold no space.")
    elif key == "template" and isinstance(plan.template, GitTemplate):
        if plan.template.git.lower().startswith(("http:", "https:")):
            check_url(plan.template.git, allow_http=True)
        elif re.match(r"\w+://[^/@]*:[^/@]*@", plan.template.git):
            raise InputError("bad_plan", "The URL holds a password.")
    elif key == "branch" and not _BRANCH.fullmatch(plan.branch):
        raise InputError("bad_plan", f"{plan.branch!r} is not a usable name for a branch.")
    elif key == "description" and re.search(r"[\x00-\x1f\x7f]", plan.description):
        raise InputError("bad_plan", "It must be one line.")
    elif key == "description" and plan.repeatable and len(plan.description) > 280:
        raise InputError("bad_plan", "It may have 280 characters, to leave room for the tag.")
    elif key == "commit" and not _AUTHOR.fullmatch(plan.commit.author):
        raise InputError("bad_plan", "The author must have the form `Name <address@example.com>`.")
    elif key == "commit" and not _MESSAGE.fullmatch(plan.commit.message.strip()):
        raise InputError("bad_plan", "The message must be text, with no control characters.")
    elif key == "settings":
        plan.settings.check()
    elif key == "secret_env":
        _check_secret_env(plan)


def _check_secret_env(plan: Plan) -> None:
    """No variable's name is quoted, as it may be the secret itself."""
    for name, variable in (plan.secret_env or {}).items():
        if name in plan.values:
            raise InputError(
                "bad_plan", f"{name!r} is a secret, but is also under `values`. Only name its variable here."
            )
        if variable is not None and not SECRET_VARIABLE.fullmatch(variable):
            raise InputError(
                "bad_plan", f"{name!r} takes the name of an environment variable, in capitals and with no $."
            )


def _json_as_yaml(source: bytes) -> bytes:
    """JSON is YAML, except that it escapes an emoji as a pair of surrogates. Write each such pair out."""
    try:
        msgspec.json.decode(source, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return source

    def written_out(found: re.Match[bytes]) -> bytes:
        return msgspec.json.decode(b'"%s"' % found[0], type=str).encode() if found["pair"] else found[0]

    return _BACKSLASH_OR_PAIR.sub(written_out, source)


def _numerals_as_written(source: bytes) -> bytes:
    """Quote each numeral that a number would not print back, so that 1.10 reaches a template intact."""
    parse(source, "yaml")  # Its limits on nesting hold for the scan below too.
    text, pieces, done = source.decode("utf-8-sig"), [], 0
    tokens: Iterator[Any] = yaml.scan(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    for token in tokens:
        if getattr(token, "plain", False) and _misprinted(token.value):
            pieces += [text[done : token.start_mark.index], f'"{token.value}"']
            done = token.end_mark.index
    return "".join([*pieces, text[done:]]).encode()


def _misprinted(text: str) -> bool:
    if not _NUMERAL.fullmatch(text):
        return False
    try:
        return len(text) > 15 or text != str(float(text) if "." in text else int(text))
    except ValueError:
        return True
