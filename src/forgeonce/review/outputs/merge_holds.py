"""What holds a merge, whether or not a branch rule says so. Each reason is a sentence."""

from collections.abc import Callable, Sequence

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import Statuses
from forgeonce.forges.records import Check, JobIdentity, MergeRequest, User
from forgeonce.review.findings.evidence import some_of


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
    statuses: Statuses, request: MergeRequest, asker: JobIdentity | None, ignored: Callable[[Check], bool]
) -> list[str]:
    try:
        checks = [
            check for check in await statuses.checks(request, asker) if not (check.own or ignored(check))
        ]
    except RejectedError as error:
        return [f"The bot cannot see whether the checks have passed. {error.detail}"]
    sentences = {"failed": "Checks have failed: {}.", "running": "Checks are still running: {}."}
    names = {state: {check.name for check in checks if check.state == state} for state in sentences}
    return [sentence.format(some_of(names[state])) for state, sentence in sentences.items() if names[state]]
