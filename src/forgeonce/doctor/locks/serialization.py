"""Whether this job is, beyond doubt, the only one that writes to its merge request."""

from forgeonce.ci import Target
from forgeonce.ci.job import Env, Job
from forgeonce.doctor.locks import concurrency, resource_group
from forgeonce.doctor.locks.proof import Proof, Unclear, Unserialized


async def prove_serialized(target: Target, env: Env) -> Proof:
    job = target.job
    try:
        if job is None:
            raise Unclear("This is not a CI job, so nothing holds back another run.")
        if job.system in ("woodpecker", "other"):
            raise Unclear("This CI system shows no lock.")
        if not (job.requests or job.branch):
            raise Unclear("The job was not started for this merge request.")
        prove = resource_group.prove if job.system == "gitlab" else concurrency.prove
        return Proof(True, await prove(target.forge, job, target.repo, target.number, env))
    except (Unclear, Unserialized) as doubt:
        return Proof(False, str(doubt))


def advice(job: Job | None, kind: str | None) -> str:
    """What to add, for the job's CI system or else for the forge's own."""
    system = job.system if job else kind
    if system == "gitlab":
        return resource_group.ADVICE
    if system in ("github", "gitea"):
        snippet = concurrency.RUN_ADVICE if job and job.event == "workflow_run" else concurrency.ADVICE
        return snippet if system == "github" else f"{snippet} That needs Gitea 1.26 or later."
    return "Publish from one job at a time for each merge request, or from `forgeonce serve`."
