"""What does and does not prove that a job of GitHub or Gitea Actions is the only writer."""

import pytest
from harness.front import Response
from harness.jobs import WORKFLOW, actions_env, on_target, run_event, template

from forgeonce.ci.lock_proof import prove_serialized

github = pytest.mark.parametrize("world", ["github"], indirect=True)
NUMBER = "${{ github.event.pull_request.number }}"
EITHER = "${{ github.event.pull_request.number || github.ref }}"
BY_THE_JOB = {"job_id": 3, "job_name": "call / forgeonce"}


def workflow(group=None, on="pull_request", job="", top=""):
    own = f"    concurrency: {group}\n" if group else ""
    return f"on: {on}\n{top}\njobs:\n  forgeonce:\n    runs-on: ubuntu-latest\n{own}    {job}\n"


@pytest.fixture
def prove(world, tmp_path):
    def prove(text, name="pull_request", **more):
        pull = world.open({"a": "a\n"}, {WORKFLOW: text})
        event = run_event(pull) if name == "workflow_run" else None
        env = actions_env(world, pull, tmp_path, name, event, **more)
        proof = on_target(env, lambda target: prove_serialized(target, env))
        assert world.front.writes == []
        return proof

    return prove


def show_groups(world, *groups):
    body = {"total_count": len(groups), "concurrency_groups": list(groups)}
    world.routes.add("GET /repos/{o}/{n}/actions/runs/5150/concurrency_groups", lambda *_, **__: body)


def held(name, **more):
    member = {"run_id": 5150, "run_name": "review", "run_url": None, "run_html_url": None}
    member |= {"status": "in_progress", "position": 0, "position_url": "https://example.com/", **more}
    return {"group_name": name, "group_url": "https://example.com/", "group_members": [member]}


@github
@pytest.mark.parametrize(
    ("text", "name"),
    [
        (template("github.yml"), "pull_request"),
        (template("github-fork-publish.yml"), "workflow_run"),
        (workflow(NUMBER, "pull_request_target"), "pull_request_target"),
        (workflow(top="concurrency: ${{ github.workflow }}-${{ github.ref }}"), "pull_request"),
        (workflow(EITHER, "{pull_request: , push: {branches: [main]}, schedule: []}"), "pull_request"),
        (workflow(NUMBER, job="strategy: {matrix: {a: [1, 2]}}"), "pull_request"),
        (workflow("deploy", top=f"concurrency: {NUMBER}"), "pull_request"),
        (
            workflow("${{github.event.number||github.event.issue.number}}", "[pull_request, issue_comment]"),
            "pull_request",
        ),
    ],
    ids=range(8),
)
def test_the_workflow_proves_it_where_the_server_cannot(prove, text, name):
    proof = prove(text, name)
    assert (proof.holds, proof.reason.startswith("The workflow")) == (True, True), proof


@github
@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        (workflow(), "pull_request", "no concurrency group"),
        (workflow() + f"  other:\n    concurrency: {NUMBER}", "pull_request", "no concurrency group"),
        (workflow("review"), "pull_request", "not keyed"),
        (workflow("github.event.pull_request.number"), "pull_request", "not keyed"),
        (workflow("${{ github.head_ref || github.run_id }}"), "pull_request", "not keyed"),
        (workflow(NUMBER + "${{ github.sha }}"), "pull_request", "may differ"),
        (workflow(NUMBER + "${{ matrix.os }}"), "pull_request", "may differ"),
        (workflow(NUMBER + "${{ format('{0}', github.run_id) }}"), "pull_request", "may differ"),
        (workflow("${{ github.ref }}", "pull_request_target"), "pull_request_target", "may differ"),
        (workflow(EITHER, "[push, pull_request]"), "pull_request", "on push"),
        (workflow(NUMBER, "[pull_request, issue_comment]"), "pull_request", "on issue_comment"),
        (workflow(NUMBER, "workflow_run"), "workflow_run", "not keyed"),
        (
            workflow("${{ github.event.workflow_run.head_branch }}", "workflow_run"),
            "workflow_run",
            "not keyed",
        ),
        (workflow(f"{{group: '{NUMBER}', cancel-in-progress: true}}"), "pull_request", "cancel-in-progress"),
        (workflow(NUMBER, top="concurrency: {group: a, cancel-in-progress: true}"), "pull_request", "cancel"),
        (
            workflow(job="strategy: {matrix: {a: [1]}}", top=f"concurrency: {NUMBER}"),
            "pull_request",
            "matrix",
        ),
        (workflow(NUMBER) + "  call:\n    uses: ./other.yml", "pull_request", "called workflow"),
        ("on: [", "pull_request", "not one plain YAML"),
    ],
    ids=range(18),
)
def test_any_doubt_in_the_workflow_proves_nothing(prove, text, name, reason):
    proof = prove(text, name)
    assert (proof.holds, reason in proof.reason) == (False, True), proof


@github
@pytest.mark.parametrize(
    ("group", "holds"),
    [
        (held("forgeonce-1", **BY_THE_JOB), True),
        (held("review-refs/pull/1/merge", **BY_THE_JOB), True),
        (held("forgeonce-1", job_id=3, job_name="build"), False),
        (held("forgeonce-1", status="pending", position=1, **BY_THE_JOB), False),
        (held("forgeonce-1", run_id=4, **BY_THE_JOB), False),
        (held("forgeonce-1") | {"group_members": []}, False),
        (held("forgeonce", **BY_THE_JOB), False),
        (held("forgeonce-21", **BY_THE_JOB), False),
        (held("forgeonce-1-5150", **BY_THE_JOB), False),
        (held("pull_request-1", **BY_THE_JOB), False),
    ],
)
def test_the_forge_can_prove_it_for_a_called_workflow(world, prove, group, holds):
    show_groups(world, group)
    assert prove("on: pull_request\njobs: {call: {uses: acme/ci/review.yml@v1}}").holds is holds


@github
@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("on: pull_request\njobs: {call: {uses: ./a.yml, strategy: {matrix: {a: [1, 2]}}}}", {}),
        ("on: pull_request\njobs: {call: {uses: ./a.yml}}", {}),
        ("on: [", {}),
        (workflow(), {"GITHUB_WORKFLOW_SHA": ""}),
        (workflow(), {"GITHUB_WORKFLOW_REF": "acme/ci/review.yml@refs/heads/main"}),
        (workflow(), {"GITHUB_JOB": "another"}),
        (workflow(job="strategy: ${{ fromJSON(vars.PLAN) }}", top=f"concurrency: {NUMBER}"), {}),
    ],
    ids=range(7),
)
def test_the_whole_runs_group_proves_nothing_for_a_job_that_may_be_in_a_matrix(world, prove, text, more):
    show_groups(world, held("forgeonce-1"))
    assert not prove(text, **more).holds


@github
def test_a_run_that_the_forge_shows_in_no_group_is_not_proved_by_its_workflow(world, prove):
    show_groups(world)
    assert not prove(template("github.yml")).holds


@github
def test_a_name_that_only_looks_right_does_not_outrank_the_workflow(world, prove):
    show_groups(world, held("forgeonce-1"))
    assert prove(template("github.yml")).reason.startswith("GitHub shows")
    assert not prove(workflow("forgeonce-${{ github.run_attempt }}")).holds


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_gitea_must_be_a_release_that_heeds_the_group(world, prove):
    assert "ignores `concurrency`" in prove(template("gitea.yml")).reason
    for version, holds in [("1.26.0", True), ("14.0.0+gitea-1.22.0", False)]:
        world.front.reset()
        claim = Response(200, {"version": version})
        world.front.inject(claim, when=lambda request: request.path.endswith("/version"), times=9)
        assert prove(template("gitea.yml")).holds is holds
