"""A fact as the policy declares it: where it is read from."""

import re
from collections.abc import Iterator

from msgspec import Struct

from forgeonce.documents import format_of
from forgeonce.policy.language.policy_file import FactSpec, FileFormat


class Fact(Struct, frozen=True):
    """One entry under `facts`."""

    name: str
    label: str
    """Its name in messages and records, which tells an organisation's from a repository's."""
    spec: FactSpec

    @property
    def path(self) -> str:
        return self.spec.file or self.spec.beside or self.spec.nearest or ""

    @property
    def is_shared(self) -> bool:
        """Whether an organisation's policy declares it."""
        return self.label != self.name

    @property
    def is_relative(self) -> bool:
        return bool(self.spec.beside or self.spec.nearest)

    @property
    def format(self) -> FileFormat:
        return self.spec.format or format_of(self.path) or "yaml"

    def candidates(self, folder: str) -> list[str]:
        """The paths to try in turn, for a changed file in this folder."""
        above, steps = folder.split("/") if folder else [], self.path.split("/")
        depths = range(len(above), -1, -1) if self.spec.nearest else [len(above) - steps.count("..")]
        rest = steps[steps.count("..") :]
        return ["/".join([*above[:depth], *rest]) for depth in depths if depth >= 0]

    def problems(self) -> Iterator[str]:
        spec = self.spec
        if sum(map(bool, (spec.file, spec.beside, spec.nearest, spec.job))) != 1:
            yield "give one of file, beside, nearest and job: true"
        elif bool(spec.repo) != bool(spec.ref) or (spec.repo and not spec.file):
            yield "a fact from another repository has repo, ref and file"
        elif spec.repo and not (_is_plain(spec.repo) and re.fullmatch(r"[^:@\s]+/[^:@\s]+", spec.repo)):
            yield "write repo as OWNER/REPO"
        elif spec.ref and not (_is_plain(spec.ref) and " " not in spec.ref):
            yield "ref is a branch, a tag or a commit"
        elif self.path and not _is_plain(re.sub(r"^(\.\./)+", "", self.path) if spec.beside else self.path):
            yield "write file from the repository's root; for the changed file's folder, use beside"
        elif self.path and not (spec.format or format_of(self.path)):
            yield "its suffix names no format, so give one, such as format: yaml"


def _is_plain(path: str) -> bool:
    return path.isprintable() and not {"", ".", ".."} & set(path.split("/"))
