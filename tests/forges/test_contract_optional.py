"""What each optional protocol promises, held against the GitLab and GitHub simulators and a real Gitea."""

import pytest
from harness.driving import drive, settled
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, FORMER_BOT, OWNER, REVIEWER, Special

from forgeonce.errors import ForgeonceError, InputError, RejectedError
from forgeonce.forges.records import Check, JobIdentity, PathChange, Status
from forgeonce.transport.outcomes import Cause, Outcome

ABSENT = "1234567890" * 4
LINES = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture
def pull(world):
    return world.open({"README": "Shop\n"}, {"app.py": LINES})


# Directory


@drive
async def test_accounts(world, forge):
    reviewer = await forge.user(world.login(REVIEWER))
    assert reviewer.login == world.login(REVIEWER)
    assert reviewer.id not in ("", (await forge.me()).id)
    assert await forge.user("nobody-at-all") is None


@drive
async def test_teams(world, forge, pull):
    world.add_to_team("platform", REVIEWER)
    assert f"{OWNER}/platform" in await forge.teams(pull.repo, await forge.user(world.login(REVIEWER)))
    assert f"{OWNER}/platform" not in await forge.teams(pull.repo, await forge.user(world.login(AUTHOR)))


@drive
async def test_access_only_reads(world, forge, pull):
    access = await forge.access(pull.repo)
    assert access.default_branch == "main"
    assert False not in (access.can_comment, access.can_merge)
    assert (access.can_resolve is not False) == world.can_resolve
    assert world.can_resolve or access.advice
    assert not world.front.writes


@drive
async def test_open_requests_and_repositories(world, forge, pull):
    other = world.open({}, {"other.py": "other\n"}, beside=pull)
    listed = {found.number: found for found in await forge.open_requests(pull.repo)}
    assert {n: found.head for n, found in listed.items()} == {
        pull.number: pull.head,
        other.number: other.head,
    }
    assert {(found.target_branch, found.fork) for found in listed.values()} == {("main", False)}
    assert await forge.open_requests(pull.repo, "feature") == (listed[pull.number],)
    assert await forge.open_requests(pull.repo, "feat") == ()
    assert pull.repo in await forge.repositories()


# History


@drive
async def test_refs_name_commits(forge, pull):
    [base] = pull.target_log()
    assert [await forge.commit(pull.repo, ref) for ref in ("feature", base)] == [pull.head, base]
    assert [await forge.commit(pull.repo, ref) for ref in ("no/such", ABSENT)] == [None, None]
    pull.retarget("release/1.0")
    tip = pull.push_target({"later": "later\n"})
    assert await forge.commit(pull.repo, "release/1.0") == tip


@drive
async def test_a_fork_is_compared_and_listed_through_the_target_repository(world, forge):
    pull = world.open({"README": "Shop\n"}, {"app.py": LINES}, fork=True)
    comparison = await forge.compare(pull.repo, pull.target_log()[0], pull.head)
    assert [change.new_path for change in comparison.changes] == ["app.py"]
    assert [found.fork for found in await forge.open_requests(pull.repo)] == [True]


@drive
async def test_compare_goes_by_sha_from_the_merge_base(world, forge):
    base = {"a/edited": "1\n", "gone": "2\n", "from": "3\n" * 5, "same": "4\n"}
    pull = world.open(
        base, {"a/edited": "one\n", "gone": None, "from": None, "b/to": "3\n" * 5, "new": "5\n"}
    )
    [start], judged = pull.target_log(), pull.head
    tip = pull.push_target({"theirs": "6\n"})
    pull.push({"after": "7\n"})
    comparison = await forge.compare(pull.repo, tip, judged)
    assert (comparison.merge_base, comparison.complete) == (start, True)
    pairs = [("a/edited", "a/edited"), ("gone", None), ("from", "b/to"), (None, "new")]
    assert set(comparison.changes) == {PathChange(old_path=a, new_path=b, regular=True) for a, b in pairs}
    assert (await forge.compare(pull.repo, tip, start)).changes == ()
    with pytest.raises(ForgeonceError):
        await forge.compare(pull.repo, tip, ABSENT)


@drive
async def test_the_merge_base_alone_takes_one_request(world, forge, pull):
    [start], tip = pull.target_log(), pull.push_target({"theirs": "6\n"})
    world.front.reset()
    assert (await forge.merge_base(pull.repo, tip, pull.head), len(world.front.log)) == (start, 1)


@drive
async def test_compare_calls_only_ordinary_files_regular(world, forge):
    base = {
        "chmod": "a\n",
        "script": Special("100755", b"b\n"),
        "link": Special("120000", b"c"),
        "old link": Special("120000", b"d"),
        "was a link": Special("120000", b"e"),
        "module": Special("160000", b"1" * 40),
    }
    head = {
        "chmod": Special("100755", b"a\n"),
        "script": Special("100755", b"b changed\n"),
        "link": Special("120000", b"c changed"),
        "old link": None,
        "was a link": "e changed\n",
        "module": Special("160000", b"2" * 40),
        "new script": Special("100755", b"f\n"),
        "new link": Special("120000", b"g"),
    }
    pull = world.open(base, head)
    changes = (await forge.compare(pull.repo, pull.target_log()[0], pull.head)).changes
    assert {change.new_path or change.old_path for change in changes} == set(head)
    assert [change.new_path for change in changes if change.regular] == ["script"]


# SetsStatuses


@drive
async def test_checks_are_the_latest_of_each_name_on_the_head(world, forge, pull):
    review, statuses = forge.review(pull.repo, pull.number), forge.statuses(pull.repo, pull.number)
    request = await review.request()
    assert await statuses.checks(request, None) == ()
    pull.set_check("tests", "running")
    wanted = {"tests": "failed", "build": "passed", "scan": "running"}
    for name, state in wanted.items():
        pull.set_check(name, state)
    for asker in (None, JobIdentity(name="lint", id="987", run="654", run_number="321")):
        found = await statuses.checks(await review.request(), asker)
        assert set(found) == {Check(name=name, state=state) for name, state in wanted.items()}
    pull.push({"more.py": "more\n"})
    assert await statuses.checks(await review.request(), None) == ()
    assert not world.front.writes


@drive
async def test_checks_are_whole_or_an_error(world, forge, pull):
    for n in range(105):
        pull.set_check(f"check {n}", "failed" if n in (0, 104) else "passed")
    statuses = forge.statuses(pull.repo, pull.number)
    request = await forge.review(pull.repo, pull.number).request()
    failed = {check.name for check in await statuses.checks(request, None) if check.state == "failed"}
    assert failed == {"check 0", "check 104"}
    world.front.inject(403, "lost", when=bool, times=99)
    with pytest.raises(RejectedError):
        await statuses.checks(request, None)


@drive
async def test_a_status_is_due_until_the_head_shows_it(forge, pull):
    pull.set_check("tests", "passed")  # On GitLab, a passing status needs a pipeline to join.
    review, statuses = forge.review(pull.repo, pull.number), forge.statuses(pull.repo, pull.number)
    request = await review.request()
    turns = [(False, "Blocked."), (True, "Approved."), (False, "Blocked.")]
    for passed, description in turns:
        status = Status(name="forgeonce", passed=passed, verdict=description, number=1, target="main")
        assert await statuses.is_due(request, status)
        assert (await statuses.set(request, status)).applied
        assert not await statuses.is_due(request, status)
    assert pull.bot_statuses() == [
        ("forgeonce", passed, f"{said} (request 1 into main)") for passed, said in turns
    ]
    assert not await statuses.is_required(request, "forgeonce")
    pull.push({"more.py": "more\n"})
    pull.set_check("tests", "passed")
    assert await statuses.is_due(await review.request(), status)


@drive
async def test_a_status_with_no_clear_answer_is_unknown_and_a_read_settles_it(world, forge, pull):
    pull.set_check("tests", "passed")
    statuses = forge.statuses(pull.repo, pull.number)
    request = await forge.review(pull.repo, pull.number).request()
    status = Status(name="forgeonce", passed=False, verdict="Blocked.", number=1, target="main")
    assert await statuses.is_due(request, status)
    world.front.inject(502, times=99)
    assert (await statuses.set(request, status)).outcome is Outcome.UNKNOWN
    assert not await statuses.is_due(request, status)
    assert len(pull.bot_statuses()) == 1


# Merges


@drive
async def test_an_approval_is_current_only_if_given_after_the_head_arrived(world, forge, pull):
    review, merging = forge.review(pull.repo, pull.number), forge.merging(pull.repo, pull.number)

    async def current():
        return [one.user.login for one in await merging.approvals(await review.request()) if one.current]

    assert await current() == []
    pull.approve(REVIEWER)
    assert await current() == [world.login(REVIEWER)]
    first = pull.head
    pull.push({"more.py": "more\n"})
    assert await current() == []
    pull.force_push(first)
    assert await current() == []


@drive
async def test_approving_and_withdrawing(forge, pull):
    merging = forge.merging(pull.repo, pull.number)
    request = await forge.review(pull.repo, pull.number).request()
    assert not await merging.resets_approvals(request)
    pull.approve(REVIEWER)
    assert (await merging.approve(request)).applied
    assert pull.approvers() == {BOT, REVIEWER}
    me = await forge.me()
    [ours] = [one for one in await merging.approvals(request) if one.user.id == me.id]
    assert ours.current
    assert (await merging.withdraw(ours)).applied
    assert pull.approvers() == {REVIEWER}
    assert me.id not in {one.user.id for one in await merging.approvals(request)}


@drive
async def test_a_request_for_changes_stands_until_its_author_approves(world, forge, pull):
    review, merging = forge.review(pull.repo, pull.number), forge.merging(pull.repo, pull.number)

    async def objectors():
        return [user.login for user in await merging.objectors(await review.request())]

    assert await objectors() == []
    pull.request_changes(REVIEWER)
    pull.comment(REVIEWER, "One more thing.", "app.py", 1)
    pull.approve(FORMER_BOT)
    pull.push({"more.py": "more\n"})
    assert await objectors() == [world.login(REVIEWER)]
    pull.approve(REVIEWER)
    assert await objectors() == []


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
@drive
async def test_merging(world, forge, pull, method):
    review, merging = forge.review(pull.repo, pull.number), forge.merging(pull.repo, pull.number)
    request = await review.request()
    assert (await settled(merging, request)).status == "ready"
    write = await merging.merge(request, method)
    if (world.site.kind, method) == ("gitlab", "rebase"):  # There it is a setting of the project.
        assert (write.outcome, write.cause, pull.merged()) == (Outcome.REJECTED, None, None)
        return
    assert write.applied
    assert pull.merged() == pull.head
    state = await merging.state(request)
    assert state.status == "merged"
    assert state.commit in (None, pull.target_log()[0])
    assert (await review.request()).state == "merged"
    assert await forge.open_requests(pull.repo) == ()


@drive
async def test_the_pin_stops_a_merge_of_a_later_head(forge, pull):
    review, merging = forge.review(pull.repo, pull.number), forge.merging(pull.repo, pull.number)
    judged, log = await review.request(), pull.target_log()
    pull.push({"unjudged.py": "surprise\n"})
    await settled(merging, await review.request())
    write = await merging.merge(judged, "squash")
    assert (write.outcome, write.cause) == (Outcome.REJECTED, "moved")
    assert (pull.merged(), pull.target_log()) == (None, log)


@drive
async def test_a_draft_is_blocked(forge, pull):
    pull.set_draft(True)
    merging = forge.merging(pull.repo, pull.number)
    request = await forge.review(pull.repo, pull.number).request()
    state = await settled(merging, request)
    assert state.status == "blocked"
    assert state.reason
    write = await merging.merge(request, "merge")
    assert (write.outcome, write.cause) == (Outcome.REJECTED, None)


# Hosts


@pytest.mark.parametrize(("owner", "private"), [(OWNER, True), (BOT, False)])
@drive
async def test_creating_a_repository(world, forge, owner, private):
    hosting, path = forge.hosting(), world.free_path(world.login(BOT) if owner == BOT else owner)
    hosting.check_path(path)
    assert await hosting.find(path) is None
    handle = await hosting.owner(path)
    write = await hosting.create(handle, path, description="Shop [tag:é]", private=private)
    assert write.applied
    assert write.cause is not Cause.NAME_TAKEN
    made, truth = write.value, world.repository(path)
    assert (made.id, made.description, made.private) == (str(truth["id"]), "Shop [tag:é]", private)
    assert (made.path, made.url, made.redirected) == (path, f"{world.site.url}/{path}", False)
    assert (truth["description"], truth["private"]) == ("Shop [tag:é]", private)
    assert await hosting.find(path) == made
    again = await hosting.create(handle, path, description="", private=private)
    assert again.outcome is Outcome.REJECTED
    assert again.cause is Cause.NAME_TAKEN


@drive
async def test_a_new_repository_shows_its_first_pushes(world, forge, tmp_path):
    hosting, path = forge.hosting(), world.free_path()
    assert (await hosting.create(await hosting.owner(path), path, description="", private=True)).applied
    assert await forge.branch(path, "main") is None
    assert await hosting.commit_message(path, ABSENT) is None

    git(tmp_path, "init", "--bare")
    first = git_commit(tmp_path, "main", {"README": "one\n"})
    second = git_commit(tmp_path, "main", {"README": "two\n"}, first)
    stranger = git_commit(tmp_path, "other", {"README": "unrelated\n"})
    header = f"http.extraHeader=Authorization: {await hosting.git_authorization()}"
    git(tmp_path, "-c", header, "push", f"{world.site.url}/{path}.git", "main", "other")
    assert await forge.branch(path, "main") == second
    assert (await hosting.commit_message(path, first)).strip() == "Change"
    assert await hosting.commit_message(path, ABSENT) is None
    assert await hosting.descends(path, second, first)
    assert await hosting.descends(path, second, second)
    for commit, ancestor in ((first, second), (second, stranger), (second, ABSENT)):
        assert not await hosting.descends(path, commit, ancestor)


@drive
async def test_a_renamed_repository_is_a_redirect(world, forge):
    path = world.free_path()
    world.create_repository(path, {"README": "theirs\n"})
    assert not (await forge.hosting().find(path)).redirected
    world.rename_repository(path, world.free_path())
    assert (await forge.hosting().find(path)).redirected


@drive
async def test_bad_names_and_owners(world, forge):
    hosting = forge.hosting()
    for name in ("two words", "été", "shop.git", "..", "x" * 300, "shop\n"):
        with pytest.raises(InputError):
            hosting.check_path(f"{OWNER}/{name}")
    with pytest.raises((InputError, RejectedError), match="no-such-owner"):
        await hosting.owner("no-such-owner/shop")
    assert not world.front.writes


# Merges and Hosts


@pytest.mark.parametrize("answer", [502, "drop"])
@drive
async def test_a_write_with_no_clear_answer_is_unknown_and_sent_once(world, forge, pull, answer):
    review, merging = forge.review(pull.repo, pull.number), forge.merging(pull.repo, pull.number)
    request = await review.request()
    hosting, path = forge.hosting(), world.free_path()
    owner = await hosting.owner(path)
    for write in (
        lambda: merging.approve(request),
        lambda: merging.merge(request, "merge"),
        lambda: hosting.create(owner, path, description="", private=True),
    ):
        world.front.reset()
        world.front.inject(answer, "lost", times=99)
        result = await write()
        assert (result.outcome, len(world.front.writes)) == (Outcome.UNKNOWN, 1)
        assert result.detail
