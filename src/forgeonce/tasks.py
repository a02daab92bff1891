"""Running calls at once, and leaving none behind."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, overload

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
Call = Coroutine[Any, Any, A]


async def together(calls: Iterable[Call[A]]) -> list[A]:
    """Run calls at once. The first failure cancels the rest and is raised as it is."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


@contextmanager
def while_waiting(seconds: float, work: Callable[[], object]) -> Iterator[None]:
    """Do some work that can as well be done later, if the block is still waiting after so long."""
    timer = asyncio.get_running_loop().call_later(seconds, work)
    try:
        yield
    finally:
        timer.cancel()


@overload
async def at_once(a: Call[A], b: Call[B], /) -> tuple[A, B]: ...
@overload
async def at_once(a: Call[A], b: Call[B], c: Call[C], /) -> tuple[A, B, C]: ...
@overload
async def at_once(a: Call[A], b: Call[B], c: Call[C], d: Call[D], /) -> tuple[A, B, C, D]: ...
async def at_once(*calls: Call[Any]) -> tuple[Any, ...]:
    """`together`, for a few calls that each have their own kind of result."""
    return tuple(await together(calls))
