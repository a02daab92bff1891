"""Calling an adapter from a test."""

import asyncio
import functools
import inspect
import time

from forgeonce.forges.protocols import PostsInBatches
from forgeonce.forges.registry import connect
from forgeonce.transport.outcomes import Limits

QUICK = Limits(backoff=0.005)


def drive(test):
    """Run an async test whose `forge` argument is the bot's connection to the `world` fixture."""
    signature = inspect.signature(test)

    async def connected(world, arguments):
        if "world" in signature.parameters:
            arguments["world"] = world
        async with connect(world.site, world.token(), limits=QUICK) as forge:
            await test(forge=forge, **arguments)

    @functools.wraps(test)
    def run(world, **arguments):
        asyncio.run(connected(world, arguments))

    names = ["world", *(name for name in signature.parameters if name not in ("world", "forge"))]
    run.__signature__ = inspect.Signature(
        [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY) for n in names]
    )
    return run


async def post(review, drafts):
    """Create threads as the engine does, with every batch at once."""
    request = await review.request()
    return await asyncio.gather(*(review.create_threads(request, batch) for batch in batches(review, drafts)))


def batches(review, drafts):
    return review.batches(drafts) if isinstance(review, PostsInBatches) else [[draft] for draft in drafts]


async def settled(merging, request):
    """The first state that is not `checking`."""
    end = time.monotonic() + 60
    while (state := await merging.state(request)).status == "checking":
        assert time.monotonic() < end, state.reason
        await asyncio.sleep(0.05)
    return state
