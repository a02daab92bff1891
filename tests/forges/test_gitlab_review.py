"""The GitLab adapter's review side, against each of the simulator's traps."""

import asyncio

import pytest
from harness.front import Response
from harness.gitlab import make_world
from harness.gitlab.state import MAINTAINER, REPORTER
from harness.gitlab.testing import ask, numbered, on_gitlab, read_request, review
from harness.served import eventually
from harness.world import AUTHOR, BOT, FORMER_BOT, REVIEWER, Special

from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.forges.address import locate_request
from forgeonce.forges.records import Anchor, Draft
from forgeonce.transport.client import deadline
from forgeonce.transport.outcomes import Cause, Outcome

pytestmark = on_gitlab


@pytest.fixture
def pull(world):
    """Line 11 of app.py is added, so that the lines after it have two different numbers."""
    return world.open({"app.py": numbered(30)}, {"app.py": numbered(30).replace("line 11", "new\nline 11")})


def listing(world, pull):
    return review(world, pull, lambda r: r.listing())


def diff(world, pull):
    return review(world, pull, lambda r: r.diff())


def create(world, pull, request=None, body="Finding", **place):
    draft = Draft(body, Anchor(**{"path": "app.py", "old_path": "app.py", **place}))
    request = request or read_request(world, pull)

    async def call(conversation):
        write = await conversation.create_threads(request, [draft])
        return write.outcome, (write.cause is Cause.BAD_ANCHOR)

    return review(world, pull, call)


def page(number):
    return lambda request: request.path.endswith("/discussions") and request.query["page"] == str(number)


def test_the_first_reads_are_five_requests_at_once(world, pull):
    async def call(forge):
        conversation = forge.review(pull.repo, pull.number)
        await asyncio.gather(forge.me(), conversation.request(), conversation.diff(), conversation.listing())
        await asyncio.gather(forge.me(), conversation.resolves_outdated())

    world.front.meet(5)
    ask(world, call)
    assert (len(world.front.log), world.front.most_in_flight) == (5, 5)


def test_a_subgroup_under_a_sub_path(world, tmp_path):
    with make_world(tmp_path, prefix="/gitlab") as mounted:
        pull = mounted.open({}, {"a.py": "x\n"}, owner="acme/tools")
        assert asyncio.run(locate_request(pull.url)) == (mounted.site, "acme/tools/project-1", 1)
        request = read_request(mounted, pull)
    assert (request.url, request.head) == (pull.url, pull.head)


def test_a_renamed_project_is_not_followed(world, pull):
    world.rename_repository(pull.repo, "acme/elsewhere")
    with pytest.raises(RejectedError, match="redirect"):
        read_request(world, pull)
    assert review(world, pull, lambda r: r.create_comment("Hello")).status == 405
    assert pull.comments() == []


def test_a_forks_branch_is_read_in_the_fork(world):
    pull = world.open({}, {"a.py": "x\n"}, fork=True)
    request = read_request(world, pull)
    assert request.fork
    assert ask(world, lambda forge: forge.branch(request.source_repo, "feature")) == pull.head
    assert ask(world, lambda forge: forge.branch(pull.repo, "feature")) is None


def test_no_head_until_the_first_diff_and_the_old_one_just_after_a_push(world):
    world.head_lag = 1
    pull = world.open({}, {"a.py": "x\n"})
    first = pull.head
    assert not diff(world, pull).all_listed
    assert [read_request(world, pull).head for _ in range(2)] == ["", first]
    second = pull.push({"a.py": "y\n"})
    assert [read_request(world, pull).head for _ in range(2)] == [first, second]


@pytest.mark.parametrize(
    "place", [{"line": 11}, {"line": 12, "old_line": 11}, {"line": 30, "old_line": 29}, {"line": None}]
)
def test_threads_on_added_context_and_distant_lines_and_on_none(world, pull, place):
    assert create(world, pull, **place) == (Outcome.APPLIED, False)
    (seen,) = pull.comments()
    assert (seen.thread, seen.line) == (True, place["line"])
    (comment,) = listing(world, pull).comments
    assert (comment.path, comment.line, comment.can_resolve) == (seen.path, seen.line, True)


@pytest.mark.parametrize(
    "place", [{"line": 12}, {"line": 12, "old_line": 12}, {"line": 99}, {"line": 11, "old_path": "other.py"}]
)
def test_a_bad_anchor_stores_nothing(world, pull, place):
    assert create(world, pull, **place) == (Outcome.REJECTED, True)
    assert pull.comments() == []


def test_other_rejections_are_not_blamed_on_the_anchor(world, pull):
    assert create(world, pull, body="é" * 600_000, line=11) == (Outcome.REJECTED, False)
    world.max_notes = 0
    assert create(world, pull, line=11) == (Outcome.REJECTED, False)


def test_a_body_at_the_limit_fits(world, pull):
    async def call(forge):
        return await forge.review(pull.repo, 1).create_comment("x" * forge.abilities.body_limit)

    assert ask(world, call).applied


def test_a_500_with_the_note_stored_is_unknown_and_sent_once(world, pull):
    request = read_request(world, pull)
    pull.mr.versions[-1].refs["start_sha"] = "0" * 40
    assert create(world, pull, request, line=11) == (Outcome.UNKNOWN, False)
    assert (len(world.front.writes), len(pull.comments())) == (1, 1)


def test_a_position_from_before_a_push_is_carried_forward(world, pull):
    request = read_request(world, pull)
    pull.push({"app.py": "top\n" + numbered(30).replace("line 11", "new\nline 11")})
    assert create(world, pull, request, line=11) == (Outcome.APPLIED, False)
    assert pull.comments()[0].line == 12


def test_a_note_of_commands_alone_is_not_reported_as_made(world, pull):
    assert review(world, pull, lambda r: r.create_comment("/draft")).outcome is Outcome.UNKNOWN
    assert pull.comments() == []


@pytest.mark.parametrize("totals", [True, False])
def test_short_and_empty_pages_do_not_end_a_listing(world, pull, totals):
    world.totals = totals
    for _ in range(250):
        pull.unreadable_note()
    pull.push({"other.py": "x\n"})
    ids = [pull.comment(REVIEWER, f"Comment {n}") for n in range(800)]
    assert [comment.id for comment in listing(world, pull).comments] == ids
    assert sum(request.path.endswith("/discussions") for request in world.front.log) == 11


@pytest.mark.parametrize("totals", [True, False])
def test_a_second_listing_reads_all_pages_at_once(world, pull, totals):
    world.totals = totals
    for n in range(450):
        pull.comment(REVIEWER, f"Comment {n}")

    async def call(conversation):
        await conversation.listing()
        world.front.reset()
        world.front.meet(5)
        return await conversation.listing()

    assert len(review(world, pull, call).comments) == 450
    assert (len(world.front.log), world.front.most_in_flight) == (5, 5)


def test_a_deletion_between_pages_hides_nothing(world, pull):
    ids = [pull.comment(REVIEWER, f"Comment {n}") for n in range(150)]
    world.front.inject(when=page(2), before=lambda: pull.delete(ids[0]))
    assert [comment.id for comment in listing(world, pull).comments] == ids[1:]


def test_a_comment_between_pages_costs_no_second_reading(world, pull):
    for n in range(150):
        pull.comment(REVIEWER, f"Comment {n}")
    world.front.inject(when=page(2), before=lambda: pull.comment(AUTHOR, "Late"))
    assert len(listing(world, pull).comments) == 151
    assert len(list(filter(page(1), world.front.log))) == 1


def test_a_listing_that_keeps_shrinking_is_not_trusted(world, pull):
    ids = [pull.comment(REVIEWER, f"Comment {n}") for n in range(150)]

    def first_pages_read():
        return sum(1 for request in world.front.log if page(1)(request) and request.status)

    def shrink():
        eventually(lambda: first_pages_read() >= len(fault.hits))  # Both pages are asked for at once.
        pull.delete(ids.pop(0))

    fault = world.front.inject(when=page(2), before=shrink, times=9)
    with pytest.raises(UnverifiedError, match="kept changing"):
        listing(world, pull)


def test_a_failed_page_is_no_shorter_listing(world, pull):
    for n in range(250):
        pull.comment(REVIEWER, f"Comment {n}")
    world.front.inject(502, when=page(2), times=9)
    with pytest.raises(UnverifiedError):
        listing(world, pull)


def test_the_first_note_tells_who_resolved(world, pull):
    thread = pull.comment(BOT, "Finding", "app.py", 11)
    pull.resolve(REVIEWER, thread)
    pull.reply(AUTHOR, thread, "Thanks")
    (comment,) = listing(world, pull).comments
    assert (comment.body, comment.resolver) == ("Finding", str(world.accounts[REVIEWER].id))
    assert review(world, pull, lambda r: r.resolve(comment, False)).applied
    (comment,) = listing(world, pull).comments
    assert (comment.resolved, comment.resolver) == (False, None)


def test_a_summary_stays_editable_after_a_reply_makes_it_a_thread(world, pull):
    summary = pull.comment(BOT, "Summary")
    (plain,) = listing(world, pull).comments
    assert (plain.thread, plain.can_resolve) == (None, False)
    pull.reply(AUTHOR, summary, "Why?")
    (comment,) = listing(world, pull).comments
    assert comment.thread
    assert review(world, pull, lambda r: r.edit(comment, "Newer")).applied
    assert [(seen.body, seen.replies) for seen in pull.comments()] == [("Newer", ("Why?",))]


@pytest.mark.parametrize("setting", [True, False])
def test_a_push_resolves_an_outdated_thread_where_the_project_says_so(world, pull, setting):
    pull.project.settings["resolve_outdated_diff_discussions"] = setting
    pull.comment(BOT, "Finding", "app.py", 11)
    pull.push({"app.py": numbered(31)})
    assert review(world, pull, lambda r: r.resolves_outdated()) is setting
    (comment,) = listing(world, pull).comments
    assert comment.resolver == (str(world.accounts[AUTHOR].id) if setting else None)


def test_a_former_bots_thread_can_be_resolved_and_only_a_maintainer_edits_it(world, pull):
    pull.comment(FORMER_BOT, "Finding", "app.py", 11)
    (comment,) = listing(world, pull).comments
    assert review(world, pull, lambda r: r.edit(comment, "Closed")).status == 403
    assert review(world, pull, lambda r: r.resolve(comment, True)).applied
    world.accounts[BOT].role = MAINTAINER
    assert review(world, pull, lambda r: r.edit(comment, "Closed")).applied


def test_a_reporter_is_known_not_to_resolve(world, pull):
    pull.comment(BOT, "Finding", "app.py", 11)
    assert listing(world, pull).cannot_resolve is None
    world.accounts[BOT].role = REPORTER
    found = listing(world, pull)
    assert "Developer" in found.cannot_resolve
    assert not found.comments[0].can_resolve
    assert review(world, pull, lambda r: r.resolve(found.comments[0], True)).status == 403


def test_the_note_limit_is_waited_out(world, pull):
    world.note_limit, world.note_window = 1, 0.9
    assert all(review(world, pull, lambda r: r.create_comment("Hello")).applied for _ in range(2))
    assert [request.status for request in world.front.writes] == [201, 429, 201]


def test_a_note_limit_that_names_no_wait_is_not_hammered(world, pull):
    world.note_limit, world.retry_after = 0, False
    with deadline(5):
        assert review(world, pull, lambda r: r.create_comment("Hello")).outcome is Outcome.THROTTLED
    assert len(world.front.writes) == 1


@pytest.mark.parametrize("flags", [True, False])
def test_empty_patches_are_told_from_withheld_ones(world, flags):
    world.diff_flags, world.max_patch_bytes = flags, 200
    base = {"old.py": "moved\n", "run.sh": "go\n", "grown.py": "x\n", "gone.py": numbered(60)}
    head = {"old.py": None, "new.py": "moved\n", "run.sh": Special("100755", b"go\n"), "empty.py": ""}
    head |= {"logo.png": b"\0PNG", "grown.py": numbered(50), "big.py": numbered(70), "gone.py": None}
    found = diff(world, world.open(base, head))
    assert {(file.old_path, file.new_path): file.hunks for file in found.files} == {
        ("old.py", "new.py"): (),
        ("run.sh", "run.sh"): (),
        (None, "empty.py"): (),
        (None, "logo.png"): (),
        ("grown.py", "grown.py"): None,
        (None, "big.py"): None,
        ("gone.py", None): None,
    }
    assert found.all_listed
    assert len(world.front.log) == 1 or not flags


@pytest.mark.parametrize(("files", "whole"), [(0, True), (3000, True), (3001, False)])
def test_a_diff_is_one_request_and_says_when_it_was_cut(world, files, whole):
    found = diff(world, world.open({}, {f"src/{n}.py": f"x = {n}\n" for n in range(files)}))
    assert (len(found.files), found.complete, len(world.front.log)) == (min(files, 3000), whole, 1)


def test_the_diff_is_the_same_without_the_deprecated_endpoint(world):
    pull = world.open({}, {f"src/{n}.py": f"x = {n}\n" for n in range(70)})
    whole = diff(world, pull)
    gone = world.front.inject(404, "lost", when=lambda request: request.path.endswith("/changes"))
    assert (diff(world, pull), len(gone.hits)) == (whole, 1)


def test_a_diff_cut_by_lines_is_not_whole(world):
    world.max_diff_lines = 30
    assert not diff(world, world.open({}, {"a.py": numbered(20), "b.py": numbered(21)})).all_listed


def test_every_kind_of_note_uses_up_room(world, pull):
    assert listing(world, pull).room == 5000
    pull.reply(AUTHOR, pull.comment(REVIEWER, "Why?", "app.py", 11), "Because")
    pull.unreadable_note()
    pull.leave_room(1)
    assert listing(world, pull).room == 1
    assert [create(world, pull, line=11)[0] for _ in range(2)] == [Outcome.APPLIED, Outcome.REJECTED]
    pull.push({"more.py": "x\n"})
    found = listing(world, pull)
    assert found.room == 0
    assert review(world, pull, lambda r: r.edit(found.comments[-1], "Closed")).applied
    assert review(world, pull, lambda r: r.resolve(found.comments[-1], True)).applied


def test_a_refusal_at_the_cap_corrects_the_count(world, pull):
    world.max_notes = 0

    async def call(conversation):
        assert (await conversation.create_comment("Hello")).outcome is Outcome.REJECTED
        return (await conversation.listing()).room

    assert review(world, pull, call) == 0


@pytest.mark.parametrize("name", ["throttle_authenticated_api", "notes_create", ""])
def test_a_limit_that_many_requests_share_pauses_them_all(world, pull, name):
    world.front.inject(Response(429, b"Retry later", {"Retry-After": 60, "RateLimit-Name": name}), "lost")

    async def call(conversation):
        return [(await conversation.create_comment("Hello")).outcome for _ in range(2)]

    with deadline(5):
        assert review(world, pull, call) == [Outcome.THROTTLED] * 2
    assert len(world.front.writes) == 1
