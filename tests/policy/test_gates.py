"""Behind a gate of the forge's own, the bot approves only if that opens it, or if the approval can stay."""

import json

import pytest
from harness.gitea.server import ADMIN
from harness.github import published
from harness.policies import GROWTH, actions, policy, review, routine
from harness.world import BOT, FORMER_BOT, REVIEWER

simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
on_gitlab, on_github, on_gitea = (
    pytest.mark.parametrize("world", [kind], indirect=True) for kind in ("gitlab", "github", "gitea")
)


def protect(world, pull, approvals=0, checks=(), **more):
    if world.site.kind == "gitlab":
        world.premium, pull.project.approvals_required = True, approvals
        pull.project.settings["only_allow_merge_if_pipeline_succeeds"] = bool(checks)
    elif world.site.kind == "github":
        world.required_approvals, world.required_checks = approvals, checks
    else:
        rule = {"rule_name": "main", "required_approvals": approvals, "status_check_contexts": checks, **more}
        world.api(
            "POST", f"repos/{pull.repo}/branch_protections", {"enable_status_check": bool(checks), **rule}
        )


def report(world, pull, state, name="test"):
    if world.site.kind == "gitlab":
        pull.mr.pipeline = {"pending": "running", "failure": "failed"}.get(state, state)
    elif world.site.kind == "github":
        pull.checks[name] = None if state == "pending" else state.upper()
    else:
        world.api("POST", f"repos/{pull.repo}/statuses/{pull.head}", {"context": name, "state": state})


def assert_waits(world, pull):
    """It says why, without an approval, and a rerun writes nothing."""
    receipt = review(world, pull)
    assert (receipt.decision, receipt.refusal, receipt.merged) == ("APPROVE", None, False)
    assert (actions(receipt), len(receipt.reasons)) == ([], 1)
    world.front.reset()
    review(world, pull)
    assert world.front.writes == []


def test_the_bots_approval_opens_a_gate_that_needs_one(world):
    pull = routine(world)
    protect(world, pull, 1)
    assert actions(review(world, pull, dry_run=True)) == ["approve", "merge"]
    assert review(world, pull).merged


def test_the_bot_gives_the_last_approval(world):
    pull = routine(world)
    protect(world, pull, 2)
    assert_waits(world, pull)
    pull.approve(REVIEWER)
    assert review(world, pull).merged


@pytest.mark.parametrize("approvals", [0, 1])
def test_it_merges_only_once_a_required_check_has_passed(world, approvals):
    pull = routine(world)
    protect(world, pull, approvals, ["test"])
    assert_waits(world, pull)
    for state in ("pending", "failure"):
        report(world, pull, state)
        assert_waits(world, pull)
    report(world, pull, "success")
    assert review(world, pull).merged


def test_an_approval_stays_where_the_forge_resets_it_on_a_push(world, monkeypatch):
    pull, bot = routine(world), BOT
    protect(world, pull, 2, dismiss_stale_approvals=True)
    if world.site.kind == "gitlab":
        pull.project.reset_approvals_on_push = True
    elif world.site.kind == "github":
        world.dismisses_stale_reviews = True
    else:  # Only an administrator is shown that setting.
        bot, token = ADMIN, world.token(ADMIN)
        monkeypatch.setattr(world, "token", lambda: token)
    assert (actions(review(world, pull)), pull.approvers()) == (["approve"], {bot})
    assert review(world, pull).operations == ()


@simulated
def test_an_open_thread_is_seen_behind_a_missing_approval(world):
    pull = routine(world)
    protect(world, pull, 1)
    if world.site.kind == "gitlab":
        pull.project.settings["only_allow_merge_if_all_discussions_are_resolved"] = True
    world.requires_resolved_threads = True
    thread = pull.comment(REVIEWER, "Why?", "topics/shop.yaml", 3)
    assert_waits(world, pull)
    pull.resolve(REVIEWER, thread)
    assert review(world, pull).merged


@on_gitlab
def test_a_rule_that_does_not_count_the_bot(world):
    pull = routine(world)
    protect(world, pull, 1)
    pull.mr.eligible_approvers = [REVIEWER]
    assert_waits(world, pull)
    pull.mr.eligible_approvers.append(BOT)
    assert review(world, pull).merged


@on_github
def test_classic_protection_is_foreseen(world):
    pull, world.classic_protection = routine(world), True
    protect(world, pull, 2, ["test"])
    report(world, pull, "success")
    assert_waits(world, pull)
    pull.approve(REVIEWER)
    report(world, pull, "pending")
    assert_waits(world, pull)
    report(world, pull, "success")
    assert review(world, pull).merged
    queries = {each.json["query"] for each in world.front.log if each.path.endswith("/graphql")}
    assert any("refUpdateRule" in query for query in queries)
    assert [problem for query in queries for problem in published.query_problems(query)] == []


@on_github
@pytest.mark.parametrize("decides", [True, False])
def test_a_request_for_changes_is_foreseen(world, decides):
    pull, world.gives_review_decision = routine(world), decides
    protect(world, pull, 1)
    pull.request_changes(REVIEWER)
    assert_waits(world, pull)


@on_github
def test_a_token_that_cannot_read_checks_does_not_merge(world):
    pull, world.checks_read = routine(world), False
    report(world, pull, "success")
    assert_waits(world, pull)
    assert "checks: read" in review(world, pull).reasons[0]


@on_gitea
def test_required_checks_are_patterns_and_span_pages(world):
    document = json.loads(policy(GROWTH))
    document["merge"]["ignore_checks"] = ["*"]  # So that only the branch rule holds the merge.
    pull = routine(world, json.dumps(document))
    protect(world, pull, checks=["ci*(push)", "{lint,style}"])
    for name in ("ci / unit (push)", "ci / slow (push)", "optional"):
        report(world, pull, "pending", name)
    for n in range(50):
        report(world, pull, "success", f"other {n}")
    report(world, pull, "success", "lint")
    report(world, pull, "success", "ci / unit (push)")
    assert_waits(world, pull)
    report(world, pull, "skipped", "ci / slow (push)")
    assert review(world, pull).merged


@on_gitea
def test_only_official_approvals_count(world):
    pull = routine(world)
    protect(world, pull, 2, enable_approvals_whitelist=True, approvals_whitelist_username=[BOT, REVIEWER])
    pull.approve(FORMER_BOT)
    assert_waits(world, pull)
    pull.approve(REVIEWER)
    assert review(world, pull).merged
