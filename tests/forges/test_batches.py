"""Many files in one read are the same bytes as each read alone."""

from contextlib import suppress

import pytest
from harness.driving import drive
from harness.front import Response
from harness.github import published
from harness.policies import POLICY, policy, review, rule

from forgeonce.errors import ForgeonceError
from forgeonce.forges.paging import read_files

FILES = {
    "plain.yaml": b"a: 1\n",
    'a folder/été #1 ?&%2F+:"$f0.yaml': b"\xef\xbb\xbfa: \xc3\xa9\r\n",
    "empty": b"",
    "binary": b"\0\xff",
    "latin-1": b"\xe9t\xe9\n",
    "long": b"line\n" * 120_000,
}


def is_batch(request):
    return request.path.endswith("/file-contents") or b"on Blob" in request.body or b"blobs(" in request.body


def single_reads(world):
    return [r for r in world.front.log if "/raw" in r.path or "/contents/" in r.path]


@drive
async def test_every_file_is_exact_and_pinned(world, forge):
    pull = world.open(FILES, {"plain.yaml": "a: 2\n", "new": ""})
    found = await read_files(forge, pull.repo, pull.target_log()[0], ["new", *FILES])
    assert found == [None, *FILES.values()]
    # With GraphQL, what is binary, recoded or cut is asked for again; on GitLab also a few missing.
    assert len(single_reads(world)) == {"gitlab": 3, "github": 3, "gitea": 0}[world.site.kind]
    if world.site.kind == "github":
        assert published.query_problems(world.front.log[0].json["query"]) == []


@drive
async def test_missing_files_take_no_request_each_once_their_commit_is_seen(world, forge):
    pull, paths = world.open({"a": "1"}, {"b": "2"}), [f"d{n}/OWNERS" for n in range(20)]
    assert await read_files(forge, pull.repo, pull.head, paths) == [None] * 20
    assert single_reads(world) == []
    with suppress(ForgeonceError):
        await read_files(forge, pull.repo, "1" * 40, paths)
    assert single_reads(world)


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
@pytest.mark.parametrize(("errors", "times"), [([], 1), ([{"message": "Timeout"}], 99)])
@drive
async def test_a_lagging_or_failed_answer_proves_no_file_missing(world, forge, errors, times):
    files = {f"f{n}": b"1" for n in range(20)}
    pull = world.open({"a": "1"}, files)
    empty = {"data": {"project": {"repository": {"blobs": {"nodes": []}}}}, "errors": errors}
    world.front.inject(Response(200, empty), "lost", when=is_batch, times=times)
    assert await read_files(forge, pull.repo, pull.head, list(files)) == list(files.values())


@pytest.mark.parametrize("answer", [404, 502, Response(200, b"<html>"), Response(200, [])])
@drive
async def test_without_a_batch_files_are_read_singly(world, forge, answer):
    pull = world.open({"a": "1"}, {"b": "2"})
    fault = world.front.inject(answer, "lost", when=is_batch, times=99)
    assert await read_files(forge, pull.repo, pull.head, ["a", "b"]) == [b"1", b"2"]
    assert fault.hits


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
@drive
async def test_an_answer_that_stops_short_is_filled_in(world, forge):
    pull = world.open({"a": "1"}, {str(n): str(n) for n in range(35)})
    paths = list(map(str, range(35)))
    forge.files_per_read = len(paths)
    assert await read_files(forge, pull.repo, pull.head, paths) == [path.encode() for path in paths]
    assert len(single_reads(world)) == 5


def test_a_policy_reads_its_files_in_batches(world):
    paths = [f"topics/{n}.yaml" for n in range(60)]
    text = policy(
        rule(paths=["topics/*"], pointers=["/n"], require="new == old + 1 && file == document.name")
    )
    base, head = ({p: f"name: {p}\nn: {n * 2 + more}\n" for n, p in enumerate(paths)} for more in (0, 1))
    assert review(world, world.open({POLICY: text, **base}, head), merge=False).decision == "APPROVE"
    assert len(list(filter(is_batch, world.front.log))) == 4
    assert all(request.path.removesuffix("/raw").endswith(POLICY) for request in single_reads(world))
