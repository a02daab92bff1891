"""The simulator as python-gitlab sees it: a client that shares nothing with the adapter."""

import gitlab
import pytest
from harness.gitlab import make_world
from harness.world import AUTHOR, BOT, REVIEWER


@pytest.fixture
def world(tmp_path):
    with make_world(tmp_path, prefix="/gitlab") as made:
        yield made


def client(world, **token):
    made = gitlab.Gitlab(world.site.url, **(token or {"private_token": world.token()}))
    made.session.trust_env = False
    return made


@pytest.fixture
def pull(world):
    return world.open({"app.py": "a\nb\n"}, {"app.py": "a\nnew\nb\n"}, owner="acme/tools")


@pytest.fixture
def project(world, pull):
    return client(world).projects.get(pull.repo)


@pytest.fixture
def mr(project):
    return project.mergerequests.get(1)


def status_of(call, *args, **kwargs):
    with pytest.raises(gitlab.GitlabError) as raised:
        call(*args, **kwargs)
    return raised.value.response_code


def position(mr, **lines):
    return {**mr.diff_refs, "position_type": "text", "old_path": "app.py", "new_path": "app.py", **lines}


def test_tokens(world, pull):
    bot = client(world)
    bot.auth()
    assert bot.user.username == BOT
    assert status_of(client(world, private_token="wrong").http_get, "/version") == 401
    job = client(world, job_token=world.job_token)
    mr = job.projects.get(pull.repo, lazy=True).mergerequests.get(1)
    assert mr.notes.list() == []
    assert status_of(job.auth) == status_of(mr.discussions.list) == 401
    assert status_of(mr.notes.create, {"body": "Hello"}) == 401


def test_a_thread_from_start_to_end(pull, mr):
    thread = mr.discussions.create({"body": "Finding", "position": position(mr, new_line=2)})
    pull.resolve(REVIEWER, thread.attributes["notes"][0]["id"])
    thread.resolved = True
    thread.save()
    thread.notes.create({"body": "Reply"})
    pull.push({"app.py": "a\nother\nb\n"})
    root, reply, system = mr.discussions.get(thread.id).attributes["notes"]
    assert (root["type"], root["resolved_by"]["username"]) == ("DiffNote", REVIEWER)
    assert reply["resolved_by"]["username"] == BOT
    assert (system["system"], "resolved" in system) == (True, False)


def test_positions_are_checked(pull, mr):
    assert status_of(mr.discussions.create, {"body": "Context", "position": position(mr, new_line=3)}) == 400
    assert pull.comments() == []
    wrong = position(mr, new_line=2, head_sha="0" * 40)
    assert status_of(mr.discussions.create, {"body": "Stored", "position": wrong}) == 500
    assert [seen.body for seen in pull.comments()] == ["Stored"]


@pytest.mark.parametrize("totals", [True, False])
def test_link_headers_lead_through_every_page(world, pull, mr, totals):
    world.totals = totals
    pull.unreadable_note()
    bodies = [f"Comment {n}" for n in range(130)]
    for body in bodies:
        pull.comment(AUTHOR, body)
    pages = mr.discussions.list(iterator=True)
    assert (pages.per_page, pages.total) == (20, 131 if totals else None)
    assert [each.attributes["notes"][0]["body"] for each in pages] == bodies
    assert len(mr.discussions.list(page=1, per_page=500)) == 99
    assert [note.body for note in mr.notes.list(get_all=True)] == bodies[::-1]


@pytest.mark.parametrize(
    "body",
    [
        "Text\n/approve",
        "Text\n\n/APPROVE  \n",
        "Text\n\r/approve",
        "<!-- marker -->\n/approve",
        "```\ncode\n```\n/approve\n```\nmore\n```",
    ],
)
def test_quick_actions_run_on_create_and_edit(world, pull, mr, body):
    note = mr.notes.create({"body": body})
    assert (pull.approvers(), "approve" in note.body.lower()) == ({BOT}, False)
    mr.notes.update(note.id, {"body": body})
    assert world.quick_actions == [(BOT, "approve")] * 2


@pytest.mark.parametrize(
    "body", ["> Text\n/approve", "- Text\n/approve", "````\n```\n/approve\n````", "Say /approve", "/usr/bin"]
)
def test_quoted_commands_stay_text(world, mr, body):
    assert mr.notes.create({"body": body}).body == body
    assert world.quick_actions == []


def test_carriage_returns_and_trailing_space_go(mr):
    assert mr.notes.create({"body": "<!-- kept -->\r\nOne\rTwo \n\n"}).body == "<!-- kept -->\nOneTwo"


def test_diffs_and_files(world, pull, project, mr):
    (change,) = mr.changes()["changes"]
    assert change["diff"] == "@@ -1,2 +1,3 @@\n a\n+new\n b\n"
    assert project.repository_compare("main", pull.head)["diffs"] == [change]
    assert project.repository_merge_base(["main", pull.head])["id"] == mr.diff_refs["base_sha"]
    assert project.files.raw("app.py", ref=mr.sha) == b"a\nnew\nb\n"
    pull.push({f"{n}.py": f"{n}\n" for n in range(40)})
    assert [version.head_commit_sha for version in mr.diffs.list()] == [pull.head, mr.sha]
    path = f"/projects/{project.id}/merge_requests/1/diffs"
    assert len(client(world).http_list(path, page=1, per_page=100)) == 30


def test_approving_and_merging_onto_a_moved_target(pull, project, mr):
    assert status_of(mr.approve, sha="0" * 40) == status_of(mr.merge, sha="0" * 40) == 409
    assert status_of(mr.unapprove) == 404
    project.mergerequests.get(1).approve(sha=pull.head)  # The client overwrites the object with the reply.
    assert status_of(mr.approve) == 401
    moved = pull.push_target({"other.py": "x\n"})
    assert project.mergerequests.get(1).diff_refs["start_sha"] != moved
    assert mr.merge(sha=pull.head)["merge_commit_sha"] == project.branches.get("main").commit["id"]
    assert status_of(mr.merge) == 405


def test_projects_and_redirects(world):
    api = client(world)
    fields = {"path": "shop", "namespace_id": api.namespaces.get("acme").id}
    made = api.projects.create(fields)
    assert status_of(api.projects.create, fields) == 400
    world.rename_repository("acme/shop", "acme/store")
    assert api.projects.get("acme/shop").id == made.id
    assert api.projects.create(fields).id == api.projects.get("acme/shop").id != made.id


def test_other_endpoints_can_be_added(world, pull):
    world.routes.add("GET /job", lambda request: {"user": request.user.username})
    pull.project.settings["ci_config_path"] = "ci.yml@acme/ci"
    assert client(world, job_token=world.job_token).http_get("/job") == {"user": AUTHOR}
    assert client(world).projects.get(pull.repo).ci_config_path == "ci.yml@acme/ci"
