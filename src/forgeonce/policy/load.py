"""Reading the policy files through the forge, each pinned to one commit."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import InputError, RejectedError
from forgeonce.extras import MissingExtra
from forgeonce.forges.protocols import Forge, History, needs
from forgeonce.forges.records import MergeRequest
from forgeonce.policy.policies import POLICY_PATH, Policies
from forgeonce.tasks import at_once

if TYPE_CHECKING:
    from forgeonce.documents.shape import Problem
    from forgeonce.policy.language.policy_file import ReportSpec
    from forgeonce.policy.language.rules import Policy

__all__ = [
    "POLICY_PATH",
    "Origin",
    "Policies",
    "PolicyFiles",
    "TargetBranch",
    "load_policies",
    "read_policy_files",
]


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


class TargetBranch(Struct, frozen=True):
    repo: str
    name: str
    hint: str | None = None
    """A commit that may be its tip."""


class PolicyFiles(Struct, frozen=True):
    """The contents of a repository's policy and of its organisation's, each if there is one."""

    own: bytes | None
    shared: bytes | None = None
    target: str = ""
    """The target branch's commit that was read."""

    @property
    def digest(self) -> str:
        from forgeonce.digest import digest, digest_bytes

        parts = [None if data is None else digest_bytes(data) for data in (self.shared, self.own)]
        return digest("policy", parts)

    def compile(self, *, own_name: str = POLICY_PATH, shared_name: str = "") -> Policies:
        """The names are for errors."""
        if self.own is None and self.shared is None:
            return Policies(target=self.target)
        layers = [] if self.shared is None else [_compile(shared_name, self.shared, prefix="org/")]
        if self.own is not None:
            layers.append(_compile(own_name, self.own, above=layers))
        has_shared = self.shared is not None
        return Policies(target=self.target, layers=tuple(layers), has_shared=has_shared, digest=self.digest)


def _compile(name: str, data: bytes, *, prefix: str = "", above: "Sequence[Policy]" = ()) -> "Policy":
    from forgeonce.policy.language.rules import compile_policy

    policy = compile_policy(name, data, prefix=prefix, above=above)
    check_formats(name, data, policy.spec.reports)
    return policy


def check_formats(name: str, data: bytes, reports: "Mapping[str, ReportSpec]") -> None:
    """Raises InvalidFile for a bad `format` or `efm`. Only the readers can tell, and they are not pure."""
    from forgeonce.documents import parse
    from forgeonce.documents.shape import InvalidFile, Problem, line_of

    for source, report in reports.items():
        if key := "format" if report.format else "efm" if report.efm else None:
            from forgeonce.reports.format_table import Reader

            try:
                Reader(report.format, report.patterns)
            except InputError as error:
                line = line_of(parse(data, "yaml")[0], "reports", source, key)
                raise InvalidFile(name, [Problem(line, f"{key}: {error.detail}")]) from None


def problems_in(data: bytes) -> "list[Problem]":
    """What makes a policy invalid. Without the extra, only its shape is checked."""
    from forgeonce.documents.shape import InvalidFile

    try:
        _compile("", data)
    except InvalidFile as error:
        return error.problems
    except MissingExtra:
        pass
    return []


async def load_policies(
    forge: Forge, request: MergeRequest, policy_from: str | None, files: PolicyFiles | None = None
) -> Policies:
    """The target branch's policy, under the organisation's. One that cannot be read fails the run.

    `files` are those of the target branch, if they have been read already.
    """
    origin = None if policy_from is None else Origin.parse(policy_from)
    target = TargetBranch(request.repo, request.target_branch, request.target_hint)
    files = files or await read_policy_files(forge, target, origin)
    here = [origin.path] if origin and origin.repo.casefold() == request.repo.casefold() else []
    return replace(files.compile(shared_name=str(origin)), origin=policy_from, paths=(POLICY_PATH, *here))


async def read_policy_files(forge: Forge, target: TargetBranch, origin: Origin | None) -> PolicyFiles:
    """At the target's tip. With no organisation, this takes one round trip if the hint is still the tip."""

    async def guess() -> dict[str, bytes | None]:
        # The hinted commit may be gone. If the cause is another, the read at the tip will say so.
        with suppress(RejectedError):
            if target.hint:
                return {target.hint: await forge.file(target.repo, target.hint, POLICY_PATH)}
        return {}

    async def read_shared() -> bytes | None:
        return await origin.read(forge) if origin else None

    tip, guessed, shared = await at_once(forge.branch(target.repo, target.name), guess(), read_shared())
    if tip is None:
        raise RejectedError("not_found", f"The target branch {target.name!r} does not exist.")
    own = guessed[tip] if tip in guessed else await forge.file(target.repo, tip, POLICY_PATH)
    return PolicyFiles(own, shared, tip)
