"""Approving, merging, refusing and withdrawing, on a real Gitea and on the GitLab and GitHub simulators."""

import itertools
import json
import re
from functools import partial

import pytest
import yaml
from harness.front import Response
from harness.jobs import PROJECT, actions_env, pipeline_env, run_event
from harness.policies import (
    GROWTH,
    POLICY,
    TOPICS,
    actions,
    cut_diffs,
    is_approval,
    is_merge,
    policy,
    review,
    routine,
    rule,
    topic,
)
from harness.simulator import git
from harness.world import BOT, REVIEWER

from forgeonce.cli import main
from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.review.outputs import merge_attempt

simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
on_github = pytest.mark.parametrize("world", ["github"], indirect=True)

DISTURBANCES = {
    "push": lambda pull: pull.push({"README.md": "Unreviewed\n"}),
    "retarget": lambda pull: pull.retarget("production"),
    "policy": lambda pull: pull.push_target({POLICY: policy(rule(require=False))}),
    "judged file": lambda pull: pull.push_target({TOPICS: topic() + "audit:\n  partitions: 1\n"}),
}


def assert_refused(receipt, pull, refusal):
    assert (receipt.refusal, receipt.merged, pull.merged()) == (refusal, False, None)
    assert receipt.reasons
    assert BOT not in pull.approvers()


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_a_change_at_any_point_up_to_the_last_check_is_refused(world, disturbance):
    """The summary's write follows the decision. From there, the change precedes each request in turn."""
    front, disturb = world.front, DISTURBANCES[disturbance]
    for point in itertools.count(0, 7 if world.site.kind == "gitea" else 1):
        pull = routine(world)
        front.reset()
        fault = front.inject(when=lambda _: front.writes, skip=point, before=partial(disturb, pull))
        receipt = review(world, pull)
        merges = [at for at, request in enumerate(front.log) if is_merge(request)]
        if merges:
            # Only a change during the last check's two reads, or later, lets the merge be sent.
            assert all(hit is not request for hit in fault.hits for request in front.log[: merges[0] - 2])
            assert point > 8
            return
        assert_refused(receipt, pull, "sha_moved")


def test_a_push_after_the_last_check_is_stopped_by_the_pin(world):
    pull = routine(world)
    fault = world.front.inject(when=is_merge, before=lambda: DISTURBANCES["push"](pull))
    assert_refused(review(world, pull), pull, "sha_moved")
    assert fault.hits[0].status in (405, 409)
    assert len(pull.target_log()) == 1


def test_an_approval_that_lands_on_a_stale_commit_is_withdrawn(world):
    pull = routine(world)
    world.front.inject(when=is_approval, before=lambda: DISTURBANCES["push"](pull))
    receipt = review(world, pull)
    assert_refused(receipt, pull, "sha_moved")
    assert actions(receipt) == (["approve"] if world.site.kind == "gitlab" else ["approve", "withdraw"])


def test_a_change_elsewhere_in_the_target_does_not_hinder(world):
    pull = routine(world)
    world.front.inject(when=is_approval, before=lambda: pull.push_target({"README.md": "Other\n"}))
    assert review(world, pull).merged


@pytest.mark.parametrize("count", [1, 20])
def test_a_file_that_both_sides_changed_is_refused_on_every_run(world, count):
    pull = routine(world, policy(rule()), {f"topics/{n}.yaml": "a: 1" for n in range(count)})
    DISTURBANCES["judged file"](pull)
    receipt = review(world, pull)
    assert_refused(receipt, pull, "sha_moved")
    assert receipt.reasons == (f"The target has also changed {TOPICS}. Bring the branch up to date.",)
    assert actions(receipt) == []


def test_a_change_of_the_organisations_policy_is_refused(world):
    central = world.open({"org.yaml": policy(GROWTH)}, {"unused": ""})
    pull = routine(world)
    world.front.inject(when=is_approval, before=lambda: central.push_target({"org.yaml": "version: 1"}))
    assert_refused(review(world, pull, policy_from=f"{central.repo}:org.yaml@main"), pull, "sha_moved")


@on_gitlab
def test_a_review_that_is_revoked_after_the_decision_is_refused(world):
    pull = routine(world, policy(rule(require=False, otherwise="require-review", reviewers=[REVIEWER])))
    pull.approve(REVIEWER)
    world.front.inject(before=lambda: pull.mr.unapprove(world.accounts[REVIEWER]))
    assert_refused(review(world, pull), pull, "sha_moved")


@pytest.mark.parametrize("answer", [502, "drop"])
def test_a_lost_answer_to_the_merge_is_settled_by_reading(world, answer):
    pull = routine(world)
    world.front.inject(answer, when=is_merge)
    assert review(world, pull).merged
    assert review(world, pull).merged
    assert (len(list(filter(is_merge, world.front.log))), len(pull.target_log())) == (1, 2)


@pytest.mark.parametrize("effect", ["lost", "late"])
def test_a_merge_that_may_yet_land_is_not_sent_again(world, effect):
    pull = routine(world)
    world.front.inject(504, effect, when=is_merge)
    with pytest.raises(UnverifiedError) as caught:
        review(world, pull)
    assert actions(caught.value.receipt) == ["approve", "merge", "withdraw"]
    world.front.land_late()
    assert review(world, pull).merged
    assert len(pull.target_log()) == 2


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_merge_that_gitea_made_and_did_not_record_is_not_made_again(world):
    """What a hang-up in mid-merge leaves: the squashed commit on the base branch, and the pull open."""
    pull = routine(world)
    fault = world.front.inject("drop", "lost", when=is_merge)
    with pytest.raises(UnverifiedError):
        review(world, pull)
    folder, message = world.server.git_dir(pull.repo), f"Change\n\n{fault.hits[0].json['MergeMessageField']}"
    squashed = git(folder, "commit-tree", f"{pull.head}^{{tree}}", "-p", "main", "-m", message)
    git(folder, "update-ref", "refs/heads/main", squashed)
    receipt = review(world, pull)
    assert (receipt.merged, receipt.merge_commit, actions(receipt)) == (True, squashed, [])
    assert pull.target_log()[0] == squashed


def test_a_lost_answer_to_the_approval(world):
    pull = routine(world)
    world.front.inject(502, "lost", when=is_approval)
    with pytest.raises(UnverifiedError):
        review(world, pull)
    assert pull.merged() is None
    world.front.inject(502, when=is_approval)
    assert actions(review(world, pull)) == ["approve", "merge"]


def test_forks_and_drafts_are_not_armed(world):
    fork = routine(world, fork=True)
    assert_refused(review(world, fork), fork, "arming_refused")
    pull = routine(world)
    world.front.inject(when=is_approval, before=lambda: pull.set_draft(True))
    assert_refused(review(world, pull), pull, "arming_refused")
    assert actions(review(world, pull)) == []


@on_gitlab
def test_a_job_of_unknown_origin_is_not_armed(world, monkeypatch):
    monkeypatch.setenv("CI", "true")
    pull = routine(world)
    assert_refused(review(world, pull), pull, "arming_refused")


def test_the_manuals_job_merges_and_one_that_the_author_can_edit_does_not(
    world, monkeypatch, tmp_path, capsys
):
    blocks = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs/merging.md").read_text(), re.S)
    kind, pull = world.site.kind, routine(world)
    job = dict(
        zip(("gitlab", "github", "gitea"), (yaml.load(b, yaml.BaseLoader) for b in blocks), strict=True)
    )[kind]

    def run(env, line):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        assert main([*line, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    if kind == "gitlab":
        # The job holds the merge token, so it installs nothing but what the review job's installer pins.
        template = yaml.safe_load((PROJECT / "templates/gitlab-ci.yml").read_text())["forgeonce"]
        install = template["before_script"][0].replace('.venv"\n', '.venv" policy\n')
        assert job["merge"]["before_script"] == [install]
        [command] = job["merge"]["script"]
        line = command.removesuffix(" || exit $?").split()[1:]
        editable = trusted = pipeline_env(world, pull)
    else:
        line = ["review", job["jobs"]["forgeonce"]["steps"][0]["with"]["args"]]
        [event] = job["on"] if kind == "github" else [job["on"]]
        editable = actions_env(world, pull, tmp_path)
        trusted = actions_env(world, pull, tmp_path, event, run_event(pull) if kind == "github" else None)
    assert run(editable, line)["refusal"] == "arming_refused"
    if kind == "gitlab":
        pull.project.settings["ci_config_path"] = "review.yml@acme/ci"
    assert run(trusted, line)["merged"]


@on_gitlab
def test_labels_matter_only_to_a_policy_that_uses_them(world):
    for require, merged in (("!('hold' in mr.labels)", False), ("mr.author != 'labels'", True)):
        pull = routine(world, policy(rule(require=require)))
        world.front.inject(when=is_approval, before=partial(setattr, pull.mr, "labels", ["hold"]))
        assert review(world, pull).merged == merged


@pytest.mark.parametrize("refusal", ["arming_refused", "incomplete_preconditions", "sha_moved"])
@simulated
def test_warnings_are_on_the_receipt_of_each_refusal(world, refusal):
    pull = routine(world, policy(rule()), {"README.md": "Other\n" * 9})
    broken = pull.comment(BOT, "<!-- assent:marker {broken -->")
    if refusal == "arming_refused":
        pull.set_draft(True)
    elif refusal == "sha_moved":
        world.front.inject(when=is_approval, before=lambda: DISTURBANCES["push"](pull))
    else:
        cut_diffs(world)
    receipt = review(world, pull)
    assert_refused(receipt, pull, refusal)
    assert any(str(broken) in warning for warning in receipt.warnings)


def test_only_a_run_with_merge_withdraws_an_approval_that_no_longer_holds(world):
    pull = routine(world)
    assert (actions(review(world, pull, merge=False)), pull.approvers()) == ([], set())
    pull.approve(BOT)
    pull.approve(REVIEWER)
    pull.push({TOPICS: topic(6)})
    assert actions(review(world, pull, merge=False)) == []
    receipt = review(world, pull)
    assert (actions(receipt), receipt.refusal, pull.approvers()) == (["withdraw"], None, {REVIEWER})
    assert review(world, pull).operations == ()


@on_github
def test_an_approval_that_cannot_be_withdrawn_is_an_error(world):
    pull = routine(world, head={TOPICS: topic(6)})
    pull.approve(BOT)
    world.restricts_dismissals = True
    with pytest.raises(RejectedError):
        review(world, pull)


def test_a_dry_run_writes_nothing(world):
    pull = routine(world)
    receipt = review(world, pull, dry_run=True)
    assert (actions(receipt), receipt.merged, world.front.writes) == (["approve", "merge"], False, [])


@simulated
def test_it_waits_within_bounds_while_the_forge_is_checking(world, monkeypatch):
    world.checking_reads = world.mergeable_lag = 5
    world.base_modified = 1
    assert review(world, routine(world)).merged

    monkeypatch.setattr(merge_attempt, "PATIENCE", 0.2)
    world.checking_reads = world.mergeable_lag = 999
    pull = routine(world)
    with pytest.raises(UnverifiedError, match="Nothing was merged"):
        review(world, pull)
    assert pull.approvers() == set()


def test_a_token_that_may_not_merge_is_an_error_and_leaves_no_approval(world):
    pull = routine(world)
    world.front.inject(Response(403, {"message": "Not allowed"}), "lost", when=is_merge)
    with pytest.raises(RejectedError, match="Not allowed"):
        review(world, pull)
    assert pull.approvers() == set()


@on_github
def test_an_approval_that_the_forge_rejects_leaves_the_merge_to_its_gate(world):
    world.token_kind, world.actions_may_approve = "actions", False
    receipt = review(world, routine(world))
    assert receipt.merged
    assert "did not accept" in receipt.warnings[0]
