"""The templates and the action, unedited, on real runners. Each run installs forgeonce, so they are few."""

import pytest
from harness.jobs import branch_env, pipeline_env, pull_event, run_event, template
from harness.reviewing import is_closed
from harness.runners import Machine, check_out

from forgeonce import Finding, Report, publish_review

BASE = {"app.py": "first = 1\n", "ruff.toml": 'lint.select = ["F401"]\n'}
HEAD = {"app.py": "first = 1\nimport os\n"}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def open_threads(pull):
    return [(each.path, each.line) for each in pull.comments() if each.thread and not is_closed(each)]


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_github_recovers_from_a_502_and_resolves_with_the_jobs_own_token(world, machine):
    world.token_kind = "actions"
    pull = world.open(BASE, {"app.py": "first = 1\nimport sys\n"})
    unused = Finding("ruff", "F401", "app.py", 2, "error", "`sys` imported but unused")
    publish_review([Report("ruff", (unused,))], pr=pull.url, token=world.token(), sha=pull.head)
    pull.push(HEAD)
    check_out(world, pull, machine.checkout)
    lost = world.front.inject(
        502, "lost", when=lambda request: request.is_write and "reviews" in request.path
    )

    done = machine.act(world, pull, template("github.yml"), "pull_request", pull_event(pull))
    assert done.returncode == 0, done.stdout
    fixed, new = (each for each in pull.comments() if each.thread)
    assert (len(lost.hits), "so it was not sent again" in done.stdout) == (1, True)
    assert (fixed.resolved_by, new.resolved_by, open_threads(pull)) == ("bot", None, [("app.py", 2)])


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_two_workflows_publish_a_forks_findings(world, machine):
    world.token_kind = "actions"
    pull = world.open(BASE, HEAD, fork=True)
    check_out(world, pull, machine.checkout)
    for workflow, name, event in [
        ("github-fork-lint.yml", "pull_request", pull_event(pull, pull.source.path)),
        ("github-fork-publish.yml", "workflow_run", run_event(pull, pull.source.path)),
    ]:
        assert pull.comments() == []
        done = machine.act(world, pull, template(workflow), name, event)
        assert done.returncode == 0, done.stdout
    assert open_threads(pull) == [("app.py", 2)], done.stdout


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_gitea(world, machine):
    pull = world.open(BASE, HEAD)
    check_out(world, pull, machine.checkout)
    done = machine.act(world, pull, template("gitea.yml"), "pull_request", pull_event(pull))
    assert (done.returncode, open_threads(pull)) == (0, [("app.py", 2)]), done.stdout


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_gitlab_includes_the_job_in_both_kinds_of_pipeline_and_recovers_from_a_502(world, machine):
    files = {
        ".gitlab-ci.yml": "include: review.yml\nstages: [check]\ntests: {stage: check, script: 'false'}\n",
        "review.yml": template("gitlab-ci.yml"),
    }
    pull = world.open(BASE | files, HEAD)
    check_out(world, pull, machine.checkout)
    for_request = pipeline_env(world, pull, CI_COMMIT_BRANCH="")
    for_branch = branch_env(world, pull)

    world.front.inject(502, "lost", when=lambda request: request.is_write and "discussions" in request.path)
    done = machine.gitlab_ci_local(for_request, "forgeonce")
    assert ("FAIL 75" in done.stdout, open_threads(pull)) == (True, []), done.stdout

    # This runner ignores `retry`. The project's failing tests must not hold the review back.
    done = machine.gitlab_ci_local(for_branch)
    assert ("PASS  forgeonce" in done.stdout, open_threads(pull)) == (True, [("app.py", 2)]), done.stdout
    assert (done.returncode, len(pull.comments())) == (1, 2)

    on_main = machine.gitlab_ci_local(for_branch | {"CI_COMMIT_BRANCH": "main"}, "--list")
    assert ("tests" in on_main.stdout, "forgeonce" in on_main.stdout) == (True, False), on_main.stdout
