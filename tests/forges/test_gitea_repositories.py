"""Gitea's ways with refs, trees, teams and names, on the real server."""

import threading

import pytest
from harness.driving import drive
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, OWNER

from forgeonce.errors import InputError, RejectedError
from forgeonce.forges.gitea import trees
from forgeonce.forges.paging import read_files
from forgeonce.forges.records import PathChange
from forgeonce.transport.outcomes import Cause

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)


def join(folder, tree_of, *parents):
    """A merge commit."""
    return git(folder, "commit-tree", f"{tree_of}^{{tree}}", "-m", "Merge", *(f"-p{sha}" for sha in parents))


@drive
async def test_a_branch_named_like_a_commit_cannot_change_what_is_read(world, forge):
    base = {"policy": "strict\n", "hidden": "there\n", "a/b": "old\n"}
    pull = world.open(base, {"policy": "lax\n", "hidden": None, "a/b": "new\n", "planted": "planted\n"})
    [tip] = pull.target_log()
    git(world.server.git_dir(pull.repo), "update-ref", f"refs/heads/{tip}", pull.head)
    world.server.announce(pull.repo, AUTHOR, {tip: (None, pull.head)})
    assert world.server.send("GET", f"/api/v1/repos/{pull.repo}/raw/policy?ref={tip}")[1] == b"lax\n"

    read = {path: await forge.file(pull.repo, tip, path) for path in [*base, "planted", "a"]}
    assert read == {"policy": b"strict\n", "hidden": b"there\n", "a/b": b"old\n", "planted": None, "a": None}
    assert await read_files(forge, pull.repo, tip, list(read)) == list(read.values())
    assert await forge.commit(pull.repo, tip) == tip
    assert len((await forge.compare(pull.repo, tip, pull.head)).changes) == 4


@drive
async def test_an_unknown_ref_never_gives_the_default_branchs_file(world, forge):
    path = world.free_path()
    world.create_repository(path, {"README": "Shop\n"})
    assert await forge.file(path, "1" * 40, "README") is None
    with pytest.raises(RejectedError):
        await forge.file(path, "no-such-branch", "README")


@drive
async def test_a_tag_is_not_a_branch(world, forge):
    pull = world.open({}, {"app.py": "one\n"})
    world.api("POST", f"repos/{pull.repo}/tags", {"tag_name": "v1", "target": pull.head, "message": "One"})
    assert (await forge.branch(pull.repo, "v1"), await forge.commit(pull.repo, "v1")) == (None, pull.head)


@pytest.mark.parametrize("limit", [5000, 1113, 20])
@drive
async def test_large_trees(world, forge, monkeypatch, limit):
    """Read in pages, or by level, or one side each way."""
    monkeypatch.setattr(trees, "DEEP_LIMIT", limit)
    base = {f"big/{n:04}": f"{n}\n" for n in range(1100)} | {"x/y/z": "1\n", "file": "2\n", "dir/in": "3\n"}
    head = {"x/y/z": "one\n", "file": None, "file/in": "two\n", "dir/in": None, "dir": "three\n"}
    added = {f"z/{n}": f"new {n}\n" for n in range(10)}
    pull = world.open(base, head | added)
    comparison = await forge.compare(pull.repo, pull.target_log()[0], pull.head)
    pairs = [("x/y/z", "x/y/z"), ("file", None), ("dir/in", None)]
    pairs += [(None, path) for path in ("file/in", "dir", *added)]
    assert set(comparison.changes) == {PathChange(old_path=a, new_path=b, regular=True) for a, b in pairs}
    assert comparison.complete
    assert limit > 20 or len(world.front.log) < 15
    assert await forge.file(pull.repo, pull.head, "big/1099") == b"1099\n"


@drive
async def test_names_that_collide_in_json_make_a_comparison_incomplete(world, forge):
    pull = world.open({"README": "Shop\n"}, {"app.py": "one\n"})
    folder = world.server.git_dir(pull.repo)
    blob = git(folder, "rev-parse", "main:README").encode()
    tree = git(folder, "mktree", stdin=b"100644 blob %s\t\xfe\n100644 blob %s\t\xff\n" % (blob, blob))
    head = join(folder, tree, pull.head)
    assert not (await forge.compare(pull.repo, pull.target_log()[0], head)).complete


@drive
async def test_merge_bases(world, forge):
    pull = world.open({"README": "Shop\n"}, {"ours": "1\n"})
    folder, head = world.server.git_dir(pull.repo), pull.head
    for n in range(52):
        head = git_commit(folder, "long", {"ours": f"{n}\n"}, head)
    [start], tip = pull.target_log(), pull.push_target({"theirs": "2\n"})

    async def found(base, head):
        comparison = await forge.compare(pull.repo, base, head)
        return comparison.merge_base, comparison.complete

    assert await found(tip, head) == (start, True)
    assert await found(tip, join(folder, head, head, tip)) == (tip, True)
    criss, cross = join(folder, tip, tip, head), join(folder, head, head, tip)
    assert await found(criss, cross) in ((tip, False), (head, False))
    with pytest.raises(RejectedError, match="no common history"):
        await found(tip, git_commit(folder, "orphan", {"other": "3\n"}))


@drive
async def test_a_first_push_is_seen_before_gitea_has_taken_it_in(world, forge):
    hosting, path = forge.hosting(), world.free_path()
    world.create_repository(path)
    first = git_commit(world.server.git_dir(path), "main", {"README": "one\n"})
    second = git_commit(world.server.git_dir(path), "main", {"README": "two\n"}, first)
    assert world.api("GET", f"repos/{path}")["empty"]
    assert await forge.branch(path, "main") == second
    assert await hosting.commit_message(path, first) == "Change"
    late = threading.Timer(0.5, world.server.announce, (path, BOT, {"main": (None, second)}))
    late.start()
    assert await hosting.descends(path, second, first)
    late.join()


@drive
async def test_names_are_judged_as_the_server_judges_them(world, forge):
    hosting = forge.hosting()
    owner = await hosting.owner(f"{OWNER}/any")
    for name in (
        ".dot",
        "a_b-c.d",
        "n" * 100,
        "n" * 101,
        "a..b",
        "-",
        ".",
        "a.WIKI",
        "a.rss",
        "a.atom",
        "a+b",
    ):
        write = await hosting.create(owner, f"{OWNER}/{name}", description="", private=True)
        if write.applied:
            world.delete_repository(write.value.path)
            hosting.check_path(f"{OWNER}/{name}")
        else:
            assert write.status in (422, 500)
            with pytest.raises(InputError):
                hosting.check_path(f"{OWNER}/{name}")


@drive
async def test_names_ignore_case(world, forge):
    hosting, path = forge.hosting(), world.free_path()
    world.create_repository(path)
    found = await hosting.find(path.upper())
    assert (found.path, found.redirected) == (path, False)
    write = await hosting.create(
        await hosting.owner(path.upper()), path.upper(), description="", private=True
    )
    assert write.cause is Cause.NAME_TAKEN


@drive
async def test_teams_that_cannot_be_seen_into_are_an_error(world, forge):
    author = await forge.user(AUTHOR)
    with pytest.raises(RejectedError, match="Owners team"):
        await forge.teams(f"{OWNER}/shop", author)
    assert await forge.teams(f"{BOT}/shop", author) == ()
