"""From a job's variables to its merge request and commit."""

from pathlib import Path

import pytest
from harness.jobs import actions_env, branch_env, on_target, pipeline_env, pull_event, run_event

from forgeonce.ci import detect
from forgeonce.errors import InputError
from forgeonce.forges.records import Site

MERGE = "f" * 40
gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
github = pytest.mark.parametrize("world", ["github"], indirect=True)
actions = pytest.mark.parametrize("world", ["github", "gitea"], indirect=True)


@pytest.fixture
def pull(world):
    return world.open({"a.py": "a\n"}, {"a.py": "b\n"})


def place(target):
    return target.forge.site, target.repo, target.number, target.sha


def refusal(env, **options):
    with pytest.raises(InputError) as caught:
        on_target(env, **options)
    return caught.value


def source_of(world, pull):
    async def read(target):
        return (await target.forge.review(target.repo, target.number).request()).source_repo

    return on_target({}, read, pr=pull.url, token=world.token())


def test_outside_ci_the_url_is_needed_and_enough(world, pull):
    assert refusal({"CI": "false"}).code == "no_merge_request"
    target = on_target({"FORGEONCE_TOKEN": world.token()}, pr=pull.url)
    assert (*place(target), target.job) == (world.site, pull.repo, pull.number, None, None)
    assert world.front.log == []
    assert world.token() not in repr(target)


@gitlab
def test_a_merge_request_pipeline_needs_no_request(world, pull):
    target = on_target(pipeline_env(world, pull))
    assert place(target) == (world.site, pull.repo, pull.number, pull.head)
    assert (target.job.merge_sha, target.job.fork, world.front.log) == (None, False, [])


@gitlab
@pytest.mark.parametrize("kind", ["merged_result", "merge_train"])
def test_a_pipeline_on_a_temporary_commit_judges_the_head(world, pull, kind):
    env = pipeline_env(world, pull, CI_COMMIT_SHA=MERGE, CI_MERGE_REQUEST_EVENT_TYPE=kind)
    target = on_target(env | {"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": pull.head})
    assert (target.sha, target.job.merge_sha) == (pull.head, MERGE)


@gitlab
def test_a_branch_pipeline(world, pull):
    env = branch_env(world, pull)
    assert on_target(env | {"FORGEONCE_TOKEN": ""}) is None
    one = env | {"CI_OPEN_MERGE_REQUESTS": f"{pull.repo}!{pull.number}"}
    assert place(on_target(one)) == (world.site, pull.repo, pull.number, pull.head)
    two = env | {"CI_OPEN_MERGE_REQUESTS": f"{pull.repo}!8,{pull.repo}!{pull.number}"}
    assert refusal(two).code == "several_merge_requests"
    assert on_target(two, pr=pull.url).sha == pull.head


@gitlab
def test_a_merge_request_opened_after_the_job_began_is_found(world, pull):
    assert on_target(branch_env(world, pull, CI_COMMIT_BRANCH="main")) is None
    assert world.front.log == []
    assert on_target(branch_env(world, pull, CI_COMMIT_BRANCH="another")) is None
    assert place(on_target(branch_env(world, pull))) == (world.site, pull.repo, pull.number, pull.head)


@gitlab
def test_a_pipeline_in_a_fork_names_the_target_and_explains_its_missing_token(world, pull):
    fork = {"CI_PROJECT_PATH": "author/shop", "CI_MERGE_REQUEST_SOURCE_PROJECT_PATH": "author/shop"}
    target = on_target(env := pipeline_env(world, pull, **fork))
    assert (target.repo, target.job.fork) == (pull.repo, True)
    assert "fork" in refusal(env | {"FORGEONCE_TOKEN": ""}).detail
    assert "CI_JOB_TOKEN" in refusal(pipeline_env(world, pull, FORGEONCE_TOKEN="")).detail


def test_a_sub_path_comes_from_the_job_without_a_probe(tmp_path):
    from harness.gitlab import make_world

    with make_world(tmp_path, "/tools/gitlab") as world:
        pull = world.open({"a": "a\n"}, {"a": "b\n"}, owner="acme/team")
        for pr in (None, pull.url):
            target = on_target(pipeline_env(world, pull), pr=pr)
            assert place(target) == (world.site, pull.repo, pull.number, pull.head)
        assert world.front.log == []


@gitlab
def test_the_jobs_commit_is_not_lent_to_another_merge_request(world, pull):
    other = world.open({}, {"b.py": "b\n"}, beside=pull)
    env = pipeline_env(world, pull, CI_COMMIT_SHA=MERGE, CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=pull.head)
    target = on_target(env, pr=other.url)
    assert (target.number, target.sha, target.job.merge_sha) == (other.number, None, None)
    elsewhere = env | {"CI_API_V4_URL": "https://gitlab.example/api/v4"}
    assert place(on_target(elsewhere, pr=pull.url)) == (world.site, pull.repo, pull.number, None)


@github
@pytest.mark.parametrize(
    ("name", "merge"),
    [
        ("pull_request", MERGE),
        ("pull_request_review", MERGE),
        ("pull_request_review_comment", MERGE),
        ("pull_request_target", None),
    ],
)
def test_pull_request_events(world, pull, tmp_path, name, merge):
    target = on_target(actions_env(world, pull, tmp_path, name, GITHUB_SHA=MERGE))
    assert place(target) == (world.site, pull.repo, pull.number, pull.head)
    assert (target.job.merge_sha, target.job.annotates, world.front.log) == (merge, True, [])


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
@pytest.mark.parametrize("sign", ["GITEA_ACTIONS", "FORGEJO_ACTIONS", "NOTHING_BUT_THE_API_ADDRESS"])
def test_gitea_is_not_taken_for_github(world, pull, tmp_path, sign):
    env = actions_env(world, pull, tmp_path, GITHUB_SERVER_URL=f"{world.site.url}/")
    del env["GITEA_ACTIONS"]
    target = on_target(env | {sign: "true"})
    assert place(target) == (world.site, pull.repo, pull.number, pull.head)
    assert not target.job.annotates
    # GITHUB_TOKEN may be a real token for github.com.
    assert refusal(env | {"FORGEONCE_TOKEN": "", "GITHUB_TOKEN": "for-github"}).code == "no_token"


@github
def test_a_comment_names_the_pull_request_and_no_commit(world, pull, tmp_path):
    event = {"issue": {"number": pull.number, "pull_request": {"url": "ignored"}}}
    target = on_target(actions_env(world, pull, tmp_path, "issue_comment", event))
    assert place(target) == (world.site, pull.repo, pull.number, None)


@github
@pytest.mark.parametrize(
    ("name", "event", "ref"),
    [
        ("push", {}, "refs/heads/main"),
        ("push", {}, "refs/tags/v1"),
        ("schedule", {}, "refs/heads/main"),
        ("merge_group", {}, "refs/heads/gh-readonly-queue/main/pr-1-abc"),
        ("issue_comment", {"issue": {"number": 1}}, "refs/heads/main"),
    ],
)
def test_a_build_for_no_pull_request_needs_no_token(world, pull, tmp_path, name, event, ref):
    env = actions_env(world, pull, tmp_path, name, event, GITHUB_REF=ref, FORGEONCE_TOKEN="")
    assert (on_target(env), world.front.log) == (None, [])


@actions
def test_a_push_finds_its_branchs_pull_request(world, pull, tmp_path):
    env = actions_env(world, pull, tmp_path, "push", {}, GITHUB_REF="refs/heads/feature")
    assert place(on_target(env)) == (world.site, pull.repo, pull.number, pull.head)
    assert on_target(env | {"GITHUB_REF": "refs/heads/lonely"}) is None
    assert on_target(env | {"GITHUB_REF": "refs/heads/main"}, pr=pull.url).sha is None


@github
def test_a_finished_run_is_matched_by_fork_branch_and_commit(world, tmp_path):
    pull = world.open({"a.py": "a\n"}, {"a.py": "b\n"}, fork=True)
    source = source_of(world, pull)

    def found(event, **options):
        return on_target(actions_env(world, pull, tmp_path, "workflow_run", event), **options)

    assert place(found(run_event(pull, source))) == (world.site, pull.repo, pull.number, pull.head)
    assert found(run_event(pull, "stranger/copy")) is None
    assert found(run_event(pull, "stranger/copy"), pr=pull.url).sha is None
    assert found(run_event(pull)) is None
    assert found(run_event(pull, source, head_branch="other")) is None
    assert found(run_event(pull, source, event="schedule")) is None
    outdated = run_event(pull, source)
    pull.push({"a.py": "c\n"})
    assert found(outdated) is None


@actions
def test_an_empty_token_in_a_forks_job_is_explained(world, pull, tmp_path):
    env = actions_env(world, pull, tmp_path, event=pull_event(pull, "author/shop"), FORGEONCE_TOKEN="")
    error = refusal(env)
    assert (error.code, "runs for a fork" in error.detail) == ("no_token", True)


@github
@pytest.mark.parametrize("content", [None, "", "{}", '{"pull_request": {"number": "7"}}', "[" * 100_000])
def test_a_broken_event_is_an_error_unless_the_url_is_given(world, pull, tmp_path, content):
    env = actions_env(world, pull, tmp_path)
    path = Path(env["GITHUB_EVENT_PATH"])
    path.unlink() if content is None else path.write_text(content)
    assert "GITHUB_EVENT_PATH" in refusal(env).detail
    assert on_target(env, pr=pull.url).number == pull.number


@github
def test_the_kind_asked_for_must_be_the_jobs(world, pull, tmp_path):
    assert refusal(actions_env(world, pull, tmp_path), kind="gitlab").code == "no_forge"


def test_woodpecker(world, pull):
    env = {
        "CI": "woodpecker",
        "CI_FORGE_TYPE": world.site.kind.replace("gitea", "forgejo"),
        "CI_FORGE_URL": world.site.url,
        "CI_REPO": pull.repo,
        "CI_REPO_OWNER": pull.repo.split("/")[0],
        "CI_REPO_NAME": pull.repo.split("/")[1],
        "CI_REPO_DEFAULT_BRANCH": "main",
        "CI_COMMIT_SHA": pull.head,
        "CI_COMMIT_BRANCH": "main",
        "CI_PIPELINE_EVENT": "push",
    }
    assert on_target(env) is None
    env["FORGEONCE_TOKEN"] = world.token()
    for_pull = {"CI_PIPELINE_EVENT": "pull_request", "CI_COMMIT_PULL_REQUEST": str(pull.number)}
    for more in (for_pull, {"CI_COMMIT_BRANCH": "feature"}):
        assert place(on_target(env | more)) == (world.site, pull.repo, pull.number, pull.head)


def test_reviewdogs_variables(world, pull):
    kind = world.site.kind.upper()
    address = {
        "GITLAB": {"GITLAB_API": f"{world.site.url}/api/v4"},
        "GITHUB": {"GITHUB_API": f"{world.site.url}/api/v3/"},
        "GITEA": {"GITEA_ADDRESS": world.site.url},
    }[kind]
    owner, name = pull.repo.split("/")
    env = {"CI_REPO_OWNER": owner, "CI_REPO_NAME": name, "CI_COMMIT": pull.head, **address}
    assert on_target(env | {"CI_PULL_REQUEST": "false"}) is None
    assert "seven" in refusal(env | {"CI_PULL_REQUEST": "seven"}).detail
    env[f"REVIEWDOG_{kind}_API_TOKEN"] = world.token()
    for more in (
        {"CI_PULL_REQUEST": str(pull.number)},
        {"CI_PULL_REQUEST": pull.url},
        {"CI_BRANCH": "feature"},
    ):
        assert place(on_target(env | more)) == (world.site, pull.repo, pull.number, pull.head)


@pytest.mark.parametrize(
    ("more", "url"),
    [
        ({"REVIEWDOG_GITHUB_API_TOKEN": "t"}, "https://github.com"),
        ({"GITHUB_TOKEN": "t", "GITHUB_API": "https://api.github.com/"}, "https://github.com"),
        ({"GITHUB_TOKEN": "t", "GITHUB_API": "https://api.acme.ghe.com"}, "https://acme.ghe.com"),
        ({"GITHUB_TOKEN": "t", "FORGEONCE_FORGE_URL": "https://git.example/"}, "https://git.example"),
        ({"GITHUB_TOKEN": "t"}, None),
        ({"FORGEONCE_TOKEN": "t", "REVIEWDOG_GITHUB_API_TOKEN": "u"}, None),
        ({"REVIEWDOG_GITHUB_API_TOKEN": "t", "REVIEWDOG_GITLAB_API_TOKEN": "u"}, None),
    ],
)
def test_a_site_is_never_guessed_for_a_token(more, url):
    job = detect({"CI_REPO_OWNER": "acme", "CI_REPO_NAME": "shop", "CI_PULL_REQUEST": "7", **more})
    assert job.site == (url and Site("github", url))


def test_an_unknown_system_is_not_mistaken_for_a_build_with_no_merge_request():
    assert "CI_REPO_OWNER" in refusal({"JENKINS_URL": "https://ci.example"}).detail
