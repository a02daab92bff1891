"""Today's `forgeonce.repo` takes over the first release's plan, ledger and repository.

`record.py` left a publication at each of three stages:

    published   it ran to its end
    created     killed once the forge had created the repository, before the answer came
    pushing     killed as its push set out, which never arrived
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness.publication import QUICK, is_create, is_push
from harness.simulator import git
from harness.world import BOT

from forgeonce import ForgeonceError, repo

STORED = Path(__file__).with_name("stored")
SITE, PATH = "http://forge.invalid", "acme/shop"
COMMIT = "3d62c7aeb6fed86b9764c2c489391c6a53fad678"

pytestmark = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
kept_or_lost = pytest.mark.parametrize("ledger", ["kept", "lost"])


@pytest.fixture(autouse=True)
def at_the_plans_address(world, monkeypatch):
    """The address is hashed into the tag and cannot follow the simulator's port, so that acts as a proxy."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", world.front.url)
    world.url = SITE


class OldPublication:
    """The forge and the project's folder as the first release left them."""

    def __init__(self, world, folder, stage, ledger):
        self.world = world
        self.plan = Path(shutil.copy(STORED / "forgeonce-plan.yaml", folder))
        shutil.copytree(STORED / "template", folder / "template")
        facts = json.loads((STORED / stage / "facts.json").read_bytes())

        world.create_repository(PATH)
        made_by_the_bot = {"description": facts["description"], "creator_id": world.accounts[BOT].id}
        world.project(PATH).settings.update(made_by_the_bot)
        found = world.repository(PATH)
        assert found["id"] == facts["id"], "the ledger names the repository by id"
        self.git_dir = found["git_dir"]
        if stage == "published":
            import_commit(self.git_dir)

        if ledger == "kept":
            (folder / ".forgeonce").mkdir()
            with closing(sqlite3.connect(folder / ".forgeonce/ledger.sqlite")) as db:
                db.executescript((STORED / stage / "ledger.sql").read_text())
            for name in facts["compiled_in"]:
                git(folder, "init", "--bare", name)
                import_commit(folder / name)

    def outcome(self, command):
        """The error's code, or else the publication's status."""
        options = {**QUICK, "lag": 0.1, "token": self.world.token(), "allow_http": True}
        try:
            return command(self.plan, **options).publication.status
        except ForgeonceError as error:
            return error.code

    def sent(self):
        log = self.world.front.log
        return {"creates": sum(map(is_create, log)), "pushes": sum(map(is_push, log))}

    def commits(self):
        return git(self.git_dir, "rev-list", "--all").split()


def import_commit(git_dir):
    git(git_dir, "fast-import", "--quiet", stdin=(STORED / "commit.fast-import").read_bytes())


@kept_or_lost
def test_a_finished_publication_writes_nothing(world, tmp_path, ledger):
    old = OldPublication(world, tmp_path, "published", ledger)
    assert old.outcome(repo.publish) == "succeeded"
    assert (old.sent(), old.commits()) == ({"creates": 0, "pushes": 0}, [COMMIT])
    assert old.plan.read_bytes() == (STORED / old.plan.name).read_bytes()


@kept_or_lost
def test_a_created_repository_gets_the_same_commit_once(world, tmp_path, ledger):
    old = OldPublication(world, tmp_path, "created", ledger)
    assert [old.outcome(repo.publish) for _ in range(2)] == ["succeeded", "succeeded"]
    assert (old.sent(), old.commits()) == ({"creates": 0, "pushes": 1}, [COMMIT])


def test_a_push_that_may_have_landed_is_not_sent_again(world, tmp_path):
    old = OldPublication(world, tmp_path, "pushing", "kept")
    assert old.outcome(repo.publish) == "publication_unknown"
    import_commit(old.git_dir)  # It lands late.
    assert old.outcome(repo.publish) == "succeeded"
    assert (old.sent(), old.commits()) == ({"creates": 0, "pushes": 0}, [COMMIT])


def test_a_push_that_never_lands_is_recovered_in_the_same_repository(world, tmp_path):
    old = OldPublication(world, tmp_path, "pushing", "kept")
    assert old.outcome(repo.recover) == "succeeded"
    assert (old.sent(), len(old.commits())) == ({"creates": 0, "pushes": 1}, 1)


@pytest.mark.parametrize(
    ("stage", "status"),
    [("published", "succeeded"), ("created", "repository_unknown"), ("pushing", "publication_unknown")],
)
def test_the_ledger_alone_gives_the_status(world, tmp_path, stage, status):
    assert OldPublication(world, tmp_path, stage, "kept").outcome(repo.status) == status
    assert not world.front.log


def test_a_plan_that_is_not_recognised_would_be_noticed(world, tmp_path):
    old = OldPublication(world, tmp_path, "published", "lost")
    old.plan.write_bytes(old.plan.read_bytes() + b"# Another head, and so another tag.\n")
    assert old.outcome(repo.publish) == "repository_conflict"
