"""Creates and pushes that are answered badly, refused or raced."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.front import Response
from harness.publication import WRITES, Project, is_create, is_push
from harness.simulator import git_commit

from forgeonce import repo
from forgeonce.errors import RejectedError
from forgeonce.forges.gitlab.hosting.creating import GitLabHosting

UNKNOWN = {"create": "repository_unknown", "push": "publication_unknown"}
one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


def lists_branches(request):
    return request.path.endswith("/info/refs")


@pytest.mark.parametrize("effect", ["applied", "lost", "late"])
@pytest.mark.parametrize("answer", [408, 502, "drop"])
@pytest.mark.parametrize("write", WRITES)
def test_an_unanswered_write_is_never_sent_again(world, tmp_path, write, answer, effect):
    project = Project(world, tmp_path)
    fault = world.front.inject(answer, effect, WRITES[write])
    if effect != "applied":
        with pytest.raises(repo.PublicationError) as raised:
            project.run()
        assert (raised.value.code, raised.value.exit_code) == (UNKNOWN[write], 75)
        assert project.url in raised.value.detail
        assert project.outcome() == UNKNOWN[write]
        assert project.sent() == (1, int(write == "push"))
        world.front.land_late()
    done = project.run("recover" if effect == "lost" else "publish")
    assert len(fault.hits) == 1
    assert project.commits() == [done.publication.commit]
    again = {"create": (2, 1), "push": (1, 2)}[write]
    assert project.sent() == (again if effect == "lost" else (1, 1))


@pytest.mark.parametrize("write", WRITES)
def test_a_successor_accepts_a_write_that_lands_during_recovery(world, tmp_path, write):
    project = Project(world, tmp_path)
    world.front.inject(504, "late", WRITES[write])
    assert project.outcome() == UNKNOWN[write]
    old = project.run("status")
    world.front.inject(when=WRITES[write], before=world.front.land_late)
    done = project.run("recover")
    assert done.project.id != old.project.id
    assert project.commits() == [done.publication.commit]
    assert done.publication.commit == (old if write == "push" else done).compilation.commit


@one_forge
def test_recover_reads_first_and_needs_no_successor_if_the_write_landed(world, tmp_path):
    project = Project(world, tmp_path)
    world.front.inject(502, "late", is_create)
    assert project.outcome() == "repository_unknown"
    before = project.plan.read_bytes()
    world.front.land_late()
    assert project.outcome("recover") == "succeeded"
    assert (project.plan.read_bytes(), project.sent()) == (before, (1, 1))


@one_forge
def test_recover_does_not_start_over_when_it_cannot_read(world, tmp_path):
    project = Project(world, tmp_path)
    world.front.inject(502, "lost", is_create)
    assert project.outcome() == "repository_unknown"
    world.front.inject(503, "lost", lambda request: True, times=float("inf"))
    assert project.outcome("recover") == "forge_unavailable"
    assert project.outcome("status") == "repository_unknown"


@one_forge
def test_recovering_twice_still_accepts_the_first_project(world, tmp_path):
    project = Project(world, tmp_path)
    world.front.inject(502, "late", is_create)
    world.front.inject(502, "lost", is_create)
    assert [project.outcome(), project.outcome("recover")] == ["repository_unknown"] * 2
    world.front.inject(when=is_create, before=world.front.land_late)
    assert project.commits() is None
    assert [project.run("recover").publication.commit] == project.commits()


@pytest.mark.parametrize("answer", [404, 502, "drop"])
def test_a_push_that_never_got_past_the_listing_is_tried_again(world, tmp_path, answer):
    project = Project(world, tmp_path)
    world.front.inject(answer, "lost", lists_branches, times=2)
    assert (project.outcome(lag=20), project.sent()) == ("succeeded", (1, 1))


@one_forge
@pytest.mark.parametrize(("answer", "code"), [(401, "unauthorized"), (403, "forbidden")])
def test_a_token_that_git_refuses_can_be_replaced(world, tmp_path, answer, code):
    project = Project(world, tmp_path)
    world.front.inject(answer, "lost", lists_branches)
    assert [project.outcome(), project.outcome()] == [code, "succeeded"]
    assert project.sent() == (1, 1)


@one_forge
@pytest.mark.parametrize("write", WRITES)
def test_a_throttled_write_is_sent_again(world, tmp_path, write):
    project = Project(world, tmp_path)
    world.front.inject(Response(429, {}, {"Retry-After": "0"}), "lost", WRITES[write])
    assert project.outcome(lag=20) == "succeeded"


@one_forge
@pytest.mark.parametrize("write", WRITES)
def test_a_refused_write_ends_the_publication(world, tmp_path, write):
    project = Project(world, tmp_path)
    world.front.inject(403, "lost", WRITES[write])
    for _ in range(2):
        with pytest.raises(repo.PublicationError, match=f"403.*may remain at {project.url}") as raised:
            project.run()
        assert (raised.value.code, raised.value.exit_code) == (f"{write}_rejected", 3)
    assert project.sent() == (1, int(write == "push"))
    assert project.outcome("recover") == "succeeded"


@one_forge
@pytest.mark.parametrize("said", ["No unsigned commits", "Ticket already exists", "failed to update tracker"])
def test_a_hook_that_declines_the_push_is_quoted(world, tmp_path, said):
    project = Project(world, tmp_path)

    def add_hook():
        (hook := world.repository(project.path)["git_dir"] / "hooks/pre-receive").parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\necho {said}\nexit 1\n")
        hook.chmod(0o755)

    world.front.inject(when=is_push, before=add_hook)
    with pytest.raises(repo.PublicationError, match=said) as raised:
        project.run()
    assert raised.value.code == "push_rejected"


@one_forge
def test_a_first_push_that_the_role_may_not_make_is_recovered_once_it_may(world, tmp_path, monkeypatch):
    project = Project(world, tmp_path)

    def hook():
        return world.repository(project.path)["git_dir"] / "hooks/pre-receive"

    def protect():
        hook().parent.mkdir(exist_ok=True)
        hook().write_text("#!/bin/sh\necho GitLab: A default branch does not yet exist\nexit 1\n")
        hook().chmod(0o755)

    world.front.inject(when=is_push, before=protect)
    with pytest.raises(repo.PublicationError, match=r"does not yet exist.*Maintainer.*repo recover"):
        project.run()
    assert (project.outcome(), project.sent(), project.commits()) == ("push_rejected", (1, 1), [])

    async def refuse(*_):
        raise RejectedError("forbidden", "The account is only a Developer of the group.")

    # The role is granted on the new project alone.
    hook().unlink()
    monkeypatch.setattr(GitLabHosting, "owner", refuse)
    commit = project.run("recover").publication.commit
    assert (project.sent(), project.commits()) == ((1, 2), [commit])
    assert Project(world, tmp_path / "other").outcome() == "forbidden"


@one_forge
def test_a_push_that_is_refused_at_the_door_is_resumed_by_publish(world, tmp_path):
    project = Project(world, tmp_path)
    fault = world.front.inject(403, "lost", lists_branches, times=float("inf"))
    with pytest.raises(repo.PublicationError, match=r"allowed to push.*repo publish"):
        project.run()
    world.front.faults.remove(fault)
    assert (project.outcome(), project.sent()) == ("succeeded", (1, 1))


@one_forge
def test_git_follows_no_redirect(world, tmp_path):
    project, other = Project(world, tmp_path), world.free_path()
    world.create_repository(other)
    moved = {"Location": f"{world.site.url}/{other}.git/info/refs?service=git-receive-pack"}
    world.front.inject(Response(301, b"", moved), "lost", lists_branches, times=float("inf"))
    assert project.outcome(lag=0) == "forge_unavailable"
    assert not [request for request in world.front.log if f"/{other}.git" in request.path]


@one_forge
def test_a_forge_that_lags_after_the_create_is_waited_for(world, tmp_path):
    project = Project(world, tmp_path)

    def lag():
        world.front.inject(Response(404, {"message": "404"}), "lost", lambda request: True, times=3)

    world.front.inject(when=is_create, after=lag)
    assert (project.outcome(lag=20), project.sent()) == ("succeeded", (1, 1))


@pytest.mark.parametrize("ledgers", ["shared", "separate"])
def test_eight_publishers_at_once_make_one_repository(world, tmp_path, ledgers):
    project = Project(world, tmp_path / "first")
    plans = [project.copy(tmp_path / str(n)) if ledgers == "separate" else project.plan for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        done = list(pool.map(lambda plan: project.run(plan=plan, lag=30).publication, plans))
    assert {each.repository.id for each in done} == {world.repository(project.path)["id"]}
    assert project.commits() == list({each.commit for each in done})
    assert [request.status for request in world.front.log if is_create(request)].count(201) == 1
    if ledgers == "shared":
        assert (project.sent(), len({each.id for each in done})) == ((1, 1), 1)


@pytest.mark.parametrize("kind", ["empty", "full", "redirect"])
def test_a_strangers_repository_is_never_written_to(world, tmp_path, kind):
    project = Project(world, tmp_path)
    world.create_repository(project.path, None if kind == "empty" else {"theirs.txt": "Theirs\n"})
    if kind == "redirect":
        world.rename_repository(project.path, world.free_path())
    with pytest.raises(repo.PublicationError) as raised:
        project.run()
    publication = raised.value.projection.publication
    assert (raised.value.code, raised.value.exit_code) == ("repository_conflict", 3)
    assert (publication.status, publication.repository) == ("repository_conflict", None)
    assert project.outcome("recover") == "repository_conflict"
    assert world.front.writes == []


def test_a_stranger_who_takes_the_name_first_is_left_alone(world, tmp_path):
    project = Project(world, tmp_path)
    world.front.inject(when=is_create, before=lambda: world.create_repository(project.path))
    assert (project.outcome(), project.sent(), project.commits()) == ("repository_conflict", (1, 0), [])


def test_a_repository_that_is_swapped_before_the_push_gets_none(world, tmp_path):
    project = Project(world, tmp_path)

    def swap():
        world.rename_repository(project.path, world.free_path())
        world.create_repository(project.path)

    world.front.inject(when=is_create, after=swap)
    assert (project.outcome(), project.sent()) == ("repository_conflict", (1, 0))


@one_forge
def test_a_deleted_repository_is_not_made_again_by_a_push(world, tmp_path):
    project = Project(world, tmp_path)
    world.front.inject(when=is_create, after=lambda: world.delete_repository(project.path))
    assert (project.outcome(lag=0.1), project.sent()) == ("repository_missing", (1, 0))
    assert project.outcome("recover", lag=0.1) == "succeeded"


@one_forge
def test_a_branch_that_somebody_pushed_first_is_not_overwritten(world, tmp_path):
    project, theirs = Project(world, tmp_path), []

    def push_first():
        theirs.append(git_commit(world.repository(project.path)["git_dir"], "main", {"theirs.txt": "x"}))

    world.front.inject(when=is_push, before=push_first)
    assert (project.outcome(), project.commits()) == ("repository_conflict", theirs)


@one_forge
def test_cancel_during_the_create_stops_the_push_and_names_the_repository(world, tmp_path):
    project = Project(world, tmp_path)
    world.front.inject(when=is_create, before=lambda: project.run("cancel"))
    assert [project.outcome(), project.outcome()] == ["cancelled"] * 2
    assert (project.sent(), project.commits()) == ((1, 0), [])
    assert project.run("status").publication.repository.id == world.repository(project.path)["id"]
    assert (project.outcome("recover"), project.sent()) == ("succeeded", (1, 1))
    assert project.outcome("cancel") == "succeeded"


def test_a_commit_that_landed_under_another_branch_name_is_not_followed_by_a_second(world, tmp_path):
    project = Project(world, tmp_path)
    world.front.inject(502, "late", is_push)
    assert project.outcome() == "publication_unknown"
    world.front.land_late()
    project.edit("visibility:", "branch: trunk\nvisibility:")
    assert [project.run("recover").publication.commit] == project.commits()
    assert project.sent() == (1, 1)
