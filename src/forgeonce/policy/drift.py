"""Whether a judgement still describes what a merge would do."""

from collections.abc import Sequence
from itertools import compress

from forgeonce.forges.protocols import Forge, History, needs
from forgeonce.forges.records import MergeRequest
from forgeonce.model import Judgement
from forgeonce.policy.facts.fact_reader import changed_facts
from forgeonce.policy.load import Origin, TargetBranch, read_policy_files
from forgeonce.policy.policies import Policies, paths_of
from forgeonce.tasks import at_once, together

_ATTEMPTS = 5
_MAX_CLASHES = 20
_FEW = 16
"""So many files are read at two commits in one round trip, however much else the target has changed."""


class Drift:
    """Compares a judgement with the forge as it is now. Each check returns why it no longer holds."""

    def __init__(self, forge: Forge, request: MergeRequest, policies: Policies, judgement: Judgement) -> None:
        self._forge, self._request, self._policies, self._judgement = forge, request, policies, judgement
        self._tip = policies.target
        self._collisions_at: dict[str, list[str]] = {}
        self._behind: set[str] = set()

    def is_only_behind(self, reasons: Sequence[str]) -> bool:
        """Whether bringing the branch up to date would do away with all of these reasons."""
        return bool(reasons) and set(reasons) <= self._behind

    async def of_target(self) -> list[str]:
        """What has changed on the target's side: the policy, a fact, or a file that was judged."""
        origin = Origin.parse(self._policies.origin) if self._policies.origin else None
        target = TargetBranch(self._request.repo, self._request.target_branch, hint=self._tip)
        files = await read_policy_files(self._forge, target, origin)
        self._tip = files.target
        if files.digest != self._policies.digest:
            return ["The policy has changed since the decision."]
        moved_to = self._tip if self._tip != self._policies.target else None
        if names := await changed_facts(self._forge, self._request.repo, self._judgement.facts, moved_to):
            return [f"The fact {name} has changed since the decision." for name in names]
        if self._tip not in self._collisions_at:
            self._collisions_at[self._tip] = await self._collisions(self._tip)
        return self._collisions_at[self._tip]

    async def last_check(self) -> tuple[MergeRequest, list[str]]:
        """Ends on one round trip that shows the merge request, and the target at a tip that was examined."""
        forge, judged = self._forge, self._request
        review = forge.review(judged.repo, judged.number)
        for _ in range(_ATTEMPTS):
            fresh, tip = await at_once(review.request(), forge.branch(judged.repo, judged.target_branch))
            reasons = self._of_request(fresh)
            if reasons or tip == self._tip:
                return fresh, reasons
            if reasons := await self.of_target():
                return fresh, reasons
        return fresh, ["The target branch keeps moving."]

    def _of_request(self, fresh: MergeRequest) -> list[str]:
        judged = self._request
        if fresh.head != judged.head:
            return [f"The head moved from {judged.head[:12]} to {fresh.head[:12]}."]
        if fresh.target_branch != judged.target_branch:
            return [f"The target changed from {judged.target_branch} to {fresh.target_branch}."]
        if set(fresh.labels) != set(judged.labels) and self._policies.use("labels"):
            return ["The labels have changed since the decision."]
        for field in ("title", "description"):
            if getattr(fresh, field) != getattr(judged, field) and self._policies.use(field):
                return [f"The {field} has changed since the decision."]
        return []

    async def _collisions(self, tip: str) -> list[str]:
        """Merging a file that both sides changed makes contents that no rule has seen.

        So the target is compared with the merge base, and not with where it stood at the decision.
        """
        forge, repo, base = self._forge, self._request.repo, self._judgement.base or ""
        rebases = self._policies.method == "rebase"
        if rebases or tip not in (base, self._policies.target):
            again = await needs(History, forge).compare(repo, tip, self._request.head)
            if again.merge_base != base or not again.complete:
                return ["The merge base has changed since the decision."]
            if rebases and not again.rebases_as_shown:
                replayed = ["Replaying these commits could land changes that no rule saw. Rebase the branch."]
                self._behind.update(replayed if tip != base else ())
                return replayed
        if tip == base:
            return []
        clashes = (await self._changed_among(self._judgement.paths, base, tip))[:_MAX_CLASHES]
        reasons = [f"The target has also changed {path}. Bring the branch up to date." for path in clashes]
        self._behind.update(reasons)
        return reasons

    async def _changed_among(self, paths: Sequence[str], base: str, tip: str) -> list[str]:
        forge, repo = self._forge, self._request.repo
        if len(paths) > _FEW and (since := await needs(History, forge).compare(repo, base, tip)).complete:
            touched = set(paths_of(since.changes))
            return [path for path in paths if path in touched]

        async def differs(path: str) -> bool:
            one, other = await together(forge.file(repo, commit, path) for commit in (base, tip))
            return one != other

        return list(compress(paths, await together(map(differs, paths))))
