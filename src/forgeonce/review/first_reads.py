"""The first reads of a run, sent together.

Just after a push, a forge may show the request at one commit and its diff at another. Both are read again
until they agree with each other and with the branch.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from forgeonce.ci.job import same_repo
from forgeonce.errors import ForgeonceError, InputError, UnverifiedError
from forgeonce.forges.protocols import Directory, Forge, History, ListsSparingly, needs
from forgeonce.forges.records import Diff, Listing, MergeRequest
from forgeonce.policy.load import Origin, Policies, PolicyFiles, load_policies, read_policy_files
from forgeonce.review.context import Run
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.committed_files import Files
from forgeonce.review.plan.marker import Scope
from forgeonce.review.plan.observed import Observed, observe
from forgeonce.tasks import at_once, together

log = logging.getLogger("forgeonce")
_HEAD_WAITS = (1, 1, 2, 4, 8, 16, 16, 32, 32, 64, 64)
"""Pauses while a merge request catches up with its branch, in units of backoff: a minute in all."""


class State(Struct, frozen=True):
    """The merge request as the run found it."""

    request: MergeRequest
    policies: Policies | None
    """Null for a merge request that is no longer open, and with `policy_error`."""
    diff: Diff
    changes: Changes
    observed: Observed
    files: Files
    policy_error: InputError | None


class _Settled(Struct, frozen=True):
    """The merge request, once it has caught up with a push."""

    request: MergeRequest
    waited: bool
    """That took a wait, so whatever was read meanwhile may be out of date."""


async def read(run: Run, meanwhile: Callable[[MergeRequest], None] | None = None) -> State:
    """`meanwhile` is called as soon as the merge request is known, to start whatever needs no more."""

    async def settle() -> _Settled:
        settled = await _settle(run)
        if meanwhile:
            meanwhile(settled.request)
        return settled

    settling = asyncio.ensure_future(settle())

    if isinstance(run.review, ListsSparingly):
        run.review.spare_others()

    async def diff() -> Diff:
        early = await run.review.diff()
        settled = await settling
        stale = settled.waited or early.head not in (None, settled.request.head)
        return await run.review.diff() if stale else early

    async def observed() -> Observed:
        former = await together(_user_id(run.forge, name) for name in run.settings.former_bots)
        early, _ = await at_once(run.review.listing(former), run.forge.me())
        settled = await settling
        return await read_comments(run, settled.request, former, None if settled.waited else early)

    async def files() -> Files:
        request = (await settling).request
        files = Files(run.forge, request.repo, run.context.checkout)
        with suppress(ForgeonceError):  # The stage that needs a file will say so.
            await files.lines(request.head, _sure_to_be_fetched(run, request, await diffing))
        return files

    # All run to their end, so that the listing's warnings are known even if another read fails.
    loading = asyncio.ensure_future(_policies(run, settling))
    diffing = asyncio.ensure_future(diff())
    observing = asyncio.ensure_future(observed())
    fetching = asyncio.ensure_future(files())
    await asyncio.gather(settling, loading, diffing, observing, fetching, return_exceptions=True)
    request, current = settling.result().request, diffing.result()
    for pause in _HEAD_WAITS:
        if await _is_diff_of_head(run.forge, current, request):
            break
        await asyncio.sleep(pause * run.forge.limits.backoff)
        if (await run.review.request()).head != request.head:
            return await read(run, meanwhile)
        current = await run.review.diff()
    else:
        raise UnverifiedError("head_lagging", f"{request.url} shows the diff of another commit.")
    error = loading.exception()
    invalid = error if isinstance(error, InputError) and error.code == "invalid_policy" else None
    loaded = None if invalid else loading.result()
    return State(request, loaded, current, Changes(current), observing.result(), fetching.result(), invalid)


async def _policies(run: Run, settling: Awaitable[_Settled]) -> Policies | None:
    """The likely target's files are read at once, and used if the merge request then names that branch."""
    likely, policy_from = run.context.likely_target, run.settings.policy_from

    async def read_early() -> PolicyFiles | None:
        with suppress(ForgeonceError):  # If the cause is not a wrong guess, the next read will meet it too.
            if likely:
                origin = None if policy_from is None else Origin.parse(policy_from)
                return await read_policy_files(run.forge, likely, origin)
        return None

    early = asyncio.ensure_future(read_early())
    try:
        settled = await settling
        request = settled.request
        if request.state != "open":
            return None
        confirmed = likely and likely.name == request.target_branch and same_repo(likely.repo, request.repo)
        files = await early if confirmed and not settled.waited else None
        return await load_policies(run.forge, request, policy_from, files)
    finally:
        early.cancel()
        await asyncio.wait([early])


def _sure_to_be_fetched(run: Run, request: MergeRequest, diff: Diff) -> set[str]:
    """The files that a run without a checkout will need: those with findings in the diff, unless new."""
    checkout, job = run.context.checkout, run.context.job
    if (checkout and checkout.head) or (job and job.merge_sha):
        return set()
    if request.state != "open" or not is_commit(request.head, run.settings.sha):
        return set()
    edited = {file.new_path for file in diff.files if file.old_path}
    findings = [found for report in run.context.reports for found in report.findings if found.path in edited]
    changed = Changes(diff).files if findings else {}
    return {f.path for f in findings if f.path in changed and f.line in changed[f.path].added}


async def read_comments(
    run: Run, request: MergeRequest, former_bots: Sequence[str], listing: Listing | None = None
) -> Observed:
    """What the bot has published, by this listing or else by a new one."""
    listing = listing or await run.review.listing(former_bots)
    scope = Scope(request.project, str(request.number), run.settings.channel)
    observed = observe(listing, scope, await run.forge.me(), former_bots, author=request.author)
    run.journal.warnings.update(observed.warnings)
    return observed


async def _is_diff_of_head(forge: Forge, diff: Diff, request: MergeRequest) -> bool:
    """Around a push, either of the two may be the older. A diff that names no real commit is believed."""
    if diff.head is None or diff.head == request.head or request.state != "open":
        return True
    return isinstance(forge, History) and await forge.commit(request.repo, diff.head) is None


async def _settle(run: Run) -> _Settled:
    request = await run.review.request()
    for waits, pause in enumerate(_HEAD_WAITS):
        if not await _lags(run.forge, request, run.settings.sha):
            return _Settled(request, waited=waits > 0)
        if not waits:
            log.info("Waiting for the %s to show its latest commit.", run.forge.abilities.request_name)
        await asyncio.sleep(pause * run.forge.limits.backoff)
        request = await run.review.request()
    raise UnverifiedError("head_lagging", f"{request.url} does not show its branch's latest commit yet.")


async def _lags(forge: Forge, request: MergeRequest, judged: str | None) -> bool:
    """Whether the request does not show the judged commit yet, although its branch is at it."""
    if request.state != "open" or (request.head and is_commit(request.head, judged)):
        return False
    if not request.head:
        return True
    tip = request.source_repo and await forge.branch(request.source_repo, request.source_branch)
    return bool(tip and is_commit(tip, judged))


async def _user_id(forge: Forge, name: str) -> str:
    if name.isdecimal():
        return name
    if user := await needs(Directory, forge).user(name):
        return user.id
    raise InputError("usage", f"--former-bot {name}: the forge has no such user. Give a login or an id.")


def is_commit(commit: str, judged: str | None) -> bool:
    """Whether `judged`, which may be abbreviated, names this commit. Null stands for any."""
    return judged is None or commit.startswith(judged.lower())
