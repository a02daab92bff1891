"""What holds a merge, whether or not a branch rule says so. Each reason is a sentence."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import Statuses
from forgeonce.forges.records import Check, JobIdentity, MergeRequest, User
from forgeonce.review.findings.evidence import some_of
from forgeonce.tasks import at_once


def request_obstacles(request: MergeRequest) -> list[str]:
    """Why merging cannot be armed for this merge request, wherever the run takes place."""
    reasons = {
        "The source branch is in a fork, and forks are never merged automatically.": request.fork,
        "It is a draft. Mark it as ready.": request.draft,
    }
    return [reason for reason, holds in reasons.items() if holds]


def objections(objectors: Sequence[User], bot: User) -> list[str]:
    people = {user.login for user in objectors if user.id != bot.id}
    return [f"Changes are requested by {some_of(people)}."] if people else []


async def unfinished_checks(
    statuses: Statuses,
    request: MergeRequest,
    asker: JobIdentity | None,
    ignored: Callable[[Check], bool],
    former_head: Callable[[], Awaitable[str | None]] | None,
) -> list[str]:
    """`former_head` gives the head before an update of the branch. Its checks are awaited on this one too."""

    async def former_checks() -> Sequence[Check]:
        head = await former_head() if former_head else None
        return await statuses.checks(replace(request, head=head), None) if head else ()

    try:
        checks, former = await at_once(statuses.checks(request, asker), former_checks())
    except RejectedError as error:
        return [f"The bot cannot see whether the checks have passed. {error.detail}"]
    counted = [check for check in checks if not (check.own or ignored(check))]
    absent = {check.name for check in former if not ignored(check)} - {check.name for check in checks}
    names = {
        "Checks have failed: {}.": {check.name for check in counted if check.state == "failed"},
        "Checks are still running: {}.": {check.name for check in counted if check.state == "running"},
        "Checks have not started since the branch was updated: {}.": absent,
    }
    return [sentence.format(some_of(some)) for sentence, some in names.items() if some]
