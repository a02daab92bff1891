"""The GitLab adapter's approvals, merges and reads by commit, on the simulator."""

import pytest
from harness.front import Response
from harness.gitlab.state import MAINTAINER, REPORTER
from harness.gitlab.testing import ask, on_gitlab, read_request
from harness.world import AUTHOR, BOT, REVIEWER, Special

from forgeonce.errors import RejectedError
from forgeonce.transport.outcomes import Outcome, failure

pytestmark = on_gitlab


@pytest.fixture
def pull(world):
    return world.open({"app.py": "a\n"}, {"app.py": "a\nb\n"})


def merging(world, pull, name, *args, request=None):
    request = request or read_request(world, pull)
    return ask(world, lambda forge: getattr(forge.merging(pull.repo, pull.number), name)(request, *args))


def refusal(world, pull, write):
    async def call(forge):
        return write.status, (write).cause

    return ask(world, call)


def current(world, pull, request=None):
    return {each.user.login: each.current for each in merging(world, pull, "approvals", request=request)}


def test_an_approval_is_current_until_a_push(world, pull):
    pull.approve(REVIEWER)
    pull.push_target({"other.py": "x\n"})
    assert current(world, pull) == {REVIEWER: True}
    pull.push({"app.py": "c\n"})
    pull.approve(AUTHOR)
    assert current(world, pull) == {REVIEWER: False, AUTHOR: True}
    pull.approve(REVIEWER)
    assert current(world, pull) == {REVIEWER: True, AUTHOR: True}


def test_pushing_an_older_commit_does_not_inherit_an_approval(world, pull):
    older = pull.head
    pull.push({"app.py": "harmless\n"})
    pull.approve(REVIEWER)
    pull.force_push(older)
    assert current(world, pull) == {REVIEWER: False}


def test_an_approval_of_a_push_that_is_undone_during_the_run_is_not_current(world, pull):
    request = read_request(world, pull)
    pull.push({"app.py": "harmless\n"})
    pull.approve(REVIEWER)
    assert current(world, pull, request) == {REVIEWER: False}
    world.front.inject(
        when=lambda r: r.path.endswith("/versions"), before=lambda: pull.force_push(request.head)
    )
    assert current(world, pull, request) == {REVIEWER: False}


def test_a_new_version_keeps_an_approval_only_if_the_diff_is_the_same(world, pull):
    middle = pull.head
    pull.push({"more.py": "x\n"})
    pull.approve(REVIEWER)
    pull.retarget("release")
    assert current(world, pull) == {REVIEWER: True}
    pull.mr.history.branches["release"] = middle
    pull.mr.refresh()
    assert current(world, pull) == {REVIEWER: False}


def test_without_times_only_a_head_that_never_changed_is_proof(world, pull):
    world.approval_times = False
    pull.approve(REVIEWER)
    assert current(world, pull) == {REVIEWER: True}
    pull.push({"app.py": "c\n"})
    pull.approve(REVIEWER)
    assert current(world, pull) == {REVIEWER: False}


@pytest.mark.parametrize("premium", [True, False])
@pytest.mark.parametrize("setting", [True, False])
def test_resetting_approvals_needs_the_setting_and_the_licence(world, pull, premium, setting):
    world.premium, pull.project.reset_approvals_on_push = premium, setting
    pull.approve(REVIEWER)
    pull.push({"app.py": "c\n"})
    assert merging(world, pull, "resets_approvals") is (premium and setting) is (not pull.approvers())


def test_an_edition_without_approval_settings_does_not_reset(world, pull):
    world.premium = pull.project.reset_approvals_on_push = True
    world.front.inject(404, when=lambda r: r.path.endswith("project-1/approvals"))
    assert not merging(world, pull, "resets_approvals")


def test_approve_twice_then_withdraw(world, pull):
    assert merging(world, pull, "approve").applied
    assert refusal(world, pull, merging(world, pull, "approve")) == (401, None)
    (approval,) = merging(world, pull, "approvals")
    pull.approve(REVIEWER)
    assert ask(world, lambda forge: forge.merging(pull.repo, 1).withdraw(approval)).applied
    assert pull.approvers() == {REVIEWER}


@pytest.mark.parametrize("call", [("approve",), ("merge", "merge")])
def test_the_pin_stops_a_moved_head(world, pull, call):
    request = read_request(world, pull)
    pull.push({"app.py": "c\n"})
    assert refusal(world, pull, merging(world, pull, *call, request=request)) == (409, "moved")
    assert merging(world, pull, "state", request=request).status == "blocked"
    assert (pull.approvers(), pull.merged()) == (set(), None)


def test_a_push_that_the_merge_request_does_not_show_yet_is_not_merged(world, pull):
    request = read_request(world, pull)
    world.head_lag = 9
    pull.push({"app.py": "c\n"})
    assert refusal(world, pull, merging(world, pull, "merge", "merge", request=request)) == (422, None)
    assert pull.merged() is None


@pytest.mark.parametrize(("method", "setting"), [("merge", "merge"), ("squash", "merge"), ("rebase", "ff")])
def test_a_merge_is_made_once(world, pull, method, setting):
    pull.project.settings["merge_method"] = setting
    assert merging(world, pull, "state").status == "ready"
    assert merging(world, pull, "merge", method).applied
    assert refusal(world, pull, merging(world, pull, "merge", method)) == (405, None)
    state = merging(world, pull, "state")
    tip, _ = pull.target_log()
    assert (state.status, state.commit) == ("merged", tip)
    assert (len(pull.mr.history.parents[tip]), tip == pull.head) == (
        1 + (method == "merge"),
        method == "rebase",
    )


def test_rebase_is_refused_where_it_would_make_a_merge_commit(world, pull):
    write = merging(world, pull, "merge", "rebase")
    assert (write.outcome, world.front.writes) == (Outcome.REJECTED, [])
    assert "Fast-forward" in write.detail


def test_a_merge_that_is_only_accepted_is_unknown(world, pull):
    world.front.inject(Response(200, {"state": "opened"}), "lost")
    assert merging(world, pull, "merge", "merge").outcome is Outcome.UNKNOWN


def test_the_gates_block_and_say_why(world, pull):
    pull.project.settings["only_allow_merge_if_all_discussions_are_resolved"] = True
    pull.project.settings["only_allow_merge_if_pipeline_succeeds"] = True
    world.premium, pull.project.approvals_required, pull.mr.pipeline = True, 1, "running"
    thread = pull.comment(BOT, "Finding", "app.py", 2)
    for reason, mend in [
        ("threads are unresolved", lambda: pull.resolve(REVIEWER, thread)),
        ("still running", lambda: setattr(pull.mr, "pipeline", "failed")),
        ("must succeed", lambda: setattr(pull.mr, "pipeline", "success")),
        ("more approvals", lambda: pull.approve(BOT)),
    ]:
        state = merging(world, pull, "state")
        assert (state.status, reason in state.reason) == ("blocked", True)
        assert merging(world, pull, "merge", "merge").status == 405
        mend()
    assert merging(world, pull, "merge", "merge").applied


def test_checking_passes(world, pull):
    request = read_request(world, pull)
    pull.mr.checking_for = 1
    assert [merging(world, pull, "state", request=request).status for _ in range(2)] == ["checking", "ready"]


def test_compare_is_pinned_and_knows_regular_files(world):
    script, link = Special("100755", b"go\n"), Special("120000", b"target")
    base = {"edit": "a\n", "tool": script, "chmod": "go\n", "gone": "g\n", "link": link, "from": "m\n"}
    head = {"edit": "b\n", "tool": Special("100755", b"run\n"), "chmod": script, "gone": None, "link": None}
    head |= {"from": None, "to": "m\n", "new": "n\n", "exe": script, "module": Special("160000", b"1" * 40)}
    pull = world.open(base, head)
    root, judged, tip = pull.target_log()[0], pull.head, pull.push_target({"unrelated": "x\n"})
    pull.push({"later": "x\n"})
    found = ask(world, lambda forge: forge.compare(pull.repo, tip, judged))
    assert (found.merge_base, found.complete, len(found.changes)) == (root, True, 9)
    assert {(change.old_path, change.new_path) for change in found.changes if change.regular} == {
        ("edit", "edit"),
        ("tool", "tool"),
        ("gone", None),
        ("from", "to"),
        (None, "new"),
    }
    world.max_diff_files = 8
    assert not ask(world, lambda forge: forge.compare(pull.repo, tip, judged)).complete


def test_only_a_missing_file_reads_as_absent(world):
    name = "dir/a b#?%2F+é.yaml"
    pull = world.open({}, {name: b"\xff\r\n"})
    assert ask(world, lambda forge: forge.file(pull.repo, pull.head, name)) == b"\xff\r\n"
    assert ask(world, lambda forge: forge.file(pull.repo, pull.head, "other")) is None
    with pytest.raises(RejectedError):
        ask(world, lambda forge: forge.file(pull.repo, "0" * 40, name))
    with pytest.raises(RejectedError):
        ask(world, lambda forge: forge.file("acme/unknown", pull.head, name))


def test_a_tag_does_not_stand_in_for_a_branch(world, pull):
    pull.project.store.tags.update(main=pull.head, v1=pull.head)
    assert ask(world, lambda forge: forge.branch(pull.repo, "main")) == pull.target_log()[0]
    assert ask(world, lambda forge: forge.branch(pull.repo, "v1")) is None
    assert ask(world, lambda forge: forge.commit(pull.repo, "v1")) == pull.head


def test_teams_are_direct_memberships(world):
    world.add_to_team("data", AUTHOR)
    world.add_to_team("web/design", AUTHOR)
    world.add_to_team("security", REVIEWER)
    author = ask(world, lambda forge: forge.user("Author"))
    assert ask(world, lambda forge: forge.teams("acme/web/shop", author)) == ("acme/data", "acme/web/design")
    assert ask(world, lambda forge: forge.teams("author/shop", author)) == ()


def test_open_requests_pass_over_merged_ones(world, pull):
    others = [world.open({}, {f"{n}.py": "x\n"}, beside=pull) for n in range(120)]
    merging(world, pull, "merge", "merge")
    found = ask(world, lambda forge: forge.open_requests(pull.repo))
    assert [(each.number, each.head) for each in found] == [(each.number, each.head) for each in others]
    assert ask(world, lambda forge: forge.open_requests(pull.repo, "feature-3")) == (found[1],)


def test_access_names_each_shortfall(world, pull):
    def access():
        found = ask(world, lambda forge: forge.access(pull.repo))
        return found.can_comment, found.can_resolve, found.can_merge, " ".join(found.advice)

    assert access() == (True, True, True, "")
    pull.project.merge_role = MAINTAINER
    assert access()[:3] == (True, True, False)
    assert "Allowed to merge" in access()[3]
    assert merging(world, pull, "merge", "merge").status == 401
    world.accounts[BOT].role = REPORTER
    assert access()[:3] == (True, False, False)
    world.accounts[BOT].scopes = ("read_api",)
    assert access() == (False, False, False, "Use a token with the `api` scope.")


def test_a_fine_grained_token_is_not_called_powerless(world, pull):
    world.accounts[BOT].scopes = ("granular",)
    found = ask(world, lambda forge: forge.access(pull.repo))
    assert (found.can_comment, found.can_resolve, found.can_merge, found.advice) == (None, None, None, ())
    world.accounts[BOT].role = REPORTER
    assert ask(world, lambda forge: forge.access(pull.repo)).can_resolve is False


def test_a_role_that_comes_by_an_invited_group_counts(world, pull):
    bot = world.accounts[BOT]
    bot.role, bot.listed_role, pull.project.merge_role = MAINTAINER, REPORTER, MAINTAINER
    found = ask(world, lambda forge: forge.access(pull.repo))
    assert (found.can_resolve, found.can_merge, found.advice) == (True, True, ())
    assert ask(world, lambda forge: forge.review(pull.repo, 1).listing()).cannot_resolve is None


def test_a_401_to_a_merge_blames_the_token_only_if_it_is_bad(world, pull):
    request = read_request(world, pull)
    pull.project.merge_role = MAINTAINER
    error = failure(merging(world, pull, "merge", "merge"))
    assert (error.code, "Allowed to merge" in error.detail, "expired" in error.detail) == (
        "forbidden",
        True,
        False,
    )
    world.accounts[BOT].revoked = True
    assert failure(merging(world, pull, "merge", "merge", request=request)).code == "unauthorized"


def test_a_401_to_an_approval_does_not_blame_the_token(world, pull):
    world.accounts[BOT].role = REPORTER
    error = failure(merging(world, pull, "approve"))
    assert (error.code, "may not approve" in error.detail) == ("forbidden", True)


def test_a_409_to_an_approval_is_not_blamed_on_the_head_alone(world, pull):
    request = read_request(world, pull)
    world.head_lag = 9
    pull.retarget("release")
    write = merging(world, pull, "approve", request=request)
    assert (refusal(world, pull, write), pull.approvers()) == ((409, "moved"), set())
    assert "target branch" in write.detail
