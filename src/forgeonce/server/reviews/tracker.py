"""Which open merge requests need a run, from what they looked like when last listed.

This memory only saves requests: without it, every open merge request needs a run. It holds nothing about a
merge request or repository that the latest listing did not show.
"""

import random
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from forgeonce.digest import digest_bytes
from forgeonce.forges.protocols import Directory, Forge, needs
from forgeonce.forges.records import OpenRequest
from forgeonce.policy.load import POLICY_PATH
from forgeonce.policy.policies import may_use_facts
from forgeonce.tasks import together

_TRUSTED_FOR = 24 * 3600.0
"""Seconds. Some changes, such as who is in a team, show in no listing and send no event."""
_MOST_SWEEPS_BETWEEN_RUNS = 16


@dataclass(slots=True)
class _Policy:
    tip: str | None = None
    digest: str = ""


@dataclass(slots=True)
class _Mark:
    state: int
    """A hash of the listed state for which a run was queued."""
    trusted_until: float
    unmoved: int = 0
    """How many sweeps in a row have found it unsettled and unchanged."""


@dataclass(slots=True)
class _Repository:
    policies: dict[str, _Policy] = field(default_factory=dict)
    """By target branch."""
    marks: dict[int, _Mark] = field(default_factory=dict)
    unsettled: set[int] = field(default_factory=set)
    """Those whose last run is under way, failed, or left something that a check can change."""


class Tracker:
    """Remembers each repository's last listing, and tells from the next one what needs a run."""

    def __init__(self, *, backs_off: bool = False) -> None:
        """`backs_off`: sweeps repeat an unsettled run less and less often, leaving it to events."""
        self._backs_off = backs_off
        self._repos: dict[str, _Repository] = {}

    def _of(self, repo: str) -> _Repository:
        return self._repos.setdefault(repo, _Repository())

    def keep_only(self, repos: Collection[str]) -> None:
        self._repos = {repo: self._repos[repo] for repo in repos if repo in self._repos}

    def note(self, repo: str, number: int, *, settled: bool) -> None:
        unsettled = self._of(repo).unsettled
        (unsettled.discard if settled else unsettled.add)(number)

    def has_unsettled(self, repo: str) -> bool:
        return repo in self._repos and bool(self._repos[repo].unsettled)

    def forget(self, repo: str, number: int) -> None:
        """News of this merge request could not be queued, so the next sweep must not skip it."""
        if known := self._repos.get(repo):
            known.marks.pop(number, None)

    async def open_requests(self, forge: Forge, repo: str) -> Sequence[OpenRequest]:
        requests = await needs(Directory, forge).open_requests(repo)
        known = self._of(repo)
        numbers, targets = {one.number for one in requests}, {one.target_branch for one in requests}
        known.policies = {branch: policy for branch, policy in known.policies.items() if branch in targets}
        known.marks = {number: mark for number, mark in known.marks.items() if number in numbers}
        known.unsettled &= numbers
        return requests

    async def due(
        self, forge: Forge, repo: str, requests: Sequence[OpenRequest], shared: str, *, sweep: bool = True
    ) -> dict[int, bool]:
        """Those that need a run, each with whether it has moved. The caller must queue them or `forget` them.

        `shared` stands for the organisation's policy. `sweep` is false when an event prompted the question.
        """
        targets = sorted({one.target_branch for one in requests})
        digests = await together(self._policy(forge, repo, branch) for branch in targets)
        policies = dict(zip(targets, digests, strict=True))
        known, now, due = self._of(repo), time.monotonic(), {}
        for request in requests:
            state = hash((request, policies[request.target_branch], shared))
            mark = known.marks.get(request.number)
            if not mark or mark.state != state or mark.trusted_until <= now:
                known.marks[request.number] = _Mark(state, now + _TRUSTED_FOR * random.uniform(0.5, 1))
                due[request.number] = True
            elif request.number in known.unsettled:
                mark.unmoved = mark.unmoved + 1 if sweep else 0
                if not self._backs_off or _time_to_repeat(mark.unmoved):
                    due[request.number] = False
        return due

    async def _policy(self, forge: Forge, repo: str, branch: str) -> str:
        tip = await forge.branch(repo, branch)
        policy = self._of(repo).policies.get(branch, _Policy())
        if tip != policy.tip:
            data = await forge.file(repo, tip, POLICY_PATH) if tip else None
            policy = _Policy(tip, "" if data is None else digest_bytes(data))
            if tip and data and may_use_facts(data):
                policy.digest += tip  # Facts and CODEOWNERS are read at the tip, so any push can matter.
            self._of(repo).policies[branch] = policy
        return policy.digest


def _time_to_repeat(sweeps: int) -> bool:
    """After 0, 1, 2, 4, 8 and 16 sweeps, and then after every 16."""
    return sweeps.bit_count() == 1 or sweeps % _MOST_SWEEPS_BETWEEN_RUNS == 0
