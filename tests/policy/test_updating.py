"""`merge.update`, on a real Gitea and on the GitLab and GitHub simulators."""

import json

import pytest
from chaos.merges import is_update
from harness.front import Response
from harness.jobs import actions_env, pipeline_env
from harness.policies import GROWTH, POLICY, TOPICS, actions, is_merge, policy, review, routine, rule, topic
from harness.served import Served, eventually
from harness.simulator import git
from harness.world import BOT, REVIEWER

from forgeonce.cli import main
from forgeonce.errors import UnverifiedError
from forgeonce.forges.gitea.merging import merges as gitea_merging
from forgeonce.review.outputs import merge_attempt

simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
on_github = pytest.mark.parametrize("world", ["github"], indirect=True)
AUDIT = "audit:\n  partitions: 1\n"
BEHIND = f"The target has also changed {TOPICS}. Bring the branch up to date."


def updating(*rules, **options):
    text = json.loads(policy(*(rules or [GROWTH]), **options))
    text["merge"]["update"] = True
    return json.dumps(text)


def behind(world, text=None):
    pull = routine(world, text or updating())
    pull.push_target({TOPICS: topic() + AUDIT})
    return pull


def updates(world):
    return len(list(filter(is_update, world.front.log)))


def head_of(world, pull):
    """The Gitea driver knows only of its own pushes."""
    if world.site.kind == "gitea":
        pull.head = git(world.server.git_dir(pull.repo), "rev-parse", f"refs/heads/{pull.branch}")
        pull.settle()
    return pull.head


def test_a_branch_is_updated_once_and_merged_only_when_its_checks_have_seen_the_new_head(world):
    pull = behind(world)
    old = pull.head
    pull.set_check("test", "passed")
    receipt = review(world, pull)
    new = head_of(world, pull)
    assert new != old
    assert (receipt.refusal, receipt.merged, actions(receipt)) == (None, False, [])
    assert f"updated to {new[:12]}" in receipt.reasons[0]

    assert review(world, pull, sha=old).refusal == "sha_moved"
    assert review(world, pull).reasons == ("Checks have not started since the branch was updated: test.",)
    assert review(world, pull).operations == ()
    assert not any(map(is_merge, world.front.log))

    pull.set_check("test", "passed")
    assert review(world, pull).merged
    assert (pull.merged(), updates(world)) == (new, 1)


@simulated
def test_the_new_head_is_judged_with_what_the_target_changed(world):
    within = rule(pointers=["/*/partitions"], require="!('audit' in document)", otherwise="challenge")
    pull = behind(world, updating(within))
    assert review(world, pull).decision == "APPROVE"
    assert (review(world, pull).decision, pull.merged(), updates(world)) == ("REVIEW", None, 1)


@simulated
def test_in_ci_only_a_trusted_job_updates_and_the_new_heads_job_merges(world, monkeypatch, tmp_path, capsys):
    pull = behind(world)

    def job(*, trusted):
        if world.site.kind == "gitlab":
            pull.project.settings["ci_config_path"] = "review.yml@acme/ci" if trusted else ""
            env = pipeline_env(world, pull)
        else:
            env = actions_env(world, pull, tmp_path, "pull_request_target" if trusted else "pull_request")
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        assert main(["review", "--merge", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert (job(trusted=False)["refusal"], updates(world)) == ("arming_refused", 0)
    assert "was updated" in job(trusted=True)["reasons"][0]
    assert job(trusted=True)["merged"]


HOLDS = {
    "an objection": lambda pull: pull.request_changes(REVIEWER),
    "a failed check": lambda pull: pull.set_check("test", "failed"),
    "a running check": lambda pull: pull.set_check("test", "running"),
    "a draft": lambda pull: pull.set_draft(True),
    "a broken rule": lambda pull: pull.push({TOPICS: topic(6)}),
    "no leave": lambda pull: pull.push_target({POLICY: policy(GROWTH)}),
}


@simulated
@pytest.mark.parametrize("hold", HOLDS)
def test_only_a_branch_that_would_merge_is_updated(world, hold):
    pull = behind(world)
    HOLDS[hold](pull)
    assert not review(world, pull).merged
    assert updates(world) == 0


@simulated
def test_a_branch_that_can_merge_as_it_is_is_not_updated(world):
    pull = routine(world, updating())
    pull.push_target({"README.md": "Other\n"})
    assert review(world, pull).merged
    assert updates(world) == 0


@simulated
def test_a_dry_run_only_plans_it(world):
    receipt = review(world, behind(world), dry_run=True)
    assert ("update_branch", "planned") in [(each.action, each.outcome) for each in receipt.operations]
    assert updates(world) == 0


def test_a_conflict_is_left_to_a_person(world, monkeypatch):
    monkeypatch.setattr(gitea_merging, "CHECK_TIME", 0.2)
    pull = routine(world, updating())
    pull.push_target({TOPICS: topic(13)})
    if world.site.kind != "gitea":
        getattr(pull, "mr", pull).conflicts = True
    receipt = review(world, pull)
    assert (receipt.refusal, receipt.reasons, updates(world)) == ("sha_moved", (BEHIND,), 0)


@simulated
def test_the_bots_approval_is_withdrawn_before_the_update(world):
    pull = behind(world)
    pull.approve(BOT)
    seen = []
    world.front.inject(when=is_update, before=lambda: seen.append(pull.approvers()))
    review(world, pull)
    assert seen == [set()]


def test_a_push_that_overtakes_the_update_is_kept_and_never_merged_unjudged(world):
    pull = behind(world)
    pushed = []
    world.front.inject(when=is_update, before=lambda: pushed.append(pull.push({"README.md": "Unreviewed\n"})))
    receipt = review(world, pull)
    if world.site.kind == "github":
        assert (receipt.reasons, [pull.head]) == (("The head moved before the update arrived.",), pushed)
    head_of(world, pull)
    assert (review(world, pull).decision, pull.merged(), updates(world)) == ("REVIEW", None, 1)


@simulated
def test_a_lost_answer_is_settled_by_reading(world):
    pull = behind(world)
    world.front.inject(502, when=is_update)
    assert "was updated" in review(world, pull).reasons[0]
    assert review(world, pull).merged
    assert updates(world) == 1


@simulated
def test_an_update_that_may_yet_land_is_not_sent_again(world):
    pull = behind(world)
    world.front.inject(504, "lost", when=is_update)
    with pytest.raises(UnverifiedError, match="may yet land"):
        review(world, pull)
    assert updates(world) == 1


@simulated
def test_an_update_that_is_accepted_and_never_made_is_not_asked_for_again(world, monkeypatch):
    monkeypatch.setattr(merge_attempt, "PATIENCE", 0.2)
    pull = behind(world)
    world.front.inject(Response(202, {}), "lost", when=is_update)
    first, second = review(world, pull), review(world, pull)
    assert "has not been updated" in first.reasons[0]
    assert (second.reasons, second.operations, updates(world)) == (first.reasons, (), 1)


@simulated
def test_a_refusal_is_explained(world):
    pull = behind(world)
    world.front.inject(Response(403, {"message": "Cannot push to source branch"}), "lost", when=is_update)
    receipt = review(world, pull)
    assert (receipt.refusal, receipt.reasons[0]) == ("sha_moved", BEHIND)
    assert "Cannot push to source branch" in receipt.reasons[1]


def test_the_method_rebase_gets_a_rebase_where_that_cannot_lose_a_push(world):
    pull = behind(world, updating(method="rebase"))
    if world.site.kind == "gitlab":
        pull.mr.project.settings["merge_method"] = "ff"
    pull.set_check("test", "passed")
    receipt = review(world, pull)
    if world.site.kind == "gitea":
        assert (receipt.refusal, updates(world)) == ("sha_moved", 0)
        assert "could overwrite a push" in receipt.reasons[1]
        return
    assert "have not started" in review(world, pull).reasons[0]
    pull.set_check("test", "passed")
    assert review(world, pull).merged


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_serve_updates_and_then_merges_with_no_further_event(world, tmp_path):
    with Served(world, tmp_path, "--merge") as server:
        server.settle()
        pull = behind(world)
        old = pull.head
        server.notify(pull)
        assert eventually(pull.merged) != old
    assert updates(world) == 1
