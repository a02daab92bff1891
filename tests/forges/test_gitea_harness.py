"""The real Gitea leaves nothing behind, and tests never run ahead of it."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness.gitea.server import wait_for
from harness.policies import graft, routine
from harness.tools import program

START = "from harness.gitea.server import *; s = shared_server(); print(s.url, s.folder, flush=True); input()"
BEHIND = "SELECT commits_behind FROM pull_request WHERE base_repo_id = ?"


def test_the_server_goes_when_its_process_is_killed():
    program("gitea")
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", START], env=env, **pipes) as owner:
        url, folder = owner.stdout.readline().rstrip("\n").split(" ", 1)
        address = ("127.0.0.1", urlsplit(url).port)
        socket.create_connection(address).close()
        owner.kill()
    wait_for(lambda: not Path(folder).exists(), "that it is gone")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_push_returns_only_when_gitea_has_dealt_with_it(world):
    pull = routine(world)

    def behind():
        return world.server.rows(BEHIND, world.repository(pull.repo)["id"])[0][0]

    for name in ("one", "two", "three"):
        tip = pull.push_target({name: name})
        assert behind() == 1
        pull.force_push(graft(world, pull, {name: name}, pull.head, tip))
        assert behind() == 0
