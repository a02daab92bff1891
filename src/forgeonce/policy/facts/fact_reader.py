"""Reading the facts that the rules on the changed files use, and telling later whether any has changed.

A merge request must not vouch for itself. So nothing is read from its head, and a file that the job takes
from the checkout is refused if the request changes it.

Whoever writes a policy can learn what it reads, if only from which requests pass. So a repository's own
policy reads no repository of another owner, and on a server only those that the operator has named.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from forgeonce.digest import digest_bytes
from forgeonce.documents import format_of, parse
from forgeonce.documents.tree import MAX_BYTES, Node, Unreadable
from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.codeowners import Syntax
from forgeonce.forges.paging import read_files
from forgeonce.forges.protocols import Forge, History, needs
from forgeonce.forges.records import MergeRequest, Owners
from forgeonce.forges.registry import spec_of
from forgeonce.forges.spec import Spec
from forgeonce.model import FactPin
from forgeonce.policy.changes.lines import read_lines
from forgeonce.policy.facts.values import Facts, Place
from forgeonce.policy.language.fact_settings import Fact
from forgeonce.policy.language.policy_file import FileFormat
from forgeonce.policy.policies import Policies
from forgeonce.tasks import Call, at_once, together

CODEOWNERS = "CODEOWNERS"
_LONE_CR = re.compile(rb"\r(?!\n)")
_SELF_MADE = "is a file that this change edits"

Given = Mapping[str, str | Path | bytes]
"""By name, a local file. Bytes are a test case's value, as JSON."""


class Supplied(Struct, frozen=True):
    """What the job, or a server's operator, says about facts."""

    given: Given = {}
    repos: Collection[str] | None = None
    """The other repositories that a repository's own policy may read. Null is all of the same owner."""


class Live(Struct, frozen=True):
    """A merge request on a forge, from which other repositories can be read."""

    forge: Forge
    request: MergeRequest
    repos: Collection[str] | None

    def refusal(self, fact: Fact, changed: Collection[str]) -> str | None:
        """Why a fact that names a repository must not be read."""
        repo, own = (fact.spec.repo or "").casefold(), self.request.repo.casefold()
        if repo == own:  # The ref could be the request's own branch.
            may_be_edited = fact.spec.ref != self.request.target_branch and fact.path in changed
            return _SELF_MADE if may_be_edited else None
        if fact.is_shared:
            return None
        if self.repos is not None:
            is_named = repo in map(str.casefold, self.repos)
            return (
                None if is_named else f"is in {fact.spec.repo}, which the server's --facts-from does not name"
            )
        if repo.partition("/")[0] != own.partition("/")[0]:
            return "is in a repository of another owner, which only an organisation's policy may read"
        return None


class FactSources(Struct, frozen=True, kw_only=True):
    """Where facts come from."""

    target: Callable[[Sequence[str]], Call[Mapping[str, bytes | None]]]
    """Reads files at the commit that the policy came from."""
    given: Given
    """Each replaces the fact of its name, wherever the policy says that it is."""
    kinds: Sequence[str]
    """The kinds of forge whose CODEOWNERS may be meant."""
    live: Live | None = None


class _Read(Struct, frozen=True):
    value: Node | str
    """The contents, or a clause that says why there are none."""
    pins: Sequence[FactPin] = ()


def on_forge(forge: Forge, request: MergeRequest, commit: str, supplied: Supplied) -> FactSources:
    async def target(paths: Sequence[str]) -> dict[str, bytes | None]:
        return dict(zip(paths, await read_files(forge, request.repo, commit, paths), strict=True))

    live = Live(forge, request, supplied.repos)
    return FactSources(target=target, given=supplied.given, kinds=[forge.site.kind], live=live)


async def read_facts(policies: Policies, changed: Sequence[str], sources: FactSources) -> Facts:
    """Reads the facts and the CODEOWNERS that the rules on these changed paths use, and no others."""
    wanted = _wanted(policies, changed)
    off_target = {place: fact for place, fact in wanted.items() if _is_off_the_target(fact, sources)}
    on_target = {place: fact for place, fact in wanted.items() if place not in off_target}
    owned = {path for rule in policies.rules if rule.asks_codeowners for path in changed if rule.covers(path)}
    forges = [spec_of(kind) for kind in sources.kinds] if owned else []
    paths = {path for place, fact in on_target.items() for path in fact.candidates(place.folder)}
    paths.update(path for forge in forges for path in forge.codeowners_paths)
    files, others = await at_once(
        sources.target(sorted(paths)),
        together(_read_off_the_target(fact, sources, changed) for fact in off_target.values()),
    )
    reads = dict(zip(off_target, others, strict=True)) | _read_among(files, on_target)
    pins = [pin for read in reads.values() for pin in read.pins]
    pins += [pin for forge in forges for pin in _until_found(CODEOWNERS, forge.codeowners_paths, files)]
    return Facts(
        found={place: read.value for place, read in reads.items()},
        owners=_owners(forges, files, owned),
        pins=tuple(sorted(set(pins), key=lambda pin: (pin.name, pin.path))),
    )


def _wanted(policies: Policies, changed: Sequence[str]) -> dict[Place, Fact]:
    wanted: dict[Place, Fact] = {}
    for rule in policies.rules:
        if rule.facts:
            # A rule on the whole request may have no paths, and then applies even if no file changes.
            paths = list(filter(rule.covers, changed)) if rule.spec.paths else [""]
            wanted |= {Place.of(fact, path): fact for fact in rule.facts for path in paths}
    return wanted


def _read_among(files: Mapping[str, bytes | None], wanted: Mapping[Place, Fact]) -> dict[Place, _Read]:
    """Finds each fact among the target branch's files."""
    reads, parse_once = {}, cache(_parse)  # Many folders may have one nearest file.
    for place, fact in wanted.items():
        pins = _until_found(place.label, fact.candidates(place.folder), files)
        data = files.get(pins[-1].path) if pins else None
        absent = f"is missing: the target branch has no {fact.path}"
        reads[place] = _Read(absent if data is None else parse_once(data, fact.format), pins)
    return reads


def _is_off_the_target(fact: Fact, sources: FactSources) -> bool:
    """Whether it comes from anywhere but the target branch."""
    return bool(fact.spec.job or fact.spec.repo or fact.name in sources.given)


def _until_found(name: str, paths: Sequence[str], files: Mapping[str, bytes | None]) -> list[FactPin]:
    """Those that are missing count too, since a file that appears there would take over."""
    pins = []
    for path in paths:
        pins.append(FactPin(name=name, path=path, digest=_digest(files.get(path))))
        if pins[-1].digest:
            break
    return pins


def _digest(data: bytes | None) -> str | None:
    return None if data is None else digest_bytes(data)


async def _read_off_the_target(fact: Fact, sources: FactSources, changed: Collection[str]) -> _Read:
    spec, live = fact.spec, sources.live
    if fact.name in sources.given or not (live and spec.repo and spec.ref):
        return _read_given(fact, sources.given.get(fact.name), changed)
    if refusal := live.refusal(fact, changed):
        return _Read(refusal)
    data = await _read_elsewhere(live.forge, spec.repo, spec.ref, fact.path)
    pin = FactPin(name=fact.label, path=fact.path, digest=_digest(data), repo=spec.repo, ref=spec.ref)
    if data is None:
        where = f"{spec.repo}:{fact.path}@{spec.ref}"
        return _Read(f"is missing: {where} does not exist, or the token may not read it", [pin])
    return _Read(_parse(data, fact.format), [pin])


async def _read_elsewhere(forge: Forge, repo: str, ref: str, path: str) -> bytes | None:
    try:
        commit = await needs(History, forge).commit(repo, ref)
        return await forge.file(repo, commit, path) if commit else None
    except RejectedError:
        return None


def _read_given(fact: Fact, given: str | Path | bytes | None, changed: Collection[str]) -> _Read:
    if isinstance(given, bytes):
        return _Read(_parse(given, "json"))
    data = None if given is None else _read_local(Path(given))
    pins = [FactPin(name=fact.label, path=str(given or ""), digest=_digest(data), from_job=True)]
    if given is None:
        return _Read(f"is missing: pass --fact {fact.name}=FILE", pins)
    if data is None:
        return _Read(f"is missing: its file, {Path(given).name}, cannot be read", pins)
    if _is_changed_file(Path(given), changed):
        return _Read(_SELF_MADE, pins)
    return _Read(_parse(data, fact.spec.format or format_of(str(given)) or fact.format), pins)


def _read_local(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError):
        return None


def _is_changed_file(file: Path, changed: Collection[str]) -> bool:
    """Whether a local file is one of these paths within a checkout, or within the current folder."""
    real, here = file.resolve(), Path.cwd().resolve()
    roots = (folder for folder in real.parents if folder == here or (folder / ".git").exists())
    folded = {path.casefold() for path in changed}
    return any(real.relative_to(root).as_posix().casefold() in folded for root in roots)


def _parse(data: bytes, format: FileFormat) -> Node | str:
    try:
        first, *others = [read_lines(data).document()] if format == "lines" else parse(data, format)
    except Unreadable as error:
        return f"cannot be read: {error}"
    problems = {
        "has a carriage return that ends no line": format == "lines" and bool(_LONE_CR.search(data)),
        "is empty": first.value is None or not data,  # As a command that failed leaves it.
        "has more than one document": any(other.value is not None for other in others),
        "holds NUL, NaN or an HCL expression that is not a literal": not first.evaluable,
    }
    return next((problem for problem, holds in problems.items() if holds), first)


def _owners(
    specs: Sequence[Spec], files: Mapping[str, bytes | None], paths: Collection[str]
) -> dict[str, tuple[Owners, ...]]:
    owners: dict[str, tuple[Owners, ...]] = {}
    for spec in specs:
        data = next((data for path in spec.codeowners_paths if (data := files.get(path)) is not None), None)
        if not (data and spec.codeowners) or _LONE_CR.search(data):  # That would join the lines' owners.
            continue
        syntax: Syntax = import_module(spec.codeowners)
        owners_of = syntax.read(data.decode(errors="replace"))
        for path in paths:
            if (found := owners_of(path)) and owners.setdefault(path, found) != found:
                raise InputError(
                    "usage",
                    f"Forges differ on who owns {path} by this CODEOWNERS. Name yours with --forge, or in "
                    "a file of cases with the key forge.",
                )
    return owners


async def changed_facts(forge: Forge, repo: str, pins: Sequence[FactPin], tip: str | None) -> list[str]:
    """The names of those that are no longer as pinned. `tip` is the target's, if that has moved."""
    on_target = [pin for pin in pins if tip and not (pin.repo or pin.from_job)]
    elsewhere = [pin for pin in pins if pin.repo]
    at_tip, there = await at_once(
        read_files(forge, repo, tip or "", [pin.path for pin in on_target]),
        together(_read_elsewhere(forge, pin.repo or "", pin.ref or "", pin.path) for pin in elsewhere),
    )
    now = dict(zip([*on_target, *elsewhere], [*at_tip, *there], strict=True))
    # A pipe has nothing more to give.
    now |= {pin: _read_local(Path(pin.path)) for pin in pins if pin.from_job and not _is_pipe(pin.path)}
    return sorted({pin.name for pin, data in now.items() if _digest(data) != pin.digest})


def _is_pipe(path: str) -> bool:
    return Path(path).is_fifo() or Path(path).is_char_device()
