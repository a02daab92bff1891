"""A plan's settings, on each forge: made once, read back, and left alone once people have pushed."""

import json
import logging

import pytest
from harness.front import Response
from harness.github import published
from harness.publication import FILES, Project, is_push, write_files
from harness.settings import (
    SECRET,
    SECRET_ENV,
    TEAM,
    add_to_plan,
    allow_everything,
    as_held,
    everything,
    held,
    hook_receiver,
    posting,
)
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, OWNER, REVIEWER

from forgeonce import ForgeonceError, repo
from forgeonce.cli import main
from forgeonce.repo.plan_file import read_settings


def on(*forges):
    return pytest.mark.parametrize("world", forges, indirect=True)


@pytest.fixture(scope="module")
def hook():
    with hook_receiver() as url:
        yield url


@pytest.fixture
def planned(world, tmp_path, hook, monkeypatch):
    """Makes a project with these settings, or with one of each."""
    monkeypatch.setenv(SECRET_ENV, SECRET)
    allow_everything(world)

    def planned(*only, owner=OWNER, **settings):
        project = Project(world, tmp_path / "project", owner=owner, lag=0.3)
        chosen = {key: everything(hook)[key] for key in only} | settings
        add_to_plan(project, settings=chosen or everything(hook))
        return project

    return planned


def failure(project, command="publish"):
    with pytest.raises(ForgeonceError) as caught:
        project.run(command)
    return caught.value


def left(error):
    items = error.projection.settings.items
    return {f"{item.kind} {item.name}".strip(): item.state for item in items if item.state != "verified"}


def remove_the_label(world, path):
    if world.site.kind == "gitea":
        world.api("DELETE", f"repos/{path}/labels/{world.api('GET', f'repos/{path}/labels')[0]['id']}")
    else:
        (world.project(path) if world.site.kind == "gitlab" else world.repos[path]).rows["labels"].pop()


def test_every_setting_is_made_once_after_the_push(world, planned, hook, caplog):
    caplog.set_level(logging.DEBUG)
    project = planned()
    done = project.run()
    assert (done.publication.status, done.settings.status) == ("succeeded", "verified")
    assert held(world, project.path) == as_held(hook)
    writes = world.front.writes
    assert is_push(writes[1]) and "protect" in writes[-1].path
    assert len({(write.method, write.path, write.body) for write in writes}) == len(writes)
    stored = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert b"for hooks" not in stored + caplog.text.encode() + repr(done).encode()

    world.front.reset()
    assert project.run() == done
    project.forget()
    assert project.run().settings == done.settings
    assert world.front.writes == []


@on("gitea")
def test_a_job_that_runs_init_and_publish_again_finishes_the_settings(
    world, planned, hook, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    (settings := tmp_path / "settings.yaml").write_text(json.dumps(everything(hook)))
    path, template = world.free_path(), write_files(tmp_path / "template", FILES)
    init = [
        "init",
        f"{world.site.url}/{path}",
        "--forge",
        "gitea",
        "--template",
        template,
        "--settings",
        settings,
    ]

    def command(plan, *arguments):
        return main(["repo", *map(str, arguments), "--plan", str(tmp_path / plan)]), capsys.readouterr()

    world.front.inject(502, "lost", posting("/hooks"))
    assert command("first.yaml", *init)[0] == 0
    code, printed = command("first.yaml", "publish")
    assert (code, printed.out) == (75, "")
    assert f"webhook {hook}: POST" in printed.err
    assert f"  webhook {hook}: unknown\n" in command("first.yaml", "status")[1].out
    assert command("first.yaml", "list")[1].out.endswith("\tsettings_unverified\n")

    (tmp_path / "retry").mkdir()
    assert [command("retry/plan.yaml", *each)[0] for each in (init, ["publish"])] == [0, 0]
    assert held(world, path) == as_held(hook)


@on("github")
def test_github_publishes_all_that_is_sent_and_answered(world, planned, hook):
    exchanges, handler = [], world.front.handler

    def recording(request):
        exchanges.append((request, response := handler(request)))
        return response

    world.front.handler = recording
    project = planned(**everything(hook) | {"access": {"users": {AUTHOR: "write"}, "teams": {TEAM: "read"}}})
    assert [item.detail for item in project.run().settings.items if item.kind == "user"] == [
        "Invited, and has yet to accept."
    ]
    rows = world.repos[project.path].rows
    rows["labels"][-1]["color"], rows["variables"][0]["value"], rows["hooks"][0]["events"] = (
        "111111",
        "us",
        [],
    )
    rows["invitations"][0]["role"], rows["protections"][0]["required_status_checks"] = "read", None
    rows["protections"][0]["required_linear_history"] = True
    assert project.outcome() == "succeeded"
    assert held(world, project.path) == as_held(hook) | {"users": []}
    assert (rows["invitations"][0]["role"], rows["protections"][0]["required_linear_history"]) == (
        "write",
        True,
    )
    checked = [exchange for exchange in exchanges if exchange[0].path.startswith("/api/")]
    (problem,) = (problem for exchange in checked for problem in published.problems(*exchange))
    assert problem.endswith("author (201): ghes-3.17: undescribed status 201")  # Only github.com invites.


@on("gitlab", "github")
@pytest.mark.parametrize("effect", ["applied", "lost", "late"])
def test_a_502_to_every_write_ends_with_one_of_each(world, planned, hook, effect):
    project = planned()
    fault = world.front.inject(502, effect, skip=2, times=99)
    if effect == "applied":
        assert project.outcome() == "succeeded"
    else:
        error = failure(project)
        assert (error.code, error.exit_code) == ("settings_unverified", 75)
        assert error.projection.publication.status == "succeeded"
        assert set(left(error).values()) == {"unknown"}
        assert len(left(error)) == len(fault.hits) == error.detail.count("\n")
    assert len({(write.path, write.body) for write in fault.hits}) == len(fault.hits) >= 8
    world.front.land_late()
    world.front.reset()
    assert project.outcome() == "succeeded"
    assert held(world, project.path) == as_held(hook)
    assert len(world.front.writes) == (len(fault.hits) if effect == "lost" else 0)


@on("gitlab", "gitea")
def test_a_create_that_lands_after_its_repetition_is_removed(world, planned, hook):
    project = planned("labels", "webhooks")
    world.front.inject(502, "late", skip=2, times=2)
    assert [project.outcome(), project.outcome()] == ["settings_unverified", "succeeded"]
    world.front.land_late()
    twice = held(world, project.path)
    assert (len(twice["webhooks"]), len(twice["labels"])) == (2, 2 if world.site.kind == "gitea" else 1)
    assert project.outcome() == "succeeded"
    once = held(world, project.path)
    assert (once["webhooks"], once["labels"]) == ([(hook, SECRET)], [("routine", "00ff00")])


@on("gitlab")
def test_a_rerun_gives_an_unanswered_create_time_to_land(world, planned, hook):
    project = planned("webhooks")
    world.front.inject(502, "late", posting("/hooks"))
    assert project.outcome() == "settings_unverified"
    world.front.inject(when=lambda r: r.path.endswith("/hooks"), skip=2, before=world.front.land_late)
    assert project.outcome(lag=30) == "succeeded"
    assert sum(map(posting("/hooks"), world.front.log)) == 1


@on("gitlab", "gitea")
def test_somebody_elses_hook_at_the_same_url_is_no_twin(world, planned):
    (project := planned("webhooks")).run()
    if world.site.kind == "gitlab":
        hooks = world.project(project.path).rows["hooks"]
        theirs = ({"note_events": True}, {"job_events": True}, {"push_events_branch_filter": "release/*"})
        hooks += [{**hooks[0], "id": id, **fields} for id, fields in enumerate(theirs, 9000)]
    else:
        (ours,) = world.api("GET", api := f"repos/{project.path}/hooks")
        for fields in ({"type": "gogs"}, {"branch_filter": "release/*"}, {"authorization_header": "Key 1"}):
            world.api("POST", api, ours | fields)
    assert (project.outcome(), len(held(world, project.path)["webhooks"])) == ("succeeded", 4)


@on("gitlab")
def test_a_replay_restores_what_differs_and_keeps_the_rest(world, planned, hook):
    (project := planned()).run()
    found = world.project(project.path)
    found.settings |= {"topics": ["Theirs"], "squash_option": "never"}
    rows = found.rows
    rows["labels"][0]["color"], rows["hooks"][0]["merge_requests_events"] = "#111111", False
    rows["members"][0]["access_level"] = rows["shares"][0]["group_access_level"] = 20
    rows["approval_rules"][0]["approvals_required"], rows["protections"][0]["allow_force_push"] = 0, True
    rows["variables"][0]["value"] = "us"
    rows["variables"].append({"key": "REGION", "value": "moon", "environment_scope": "staging"})
    assert project.outcome() == "succeeded"
    theirs = {"topics": ["shop", "theirs"], "variables": [("REGION", "eu"), ("REGION", "moon")]}
    assert held(world, project.path) == as_held(hook) | theirs
    assert (rows["shares"][0]["group_access_level"], rows["protections"][0]["allow_force_push"]) == (
        40,
        False,
    )


@on("gitea")
def test_gitea_takes_an_edit_of_each_setting(world, planned, hook):
    (project := planned()).run()
    api = f"repos/{project.path}"
    label, webhook = (world.api("GET", f"{api}/{kind}")[0]["id"] for kind in ("labels", "hooks"))
    world.api("PATCH", f"{api}/labels/{label}", {"name": "Routine", "color": "111111"})
    world.api("PATCH", f"{api}/hooks/{webhook}", {"events": ["release"], "active": False})
    world.api("PUT", f"{api}/collaborators/{REVIEWER}", {"permission": "read"})
    world.api("PUT", f"{api}/actions/variables/REGION", {"value": "us"})
    world.api("PATCH", f"{api}/branch_protections/main", {"required_approvals": 0, "enable_push": True})
    assert project.outcome() == "succeeded"
    assert held(world, project.path) == as_held(hook)


@on("gitea")
def test_gitea_takes_every_event_and_awkward_text(world, planned, hook):
    events = ["push", "pull_request", "review", "comment", "issues", "release", "checks"]
    project = planned(
        webhooks=[{"url": f"{hook}?key={event}&a=b", "events": [event]} for event in events],
        labels=[{"name": "a/b ?#é", "color": "#00FF00", "description": "<b>&"}],
        variables={"region": "$a\r\nb ", "PORT": 9000, "ON": True},
        protect={},
    )
    add_to_plan(project, branch="release/1")
    done = project.run()
    assert {item.state for item in done.settings.items} == {"verified"}
    assert "key=" not in repr(done)
    assert sorted(held(world, project.path)["variables"]) == [
        ("ON", "true"),
        ("PORT", "9000"),
        ("REGION", "$a\nb "),
    ]


AS_PEOPLE_WRITE_THEM = """\
settings:
  topics: [Shop, 2048]
  labels:
    - name: Bug
      color: 008672
      description: >
        Folded, so it ends with a line break.
    - {name: 1.10, color: 5319e7, description: }
    - {name: 3, color: "#FA0", description: 3}
    - {name: "🐛 kind/bug ", color: 336699, description: ಠ_ಠ}
  protect: {checks: [3.12]}
"""


def test_settings_as_people_write_them(world, tmp_path):
    allow_everything(world)
    project = Project(world, tmp_path)
    project.plan.write_text(project.plan.read_text() + AS_PEOPLE_WRITE_THEM)
    assert project.outcome() == "succeeded"
    found = held(world, project.path)
    assert sorted(found["topics"]) == ["2048", "shop"]
    labels = {"Bug": "008672", "1.10": "5319e7", "3": "ffaa00", "🐛 kind/bug": "336699"}
    assert dict(found["labels"]) == labels


@on("gitlab", "gitea")
def test_githubs_limits_on_a_label_hold_only_there(planned):
    label = {"name": "n" * 60, "color": "000000", "description": "🐛" * 200}
    assert planned(labels=[label]).outcome() == "succeeded"


def edit_protection(world, path, *, gitea, github):
    if world.site.kind == "gitea":
        world.api("PATCH", f"repos/{path}/branch_protections/main", gitea)
    else:
        world.repos[path].rows["protections"][0].update(github)


@on("github", "gitea")
def test_a_rule_with_a_way_around_it_is_not_verified(world, planned):
    (project := planned("protect")).run()
    for gitea, github in (
        ({"block_admin_merge_override": False}, {"enforce_admins": False}),
        ({"unprotected_file_patterns": "**"}, {"allow_deletions": True}),
    ):
        edit_protection(world, project.path, gitea=gitea, github=github)
        world.front.reset()
        assert (project.outcome(), len(world.front.writes)) == ("succeeded", 1)


def test_a_replay_keeps_a_stricter_rule(world, planned):
    (project := planned("protect")).run()
    if world.site.kind == "gitlab":
        world.project(project.path).rows["approval_rules"][0]["approvals_required"] = 2
    else:  # The rule must be written again, as it has lost its check.
        reviews = {"required_pull_request_reviews": {"required_approving_review_count": 2}}
        gitea = {"required_approvals": 2, "enable_status_check": False}
        github = {**reviews, "required_status_checks": None, "lock_branch": True}
        edit_protection(world, project.path, gitea=gitea, github=github)
    assert project.outcome() == "succeeded"
    assert held(world, project.path)["protect"] == {"approvals": 2, "checked": True, "direct_push": False}
    if world.site.kind == "github":
        assert world.repos[project.path].rows["protections"][0]["lock_branch"]


@on("gitea")
def test_gitea_stops_a_push_and_merges_once_the_named_checks_pass(world, planned, tmp_path):
    checks = {"test [3.12, linux]": "test [3.12, linux]", "a{b?": "a{b?", "CI / *": "CI / lint (push)"}
    (project := planned(protect={"checks": list(checks)})).run()
    api, token = f"repos/{project.path}", {"Authorization": f"token {world.token()}"}
    file = {"content": "eA==", "branch": "main"}

    def status_of(path, body):
        headers = {**token, "Content-Type": "application/json"}
        return world.server.send("POST", f"/api/v1/{api}/{path}", json.dumps(body), headers)[0].status

    assert status_of("contents/x", file) == 403
    head = world.api("POST", f"{api}/contents/x", {**file, "new_branch": "feature"})["commit"]["sha"]
    world.api("POST", f"{api}/pulls", {"title": "x", "head": "feature", "base": "main"})
    for name in checks.values():
        assert status_of("pulls/1/merge", {"Do": "merge", "force_merge": True}) == 405
        world.api("POST", f"{api}/statuses/{head}", {"context": name, "state": "success"})
    world.api("POST", f"{api}/pulls/1/merge", {"Do": "merge"}, BOT)
    assert world.api("GET", f"{api}/pulls/1")["merged"]


@on("gitlab")
def test_a_key_in_a_webhooks_path_is_not_shown(world, planned, hook, caplog):
    caplog.set_level(logging.DEBUG)
    urls = [f"{hook}/T024/B17/hunter2Key", f"{hook}/v1/hunter2key", f"{hook}/v1/HUNTER2KEY"]
    project = planned(webhooks=[{"url": url, "events": ["push"]} for url in urls])
    world.front.inject(Response(422, {"error": f"{urls[0]} is blocked"}), "lost", posting("/hooks"))
    error = failure(project)
    assert left(error) == {f"webhook {hook}/...": "refused"}
    assert "hunter2" not in (error.detail + caplog.text + repr(error.projection)).lower()
    assert project.run().settings.items[1].name == f"{hook}/v1/..."


@pytest.mark.parametrize(
    ("world", "branch"), [("gitlab", "main"), ("github", "feature"), ("gitea", "main")], indirect=["world"]
)
def test_once_people_have_pushed_a_replay_only_reports(world, planned, branch):
    project = planned("labels", "topics")
    first = project.run().publication.commit
    git_commit(world.repository(project.path)["git_dir"], branch, {"theirs.txt": "x"}, first)
    assert project.outcome() == "succeeded"
    remove_the_label(world, project.path)
    world.front.reset()
    for _ in ("with the ledger", "without"):
        error = failure(project)
        assert (error.code, error.exit_code, left(error)) == (
            "settings_differ",
            3,
            {"label routine": "missing"},
        )
        assert error.projection.settings.status == "differs"
        project.forget()
    assert world.front.writes == []


@on("github")
def test_an_update_bots_branch_is_not_a_persons_push(world, planned):
    project = planned("labels")
    first = project.run().publication.commit
    git_commit(world.repository(project.path)["git_dir"], "dependabot/pip/x", {"x": "1"}, first)
    remove_the_label(world, project.path)
    assert (project.outcome(), len(held(world, project.path)["labels"])) == ("succeeded", 1)


REFUSED = [
    ("gitlab", {"merge": {"methods": ["merge", "rebase"]}}, "never both"),
    ("gitlab", {"labels": [{"name": "a,b", "color": "000000"}]}, "comma"),
    ("gitlab", {"access": {"teams": {"/acme": "read"}}}, "within that group"),
    ("gitlab", {"access": {"users": {REVIEWER: "admin"}}}, "Owner role"),
    ("github", {"protect": {"approvals": 7}}, "at most 6"),
    ("github", {"variables": {"github_x": "1"}}, "reserves"),
    ("github", {"variables": {"EMPTY": ""}}, "empty"),
    ("github", {"topics": ["a.b"]}, "'a.b' is not a topic"),
    ("github", {"labels": [{"name": "a", "color": "000000", "description": "A fault 🐛"}]}, "such as '🐛'"),
    ("github", {"labels": [{"name": "🐛 ⚠️", "color": "000000"}]}, "more than emoji"),
    ("github", {"labels": [{"name": "n" * 51, "color": "000000"}]}, "50 characters"),
    ("github", {"labels": [{"name": "a", "color": "000000", "description": "d" * 101}]}, "100"),
    ("gitea", {"access": {"teams": {TEAM: "read"}}}, "this one's is write"),
]


@pytest.mark.parametrize(("world", "settings", "cause"), REFUSED, indirect=["world"])
def test_what_a_forge_cannot_do_is_refused_first(world, planned, settings, cause):
    error = failure(planned(**settings))
    assert (error.code, error.exit_code, world.front.writes) == ("settings_unsupported", 2, [])
    assert cause in error.detail


def test_every_obstacle_is_named_at_once_and_a_corrected_plan_goes_through(world, planned):
    project = planned(access={"users": {"nobody-here": "write"}, "teams": {"no-team": "write"}})
    project.edit(": private", ": internal")
    world.plan = "team"
    error = failure(project)
    assert [line.split()[0] for line in error.detail.splitlines()[1:]] == ["visibility", "user", "team"]
    assert world.front.writes == []
    for old, new in (("nobody-here", REVIEWER), ("no-team", TEAM), (": internal", ": private")):
        project.edit(old, new)
    assert project.outcome() == "succeeded"


@pytest.mark.parametrize(
    ("world", "switches"),
    [("github", {"plan": "free"}), ("gitlab", {"plan": "free"}), ("gitlab", {"enterprise": False})],
    indirect=["world"],
)
def test_what_a_free_plan_lacks_is_refused_first(world, planned, switches):
    vars(world).update(switches)
    assert (planned("protect").outcome(), world.front.writes) == ("settings_unsupported", [])


@on("gitlab")
def test_a_developer_is_refused_first(world, planned):
    world.accounts[BOT].role = 30
    assert "Maintainer role" in failure(planned("webhooks")).detail
    assert world.front.writes == []


@on("gitea")
def test_what_only_a_gitea_owner_may_do_is_refused_first(world, planned):
    world.api("DELETE", f"teams/1/members/{BOT}")
    assert failure(planned("variables", "access")).detail.count("Owners team") == 2
    assert world.front.writes == []


@on("gitlab", "github")
def test_a_limit_that_shows_only_later_leaves_that_setting_alone(world, planned):
    vars(world).update(
        {"plan": "free", "shows_plan": False} if world.site.kind == "github" else {"premium": False}
    )
    project = planned("labels", "protect")
    error = failure(project)
    assert (error.code, error.exit_code, set(left(error).values())) == ("settings_rejected", 3, {"refused"})
    assert "protection main" in left(error) and "label routine" not in left(error)

    project.edit(', "protect": {"approvals": 1, "checks": ["test"]}', ', "topics": ["shop"]')
    done = project.run("recover")
    assert (done.publication.repository, done.settings.status) == (
        error.projection.publication.repository,
        "verified",
    )
    assert (len(project.commits()), held(world, project.path)["topics"]) == (1, ["shop"])


@on("github")
def test_protection_waits_for_the_branch(world, planned):
    world.new_branch_lag = 2
    assert planned("protect").outcome(lag=10) == "succeeded"
    assert [write.status for write in world.front.writes[2:]] == [404, 404, 200]


@on("gitlab")
@pytest.mark.parametrize(
    ("by_itself", "developers_push", "methods"),
    [(True, False, []), (False, False, ["POST"]), (True, True, ["DELETE", "POST"])],
)
def test_gitlabs_own_rule_is_replaced_only_if_developers_may_push(
    world, planned, by_itself, developers_push, methods
):
    world.premium, world.protects_default_branch = False, by_itself
    world.group(OWNER).developers_push = developers_push
    (project := planned(protect={})).run()
    (rule,) = world.project(project.path).rows["protections"]
    assert [pusher["access_level"] for pusher in rule["push_access_levels"]] == [40]
    assert [write.method for write in world.front.writes[2:]] == methods


@on("gitlab")
def test_a_groups_label_and_role_count(world, planned):
    world.group(OWNER).labels.append({"id": 1, "name": "routine", "color": "#FF0000"})
    project = planned("labels", access={"users": {AUTHOR: "read"}})
    assert "inherits another label" in failure(project).detail
    project.edit("00ff00", "ff0000")
    assert (project.outcome(), len(world.front.writes)) == ("succeeded", 2)


@on("github")
def test_long_listings_are_read_whole(world, planned):
    labels = [{"name": f"l{n}", "color": "000000"} for n in range(101)]
    project = planned(labels=labels, variables={f"V{n}": n for n in range(31)})
    assert (project.outcome(), len(world.front.writes)) == ("succeeded", 134)


@on("gitlab")
def test_a_failed_read_is_not_a_missing_setting(world, planned):
    project = planned("labels", "webhooks")
    world.front.inject(503, "lost", lambda r: r.path.endswith("/hooks"), times=4)
    error = failure(project)
    assert (error.exit_code, list(left(error).values())) == (75, ["unchecked"])
    assert not any(map(posting("/hooks"), world.front.log))
    assert project.outcome() == "succeeded"


@on("gitlab")
def test_nothing_is_written_while_it_is_unknown_whether_people_have_pushed(world, planned):
    (project := planned("labels")).run()
    remove_the_label(world, project.path)
    world.front.reset()
    world.front.inject(502, "lost", lambda request: request.path.endswith("/info/refs"))
    error = failure(project)
    assert (error.code, left(error), world.front.writes) == (
        "forge_unavailable",
        {"label routine": "missing"},
        [],
    )
    assert "label routine: It is missing." in error.detail


@on("gitlab")
def test_a_secret_must_be_set_and_be_no_token(world, planned, monkeypatch):
    project = planned("webhooks")
    monkeypatch.setenv("GITLAB_TOKEN", world.token())
    for value in ("", "two\nlines", world.token()):
        monkeypatch.setenv(SECRET_ENV, value)
        assert (project.outcome(), world.front.writes) == ("no_secret", [])
    project.edit(SECRET_ENV, "FORGEONCE_WEBHOOK_SECRET")
    monkeypatch.setenv("FORGEONCE_WEBHOOK_SECRET", SECRET)
    assert project.outcome() == "succeeded"
    monkeypatch.delenv("FORGEONCE_WEBHOOK_SECRET")
    assert project.outcome() == "succeeded"


@on("gitlab")
def test_a_secret_that_the_forge_quotes_is_not_kept(world, planned):
    project = planned("webhooks")
    world.front.inject(
        Response(422, {"message": {"token": [f"{SECRET} is weak"]}}), "lost", posting("/hooks")
    )
    error = failure(project)
    assert error.code == "settings_rejected"
    assert b"for hooks" not in error.detail.encode() + (project.state / "ledger.sqlite").read_bytes()


@on("gitlab")
def test_cancel_stops_the_settings_that_are_left(world, planned, hook):
    project = planned()
    world.front.inject(when=posting("/labels"), before=lambda: project.run("cancel"))
    assert [project.outcome(), project.outcome()] == ["cancelled"] * 2
    assert world.front.writes[-1].path.endswith("/labels")
    retained = project.run("status")
    assert (retained.publication.status, retained.settings.status) == ("succeeded", "cancelled")
    assert (project.outcome("recover"), held(world, project.path)) == ("succeeded", as_held(hook))
    assert project.run("cancel").settings.status == "verified"


def test_a_replay_says_that_the_repository_is_deleted(world, tmp_path, monkeypatch, capsys):
    (project := Project(world, tmp_path)).run()
    world.delete_repository(project.path)
    world.front.reset()
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    assert main(["repo", "publish", "--plan", str(project.plan), "--json"]) == 3
    printed = json.loads(capsys.readouterr().out)
    assert (printed["error"], printed["publication"]["status"]) == ("repository_deleted", "succeeded")
    assert "settings" not in printed and world.front.writes == []
    assert [project.run("recover").publication.commit] == project.commits()


@on("gitlab")
def test_a_replay_writes_neither_to_a_moved_repository_nor_to_its_replacement(world, planned):
    (project := planned("labels")).run()
    world.front.reset()
    world.rename_repository(project.path, world.free_path())
    assert project.outcome() == "repository_moved"
    world.create_repository(project.path)
    assert (project.outcome(), world.front.writes) == ("repository_deleted", [])


def test_an_internal_repository_with_its_own_author_and_message(world, tmp_path):
    owner = f"inside-{id(world)}" if world.site.kind == "gitea" else OWNER
    if world.site.kind == "gitea":
        world.api("POST", "orgs", {"username": owner, "visibility": "limited"}, BOT)
    elif world.site.kind == "gitlab":
        world.group(OWNER).visibility = "internal"
    project = Project(world, tmp_path, owner=owner)
    project.edit(": private", ": internal")
    add_to_plan(project, commit={"author": "Équipe <team@example.com>", "message": "Départ\n\nWhy.\n"})
    project.run()
    log = git(world.repository(project.path)["git_dir"], "log", "main", "--format=%an|%ce|%B")
    assert log.startswith("Équipe|team@example.com|Départ\n\nWhy.\n\nForgeonce-Tag: ")
    if world.site.kind == "gitea":
        assert not world.repository(project.path)["private"]
        assert world.server.send("GET", f"/api/v1/repos/{project.path}")[0].status == 404
    else:
        found = world.project(project.path) if world.site.kind == "gitlab" else world.repos[project.path]
        assert found.settings["visibility"] == "internal"


@on("gitlab")
def test_nothing_is_pushed_where_internal_came_out_public(world, tmp_path):
    world.group(OWNER).visibility = "public"
    project = Project(world, tmp_path)
    project.edit(": private", ": internal")
    world.front.inject(502, after=lambda: world.project(project.path).settings.update(visibility="public"))
    assert (project.outcome(), project.commits()) == ("repository_not_private", [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("settings: {topic: [a]}", "did you mean 'topics'"),
        ("settings: {protect: {aprovals: 1}}", "aprovals"),
        ("settings: {variables: {a: x, A: y}}", "differ only in case"),
        ("settings: {protect: }", "Write `protect: {}`"),
        ("settings: {labels: [{name: a, color: }]}", "in quotes"),
        ("settings: {labels: [{name: ' ', color: 000000}]}", "needs a name"),
        ("settings: {labels: [{name: a, color: green}]}", "six hexadecimal"),
        ("settings: {labels: [{name: a, color: 000000}, {name: A, color: 123456}]}", "given twice"),
        ("settings: {access: {users: {a: owner}}}", "one of read, triage"),
        ("settings: {access: {teams: {../a: read}}}", "not the name of"),
        ("settings: {variables: {a-b: c}}", "not a name for a variable"),
        ("settings: {merge: {methods: []}}", "methods: must not be empty"),
        ("settings: {webhooks: [{url: 'https://u:hunter2@h.invalid/', events: [push]}]}", "no password"),
        ("settings: {webhooks: [{url: 'https://a.invalid\\.b.invalid', events: [push]}]}", "http(s) URL"),
        ("settings: {webhooks: [{url: 'https://h.invalid', events: [pushed]}]}", "one of push"),
        (
            "settings: {webhooks: [{url: 'https://h.invalid', events: [push], secret_env: hunter2!}]}",
            "secret_env",
        ),
        ("commit: {author: nobody}", "Name <address"),
        ('commit: {message: "a\\0b"}', "control characters"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, cause):
    template, plan = write_files(tmp_path / "template", FILES), tmp_path / "plan.yaml"
    repo.init("https://git.invalid/acme/shop", template, forge="gitea", plan=plan)
    plan.write_text(source := f"{plan.read_text()}{text}\n")
    with pytest.raises(ForgeonceError) as caught:
        repo.status(plan)
    assert caught.value.code == "bad_plan" and "hunter2" not in caught.value.detail
    assert f":{source.count(chr(10))}: " in caught.value.detail and cause in caught.value.detail


def test_settings_in_json_may_have_escaped_emoji(tmp_path):
    settings = {"labels": [{"name": "🐛 bug", "color": "000000", "description": "\\ud83d\\udc1b"}]}
    (path := tmp_path / "settings.json").write_text(json.dumps(settings))
    assert read_settings(path) == settings
