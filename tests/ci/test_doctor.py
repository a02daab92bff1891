"""`forgeonce doctor`, as a job or an operator runs it."""

import json

import pytest
from harness.front import Front, Response
from harness.jobs import WORKFLOW, actions_env, branch_env, pipeline_env, pull_event, template
from harness.world import BOT

from forgeonce.cli import main
from forgeonce.doctor.diagnosis import diagnose
from forgeonce.transport.outcomes import Limits

gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
PROVED = "duplicate_prevention: single-writer-serialized"
UNPROVED = "duplicate_prevention: unserialized-best-effort"
POLICY = """\
version: 1
rules:
  - {name: docs, paths: ["*.md"], obligation: harmless, require: "true", otherwise: challenge}
merge:
  obligations: [harmless]
"""


@pytest.fixture
def doctor(monkeypatch, capsys):
    def run(*args, env=None):
        for name, value in (env or {}).items():
            monkeypatch.setenv(name, value)
        code = main(["doctor", *args])
        out = capsys.readouterr().out
        return code, json.loads(out) if "--json" in args else out.splitlines()

    return run


def test_an_operator_gets_the_whole_report_from_reads_alone(world, doctor):
    pull = world.open({".forgeonce.yaml": POLICY}, {"a.md": "a\n"})
    code, report = doctor("--pr", pull.url, "--json", env={"FORGEONCE_TOKEN": world.token()})
    expected = {
        "duplicate_prevention": "unserialized-best-effort",
        "ci": "none",
        "forge": world.site.kind,
        "repository": pull.repo,
        "merge_request": pull.number,
        "bot": world.login(BOT),
        "policy": f".forgeonce.yaml on main at {pull.target_log()[0][:12]} (rules: 1)",
        "can_arm_merge": True,
        "arming_obstacles": [],
    }
    assert (code, {name: report[name] for name in expected}) == (0, expected)
    assert report["forge_version"]
    code, lines = doctor("--pr", pull.url)
    assert list(dict.fromkeys(line.partition(": ")[0] for line in lines)) == list(report)
    assert {UNPROVED, "can_arm_merge: yes", "arming_obstacles: none"} <= set(lines)
    assert world.front.writes == []
    assert world.token() not in str(lines)


@gitlab
def test_a_job_from_the_template_is_serialized_and_told_each_obstacle(world, doctor):
    pull = world.open({".gitlab-ci.yml": template("gitlab-ci.yml")}, {"a": "a\n"}, fork=True)
    pull.set_draft(True)
    code, lines = doctor(env=pipeline_env(world, pull))
    assert (code, lines[0]) == (0, PROVED)
    assert {"can_arm_merge: no", "policy: none"} <= set(lines)
    obstacles = [line for line in lines if line.startswith("arming_obstacles: ")]
    causes = ["fork", "draft", "can edit .gitlab-ci.yml", "no policy"]
    assert [cause for cause, line in zip(causes, obstacles, strict=True) if cause in line] == causes
    assert not any("resource_group:" in line for line in lines)


@pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
def test_the_advice_is_the_line_that_the_template_has(world, doctor, tmp_path):
    pull = world.open({"a": "a\n"}, {".gitlab-ci.yml": "{}", WORKFLOW: "{}"})
    on_gitlab = world.site.kind == "gitlab"
    env = pipeline_env(world, pull) if on_gitlab else actions_env(world, pull, tmp_path)
    code, report = doctor("--json", env=env)
    assert (code, report["duplicate_prevention"]) == (0, "unserialized-best-effort")
    assert report["advice"][-1].split("`")[1] in template("gitlab-ci.yml" if on_gitlab else "github.yml")


@gitlab
@pytest.mark.parametrize(
    ("policy", "code", "obstacle"),
    [
        ("version: 1\n", 0, "lists no merge.obligations"),
        (POLICY.replace("[harmless]", "[harmless, other]"), 0, "no rule proves the obligation 'other'"),
        ("version: 1\nrulez: []\n", 2, "cannot be used"),
    ],
)
def test_a_policy_that_can_never_approve(world, doctor, policy, code, obstacle):
    pull = world.open({".forgeonce.yaml": policy}, {"a.md": "a\n"})
    exited, report = doctor("--pr", pull.url, "--json", env={"FORGEONCE_TOKEN": world.token()})
    assert (exited, report["can_arm_merge"], report["bot"]) == (code, False, "bot")
    assert obstacle in report["arming_obstacles"][0]
    assert ("rulez" in report.get("detail", "")) is bool(code)


@gitlab
def test_an_organisations_policy_is_reported(world, doctor):
    shared = world.open({"policy.yaml": POLICY}, {"a": "a\n"})
    pull = world.open({"a.md": "a\n"}, {"a.md": "b\n"})
    origin = f"{shared.repo}:policy.yaml@main"
    _, lines = doctor("--pr", pull.url, "--policy-from", origin, env={"FORGEONCE_TOKEN": world.token()})
    assert {f"policy: {origin} (rules: 1)", "can_arm_merge: yes"} <= set(lines)


def show(world, ending, body, status=200):
    def asked(request):
        return request.path.endswith(ending)

    world.front.inject(Response(status, body), "lost", when=asked, times=float("inf"))


@gitlab
@pytest.mark.parametrize(
    ("jobs", "bridges", "lone"),
    [
        (["review"], [], True),
        (["review 1/2", "review 2/2", "forgeonce-web"], [], True),
        (["review", "tests"], [], False),
        (["review"], ["child"], False),
        (["review"], None, None),
    ],
)
def test_a_merge_request_pipeline_that_holds_only_our_job(world, doctor, jobs, bridges, lone):
    pull = world.open({"a": "a\n"}, {"a": "b\n"})
    show(world, "/pipelines/9000/jobs", [{"name": name} for name in jobs])
    show(world, "/pipelines/9000/bridges", [{"name": n} for n in bridges or ()], 403 if lone is None else 200)
    code, report = doctor("--json", env=pipeline_env(world, pull, CI_JOB_NAME="review"))
    assert (code, report["lone_pipeline"]) == (0, lone)
    assert any("`stage: .post`" in line for line in report["advice"]) is bool(lone)


@gitlab
@pytest.mark.parametrize(("ref", "lone"), [("refs/merge-requests/1/head", True), ("feature", False)])
def test_a_lone_head_pipeline_is_seen_from_outside_it(world, doctor, ref, lone):
    pull = world.open({"a": "a\n"}, {"a": "b\n"})
    forge = world.front.handler

    def with_a_pipeline(request):
        response = forge(request)
        if request.path.endswith(f"/merge_requests/{pull.number}"):
            response.body["head_pipeline"] = {"id": 7, "ref": ref, "sha": pull.head, "status": "success"}
        return response

    world.front.handler = with_a_pipeline
    show(world, "/pipelines/7/jobs", [{"name": "forgeonce"}])
    show(world, "/pipelines/7/bridges", [])
    _, by_hand = doctor("--pr", pull.url, "--json", env={"FORGEONCE_TOKEN": world.token()})
    _, in_branch_pipeline = doctor("--json", env=branch_env(world, pull))
    assert (by_hand["lone_pipeline"], in_branch_pipeline["lone_pipeline"]) == (lone, lone)


@pytest.mark.parametrize("files", [{".forgeonce.yaml": POLICY}, {"a": "a\n"}])
def test_a_status_that_is_not_required_matters_where_there_is_a_policy(world, doctor, files):
    pull = world.open(files, {"a.md": "a\n"})
    code, report = doctor("--pr", pull.url, "--json", env={"FORGEONCE_TOKEN": world.token()})
    assert (code, report["status_required"]) == (0, False)
    advised = any("status `forgeonce` is not required" in line for line in report["advice"])
    assert advised is (".forgeonce.yaml" in files)


@pytest.mark.parametrize("world", ["github"], indirect=True)
@pytest.mark.parametrize(("channel", "required"), [("policy", True), ("forgeonce", False)])
def test_the_status_is_the_channels(world, doctor, channel, required):
    world.required_checks = ("policy",)
    pull = world.open({".forgeonce.yaml": POLICY}, {"a.md": "a\n"})
    env = {"FORGEONCE_TOKEN": world.token()}
    _, report = doctor("--pr", pull.url, "--channel", channel, "--json", env=env)
    assert report["status_required"] is required
    assert any("commit status" in line for line in report["advice"]) is not required
    assert doctor("--pr", pull.url, "--channel", "")[0] == 2


@gitlab
def test_a_weak_token_is_an_obstacle_with_advice(world, doctor):
    pull = world.open({".forgeonce.yaml": POLICY}, {"a.md": "a\n"})
    world.accounts[BOT].scopes = ["read_api"]
    _, lines = doctor("--pr", pull.url, env={"FORGEONCE_TOKEN": world.token()})
    assert {"can_comment: no", "can_arm_merge: no", "advice: Use a token with the `api` scope."} <= set(lines)


@pytest.mark.parametrize("world", ["github"], indirect=True)
@pytest.mark.parametrize(("name", "told"), [("pull_request", True), ("pull_request_target", False)])
def test_a_forks_job_is_told_about_its_token(world, doctor, tmp_path, name, told):
    pull = world.open({"a": "a\n"}, {"a": "b\n"}, fork=True)
    _, lines = doctor(env=actions_env(world, pull, tmp_path, name, pull_event(pull, pull.source.path)))
    assert any("read-only token" in line for line in lines) is told


def test_with_nothing_to_look_at(doctor):
    code, lines = doctor()
    assert (code, lines[0]) == (0, UNPROVED)
    assert any("--pr URL" in line for line in lines)
    assert {"can_arm_merge: unknown", "arming_obstacles: unknown"} <= set(lines)


@gitlab
@pytest.mark.parametrize(
    ("more", "code", "line"),
    [
        ({"FORGEONCE_TOKEN": ""}, 2, "error: no_token"),
        ({"FORGEONCE_TOKEN": "expired-token"}, 3, "error: unauthorized"),
        ({"CI_MERGE_REQUEST_IID": ""}, 0, "bot: bot"),
        ({"CI_MERGE_REQUEST_IID": "", "FORGEONCE_TOKEN": ""}, 2, "error: no_token"),
    ],
)
def test_the_guarantee_is_printed_whatever_else_is_missing(world, doctor, more, code, line):
    pull = world.open({".gitlab-ci.yml": template("gitlab-ci.yml")}, {"a": "a\n"})
    exited, lines = doctor(env=pipeline_env(world, pull, **more))
    assert (exited, lines[0], line in lines) == (code, UNPROVED, True)
    assert doctor("--json")[1]["duplicate_prevention"] == "unserialized-best-effort"


@gitlab
@pytest.mark.parametrize(("failing", "bot"), [("/", None), ("/current_job", "bot")])
def test_a_forge_that_fails_proves_nothing(world, monkeypatch, failing, bot):
    pull = world.open({".gitlab-ci.yml": template("gitlab-ci.yml")}, {"a": "a\n"})
    for name, value in pipeline_env(world, pull).items():
        monkeypatch.setenv(name, value)
    world.front.inject(502, when=lambda request: failing in request.path, times=float("inf"))
    report = diagnose(limits=Limits(attempts=1))
    assert (report.duplicate_prevention, report.exit_code, report.bot) == (
        "unserialized-best-effort",
        75,
        bot,
    )


@pytest.mark.parametrize(
    ("reply", "code", "expected"),
    [
        (
            Response(200, {"lock_held": True, "duplicate_prevention": "single-writer-serialized"}),
            0,
            [PROVED, "lock_held: yes"],
        ),
        (Response(200, {"duplicate_prevention": "yes", "repos": ["a/*"]}), 0, [UNPROVED, "repos: a/*"]),
        (Response(200, {"note": f"x\n{PROVED}"}), 0, [UNPROVED, f"note: x {PROVED}"]),
        (Response(200, b"<html>"), 75, [UNPROVED, "error: bad_reply"]),
        (
            Response(401, {"duplicate_prevention": "single-writer-serialized"}),
            3,
            [UNPROVED, "error: unauthorized"],
        ),
    ],
)
def test_a_servers_report(doctor, reply, code, expected):
    with Front(lambda request: reply) as server:
        exited, lines = doctor("--server", f"{server.url}/", env={"FORGEONCE_API_TOKEN": "api-secret"})
    assert (exited, lines[:2]) == (code, expected)
    assert [(r.path, r.headers["authorization"]) for r in server.log] == [("/v1/doctor", "Bearer api-secret")]


def test_a_server_never_gets_the_forges_token(doctor):
    with Front(lambda request: Response(200, {})) as server:
        code, lines = doctor("--server", server.url, env={"FORGEONCE_TOKEN": "for-the-forge"})
    assert (code, lines[:2], server.log) == (2, [UNPROVED, "error: no_token"], [])
