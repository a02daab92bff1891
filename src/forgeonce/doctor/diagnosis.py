"""What a deployment can and cannot guarantee. It only reads, unless `live`. A failure spares the rest."""

import asyncio
import os
import re
from collections.abc import Coroutine
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.ci import Job, Target, detect, job_token, open_target, system_of_forge
from forgeonce.ci.job import Env
from forgeonce.ci.lock_proof import OUTSIDE_CI, prove_serialized
from forgeonce.ci.trust import arming_obstacles
from forgeonce.doctor.live_check import LiveStep, Probe
from forgeonce.errors import ForgeonceError, InputError
from forgeonce.forges.protocols import Directory, Forge, SetsStatuses, needs
from forgeonce.forges.records import MergeRequest
from forgeonce.forges.registry import connect, spec_of
from forgeonce.policy.load import POLICY_PATH, Policies, load_policies
from forgeonce.review.outputs.merge_holds import request_obstacles
from forgeonce.review.settings import DEFAULTS, Settings
from forgeonce.secrets import masker
from forgeonce.tasks import together
from forgeonce.transport.client import Transport, deadline
from forgeonce.transport.outcomes import Limits

Prevention = Literal["single-writer-serialized", "unserialized-best-effort"]
SERIALIZED: Prevention = "single-writer-serialized"
BEST_EFFORT: Prevention = "unserialized-best-effort"


class Diagnosis(Struct, kw_only=True):
    """Null stands for unknown: the forge does not say, or could not be asked."""

    duplicate_prevention: Prevention = BEST_EFFORT
    duplicate_prevention_reason: str = "The forge could not be asked."
    ci: str = "none"
    forge: str | None = None
    forge_url: str | None = None
    forge_version: str | None = None
    comment_bytes: int | None = None
    suggestions: bool | None = None
    repository: str | None = None
    merge_request: int | None = None
    bot: str | None = None
    bot_id: str | None = None
    token_scopes: tuple[str, ...] | None = None
    can_comment: bool | None = None
    can_resolve: bool | None = None
    can_merge: bool | None = None
    policy: str | None = None
    policy_digest: str | None = None
    status_required: bool | None = None
    lone_pipeline: bool | None = None
    can_arm_merge: bool | None = None
    arming_obstacles: tuple[str, ...] | None = None
    live: tuple[LiveStep, ...] | None = None
    """Null also if no live check was asked for."""
    advice: tuple[str, ...] = ()
    error: str | None = None
    """The code of the first failure that left part of the report unknown; `detail` explains each."""
    detail: str | None = None
    exit_code: int = 0


def diagnose(
    *,
    pr: str | None = None,
    forge: str | None = None,
    token: str | None = None,
    policy_from: str | None = None,
    channel: str = DEFAULTS.channel,
    live: bool = False,
    allow_http: bool = False,
    limits: Limits | None = None,
) -> Diagnosis:
    """The report of `forgeonce doctor`, with the same arguments. Failures are on the report, not raised."""
    env = dict(os.environ)
    job = detect(env, forge)
    exam = _Examination(job, env)

    async def run() -> None:
        settings = Settings(channel=channel, policy_from=policy_from)
        if live and not pr:
            raise InputError(
                "usage", "--live writes a thread, so name a scratch merge request with --pr URL."
            )
        async with open_target(
            pr=pr, kind=forge, token=token, allow_http=allow_http, env=env, limits=limits
        ) as target:
            if target:
                await exam.merge_request(target, settings)
                if live:
                    await exam.live(target)
                elif exam.report.can_comment is None and not exam.report.error:
                    exam.advise(
                        "The forge does not say whether this token may comment. To find out, run "
                        "`forgeonce doctor --live --pr URL` on a scratch merge request."
                    )
                return
        exam.report.duplicate_prevention_reason = "This build is not for a merge request."
        exam.advise("Run doctor in the job that publishes, or name a merge request with --pr URL.")
        if job and job.site and job.repo:
            secret = token or job_token(job.site.kind, job, env)
            async with connect(job.site, secret, allow_http=allow_http, limits=limits) as site:
                await exam.account(site, job.repo)

    if pr or job or live:
        asyncio.run(exam.attempt(run()))
    else:
        exam.report.duplicate_prevention_reason = OUTSIDE_CI
        exam.advise("Name a merge request with --pr URL, to check the token and the policy.")
    if exam.report.duplicate_prevention != SERIALIZED:
        system = job.system if job else system_of_forge(exam.report.forge or forge)
        exam.advise(system.lock_advice(job.event if job else ""))
    return exam.report


class _Examination:
    """Fills in one report. Its parts run at once, and one that fails leaves only its own fields unknown."""

    def __init__(self, job: Job | None, env: Env) -> None:
        self.report = Diagnosis(ci=job.system.name if job else "none")
        self._env = env
        self._obstacles: list[str] = []

    def advise(self, *sentences: str) -> None:
        self.report.advice += sentences

    async def attempt(self, part: Coroutine[Any, Any, None]) -> None:
        """Run a part, and put its failure on the report."""
        try:
            await part
        except ForgeonceError as error:
            report, detail = self.report, masker(self._env)(error.detail)
            if report.error is None:
                report.error, report.detail, report.exit_code = error.code, detail, error.exit_code
            elif error.code != report.error:
                report.detail = f"{report.detail} {detail}"

    async def account(self, forge: Forge, repo: str) -> None:
        report = self.report
        report.forge, report.forge_url, report.repository = forge.site.kind, forge.site.url, repo
        report.comment_bytes = forge.abilities.body_limit
        report.suggestions = forge.abilities.suggestions != "none"
        await together(map(self.attempt, [self._bot(forge), self._access(forge, repo)]))

    async def merge_request(self, target: Target, settings: Settings) -> None:
        report = self.report
        report.merge_request = target.number
        if target.job and target.job.restricted and target.job.annotates:
            self.advise(
                "A fork's job usually has a read-only token, which gives annotations and no threads. "
                f"Publish from a second, trusted job: see Forks in docs/{target.job.system.name}.md."
            )
        parts = [
            self.account(target.forge, target.repo),
            self._lock(target),
            self._lone_pipeline(target),
            self._arming(target, settings),
        ]
        await together(map(self.attempt, parts))
        if report.can_merge is False:
            self._obstacles.append("The token may not merge.")
        if self._obstacles or report.error is None:  # One obstacle settles it, whatever else is unknown.
            report.can_arm_merge, report.arming_obstacles = not self._obstacles, tuple(self._obstacles)

    async def live(self, target: Target) -> None:
        probe, report = Probe(target.forge, target.repo, target.number), self.report
        with deadline(target.forge.limits.run):
            await self.attempt(probe.run())
        mask = masker(self._env)
        report.live = tuple(replace(step, detail=mask(step.detail)) for step in probe.steps.values())
        # What was tried outranks what the forge says of the token.
        proved = {"worked": True, "failed": False, "not_supported": False}
        report.can_resolve = proved.get(probe.steps["resolve"].result, report.can_resolve)
        if probe.steps["create"].result == "worked":
            report.can_comment = True

    async def _bot(self, forge: Forge) -> None:
        bot = await forge.me()
        self.report.bot, self.report.bot_id = bot.login, bot.id

    async def _access(self, forge: Forge, repo: str) -> None:
        access, report = await needs(Directory, forge).access(repo), self.report
        report.forge_version, report.token_scopes = access.version, access.scopes
        report.can_comment, report.can_resolve = access.can_comment, access.can_resolve
        report.can_merge = access.can_merge
        self.advise(*access.advice)

    async def _lock(self, target: Target) -> None:
        proof = await prove_serialized(target, self._env)
        self.report.duplicate_prevention = SERIALIZED if proof.holds else BEST_EFFORT
        self.report.duplicate_prevention_reason = proof.reason

    async def _lone_pipeline(self, target: Target) -> None:
        system = system_of_forge(target.forge.site.kind)
        self.report.lone_pipeline = await system.is_lone(target) if system.is_lone else False
        if self.report.lone_pipeline:
            self.advise(system.lone_advice)

    async def _arming(self, target: Target, settings: Settings) -> None:
        forge, report = target.forge, self.report
        request = await forge.review(target.repo, target.number).request()
        if request.state != "open":
            self._obstacles.append(f"It is {request.state} already.")
        self._obstacles += request_obstacles(request)
        self._obstacles += await arming_obstacles(forge, target.job, request, self._env)
        try:
            policies = await load_policies(forge, request, settings.policy_from)
        except InputError:
            report.policy = "invalid"
            self._obstacles.append("The policy cannot be used.")
            raise
        report.policy = _describe_policies(policies, request.target_branch)
        report.policy_digest = policies.digest
        self._obstacles += _policy_obstacles(policies, request.target_branch)
        await self._status(target, request, settings.channel, has_policy=policies.decides)

    async def _status(self, target: Target, request: MergeRequest, name: str, *, has_policy: bool) -> None:
        if not isinstance(target.forge, SetsStatuses):
            return
        statuses = target.forge.statuses(target.repo, target.number)
        self.report.status_required = required = await statuses.is_required(request, name)
        if has_policy and not required:
            state = "may not be" if required is None else "is not"
            self.advise(
                f"The commit status `{name}` {state} required, and unless it is, a person can merge what the "
                f"policy blocks. {spec_of(target.forge.site.kind).require_status_advice}."
            )


def _describe_policies(policies: Policies, branch: str) -> str:
    if not policies.layers:
        return "none"
    names = [str(policies.origin)] if policies.origin else []
    names.append(f"{POLICY_PATH} on {branch} at {policies.target[:12]}")
    layers = zip(names, policies.layers, strict=False)
    return "; ".join(f"{name} (rules: {len(layer.rules)})" for name, layer in layers)


def _policy_obstacles(policies: Policies, branch: str) -> tuple[str, ...]:
    if not policies.layers:
        return (f"There is no policy, so nothing is approved. Add {POLICY_PATH} to {branch}.",)
    if not policies.can_approve:
        return (f"{policies.origin or POLICY_PATH} lists no merge.obligations, so nothing is approved.",)
    problems = (problem for layer in policies.layers for problem in layer.unproved)
    return tuple(f"The policy never approves: {problem.message}." for problem in problems)


def diagnose_server(
    url: str, *, token: str | None = None, allow_http: bool = False, limits: Limits | None = None
) -> dict[str, object]:
    """The report of the `forgeonce serve` at `url`. On failure it has `error`, `detail` and `exit_code`."""
    secret = (token or os.environ.get("FORGEONCE_API_TOKEN", "")).strip()

    async def ask() -> dict[str, object]:
        if not re.fullmatch("[!-~]+", secret):
            raise InputError("no_token", "Set FORGEONCE_API_TOKEN to the token that the server was given.")
        async with Transport(url, allow_http=allow_http, limits=limits) as transport:
            reply = await transport.read("v1/doctor", headers={"Authorization": f"Bearer {secret}"})
        return reply.decode(dict[str, object])

    try:
        fields = asyncio.run(ask())
    except ForgeonceError as error:
        fields = {"error": error.code, "detail": error.detail, "exit_code": error.exit_code}
    else:
        fields.pop("exit_code", None)  # A server does not choose this process's exit code.
    proved = fields.pop("duplicate_prevention", None) == SERIALIZED
    return {"duplicate_prevention": SERIALIZED if proved else BEST_EFFORT, **fields}
