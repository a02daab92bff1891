"""The commit statuses on a pull request's head. Gitea has no other kind of check."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from forgeonce.forges.adapter import if_forbidden
from forgeonce.forges.gitea.api import PullApi, route
from forgeonce.forges.gitea.records import CommitStatus, Row
from forgeonce.forges.records import Check, JobIdentity, MergeRequest, Status
from forgeonce.tasks import at_once
from forgeonce.transport.outcomes import Write

# Gitea stores any word as a state. One that is not here counts as a failure.
# Shown by test_only_known_states_pass.
_STATES: dict[str, Literal["passed", "running"]] = {
    "success": "passed",
    "skipped": "passed",
    "warning": "passed",
    "pending": "running",
}


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    from wcmatch import fnmatch

    return fnmatch.filter(names, pattern, flags=fnmatch.BRACE | fnmatch.DOTMATCH | fnmatch.FORCEUNIX)


def required_pass(patterns: Sequence[str], latest: dict[str, CommitStatus]) -> bool:
    """Each pattern must match some context, and each context that it matches must have ended well."""
    matches = ({latest[name].status for name in _matching(each, latest)} for each in patterns)
    return all(states and states.isdisjoint(("pending", "error", "failure")) for states in matches)


class GiteaStatuses(PullApi):
    async def checks(self, request: MergeRequest, asker: JobIdentity | None) -> tuple[Check, ...]:
        with if_forbidden("Reading checks needs the scope read:repository, and read access to the code."):
            latest, me = await at_once(self._statuses(request.head), self._api.me())
        own = await self._own([s for s in latest.values() if s.status == "pending"], asker) if asker else None
        return tuple(
            Check(
                name=name,
                state=_STATES.get(status.status, "failed"),
                own=status is own,
                by_bot=status.is_by(me),
            )
            for name, status in latest.items()
        )

    async def _own(self, running: Sequence[CommitStatus], asker: JobIdentity) -> CommitStatus | None:
        """The asking job's status: the only running one that links to its run, or else that has its name.

        The name alone will not do. Other runs have it too, and a job with a `name:` knows only its id.
        """
        if not running:
            return None
        if asker.url:
            # https://github.com/woodpecker-ci/woodpecker/blob/main/server/forge/common/status.go
            link = rf"^{re.escape(asker.url)}/\d+$"
            name = rf"/{re.escape(asker.name)}(/\d+)?$"
        else:
            # https://github.com/go-gitea/gitea/blob/main/services/actions/commit_status.go
            # Runs go by number in links, on Forgejo too, until https://github.com/go-gitea/gitea/pull/36842
            run = asker.run if await self._api.is_gitea_1_26() else asker.run_number
            link = rf"(?i)/{re.escape(self._repo)}/actions/runs/{re.escape(run)}/jobs/\d+$"
            name = rf" / {re.escape(asker.name)} \(\w+\)$"
        found = [status for status in running if re.search(link, status.target_url)]
        if len(found) > 1:
            found = [status for status in found if re.search(name, status.context)]
        return found[0] if len(found) == 1 else None

    async def is_due(self, request: MergeRequest, status: Status) -> bool:
        latest, me = await at_once(self._statuses(request.head), self._api.me())
        if (shown := latest.get(status.name.strip())) is None:
            return True
        passed = _STATES.get(shown.status) == "passed"
        return status.replaces(passed=passed, description=shown.description, by_bot=shown.is_by(me))

    async def set(self, request: MergeRequest, status: Status) -> Write[object]:
        state = "success" if status.passed else "failure"
        fields = {"context": status.name, "state": state, "description": status.description}
        path = f"{route(self._repo)}/statuses/{request.head}"
        return await self._transport.write("POST", path, fields, shape=Row)

    async def is_required(self, request: MergeRequest, name: str) -> bool | None:
        target = await self._target(request)
        return any(_matching(pattern, [name]) for pattern in target.required_checks) if target else None
