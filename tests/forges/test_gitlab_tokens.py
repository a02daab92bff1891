"""What GitLab's kinds of token can see, and which earlier accounts count as the bot."""

import asyncio

import pytest
from harness.front import Response
from harness.gitlab.testing import ask, on_gitlab, review
from harness.reviewing import Case, is_open, source
from harness.world import AUTHOR, BOT, OWNER, REVIEWER

from forgeonce.errors import InputError, RejectedError, UnverifiedError
from forgeonce.forges.registry import connect

pytestmark = on_gitlab


@pytest.fixture
def pull(world):
    return world.open({"app.py": "a\n"}, {"app.py": "a\nb\n"})


def teams(world, pull, bot, named=None):
    async def call(forge):
        return await forge.teams(pull.repo, await forge.user(AUTHOR), named)

    return ask(world, call, bot)


def predecessors(world, pull, bot):
    found = review(world, pull, lambda conversation: conversation.listing(), bot).predecessors
    return [name for name, account in world.accounts.items() if str(account.id) in found]


def queries(world):
    return [request for request in world.front.log if request.path.endswith("/graphql")]


def test_a_project_token_cannot_vouch_for_teams_that_it_does_not_see(world, pull):
    world.add_to_team("contractors", AUTHOR)
    bot = world.add_access_token(pull.project)
    with pytest.raises(RejectedError, match="acme/contractors"):
        teams(world, pull, bot, {"acme/contractors"})
    with pytest.raises(RejectedError, match="every subgroup of acme"):
        teams(world, pull, bot)
    world.group("acme/contractors").visibility = "internal"
    assert teams(world, pull, bot, {"acme/contractors"}) == ("acme/contractors",)
    world.group(OWNER).visibility = "internal"
    with pytest.raises(RejectedError, match="every subgroup of acme"):
        teams(world, pull, bot)


def test_named_teams_take_one_request_each(world, pull):
    for team, user in [("data", AUTHOR), ("web", REVIEWER), ("unnamed", AUTHOR)]:
        world.add_to_team(team, user)
    assert teams(world, pull, BOT, {"acme/data", "acme/web"}) == ("acme/data",)
    assert len([request for request in world.front.log if "/groups/" in request.path]) == 2


def test_a_team_is_known_not_to_exist_only_to_who_sees_them_all(world, pull):
    assert teams(world, pull, BOT, {"acme/gone"}) == ()
    with pytest.raises(RejectedError, match="acme/gone"):
        teams(world, pull, world.add_access_token(pull.project), {"acme/gone"})


def test_the_top_groups_token_and_an_administrator_see_every_team(world, pull):
    world.add_to_team("data", AUTHOR)
    for bot in (world.add_access_token(world.group(OWNER)), world.add_account("root", admin=True)):
        assert teams(world, pull, bot) == ("acme/data",)


@pytest.mark.parametrize("prefix", ["", "example-"])
def test_a_job_token_is_named_as_such(world, prefix):
    async def identify():
        async with connect(world.site, prefix + world.job_token) as forge:
            await forge.me()

    with pytest.raises(InputError, match="CI_JOB_TOKEN") as caught:
        asyncio.run(identify())
    assert world.job_token not in caught.value.detail


@pytest.mark.parametrize("kind", ["project", "group"])
def test_earlier_tokens_of_the_same_name_count_as_the_bot(world, pull, kind):
    resource = pull.project if kind == "project" else world.group(OWNER)
    first, second, silent, bot = (world.add_access_token(resource) for _ in range(4))
    pull.resolve(second, pull.comment(first, "Finding", "app.py", 2))
    pull.comment(first, "Summary")
    world.accounts[first].revoked = True

    async def twice(conversation):
        assert (await conversation.listing()).predecessors == (await conversation.listing()).predecessors

    review(world, pull, twice, bot)
    assert len(queries(world)) == 2
    assert predecessors(world, pull, bot) == [first, second]
    assert predecessors(world, pull, silent) == [first, second]


def test_look_alikes_stay_invisible(world, pull):
    pattern = f"project_{pull.project.id}_bot_"
    others = [
        world.add_account(pattern + "a" * 32, name="forgeonce"),
        world.add_account(pattern + "b" * 32, name="forgeonce", bot=True),
        world.add_access_token(pull.project, "renovate"),
        world.add_access_token(world.open({}, {"a": "1\n"}).project),
        world.add_access_token(world.group(OWNER)),
    ]
    bot = world.add_access_token(pull.project)
    for user in (*others, bot, world.add_access_token(pull.project)):
        pull.comment(user, "Finding")
    assert predecessors(world, pull, bot) == []
    assert len(queries(world)) == 3


def test_a_person_has_no_predecessors(world, pull):
    pull.comment(world.add_access_token(pull.project), "Finding")
    person = world.add_account(f"project_{pull.project.id}_bot_1", name="forgeonce")
    assert predecessors(world, pull, person) == []


def test_without_a_candidate_nothing_more_is_asked(world, pull):
    bot = world.add_access_token(pull.project)
    for user in (bot, AUTHOR):
        pull.comment(user, "Finding")
    assert predecessors(world, pull, bot) == []
    assert queries(world) == []


def test_a_failed_look_up_is_not_taken_for_a_stranger(world, pull):
    old, bot = (world.add_access_token(pull.project) for _ in range(2))
    pull.comment(old, "Finding")
    timeout = Response(200, {"data": {"user": None}, "errors": [{"message": "Timeout"}]})
    world.front.inject(timeout, "lost", when=lambda request: request.path.endswith("/graphql"))
    with pytest.raises(UnverifiedError, match="Timeout"):
        predecessors(world, pull, bot)
    world.user_types = False
    assert predecessors(world, pull, bot) == []


@pytest.mark.parametrize("status", [403, 404])
def test_a_server_that_withholds_graphql_has_no_predecessors(world, pull, status):
    old, bot = (world.add_access_token(pull.project) for _ in range(2))
    pull.comment(old, "Finding")
    world.front.inject(status, "lost", when=lambda request: request.path.endswith("/graphql"))
    assert predecessors(world, pull, bot) == []


def test_a_finding_that_returns_after_a_replacement_gets_one_thread_that_can_be_dismissed(world):
    case = Case(world, source("a"))
    old, new = (world.add_access_token(case.pull.project) for _ in range(2))
    for text, user in [(source("a") + "# End\n", old), (source(), old), (source("a"), new)]:
        case.push(text)
        case.run(user=user)
    first, second = (comment for comment in case.pull.comments() if comment.thread)
    assert (bool(first.resolved_by), is_open(second), case.writes(user=new)) == (True, True, [])
    case.pull.resolve(REVIEWER, second.id)
    assert len(case.writes(user=new)) == 1  # The summary counts the dismissal.
    assert (sum(bool(one.thread) for one in case.pull.comments()), case.writes(user=new)) == (2, [])
