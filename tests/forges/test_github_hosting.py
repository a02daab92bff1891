"""The GitHub adapter's accounts and repositories, against each trap of the simulator."""

import pytest
from harness.github.driving import driven
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, REVIEWER

from forgeonce.errors import InputError, RejectedError
from forgeonce.transport.outcomes import Cause


@pytest.fixture
def github(tmp_path):
    with driven(tmp_path / "forge") as world:
        yield world


@pytest.fixture
def hosting(github):
    return github.forge.hosting()


def create(hosting, path):
    return hosting.create(hosting.owner(path), path, description="tag", private=True)


@pytest.fixture
def push(github, hosting, tmp_path):
    def run(path, files):
        git(tmp_path, "init", "--quiet", "--bare", "local.git")
        sha = git_commit(tmp_path / "local.git", "main", files)
        header = f"http.extraHeader=Authorization: {hosting.git_authorization()}"
        git(tmp_path / "local.git", "-c", header, "push", f"{github.url}/{path}.git", "main", check=False)
        return sha

    return run


@pytest.mark.parametrize("name", ["a b", "café", "x.git", "x.WIKI", "..", "a/b", "", "x" * 101, "x\n"])
def test_names_that_github_would_rewrite_are_refused(hosting, name):
    hosting.check_path("acme/.Fine_name-1")
    with pytest.raises(InputError):
        hosting.check_path(f"acme/{name}")


@pytest.mark.parametrize("owner", ["acme", BOT])
def test_a_new_repository_is_missing_then_empty_then_pushed(github, hosting, push, owner):
    github.new_repository_lag = 1
    path = github.free_path(owner)
    made = create(hosting, path).value
    assert (made.path, made.description, made.private) == (path, "tag", True)
    assert [hosting.find(path), hosting.find(path.upper())] == [None, made]
    assert (github.forge.branch(path, "main"), hosting.commit_message(path, "1" * 40)) == (None, None)
    sha = push(path, {"a": "1"})
    assert (github.forge.branch(path, "main"), hosting.commit_message(path, sha)) == (sha, "Change")
    assert (github.forge.commit(path, "main"), github.forge.commit(path, "a/b")) == (sha, None)
    assert github.forge.file(path, sha, "a") == b"1"


@pytest.mark.parametrize("switch", ["contents_write", "workflows_write"])
def test_a_push_needs_its_permissions(github, hosting, push, switch):
    create(hosting, "acme/shop")
    setattr(github, switch, False)
    push("acme/shop", {".github/workflows/ci.yml": "on: push"})
    assert github.forge.branch("acme/shop", "main") is None
    setattr(github, switch, True)
    assert push("acme/shop", {".github/workflows/ci.yml": "on: push"}) == github.forge.branch(
        "acme/shop", "main"
    )


def test_a_taken_name_is_told_from_other_refusals(github, hosting):
    github.create_repository("acme/Shop")
    assert create(hosting, "acme/shop").cause is Cause.NAME_TAKEN
    refused = hosting.create(hosting.owner("acme/b"), "acme/b", description="x" * 351, private=True)
    assert (refused.status, (refused.cause is Cause.NAME_TAKEN)) == (422, False)


def test_an_old_name_redirects_and_is_not_followed(github, hosting):
    github.create_repository("acme/shop")
    github.rename_repository("acme/shop", "acme/store")
    assert hosting.find("acme/shop").redirected
    assert len(github.front.log) == 1


@pytest.mark.parametrize(("kind", "owner"), [("classic", AUTHOR), ("installation", BOT)])
def test_nothing_is_created_under_another_person(github, hosting, kind, owner):
    github.token_kind = kind
    with pytest.raises(RejectedError, match="personal token of"):
        hosting.owner(f"{owner}/shop")


def test_descent(github, hosting):
    github.create_repository("acme/shop", {"a": "1"})
    folder = github.repository("acme/shop")["git_dir"]
    first = github.forge.branch("acme/shop", "main")
    second, unrelated = git_commit(folder, "main", {"a": "2"}, first), git_commit(folder, "other", {"b": "1"})
    pairs = [(second, first), (first, first), (first, second), (unrelated, first), (second, "1" * 40)]
    assert [hosting.descends("acme/shop", *pair) for pair in pairs] == [True, True, False, False, False]


@pytest.mark.parametrize("kind", ["fine-grained", "installation"])
def test_repositories_of_a_person_or_an_installation(github, kind):
    github.token_kind = kind
    paths = [github.open({"a": "1"}, {"a": "2"}).repo for _ in range(101)]
    assert list(github.forge.repositories()) == paths


def test_open_requests_from_a_branch_include_forks(github):
    first = github.open({"a": "1"}, {"a": "2"})
    second = github.open({}, {"a": "3"}, beside=first, fork=True)
    github.open({}, {"a": "4"}, beside=first).closed = True
    assert [request.number for request in github.forge.open_requests(first.repo)] == [1, 2]
    (found,) = github.forge.open_requests(first.repo, second.branch)
    assert (found.number, found.head, found.fork) == (2, second.head, True)


def test_teams_are_read_whole_or_not_at_all(github):
    for n in range(101):
        github.add_to_team(f"team-{n:03}", AUTHOR)
    github.add_to_team("others", REVIEWER)
    author = github.forge.user(AUTHOR)
    assert github.forge.teams("acme/shop", author) == tuple(f"acme/team-{n:03}" for n in range(101))
    assert github.forge.teams("reviewer/shop", author) == ()
    assert github.forge.teams("acme/shop", github.forge.me()) == ()
    github.members_read = False
    with pytest.raises(RejectedError, match="not accessible"):
        github.forge.teams("acme/shop", author)


@pytest.mark.parametrize(
    ("switches", "can", "advice"),
    [
        ({}, (True, True, True), ""),
        ({"scopes": "public_repo"}, (False, False, False), "`repo` scope"),
        ({"bot_role_pushes": False}, (True, False, False), "Write role"),
        ({"token_kind": "fine-grained"}, (None, None, None), ""),
        ({"token_kind": "actions"}, (None, None, None), ""),
    ],
)
def test_access_claims_only_what_github_shows(github, switches, can, advice):
    vars(github).update(switches)
    access = github.forge.access(github.open({"a": "1"}, {"a": "2"}).repo)
    assert (access.can_comment, access.can_resolve, access.can_merge) == can
    assert (access.version, access.default_branch) == ("3.17.0", "main")
    assert [advice in sentence for sentence in access.advice] == [True] * bool(advice)


def test_an_expired_token_is_named(github):
    del github.tokens[github.token()]
    with pytest.raises(RejectedError, match="expired"):
        github.forge.me()
