"""Branches whose diff does not show all that merging them would do."""

from functools import partial

import pytest
from harness.driving import drive
from harness.policies import GROWTH, TOPICS, actions, graft, move_target, policy, review, routine, topic
from harness.simulator import git, git_commit

from forgeonce.errors import InputError
from forgeonce.policy.offline.clone import Branch

simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)


def criss_cross(commit, start):
    """A target that has shut a door, and a head that has that commit in its history and the door open."""
    shut = commit({"README.md": "Shut\n"}, start)
    other = commit({"other": "Other\n"}, start)
    return commit({"other": "Other\n"}, shut, other), commit({TOPICS: topic(24)}, other, shut), other


def test_git_undoes_a_change_that_the_diff_from_one_merge_base_does_not_show(tmp_path, monkeypatch):
    def commit(files, *parents):
        tree = git_commit(tmp_path, "scratch", files, parents[0]) + "^{tree}"
        return git(tmp_path, "commit-tree", tree, "-m", "Graft", *(f"-p{sha}" for sha in parents))

    git(tmp_path, "init", "--initial-branch=unborn")
    start = git_commit(tmp_path, "main", {"README.md": "Open\n", TOPICS: topic()})
    tip, head, base = criss_cross(commit, start)
    assert base in git(tmp_path, "merge-base", "--all", tip, head).split()
    assert git(tmp_path, "diff", "--name-only", base, head) == TOPICS

    git(tmp_path, "checkout", head)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="several merge bases"):
        Branch(tip)

    git(tmp_path, "checkout", tip)
    assert (tmp_path / "README.md").read_text() == "Shut\n"
    git(tmp_path, "merge", "--no-edit", head)
    assert (tmp_path / "README.md").read_text() == "Open\n"


def test_a_branch_with_two_merge_bases_is_not_approved_until_it_merges_its_target(world):
    pull = routine(world)
    commit = partial(graft, world, pull)
    tip, head, _ = criss_cross(commit, pull.target_log()[0])
    move_target(world, pull, tip)
    pull.force_push(head)
    receipt = review(world, pull)
    assert (receipt.decision, receipt.refusal, actions(receipt)) == ("REVIEW", "incomplete_preconditions", [])
    assert "merge bases" in receipt.reasons[0]

    pull.force_push(commit({"README.md": "Shut\n"}, head, tip))
    assert review(world, pull).merged


def test_a_branch_that_has_merged_its_target_in_is_merged(world):
    pull = routine(world)
    for name in ("one", "two"):
        pull.force_push(graft(world, pull, {name: name}, pull.head, pull.push_target({name: name})))
    pull.push_target({"three": "three"})
    assert review(world, pull).merged


@simulated
@drive
async def test_an_ordinary_branch_costs_no_further_request(world, forge):
    pull = routine(world)
    pull.push({"more": ""})
    assert (await forge.compare(pull.repo, pull.push_target({"theirs": ""}), pull.head)).complete
    about_history = [each for each in world.front.log if "/git/trees/" not in each.path]
    assert len(about_history) == {"gitlab": 2, "github": 1}[world.site.kind]


@simulated
@drive
async def test_a_second_merge_base_is_found_beyond_the_first_page_of_commits(world, forge):
    pull = routine(world)
    commit = partial(graft, world, pull)
    [start] = pull.target_log()
    one, other = commit({"one": ""}, start), commit({"other": ""}, start)
    tip, head = commit({"other": ""}, one, other), one
    for n in range(120):
        head = commit({"ours": str(n)}, head)
    assert (await forge.compare(pull.repo, tip, head)).complete
    assert not (await forge.compare(pull.repo, tip, commit({}, head, other))).complete


def rebasing(world):
    pull = routine(world, policy(GROWTH, method="rebase"))
    if world.site.kind == "gitlab":
        pull.project.settings["merge_method"] = "ff"
    return pull


@pytest.mark.parametrize("hidden_by", ["merge", "revert"])
def test_a_rebase_that_could_land_a_hidden_change_is_refused(world, hidden_by):
    pull = rebasing(world)
    hidden = graft(world, pull, {"README.md": "Unreviewed\n"}, pull.head)
    parents = (pull.head, hidden) if hidden_by == "merge" else (hidden,)
    pull.force_push(graft(world, pull, {"README.md": "Topics\n"}, *parents))
    pull.push_target({"README.md": "Unreviewed\n"} if hidden_by == "revert" else {"theirs": ""})
    receipt = review(world, pull)
    assert (receipt.decision, receipt.refusal, actions(receipt)) == ("APPROVE", "sha_moved", [])
    assert "Rebase the branch" in receipt.reasons[0]


def test_a_line_of_commits_from_the_targets_tip_is_rebased(world):
    pull = rebasing(world)
    pull.push({TOPICS: topic(32)})
    assert review(world, pull).merged


@pytest.mark.parametrize("world", ["github", "gitea"], indirect=True)
def test_one_commit_is_rebased_from_behind(world):
    pull = rebasing(world)
    pull.push_target({"theirs": ""})
    assert review(world, pull).merged
