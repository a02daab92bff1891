"""Which jobs may merge."""

import pytest
from harness.jobs import WORKFLOW, actions_env, on_target, pipeline_env, run_event

from forgeonce.ci.trust import arming_obstacles


@pytest.fixture
def pull(world):
    return world.open({"a.py": "a\n"}, {"a.py": "b\n"})


def obstacles(env, pull):
    async def ask(target):
        request = await target.forge.review(target.repo, target.number).request()
        return await arming_obstacles(target.forge, target.job, request, env)

    return on_target(env, ask, pr=pull.url)


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
class TestGitLab:
    @pytest.mark.parametrize(
        ("env", "armed"),
        [({}, True), ({"CI": "true"}, False), ({"JENKINS_URL": "x"}, False), ({"CI": "woodpecker"}, False)],
    )
    def test_only_an_operator_is_trusted_without_a_known_system(self, world, pull, env, armed):
        assert (obstacles(env | {"FORGEONCE_TOKEN": world.token()}, pull) == []) is armed

    @pytest.mark.parametrize(
        ("setting", "armed"),
        [
            (None, False),
            ("ci/review.yml", False),
            ("review.yml@acme/ci", True),
            ("review.yml@acme/ci:v1", True),
            ("https://ci.example/review.yml", True),
            ("review.yml@{repo}", True),
            ("review.yml@{repo}:feature", False),
        ],
    )
    def test_the_projects_setting_decides_and_no_variable(self, world, pull, setting, armed):
        pull.project.settings["ci_config_path"] = setting and setting.format(repo=pull.repo)
        env = pipeline_env(world, pull, CI_CONFIG_PATH="review.yml@acme/ci")
        assert (obstacles(env, pull) == []) is armed

    @pytest.mark.parametrize("more", [{"CI_PIPELINE_SOURCE": "parent_pipeline"}, {"CI_PROJECT_PATH": "a/b"}])
    def test_the_setting_does_not_cover_children_or_other_projects(self, world, pull, more):
        pull.project.settings["ci_config_path"] = "review.yml@acme/ci"
        assert len(obstacles(pipeline_env(world, pull, **more), pull)) == 1

    @pytest.mark.parametrize(("branch", "armed"), [("main", True), ("feature", False), ("other", False)])
    def test_branch_pipelines(self, world, pull, branch, armed):
        env = pipeline_env(world, pull, CI_MERGE_REQUEST_IID="", CI_COMMIT_BRANCH=branch)
        assert (obstacles(env, pull) == []) is armed


@pytest.mark.parametrize("world", ["github", "gitea"], indirect=True)
def test_a_workflow_must_come_from_a_branch_that_the_author_cannot_push(world, pull, tmp_path):
    def armed(name, event=None, ref=None):
        more = {"GITHUB_REF": ref, "GITHUB_WORKFLOW_REF": f"{pull.repo}/{WORKFLOW}@{ref}"} if ref else {}
        return obstacles(actions_env(world, pull, tmp_path, name, event, **more), pull) == []

    assert armed("pull_request_target")
    assert armed("workflow_run", run_event(pull))
    assert armed("schedule", {})
    assert not armed("pull_request")
    assert not armed("pull_request", ref="refs/heads/main")  # As on the event that closes it.
    assert not armed("pull_request_review")
    assert not armed("merge_group", {})
    assert not armed("push", {}, "refs/heads/feature")
    assert not armed("workflow_dispatch", {}, "refs/heads/other")
    assert not armed("workflow_dispatch", {}, "refs/tags/main")
