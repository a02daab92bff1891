"""The simulator's schema is a part of GitHub's, and the checks against what GitHub publishes can fail.

The other GitHub tests put each of their exchanges through those checks.
"""

import json

import graphql
import pytest
from harness.front import Request, Response
from harness.github import graph, published

PULL = "/api/v3/repos/acme/shop/pulls/1"


def test_the_small_schema_is_a_part_of_the_published_one():
    ours, theirs = graph.schema(), published.graphql_schema()
    assert [change.description for change in graphql.find_breaking_changes(ours, theirs)] == []
    for name, kind in ours.type_map.items():
        for field, definition in getattr(kind, "fields", {}).items():
            assert str(definition.type) == str(theirs.type_map[name].fields[field].type), (name, field)


@pytest.mark.parametrize(
    ("method", "target", "body", "status", "problem"),
    [
        ("GET", f"{PULL}/file", None, 404, "no such operation"),
        ("GET", f"{PULL}/files?size=1", None, 404, "unknown parameter size"),
        ("GET", PULL, None, 200, "is a required property"),
        ("GET", PULL, None, 418, "undescribed status"),
        ("PUT", f"{PULL}/merge", {"head": "1"}, 404, "'head' was unexpected"),
        ("POST", f"{PULL}/reviews", {"event": "APPROVED"}, 404, "is not one of"),
        ("POST", f"{PULL}/reviews", {"comments": [{"path": "a", "body": "b", "row": 1}]}, 404, "'row'"),
        ("POST", "/api/graphql", {"query": "{ viewer { logon } }"}, 200, "logon"),
    ],
)
def test_departures_are_caught(method, target, body, status, problem):
    request = Request(method, target, {}, json.dumps(body).encode() if body else b"")
    assert problem in "\n".join(published.problems(request, Response(status, {})))
