"""`Listing.folded_lines`, held against the Files Changed page of the real Gitea."""

import pytest
from harness.driving import drive
from harness.gitea.staging import pose_as
from harness.world import AUTHOR, BOT, FORMER_BOT, REVIEWER

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)

TEXT = "a\nb\nc\nd\ne\n"
# What a push makes of a file whose third line has a resolved conversation.
PUSHES = {
    "untouched": TEXT,
    "drifted-down": "new\na\nb\nc\nd\ne\n",
    "drifted-up": "b\nc\nd\ne\n",
    "rewritten": "a\nb\nC\nd\ne\n",
}


@pytest.fixture
def pull(world):
    return world.open({"README": "Shop\n"}, {"app.py": TEXT})


async def folded(forge, pull):
    return (await forge.review(pull.repo, pull.number).listing()).folded_lines


def hidden(pull, places):
    """Where a new comment really is folded away: by default, and for one who hides outdated comments."""
    ids = {place: pull.comment(BOT, "new", *place) for place in places}
    pages = pull.files_tab(), pull.files_tab(FORMER_BOT, "?show-outdated=false")  # The choice is remembered.
    return [{place for place, id in ids.items() if page[id] == "folded"} for page in pages]


@pytest.mark.parametrize("opener", [BOT, REVIEWER])
@drive
async def test_a_resolved_conversation_folds_its_line_number_whatever_is_pushed(world, forge, opener):
    pull = world.open({"README": "Shop\n"}, dict.fromkeys(PUSHES, TEXT))
    for path in PUSHES:
        pull.resolve(AUTHOR, pull.comment(opener, "old", path, 3))
    pull.push(PUSHES)
    predicted = await folded(forge, pull)
    assert predicted == {(path, 3) for path in PUSHES}
    moved_to = [("drifted-down", 4), ("drifted-up", 2)]
    assert hidden(pull, [*predicted, *moved_to]) == [predicted, predicted - {("rewritten", 3)}]


@drive
async def test_the_first_comment_that_the_page_shows_decides(forge, pull):
    def converse(line, resolved, user=BOT):
        pull.resolve(AUTHOR, pull.comment(user, "old", "app.py", line), resolved)

    converse(1, False, REVIEWER)
    converse(1, True)
    converse(2, True, REVIEWER)
    converse(2, False)
    converse(3, False)
    converse(4, True)
    pull.push({"app.py": "a\nb\nC\nD\ne\n"})
    converse(3, True)
    converse(4, False)
    predicted = await folded(forge, pull)
    by_default, without_outdated = hidden(pull, [("app.py", line) for line in range(1, 6)])
    assert by_default == {("app.py", 2), ("app.py", 4)}
    assert without_outdated == {("app.py", 2), ("app.py", 3)}
    assert predicted == by_default | without_outdated


@drive
async def test_a_conversation_that_is_reopened_or_on_the_old_side_folds_nothing(world, forge):
    pull = world.open({"app.py": TEXT}, {"app.py": TEXT.upper()})
    pull.resolve(AUTHOR, reopened := pull.comment(BOT, "old", "app.py", 1))
    pull.resolve(AUTHOR, reopened, False)
    review = {"event": "COMMENT", "comments": [{"path": "app.py", "old_position": 2, "body": "Why?"}]}
    made = world.api("POST", f"{pull.api_path}/reviews", review, REVIEWER)
    pull.resolve(AUTHOR, world.api("GET", f"{pull.api_path}/reviews/{made['id']}/comments")[0]["id"])
    assert await folded(forge, pull) == set()
    assert hidden(pull, [("app.py", 1), ("app.py", 2)]) == [set(), set()]


@drive
async def test_resolving_would_fold_a_persons_later_comment_so_it_is_not_offered(world, forge, pull):
    pose_as(world, "1.26.0", resolves=True)
    ours, theirs = (pull.comment(user, "Look here.", "app.py", 1) for user in (BOT, REVIEWER))
    [comment] = (await forge.review(pull.repo, pull.number).listing()).comments
    assert not comment.can_resolve
    pull.resolve(AUTHOR, ours)
    assert pull.files_tab()[theirs] == "folded"
