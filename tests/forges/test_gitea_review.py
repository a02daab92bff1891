"""Gitea's ways with reviews and diffs, on the real server. Other versions are posed by the front."""

import asyncio
import threading

import pytest
from harness.driving import drive, post
from harness.front import Response
from harness.gitea.server import ADMIN
from harness.gitea.staging import pose_as
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, REVIEWER

from forgeonce import publish_review
from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.forges.gitea import api
from forgeonce.forges.gitea.conversations import review_comments
from forgeonce.forges.records import Anchor, Draft
from forgeonce.forges.registry import connect
from forgeonce.model import Finding, Report
from forgeonce.transport.outcomes import Outcome

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)


def on_line(body, line, path="app.py"):
    return Draft(body, Anchor(path=path, old_path=path, line=line))


def draft_review(world, pull, user, body):
    comments = [{"path": "app.py", "new_position": 1, "body": body}]
    review = {"event": "PENDING", "body": "Draft", "comments": comments}
    return world.api("POST", f"{pull.api_path}/reviews", review, user)["id"]


@pytest.fixture
def pull(world):
    return world.open({"README": "Shop\n"}, {"app.py": "one\ntwo\nthree\n"})


@drive
async def test_findings_on_one_line_get_a_review_each_and_resolve_apart(world, forge, pull):
    review = forge.review(pull.repo, pull.number)
    drafts = [on_line("a", 1), on_line("b", 1), on_line("c", 2), on_line("d", 1), on_line("e", 2)]
    assert [[draft.body for draft in batch] for batch in review.batches(drafts)] == [
        ["a", "c"],
        ["b", "e"],
        ["d"],
    ]
    request = await review.request()
    world.front.reset()
    await asyncio.gather(*(review.create_threads(request, batch) for batch in review.batches(drafts)))
    assert world.front.most_in_flight == 1
    assert all(write.json["body"] and "<!--" not in write.json["body"] for write in world.front.writes)
    pull.resolve(AUTHOR, next(seen.id for seen in pull.comments() if seen.body == "b"))
    assert [comment.body for comment in (await review.listing()).comments if comment.resolved] == ["b"]


@drive
async def test_reviews_are_few_and_bounded(forge):
    batches = forge.review("acme/shop", 1).batches([on_line("x", line) for line in range(1, 121)])
    assert list(map(len, batches)) == [50, 50, 20]


@drive
async def test_a_review_that_fails_midway_is_not_published_by_the_next(world, forge, pull):
    review = forge.review(pull.repo, pull.number)
    request = await review.request()
    batches = [[on_line("kept", 1), on_line("fails", 1, "../outside")], [on_line("next", 1)]]
    writes = await asyncio.gather(*(review.create_threads(request, batch) for batch in batches))
    assert [write.outcome for write in writes] == [Outcome.UNKNOWN, Outcome.NOT_SENT]
    assert len(world.front.writes) == 1

    listing = await review.listing()
    assert (listing.comments, [pending.bodies for pending in listing.pending]) == ((), [("kept",)])
    assert not listing.pending[0].machine
    assert (await review.discard(listing.pending[0])).applied
    assert (await review.create_threads(request, batches[1])).applied
    assert [seen.body for seen in pull.comments()] == ["next"]


@drive
async def test_a_pending_reviews_own_text_counts_if_it_has_no_comments(world, forge, pull):
    world.api("POST", f"{pull.api_path}/reviews", {"event": "PENDING", "body": "Half a thought"}, BOT)
    [pending] = (await forge.review(pull.repo, pull.number).listing()).pending
    assert pending.bodies == ("Half a thought",)


@drive
async def test_a_pending_review_that_was_submitted_meanwhile_is_not_deleted(world, forge, pull):
    draft_review(world, pull, BOT, "another run's")
    review = forge.review(pull.repo, pull.number)
    [pending] = (await review.listing()).pending
    assert pending.bodies == ("another run's",)
    world.api("POST", f"{pull.api_path}/reviews/{pending.id}", {"event": "COMMENT", "body": "Done"}, BOT)
    assert (await review.discard(pending)).outcome is Outcome.NOT_SENT
    assert [seen.body for seen in pull.comments()] == ["another run's"]


@drive
async def test_a_pending_review_may_vanish_during_the_listing(world, forge, pull):
    path = f"{pull.api_path}/reviews/{draft_review(world, pull, BOT, 'going')}"
    fault = world.front.inject(when=lambda r: path in r.path, before=lambda: world.api("DELETE", path))
    assert (await forge.review(pull.repo, pull.number).listing()).pending == ()
    assert fault.hits


@drive
async def test_other_peoples_drafts_are_never_ours(world, forge, pull):
    pull.comment(BOT, "ours", "app.py", 2)
    draft_review(world, pull, REVIEWER, "private")
    listing = await forge.review(pull.repo, pull.number).listing()
    assert ([comment.body for comment in listing.comments], listing.pending) == (["ours"], ())
    async with connect(world.site, world.token(ADMIN)) as all_seeing:
        assert (await all_seeing.review(pull.repo, pull.number).listing()).pending == ()


@drive
async def test_reviews_are_paged_where_a_server_insists(world, forge, pull):
    for n in range(5):
        pull.comment(BOT, f"thread {n}", "app.py", 1)
        if n == 0:
            draft_review(world, pull, REVIEWER, "hidden, yet counted")
    behind = world.front.handler

    def two_at_a_time(request):
        if request.path.endswith("/reviews"):
            request.target = f"{request.path}?limit=2&page={request.query.get('page', 1)}"
        return behind(request)

    world.front.handler = two_at_a_time
    assert len((await forge.review(pull.repo, pull.number).listing()).comments) == 5


@drive
async def test_of_the_bots_many_reviews_only_those_that_changed_are_read_after_a_write(
    world, forge, pull, monkeypatch
):
    monkeypatch.setattr(review_comments, "FEW", 2)
    ids = [pull.comment(BOT, "old", "app.py", 1) for _ in range(5)]
    review = forge.review(pull.repo, pull.number)
    await review.listing()
    pull.edit(BOT, ids[3], "before any write")
    first = (await review.listing()).comments
    assert (await review.edit(first[0], "edited")).applied
    pull.reply(REVIEWER, ids[1], "Why?")
    pull.resolve(REVIEWER, ids[1])
    pull.delete(ids[2])
    pull.comment(BOT, "of another run", "app.py", 2)
    world.front.reset()
    assert [(comment.body, comment.resolved) for comment in (await review.listing()).comments] == [
        ("edited", False),
        ("old", True),
        ("before any write", False),
        ("old", False),
        ("of another run", False),
    ]
    assert sum("/reviews/" in request.path for request in world.front.log) == 3


def test_only_a_reviews_own_listing_shows_a_resolution(world, pull):
    comment = pull.comment(BOT, "inline text", "app.py", 1)
    issues = f"repos/{pull.repo}/issues"
    paths = [f"{issues}/{pull.number}/timeline", f"{issues}/comments", f"{pull.api_path}/reviews"]
    before = [world.api("GET", path) for path in paths]
    pull.resolve(REVIEWER, comment)
    assert [world.api("GET", path) for path in paths] == before
    assert "inline text" not in str(before)


@drive
async def test_requests_of_a_rerun(world, forge, pull):
    for n in range(51):
        pull.comment(AUTHOR, f"chat {n}")
    pull.comment(REVIEWER, "theirs", "app.py", 1)
    pull.comment(BOT, "ours", "app.py", 2)
    review = forge.review(pull.repo, pull.number)
    await asyncio.gather(review.request(), review.diff(), review.listing(), forge.me())
    paths = [request.path for request in world.front.log]
    assert (len(paths), len(set(paths))) == (10, 9)
    assert sum(path.endswith("/head") for path in paths) == 2  # Once more after the diff, to notice a push.
    world.front.reset()
    await review.listing()
    assert len(world.front.log) == 4  # Comments, reviews, and each review that has inline comments.


@pytest.mark.parametrize("rebased", [False, True])
@drive
async def test_head_and_diff_agree_while_gitea_takes_in_a_push(world, forge, pull, rebased):
    parent = pull.push_target({"theirs.py": "not ours\n"}) if rebased else pull.head
    folder = world.server.git_dir(pull.repo)
    new = git_commit(folder, pull.branch, {"app.py": "1\n2\n3\n"}, parent)
    if rebased:  # The stored head has moved, and the stored merge base not yet.
        git(folder, "update-ref", f"refs/pull/{pull.number}/head", new)
    late = threading.Timer(0.7, world.server.announce, (pull.repo, AUTHOR, {pull.branch: (pull.head, new)}))
    late.start()
    review = forge.review(pull.repo, pull.number)
    request, diff = await asyncio.gather(review.request(), review.diff())
    late.join()
    assert request.head == new
    assert [(file.new_path, file.hunks[0].lines) for file in diff.files] == [("app.py", ("+1", "+2", "+3"))]


@drive
async def test_a_push_that_gitea_never_takes_in_leaves_the_diffs_head(world, forge, pull, monkeypatch):
    monkeypatch.setattr(api, "LAG", 0.2)
    git_commit(world.server.git_dir(pull.repo), pull.branch, {"app.py": "1\n"}, pull.head)
    assert (await forge.review(pull.repo, pull.number).request()).head == pull.head


@drive
async def test_a_diff_that_ends_early_is_never_whole(world, forge):
    pull = world.open({}, {"a.py": "a\n", "b.py": "b\nb\n"})
    whole = world.server.send("GET", f"/api/v1/{pull.api_path}.diff")[1]
    review = forge.review(pull.repo, pull.number)
    fault = world.front.inject(when=lambda request: request.path.endswith(".diff"), times=99)
    fault.answer = Response(200, whole[: whole.rindex(b"diff --git")])
    assert not (await review.diff()).complete
    fault.answer = Response(200, whole.removesuffix(b"+b\n"))
    with pytest.raises(UnverifiedError, match="cut off"):
        await review.diff()


@drive
async def test_labels_and_a_deleted_fork(world, forge):
    pull = world.open({}, {"app.py": "one\n"}, fork=True)
    label = world.api("POST", f"repos/{pull.repo}/labels", {"name": "routine", "color": "#00aa00"})
    world.api("PATCH", pull.api_path, {"labels": [label["id"]]})
    world.delete_repository(pull.source_repo)
    request = await forge.review(pull.repo, pull.number).request()
    assert (request.labels, request.fork, request.source_repo) == (("routine",), True, None)
    assert (request.source_branch, request.head) == ("feature", pull.head)


def test_three_scopes_suffice_and_a_missing_one_is_named(world, pull):
    async def publish(*scopes):
        async with connect(world.site, world.server.new_token(BOT, scopes)) as forge:
            review = forge.review(pull.repo, pull.number)
            writes = await post(review, [on_line("thread", 1), on_line("plain", None)])
            writes += [await review.edit(one, "edited") for one in (await review.listing()).comments]
            return [write.applied for write in writes]

    assert asyncio.run(publish("read:user", "write:repository", "write:issue")) == [True] * 4
    with pytest.raises(RejectedError, match="read:user"):
        asyncio.run(publish("write:repository", "write:issue"))


def test_a_forgejo_token_for_specific_repositories_is_explained(world, pull):
    said = {"message": "token does not have at least one of required scope(s): [read:user]"}
    world.front.inject(Response(403, said), "lost", when=lambda r: r.path == "/api/v1/user", times=99)
    report = Report("ruff", (Finding("ruff", "A", "app.py", 1, "error", "Bad"),))
    with pytest.raises(RejectedError, match=r"read:user.*specific repositories.*Make one for all") as raised:
        publish_review([report], pr=pull.url, token=world.token(), sha=pull.head)
    assert (raised.value.code, world.front.writes) == ("forbidden", [])


@drive
async def test_a_persons_review_may_vanish_during_the_listing(world, forge, pull):
    pull.comment(REVIEWER, "going", "app.py", 1)
    path = f"{pull.api_path}/reviews/{world.api('GET', f'{pull.api_path}/reviews')[0]['id']}"
    fault = world.front.inject(when=lambda r: path in r.path, before=lambda: world.api("DELETE", path))
    assert (await forge.review(pull.repo, pull.number).listing()).comments == ()
    assert fault.hits


def test_only_gitea_from_1_26_resolves(world, pull):
    async def can_resolve():
        async with connect(world.site, world.token()) as forge:
            listing = await forge.review(pull.repo, pull.number).listing()
            assert listing.cannot_resolve is None
            return listing.comments[0].can_resolve

    pull.comment(BOT, "ours", "app.py", 1)
    real = world.front.handler
    gitea = {"1.25.5": False, "1.9.0": False, "1.26.0": True, "1.27.0+dev-12-gabc": True, "28.0.0": True}
    forgejo = dict.fromkeys(("15.0.0+gitea-1.22.0", "15.0.0", "1.21.11-1", "development"), False)
    for version, resolves in (gitea | forgejo).items():
        world.front.handler = real
        pose_as(world, version, resolves=resolves, forgejo=version in forgejo)
        assert asyncio.run(can_resolve()) == resolves, version


@drive
async def test_resolving_never_folds_another_finding(world, forge, pull):
    pose_as(world, "1.26.0", resolves=True)
    for body, line in (("first", 1), ("second", 1), ("alone", 2)):
        pull.comment(BOT, body, "app.py", line)
    review = forge.review(pull.repo, pull.number)
    first, second, alone = (await review.listing()).comments
    assert [comment.can_resolve for comment in (first, second, alone)] == [False, True, True]

    await post(review, [on_line("successor", 2)])
    assert (await review.resolve(alone, True)).outcome is Outcome.NOT_SENT
    assert (await review.resolve(second, True)).applied
    assert [comment.can_resolve for comment in (await review.listing()).comments] == [
        False,
        True,
        False,
        True,
    ]
    assert [seen.resolved_by for seen in pull.comments()] == [None, BOT, None, None]
    assert (await review.resolve(second, False)).applied
    assert not any(seen.resolved_by for seen in pull.comments())


def test_a_reader_is_told_what_resolving_needs(world, pull):
    async def look():
        async with connect(world.site, world.token("reader")) as forge:
            return await forge.review(pull.repo, pull.number).listing(), await forge.access(pull.repo)

    world.server.new_user("reader")
    pose_as(world, "1.26.0", resolves=True)
    pull.comment("reader", "ours", "app.py", 1)
    listing, access = asyncio.run(look())
    assert not listing.comments[0].can_resolve
    assert "write access" in listing.cannot_resolve
    assert (access.can_resolve, access.can_merge) == (False, False)
    assert listing.cannot_resolve in access.advice


@drive
async def test_comments_of_deleted_and_imported_authors_spoil_nothing(world, forge, pull):
    world.server.new_user("leaver")
    pull.comment("leaver", "goodbye")
    pull.comment("leaver", "so long", "app.py", 1)
    world.api("DELETE", "admin/users/leaver")
    del world.server.tokens["leaver"]
    review = forge.review(pull.repo, pull.number)
    assert [comment.body for comment in (await review.listing()).comments] == ["goodbye"]
    imported = Response(200, [{"id": 1, "body": "imported", "user": None}])
    world.front.inject(imported, when=lambda request: "/issues/" in request.path)
    assert [(one.author, one.body) for one in (await review.listing()).comments] == [("-1", "imported")]


def test_reviews_converge_where_findings_share_and_inherit_lines(world, pull):
    def publish(*findings):
        report = Report(
            "ruff", tuple(Finding("ruff", rule, "app.py", n, "error", "Bad") for rule, n in findings)
        )
        for _ in range(2):
            world.front.reset()
            assert publish_review([report], pr=pull.url, token=world.token(), sha=pull.head).verified
        assert not world.front.writes
        return [(seen.line, seen.resolved_by) for seen in pull.comments() if seen.thread]

    pose_as(world, "1.26.0", resolves=True)
    findings = (("A", 1), ("B", 1), ("C", 2), ("D", 3))
    publish(*findings)
    pull.push({"app.py": "one\nchanged\nthree\n"})
    assert publish(*findings) == [(1, None), (2, None), (3, None), (1, None), (2, None)]
    assert publish() == [(1, None), (2, None), (3, BOT), (1, BOT), (2, BOT)]
    assert publish(*findings) == [(1, None), (2, None), (3, None), (1, None), (2, None)]
