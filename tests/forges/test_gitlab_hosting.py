"""Creating projects through the GitLab adapter, with real git behind the simulator."""

import pytest
from harness.gitlab.state import MAINTAINER
from harness.gitlab.testing import ask, on_gitlab
from harness.simulator import git, git_commit
from harness.world import BOT

from forgeonce.errors import InputError, RejectedError
from forgeonce.transport.outcomes import Cause, Outcome

pytestmark = on_gitlab


def hosting(world, name, *args):
    return ask(world, lambda forge: getattr(forge.hosting(), name)(*args))


def create(world, path, private=True):
    async def call(forge):
        host = forge.hosting()
        write = await host.create(await host.owner(path), path, description="Tag", private=private)
        return write, (write.cause is Cause.NAME_TAKEN)

    return ask(world, call)


def check_path(world, path):
    async def call(forge):
        forge.hosting().check_path(path)

    ask(world, call)


def push(world, folder, path):
    """Push two commits from a new repository, and return them."""
    git(folder, "init", "--bare")
    first = git_commit(folder, "main", {"a": "1\n"})
    second = git_commit(folder, "main", {"a": "2\n"}, first)
    header = f"http.extraHeader=Authorization: {hosting(world, 'git_authorization')}"
    git(folder, "-c", header, "push", f"{world.site.url}/{path}.git", "main")
    return first, second


@pytest.mark.parametrize("path", ["acme/shop", "acme/tools/shop.v2", "bot/shop"])
def test_create_push_and_read_back(world, tmp_path, path):
    world.group("acme/tools")
    assert hosting(world, "find", path) is None
    made = create(world, path)[0].value
    assert (made.path, made.description, made.private, made.redirected) == (path, "Tag", True, False)
    assert hosting(world, "find", path) == hosting(world, "find", path.upper()) == made
    assert ask(world, lambda forge: forge.branch(path, "main")) is None
    first, second = push(world, tmp_path, path)
    assert ask(world, lambda forge: forge.branch(path, "main")) == second
    assert hosting(world, "commit_message", path, first) == "Change\n"
    assert hosting(world, "commit_message", path, "1" * 40) is None
    pairs = [(second, first), (first, first), (first, second), (second, "1" * 40)]
    assert [hosting(world, "descends", path, *pair) for pair in pairs] == [True, True, False, False]


def test_a_taken_path_is_told_from_a_taken_display_name(world):
    world.create_repository("acme/Shop")
    assert create(world, "acme/shop")[1]
    world.project("acme/shop").name = "store"
    write, taken = create(world, "acme/store")
    assert (write.status, taken) == (400, False)
    assert "has already been taken" in write.detail


def test_an_old_path_is_reported_as_a_redirect(world):
    world.create_repository("acme/shop")
    world.rename_repository("acme/shop", "acme/store")
    assert hosting(world, "find", "acme/shop").redirected


def test_the_path_of_a_project_that_awaits_deletion_is_free(world):
    world.delayed_deletion = True
    world.create_repository("acme/shop")
    world.delete_repository("acme/shop")
    assert hosting(world, "find", "acme/shop") is None
    assert [request.status for request in world.front.log] == [301, 200]
    assert create(world, "acme/shop")[0].value == hosting(world, "find", "acme/shop")


def test_a_push_after_a_deletion_makes_another_project(world, tmp_path):
    made = create(world, "acme/shop", private=False)[0].value
    assert not made.private
    world.delete_repository("acme/shop")
    assert hosting(world, "find", "acme/shop") is None
    push(world, tmp_path, "acme/shop")
    assert hosting(world, "find", "acme/shop").id != made.id


def test_a_new_project_may_not_show_at_once(world):
    world.create_lag = 1
    made = create(world, "acme/shop")[0].value
    assert [hosting(world, "find", "acme/shop") for _ in range(2)] == [None, made]


def test_an_unknown_owner_is_refused_before_any_write(world):
    with pytest.raises(RejectedError, match="Namespace Not Found"):
        create(world, "nobody/shop")
    assert world.front.writes == []


@pytest.mark.parametrize(
    "name", ["", "-a", "a.", "a--b", "a b", "é", "a.git", "a.atom", "Tree", "a\n", "a" * 256, "a" * 99 + "!"]
)
def test_names_that_gitlab_refuses(world, name):
    check_path(world, "my_group/sub.group/" + "a-b_c.d" * 36)
    with pytest.raises(InputError):
        check_path(world, f"acme/{name}")


def test_a_developer_who_may_not_make_the_first_push_creates_nothing(world, tmp_path):
    world.group("acme/tools").developers_push_first = False
    with pytest.raises(RejectedError, match="Maintainer role in acme/tools"):
        create(world, "acme/tools/shop")
    assert world.front.writes == []
    world.create_repository("acme/tools/shop")
    with pytest.raises(AssertionError, match="does not yet exist"):
        push(world, tmp_path, "acme/tools/shop")


@pytest.mark.parametrize("right", ["role", "admin", "protection"])
def test_others_may_make_the_first_push(world, tmp_path, right):
    group, bot = world.group("acme"), world.accounts[BOT]
    group.developers_push_first, group.developers_push = False, right == "protection"
    bot.admin, bot.role = right == "admin", MAINTAINER if right == "role" else bot.role
    assert create(world, "acme/shop")[0].applied
    _, tip = push(world, tmp_path, "acme/shop")
    assert ask(world, lambda forge: forge.branch("acme/shop", "main")) == tip


@pytest.mark.parametrize("named", [True, False])
def test_the_limit_on_new_projects_holds_nothing_else_up(world, named):
    world.project_limit, world.limit_names = 0, named

    async def call(forge):
        host = forge.hosting()
        write = await host.create(await host.owner("acme/a"), "acme/a", description="", private=True)
        return write.outcome, await host.find("acme/a")

    assert ask(world, call) == (Outcome.THROTTLED, None)
    assert len(world.front.writes) == 1
