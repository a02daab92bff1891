"""Ways of the real Gitea that the adapter steers around, so that no test of the adapter shows them."""

import json
import re
from pathlib import Path
from urllib.parse import quote

import pytest
from harness.simulator import git_commit
from harness.world import AUTHOR, BOT

from forgeonce.forges import gitea
from forgeonce.forges.gitea.api import PAGE_SIZE
from forgeonce.forges.gitea.trees import BATCH

on_gitea = pytest.mark.parametrize("world", ["gitea"], indirect=True)


@pytest.fixture
def pull(world):
    return world.open({"README": "Shop\n"}, {"app.py": "one\n"})


def test_the_tests_that_the_adapter_cites_exist():
    def names(pattern, folder):
        return {name for file in folder.glob("*.py") for name in re.findall(pattern, file.read_text())}

    cited = names(r"\btest_\w+", Path(gitea.__file__).parent)
    assert cited
    assert cited - names(r"def (test_\w+)", Path(__file__).parent) == set()


@on_gitea
def test_pages_are_capped_silently_or_come_whole(world, pull):
    for n in range(PAGE_SIZE + 1):
        pull.set_check(f"check {n}", "passed")
        pull.comment(AUTHOR, f"chat {n}")
    statuses = f"repos/{pull.repo}/commits/{pull.head}/statuses?limit=100"
    assert [len(world.api("GET", statuses + page)) for page in ("&page=1", "")] == [PAGE_SIZE, PAGE_SIZE + 1]
    assert len(world.api("GET", f"repos/{pull.repo}/issues/{pull.number}/comments?limit=1")) == PAGE_SIZE + 1


@on_gitea
def test_the_digest_of_statuses_covers_one_page(world, pull):
    pull.set_check("build", "passed")
    pull.set_check("tests", "failed")
    pages = [
        world.api("GET", f"repos/{pull.repo}/commits/{pull.head}/status?limit=1&page={n}") for n in (1, 2)
    ]
    assert {(page["state"], page["total_count"]) for page in pages} == {("success", 1), ("failure", 1)}


@on_gitea
def test_deleting_a_review_takes_its_replies_and_dismissing_is_refused(world, pull):
    pull.reply(AUTHOR, pull.comment(BOT, "ours", "app.py", 1), "a reply that goes too")
    pull.approve(BOT)
    thread, approval = (
        f"{pull.api_path}/reviews/{r['id']}" for r in world.api("GET", f"{pull.api_path}/reviews")
    )
    with pytest.raises(AssertionError, match="answered 403"):
        world.api("POST", f"{approval}/dismissals", {"message": "No longer."}, BOT)
    world.api("DELETE", thread, user=BOT)
    assert not world.server.rows("SELECT 1 FROM comment WHERE content = 'a reply that goes too'")


@on_gitea
def test_compare_cannot_tell_a_stranger_from_an_ancestor(world, pull):
    stranger = git_commit(world.server.git_dir(pull.repo), "unrelated", {"other": "other\n"})
    for other in (stranger, pull.target_log()[0]):
        assert world.api("GET", f"repos/{pull.repo}/compare/{pull.head}...{other}")["total_commits"] == 0


@on_gitea
def test_file_contents_stops_short_silently(world, pull):
    body = quote(json.dumps({"files": ["README"] * (BATCH + 1)}))
    assert len(world.api("GET", f"repos/{pull.repo}/file-contents?body={body}")) == BATCH
