"""Calling the adapter from a plain test, against the simulator."""

import asyncio
import contextlib
import inspect

from forgeonce.forges.registry import connect
from forgeonce.transport.outcomes import Limits
from harness.github import make_world, published


class Blocking:
    """An adapter's object, with coroutines that run to their end when called."""

    def __init__(self, target, run):
        self.target, self.run = target, run

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self.target, name)(*args, **kwargs)
            if inspect.iscoroutine(result):
                return self.run(result)
            return (
                Blocking(result, self.run) if name in ("review", "merging", "statuses", "hosting") else result
            )

        return call


@contextlib.contextmanager
def driven(folder):
    """A world, with the bot's adapter as `forge`. Afterwards every exchange must match what is published,
    except replies that a test adds to `undescribed` by their status. The adapter sends `sent_token`."""
    exchanges = []
    with make_world(folder) as world, asyncio.Runner() as runner:
        handler = world.front.handler

        def recording(request):
            exchanges.append((request, response := handler(request)))
            return response

        world.front.handler, world.undescribed = recording, set()
        world.sent_token = world.token()

        async def token():
            return world.sent_token

        connection = connect(world.site, token, limits=Limits(backoff=0.001, throttled=0.02, run=5))
        world.forge = Blocking(runner.run(connection.__aenter__()), runner.run)
        yield world
        runner.run(connection.__aexit__(None, None, None))
    checked = [
        (q, r) for q, r in exchanges if q.path.startswith("/api/") and r.status not in world.undescribed
    ]
    problems = [problem for exchange in checked for problem in published.problems(*exchange)]
    assert not problems, "\n".join(problems)
