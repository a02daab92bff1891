"""Shorthand for the tests of the GitLab adapter."""

import asyncio

import pytest

from forgeonce.forges.registry import connect
from forgeonce.transport.outcomes import Limits
from harness.world import BOT

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


def ask(world, call, user=BOT):
    """The result of `call(forge)`, over a fresh connection."""

    async def run():
        async with connect(world.site, world.token(user), limits=Limits(backoff=0.001)) as forge:
            return await call(forge)

    return asyncio.run(run())


def review(world, pull, call, user=BOT):
    return ask(world, lambda forge: call(forge.review(pull.repo, pull.number)), user)


def read_request(world, pull):
    return review(world, pull, lambda conversation: conversation.request())


def numbered(count):
    return "".join(f"line {number}\n" for number in range(1, count + 1))
