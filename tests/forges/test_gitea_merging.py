"""Gitea's ways with approvals and merges, on the real server."""

import pytest
from harness.driving import drive, settled
from harness.gitea.server import ADMIN
from harness.gitea.staging import cut_off_merge
from harness.world import BOT, REVIEWER

from forgeonce.forges.gitea.merging import merges as adapter
from forgeonce.forges.registry import connect
from forgeonce.transport.outcomes import Outcome

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)

LINES = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture
def pull(world):
    return world.open({"app.py": LINES}, {"app.py": LINES.replace("line 18\n", "ours\n")})


async def look(forge, pull):
    return forge.merging(pull.repo, pull.number), await forge.review(pull.repo, pull.number).request()


def submit(world, pull, user, **review):
    return world.api("POST", f"{pull.api_path}/reviews", review, user)


@pytest.mark.parametrize("behind", [False, True])
@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
@drive
async def test_a_cut_off_merge_is_found_on_the_base_branch(world, forge, pull, method, behind):
    pull.push({"more.py": "more\n"})
    if behind:  # The same file, so that no blob of the head's reaches the base.
        pull.push_target({"app.py": "theirs\n" + LINES})
    merging, request = await look(forge, pull)
    assert (await settled(merging, request)).status == "ready"
    cut_off_merge(world, pull)
    assert (await merging.merge(request, method)).outcome is Outcome.UNKNOWN
    assert pull.merged() is None
    landed = pull.target_log()[0]
    state = await merging.state(request)
    assert (state.status, state.commit) == ("merged", landed)

    pull.push_target({"app.py": "rewritten since\n", "more.py": None})
    async with connect(world.site, world.token()) as later:
        merging, request = await look(later, pull)
        state = await merging.state(request)
    assert (request.state, state.status, state.commit) == ("open", "merged", landed)

    pull.push({"new.py": "never merged\n"})
    merging, request = await look(forge, pull)
    assert (await merging.state(request)).status != "merged"


@drive
async def test_the_squash_trailer_never_changes(world, forge, pull):
    merging, request = await look(forge, pull)
    assert (await merging.merge(request, "squash")).applied
    message = await forge.hosting().commit_message(pull.repo, pull.target_log()[0])
    assert message.startswith(f"Change (#{pull.number})\n")
    assert f"Squashed-from: {pull.head}" in message.splitlines()


@drive
async def test_a_merge_of_a_later_head_is_not_ours(world, forge, pull):
    merging, judged = await look(forge, pull)
    merged = pull.push({"more.py": "more\n"})
    world.api("POST", f"{pull.api_path}/merge", {"Do": "squash"}, REVIEWER)
    pull.push({"after.py": "the branch goes on\n"})
    state = await merging.state(judged)
    assert (state.status, merged in state.reason) == ("blocked", True)
    assert (await look(forge, pull))[1].head == merged


@drive
async def test_a_check_that_never_ends_is_a_conflict(forge, pull, monkeypatch):
    pull.push_target({"app.py": LINES.replace("line 18\n", "theirs\n")})
    merging, request = await look(forge, pull)
    assert (await merging.state(request)).status == "checking"
    assert (await merging.merge(request, "merge")).cause == "checking"
    monkeypatch.setattr(adapter, "CHECK_TIME", 0.2)
    state = await settled(merging, request)
    assert (state.status, "conflicts" in state.reason) == ("blocked", True)
    pull.push_target({"app.py": LINES})
    assert (await settled(merging, request)).status == "ready"


@drive
async def test_a_closed_pull_is_blocked(world, forge, pull):
    merging, request = await look(forge, pull)
    world.api("PATCH", pull.api_path, {"state": "closed"})
    assert (await merging.state(request)).status == "blocked"
    assert (await merging.approve(request)).cause is None
    assert (await look(forge, pull))[1].state == "closed"


@drive
async def test_protection(world, forge, pull):
    rule = {"rule_name": "m*", "required_approvals": 1, "dismiss_stale_approvals": True}
    world.api("POST", f"repos/{pull.repo}/branch_protections", rule)
    merging, request = await look(forge, pull)
    assert not await merging.resets_approvals(request)  # A writer is not shown the rule.
    async with connect(world.site, world.token(ADMIN)) as admin:
        assert await admin.merging(pull.repo, pull.number).resets_approvals(request)
    write = await merging.merge(request, "merge")
    assert ((write).cause, "approvals" in write.detail) == (None, True)
    assert (await merging.approve(request)).applied
    assert (await merging.merge(request, "merge")).applied


@drive
async def test_an_approval_of_an_old_commit_or_for_another_target_is_not_current(world, forge, pull):
    merging, old = await look(forge, pull)
    pull.push({})  # The same content, so Gitea does not call the approval stale.
    assert (await merging.approve(old)).applied
    pull.approve(REVIEWER)
    _, request = await look(forge, pull)
    assert {one.user.login: one.current for one in await merging.approvals(request)} == {
        BOT: False,
        REVIEWER: True,
    }
    pull.retarget("release")
    assert [one.current for one in await merging.approvals(request)] == [False, False]


@drive
async def test_which_approvals_stand(world, forge, pull):
    merging, request = await look(forge, pull)
    pull.approve(REVIEWER)
    pull.comment(REVIEWER, "a remark", "app.py", 18)
    assert len(await merging.approvals(request)) == 1
    submit(world, pull, REVIEWER, event="REQUEST_CHANGES", body="Wait")
    assert await merging.approvals(request) == ()
    again = submit(world, pull, REVIEWER, event="APPROVED")
    assert [one.id for one in await merging.approvals(request)] == [str(again["id"])]
    world.api("POST", f"{pull.api_path}/reviews/{again['id']}/dismissals", {"message": "No"})
    assert await merging.approvals(request) == ()


@drive
async def test_withdrawing_deletes_no_published_comment(world, forge, pull):
    submit(
        world, pull, BOT, event="APPROVED", comments=[{"path": "app.py", "new_position": 18, "body": "nit"}]
    )
    merging, request = await look(forge, pull)
    [approval] = await merging.approvals(request)
    assert (await merging.withdraw(approval)).applied
    assert (pull.approvers(), [seen.body for seen in pull.comments()]) == (set(), ["nit"])


@drive
async def test_a_push_is_seen_beyond_an_empty_page_of_the_timeline(world, forge, pull):
    first = pull.head
    pull.approve(REVIEWER)
    remarks = [{"path": "app.py", "old_position": 1, "body": "remark"}] * 101
    submit(world, pull, REVIEWER, event="COMMENT", comments=remarks)
    pull.push({"more.py": "more\n"})
    pull.force_push(first)
    pull.approve(BOT)
    merging, request = await look(forge, pull)
    assert [one.user.login for one in await merging.approvals(request) if one.current] == [BOT]
