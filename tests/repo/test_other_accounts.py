"""Whoever reads a plan can work out its tag and its commit. Neither earns their repository a write."""

import pytest
from harness.github import payloads
from harness.publication import Project, is_push
from harness.settings import add_to_plan, allow_everything
from harness.world import AUTHOR, BOT, REVIEWER


@pytest.fixture
def project(world, tmp_path):
    allow_everything(world)
    return Project(world, tmp_path / "ours", lag=0.3)


def outcome_as_another(world, project, tmp_path):
    return project.outcome(plan=project.copy(tmp_path / "theirs"), token=world.token(AUTHOR))


def test_their_empty_repository_with_our_tag_gets_no_push(world, project, tmp_path):
    world.front.inject(502, "lost", is_push)
    assert outcome_as_another(world, project, tmp_path) == "publication_unknown"
    world.front.reset()
    assert (project.outcome(), world.front.writes, project.commits()) == ("repository_conflict", [], [])


def test_their_repository_with_our_commit_is_a_success_that_writes_nothing(world, project, tmp_path):
    assert outcome_as_another(world, project, tmp_path) == "succeeded"
    world.front.reset()
    assert (project.outcome(), world.front.writes) == ("succeeded", [])


@pytest.mark.parametrize("world", ["github", "gitea"], indirect=True)
def test_their_repository_with_our_commit_gets_no_settings(world, project, tmp_path):
    add_to_plan(project, settings={"topics": ["shop"]})
    world.front.inject(403, "lost", lambda request: request.is_write and "/topics" in request.path)
    assert outcome_as_another(world, project, tmp_path) == "settings_rejected"
    world.front.reset()
    for _ in ("without a ledger", "with one"):
        assert (project.outcome(), world.front.writes) == ("forbidden", [])
    assert project.outcome(token=world.token(AUTHOR)) == "succeeded"


on_github = pytest.mark.parametrize("world", ["github"], indirect=True)


def act_as(world, kind):
    world.organisation_owners = [BOT] if kind == "owner" else []
    world.token_kind = "installation" if kind == "App" else "classic"


def left_empty(world, project, account):
    """That account's run creates the repository, and loses its push and its ledger."""
    world.front.inject(502, "lost", is_push)
    assert project.outcome(token=world.token(account)) == "publication_unknown"
    project.forget()
    world.front.reset()
    return world.repos[project.path]


@on_github
@pytest.mark.parametrize("kind", ["owner", "member", "App"])
def test_on_github_each_kind_of_account_fills_its_own_empty_repository(world, project, kind):
    act_as(world, kind)
    world.organisation_owners.append(REVIEWER)
    left_empty(world, project, BOT)
    assert [project.run().publication.commit] == project.commits()


def team_of(world):
    return payloads.team(world, 1, "payments")


@on_github
@pytest.mark.parametrize(
    ("access", "outcome"),
    [
        ({"permission": "admin", "access_source": "organization"}, "succeeded"),
        ({"permission": "pull", "access_source": "direct"}, "repository_conflict"),
        ({"permission": "pull"}, "succeeded"),  # Enterprise Server names no source.
        ({"permission": "push"}, "repository_conflict"),
    ],
)
def test_on_github_only_a_team_that_was_added_to_the_repository_counts(world, project, access, outcome):
    act_as(world, "owner")
    left_empty(world, project, BOT).rows["teams"] = [team_of(world) | access]
    assert project.outcome() == outcome


@on_github
def test_on_github_a_role_that_a_member_gave_us_does_not_make_their_repository_ours(world, project):
    theirs = left_empty(world, project, AUTHOR)
    theirs.creator, theirs.rows["teams"] = None, [{**team_of(world), "permission": "admin"}]
    theirs.rows["collaborators"] = [{"login": world.login(BOT), "role": "admin"}]
    assert (project.outcome(), world.front.writes) == ("repository_conflict", [])


@on_github
def test_on_github_a_persons_repository_is_theirs_whoever_else_has_a_role(world, tmp_path):
    project = Project(world, tmp_path, owner=world.login(BOT), lag=0.3)
    left_empty(world, project, BOT).rows["collaborators"] = [{"login": REVIEWER, "role": "write"}]
    assert [project.run().publication.commit] == project.commits()


@on_github
@pytest.mark.parametrize("roles", [[], [{"login": BOT, "role": "write"}]], ids=["no role", "write"])
def test_on_github_a_member_does_not_fill_an_owners_repository(world, project, roles):
    world.organisation_owners = [AUTHOR]
    left_empty(world, project, AUTHOR).rows["collaborators"] = roles
    assert (project.outcome(), world.front.writes) == ("repository_conflict", [])


@on_github
@pytest.mark.parametrize("kind", ["owner", "App"])
@pytest.mark.parametrize("has_left", [False, True])
def test_on_github_a_members_repository_is_not_filled_even_if_only_their_team_is_left(
    world, project, kind, has_left
):
    act_as(world, kind)
    theirs = left_empty(world, project, AUTHOR)
    if has_left:
        theirs.creator, theirs.rows["teams"] = None, [{**team_of(world), "permission": "admin"}]
    assert (project.outcome(), world.front.writes) == ("repository_conflict", [])


def test_with_the_ledger_another_account_can_finish(world, project):
    world.front.inject(403, "lost", is_push)
    assert project.outcome(token=world.token(AUTHOR)) == "push_rejected"
    assert [project.run("recover").publication.commit] == project.commits()
