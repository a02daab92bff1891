"""A project to publish to a world, ways to disturb it, and what the forge saw of it."""

import multiprocessing
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from forgeonce import repo
from forgeonce.errors import ForgeonceError
from forgeonce.transport.outcomes import Limits
from harness.simulator import git
from harness.world import OWNER, Special

QUICK = {"limits": Limits(backoff=0.01), "lag": 1.0}
FILES = {"README.md": "# Shop\n", "src/main.py": "print('open')\n"}


def is_push(request):
    return request.method == "POST" and request.path.endswith("/git-receive-pack")


def is_create(request):
    return request.is_write and not is_push(request)


WRITES = {"create": is_create, "push": is_push}


def write_files(folder, files):
    """Files are given as for `Pull.push`."""
    for name, content in files.items():
        entry = content if isinstance(content, Special) else Special("100644", content)
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        if entry.mode == "120000":
            path.symlink_to(os.fsdecode(entry.content))
        else:
            path.write_bytes(entry.content.encode() if isinstance(entry.content, str) else entry.content)
            path.chmod(int(entry.mode[-3:], 8))
    return Path(folder)


def tree_of(git_dir, commit="refs/heads/main"):
    """Every file of a commit, as path: Special."""

    def read(*args):
        return subprocess.check_output(["git", "--git-dir", git_dir, *args])

    rows = (row.partition(b"\t") for row in read("ls-tree", "-r", "-z", commit).split(b"\0")[:-1])
    return {
        os.fsdecode(path): Special(facts[:6].decode(), read("cat-file", "blob", facts[-40:]))
        for facts, _, path in rows
    }


class Project:
    """A plan in a folder of its own, for a free path in the world. `options` go to every call of the API."""

    def __init__(self, world, folder, files=FILES, *, owner=OWNER, template=None, **options):
        self.world, self.folder, self.path = world, Path(folder), world.free_path(owner)
        self.url = f"{world.site.url}/{self.path}"
        self.plan, self.state = self.folder / "forgeonce-plan.yaml", self.folder / ".forgeonce"
        self.options = {"token": world.token(), **QUICK, **options}
        self.folder.mkdir(parents=True, exist_ok=True)
        template = template or write_files(self.folder / "template", files)
        repo.init(self.url, template, plan=self.plan, forge=world.site.kind)

    def run(self, command="publish", plan=None, **options):
        return getattr(repo, command)(plan or self.plan, **{**self.options, **options})

    def outcome(self, command="publish", plan=None, **options):
        """The error's code, or else the publication's status."""
        try:
            return self.run(command, plan, **options).publication.status
        except ForgeonceError as error:
            return error.code

    def edit(self, old, new):
        assert old in self.plan.read_text()
        self.plan.write_text(self.plan.read_text().replace(old, new))

    def forget(self):
        """Lose the ledger, as a fresh CI runner does."""
        shutil.rmtree(self.state, ignore_errors=True)

    def copy(self, folder):
        """The same plan in another folder, with no ledger."""
        Path(folder).mkdir(parents=True)
        return Path(shutil.copy(self.plan, folder))

    def sent(self):
        """How many creates and pushes have reached the front since it was last reset."""
        return tuple(sum(map(kind, self.world.front.log)) for kind in WRITES.values())

    def commits(self):
        """Every commit on any branch, by the forge's own disk; None if there is no repository."""
        found = self.world.repository(self.path)
        return found and git(found["git_dir"], "rev-list", "--all").split()

    def tree(self):
        return tree_of(self.world.repository(self.path)["git_dir"])

    def killed(self, point):
        """Publish in another process, and say whether SIGKILL ended it at `point`.

        A point is ("before" or "after", "create" or "push" or the number of a ledger transaction).
        """
        side, step = point
        arguments = (self.plan, self.options, side, step, dict(os.environ))
        process = _forks().Process(target=_publish_until, args=arguments)
        if step in WRITES:
            effect = "lost" if side == "before" else "applied"
            fault = self.world.front.inject("drop", effect, WRITES[step], **{side: process.kill})
        process.start()
        process.join()
        self.world.front.settle()
        if step in WRITES:
            self.world.front.faults.remove(fault)
        assert process.exitcode in (0, -signal.SIGKILL)
        return process.exitcode != 0


def _forks():
    """Children of one warm interpreter, which spares each its imports."""
    context = multiprocessing.get_context("forkserver")
    adapters = [f"forgeonce.forges.{kind}" for kind in ("gitlab", "github", "gitea")]
    context.set_forkserver_preload(
        ["forgeonce.repo.commands", "filelock", "httpx2", "httpcore2", "anyio", *adapters]
    )
    return context


def _publish_until(plan, options, side, step, env):
    os.environ.update(env)
    commits, connect = 0, sqlite3.connect

    class Doomed(sqlite3.Connection):
        def execute(self, statement, *arguments):
            nonlocal commits
            commits += statement == "COMMIT"
            due = statement == "COMMIT" and commits == step
            if due and side == "before":
                os.kill(os.getpid(), signal.SIGKILL)
            cursor = super().execute(statement, *arguments)
            if due:
                os.kill(os.getpid(), signal.SIGKILL)
            return cursor

    sqlite3.connect = lambda *args, **kwargs: connect(*args, factory=Doomed, **kwargs)
    repo.publish(plan, **options)


@contextmanager
def serving(world, state, repositories, templates):
    """The publication routes alone, in a thread of this process. Gives their URL."""
    import asyncio

    import uvicorn
    from starlette.applications import Starlette

    from forgeonce.forges.registry import connect
    from forgeonce.server.configuration import AllowList
    from forgeonce.server.http.publications import Publications

    listener, servers = socket.create_server(("127.0.0.1", 0)), []

    async def serve():
        async with connect(world.site, world.token(), limits=QUICK["limits"]) as forge:

            async def forge_for(_):
                return forge

            allowed = AllowList(repositories)
            publications = Publications(world.site, forge_for, state, allowed, templates, lag=QUICK["lag"])
            lifespan = asynccontextmanager(lambda _: _within(publications.running()))
            app = Starlette(routes=publications.routes, lifespan=lifespan)
            servers.append(uvicorn.Server(uvicorn.Config(app, log_config=None)))
            await servers[0].serve([listener])

    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    while not (servers and servers[0].started):
        assert thread.is_alive()
        time.sleep(0.005)
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        servers[0].should_exit = True
        thread.join()


async def _within(manager):
    async with manager:
        yield
