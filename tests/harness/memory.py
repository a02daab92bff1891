"""The in-memory forge as a `harness.world.World`, as far as the required protocols can see one.

It has one merge request, and no front and no tokens, since nothing is sent to it.
"""

import asyncio
import functools
import inspect
from contextlib import nullcontext

import pytest
from msgspec.structs import replace

from forgeonce.forges import memory
from forgeonce.forges.records import User
from harness.driving import drive
from harness.world import AUTHOR, BOT, FORGES, FORMER_BOT, REVIEWER, Seen

USERS = {
    BOT: memory.BOT,
    AUTHOR: memory.AUTHOR,
    FORMER_BOT: User("3", FORMER_BOT),
    REVIEWER: User("4", REVIEWER),
}
_NAMES = {user.id: name for name, user in USERS.items()}


def make_world(folder):
    return nullcontext(MemoryWorld())


def drive_everywhere(test):
    """Like `drive`, on the in-memory forge as well as on the others."""
    over_http = drive(test)

    @functools.wraps(over_http)
    def run(world, **arguments):
        if not isinstance(world, MemoryWorld):
            return over_http(world, **arguments)
        if "world" in inspect.signature(test).parameters:
            arguments["world"] = world
        return asyncio.run(test(forge=world.forge, **arguments))

    return pytest.mark.parametrize("world", ["memory", *FORGES], indirect=True)(run)


class MemoryWorld:
    site = memory.MemoryForge.site
    can_resolve = True

    def __init__(self):
        self.forge = memory.MemoryForge({})

    def user(self, name):
        return USERS[name]

    def login(self, user):
        return USERS[user].login

    def open(self, base, head, *, fork=False):
        self.forge.open(base)
        self.forge.push(head)
        if fork:
            self.forge.details = replace(self.forge.details, fork=True, source_repo=f"{AUTHOR}/shop")
        return MemoryPull(self.forge)

    def repository(self, path):
        return {"id": self.forge.details.project} if path == memory.REPO else None


class MemoryPull:
    repo, number = memory.REPO, memory.NUMBER

    def __init__(self, forge):
        self._forge = forge
        self._target_log = [forge.merge_base]
        self._replies = {}  # No listing shows a reply, so the forge itself keeps none.
        self.url = forge.details.url

    @property
    def head(self):
        return self._forge.head

    def push(self, files):
        return self._forge.push(files)

    def push_target(self, files):
        sha = self._forge.push(files, self._forge.details.target_branch)
        self._target_log.insert(0, sha)
        return sha

    def target_log(self):
        return list(self._target_log)

    def retarget(self, branch):
        self._forge.branches[branch] = self._target_log[0]
        self._forge.details = replace(self._forge.details, target_branch=branch)

    def set_draft(self, draft):
        self._forge.details = replace(self._forge.details, draft=draft)

    def comments(self):
        return [
            Seen(
                id=comment.id,
                author=_NAMES[comment.author],
                body=comment.body,
                thread=bool(comment.thread),
                path=comment.path,
                line=comment.line,
                resolved_by=_NAMES[comment.resolver] if comment.resolved else None,
                replies=self._replies.get(comment.id, ()),
            )
            for comment in self._forge.comments.values()
        ]

    def comment(self, user, body, path=None, line=None):
        return self._forge.add(USERS[user].id, body, path, line)

    def reply(self, user, comment, body):
        self._replies[comment] = (*self._replies.get(comment, ()), body)

    def resolve(self, user, comment, resolved=True):
        self._forge.update(comment, resolved=resolved, resolver=USERS[user].id if resolved else None)
