"""What the required protocols, `Forge` and `Review`, promise.

It is held against the in-memory forge, the GitLab and GitHub simulators and a real Gitea.
"""

import asyncio

import pytest
from harness.driving import QUICK, batches, drive, post
from harness.memory import drive_everywhere
from harness.world import AUTHOR, BOT, FORMER_BOT, REVIEWER

from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.forges.protocols import Directory, ResolvesOutdated
from forgeonce.forges.records import Anchor, Draft
from forgeonce.forges.registry import connect
from forgeonce.transport.outcomes import Cause, Outcome

LINES = "".join(f"line {n}\n" for n in range(1, 21))


def on_line(body, line, path="app.py"):
    return Draft(body, Anchor(path=path, old_path=path, line=line))


@pytest.fixture
def pull(world):
    return world.open({"README": "Shop\n"}, {"app.py": LINES})


async def account(world, forge, name):
    return await forge.user(world.login(name)) if isinstance(forge, Directory) else world.user(name)


@drive_everywhere
async def test_the_bot_knows_itself(world, forge):
    me = await forge.me()
    assert me.login == world.login(BOT)
    assert me.id not in ("", (await account(world, forge, REVIEWER)).id)


@drive_everywhere
async def test_request_is_read_afresh(world, forge, pull):
    review = forge.review(pull.repo, pull.number)
    request = await review.request()
    assert (request.repo, request.number, request.head) == (pull.repo, pull.number, pull.head)
    assert (request.state, request.draft, request.fork) == ("open", False, False)
    assert (request.source_branch, request.target_branch) == ("feature", "main")
    assert request.url == pull.url
    assert request.project == str(world.repository(pull.repo)["id"])
    assert request.author == await account(world, forge, AUTHOR)
    assert await forge.branch(request.source_repo, request.source_branch) == pull.head

    pull.push({"more.py": "more\n"})
    pull.set_draft(True)
    pull.retarget("release/1.0")
    request = await review.request()
    assert (request.head, request.draft, request.target_branch) == (pull.head, True, "release/1.0")


@drive_everywhere
async def test_a_fork_is_read_through_the_target_repository(world, forge):
    pull = world.open({"README": "Shop\n"}, {"app.py": LINES}, fork=True)
    request = await forge.review(pull.repo, pull.number).request()
    assert request.fork
    assert await forge.branch(request.source_repo, request.source_branch) == pull.head
    assert await forge.file(pull.repo, pull.head, "app.py") == LINES.encode()


@drive_everywhere
async def test_a_missing_request_is_rejected(forge, pull):
    review = forge.review(pull.repo, pull.number + 100)
    for read in (review.request, review.diff, review.listing):
        with pytest.raises(RejectedError):
            await read()


@drive_everywhere
async def test_diff(world, forge):
    base = {"edited.py": LINES, "gone.py": "gone\n", "old name.py": "moved\n" * 5}
    head = {
        "edited.py": LINES.replace("line 10\n", "ten\n"),
        "gone.py": None,
        "old name.py": None,
        "new name.py": "moved\n" * 5,
        "menu été.js": "été\r\n",
    }
    pull = world.open(base, head)
    pull.push_target({"elsewhere.py": "not ours\n"})
    review = forge.review(pull.repo, pull.number)
    request, diff = await asyncio.gather(review.request(), review.diff())
    assert request.head == pull.head
    assert diff.complete
    added = {
        (file.old_path, file.new_path): [
            (new, text) for hunk in file.hunks for sign, _, new, text in hunk.numbered() if sign == "+"
        ]
        for file in diff.files
    }
    assert added == {
        ("edited.py", "edited.py"): [(10, "ten")],
        ("gone.py", None): [],
        ("old name.py", "new name.py"): [],
        (None, "menu été.js"): [(1, "été\r")],
    }
    pull.push({"later.py": "later\n"})
    assert "later.py" in {file.new_path for file in (await review.diff()).files}


@drive_everywhere
async def test_threads_are_created_listed_and_edited(forge, pull):
    review = forge.review(pull.repo, pull.number)
    drafts = [
        on_line("<!-- one -->\nété ✓", 2),
        on_line("two", 2),
        on_line("three", 9),
        on_line("loose", None),
    ]
    assert sorted(id(draft) for batch in batches(review, drafts) for draft in batch) == sorted(
        map(id, drafts)
    )
    assert all(write.applied for write in await post(review, drafts))
    assert (await review.create_comment("summary")).applied

    listing = await review.listing()
    assert not listing.pending
    expected = {draft.body: draft.anchor.line for draft in drafts} | {"summary": None}
    assert {seen.body: seen.line for seen in pull.comments()} == expected
    assert {comment.body: comment.line for comment in listing.comments} == expected
    assert {comment.author for comment in listing.comments} == {(await forge.me()).id}
    assert {comment.id for comment in listing.comments} == {seen.id for seen in pull.comments()}
    for comment in listing.comments:
        assert not comment.resolved
        assert not comment.line or (comment.thread and comment.path == "app.py")
        assert comment.body != "summary" or comment.thread is None
        assert (await review.edit(comment, f"{comment.body} again")).applied
    assert {seen.body for seen in pull.comments()} == {f"{body} again" for body in expected}


@drive_everywhere
async def test_a_thread_can_sit_on_an_unchanged_line_of_the_diff(world, forge):
    pull = world.open({"app.py": LINES}, {"app.py": "new\n" + LINES})
    anchor = Anchor(path="app.py", old_path="app.py", line=3, old_line=2)
    [write] = await post(forge.review(pull.repo, pull.number), [Draft("context", anchor)])
    assert write.applied
    assert [(seen.path, seen.line) for seen in pull.comments()] == [("app.py", 3)]


@drive_everywhere
async def test_a_bad_anchor_is_accepted_or_stores_nothing(forge, pull):
    review = forge.review(pull.repo, pull.number)
    [write] = await post(review, [on_line("far away", 5000)])
    assert write.applied != (write.cause is Cause.BAD_ANCHOR)
    assert len(pull.comments()) == write.applied


@drive_everywhere
async def test_a_body_of_the_stated_limit_fits(forge, pull):
    review = forge.review(pull.repo, pull.number)
    body = "x" * forge.abilities.body_limit
    assert (await review.create_comment(body)).applied
    assert all(write.applied for write in await post(review, [on_line(body, 1)]))
    assert [comment.body == body for comment in (await review.listing()).comments] == [True, True]


@drive_everywhere
async def test_listing_has_named_authors_and_resolutions_but_no_replies(world, forge, pull):
    ours = pull.comment(BOT, "ours", "app.py", 1)
    pull.comment(FORMER_BOT, "earlier thread", "app.py", 2)
    pull.comment(FORMER_BOT, "earlier summary")
    pull.reply(AUTHOR, ours, "a reply")
    pull.reply(FORMER_BOT, ours, "a reply")
    pull.resolve(REVIEWER, ours)
    pull.push({"app.py": "moved down\n" + LINES})
    former, reviewer = [await account(world, forge, name) for name in (FORMER_BOT, REVIEWER)]
    comments = (await forge.review(pull.repo, pull.number).listing([former.id])).comments
    assert sorted((comment.body, comment.author, comment.resolved) for comment in comments) == [
        ("earlier summary", former.id, False),
        ("earlier thread", former.id, False),
        ("ours", (await forge.me()).id, True),
    ]
    assert {comment.resolver for comment in comments} <= {None, reviewer.id}


@drive_everywhere
async def test_resolving(world, forge, pull):
    pull.comment(BOT, "ours", "app.py", 1)
    review = forge.review(pull.repo, pull.number)
    assert not (isinstance(review, ResolvesOutdated) and await review.resolves_outdated())
    for resolved in (True, False):
        [comment] = (await review.listing()).comments
        assert comment.can_resolve == world.can_resolve
        assert (await review.resolve(comment, resolved)).applied == world.can_resolve
        assert pull.comments()[0].resolved_by == (BOT if resolved and world.can_resolve else None)


@drive_everywhere
async def test_refs_and_files(world, forge):
    odd = "a folder/été #1 ?&%2F+.yaml"
    pull = world.open({odd: b"\xff\0\r\n", "empty": "", "app.py": "old\n"}, {"app.py": "new\n"})
    [base] = pull.target_log()
    assert await forge.branch(pull.repo, "main") == base
    assert await forge.branch(pull.repo, "mai") is None
    assert await forge.file(pull.repo, base, "app.py") == b"old\n"
    assert await forge.file(pull.repo, pull.head, "app.py") == b"new\n"
    assert await forge.file(pull.repo, base, odd) == b"\xff\0\r\n"
    assert await forge.file(pull.repo, base, "empty") == b""
    assert await forge.file(pull.repo, base, "missing.py") is None
    pull.retarget("release/1.0")
    tip = pull.push_target({"later": "later\n"})
    assert await forge.branch(pull.repo, "release/1.0") == tip


# The rest is about requests and their failures, which the in-memory forge does not have.


@drive
async def test_the_bot_is_asked_for_once(world, forge):
    callers = await asyncio.gather(forge.me(), forge.me(), forge.me())
    assert {me.login for me in callers} == {world.login(BOT)}
    assert len(world.front.log) == 1


def test_a_wrong_token_is_rejected_and_never_shown(world):
    async def identify():
        async with connect(world.site, "a-wrong-token", limits=QUICK) as forge:
            await forge.me()

    with pytest.raises(RejectedError) as caught:
        asyncio.run(identify())
    assert caught.value.code == "unauthorized"
    assert "a-wrong-token" not in caught.value.detail


@drive
async def test_a_long_listing_is_whole_or_an_error(world, forge, pull):
    for n in range(105):
        pull.comment(BOT, f"comment {n}")
    pull.comment(BOT, "thread", "app.py", 1)
    review = forge.review(pull.repo, pull.number)
    await review.listing()  # Whatever is read only once is read now.
    world.front.reset()
    assert len((await review.listing()).comments) == 106
    for spoiled in list(world.front.log):
        world.front.reset()
        same = (spoiled.target, spoiled.body)
        world.front.inject(502, "lost", when=lambda r, same=same: (r.target, r.body) == same, times=99)
        with pytest.raises(UnverifiedError):
            await review.listing()


@pytest.mark.parametrize("answer", [502, "drop"])
@drive
async def test_a_write_with_no_clear_answer_is_unknown_and_sent_once(world, forge, pull, answer):
    pull.comment(BOT, "ours", "app.py", 1)
    review = forge.review(pull.repo, pull.number)
    request, [comment] = await review.request(), (await review.listing()).comments
    for write in (
        lambda: review.create_threads(request, [on_line("new", 2)]),
        lambda: review.create_comment("summary"),
        lambda: review.edit(comment, "edited"),
        lambda: review.resolve(comment, True),
    ):
        world.front.reset()
        world.front.inject(answer, "lost", times=99)
        result = await write()
        assert (result.outcome, len(world.front.writes)) == (Outcome.UNKNOWN, 1)
        assert result.detail


@drive
async def test_an_unreadable_file_is_never_an_absent_one(world, forge, pull):
    world.front.inject(502, "lost", when=lambda request: True, times=99)
    with pytest.raises(UnverifiedError):
        await forge.file(pull.repo, pull.head, "app.py")
