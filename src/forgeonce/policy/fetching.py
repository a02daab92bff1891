"""Fetching what the compiled rules need, and no more. Whatever can lead to APPROVE is read by commit SHA."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from msgspec.structs import replace

from forgeonce.errors import ForgeonceError, UnverifiedError
from forgeonce.forges.paging import Once, files_per_read, read_files
from forgeonce.forges.protocols import Directory, Forge, History, Merges, needs
from forgeonce.forges.records import Comparison, Diff, MergeRequest, User
from forgeonce.policy.applying.checks import Situation
from forgeonce.policy.changed_files import assess_files, is_read
from forgeonce.policy.decide import Evidence
from forgeonce.policy.facts.fact_reader import Supplied, on_forge, read_facts
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.policies import Policies, paths_of
from forgeonce.tasks import at_once, together

_KEPT_FREE = 2
"""Requests in flight that reading ahead leaves to the comparison."""

_Batch = Once[dict[str, bytes | None]]


async def fetch_changes(
    forge: Forge, request: MergeRequest, policies: Policies, diff: Diff, supplied: Supplied
) -> Evidence:
    """The changed files, with what the rules make of each."""
    if not (request.head and (policies.rules or policies.obligations)):
        return Evidence(complete=bool(request.head))
    files, head = _Files(forge, request.repo), request.head
    comparison, mr = await at_once(files.compare(policies, head, diff), _about(forge, request, policies))
    base = comparison.merge_base
    needed = [file for file in comparison.changes if is_read(policies, file)]
    files.expect(base, [file.old_path for file in needed if file.old_path])
    files.expect(head, [file.new_path for file in needed if file.new_path])
    old, new = partial(files.read, base), partial(files.read, head)
    sources = on_forge(forge, request, policies.target, supplied)
    facts = await read_facts(policies, paths_of(comparison.changes), sources)
    situation = Situation(_with_size(mr, comparison, diff), facts)
    evidence = await assess_files(policies, comparison.changes, old, new, situation, head)
    return replace(evidence, base=base, complete=comparison.complete)


async def _about(forge: Forge, request: MergeRequest, policies: Policies) -> RequestFacts:
    """A field that costs a request is fetched only if some rule may see it."""
    teams: Sequence[str] = ()
    if policies.use("teams"):
        teams = await needs(Directory, forge).teams(request.repo, request.author, policies.author_teams)
    return RequestFacts(
        author=request.author.login,
        teams=list(teams),
        source_branch=request.source_branch,
        target_branch=request.target_branch,
        labels=list(request.labels),
        title=request.title,
        description=request.description.replace("\r\n", "\n"),  # As a browser sends it.
    )


def _with_size(mr: RequestFacts, comparison: Comparison, diff: Diff) -> RequestFacts:
    """What the forge cut short stays unknown, so that a large change never passes for a small one."""
    if not comparison.complete:
        return mr
    files = sorted(paths_of(comparison.changes))
    if not (diff.complete and set(files) <= set(paths_of(diff.files))):
        return replace(mr, files=files)
    signs = Counter(line[0] for file in diff.files for hunk in file.hunks or () for line in hunk.lines)
    return replace(mr, files=files, additions=signs["+"], deletions=signs["-"])


async def fetch_approvals(
    forge: Forge, request: MergeRequest, awaited: set[str]
) -> dict[str, Collection[str]]:
    """By the id of each user whose approval counts, the names among `awaited` that the user goes by."""
    if not awaited:
        return {}
    named = {name for name in awaited if "/" in name}

    async def names_of(user: User) -> set[str]:
        teams = await needs(Directory, forge).teams(request.repo, user, named) if named else ()
        return awaited & {name.lower() for name in (user.login, *teams)}

    excluded = (request.author.id, (await forge.me()).id)
    given = await needs(Merges, forge).merging(request.repo, request.number).approvals(request)
    users = [approval.user for approval in given if approval.current and approval.user.id not in excluded]
    found = await together(map(names_of, users))
    return {user.id: names for user, names in zip(users, found, strict=True) if names}


class _Files:
    """Reads files in batches, each when the first of its files is asked for."""

    def __init__(self, forge: Forge, repo: str) -> None:
        self._forge, self._repo = forge, repo
        self._batch_size = files_per_read(forge)
        self._batches: dict[tuple[str, str], _Batch] = {}
        """By commit and path."""

    def expect(self, commit: str, paths: Sequence[str]) -> None:
        new = [path for path in paths if (commit, path) not in self._batches]
        for start in range(0, len(new), self._batch_size):
            self._batch(commit, new[start : start + self._batch_size])

    def _batch(self, commit: str, paths: Sequence[str]) -> _Batch:
        async def read() -> dict[str, bytes | None]:
            return dict(zip(paths, await read_files(self._forge, self._repo, commit, paths), strict=True))

        batch = Once(read)
        self._batches.update({(commit, path): batch for path in paths})
        return batch

    async def compare(self, policies: Policies, head: str, diff: Diff) -> Comparison:
        """The changed paths. Finding them takes some round trips, which also serve to read the head's files.

        `diff` is pinned to no commit, so it only suggests what to read.
        """
        paths = [file.new_path for file in diff.files if file.new_path]
        likely = iter([path for path in paths if policies.formats(path)])
        compared: list[Comparison] = []

        async def compare() -> None:
            compared.append(await needs(History, self._forge).compare(self._repo, policies.target, head))

        async def read_ahead() -> None:
            with suppress(ForgeonceError):  # If the file matters, it is asked for again.
                while not compared and (some := list(islice(likely, self._batch_size))):
                    await self._batch(head, some)()

        readers = self._forge.limits.in_flight - _KEPT_FREE
        await together([compare(), *(read_ahead() for _ in range(readers))])
        return compared[0]

    async def read(self, commit: str, path: str) -> bytes:
        self.expect(commit, [path])
        batch = await self._batches.pop((commit, path))()
        if (data := batch[path]) is None:
            raise UnverifiedError("bad_reply", f"The forge lists {path!r} at {commit[:12]} and withholds it.")
        return data
