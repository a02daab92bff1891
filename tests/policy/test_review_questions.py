"""What a review asks of the policies: ignored checks, listed reports, doubts and broken edits."""

import json
import sys

import pytest
from harness.policies import GROWTH, POLICY, TOPICS, policy, review, routine, topic

from forgeonce.policy.judge import judge
from forgeonce.policy.language import expression
from forgeonce.policy.load import PolicyFiles
from forgeonce.review import stages

simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)


def ignoring(*globs):
    return json.dumps({"version": 1, "merge": {"ignore_checks": globs}}).encode()


@pytest.mark.parametrize(
    ("own", "shared", "ignored"),
    [
        (None, None, []),
        (b"version: 1", None, []),
        (ignoring("codecov/*"), None, ["codecov/a/b"]),
        (ignoring("test: [3.12]"), None, ["test: [3.12]"]),
        (ignoring("*"), b"version: 1", []),
        (ignoring("*"), ignoring("lint"), ["lint"]),
        (ignoring("lint"), ignoring("*"), ["lint"]),
        (ignoring(), ignoring("*"), []),
        (b"version: 1", ignoring("lint"), ["lint"]),
        (None, ignoring("lint"), ["lint"]),
    ],
)
def test_a_repository_ignores_no_check_that_its_organisation_does_not(own, shared, ignored):
    checks = ["codecov/a/b", "lint", "linter", "test: [3.12]", "test: 3"]
    assert list(filter(PolicyFiles(own, shared).compile().ignores_check, checks)) == ignored


def test_sources_that_either_policy_lists():
    policies = PolicyFiles(
        b"{version: 1, reports: {ruff: {}}}", b"{version: 1, reports: {semgrep: {}}}"
    ).compile()
    assert policies.listed(["ruff", "Semgrep OSS", "mypy"]) == {"ruff", "Semgrep OSS"}


@pytest.fixture
def judgements(monkeypatch):
    made = []

    async def recording(*args, **options):
        made.append(await judge(*args, **options))
        return made[-1]

    monkeypatch.setattr(stages, "judge", recording)
    return made


@simulated
def test_a_doubt_withholds_approval(world, monkeypatch):
    def doubting(*args, **options):
        return judge(*args, **options | {"doubts": ["The linter crashed."]})

    monkeypatch.setattr(stages, "judge", doubting)
    pull = routine(world)
    assert review(world, pull).decision == "REVIEW"
    assert any("The linter crashed" in comment.body for comment in pull.comments())


@simulated
@pytest.mark.parametrize("before", [None, "version: 1\n", policy(GROWTH)], ids=["none", "empty", "rules"])
def test_an_edit_that_would_break_the_policy_is_named(world, judgements, before):
    base = {TOPICS: topic()} | ({POLICY: before} if before else {})
    pull = world.open(base, {POLICY: "version: 1\nrulez: []\n"})
    review(world, pull)
    assert judgements[-1].missing[0] == (
        "This would make the policy invalid. .forgeonce.yaml:2: unknown key 'rulez'; did you mean 'rules'?"
    )
    assert bool(judgements[-1].policy) == bool(before)
    pull.push({POLICY: "version: 1\nrules: []\n"})
    review(world, pull)
    assert "invalid" not in str(judgements[-1].missing)


@simulated
def test_a_first_policy_can_be_proposed_without_the_extra(world, judgements, monkeypatch):
    monkeypatch.setitem(sys.modules, "cel_expr_python.cel", None)
    expression._library.cache_clear()
    review(world, world.open({TOPICS: topic()}, {POLICY: policy(GROWTH)}))
    assert judgements[-1].missing == ()
