"""A GitLab job's definition at the commit that ran, through `include` and `extends`.

The files form layers: the main file overrides its includes, and a later include an earlier one. An include
whose content at the time cannot be known is an opaque layer, which may override anything beneath it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from forgeonce.ci.job import Env, Job
from forgeonce.ci.lock_proof import Definition, Unclear, listed, mapping, read_definition
from forgeonce.forges.gitlab.pipelines import Pipelines
from forgeonce.forges.protocols import Forge
from forgeonce.tasks import together

MAX_FILES = 150  # GitLab's own default limit on includes.
_PARALLEL_SUFFIX = re.compile(r"( [0-9]+/[0-9]+|: \[.*\])$")
_COMMIT = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_Layer = Definition | None
"""Null is an opaque layer."""


class _Place(NamedTuple):
    repo: str
    sha: str
    path: str


def without_parallel_suffix(name: str) -> str:
    return _PARALLEL_SUFFIX.sub("", name)


class JobDefinition:
    """One job's keywords, looked up through the layers, strongest first."""

    def __init__(self, layers: list[_Layer], name: str) -> None:
        self._layers = layers
        named = any(name in layer for layer in layers if layer)
        self.name = name if named else without_parallel_suffix(name)
        self.parallel = self.name != name

    def _sections(self, name: str, seen: set[str]) -> Iterator[_Layer]:
        """What makes up a job, strongest first."""
        if name in seen or len(seen) > MAX_FILES:
            return
        seen.add(name)
        own = [None if layer is None else mapping(layer.get(name)) for layer in self._layers]
        yield from own
        parents = next((section["extends"] for section in own if section and "extends" in section), None)
        for parent in reversed(listed(parents)):
            if isinstance(parent, str):
                yield from self._sections(parent, seen)

    def _visible(self, name: str) -> list[Definition]:
        return [section for section in self._sections(name, set()) if section]

    def certain(self, keyword: str) -> object:
        """The job's value for a keyword; null if it has none. Unclear if an opaque layer may set it."""
        for section in self._sections(self.name, set()):
            if section is None:
                raise Unclear(f"An include whose content is not fixed by the commit may set {keyword}.")
            if keyword in section:
                return section[keyword]
        return None

    def apparent(self, keyword: str) -> object:
        """The same from the files that can be read, for a keyword that `default` can supply."""
        own = self._visible(self.name)
        inherits = (mapping(section.get("inherit")) for section in own)
        inherited = next((inherit["default"] for inherit in inherits if "default" in inherit), "true")
        if inherited == "true" or keyword in listed(inherited):
            own += self._visible("default")
        return next((section[keyword] for section in own if keyword in section), None)

    def variables(self) -> dict[str, str | None]:
        """The variables that the files set for this job. Null for one that has no single value."""
        values: dict[str, set[str | None]] = defaultdict(set)
        for section in [*filter(None, self._layers), *self._visible("workflow"), *self._visible(self.name)]:
            for name, value in mapping(section.get("variables")).items():
                text = mapping(value).get("value", value)
                values[name].add(text if isinstance(text, str) else None)
            rules = [mapping(rule).get("variables") for rule in listed(section.get("rules"))]
            for varying in rules + listed(mapping(section.get("parallel")).get("matrix")):
                for name in mapping(varying):
                    values[name].add(None)
        return {name: found.pop() if len(found) == 1 else None for name, found in values.items()}


async def read_job(forge: Forge, job: Job, env: Env) -> JobDefinition:
    name, commit = env.get("CI_JOB_NAME"), env.get("CI_COMMIT_SHA")
    if not (name and commit) or job.event == "parent_pipeline":
        raise Unclear("The file that defines this job cannot be told.")
    source = await Pipelines(forge, job.repo).configuration()
    if source.remote or source.project:
        raise Unclear("The pipeline is defined outside the commit that ran.")
    seen: set[_Place] = set()

    async def layers(place: _Place) -> list[_Layer]:
        if place in seen or len(seen) > MAX_FILES:
            raise Unclear(f"{place.path} is included twice, or there are over {MAX_FILES} includes.")
        seen.add(place)
        content = await read_definition(forge, *place)
        places = [each for entry in listed(content.get("include")) for each in _included(entry, place)]
        beneath = await together(included(each) for each in reversed(places))
        return [content, *(layer for found in beneath for layer in found)]

    async def included(place: _Place | None) -> list[_Layer]:
        try:
            return await layers(place) if place else [None]
        except Unclear:
            return [None]

    return JobDefinition(await layers(_Place(job.repo, commit, source.path.lstrip("/"))), name)


def _included(entry: object, within: _Place) -> list[_Place | None]:
    """The files that an entry of `include` names, where a commit fixes them."""
    fields = {"local": entry} if isinstance(entry, str) else mapping(entry)
    ref = fields.get("ref")
    pinned = isinstance(ref, str) and _COMMIT.fullmatch(ref) and _literal(fields.get("project"))
    if fields.keys() == {"local"}:
        repo, sha, paths = within.repo, within.sha, fields["local"]
    elif fields.keys() == {"project", "ref", "file"} and pinned:
        repo, sha, paths = fields["project"], fields["ref"], fields["file"]
    else:
        return [None]
    return [_Place(repo, sha, path.lstrip("/")) if _literal(path) else None for path in listed(paths)]


def _literal(value: object) -> bool:
    return isinstance(value, str) and not re.search(r"[*$]|^https?://", value)
