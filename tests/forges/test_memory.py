"""The in-memory forge has only the required protocols, and a review with no policy needs no more."""

import asyncio

import pytest
from harness.policies import GROWTH, POLICY, TOPICS, policy, topic
from harness.reviewing import PATH, lint, source, subject

from forgeonce import InputError
from forgeonce.forges import protocols
from forgeonce.forges.memory import NUMBER, REPO, MemoryForge
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings

OF_A_FORGE = ["Directory", "History", "Hosts", "Merges", "ReadsInBatches", "SetsStatuses"]
OF_A_REVIEW = ["KeepsDrafts", "PostsInBatches", "ResolvesOutdated"]


def review(forge, files):
    forge.push(files)
    return asyncio.run(
        reconcile(forge, REPO, NUMBER, Settings(sha=forge.head), Context(reports=[lint(files)]))
    )


def threads(forge):
    return {subject(comment): comment.resolved for comment in forge.comments.values() if comment.thread}


def test_a_review_with_no_policy_opens_closes_and_reopens_threads():
    forge = MemoryForge({})
    assert review(forge, {PATH: source("a", "b")}).verified
    assert threads(forge) == {"a": False, "b": False}
    assert review(forge, {PATH: source("b")}).verified
    assert threads(forge) == {"a": True, "b": False}
    assert review(forge, {PATH: source("a", "b")}).verified
    assert threads(forge) == {"a": False, "b": False}


@pytest.mark.parametrize("name", OF_A_FORGE)
def test_asking_for_an_optional_protocol_is_a_clear_error(name):
    protocol = getattr(protocols, name)
    with pytest.raises(InputError, match="not supported on memory") as raised:
        protocols.needs(protocol, MemoryForge({}))
    assert raised.value.code == "unsupported"
    assert protocol.__doc__ in raised.value.detail


@pytest.mark.parametrize("name", OF_A_REVIEW)
def test_its_review_has_no_optional_protocol(name):
    assert not isinstance(MemoryForge({}).review(REPO, NUMBER), getattr(protocols, name))


def test_a_review_with_a_policy_is_unsupported_and_writes_nothing():
    forge = MemoryForge({POLICY: policy(GROWTH), TOPICS: topic()})
    with pytest.raises(InputError, match="not supported on memory") as raised:
        review(forge, {TOPICS: topic(24)})
    assert (raised.value.code, forge.writes) == ("unsupported", 0)
