"""What is said of a publication: in the ledger, over HTTP and by `--json`."""

from typing import Annotated, Literal, Self

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, RejectedError, UnverifiedError
from forgeonce.repo.publishing.lifecycle import FINAL, STAGES, Status, allowed

Uuid = Annotated[str, Meta(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", max_length=36)]
Sha = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}$", max_length=40)]
Head = Annotated[str, Meta(pattern=r"^sha256:[0-9a-f]{64}$", max_length=71)]
PAGE_SIZE = 100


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
    may_vary: bool = False
    """The template can use randomness or run code, so another run of the plan may make another commit."""


class Repository(Struct, frozen=True):
    """A repository that is proved to be the publication's own."""

    id: str
    path: str
    url: str


class Problem(Struct, frozen=True):
    """Why a publication ended without success, has come to rest before its end, or is no longer whole."""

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


SettingState = Literal["unchecked", "verified", "missing", "differs", "unknown", "refused"]


class SettingReport(Struct, frozen=True):
    """One setting. `detail` says what is wrong with it or, if it is verified, how this forge departs."""

    kind: str
    name: str
    state: SettingState
    detail: str = ""


class SettingsReport(Struct, frozen=True):
    """What the last run found. `pending`: a run is due. `differs`: people have pushed, so none may write."""

    status: Literal["pending", "verified", "incomplete", "differs", "cancelled"]
    items: tuple[SettingReport, ...]


class Projection(Struct, frozen=True, omit_defaults=True):
    """`project`, `compilation` and the publication's id are its provenance, which never changes."""

    project: Project
    compilation: Compilation
    publication: Publication
    settings: SettingsReport | None = None
    """Only if the plan has any. They follow the push, so the status is `succeeded` before they are made."""

    @property
    def cancelled(self) -> bool:
        return self.publication.status == "cancelled" or self._settings_are("cancelled")

    @property
    def replayable(self) -> bool:
        """It has succeeded, so a rerun looks at the repository again, and at any settings."""
        return self.publication.status == "succeeded" and not self.cancelled

    @property
    def closed(self) -> bool:
        """It has ended in a way that no rerun changes."""
        return self.final and not self.replayable

    @property
    def unfinished(self) -> bool:
        return not self.final or (self.replayable and self._settings_are("pending"))

    def _settings_are(self, status: str) -> bool:
        return self.settings is not None and self.settings.status == status

    @property
    def final(self) -> bool:
        return STAGES[self.publication.status] == FINAL

    @property
    def at_rest(self) -> bool:
        """It has ended, or goes no further until somebody runs it again."""
        return not self.unfinished or self.publication.problem is not None

    def having(self, **fields: object) -> Self:
        """A copy with these fields of `publication` changed."""
        return replace(self, publication=replace(self.publication, **fields))


class Page(Struct, frozen=True):
    """Some publications, in order of project. `next` is the `after` of any following page."""

    publications: tuple[Projection, ...]
    next: Uuid | None = None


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
    if status == "succeeded" and not problem:
        if not projection.settings or projection.settings.status == "verified":
            return projection
        problem = Problem("settings_unverified", "The settings have not been verified. Publish again.", True)
    problem = problem or Problem(status, f"The publication's status is {status}.", not projection.final)
    raise (_Unverified if problem.retryable and not projection.closed else _Rejected)(problem, projection)
