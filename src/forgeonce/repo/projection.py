"""What is said of a publication: in the ledger, over HTTP and by `--json`."""

from typing import Annotated, Self

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.repo.publishing.lifecycle import FINAL, STAGES, Status, allowed

Uuid = Annotated[str, Meta(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", max_length=36)]
Sha = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}$", max_length=40)]
Head = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}$", max_length=71)]


class Project(Struct, frozen=True):
    """The project as it was when its publication began, whatever its live head is now."""

    id: Uuid
    head: Head
    repository: str


class Compilation(Struct, frozen=True, omit_defaults=True):
    """The commit that the head compiled to, and the version of the rules that made it."""

    compiler: int
    tree: Sha
    commit: Sha
    skipped: tuple[str, ...] = ()
    """The template's hooks, tasks and steps that were not run."""


class Repository(Struct, frozen=True):
    """A repository that is proved to be the publication's own."""

    id: str
    path: str
    url: str


class Problem(Struct, frozen=True):
    """Why a publication ended without success, or has come to rest before its end."""

    code: str
    detail: str
    retryable: bool = False

    @classmethod
    def of(cls, error: ForgeonceError) -> Self:
        return cls(error.code, error.detail, isinstance(error, UnverifiedError))


class Publication(Struct, frozen=True):
    """A null repository does not prove that none was made. `commit` is the one that the forge showed."""

    id: str
    status: Status
    repository: Repository | None = None
    commit: Sha | None = None
    problem: Problem | None = None

    def __post_init__(self) -> None:
        if self.status == "succeeded" and not (self.repository and self.commit):
            raise ValueError("a publication that succeeded names its repository and commit")


class Projection(Struct, frozen=True):
    """`project`, `compilation` and the publication's id are its provenance, which never changes."""

    project: Project
    compilation: Compilation
    publication: Publication

    @property
    def final(self) -> bool:
        return STAGES[self.publication.status] == FINAL

    @property
    def at_rest(self) -> bool:
        """It has ended, or goes no further until somebody runs it again."""
        return self.final or self.publication.problem is not None

    def having(self, **fields: object) -> Self:
        """A copy with these fields of `publication` changed."""
        return replace(self, publication=replace(self.publication, **fields))


class PublicationError(ForgeonceError):
    """A publication that has not succeeded. `projection` says how far it came."""

    def __init__(self, problem: Problem, projection: Projection) -> None:
        super().__init__(problem.code, problem.detail)
        self.projection = projection

    def facts(self) -> dict[str, object]:
        return dict(to_builtins(self.projection))


class _Rejected(PublicationError, RejectedError):
    pass


class _Unverified(PublicationError, UnverifiedError):
    pass


class PublicationChanged(RejectedError):
    """A later projection that cannot follow the pinned one."""

    def __init__(self, reason: str, current: Projection, rejected: Projection) -> None:
        super().__init__(
            "publication_changed", f"The publication changed in a way that it may not: {reason}."
        )
        self.current = current
        self.rejected = rejected

    def facts(self) -> dict[str, object]:
        return {"current": self.current, "rejected": self.rejected}


def check_succession(current: Projection, later: Projection) -> None:
    """Raise unless `later` can be a later view of the same publication."""
    old, new = current.publication, later.publication
    if (current.project, current.compilation, old.id) != (later.project, later.compilation, new.id):
        reason = "its provenance is another"
    elif old.repository and old.repository.id != (new.repository and new.repository.id):
        reason = f"its repository is no longer the one with id {old.repository.id}"
    elif not allowed(old.status, new.status):
        reason = f"{old.status} cannot be followed by {new.status}"
    else:
        return
    raise PublicationChanged(reason, current, later)


def require_success(projection: Projection) -> Projection:
    status, problem = projection.publication.status, projection.publication.problem
    if status == "succeeded":
        return projection
    problem = problem or Problem(status, f"The publication's status is {status}.", not projection.final)
    raise (_Unverified if problem.retryable and not projection.final else _Rejected)(problem, projection)
