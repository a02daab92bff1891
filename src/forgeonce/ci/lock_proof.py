"""Whether a job is, beyond doubt, the only one that writes to its merge request.

A CI system's proof has two sources. The job's definition, at the commit that ran, shows how the lock's name
is made. The forge may show who holds a lock, but only under its finished name, which `named_after` judges.
"""

import re
from collections.abc import Iterable
from typing import Any

import yaml
from msgspec import Struct

from forgeonce.ci.job import Env, Target
from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import Forge

OUTSIDE_CI = "This is not a CI job, so nothing holds back another run."
MAX_DEFINITION_BYTES = 2**20
Definition = dict[str, Any]


class Proof(Struct, frozen=True):
    holds: bool
    reason: str


class Unserialized(Exception):
    """Something shows that two jobs may write at once."""


class Unclear(Exception):
    """The job's definition does not settle it. The forge still may."""


async def prove_serialized(target: Target, env: Env) -> Proof:
    job = target.job
    if job is None:
        return Proof(False, OUTSIDE_CI)
    if job.system.prove_lock is None:
        return Proof(False, "This CI system shows no lock.")
    if not (job.requests or job.branch):
        return Proof(False, "The job was not started for this merge request.")
    try:
        return Proof(True, await job.system.prove_lock(target, job, env))
    except (Unclear, Unserialized) as doubt:
        return Proof(False, str(doubt))


class _Loader(yaml.BaseLoader):
    """Every scalar is text, so `on` stays a key. As in GitLab, `<<` overrides the keys that precede it."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        built: Definition = {}
        for key, value in self.construct_pairs(node, deep=True):
            if key == "<<":
                for merged in reversed(listed(value)):
                    built.update(mapping(merged))
            else:
                built[key] = value
        return built


async def read_definition(forge: Forge, repo: str, sha: str, path: str) -> Definition:
    """A YAML file of one document, through the forge: a job can change its checkout."""
    try:
        content = await forge.file(repo, sha, path)
    except RejectedError as error:
        raise Unclear(f"{path} cannot be read: {error.detail}") from None
    if content is None:
        raise Unclear(f"{path} is not in the commit that ran.")
    if len(content) > MAX_DEFINITION_BYTES:
        raise Unclear(f"{path} is larger than {MAX_DEFINITION_BYTES} bytes.")
    try:
        return mapping(yaml.load(content, _Loader))
    except (yaml.YAMLError, TypeError, RecursionError):
        raise Unclear(f"{path} is not one plain YAML document.") from None


def mapping(value: object) -> Definition:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    """CI files take one item in place of a list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def switched_on(value: object) -> bool:
    """True also for an expression, which may be."""
    return value is not None and not (isinstance(value, str) and value.lower() in ("false", "no", "off"))


def named_after(name: str, number: int, env: Env, *, steady: Iterable[str], passing: Iterable[str]) -> bool:
    """Whether a group's name, with no definition to go by, is this merge request's and no single run's.

    `steady` names the variables that every run shares, and `passing` those that may differ from run to run.
    In project 1001, `review/1001/mr7` is named after request 7, and `review-7-9000` is not.
    """

    def word(value: str) -> str:
        return rf"(?i)(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])"

    shared = {env.get(variable, "") for variable in steady} - {"", str(number)}
    for value in sorted(shared, key=lambda value: (-len(value), value)):
        name = re.sub(word(value), "", name)
    varying = filter(None, map(env.get, passing))
    may_vary = any(value == str(number) or re.search(word(value), name) for value in varying)
    return re.findall("[0-9]+", name) == [str(number)] and not may_vary
