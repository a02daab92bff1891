"""Rules with `scope: request`."""

import pytest
from harness.policies import POLICY, cut_diffs, is_approval, judged, policy, review, rule
from harness.reviewing import is_closed, is_open
from harness.served import Served, eventually
from harness.world import REVIEWER

from forgeonce.documents.shape import InvalidFile
from forgeonce.policy.load import PolicyFiles

simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
OLD, NEW = {"a.txt": "1\n2\n", "b.txt": "1\n"}, {"a.txt": "1\n3\n4\n", "b.txt": None, "c.txt": "c\n"}


def whole(name, require, **fields):
    return {"name": name, "scope": "request", "require": require, **fields}


TITLE = whole("title", "mr.title.startsWith('fix: ')", otherwise="challenge", message="Not {title}.")


def opened(world, *rules):
    return world.open({POLICY: policy(rule(), *rules), **OLD}, NEW)


def threads(pull):
    return [comment for comment in pull.comments() if '"finding-thread"' in comment.body]


def test_a_rule_sees_the_whole_request(world):
    seen = (
        "mr.title == 'Café' && mr.description == 'a\\nb' && mr.files == ['a.txt', 'b.txt', 'c.txt']"
        " && mr.additions == 3 && mr.deletions == 2"
    )
    pull = opened(world, whole("all", seen, otherwise="block"))
    assert review(world, pull).decision == "BLOCK"
    pull.describe("Café", "a\r\nb")
    assert review(world, pull).merged


def test_each_rule_has_one_thread_that_people_can_resolve(world):
    pull = opened(world, TITLE, whole("size", "mr.additions < 2"))
    review(world, pull)
    first = threads(pull)
    assert [thread.thread for thread in first] == [True, True]
    assert not any(".txt" in thread.body or "`-`" in thread.body for thread in first)
    title, size = sorted(first, key=lambda thread: "Not " not in thread.body)

    pull.resolve(REVIEWER, title.id)
    pull.push({"d.txt": "d\n"})
    review(world, pull)
    assert {thread.id for thread in threads(pull) if is_open(thread)} == {size.id}
    world.front.reset()
    review(world, pull)
    assert world.front.writes == []

    pull.describe("Another")
    review(world, pull)
    (asked,) = (thread for thread in threads(pull) if "Not Another" in thread.body)
    assert is_open(asked)
    pull.describe("fix: it")
    assert review(world, pull).merged
    assert [is_closed(thread) for thread in threads(pull) if thread.id == asked.id] == [True]


@pytest.mark.parametrize("edit", [("other",), ("fix: it", "other")])
def test_an_edit_after_the_decision_stops_the_merge(world, edit):
    pull = opened(world, TITLE, whole("text", "mr.description == ''"))
    pull.describe("fix: it")
    world.front.inject(when=is_approval, before=lambda: pull.describe(*edit))
    receipt = review(world, pull)
    assert (receipt.refusal, pull.merged()) == ("sha_moved", None)
    assert receipt.reasons == (
        f"The {('title', 'description')[len(edit) - 1]} has changed since the decision.",
    )


@simulated
def test_an_edit_that_no_rule_reads_does_not(world):
    pull = opened(world)
    world.front.inject(when=is_approval, before=lambda: pull.describe("other"))
    assert review(world, pull).merged


@simulated
def test_a_diff_that_is_cut_short_is_not_small(world):
    pull = opened(world, TITLE, whole("size", "mr.additions < 10", otherwise="block"))
    cut_diffs(world)
    pull.push({"a.txt": "long line\n" * 50})
    assert review(world, pull).decision == "BLOCK"
    assert any("did not show the whole diff" in thread.body for thread in threads(pull))
    pull.describe("fix: it")
    review(world, pull)
    assert sorted(map(is_open, threads(pull))) == [False, True]


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_serve_judges_an_edited_title_again(world, tmp_path):
    pull = opened(world, TITLE)
    with Served(world, tmp_path, "--merge") as server:
        eventually(lambda: threads(pull))
        server.settle()
        pull.describe("fix: it")
        server.notify(pull)
        eventually(pull.merged)


def test_a_rule_with_paths_applies_and_proves_only_there():
    text = policy(whole("docs", "mr.additions == 1", paths=["docs/**"], obligation="safe"))
    assert judged(text, {}, {"docs/a": "1\n"}).decision == "APPROVE"
    assert judged(text, {}, {"docs/a": "1\n2\n"}).missing == ("The request fails docs: a person must merge.",)
    assert judged(text, {}, {"a": "1\n2\n"}).missing == ("a: no rule proves safe.",)
    assert judged(text, {"a": "1"}, {"docs/a": "1"}, renames=[("a", "docs/a")]).decision == "REVIEW"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"require": "new == 1"}, "new is about one file"),
        ({"require": "facts.near == 1"}, "facts.near is about one file"),
        ({"pointers": ["/a"]}, "looks into no file"),
        ({"message": "{file}"}, "not one of title, additions, deletions"),
        ({"obligation": "safe"}, "would prove it of every change"),
        ({"scope": "change"}, "missing key 'paths'"),
    ],
)
def test_mistakes_are_named(fields, said):
    with pytest.raises(InvalidFile, match=said):
        PolicyFiles(policy(rule(), TITLE | fields, facts={"near": {"beside": "a.yaml"}}).encode()).compile()
