"""The review as one call, set up from arguments and the environment as the command is."""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import msgspec
from msgspec.structs import replace

from forgeonce.ci import Job, Target, open_target
from forgeonce.digest import digest
from forgeonce.errors import ForgeonceError, InputError
from forgeonce.git import Checkout, find_checkout
from forgeonce.model import Report, crash_error
from forgeonce.policy.load import TargetBranch
from forgeonce.review.context import Context
from forgeonce.review.exports import exporting
from forgeonce.review.receipt import Receipt
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Choices, Settings
from forgeonce.secrets import masker
from forgeonce.transport.outcomes import Limits

if TYPE_CHECKING:
    from forgeonce.review.exports.collecting import Export


def publish_review(
    reports: Iterable[Report] = (),
    *,
    pr: str | None = None,
    forge: str | None = None,
    token: str | None = None,
    allow_http: bool = False,
    limits: Limits | None = None,
    **choices: Unpack[Choices],
) -> Receipt:
    """Publish reports on a merge request. The arguments are those of `forgeonce review`; `note` is Markdown.

    A failed gate and a refusal are on the receipt. Raises InputError for bad input or a linter that proved
    too little, RejectedError if the forge said no, and UnverifiedError if the call should be made again.
    It runs an event loop of its own: from async code, call it through `asyncio.to_thread`.
    """
    reports = _checked(reports)
    settings = Settings(**choices)
    checkout = find_checkout(Path()) if reports or settings.run else None

    async def run(export: "Export | None") -> Receipt:
        env = dict(os.environ)
        async with open_target(
            pr=pr, kind=forge, token=token, allow_http=allow_http, env=env, limits=limits
        ) as target:
            if target is None:
                if export:
                    export.take_work_tree(was_to_run=settings.run)
                if crash := crash_error(reports):
                    raise crash
                notice = "This build is not for a merge request, so nothing was published."
                return Receipt(decision="REVIEW", verified=False, operations=(), warnings=(notice,))
            judged = settings.sha or target.sha or (checkout.head if checkout else None)
            if (reports or settings.run) and not judged:
                cause = f" ({checkout.problem})" if checkout and checkout.problem else ""
                raise InputError(
                    "no_commit",
                    f"Cannot tell which commit the reports are about{cause}. "
                    "Pass --sha, or run in its checkout.",
                )
            if not settings.sha and target.job and checkout and checkout.head:
                executed = any(one.executed for report in reports for one in report.runs)
                _check_checkout(target.job, checkout, lints_here=settings.run or executed)
            mask = masker(env, [target.token.strip()])
            seal = digest("cache-seal", env.get("FORGEONCE_CACHE_SECRET") or target.token.strip())
            context = Context(
                reports=reports,
                checkout=checkout,
                job=target.job,
                likely_target=_likely_target(target, checkout),
                env=env,
                mask=mask,
                cache_seal=seal,
                export=export,
            )
            chosen = replace(settings, sha=judged)
            return await reconcile(target.forge, target.repo, target.number, chosen, context)

    try:
        with exporting(settings.outputs, reports, token=token) as export:
            return asyncio.run(run(export))
    except ForgeonceError as error:
        crash = crash_error(reports)
        if crash is None or error.receipt or error.detail == crash.detail:
            raise
        raise InputError(crash.code, f"{crash.detail}\n{error.detail}") from None


def _likely_target(target: Target, checkout: Checkout | None) -> TargetBranch | None:
    """The branch that the job names, or else the default one, which most merge requests are for."""
    job = target.job
    if job and job.target_branch:
        return TargetBranch(target.repo, job.target_branch, job.target_sha)
    if checkout and checkout.head:
        refs = "refs/remotes/origin/"
        options = "--count=1", "--format=%(objectname) %(symref)", f"{refs}HEAD"
        tip, _, name = checkout.run("for-each-ref", *options).decode(errors="replace").partition(f" {refs}")
        if name:
            return TargetBranch(target.repo, name.strip(), tip)
    return TargetBranch(target.repo, job.default_branch) if job and job.default_branch else None


def _checked(reports: Iterable[Report]) -> list[Report]:
    """Records do not check their own fields, and a malformed report must never pass for a clean one."""
    try:
        checked = msgspec.json.decode(msgspec.json.encode(list(reports)), type=list[Report])
    except (TypeError, UnicodeError, msgspec.MsgspecError) as error:
        raise InputError("bad_report", f"`reports` must be a list of well-formed Reports: {error}") from None
    for report in checked:
        if report.baseline and not report.baseline.runs:
            raise InputError("bad_report", f"The baseline of {report.source} has no run.")
        if not report.runs:
            raise InputError("bad_report", f"The report of {report.source} has no run.")
        if any(
            finding.source != report.source
            for side in (report, report.baseline)
            if side
            for finding in side.findings
        ):
            raise InputError("bad_report", f"A finding in the report of {report.source} has another source.")
    return checked


def _check_checkout(job: Job, checkout: Checkout, *, lints_here: bool) -> None:
    """A trusted job checks out the base by default. Linting that would read as every finding being fixed."""
    made_here = job.starts_on_base or lints_here
    right = checkout.head in (job.sha, job.merge_sha)
    if made_here and job.sha and not right and not checkout.is_merge_of(job.sha):
        raise InputError(
            "wrong_checkout",
            f"This job is for commit {job.sha[:12]}, but another commit is checked out. Check that one "
            "out; or, if the reports were made from it elsewhere, name it with --sha.",
        )
