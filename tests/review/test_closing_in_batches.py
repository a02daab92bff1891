"""On GitHub, notes and resolutions go several to a request, and each keeps its own outcome."""

import json

import pytest
from harness.front import Response
from harness.reviewing import Case, is_closed, source

from forgeonce import ForgeonceError

pytestmark = pytest.mark.parametrize("world", ["github"], indirect=True)


def is_notes(request):
    return b"updatePullRequestReviewComment" in request.body


def states(case):
    return [(is_closed(thread), bool(thread.resolved_by)) for thread in case.threads()]


@pytest.fixture
def fixed(world):
    case = Case(world, source("a", "b", "c"))
    case.run()
    case.push(source())
    return case


def test_changing_fifty_findings_takes_thirteen_requests(world):
    case = Case(world, source(*(f"old{n}" for n in range(50))))
    case.run()
    case.push(source(*(f"new{n}" for n in range(50))))
    assert len(case.writes()) == 1 + 2 + 5 + 5  # The summary, the reviews, the notes and the resolutions.
    assert states(case) == [(True, True)] * 50 + [(False, False)] * 50


@pytest.mark.parametrize("kind", ["RESOURCE_LIMITS_EXCEEDED", "UNPROCESSABLE"])
def test_a_failed_note_is_not_resent_and_holds_back_only_its_own_resolution(world, fixed, kind):
    real = world.front.handler

    def fail_the_second(request):
        if not is_notes(request):
            return real(request)
        sent = request.json
        sent["variables"]["m1"]["pullRequestReviewCommentId"] = "PRRC_0"
        answer = real(
            type(request)(request.method, request.target, request.headers, json.dumps(sent).encode())
        )
        answer.body["errors"][0]["type"] = kind
        return Response(200, answer.body, {"retry-after": 0})

    world.front.reset()
    world.front.handler = fail_the_second
    with pytest.raises(ForgeonceError):
        fixed.run()
    assert sum(map(is_notes, world.front.writes)) == 1
    assert states(fixed) == [(True, True), (False, False), (True, True)]
    world.front.handler = real
    fixed.run()
    assert states(fixed) == [(True, True)] * 3


@pytest.mark.parametrize("effect", ["applied", "lost"])
def test_after_a_lost_reply_a_read_decides(world, fixed, effect):
    world.front.reset()
    world.front.inject(502, effect, when=is_notes)
    if effect == "applied":
        assert fixed.run().verified
    else:
        with pytest.raises(ForgeonceError):
            fixed.run()
    assert sum(map(is_notes, world.front.writes)) == 1
    assert states(fixed) == [(effect == "applied",) * 2] * 3
