"""The policies that govern one merge request, taken together."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from msgspec import Struct

from forgeonce.diff import FileDiff
from forgeonce.forges.records import PathChange
from forgeonce.model import MergeMethod

if TYPE_CHECKING:
    from forgeonce.policy.language.policy_file import FileFormat, ReportSpec
    from forgeonce.policy.language.rules import Policy, Rule

POLICY_PATH = ".forgeonce.yaml"


class Policies(Struct, frozen=True, kw_only=True):
    """Each layer is judged alone and all must agree, so a repository cannot overrule its organisation."""

    target: str
    """The target branch's commit that was read."""
    layers: "tuple[Policy, ...]" = ()
    """The organisation's, then the repository's. Empty with no policy."""
    has_shared: bool = False
    """The first layer is an organisation's."""
    digest: str | None = None
    paths: tuple[str, ...] = (POLICY_PATH,)
    """The files in this repository that hold policy, or would."""
    origin: str | None = None
    """Where the organisation's lives, as `OWNER/REPO:PATH@REF`."""

    @property
    def decides(self) -> bool:
        """Whether there is a decision to make."""
        return bool(self.deciding)

    @property
    def deciding(self) -> "list[Policy]":
        """The layers that have a say in approving. One that only sets linters up just needs their reports."""
        return [layer for layer in self.layers if layer.decides]

    @property
    def rules(self) -> "list[Rule]":
        return [rule for layer in self.layers for rule in layer.rules]

    @property
    def lists_linters(self) -> bool:
        """Whether `--run` has anything to run."""
        return any(entry.run for layer in self.layers for entry in layer.spec.reports.values())

    @property
    def obligations(self) -> list[str]:
        return [name for layer in self.layers for name in layer.obligations]

    @property
    def can_approve(self) -> bool:
        """Only the first policy can allow approval."""
        return self.decides and bool(self.deciding[0].obligations)

    @property
    def method(self) -> MergeMethod:
        return next((layer.spec.merge.method for layer in self.layers if layer.spec.merge.method), "merge")

    @property
    def updates_branch(self) -> bool:
        """The organisation's choice, or else the repository's."""
        choices = (layer.spec.merge.update for layer in self.layers)
        return next((choice for choice in choices if choice is not None), False)

    def ignores_check(self, name: str) -> bool:
        """Whether a merge need not wait for this check. A repository can only narrow the list above it."""
        lists = [layer.spec.merge.ignore_checks for layer in self.deciding]
        if not (lists and lists[0]):
            return False
        return all(_is_among(name, globs) for globs in lists if globs is not None)

    def reports_among(self, sources: Collection[str]) -> "list[tuple[str, ReportSpec]]":
        return [pair for layer in self.layers for pair in layer.reports_among(sources)]

    def listed(self, sources: Collection[str]) -> set[str]:
        """Those of `sources` that some policy lists under `reports`."""
        return {source for source, _ in self.reports_among(sources)}

    def cover(self, *paths: str | None) -> bool:
        return any(layer.rules_for(path) for layer in self.layers for path in paths)

    def formats(self, path: str | None) -> "set[FileFormat]":
        """Each way in which some rule reads this file."""
        return {format for layer in self.layers for format in layer.views(path) if format}

    def use(self, field: str) -> bool:
        """Whether any rule may see this field of `mr`."""
        return any(field in each.selects for rule in self.rules for each in rule.expressions)

    @property
    def job_facts(self) -> set[str]:
        """The names of the facts that the job may supply: all that some rule uses."""
        return {fact.name for rule in self.rules for fact in rule.facts}

    @property
    def author_teams(self) -> set[str] | None:
        """The teams, in lower case, that rules look for in `mr.teams`. None if any team may matter."""
        asked = [each.teams for rule in self.rules for each in rule.expressions]
        return None if None in asked else {team.lower() for teams in asked for team in teams or ()}


def may_use_facts(data: bytes) -> bool:
    """Whether a policy file may rest on other files of the target branch. It errs towards yes."""
    return b"facts" in data or b"codeowners" in data


def paths_of(files: Iterable[FileDiff | PathChange]) -> list[str]:
    """Every path that these changes touch, on either side, once."""
    return list(dict.fromkeys(path for file in files for path in (file.old_path, file.new_path) if path))


def _is_among(name: str, globs: Collection[str]) -> bool:
    """Only `*` is special, since a matrix job is named like `test: [3.12, linux]`."""
    return any(fnmatchcase(name, re.sub(r"[?\[]", r"[\g<0>]", glob)) for glob in globs)
