"""The tutorial works as written: its commands are taken from the page, and print what the page shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness.gitea.pull import GiteaPull
from harness.gitea.server import wait_for
from harness.jobs import PROJECT
from harness.simulator import git
from harness.world import AUTHOR

PAGE = (PROJECT / "docs/tutorial.md").read_text()
STEP = re.compile(
    r"(?P<prose>.*?)^```sh\n(?P<commands>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?", re.S | re.M
)
SERVER = "https://gitea.example.com"
EXAMPLE = f"{SERVER}/acme/shop"
END = "the commands have ended"


class Reader:
    """Someone with one shell, a home folder of their own and an empty repository on the forge."""

    def __init__(self, world, home):
        self.world, self.home, self.repo, self.pull = world, home, world.free_path(), None
        world.create_repository(self.repo)
        login = f"echo username={AUTHOR}; echo password={world.token(AUTHOR)}"
        (home / ".gitconfig").write_text(
            "[user]\nname = Author\nemail = author@example.com\n"
            f'[credential]\nhelper = "!f() {{ {login}; }}; f"\n'
        )
        env = os.environ | {"HOME": str(home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.shell = subprocess.Popen(["bash"], cwd=PROJECT, env=env, text=True, **pipes)

    def run(self, commands):
        """What the commands print, with the page's addresses in place of the reader's, and their status."""
        server, address = self.world.direct_url, f"{self.world.direct_url}/{self.repo}"
        commands = commands.replace(EXAMPLE, address).replace("your-token", self.world.token(AUTHOR))
        print(f'{{\n{commands}}} </dev/null; echo "{END} $?"', file=self.shell.stdin, flush=True)
        printed = ""
        while not (line := self.shell.stdout.readline()).startswith(END):
            assert line, printed
            printed += line
        return printed.replace(address, EXAMPLE).replace(server, SERVER), int(line.removeprefix(END))

    def open_merge_request(self):
        server = self.world.server
        wait_for(lambda: len(server.api("GET", f"repos/{self.repo}/branches") or []) == 2, "the pushes")
        head = git(self.home / "forgeonce-tutorial", "rev-parse", "HEAD")
        self.pull = GiteaPull(self.world, self.repo, self.repo, "discounts", head)

    def thread_about(self, name):
        (thread,) = (each for each in self.pull.comments() if each.thread and f"`{name}`" in each.body)
        return thread


def comparable(text):
    """Ids differ from run to run, and writes that go out together end in any order."""
    return sorted(re.sub(r"\b[0-9a-f]{7,40}\b|(?<=thread )\d+", "ID", text).splitlines())


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_reader_sees_what_the_page_shows(world, tmp_path):
    reader = Reader(world, tmp_path)
    with reader.shell:
        for step in STEP.finditer(PAGE):
            if "In the browser, open a merge request" in step["prose"]:
                reader.open_merge_request()
            if "In the browser, resolve the thread about `count`" in step["prose"]:
                reader.pull.resolve(AUTHOR, reader.thread_about("count").id)
            printed, status = reader.run(step["commands"])
            assert status == (1 if step["commands"].endswith("forgeonce check\n") else 0), printed
            if step["shown"]:
                assert comparable(printed) == comparable(step["shown"])

    assert sorted(each.thread for each in reader.pull.comments()) == [False, True, True]
    assert "Fixed" in reader.thread_about("rate").body
    assert reader.thread_about("count").resolved_by == AUTHOR
    assert (tmp_path / "forgeonce-tutorial/.gitea/workflows/forgeonce.yml").exists()
