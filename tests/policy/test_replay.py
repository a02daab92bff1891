"""`forgeonce policy replay`, on real clones."""

import json

import pytest
from harness.policies import GROWTH, POLICY, TOPICS, policy, rule, topic
from harness.simulator import git, git_commit

from forgeonce.cli import main


@pytest.fixture
def commits(tmp_path, monkeypatch):
    """After the first, oldest first: two that are routine, two that shrink, and one with no rule."""
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init", "--quiet", "--initial-branch=main")
    made = [None]
    for files in [*({TOPICS: topic(count)} for count in (12, 24, 32, 8, 4)), {"docs/a.md": "a"}]:
        made.append(git_commit(tmp_path, "main", files, made[-1]))
    (tmp_path / POLICY).write_text(policy(GROWTH))
    return made[2:]


@pytest.fixture
def replay(capsys):
    def run(*args):
        code = main(["policy", "replay", *args])
        out, err = capsys.readouterr()
        return (code, json.loads(out)) if "--json" in args else (code, out, err)

    return run


def test_the_share_and_the_commonest_reasons(commits, replay):
    assert replay() == (
        0,
        "Approved 2 of 5 (40%).\n"
        "The commonest reasons for the rest, with a commit that shows each:\n"
        f"     2  {commits[3][:10]}  fails partitions-only-grow\n"
        f"     1  {commits[4][:10]}  no rule proves safe in a.md\n",
        "Replaying 5 commits of HEAD.\n",
    )


def test_json_has_each_commit_from_the_ref_back(commits, replay):
    _, found = replay("--json", "--last", "2", "main~2")
    assert (found["total"], found["approved"]) == (2, 1)
    decisions = [(each["commit"], each["decision"]) for each in found["commits"]]
    assert decisions == [(commits[2], "REVIEW"), (commits[1], "APPROVE")]
    assert TOPICS in found["commits"][0]["missing"][0]


def test_a_merge_is_by_the_author_of_its_branch_and_not_by_whoever_merged(commits, replay, tmp_path):
    def commit(author, *parents):
        tree = git_commit(tmp_path, "side", {TOPICS: topic(5)}, commits[-1]) + "^{tree}"
        text = f"tree {git(tmp_path, 'rev-parse', tree)}\n" + "".join(f"parent {sha}\n" for sha in parents)
        (tmp_path / "commit").write_text(
            f"{text}author {author} <a@b> 1 +0000\ncommitter c <a@b> 1 +0000\n\nx"
        )
        return git(tmp_path, "hash-object", "-w", "-t", "commit", "commit")

    _, found = replay("--json", commit("queue[bot]", commits[-1], commit("dev-1", commits[-1])))
    assert found["commits"][0]["author"] == "dev-1"


def test_a_merge_is_one_request(commits, replay, tmp_path):
    side = git_commit(tmp_path, "side", {TOPICS: topic(1)}, commits[-1])
    side = git_commit(tmp_path, "side", {TOPICS: topic(5)}, side)
    merge = git(tmp_path, "commit-tree", f"{side}^{{tree}}", "-m", "Merge", "-p", commits[-1], "-p", side)
    _, found = replay("--json", merge)
    assert (found["total"], found["commits"][0]["decision"]) == (6, "APPROVE")


def test_a_rule_sees_the_commit_as_the_request(commits, replay, tmp_path):
    require = "mr.author == 'test' && mr.target_branch == 'main' && 'x' in mr.labels"
    require += " && mr.title == 'Change' && mr.additions == 1"
    (tmp_path / POLICY).write_text(policy(rule(require=require)))
    assert replay("--json", "--label", "x")[1]["approved"] == 5
    assert replay("--json", "--label", "x", "--author", "other")[1]["approved"] == 0


def test_facts_are_those_of_each_commits_parent(commits, replay, tmp_path):
    shrunk = rule(require="facts.topics.orders.partitions < 10")
    (tmp_path / POLICY).write_text(policy(shrunk, facts={"topics": {"file": TOPICS}}))
    approved = [each["commit"] for each in replay("--json")[1]["commits"] if each["decision"] == "APPROVE"]
    assert approved == [commits[4], commits[3]]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["nowhere"], "names no commit"),
        (["main~5"], "no earlier commit"),
        (["--last", "0"], "--last"),
        (["--policy", "absent.yaml"], "Cannot read absent.yaml"),
    ],
)
def test_bad_input_is_named(commits, replay, args, words):
    code, _, err = replay(*args)
    assert code == 2
    assert words in err
