"""What does and does not prove that a GitLab job is the only writer."""

import pytest
from harness.front import Response
from harness.jobs import branch_env, on_target, pipeline_env, template
from harness.simulator import Refuse

from forgeonce.ci.lock_proof import prove_serialized

pytestmark = pytest.mark.parametrize("world", ["gitlab"], indirect=True)

MAIN = ".gitlab-ci.yml"
KEY = "forgeonce-feature"
GOOD = "{resource_group: forgeonce-$CI_MERGE_REQUEST_IID}"
SHARED = "{resource_group: deploy}"
OPAQUE = "include: [{template: Jobs/SAST.gitlab-ci.yml}]\n"


def prove(world, files, settings=None, pipeline=pipeline_env, **more):
    pull = world.open({"a": "a\n"}, {MAIN: files} if isinstance(files, str | bytes) else files)
    pull.project.settings.update(settings or {})
    env = pipeline(world, pull, **more)
    proof = on_target(env, lambda target: prove_serialized(target, env))
    assert world.front.writes == []
    return proof


def show_groups(world, holders):
    def current_job(request, project, key):
        if key not in holders:
            raise Refuse(404, {"message": "404 Not found"})
        return holders[key] and {"id": holders[key], "status": "running"}

    world.routes.add("GET /projects/{project}/resource_groups/{key}/current_job", current_job)
    world.routes.add("GET /projects/{p}/resource_groups", lambda request, p: [{"key": k} for k in holders])


def group(text):
    return f"forgeonce: {{resource_group: '{text}'}}\n"


@pytest.mark.parametrize(
    "files",
    [
        template("gitlab-ci.yml"),
        b"\xef\xbb\xbf" + template("gitlab-ci.yml").replace("\n", "\r\n").encode(),
        {
            MAIN: "include: ci/review.yml\ndefault: {interruptible: true}",
            "ci/review.yml": template("gitlab-ci.yml"),
        },
        group("${CI_PROJECT_ID}/$CI_JOB_NAME/${CI_MERGE_REQUEST_IID}"),
        f".a: {GOOD}\n.b: {{extends: .a}}\n.c: {SHARED}\nforgeonce: {{extends: [.c, .b]}}",
        f".a: &a {GOOD}\nforgeonce: {{<<: *a, script: [!reference [.b, script]]}}",
        f"{OPAQUE}forgeonce: {GOOD}",
        f"default: {{interruptible: true}}\n.a: {GOOD}\n"
        "forgeonce: {extends: .a, inherit: {default: false}}",
        {
            MAIN: "include: [a.yml, {local: /b.yml}]",
            "a.yml": f"forgeonce: {SHARED}",
            "b.yml": f"forgeonce: {GOOD}",
        },
        f"forgeonce: {GOOD}\nother: {{variables: {{CI_MERGE_REQUEST_IID: 1}}}}",
    ],
    ids=range(10),
)
def test_the_definition_proves_it_where_the_server_cannot(world, files):
    proof = prove(world, files)
    assert (proof.holds, "definition" in proof.reason) == (True, True), proof


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ("forgeonce: {script: [x]}", "names no resource_group"),
        (f"other: {GOOD}\nforgeonce: {{}}", "names no resource_group"),
        (f"default: {GOOD}\nforgeonce: {{}}", "names no resource_group"),
        (f"# forgeonce: {GOOD}", "names no resource_group"),
        (group("forgeonce"), "not keyed"),
        (group("forgeonce-1"), "not keyed"),
        (group("$CI_COMMIT_BRANCH"), "not keyed"),
        ("variables: {CI_COMMIT_REF_SLUG: x}\n" + group("$CI_COMMIT_REF_SLUG"), "not keyed"),
        (group("$CI_MERGE_REQUEST_IID_X"), "not keyed"),
        (group("$CI_MERGE_REQUEST_IID-$CI_PIPELINE_ID"), "CI_PIPELINE_ID"),
        (group("$CI_MERGE_REQUEST_IID-$CI_COMMIT_SHA"), "CI_COMMIT_SHA"),
        (group("mr!$CI_MERGE_REQUEST_IID"), "not valid"),
        (f".a: {GOOD}\n.c: {SHARED}\nforgeonce: {{extends: [.a, .c]}}", "not keyed"),
        (f".a: {GOOD}\nforgeonce: {{extends: .a, resource_group: null}}", "not keyed"),
        (f".a: &a {SHARED}\nforgeonce: {{resource_group: $CI_MERGE_REQUEST_IID, <<: *a}}", "not keyed"),
        (f"{OPAQUE}.a: {GOOD}\nforgeonce: {{extends: .a}}", "An include"),
        ({MAIN: "include: [a.yml, 'ci/*.yml']", "a.yml": f"forgeonce: {GOOD}"}, "An include"),
        ({MAIN: "include: {local: a.yml, rules: [{if: $X}]}", "a.yml": f"forgeonce: {GOOD}"}, "An include"),
        ({MAIN: "include: a.yml", "a.yml": f"spec: {{}}\n---\nforgeonce: {GOOD}"}, "An include"),
        ({MAIN: f"include: a.yml\nforgeonce: {SHARED}", "a.yml": f"forgeonce: {GOOD}"}, "not keyed"),
        (f"include: {MAIN}", "An include"),
        ("forgeonce: {extends: forgeonce}", "names no resource_group"),
        (f"variables: {{CI_MERGE_REQUEST_IID: 1}}\nforgeonce: {GOOD}", "sets CI_MERGE_REQUEST_IID"),
        (f"workflow: {{rules: [{{variables: {{CI_JOB_NAME: x}}}}]}}\nforgeonce: {GOOD}", "sets CI_JOB_NAME"),
        (f"default: {{interruptible: true}}\nforgeonce: {GOOD}", "interruptible"),
        ("forgeonce: [", "not one plain YAML"),
        ("a: &a [*a]", "not one plain YAML"),
        pytest.param("[" * 1000, "not one plain YAML", id="deep"),
        pytest.param("#" * (2**20 + 1), "larger than", id="large"),
        ({"a": "b\n"}, "not in the commit"),
    ],
)
def test_any_doubt_in_the_definition_proves_nothing(world, files, reason):
    proof = prove(world, files)
    assert (proof.holds, reason in proof.reason) == (False, True), proof


@pytest.mark.parametrize(
    ("files", "holds"),
    [
        (template("gitlab-ci.yml"), True),
        (group("$CI_COMMIT_REF_NAME"), True),
        (f"forgeonce: {GOOD}", False),
        (group("$CI_COMMIT_REF_SLUG-$CI_MERGE_REQUEST_IID"), False),
        (group("$CI_COMMIT_REF_SLUG-$CI_MERGE_REQUEST_PROJECT_ID"), False),
        (group("$CI_COMMIT_REF_SLUG-$CI_PIPELINE_SOURCE"), False),
    ],
    ids=range(6),
)
def test_a_branch_pipeline_needs_a_group_that_the_branchs_other_pipelines_share(world, files, holds):
    assert prove(world, files, pipeline=branch_env).holds is holds


@pytest.mark.parametrize(("value", "holds"), [("mr-1", True), ("set-in-the-projects-settings", False)])
def test_a_variable_counts_only_with_the_value_that_the_file_gives_it(world, value, holds):
    files = "variables: {LOCK: mr-$CI_MERGE_REQUEST_IID}\n" + group("$LOCK")
    assert prove(world, files, LOCK=value).holds is holds


@pytest.mark.parametrize("name", ["forgeonce 1/2", "forgeonce: [a]"])
@pytest.mark.parametrize(("suffix", "holds"), [("", True), ("$CI_JOB_NAME", False), ("$SHARD", False)])
def test_parallel_jobs_must_share_the_group(world, name, suffix, holds):
    files = "forgeonce:\n  parallel: {matrix: [{SHARD: [a, b]}]}\n  variables: {SHARD: a}\n"
    files += f"  resource_group: $CI_MERGE_REQUEST_IID-{suffix}"
    assert prove(world, files, CI_JOB_NAME=name, SHARD="a").holds is holds


def test_the_commit_that_ran_counts_and_not_a_later_one(world):
    pull = world.open({MAIN: group("deploy")}, {"a": "a\n"})
    env = pipeline_env(world, pull)
    pull.push({MAIN: template("gitlab-ci.yml")})
    assert not on_target(env, lambda target: prove_serialized(target, env)).holds


def test_another_projects_file_counts_only_when_pinned(world):
    library = world.open({"a": "a\n"}, {"review.yml": template("gitlab-ci.yml")})
    for ref, holds in [(library.head, True), ("feature", False)]:
        files = f"include: {{project: {library.repo}, ref: {ref}, file: /review.yml}}"
        assert prove(world, files).holds is holds


@pytest.mark.parametrize(
    "more",
    [
        {"CI_PROJECT_PATH": "author/shop"},
        {"CI_PIPELINE_SOURCE": "parent_pipeline"},
        {"settings": {"ci_config_path": "review.yml@acme/ci"}},
    ],
)
def test_a_sound_file_that_may_not_govern_the_job_proves_nothing(world, more):
    assert not prove(world, template("gitlab-ci.yml"), **more).holds


@pytest.mark.parametrize(
    ("holders", "holds"),
    [({KEY: 5150}, True), ({KEY: 9}, False), ({KEY: None}, False), ({}, False)],
)
def test_the_forges_word_outranks_the_definition(world, holders, holds):
    show_groups(world, holders)
    proof = prove(world, template("gitlab-ci.yml"))
    assert (proof.holds, proof.reason.startswith("GitLab shows")) == (holds, True)


def test_a_token_that_may_not_see_groups_leaves_the_definition(world):
    world.routes.add("GET /projects/{p}/resource_groups/{k*}", lambda *_, **__: Response(403, {}))
    assert prove(world, template("gitlab-ci.yml")).holds


@pytest.mark.parametrize(
    ("key", "more", "holds"),
    [
        ("forgeonce-1", {}, True),
        (KEY, {}, True),
        (KEY, {"pipeline": branch_env}, True),
        ("forgeonce-1", {"pipeline": branch_env}, False),
        ("review/1001/mr1", {}, True),
        ("deploy", {}, False),
        ("forgeonce-11", {}, False),
        ("review-1-9000", {}, False),
        ("review-1-ada", {"GITLAB_USER_LOGIN": "ada"}, False),
        ("review-1", {"CI_PIPELINE_IID": "1"}, False),
    ],
)
def test_without_a_definition_the_held_groups_name_must_be_the_merge_requests(world, key, more, holds):
    show_groups(world, {"other-1": 9, key: 5150})
    assert prove(world, "{}", {"ci_config_path": "review.yml@acme/ci"}, **more).holds is holds
