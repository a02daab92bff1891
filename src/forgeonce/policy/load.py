"""Reading the policy files through the forge, each pinned to one commit."""

import re
from collections.abc import Collection, Coroutine
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.protocols import Forge, History, needs
from forgeonce.forges.records import MergeRequest, PathChange
from forgeonce.model import MergeMethod
from forgeonce.tasks import together

if TYPE_CHECKING:
    from forgeonce.policy.language.rules import Policy

POLICY_PATH = ".forgeonce.yaml"


class Origin(Struct, frozen=True):
    """Where an organisation's policy lives."""

    repo: str
    path: str
    ref: str

    def __str__(self) -> str:
        return f"{self.repo}:{self.path}@{self.ref}"

    @classmethod
    def parse(cls, text: str) -> "Origin":
        found = re.fullmatch(r"([^:@\s]+/[^:@\s]+):([^@]+)@(\S+)", text)
        if found and not {"", ".", ".."} & set(found[2].split("/")):
            return cls(*found.groups())
        raise InputError("bad_policy_from", f"--policy-from takes OWNER/REPO:PATH@REF, not {text!r}.")

    async def read(self, forge: Forge) -> bytes:
        commit = await needs(History, forge).commit(self.repo, self.ref)
        if commit is None or (data := await forge.file(self.repo, commit, self.path)) is None:
            raise InputError("policy_not_found", f"{self} does not exist, or the token may not read it.")
        return data


class Policies(Struct, frozen=True, kw_only=True):
    """The policies that govern one merge request."""

    target: str
    """The target branch's commit that was read."""
    layers: "tuple[Policy, ...]" = ()
    """The organisation's, then the repository's. Empty with no policy."""
    digest: str | None = None
    paths: tuple[str, ...] = (POLICY_PATH,)
    """The files in this repository that hold policy, or would."""
    origin: Origin | None = None

    @property
    def can_approve(self) -> bool:
        """Only the first policy can allow approval, so a repository cannot overrule its organisation."""
        return bool(self.layers and self.layers[0].obligations)

    @property
    def method(self) -> MergeMethod:
        return next((layer.spec.merge.method for layer in self.layers if layer.spec.merge.method), "merge")

    def ignores_check(self, name: str) -> bool:
        """Whether a merge need not wait for this check. A repository can only narrow the list above it."""
        lists = [layer.spec.merge.ignore_checks for layer in self.layers]
        if not (lists and lists[0]):
            return False
        return all(_is_among(name, globs) for globs in lists if globs is not None)

    def listed(self, sources: Collection[str]) -> set[str]:
        """Those of `sources` that some policy lists under `reports`."""
        return {source for layer in self.layers for source, _ in layer.reports_among(sources)}

    def cover(self, file: PathChange) -> bool:
        return any(layer.rules_for(file.old_path) or layer.rules_for(file.new_path) for layer in self.layers)

    def use(self, field: str) -> bool:
        """Whether any rule may see this field of `mr`."""
        return any(field in rule.expression.selects for layer in self.layers for rule in layer.rules)

    @property
    def author_teams(self) -> set[str] | None:
        """The teams, in lower case, that rules look for in `mr.teams`. None if any team may matter."""
        asked = [rule.expression.teams for layer in self.layers for rule in layer.rules]
        return None if None in asked else {team.lower() for teams in asked for team in teams or ()}


def _is_among(name: str, globs: Collection[str]) -> bool:
    """Only `*` is special, since a matrix job is named like `test: [3.12, linux]`."""
    return any(fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", glob)) for glob in globs)


async def load_policies(forge: Forge, request: MergeRequest, policy_from: str | None) -> Policies:
    """The target branch's policy, under the organisation's. One that cannot be read fails the run."""
    origin = None if policy_from is None else Origin.parse(policy_from)
    target, shared, own = await _read(forge, request, origin, request.target_hint)
    policies = build_policies(own, shared, target=target, shared_name=str(origin))
    here = [origin.path] if origin and origin.repo.casefold() == request.repo.casefold() else []
    return replace(policies, origin=origin, paths=(POLICY_PATH, *here))


async def reread(forge: Forge, request: MergeRequest, policies: Policies, hint: str) -> tuple[str, bool]:
    """The target's tip now, and whether the policies are still these."""
    target, shared, own = await _read(forge, request, policies.origin, hint)
    return target, _digest(own, shared) == policies.digest


def build_policies(
    own: bytes | None,
    shared: bytes | None = None,
    *,
    target: str = "",
    own_name: str = POLICY_PATH,
    shared_name: str = "",
) -> Policies:
    """From the contents of a repository's policy and of its organisation's. The names are for errors."""
    if own is None and shared is None:
        return Policies(target=target)
    from forgeonce.policy.language.rules import compile_policy

    layers = [] if shared is None else [compile_policy(shared_name, shared, prefix="org/")]
    if own is not None:
        layers.append(compile_policy(own_name, own, above=layers))
    return Policies(target=target, layers=tuple(layers), digest=_digest(own, shared))


def _digest(own: bytes | None, shared: bytes | None) -> str:
    from forgeonce.digest import digest, digest_bytes

    return digest("policy", [None if data is None else digest_bytes(data) for data in (shared, own)])


async def _read(
    forge: Forge, request: MergeRequest, origin: Origin | None, hint: str | None
) -> tuple[str, bytes | None, bytes | None]:
    """The target's tip and both files. With no organisation, one round trip if `hint` is still the tip."""
    files: dict[str, bytes | None] = {}

    async def guess() -> None:
        # The hinted commit may be gone. If the cause is another, the read at the tip will say so.
        with suppress(RejectedError):
            if hint:
                files[hint] = await forge.file(request.repo, hint, POLICY_PATH)

    calls: list[Coroutine[Any, Any, Any]] = [forge.branch(request.repo, request.target_branch), guess()]
    tip, _, *shared = await together(calls + ([origin.read(forge)] if origin else []))
    if tip is None:
        raise RejectedError("not_found", f"The target branch {request.target_branch!r} does not exist.")
    own = files[tip] if tip in files else await forge.file(request.repo, tip, POLICY_PATH)
    return tip, shared[0] if shared else None, own
