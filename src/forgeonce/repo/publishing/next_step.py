"""From what the ledger holds and what the forge shows, the next step of a publication. Pure.

A write is chosen only while `Record.write` is "unsent", and nothing sets it back to that but proof that the
forge never got the write. So one publication creates at most once and pushes at most once.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.forges import records
from forgeonce.repo.plan import TAG_PREFIX, Plan, tag_of
from forgeonce.repo.projection import Problem, Projection, Repository, SettingsReport
from forgeonce.repo.publishing.lifecycle import STAGES, UNKNOWN, Status
from forgeonce.transport.outcomes import Cause, Outcome, Write

Action = Literal["create", "push", "wait"]
_RECOVER = "run `forgeonce repo recover`"
_RESTORE = "restore it, and publish again in a folder with no .forgeonce"


class Record(Struct, frozen=True):
    """One publication in the ledger: what is said of it, and what only its driver needs."""

    projection: Projection
    plan: Plan
    write: Literal["unsent", "intended", "applied", "taken", "rejected"] = "unsent"
    """What became of the present stage's one write. `taken`: the name or the branch already existed."""
    answer: str = ""
    """What was heard in reply to it."""
    creating: dict[str, float] = {}
    """When each label or webhook was asked for that the forge has neither refused nor shown."""
    found_by_commit: bool = False
    """The repository has our commit, but nothing has shown who created it. So it may be anybody's."""

    @property
    def status(self) -> Status:
        return self.projection.publication.status

    @property
    def own_tag(self) -> str:
        return tag_of(self.plan.project, self.projection.project.head)

    @property
    def commits(self) -> list[str]:
        inherited = (earlier.commit for earlier in self.plan.predecessors if earlier.commit)
        return [self.projection.compilation.commit, *inherited]

    @property
    def tags_for_commits(self) -> list[str]:
        """The tags of the predecessors that name no commit, by which theirs is known."""
        return [tag_of(each.project, each.head) for each in self.plan.predecessors if not each.commit]

    def having(self, **fields: object) -> "Record":
        return replace(self, projection=self.projection.having(**fields))

    def reporting(self, settings: SettingsReport) -> "Record":
        return replace(self, projection=replace(self.projection, settings=settings))

    def tagged(self, text: str) -> bool:
        """Whether the text has the publication's own tag, or a predecessor's."""
        inherited = (tag_of(earlier.project, earlier.head) for earlier in self.plan.predecessors)
        return any(tag in text for tag in (self.own_tag, *inherited))


class Sight(Struct, frozen=True):
    """What a read of the forge showed."""

    repository: records.Repository | None = None
    tip: str | None = None
    landed: str | None = None
    """The one of `Record.commits`, or an earlier run's, that the branch is at or is descended from."""
    message: str = ""
    """The tip's message, read only if nothing of ours has landed."""
    claims_to_be_ours: bool = False
    """The repository has our tag, or the mark or commit of our recipe. Anybody could have put those there."""
    is_ours: bool | None = None
    """Whether the ledger or the forge bears that claim out. Null if the forge does not say."""


def decide(record: Record, sight: Sight, *, patient: bool, push_advice: str) -> Record | Action:
    """A record to store, or an action. `patient`: there is still time for a lagging forge to catch up."""
    if STAGES[record.status] < STAGES["publishing"]:
        return _provision(record, sight, patient)
    return _publish(record, sight, patient, push_advice)


def _provision(record: Record, sight: Sight, patient: bool) -> Record | Action:
    if found := sight.repository:
        if found.redirected:
            return _conflict(record, "The name redirects to a repository that was renamed or moved")
        if sight.landed or sight.is_ours:
            return replace(_pinned(record, found), found_by_commit=not sight.is_ours)
        if sight.claims_to_be_ours:
            if sight.is_ours is None and patient:
                return "wait"
            cause = (
                "A repository of that name claims to be from this plan or its like, but the forge does not "
                "show that this account created it. If one of your other accounts did, use its token and "
                f"{_RECOVER}"
            )
            return _conflict(record, cause)
        cause = "A repository of that name exists, and it does not carry this plan's tag"
        if TAG_PREFIX in found.description + sight.message:
            cause += f". It has another plan's. If that is this one before an edit, {_RESTORE}"
        return _conflict(record, cause)
    if record.status == "repository_unknown":
        return _still_unknown(record, "the repository was created")
    if record.write == "unsent":
        return "create"
    if record.write == "rejected":
        return _failed(record, "create_rejected", record.answer)
    if patient:
        return "wait"
    return _conflict(record, "The name is taken by a repository that the token cannot see")


def _publish(record: Record, sight: Sight, patient: bool, push_advice: str) -> Record | Action:
    found, pinned = sight.repository, record.projection.publication.repository
    if found is None:
        if patient and record.status == "publishing":
            return "wait"
        detail = (
            f"The forge does not show {record.plan.repository}. Run again; if it was deleted, {_RECOVER}."
        )
        return record.having(problem=Problem("repository_missing", detail, retryable=True))
    if found.redirected or not pinned or found.id != pinned.id:
        return _conflict(record, "The name now leads to another repository than the one that was created")
    if sight.landed:
        return record.having(status="succeeded", commit=sight.landed)
    if sight.tip:
        cause = f"The repository is at {sight.tip}, a commit that "
        if record.tagged(sight.message):
            other = "this plan made from another template or with other trust, or that someone has amended"
            return _conflict(record, f"{cause}{other}. For the earlier template or trust, {_RESTORE}")
        if TAG_PREFIX in sight.message:
            edited = f"another plan made. If that is this one before an edit, {_RESTORE}"
            return _conflict(record, cause + edited)
        return _conflict(record, f"{cause}is not ours")
    if record.found_by_commit:
        return _conflict(record, "The repository had this plan's commit, and no longer does")
    if record.status == "publication_unknown":
        return _still_unknown(record, "the commit was pushed")
    if record.write == "unsent":
        visibility = record.plan.visibility
        if not (found.private or visibility == "public" or (visibility == "internal" and found.internal)):
            return _failed(
                record, "repository_not_private", f"The repository is not {visibility}; nothing was pushed."
            )
        return "push"
    if record.write == "rejected":
        return _failed(record, "push_rejected", f"{record.answer} {push_advice}")
    if patient:
        return "wait"
    return record.having(status="publication_unknown")


def intend(record: Record) -> Record:
    """To be committed before the write is sent."""
    status = "provisioning_repository" if record.status == "compiling" else record.status
    return replace(record.having(status=status), write="intended", answer="")


def settle(record: Record) -> Record:
    """An intent with no outcome is unknown, whoever finds it."""
    if record.write == "intended" and record.status in UNKNOWN:
        return record.having(status=UNKNOWN[record.status])
    return record


def answered(record: Record, write: Write[object]) -> Record:
    """Take in what became of the intended write."""
    if isinstance(write.value, records.Repository):
        return _pinned(record, write.value)
    if write.applied:
        return replace(record, write="applied")
    record = replace(record, answer=write.detail)
    if write.outcome is Outcome.UNKNOWN:
        return settle(record)
    if write.outcome is Outcome.REJECTED:
        return replace(record, write="taken" if write.cause is Cause.NAME_TAKEN else "rejected")
    return replace(record, write="unsent")


def resumed(record: Record) -> Record:
    """As a run begins. What the last one found is not to be taken for this one's result."""
    if settings := record.projection.settings:
        record = record.reporting(replace(settings, status="pending"))
    return record.having(problem=None)


def replayed(record: Record, found: records.Repository | None) -> Record:
    """A publication that has succeeded, given what is at its address now."""
    pinned, url = record.projection.publication.repository, record.plan.repository
    if found and found.redirected:
        if not record.projection.settings:
            return record  # The old address still leads there.
        detail = f"{url} was published, and has been renamed or moved. Its settings were not looked at."
        return record.having(problem=Problem("repository_moved", detail))
    if found and pinned and found.id == pinned.id:
        return record
    if found:
        fate = "or moved, and another repository has its name. For a new one, name another in the plan, then"
    else:
        fate = "or hidden from this token. To publish it anew,"
    detail = f"{url} was published, and has since been deleted {fate} {_RECOVER}."
    return record.having(problem=Problem("repository_deleted", detail))


def cancelled(record: Record) -> Record:
    if record.status != "succeeded":
        return _ended(record, "cancelled", f"The publication was cancelled. To start over, {_RECOVER}.")
    if not (settings := record.projection.settings) or settings.status == "verified":
        return record
    detail = f"{record.plan.repository} is published, and its settings were cancelled. To go on, {_RECOVER}."
    return record.reporting(replace(settings, status="cancelled")).having(
        problem=Problem("cancelled", detail)
    )


def _pinned(record: Record, found: records.Repository) -> Record:
    """This is the repository, so the next stage begins, with its own write unsent."""
    repository = Repository(found.id, found.path, found.url)
    return Record(record.projection.having(status="publishing", repository=repository), record.plan)


def _still_unknown(record: Record, whether: str) -> Record:
    detail = (
        f"{record.answer} It is not known whether {whether}: {record.plan.repository} does not show it, "
        f"but it may yet. Running again only reads. To go on regardless, {_RECOVER}."
    )
    return record.having(problem=Problem(record.status, detail.lstrip(), retryable=True))


def _conflict(record: Record, cause: str) -> Record:
    detail = f"{cause}. For a new repository, name another in the plan, then {_RECOVER}."
    return _ended(record, "repository_conflict", detail)


def _failed(record: Record, code: str, cause: str) -> Record:
    return _ended(record, "failed", f"{cause} Mend the cause, then {_RECOVER}.", code)


def _ended(record: Record, status: Status, detail: str, code: str | None = None) -> Record:
    remains = f"Nothing was deleted: a repository may remain at {record.plan.repository}."
    return record.having(status=status, problem=Problem(code or status, f"{detail} {remains}"))
