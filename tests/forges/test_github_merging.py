"""The GitHub adapter's approvals, merges and comparisons, against each trap of the simulator."""

import pytest
from harness.world import BOT, REVIEWER, Special

from forgeonce.errors import UnverifiedError
from forgeonce.transport.outcomes import Outcome


@pytest.fixture
def pull(github):
    return github.open({"a": "1\n"}, {"a": "2\n"})


@pytest.fixture
def merging(github, pull):
    return github.forge.merging(pull.repo, pull.number)


@pytest.fixture
def read(github, pull):
    return github.forge.review(pull.repo, pull.number).request


def standing(merging, request):
    return [(approval.user.login, approval.current) for approval in merging.approvals(request)]


@pytest.mark.parametrize("moves", [False, True])
def test_an_approval_is_current_only_if_given_after_the_head_arrived(github, pull, merging, read, moves):
    github.moves_review_commit = moves
    first = pull.head
    pull.approve(REVIEWER)
    assert standing(merging, read()) == [(REVIEWER, True)]
    pull.push({"a": "3\n"})
    assert standing(merging, read()) == [(REVIEWER, False)]
    pull.force_push(first)
    assert standing(merging, read()) == [(REVIEWER, False)]


def test_a_stale_commit_can_be_approved_and_is_not_current(pull, merging, read):
    judged = read()
    pull.push({"a": "3\n"})
    assert merging.approve(judged).applied
    (approval,) = merging.approvals(read())
    assert not approval.current
    assert merging.withdraw(approval).applied
    assert (pull.approvers(), merging.approvals(read())) == (set(), ())


@pytest.mark.parametrize("doubt", ["hidden", "lagging", "same second"])
def test_doubt_about_the_push_proves_no_approval(github, pull, merging, read, doubt):
    pull.push({"a": "3\n"})
    pull.approve(REVIEWER)
    if doubt == "hidden":
        github.front.inject(403, when=lambda request: request.path.endswith("/activity"))
    elif doubt == "lagging":
        pull.source.activity.pop()
    else:
        pull.reviews[0].submitted = pull.source.activity[-1][3]
    assert standing(merging, read()) == [(REVIEWER, False)]


def test_a_fork_s_push_is_looked_up_in_the_fork(github):
    pull = github.open({"a": "1\n"}, {"a": "2\n"}, fork=True)
    pull.approve(REVIEWER)
    request = github.forge.review(pull.repo, 1).request()
    assert standing(github.forge.merging(pull.repo, 1), request) == [(REVIEWER, True)]


def test_a_comment_keeps_an_approval_and_a_request_for_changes_ends_it(pull, merging, read):
    pull.approve(REVIEWER)
    for _ in range(100):
        pull.comment(REVIEWER, "remark", "a", 1)
    assert standing(merging, read()) == [(REVIEWER, True)]
    pull.request_changes(REVIEWER)
    assert standing(merging, read()) == []
    pull.reviews[-1].state = "DISMISSED"
    assert standing(merging, read()) == []


def test_actions_may_be_forbidden_to_approve(github, merging, read):
    github.token_kind, github.actions_may_approve = "actions", False
    write = merging.approve(read())
    assert (write.outcome, (write).cause) == (Outcome.REJECTED, None)
    assert "not permitted to approve" in write.detail


def test_resetting_approvals_needs_a_visible_rule(github, merging, read):
    github.required_approvals = 1
    assert not merging.resets_approvals(read())
    github.dismisses_stale_reviews = True
    assert merging.resets_approvals(read())
    github.front.inject(403, when=lambda request: "/rules/" in request.path)
    assert not merging.resets_approvals(read())


def test_state_follows_the_pull_request_to_its_merge(github, pull, merging, read):
    github.mergeable_lag, github.required_approvals = 2, 1
    pull.push({"a": "3\n"})
    request = read()
    assert [merging.state(request).status for _ in range(2)] == ["checking", "blocked"]
    pull.approve(BOT)
    state = merging.state(request)
    assert (state.status, state.commit) == ("ready", None)
    assert merging.merge(request, "squash").applied
    state = merging.state(request)
    assert (state.status, state.commit, pull.merged()) == ("merged", pull.target_log()[0], request.head)
    assert read().state == "merged"


@pytest.mark.parametrize(
    ("fact", "word"), [("draft", "draft"), ("conflicts", "conflicts"), ("closed", "closed")]
)
def test_obstacles_are_named(pull, merging, read, fact, word):
    setattr(pull, fact, True)
    state, write = merging.state(read()), merging.merge(read(), "merge")
    assert (state.status, (write).cause, pull.merged()) == ("blocked", None, None)
    assert word in state.reason


@pytest.mark.parametrize("decides", [True, False])
@pytest.mark.parametrize("required", [0, 1])
def test_a_gate_names_approval_only_if_it_wants_one(github, pull, merging, read, required, decides):
    github.required_approvals, github.gives_review_decision = required, decides
    github.requires_resolved_threads = True
    remark = pull.comment(REVIEWER, "remark", "a", 1)
    state = merging.state(read())
    assert (state.status, state.missing_approvals) == ("blocked", 0)
    pull.resolve(REVIEWER, remark)
    assert merging.state(read()).missing_approvals == required


def test_a_merge_is_pinned_to_the_head(pull, merging, read):
    judged = read()
    pull.push({"a": "3\n"})
    assert ((merging.merge(judged, "merge")).cause, pull.merged()) == ("moved", None)
    assert merging.merge(read(), "merge").applied
    assert merging.state(judged).status == "blocked"  # Another head was merged.


def test_a_modified_base_passes_by_itself(github, merging, read):
    github.base_modified = 1
    assert (merging.merge(read(), "rebase")).cause == "checking"
    assert merging.merge(read(), "rebase").applied


def test_the_target_is_read_live_and_never_from_a_tag(github, pull, read):
    old = read().target_hint
    pull.target.store.tags["main"] = old
    tip = pull.push_target({"b": "1\n"})
    assert (read().target_hint, github.forge.branch(pull.repo, "main")) == (old, tip)
    comparison = github.forge.compare(pull.repo, tip, pull.head)
    assert (comparison.merge_base, [change.new_path for change in comparison.changes]) == (old, ["a"])


def compared(github, pull):
    comparison = github.forge.compare(pull.repo, pull.target_log()[0], pull.head)
    return comparison.complete, {(c.old_path, c.new_path): c.regular for c in comparison.changes}


@pytest.mark.parametrize("tree_limit", [100_000, 9])
def test_only_ordinary_files_are_regular(github, tree_limit):
    github.max_tree_entries = tree_limit
    script, link = Special("100755", b"run\n"), Special("120000", b"../same/a")
    base = {
        "same/a": "a",
        "d/edit": "1",
        "d/chmod": "run\n",
        "d/script": script,
        "d/gone": "g",
        "d/link": link,
    }
    base |= {"d/from": "moved", "swap": "a file"}
    head = {"d/edit": "2", "d/chmod": script, "d/script": Special("100755", b"more\n"), "d/gone": None}
    head |= {"d/link": "a file now", "d/from": None, "e/to": "moved", "swap": None, "swap/in": "a folder"}
    head |= {"e/new": "n", "e/tool": Special("100755", b"t"), "e/module": Special("160000", b"1" * 40)}
    assert compared(github, github.open(base, head)) == (
        True,
        {
            ("d/edit", "d/edit"): True,
            ("d/script", "d/script"): True,
            ("d/gone", None): True,
            ("d/from", "e/to"): True,
            ("swap", None): True,
            (None, "swap/in"): True,
            (None, "e/new"): True,
            ("d/chmod", "d/chmod"): False,
            ("d/link", "d/link"): False,
            (None, "e/tool"): False,
            (None, "e/module"): False,
        },
    )


def test_a_comparison_goes_past_300_files_in_three_requests(github):
    complete, changes = compared(github, github.open({"a": ""}, {f"f{n}": f"{n}" for n in range(400)}))
    assert (complete, len(changes), len(github.front.log)) == (True, 400, 3)


def test_a_folder_too_long_to_list_leaves_a_comparison_incomplete(github):
    github.max_tree_entries = 5
    complete, _ = compared(github, github.open({"a": ""}, {f"d/f{n}": f"{n}" for n in range(6)}))
    assert not complete


def test_files_are_read_by_commit(github):
    github.max_inline_content = 100
    files = {"a b/é #?.yaml": b"\xff\r\n", "large": b"x" * 101, "empty": b""}
    pull = github.open({"a": "1"}, {**files, "module": Special("160000", b"1" * 40)})
    for path, content in {**files, "a b": None, "absent": None, "module": None}.items():
        assert github.forge.file(pull.repo, pull.head, path) == content


def test_a_missing_commit_is_not_a_missing_file(github, pull):
    with pytest.raises(UnverifiedError, match="does not show commit"):
        github.forge.file(pull.repo, "f" * 40, ".forgeonce.yaml")
