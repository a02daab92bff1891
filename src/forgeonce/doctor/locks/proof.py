"""What the proofs that a job is the only writer to its merge request have in common."""

import re
from collections.abc import Iterable
from typing import Any

import yaml
from msgspec import Struct

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import Forge

MAX_DEFINITION_BYTES = 2**20
Definition = dict[str, Any]


class Proof(Struct, frozen=True):
    holds: bool
    reason: str


class Unserialized(Exception):
    """Something shows that two jobs may write at once."""


class Unclear(Exception):
    """The job's definition does not settle it. The forge still may."""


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


def named_after(name: str, number: int, *, steady: Iterable[str], passing: Iterable[str]) -> bool:
    """Whether a group's name, with no definition to go by, is this merge request's and no single run's.

    `steady` are values that every run shares, and `passing` those that may differ from run to run.
    """

    def word(value: str) -> str:
        return rf"(?i)(?<![a-z0-9]){re.escape(value)}(?![a-z0-9])"

    for value in sorted(set(steady) - {"", str(number)}, key=lambda value: (-len(value), value)):
        name = re.sub(word(value), "", name)
    return re.findall("[0-9]+", name) == [str(number)] and not any(
        value == str(number) or re.search(word(value), name) for value in passing if value
    )
