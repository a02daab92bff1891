"""People and checks outrank the bot: what holds a merge, whether or not a branch rule says so."""

from collections.abc import Callable, Sequence

from forgeonce.errors import RejectedError
from forgeonce.forges.protocols import Forge, Merges, SetsStatuses, needs
from forgeonce.forges.records import Check, JobIdentity, MergeRequest
from forgeonce.review.findings.evidence import some_of
from forgeonce.tasks import at_once


async def read_holds(
    forge: Forge, request: MergeRequest, asker: JobIdentity | None, ignored: Callable[[Check], bool]
) -> list[str]:
    """Each reason, as a sentence. `ignored` tells the checks that do not count."""

    async def objections() -> list[str]:
        objectors, bot = await at_once(
            needs(Merges, forge).merging(request.repo, request.number).objectors(request), forge.me()
        )
        people = {user.login for user in objectors if user.id != bot.id}
        return [f"Changes are requested by {some_of(people)}."] if people else []

    async def checks() -> list[str]:
        try:
            found = (
                await needs(SetsStatuses, forge).statuses(request.repo, request.number).checks(request, asker)
            )
        except RejectedError as error:
            return [f"The bot cannot see whether the checks have passed. {error.detail}"]
        return _unfinished([check for check in found if not (check.own or ignored(check))])

    by_people, by_checks = await at_once(objections(), checks())
    return by_people + by_checks


def _unfinished(checks: Sequence[Check]) -> list[str]:
    sentences = {"failed": "Checks have failed: {}.", "running": "Checks are still running: {}."}
    names = {state: {check.name for check in checks if check.state == state} for state in sentences}
    return [sentence.format(some_of(names[state])) for state, sentence in sentences.items() if names[state]]
