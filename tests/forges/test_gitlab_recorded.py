"""The adapter's records against replies that real GitLab servers gave, some of them years ago."""

import json
import re

import pytest
from harness.front import Response
from harness.gitlab.recorded import recordings
from harness.gitlab.testing import ask, on_gitlab, read_request

from forgeonce.forges.gitlab import forge, records
from forgeonce.forges.gitlab.conversations import discussions
from forgeonce.forges.gitlab.conversations import request_diff as changes
from forgeonce.forges.gitlab.hosting import creating as hosting
from forgeonce.forges.gitlab.hosting.creating import _name_taken
from forgeonce.forges.gitlab.merging import merges as merging
from forgeonce.forges.gitlab.merging import statuses
from forgeonce.transport.outcomes import Outcome, Write

PROJECT = r"projects/[^/]+"
REQUEST = rf"{PROJECT}/merge_requests/\d+"


def replies(pattern, refused=False):
    found = [each for each in recordings() if re.fullmatch(pattern, each.request)]
    found = [each for each in found if (each.status >= 400) == refused]
    assert found
    return found


@pytest.mark.parametrize(
    ("pattern", "shapes"),
    [
        ("GET user", [records.Account]),
        ("GET users", [list[records.Account]]),
        ("GET groups/[^/]+", [hosting._Group]),
        (f"(GET|PUT) {PROJECT}|POST projects", [records.Settings, hosting._Project, forge._Project]),
        (f"GET {PROJECT}/members/all", [list[records.Member]]),
        (f"GET {PROJECT}/merge_requests", [list[records.RequestRow]]),
        (f"(GET|PUT) {REQUEST}|POST {PROJECT}/merge_requests", [records.RequestDetail, changes._Totals]),
        (f"PUT {REQUEST}/merge", [merging._Merged]),
        (f"GET {REQUEST}/notes", [list[discussions._Note], list[merging._Activity]]),
        (rf"POST {REQUEST}/notes|PUT {REQUEST}/notes/\d+|POST {PROJECT}/statuses/\w+", [records.Identified]),
        ("GET .+/discussions", [list[discussions.Discussion]]),
        (rf"GET {PROJECT}/repository/commits/\w+", [records.Commit, forge._Listed]),
        (rf"GET {PROJECT}/repository/commits/\w+/statuses", [list[statuses._Job]]),
        (f"GET {PROJECT}/repository/branches/.+", [records.Branch]),
    ],
)
def test_every_reply_decodes(pattern, shapes):
    for reply in replies(pattern):
        for shape in shapes:
            assert reply.decode(shape) is not None


def test_a_fully_protected_group_bars_developers():
    assert all(reply.decode(hosting._Group).bars_developers for reply in replies("GET groups/[^/]+"))


@on_gitlab
def test_a_taken_name_is_recognised(world):
    (reply,) = replies("POST projects", refused=True)

    assert _name_taken(Write(Outcome.REJECTED, "", reply))


@on_gitlab
def test_a_server_without_detailed_merge_status_is_reviewed_and_never_merged(world):
    bodies = [json.loads(reply.body) for reply in replies(f"GET {REQUEST}")]
    old = next(body for body in bodies if "draft" not in body and body["state"] == "opened" and body["sha"])
    pull = world.open({}, {"a": "1\n"})
    world.front.inject(Response(200, old), "lost", when=bool, times=2)
    request = read_request(world, pull)
    assert (request.head, request.draft) == (old["sha"], old["work_in_progress"])
    state = ask(world, lambda connected: connected.merging(pull.repo, pull.number).state(request))
    assert (state.status, "too old" in state.reason) == ("blocked", True)
