"""The job that `forgeonce init` writes for GitLab CI."""

import shlex

from forgeonce.ci.job_files import JobFile, JobWriter, WantedJob, replace_lines, template

_PIPELINE = ".gitlab-ci.yml"
_INCLUDED = ".gitlab/forgeonce.yml"
_VARIABLES = (
    "Set the CI/CD variable FORGEONCE_TOKEN to the bot's token, masked and not protected.",
    "Set FORGEONCE_GIT_URL to your clone of forgeonce, as https://HOST/GROUP/forgeonce.git@REF.",
)


def _job_file(wanted: WantedJob) -> JobFile:
    """A pipeline that exists is never changed, so the job then goes in a file for it to include."""
    text = _job(wanted)
    if (wanted.root / _PIPELINE).exists():
        include = f"Add `- local: {_INCLUDED}` under `include:` in {_PIPELINE}."
        return JobFile(_INCLUDED, text, [include, *_VARIABLES])
    # As the only job, it has to start the pipeline.
    return JobFile(_PIPELINE, replace_lines(text, r"(?:# A \.post job|stage:)", []), _VARIABLES)


def _job(wanted: WantedJob) -> str:
    needs = wanted.needs
    toolchains = [f"apt-get update -qq && apt-get install -yqq {' '.join(needs.apt)}"] if needs.apt else []
    installs = "".join(f"    - {command}\n" for command in (*toolchains, *needs.commands))
    from_pip = [f"- pip install --quiet {' '.join(needs.pip)}"] if needs.pip else []
    review = ["forgeonce", "review", "--run"]
    if wanted.policy_from:
        review.append(f"--policy-from={wanted.policy_from}")

    text = replace_lines(template("gitlab-ci.yml"), "- pip install", from_pip)
    text = text.replace("  script:\n", f"{installs}  script:\n")
    text = replace_lines(text, "- forgeonce review", [f"- {shlex.join(review)} || exit $?"])
    # A whole report would need every linter, whatever its `paths`.
    return replace_lines(text, "artifacts:", [])


WRITER = JobWriter(
    signs=[_PIPELINE], ci_files=lambda root: [root / _PIPELINE, root / _INCLUDED], job_file=_job_file
)
